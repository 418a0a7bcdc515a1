//! Prediction and its companions. All are plain values that a host keeps in its world: none does I/O or reads
//! a clock.
//!
//! | side | type | does |
//! |---|---|---|
//! | client | `Predictor` | Applies moves at once, and replays them on a correction |
//! | | `Smoothing`, `Spawns` | Hides a correction; matches what was predicted to its ghost |
//! | | `ServerClock`, `Track` | Says which moment to show; gives a ghost's state at it |
//! | server | `Authority` | Runs each move once, no faster than the clock. `serve_moves` drives one for each client |
//! | | `History` | Gives a target's state at the moment that a shooter saw |

mod authority;
mod clock;
mod history;
mod messages;
mod moment;
mod predictor;
mod serving;
mod smoothing;
mod spawns;
mod track;

use serde::Serialize;
use serde::de::DeserializeOwned;

pub use authority::{Authority, Desync};
pub use clock::ServerClock;
pub use history::History;
pub use messages::{Confirmation, MoveNumber, Moves};
pub use moment::Moment;
pub use predictor::Predictor;
pub use serving::{DueMoves, HasAuthority, serve_moves};
pub use smoothing::Smoothing;
pub use spawns::{Spawn, Spawns};
pub use track::{Blend, Track};

use crate::protocol::bits::Pack;

/// The most moves that wait, on either side: two seconds' worth at 128 Hz.
const MAX_PENDING_MOVES: usize = 256;

/// One step of a controlled object. The client's step function and the server's get the same.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Move<I> {
    /// What the player does.
    pub input: I,
    /// `None` for an idle move, by which the server stands in for a client that has fallen silent.
    pub number: Option<MoveNumber>,
    /// The moment at which the client says that it saw the other ghosts; see [`History`].
    pub view: Moment,
}

impl<I> Move<I> {
    /// One that a client has made.
    pub fn new(input: I, number: MoveNumber, view: Moment) -> Self {
        Self {
            input,
            number: Some(number),
            view,
        }
    }
}

/// The state of an object that a client controls: all that its moves read and change, and no more.
///
/// After each move both sides keep only what its [`Pack`] holds, since that is what they compare and what a correction
/// carries. So it may be quantised. Add it to the schema with [`Schema::controlled`](crate::Schema::controlled).
///
/// ```
/// # use serde::{Deserialize, Serialize};
/// # use tickwright_net::{Controlled, Pack, Schema};
/// #[derive(Pack, Clone, Serialize, Deserialize)]
/// struct Runner { x: i32 }
///
/// impl Controlled for Runner {
///     const NAME: &str = "runner";
///     /// How far to run in one step.
///     type Input = i8;
/// }
///
/// let schema = Schema::new().controlled::<Runner>();
/// ```
pub trait Controlled: Pack + Clone + Serialize + DeserializeOwned + Send + 'static {
    /// Its stable name: words of `a-z`, `0-9` and `_`, joined by dots.
    const NAME: &'static str;

    /// What the player does in one step, in at most 40 bytes. The default does nothing. The client predicts
    /// with what its `Pack` delivers. Any value may come from a client.
    type Input: Pack + Clone + Default + Serialize + DeserializeOwned + Send + 'static;
}
