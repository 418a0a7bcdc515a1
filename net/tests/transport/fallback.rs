//! A client's way from QUIC to TCP.

use std::net::UdpSocket;
use std::time::Duration;

use tickwright_net::TransportEvent::{Closed, Connected};
use tickwright_net::*;

use crate::support::*;

/// Drives both until the client has its first event.
fn outcome(server: Box<dyn Transport>, client: &mut DualClient) -> TransportEvent {
    let mut event = None;
    drive(&mut [End::new(server)], |_| {
        client.update(ms(0)).unwrap();
        event = client.receive(&mut Vec::new());
        event.is_some()
    });
    event.unwrap()
}

/// A server whose datagrams vanish, as behind a firewall.
fn without_udp() -> (Server, Box<dyn Transport>, UdpSocket) {
    let attempt = |_| {
        let (server, transport) = Server::start(Protocol::Tcp, SocketConfig::default());
        UdpSocket::bind(server.address)
            .ok()
            .map(|black_hole| (server, transport, black_hole))
    };
    (0..100).find_map(attempt).unwrap()
}

#[test]
fn it_takes_quic_if_that_answers_and_otherwise_tcp() {
    let (server, transport) = Server::start(None, SocketConfig::default());
    let mut client = server.dual_client(ms(30_000));
    assert_eq!(outcome(transport, &mut client), Connected(PeerId(0)));
    assert_eq!(client.protocol(), Some(Protocol::Quic));

    let (server, transport, black_hole) = without_udp();
    let mut client = server.dual_client(ms(50));
    assert_eq!(outcome(transport, &mut client), Connected(PeerId(0)));
    assert_eq!(client.protocol(), Some(Protocol::Tcp));
    black_hole.set_nonblocking(true).unwrap();
    assert!(
        black_hole.recv(&mut [0; 2000]).is_ok(),
        "it never tried QUIC"
    );
}

#[test]
fn the_pin_holds_over_tcp_too() {
    let (mut server, transport, _black_hole) = without_udp();
    server.identity = Identity::generate().unwrap();
    let config = SocketConfig::default()
        .idle_timeout(ms(3000))
        .fallback_delay(ms(0));
    let client = DualClient::connect(server.address, server.identity.fingerprint(), config);
    let event = outcome(transport, &mut client.unwrap());
    assert_eq!(event, Closed(PeerId(0), CloseReason::WrongCertificate));
}

#[test]
fn a_refusal_over_quic_is_final() {
    let (server, transport) = Server::start(None, SocketConfig::default().max_peers(0));
    let event = outcome(transport, &mut server.dual_client(Duration::MAX));
    assert_eq!(event, Closed(PeerId(0), CloseReason::Refused));
}

#[test]
fn when_both_connect_the_server_is_left_with_one() {
    let (server, transport) = Server::start(None, SocketConfig::default());
    let mut ends = [End::new(transport), End::new(server.dual_client(ms(0)))];
    drive(&mut ends, all_have_events(1));
    let (mut turns, open) = (0, |end: &End| {
        end.events
            .iter()
            .map(|it| if let Connected(_) = it { 1 } else { -1 })
            .sum::<i32>()
    });
    drive(&mut ends, |[server, client]| {
        client.transport.send_datagram(PeerId(0), b"here").ok();
        turns += 1;
        turns > 50 && !server.datagrams.is_empty() && open(server) == 1
    });
    assert_eq!(ends[1].events, [Connected(PeerId(0))]);
}

#[test]
fn with_no_answer_on_either_it_fails_once() {
    // Bound and never driven, so that the port is nobody else's.
    let (server, _deaf, _black_hole) = without_udp();
    let config = SocketConfig::default()
        .idle_timeout(ms(100))
        .fallback_delay(ms(10));
    let client =
        DualClient::connect(server.address, server.identity.fingerprint(), config).unwrap();
    let mut ends = [End::new(client)];
    drive(&mut ends, all_have_events(1));
    ends[0].turn(ms(0));
    assert_eq!(ends[0].events, [Closed(PeerId(0), CloseReason::TimedOut)]);
}
