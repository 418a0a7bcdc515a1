//! The server's side: from a transport's events to the kernel's.

use std::collections::BTreeMap;

use tickwright::{Event, Job, Lane};
use tickwright_net::{PeerId, Transport, TransportEvent};

use super::protocol::{Input, Moves};

#[derive(Event)]
#[event(name = "network.joined")]
pub struct Joined(pub PeerId);

#[derive(Event)]
#[event(name = "network.played")]
pub struct Played(pub PeerId, pub Input);

#[derive(Event)]
#[event(name = "network.left")]
pub struct Left(pub PeerId);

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

#[derive(Default)]
pub struct Gateway {
    /// By client, the number of its newest move.
    newest: BTreeMap<PeerId, u32>,
    bytes: Vec<u8>,
}

impl Gateway {
    pub fn pump(&mut self, transport: &mut impl Transport, outlet: &mut impl Outlet) {
        while let Some(event) = transport.receive(&mut self.bytes) {
            match event {
                TransportEvent::Connected(peer) => {
                    self.newest.insert(peer, 0);
                    outlet.send(Joined(peer));
                }
                TransportEvent::Datagram(peer) => {
                    match (Moves::read(&self.bytes), self.newest.get_mut(&peer)) {
                        (Some(moves), Some(seen)) => {
                            moves
                                .after(*seen)
                                .iter()
                                .for_each(|&input| outlet.offer(Played(peer, input)));
                            *seen = moves.newest.max(*seen);
                        }
                        _ => transport.close(peer, "that is not a datagram of moves in version 1"),
                    }
                }
                TransportEvent::Stream(peer) => transport.close(peer, "the arena takes no stream"),
                TransportEvent::Closed(peer, _) => {
                    self.newest.remove(&peer);
                    outlet.send(Left(peer));
                }
                _ => {}
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use tickwright_net::MemoryTransport;

    use super::*;

    impl Outlet for Vec<&'static str> {
        fn send(&mut self, event: impl Event) {
            fn name_of<E: Event>(_: E) -> &'static str {
                E::NAME
            }
            self.push(name_of(event));
        }
    }

    fn events_after(datagrams: &[Vec<u8>]) -> Vec<&'static str> {
        let (mut server, mut client) = (MemoryTransport::new(), MemoryTransport::new());
        let (peer, mut events) = (client.connect(&server.address()), Vec::new());
        datagrams
            .iter()
            .for_each(|datagram| client.send_datagram(peer, datagram).unwrap());
        Gateway::default().pump(&mut server, &mut events);
        events
    }

    fn datagram(newest: u32, count: usize) -> Vec<u8> {
        let mut bytes = Vec::new();
        Moves {
            newest,
            inputs: &vec![Input::default(); count],
        }
        .write(&mut bytes);
        bytes
    }

    #[test]
    fn each_move_counts_once_through_loss_repeats_and_reordering() {
        let events = events_after(&[
            datagram(1, 1),
            datagram(5, 5),
            datagram(3, 3),
            datagram(5, 5),
            datagram(20, 8),
        ]);
        assert_eq!(
            (events[0], &events[1..]),
            (Joined::NAME, &[Played::NAME; 1 + 4 + 8][..])
        );
    }

    #[test]
    fn nonsense_costs_its_sender_the_connection() {
        let cut = datagram(1, 1)[..9].to_vec();
        for nonsense in [
            vec![],
            b"AR\x02\x01\0\0\0abc".to_vec(),
            cut,
            datagram(1, 0),
            datagram(9, 9),
        ] {
            assert_eq!(events_after(&[nonsense]), [Joined::NAME, Left::NAME]);
        }
    }
}
