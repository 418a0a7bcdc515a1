//! `Conditioned` spoils QUIC's own packets, and lies above all else.

use tickwright_net::*;

use crate::support::*;
use crate::trial;

/// Returns the simulated milliseconds that it took.
fn simulate(
    pair: &mut [End; 2],
    from_ms: u64,
    mut is_done: impl FnMut(&mut [End; 2]) -> bool,
) -> Option<u64> {
    (0..30_000).find(|elapsed| {
        (pair.iter_mut()).for_each(|end| end.turn(ms(from_ms + elapsed)));
        is_done(pair)
    })
}

#[test]
fn the_handshake_meets_the_delay_and_the_loss() {
    let link = LinkConditions::default().latency(ms(100));
    let mut slow = trial::connect(link, 1).unwrap().map(End::new);
    assert!(simulate(&mut slow, 0, all_have_events(1)).unwrap() >= 300);

    let mut dead = trial::connect(link.loss(1.0), 1).unwrap().map(End::new);
    simulate(&mut dead, 0, |[_, client]| !client.events.is_empty()).unwrap();
    let timed_out = TransportEvent::Closed(PeerId(0), CloseReason::TimedOut);
    assert_eq!(dead.map(|end| end.events), [vec![], vec![timed_out]]);
}

#[test]
fn quic_repairs_its_stream_while_datagrams_are_lost_and_reordered() {
    let link = LinkConditions::default()
        .loss(0.05)
        .duplication(0.05)
        .latency(ms(20))
        .jitter(ms(20));
    let mut pair = trial::connect(link, 1).unwrap().map(End::new);
    let start = simulate(&mut pair, 0, all_have_events(1)).unwrap();
    let (bulk, mut sent) = (Vec::from_iter((0..50_000).map(|n| n as u8)), 0_u32);
    let peer = pair[0].peer();
    assert_eq!(pair[0].transport.send_stream(peer, &bulk), Ok(bulk.len()));
    let done = simulate(&mut pair, start, |[server, client]| {
        let datagram = sent.to_be_bytes();
        sent += u32::from(server.transport.send_datagram(peer, &datagram).is_ok());
        sent > 2000 && client.stream.len() == bulk.len()
    });
    assert!(done.is_some() && pair[1].stream == bulk);
    let datagrams = &mut pair[1].datagrams;
    assert!(!datagrams.is_sorted());
    datagrams.sort();
    // Unlike a conditioner above it, QUIC weeds out the duplicates.
    assert!(datagrams.windows(2).all(|pair| pair[0] != pair[1]));
    assert!((0..1500_u32).any(|n| !datagrams.contains(&n.to_be_bytes().to_vec())));
}

#[test]
fn a_lost_first_packet_costs_a_third_of_a_second() {
    let [server, mut client] = trial::connect(LinkConditions::default(), 1).unwrap();
    client.set_conditions(LinkConditions::default().loss(1.0));
    client.update(ms(0)).unwrap();
    client.set_conditions(LinkConditions::default());
    let took_ms = simulate(&mut [server, client].map(End::new), 0, all_have_events(1));
    assert!(matches!(took_ms, Some(250..400)), "{took_ms:?}");
}

#[test]
fn a_dual_server_spoils_each_protocol_once() {
    let (server, transport) = Server::start(None, SocketConfig::default());
    let twice = LinkConditions::default().duplication(1.0);
    let mut ends = [
        End::new(Conditioned::new(transport, twice, 1)),
        End::new(server.client(Protocol::Quic)),
        End::new(server.client(Protocol::Tcp)),
    ];
    drive(&mut ends, |[server, ..]| server.events.len() == 2);
    for (peer, byte) in [(0, 1), (0, 2), (1, 1), (1, 2)] {
        let server = &mut ends[0].transport;
        server.send_datagram(PeerId(peer), &[byte]).unwrap();
    }
    drive(&mut ends, |[_, clients @ ..]| {
        clients.iter().all(|end| end.datagrams.contains(&vec![2]))
    });
    assert_eq!(ends[1].datagrams, [[1], [2]]);
    assert_eq!(ends[2].datagrams[..3], [[1], [1], [2]]);
}

#[test]
fn a_dual_client_that_loses_every_udp_packet_falls_back() {
    let (server, transport) = Server::start(None, SocketConfig::default());
    let dead = LinkConditions::default().loss(1.0);
    let client = Conditioned::new(server.dual_client(ms(200)), dead, 1);
    let mut pair = [End::new(transport), End::new(client)];
    drive(&mut pair, all_have_events(1));
    assert_eq!(pair[0].peer(), PeerId(1));
}

#[test]
fn a_goodbye_that_is_on_its_way_outlives_the_transport() {
    let link = LinkConditions::default().latency(ms(100));
    let mut pair = trial::connect(link, 1).unwrap().map(End::new);
    simulate(&mut pair, 0, all_have_events(1)).unwrap();
    let [server, client] = pair;
    drop(server);
    let mut alone = [client];
    drive(&mut alone, all_have_events(2));
    let goodbye = TransportEvent::Closed(PeerId(0), CloseReason::Remote(String::new()));
    assert_eq!(alone[0].events[1], goodbye);
}
