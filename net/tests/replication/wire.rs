//! A transport that a test can tamper with.

use std::collections::BTreeSet;
use std::io;
use std::task::Waker;
use std::time::Duration;

use tickwright_net::{
    CloseReason, Conditioned, Destination, LinkConditions, MemoryAddress, MemoryTransport, PeerId,
    SendError, Transport, TransportEvent, TransportStats,
};

type Tamper = Box<dyn FnMut(&mut Vec<u8>) + Send>;

pub struct Wire {
    pub inner: Conditioned<MemoryTransport>,
    /// Datagrams to these vanish.
    pub cut: BTreeSet<PeerId>,
    /// It takes nothing.
    pub is_jammed: bool,
    pub tamper: Option<Tamper>,
    /// If there is a list, it gets each datagram and piece of a stream that is sent, lost or not.
    pub overheard: Option<Vec<(PeerId, Vec<u8>)>>,
    /// It cannot dial.
    pub is_offline: bool,
    /// Where any redirect leads.
    pub elsewhere: Option<MemoryAddress>,
    /// A client's newest link.
    pub link: PeerId,
    /// Nothing more is heard of these, but for the failure that is yet to be told.
    severed: BTreeSet<PeerId>,
    failures: Vec<PeerId>,
}

impl Wire {
    /// A perfect one.
    pub fn new(seed: u64) -> Self {
        Self {
            inner: Conditioned::new(MemoryTransport::new(), LinkConditions::default(), seed),
            cut: BTreeSet::new(),
            is_jammed: false,
            tamper: None,
            overheard: None,
            is_offline: false,
            elsewhere: None,
            link: PeerId(0),
            severed: BTreeSet::new(),
            failures: Vec::new(),
        }
    }

    /// A client's link fails, with all that is under way. The server notices at once, or only by the silence.
    pub fn sever(&mut self, is_noticed: bool) {
        if self.severed.insert(self.link) {
            self.failures.push(self.link);
            if is_noticed {
                self.inner.close(self.link, "timeout: ");
            }
        }
    }

    fn overhear(&mut self, peer: PeerId, bytes: &[u8]) {
        if let Some(overheard) = &mut self.overheard {
            overheard.push((peer, bytes.to_vec()));
        }
    }
}

impl Transport for Wire {
    fn update(&mut self, now: Duration) -> io::Result<()> {
        self.inner.update(now)
    }

    fn receive(&mut self, buffer: &mut Vec<u8>) -> Option<TransportEvent> {
        use TransportEvent::{Closed, Connected, Datagram, Stream};
        if let Some(peer) = self.failures.pop() {
            return Some(Closed(peer, CloseReason::Failed("severed".into())));
        }
        std::iter::from_fn(|| self.inner.receive(buffer)).find(|event| {
            !matches!(event, Connected(peer) | Datagram(peer) | Stream(peer) | Closed(peer, _)
                if self.severed.contains(peer))
        })
    }

    fn dial(&mut self, destination: Destination<'_>) -> io::Result<PeerId> {
        self.link = match (destination, &self.elsewhere) {
            _ if self.is_offline => return Err(io::ErrorKind::NetworkDown.into()),
            (Destination::Address(_), Some(server)) => self.inner.inner_mut().connect(server),
            _ => self.inner.dial(destination)?,
        };
        Ok(self.link)
    }

    fn has_room(&mut self, peer: PeerId) -> bool {
        !self.is_jammed && self.inner.has_room(peer)
    }

    fn send_datagram(&mut self, peer: PeerId, datagram: &[u8]) -> Result<(), SendError> {
        assert!(datagram.len() <= tickwright_net::MAX_DATAGRAM_BYTES);
        self.overhear(peer, datagram);
        let mut datagram = datagram.to_vec();
        self.tamper
            .iter_mut()
            .for_each(|tamper| tamper(&mut datagram));
        match (self.is_jammed, self.cut.contains(&peer)) {
            (true, _) => Err(SendError::Congested),
            (_, true) => Ok(()),
            _ => self.inner.send_datagram(peer, &datagram),
        }
    }

    fn send_stream(&mut self, peer: PeerId, bytes: &[u8]) -> Result<usize, SendError> {
        if self.is_jammed {
            Ok(0)
        } else {
            self.overhear(peer, bytes);
            self.inner.send_stream(peer, bytes)
        }
    }

    fn close(&mut self, peer: PeerId, reason: &str) {
        self.inner.close(peer, reason);
    }

    fn wait(&mut self, timeout: Duration) -> io::Result<()> {
        self.inner.wait(timeout)
    }

    fn waker(&self) -> Waker {
        self.inner.waker()
    }

    fn stats(&self) -> TransportStats {
        self.inner.stats()
    }
}
