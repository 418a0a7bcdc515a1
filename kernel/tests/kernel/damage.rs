//! Damaged saves and journals. Some have their checksums mended, to reach the readers behind those.

use std::cell::Cell;
use std::panic;
use std::sync::{LazyLock, Once};

use allocation_counter::AllocationInfo;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::Index;
use tickwright::{Error, FileProblem, Replay, Save};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use crate::fixtures::{JOURNAL, PACKED_JOURNAL, SAVE};
use crate::stateful::{Worker, builder, rig};
use crate::support::*;

const SAVE_HEADER_BYTES: usize = 28;
const FRAME_HEADER_BYTES: usize = 17;

/// Keeps the game's contained panics quiet, since printing a backtrace takes megabytes.
fn measure(work: impl FnOnce()) -> AllocationInfo {
    thread_local!(static IS_QUIET: Cell<bool> = const { Cell::new(false) });
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let print = panic::take_hook();
        panic::set_hook(Box::new(move |info| match IS_QUIET.get() {
            true => {}
            false => print(info),
        }));
    });
    IS_QUIET.set(true);
    let memory = allocation_counter::measure(work);
    IS_QUIET.set(false);
    memory
}

/// The places of a file's bytes that are not in long runs of zeros, where damage is more telling.
fn telling(bytes: &[u8]) -> Vec<usize> {
    (0..bytes.len())
        .filter(|&at| {
            bytes[at.saturating_sub(3)..=at]
                .iter()
                .any(|&byte| byte != 0)
        })
        .collect()
}

static SAVE_PLACES: LazyLock<Vec<usize>> = LazyLock::new(|| telling(SAVE));
static JOURNALS: LazyLock<[(&[u8], Vec<usize>); 2]> =
    LazyLock::new(|| [JOURNAL, PACKED_JOURNAL].map(|journal| (journal, telling(journal))));

type Edits = Vec<(Index, u8)>;

fn edits() -> impl Strategy<Value = Edits> {
    vec(
        (
            any::<Index>(),
            prop_oneof![1_u8..4, Just(0x80), Just(0xff), 1_u8..],
        ),
        1..3,
    )
}

fn damaged(bytes: &[u8], places: &[usize], edits: &Edits) -> Vec<u8> {
    let mut bytes = bytes.to_vec();
    edits
        .iter()
        .for_each(|(place, bits)| bytes[*place.get(places)] ^= bits);
    bytes
}

/// Mends the headers at the places where the original has them.
fn mend_frames(bytes: &mut [u8], original: &[u8]) {
    let (mut start, mut number) = (12, u64::from(original[8] - 1) << 48);
    while start < bytes.len() {
        let length = u32::from_le_bytes(original[start..start + 4].try_into().unwrap()) as usize;
        let (header, rest) = bytes[start..].split_at_mut(FRAME_HEADER_BYTES);
        header[5..13].copy_from_slice(&xxh3_64_with_seed(&rest[..length], number).to_le_bytes());
        let check = xxh3_64_with_seed(&header[..13], number) as u32;
        header[13..].copy_from_slice(&check.to_le_bytes());
        (start, number) = (start + FRAME_HEADER_BYTES + length, number + 1);
    }
}

fn replay(bytes: Vec<u8>) -> Result<tickwright::ReplayReport, Error> {
    let mut rig = rig(builder(), Worker::None);
    Replay::from_reader(std::io::Cursor::new(bytes))?.run(&mut rig.kernel, &mut rig.world)
}

fn problem<T: std::fmt::Debug>(read: Result<T, Error>) -> FileProblem {
    match read {
        Err(Error::BadFile { problem, .. }) => problem,
        other => panic!("{other:?}"),
    }
}

#[test]
fn a_truncated_corrupt_newer_or_foreign_file_is_told_apart() {
    let with = |bytes: &[u8], at: usize, new: &[u8]| {
        [&bytes[..at], new, &bytes[at + new.len()..]].concat()
    };
    let folder = tempfile::tempdir().unwrap();
    let read = |bytes: &[u8]| {
        std::fs::write(folder.path().join("a.save"), bytes).unwrap();
        problem(Save::read(folder.path().join("a.save")))
    };
    assert!(
        (0..SAVE.len())
            .all(|length| problem(Save::from_bytes(&SAVE[..length])) == FileProblem::Truncated)
    );
    assert_eq!(read(&with(SAVE, 8, &[3])), FileProblem::Newer(3));
    assert!(matches!(
        read(&with(SAVE, 8, &[2])),
        FileProblem::Corrupt(_)
    ));
    assert_eq!(read(JOURNAL), FileProblem::Foreign("save"));
    assert!(matches!(
        read(&[SAVE, &[0]].concat()),
        FileProblem::Corrupt(_)
    ));
    assert_eq!(read(&with(SAVE, 12, &[0xff; 8])), FileProblem::TooLarge);
    let boastful = with(SAVE, 12, &(1_u64 << 31).to_le_bytes());
    assert!(measure(|| assert_eq!(read(&boastful), FileProblem::Truncated)).bytes_max < 1 << 20);

    assert_eq!(
        problem(replay(with(JOURNAL, 8, &[3]))),
        FileProblem::Newer(3)
    );
    assert_eq!(
        problem(replay(SAVE.to_vec())),
        FileProblem::Foreign("journal")
    );
    assert_eq!(
        problem(replay(JOURNAL[..40].to_vec())),
        FileProblem::Truncated
    );
}

proptest! {
    #![proptest_config(seeded(1500))]

    #[test]
    fn any_damage_to_a_save_is_noticed(edits in edits()) {
        let bytes = damaged(SAVE, &SAVE_PLACES, &edits);
        prop_assert!(bytes == SAVE || Save::from_bytes(&bytes).is_err());
    }

    #[test]
    fn a_damaged_save_with_a_good_checksum_changes_nothing_or_gives_a_kernel_that_runs(edits in edits()) {
        let mut bytes = damaged(SAVE, &SAVE_PLACES, &edits);
        let checksum = xxh3_64(&bytes[SAVE_HEADER_BYTES..]);
        bytes[SAVE_HEADER_BYTES - 8..SAVE_HEADER_BYTES].copy_from_slice(&checksum.to_le_bytes());
        let mut rig = rig(builder(), Worker::Lockstep);
        rig.kernel.open_scope::<Game>("map").unwrap();
        let (before, mut loaded) = (rig.hash(), false);
        let memory = measure(|| {
            loaded = Save::from_bytes(&bytes).and_then(|save| rig.kernel.load(&mut rig.world, &save)).is_ok();
        });
        prop_assert!(memory.bytes_max < 4 << 20, "{} bytes", memory.bytes_max);
        prop_assert!(loaded || rig.hash() == before);
        // The game's own listeners may fail on such a state. The kernel must not.
        (0..20).for_each(|_| drop(step(&mut rig.kernel, &mut rig.world)));
        rig.kernel.shutdown(&mut rig.world);
    }
}

proptest! {
    #![proptest_config(seeded(400))]

    #[test]
    fn any_damage_to_a_journal_is_noticed(edits in edits()) {
        for (journal, places) in &*JOURNALS {
            let bytes = damaged(journal, places, &edits);
            prop_assert!(bytes == *journal || replay(bytes).map_or(true, |report| report.is_cut_short));
        }
    }

    #[test]
    fn a_damaged_journal_with_good_checksums_is_refused_or_replayed_in_little_memory(edits in edits()) {
        for (journal, places) in &*JOURNALS {
            let mut bytes = damaged(journal, places, &edits);
            mend_frames(&mut bytes, journal);
            prop_assert!(measure(|| drop(replay(bytes))).bytes_max < 4 << 20);
        }
    }
}
