//! The events that wait between two steps, in their stored form.

use std::mem;

use serde::{Deserialize, Serialize};

use super::Dispatcher;
use super::types::Types;
use crate::base::codec::bytes::StateError;
use crate::base::fault::{Culprit, contain};
use crate::erased::{Column, Queue};
use crate::event::catalogue::{AnyEvent, Declaration};
use crate::event::copies::{copy_event, copy_events};
use crate::event::envelope::Envelope;
use crate::event::stored::each_stored;
use crate::tick::core::Core;
use crate::tick::hooks::Hooks;

/// Where the waiting events lie. That decides how the cascade budget counts them and later events.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Waiting {
    in_columns: u64,
    held_over: u64,
    queue_has_batched: bool,
}

impl<W: 'static> Dispatcher<W> {
    /// By id.
    pub(crate) fn declarations(&self) -> &[Declaration] {
        &self.types.declarations
    }

    /// Whether the host has published anything since the last step.
    pub(crate) fn has_news(&self, core: &Core<W>) -> bool {
        self.has_batches.get() || core.queued != self.held_over
    }

    /// Shows the events that wait, of which `queue` has the newest. Those in columns go first, since they lead their slices.
    pub(crate) fn each_undelivered(
        &mut self,
        queue: &mut Queue,
        visit: &mut dyn FnMut(Envelope<'_>, AnyEvent<'_>) -> Result<(), StateError>,
    ) -> Result<(), StateError> {
        for column in self.types.columns() {
            (column.iter().filter_map(|it| AnyEvent::of_content(it, &[])))
                .try_for_each(|event| visit(Envelope::NONE, event))?;
        }
        ([&mut self.front, queue].into_iter())
            .try_for_each(|queue| each_stored(queue, &self.types.declarations, &mut *visit))
    }

    /// Copies them in the same order, and returns how many there are.
    pub(crate) fn copy_undelivered(
        &mut self,
        core: &mut Core<W>,
        to: &mut Queue,
    ) -> Result<(Waiting, u64), StateError> {
        let waiting = self.waiting(core.queue_has_batched);
        for column in self.types.columns() {
            (column.iter().filter_map(|it| AnyEvent::of_content(it, &[])))
                .try_for_each(|event| copy_event(Envelope::NONE, event, to))?;
        }
        let mut count = waiting.in_columns;
        for queue in [&mut self.front, &mut core.queue] {
            count += copy_events(queue, &self.types.declarations, to, |_, _| true)?;
        }
        Ok((waiting, count))
    }

    pub(crate) fn waiting(&self, queue_has_batched: bool) -> Waiting {
        Waiting {
            in_columns: self.types.events_in_columns(),
            held_over: self.held_over,
            queue_has_batched,
        }
    }

    /// Drops the queued events, and shows the services each one's type first.
    pub(crate) fn abandon_queued(&mut self, core: &mut Core<W>) {
        let mut newer = mem::take(&mut core.queue);
        for queue in [&mut self.front, &mut newer] {
            let mut reader = queue.reader();
            while let Some(kind) = reader.peek() {
                core.before_abandoning(kind);
                if let Err(message) = contain(|| reader.discard()) {
                    core.fault(Culprit::event(kind.name()), message);
                }
            }
        }
        core.queue = newer;
    }

    pub(crate) fn replace_undelivered(
        &mut self,
        core: &mut Core<W>,
        queue: &mut Queue,
        events: u64,
        waiting: Waiting,
    ) {
        for &id in &self.types.batched {
            let column = self.types.all[id].column();
            column.clear(|event| core.dispose(event));
            // So that the next `post` looks at the new state's limit, queue and halt.
            column.set_room(0);
        }
        self.front.clear();
        core.queue.clear();
        let (limit, column_of) = (waiting.in_columns, Types::gathering_column);
        let gathered = Column::gather(&mut queue.reader(), limit, drop, &mut self.types, column_of);
        core.queue.push_unlimited(queue);
        core.queued = events - gathered;
        core.queue_has_batched = waiting.queue_has_batched || gathered < waiting.in_columns;
        self.has_batches.set(gathered > 0);
        self.held_over = waiting.held_over.min(core.queued);
    }
}
