//! The arena's set of events.

use super::announcements::Announcements;
use super::fleet_events::{FleetEvents, Offered};
use super::handlers::Death;
use super::map_transfer::MapSent;
use super::players::{Debugs, Joined, Left};
use super::talk::{Introduced, Spoke};
use crate::workers::ai::Thought;
use crate::workers::navigation::FindPath;
use crate::workers::physics::{Dropped, Moved, Reached, Struck};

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
    (FleetEvents, Offered),
);

#[test]
fn the_committed_reference_of_the_arenas_events_is_current() {
    let page = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/arena.md");
    tickwright::Catalogue::of::<ArenaEvents>()
        .unwrap()
        .assert_reference(page);
}
