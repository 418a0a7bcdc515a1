//! Reporting the faults that come from load.
//!
//! A replay need not meet them, since it has no stalled reader and may begin anywhere. So their
//! [`Alert`]s reach the next step as inputs, which a journal holds.

use std::mem;

use super::notice::Notice;
use crate::base::fault::{Culprit, Fault};
use crate::tick::context::Context;
use crate::tick::core::Core;
use crate::tick::dispatch::Dispatcher;
use crate::tick::events::Alert;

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
        (reported.iter()).for_each(|fault| core.services.bridges.report(fault, &mut core.counts));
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
