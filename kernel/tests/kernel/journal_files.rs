//! Version 2 of the journal as a file: compression, later additions, and the disk's room.

use std::io::{self, Cursor};
use std::sync::mpsc;

use allocation_counter::measure;
use tickwright::{Culprit, Error, FileProblem, JournalConfig, Kernel, Replay, Rng, Save};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::journal::{Shared, Stalled, opened, recorded};
use crate::stateful::Worker;
use crate::support::*;

const START_BYTES: usize = 12;
const HEADER_BYTES: usize = 17;
const PACKED: u8 = 0x80;
const STEP: u8 = 2;

/// Each frame's kind, with its flags, and its payload as it is stored.
fn frames_of(journal: &[u8]) -> Vec<(u8, Vec<u8>)> {
    let (mut rest, mut frames) = (&journal[START_BYTES..], Vec::new());
    while let Some((header, after)) = rest.split_first_chunk::<HEADER_BYTES>() {
        let (payload, after) =
            after.split_at(u32::from_le_bytes(*header.first_chunk().unwrap()) as usize);
        frames.push((header[4], payload.to_vec()));
        rest = after;
    }
    frames
}

fn journal_of(frames: &[(u8, Vec<u8>)]) -> Vec<u8> {
    let mut journal = b"TICKJRNL\x02\0\0\0".to_vec();
    for (seed, (kind, payload)) in (1 << 48..).zip(frames) {
        let mut header = (payload.len() as u32).to_le_bytes().to_vec();
        header.push(*kind);
        header.extend(xxh3_64_with_seed(payload, seed).to_le_bytes());
        header.extend((xxh3_64_with_seed(&header, seed) as u32).to_le_bytes());
        journal.extend(header.iter().chain(payload));
    }
    journal
}

/// As the manual describes it, with zstd's own reader.
fn unpacked(frames: &[(u8, Vec<u8>)]) -> Vec<(u8, Vec<u8>)> {
    let stands_alone = |kind: u8| [1, 3, 4].contains(&(kind & !PACKED));
    let mut all = Vec::new();
    for stream in frames.chunk_by(|a, b| !stands_alone(a.0) && !stands_alone(b.0)) {
        let blocks = Vec::from_iter(stream.iter().flat_map(|frame| frame.1[4..].to_vec()));
        let mut reader = zstd::Decoder::new(&blocks[..]).unwrap();
        for (kind, payload) in stream {
            let mut plain = vec![0; u32::from_le_bytes(*payload.first_chunk().unwrap()) as usize];
            io::Read::read_exact(&mut reader, &mut plain).unwrap();
            all.push((kind & !PACKED, plain));
        }
    }
    all
}

/// What its frames hold, however well that compresses.
pub fn unpacked_len(journal: &[u8]) -> usize {
    let frames = unpacked(&frames_of(journal));
    frames.iter().map(|(_, payload)| payload.len()).sum()
}

fn final_hash(journal: Vec<u8>) -> Result<String, Error> {
    let (mut replay, mut rig) = opened(journal)?;
    replay.run(&mut rig.kernel, &mut rig.world)?;
    Ok(rig.hash())
}

fn keeping_bytes() -> Kernel<Vec<u8>> {
    let mut kernel = kernel::<Vec<u8>>();
    (kernel.add_section("bytes", |bytes| bytes, |bytes| bytes)).unwrap();
    kernel.on(|cx, line: &Line| cx.world.extend(line.0.bytes().next()));
    kernel
}

fn replayed_bytes(journal: Vec<u8>) -> Vec<u8> {
    let (mut replay, mut bytes) = (Replay::from_reader(Cursor::new(journal)).unwrap(), vec![]);
    replay.run(&mut keeping_bytes(), &mut bytes).unwrap();
    bytes
}

#[test]
fn frames_and_entries_of_a_later_release_are_passed_over() {
    let (journal, _) = recorded(1, 60, Worker::Lockstep);
    let expected = final_hash(journal.clone()).unwrap();
    let with_frames = frames_of(&journal)
        .into_iter()
        .flat_map(|frame| [(40 | PACKED, vec![1, 2, 3]), frame]);
    assert_eq!(
        final_hash(journal_of(&Vec::from_iter(with_frames))).unwrap(),
        expected
    );

    let mut with_entries = unpacked(&frames_of(&journal));
    for (_, payload) in &mut with_entries[1..] {
        // An entry; `Extra`; its number; its length and its bytes.
        payload.splice(..0, [1, 9, 77, 2, 0xff, 0xff]);
    }
    assert_eq!(final_hash(journal_of(&with_entries)).unwrap(), expected);
}

#[test]
fn a_frame_that_would_unpack_beyond_its_limit_or_its_length_is_refused_in_little_memory() {
    let frames = frames_of(&recorded(1, 1, Worker::Lockstep).0);
    // zstd's header, and then blocks that each repeat one byte 131,072 times: 2.5 GiB in all.
    let bomb = [
        b"\x28\xb5\x2f\xfd\x00\x38".to_vec(),
        b"\x02\x00\x10\x07".repeat(20_000),
    ]
    .concat();
    for (length, cause) in [
        (u32::MAX, "its limit is"),
        (1 << 30, "its limit is"),
        (1000, "the 1000 bytes that it states"),
    ] {
        let mut frames = frames.clone();
        frames[1].1 = [&length.to_le_bytes()[..], &bomb].concat();
        let (mut replay, mut rig) = opened(journal_of(&frames)).unwrap();
        let memory = measure(|| match replay.run(&mut rig.kernel, &mut rig.world) {
            Err(Error::BadFile {
                problem: FileProblem::Corrupt(said),
                ..
            }) => assert!(said.contains(cause), "{said}"),
            other => panic!("{other:?}"),
        });
        assert!(memory.bytes_max < 1 << 20);
    }
}

#[test]
fn a_state_comes_back_however_well_or_badly_it_compresses() {
    let mut dice = Rng::new(1);
    let noise = Vec::from_iter((0..300_000).map(|_| dice.next_u64() as u8));
    for (world, max_bytes) in [(vec![0; 1 << 20], 10_000), (noise, 610_000)] {
        let (mut kernel, file) = (keeping_bytes(), Shared::default());
        (kernel.record_into(&world, file.clone(), JournalConfig::default())).unwrap();
        kernel.note_world_changed();
        assert!(kernel.stop_recording(&world).unwrap().bytes < max_bytes);
        assert!(replayed_bytes(file.bytes()) == world);
    }
}

#[test]
fn each_step_reaches_the_file_without_a_later_one() {
    let (mut kernel, mut world, file) = (keeping_bytes(), vec![], Shared::default());
    (kernel.record_into(&world, file.clone(), JournalConfig::default())).unwrap();
    let mut lane = kernel.lane("lane").unwrap();
    for steps in 1..=20 {
        lane.push(line(steps)).unwrap();
        step(&mut kernel, &mut world);
        let written = || Replay::from_reader(Cursor::new(file.bytes()));
        until(|| written().is_ok_and(|replay| replay.steps() == steps));
        assert_eq!(replayed_bytes(file.bytes()), world);
    }
}

#[test]
fn a_writer_that_is_far_behind_leaves_steps_uncompressed() {
    let (mut kernel, mut world, file) = (keeping_bytes(), vec![], Shared::default());
    let (stall, stalled) = mpsc::channel();
    let config = JournalConfig::default().max_backlog_bytes(1 << 20);
    (kernel.record_into(&world, Stalled(stalled, file.clone()), config)).unwrap();
    let mut lane = kernel.lane("lane").unwrap();
    let mut run = |steps: u32| {
        for number in 0..steps {
            lane.push(line(number)).unwrap();
            assert_eq!(step(&mut kernel, &mut world).faults, []);
        }
    };
    run(1000);
    drop(stall);
    until(|| {
        run(1);
        std::thread::sleep(ms(5));
        Replay::from_reader(Cursor::new(file.bytes())).is_ok_and(|replay| replay.steps() > 1010)
    });
    kernel.stop_recording(&world).unwrap();
    let kinds = Vec::from_iter(frames_of(&file.bytes()).into_iter().map(|frame| frame.0));
    assert!(kinds.contains(&STEP) && kinds[2] == STEP | PACKED);
    assert_eq!(kinds[kinds.len() - 2], STEP | PACKED);
    assert_eq!(replayed_bytes(file.bytes()), world);
}

#[test]
fn a_recording_stops_with_a_fault_while_the_disk_has_room_for_a_save() {
    let folder = tempfile::tempdir().unwrap();
    let [journal, save] = ["a.journal", "a.save"].map(|name| folder.path().join(name));
    let (mut kernel, mut world) = (keeping_bytes(), vec![7]);
    let config = JournalConfig::default().min_free_bytes(u64::MAX);
    kernel.record(&world, &journal, config).unwrap();
    let mut faults = Vec::new();
    until(|| {
        faults = step(&mut kernel, &mut world).faults;
        !kernel.is_recording()
    });
    assert!(faults[0].culprit == Culprit::Journal && faults[0].message.contains("left for a save"));
    kernel.save_to(&world, &save).unwrap().wait().unwrap();
    assert!(Save::read(&save).is_ok() && Replay::open(&journal).unwrap().steps() == 0);
}
