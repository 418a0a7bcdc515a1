//! An object that is withdrawn, changes its class, or meets a load shows nothing more and loses nothing.

use tickwright::{DirtyMask, ObjectId, Receiver, Snapshot};
use tickwright_net::{Disconnect, Focus, GhostRemoved};

use crate::game::Heard::*;
use crate::game::*;
use crate::rig::*;

fn snapshot(rig: &mut Rig) -> Snapshot {
    rig.server.kernel.snapshot(&rig.server.world).unwrap()
}

/// To a state with no objects.
fn roll_back(rig: &mut Rig, empty: &Snapshot) {
    (rig.server.kernel.restore(&mut rig.server.world, empty)).unwrap();
    rig.server.world.things.clear();
}

fn add_and_settle(rig: &mut Rig, thing: Thing) -> ObjectId {
    let object = rig.server.add(thing);
    rig.run(10);
    rig.clients[0].heard();
    object
}

#[test]
fn an_rpc_on_an_object_that_is_withdrawn_in_the_same_step_reaches_nobody() {
    let mut rig = Rig::new(1);
    let spy = add_and_settle(&mut rig, Thing::unit());
    rig.server.edit(spy, DirtyMask::ALL).state = State::Hidden;
    rig.server.send(A, InOrder(1, Some(spy), vec![]));
    rig.run(10);
    assert_eq!(rig.clients[0].heard(), [Removed(spy)]);
}

#[test]
fn a_ghost_that_changes_its_class_is_removed_with_its_last_state() {
    let (mut rig, (tell, told)) = (Rig::new(1), std::sync::mpsc::channel());
    (rig.clients[0].kernel)
        .on(move |_, it: &GhostRemoved<Unit>| tell.send(it.state.health).unwrap());
    let unit = add_and_settle(&mut rig, Thing::unit());
    rig.server.edit(unit, Unit::HEALTH_MASK).as_unit().health = 7;
    rig.run_losing();
    rig.server.edit(unit, DirtyMask::ALL).state = State::Flag(Flag(1));
    rig.run(20);
    assert_eq!(told.try_recv(), Ok(7));
    assert!(rig.clients[0].heard().contains(&Created(unit)));
}

#[test]
fn a_connection_that_is_closing_still_follows_its_focus() {
    let mut rig = Rig::new(1);
    rig.server.send(A, Focus::at([0.0; 2], [10.0; 2]));
    let unit = add_and_settle(&mut rig, Thing::at([0.0; 2]));
    // It is not acknowledged, so the connection lingers.
    rig.clients[0].wire.is_jammed = true;
    rig.server.send(A, InOrder(1, None, vec![]));
    rig.server.send(A, Disconnect("go".into()));
    rig.server.send(A, Focus::at([900.0; 2], [10.0; 2]));
    rig.run(3);
    assert_eq!(rig.clients[0].unit(unit), None);
    assert_eq!(rig.clients[0].ending(), None);
}

#[test]
fn an_rpc_that_waits_for_a_slow_endpoint_outlasts_a_rollback_of_its_object() {
    let mut rig = Rig::new(1);
    let empty = snapshot(&mut rig);
    for serial in 0..6 {
        let unit = rig.server.add(Thing::unit());
        rig.server.send(A, InOrder(serial, Some(unit), vec![]));
        rig.server.step();
    }
    roll_back(&mut rig, &empty);
    rig.run(10);
    assert!(rig.clients[0].heard().contains(&Note("in_order", 5, 0)));
}

#[test]
fn an_rpc_on_an_id_that_a_rollback_has_given_to_another_object_is_only_dropped() {
    let mut rig = Rig::new(1);
    let (empty, own) = (
        snapshot(&mut rig),
        Thing {
            owner: Some(A),
            ..Thing::unit()
        },
    );
    let object = add_and_settle(&mut rig, own);
    roll_back(&mut rig, &empty);
    rig.run(10);
    assert_eq!(add_and_settle(&mut rig, Thing::unit()), object);
    rig.clients[0].send(Receiver::Server, Upward(1, Some(object), vec![]));
    rig.run(10);
    assert_eq!((rig.server.heard(), rig.stats(A).rpcs_dropped), (vec![], 1));
}
