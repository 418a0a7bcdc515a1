//! One object's value in a section that is kept by object.

use std::sync::Arc;

use crate::base::codec::bytes::StateError;
use crate::base::codec::{Coder, Layout, Values};
use crate::base::object_id::ObjectId;
use crate::services::persist::history::RecordAccess;
use crate::tick::tracked::Tracked;

/// Gives an object a value that has been read.
pub(super) type GiveValue<W> = Box<dyn FnOnce(&mut W, ObjectId)>;

/// A value is stored as a column that has only it, so that the section's shape and migrations serve it too.
pub(crate) trait ExportedSection<W>: Send {
    fn layout(&self) -> &Layout;

    /// `None` if the object has no value here.
    fn write(&self, world: &W, object: ObjectId) -> Result<Option<Vec<u8>>, StateError>;

    fn read(&self, bytes: &[u8]) -> Result<GiveValue<W>, StateError>;

    /// For an object that has been destroyed.
    fn clear(&self, world: &mut W, object: ObjectId);
}

pub(crate) struct ObjectValues<W, T> {
    pub(crate) access: Arc<RecordAccess<W, T>>,
    pub(crate) coder: Coder<Tracked<T>>,
}

impl<W: 'static, T: Clone + 'static> ExportedSection<W> for ObjectValues<W, T> {
    fn layout(&self) -> &Layout {
        &self.coder.layout
    }

    fn write(&self, world: &W, object: ObjectId) -> Result<Option<Vec<u8>>, StateError> {
        let Some(value) = (self.access.read)(world, object) else {
            return Ok(None);
        };
        let (column, mut bytes) = (
            Tracked::from_iter([(ObjectId::new(0, 1), value)]),
            Vec::new(),
        );
        (self.coder).encode(&column, &mut Values::default(), &mut bytes)?;
        self.layout().read_back(&bytes).map(|()| Some(bytes))
    }

    fn read(&self, bytes: &[u8]) -> Result<GiveValue<W>, StateError> {
        // A migration of the whole column may have dropped it.
        let value = self.coder.decode(bytes)?.into_values().next();
        let access = self.access.clone();
        Ok(Box::new(move |world, object| {
            (access.write)(world, object, value.map(|(_, value)| value))
        }))
    }

    fn clear(&self, world: &mut W, object: ObjectId) {
        (self.access.write)(world, object, None);
    }
}
