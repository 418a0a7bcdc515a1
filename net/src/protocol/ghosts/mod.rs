//! Ghosts: copies of one side's objects that the other side holds while they are in its scope.
//!
//! | where | module | does |
//! |---|---|---|
//! | tick thread | `capture` | Encodes the marked parts of each changed object, once |
//! | | `frame`, `feed` | Hands the bits to the endpoint's thread |
//! | sender | `replicas` | Keeps the bits, and who watches each object |
//! | | `ghosting`, `scope`, `viewer_index` | Decides who watches, and pushes masks down to the watchers |
//! | | `table`, `invariants` | One connection's ghosts, and the check of them |
//! | | `record`, `packing` | Copies their bits into its packets |
//! | | `sequence`, `former` | Copies of a state, for an RPC or a removal to follow |
//! | receiver | `mirror`, `references` | Decodes them, and raises events |

mod capture;
mod class;
mod events;
mod feed;
mod former;
mod frame;
mod ghosting;
mod invariants;
mod mirror;
mod packing;
mod place;
mod record;
mod references;
mod replicas;
mod scope;
mod sequence;
mod table;
mod viewer_index;

pub use capture::Description;
pub(crate) use class::Class;
pub use class::{Ghost, Part};
pub use events::{GhostCreated, GhostRemoved, GhostUpdated, ReferenceResolved};
pub(crate) use feed::{Frames, open_feed};
pub(crate) use frame::Frame;
pub(crate) use ghosting::Ghosting;
pub(crate) use mirror::{Mirror, Reception};
pub(crate) use packing::Source;
pub use place::Placement;
pub(crate) use replicas::MAX_CONNECTIONS;
pub use scope::{Focus, Rescope, Sighting};
pub(crate) use scope::{Grid, Rule};
pub(crate) use table::{GhostTable, MAX_GHOSTS};

/// Starts loading an item. Changes fall all over tables that are larger than the cache, and waiting for each in
/// turn would be most of the work.
#[inline(always)]
fn look_ahead<T>(items: &[T], index: usize) {
    let start = items.as_ptr().wrapping_add(index).cast::<u8>();
    (0..size_of::<T>())
        .step_by(64)
        .for_each(|offset| tickwright::__private::net::prefetch(start.wrapping_add(offset)));
}
