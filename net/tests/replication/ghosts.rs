//! State on its way to the clients.

use std::time::Duration;

use tickwright::{DirtyMask, Receiver, Side};
use tickwright_net::{GhostUpdated, MAX_LARGE_BYTES, NetError, SendRate};

use crate::game::Heard::*;
use crate::game::*;
use crate::rig::*;

#[test]
fn r1_a_change_reaches_an_old_client_and_one_that_joins_before_it_is_sent() {
    let mut rig = Rig::new(1);
    let unit = rig.server.add(Thing::unit());
    rig.run(5);
    rig.join(builder());
    rig.clients[1].update(rig.now);
    rig.server.edit(unit, Unit::HEALTH_MASK).as_unit().health = 7;
    rig.run(2);
    assert!(
        rig.clients
            .iter()
            .all(|client| client.unit(unit).unwrap().health == 7)
    );
}

#[test]
fn r2_a_lost_part_is_sent_again_unless_a_later_packet_had_it() {
    let mut rig = Rig::new(1);
    let unit = rig.server.add(Thing::unit());
    rig.run(5);
    rig.clients[0].heard();
    let edited = rig
        .server
        .edit(unit, Unit::X_MASK | Unit::HEALTH_MASK)
        .as_unit();
    (edited.x, edited.health) = (2.0, 1);
    rig.run_losing();
    let edited = rig
        .server
        .edit(unit, Unit::Y_MASK | Unit::HEALTH_MASK)
        .as_unit();
    (edited.y, edited.health) = (5.0, 2);
    rig.run(20);
    let seen = rig.clients[0].unit(unit).unwrap();
    assert_eq!((seen.x, seen.y, seen.health), (2.0, 5.0, 2));
    assert_eq!(
        rig.clients[0].heard(),
        [
            Updated(unit, Unit::Y_MASK | Unit::HEALTH_MASK),
            Updated(unit, Unit::X_MASK)
        ]
    );
}

#[test]
fn the_loss_of_the_last_packet_is_found_with_no_other_to_follow_it() {
    let mut rig = Rig::new(1);
    let unit = rig.server.add(Thing::unit());
    rig.run_losing();
    rig.run(12);
    assert_eq!(
        (rig.clients[0].heard(), rig.stats(A).packets_lost),
        (vec![Created(unit)], 1)
    );
}

#[test]
fn r6_a_reference_resolves_once_when_its_target_arrives() {
    let mut rig = Rig::new(1);
    let (holder, target) = (
        rig.server.add(Thing::unit()),
        rig.server.add(Thing::new(State::Hidden)),
    );
    rig.server
        .edit(holder, Unit::FRIENDS_MASK)
        .as_unit()
        .friends = [target; 2];
    for health in 1..=3 {
        rig.server.edit(holder, Unit::HEALTH_MASK).as_unit().health = health;
        rig.run(1);
    }
    rig.clients[0].heard();
    *rig.server.edit(target, DirtyMask::ALL) = Thing::unit();
    rig.run(10);
    assert_eq!(
        rig.clients[0].heard(),
        [Created(target), Resolved(holder, target)]
    );
    assert_eq!(rig.clients[0].unit(holder).unwrap().friends[0], target);

    rig.server.edit(target, DirtyMask::ALL).state = State::Hidden;
    rig.server
        .edit(holder, Unit::FRIENDS_MASK)
        .as_unit()
        .friends = Default::default();
    rig.run(5);
    *rig.server.edit(target, DirtyMask::ALL) = Thing::unit();
    rig.run(5);
    assert_eq!(rig.clients[0].heard().last(), Some(&Created(target)));
}

#[test]
fn initial_fields_go_only_with_a_creation_and_an_owners_follow_the_owner() {
    let mut rig = Rig::new(2);
    let state = State::Unit(Unit {
        name: "old".into(),
        secret: -5,
        unsent: 9,
        ..Unit::default()
    });
    let unit = rig.server.add(Thing {
        owner: Some(A),
        ..Thing::new(state)
    });
    rig.run(5);
    let edited = rig.server.edit(unit, DirtyMask::ALL).as_unit();
    (edited.name, edited.secret) = ("new".into(), -6);
    rig.join(builder());
    rig.run(5);
    let seen = |rig: &Rig| {
        Vec::from_iter(
            rig.clients
                .iter()
                .map(|client| client.unit(unit).unwrap())
                .map(|unit| format!("{} {} {}", unit.name, unit.secret, unit.unsent)),
        )
    };
    assert_eq!(seen(&rig), ["old -6 0", "old 0 0", "new 0 0"]);
    assert_eq!(rig.clients[1].heard(), [Created(unit)]);

    rig.server.edit(unit, Unit::X_MASK).owner = Some(B);
    rig.run_losing();
    rig.run(15);
    assert_eq!(seen(&rig), ["new 0 0", "new -6 0", "new 0 0"]);
}

#[test]
fn a_new_ghost_moves_before_its_creation_is_acknowledged() {
    let mut rig = Rig::new(1);
    rig.set_links(latency(160));
    let unit = rig.server.add(Thing::unit());
    for tick in 1..=15 {
        rig.server.edit(unit, Unit::HEALTH_MASK).as_unit().health = tick;
        rig.run(1);
    }
    assert_eq!(rig.clients[0].unit(unit).unwrap().health, 5);
}

#[test]
fn an_idle_world_and_marks_that_change_nothing_send_only_a_header_a_second() {
    let mut rig = Rig::new(1);
    let units = [(); 500].map(|()| rig.server.add(Thing::unit()));
    rig.run(60);
    let before = rig.stats(A);
    for _ in 0..625 {
        rig.server.edit(units[0], DirtyMask::ALL).as_unit().y += 0.0001;
        rig.run(1);
    }
    let after = rig.stats(A);
    assert!(
        after.packets_sent - before.packets_sent <= 10
            && after.bytes_sent - before.bytes_sent < 100
    );
}

#[test]
fn a_connection_holds_65536_ghosts_and_beyond_that_there_is_an_error_until_some_leave() {
    let mut rig = Rig::with(builder().send_rate(SendRate::UNLIMITED), 1);
    let flags = Vec::from_iter(
        (0..65_537).map(|number| rig.server.add(Thing::new(State::Flag(Flag(number))))),
    );
    rig.run(30);
    assert_eq!(rig.clients[0].world.ghosts.len(), 65_536);
    assert_eq!(
        rig.server.world.errors,
        [NetError::TooManyGhosts {
            peer: A.into(),
            limit: 65_536
        }]
    );
    rig.server.destroy(flags[0]);
    rig.run(80);
    assert_eq!(
        rig.clients[0].endpoint.ghost(Side::Server, flags[65_536]),
        Some(&Flag(65_536))
    );
}

#[test]
fn an_id_is_not_reused_before_its_removal_is_acknowledged() {
    let mut rig = Rig::seeded(builder(), 1);
    rig.join(builder().max_ghosts(1));
    let first = rig.server.add(Thing::unit());
    rig.run(8);
    rig.clients[0].heard();
    rig.server.destroy(first);
    let second = rig.server.add(Thing::unit());
    rig.run_losing();
    assert_eq!(rig.stats(A).ghosts_sent, 1);
    rig.run(80);
    assert_eq!(rig.clients[0].heard(), [Removed(first), Created(second)]);
}

#[test]
fn what_is_out_of_range_or_too_large_is_an_error_and_harms_nothing_else() {
    let mut rig = Rig::new(1);
    let unit = rig.server.add(Thing::unit());
    rig.run(5);
    for len_bytes in [MAX_LARGE_BYTES, 2 * MAX_LARGE_BYTES] {
        let edited = rig.server.edit(unit, DirtyMask::ALL).as_unit();
        (edited.health, edited.story) = (255, "x".repeat(len_bytes));
        rig.run(2);
    }
    let seen = rig.clients[0].unit(unit).unwrap();
    assert_eq!(
        (seen.health, seen.story.len(), rig.server.endpoint.errors()),
        (200, 0, 4)
    );
    let errors = Vec::from_iter(rig.server.world.errors.iter().map(NetError::to_string));
    assert_eq!(
        errors,
        [
            "unit takes 2097156 bytes, and the limit is 2097152",
            "a number in unit is outside its range, and was clamped"
        ]
    );
}

#[test]
fn a_client_sends_ghosts_of_its_own_but_only_of_classes_that_go_that_way() {
    let mut rig = Rig::new(1);
    let flag = rig.clients[0].add(Thing {
        position: Some([1e9, 0.0]),
        ..Thing::new(State::Flag(Flag(3)))
    });
    rig.clients[0].add(Thing::unit());
    rig.run(4);
    assert_eq!(
        Vec::from_iter(rig.server.endpoint.ghosts::<Flag>(A)),
        [(flag, &Flag(3))]
    );
    assert_eq!(rig.server.world.ghosts.len(), 1);
    assert_eq!(
        rig.clients[0].world.errors,
        [NetError::Undeclared {
            name: "unit".into()
        }]
    );
}

#[test]
fn a_stalled_endpoint_holds_up_no_step_and_then_catches_up() {
    let mut rig = Rig::new(1);
    let (kept, gone) = (rig.server.add(Thing::unit()), rig.server.add(Thing::unit()));
    rig.run(5);
    for serial in 0..100 {
        rig.server.edit(kept, Unit::HEALTH_MASK).as_unit().health = serial as u8;
        rig.server
            .send(Receiver::Everyone, InOrder(serial, None, vec![]));
        rig.server.step();
    }
    rig.server.destroy(gone);
    let new = rig.server.add(Thing::unit());
    rig.run(10);
    let client = &mut rig.clients[0];
    assert_eq!(
        (
            client.unit(kept).unwrap().health,
            client.unit(gone).is_some(),
            client.unit(new).is_some()
        ),
        (99, false, true)
    );
    assert!(
        client
            .heard()
            .into_iter()
            .filter(|heard| matches!(heard, Note(..)))
            .eq((0..100).map(|serial| Note("in_order", serial, 0)))
    );
}

#[test]
fn a_step_behind_too_many_changes_waits_with_its_events_for_a_flush_or_the_next() {
    for (others, flushes, waits) in [(9, false, false), (10, false, true), (10, true, false)] {
        let mut rig = Rig::with(builder().max_changes_behind(10), 1);
        let unit = rig.server.add(Thing::unit());
        rig.run(5);
        (0..others).for_each(|_| _ = rig.server.add(Thing::at([0.0; 2])));
        let step = |server: &mut Host, serial: u8| {
            server.edit(unit, Unit::HEALTH_MASK).as_unit().health = serial;
            server.send(Receiver::Everyone, InOrder(serial.into(), None, vec![]));
            server.step();
        };
        // Its health, and how many events came.
        let deliver = |rig: &mut Rig| {
            rig.now += Duration::from_millis(50);
            rig.server.update(rig.now);
            let client = &mut rig.clients[0];
            client.update(rig.now);
            client.step();
            let notes = client
                .heard()
                .into_iter()
                .filter(|heard| matches!(heard, Note(..)));
            (client.unit(unit).unwrap().health, notes.count())
        };
        (1..=2).for_each(|serial| step(&mut rig.server, serial));
        if flushes {
            rig.server.kernel.flush_tap(&rig.server.world);
        }
        assert_eq!(deliver(&mut rig), if waits { (1, 1) } else { (2, 2) });
        step(&mut rig.server, 3);
        assert_eq!(deliver(&mut rig), (3, if waits { 2 } else { 1 }));
    }
}

#[test]
fn a_rollback_brings_the_clients_back_too() {
    let mut rig = Rig::new(1);
    let old = rig.server.add(Thing::unit());
    rig.run(5);
    let (snapshot, things) = (
        rig.server.kernel.snapshot(&rig.server.world).unwrap(),
        rig.server.world.things.clone(),
    );
    rig.server.destroy(old);
    let new = [(); 2].map(|()| rig.server.add(Thing::unit()));
    rig.run(1);
    rig.server
        .kernel
        .restore(&mut rig.server.world, &snapshot)
        .unwrap();
    rig.server.world.things = things;
    rig.run(10);
    assert_eq!(
        [old, new[0], new[1]].map(|object| rig.clients[0].unit(object).is_some()),
        [true, false, false]
    );
}

#[test]
fn a_checkpoint_brings_the_clients_back_though_a_handle_comes_again() {
    let mut rig = Rig::new(1);
    let old = rig.server.add(Thing::unit());
    rig.run(5);
    let then = rig.server.kernel.checkpoint(&mut rig.server.world).unwrap();
    let things = rig.server.world.things.clone();
    let new = [(); 2].map(|()| rig.server.add(Thing::unit()));
    rig.server.destroy(old);
    rig.run(5);
    (rig.server.kernel.roll_back(&mut rig.server.world, then)).unwrap();
    rig.server.world.things = things;
    let mut healthy = Thing::unit();
    healthy.as_unit().health = 77;
    assert_eq!(rig.server.add(healthy), new[0]);
    rig.run(10);
    assert_eq!(
        [old, new[0], new[1]].map(|object| rig.clients[0].unit(object).map(|unit| unit.health)),
        [Some(0), Some(77), None]
    );
}

#[test]
fn a_panic_in_one_description_is_a_fault_and_the_other_objects_still_go() {
    let mut rig = Rig::new(1);
    rig.server.kernel.create_object().unwrap();
    let sound = rig.server.add(Thing::unit());
    let faults = rig.server.kernel.step(&mut rig.server.world, TICK).faults;
    assert_eq!(faults[0].culprit, tickwright::Culprit::Tap);
    rig.run(2);
    assert_eq!(rig.clients[0].heard(), [Created(sound)]);
}

#[test]
fn a_clients_recording_replays_its_ghosts() {
    let (mut rig, folder) = (Rig::new(1), tempfile::tempdir().unwrap());
    let (path, client) = (folder.path().join("journal"), &mut rig.clients[0]);
    client
        .kernel
        .record(&client.world, &path, Default::default())
        .unwrap();
    let unit = rig.server.add(Thing {
        owner: Some(A),
        ..Thing::unit()
    });
    rig.run(5);
    let edited = rig.server.edit(unit, DirtyMask::ALL).as_unit();
    (edited.secret, edited.y, edited.story) = (4, 1.3, "é".into());
    rig.run(5);
    let client = &mut rig.clients[0];
    client.kernel.stop_recording(&client.world).unwrap();

    let mut replay = tickwright::Replay::open(&path).unwrap();
    let (mut kernel, mut world) = (replay.builder().build().unwrap(), World::default());
    listen(&mut kernel);
    replay.run(&mut kernel, &mut world).unwrap();
    assert_eq!(
        (&world.ghosts, world.ghosts.len()),
        (&client.world.ghosts, 1)
    );
    assert_eq!(
        <GhostUpdated<Unit> as tickwright::Event>::NAME,
        "ghost.unit.updated"
    );
}

#[test]
fn an_id_stays_taken_while_the_removal_of_a_ghost_that_was_never_sent_is_in_flight() {
    let mut rig = Rig::with(builder().send_rate(SendRate::new(64, 8000)), 1);
    rig.set_links(latency(100));
    for _ in 0..20 {
        let mut unit = Thing::unit();
        unit.as_unit().story = "s".repeat(300);
        rig.server.add(unit);
    }
    let shy = rig.server.add(Thing {
        priority: 1.0 / 64.0,
        ..Thing::unit()
    });
    rig.run(1);
    rig.server.send(A, Loose(1, Some(shy), vec![]));
    rig.server.step();
    rig.server.edit(shy, DirtyMask::ALL).is_private = true;
    rig.run(1);
    while rig.stats(A).ghosts_pending > 0 {
        rig.run(1);
    }
    for is_private in [false, true] {
        rig.server.edit(shy, DirtyMask::ALL).is_private = is_private;
        rig.run(1);
    }
    rig.run(60);
    assert_eq!(
        (rig.stats(A).ghosts_sent, rig.clients[0].world.ghosts.len()),
        (20, 20)
    );
}

#[test]
fn setting_the_send_rate_again_and_again_gains_no_bytes() {
    let rate = SendRate::new(10, 10_000);
    let mut rig = Rig::with(builder().send_rate(rate), 1);
    let units = Vec::from_iter((0..500).map(|_| rig.server.add(Thing::unit())));
    for tick in 0..125 {
        units
            .iter()
            .for_each(|&unit| rig.server.edit(unit, Unit::X_MASK).as_unit().x = tick as f32);
        rig.server.send(A, rate);
        rig.run(1);
    }
    assert!(
        (15_000..24_000).contains(&rig.stats(A).bytes_sent),
        "{:?}",
        rig.stats(A)
    );
}
