//! What the host hears of its connections, and what it can tell them.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use tickwright::{ClientId, Event, Side};

use crate::protocol::transport::CloseReason;

/// The schemas agree and the client is admitted, so ghosts and RPCs can flow.
#[derive(Event, Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[event(name = "net.established", audiences(all), codec, internal)]
#[non_exhaustive]
pub struct Established {
    /// The client that has joined. On a client, that is this side.
    pub client: ClientId,
    /// What the server's [`Admission`](crate::Admission) has granted. A journal holds it. On a client it is empty.
    #[serde(default)]
    pub account: Vec<u8>,
}

/// A connection has lost its link, and has the server's [grace time](crate::EndpointBuilder::grace) to find another. Its
/// ghosts stay, and its reliable RPCs wait. [`Resumed`] or [`Closed`] follows.
#[derive(Event, Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[event(name = "net.interrupted", audiences(all), codec, internal)]
#[non_exhaustive]
pub struct Interrupted {
    /// The other side.
    pub peer: Side,
    /// How the link failed.
    pub reason: Ending,
}

/// An [`Interrupted`] connection goes on, and has lost nothing that was guaranteed.
#[derive(Event, Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[event(name = "net.resumed", audiences(all), codec, internal)]
#[non_exhaustive]
pub struct Resumed {
    /// The other side.
    pub peer: Side,
}

/// A connection has ended, or an attempt at one. Its ghosts have been removed and its calls ended.
#[derive(Event, Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[event(name = "net.closed", audiences(all), codec, internal)]
#[non_exhaustive]
pub struct Closed {
    /// The other side.
    pub peer: Side,
    /// Why.
    pub reason: Ending,
    /// Whether there was an [`Established`] for it.
    pub was_established: bool,
}

/// A connection's statistics, once a second.
#[derive(Event, Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[event(name = "net.measured", audiences(all), codec, internal)]
#[non_exhaustive]
pub struct Measured {
    /// The other side.
    pub peer: Side,
    /// The figures.
    pub stats: ConnectionStats,
}

/// How one connection is doing. The counts are from its start.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ConnectionStats {
    /// Smoothed, without the time that the peer held its acknowledgement. `None` before the first.
    pub round_trip: Option<Duration>,
    /// The share of about the last 64 packets from this side that was lost, from 0 to 1.
    pub loss: f32,
    /// Packets sent, bare acknowledgements included.
    pub packets_sent: u64,
    /// Packets of this side's that were reported lost.
    pub packets_lost: u64,
    /// Packets received.
    pub packets_received: u64,
    /// Bytes of packets and bulk sent, without the transport's own.
    pub bytes_sent: u64,
    /// Bytes of packets and bulk received.
    pub bytes_received: u64,
    /// Bytes of RPCs and bulk that wait to be sent or acknowledged.
    pub bytes_queued: usize,
    /// This side's ghosts at the peer.
    pub ghosts_sent: usize,
    /// Those of them that wait for room in a packet.
    pub ghosts_pending: usize,
    /// The peer's ghosts at this side.
    pub ghosts_received: usize,
    /// Unguaranteed RPCs that found no room in time, any that the peer's build lacks, and received ones whose ghost or call was gone.
    pub rpcs_dropped: u64,
}

/// Why a connection ended. Any text may be the peer's, so it displays in quotes.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Ending {
    /// This side sent a [`Disconnect`] with these words, or its kernel has gone.
    #[error("closed by this side: {0:?}")]
    ByThisSide(String),
    /// The peer did.
    #[error("closed by the peer: {0:?}")]
    ByPeer(String),
    /// The server did not admit the client.
    #[error("the join was refused: {0:?}")]
    Refused(String),
    /// The two sides' schemas or protocols differ in this.
    #[error("the two sides differ: {0:?}")]
    Mismatch(String),
    /// The peer was silent for too long, or did not finish its handshake.
    #[error("timed out")]
    TimedOut,
    /// One side sent what it must not, or too much.
    #[error("the rules were broken: {0:?}")]
    Violation(String),
    /// One side did not acknowledge or read what it was sent.
    #[error("one side did not keep up: {0:?}")]
    Lagging(String),
    /// The transport ended it, or could not connect.
    #[error("{0}")]
    Transport(String),
    /// The client has had a [`Redirect`](crate::Redirect) to this address.
    #[error("sent on to {0:?}")]
    Redirected(String),
}

impl Ending {
    /// For the transport to tell the peer.
    pub(crate) fn to_words(&self) -> String {
        match self {
            Self::ByThisSide(text) | Self::ByPeer(text) | Self::Transport(text) => {
                format!("closed: {text}")
            }
            Self::Refused(text) => format!("refused: {text}"),
            Self::Mismatch(text) => format!("mismatch: {text}"),
            Self::TimedOut => "timeout: ".to_owned(),
            Self::Violation(text) => format!("violation: {text}"),
            Self::Lagging(text) => format!("lagging: {text}"),
            Self::Redirected(text) => format!("redirected: {text}"),
        }
    }

    pub(crate) fn of(reason: CloseReason) -> Self {
        let words = match reason {
            CloseReason::Remote(words) => words,
            CloseReason::TimedOut => return Self::TimedOut,
            other => return Self::Transport(other.to_string()),
        };
        match words
            .split_once(": ")
            .map(|(sort, text)| (sort, text.to_owned()))
        {
            Some(("closed", text)) => Self::ByPeer(text),
            Some(("refused", text)) => Self::Refused(text),
            Some(("mismatch", text)) => Self::Mismatch(text),
            Some(("timeout", _)) => Self::TimedOut,
            Some(("violation", text)) => Self::Violation(text),
            Some(("lagging", text)) => Self::Lagging(text),
            Some(("redirected", text)) => Self::Redirected(text),
            _ => Self::ByPeer(words),
        }
    }
}

impl From<crate::protocol::bits::Malformed> for Ending {
    fn from(flaw: crate::protocol::bits::Malformed) -> Self {
        Self::Violation(flaw.to_string())
    }
}

/// Ends the connections to its receivers, who are told about 240 bytes of these words. Send it like an
/// RPC. The RPCs that were sent before it get up to a second to arrive.
#[derive(Event, Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[event(name = "net.disconnect", codec)]
pub struct Disconnect(pub String);

/// How much a connection may send. Give it to the [builder](crate::EndpointBuilder::send_rate), or send it
/// like an RPC to change it for its receivers.
#[derive(Event, Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[event(name = "net.send_rate", codec)]
#[must_use]
pub struct SendRate {
    pub(super) hertz: u32,
    pub(super) bytes_per_second: u64,
}

impl SendRate {
    /// Whenever there is something new, as much as the window and the transport take.
    pub const UNLIMITED: Self = Self::new(u32::MAX, u64::MAX);

    /// At most `hertz` rounds of packets a second, within a budget. Zero counts as one.
    pub const fn new(hertz: u32, bytes_per_second: u64) -> Self {
        Self {
            hertz,
            bytes_per_second,
        }
    }
}

/// 128 Hz and 256 KiB a second.
impl Default for SendRate {
    fn default() -> Self {
        Self::new(128, 256 << 10)
    }
}
