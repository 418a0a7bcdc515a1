//! What passes in a step.

use std::time::Duration;

/// What passes in a step.
#[derive(Clone, Copy)]
pub(crate) enum Passage {
    /// So many idle steps, in which nothing would have happened, and then so much time.
    Time(u64, Duration),
    /// None: it only delivers events, as if paused.
    Delivery,
}
