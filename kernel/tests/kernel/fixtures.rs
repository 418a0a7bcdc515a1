//! Files in version 1 of each format, which every release must open. They are never made again.

use tickwright::Save;

use crate::journal::opened;
use crate::stateful::{Worker, builder, rig};

pub const SAVE: &[u8] = include_bytes!("../fixtures/version-1.save");
pub const JOURNAL: &[u8] = include_bytes!("../fixtures/version-1.journal");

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
fn the_version_1_journal_replays_to_its_end() {
    let (mut replay, mut rig) = opened(JOURNAL.to_vec()).unwrap();
    let report = replay.run(&mut rig.kernel, &mut rig.world).unwrap();
    assert_eq!(
        (report.steps, report.hashes_checked, report.is_cut_short),
        (60, 10, false)
    );
}
