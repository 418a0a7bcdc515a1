//! Picking events out of a queue by their envelopes.

use std::mem;

use crate::erased::{Held, Queue, Reader};
use crate::event::envelope::Envelope;
use crate::tick::core::Core;
use crate::tick::dispatch::Dispatcher;

#[derive(Default)]
pub(crate) struct Picked {
    pub(crate) queue: Queue,
    pub(crate) events: u64,
}

pub(super) fn has_any(queue: &mut Queue, is_picked: impl Fn(Envelope<'_>) -> bool) -> bool {
    let mut is_found = false;
    queue.reader().look_ahead(|envelope, _| {
        is_found = is_picked(envelope);
        !is_found
    });
    is_found
}

/// Moves each of the reader's events to `picked` or to `others`, in order.
pub(super) fn pick(
    reader: &mut Reader<'_>,
    is_picked: impl Fn(Envelope<'_>) -> bool,
    picked: &mut Picked,
    others: &mut Queue,
) {
    let mut place = |envelope: &Envelope<'_>, event: &mut Held<'_>| {
        let is_wanted = is_picked(*envelope);
        picked.events += u64::from(is_wanted);
        match is_wanted {
            true => picked.queue.push_held(envelope, event),
            false => others.push_held(envelope, event),
        }
    };
    while reader.open(&mut place).is_some() {}
}

impl<W: 'static> Dispatcher<W> {
    pub(super) fn take_waiting(
        &mut self,
        core: &mut Core<W>,
        is_picked: impl Fn(Envelope<'_>) -> bool,
    ) -> Picked {
        let mut picked = Picked::default();
        if !has_any(&mut self.front, &is_picked) && !has_any(&mut core.queue, &is_picked) {
            // The queues keep their buffers.
            return picked;
        }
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
        picked
    }

    pub(crate) fn requeue(core: &mut Core<W>, mut received: Picked) {
        core.queue.push_unlimited(&mut received.queue);
        core.queued += received.events;
    }
}
