//! The server's side: from a transport's events to the kernel's, and from the outbox to the clients.

use std::collections::BTreeMap;
use std::task::Context;

use serde::{Deserialize, Serialize};
use tickwright::{Catalogue, ClientId, Error, Event, Job, Lane, Outbox, Received};
use tickwright_net::{PeerId, Transport, TransportEvent};

use super::protocol::{self, Moves};
use crate::audiences::ModuleScope;

/// A client that leaves this much of its stream unread loses its connection.
const MAX_UNSENT_BYTES: usize = 1 << 20;

/// A client has connected.
#[derive(Event, Clone, Copy, Serialize, Deserialize)]
#[event(name = "network.joined", audiences(ModuleScope), codec)]
pub struct Joined(pub ClientId);

/// A client's connection has ended.
#[derive(Event, Clone, Copy, Serialize, Deserialize)]
#[event(name = "network.left", audiences(ModuleScope), codec)]
pub struct Left(pub ClientId);

/// Where the gateway's events go.
pub trait Outlet {
    /// For an event that must arrive.
    fn send(&mut self, event: impl Event);

    /// For one that is not worth holding up the network for.
    fn offer(&mut self, event: impl Event) {
        self.send(event);
    }
}

/// The lane counts what it refuses, and the report shows that.
impl Outlet for Lane {
    fn send(&mut self, event: impl Event) {
        let _ = self.push_blocking(event);
    }

    fn offer(&mut self, event: impl Event) {
        let _ = self.push(event);
    }
}

impl Outlet for Job {
    fn send(&mut self, event: impl Event) {
        self.emit(event);
    }
}

pub struct Gateway {
    outbox: Outbox,
    /// All that a client may send.
    allowed: Catalogue,
    /// By client, the part of its stream that the transport has yet to take.
    unsent: BTreeMap<PeerId, Vec<u8>>,
    bytes: Vec<u8>,
}

impl Gateway {
    pub fn new(outbox: Outbox) -> Result<Self, Error> {
        Ok(Self {
            outbox,
            allowed: Catalogue::of::<Moves>()?,
            unsent: BTreeMap::new(),
            bytes: Vec::new(),
        })
    }

    pub fn pump(&mut self, transport: &mut impl Transport, outlet: &mut impl Outlet) {
        self.receive(transport, outlet);
        self.send(transport);
    }

    /// Has the next step that sends something wake the transport. Returns whether one has already.
    pub fn has_mail(&mut self, transport: &impl Transport) -> bool {
        let waker = transport.waker();
        !self.outbox.is_finished()
            && self
                .outbox
                .poll_ready(&mut Context::from_waker(&waker))
                .is_ready()
    }

    fn receive(&mut self, transport: &mut impl Transport, outlet: &mut impl Outlet) {
        while let Some(event) = transport.receive(&mut self.bytes) {
            match event {
                TransportEvent::Connected(peer) => {
                    self.unsent.insert(peer, Vec::new());
                    outlet.send(Joined(ClientId(peer.0)));
                }
                TransportEvent::Datagram(peer) => {
                    match protocol::read(&self.allowed, &self.bytes) {
                        Ok(event) => outlet.offer(Received::from(ClientId(peer.0), event)),
                        Err(cause) => transport.close(peer, &cause),
                    }
                }
                TransportEvent::Stream(peer) => transport.close(peer, "the arena takes no stream"),
                TransportEvent::Closed(peer, _) => {
                    self.unsent.remove(&peer);
                    outlet.send(Left(ClientId(peer.0)));
                }
                _ => {}
            }
        }
    }

    fn send(&mut self, transport: &mut impl Transport) {
        self.outbox.drain(|receiver, event| {
            protocol::write(event, &mut self.bytes).expect("announcements are a few numbers each");
            for (_, stream) in self
                .unsent
                .iter_mut()
                .filter(|(peer, _)| receiver.includes(ClientId(peer.0)))
            {
                stream.extend((self.bytes.len() as u16).to_le_bytes());
                stream.extend(&self.bytes);
            }
        });
        for (&peer, stream) in self
            .unsent
            .iter_mut()
            .filter(|(_, stream)| !stream.is_empty())
        {
            stream.drain(..transport.send_stream(peer, stream).unwrap_or(stream.len()));
            if stream.len() > MAX_UNSENT_BYTES {
                transport.close(peer, "the client does not read its stream");
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use tickwright::{AnyEvent, Kernel};
    use tickwright_net::MemoryTransport;

    use super::*;
    use crate::game::announcements::Won;

    impl Outlet for Vec<&'static str> {
        fn send(&mut self, event: impl Event) {
            fn name_of<E: Event>(_: E) -> &'static str {
                E::NAME
            }
            self.push(name_of(event));
        }
    }

    fn events_after(datagram: &[u8]) -> Vec<&'static str> {
        let (mut server, mut client) = (MemoryTransport::new(), MemoryTransport::new());
        let (peer, mut events) = (client.connect(&server.address()), Vec::new());
        client.send_datagram(peer, datagram).unwrap();
        let outbox = Kernel::<()>::builder()
            .build()
            .unwrap()
            .open_outbox("out")
            .unwrap();
        Gateway::new(outbox).unwrap().pump(&mut server, &mut events);
        events
    }

    fn datagram(event: impl Event) -> Vec<u8> {
        let mut bytes = Vec::new();
        protocol::write(AnyEvent::of(&event), &mut bytes).unwrap();
        bytes
    }

    #[test]
    fn nonsense_or_an_event_of_the_servers_costs_its_sender_the_connection() {
        let good = datagram(Moves::default());
        assert_eq!(
            events_after(&good),
            [Joined::NAME, tickwright::Decoded::NAME]
        );
        for nonsense in [
            vec![],
            [b"AR\x02", &good[3..]].concat(),
            good[..9].to_vec(),
            [&good[..], &[0]].concat(),
            datagram(Won(ClientId(0))),
            datagram(tickwright::events::QuitRequested),
        ] {
            assert_eq!(events_after(&nonsense), [Joined::NAME, Left::NAME]);
        }
    }
}
