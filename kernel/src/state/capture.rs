//! From a kernel to sections.

use xxhash_rust::xxh3::xxh3_64;

use super::{
    Blob, Damage, END_OF_LIST, EventWriter, Purpose, Save, Section, Snapshot, StateHash, name, put,
};
use crate::{Error, Kernel};

type WriteEvents<'a> = &'a mut dyn FnMut(&mut EventWriter<'_>, &mut Vec<u8>) -> Result<(), Damage>;

/// Which sections to capture. Each includes those before it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Parts {
    Events,
    /// And the rest of what is always small.
    Small,
    Cvars,
    /// The handlers, their tables and the data registry.
    Content,
    Timers,
    All,
}

impl<W: 'static> Kernel<W> {
    /// Captures what a later run needs to go on from here: the clocks, the persistent timers, the
    /// objects, the random streams, the console variables, the handlers' instances,
    /// the open requests, the events that are
    /// published or told and not yet delivered, the lockstep results in flight, and the
    /// [sections](Self::add_section) of the world.
    ///
    /// What lanes hold and what free-running workers are doing has yet to become part of the state,
    /// and listeners are code. **Blocks** until the lockstep jobs in flight are done.
    ///
    /// # Errors
    /// [`Error::CannotStore`], naming what would not load as it is, or if a fault has halted the kernel;
    /// [`Error::Undeclared`] for a world with no sections.
    pub fn save(&mut self, world: &W) -> Result<Save, Error> {
        self.check_storable()?;
        let captured = self.capture(world, Purpose::Save, Parts::All)?;
        self.savers.is_up_to_date = true;
        Ok(Save(captured.sections))
    }

    /// Like [`save`](Self::save), but with every timer, and for [`restore`](Self::restore). Events
    /// need no codec, but must be `Clone`.
    ///
    /// # Errors
    /// As there.
    pub fn snapshot(&mut self, world: &W) -> Result<Snapshot, Error> {
        self.check_storable()?;
        let snapshot = self.capture(world, Purpose::Snapshot, Parts::All)?;
        #[cfg(feature = "tables")]
        let snapshot = Snapshot {
            files: self.sources.adopted.clone(),
            ..snapshot
        };
        Ok(snapshot)
    }

    /// A hash of all that a snapshot holds, but for what is with the workers, and the payloads that
    /// have no codec. It is the same on every platform. It takes time in proportion to the state.
    ///
    /// # Errors
    /// [`Error::CannotStore`] if serde refuses something; [`Error::Undeclared`] for a world with no sections.
    pub fn state_hash(&mut self, world: &W) -> Result<StateHash, Error> {
        self.check_sections()?;
        self.hash(world)
    }

    /// A panic may have left the world half changed, and that must not take a good state's place.
    pub(crate) fn check_storable(&self) -> Result<(), Error> {
        if self.core.halted {
            return Err(Error::cannot_store(
                "a world that a fault has halted".into(),
            ));
        }
        self.check_sections()
    }

    pub(crate) fn hash(&mut self, world: &W) -> Result<StateHash, Error> {
        let sections = self
            .capture(world, Purpose::Hash, Parts::All)?
            .sections
            .into_iter();
        Ok(StateHash(
            sections
                .map(|section| (section.name, xxh3_64(&section.bytes.0)))
                .collect(),
        ))
    }

    pub(crate) fn capture(
        &mut self,
        world: &W,
        purpose: Purpose,
        parts: Parts,
    ) -> Result<Snapshot, Error> {
        let has_workers = matches!(purpose, Purpose::Save | Purpose::Snapshot);
        if has_workers {
            self.workers.wait_for_lockstep();
            self.workers.collect_lockstep(&mut self.core);
        }
        self.core.timers.free_doomed();
        self.capture_sections(world, purpose, parts, has_workers)
            .map_err(Error::cannot_store)
    }

    fn capture_sections(
        &mut self,
        world: &W,
        purpose: Purpose,
        parts: Parts,
        has_workers: bool,
    ) -> Result<Snapshot, Damage> {
        let (core, shapes, mut captured) =
            (&mut self.core, &mut self.keeper.shapes, Snapshot::default());
        let mut add =
            |name: &str, shape: &str, write: &mut dyn FnMut(&mut Vec<u8>) -> Result<(), Damage>| {
                let mut bytes = Vec::new();
                write(&mut bytes)?;
                let (name, shape, bytes) = (name.to_owned(), shape.to_owned(), Blob(bytes));
                captured.sections.push(Section { name, shape, bytes });
                Ok::<(), Damage>(())
            };
        let scopes = core.scopes.table();
        // Each section has its own list of types, so that it can be hashed and read by itself.
        let mut with_events = |bytes: &mut Vec<u8>, write: WriteEvents<'_>| {
            let mut writer = EventWriter::new(purpose, Some((&core.catalogue, &scopes)));
            write(&mut writer, bytes)?;
            captured.event_copies.append(&mut writer.copies);
            Ok(())
        };
        add(name::SCOPES, "", &mut |bytes| put(&scopes.rows, bytes))?;
        add(name::EVENTS, "", &mut |bytes| {
            with_events(bytes, &mut |writer, bytes| {
                self.dispatcher.write_undelivered(
                    (&mut core.queue, core.queue_has_batched),
                    writer,
                    shapes,
                    bytes,
                )?;
                put(&END_OF_LIST, bytes)
            })
        })?;
        if parts >= Parts::Small {
            add(name::REQUESTS, "", &mut |bytes| {
                with_events(bytes, &mut |writer, bytes| {
                    core.requests.write(writer, shapes, bytes)
                })
            })?;
            if has_workers {
                let raw_types = self.dispatcher.declarations();
                add(name::WORKERS, "", &mut |bytes| {
                    with_events(bytes, &mut |writer, bytes| {
                        (self.workers).write(
                            &mut core.mailboxes,
                            &core.roster,
                            raw_types,
                            writer,
                            shapes,
                            bytes,
                        )
                    })
                })?;
            } else if purpose == Purpose::Journal {
                add(name::ROSTER, "", &mut |bytes| {
                    put(
                        &(core.side, &core.roster, core.halted, core.disabled),
                        bytes,
                    )
                })?;
            }
            add(name::STEP, "", &mut |bytes| {
                put(&(core.tick, self.has_begun, core.paused), bytes)
            })?;
            add(name::RANDOM, "", &mut |bytes| {
                put(&(&core.seed, &core.rng, self.modules.streams()), bytes)
            })?;
            add(name::CLOCKS, "", &mut |bytes| {
                core.timers.write_clocks(bytes)
            })?;
        }
        if parts >= Parts::Cvars {
            add(name::CVARS, "", &mut |bytes| core.cvars.write(bytes))?;
        }
        if parts >= Parts::Content {
            add(name::HANDLERS, "", &mut |bytes| {
                core.handlers.write_instances(purpose, bytes)
            })?;
            if matches!(purpose, Purpose::Snapshot | Purpose::Journal)
                && core.handlers.book.is_in_use()
            {
                add(name::TABLES, "", &mut |bytes| {
                    core.handlers.book.write_tables(purpose, bytes)
                })?;
            }
            if purpose == Purpose::Journal {
                add(name::DATA, "", &mut |bytes| core.data.write(bytes))?;
            }
        }
        if parts >= Parts::Timers {
            add(name::TIMERS, "", &mut |bytes| {
                (core.timers).write(purpose, &scopes, &mut captured.payload_copies, bytes)
            })?;
        }
        if parts == Parts::All {
            add(name::OBJECTS, "", &mut |bytes| {
                put(&core.objects.stored(), bytes)
            })?;
            let sections = self.keeper.sections.iter();
            for section in sections.filter(|section| section.is_hashed || purpose != Purpose::Hash)
            {
                (add(&section.name, &section.shape, &mut |bytes| {
                    section.field.encode(world, bytes)
                }))
                .map_err(|damage| damage.of("section", &section.name))?;
            }
        }
        // A section of the host's has a shape, and may be empty.
        captured
            .sections
            .retain(|section| !section.bytes.0.is_empty() || !section.shape.is_empty());
        captured.data = (purpose == Purpose::Snapshot).then(|| core.data.current());
        Ok(captured)
    }
}
