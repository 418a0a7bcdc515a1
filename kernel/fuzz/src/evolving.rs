//! A section that was stored in another shape: its words, a line break, and its bytes.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use tickwright::Kernel;

use crate::files::{SAVE_HEADER_BYTES, mended_save};
use crate::support::saving;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct Room {
    #[serde(alias = "n")]
    name: String,
    size: (i64, u32, i128),
    gold: Gold,
    keys: BTreeSet<u16>,
    marks: Vec<Mark>,
    doors: BTreeMap<u32, Room>,
    thing: Option<Box<Thing>>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Gold(u64);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Mark {
    sign: Option<char>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
enum Thing {
    Dust,
    Pair(bool, #[serde(default)] Gold),
    Chest { lock: u16, things: Vec<Thing> },
    Portal(Room),
}

#[derive(Deserialize)]
enum OldThing {
    Dust,
    Heap(Vec<Thing>),
}

/// The section is refused and changes nothing, or gives a value that is saved and loaded as it is.
pub fn shape(input: &[u8]) {
    let mut halves = input.splitn(2, |&byte| byte == b'\n');
    let words = String::from_utf8_lossy(halves.next().unwrap_or_default());
    let (mut kernel, mut room) = (saving(Kernel::builder()), Room::default());
    (kernel.add_migration("Gold", |old: u16| Ok(Gold(u64::from(old) * 100)))).unwrap();
    let migrate = |old| match old {
        OldThing::Dust => Err("it has blown away".to_owned()),
        OldThing::Heap(things) => Ok(Thing::Chest { lock: 0, things }),
    };
    kernel.add_migration("Thing", migrate).unwrap();

    let file = kernel.save(&room).unwrap().to_bytes();
    let (header, body) = file.split_at(SAVE_HEADER_BYTES);
    let mut sections: Vec<(&str, &str, &[u8])> = postcard::from_bytes(body).unwrap();
    sections.retain(|(name, ..)| *name != "world");
    sections.push(("world", &words, halves.next().unwrap_or_default()));
    let save = mended_save(postcard::to_extend(&sections, header.to_vec()).unwrap()).unwrap();

    if kernel.load(&mut room, &save).is_err() {
        return assert_eq!(room, Room::default());
    }
    // A load takes a deeper value than a save does.
    if let Ok(save) = kernel.save(&room) {
        let mut again = Room::default();
        kernel.load(&mut again, &save).unwrap();
        assert_eq!(again, room);
    }
}
