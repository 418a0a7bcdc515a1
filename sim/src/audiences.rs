//! The arena's two kinds of scope, and its set of events.

use tickwright::Audience;

use crate::ai::Thought;
use crate::game::announcements::Announcements;
use crate::game::gossip::{Gossip, Offered};
use crate::game::talk::{Introduced, Spoke};
use crate::game::{Death, Debugs, Joined, Left};
use crate::navigation::FindPath;
use crate::network::MapSent;
use crate::physics::{Dropped, Moved, Reached, Struck};

/// What lasts from match to match.
pub enum ModuleScope {}

impl Audience for ModuleScope {
    const NAME: &str = "module";
}

/// What lasts for one match.
pub enum MapScope {}

impl Audience for MapScope {
    const NAME: &str = "map";
}

/// Batches are delivered in this order, so that a bot has moved before it acts on its thought.
pub type ArenaEvents = (
    (Moved, Dropped),
    Thought,
    Struck,
    Reached,
    FindPath,
    (Joined, Left, Introduced, Spoke, Debugs),
    Announcements,
    MapSent,
    Death,
    (Gossip, Offered),
);

#[test]
fn the_committed_reference_of_the_arenas_events_is_current() {
    let page = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/arena.md");
    tickwright::Catalogue::of::<ArenaEvents>()
        .unwrap()
        .assert_reference(page);
}
