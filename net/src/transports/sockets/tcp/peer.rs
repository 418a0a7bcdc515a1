//! One TCP connection, from its handshake to the end of its goodbye.

use std::collections::VecDeque;
use std::io::{self, ErrorKind, Read, Write};
use std::net::Shutdown;
use std::time::{Duration, Instant};

use mio::net::TcpStream;
use rustls::{CertificateError, Connection};

use super::frames::{self, FrameKind, HEADER_BYTES, MAX_PIECE_BYTES};
use crate::protocol::transport::{
    CloseReason, MAX_DATAGRAM_BYTES, PeerId, SendError, TransportEvent, shortened,
};

const DATAGRAM_SEND_BYTES: usize = 16 << 10;
const STREAM_SEND_BYTES: usize = 1 << 20;
/// With this much waiting for `receive`, the socket is left unread, which holds the sender back.
const RECEIVE_BYTES: usize = 256 << 10;
/// How long a closed socket stays, so that a reset does not overtake the reason for closing.
const LINGER: Duration = Duration::from_secs(2);

pub(super) struct TcpPeer {
    id: PeerId,
    socket: TcpStream,
    tls: Connection,
    idle_timeout: Duration,
    /// Readiness is told once, so it holds until the socket would block.
    pub(super) is_ready: bool,
    has_news_to_send: bool,
    was_connected: bool,
    has_told_connected: bool,
    /// Why it ended, until that has been told. It is told after all that arrived.
    ending: Option<CloseReason>,
    closed_at: Option<Instant>,
    is_socket_done: bool,
    last_heard: Instant,
    last_pinged: Instant,
    /// Whole frames.
    datagrams: Vec<u8>,
    /// `write` had to leave some waiting. Any more would only grow stale behind them.
    is_held_back: bool,
    stream: VecDeque<u8>,
    /// Frames, of which the first `taken` bytes have been handed over.
    inbox: Vec<u8>,
    taken: usize,
}

impl TcpPeer {
    pub(super) fn new(
        id: PeerId,
        socket: TcpStream,
        mut tls: Connection,
        idle_timeout: Duration,
    ) -> Self {
        // We bound what it is given.
        tls.set_buffer_limit(None);
        tune(&socket);
        let now = Instant::now();
        Self {
            id,
            socket,
            tls,
            idle_timeout,
            // Writing to a socket that is still connecting is an error on some systems.
            is_ready: false,
            has_news_to_send: false,
            was_connected: false,
            has_told_connected: false,
            ending: None,
            closed_at: None,
            is_socket_done: false,
            last_heard: now,
            last_pinged: now,
            datagrams: Vec::new(),
            is_held_back: false,
            stream: VecDeque::new(),
            inbox: Vec::new(),
            taken: 0,
        }
    }

    pub(super) fn is_open(&self) -> bool {
        self.has_told_connected && self.closed_at.is_none()
    }

    /// Nobody has been told of it yet.
    pub(super) fn is_stranger(&self) -> bool {
        !self.was_connected && matches!(self.tls, Connection::Server(_))
    }

    pub(super) fn is_finished(&self) -> bool {
        self.is_socket_done && self.ending.is_none()
    }

    pub(super) fn has_room(&self) -> bool {
        self.has_room_for(MAX_DATAGRAM_BYTES)
    }

    fn has_room_for(&self, len_bytes: usize) -> bool {
        !self.is_held_back && self.datagrams.len() + HEADER_BYTES + len_bytes <= DATAGRAM_SEND_BYTES
    }

    pub(super) fn send_datagram(&mut self, datagram: &[u8]) -> Result<(), SendError> {
        if !self.has_room_for(datagram.len()) {
            return Err(SendError::Congested);
        }
        self.queue(FrameKind::Datagram, datagram);
        Ok(())
    }

    pub(super) fn send_stream(&mut self, bytes: &[u8]) -> usize {
        let len = bytes.len().min(STREAM_SEND_BYTES - self.stream.len());
        self.stream.extend(&bytes[..len]);
        self.has_news_to_send |= len > 0;
        len
    }

    fn queue(&mut self, kind: FrameKind, body: &[u8]) {
        self.datagrams.extend(frames::header(kind, body.len()));
        self.datagrams.extend(body);
        self.has_news_to_send = true;
    }

    pub(super) fn close(&mut self, reason: &str) {
        if self.closed_at.is_some() {
            return;
        }
        // What is queued gets one chance to leave first.
        self.write();
        self.end(CloseReason::Local);
        self.inbox = Default::default();
        self.taken = Default::default();
        match self.was_connected {
            true => self.queue(FrameKind::Close, shortened(reason).as_bytes()),
            false => self.is_socket_done = true,
        }
    }

    fn end(&mut self, reason: CloseReason) {
        if self.closed_at.is_none() {
            // A server tells of nobody who never got through the handshake.
            let is_known = self.was_connected || matches!(self.tls, Connection::Client(_));
            self.closed_at = Some(Instant::now());
            self.ending = Some(reason).filter(|_| is_known);
            self.datagrams = Default::default();
            self.stream = Default::default();
        }
    }

    fn abort(&mut self, reason: CloseReason) {
        self.end(reason);
        self.is_socket_done = true;
    }

    /// When it next has something to do without news from its socket.
    pub(super) fn deadline(&self, now: Instant) -> Instant {
        match self.closed_at {
            _ if self.has_news_to_send
                || self.is_ready
                || self.has_event()
                || self.is_socket_done =>
            {
                now
            }
            Some(closed_at) => closed_at + LINGER,
            None if self.was_connected => (self.last_heard + self.idle_timeout).min(self.ping_at()),
            None => self.last_heard + self.idle_timeout,
        }
    }

    fn ping_at(&self) -> Instant {
        self.last_heard.max(self.last_pinged) + self.idle_timeout / 4
    }

    /// Dropped if there is no room, in which case the peer has other things to hear.
    fn queue_empty(&mut self, kind: FrameKind) {
        if self.closed_at.is_none() && self.has_room() {
            self.queue(kind, &[]);
        }
    }

    /// Whether `drive` has bytes to read or to write.
    pub(super) fn is_busy(&self) -> bool {
        self.is_ready || self.has_news_to_send
    }

    pub(super) fn drive(&mut self, now: Instant) {
        if self.is_socket_done {
            return;
        }
        if self.is_ready {
            self.read(now);
            self.has_news_to_send = true;
        }
        match self.closed_at {
            Some(closed_at) => self.is_socket_done |= now >= closed_at + LINGER,
            None if now >= self.last_heard + self.idle_timeout => self.abort(CloseReason::TimedOut),
            None if self.was_connected && now >= self.ping_at() => {
                self.last_pinged = now;
                self.queue_empty(FrameKind::Ping);
            }
            None => {}
        }
        if std::mem::take(&mut self.has_news_to_send) && !self.is_socket_done {
            self.write();
            self.is_held_back = !self.datagrams.is_empty();
        }
    }

    fn read(&mut self, now: Instant) {
        self.inbox.drain(..std::mem::take(&mut self.taken));
        // Counted too, so that bytes which decrypt to nothing cannot hold the thread.
        let mut budget = RECEIVE_BYTES.saturating_sub(self.inbox.len());
        while budget > 0 && !self.is_socket_done {
            match self.tls.read_tls(&mut self.socket) {
                Ok(0) => self.abort(self.cut_off(ErrorKind::UnexpectedEof.into())),
                Ok(bytes) => (budget = budget.saturating_sub(bytes), self.decrypt(now)).1,
                Err(error) if error.kind() == ErrorKind::WouldBlock => {
                    return self.is_ready = false;
                }
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => self.abort(self.cut_off(error)),
            }
        }
        // The silence is ours.
        if self.inbox.len() >= RECEIVE_BYTES {
            self.last_heard = now;
        }
    }

    fn decrypt(&mut self, now: Instant) {
        if let Err(error) = self.tls.process_new_packets() {
            // Its alert, if the socket will take it.
            let _ = self.tls.write_tls(&mut NoSigpipe(&self.socket));
            return self.abort(match error {
                rustls::Error::InvalidCertificate(
                    CertificateError::ApplicationVerificationFailure,
                ) => CloseReason::WrongCertificate,
                other => CloseReason::Failed(other.to_string()),
            });
        }
        let (len, was_connected) = (self.inbox.len(), self.was_connected);
        // This ends in `WouldBlock`, with all that there was appended.
        let _ = self.tls.reader().read_to_end(&mut self.inbox);
        self.was_connected |= !self.tls.is_handshaking();
        // A handshake has one timeout in all, however slowly it trickles in.
        if self.inbox.len() > len || self.was_connected != was_connected {
            self.last_heard = now;
        }
        if self.closed_at.is_some() {
            self.inbox.truncate(len);
        }
    }

    fn cut_off(&self, error: io::Error) -> CloseReason {
        use ErrorKind::{ConnectionRefused, ConnectionReset, UnexpectedEof};
        match error.kind() {
            ConnectionRefused | ConnectionReset | UnexpectedEof if !self.was_connected => {
                CloseReason::Refused
            }
            _ => CloseReason::Failed(error.to_string()),
        }
    }

    /// TLS is given more only once the socket has taken all that it had, so what waits is ours to bound.
    fn write(&mut self) {
        loop {
            while self.tls.wants_write() {
                match self.tls.write_tls(&mut NoSigpipe(&self.socket)) {
                    Ok(1..) => {}
                    Err(error) if error.kind() == ErrorKind::Interrupted => {}
                    // Reading tells of a failure, after what the peer had to say. A refusal is told once.
                    Err(error) if error.kind() == ErrorKind::ConnectionRefused => {
                        return self.abort(CloseReason::Refused);
                    }
                    _ => return,
                }
            }
            if !self.was_connected || self.datagrams.is_empty() && self.stream.is_empty() {
                break;
            }
            let len = self.stream.len().min(MAX_PIECE_BYTES);
            if len > 0 {
                self.datagrams.extend(frames::header(FrameKind::Piece, len));
                self.datagrams.extend(self.stream.drain(..len));
            }
            // With no limit on its buffer, this cannot fail.
            let _ = self.tls.writer().write_all(&self.datagrams);
            self.datagrams.clear();
        }
        if self.closed_at.is_some() {
            let _ = self.socket.shutdown(Shutdown::Write);
        }
    }

    pub(super) fn has_event(&self) -> bool {
        self.was_connected != self.has_told_connected
            || self.ending.is_some()
            || frames::parse(&self.inbox[self.taken..]) != Ok(None)
    }

    pub(super) fn next_event(&mut self, buffer: &mut Vec<u8>) -> Option<TransportEvent> {
        if self.was_connected && !std::mem::replace(&mut self.has_told_connected, true) {
            return Some(TransportEvent::Connected(self.id));
        }
        let reason = loop {
            let (kind, body) = match frames::parse(&self.inbox[self.taken..]) {
                Ok(Some(frame)) => frame,
                Ok(None) => break self.ending.take()?,
                Err(cause) => break CloseReason::Failed(cause.to_owned()),
            };
            self.taken += HEADER_BYTES + body.len();
            let event = match kind {
                FrameKind::Ping => {
                    self.queue_empty(FrameKind::Pong);
                    continue;
                }
                FrameKind::Pong => continue,
                FrameKind::Datagram => TransportEvent::Datagram,
                FrameKind::Piece => TransportEvent::Stream,
                FrameKind::Close => {
                    break CloseReason::Remote(String::from_utf8_lossy(body).into());
                }
            };
            buffer.extend(body);
            return Some(event(self.id));
        };
        if reason != CloseReason::Local {
            self.abort(CloseReason::Local);
        }
        self.inbox = Default::default();
        self.taken = Default::default();
        self.ending = Default::default();
        Some(TransportEvent::Closed(self.id, reason))
    }
}

/// A socket without vectored writes. Those raise SIGPIPE if the peer has died, which kills a host that is not written
/// in Rust. A plain write tells the system not to.
struct NoSigpipe<'a>(&'a TcpStream);

impl Write for NoSigpipe<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Left alone, the system would delay small packets, and queue seconds of stale ones. Failing that, it
/// still works.
fn tune(socket: &TcpStream) {
    let _ = socket.set_nodelay(true);
    #[cfg(any(target_os = "linux", target_os = "android"))]
    let _ = socket2::SockRef::from(socket).set_tcp_notsent_lowat(DATAGRAM_SEND_BYTES as u32);
    #[cfg(not(any(target_os = "linux", target_os = "android")))]
    let _ = socket2::SockRef::from(socket).set_send_buffer_size(4 * DATAGRAM_SEND_BYTES);
}
