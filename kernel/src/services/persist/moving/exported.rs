//! An object outside any kernel.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::base::codec::bytes::{Blob, StateError};
use crate::base::error::Error;
use crate::base::object_id::ObjectId;
use crate::services::persist::file::FileFormat;
use crate::tick::core::Core;
use crate::tick::timers::ExportedTimer;

const FORMAT: FileFormat = FileFormat {
    magic: b"TICKOBJT",
    version: 1,
    sort: "exported object",
};

/// One object's values and timers; see [`Kernel::export_object`](crate::Kernel::export_object). It may be a part of an
/// event or a section.
#[derive(Clone, Serialize, Deserialize)]
pub struct ExportedObject {
    pub(super) former: ObjectId,
    pub(super) values: Vec<ExportedValue>,
    /// In the order of their creation.
    pub(super) timers: Vec<ExportedTimer>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct ExportedValue {
    pub(super) section: Arc<str>,
    pub(super) shape: Arc<str>,
    pub(super) bytes: Blob,
}

impl ExportedObject {
    /// The handle that it had where it was exported.
    pub fn former(&self) -> ObjectId {
        self.former
    }

    /// For a file or a database, with a version and a checksum. Later builds read it as they would a save.
    pub fn to_bytes(&self) -> Vec<u8> {
        FORMAT.write(self)
    }

    /// The inverse of [`to_bytes`](Self::to_bytes).
    ///
    /// # Errors
    /// [`Error::BadFile`].
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, Error> {
        FORMAT.parse(bytes).map_err(|problem| problem.at(None))
    }
}

/// Shows the names of its sections and of its timers' kinds.
impl fmt::Debug for ExportedObject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ExportedObject")
            .field("former", &self.former)
            .field(
                "values",
                &Vec::from_iter(self.values.iter().map(|it| &it.section)),
            )
            .field(
                "timers",
                &Vec::from_iter(self.timers.iter().map(|it| &it.kind)),
            )
            .finish()
    }
}

impl<W> Core<W> {
    pub(crate) fn export_object(
        &mut self,
        world: &W,
        object: ObjectId,
    ) -> Result<ExportedObject, Error> {
        self.check_alive(object)?;
        let mut values = Vec::new();
        for section in &self.services.moving.sections {
            let layout = section.layout();
            let bytes = StateError::catch(|| section.write(world, object))
                .map_err(|error| Error::cannot_store(error.of("section", layout.name())))?;
            values.extend(bytes.map(|bytes| ExportedValue {
                section: layout.name().into(),
                shape: layout.words.clone(),
                bytes: Blob(bytes),
            }));
        }
        let timers = StateError::catch(|| self.export_timers(object));
        Ok(ExportedObject {
            former: object,
            values,
            timers: timers.map_err(Error::cannot_store)?,
        })
    }

    pub(super) fn check_alive(&self, object: ObjectId) -> Result<(), Error> {
        match self.objects.is_alive(object) {
            // Its values may be half changed.
            _ if self.halted => Err(Error::ShutDown),
            true => Ok(()),
            false => Err(Error::cannot_store(StateError(format!(
                "{object:?}: it is gone"
            )))),
        }
    }
}
