//! Columns that earlier builds stored as lists by slot, and whose hashes in those builds' journals can still be checked.

use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;
use xxhash_rust::xxh3::xxh3_64;

use super::{Section, StateHash};
use crate::base::codec::bytes::StateError;
use crate::base::codec::evolution::Migrations;
use crate::base::codec::purpose::Purpose;
use crate::base::codec::{Coder, Layout, Values};
use crate::base::object_id::ObjectId;
use crate::tick::tracked::Tracked;

/// Whether a stored column had this hash as a list of at most so many items.
type HadHash = dyn Fn(&[u8], u64, usize) -> Result<bool, StateError> + Send;

pub(crate) struct FormerList {
    pub(crate) name: String,
    list: Arc<Layout>,
    column: Arc<Layout>,
    had_hash: Box<HadHash>,
}

impl FormerList {
    pub(crate) fn new<Old, T>(name: &str, to_item: fn(Option<(ObjectId, &T)>) -> Old) -> Self
    where
        Old: Serialize + DeserializeOwned + 'static,
        T: Serialize + DeserializeOwned + 'static,
    {
        let list = Coder::<Vec<Old>>::new("section", name);
        let column = Coder::<Tracked<T>>::new("section", name);
        Self {
            name: name.to_owned(),
            list: list.layout.clone(),
            column: column.layout.clone(),
            had_hash: Box::new(move |stored, hash, slots| {
                let column = column.decode(stored)?;
                let mut items = Vec::from_iter((0..slots).map(|slot| to_item(column.at(slot))));
                // The column does not know how far the list had grown, so each length is tried.
                loop {
                    let (mut values, mut bytes) =
                        (Values::new(Purpose::Hash.checking()), Vec::new());
                    list.encode(&items, &mut values, &mut bytes)?;
                    if xxh3_64(&bytes) == hash {
                        return Ok(true);
                    } else if items.pop().is_none() || column.at(items.len()).is_some() {
                        return Ok(false);
                    }
                }
            }),
        }
    }

    /// Whether a stored section is such a list.
    pub(crate) fn describes(&self, stored: &Section) -> bool {
        self.name == stored.name && Migrations::default().keeps_bytes(&stored.shape, &self.list)
    }

    /// Whether a section of the present state has the recorded hash as a list. `None` unless it is this column.
    pub(crate) fn check(
        &self,
        own: &Section,
        recorded: &StateHash,
        used_slots: usize,
    ) -> Option<bool> {
        let (_, hash) = recorded.0.iter().find(|(name, _)| *name == own.name)?;
        (self.name == own.name && *self.column.words == own.shape).then(|| {
            StateError::catch(|| (self.had_hash)(&own.bytes.0, *hash, used_slots)).unwrap_or(false)
        })
    }
}

/// The column of a list's values.
pub(crate) fn column_of<Old, T: Clone>(
    list: Vec<Old>,
    to_value: fn(Old) -> Option<(ObjectId, T)>,
) -> Result<Tracked<T>, String> {
    let values =
        (list.into_iter().enumerate()).filter_map(|(slot, item)| Some((slot, to_value(item)?)));
    (values.map(
        |(slot, (object, value))| match object.is_real() && object.index() == slot {
            true => Ok((object, value)),
            false => Err(format!(
                "item {slot} is of {object:?}, which has another slot"
            )),
        },
    ))
    .collect()
}
