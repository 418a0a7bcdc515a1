//! Who sees what, and who comes first when the budget is short.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use tickwright::{ClientId, DirtyMask, ObjectId, Receiver, Rng};
use tickwright_net::{Focus, Rescope, SendRate};

use crate::game::Heard::*;
use crate::game::*;
use crate::rig::*;

const REACH: [f32; 2] = [32.0; 2];

#[test]
fn r5_a_client_hears_nothing_of_an_object_that_lives_and_dies_outside_its_scope() {
    let mut rig = Rig::new(2);
    rig.server.send(A, Focus::at([500.0, 0.0], REACH));
    rig.server.send(B, Focus::at([0.0, 0.0], REACH));
    let before = rig.stats(B).packets_sent;
    let unit = rig.server.add(Thing::at([500.0, 0.0]));
    rig.run(5);
    rig.server.edit(unit, Unit::X_MASK).as_unit().x = 1.0;
    rig.server
        .send(Receiver::Everyone, Sure(0, Some(unit), vec![]));
    rig.run(5);
    rig.server.destroy(unit);
    rig.run(5);
    assert_eq!(
        rig.clients[0].heard(),
        [
            Created(unit),
            Updated(unit, Unit::X_MASK),
            Note("sure", 0, 0),
            Removed(unit)
        ]
    );
    assert_eq!(
        (rig.clients[1].heard(), rig.stats(B).packets_sent),
        (vec![], before)
    );
}

#[test]
fn r8_an_object_that_never_changes_leaves_when_the_viewer_does_and_not_at_the_first_step() {
    let mut rig = Rig::new(1);
    let (still, viewer) = (
        rig.server.add(Thing::at([-20.0, 0.0])),
        rig.server.add(Thing::at([0.0, 0.0])),
    );
    // Enough of them that cells are visited, and not all objects.
    (0..50).for_each(|_| _ = rig.server.add(Thing::at([0.0, 9999.0])));
    rig.server.send(A, Focus::on(viewer, REACH));
    let mut is_seen_from = |x: f32| {
        rig.server.edit(viewer, Unit::X_MASK).position = Some([x, 0.0]);
        rig.run(5);
        rig.clients[0].unit(still).is_some()
    };
    assert_eq!(
        [0.0, 20.0, 40.0, 20.0, 10.0].map(&mut is_seen_from),
        [true, true, false, false, true]
    );
}

#[test]
fn unplaced_and_owned_objects_are_always_in_scope_and_private_ones_only_the_owners() {
    let mut rig = Rig::new(2);
    let everywhere = rig.server.add(Thing::unit());
    let owned = rig.server.add(Thing {
        owner: Some(A),
        ..Thing::at([f32::MIN, f32::MAX])
    });
    let private = rig.server.add(Thing {
        owner: Some(B),
        is_private: true,
        ..Thing::unit()
    });
    let seen =
        |rig: &Rig| {
            Vec::from_iter(rig.clients.iter().map(|client| {
                [everywhere, owned, private].map(|object| client.unit(object).is_some())
            }))
        };
    rig.run(3);
    assert_eq!(seen(&rig), [[true, true, false], [true, false, true]]);
    rig.server.send(Receiver::Everyone, Focus::everywhere());
    rig.run(3);
    assert_eq!(seen(&rig), [[true, true, false], [true, true, true]]);
}

#[test]
fn a_client_that_joins_late_gets_what_is_unplaced_or_its_own_after_any_changes() {
    let (mut rig, mut rng) = (Rig::new(0), Rng::new(3));
    let mut objects = Vec::from_iter((0..60).map(|_| rig.server.add(Thing::unit())));
    for _ in 0..6 {
        for turn in 0..100 {
            let object = &mut objects[rng.below(60) as usize];
            if rng.chance(0.2) {
                rig.server.destroy(*object);
                *object = rig.server.add(Thing::unit());
            }
            let thing = rig.server.edit(*object, Unit::X_MASK);
            thing.owner = rng.chance(0.7).then(|| ClientId(rng.below(6).into()));
            (thing.position, thing.is_private) =
                (rng.chance(0.5).then_some([5.0; 2]), rng.chance(0.3));
            rig.run(u32::from(turn % 10 == 9));
        }
        let client = rig.join(builder());
        rig.run(10);
        for (&object, thing) in &rig.server.world.things {
            let is_due =
                thing.owner == Some(client) || thing.position.is_none() && !thing.is_private;
            let is_seen = rig.clients[client.0 as usize].unit(object).is_some();
            assert_eq!(is_seen, is_due, "{object:?} for {client:?}");
        }
    }
}

#[test]
fn the_hosts_rule_is_asked_again_when_a_label_changes_or_the_host_says_so() {
    let is_revealed = Arc::new(AtomicBool::new(false));
    let revealed = is_revealed.clone();
    let mut rig = Rig::with(
        builder()
            .scope_rule(move |it| it.label == it.viewer_label || revealed.load(Ordering::Relaxed)),
        1,
    );
    let unit = rig.server.add(Thing {
        label: 1,
        ..Thing::unit()
    });
    let is_seen = |rig: &mut Rig| {
        rig.run(5);
        rig.clients[0].unit(unit).is_some()
    };
    assert!(!is_seen(&mut rig));
    rig.server.send(A, Focus::everywhere().label(1));
    assert!(is_seen(&mut rig));
    rig.server.edit(unit, DirtyMask(1 << 31)).label = 2;
    assert!(!is_seen(&mut rig));
    is_revealed.store(true, Ordering::Relaxed);
    rig.server.send(A, Rescope(Some(unit)));
    assert!(is_seen(&mut rig));
}

/// Changes each unit in each tick, and returns what the client hears meanwhile.
fn churn(
    rig: &mut Rig,
    units: &[ObjectId],
    ticks: u32,
    mut also: impl FnMut(&mut Rig),
) -> Vec<Heard> {
    rig.clients[0].heard();
    for _ in 0..ticks {
        units
            .iter()
            .for_each(|&unit| rig.server.edit(unit, Unit::X_MASK).as_unit().x += 1.0);
        also(rig);
        rig.run(1);
    }
    rig.clients[0].heard()
}

#[test]
fn under_a_short_budget_priority_decides_how_often_and_nothing_starves() {
    let mut rig = Rig::with(builder().send_rate(SendRate::new(20, 4000)), 1);
    let priority_of = |number| [8.0, 1.0 / 8.0].get(number).copied().unwrap_or(1.0);
    let units = Vec::from_iter((0..300).map(|number| {
        rig.server.add(Thing {
            priority: priority_of(number),
            ..Thing::unit()
        })
    }));
    rig.run(300);
    let before = rig.stats(A);
    let mut counts = BTreeMap::<_, u32>::new();
    for heard in churn(&mut rig, &units, 1250, |_| {}) {
        if let Updated(unit, _) = heard {
            *counts.entry(unit).or_default() += 1;
        }
    }
    let [urgent, humble, plain] = [0, 1, 2].map(|number| counts[&units[number]]);
    assert!(
        counts.len() == 300 && humble >= 2 && plain > 4 * humble && urgent > 4 * plain,
        "{urgent} {plain} {humble}"
    );
    let (bytes, packets) = (
        rig.stats(A).bytes_sent - before.bytes_sent,
        rig.stats(A).packets_sent - before.packets_sent,
    );
    assert!(
        (70_000..84_000).contains(&bytes) && packets < 2 * 20 * 20,
        "{bytes} bytes in {packets} packets"
    );
}

#[test]
fn ghosts_and_rpcs_share_a_short_budget() {
    let mut rig = Rig::with(builder().send_rate(SendRate::new(60, 20_000)), 1);
    let units = [(); 300].map(|()| rig.server.add(Thing::unit()));
    rig.run(60);
    let heard = churn(&mut rig, &units, 300, |rig| {
        rig.server.send(A, InOrder(0, None, vec![0; 850]));
        rig.server.send(A, Loose(0, None, vec![0; 850]));
    });
    let count = |name| {
        heard
            .iter()
            .filter(|&heard| *heard == Note(name, 0, 850))
            .count()
    };
    let (ordered, loose) = (count("in_order"), count("loose"));
    let bytes = [
        ordered * 850,
        loose * 850,
        (heard.len() - ordered - loose) * 6,
    ];
    assert!(
        bytes[0] > 15_000 && bytes[1] > 15_000 && bytes[2] > 30_000,
        "{bytes:?}"
    );
}

#[test]
fn a_rule_that_panics_hides_that_object_and_is_reported() {
    let rule = |sighting: &tickwright_net::Sighting| {
        assert_ne!(sighting.label, 7, "a bug in the host's rule");
        true
    };
    let mut rig = Rig::with(builder().scope_rule(rule), 1);
    let objects = [7, 0].map(|label| {
        rig.server.add(Thing {
            label,
            ..Thing::unit()
        })
    });
    rig.run(3);
    assert_eq!(
        objects.map(|object| rig.clients[0].unit(object).is_some()),
        [false, true]
    );
    assert_eq!(
        rig.server.world.errors,
        [tickwright_net::NetError::RulePanicked]
    );
}

#[test]
fn scopes_of_any_reach_are_exact_as_objects_jump_appear_and_change_hands() {
    const CELL: f32 = 16.0;
    const REACHES: [f32; 6] = [0.0, 1.0, 2.0, 7.0, 16.0, 1e12];
    // With no hysteresis, a scope follows from the positions alone.
    let (mut rig, mut rng) = (
        Rig::with(builder().grid(CELL, 0), REACHES.len()),
        Rng::new(8),
    );
    let anywhere = |rng: &mut Rng| [(); 2].map(|()| (rng.below(24) as f32 - 11.5) * CELL);
    let mut objects =
        Vec::from_iter((0..40).map(|_| rig.server.add(Thing::at(anywhere(&mut rng)))));
    for (client, reach) in (0..).zip(REACHES) {
        rig.server.send(
            ClientId(client),
            Focus::on(objects[client as usize], [reach * CELL; 2]),
        );
    }
    let mut counts = [0; 2];
    for _ in 0..60 {
        for _ in 0..6 {
            let number = rng.below(objects.len() as u32) as usize;
            let (thing, is_followed) = (
                rig.server.edit(objects[number], Unit::X_MASK),
                number < REACHES.len(),
            );
            match rng.below(8) {
                0 => thing.owner = Some(ClientId(rng.below(8).into())),
                1 if !is_followed => thing.position = None,
                2 if !is_followed => {
                    rig.server.destroy(objects[number]);
                    objects[number] = rig.server.add(Thing::at(anywhere(&mut rng)));
                }
                _ => thing.position = Some(anywhere(&mut rng)),
            }
        }
        rig.run(6);
        let things = &rig.server.world.things;
        for (client, reach) in REACHES.into_iter().enumerate() {
            let centre = things[&objects[client]].position.unwrap();
            for (&object, thing) in things {
                let is_near = |at: [f32; 2]| {
                    (0..2).all(|axis| (at[axis] - centre[axis]).abs() <= reach * CELL)
                };
                let is_due = thing.position.is_none_or(is_near)
                    || thing.owner == Some(ClientId(client as u64));
                assert_eq!(
                    rig.clients[client].unit(object).is_some(),
                    is_due,
                    "{object:?} for {client}"
                );
                counts[usize::from(is_due)] += 1;
            }
        }
    }
    assert!(counts.iter().all(|&count| count > 1000), "{counts:?}");
}
