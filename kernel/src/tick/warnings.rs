//! Faults that come from load, or from the network. They harm no state, so no policy applies.
//!
//! A replay need not meet them, since it has no stalled reader and may begin anywhere. So their
//! [`Alert`]s reach the next step as inputs, which a journal holds.

use std::sync::Arc;
use std::{fmt, mem};

use crate::base::fault::{Culprit, Fault};
use crate::erased::Kind;
use crate::services::threads::notice::Notice;
use crate::tick::context::Context;
use crate::tick::core::Core;
use crate::tick::dispatch::Dispatcher;
use crate::tick::events::Alert;

/// Why an event was dropped where there was no caller to hand it back to.
#[derive(PartialEq)]
pub(crate) enum Loss {
    QueueFull,
    OutboxFull,
    OutboxGone,
    BridgeFull(Arc<str>),
    RunTimeType,
    TooManyReplies(usize),
}

impl fmt::Display for Loss {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::QueueFull => write!(f, "max_queue_bytes of published events wait already"),
            Self::OutboxFull => write!(f, "the outbox or the tap is max_queue_bytes behind"),
            Self::OutboxGone => write!(f, "the outbox is gone, and no more will leave"),
            Self::BridgeFull(name) => write!(f, "the bridge {name:?} is max_queue_bytes behind"),
            Self::RunTimeType => write!(f, "a run-time type cannot be sent to another side"),
            Self::TooManyReplies(limit) => write!(f, "a step reports {limit} replies at most"),
        }
    }
}

#[derive(Default)]
pub(crate) struct Warnings {
    /// Since the last report, as are the losses, each of which has its event's name and a count.
    faults: Vec<(Culprit, String)>,
    losses: Vec<(&'static str, Loss, u64)>,
    /// Each is a fault only if nobody listens to its type of event.
    pub(crate) unless_heard: Vec<(&'static Kind, String)>,
    /// For the next step.
    pub(crate) alerts: Vec<String>,
}

impl Warnings {
    #[inline]
    pub(crate) fn are_due(&self) -> bool {
        !(self.faults.is_empty() && self.losses.is_empty() && self.unless_heard.is_empty())
    }

    #[cold]
    pub(crate) fn add(&mut self, culprit: Culprit, message: String) {
        self.faults.push((culprit, message));
    }

    /// A step has one fault for each event type and cause, however many it loses.
    #[cold]
    pub(crate) fn add_loss(&mut self, event: &'static str, loss: Loss) {
        let mut losses = self.losses.iter_mut();
        match losses.find(|known| known.0 == event && known.1 == loss) {
            Some((.., count)) => *count += 1,
            None => self.losses.push((event, loss, 1)),
        }
    }
}

impl<W: 'static> Dispatcher<W> {
    #[cold]
    pub(crate) fn report_warnings(&self, core: &mut Core<W>) {
        let (faults, losses) = (
            mem::take(&mut core.warnings.faults),
            mem::take(&mut core.warnings.losses),
        );
        let losses = (losses.into_iter()).map(|(event, loss, count)| {
            (Culprit::event(event), format!("{count} dropped: {loss}"))
        });
        let unheard = (mem::take(&mut core.warnings.unless_heard).into_iter())
            .filter(|(kind, _)| !self.is_kind_heard(kind))
            .map(|(kind, message)| (Culprit::event(kind.name()), message));
        let first = core.faults.len();
        for (culprit, message) in faults.into_iter().chain(losses).chain(unheard) {
            core.report(culprit, message);
        }
        let reported = &core.faults[first..];
        (reported.iter()).for_each(|fault| core.bridges.report(fault, &mut core.counts));
        if self.is_heard::<Alert>() {
            core.warnings
                .alerts
                .extend(reported.iter().map(Fault::to_string));
        }
    }

    #[inline]
    pub(crate) fn raise_alerts(&mut self, cx: &mut Context<'_, W>) {
        if !cx.core.warnings.alerts.is_empty() {
            for message in mem::take(&mut cx.core.warnings.alerts) {
                self.notice(cx, Notice::Alert(message));
            }
        }
    }
}
