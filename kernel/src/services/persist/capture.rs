//! From a kernel to sections.

use super::draft::{Draft, EncodeLater};
use super::{Save, Section, SetUpFilter, Snapshot, name, read_back};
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

/// What a part writes to.
pub(super) struct Capture<'a> {
    pub(super) purpose: Purpose,
    pub(super) extent: Extent,
    pub(super) lens: SetUpFilter<'a>,
    pub(super) scopes: ScopeTable,
    /// There if the large parts are left for later. It says which plain sections are wanted.
    pub(super) drafting: Option<&'a dyn Fn(&str) -> bool>,
    pub(super) sections: Written,
    /// For what a snapshot holds beside its sections.
    pub(super) snapshot: Snapshot,
}

impl Capture<'_> {
    fn into_snapshot(self) -> Snapshot {
        Snapshot {
            sections: self.sections.into_draft().sections,
            ..self.snapshot
        }
    }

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
    pub(super) draft: Draft,
}

impl Written {
    fn into_draft(mut self) -> Draft {
        (self.draft.sections).sort_by_cached_key(|section| name::rank(&section.name));
        self.draft
    }

    pub(super) fn put(&mut self, name: &str, value: &impl Serialize) -> Result<(), StateError> {
        self.add(name, &mut |_, bytes| put(value, bytes))
    }

    /// Adds one of the kernel's own sections, unless it turns out empty.
    pub(super) fn add(&mut self, name: &str, write: Write<'_>) -> Result<(), StateError> {
        self.add_shaped(name, "", write)?;
        (self.draft.sections).pop_if(|section| section.bytes.0.is_empty());
        Ok(())
    }

    pub(super) fn add_later(
        &mut self,
        name: &str,
        shape: &str,
        encode: EncodeLater,
    ) -> Result<(), StateError> {
        self.draft.later.push((name.to_owned(), encode));
        self.add_shaped(name, shape, &mut |_, _| Ok(()))
    }

    pub(super) fn add_shaped(
        &mut self,
        name: &str,
        shape: &str,
        write: Write<'_>,
    ) -> Result<(), StateError> {
        let (mut values, mut bytes) = (Values::new(self.checking), Vec::new());
        StateError::catch(|| write(&mut values, &mut bytes))?;
        self.draft.sections.push(Section {
            name: name.to_owned(),
            shape: shape.to_owned(),
            bytes: Blob(bytes),
            values,
        });
        Ok(())
    }
}

impl<W: 'static> KernelState<'_, W> {
    /// Reads the kernel and the world themselves, never a mirror.
    pub(crate) fn save(&mut self, world: &W) -> Result<Save, Error> {
        self.check_storable()?;
        let captured = self.capture(world, Purpose::Save, Extent::All, SetUpFilter::All)?;
        self.savers.is_up_to_date = true;
        Save::checked(captured.sections)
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
        let mut capture = self.begin_capture(purpose, extent, lens);
        (self.write_parts(world, &mut capture)).map_err(Error::cannot_store)?;
        Ok(capture.into_snapshot())
    }

    /// Encodes only the small parts, and leaves out the plain sections that are not wanted.
    pub(super) fn draft(
        &mut self,
        world: &W,
        purpose: Purpose,
        extent: Extent,
        is_wanted: &dyn Fn(&str) -> bool,
    ) -> Result<Draft, Error> {
        let mut capture = self.begin_capture(purpose, extent, SetUpFilter::All);
        capture.drafting = Some(is_wanted);
        (self.write_parts(world, &mut capture)).map_err(Error::cannot_store)?;
        Ok(capture.sections.into_draft())
    }

    fn begin_capture<'a>(
        &mut self,
        purpose: Purpose,
        extent: Extent,
        lens: SetUpFilter<'a>,
    ) -> Capture<'a> {
        if purpose.has_workers() {
            self.workers.wait_for_lockstep();
            self.workers.collect_lockstep(self.core.unwatched());
        }
        self.core.unwatched().timers.unwatched().free_cancelled();
        Capture {
            purpose,
            extent,
            lens,
            scopes: self.core.scopes.table(),
            drafting: None,
            sections: Written {
                checking: purpose.checking(),
                draft: Draft::of(Vec::new()),
            },
            snapshot: Snapshot::default(),
        }
    }
}

impl Save {
    /// Refuses sections that have just been captured, if a value in them would not load.
    pub(super) fn checked(mut sections: Vec<Section>) -> Result<Self, Error> {
        read_back(&mut sections).map_err(Error::cannot_store)?;
        Ok(Self(sections))
    }
}
