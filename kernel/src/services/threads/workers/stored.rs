//! What is on its way to and from the workers, as saves and checkpoints hold it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::link::{JobEnding, JobState, WorkerLink};
use super::{Mailbox, Workers};
use crate::base::codec::Layouts;
use crate::base::codec::bytes::{Cursor, StateError, put};
use crate::base::ids::{Worker, WorkerId};
use crate::base::time::Tick;
use crate::erased::{Queue, Records, WORD_BYTES};
use crate::event::Event;
use crate::event::catalogue::{AnyEvent, Catalogue, Declaration, Decoded};
use crate::event::copies::copy_events;
use crate::event::envelope::{Envelope, Role};
use crate::event::stored::{END_OF_LIST, EventReader, EventWriter, ReadingAids, queue_of};
use crate::services::threads::notice::Roster;
use crate::services::threads::requests::stored::Reissue;
use crate::tick::core::Core;

/// The events of its result follow, and then its mail.
#[derive(Clone, Default, Serialize, Deserialize)]
struct StoredWorker {
    name: Arc<str>,
    is_announced: bool,
    view_tick: Tick,
    outcome: Option<JobEnding>,
}

impl StoredWorker {
    fn of(index: usize, name: &Arc<str>, link: Option<&WorkerLink>, roster: &Roster) -> Self {
        Self {
            name: name.clone(),
            is_announced: link.is_none_or(|link| link.is_announced),
            view_tick: roster.view_ticks.get(index).copied().unwrap_or_default(),
            outcome: link.and_then(|link| link.kept.clone()),
        }
    }
}

#[derive(Default)]
pub(crate) struct LoadedWorker {
    stored: StoredWorker,
    /// That of the id which it had. Its name tells which it has.
    index: usize,
    result: Queue,
    mail: Queue,
}

impl LoadedWorker {
    pub(crate) fn bytes(&self) -> usize {
        size_of::<Self>() + (self.result.words() + self.mail.words()) * WORD_BYTES
    }

    pub(crate) fn copy_to(
        &mut self,
        copy: &mut Self,
        raw_types: &[Declaration],
    ) -> Result<(), StateError> {
        copy.stored.clone_from(&self.stored);
        copy.index = self.index;
        copy.fill([Some(&mut self.result), Some(&mut self.mail)], raw_types)
    }

    /// With copies of a result's events and of the mail.
    fn fill(
        &mut self,
        queues: [Option<&mut Queue>; 2],
        raw_types: &[Declaration],
    ) -> Result<(), StateError> {
        for (from, to) in queues.into_iter().zip([&mut self.result, &mut self.mail]) {
            to.clear();
            if let Some(from) = from {
                copy_events(from, raw_types, to, |envelope, _| is_stored(envelope))?;
            }
        }
        Ok(())
    }
}

/// Questions are asked again from the open requests.
fn is_stored(envelope: Envelope<'_>) -> bool {
    !matches!(envelope.role, Role::Asks(_))
}

/// The places in a worker's stored mail of what was told as a `Decoded`. No envelope shows that wrapper.
fn places_of_decoded(mail: &mut Queue) -> Vec<usize> {
    let mut are_decoded = Vec::new();
    mail.reader().look_ahead(|envelope, content| {
        let event = AnyEvent::of_content(content, &[]);
        if event.is_none_or(|event| is_stored(event.opened(envelope).envelope)) {
            are_decoded
                .push(event.is_some_and(|event| event.declaration().name() == Decoded::NAME));
        }
        true
    });
    Vec::from_iter((0..are_decoded.len()).filter(|&place| are_decoded[place]))
}

impl Workers {
    /// Takes in the lockstep results, which are all done.
    pub(crate) fn collect_lockstep<W>(&mut self, core: &mut Core<W>) {
        (self.links.iter_mut().filter(|link| link.meter.lockstep))
            .for_each(|link| link.keep_result(core));
    }

    pub(crate) fn write(
        &mut self,
        mailboxes: &mut [Mailbox],
        roster: &Roster,
        raw_types: &[Declaration],
        writer: &mut EventWriter<'_>,
        layouts: &mut Layouts,
        bytes: &mut Vec<u8>,
    ) -> Result<(), StateError> {
        put(&self.names.len(), bytes)?;
        let mut decoded = BTreeSet::new();
        let mut links = self.links.iter_mut().peekable();
        for (index, (name, mail)) in self.names.iter().zip(mailboxes).enumerate() {
            let link = links.next_if(|link| link.meter.id.0 == index);
            put(
                &StoredWorker::of(index, name, link.as_deref(), roster),
                bytes,
            )?;
            let result = link.map(|link| &mut link.kept_events);
            for (queue, is_mail) in [(result, false), (mail.as_mut(), true)] {
                writer.is_strict = is_mail;
                queue.map_or(Ok(()), |queue| {
                    writer.write_queue(queue, raw_types, layouts, bytes, is_stored)
                })?;
                put(&END_OF_LIST, bytes)?;
            }
            let places = mail.iter_mut().flat_map(places_of_decoded);
            decoded.extend(places.map(|place| (index, place)));
        }
        // Most saves end without it.
        match decoded.is_empty() {
            true => Ok(()),
            false => put(&decoded, bytes),
        }
    }

    /// Those that have exited have nothing to copy.
    pub(crate) fn copy_to<W>(
        &mut self,
        copies: &mut Vec<LoadedWorker>,
        core: &mut Core<W>,
        raw_types: &[Declaration],
    ) -> Result<(), StateError> {
        copies.resize_with(self.links.len(), LoadedWorker::default);
        for (link, copy) in self.links.iter_mut().zip(copies) {
            copy.index = link.meter.id.0;
            copy.stored = StoredWorker::of(
                copy.index,
                &link.meter.name,
                Some(link),
                &core.services.roster,
            );
            let mail = core.services.mailboxes[copy.index].as_mut();
            copy.fill([Some(&mut link.kept_events), mail], raw_types)?;
        }
        Ok(())
    }

    fn place_by_name(&self, name: &str) -> Option<usize> {
        (self.links.iter()).position(|link| *link.meter.name == *name)
    }

    /// Refuses if events would be lost, since their worker has gone.
    pub(crate) fn check(
        &self,
        loaded: &[LoadedWorker],
        obsolete: &BTreeSet<String>,
    ) -> Result<(), StateError> {
        let is_missed = |worker: &&LoadedWorker| {
            !(worker.result.is_empty() && worker.mail.is_empty())
                && self.place_by_name(&worker.stored.name).is_none()
                && !obsolete.contains(&*worker.stored.name)
        };
        loaded.iter().find(is_missed).map_or(Ok(()), |worker| {
            Err(StateError::from("it has events in flight, and is not here")
                .of("worker", &worker.stored.name))
        })
    }

    pub(crate) fn read(
        &self,
        cursor: &mut Cursor<'_>,
        catalogue: &Catalogue,
        aids: &mut ReadingAids<'_>,
    ) -> Result<Vec<LoadedWorker>, StateError> {
        let (mut reader, mut all) = (EventReader::default(), Vec::new());
        for _ in 0..cursor.take::<usize>()? {
            let stored: StoredWorker = cursor.take()?;
            let result = Vec::from_iter(reader.read_list(cursor, catalogue, aids)?.flatten());
            all.push((stored, result, reader.read_list(cursor, catalogue, aids)?));
        }
        let decoded: BTreeSet<(usize, usize)> = match cursor.rest() {
            [] => BTreeSet::new(),
            _ => cursor.take()?,
        };
        let mut loaded = Vec::new();
        for (index, (stored, result, mail)) in all.into_iter().enumerate() {
            let mail = Vec::from_iter(mail.enumerate().filter_map(|(place, read)| {
                let (envelope, event) = read?;
                Some(match decoded.contains(&(index, place)) {
                    true => (envelope, Decoded::new(event)),
                    false => (envelope, event),
                })
            }));
            loaded.push(LoadedWorker {
                stored,
                index,
                result: queue_of(result, &[]),
                mail: queue_of(mail, &[]),
            });
        }
        self.check(&loaded, aids.obsolete).map(|()| loaded)
    }

    /// Takes the places of the workers that a journal has recorded, by name. Returns this kernel's id for each of theirs.
    pub(crate) fn take_over<W>(
        &mut self,
        core: &mut Core<W>,
        recorded: &Roster,
    ) -> BTreeMap<WorkerId, WorkerId> {
        self.install(core, &mut [], &mut Reissue::default());
        let mut ids = BTreeMap::new();
        for (old, (name, &view_tick)) in recorded.names.iter().zip(&recorded.view_ticks).enumerate()
        {
            if let Some(link) = self.links.iter().find(|link| link.meter.name == *name) {
                core.services.roster.view_ticks[link.meter.id.0] = view_tick;
                ids.insert(WorkerId(old), link.meter.id);
            }
        }
        ids
    }

    /// Whether a lockstep result from the view of the present tick has yet to land.
    pub(crate) fn lack_a_lockstep_result<W>(&self, core: &Core<W>) -> bool {
        let view_ticks = &core.services.roster.view_ticks;
        (self.links.iter())
            .any(|link| link.meter.lockstep && view_ticks[link.meter.id.0] < core.tick)
    }

    /// Drops all that is on its way to and from any worker, and puts this in its place.
    pub(crate) fn install<W>(
        &mut self,
        core: &mut Core<W>,
        loaded: &mut [LoadedWorker],
        reissue: &mut Reissue,
    ) {
        for link in &mut self.links {
            if let JobState::Requested(stamp) = link.state {
                link.state = JobState::Outdated(stamp);
            }
            link.kept = None;
            link.kept_events.clear();
            link.mail_sender.start_over();
        }
        core.services
            .mailboxes
            .iter_mut()
            .flatten()
            .for_each(Queue::clear);
        // A replay may have left another kernel's workers here.
        let roster = &mut core.services.roster;
        (roster.present).retain(|worker| matches!(worker, Worker::Kernel(_)));
        roster.names.clear();
        roster.view_ticks.clear();
        for (id, name) in (0..).map(WorkerId).zip(&self.names) {
            roster.add_job(id, name.clone());
            roster.present.pop_if(|_| self.place_of(id).is_none());
        }
        reissue.workers.clear();
        reissue.answered.clear();
        for worker in loaded {
            let Some(place) = self.place_by_name(&worker.stored.name) else {
                continue;
            };
            let link = &mut self.links[place];
            let id = link.meter.id;
            reissue.workers.push((WorkerId(worker.index), id));
            worker.result.reader().look_ahead(|envelope, _| {
                if let Role::Answers(request) = envelope.role {
                    reissue.answered.push(request);
                }
                true
            });
            link.is_announced = worker.stored.is_announced;
            link.kept = worker.stored.outcome.take();
            if link.kept.is_some() {
                link.kept_events.push_unlimited(&mut worker.result);
            }
            (core.services.mailboxes[id.0].get_or_insert_default())
                .push_unlimited(&mut worker.mail);
            roster.view_ticks[id.0] = worker.stored.view_tick;
        }
        reissue.answered.sort_unstable();
    }
}
