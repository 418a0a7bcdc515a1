use tickwright_net::{Conditioned, LinkConditions, MemoryTransport};

use crate::support::*;

/// Sends a numbered datagram and a stream byte in each of 10,000 simulated milliseconds. Returns the
/// number and delay of each datagram that arrived, and the stream.
fn arrivals(conditions: LinkConditions, seed: u64) -> (Vec<(u64, u64)>, Vec<u8>) {
    let (server, mut client) = (MemoryTransport::new(), MemoryTransport::new());
    let peer = client.connect(&server.address());
    let (mut server, mut client) = (
        End::new(server),
        End::new(Conditioned::new(client, conditions, seed)),
    );
    let mut arrivals = Vec::new();
    for now in 0..11_000_u64 {
        client.turn(ms(now));
        if now < 10_000 {
            client
                .transport
                .send_datagram(peer, &now.to_le_bytes())
                .unwrap();
            assert_eq!(client.transport.send_stream(peer, &[now as u8]), Ok(1));
        }
        client.turn(ms(now));
        server.turn(ms(now));
        let numbers = server
            .datagrams
            .drain(..)
            .map(|bytes| u64::from_le_bytes(bytes.try_into().unwrap()));
        arrivals.extend(numbers.map(|number| (number, now - number)));
    }
    (arrivals, server.stream)
}

fn bad() -> LinkConditions {
    LinkConditions::default()
        .loss(0.2)
        .latency(ms(100))
        .jitter(ms(30))
}

#[test]
fn a_bad_link_loses_delays_and_reorders_as_asked_and_spares_the_stream() {
    let (arrivals, stream) = arrivals(bad(), 1);
    assert!((7800..8200).contains(&arrivals.len()), "{}", arrivals.len());
    let delays = arrivals.iter().map(|&(_, delay)| delay);
    assert!(matches!(
        (delays.clone().min(), delays.max()),
        (Some(100 | 101), Some(130))
    ));
    assert!(!arrivals.is_sorted());
    assert_eq!(stream, Vec::from_iter((0..10_000).map(|now| now as u8)));
}

#[test]
fn the_extremes_are_exact() {
    let count = |conditions| arrivals(conditions, 1).0.len();
    assert_eq!(count(LinkConditions::default().loss(1.0)), 0);
    assert_eq!(count(LinkConditions::default().duplication(1.0)), 20_000);
    assert_eq!(
        arrivals(LinkConditions::default(), 1).0,
        Vec::from_iter((0..10_000).map(|n| (n, 0)))
    );
}

#[test]
fn the_seed_decides_everything() {
    assert_eq!(arrivals(bad(), 1), arrivals(bad(), 1));
    assert_ne!(arrivals(bad(), 1), arrivals(bad(), 2));
}
