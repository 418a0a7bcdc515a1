//! A column in its stored form: `{tracked:[?(u32,T)]}`, by slot, with half of each object's generation.
//!
//! An empty slot takes a byte, so no file can ask for more slots than it has bytes.

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::Tracked;
use crate::base::object_id::ObjectId;

/// The codec knows a column by the name that serde has for this.
#[derive(Serialize, Deserialize)]
#[serde(rename = "tickwright::Tracked")]
struct StoredColumn<S> {
    tracked: S,
}

struct BySlot<'a, T>(&'a Tracked<T>);

impl<T: Serialize> Serialize for BySlot<'_, T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let len = (self.0.iter().next_back()).map_or(0, |(last, _)| last.index() + 1);
        let slot =
            |index| (self.0.at(index)).map(|(object, value)| (object.generation() / 2, value));
        serializer.collect_seq((0..len).map(slot))
    }
}

impl<T: Serialize> Serialize for Tracked<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        StoredColumn {
            tracked: BySlot(self),
        }
        .serialize(serializer)
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Tracked<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let slots = StoredColumn::<Vec<Option<(u32, T)>>>::deserialize(deserializer)?.tracked;
        let mut column = Self::new();
        column.slots.reserve_exact(slots.len());
        for (index, slot) in slots.into_iter().enumerate() {
            let object = |half: u32| ObjectId::new(index as u32, half << 1 | 1);
            column.set_unnoted(index, slot.map(|(half, value)| (object(half), value)));
        }
        Ok(column)
    }
}
