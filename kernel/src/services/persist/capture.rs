//! From a kernel to sections.

use std::fmt;

use super::{Save, Section, SetUpFilter, Snapshot, list_sections, name, read_back};
use crate::base::codec::Checking;
use crate::base::codec::Values;
use crate::base::codec::bytes::{Blob, StateError, put};
use crate::base::codec::purpose::Purpose;
use crate::base::error::Error;
use crate::event::catalogue::Catalogue;
use crate::event::stored::EventWriter;
use crate::event::stored::ScopeTable;
use crate::services::persist::Extent;
use crate::services::persist::KernelState;
use serde::Serialize;

type WriteEvents<'a> =
    &'a mut dyn FnMut(&mut EventWriter<'_>, &mut Vec<u8>) -> Result<(), StateError>;

type Write<'a> = &'a mut dyn FnMut(&mut Values, &mut Vec<u8>) -> Result<(), StateError>;

/// As `StatePart::write`.
pub(super) type WritePart<W> =
    fn(&mut KernelState<'_, W>, &W, &mut Capture<'_>) -> Result<(), StateError>;

/// What a part writes to.
pub(super) struct Capture<'a> {
    pub(super) purpose: Purpose,
    pub(super) extent: Extent,
    pub(super) lens: SetUpFilter<'a>,
    pub(super) scopes: ScopeTable,
    pub(super) sections: Written,
    /// For what a snapshot holds beside its sections.
    pub(super) snapshot: Snapshot,
}

impl Capture<'_> {
    /// Each section has its own list of types, so that it can be hashed and read by itself.
    pub(super) fn add_events(
        &mut self,
        name: &str,
        catalogue: &Catalogue,
        write: WriteEvents<'_>,
    ) -> Result<(), StateError> {
        self.sections.add(name, &mut |values, bytes| {
            let mut writer = EventWriter::new(self.purpose, Some((catalogue, &self.scopes)));
            write(&mut writer, bytes)?;
            self.snapshot.event_copies.append(&mut writer.copies);
            *values = writer.values;
            Ok(())
        })
    }
}

/// The sections that have been written so far.
pub(super) struct Written {
    checking: Checking,
    sections: Vec<Section>,
}

impl Written {
    pub(super) fn put(&mut self, name: &str, value: &impl Serialize) -> Result<(), StateError> {
        self.add(name, &mut |_, bytes| put(value, bytes))
    }

    /// Adds one of the kernel's own sections, unless it turns out empty.
    pub(super) fn add(&mut self, name: &str, write: Write<'_>) -> Result<(), StateError> {
        self.add_shaped(name, "", write)?;
        self.sections.pop_if(|section| section.bytes.0.is_empty());
        Ok(())
    }

    pub(super) fn add_shaped(
        &mut self,
        name: &str,
        shape: &str,
        write: Write<'_>,
    ) -> Result<(), StateError> {
        let (mut values, mut bytes) = (Values::new(self.checking), Vec::new());
        StateError::catch(|| write(&mut values, &mut bytes))?;
        self.sections.push(Section {
            name: name.to_owned(),
            shape: shape.to_owned(),
            bytes: Blob(bytes),
            values,
        });
        Ok(())
    }
}

/// A save that has yet to be read back; see [`Kernel::capture_save`](crate::Kernel::capture_save).
#[must_use = "only `check` makes it a save"]
pub struct UncheckedSave(Vec<Section>);

impl UncheckedSave {
    /// Reads each of the host's values back, on this thread, to be sure that it will load. That takes about as long
    /// as a load, and as much stack.
    ///
    /// # Errors
    /// [`Error::CannotStore`], naming what would not load as it is.
    pub fn check(mut self) -> Result<Save, Error> {
        read_back(&mut self.0).map_err(Error::cannot_store)?;
        Ok(Save(self.0))
    }
}

/// Shows each section's size in bytes.
impl fmt::Debug for UncheckedSave {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        list_sections(f, &self.0)
    }
}

impl<W: 'static> KernelState<'_, W> {
    pub(crate) fn capture_save(&mut self, world: &W) -> Result<UncheckedSave, Error> {
        self.check_storable()?;
        let captured = self.capture(world, Purpose::Save, Extent::All, SetUpFilter::All)?;
        self.savers.is_up_to_date = true;
        Ok(UncheckedSave(captured.sections))
    }

    pub(crate) fn snapshot(&mut self, world: &W) -> Result<Snapshot, Error> {
        self.check_storable()?;
        let snapshot = self.capture(world, Purpose::Snapshot, Extent::All, SetUpFilter::All)?;
        Ok(Snapshot {
            #[cfg(feature = "tables")]
            files: self.files.clone(),
            ..snapshot
        })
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
        extent: Extent,
        lens: SetUpFilter<'_>,
    ) -> Result<Snapshot, Error> {
        self.capture_by(
            world,
            purpose,
            extent,
            lens,
            &[|state, world, capture| state.write_parts(world, capture)],
        )
    }

    pub(super) fn capture_parts(
        &mut self,
        world: &W,
        purpose: Purpose,
        parts: &[WritePart<W>],
    ) -> Result<Snapshot, Error> {
        self.capture_by(world, purpose, Extent::All, SetUpFilter::All, parts)
    }

    fn capture_by(
        &mut self,
        world: &W,
        purpose: Purpose,
        extent: Extent,
        lens: SetUpFilter<'_>,
        parts: &[WritePart<W>],
    ) -> Result<Snapshot, Error> {
        if purpose.has_workers() {
            self.workers.wait_for_lockstep();
            self.workers.collect_lockstep(self.core.unwatched());
        }
        self.core.unwatched().timers.unwatched().free_cancelled();
        let mut capture = Capture {
            purpose,
            extent,
            lens,
            scopes: self.core.scopes.table(),
            sections: Written {
                checking: purpose.checking(),
                sections: Vec::new(),
            },
            snapshot: Snapshot::default(),
        };
        (parts
            .iter()
            .try_for_each(|write| write(self, world, &mut capture)))
        .map_err(Error::cannot_store)?;
        let mut sections = capture.sections.sections;
        sections.sort_by_cached_key(|section| name::rank(&section.name));
        Ok(Snapshot {
            sections,
            ..capture.snapshot
        })
    }
}
