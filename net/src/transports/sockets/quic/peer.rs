//! One QUIC connection, as a transport's peer.

use std::time::Instant;

use bytes::Bytes;
use quinn_proto::{
    Connection, ConnectionError, ConnectionEvent, ConnectionHandle, Dir, Endpoint, Event,
    SendDatagramError, StreamId, TransportErrorCode, WriteError,
};
use rustls::AlertDescription;

use super::outbox::Outbox;
use super::slabs::Slabs;
use super::socket::Socket;
use crate::protocol::transport::{
    CloseReason, MAX_DATAGRAM_BYTES, PeerId, SendError, TransportEvent, shortened,
};

/// The room for packets that a peer keeps after a burst.
const KEPT_ARRIVALS: usize = 8;

/// What the host has been told.
#[derive(Clone, Copy, PartialEq, Eq)]
enum ReportedPhase {
    Nothing,
    Connected,
    Closed,
}

/// How much of a peer's work is to be done now.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Work {
    /// Acknowledgements wait, so that they can share a packet with what the host is about to send.
    Reading,
    All,
}

pub(super) struct QuicPeer {
    pub(super) id: PeerId,
    pub(super) handle: ConnectionHandle,
    pub(super) connection: Connection,
    /// Packets that have yet to be decrypted.
    pub(super) arrivals: Vec<ConnectionEvent>,
    /// Something happened since `drive`.
    pub(super) needs_driving: bool,
    pub(super) timeout: Option<Instant>,
    /// It is in the transport's queue of peers that may have events.
    pub(super) is_queued: bool,
    /// It is in the transport's list of peers that the next `drive` looks at.
    pub(super) is_stirred: bool,
    /// The room for datagrams while none waits.
    empty_room_bytes: usize,
    /// `drive` had to leave a datagram waiting. Any more would only grow stale behind it.
    is_held_back: bool,
    datagrams_received: u64,
    is_established: bool,
    ending: Option<CloseReason>,
    told: ReportedPhase,
    outgoing: Option<StreamId>,
    incoming: Option<StreamId>,
}

impl QuicPeer {
    pub(super) fn new(id: PeerId, handle: ConnectionHandle, mut connection: Connection) -> Self {
        Self {
            id,
            arrivals: Vec::new(),
            handle,
            empty_room_bytes: connection.datagrams().send_buffer_space(),
            is_held_back: false,
            connection,
            needs_driving: true,
            timeout: None,
            is_queued: false,
            is_stirred: false,
            datagrams_received: 0,
            is_established: false,
            ending: None,
            told: ReportedPhase::Nothing,
            outgoing: None,
            incoming: None,
        }
    }

    /// Reads what has arrived, runs the connection's timers, and sends what it has. Any thread may do this.
    pub(super) fn drive(&mut self, work: Work, now: Instant, socket: &Socket, outbox: &mut Outbox) {
        (self.arrivals.drain(..)).for_each(|event| self.connection.handle_event(event));
        self.arrivals.shrink_to(KEPT_ARRIVALS);
        // What has arrived may let the waiting datagram go, and so make room for the host's next.
        if work == Work::Reading && !self.is_held_back || !std::mem::take(&mut self.needs_driving) {
            return;
        }
        self.connection.handle_timeout(now);
        let segments = socket.max_segments();
        while let Some(transmit) = (self.connection).poll_transmit(now, segments, &mut outbox.next)
        {
            if outbox.add(transmit) {
                socket.send(outbox);
            }
        }
        self.is_held_back = self.room_bytes() < self.empty_room_bytes;
        self.timeout = self.connection.poll_timeout();
    }

    /// Takes what the connection has to tell its endpoint and the host. Returns whether it may have events.
    pub(super) fn take_news(&mut self, endpoint: &mut Endpoint) -> bool {
        while let Some(event) = self.connection.poll_endpoint_events() {
            if let Some(answer) = endpoint.handle_event(self.handle, event) {
                self.connection.handle_event(answer);
                self.needs_driving = true;
            }
        }
        let mut has_events = false;
        while let Some(event) = self.connection.poll() {
            has_events = true;
            match event {
                Event::Connected => self.is_established = true,
                Event::ConnectionLost { reason } => {
                    self.ending.get_or_insert(explain(reason));
                }
                _ => {}
            }
        }
        has_events
    }

    pub(super) fn next_event(&mut self, buffer: &mut Vec<u8>) -> Option<TransportEvent> {
        let id = self.id;
        match self.told {
            ReportedPhase::Closed => return None,
            ReportedPhase::Nothing if self.is_established => {
                self.told = ReportedPhase::Connected;
                return Some(TransportEvent::Connected(id));
            }
            ReportedPhase::Nothing => {}
            ReportedPhase::Connected => {
                if let Some(datagram) = self.connection.datagrams().recv() {
                    self.datagrams_received += 1;
                    buffer.extend_from_slice(&datagram);
                    return Some(TransportEvent::Datagram(id));
                }
                if self.read_stream(buffer).is_some() {
                    return Some(TransportEvent::Stream(id));
                }
            }
        }
        let reason = self.ending.clone()?;
        // A stranger who never finished the handshake is nothing to the host.
        let is_known = self.told == ReportedPhase::Connected || self.connection.side().is_client();
        self.told = ReportedPhase::Closed;
        is_known.then_some(TransportEvent::Closed(id, reason))
    }

    /// Whether both quinn and the host are done with it.
    pub(super) fn is_finished(&self) -> bool {
        self.told == ReportedPhase::Closed && self.connection.is_drained() && !self.needs_driving
    }

    /// Datagrams that quinn threw away, once none is waiting to be received.
    pub(super) fn overflowed_datagrams(&self) -> u64 {
        match self.is_queued {
            true => 0,
            false => {
                (self.connection.stats().frame_rx.datagram).saturating_sub(self.datagrams_received)
            }
        }
    }

    pub(super) fn is_open(&self) -> bool {
        self.is_established && self.ending.is_none()
    }

    fn room_bytes(&mut self) -> usize {
        self.connection.datagrams().send_buffer_space()
    }

    pub(super) fn has_room(&mut self) -> bool {
        !self.is_held_back && self.room_bytes() >= MAX_DATAGRAM_BYTES
    }

    pub(super) fn send_datagram(
        &mut self,
        datagram: &[u8],
        slabs: &mut Slabs,
    ) -> Result<(), SendError> {
        if self.is_held_back {
            return Err(SendError::Congested);
        }
        self.needs_driving = true;
        let sent = self
            .connection
            .datagrams()
            .send(slabs.copy(datagram).freeze(), false);
        sent.map_err(|error| match error {
            SendDatagramError::Blocked(_) => SendError::Congested,
            _ => SendError::TooLarge,
        })
    }

    pub(super) fn send_stream(&mut self, bytes: &[u8]) -> Result<usize, SendError> {
        self.needs_driving = true;
        self.outgoing = self
            .outgoing
            .or_else(|| self.connection.streams().open(Dir::Uni));
        match self
            .outgoing
            .map(|id| self.connection.send_stream(id).write(bytes))
        {
            Some(Ok(len)) => Ok(len),
            None | Some(Err(WriteError::Blocked)) => Ok(0),
            Some(Err(_)) => Err(SendError::NotConnected),
        }
    }

    pub(super) fn close(&mut self, now: Instant, reason: &str) {
        let reason = Bytes::copy_from_slice(shortened(reason).as_bytes());
        self.connection.close(now, 0_u8.into(), reason);
        super::congestion::lift(&self.connection);
        self.ending.get_or_insert(CloseReason::Local);
        self.needs_driving = true;
    }

    fn read_stream(&mut self, buffer: &mut Vec<u8>) -> Option<()> {
        self.incoming = self
            .incoming
            .or_else(|| self.connection.streams().accept(Dir::Uni));
        let mut stream = self.connection.recv_stream(self.incoming?);
        let mut chunks = stream.read(true).ok()?;
        let chunk = chunks.next(usize::MAX);
        self.needs_driving |= chunks.finalize().should_transmit();
        buffer.extend_from_slice(&chunk.ok()??.bytes);
        Some(())
    }
}

fn explain(error: ConnectionError) -> CloseReason {
    // The alert that rustls raises for the pin's verdict.
    let wrong_pin = TransportErrorCode::crypto(AlertDescription::AccessDenied.into());
    match error {
        ConnectionError::ApplicationClosed(close) => {
            CloseReason::Remote(shortened(&String::from_utf8_lossy(&close.reason)).to_owned())
        }
        ConnectionError::ConnectionClosed(close)
            if close.error_code == TransportErrorCode::CONNECTION_REFUSED =>
        {
            CloseReason::Refused
        }
        ConnectionError::TransportError(error) if error.code == wrong_pin => {
            CloseReason::WrongCertificate
        }
        ConnectionError::TimedOut => CloseReason::TimedOut,
        ConnectionError::LocallyClosed => CloseReason::Local,
        other => CloseReason::Failed(other.to_string()),
    }
}
