//! Lanes: how events get from other threads to the tick.

mod batch;
mod conduit;
pub(crate) mod inlets;
mod lane;
mod registry;
mod sender;
mod tick_thread;

pub use batch::Batch;
pub(crate) use conduit::{Intake, Outlet, conduit};
pub(crate) use inlets::{BridgeInlet, InletSource, Inlets};
pub use lane::Lane;
pub use registry::Lanes;
pub use sender::Sender;

use crate::base::error::Error;
use registry::LaneCounters;
use tick_thread::TickThread;

/// A lane's name and size. A plain `&str` converts to one of the kernel's default size.
#[derive(Clone, Debug)]
#[must_use]
pub struct LaneConfig {
    pub(crate) name: String,
    capacity_bytes: Option<usize>,
}

impl LaneConfig {
    /// A lane that statistics will show under `name`, which need not be unique.
    pub fn new(name: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            capacity_bytes: None,
        }
    }

    /// The lane's size, from 64 bytes to 512 MiB, rounded up to a power of two. An event takes at
    /// most its own size, rounded up to 8 bytes, plus 8.
    pub fn capacity_bytes(mut self, bytes: usize) -> Self {
        self.capacity_bytes = Some(bytes);
        self
    }
}

impl From<&str> for LaneConfig {
    fn from(name: &str) -> Self {
        Self::new(name)
    }
}

impl From<String> for LaneConfig {
    fn from(name: String) -> Self {
        Self::new(name)
    }
}

pub(crate) fn check_capacity(bytes: usize) -> Result<usize, Error> {
    Error::check("a lane's capacity in bytes", bytes, 64, 1 << 29)
}
