//! Groups, three dimensions, several focuses, and distant objects.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use tickwright::{ClientId, DirtyMask, Kernel, Replay, Rng};
use tickwright_net::{Focus, FocusSlot, Group, JoinGroup, LeaveGroup};

use crate::game::Heard::*;
use crate::game::*;
use crate::rig::*;

const REACH: f32 = 40.0;
/// The reach, and the cells that the default grid may add.
const FURTHEST: f32 = REACH + 3.0 * 16.0;

#[derive(Default)]
struct View {
    groups: BTreeSet<Group>,
    /// By slot, the centre and how many dimensions count.
    focuses: [Option<([f32; 3], usize)>; 3],
}

impl View {
    fn is_in_any(&self, groups: &[Group]) -> bool {
        groups.iter().any(|group| self.groups.contains(group))
    }

    fn sees(&self, client: ClientId, thing: &Thing, reach: f32) -> bool {
        let is_near = thing.position.map_or(thing.shown_to.is_empty(), |[x, y]| {
            let at = [x, y, thing.height.unwrap_or(0.0)];
            let mut focuses = self.focuses.iter().flatten();
            focuses.any(|&(centre, axes)| {
                (0..axes).all(|axis| (at[axis] - centre[axis]).abs() <= reach)
            })
        });
        let is_let_in = thing.confined_to.is_empty() || self.is_in_any(&thing.confined_to);
        thing.owner == Some(client)
            || !thing.is_private && is_let_in && (is_near || self.is_in_any(&thing.shown_to))
    }

    /// The party's field and the guild's.
    fn fields_of(&self, client: ClientId, thing: &Thing) -> [bool; 2] {
        let groups = || (thing.shown_to.iter().chain(&thing.confined_to)).chain(&thing.shared_with);
        [PARTY, GUILD].map(|kind| {
            thing.owner == Some(client)
                || groups().any(|it| it.kind == kind && self.groups.contains(it))
        })
    }
}

fn any_group(rng: &mut Rng) -> Group {
    [PARTY, GUILD, INSTANCE][rng.below(3) as usize].group(rng.below(2).into())
}

fn any_point(rng: &mut Rng) -> [f32; 3] {
    [(); 3].map(|()| rng.between(-130.0..130.0))
}

fn any_thing(rng: &mut Rng) -> Thing {
    let [x, y, z] = any_point(rng);
    let mut some_groups =
        || Vec::from_iter((0..rng.below(5).saturating_sub(2)).map(|_| any_group(rng)));
    Thing {
        shown_to: some_groups(),
        confined_to: some_groups(),
        shared_with: rng.chance(0.3).then(|| any_group(rng)),
        position: rng.chance(0.85).then_some([x, y]),
        height: rng.chance(0.8).then_some(z),
        owner: rng.chance(0.1).then(|| ClientId(rng.below(3).into())),
        is_private: rng.chance(0.05),
        ..Thing::new(State::Hero(Hero {
            health: 1 + rng.below(999) as u16,
            rank: 1 + rng.below(200) as u8,
            ..Hero::default()
        }))
    }
}

#[test]
fn each_client_ends_with_the_objects_and_fields_that_its_groups_and_focuses_give() {
    for seed in 0..6 {
        let (mut rig, mut rng) = (Rig::new(3), Rng::new(seed));
        rig.set_links(latency(20).loss(0.05));
        let mut views = [(); 3].map(|()| View::default());
        let objects = [(); 150].map(|()| rig.server.add(any_thing(&mut rng)));
        for _ in 0..8 {
            for _ in 0..150 {
                let number = rng.below(3) as usize;
                let (client, view) = (ClientId(number as u64), &mut views[number]);
                let (object, group) = (objects[rng.below(150) as usize], any_group(&mut rng));
                let (slot, [x, y, z]) = (rng.below(3) as u8, any_point(&mut rng));
                let mut focus = |focus: Focus, model| {
                    view.focuses[usize::from(slot)] = model;
                    rig.server.send(client, focus.slot(FocusSlot(slot)));
                };
                match rng.below(20) {
                    0..=2 => focus(Focus::at([x, y, z], [REACH; 3]), Some(([x, y, z], 3))),
                    3 => focus(Focus::at([x, y], [REACH; 2]), Some(([x, y, 0.0], 2))),
                    4 => focus(Focus::nowhere(), None),
                    5..=6 if view.groups.insert(group) => rig.server.send(client, JoinGroup(group)),
                    5..=6 => {
                        view.groups.remove(&group);
                        rig.server.send(client, LeaveGroup(group));
                    }
                    7..=10 => *rig.server.edit(object, DirtyMask::ALL) = any_thing(&mut rng),
                    11..=13 => {
                        rig.server.edit(object, Hero::HEALTH_MASK).as_hero().health =
                            1 + rng.below(999) as u16
                    }
                    _ => {
                        let thing = rig.server.edit(object, Hero::POSITION_MASK);
                        thing.position = thing.position.map(|[old, _]| [old + x / 8.0, y]);
                        thing.height = thing.height.map(|old| old + z / 4.0);
                    }
                }
                rig.run(rng.below(4) / 3);
            }
            rig.run(40);
            for ((number, view), object) in views
                .iter()
                .enumerate()
                .flat_map(|it| objects.map(|object| (it, object)))
            {
                let (client, mut thing) = (
                    ClientId(number as u64),
                    rig.server.world.things[&object].clone(),
                );
                let Some(seen) = rig.clients[number].hero(object) else {
                    assert!(
                        !view.sees(client, &thing, REACH),
                        "seed {seed}: {client:?} lacks {thing:?}"
                    );
                    continue;
                };
                assert!(
                    view.sees(client, &thing, FURTHEST),
                    "seed {seed}: {client:?} has {thing:?}"
                );
                let ([has_health, has_rank], hero) =
                    (view.fields_of(client, &thing), thing.as_hero());
                let expected = (
                    hero.health * u16::from(has_health),
                    hero.rank * u8::from(has_rank),
                );
                assert_eq!(
                    (seen.health, seen.rank),
                    expected,
                    "seed {seed}: {client:?}"
                );
            }
        }
    }
}

#[test]
fn joining_a_group_looks_at_its_objects_and_no_others() {
    let asked = Arc::new(AtomicUsize::new(0));
    let count = asked.clone();
    let server = builder().scope_rule(move |sighting| {
        count.fetch_add(1, Relaxed);
        sighting.is_in_scope
    });
    let mut rig = Rig::with(server, 1);
    for number in 0..1000 {
        rig.server.add(Thing {
            shown_to: vec![PARTY.group(number / 5)],
            ..Thing::at([0.0; 2])
        });
    }
    rig.run(2);
    asked.store(0, Relaxed);
    rig.server.send(A, JoinGroup(PARTY.group(7)));
    rig.run(2);
    assert_eq!(
        (asked.load(Relaxed), rig.clients[0].world.ghosts.len()),
        (5, 5)
    );
}

#[test]
fn a_distant_object_is_sent_less_often_but_appears_at_once_and_ends_as_it_is() {
    let mut rig = Rig::new(1);
    let focus = Focus::at([0.0; 2], [500.0; 2]).slower_beyond(50.0, 9 * TICK);
    rig.server.send(A, focus);
    let [near, far] = [40.0, 300.0].map(|x| rig.server.add(Thing::at([x, 0.0])));
    let own = rig.server.add(Thing {
        owner: Some(A),
        ..Thing::at([300.0; 2])
    });
    rig.run(1);
    assert_eq!(rig.clients[0].world.ghosts.len(), 3);
    rig.run(5);
    rig.clients[0].heard();
    for health in 1..=100 {
        for object in [near, far, own] {
            rig.server.edit(object, Unit::HEALTH_MASK).as_unit().health = health;
        }
        rig.run(1);
    }
    rig.run(10);
    let heard = rig.clients[0].heard();
    let updates = |object| {
        heard
            .iter()
            .filter(|it| matches!(it, Updated(of, _) if *of == object))
            .count()
    };
    assert_eq!([near, far, own].map(updates), [100, 10, 100]);
    assert_eq!(rig.clients[0].unit(far).unwrap().health, 100);
}

#[test]
fn an_endless_patience_is_no_fault() {
    let mut rig = Rig::new(1);
    rig.server.send(
        A,
        Focus::everywhere().slower_beyond(f32::NAN, Duration::MAX),
    );
    let far = rig.server.add(Thing::at([300.0, 0.0]));
    rig.run(5);
    rig.server.edit(far, Unit::HEALTH_MASK).as_unit().health = 1;
    rig.run(5);
    assert_eq!(rig.clients[0].heard(), [Created(far)]);
}

#[test]
fn a_recording_replays_a_field_that_was_not_sent_as_its_default() {
    let (mut rig, folder) = (Rig::new(1), tempfile::tempdir().unwrap());
    let (path, client) = (folder.path().join("journal"), &mut rig.clients[0]);
    (client
        .kernel
        .record(&client.world, &path, Default::default()))
    .unwrap();
    let object = rig.server.add(Thing::new(State::Hero(Hero {
        health: 7,
        bag: vec![Item::default(); 700],
        ..Hero::default()
    })));
    rig.run(8);
    let client = &mut rig.clients[0];
    client.kernel.stop_recording(&client.world).unwrap();

    let mut replay = Replay::open(&path).unwrap();
    let (mut kernel, mut world): (Kernel<World>, _) =
        (replay.builder().build().unwrap(), World::default());
    listen(&mut kernel);
    replay.run(&mut kernel, &mut world).unwrap();
    assert_eq!(
        client
            .hero(object)
            .map(|hero| (hero.health, hero.bag.len())),
        Some((0, 700))
    );
    assert!(world.ghosts == client.world.ghosts);
}
