//! A transport for remote peers, with a door for those in the same process.

use std::io;
use std::task::Waker;
use std::time::Duration;

use crate::{
    MemoryAddress, MemoryTransport, PeerId, SendError, Transport, TransportEvent, TransportStats,
};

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

    fn route(&mut self, PeerId(number): PeerId) -> (&mut dyn Transport, PeerId) {
        (
            if number % 2 == 0 {
                &mut self.remote
            } else {
                &mut self.local
            },
            PeerId(number / 2),
        )
    }
}

impl<T: Transport> Transport for WithLocal<T> {
    fn update(&mut self, now: Duration) -> io::Result<()> {
        self.remote.update(now)
    }

    fn receive(&mut self, buffer: &mut Vec<u8>) -> Option<TransportEvent> {
        let local = self.local.receive(buffer).map(|event| (event, 1));
        let (mut event, parity) = local.or_else(|| Some((self.remote.receive(buffer)?, 0)))?;
        let (TransportEvent::Connected(peer)
        | TransportEvent::Datagram(peer)
        | TransportEvent::Stream(peer)
        | TransportEvent::Closed(peer, _)) = &mut event;
        peer.0 = peer.0 * 2 + parity;
        Some(event)
    }

    fn has_room(&mut self, peer: PeerId) -> bool {
        let (transport, peer) = self.route(peer);
        transport.has_room(peer)
    }

    fn send_datagram(&mut self, peer: PeerId, datagram: &[u8]) -> Result<(), SendError> {
        let (transport, peer) = self.route(peer);
        transport.send_datagram(peer, datagram)
    }

    fn send_stream(&mut self, peer: PeerId, bytes: &[u8]) -> Result<usize, SendError> {
        let (transport, peer) = self.route(peer);
        transport.send_stream(peer, bytes)
    }

    fn close(&mut self, peer: PeerId, reason: &str) {
        let (transport, peer) = self.route(peer);
        transport.close(peer, reason);
    }

    fn wait(&mut self, timeout: Duration) -> io::Result<()> {
        match self.local.has_news_or_wakes(&self.remote.waker()) {
            true => Ok(()),
            false => self.remote.wait(timeout),
        }
    }

    fn waker(&self) -> Waker {
        self.remote.waker()
    }

    fn stats(&self) -> TransportStats {
        let (remote, local) = (self.remote.stats(), self.local.stats());
        TransportStats {
            datagrams_sent: remote.datagrams_sent + local.datagrams_sent,
            datagrams_received: remote.datagrams_received + local.datagrams_received,
            datagrams_refused: remote.datagrams_refused + local.datagrams_refused,
            dropped: remote.dropped + local.dropped,
        }
    }
}
