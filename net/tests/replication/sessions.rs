//! Admission that waits, connections that outlast their links, and redirects.

use std::sync::mpsc;
use std::time::Duration;

use tickwright::{ClientId, Receiver, Side};
use tickwright_net::{
    Admission, CallError, Disconnect, Ending, EndpointBuilder, MemoryTransport, NetError, PeerId,
    Redirect, RemoteCall, Ticket, Transport, TransportEvent,
};

use crate::game::Heard::*;
use crate::game::*;
use crate::rig::*;

const GRACE: Duration = Duration::from_secs(20);
/// Ticks of a little more than the timeout, and than the grace time.
const TIMEOUT_TICKS: u32 = 640;
const GRACE_TICKS: u32 = 1270;

fn refused(reason: &str) -> Heard {
    Closed(Ending::Refused(reason.into()))
}

fn with_tickets(server: EndpointBuilder) -> (Rig, mpsc::Receiver<Ticket>) {
    let (ask, tickets) = mpsc::channel();
    let server = server.admit(move |_| {
        let (admission, ticket) = Admission::later();
        ask.send(ticket).unwrap();
        admission
    });
    (Rig::seeded(server, 1), tickets)
}

#[test]
fn a_client_gets_nothing_until_its_ticket_is_answered_and_the_game_gets_the_account() {
    let (mut rig, tickets) = with_tickets(builder());
    let unit = rig.server.add(Thing::unit());
    (0..5).for_each(|_| _ = rig.join(builder()));
    rig.run(600);
    assert!(rig.server.heard().is_empty());
    let [granted, denied, dropped, huge, late] = [(); 5].map(|()| tickets.recv().unwrap());
    let service = std::thread::spawn(move || {
        granted.grant("Ali");
        denied.refuse("banned");
        drop(dropped);
        huge.grant(vec![0; 65_537]);
    });
    service.join().unwrap();
    assert!(late.is_wanted());
    rig.run(40);
    assert!(!late.is_wanted());
    late.grant("too late");
    rig.run(TIMEOUT_TICKS);
    assert_eq!(
        Vec::from_iter(rig.clients.iter_mut().map(Host::heard)),
        [
            vec![Established(A), Created(unit)],
            vec![refused("banned")],
            vec![refused("the admission was given up")],
            vec![refused(
                "the account has 65537 bytes, and the limit is 65536"
            )],
            vec![refused("the admission took too long")],
        ]
    );
    assert_eq!(rig.server.world.accounts, [b"Ali"]);
    assert_eq!(rig.clients[0].world.accounts, [b""]);
    assert_eq!(Vec::from_iter(rig.server.endpoint.peers()), [A.into()]);
}

#[test]
fn clients_who_come_and_go_cannot_pile_up_tickets() {
    let (mut rig, tickets) = with_tickets(builder().max_connections(2));
    for _ in 0..3 {
        rig.clients.clear();
        rig.run(1);
        rig.join(builder());
        rig.run(3);
    }
    assert_eq!(
        rig.clients[0].heard(),
        [refused("too many joins wait for admission")]
    );
    assert_eq!(tickets.try_iter().filter(|it| !it.is_wanted()).count(), 2);
    rig.join(builder());
    rig.run(3);
    tickets.try_recv().unwrap().grant([]);
    rig.run(3);
    assert_eq!(rig.clients[1].heard(), [Established(ClientId(3))]);
}

#[test]
fn an_answer_ends_the_endpoints_wait() {
    let (mut rig, tickets) = with_tickets(builder());
    rig.join(builder());
    rig.run(3);
    let (port, start) = (&mut rig.server.wire, std::time::Instant::now());
    port.wait(Duration::ZERO).unwrap();
    tickets.recv().unwrap().grant([]);
    port.wait(Duration::from_secs(120)).unwrap();
    assert!(start.elapsed() < Duration::from_secs(120));
}

#[test]
fn silent_peers_lock_nobody_out() {
    let (mut rig, mut silent) = (
        Rig::seeded(builder().max_connections(1), 1),
        MemoryTransport::new(),
    );
    let address = rig.server.wire.inner.inner_mut().address();
    (0..300).for_each(|_| _ = silent.connect(&address));
    rig.join(builder());
    rig.run(4);
    assert_eq!(rig.clients[0].heard(), [Established(ClientId(300))]);
    assert_eq!(rig.server.heard().len(), 301 - 256 + 1);
}

/// Serials of the notes of one sort, in the order of hearing.
fn serials(heard: &[Heard], sort: &str) -> Vec<u32> {
    let serial = |heard: &Heard| match *heard {
        Note(name, serial, _) if name == sort => Some(serial),
        _ => None,
    };
    heard.iter().filter_map(serial).collect()
}

#[test]
fn through_any_number_of_outages_each_reliable_rpc_arrives_once_and_the_ghosts_stay() {
    for period in [3, 7, 23, 60] {
        // The server is full, and must still take its client back.
        let mut rig = Rig::with(builder().grace(GRACE).max_connections(1), 1);
        let unit = rig.server.add(Thing::unit());
        rig.set_links(latency(40).loss(0.1));
        for serial in 0..200 {
            for (host, to) in [
                (&mut rig.server, Receiver::Client(A)),
                (&mut rig.clients[0], Receiver::Server),
            ] {
                host.send(to.clone(), Sure(serial, None, vec![]));
                host.send(to.clone(), InOrder(serial, None, vec![0; 1000]));
                host.send(to, Bulk(serial, None, vec![0; 5000]));
            }
            rig.server.edit(unit, Unit::X_MASK).as_unit().x = serial as f32;
            if serial % period == period - 1 {
                rig.clients[0].wire.sever(serial % 2 == 0);
            }
            rig.run(1);
        }
        rig.run(300);
        assert_eq!(rig.clients[0].unit(unit).unwrap().x, 199.0);
        assert_eq!(rig.stats(A).bytes_queued, 0);
        // An attempt that is severed before its greeting ends under another id.
        (rig.server.world.heard).retain(|(peer, _)| *peer == A.into());
        for heard in [rig.server.heard(), rig.clients[0].heard()] {
            let mut sure = serials(&heard, "sure");
            sure.sort_unstable();
            for serials in [sure, serials(&heard, "in_order"), serials(&heard, "bulk")] {
                assert_eq!(serials, Vec::from_iter(0..200), "every {period} ticks");
            }
            let is_news = |it: &&Heard| !matches!(it, Note(..) | Created(_) | Updated(..));
            let news = Vec::from_iter(heard.iter().filter(is_news));
            assert!(
                !news.is_empty() && (news.chunks(2)).all(|pair| pair == [&Interrupted, &Resumed]),
                "{news:?}"
            );
        }
    }
}

#[test]
fn bulk_that_an_outage_cuts_in_two_arrives_whole() {
    let mut rig = Rig::with(builder().grace(GRACE), 1);
    rig.server.send(A, Bulk(1, None, vec![7; 5_000_000]));
    rig.run(2);
    rig.clients[0].wire.sever(true);
    rig.run(20);
    assert_eq!(
        rig.clients[0].heard(),
        [Interrupted, Resumed, Note("bulk", 1, 5_000_000)]
    );
}

#[test]
fn a_link_that_falls_silent_one_way_is_replaced_and_the_old_silence_is_forgiven() {
    let mut rig = Rig::with(builder().grace(GRACE), 1);
    rig.clients[0].wire.cut.insert(PeerId(0));
    rig.clients[0].send(Receiver::Server, Sure(1, None, vec![]));
    rig.run(3 * TIMEOUT_TICKS);
    assert_eq!(
        rig.server.heard(),
        [Interrupted, Resumed, Note("sure", 1, 0)]
    );
    assert_eq!(rig.clients[0].heard(), [Interrupted, Resumed]);
}

/// With a client that cannot reach the server for now.
fn in_an_outage() -> Rig {
    let mut rig = Rig::with(builder().grace(GRACE), 1);
    rig.clients[0].wire.is_offline = true;
    rig.clients[0].wire.sever(true);
    rig.run(2);
    assert_eq!(rig.server.heard(), [Interrupted]);
    assert_eq!(rig.clients[0].heard(), [Interrupted]);
    rig
}

#[test]
fn an_outage_keeps_nobody_awake_and_ends_with_the_grace_time() {
    let mut rig = in_an_outage();
    rig.server.add(Thing::unit());
    rig.server.send(A, Bulk::default());
    rig.server.send(A, RemoteCall(Halve(2)));
    rig.run(2);
    for host in [&mut rig.server, &mut rig.clients[0]] {
        let patience = host.endpoint.update(&mut host.wire, rig.now).unwrap();
        assert!(patience > Duration::from_millis(100), "{patience:?}");
    }
    rig.run(GRACE_TICKS - 50);
    assert_eq!(rig.server.heard(), [Ended(2, Err(CallError::TimedOut))]);
    rig.run(50);
    assert_eq!(rig.server.heard(), [Closed(Ending::TimedOut)]);
    let heard = rig.clients[0].heard();
    assert!(
        matches!(&heard[..], [Closed(Ending::Transport(cause))] if cause.contains("severed")),
        "{heard:?}"
    );
}

#[test]
fn a_client_that_was_dismissed_or_has_missed_too_much_cannot_resume() {
    for is_dismissed in [true, false] {
        let mut rig = in_an_outage();
        match is_dismissed {
            true => rig.server.send(A, Disconnect("gone".into())),
            false => (0..40).for_each(|_| rig.server.send(A, Bulk(0, None, vec![0; 2 << 20]))),
        }
        rig.run(2);
        rig.clients[0].wire.is_offline = false;
        rig.run(40);
        let ending = rig.server.ending().unwrap();
        assert_eq!(matches!(ending, Ending::Lagging(_)), !is_dismissed);
        assert_eq!(rig.clients[0].heard(), [refused("the session has ended")]);
    }
}

#[test]
fn a_wrong_key_resumes_nothing_and_leaves_the_client_alone() {
    let (mut rig, mut other) = (Rig::with(builder().grace(GRACE), 1), MemoryTransport::new());
    let server = other.connect(&rig.server.wire.inner.inner_mut().address());
    // Client 0, a key of zeros, no line and no bulk.
    let resume = [&b"TWNET\n\x03\0\x05\0\x13\0\0\0"[..], &[0; 19]].concat();
    other.send_stream(server, &resume).unwrap();
    rig.run(4);
    assert_eq!(
        rig.server.world.heard,
        [(Side::Client(B), refused("the session has ended"))]
    );
    assert_eq!(rig.clients[0].heard(), []);
    let events = Vec::from_iter(std::iter::from_fn(|| other.receive(&mut Vec::new())));
    assert!(matches!(events[..], [_, TransportEvent::Closed(..)]));
}

#[test]
fn without_a_grace_time_the_connection_ends_with_its_link_and_so_does_one_that_is_closed() {
    let mut rig = Rig::new(1);
    rig.clients[0].wire.sever(true);
    rig.run(2);
    assert_eq!(rig.server.heard(), [Closed(Ending::TimedOut)]);
    assert!(matches!(rig.clients[0].heard()[..], [Closed(_)]));

    let mut rig = Rig::with(builder().grace(GRACE), 1);
    rig.clients.clear();
    rig.run(2);
    assert_eq!(rig.server.heard(), [Closed(Ending::ByPeer(String::new()))]);
}

#[test]
fn a_redirect_follows_all_that_was_sent_even_through_an_outage_and_takes_its_token_along() {
    let mut rig = in_an_outage();
    let mut next = Rig::seeded(builder().admit(|join| Admission::grant(join.token)), 2);
    let address = next.server.wire.inner.inner_mut().address();
    rig.clients[0].wire.elsewhere = Some(address);
    rig.server.send(A, Sure(1, None, vec![]));
    rig.server.send(A, Bulk(2, None, vec![0; 3_000_000]));
    (rig.server).send(A, Redirect::to_address("elsewhere").token("pass"));
    rig.run(200);
    rig.clients[0].wire.is_offline = false;
    rig.run(60);
    let redirected = Closed(Ending::Redirected("elsewhere".into()));
    assert_eq!(rig.server.heard(), [Resumed, redirected.clone()]);
    next.clients.append(&mut rig.clients);
    next.now = rig.now;
    next.run(4);
    let heard = next.clients[0].heard();
    assert_eq!(
        (serials(&heard, "sure"), serials(&heard, "bulk")),
        (vec![1], vec![2])
    );
    assert_eq!(heard[3..], [redirected, Established(A)]);
    assert_eq!(next.server.world.accounts, [b"pass"]);
}

#[test]
fn a_client_that_does_not_follow_its_redirect_can_be_dismissed() {
    let mut rig = Rig::with(builder().grace(Duration::from_secs(600)), 1);
    rig.clients[0].wire.is_jammed = true;
    rig.server.send(A, Redirect::to_address("elsewhere"));
    rig.server.send(A, Disconnect("go".into()));
    rig.run(70);
    assert_eq!(rig.server.ending(), Some(Ending::ByThisSide("go".into())));
}

#[test]
fn a_redirect_that_cannot_be_sent_delivered_or_followed_says_so() {
    let mut rig = Rig::new(2);
    let error = (rig.server.endpoint).send(A, &Redirect::to_address("x").token([0; 4097]));
    assert_eq!(
        error.unwrap_err().to_string(),
        "a redirect's token takes 4097 bytes, and the limit is 4096"
    );
    let error = (rig.clients[0].endpoint).send(Receiver::Server, &Redirect::to_address("x"));
    assert!(matches!(error, Err(NetError::Undeclared { .. })));

    let _deaf = rig.clients.pop();
    (rig.server).send(Receiver::Everyone, Redirect::to_address("nowhere"));
    rig.run(TIMEOUT_TICKS);
    let redirected = Closed(Ending::Redirected("nowhere".into()));
    assert_eq!(
        rig.server.heard(),
        [redirected.clone(), Closed(Ending::TimedOut)]
    );
    let cause = r#"the transport cannot connect to "nowhere""#;
    assert_eq!(
        rig.clients[0].heard(),
        [redirected, Closed(Ending::Transport(cause.into()))]
    );
}
