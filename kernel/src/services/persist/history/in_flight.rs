//! What is under way at a checkpoint: the waiting events, the open requests, and what the workers have.
//!
//! A rollback first copies it, which runs the host's `clone` before anything has changed, and then moves that copy in.

use crate::base::codec::bytes::StateError;
use crate::erased::{Queue, Records, WORD_BYTES};
use crate::event::catalogue::Declaration;
use crate::event::copies::copy_events;
use crate::services::events::SaveStarted;
use crate::services::persist::KernelState;
use crate::services::threads::picking::Picked;
use crate::services::threads::requests::stored::{LoadedRequests, Reissue};
use crate::services::threads::workers::LoadedWorker;
use crate::tick::dispatch::{Dispatcher, Waiting};

/// Its buffers are used again.
#[derive(Default)]
pub(super) struct InFlight {
    waiting: Waiting,
    events: Queue,
    event_count: u64,
    was_online: bool,
    requests: LoadedRequests,
    pub(super) workers: Vec<LoadedWorker>,
    reissue: Reissue,
}

impl InFlight {
    fn is_empty(&self) -> bool {
        self.event_count == 0 && self.requests.is_empty() && self.workers.is_empty()
    }

    /// Roughly what it takes.
    pub(super) fn bytes(&self) -> usize {
        let workers = self.workers.iter().map(LoadedWorker::bytes);
        self.events.words() * WORD_BYTES + self.requests.bytes() + workers.sum::<usize>()
    }

    pub(super) fn copy_to(
        &mut self,
        copy: &mut Self,
        raw_types: &[Declaration],
    ) -> Result<(), StateError> {
        copy.waiting = self.waiting;
        copy.was_online = self.was_online;
        copy.events.clear();
        // The end of that save will not be told again.
        copy.event_count =
            copy_events(&mut self.events, raw_types, &mut copy.events, |_, event| {
                event.get::<SaveStarted>().is_none()
            })?;
        self.requests.copy_to(&mut copy.requests)?;
        (copy.workers).resize_with(self.workers.len(), LoadedWorker::default);
        (self.workers.iter_mut().zip(&mut copy.workers))
            .try_for_each(|(worker, copy)| worker.copy_to(copy, raw_types))
    }
}

impl<W: 'static> KernelState<'_, W> {
    pub(super) fn has_waiting_events(&self) -> bool {
        self.core.queued > 0 || self.dispatcher.has_news(self.core)
    }

    /// Whether any are open now, or were at the checkpoint that has so many newer ones.
    pub(in crate::services::persist) fn has_requests(&self, newer: usize) -> bool {
        let then = self.history.checkpoints.before(newer);
        self.core.services.requests.len() > 0
            || then.is_some_and(|then| !then.in_flight.requests.is_empty())
    }

    fn has_any_in_flight(&self) -> bool {
        self.has_waiting_events()
            || self.core.services.requests.len() > 0
            || !self.workers.is_empty()
    }

    pub(super) fn copy_in_flight(&mut self, copy: &mut InFlight) -> Result<(), StateError> {
        if copy.is_empty() && !self.has_any_in_flight() {
            copy.waiting = Waiting::default();
            copy.requests.asked = self.core.services.requests.asked;
            return Ok(());
        }
        let core = self.core.unwatched();
        self.workers.wait_for_lockstep();
        self.workers.collect_lockstep(core);
        copy.was_online = core.services.outbound.run.is_online();
        copy.events.clear();
        (copy.waiting, copy.event_count) =
            (self.dispatcher).copy_undelivered(core, &mut copy.events)?;
        core.services.requests.copy_to(&mut copy.requests)?;
        (self.workers).copy_to(&mut copy.workers, core, self.dispatcher.declarations())
    }

    /// Comes before a rollback changes anything else. Returns what other sides have sent, which outlasts the state.
    pub(super) fn abandon_in_flight(&mut self) -> Picked {
        if !self.has_waiting_events() {
            return Picked::default();
        }
        let received = self.dispatcher.take_received(self.core);
        self.dispatcher.abandon_queued(self.core);
        received
    }

    /// Moves the history's copy in.
    pub(super) fn install_in_flight(&mut self, received: Picked) {
        let has_any = self.has_any_in_flight() || received.events > 0;
        let copy = &mut self.history.in_flight;
        if copy.is_empty() && !has_any && copy.requests.asked == self.core.services.requests.asked {
            return;
        }
        if copy.was_online {
            self.core.keep_from_network(&mut copy.events);
        }
        (self.dispatcher).replace_undelivered(
            self.core,
            &mut copy.events,
            copy.event_count,
            copy.waiting,
        );
        Dispatcher::requeue(self.core, received);
        (self.workers).install(self.core, &mut copy.workers, &mut copy.reissue);
        (self.core).install_requests(&mut copy.requests, &[], Some(&copy.reissue));
    }
}
