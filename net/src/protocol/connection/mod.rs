//! One connection: its packets each way, its stream, and its limits.

mod events;
mod receiving;
mod sending;
pub(crate) mod stream;
mod throttle;

use std::collections::VecDeque;
use std::time::Duration;

pub use events::{Closed, ConnectionStats, Disconnect, Ending, Established, Measured, SendRate};
pub(crate) use receiving::{BYTES_PER_MESSAGE, ConnectionContext};
pub(crate) use throttle::Bucket;
use tickwright::Side;

use crate::protocol::ghosts::{GhostTable, Mirror};
use crate::protocol::link::Link;
use crate::protocol::packet::{Note, ReceivedStrings, SentStrings};
use crate::protocol::rpc::{OpenCalls, RpcReceiver, RpcSender};
use crate::protocol::transport::PeerId;
use sending::OutgoingPackets;
use stream::{Inflow, Outflow};
use throttle::Throttle;

const LINGER: Duration = Duration::from_secs(1);

#[derive(Clone, PartialEq, Eq)]
pub(crate) enum Phase {
    /// The handshake must end by this time.
    Greeting(Duration),
    /// The client has until this time to read the schema and close.
    Mismatched(Duration),
    Open,
    /// What is queued has until this time to arrive.
    Closing(Duration, String),
}

impl Phase {
    pub(crate) fn mismatched(&self) -> Self {
        match *self {
            Self::Greeting(deadline) => Self::Mismatched(deadline),
            _ => self.clone(),
        }
    }
}

/// How many entries a packet has in the table's queue, and among the notes.
struct PacketContents {
    carried: u16,
    notes: u16,
}

pub(crate) struct Connection {
    /// Its place in the endpoint's lists.
    pub(crate) number: usize,
    pub(crate) peer: PeerId,
    pub(crate) side: Side,
    pub(crate) phase: Phase,
    /// It is to be closed, for this reason.
    pub(crate) doom: Option<Ending>,
    pub(crate) last_heard: Duration,
    link: Link<PacketContents>,
    notes: VecDeque<Note>,
    throttle: Throttle,
    outgoing: OutgoingPackets,
    pub(crate) rpcs: RpcSender,
    pub(crate) calls: OpenCalls,
    pub(crate) outflow: Outflow,
    /// A bulk RPC is missing, so no later one may go.
    pub(crate) has_gap_in_bulk: bool,
    sent_strings: SentStrings,
    /// How much more a client may send. A server has no limit.
    allowance: Option<Bucket>,
    pub(crate) inflow: Inflow,
    pub(crate) mirror: Mirror,
    received_rpcs: RpcReceiver,
    received_strings: ReceivedStrings,
    counts: ConnectionStats,
}

impl Connection {
    pub(crate) fn new(
        (number, peer, side): (usize, PeerId, Side),
        mirror: Mirror,
        rate: SendRate,
        allowance: Option<Bucket>,
        now: Duration,
        timeout: Duration,
    ) -> Self {
        Self {
            number,
            peer,
            side,
            phase: Phase::Greeting(now + timeout),
            doom: None,
            last_heard: now,
            link: Link::new(now),
            notes: Default::default(),
            throttle: Throttle::new(rate, now),
            outgoing: Default::default(),
            rpcs: Default::default(),
            calls: Default::default(),
            outflow: Outflow::new(),
            has_gap_in_bulk: false,
            sent_strings: Default::default(),
            allowance,
            inflow: Default::default(),
            mirror,
            received_rpcs: Default::default(),
            received_strings: Default::default(),
            counts: Default::default(),
        }
    }

    pub(crate) fn is_established(&self) -> bool {
        matches!(self.phase, Phase::Open | Phase::Closing(..))
    }

    /// Gives what is queued a moment to arrive.
    pub(crate) fn close_soon(&mut self, now: Duration, words: &str) {
        match self.is_established() {
            true => self.phase = Phase::Closing(now + LINGER, words.to_owned()),
            false => {
                _ = self
                    .doom
                    .get_or_insert(Ending::ByThisSide(words.to_owned()))
            }
        }
    }

    /// The reason, if this side is closing the connection.
    pub(crate) fn own_ending(&self) -> Option<Ending> {
        match &self.phase {
            Phase::Closing(_, words) => Some(Ending::ByThisSide(words.clone())),
            _ => None,
        }
    }

    /// The transport does not tell when bulk has arrived, so the peer is asked to close once it has read that.
    fn say_goodbye_if_due(&mut self) {
        if let Phase::Closing(_, words) = &self.phase
            && self.rpcs.queued_bytes() == 0
        {
            self.outflow.say_goodbye(words);
        }
    }

    pub(crate) fn set_rate(&mut self, rate: SendRate, now: Duration) {
        self.throttle.change(rate, now);
    }

    /// When time alone would end it, and why.
    pub(crate) fn deadline(&self, timeout: Duration) -> (Duration, fn(&Self) -> Ending) {
        let unacknowledged = self.link.waiting_since().unwrap_or(Duration::MAX);
        match &self.phase {
            Phase::Greeting(deadline) => (*deadline, |_| Ending::TimedOut),
            Phase::Mismatched(deadline) => {
                (*deadline, |_| Ending::Mismatch("their schemas".to_owned()))
            }
            Phase::Closing(deadline, _) => {
                let is_flushed = self.rpcs.queued_bytes() + self.outflow.queued_bytes == 0;
                let is_done = is_flushed && !self.outflow.has_had_bulk;
                (if is_done { Duration::ZERO } else { *deadline }, |this| {
                    this.own_ending().unwrap_or(Ending::TimedOut)
                })
            }
            Phase::Open if self.link.is_black_hole(timeout) => (Duration::ZERO, |_| {
                Ending::Lagging("all packets are lost".to_owned())
            }),
            // A peer that is heard, long after a packet which it has not acknowledged.
            Phase::Open if self.last_heard.saturating_sub(unacknowledged) > timeout / 2 => {
                (unacknowledged + timeout, |_| {
                    Ending::Lagging("packets are not acknowledged".to_owned())
                })
            }
            Phase::Open => (self.last_heard + timeout, |_| Ending::TimedOut),
        }
    }

    pub(crate) fn stats(&self, table: &GhostTable) -> ConnectionStats {
        let meter = self.link.meter;
        ConnectionStats {
            round_trip: meter.round_trip,
            loss: meter.loss,
            packets_lost: meter.packets_lost,
            bytes_queued: self.rpcs.queued_bytes() + self.outflow.queued_bytes,
            ghosts_sent: table.len(),
            ghosts_pending: table.pending(),
            ghosts_received: self.mirror.len(),
            rpcs_dropped: self.counts.rpcs_dropped + self.rpcs.dropped,
            ..self.counts
        }
    }
}
