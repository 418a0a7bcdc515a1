//! A hash of the state that is kept up to date from its changes.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::base::codec::Digest;
use crate::base::codec::bytes::StateError;
use crate::base::error::Error;
use crate::base::name_key::name_key;
use crate::event::catalogue::AnyEvent;
use crate::event::digests::EventsDigest;
use crate::event::envelope::Envelope;
use crate::services::persist::{KernelState, StateHash, name};

/// One number for each section of a kernel's state; see [`Kernel::running_hash`](crate::Kernel::running_hash). It
/// displays as 16 hexadecimal digits.
///
/// Its numbers are not those of a [`StateHash`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RunningHash(StateHash);

impl RunningHash {
    /// One number for all the sections.
    pub fn value(&self) -> u64 {
        self.0.value()
    }

    /// The names of the sections that differ from `other`'s, or that only one of the two has.
    pub fn differences(&self, other: &Self) -> Vec<String> {
        self.0.differences(&other.0)
    }
}

impl fmt::Display for RunningHash {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// Fills a hash, in the room that it has.
struct Filling<'a> {
    sections: &'a mut Vec<(String, u64)>,
    len: usize,
}

impl Filling<'_> {
    fn add(&mut self, name: &str, hash: Result<u64, impl Into<StateError>>) -> Result<(), Error> {
        let hash = hash.map_err(|error| Error::cannot_store(error.into().of("section", name)))?;
        match self.sections.get_mut(self.len) {
            Some(section) if section.0 == name => section.1 = hash,
            _ => self.sections.insert(self.len, (name.to_owned(), hash)),
        }
        self.len += 1;
        Ok(())
    }
}

impl Drop for Filling<'_> {
    fn drop(&mut self) {
        self.sections.truncate(self.len);
    }
}

impl super::History {
    pub(crate) fn last_hash(&mut self) -> &RunningHash {
        self.hash
            .get_or_insert_with(|| RunningHash(StateHash(Vec::new())))
    }
}

impl<W: 'static> KernelState<'_, W> {
    pub(crate) fn update_running_hash(&mut self, world: &mut W) -> Result<(), Error> {
        self.check_sections()?;
        if self.core.services.object_sections.are_of_another(world) {
            // Only a step, a checkpoint or a rollback shows that this world has taken the other's place.
            self.history.hash = Some(self.running_hash_afresh(world)?);
            return Ok(());
        }
        self.end_host_pass(world);
        self.history.is_logging = true;
        let mut hash = (self.history.hash.take()).unwrap_or(RunningHash(StateHash(Vec::new())));
        let filled = self.fill_running_hash(
            world,
            &mut Filling {
                sections: &mut hash.0.0,
                len: 0,
            },
        );
        self.history.hash = Some(hash);
        filled
    }

    fn fill_running_hash(&mut self, world: &mut W, filling: &mut Filling<'_>) -> Result<(), Error> {
        let core = self.core.unwatched();
        filling.add(
            name::TIMERS,
            core.timers
                .unwatched()
                .hash(&|scope| core.scopes.path_of(scope)),
        )?;
        filling.add(
            name::OBJECTS,
            Ok::<_, StateError>(core.objects.unwatched().hash()),
        )?;
        self.hash_small_parts(filling)?;
        let core = self.core.unwatched();
        for section in self
            .schema
            .sections
            .iter()
            .filter(|section| section.is_hashed)
        {
            let hash = StateError::catch(|| match section.by_object {
                Some(index) => core.services.object_sections.all[index]
                    .1
                    .hash(world, &core.objects),
                None => section
                    .field
                    .digest(world, &core.objects, &mut self.history.scratch),
            });
            filling.add(&section.name, hash)?;
        }
        Ok(())
    }

    pub(crate) fn running_hash_afresh(&mut self, world: &W) -> Result<RunningHash, Error> {
        self.check_sections()?;
        let mut sections = Vec::new();
        let mut filling = Filling {
            sections: &mut sections,
            len: 0,
        };
        let core = self.core.unwatched();
        core.timers.unwatched().free_cancelled();
        filling.add(
            name::TIMERS,
            core.timers.hash_afresh(&|scope| core.scopes.path_of(scope)),
        )?;
        filling.add(
            name::OBJECTS,
            Ok::<_, StateError>(core.objects.hash_afresh()),
        )?;
        self.hash_small_parts(&mut filling)?;
        let core = &**self.core;
        for section in self
            .schema
            .sections
            .iter()
            .filter(|section| section.is_hashed)
        {
            let hash = StateError::catch(|| match section.by_object {
                Some(index) => core.services.object_sections.all[index]
                    .1
                    .hash_afresh(world, &core.objects),
                None => section.field.digest(world, &core.objects, &mut Vec::new()),
            });
            filling.add(&section.name, hash)?;
        }
        drop(filling);
        Ok(RunningHash(StateHash(sections)))
    }

    fn hash_small_parts(&mut self, filling: &mut Filling<'_>) -> Result<(), Error> {
        let core = &**self.core;
        filling.add(
            name::STEP,
            Digest::of(core.tick.0, &(core.has_begun, core.paused)),
        )?;
        filling.add(
            name::CLOCKS,
            Ok::<_, StateError>(core.timers.hash_of_clocks()),
        )?;
        filling.add(name::SCOPES, core.scopes.digest())?;
        let drawn = (self.modules.named_rngs())
            .filter(|&(name, rng)| *rng != core.seed.fork_named("module", name));
        let random = sum_by_name(drawn).and_then(|sum| Digest::of(sum, &(&core.seed, &core.rng)));
        filling.add(name::RANDOM, random)?;
        let set = (core.services.cvars.iter()).filter(|info| info.value() != info.default());
        filling.add(
            name::CVARS,
            sum_by_name(set.map(|info| (info.name(), info.value()))),
        )?;

        let ledger = &core.services.moving.ledger;
        if !ledger.is_unused() {
            filling.add(name::MOVES, Digest::of(0, &ledger.hashed()))?;
        }

        self.hash_in_flight(filling)
    }

    fn hash_in_flight(&mut self, filling: &mut Filling<'_>) -> Result<(), Error> {
        let has_waiting_events = self.has_waiting_events();
        let core = self.core.unwatched();
        let scopes = &core.scopes;
        let mut digest = EventsDigest {
            value: 0,
            catalogue: &core.catalogue,
            path_of: &|scope| scopes.is_open(scope).then(|| scopes.path_of(scope)),
            scratch: &mut self.history.scratch,
        };
        let mut events = Ok(0);
        if has_waiting_events {
            let waiting = self.dispatcher.waiting(core.queue_has_batched);
            let add =
                &mut |envelope: Envelope<'_>, event: AnyEvent<'_>| digest.add(envelope, event);
            events = (self.dispatcher.each_undelivered(&mut core.queue, add))
                .and_then(|()| Ok(Digest::of(digest.value, &waiting)?));
        }
        filling.add(name::EVENTS, events)?;
        filling.add(name::REQUESTS, core.services.requests.digest(digest))?;
        let handlers = (core.services.handlers).digest_instances(&mut self.history.scratch);
        filling.add(name::HANDLERS, handlers)
    }
}

pub(crate) fn sum_by_name<'a>(
    mut values: impl Iterator<Item = (&'a str, impl Serialize)>,
) -> postcard::Result<u64> {
    values.try_fold(0_u64, |sum, (name, value)| {
        Ok(sum.wrapping_add(Digest::of(name_key(name), &value)?))
    })
}
