//! From a kernel to sections.

use super::{Lens, Save, Section, Snapshot, name, read_back};
use crate::base::codec::Values;
use crate::base::codec::bytes::{Blob, Damage, put};
use crate::base::codec::purpose::Purpose;
use crate::base::error::Error;
use crate::event::stored::{END_OF_LIST, EventWriter};
use crate::kernel::Kernel;

type WriteEvents<'a> = &'a mut dyn FnMut(&mut EventWriter<'_>, &mut Vec<u8>) -> Result<(), Damage>;

type Write<'a> = &'a mut dyn FnMut(&mut Values, &mut Vec<u8>) -> Result<(), Damage>;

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

/// A save that has yet to be read back.
pub(super) struct UncheckedSave(Vec<Section>);

impl UncheckedSave {
    pub(super) fn checked(mut self) -> Result<Save, Error> {
        read_back(&mut self.0).map_err(Error::cannot_store)?;
        Ok(Save(self.0))
    }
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
    /// It reads each of the host's values back, to be sure that it will load. [`save_to`](Self::save_to) leaves that
    /// to its own thread.
    ///
    /// # Errors
    /// [`Error::CannotStore`], naming what would not load as it is, or if a fault has halted the kernel;
    /// [`Error::Undeclared`] for a world with no sections.
    pub fn save(&mut self, world: &W) -> Result<Save, Error> {
        self.unchecked_save(world)?.checked()
    }

    pub(super) fn unchecked_save(&mut self, world: &W) -> Result<UncheckedSave, Error> {
        self.check_storable()?;
        let captured = self.capture(world, Purpose::Save, Parts::All, Lens::All)?;
        self.savers.is_up_to_date = true;
        Ok(UncheckedSave(captured.sections))
    }

    /// Like [`save`](Self::save), but with every timer, and for [`restore`](Self::restore). Events
    /// need no codec, but must be `Clone`.
    ///
    /// # Errors
    /// As there.
    pub fn snapshot(&mut self, world: &W) -> Result<Snapshot, Error> {
        self.check_storable()?;
        let snapshot = self.capture(world, Purpose::Snapshot, Parts::All, Lens::All)?;
        #[cfg(feature = "tables")]
        let snapshot = Snapshot {
            files: self.sources.adopted.clone(),
            ..snapshot
        };
        Ok(snapshot)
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

    pub(crate) fn capture(
        &mut self,
        world: &W,
        purpose: Purpose,
        parts: Parts,
        lens: Lens<'_>,
    ) -> Result<Snapshot, Error> {
        if purpose.has_workers() {
            self.workers.wait_for_lockstep();
            self.workers.collect_lockstep(self.core.unwatched());
        }
        self.core.unwatched().timers.unwatched().free_doomed();
        self.capture_sections(world, purpose, parts, lens)
            .map_err(Error::cannot_store)
    }

    fn capture_sections(
        &mut self,
        world: &W,
        purpose: Purpose,
        parts: Parts,
        lens: Lens<'_>,
    ) -> Result<Snapshot, Damage> {
        let (core, layouts, mut captured) = (
            self.core.unwatched(),
            &mut self.keeper.layouts,
            Snapshot::default(),
        );
        let mut add = |name: &str, shape: &str, write: Write<'_>| {
            let (mut values, mut bytes) = (Values::new(purpose.checking()), Vec::new());
            Damage::catch(|| write(&mut values, &mut bytes))?;
            let (name, shape, bytes) = (name.to_owned(), shape.to_owned(), Blob(bytes));
            captured.sections.push(Section {
                name,
                shape,
                bytes,
                values,
            });
            Ok::<(), Damage>(())
        };
        let (scopes, all_clocks) = (core.scopes.table(), core.timers.stored_clocks());
        let clocks = lens.clocks(&all_clocks);
        // Each section has its own list of types, so that it can be hashed and read by itself.
        let mut with_events = |values: &mut Values, bytes: &mut Vec<u8>, write: WriteEvents<'_>| {
            let mut writer = EventWriter::new(purpose, Some((&core.catalogue, &scopes)));
            write(&mut writer, bytes)?;
            captured.event_copies.append(&mut writer.copies);
            *values = writer.values;
            Ok(())
        };

        add(name::SCOPES, "", &mut |_, bytes| put(&scopes.rows, bytes))?;
        add(name::EVENTS, "", &mut |values, bytes| {
            with_events(values, bytes, &mut |writer, bytes| {
                let queue = (&mut core.queue, core.queue_has_batched);
                (self.dispatcher).write_undelivered(queue, writer, layouts, bytes)?;
                put(&END_OF_LIST, bytes)
            })
        })?;
        if parts >= Parts::Small {
            add(name::REQUESTS, "", &mut |values, bytes| {
                with_events(values, bytes, &mut |writer, bytes| {
                    core.services.requests.write(writer, layouts, bytes)
                })
            })?;
            if purpose.has_workers() {
                let raw_types = self.dispatcher.declarations();
                add(name::WORKERS, "", &mut |values, bytes| {
                    with_events(values, bytes, &mut |writer, bytes| {
                        (self.workers).write(
                            &mut core.services.mailboxes,
                            &core.services.roster,
                            raw_types,
                            writer,
                            layouts,
                            bytes,
                        )
                    })
                })?;
                let run = core.services.outbound.run.stored();
                add(name::RUN, "", &mut |_, bytes| put(&run, bytes))?;
            } else if purpose == Purpose::Journal {
                let roster = (core.side, &core.services.roster, core.halted, core.disabled);
                add(name::ROSTER, "", &mut |_, bytes| put(&roster, bytes))?;
            }
            let step = (core.tick, self.has_begun, core.paused);
            add(name::STEP, "", &mut |_, bytes| put(&step, bytes))?;
            let streams = (
                &core.seed,
                &core.rng,
                lens.streams(&core.seed, self.modules.streams()),
            );
            add(name::RANDOM, "", &mut |_, bytes| put(&streams, bytes))?;
            let shown = Vec::from_iter(clocks.iter().map(|&place| &all_clocks[place]));
            add(name::CLOCKS, "", &mut |_, bytes| put(&shown, bytes))?;
        }
        if parts >= Parts::Cvars {
            add(name::CVARS, "", &mut |_, bytes| {
                put(&lens.cvars(core.services.cvars.iter()), bytes)
            })?;
        }
        if parts >= Parts::Content {
            add(name::HANDLERS, "", &mut |values, bytes| {
                core.services
                    .handlers
                    .write_instances(purpose, values, bytes)
            })?;
            if matches!(purpose, Purpose::Snapshot | Purpose::Journal)
                && core.services.handlers.book.is_in_use()
            {
                add(name::TABLES, "", &mut |_, bytes| {
                    core.services.handlers.book.write_tables(purpose, bytes)
                })?;
            }
            if purpose == Purpose::Journal {
                add(name::DATA, "", &mut |values, bytes| {
                    core.services.data.write(values, bytes)
                })?;
            }
        }
        if parts >= Parts::Timers {
            add(name::TIMERS, "", &mut |values, bytes| {
                let copies = &mut captured.payload_copies;
                (core.timers).write(purpose, (&scopes, &clocks), copies, values, bytes)
            })?;
        }
        if parts == Parts::All {
            add(name::OBJECTS, "", &mut |_, bytes| {
                put(&core.objects.stored(), bytes)
            })?;
            let sections = self.keeper.sections.iter();
            for section in sections.filter(|section| section.is_hashed || purpose != Purpose::Hash)
            {
                (add(&section.name, section.words(), &mut |values, bytes| {
                    section.field.encode(world, values, bytes)
                }))
                .map_err(|damage| damage.of("section", &section.name))?;
            }
        }
        // A section of the host's has a shape, and may be empty.
        captured
            .sections
            .retain(|section| !section.bytes.0.is_empty() || !section.shape.is_empty());
        captured.data = (purpose == Purpose::Snapshot).then(|| core.services.data.current());
        Ok(captured)
    }
}
