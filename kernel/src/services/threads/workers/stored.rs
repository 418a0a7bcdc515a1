//! What is on its way to and from the workers, as saves hold it.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::link::{JobEnding, JobState};
use super::{Mailbox, Workers};
use crate::base::codec::Layouts;
use crate::base::codec::bytes::{Cursor, StateError, put};
use crate::base::ids::{Worker, WorkerId};
use crate::base::time::Tick;
use crate::erased::Queue;
use crate::event::Event;
use crate::event::catalogue::{AnyEvent, Catalogue, Declaration, Decoded};
use crate::event::envelope::{Envelope, Role};
use crate::event::stored::{
    END_OF_LIST, EventReader, EventWriter, ReadingAids, StoredEnvelope, queue_of,
};
use crate::services::threads::notice::Roster;
use crate::services::threads::requests::stored::Reissue;
use crate::tick::core::Core;

/// The events of its result follow, and then its mail.
#[derive(Serialize, Deserialize)]
struct StoredWorker {
    name: Arc<str>,
    is_announced: bool,
    view_tick: Tick,
    outcome: Option<JobEnding>,
}

pub(crate) struct LoadedWorker {
    stored: StoredWorker,
    /// The id that it had, and the one that it has.
    ids: (WorkerId, WorkerId),
    result: Vec<(StoredEnvelope, Decoded)>,
    mail: Vec<(StoredEnvelope, Decoded)>,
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
            let is_announced = link.as_ref().is_none_or(|link| link.is_announced);
            let (outcome, result) = link
                .and_then(|link| link.kept.as_mut())
                .map(|(outcome, result)| (outcome.clone(), result))
                .unzip();
            put(
                &StoredWorker {
                    name: name.clone(),
                    is_announced,
                    view_tick: roster.view_ticks.get(index).copied().unwrap_or_default(),
                    outcome,
                },
                bytes,
            )?;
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
            let link = (self.links.iter()).find(|link| link.meter.name == stored.name);
            match link {
                Some(link) => loaded.push(LoadedWorker {
                    stored,
                    ids: (WorkerId(index), link.meter.id),
                    result,
                    mail,
                }),
                None if result.is_empty() && mail.is_empty()
                    || aids.obsolete.contains(&*stored.name) => {}
                None => {
                    return Err(StateError::from("it has events in flight, and is not here")
                        .of("worker", &stored.name));
                }
            }
        }
        Ok(loaded)
    }

    /// Drops all that is on its way to and from any worker, and puts this in its place.
    pub(crate) fn install<W>(&mut self, core: &mut Core<W>, loaded: Vec<LoadedWorker>) -> Reissue {
        for link in &mut self.links {
            if let JobState::Requested(stamp) = link.state {
                link.state = JobState::Outdated(stamp);
            }
            link.kept = None;
            link.mail_sender.start_over();
        }
        core.services
            .mailboxes
            .iter_mut()
            .flatten()
            .for_each(Queue::clear);
        // A replay may have left another kernel's workers here.
        let bridges = core
            .services
            .roster
            .present
            .iter()
            .filter(|worker| matches!(worker, Worker::Kernel(_)));
        core.services.roster = Roster {
            present: bridges.copied().collect(),
            ..Roster::default()
        };
        for (id, name) in (0..).map(WorkerId).zip(&self.names) {
            core.services.roster.add_job(id, name.clone());
            core.services
                .roster
                .present
                .pop_if(|_| self.place_of(id).is_none());
        }
        let mut reissue = Reissue::default();
        for LoadedWorker {
            stored,
            ids: (old, id),
            result,
            mail,
        } in loaded
        {
            let Some(place) = self.place_of(id) else {
                continue;
            };
            reissue.workers.insert(old, id);
            reissue.answered.extend(result.iter().filter_map(
                |(envelope, _)| match envelope.role {
                    Role::Answers(request) => Some(request),
                    _ => None,
                },
            ));
            let link = &mut self.links[place];
            link.is_announced = stored.is_announced;
            link.kept = stored
                .outcome
                .map(|outcome| (outcome, queue_of(result, &[])));
            core.services.mailboxes[id.0] = Some(queue_of(mail, &[]));
            core.services.roster.view_ticks[id.0] = stored.view_tick;
        }
        reissue
    }
}
