//! What QUIC and TCP both promise.

use std::io::{Read, Write};
use std::net::{TcpStream, UdpSocket};
use std::time::Instant;

use tickwright::Rng;
use tickwright_net::TransportEvent::{Closed, Connected};
use tickwright_net::{CloseReason, Fingerprint, Identity, Protocol, SocketConfig};

use crate::support::*;

#[test]
fn a_server_with_another_certificate_is_refused_and_never_sees_a_peer() {
    for protocol in PROTOCOLS {
        let (mut server, transport) = Server::start(protocol, SocketConfig::default());
        server.identity = Identity::generate().unwrap();
        let mut ends = [transport, server.client(protocol)].map(End::new);
        drive(&mut ends, |[_, client]| !client.events.is_empty());
        ends[0].turn(ms(0));
        assert!(matches!(
            ends[1].events[..],
            [Closed(_, CloseReason::WrongCertificate)]
        ));
        assert_eq!(ends[0].events, []);
    }
}

#[test]
fn a_full_server_refuses_until_a_place_is_free_and_never_reuses_an_id() {
    for protocol in PROTOCOLS {
        let (server, transport) = Server::start(protocol, SocketConfig::default().max_peers(1));
        let mut ends = [transport, server.client(protocol)].map(End::new);
        drive(&mut ends, all_have_events(1));
        let [listener, first] = ends;
        let mut ends = [listener, End::new(server.client(protocol))];
        drive(&mut ends, all_have_events(1));
        assert!(matches!(
            ends[1].events[..],
            [Closed(_, CloseReason::Refused)]
        ));

        drop(first);
        drive(&mut ends, |[listener, client]| {
            if let [Closed(..)] = client.events[..] {
                *client = End::new(server.client(protocol));
            }
            listener.events.len() == 3
        });
        assert!(
            matches!(ends[0].events[..], [Connected(a), Closed(b, _), Connected(c)] if a == b && b != c)
        );
    }
}

fn connect_with_short_timeout(protocol: Protocol) -> (Server, [End; 2]) {
    let (server, transport) =
        Server::start(protocol, SocketConfig::default().idle_timeout(ms(1500)));
    let mut ends = [transport, server.client(protocol)].map(End::new);
    drive(&mut ends, all_have_events(1));
    (server, ends)
}

#[test]
fn a_silent_peer_times_out() {
    for protocol in PROTOCOLS {
        let (_, [listener, _no_longer_driven]) = connect_with_short_timeout(protocol);
        let mut alone = [listener];
        drive(&mut alone, all_have_events(2));
        assert_eq!(
            alone[0].events[1],
            Closed(alone[0].peer(), CloseReason::TimedOut)
        );
    }
}

#[test]
fn a_silent_peer_times_out_beside_a_busy_one() {
    for protocol in PROTOCOLS {
        let (server, [listener, _no_longer_driven]) = connect_with_short_timeout(protocol);
        let mut ends = [listener, End::new(server.client(protocol))];
        drive(&mut ends, all_have_events(1));
        drive(&mut ends, |[listener, busy]| {
            let peer = busy.peer();
            _ = busy.transport.send_datagram(peer, b"here");
            listener.events.len() > 2
        });
        let timed_out = Closed(ends[0].peer(), CloseReason::TimedOut);
        assert!(ends[0].events.contains(&timed_out));
    }
}

#[test]
fn an_idle_connection_is_kept_alive() {
    for protocol in PROTOCOLS {
        let (server, transport) =
            Server::start(protocol, SocketConfig::default().idle_timeout(ms(3000)));
        let (mut ends, start) = (
            [transport, server.client(protocol)].map(End::new),
            Instant::now(),
        );
        drive(&mut ends, |_| start.elapsed() > ms(4000));
        assert!(
            ends.iter()
                .all(|end| matches!(end.events[..], [Connected(_)]))
        );
    }
}

#[test]
fn a_tcp_handshake_that_trickles_in_loses_its_place() {
    let (server, transport) =
        Server::start(Protocol::Tcp, SocketConfig::default().idle_timeout(ms(200)));
    let (mut slow, mut ends) = (
        TcpStream::connect(server.address).unwrap(),
        [End::new(transport)],
    );
    // The header of a handshake record of 16,000 bytes.
    slow.write_all(&[22, 3, 1, 0x3e, 0x80]).unwrap();
    slow.set_read_timeout(Some(ms(10))).unwrap();
    drive(&mut ends, |_| {
        slow.write_all(&[0]).is_err() || slow.read(&mut [0]).is_ok()
    });
    assert_eq!(ends[0].events, []);
}

#[test]
fn silent_tcp_sockets_lock_nobody_out() {
    let (server, transport) = Server::start(Protocol::Tcp, SocketConfig::default().max_peers(130));
    let mut listener = End::new(transport);
    let _silent = Vec::from_iter((0..140).map(|_| {
        let socket = TcpStream::connect(server.address).unwrap();
        listener.turn(ms(0));
        socket
    }));
    let mut ends = [listener, End::new(server.client(Protocol::Tcp))];
    drive(&mut ends, |[_, client]| !client.events.is_empty());
    assert!(matches!(ends[1].events[..], [Connected(_)]) && ends[0].transport.stats().dropped > 0);
}

#[test]
fn a_tcp_peer_that_does_not_read_holds_little_and_its_datagrams_pass_the_stream() {
    let (server, transport) = Server::start(Protocol::Tcp, SocketConfig::default());
    let mut ends = [transport, server.client(Protocol::Tcp)].map(End::new);
    drive(&mut ends, all_have_events(1));
    let (peer, mut accepted) = (ends[0].peer(), 0);
    for _ in 0..200 {
        accepted += ends[0].transport.send_stream(peer, &[1; 1 << 16]).unwrap();
        ends[0].turn(ms(0));
    }
    assert!(accepted < 8 << 20, "{accepted}");
    ends[0].transport.send_datagram(peer, b"fresh").unwrap();
    drive(&mut ends, |[_, client]| !client.datagrams.is_empty());
    assert!(ends[1].stream.len() < accepted);
    drive(&mut ends, |[_, client]| client.stream.len() == accepted);
}

#[test]
fn noise_on_the_port_disturbs_nobody() {
    let (server, transport) = Server::start(None, SocketConfig::default());
    let (noisy, mut rng) = (UdpSocket::bind(loopback()).unwrap(), Rng::new(1));
    let mut ends = [
        transport,
        server.client(Protocol::Quic),
        server.client(Protocol::Tcp),
    ]
    .map(End::new);
    for round in 0..500 {
        let noise = Vec::from_iter((0..rng.below(1500)).map(|_| rng.next_u64() as u8));
        noisy.send_to(&noise, server.address).unwrap();
        if round % 10 == 0 {
            TcpStream::connect(server.address)
                .unwrap()
                .write_all(&noise)
                .unwrap();
        }
        ends.iter_mut().for_each(|end| end.turn(ms(0)));
    }
    drive(&mut ends, |ends| {
        all_have_events(1)(ends) && ends[0].events.len() >= 2
    });
    assert!(matches!(ends[0].events[..], [Connected(_), Connected(_)]));
    assert!(
        ends[1..]
            .iter()
            .all(|end| matches!(end.events[..], [Connected(_)]))
    );
}

#[test]
fn a_fingerprint_reads_as_people_paste_it() {
    let fingerprint = Identity::generate().unwrap().fingerprint();
    let text = fingerprint.to_string();
    let pairs = Vec::from_iter((0..32).map(|n| text[2 * n..][..2].to_uppercase()));
    assert_eq!(format!(" {}\n", pairs.join(":")).parse(), Ok(fingerprint));
    for bad in [
        &text[1..],
        &format!("{text}0"),
        &format!("g{}", &text[1..]),
        "",
    ] {
        assert!(bad.parse::<Fingerprint>().is_err());
    }
}

#[test]
fn with_a_pool_or_without_each_of_many_peers_gets_its_own_bytes() {
    const CLIENTS: usize = 40;
    let pool = rayon::ThreadPoolBuilder::new().num_threads(3).build();
    let with_pool = SocketConfig::default().pool(pool.unwrap().into());
    for (protocol, config) in [
        (Protocol::Quic, with_pool.clone()),
        (Protocol::Tcp, with_pool),
        (Protocol::Quic, SocketConfig::default()),
    ] {
        let (server, mut port) = Server::start(protocol, config);
        let mut clients = [(); CLIENTS].map(|()| End::new(server.client(protocol)));
        let (mut bytes, mut has_sent) = (Vec::new(), false);
        drive(&mut clients, |clients| {
            port.update(ms(0)).unwrap();
            while let Some(event) = port.receive(&mut bytes) {
                match event {
                    // Several packets for one peer, and a short one after them.
                    tickwright_net::TransportEvent::Datagram(peer) => {
                        (0..4).for_each(|_| _ = port.send_datagram(peer, &bytes.repeat(1000)))
                    }
                    tickwright_net::TransportEvent::Stream(peer) => {
                        assert_eq!(port.send_stream(peer, &bytes), Ok(bytes.len()))
                    }
                    _ => {}
                }
            }
            port.flush(ms(0)).unwrap();
            if all_have_events(1)(clients) {
                for (number, client) in (0..).zip(&mut *clients) {
                    let peer = client.peer();
                    let _ = client.transport.send_datagram(peer, &[number]);
                    if !has_sent {
                        assert_eq!(
                            client.transport.send_stream(peer, &[number; 9000]),
                            Ok(9000)
                        );
                    }
                }
                has_sent = true;
            }
            (clients.iter())
                .all(|client| client.stream.len() == 9000 && client.datagrams.len() > 20)
        });
        for (number, client) in (0..).zip(&clients) {
            assert_eq!(client.stream, [number; 9000]);
            assert!((client.datagrams.iter()).all(|datagram| *datagram == [number; 1000]));
        }
    }
}
