//! Journals across jumps, faults and a stalled disk.

use std::io::{self, Cursor};
use std::sync::mpsc;

use tickwright::events::ScopeNeeded;
use tickwright::{Error, FaultPolicy, JournalConfig, Kernel, KernelBuilder, Replay};

use crate::journal::{Shared, Stalled};
use crate::support::*;

/// Adds each `Typed` times `factor`, and fails on zero.
fn adding(builder: KernelBuilder<u32>, factor: u32) -> Kernel<u32> {
    let mut kernel = saving(builder);
    kernel.on(move |cx, typed: &Typed| {
        assert!(typed.0 > 0);
        *cx.world += factor * typed.0;
    });
    kernel.open_scope::<Game>("map").unwrap();
    kernel
}

/// Two steps, with something between them.
fn recorded(
    policy: FaultPolicy,
    numbers: [u32; 2],
    between: fn(&mut Kernel<u32>, &mut u32),
) -> Replay {
    let (mut kernel, mut sum, file) = (
        adding(Kernel::builder().fault_policy(policy), 1),
        0,
        Shared::default(),
    );
    kernel
        .record_into(&sum, file.clone(), JournalConfig::default())
        .unwrap();
    for (number, then) in numbers.into_iter().zip([between, |_, _| {}]) {
        kernel.publish(Typed(number)).unwrap();
        step(&mut kernel, &mut sum);
        then(&mut kernel, &mut sum);
    }
    kernel.stop_recording(&sum).unwrap();
    Replay::from_reader(Cursor::new(file.bytes())).unwrap()
}

#[test]
fn a_jump_hides_no_divergence_in_the_steps_before_it() {
    let run = |between| {
        let mut replay = recorded(FaultPolicy::Continue, [1, 1], between);
        let mut kernel = adding(replay.builder(), 1);
        replay.seek(&mut kernel, &mut 0, 1).unwrap();
        replay.run(&mut kernel, &mut 999)
    };
    let end_the_map = |kernel: &mut Kernel<u32>, sum: &mut u32| {
        kernel.end_scope(sum, kernel.find_scope::<Game>("map").unwrap());
    };
    assert!(matches!(run(end_the_map), Err(Error::Diverged(divergence)) if divergence.step == 1));
    assert!(matches!(run(Kernel::reset), Err(Error::Diverged(_))));
    // The step's own hash has checked all that the jump replaces.
    let report = run(|kernel, _| kernel.note_world_changed()).unwrap();
    assert_eq!(report.steps_unchecked, 0);
}

#[test]
fn a_scope_that_is_opened_between_steps_is_asked_for_in_the_replay() {
    let mut replay = recorded(FaultPolicy::Continue, [1, 2], |kernel, _| {
        kernel.open_scope::<Game>("late").unwrap();
    });
    let (mut kernel, mut sum) = (adding(replay.builder(), 1), 0);
    kernel.on(|cx, needed: &ScopeNeeded| _ = cx.open_scope::<Game>(&*needed.path).unwrap());
    assert_eq!(replay.run(&mut kernel, &mut sum).unwrap().steps, 2);
    assert!(sum == 3 && kernel.find_scope::<Game>("late").is_some());
}

#[test]
fn a_replay_goes_back_from_a_halt_and_with_a_new_kernel_from_a_disabled_listener() {
    for policy in [FaultPolicy::Halt, FaultPolicy::Disable] {
        let (mut replay, mut sum) = (recorded(policy, [5, 0], |_, _| {}), 0);
        let mut kernel = adding(replay.builder(), 1);
        replay.run(&mut kernel, &mut sum).unwrap();
        if policy == FaultPolicy::Disable {
            assert!(
                replay
                    .seek(&mut kernel, &mut sum, 0)
                    .unwrap_err()
                    .to_string()
                    .contains("a new kernel")
            );
            assert!(
                kernel
                    .record_into(&sum, io::sink(), JournalConfig::default())
                    .is_err()
            );
            kernel = adding(replay.builder(), 1);
        }
        replay.seek(&mut kernel, &mut sum, 0).unwrap();
        assert_eq!(
            (sum, replay.run(&mut kernel, &mut sum).unwrap().steps, sum),
            (0, 2, 5)
        );
    }
}

#[test]
fn a_replay_seeks_past_whole_states_that_follow_disabled_listeners() {
    let failing = |builder| {
        let mut kernel = adding(builder, 1);
        kernel.on(|cx, typed: &Typed| *cx.world += 100 / (3 - typed.0));
        kernel
    };
    let mut kernel = failing(Kernel::builder().fault_policy(FaultPolicy::Disable));
    let (mut sum, file) = (0, Shared::default());
    (kernel.record_into(&sum, file.clone(), JournalConfig::default())).unwrap();
    let sums = [1, 3, 2, 0, 1].map(|number| {
        kernel.publish(Typed(number)).unwrap();
        step(&mut kernel, &mut sum);
        kernel.note_world_changed();
        sum
    });
    kernel.stop_recording(&sum).unwrap();
    assert_eq!(sums, [51, 54, 56, 56, 56]);

    let mut replay = Replay::from_reader(Cursor::new(file.bytes())).unwrap();
    let mut kernel = failing(replay.builder());
    for position in [3, 5] {
        replay.seek(&mut kernel, &mut sum, position).unwrap();
        assert_eq!((replay.position(), sum), (position, 56));
    }
    replay.run(&mut kernel, &mut sum).unwrap();
}

#[test]
fn the_limit_of_the_backlog_counts_what_events_own() {
    let (mut kernel, (stall, stalled)) = (kernel::<()>(), mpsc::channel());
    let (mut lane, config) = (
        kernel.lane("chat").unwrap(),
        JournalConfig::default().max_backlog_bytes(100_000),
    );
    let file = Stalled(stalled, Shared::default());
    kernel.record_into(&(), file, config).unwrap();
    for _ in 0..10 {
        lane.push(line("x".repeat(30_000))).unwrap();
        step(&mut kernel, &mut ());
    }
    let is_recording = kernel.is_recording();
    drop(stall);
    assert!(!is_recording);
}
