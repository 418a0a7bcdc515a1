//! Faults that come from load, or from the network. They harm no state, so no policy applies.

use std::fmt;
use std::sync::Arc;

use crate::base::fault::Culprit;
use crate::erased::Kind;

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
    /// The faults since the last report. Each loss since then has its event's name and a count.
    pub(crate) faults: Vec<(Culprit, String)>,
    pub(crate) losses: Vec<(&'static str, Loss, u64)>,
    /// Each is a fault only if nobody listens to its type of event.
    pub(crate) unless_heard: Vec<(&'static Kind, String)>,
    /// The messages of the alerts that the next step raises.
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

    /// For a warning about a file that no call returns. It is no fault, so it is logged here.
    #[cfg(feature = "toml")]
    pub(crate) fn add_alert(&mut self, message: String) {
        tracing::warn!("{message}");
        self.alerts.push(message);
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
