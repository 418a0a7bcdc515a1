//! What every transport promises, checked on each.

use std::sync::mpsc;
use std::time::Duration;

use tickwright::Rng;
use tickwright_net::TransportEvent::{Closed, Connected};
use tickwright_net::*;

use crate::support::*;

fn memory_pair() -> (MemoryTransport, MemoryTransport) {
    let (server, mut client) = (MemoryTransport::new(), MemoryTransport::new());
    client.connect(&server.address());
    (server, client)
}

/// Each protocol by itself, and through a dual server and a dual client.
fn socket_pairs() -> [[Box<dyn Transport>; 2]; 6] {
    let start = |protocol: Option<Protocol>| Server::start(protocol, SocketConfig::default());
    let [[a, b, c], [d, e, f]] = PROTOCOLS.map(|protocol| {
        let [alone, dual, met_by_dual] = [Some(protocol), None, Some(protocol)].map(start);
        let delay = if protocol == Protocol::Tcp {
            ms(0)
        } else {
            Duration::MAX
        };
        [
            [alone.1, alone.0.client(protocol)],
            [dual.1, dual.0.client(protocol)],
            [met_by_dual.1, Box::new(met_by_dual.0.dual_client(delay))],
        ]
    });
    [a, b, c, d, e, f]
}

/// A connected server and client of each sort.
fn pairs() -> Vec<[End; 2]> {
    let perfect = |end: End| {
        End::new(Conditioned::new(
            end.transport,
            LinkConditions::default(),
            1,
        ))
    };
    let memory = || <[_; 2]>::from(memory_pair()).map(End::new);
    let mut pairs = vec![memory(), memory().map(perfect)];
    pairs.extend(socket_pairs().map(|pair| pair.map(End::new)));
    pairs.extend(
        socket_pairs()
            .into_iter()
            .step_by(3)
            .map(|pair| pair.map(End::new).map(perfect)),
    );
    pairs
        .iter_mut()
        .for_each(|pair| drive(pair, all_have_events(1)));
    pairs
}

#[test]
fn datagrams_cross_whole_both_ways_up_to_the_limit() {
    for mut pair in pairs() {
        let sent = [vec![], vec![1], vec![2; MAX_DATAGRAM_BYTES]];
        for end in &mut pair {
            let peer = end.peer();
            let too_large = end
                .transport
                .send_datagram(peer, &[0; MAX_DATAGRAM_BYTES + 1]);
            assert_eq!(too_large, Err(SendError::TooLarge));
            sent.iter()
                .for_each(|bytes| end.transport.send_datagram(peer, bytes).unwrap());
        }
        drive(&mut pair, |ends| {
            ends.iter().all(|end| end.datagrams.len() == 3)
        });
        for end in pair {
            let stats = end.transport.stats();
            assert_eq!(end.datagrams, sent);
            assert_eq!((stats.datagrams_sent, stats.datagrams_received), (3, 3));
            assert_eq!((stats.datagrams_refused, stats.dropped), (1, 0));
        }
    }
}

#[test]
fn a_flush_alone_sends_what_is_queued() {
    for [mut sender, receiver] in pairs() {
        sender.transport.send_datagram(sender.peer(), &[7]).unwrap();
        drive(&mut [receiver], |[receiver]| {
            sender.transport.flush(Duration::from_secs(60)).unwrap();
            receiver.datagrams == [[7]]
        });
    }
}

#[test]
fn a_stream_larger_than_every_buffer_arrives_in_order() {
    let mut rng = Rng::new(1);
    let bulk = Vec::from_iter((0..3 << 20).map(|_| rng.next_u64() as u8));
    for mut pair in pairs() {
        let mut rest = &bulk[..];
        drive(&mut pair, |[server, client]| {
            let taken = server.transport.send_stream(server.peer(), rest).unwrap();
            assert!(taken <= 1 << 20);
            rest = &rest[taken..];
            client.stream.len() == bulk.len()
        });
        assert!(pair[1].stream == bulk);
    }
}

#[test]
fn a_link_that_is_not_drained_says_so_and_recovers() {
    for mut pair in pairs() {
        let (peer, datagram) = (pair[1].peer(), [0; MAX_DATAGRAM_BYTES]);
        let client = &mut pair[1].transport;
        let accepted = (0..10_000)
            .take_while(|_| client.has_room(peer) && client.send_datagram(peer, &datagram).is_ok());
        let accepted = accepted.count();
        assert!((8..=256).contains(&accepted) && !client.has_room(peer));
        assert_eq!(
            client.send_datagram(peer, &datagram),
            Err(SendError::Congested)
        );
        drive(&mut pair, |[server, client]| {
            server.datagrams.len() == accepted && client.transport.has_room(peer)
        });
    }
}

#[test]
fn closing_tells_each_side_once_with_the_reason() {
    for mut pair in pairs() {
        let [on_server, on_client] = pair.each_ref().map(End::peer);
        // The reason gets through even when the link is as busy as can be.
        pair[0]
            .transport
            .send_stream(on_server, &vec![0; 1 << 20])
            .unwrap();
        pair[0].turn(ms(0));
        while pair[0]
            .transport
            .send_datagram(on_server, &[0; 1000])
            .is_ok()
        {}
        pair[0].transport.close(on_server, &"é".repeat(200));
        pair[0].transport.close(on_server, "again");
        drive(&mut pair, all_have_events(2));
        let reason = CloseReason::Remote("é".repeat(128));
        assert_eq!(
            pair[0].events,
            [Connected(on_server), Closed(on_server, CloseReason::Local)]
        );
        assert_eq!(
            pair[1].events,
            [Connected(on_client), Closed(on_client, reason)]
        );
        for (end, peer) in pair.iter_mut().zip([on_server, on_client]) {
            assert_eq!(
                end.transport.send_datagram(peer, b"x"),
                Err(SendError::NotConnected)
            );
            assert_eq!(
                end.transport.send_stream(peer, b"x"),
                Err(SendError::NotConnected)
            );
            assert!(!end.transport.has_room(peer));
        }
    }
}

#[test]
fn dropping_a_transport_closes_its_connections() {
    for [server, client] in pairs() {
        drop(server);
        let mut alone = [client];
        drive(&mut alone, all_have_events(2));
        assert_eq!(
            alone[0].events[1],
            Closed(alone[0].peer(), CloseReason::Remote(String::new()))
        );
    }
}

#[test]
fn connecting_to_a_dropped_memory_transport_is_refused() {
    let (address, mut client) = (MemoryTransport::new().address(), MemoryTransport::new());
    let peer = client.connect(&address);
    let mut client = End::new(client);
    client.turn(ms(0));
    assert_eq!(client.events, [Closed(peer, CloseReason::Refused)]);
}

#[test]
fn a_network_thread_wakes_for_traffic_and_to_stop() {
    fn check(server: impl Transport + 'static, client: impl Transport + 'static) {
        let mut bytes = Vec::new();
        let echo = NetworkThread::spawn("echo", server, move |server, _| {
            while let Some(event) = server.receive(&mut bytes) {
                if let TransportEvent::Datagram(peer) = event {
                    server.send_datagram(peer, &bytes).unwrap();
                }
            }
            Duration::MAX
        });
        let mut client = [End::new(client)];
        drive(&mut client, all_have_events(1));
        for count in 1..=20 {
            client[0]
                .transport
                .send_datagram(client[0].peer(), &[count])
                .unwrap();
            drive(&mut client, |[client]| {
                client.datagrams.last() == Some(&vec![count])
            });
        }
        assert_eq!(echo.unwrap().stop().unwrap().datagrams_sent, 20);
    }
    let (memory, late) = (memory_pair(), memory_pair());
    check(memory.0, memory.1);
    socket_pairs()
        .into_iter()
        .for_each(|[server, client]| check(server, client));
    check(
        Conditioned::new(late.0, LinkConditions::default().latency(ms(3)), 1),
        late.1,
    );
}

#[test]
fn a_network_threads_panic_is_reported() {
    let (started, starts) = mpsc::channel();
    let thread = NetworkThread::spawn("fragile", MemoryTransport::new(), move |_, _| {
        started.send(()).unwrap();
        panic!("boom")
    });
    starts.recv().unwrap();
    assert_eq!(
        thread.unwrap().stop().unwrap_err().to_string(),
        "the network thread panicked"
    );
}
