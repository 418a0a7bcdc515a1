//! Events on their way to or from other sides, when the state is replaced. Those sides are not rolled back.

use super::picking::{Picked, has_any, pick};
use crate::base::fault::Culprit;
use crate::erased::{Queue, Reader};
use crate::event::envelope::{Envelope, Origin, Receiver};
use crate::tick::context::Context;
use crate::tick::core::Core;
use crate::tick::dispatch::Dispatcher;

impl<W> Core<W> {
    /// For events of this run's own past. Other sides have had their copies, and what came from them has been heard
    /// or still waits. Only the local part of one that was sent is to happen again.
    pub(crate) fn keep_from_network(&self, events: &mut Queue) {
        let here = self.side;
        let is_received = |envelope: Envelope<'_>| matches!(envelope.origin, Origin::Network(_));
        let crosses =
            |envelope: Envelope<'_>| is_received(envelope) || envelope.leaves_for(here).is_some();
        if !has_any(events, crosses) {
            return;
        }
        let mut all = std::mem::take(events);
        let mut reader = all.reader();
        while let Some(()) = reader.open(|&envelope, event| {
            let is_for_here =
                !is_received(envelope) && envelope.receiver.is_some_and(|it| it.includes(here));
            let local = crosses(envelope).then(|| Receiver::only(is_for_here.then_some(here)));
            let receiver = local.as_ref().or(envelope.receiver);
            events.push_held(
                &Envelope {
                    receiver,
                    ..envelope
                },
                event,
            );
        }) {}
    }
}

impl<W: 'static> Dispatcher<W> {
    /// Delivers what has been sent and still waits, so that it leaves unless a listener stops it. Returns whether
    /// there was any.
    pub(crate) fn send_waiting(&mut self, cx: &mut Context<'_, W>) -> bool {
        let here = cx.core.side;
        let mut sent =
            self.take_in_transit(cx.core, |envelope| envelope.leaves_for(here).is_some());
        self.deliver_up_to(cx, &mut sent.queue.reader(), sent.events) > 0
    }

    pub(crate) fn take_received(&mut self, core: &mut Core<W>) -> Picked {
        let ids = core.services.outbound.run.client_ids.clone();
        self.take_in_transit(core, |envelope| {
            matches!(envelope.origin, Origin::Network(_)) && !ids.is_ambiguous(envelope.origin)
        })
    }

    /// Like `deliver`, but drops what has come from clients whose ids a loaded world has for others.
    #[cold]
    pub(crate) fn deliver_unambiguous(
        &mut self,
        cx: &mut Context<'_, W>,
        reader: &mut Reader<'_>,
    ) -> u64 {
        let ids = &cx.core.services.outbound.run.client_ids;
        let is_ambiguous = |envelope: Envelope<'_>| ids.is_ambiguous(envelope.origin);
        let (mut dropped, mut others) = Default::default();
        pick(reader, is_ambiguous, &mut dropped, &mut others);
        cx.core.discard(|| Culprit::Tap, dropped);
        self.deliver(cx, &mut others.reader())
    }

    fn take_in_transit(
        &mut self,
        core: &mut Core<W>,
        is_picked: impl Fn(Envelope<'_>) -> bool,
    ) -> Picked {
        match core.services.outbound.run.is_online() {
            true => self.take_waiting(core, is_picked),
            false => Picked::default(),
        }
    }
}
