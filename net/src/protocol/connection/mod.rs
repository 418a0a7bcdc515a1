//! One connection: its packets each way, its stream, and its limits.

mod events;
mod outage;
mod receiving;
mod redirect;
mod sending;
pub(crate) mod stream;
mod throttle;

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

pub use events::{
    Closed, ConnectionStats, Disconnect, Ending, Established, Interrupted, Measured, Resumed,
    SendRate,
};
use outage::Outage;
pub(crate) use outage::{Attempt, Session, SessionKey};
pub(crate) use receiving::{BYTES_PER_MESSAGE, ConnectionContext};
pub use redirect::Redirect;
pub(crate) use throttle::Bucket;
use tickwright::Side;

use crate::protocol::dialect::Dialect;
use crate::protocol::ghosts::{GhostTable, Mirror};
use crate::protocol::link::Link;
use crate::protocol::packet::{Note, ReceivedStrings, SentStrings};
use crate::protocol::rpc::{OpenCalls, RpcReceiver, RpcSender};
use crate::protocol::transport::PeerId;
use sending::OutgoingPackets;
use stream::{Inflow, Outflow};
use throttle::Throttle;

pub(crate) const MAX_TOKEN_BYTES: usize = 4096;
const LINGER: Duration = Duration::from_secs(1);

#[derive(Clone, PartialEq, Eq)]
pub(crate) enum Phase {
    /// The handshake must end by this time.
    Greeting(Duration),
    /// The client has until this time to read the schema, and to close or send its own.
    Mismatched(Duration),
    /// The host has until this time to answer its ticket.
    Admitting(Duration),
    Open,
    /// What is queued has until this time to arrive. It then ends for this reason.
    Closing(Duration, Ending),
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
    /// A load can take its phase back.
    pub(crate) has_been_established: bool,
    /// It is to be closed, for this reason.
    pub(crate) doom: Option<Ending>,
    pub(crate) last_heard: Duration,
    /// `None` if it cannot be resumed.
    pub(crate) session: Option<Session>,
    pub(crate) outage: Option<Outage>,
    unsent_redirect: Option<Arc<Vec<u8>>>,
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
    pub(crate) dialect: Arc<Dialect>,
    pub(crate) mirror: Mirror,
    received_rpcs: RpcReceiver,
    received_strings: ReceivedStrings,
    counts: ConnectionStats,
}

impl Connection {
    pub(crate) fn new(
        (number, peer, side): (usize, PeerId, Side),
        (mirror, dialect): (Mirror, Arc<Dialect>),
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
            has_been_established: false,
            doom: None,
            last_heard: now,
            session: None,
            outage: None,
            unsent_redirect: None,
            link: Link::new(now),
            notes: Default::default(),
            throttle: Throttle::new(rate, now),
            outgoing: Default::default(),
            rpcs: RpcSender::to(side),
            calls: Default::default(),
            outflow: Outflow::new(),
            has_gap_in_bulk: false,
            sent_strings: Default::default(),
            allowance,
            inflow: Default::default(),
            dialect,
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
        self.end_soon(now, Ending::ByThisSide(words.to_owned()));
    }

    pub(crate) fn end_soon(&mut self, now: Duration, reason: Ending) {
        self.unsent_redirect = None;
        match self.phase {
            Phase::Open => self.phase = Phase::Closing(now + LINGER, reason),
            Phase::Closing(deadline, Ending::Redirected(_)) if self.side != Side::Server => {
                self.phase = Phase::Closing(deadline.min(now + LINGER), reason);
            }
            Phase::Closing(..) => {}
            _ => _ = self.doom.get_or_insert(reason),
        }
    }

    /// The reason to tell, after the peer has closed with `theirs`.
    pub(crate) fn ending_after(&self, theirs: Ending) -> Ending {
        match (&self.phase, theirs) {
            (Phase::Closing(_, own @ Ending::ByThisSide(_)), Ending::ByPeer(_))
            | (Phase::Closing(_, own @ Ending::Redirected(_)), Ending::Redirected(_)) => {
                own.clone()
            }
            // Only a redirect itself is believed.
            (_, Ending::Redirected(words)) => Ending::ByPeer(words),
            (_, theirs) => theirs,
        }
    }

    pub(crate) fn set_rate(&mut self, rate: SendRate, now: Duration) {
        self.throttle.change(rate, now);
    }

    /// When time alone would change anything.
    pub(crate) fn deadline(&self, timeout: Duration) -> Duration {
        let attempt = match self.outage.as_ref().and_then(|outage| outage.attempt) {
            Some(Attempt::DueAt(due)) => due,
            _ => Duration::MAX,
        };
        (self.end().0.min(self.link_failure(timeout).0)).min(attempt.min(self.calls.due()))
    }

    /// When time alone would end it, and why.
    pub(crate) fn end(&self) -> (Duration, fn(&Self) -> Ending) {
        let grace_end = (self.outage.as_ref()).map_or(Duration::MAX, |outage| outage.until);
        match &self.phase {
            Phase::Admitting(deadline) if self.side != Side::Server => (*deadline, |_| {
                Ending::Refused("the admission took too long".to_owned())
            }),
            Phase::Greeting(deadline) | Phase::Admitting(deadline) => {
                (*deadline, |_| Ending::TimedOut)
            }
            Phase::Mismatched(deadline) => {
                (*deadline, |_| Ending::Mismatch("their schemas".to_owned()))
            }
            Phase::Closing(..) if self.is_flushed() => (Duration::ZERO, Self::last_reason),
            Phase::Closing(deadline, _) => (grace_end.min(*deadline), Self::last_reason),
            Phase::Open => (grace_end, Self::last_reason),
        }
    }

    fn is_flushed(&self) -> bool {
        self.rpcs.queued_bytes() + self.outflow.held_bytes() == 0 && self.unsent_redirect.is_none()
    }

    fn last_reason(&self) -> Ending {
        match (&self.phase, &self.outage) {
            // The client may know nothing of it.
            (Phase::Closing(_, Ending::Redirected(_)), _)
                if self.side != Side::Server && !self.is_flushed() =>
            {
                Ending::TimedOut
            }
            (Phase::Closing(_, reason), _) => reason.clone(),
            (_, Some(outage)) => outage.cause.clone(),
            (_, None) => Ending::TimedOut,
        }
    }

    /// When its link would count as failed, and why.
    pub(crate) fn link_failure(&self, timeout: Duration) -> (Duration, fn() -> Ending) {
        let unacknowledged = self.link.waiting_since().unwrap_or(Duration::MAX);
        match &self.outage {
            Some(outage) if outage.attempt == Some(Attempt::UnderWay) => {
                (self.last_heard + timeout, || Ending::TimedOut)
            }
            _ if !self.is_linked() => (Duration::MAX, || Ending::TimedOut),
            _ if self.link.is_black_hole(timeout) => (Duration::ZERO, || {
                Ending::Lagging("all packets are lost".to_owned())
            }),
            // A peer that is heard, long after a packet which it has not acknowledged.
            _ if self.last_heard.saturating_sub(unacknowledged) > timeout / 2 => {
                (unacknowledged + timeout, || {
                    Ending::Lagging("packets are not acknowledged".to_owned())
                })
            }
            _ => (self.last_heard + timeout, || Ending::TimedOut),
        }
    }

    pub(crate) fn stats(&self, table: &GhostTable) -> ConnectionStats {
        let meter = self.link.meter;
        ConnectionStats {
            round_trip: meter.round_trip,
            loss: meter.loss,
            packets_lost: meter.packets_lost,
            bytes_queued: self.rpcs.queued_bytes() + self.outflow.held_bytes(),
            ghosts_sent: table.len(),
            ghosts_pending: table.pending().min(table.len()),
            ghosts_received: self.mirror.len(),
            rpcs_dropped: self.counts.rpcs_dropped + self.rpcs.dropped,
            ..self.counts
        }
    }
}
