//! A transport within one process.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;
use std::{fmt, io};

use parking_lot::Mutex;
use tickwright::__private::net::{Doorbell, Parker};

use super::EventQueue;
use crate::protocol::transport::{
    CloseReason, Destination, PeerId, SendError, Transport, TransportEvent, TransportStats,
    check_size, shortened,
};

/// What one peer may have waiting at the other end.
const MAX_WAITING_DATAGRAMS: usize = 256;
const MAX_WAITING_STREAM_BYTES: usize = 1 << 20;

struct MemoryPeer {
    remote: MemoryAddress,
    /// What the remote end calls this one.
    id_there: PeerId,
    waiting_datagrams: usize,
    waiting_stream_bytes: usize,
}

#[derive(Default)]
struct Inbox {
    connections: BTreeMap<PeerId, MemoryPeer>,
    next_id: u64,
    mail: EventQueue,
    is_abandoned: bool,
}

impl Inbox {
    fn new_id(&mut self) -> PeerId {
        self.next_id += 1;
        PeerId(self.next_id - 1)
    }

    fn open(&mut self, id: PeerId, remote: &MemoryAddress, id_there: PeerId) {
        let connection = MemoryPeer {
            remote: remote.clone(),
            id_there,
            waiting_datagrams: 0,
            waiting_stream_bytes: 0,
        };
        self.connections.insert(id, connection);
        self.mail.post(TransportEvent::Connected(id), &[]);
    }

    fn end(&mut self, id: PeerId, reason: CloseReason) -> Option<MemoryPeer> {
        let connection = self.connections.remove(&id)?;
        self.mail.post(TransportEvent::Closed(id, reason), &[]);
        Some(connection)
    }
}

/// Where to find a [`MemoryTransport`], from any thread.
#[derive(Clone)]
pub struct MemoryAddress {
    inbox: Arc<Mutex<Inbox>>,
    doorbell: Arc<Doorbell>,
}

/// A perfect link between transports in one process, with no sockets and no threads.
///
/// What is sent can be received at once, in the order of sending, so a single thread gets the same
/// results every time. Each peer may have 256 datagrams and 1 MiB of its stream waiting.
///
/// ```
/// # use tickwright_net::{MemoryTransport, Transport, TransportEvent};
/// let (mut server, mut client, mut bytes) = (MemoryTransport::new(), MemoryTransport::new(), Vec::new());
/// let peer = client.connect(&server.address());
/// while server.receive(&mut bytes).is_some() || client.receive(&mut bytes).is_some() {}
///
/// client.send_datagram(peer, b"ping")?;
/// assert!(matches!(server.receive(&mut bytes), Some(TransportEvent::Datagram(_))));
/// assert_eq!(bytes, b"ping");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
pub struct MemoryTransport {
    own: MemoryAddress,
    last_server: Option<MemoryAddress>,
    parker: Parker,
    stats: TransportStats,
}

impl MemoryTransport {
    /// A transport that accepts every connection to its [`address`](Self::address).
    pub fn new() -> Self {
        let (inbox, doorbell, parker, stats) = Default::default();
        Self {
            own: MemoryAddress { inbox, doorbell },
            last_server: None,
            parker,
            stats,
        }
    }

    /// Where others can connect to this one.
    pub fn address(&self) -> MemoryAddress {
        self.own.clone()
    }

    /// Connects at once, or is refused if the other transport has been dropped.
    pub fn connect(&mut self, server: &MemoryAddress) -> PeerId {
        self.last_server = Some(server.clone());
        let id = self.own.inbox.lock().new_id();
        let id_there = server.inbox.lock().new_id();
        // This side first, since the other may answer as soon as it is open.
        self.own.inbox.lock().open(id, server, id_there);
        let mut inbox = server.inbox.lock();
        if inbox.is_abandoned {
            drop(inbox);
            let mut own = self.own.inbox.lock();
            own.mail
                .events
                .retain(|(event, _)| *event != TransportEvent::Connected(id));
            own.end(id, CloseReason::Refused);
        } else {
            inbox.open(id_there, &self.own, id);
            server.doorbell.ring();
        }
        id
    }

    /// Whether something has come since the last call. If not, the next thing calls `waker`.
    pub(super) fn has_news_or_wakes(&self, waker: &Waker) -> bool {
        self.own.doorbell.was_rung_or_wakes(waker)
    }

    /// Works on the inbox at the other end of a connection. No two inboxes are ever locked at once.
    fn at_peer<R>(
        &self,
        peer: PeerId,
        work: impl FnOnce(&mut Inbox, PeerId) -> Option<R>,
    ) -> Result<R, SendError> {
        let link = |connection: &MemoryPeer| (connection.remote.clone(), connection.id_there);
        let link = self.own.inbox.lock().connections.get(&peer).map(link);
        let (remote, id_there) = link.ok_or(SendError::NotConnected)?;
        let mut inbox = remote.inbox.lock();
        let events_before = inbox.mail.events.len();
        let result = work(&mut inbox, id_there);
        if inbox.mail.events.len() > events_before {
            remote.doorbell.ring();
        }
        result.ok_or(SendError::NotConnected)
    }
}

impl Default for MemoryTransport {
    fn default() -> Self {
        Self::new()
    }
}

impl Transport for MemoryTransport {
    fn update(&mut self, _now: Duration) -> io::Result<()> {
        Ok(())
    }

    fn receive(&mut self, buffer: &mut Vec<u8>) -> Option<TransportEvent> {
        let inbox = &mut *self.own.inbox.lock();
        let event = inbox.mail.take(buffer)?;
        if let TransportEvent::Datagram(peer) | TransportEvent::Stream(peer) = event {
            let is_datagram = event == TransportEvent::Datagram(peer);
            self.stats.datagrams_received += u64::from(is_datagram);
            if let Some(connection) = inbox.connections.get_mut(&peer) {
                let was_full = connection.waiting_datagrams == MAX_WAITING_DATAGRAMS
                    || connection.waiting_stream_bytes == MAX_WAITING_STREAM_BYTES;
                match is_datagram {
                    true => connection.waiting_datagrams -= 1,
                    false => connection.waiting_stream_bytes -= buffer.len(),
                }
                if was_full {
                    connection.remote.doorbell.ring();
                }
            }
        }
        Some(event)
    }

    fn has_room(&mut self, peer: PeerId) -> bool {
        let waiting = self.at_peer(peer, |inbox, id| {
            Some(inbox.connections.get(&id)?.waiting_datagrams)
        });
        waiting.is_ok_and(|waiting| waiting < MAX_WAITING_DATAGRAMS)
    }

    fn send_datagram(&mut self, peer: PeerId, datagram: &[u8]) -> Result<(), SendError> {
        let send = |inbox: &mut Inbox, id| {
            let waiting = &mut inbox.connections.get_mut(&id)?.waiting_datagrams;
            if *waiting == MAX_WAITING_DATAGRAMS {
                return Some(Err(SendError::Congested));
            }
            *waiting += 1;
            inbox.mail.post(TransportEvent::Datagram(id), datagram);
            Some(Ok(()))
        };
        let result = check_size(datagram).and_then(|()| self.at_peer(peer, send)?);
        self.stats.count_send(result)
    }

    fn send_stream(&mut self, peer: PeerId, bytes: &[u8]) -> Result<usize, SendError> {
        self.at_peer(peer, |inbox, id| {
            let waiting = &mut inbox.connections.get_mut(&id)?.waiting_stream_bytes;
            let len = bytes.len().min(MAX_WAITING_STREAM_BYTES - *waiting);
            *waiting += len;
            if len > 0 {
                inbox.mail.post(TransportEvent::Stream(id), &bytes[..len]);
            }
            Some(len)
        })
    }

    fn close(&mut self, peer: PeerId, reason: &str) {
        let ended = self.own.inbox.lock().end(peer, CloseReason::Local);
        if let Some(MemoryPeer {
            remote, id_there, ..
        }) = ended
        {
            (remote.inbox.lock()).end(id_there, CloseReason::Remote(shortened(reason).to_owned()));
            remote.doorbell.ring();
        }
    }

    fn wait(&mut self, timeout: Duration) -> io::Result<()> {
        if !self.has_news_or_wakes(self.parker.waker()) {
            self.parker.park_timeout(timeout);
            // The caller is about to look at whatever rang.
            self.has_news_or_wakes(self.parker.waker());
        }
        Ok(())
    }

    /// Memory has no addresses that a redirect could name.
    fn dial(&mut self, destination: Destination<'_>) -> io::Result<PeerId> {
        let server = (self.last_server.clone()).filter(|_| destination == Destination::Last);
        let peer = self.connect(&server.ok_or_else(|| destination.unsupported())?);
        self.own.doorbell.ring();
        Ok(peer)
    }

    fn waker(&self) -> Waker {
        self.own.doorbell.clone().into()
    }

    fn stats(&self) -> TransportStats {
        self.stats
    }
}

impl Drop for MemoryTransport {
    fn drop(&mut self) {
        let mut inbox = self.own.inbox.lock();
        inbox.is_abandoned = true;
        let peers = Vec::from_iter(inbox.connections.keys().copied());
        drop(inbox);
        peers.into_iter().for_each(|peer| self.close(peer, ""));
    }
}

impl fmt::Debug for MemoryAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("MemoryAddress").finish_non_exhaustive()
    }
}
