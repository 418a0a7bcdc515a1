//! What is under way, as parts of the state: events that wait, open requests, and what the workers have.

use std::collections::BTreeSet;

use serde::Deserialize;

use super::{Extent, InstallTarget, StatePart};
use crate::base::codec::bytes::StateError;
use crate::base::codec::bytes::put;
use crate::base::codec::purpose::Purpose;
use crate::erased::Queue;
use crate::event::catalogue::AnyEvent;
use crate::event::catalogue::Decoded;
use crate::event::envelope::Side;
use crate::event::stored::END_OF_LIST;
use crate::event::stored::EventReader;
use crate::event::stored::StoredEnvelope;
use crate::event::stored::keep_turn;
use crate::event::stored::queue_of;
use crate::services::events::LoadingStarted;
use crate::services::events::SaveStarted;
use crate::services::persist::capture::Capture;
use crate::services::persist::reading::SectionReader;
use crate::services::persist::{KernelState, name};
use crate::services::threads::client_ids::StoredLife;
use crate::services::threads::notice::Roster;
use crate::services::threads::picking::Picked;
use crate::services::threads::requests::stored::{LoadedRequests, Reissue};
use crate::services::threads::workers::LoadedWorker;
use crate::tick::dispatch::Dispatcher;
use crate::tick::dispatch::Waiting;

/// What a journal holds in place of the workers, which a replay does without.
#[derive(Deserialize)]
pub(in crate::services::persist) struct RosterPart {
    side: Side,
    roster: Roster,
    pub(in crate::services::persist) halted: bool,
    /// How many callbacks faults have disabled.
    pub(in crate::services::persist) disabled: u64,
}

impl<W: 'static> StatePart<W> for RosterPart {
    const EXTENT: Extent = Extent::Small;

    fn write(
        state: &mut KernelState<'_, W>,
        _: &W,
        capture: &mut Capture<'_>,
    ) -> Result<(), StateError> {
        if capture.purpose != Purpose::Journal {
            return Ok(());
        }
        let core = &**state.core;
        let roster = (core.side, &core.services.roster, core.halted, core.disabled);
        capture.sections.put(name::ROSTER, &roster)
    }

    fn read(reading: &mut SectionReader<'_, W>) -> Result<Option<Self>, StateError> {
        match reading.purpose {
            Purpose::Journal => reading.sections.plain(name::ROSTER),
            _ => Ok(None),
        }
    }

    fn install(self, state: &mut KernelState<'_, W>, _: &mut InstallTarget<'_, W>) {
        state.core.side = self.side;
        state.core.services.roster = self.roster;
    }
}

pub(in crate::services::persist) struct EventsPart {
    waiting: Waiting,
    events: Vec<(StoredEnvelope, Decoded)>,
    /// The run that stored them. `None` in a journal.
    run: Option<StoredLife>,
    /// What other sides have sent to this run, and which outlasts its state.
    received: Picked,
}

impl<W: 'static> StatePart<W> for EventsPart {
    const EXTENT: Extent = Extent::Events;
    const IS_INSTALLED_LAST: bool = true;

    fn write(
        state: &mut KernelState<'_, W>,
        _: &W,
        capture: &mut Capture<'_>,
    ) -> Result<(), StateError> {
        let core = state.core.unwatched();
        capture.add_events(name::EVENTS, &core.catalogue, &mut |writer, bytes| {
            put(&state.dispatcher.waiting(core.queue_has_batched), bytes)?;
            (state.dispatcher).each_undelivered(&mut core.queue, &mut |envelope, event| {
                writer.write(envelope, event, &mut state.schema.layouts, bytes)
            })?;
            put(&END_OF_LIST, bytes)
        })?;
        if capture.purpose.has_workers() {
            capture
                .sections
                .put(name::RUN, &core.services.outbound.run.stored())?;
        }
        Ok(())
    }

    fn read(reading: &mut SectionReader<'_, W>) -> Result<Option<Self>, StateError> {
        let (core, purpose) = (&**reading.core, reading.purpose);
        let stored = reading.sections.read(name::EVENTS, |cursor| {
            let waiting = cursor.take()?;
            let list =
                EventReader::default().read_list(cursor, &core.catalogue, &mut reading.aids)?;
            Ok((waiting, Vec::from_iter(list.map(keep_turn))))
        })?;
        let (waiting, mut events) = stored.unwrap_or_default();
        let run: Option<StoredLife> = reading
            .sections
            .optional(name::RUN, |cursor| cursor.take())?;
        let run = (purpose != Purpose::Journal).then(|| run.unwrap_or_default());
        if run.is_some() {
            // Outside a replay, the end of that save or load will not be told again.
            let is_a_start = |event: AnyEvent<'_>| {
                event.get::<SaveStarted>().is_some()
                    || purpose == Purpose::Save && event.get::<LoadingStarted>().is_some()
            };
            events.retain(|(_, event)| !is_a_start(event.event()));
        }
        Ok(Some(Self {
            waiting,
            events,
            run,
            received: Picked::default(),
        }))
    }

    fn add_owners(&self, owners: &mut BTreeSet<u32>) {
        owners.extend(
            self.events
                .iter()
                .filter_map(|(envelope, _)| envelope.scope),
        );
    }

    fn prepare(&mut self, state: &mut KernelState<'_, W>) {
        if let Some(run) = self.run {
            state.core.services.outbound.run.inherit(run);
            self.received = state.dispatcher.take_received(state.core);
            state.dispatcher.abandon_queued(state.core);
        }
    }

    fn install(self, state: &mut KernelState<'_, W>, target: &mut InstallTarget<'_, W>) {
        let count = self.events.len() as u64;
        let mut queue = queue_of(self.events, target.scopes);
        if (self.run).is_some_and(|run| state.core.services.outbound.run.has_made(run)) {
            state.core.keep_from_network(&mut queue);
        }
        (state.dispatcher).replace_undelivered(state.core, &mut queue, count, self.waiting);
        Dispatcher::requeue(state.core, self.received);
    }

    fn reset(state: &mut KernelState<'_, W>) {
        let received = state.dispatcher.take_received(state.core);
        state.dispatcher.abandon_queued(state.core);
        (state.dispatcher).replace_undelivered(
            state.core,
            &mut Queue::default(),
            0,
            Waiting::default(),
        );
        Dispatcher::requeue(state.core, received);
    }

    fn take_mark(state: &mut KernelState<'_, W>) -> Option<Extent> {
        // Publishing is too frequent to mark the core, and shows in the queue's length.
        (state.dispatcher.has_news(state.core)).then_some(Extent::Events)
    }
}

/// With the workers, since a request goes to its worker again unless the answer was stored.
pub(in crate::services::persist) struct RequestsPart {
    requests: LoadedRequests,
    /// `None` in a journal.
    workers: Option<Vec<LoadedWorker>>,
}

impl<W: 'static> StatePart<W> for RequestsPart {
    const EXTENT: Extent = Extent::Small;
    const IS_INSTALLED_LAST: bool = true;

    fn write(
        state: &mut KernelState<'_, W>,
        _: &W,
        capture: &mut Capture<'_>,
    ) -> Result<(), StateError> {
        let (core, layouts) = (state.core.unwatched(), &mut state.schema.layouts);
        let services = &mut core.services;
        capture.add_events(name::REQUESTS, &core.catalogue, &mut |writer, bytes| {
            services.requests.write(writer, layouts, bytes)
        })?;
        if !capture.purpose.has_workers() {
            return Ok(());
        }
        let raw_types = state.dispatcher.declarations();
        capture.add_events(name::WORKERS, &core.catalogue, &mut |writer, bytes| {
            let (mailboxes, roster) = (&mut services.mailboxes, &services.roster);
            (state.workers).write(mailboxes, roster, raw_types, writer, layouts, bytes)
        })
    }

    fn read(reading: &mut SectionReader<'_, W>) -> Result<Option<Self>, StateError> {
        let (catalogue, aids) = (&reading.core.catalogue, &mut reading.aids);
        let requests = reading.sections.read(name::REQUESTS, |cursor| {
            LoadedRequests::read(cursor, catalogue, aids)
        })?;
        let workers = match reading.purpose {
            Purpose::Journal => None,
            _ => reading.sections.read(name::WORKERS, |cursor| {
                reading.workers.read(cursor, catalogue, aids)
            })?,
        };
        Ok(requests.map(|requests| Self { requests, workers }))
    }

    fn add_owners(&self, owners: &mut BTreeSet<u32>) {
        owners.extend(self.requests.scopes());
    }

    fn install(mut self, state: &mut KernelState<'_, W>, target: &mut InstallTarget<'_, W>) {
        let reissue = self.workers.map(|mut workers| {
            let mut reissue = Reissue::default();
            state
                .workers
                .install(state.core, &mut workers, &mut reissue);
            reissue
        });
        (state.core).install_requests(&mut self.requests, target.scopes, reissue.as_ref());
    }

    fn reset(state: &mut KernelState<'_, W>) {
        state
            .workers
            .install(state.core, &mut [], &mut Reissue::default());
        state.core.drop_requests();
    }
}
