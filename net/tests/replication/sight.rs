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
            rig.server.kernel.destroy_object(&rig.server.world, unit);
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

/// Sends everybody an RPC on it, and destroys it between two steps.
fn call_on_and_destroy(rig: &mut Rig, object: ObjectId) {
    (rig.server).send(Receiver::Everyone, Sure(1, Some(object), vec![]));
    rig.server.kernel.destroy_object(&rig.server.world, object);
}

/// With two clients that have heard all about it.
fn rig_with(thing: Thing) -> (Rig, ObjectId) {
    let mut rig = Rig::new(2);
    let object = rig.server.add(thing);
    rig.run(10);
    (rig.clients.iter_mut()).for_each(|client| drop(client.heard()));
    (rig, object)
}

fn heard_by_both(rig: &mut Rig) -> [Vec<Heard>; 2] {
    rig.run(10);
    [0, 1].map(|client| rig.clients[client].heard())
}

#[test]
fn an_object_that_is_handed_over_and_destroyed_between_steps_ends_at_its_new_owner() {
    for before in [private_to_a(), Thing::unit()] {
        let (mut rig, bag) = rig_with(before);
        let told = [0, 1].map(|client| watch(&mut rig.clients[client]));
        let thing = set(&mut rig, bag, 1);
        thing.owner = Some(B);
        thing.is_private = true;
        call_on_and_destroy(&mut rig, bag);
        let [old, new] = heard_by_both(&mut rig);
        let ending = [Heard::Note("sure", 1, 0), Heard::Removed(bag)];
        assert!(old.ends_with(&ending[1..]) && !old.contains(&ending[0]));
        assert!(new.ends_with(&ending), "{new:?}");
        assert_eq!(told.each_ref().map(states), [[(0.0, 0)], [(1.0, 1)]]);
        assert_eq!(rig.server.world.errors, []);
    }
}

/// What a host may do with the record of an object that it has destroyed.
const CLEARINGS: [fn(&mut Host, ObjectId); 5] = [
    |server, object| server.world.things.get_mut(&object).unwrap().is_private = false,
    |server, object| _ = server.world.things.remove(&object),
    |server, object| _ = server.world.things.insert(object, Thing::unit()),
    // A record whose owner is a plain `ClientId` is cleared to the first client's.
    |server, object| _ = server.world.things.insert(object, private_to_a()),
    |server, object| {
        assert_eq!(
            server.add(Thing::new(State::Hidden)).index(),
            object.index()
        )
    },
];

#[test]
fn only_its_last_owner_hears_a_private_objects_end_whatever_becomes_of_its_record() {
    for clear_record in CLEARINGS {
        for is_new in [false, true] {
            let mut rig = Rig::new(2);
            let told = [0, 1].map(|client| watch(&mut rig.clients[client]));
            let bag = rig.server.add(private_to_a());
            if !is_new {
                heard_by_both(&mut rig);
                states(&told[0]);
            }
            set(&mut rig, bag, 1).owner = Some(B);
            call_on_and_destroy(&mut rig, bag);
            clear_record(&mut rig.server, bag);
            let [old, new] = heard_by_both(&mut rig);
            let life = [
                Heard::Created(bag),
                Heard::Note("sure", 1, 0),
                Heard::Removed(bag),
            ];
            assert_eq!(new, life);
            assert_eq!(states(&told[1]), [(1.0, 1)]);
            assert_eq!(old.last(), (!is_new).then_some(&life[2]));
            assert!(!old.contains(&life[1]));
            assert!(!states(&told[0]).contains(&(1.0, 1)));
            assert_eq!(rig.server.world.errors, []);
        }
    }
}

#[test]
fn a_private_object_whose_record_goes_first_needs_it_for_its_rpc_only_if_it_was_marked() {
    for is_marked in [false, true] {
        let (mut rig, bag) = rig_with(private_to_a());
        if is_marked {
            set(&mut rig, bag, 1).owner = Some(B);
        }
        rig.server.world.things.remove(&bag);
        call_on_and_destroy(&mut rig, bag);
        let heard = heard_by_both(&mut rig);
        let errors = &rig.server.world.errors[..];
        if is_marked {
            assert_eq!(heard, [vec![Heard::Removed(bag)], vec![]]);
            assert!(matches!(errors, [NetError::NoGhost { .. }]), "{errors:?}");
        } else {
            let owners = vec![Heard::Note("sure", 1, 0), Heard::Removed(bag)];
            assert_eq!(heard, [owners, vec![]]);
            assert_eq!(errors, []);
        }
    }
}

#[test]
fn an_rpc_on_an_object_that_ends_undescribed_after_a_load_does_not_go_to_its_namesakes_watchers() {
    let mut rig = Rig::new(2);
    let snapshot = rig.server.kernel.snapshot(&rig.server.world).unwrap();
    let namesake = rig.server.add(Thing::unit());
    heard_by_both(&mut rig);
    (rig.server.kernel.restore(&mut rig.server.world, &snapshot)).unwrap();
    let hidden = rig.server.add(Thing::new(State::Hidden));
    assert_eq!(hidden, namesake);
    call_on_and_destroy(&mut rig, hidden);
    for heard in heard_by_both(&mut rig) {
        assert_eq!(heard.last(), Some(&Heard::Removed(namesake)));
        assert!(!heard.contains(&Heard::Note("sure", 1, 0)));
    }
    assert!(matches!(
        rig.server.world.errors[..],
        [NetError::NoGhost { .. }]
    ));
}

#[test]
fn the_end_of_the_steps_that_an_endpoint_takes_as_one_decides_for_the_living_and_the_dead_alike() {
    for is_destroyed in [false, true] {
        let (mut rig, unit) = rig_with(Thing::at([0.0; 2]));
        let [near, far] = [0.0, 500.0].map(|units| Focus::at([units; 2], [10.0; 2]));
        rig.server.send(A, near);
        heard_by_both(&mut rig);
        for _ in 0..4 {
            rig.server.send(A, near);
            rig.server.step();
        }
        (rig.server).send(Receiver::Everyone, Sure(1, Some(unit), vec![]));
        if is_destroyed {
            rig.server.destroy(unit);
        }
        rig.server.step();
        rig.server.send(A, far);
        rig.server.send(B, near);
        let [left, came] = heard_by_both(&mut rig);
        assert_eq!(left, [Heard::Removed(unit)]);
        assert_eq!(came[..2], [Heard::Created(unit), Heard::Note("sure", 1, 0)]);
    }
}

#[test]
fn a_private_object_that_loses_its_privacy_and_ends_just_after_a_load_is_shown_to_nobody_else() {
    let (mut rig, bag) = rig_with(private_to_a());
    let snapshot = rig.server.kernel.snapshot(&rig.server.world).unwrap();
    (rig.server.kernel.restore(&mut rig.server.world, &snapshot)).unwrap();
    set(&mut rig, bag, 1);
    call_on_and_destroy(&mut rig, bag);
    let record = rig.server.world.things.get_mut(&bag).unwrap();
    record.owner = None;
    record.is_private = false;
    assert_eq!(heard_by_both(&mut rig)[1], []);
}
