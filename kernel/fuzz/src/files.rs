//! Saves and journals. Their checksums are mended first, so that the readers behind those are reached.

use std::io::Cursor;

use tickwright::{ExportedObject, JournalConfig, JournalSeries, Kernel, ObjectId, Replay, Save};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::stateful::{Worker, builder, rig};
use crate::support::{Game, step};
use crate::zones::Zone;

const START_BYTES: usize = 12;
pub(crate) const SAVE_HEADER_BYTES: usize = 28;
const FRAME_HEADER_BYTES: usize = 17;

/// A save or an object, once its header has been given the length and the checksum of its body.
fn mended(mut bytes: Vec<u8>) -> Vec<u8> {
    if let Some((header, body)) = bytes.split_at_mut_checked(SAVE_HEADER_BYTES) {
        let seed = u64::from(header[8].saturating_sub(1));
        header[START_BYTES..].copy_from_slice(
            [body.len() as u64, xxh3_64_with_seed(body, seed)]
                .map(u64::to_le_bytes)
                .as_flattened(),
        );
    }
    bytes
}

pub(crate) fn mended_save(bytes: Vec<u8>) -> Option<Save> {
    Save::from_bytes(&mended(bytes)).ok()
}

/// An exported object is refused and leaves nothing, or gives one that runs and can be exported again.
pub fn object(bytes: &[u8]) {
    let Ok(exported) = ExportedObject::from_bytes(&mended(bytes.to_vec())) else {
        return;
    };
    let mut zone = Zone::new(Kernel::builder());
    zone.add_hero(7, 99);
    match (zone.kernel).import_object(&mut zone.world, &exported, |_| ObjectId::NULL) {
        Ok(object) => {
            zone.kernel.export_object(&zone.world, object).unwrap();
            (0..8).for_each(|_| drop(zone.step()));
        }
        Err(_) => {
            zone.run(1);
            assert!(zone.names() == [7] && zone.kernel.stats().timers_pending == 2);
        }
    }
}

/// A save is refused and changes nothing, or gives a kernel that runs and can be saved again.
pub fn save(bytes: &[u8]) {
    let Some(save) = mended_save(bytes.to_vec()) else {
        return;
    };
    let mut rig = rig(builder(), Worker::Lockstep);
    rig.kernel.open_scope::<Game>("map").unwrap();
    let before = rig.hash();
    if rig.kernel.load(&mut rig.world, &save).is_err() {
        return assert_eq!(rig.hash(), before);
    }
    (0..8).for_each(|_| drop(step(&mut rig.kernel, &mut rig.world)));
    rig.kernel.save(&rig.world).unwrap();
    rig.kernel.shutdown(&mut rig.world);
}

/// The journal, once its frames have been given lengths that fit and their checksums.
fn mended_journal(bytes: &[u8]) -> Vec<u8> {
    let mut bytes = bytes.to_vec();
    let version = bytes.get(8).copied().unwrap_or_default();
    let mut seed = u64::from(version.saturating_sub(1)) << 48;
    let mut rest = bytes.get_mut(START_BYTES..).unwrap_or_default();
    while let Some((header, after)) = rest.split_first_chunk_mut::<FRAME_HEADER_BYTES>() {
        let length = (u32::from_le_bytes(*header.first_chunk().unwrap()) as usize).min(after.len());
        header[..4].copy_from_slice(&(length as u32).to_le_bytes());
        header[5..13].copy_from_slice(&xxh3_64_with_seed(&after[..length], seed).to_le_bytes());
        let check = xxh3_64_with_seed(&header[..13], seed) as u32;
        header[13..].copy_from_slice(&check.to_le_bytes());
        rest = &mut after[length..];
        seed += 1;
    }
    bytes
}

/// A journal is refused, diverges or replays, and so does a seek in it.
pub fn journal(bytes: &[u8]) {
    if let Ok(mut replay) = Replay::from_reader(Cursor::new(mended_journal(bytes))) {
        let (mut rig, middle) = (rig(builder(), Worker::None), replay.steps() / 2);
        let _ = replay.run(&mut rig.kernel, &mut rig.world);
        let _ = replay.seek(&mut rig.kernel, &mut rig.world, middle);
    }
}

/// A save or a journal of a zone, which has a column, records and moves, is refused or gives one that runs beside its neighbour.
pub fn zone(bytes: &[u8]) {
    let (mut north, mut south) = (Zone::north(), Zone::new(Kernel::builder().identity(2)));
    south.kernel.enable_moves("south", &["north"]).unwrap();
    let (kernel, world) = (&mut north.kernel, &mut north.world);
    if let Some(save) = mended_save(bytes.to_vec()) {
        let before = kernel.state_hash(world).unwrap();
        if kernel.load(world, &save).is_err() {
            return assert_eq!(kernel.state_hash(world).unwrap(), before);
        }
    } else if let Ok(mut replay) = Replay::from_reader(Cursor::new(mended_journal(bytes))) {
        let _ = replay.run(kernel, world);
        let _ = replay.seek(kernel, world, replay.steps() * 3 / 4);
    } else {
        return;
    }
    if let Ok((_, end)) = kernel.open_bridge("south") {
        let _ = south.kernel.attach_bridge("north", end);
    }
    (0..8).for_each(|_| drop((north.step(), south.step())));
    let _ = north.kernel.save(&north.world);
}

/// A series of this one file is refused and keeps the file, or gives a kernel that runs.
pub fn recovery(bytes: &[u8]) {
    // What follows the mark stays as it is, like the tail that a power cut leaves.
    let tail = bytes.windows(4).position(|it| it == b"TAIL");
    let (head, tail) = bytes.split_at(tail.unwrap_or(bytes.len()));
    let bytes = [&mended_journal(head), tail.get(4..).unwrap_or_default()].concat();
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("00000001-step-0.journal");
    std::fs::write(&path, &bytes).unwrap();

    let mut rig = rig(builder(), Worker::Lockstep);
    let (kernel, world) = (&mut rig.kernel, &mut rig.world);
    let series = JournalSeries::open(&folder).unwrap();
    let series = series.go_back_on_divergence(true);
    if let Ok(recovery) = kernel.recover(world, series, JournalConfig::default()) {
        assert!(recovery.is_some(), "the world has started afresh");
        (0..8).for_each(|_| drop(step(kernel, world)));
        rig.kernel.shutdown(world);
    }
    assert!(std::fs::read(path).unwrap() == bytes);
}
