//! A client learns only what it may see.

use std::sync::mpsc;

use tickwright::{DirtyMask, ObjectId, Receiver};
use tickwright_net::{Focus, GhostCreated, GhostRemoved, GhostUpdated, NetError, PeerId};

use crate::game::*;
use crate::rig::*;

/// Has the client write down the `x` and the secret of each state that its listeners hear.
fn watch(client: &mut Host) -> mpsc::Receiver<(f32, i32)> {
    let (tell, told) = mpsc::channel();
    let note = move |unit: &Unit| tell.send((unit.x, unit.secret)).unwrap();
    let [created, updated, removed] = [(); 3].map(|()| note.clone());
    (client.kernel).on(move |_, ghost: &GhostCreated<Unit>| created(&ghost.state));
    (client.kernel).on(move |_, ghost: &GhostUpdated<Unit>| updated(&ghost.state));
    (client.kernel).on(move |_, ghost: &GhostRemoved<Unit>| removed(&ghost.state));
    told
}

fn states(told: &mpsc::Receiver<(f32, i32)>) -> Vec<(f32, i32)> {
    let mut states = Vec::from_iter(told.try_iter());
    states.dedup();
    states
}

fn set(rig: &mut Rig, object: ObjectId, number: i32) -> &mut Thing {
    let thing = rig.server.edit(object, DirtyMask::ALL);
    (thing.as_unit().x, thing.as_unit().secret) = (number as f32, number);
    thing
}

fn private_to_a() -> Thing {
    Thing {
        owner: Some(A),
        is_private: true,
        ..Thing::unit()
    }
}

#[test]
fn the_old_owner_of_a_private_object_gets_no_later_state_though_an_rpc_is_in_flight() {
    for is_lost in [false, true] {
        let mut rig = Rig::new(2);
        rig.set_links(latency(60));
        let (told, bag) = (watch(&mut rig.clients[0]), rig.server.add(private_to_a()));
        rig.run(20);
        set(&mut rig, bag, 1);
        rig.server.send(A, InOrder(1, Some(bag), vec![]));
        match is_lost {
            true => rig.run_losing(),
            false => rig.run(1),
        }
        for number in 2..60 {
            set(&mut rig, bag, number).owner = Some(B);
            rig.run(1);
        }
        assert_eq!(states(&told), [(0.0, 0), (1.0, 1)]);
        assert!(rig.clients[0].unit(bag).is_none() && rig.clients[1].unit(bag).is_some());
    }
}

#[test]
fn a_new_object_that_leaves_scope_shows_no_later_state_while_acknowledgements_are_lost() {
    let mut rig = Rig::new(1);
    let told = watch(&mut rig.clients[0]);
    rig.server.send(A, Focus::at([0.0; 2], [10.0; 2]));
    rig.clients[0].wire.cut.insert(PeerId(0));
    let unit = rig.server.add(Thing::at([0.0; 2]));
    rig.server.send(A, Sure(1, Some(unit), vec![]));
    rig.run(1);
    for number in 1..100 {
        set(&mut rig, unit, number).position = Some([500.0, 0.0]);
        rig.run(1);
    }
    assert_eq!(states(&told), [(0.0, 0)]);
    assert!(rig.clients[0].unit(unit).is_none());
}

#[test]
fn a_step_that_moves_the_focus_away_shows_nothing_of_itself() {
    for is_destroyed in [false, true] {
        let mut rig = Rig::new(1);
        let (told, unit) = (
            watch(&mut rig.clients[0]),
            rig.server.add(Thing::at([0.0; 2])),
        );
        rig.server.send(A, Focus::at([0.0; 2], [10.0; 2]));
        rig.run(10);
        set(&mut rig, unit, 1);
        rig.run_losing();
        set(&mut rig, unit, 2);
        rig.server.send(A, InOrder(1, Some(unit), vec![]));
        rig.server.send(A, Focus::at([500.0; 2], [10.0; 2]));
        if is_destroyed {
            rig.server.kernel.destroy_object(unit);
        }
        rig.run(20);
        assert_eq!(states(&told), [(0.0, 0), (1.0, 0)]);
    }
}

#[test]
fn no_rule_shows_a_private_object_to_anybody_but_its_owner() {
    let mut rig = Rig::with(builder().scope_rule(|_| true), 2);
    let bag = rig.server.add(private_to_a());
    rig.server
        .send(Receiver::Everyone, Sure(1, Some(bag), vec![]));
    rig.join(builder());
    rig.run(10);
    let seen = rig.clients.iter().map(|client| client.unit(bag).is_some());
    assert_eq!(Vec::from_iter(seen), [true, false, false]);
    assert_eq!(rig.clients[1].heard(), []);
}

#[test]
fn no_focus_is_near_a_position_that_is_not_finite() {
    for bad in [f32::NAN, f32::INFINITY, f32::NEG_INFINITY] {
        let mut rig = Rig::new(4);
        let lost = rig.server.add(Thing::at([0.0, bad]));
        let (strays, stays) = (
            rig.server.add(Thing::at([1.0; 2])),
            rig.server.add(Thing::at([0.0; 2])),
        );
        let foci = [
            Focus::at([0.0; 2], [10.0; 2]),
            Focus::everywhere(),
            Focus::on(strays, [10.0; 2]),
            Focus::at([bad, 0.0], [f32::MAX; 2]),
        ];
        for (client, focus) in (0..).zip(foci) {
            rig.server.send(tickwright::ClientId(client), focus);
        }
        rig.run(5);
        rig.server.edit(strays, DirtyMask::ALL).position = Some([bad; 2]);
        rig.run(5);
        let seen = (rig.clients.iter())
            .map(|client| [lost, strays, stays].map(|object| client.unit(object).is_some()));
        let only_one = [false, false, true];
        assert_eq!(
            Vec::from_iter(seen),
            [only_one, only_one, only_one, [false; 3]]
        );
    }
}

#[test]
fn a_record_that_is_cleared_after_its_object_ends_shows_nobody_anything() {
    let mut rig = Rig::new(2);
    let bag = rig.server.add(private_to_a());
    rig.run(10);
    rig.clients[0].heard();
    set(&mut rig, bag, 1);
    rig.server
        .send(Receiver::Everyone, Sure(1, Some(bag), vec![]));
    rig.server.kernel.destroy_object(bag);
    rig.server.world.things.insert(bag, Thing::unit());
    rig.run(10);
    assert_eq!(
        rig.clients[0].heard(),
        [Heard::Note("sure", 1, 0), Heard::Removed(bag)]
    );
    assert_eq!(rig.clients[1].heard(), []);
}

#[test]
fn an_object_that_is_hidden_and_destroyed_between_steps_tells_its_old_watchers_nothing() {
    for before in [private_to_a(), Thing::unit()] {
        let mut rig = Rig::new(2);
        let bag = rig.server.add(before);
        rig.run(10);
        rig.clients[0].heard();
        let thing = set(&mut rig, bag, 1);
        (thing.owner, thing.is_private) = (Some(B), true);
        rig.server
            .send(Receiver::Everyone, Sure(1, Some(bag), vec![]));
        rig.server.kernel.destroy_object(bag);
        rig.run(10);
        assert_eq!(rig.clients[0].heard(), [Heard::Removed(bag)]);
        assert!(matches!(
            rig.server.world.errors[..],
            [NetError::NoGhost { .. }]
        ));
    }
}
