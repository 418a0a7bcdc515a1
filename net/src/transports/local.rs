//! A transport for remote peers, with a door for those in the same process.

use std::io;
use std::task::Waker;
use std::time::Duration;

use super::pair::route_by_parity;
use super::{MemoryAddress, MemoryTransport};
use crate::protocol::transport::{LineId, Transport};

/// A listen server's transport: `T` for the other players, and memory for its own. Remote peers get the
/// even ids and local ones the odd.
#[derive(Debug)]
pub struct WithLocal<T> {
    remote: T,
    local: MemoryTransport,
}

impl<T: Transport> WithLocal<T> {
    /// Wraps a transport none of whose events has been received yet.
    pub fn new(remote: T) -> Self {
        Self {
            remote,
            local: MemoryTransport::new(),
        }
    }

    /// What the local player's [`MemoryTransport`] connects to.
    pub fn local_address(&self) -> MemoryAddress {
        self.local.address()
    }
}

impl<T: Transport> Transport for WithLocal<T> {
    fn update(&mut self, now: Duration) -> io::Result<()> {
        self.remote.update(now)
    }

    fn flush(&mut self, now: Duration) -> io::Result<()> {
        self.remote.flush(now)
    }

    route_by_parity!(remote, local);

    fn wait(&mut self, timeout: Duration) -> io::Result<()> {
        match self.local.has_news_or_wakes(&self.remote.waker()) {
            true => Ok(()),
            false => self.remote.wait(timeout),
        }
    }

    fn line_id(&self) -> Option<LineId> {
        self.remote.line_id()
    }

    fn waker(&self) -> Waker {
        self.remote.waker()
    }
}
