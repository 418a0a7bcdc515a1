//! Tracked columns, and records in the host's own layout.

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, mpsc};

use serde::{Deserialize, Serialize};
use tickwright::{
    DirtyMask, Error, JournalConfig, Kernel, Marks, ObjectId, Replay, Sections, StepOutput, Tracked,
};

use crate::support::{Typed, undropped};

const PLACE: DirtyMask = DirtyMask(1);
const HEALTH: DirtyMask = DirtyMask(2);

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Body {
    pub place: u32,
    pub health: u32,
    pub mood: u8,
}

impl Marks for Body {
    fn marks_since(&self, before: &Self) -> DirtyMask {
        DirtyMask(
            u32::from(self.place != before.place) | u32::from(self.health != before.health) << 1,
        )
    }
}

#[derive(Sections, Clone, Debug, Default, PartialEq)]
pub struct World {
    pub bodies: Tracked<Body>,
    #[section(default)]
    pub scores: Tracked<u64>,
    pub weather: u32,
}

/// Each has a body, and a step has reported them.
pub fn with_bodies<const N: usize>() -> (Kernel<World>, World, [ObjectId; N]) {
    let (mut kernel, mut world) = (Kernel::builder().build().unwrap(), World::default());
    kernel.add_sections().unwrap();
    let objects = [(); N].map(|()| kernel.create_object().unwrap());
    world.bodies = objects
        .iter()
        .map(|&object| (object, Body::default()))
        .collect();
    assert_eq!(changes(&mut kernel, &mut world).len(), N);
    (kernel, world, objects)
}

/// Steps, and returns what changed by slot.
pub fn changes<W: 'static>(kernel: &mut Kernel<W>, world: &mut W) -> Vec<(ObjectId, DirtyMask)> {
    assert_eq!(kernel.step(world, kernel.period()).faults, []);
    let mut changes = Vec::from_iter(kernel.changes().iter().map(|it| (it.object, it.mask)));
    changes.sort_by_key(|(object, _)| object.index());
    changes
}

#[test]
fn a_write_marks_its_object_with_what_has_changed_and_a_read_marks_nothing() {
    let (mut kernel, mut world, [a, b, c, d]) = with_bodies();
    kernel.on(move |cx, _: &Typed| {
        cx.world.bodies[a].place += cx.world.bodies[d].place + 1;
        cx.world.bodies[b].place += 1;
        cx.world.bodies[b].health += 1;
        cx.world.bodies[c].mood += 1;
    });
    kernel.publish(Typed(0)).unwrap();
    let expected = [(a, PLACE), (b, PLACE | HEALTH), (c, DirtyMask::OTHER)];
    assert_eq!(changes(&mut kernel, &mut world), expected);
    assert_eq!(changes(&mut kernel, &mut world), []);

    world.scores.insert(a, 1);
    world.bodies.remove(b);
    assert_eq!(
        changes(&mut kernel, &mut world),
        [(a, DirtyMask::ALL), (b, DirtyMask::ALL)]
    );
    world.scores.iter_mut().for_each(|(_, score)| *score += 1);
    assert_eq!(changes(&mut kernel, &mut world), [(a, DirtyMask::ALL)]);
    world.bodies.clear();
    assert_eq!(
        changes(&mut kernel, &mut world),
        [a, c, d].map(|it| (it, DirtyMask::ALL))
    );
    assert!(world.bodies.is_empty());
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Token(#[serde(skip)] pub Arc<()>);

#[test]
fn a_value_goes_with_its_object_and_the_next_owner_of_the_slot_has_none() {
    let (mut kernel, mut tokens) = (
        Kernel::<Tracked<Token>>::builder().build().unwrap(),
        Tracked::new(),
    );
    kernel.add_tracked("tokens", |it| it, |it| it).unwrap();
    let token = Arc::new(());
    let [destroyed, reset] = [(); 2].map(|()| kernel.create_object().unwrap());
    tokens.insert(destroyed, Token(token.clone()));
    tokens.insert(reset, Token(token.clone()));
    changes(&mut kernel, &mut tokens);

    kernel.destroy_object(&tokens, destroyed);
    let heir = kernel.create_object().unwrap();
    assert!(
        !tokens.contains(destroyed) && !tokens.contains(heir) && !tokens.contains(ObjectId::NULL)
    );
    assert_eq!((tokens.len(), tokens.iter().count()), (1, 1));
    changes(&mut kernel, &mut tokens);
    assert_eq!(undropped(&token), 1);
    kernel.reset(&mut tokens);
    assert_eq!((undropped(&token), tokens.len()), (0, 0));
}

#[test]
fn a_value_for_an_object_that_is_gone_or_never_was_harms_no_other() {
    let (mut kernel, mut world, [gone, lonely]) = with_bodies();
    kernel.destroy_object(&world, gone);
    kernel.destroy_object(&world, lonely);
    let heir = [(); 2].map(|()| kernel.create_object().unwrap())[1];
    assert_eq!(heir.index(), gone.index());
    let future = ObjectId::from_bits(heir.to_bits() + (2 << 32));
    let far = ObjectId::from_bits(1 << 32 | 4_000_000_000);
    for order in [
        [gone, heir, future],
        [future, heir, gone],
        [heir, future, gone],
    ] {
        world.scores.clear();
        for object in order.into_iter().chain([lonely, far, ObjectId::NULL]) {
            world.scores.insert(object, object.to_bits());
        }
        changes(&mut kernel, &mut world);
        assert_eq!(
            Vec::from_iter(world.scores.iter()),
            [(heir, &heir.to_bits())]
        );
        assert_eq!(world.scores.len(), 1);
    }
}

#[test]
#[should_panic = "ObjectId(0v1) has no `u64`"]
fn indexing_names_the_object_and_the_type() {
    let (_, world, [object]) = with_bodies();
    let _ = world.scores[object];
}

#[test]
fn a_column_that_is_replaced_marks_every_object_and_is_followed_from_then_on() {
    let (mut kernel, mut world, [a, b]) = with_bodies();
    let old = std::mem::take(&mut world.bodies);
    assert_eq!(changes(&mut kernel, &mut world).len(), 2);
    kernel.destroy_object(&world, b);
    world.bodies = old;
    assert_eq!(changes(&mut kernel, &mut world), [(a, DirtyMask::ALL)]);
    world.bodies[a].health = 1;
    assert_eq!(changes(&mut kernel, &mut world), [(a, HEALTH)]);
    assert_eq!(world.bodies.len(), 1);
}

#[test]
fn a_view_of_two_columns_equals_the_world_after_each_step_and_rollback() {
    let (mut kernel, mut world, [first]) = with_bodies();
    let fill = |world: &World, view: &mut World, missing: tickwright::Missing<'_>| {
        view.bodies.catch_up(&world.bodies, missing.clone());
        view.scores.catch_up(&world.scores, missing);
    };
    let mut reader = kernel.add_views(1, fill).unwrap().reader().unwrap();
    let mut then = kernel.checkpoint(&mut world).unwrap();
    for round in 0..40 {
        let object = kernel.create_object().unwrap();
        world.scores.insert(object, round);
        world.bodies[first].mood += 1;
        match round % 7 {
            0 => then = kernel.checkpoint(&mut world).unwrap(),
            2 | 3 => drop(kernel.destroy_object(&world, world.scores.iter().next().unwrap().0)),
            5 => drop(kernel.roll_back(&mut world, then).unwrap()),
            _ => {}
        }
        changes(&mut kernel, &mut world);
        assert_eq!(reader.read(|view, _| view.clone()).as_ref(), Some(&world));
    }
}

#[test]
fn a_tap_is_shown_the_writes_of_a_paused_step() {
    let (mut kernel, mut world, [object]) = with_bodies();
    let (seen, shown) = mpsc::channel();
    let tap = move |_: &World, step: StepOutput<'_>| {
        (step.changes().iter()).for_each(|change| seen.send(change.mask).unwrap());
        ControlFlow::Continue(())
    };
    kernel.open_tap(tap).unwrap();
    kernel.on(move |cx, _: &Typed| cx.world.bodies[object].health = 9);
    kernel.pause();
    kernel.publish(Typed(0)).unwrap();
    kernel.step(&mut world, kernel.period());
    assert_eq!(Vec::from_iter(shown.try_iter()), [HEALTH]);
}

#[test]
fn a_column_is_saved_without_the_dead_and_can_be_migrated_or_added_later() {
    let (mut old, mut bodies) = (
        Kernel::<Tracked<u32>>::builder().build().unwrap(),
        Tracked::new(),
    );
    old.add_tracked("bodies", |it| it, |it| it).unwrap();
    old.add_section("weather", |_| &7_u32, |_| unreachable!())
        .unwrap();
    let [dead, bare, kept] = [(); 3].map(|()| old.create_object().unwrap());
    bodies.insert(dead, 1);
    bodies.insert(kept, 2);
    old.destroy_object(&bodies, dead);
    let save = old.save(&bodies).unwrap();

    let (mut kernel, mut world, _) = with_bodies::<5>();
    let body = |health| Body {
        health,
        ..Body::default()
    };
    (kernel.add_migration("bodies", move |old: Tracked<u32>| Ok(old.map(body)))).unwrap();
    kernel.load(&mut world, &save).unwrap();
    assert_eq!(Vec::from_iter(world.bodies.iter()), [(kept, &body(2))]);
    assert_eq!(
        changes(&mut kernel, &mut world),
        [bare, kept].map(|it| (it, DirtyMask::ALL))
    );
    world.bodies[kept].place = 1;
    assert_eq!(changes(&mut kernel, &mut world), [(kept, PLACE)]);
}

#[test]
fn a_column_inside_a_plain_section_is_refused() {
    let mut kernel = Kernel::<(u32, Tracked<u32>)>::builder().build().unwrap();
    let error = kernel.add_section("all", |it| it, |it| it).unwrap_err();
    assert!(
        matches!(error, Error::CannotStore { .. }) && error.to_string().contains("add_tracked")
    );
}

#[test]
fn a_journal_holds_the_hosts_writes_and_rollbacks_unasked() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("run.journal");
    let set_up = || {
        let (mut kernel, world, [object]) = with_bodies();
        (kernel.add_module("walking", move |cx| cx.world.bodies[object].place += 1)).unwrap();
        (kernel, world, object)
    };
    let (mut kernel, mut world, object) = set_up();
    kernel
        .record(&world, &path, JournalConfig::default())
        .unwrap();
    changes(&mut kernel, &mut world);
    world.bodies[object].health = 5;
    let then = kernel.checkpoint(&mut world).unwrap();
    changes(&mut kernel, &mut world);
    kernel.roll_back(&mut world, then).unwrap();
    changes(&mut kernel, &mut world);
    world.scores.insert(object, 3);
    changes(&mut kernel, &mut world);
    kernel.stop_recording(&world).unwrap();

    let (mut kernel, mut replayed, _) = set_up();
    Replay::open(&path)
        .unwrap()
        .run(&mut kernel, &mut replayed)
        .unwrap();
    assert_eq!(replayed, world);
}

#[test]
fn a_journal_holds_what_the_host_wrote_after_the_last_step() {
    type Write = fn(&mut World, ObjectId);
    let writes: [Write; 2] = [
        |world, object| world.bodies[object].health = 5,
        |world, _| world.bodies = Tracked::new(),
    ];
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("run.journal");
    for (write, shuts_down) in writes.into_iter().zip([false, true]) {
        let (mut kernel, mut world, [object]) = with_bodies();
        kernel
            .record(&world, &path, JournalConfig::default())
            .unwrap();
        changes(&mut kernel, &mut world);
        write(&mut world, object);
        match shuts_down {
            true => assert_eq!(kernel.shutdown(&mut world).faults, []),
            false => _ = kernel.stop_recording(&world).unwrap(),
        }

        let (mut kernel, mut replayed, [_]) = with_bodies();
        Replay::open(&path)
            .unwrap()
            .run(&mut kernel, &mut replayed)
            .unwrap();
        assert_eq!(replayed, world);
    }
}

#[test]
fn a_handle_from_an_undone_step_takes_no_living_objects_value() {
    let (mut kernel, mut world, [living]) = with_bodies();
    let then = kernel.checkpoint(&mut world).unwrap();
    kernel.destroy_object(&world, living);
    let undone = kernel.create_object().unwrap();
    kernel.roll_back(&mut world, then).unwrap();

    world.bodies[living].health += 1;
    world.bodies.insert(undone, Body::default());
    assert_eq!(world.bodies[living].health, 1);
    // Here the column cannot tell which of the two lives, but a save and a hash can.
    world.scores.insert(living, 7);
    world.scores.insert(undone, 8);
    let save = kernel.save(&world).unwrap();
    let afresh = kernel.running_hash_afresh(&world).unwrap();
    assert_eq!(*kernel.running_hash(&mut world).unwrap(), afresh);
    kernel.load(&mut world, &save).unwrap();
    assert_eq!((world.bodies[living].health, world.scores[living]), (1, 7));
}

#[test]
fn a_rollback_writes_each_record_once_and_none_that_came_and_went() {
    type Logged = (OwnLayout, Vec<(ObjectId, Option<u64>)>);
    let (mut kernel, mut world) = (
        Kernel::<Logged>::builder().build().unwrap(),
        Logged::default(),
    );
    let read = |world: &Logged, object| world.0.get(&object).copied();
    let write = |world: &mut Logged, object, record| world.1.push((object, record));
    kernel.add_records("scores", read, write).unwrap();
    let kept = kernel.create_object().unwrap();
    world.0.insert(kept, 1);
    let then = kernel.checkpoint(&mut world).unwrap();

    let [fleeting, fresh] = [(); 2].map(|()| kernel.create_object().unwrap());
    world.0.extend([(kept, 2), (fleeting, 2), (fresh, 2)]);
    kernel.mark_dirty(kept, HEALTH);
    changes(&mut kernel, &mut world);
    kernel.destroy_object(&world, fleeting);
    world.0.remove(&fleeting);
    world.0.insert(kept, 3);
    kernel.mark_dirty(kept, HEALTH);
    changes(&mut kernel, &mut world);

    kernel.roll_back(&mut world, then).unwrap();
    world.1.sort();
    assert_eq!(world.1, [(kept, Some(1)), (fresh, None)]);
}

#[test]
fn a_mark_that_comes_while_records_are_copied_waits_for_the_next_step() {
    let (mut kernel, mut records, [early, late, _]) = with_records();
    let (marker, is_armed) = (kernel.marker(), Arc::new(AtomicBool::new(false)));
    let trigger = is_armed.clone();
    // It stands in for a thread that marks just after the first section has been through its records.
    let read = move |_: &OwnLayout, _| {
        if trigger.swap(false, Relaxed) {
            marker.mark_dirty(late, HEALTH);
        }
        None::<u8>
    };
    kernel.add_records("marking", read, |_, _, _| {}).unwrap();
    let then = kernel.checkpoint(&mut records).unwrap();
    kernel.mark_dirty(early, HEALTH);
    is_armed.store(true, Relaxed);
    assert_eq!(changes(&mut kernel, &mut records), [(early, HEALTH)]);
    records.insert(late, 50);
    assert_eq!(changes(&mut kernel, &mut records), [(late, HEALTH)]);
    kernel.roll_back(&mut records, then).unwrap();
    assert_eq!(records[&late], 2);
}

type OwnLayout = BTreeMap<ObjectId, u64>;

fn with_records() -> (Kernel<OwnLayout>, OwnLayout, [ObjectId; 3]) {
    let mut kernel = Kernel::builder().build().unwrap();
    let write = |world: &mut OwnLayout, object, record| match record {
        Some(record) => drop(world.insert(object, record)),
        None => drop(world.remove(&object)),
    };
    (kernel.add_records("scores", |world, object| world.get(&object).copied(), write)).unwrap();
    let objects = [(); 3].map(|()| kernel.create_object().unwrap());
    (kernel, objects.into_iter().zip(1..).collect(), objects)
}

#[test]
fn records_in_the_hosts_layout_are_stored_and_hashed_as_a_column_is() {
    let (mut kernel, mut records, _) = with_records();
    let (mut other, mut column) = (
        Kernel::<Tracked<u64>>::builder().build().unwrap(),
        Tracked::new(),
    );
    other.add_tracked("scores", |it| it, |it| it).unwrap();
    other
        .load(&mut column, &kernel.save(&records).unwrap())
        .unwrap();
    assert_eq!(
        kernel.running_hash(&mut records).unwrap(),
        other.running_hash(&mut column).unwrap()
    );

    let before = records.clone();
    records.insert(kernel.create_object().unwrap(), 9);
    kernel
        .load(&mut records, &other.save(&column).unwrap())
        .unwrap();
    assert_eq!(records, before);
}

#[test]
fn a_record_that_another_thread_has_marked_is_rolled_back() {
    let (mut kernel, mut records, [object, ..]) = with_records();
    let then = kernel.checkpoint(&mut records).unwrap();
    records.insert(object, 50);
    assert!(kernel.marker().mark_dirty(object, HEALTH));
    kernel.roll_back(&mut records, then).unwrap();
    assert_eq!(records[&object], 1);
}

#[test]
#[cfg(debug_assertions)]
fn a_debug_build_names_the_object_whose_mark_was_forgotten() {
    let (mut kernel, mut records, [marked, forgotten, _]) = with_records();
    kernel.checkpoint(&mut records).unwrap();
    records.extend([(marked, 10), (forgotten, 20)]);
    kernel.mark_dirty(marked, HEALTH);
    let report = kernel.step(&mut records, kernel.period());
    let [fault] = &report.faults[..] else {
        panic!("{:?}", report.faults)
    };
    assert!(
        matches!(&fault.culprit, tickwright::Culprit::Section { name, .. } if &**name == "scores")
    );
    assert!(fault.message.contains(&format!("{forgotten:?}")) && !report.halted);
}

#[test]
fn a_column_that_is_named_twice_or_by_two_different_fields_is_a_fault() {
    type Pair = [Tracked<u8>; 2];
    let first_fault = |get: fn(&Pair) -> &Tracked<u8>,
                       get_mut: fn(&mut Pair) -> &mut Tracked<u8>| {
        let mut kernel = Kernel::<Pair>::builder().build().unwrap();
        kernel
            .add_tracked("a", |pair| &pair[0], |pair| &mut pair[0])
            .unwrap();
        kernel.add_tracked("b", get, get_mut).unwrap();
        let report = kernel.step(&mut Pair::default(), kernel.period());
        report.faults.first().map(|fault| fault.message.clone())
    };
    assert_eq!(first_fault(|pair| &pair[1], |pair| &mut pair[1]), None);
    assert_eq!(
        first_fault(|pair| &pair[0], |pair| &mut pair[0]).unwrap(),
        "its column is another section too"
    );
    assert_eq!(
        first_fault(|pair| &pair[0], |pair| &mut pair[1]).unwrap(),
        "its two functions give different columns"
    );
}
