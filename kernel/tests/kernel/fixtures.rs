//! Files in each version of each format, which every release must open. They are never made again.

use std::collections::HashMap;
use std::io::Cursor;

use serde::{Deserialize, Serialize};
use tickwright::{Expiry, Kernel, ObjectId, Replay, Save, Ticks, TimerConfig, TimerId};

use crate::journal::opened;
use crate::stateful::{Worker, builder, rig};
use crate::support::Typed;

pub const SAVE: &[u8] = include_bytes!("../fixtures/version-1.save");
pub const JOURNAL: &[u8] = include_bytes!("../fixtures/version-1.journal");
pub const PACKED_JOURNAL: &[u8] = include_bytes!("../fixtures/version-2.journal");

#[test]
fn the_version_1_save_loads_whole_and_goes_on_as_it_did() {
    let mut rig = rig(builder(), Worker::Lockstep);
    rig.kernel
        .load(&mut rig.world, &Save::from_bytes(SAVE).unwrap())
        .unwrap();
    assert_eq!(rig.hash(), "62760ec7f59d8ee6");
    rig.run(100);
    assert_eq!(rig.hash(), "50256de0c624a457");
}

#[test]
fn the_version_2_save_loads_whole_and_goes_on_as_it_did() {
    let mut rig = rig(builder(), Worker::Lockstep);
    let save = Save::from_bytes(include_bytes!("../fixtures/version-2.save")).unwrap();
    rig.kernel.load(&mut rig.world, &save).unwrap();
    assert_eq!(rig.hash(), "a57f3d38c8c68f7b");
    rig.run(100);
    assert_eq!(rig.hash(), "b57d6548bab9306c");
}

#[test]
fn the_version_1_journal_replays_to_its_end() {
    let (mut replay, mut rig) = opened(JOURNAL.to_vec()).unwrap();
    let report = replay.run(&mut rig.kernel, &mut rig.world).unwrap();
    assert_eq!(
        (report.steps, report.hashes_checked, report.is_cut_short),
        (60, 10, false)
    );
}

#[test]
fn the_version_2_journal_replays_to_its_end_and_a_kernel_recovers_from_it() {
    let (mut replay, mut replayed) = opened(PACKED_JOURNAL.to_vec()).unwrap();
    let report = replay
        .run(&mut replayed.kernel, &mut replayed.world)
        .unwrap();
    assert_eq!(
        (report.steps, report.steps_unchecked, report.is_cut_short),
        (60, 0, false)
    );

    let (folder, mut rig) = (
        tempfile::tempdir().unwrap(),
        rig(builder(), Worker::Lockstep),
    );
    std::fs::write(
        folder.path().join("00000001-step-0.journal"),
        PACKED_JOURNAL,
    )
    .unwrap();
    let series = tickwright::JournalSeries::open(&folder).unwrap();
    (rig.kernel
        .recover(&mut rig.world, series, Default::default()))
    .unwrap();
    assert_eq!(rig.hash(), replayed.hash());
}

/// What the files `version-1-quirks` hold, so it must not change: an alias, a hash table, and handles of identity 7.
#[derive(Default, Serialize, Deserialize)]
struct Quirks {
    #[serde(alias = "hp")]
    health: u32,
    handles: Vec<(ObjectId, TimerId)>,
}

type QuirkyWorld = (Quirks, HashMap<u32, u32>);

/// Its listener panics at 3, which that run went on from by default.
fn quirky() -> Kernel<QuirkyWorld> {
    let mut kernel = Kernel::<QuirkyWorld>::builder()
        .identity(7)
        .build()
        .unwrap();
    kernel
        .add_section("quirks", |world| &world.0, |world| &mut world.0)
        .unwrap();
    kernel
        .add_section("table", |world| &world.1, |world| &mut world.1)
        .unwrap();
    let config = TimerConfig::new("regrowth").persistent();
    let kind = (kernel.add_timer_kind(config, |cx, _: Expiry<()>| cx.world.0.health += 1)).unwrap();
    kernel.on(move |cx, typed: &Typed| {
        assert_ne!(typed.0, 3);
        let handles = (
            cx.create_object().unwrap(),
            cx.schedule(kind, Ticks(3), ()).unwrap(),
        );
        cx.world.0.handles.push(handles);
        cx.world.1.insert(typed.0, typed.0);
    });
    kernel
}

#[test]
fn a_version_1_save_with_an_alias_and_an_identity_loads_with_its_handles() {
    let (mut kernel, mut world) = (quirky(), QuirkyWorld::default());
    let save = Save::from_bytes(include_bytes!("../fixtures/version-1-quirks.save"));
    kernel.load(&mut world, &save.unwrap()).unwrap();
    let (object, timer) = world.0.handles[10];
    assert_eq!((world.0.health, world.1.len()), (8, 11));
    assert!(kernel.is_alive(object) && kernel.cancel(timer));
}

#[test]
fn a_version_1_journal_with_a_panic_a_hash_table_and_an_identity_replays() {
    let journal = Cursor::new(include_bytes!("../fixtures/version-1-quirks.journal"));
    let (mut replay, mut world) = (
        Replay::from_reader(journal).unwrap(),
        QuirkyWorld::default(),
    );
    assert_eq!(
        replay
            .run(&mut quirky(), &mut world)
            .unwrap()
            .hashes_checked,
        4
    );
    assert_eq!((world.0.health, world.1.len()), (8, 11));
    assert_eq!(Vec::from_iter(replay.unchecked_sections()), ["table"]);
}
