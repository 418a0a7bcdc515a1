//! The interface between a protocol and whatever carries its bytes.

mod conditions;

use std::task::Waker;
use std::time::Duration;
use std::{fmt, io};

pub use conditions::LinkConditions;

/// The largest datagram, which fits one QUIC packet on any path.
pub const MAX_DATAGRAM_BYTES: usize = 1100;

/// The most bytes of a reason for closing that are sent.
pub(crate) const MAX_REASON_BYTES: usize = 256;

/// The other end of one of a transport's connections. A transport never reuses an id.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PeerId(pub u64);

impl fmt::Display for PeerId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "peer {}", self.0)
    }
}

/// Tells a [`Switchboard`](crate::Switchboard)'s lines apart. The host picks the numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct LineId(pub u64);

/// Whom a client's endpoint has its transport [dial](Transport::dial).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Destination<'a> {
    /// The server that the transport was last told to connect to.
    Last,
    /// The one that a [`Redirect`](crate::Redirect) names. For sockets that is `IP:PORT/FINGERPRINT`.
    Address(&'a str),
}

impl Destination<'_> {
    pub(crate) fn unsupported(self) -> io::Error {
        let message = match self {
            Self::Last => "the transport cannot connect again".to_owned(),
            Self::Address(address) => format!("the transport cannot connect to {address:?}"),
        };
        io::Error::new(io::ErrorKind::Unsupported, message)
    }
}

/// What [`Transport::receive`] found. For each peer, `Connected` comes first and `Closed` last, once
/// each; an attempt to connect that fails gives `Closed` alone.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum TransportEvent {
    /// The connection is ready for sending.
    Connected(PeerId),
    /// The buffer holds one whole datagram.
    Datagram(PeerId),
    /// The buffer holds the next bytes of the peer's stream.
    Stream(PeerId),
    /// The connection has ended.
    Closed(PeerId, CloseReason),
}

impl TransportEvent {
    pub(crate) fn renumbered(mut self, number: impl FnOnce(u64) -> u64) -> Self {
        let (Self::Connected(peer)
        | Self::Datagram(peer)
        | Self::Stream(peer)
        | Self::Closed(peer, _)) = &mut self;
        peer.0 = number(peer.0);
        self
    }
}

/// Why a connection ended.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum CloseReason {
    /// This side closed it.
    #[error("closed by this side")]
    Local,
    /// The peer closed it, with these words.
    #[error("closed by the peer: {0:?}")]
    Remote(String),
    /// The peer is not taking connections.
    #[error("the server refused the connection")]
    Refused,
    /// The server's certificate is not the pinned one.
    #[error("the server's certificate does not have the expected fingerprint")]
    WrongCertificate,
    /// Nothing was heard for too long.
    #[error("timed out")]
    TimedOut,
    /// The peer broke the transport's protocol, or has forgotten the connection.
    #[error("the connection failed: {0:?}")]
    Failed(String),
}

/// Why nothing was sent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum SendError {
    /// The connection is not open.
    #[error("the peer is not connected")]
    NotConnected,
    /// The datagram is longer than [`MAX_DATAGRAM_BYTES`].
    #[error("the datagram is too large")]
    TooLarge,
    /// The link is not keeping up. Send fresher data later.
    #[error("the link is congested")]
    Congested,
}

/// A transport's counters since it was made.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct TransportStats {
    /// Datagrams accepted for sending.
    pub datagrams_sent: u64,
    /// Datagrams handed to the receiver.
    pub datagrams_received: u64,
    /// Datagrams whose sending returned an error.
    pub datagrams_refused: u64,
    /// Datagrams and packets thrown away on this side: by a full buffer, or by a conditioner.
    pub dropped: u64,
}

impl TransportStats {
    pub(crate) fn plus(self, other: Self) -> Self {
        Self {
            datagrams_sent: self.datagrams_sent + other.datagrams_sent,
            datagrams_received: self.datagrams_received + other.datagrams_received,
            datagrams_refused: self.datagrams_refused + other.datagrams_refused,
            dropped: self.dropped + other.dropped,
        }
    }

    pub(crate) fn count_send(&mut self, result: Result<(), SendError>) -> Result<(), SendError> {
        self.datagrams_sent += u64::from(result.is_ok());
        self.datagrams_refused += u64::from(result.is_err());
        result
    }
}

/// Carries unreliable datagrams and one reliable byte stream, each way, to any number of peers.
///
/// One thread drives it: [`update`](Self::update), [`receive`](Self::receive) until there is no
/// more, send, [`flush`](Self::flush), and [`wait`](Self::wait). Only `wait` blocks for long, but the others
/// may lock, allocate or call the system, so keep a transport off the tick thread. A thread can wait
/// on only one transport, so a host with several gives each a thread.
///
/// ```
/// # use std::time::Duration;
/// # use tickwright_net::{MemoryTransport, Transport, TransportEvent};
/// fn echo(transport: &mut impl Transport, now: Duration) -> std::io::Result<()> {
///     let mut bytes = Vec::new();
///     transport.update(now)?;
///     while let Some(event) = transport.receive(&mut bytes) {
///         if let TransportEvent::Datagram(peer) = event {
///             // A refusal is one more way for a datagram to be lost.
///             let _ = transport.send_datagram(peer, &bytes);
///         }
///     }
///     transport.flush(now)?;
///     transport.wait(Duration::from_millis(10))
/// }
/// # echo(&mut MemoryTransport::new(), Duration::ZERO)?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub trait Transport: Send {
    /// Moves bytes in and out. `now` is the time since any fixed moment; it may be simulated, except
    /// that real sockets keep their own time unless they are told otherwise.
    ///
    /// If the last call was followed by a [`flush`](Self::flush), it may leave the sending to the next of those.
    ///
    /// # Errors
    /// The transport as a whole has failed. One connection's failure is an event instead.
    fn update(&mut self, now: Duration) -> io::Result<()>;

    /// Moves bytes out. It need not read what has arrived, which saves a socket a system call.
    ///
    /// # Errors
    /// As for [`update`](Self::update), which is what it does by default.
    fn flush(&mut self, now: Duration) -> io::Result<()> {
        self.update(now)
    }

    /// The next event. Its bytes, if it has any, replace those in `buffer`.
    fn receive(&mut self, buffer: &mut Vec<u8>) -> Option<TransportEvent>;

    /// Whether a datagram of the largest size would be accepted now. Ask before packing one.
    fn has_room(&mut self, peer: PeerId) -> bool;

    /// Queues a datagram, which may be lost, repeated or overtaken, but never altered.
    ///
    /// # Errors
    /// Any [`SendError`].
    fn send_datagram(&mut self, peer: PeerId, datagram: &[u8]) -> Result<(), SendError>;

    /// Adds to the stream as many of `bytes` as there is room for, and returns how many.
    ///
    /// # Errors
    /// [`SendError::NotConnected`].
    fn send_stream(&mut self, peer: PeerId, bytes: &[u8]) -> Result<usize, SendError>;

    /// Ends a connection, and tries to tell the peer the first 256 bytes of `reason`. What has not
    /// arrived yet may be lost.
    fn close(&mut self, peer: PeerId, reason: &str);

    /// **Blocks** until `update` may have work, the waker is called, or `timeout` has passed.
    ///
    /// # Errors
    /// The transport as a whole has failed.
    fn wait(&mut self, timeout: Duration) -> io::Result<()>;

    /// Ends the current or next [`wait`](Self::wait) from any thread, without taking a lock.
    fn waker(&self) -> Waker;

    /// The counters.
    fn stats(&self) -> TransportStats;

    /// Starts a client's next connection, to resume or to follow a redirect. The outcome arrives as an event. A
    /// transport that wraps another passes this call on.
    ///
    /// # Errors
    /// `Unsupported`, as by default, if it never can. After any other error a client that is resuming tries again.
    fn dial(&mut self, destination: Destination<'_>) -> io::Result<PeerId> {
        Err(destination.unsupported())
    }

    /// Which [`Line`](crate::Line) this is, by which a client that resumes finds its way back. A transport that wraps
    /// another passes this call on.
    fn line_id(&self) -> Option<LineId> {
        None
    }

    /// How [`Conditioned`](crate::Conditioned) gets below a protocol: a transport that makes its own packets
    /// sends them over such a link from now on. One that wraps another passes on this call and the next, or
    /// neither.
    fn condition_packets(&mut self, _conditions: LinkConditions, _seed: u64) {}

    /// Whether [`condition_packets`](Self::condition_packets) reaches this peer's traffic. If it does not,
    /// `Conditioned` spoils that traffic from above.
    fn conditions_packets_of(&self, _peer: PeerId) -> bool {
        false
    }
}

/// For a transport that is chosen at run time.
impl<T: Transport + ?Sized> Transport for Box<T> {
    fn update(&mut self, now: Duration) -> io::Result<()> {
        T::update(self, now)
    }

    fn flush(&mut self, now: Duration) -> io::Result<()> {
        T::flush(self, now)
    }

    fn receive(&mut self, buffer: &mut Vec<u8>) -> Option<TransportEvent> {
        T::receive(self, buffer)
    }

    fn has_room(&mut self, peer: PeerId) -> bool {
        T::has_room(self, peer)
    }

    fn send_datagram(&mut self, peer: PeerId, datagram: &[u8]) -> Result<(), SendError> {
        T::send_datagram(self, peer, datagram)
    }

    fn send_stream(&mut self, peer: PeerId, bytes: &[u8]) -> Result<usize, SendError> {
        T::send_stream(self, peer, bytes)
    }

    fn close(&mut self, peer: PeerId, reason: &str) {
        T::close(self, peer, reason);
    }

    fn wait(&mut self, timeout: Duration) -> io::Result<()> {
        T::wait(self, timeout)
    }

    fn waker(&self) -> Waker {
        T::waker(self)
    }

    fn stats(&self) -> TransportStats {
        T::stats(self)
    }

    fn dial(&mut self, destination: Destination<'_>) -> io::Result<PeerId> {
        T::dial(self, destination)
    }

    fn line_id(&self) -> Option<LineId> {
        T::line_id(self)
    }

    fn condition_packets(&mut self, conditions: LinkConditions, seed: u64) {
        T::condition_packets(self, conditions, seed);
    }

    fn conditions_packets_of(&self, peer: PeerId) -> bool {
        T::conditions_packets_of(self, peer)
    }
}

pub(crate) fn check_size(datagram: &[u8]) -> Result<(), SendError> {
    (datagram.len() <= MAX_DATAGRAM_BYTES)
        .then_some(())
        .ok_or(SendError::TooLarge)
}

pub(crate) fn shortened(reason: &str) -> &str {
    &reason[..reason.floor_char_boundary(MAX_REASON_BYTES)]
}
