//! Columns and records where they meet snapshots, hashes and journals.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use tickwright::{
    DirtyMask, JournalConfig, Kernel, KernelBuilder, ObjectId, Replay, Sections, Tracked,
};

use crate::support::*;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
struct Cached(u32, #[serde(skip)] u32);

#[derive(Clone, Debug, Default, PartialEq)]
struct World {
    column: Tracked<Cached>,
    records: BTreeMap<ObjectId, Cached>,
}

fn set_up(builder: KernelBuilder<World>) -> Kernel<World> {
    let mut kernel = builder.build().unwrap();
    (kernel.add_tracked("column", |it| &it.column, |it| &mut it.column)).unwrap();
    let write = |world: &mut World, object, record| match record {
        Some(record) => _ = world.records.insert(object, record),
        None => _ = world.records.remove(&object),
    };
    let read = |world: &World, object| world.records.get(&object).copied();
    kernel.add_records("records", read, write).unwrap();
    kernel.register::<Typed>().unwrap();
    kernel
}

fn with_one() -> (Kernel<World>, World, ObjectId) {
    let (mut kernel, mut world) = (set_up(Kernel::builder()), World::default());
    let object = kernel.create_object().unwrap();
    world.column.insert(object, Cached(1, 1));
    world.records.insert(object, Cached(1, 1));
    step(&mut kernel, &mut world);
    (kernel, world, object)
}

#[test]
fn a_rollback_and_a_restore_both_bring_back_fields_that_are_not_stored() {
    for by_snapshot in [false, true] {
        let (mut kernel, mut world, object) = with_one();
        let (snapshot, before) = (kernel.snapshot(&world).unwrap(), world.clone());
        let checkpoint = kernel.checkpoint(&mut world).unwrap();
        for _ in 0..2 {
            world.column[object].1 = 2;
            world.records.insert(object, Cached(1, 2));
            kernel.mark_dirty(object, DirtyMask::ALL);
            step(&mut kernel, &mut world);
            match by_snapshot {
                true => kernel.restore(&mut world, &snapshot).unwrap(),
                false => _ = kernel.roll_back(&mut world, checkpoint).unwrap(),
            }
            assert_eq!(world, before, "{by_snapshot}");
        }
    }
}

#[test]
fn a_column_that_a_derived_world_skips_is_refused() {
    #[derive(Sections)]
    struct Skipping {
        #[section(skip)]
        _health: Tracked<u32>,
    }
    let error = kernel::<Skipping>().add_sections().unwrap_err().to_string();
    assert!(
        error.contains("_health") && error.contains("unseen"),
        "{error}"
    );
}

#[test]
fn a_view_of_a_column_that_is_no_section_is_a_fault_of_the_first_step() {
    let mut kernel = kernel::<Tracked<u32>>();
    let fill = |health: &Tracked<u32>,
                view: &mut Tracked<u32>,
                missing: tickwright::Missing<'_>| { view.catch_up(health, missing) };
    kernel.add_views(1, fill).unwrap();
    let faults = step(&mut kernel, &mut Tracked::new()).faults;
    assert!(matches!(&faults[..], [fault] if fault.message.contains("add_tracked")));
}

#[test]
fn hashing_a_clone_of_the_world_leaves_the_history_alone() {
    let (mut kernel, mut world, object) = with_one();
    let (then, before) = (kernel.checkpoint(&mut world).unwrap(), world.clone());
    let hash = kernel.running_hash(&mut world).unwrap().clone();
    world.column[object].0 = 2;
    assert_eq!(*kernel.running_hash(&mut before.clone()).unwrap(), hash);
    let of_clone = kernel.running_hash(&mut world.clone()).unwrap().clone();
    assert_eq!(of_clone.differences(&hash), ["column"]);
    assert_eq!(*kernel.running_hash(&mut world).unwrap(), of_clone);
    kernel.roll_back(&mut world, then).unwrap();
    assert_eq!(world, before);
}

#[test]
fn what_the_host_does_to_records_between_steps_is_in_the_journal() {
    type Change = fn(&mut Kernel<World>, &mut World, ObjectId);
    let changes: [Change; 4] = [
        |_, _, _| {},
        |kernel, world, object| {
            world.records.insert(object, Cached(2, 1));
            kernel.mark_dirty(object, DirtyMask::ALL);
        },
        |kernel, world, object| {
            world.records.insert(object, Cached(2, 1));
            kernel.marker().mark_dirty(object, DirtyMask::ALL);
        },
        |kernel, world, object| {
            kernel.destroy_object(world, object);
            world.records.remove(&object);
        },
    ];
    let (folder, stored) = (tempfile::tempdir().unwrap(), |it: &Cached| it.0);
    for change in changes {
        let ((mut kernel, mut world, object), path) = (with_one(), folder.path().join("a.journal"));
        // A step's own marks, which a pause leaves unreported, are no change of the host's.
        kernel.on(move |cx, _: &Typed| cx.mark_dirty(object, DirtyMask::ALL));
        kernel.pause();
        (kernel.record(&world, &path, JournalConfig::default())).unwrap();
        kernel.publish(Typed(0)).unwrap();
        step(&mut kernel, &mut world);
        change(&mut kernel, &mut world, object);
        (0..2).for_each(|_| _ = step(&mut kernel, &mut world));
        kernel.stop_recording(&world).unwrap();

        let (mut replay, mut replayed) = (Replay::open(&path).unwrap(), World::default());
        let report = replay.run(&mut set_up(replay.builder()), &mut replayed);
        assert_eq!(report.unwrap().steps_unchecked, 0);
        assert!((replayed.records.values().map(stored)).eq(world.records.values().map(stored)));
    }
}

#[test]
fn an_object_that_the_host_destroys_between_steps_loses_its_value_in_the_replay_too() {
    let with_column = |builder: KernelBuilder<Tracked<u32>>| {
        let mut kernel = builder.build().unwrap();
        kernel.add_tracked("health", |it| it, |it| it).unwrap();
        kernel
    };
    let (mut kernel, file) = (with_column(Kernel::builder()), tempfile::tempdir().unwrap());
    let (object, path) = (
        kernel.create_object().unwrap(),
        file.path().join("a.journal"),
    );
    let mut health = Tracked::from_iter([(object, 1)]);
    step(&mut kernel, &mut health);
    (kernel.record(&health, &path, JournalConfig::default())).unwrap();
    kernel.destroy_object(&health, object);
    step(&mut kernel, &mut health);
    kernel.stop_recording(&health).unwrap();

    let mut replay = Replay::open(&path).unwrap();
    (replay.run(&mut with_column(replay.builder()), &mut health)).unwrap();
    assert!(health.is_empty());
}
