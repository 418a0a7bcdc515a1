use std::net::UdpSocket;

use tickwright::Rng;
use tickwright_net::TransportEvent::{Closed, Connected};
use tickwright_net::{CloseReason, Fingerprint, Identity, QuicConfig};

use crate::support::*;

#[test]
fn a_server_with_another_certificate_is_refused_and_never_sees_a_peer() {
    let (mut server, transport) = Server::start(QuicConfig::default());
    server.identity = Identity::generate().unwrap();
    let mut ends = [transport, server.client()].map(End::new);
    drive(&mut ends, |[_, client]| !client.events.is_empty());
    ends[0].turn(ms(0));
    assert!(matches!(
        ends[1].events[..],
        [Closed(_, CloseReason::WrongCertificate)]
    ));
    assert_eq!(ends[0].events, []);
}

#[test]
fn a_full_server_refuses_until_a_place_is_free_and_never_reuses_an_id() {
    let (server, transport) = Server::start(QuicConfig::default().max_peers(1));
    let mut ends = [transport, server.client()].map(End::new);
    drive(&mut ends, all_have_events(1));
    let [listener, first] = ends;
    let mut ends = [listener, End::new(server.client())];
    drive(&mut ends, all_have_events(1));
    assert!(matches!(
        ends[1].events[..],
        [Closed(_, CloseReason::Refused)]
    ));

    drop(first);
    drive(&mut ends, |[listener, client]| {
        if let [Closed(..)] = client.events[..] {
            *client = End::new(server.client());
        }
        listener.events.len() == 3
    });
    assert!(
        matches!(ends[0].events[..], [Connected(a), Closed(b, _), Connected(c)] if a == b && b != c)
    );
}

#[test]
fn a_silent_peer_times_out() {
    let (server, transport) = Server::start(QuicConfig::default().idle_timeout(ms(1500)));
    let mut ends = [transport, server.client()].map(End::new);
    drive(&mut ends, all_have_events(1));
    let [listener, _no_longer_driven] = ends;
    let mut alone = [listener];
    drive(&mut alone, all_have_events(2));
    assert_eq!(
        alone[0].events[1],
        Closed(alone[0].peer(), CloseReason::TimedOut)
    );
}

#[test]
fn noise_on_the_port_disturbs_nobody() {
    let (server, transport) = Server::start(QuicConfig::default());
    let (noisy, mut rng) = (UdpSocket::bind(loopback()).unwrap(), Rng::new(1));
    let mut ends = [transport, server.client()].map(End::new);
    for _ in 0..500 {
        let noise = Vec::from_iter((0..rng.below(1500)).map(|_| rng.next_u64() as u8));
        noisy.send_to(&noise, server.address).unwrap();
        ends.iter_mut().for_each(|end| end.turn(ms(0)));
    }
    drive(&mut ends, all_have_events(1));
    assert!(
        ends.iter()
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
