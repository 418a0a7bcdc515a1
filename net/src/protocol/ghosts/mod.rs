//! Ghosts: copies of one side's objects that the other side holds while they are in its scope.
//!
//! | where | module | does |
//! |---|---|---|
//! | tick thread | `capture` | Encodes the marked parts of each changed object, once |
//! | | `frame`, `feed` | Hands the bits to the endpoint's thread |
//! | sender | `sender` | Keeps the bits, and copies them into the packets of those who watch |
//! | | `scope` | Decides who watches |
//! | receiver | `receiver` | Decodes them, and raises events |
//! | both | `deltas` | Small changes of numbers, in few bits |
//! | | `large` | Parts that go as patches |

mod capture;
mod class;
mod deltas;
mod events;
mod feed;
mod frame;
mod large;
mod receiver;
mod scope;
mod sender;

pub use capture::Description;
pub(crate) use class::Class;
pub use class::{Ghost, Part};
pub use events::{GhostCreated, GhostRemoved, GhostUpdated, ReferenceResolved};
pub(crate) use feed::{Frames, open_feed};
pub(crate) use frame::Frame;
pub(crate) use receiver::{Mirror, PeersClass, Reception};
pub use scope::{
    Focus, FocusSlot, Group, GroupKind, JoinGroup, LeaveGroup, Placement, Rescope, Sighting,
};
pub(crate) use scope::{Grid, Rule};
pub use sender::Traffic;
pub(crate) use sender::{GhostTable, Ghosting, MAX_CONNECTIONS, MAX_GHOSTS, Packer, Source};

/// Starts loading an item. Changes fall all over tables that are larger than the cache, and waiting for each in
/// turn would be most of the work.
#[inline(always)]
fn look_ahead<T>(items: &[T], index: usize) {
    let start = items.as_ptr().wrapping_add(index).cast::<u8>();
    (0..size_of::<T>())
        .step_by(64)
        .for_each(|offset| tickwright::__private::net::prefetch(start.wrapping_add(offset)));
}
