//! Recording a world with a plain section that no step has time for.

use std::io::{self, Cursor};
use std::path::Path;
use std::time::Duration;

use tickwright::{
    Divergence, Error, Fault, JournalConfig, JournalSeries, Kernel, Replay, Sections, Ticks,
};

use crate::journal::Shared;
use crate::mirroring::{Counted, work_of};
use crate::recovery::journals_in;
use crate::support::*;

/// Each takes five bytes.
const LARGE: usize = 150_000;
const MIDDLING: usize = 5_000;

#[derive(Sections, Default)]
struct Land {
    age: u32,
    heights: Vec<Counted>,
}

fn land(heights: usize) -> (Kernel<Land>, Land) {
    let mut kernel = Kernel::<Land>::builder().build().unwrap();
    kernel.add_sections().unwrap();
    let erode = kernel.add_module("erosion", |cx| {
        cx.world.age += 1;
        cx.world.heights[0].0 -= 1;
    });
    erode.unwrap();
    let heights = Vec::from_iter((0..heights).map(|_| Counted(u32::MAX)));
    (kernel, Land { age: 0, heights })
}

/// Returns the journal, the summary's large sections, and the most heights that a step has looked at.
fn recorded(heights: usize, config: JournalConfig, steps: u32) -> (Vec<u8>, Vec<String>, usize) {
    let ((mut kernel, mut land), file) = (land(heights), Shared::default());
    kernel.record_into(&land, file.clone(), config).unwrap();
    let works = (0..steps).map(|_| work_of(|| _ = step(&mut kernel, &mut land)));
    let most = works.map(|[cloned, serialized]| cloned + serialized).max();
    let summary = kernel.stop_recording(&land).unwrap();
    (file.bytes(), summary.large_sections, most.unwrap())
}

/// Where a replay notices a change that is made after its tenth step.
fn noticed(journal: &[u8], upset: fn(&mut Land)) -> (u64, Vec<String>) {
    let mut replay = Replay::from_reader(Cursor::new(journal.to_vec())).unwrap();
    let (mut kernel, mut land) = land(0);
    replay.seek(&mut kernel, &mut land, 10).unwrap();
    upset(&mut land);
    match replay.run(&mut kernel, &mut land) {
        Err(Error::Diverged(Divergence { step, sections, .. })) => (step, sections),
        other => panic!("{other:?}"),
    }
}

fn raise(land: &mut Land) {
    land.heights[1].0 = 0;
}

#[test]
fn by_default_a_large_section_is_checked_only_at_the_end_and_the_summary_names_it() {
    let (journal, large, most) = recorded(LARGE, JournalConfig::default(), 3610);
    // Only measuring looks at it, and stops at the limit.
    assert!(most <= (512 << 10) / 5 + 1, "{most}");
    assert_eq!(large, ["heights"]);
    assert_eq!(noticed(&journal, raise), (3610, large));
    let small = vec!["age".to_owned()];
    assert_eq!(noticed(&journal, |land| land.age += 1), (11, small));
}

#[test]
fn a_smaller_section_is_checked_every_600_steps_and_a_small_one_in_each() {
    for (heights, step) in [(MIDDLING, 600), (100, 11)] {
        let (journal, large, _) = recorded(heights, JournalConfig::default(), 610);
        assert_eq!((noticed(&journal, raise).0, large), (step, vec![]));
    }
}

#[test]
fn a_host_that_asks_for_hashes_gets_them_of_a_large_section_too() {
    let config = JournalConfig::default().hash_every(Ticks(15));
    assert_eq!(noticed(&recorded(LARGE, config, 16).0, raise).0, 15);
}

#[test]
fn steps_that_were_checked_only_in_part_before_a_jump_count_as_unchecked() {
    let ((mut kernel, mut world), file) = (land(MIDDLING), Shared::default());
    (kernel.record_into(&world, file.clone(), JournalConfig::default())).unwrap();
    (0..3).for_each(|_| _ = step(&mut kernel, &mut world));
    kernel.note_world_changed();
    kernel.stop_recording(&world).unwrap();
    let mut replay = Replay::from_reader(Cursor::new(file.bytes())).unwrap();
    let report = replay.run(&mut land(0).0, &mut Land::default()).unwrap();
    assert_eq!(report.steps_unchecked, 3);
}

#[test]
fn a_hash_that_lacks_a_large_section_confirms_no_step() {
    let (journal, ..) = recorded(LARGE, JournalConfig::default(), 610);
    let replay = |journal: &[u8]| {
        let mut replay = Replay::from_reader(Cursor::new(journal.to_vec())).unwrap();
        let (mut kernel, mut land) = land(0);
        replay.seek(&mut kernel, &mut land, 10).unwrap();
        raise(&mut land);
        replay.run(&mut kernel, &mut land)
    };
    let whole = replay(&journal);
    assert!(
        matches!(&whole, Err(Error::Diverged(it)) if it.last_good_step == 0),
        "{whole:?}"
    );
    let cut_short = replay(&journal[..journal.len() - 1]).unwrap();
    assert_eq!((cut_short.steps, cut_short.steps_unchecked), (610, 610));
}

#[test]
fn a_partial_hash_confirms_a_step_only_together_with_that_steps_hash() {
    let (journal, ..) = recorded(MIDDLING, JournalConfig::default(), 610);
    for (is_recording, unchecked) in [(false, 10), (true, 610)] {
        let cut_short = journal[..journal.len() - 1].to_vec();
        let mut replay = Replay::from_reader(Cursor::new(cut_short)).unwrap();
        let (mut kernel, mut land) = land(0);
        replay.step(&mut kernel, &mut land).unwrap();
        if is_recording {
            (kernel.record_into(&land, Shared::default(), JournalConfig::default())).unwrap();
        }
        assert_eq!(
            replay.run(&mut kernel, &mut land).unwrap().steps_unchecked,
            unchecked
        );
    }
}

#[test]
fn with_a_large_section_a_recovery_goes_back_to_the_last_hash_of_the_rest() {
    let folder = tempfile::tempdir().unwrap();
    let series = || {
        JournalSeries::open(&folder)
            .unwrap()
            .go_back_on_divergence(true)
    };
    let (mut kernel, mut first) = land(LARGE);
    (kernel.recover(&mut first, series(), JournalConfig::default())).unwrap();
    (0..610).for_each(|_| _ = step(&mut kernel, &mut first));
    drop(kernel);

    let (mut kernel, mut second) = land(0);
    (kernel.add_module("bug", |cx| cx.world.age += u32::from(cx.world.age == 605))).unwrap();
    let recovery = kernel.recover(&mut second, series(), JournalConfig::default());
    let recovery = recovery.unwrap().unwrap();
    assert_eq!((second.age, recovery.steps_unchecked), (600, 600));
    assert_eq!(recovery.unchecked_sections, ["heights"]);
}

#[test]
fn a_section_that_grows_is_left_out_from_then_on_and_comes_back_when_it_has_shrunk() {
    let (mut kernel, mut land) = land(100);
    let growth = kernel.add_module("growth", |cx| match cx.world.age {
        5 => cx.world.heights.resize_with(LARGE, || Counted(u32::MAX)),
        610 => cx.world.heights.truncate(100),
        _ => {}
    });
    growth.unwrap();
    (kernel.record_into(&land, Shared::default(), JournalConfig::default())).unwrap();
    let works = Vec::from_iter((0..1201).map(|_| work_of(|| _ = step(&mut kernel, &mut land))[1]));
    assert!(works[4] < 17_000 && works[5..599].iter().all(|&work| work == 0));
    assert_eq!(works[1200], works[0]);
    assert_eq!(
        kernel.stop_recording(&land).unwrap().large_sections,
        ["heights"]
    );
}

#[test]
fn a_large_section_is_measured_whole_once_the_disk_runs_short() {
    let folder = tempfile::tempdir().unwrap();
    let free_bytes = fs4::available_space(&folder).unwrap();
    let config = JournalConfig::default().min_free_bytes(free_bytes.saturating_sub(3 << 30));
    let (mut kernel, mut land) = land(LARGE);
    (kernel.record(&land, folder.path().join("a.journal"), config)).unwrap();
    until(|| work_of(|| _ = step(&mut kernel, &mut land))[1] >= LARGE);
    kernel.stop_recording(&land).unwrap();
}

#[test]
fn the_first_step_of_a_kernel_with_a_column_captures_no_large_section() {
    #[derive(Sections)]
    struct Mixed {
        heights: Vec<Counted>,
        health: tickwright::Tracked<u32>,
    }
    let mut kernel = kernel::<Mixed>();
    kernel.add_sections().unwrap();
    let mut world = Mixed {
        heights: land(LARGE).1.heights,
        health: [(kernel.create_object().unwrap(), 7)].into_iter().collect(),
    };
    (kernel.record_into(&world, io::sink(), JournalConfig::default())).unwrap();
    assert_eq!(work_of(|| _ = step(&mut kernel, &mut world)), [0, 0]);
}

#[test]
fn a_write_with_no_note_survives_a_crash_in_a_small_section_and_is_a_fault_in_any_other() {
    let cases = [100, MIDDLING, LARGE].map(|heights| [(heights, true), (heights, false)]);
    for &(heights, is_hashed) in cases.as_flattened() {
        let folder = tempfile::tempdir().unwrap();
        let start = |heights, series: fn(JournalSeries) -> JournalSeries| {
            let (mut kernel, mut land) = land(heights);
            if !is_hashed {
                kernel.leave_unhashed("heights").unwrap();
            }
            let series = series(JournalSeries::open(&folder).unwrap());
            (kernel.recover(&mut land, series, JournalConfig::default())).unwrap();
            (kernel, land)
        };
        let (mut kernel, mut first) = start(heights, |it| it);
        for place in 1..4 {
            first.age += 100;
            first.heights[place].0 = 0;
            step(&mut kernel, &mut first);
        }
        drop(kernel);

        let (mut kernel, mut second) = start(0, |it| it);
        let is_right = second.heights == first.heights;
        assert_eq!((second.age, is_right), (303, heights == 100));
        let faults = step(&mut kernel, &mut second).faults;
        let names_it = |fault: &Fault| fault.to_string().contains(r#"["heights"] could not"#);
        assert_eq!(faults.len(), usize::from(!is_right), "{faults:?}");
        assert!(faults.iter().all(names_it), "{faults:?}");

        second.heights[1].0 = 7;
        kernel.note_world_changed();
        step(&mut kernel, &mut second);
        drop(kernel);
        let (mut kernel, mut third) = start(0, JournalSeries::writes_are_noted);
        assert!(third.heights == second.heights);
        assert_eq!(step(&mut kernel, &mut third).faults, []);
    }
}

#[test]
fn a_write_that_makes_a_small_section_large_or_comes_after_the_last_step_replays() {
    let ((mut kernel, mut world), file) = (land(100), Shared::default());
    (kernel.record_into(&world, file.clone(), JournalConfig::default())).unwrap();
    world.heights.resize_with(LARGE, || Counted(5));
    step(&mut kernel, &mut world);
    world.age = 77;
    kernel.stop_recording(&world).unwrap();
    let mut replay = Replay::from_reader(Cursor::new(file.bytes())).unwrap();
    let (mut kernel, mut again) = land(0);
    replay.run(&mut kernel, &mut again).unwrap();
    assert!(again.age == 77 && again.heights == world.heights);
}

/// Records until `is_done`, and crashes. Returns the steps that it ran, and those that a recovery repeats.
fn crashed_and_recovered(
    limit: fn(JournalSeries) -> JournalSeries,
    config: JournalConfig,
    is_done: fn(u64, &Path) -> bool,
) -> [u64; 2] {
    let folder = tempfile::tempdir().unwrap();
    let series = || limit(JournalSeries::open(&folder).unwrap());
    let (mut kernel, mut first) = land(LARGE);
    kernel
        .recover(&mut first, series(), config.clone())
        .unwrap();
    until(|| is_done(step(&mut kernel, &mut first).tick.0, folder.path()));
    drop(kernel);

    let (mut kernel, mut second) = land(0);
    let recovery = kernel.recover(&mut second, series(), config).unwrap();
    assert!(second.age == first.age && second.heights == first.heights);
    [first.age.into(), recovery.unwrap().steps_replayed]
}

#[test]
fn a_series_with_a_large_section_begins_a_file_only_when_it_was_asked_to_and_recovers() {
    let config = JournalConfig::default;
    let by_default = crashed_and_recovered(|it| it, config(), |steps, _| steps == 3610);
    let every_20 = config().snapshot_every(Ticks(20));
    let with_snapshots = crashed_and_recovered(|it| it, every_20, |steps, _| steps == 30);
    assert_eq!([by_default, with_snapshots], [[3610, 3610], [30, 10]]);

    let limit = |series: JournalSeries| series.keep_time(Duration::from_secs(1));
    let has_a_second_file = |_, folder: &Path| journals_in(folder).len() > 1;
    let [steps, replayed] = crashed_and_recovered(limit, config(), has_a_second_file);
    assert!(replayed < steps);
}
