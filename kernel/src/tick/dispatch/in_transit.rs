//! Events on their way to or from other sides, when the state is replaced. Those sides are not rolled back.

use std::mem;

use super::Dispatcher;
use crate::erased::{Queue, Reader};
use crate::event::catalogue::Form;
use crate::event::envelope::{Envelope, Origin};
use crate::tick::context::Context;
use crate::tick::core::Core;

#[derive(Default)]
pub(crate) struct Picked {
    queue: Queue,
    events: u64,
}

/// Moves each of the reader's events to `picked` or to `others`, in order.
fn pick(
    reader: &mut Reader<'_>,
    is_picked: impl Fn(&Envelope) -> bool,
    picked: &mut Picked,
    others: &mut Queue,
) {
    let mut one = Queue::default();
    while let Some(kind) = reader.peek() {
        let mut is_wanted = false;
        if let Some(Form::Typed(typed)) = kind.declaration().map(|declaration| &declaration.form) {
            (typed.look)(reader, Some(&mut one), &mut |envelope, _| {
                is_wanted = is_picked(envelope)
            });
        } else if let Some(mut raw) = reader.take_raw() {
            one.push_unlimited(&mut raw);
        }
        picked.events += u64::from(is_wanted);
        match is_wanted {
            true => picked.queue.push_unlimited(&mut one),
            false => others.push_unlimited(&mut one),
        }
        one.clear();
    }
}

impl<W: 'static> Dispatcher<W> {
    fn take_waiting(
        &mut self,
        core: &mut Core<W>,
        is_picked: impl Fn(&Envelope) -> bool,
    ) -> Picked {
        let mut picked = Picked::default();
        if core.outbound.run.is_online() {
            for mut queue in [mem::take(&mut self.front), mem::take(&mut core.queue)] {
                pick(
                    &mut queue.reader(),
                    &is_picked,
                    &mut picked,
                    &mut core.queue,
                );
            }
            core.queued -= picked.events;
            self.held_over = self.held_over.min(core.queued);
        }
        picked
    }

    /// Delivers what has been sent and still waits, so that it leaves unless a listener stops it. Returns whether
    /// there was any.
    pub(crate) fn send_waiting(&mut self, cx: &mut Context<'_, W>) -> bool {
        let here = cx.core.side;
        let mut sent = self.take_waiting(cx.core, |envelope| envelope.leaves_for(here).is_some());
        self.deliver_up_to(cx, &mut sent.queue.reader(), sent.events) > 0
    }

    pub(crate) fn take_received(&mut self, core: &mut Core<W>) -> Picked {
        let ids = core.outbound.run.client_ids.clone();
        self.take_waiting(core, |envelope| {
            matches!(envelope.origin, Origin::Network(_)) && !ids.is_ambiguous(envelope.origin)
        })
    }

    pub(crate) fn requeue(core: &mut Core<W>, mut received: Picked) {
        core.queue.push_unlimited(&mut received.queue);
        core.queued += received.events;
    }

    /// Like `deliver`, but drops what has come from clients whose ids a loaded world has for others.
    #[cold]
    pub(crate) fn deliver_unambiguous(
        &mut self,
        cx: &mut Context<'_, W>,
        reader: &mut Reader<'_>,
    ) -> u64 {
        let ids = &cx.core.outbound.run.client_ids;
        let is_ambiguous = |envelope: &Envelope| ids.is_ambiguous(envelope.origin);
        let (mut dropped, mut others) = Default::default();
        pick(reader, is_ambiguous, &mut dropped, &mut others);
        cx.core
            .discard(|| crate::base::fault::Culprit::Tap, dropped);
        self.deliver(cx, &mut others.reader())
    }
}
