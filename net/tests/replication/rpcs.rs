//! Events across the network.

use tickwright::{Receiver, Side};
use tickwright_net::{MAX_RECORD_BYTES, NetError};

use crate::game::Heard::*;
use crate::game::*;
use crate::rig::*;

#[test]
fn r3_an_unguaranteed_message_one_byte_over_the_limit_is_an_error_and_the_next_arrives() {
    let mut rig = Rig::new(1);
    // The serial, the target and the length take four bytes.
    let of_size = |size_bytes: usize| Loose(1, None, vec![0; size_bytes - 4]);
    let refusal = rig
        .server
        .endpoint
        .send(A, &of_size(MAX_RECORD_BYTES + 1))
        .unwrap_err();
    assert_eq!(
        refusal.to_string(),
        "loose takes 901 bytes, and the limit is 900"
    );
    rig.server
        .endpoint
        .send(A, &of_size(MAX_RECORD_BYTES))
        .unwrap();
    rig.server.send(A, of_size(MAX_RECORD_BYTES + 1));
    rig.server.send(A, Loose(2, None, vec![]));
    rig.run(3);
    assert_eq!(
        rig.clients[0].heard(),
        [Note("loose", 1, 896), Note("loose", 2, 0)]
    );
    assert_eq!(rig.server.world.errors, [refusal]);
}

#[test]
fn what_an_endpoint_sends_leaves_with_its_next_update_though_no_step_came_between() {
    let mut rig = Rig::new(2);
    for receiver in [Receiver::from(B), Receiver::Everyone] {
        rig.run(10);
        rig.clients[1].heard();
        rig.now += TICK;
        // Leaves nothing else to be done.
        rig.server.update(rig.now);
        (rig.server.endpoint.send(receiver, &Sure(1, None, vec![]))).unwrap();
        rig.server.update(rig.now);
        rig.clients[1].update(rig.now);
        rig.clients[1].step();
        assert_eq!(rig.clients[1].heard(), [Note("sure", 1, 0)]);
    }
}

#[test]
fn r4_ten_megabytes_arrive_though_the_transport_takes_nothing_for_twenty_ticks() {
    let mut rig = Rig::new(1);
    rig.server.send(A, Bulk(1, None, vec![7; 10_000_000]));
    rig.server.send(A, Bulk(2, None, vec![]));
    rig.run(3);
    let unit = rig.server.add(Thing::unit());
    rig.server.wire.is_jammed = true;
    rig.run(20);
    assert_eq!(rig.clients[0].heard(), []);
    rig.server.wire.is_jammed = false;
    rig.run(20);
    assert_eq!(
        rig.clients[0].heard(),
        [
            Created(unit),
            Note("bulk", 1, 10_000_000),
            Note("bulk", 2, 0)
        ]
    );
    assert!(matches!(
        rig.server
            .endpoint
            .send(A, &Bulk(3, None, vec![0; MAX_BULK_BYTES])),
        Err(NetError::TooLarge { .. })
    ));
}

#[test]
fn r7_an_rpc_on_an_object_that_dies_in_that_tick_comes_before_the_removal_on_any_link() {
    let mut rig = Rig::new(2);
    rig.clients[1]
        .wire
        .inner
        .set_conditions(latency(100).loss(0.5));
    let unit = rig.server.add(Thing::unit());
    rig.run(60);
    rig.server
        .send(Receiver::Everyone, InOrder(1, None, vec![]));
    rig.run_losing();
    rig.server
        .send(Receiver::Everyone, InOrder(2, Some(unit), vec![]));
    rig.server.destroy(unit);
    let successor = rig.server.add(Thing::new(State::Hidden));
    assert_eq!(successor.index(), unit.index());
    rig.run(120);
    for client in &mut rig.clients {
        assert_eq!(
            client.heard(),
            [
                Created(unit),
                Note("in_order", 1, 0),
                Note("in_order", 2, 0),
                Removed(unit)
            ]
        );
    }
}

#[test]
fn an_rpc_on_a_new_ghost_follows_its_creation_at_once_or_after_its_loss() {
    for is_lost in [false, true] {
        let mut rig = Rig::new(1);
        let unit = rig.server.add(Thing::unit());
        rig.server.send(A, Sure(1, Some(unit), vec![]));
        if is_lost {
            rig.run_losing();
            rig.server.destroy(unit);
        }
        rig.run(if is_lost { 20 } else { 1 });
        assert_eq!(
            rig.clients[0].heard()[..2],
            [Created(unit), Note("sure", 1, 0)]
        );
    }
}

#[test]
fn each_guarantee_means_what_it_says_when_a_packet_is_lost() {
    let mut rig = Rig::new(1);
    for serial in 0..2 {
        rig.server.send(A, Loose(serial, None, vec![]));
        rig.server.send(A, Sure(serial, None, vec![]));
        rig.server.send(A, InOrder(serial, None, vec![]));
        if serial == 0 {
            rig.run_losing()
        } else {
            rig.run(10)
        }
    }
    let expected = [
        ("sure", 1),
        ("loose", 1),
        ("sure", 0),
        ("in_order", 0),
        ("in_order", 1),
    ];
    assert_eq!(
        rig.clients[0].heard(),
        expected.map(|(name, serial)| Note(name, serial, 0))
    );
}

#[test]
fn an_rpc_reaches_its_receivers_and_only_in_its_direction() {
    let mut rig = Rig::new(3);
    rig.server
        .send(Receiver::all_but([B]), Downward(1, None, vec![]));
    rig.server.send(A, Upward(2, None, vec![]));
    rig.clients[1].send(Receiver::Server, Upward(3, None, vec![]));
    rig.run(3);
    assert_eq!(
        Vec::from_iter(rig.clients.iter_mut().map(|client| client.heard().len())),
        [1, 0, 1]
    );
    assert_eq!(
        rig.server.world.heard,
        [(Side::Client(B), Note("upward", 3, 0))]
    );
    assert_eq!(
        rig.server.world.errors,
        [NetError::Undeclared {
            name: "upward".into()
        }]
    );

    let hidden = rig.server.add(Thing::new(State::Hidden));
    let errors = [
        rig.server
            .endpoint
            .send(tickwright::ClientId(9), &Sure::default()),
        rig.server.endpoint.send(A, &Sure(0, Some(hidden), vec![])),
        rig.server
            .endpoint
            .send(A, &tickwright::events::QuitRequested),
    ];
    assert_eq!(
        errors.map(|error| error.unwrap_err().to_string()),
        [
            "Client(ClientId(9)) is not connected",
            "the target of sure is not replicated",
            "the schema does not let this side send host.quit_requested"
        ]
    );
}

#[test]
fn an_interned_text_is_sent_in_full_only_until_it_is_known_and_the_table_may_overflow() {
    let mut rig = Rig::new(1);
    let say = |rig: &mut Rig, speaker: String| {
        rig.server.send(A, crate::game::Chat { speaker, volume: 1 })
    };
    let costs = [(); 2].map(|()| {
        let before = rig.stats(A).bytes_sent;
        say(&mut rig, "x".repeat(200));
        rig.run(5);
        rig.stats(A).bytes_sent - before
    });
    assert!(costs[0] > 200 && costs[1] < 20, "{costs:?}");

    rig.clients[0].heard();
    rig.set_links(latency(50).loss(0.3));
    let speakers = Vec::from_iter(
        (0..6000).map(|number| format!("{0:01$}", number * 7 % 1500, number % 3 * 150)),
    );
    for some in speakers.chunks(10) {
        some.iter()
            .for_each(|speaker| say(&mut rig, speaker.clone()));
        rig.run(1);
    }
    rig.run(200);
    assert!(rig.clients[0].heard() == Vec::from_iter(speakers.into_iter().map(Heard::Chat)));
}

#[test]
fn ordered_rpcs_stay_in_order_past_the_wrap_of_their_numbers_and_while_the_server_is_paused() {
    let mut rig = Rig::new(1);
    rig.set_links(latency(80).loss(0.2));
    rig.server.kernel.pause();
    for tick in 0..700 {
        (0..100).for_each(|serial| {
            rig.server
                .send(A, InOrder(tick * 100 + serial, None, vec![]))
        });
        rig.run(1);
    }
    rig.run(600);
    assert!(
        rig.clients[0]
            .heard()
            .into_iter()
            .eq((0..70_000).map(|serial| Note("in_order", serial, 0)))
    );
}

#[test]
fn a_client_paces_its_bulk_to_what_the_server_allows() {
    let mut rig = Rig::with(builder().max_messages_per_second(1000), 1);
    (0..3).for_each(|serial| {
        rig.clients[0].send(Receiver::Server, Bulk(serial, None, vec![0; 6_000_000]))
    });
    rig.run(1000);
    assert_eq!(
        rig.server.heard(),
        [0, 1, 2].map(|serial| Note("bulk", serial, 6_000_000))
    );
}

/// Steps the server without its endpoint, until `send` refuses.
fn stall(rig: &mut Rig) {
    let server = &mut rig.server;
    while (0..1000).all(|_| server.kernel.send(A, Loose::default()).is_ok()) {
        server.kernel.step(&mut server.world, TICK);
    }
}

#[test]
fn a_stalled_endpoint_makes_send_refuse_and_loses_no_connection() {
    let mut rig = Rig::new(1);
    stall(&mut rig);
    rig.run(5);
    rig.server.send(A, Sure(1, None, vec![]));
    rig.run(5);
    assert_eq!(rig.server.ending(), None);
    assert!(rig.clients[0].heard().contains(&Note("sure", 1, 0)));
}

#[test]
fn a_line_that_the_server_relays_to_everyone_reaches_each_client_once() {
    let mut rig = Rig::new(3);
    (rig.server.kernel).on(|cx, line: &InOrder| cx.send(Receiver::Everyone, line.clone()).unwrap());
    rig.clients[0].send(Receiver::Server, InOrder(1, None, vec![]));
    rig.run(10);
    for host in rig.clients.iter_mut().chain([&mut rig.server]) {
        assert_eq!(host.heard(), [Note("in_order", 1, 0)]);
    }
}

#[test]
fn events_that_the_kernel_had_no_room_for_end_the_connection_rather_than_leave_a_gap() {
    let mut rig = Rig::new(1);
    stall(&mut rig);
    let mut lane = rig.server.kernel.lane("unrefusable").unwrap();
    (lane.push(tickwright::Sent::to(A, Sure::default()))).unwrap();
    let report = rig.server.kernel.step(&mut rig.server.world, TICK);
    assert_eq!((report.counts.events_unsent, report.faults.len()), (1, 1));
    rig.run(5);
    assert!(
        rig.server
            .ending()
            .unwrap()
            .to_string()
            .contains("more events than could wait")
    );
}
