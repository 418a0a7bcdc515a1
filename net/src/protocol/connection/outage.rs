//! A connection that has lost its link, and waits for another.
//!
//! Nothing of the connection is given up meanwhile. Packets that were under way get the verdict of being lost once
//! the new link carries headers, and bulk without a receipt is sent again.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use subtle::ConstantTimeEq;

use super::stream::Inflow;
use super::{Connection, Ending};

/// A secret that only the two sides of one connection know.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct SessionKey([u8; 16]);

impl SessionKey {
    pub(crate) fn random() -> Result<Self, getrandom::Error> {
        let mut key = [0; 16];
        getrandom::fill(&mut key).map(|()| Self(key))
    }

    pub(crate) fn is(&self, other: &Self) -> bool {
        self.0.ct_eq(&other.0).into()
    }
}

/// The server's terms for resuming.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Session {
    pub(crate) key: SessionKey,
    pub(crate) grace_ms: u32,
    /// The number of the switchboard's line that leads to the server.
    pub(crate) line: Option<u64>,
}

/// A client's attempt at a new link. A server makes none.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Attempt {
    DueAt(Duration),
    UnderWay,
}

pub(crate) struct Outage {
    pub(super) cause: Ending,
    pub(super) until: Duration,
    pub(crate) attempt: Option<Attempt>,
}

impl Connection {
    /// Whether packets can be sent and read.
    pub(crate) fn is_linked(&self) -> bool {
        self.is_established() && self.outage.is_none()
    }

    /// Gives up the present link. Returns the outage that it is then in, unless it cannot be resumed.
    pub(crate) fn interrupt(&mut self, cause: &Ending, now: Duration) -> Option<&mut Outage> {
        let session = self.session.filter(|_| self.doom.is_none())?;
        self.outflow.break_off();
        Some(self.outage.get_or_insert_with(|| Outage {
            cause: cause.clone(),
            until: now + Duration::from_millis(session.grace_ms.into()),
            attempt: None,
        }))
    }

    /// Starts both streams anew, for a new link. `inflow` is what has come over that.
    pub(crate) fn restart_streams(&mut self, inflow: Inflow, now: Duration) {
        self.inflow = inflow;
        self.outflow.restart();
        self.last_heard = now;
    }

    /// Ends the outage. The peer has read that many messages of bulk.
    pub(crate) fn resume(&mut self, bulk_read: u64, now: Duration) -> Result<(), Ending> {
        self.outflow.resume(bulk_read)?;
        self.link.forgive_silence(now);
        self.outage = None;
        Ok(())
    }
}
