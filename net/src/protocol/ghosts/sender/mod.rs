//! The sender's side of all connections' ghosts.
//!
//! | module | does |
//! |---|---|
//! | `replicas`, `former` | Keeps each object's bits, what they were before the frame, and who watches it |
//! | `ghosting` | Takes in a frame, and pushes each change down to the watchers |
//! | `table`, `invariants` | One connection's ghosts, and the check of them |
//! | `updates`, `runs` | Sends a change that finds its ghost idle and the budget ample, by copying bits that all share |
//! | `urgency`, `packing` | Sends any other, the most urgent first |
//! | `flight` | What packets without a verdict carry |
//! | `sequence`, `shipping` | States that go reliably: for an RPC or a removal to follow, or with a large part |
//! | `record`, `traffic` | A state's bits, and counting them |

mod flight;
mod former;
mod ghosting;
mod invariants;
mod packing;
mod record;
mod replicas;
mod runs;
mod sequence;
mod shipping;
mod table;
mod traffic;
mod updates;
mod urgency;

pub(crate) use ghosting::Ghosting;
pub(crate) use packing::{Packer, Source};
pub(crate) use replicas::MAX_CONNECTIONS;
pub(super) use replicas::Replica;
pub(super) use table::Access;
pub(crate) use table::{GhostTable, MAX_GHOSTS};
pub use traffic::Traffic;
