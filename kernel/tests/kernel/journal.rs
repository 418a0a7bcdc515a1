//! Recording and replay.

use std::io::{self, Cursor, Write};
use std::sync::{Arc, Mutex, mpsc};
use std::thread;

use tickwright::{
    ClientId, Culprit, Divergence, Error, FaultPolicy, JournalConfig, Kernel, Received, Replay,
    Rng, Ticks, Time,
};

use crate::stateful::{Rig, Worker, builder, rig};
use crate::support::*;

#[derive(Clone, Default)]
pub struct Shared(pub Arc<Mutex<Vec<u8>>>);

impl Write for Shared {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.lock().unwrap().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Shared {
    pub fn bytes(&self) -> Vec<u8> {
        self.0.lock().unwrap().clone()
    }
}

fn often() -> JournalConfig {
    JournalConfig::default()
        .hash_every(Ticks(10))
        .snapshot_every(Ticks(50))
}

/// A run with a meddling host, uneven steps and a racing producer. Returns the hash after each step too.
pub fn recorded(seed: u64, steps: usize, worker: Worker) -> (Vec<u8>, Vec<String>) {
    let (mut live, mut dice, file) = (
        rig(builder().seed(seed), worker),
        Rng::new(seed),
        Shared::default(),
    );
    live.run(seed % 3 * 10);
    live.kernel
        .record_into(&live.world, file.clone(), often().note("test"))
        .unwrap();
    let mut lane = live.kernel.lane(lane_for(8)).unwrap();
    let producer = thread::spawn(move || {
        (0..).all(|n| {
            lane.push_blocking(Typed(n)).is_ok()
                && lane
                    .push_blocking(Received::from(ClientId(1), line(n)))
                    .is_ok()
        })
    });
    let mut hashes = vec![live.hash()];
    for _ in 0..steps {
        (0..dice.below(3)).for_each(|_| live.meddle(dice.below(u32::MAX)));
        assert_eq!(
            live.kernel
                .step(&mut live.world, ms(dice.below(40).into()))
                .faults,
            []
        );
        hashes.push(live.hash());
    }
    live.meddle(dice.below(u32::MAX));
    let summary = live.kernel.stop_recording(&live.world).unwrap();
    assert_eq!(
        (summary.steps, summary.bytes),
        (steps as u64, file.bytes().len() as u64)
    );
    drop(live);
    producer.join().unwrap();
    (file.bytes(), hashes)
}

pub fn opened(bytes: Vec<u8>) -> Result<(Replay, Rig), Error> {
    let replay = Replay::from_reader(Cursor::new(bytes))?;
    let rig = rig(replay.builder(), Worker::None);
    Ok((replay, rig))
}

#[test]
fn a_run_with_free_threads_and_a_meddling_host_replays_step_for_step_with_no_workers() {
    for seed in 0..12 {
        let (bytes, hashes) = recorded(seed, 300, Worker::Free);
        let (mut replay, mut rig) = opened(bytes).unwrap();
        assert_eq!((replay.note(), replay.steps()), (&b"test"[..], 300));
        for hash in &hashes[1..] {
            replay
                .step(&mut rig.kernel, &mut rig.world)
                .unwrap()
                .unwrap();
            assert_eq!(rig.hash(), *hash, "seed {seed}, step {}", replay.position());
        }
        let report = replay.run(&mut rig.kernel, &mut rig.world).unwrap();
        assert!(report.hashes_checked >= 31 && report.steps_unchecked == 0 && !report.is_cut_short);
    }
}

#[test]
fn a_replay_seeks_backward_and_forward() {
    let (bytes, hashes) = recorded(1, 300, Worker::Free);
    let (mut replay, mut rig) = opened(bytes).unwrap();
    for position in [170, 20, 300, 0, 50, 51, 51, 100, 299] {
        let before = rig.kernel.stats().counts.events;
        replay
            .seek(&mut rig.kernel, &mut rig.world, position)
            .unwrap();
        assert_eq!(
            (replay.position(), rig.hash()),
            (position, hashes[position as usize].clone())
        );
        assert!(rig.kernel.stats().counts.events - before < 50 * 40);
    }
    assert!(matches!(
        replay.seek(&mut rig.kernel, &mut rig.world, 301),
        Err(Error::OutOfRange { .. })
    ));
}

#[test]
fn a_divergence_names_the_first_step_that_shows_it_and_the_section() {
    let (mut live, file) = (rig(builder(), Worker::Lockstep), Shared::default());
    live.kernel
        .record_into(&live.world, file.clone(), often())
        .unwrap();
    live.run(60);
    live.kernel.shutdown(&mut live.world);
    let diverge = |upset: fn(&mut Rig)| {
        let (mut replay, mut rig) = opened(file.bytes()).unwrap();
        replay.seek(&mut rig.kernel, &mut rig.world, 23).unwrap();
        upset(&mut rig);
        match replay.run(&mut rig.kernel, &mut rig.world) {
            Err(Error::Diverged(Divergence {
                step,
                last_good_step,
                sections,
                ..
            })) => (step, last_good_step, sections),
            other => panic!("{other:?}"),
        }
    };
    assert_eq!(
        diverge(|rig| rig.world.digest ^= 1),
        (24, 23, vec!["digest".to_owned()])
    );
    assert_eq!(
        diverge(|rig| _ = rig.kernel.create_object()),
        (24, 23, vec!["kernel.objects".to_owned()])
    );

    let (mut replay, mut other) = (
        opened(file.bytes()).unwrap().0,
        rig(builder().timer_cap(9), Worker::None),
    );
    assert!(
        replay
            .run(&mut other.kernel, &mut other.world)
            .unwrap_err()
            .to_string()
            .contains("timer_cap: 9")
    );
}

#[test]
fn a_journal_that_is_cut_anywhere_replays_to_its_last_whole_step_and_says_so() {
    let (bytes, _) = recorded(3, 40, Worker::Lockstep);
    let mut reached = Vec::new();
    for length in (0..bytes.len())
        .step_by(bytes.len() / 150)
        .chain([bytes.len() - 1])
    {
        // A crash of the machine may leave zeros where the rest should be.
        let steps =
            [0, 5000].map(
                |zeros| match opened([&bytes[..length], &vec![0; zeros]].concat()) {
                    Ok((mut replay, mut rig)) => {
                        let report = replay.run(&mut rig.kernel, &mut rig.world).unwrap();
                        assert!(report.is_cut_short);
                        Some(report.steps)
                    }
                    Err(error) => matches!(error, Error::BadFile { .. })
                        .then_some(None)
                        .unwrap(),
                },
            );
        reached.push(steps[0]);
    }
    assert!(reached.is_sorted() && reached.last() == Some(&Some(40)));
}

#[test]
fn loads_rollbacks_resets_and_jumps_in_mid_recording_replay_too() {
    let (mut live, file) = (rig(builder(), Worker::Lockstep), Shared::default());
    live.kernel
        .record_into(&live.world, file.clone(), often())
        .unwrap();
    live.run(30);
    let (save, snapshot) = (
        live.kernel.save(&live.world).unwrap(),
        live.kernel.snapshot(&live.world).unwrap(),
    );
    let upsets: [&dyn Fn(&mut Rig); 5] = [
        &|live| live.kernel.load(&mut live.world, &save).unwrap(),
        &|live| live.kernel.restore(&mut live.world, &snapshot).unwrap(),
        &|live| live.kernel.reset(&mut live.world),
        &|live| {
            live.world.digest = 1;
            live.kernel.note_world_changed();
        },
        &|live| {
            drop(live.kernel.run_until(
                &mut live.world,
                tickwright::ClockId::REAL,
                Time::on_day(0, ms(9000)),
                99,
            ))
        },
    ];
    for upset in upsets {
        live.run(25);
        upset(&mut live);
    }
    live.kernel.stop_recording(&live.world).unwrap();
    let (mut replay, mut rig) = opened(file.bytes()).unwrap();
    replay.run(&mut rig.kernel, &mut rig.world).unwrap();
    assert_eq!(rig.hash(), live.hash());
}

#[test]
fn a_workers_failure_and_a_bridges_events_and_end_replay_without_either() {
    let set_up = |builder: tickwright::KernelBuilder<Words>| {
        let mut kernel = builder.build().unwrap();
        kernel
            .add_section("words", |words| words, |words| words)
            .unwrap();
        kernel.on(echo("heard"));
        let topics = tickwright::Topics::prefix("worker").or_prefix("host");
        kernel
            .on_topics(topics, |cx, event| cx.world.push(event.to_string()))
            .unwrap();
        kernel
    };
    let (mut live, mut far, file) = (
        set_up(Kernel::builder().fault_policy(FaultPolicy::Disable)),
        kernel::<()>(),
        Shared::default(),
    );
    let (mut words, views) = (
        Words::new(),
        live.add_views(1, |_, (): &mut (), _| {}).unwrap(),
    );
    live.record_into(&words, file.clone(), JournalConfig::default())
        .unwrap();
    live.spawn_worker(
        tickwright::WorkerConfig::new("frail").lockstep(true),
        &views,
        |_, ()| panic!("oops"),
    )
    .unwrap();
    far.attach_bridge("near", live.open_bridge("far").unwrap().1)
        .unwrap();
    far.publish(line("hi")).unwrap();
    far.shutdown(&mut ());
    (0..3).for_each(|_| drop(step(&mut live, &mut words)));
    live.stop_recording(&words).unwrap();

    let (mut replay, mut again) = (
        Replay::from_reader(Cursor::new(file.bytes())).unwrap(),
        Words::new(),
    );
    replay
        .run(&mut set_up(replay.builder()), &mut again)
        .unwrap();
    assert!(again == words && words.len() == 8, "{words:?}");
}

/// Takes nothing until its sender is gone.
pub struct Stalled(pub mpsc::Receiver<()>, pub Shared);

impl Write for Stalled {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let _ = self.0.recv();
        self.1.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Steps until the recording stops, and returns what its fault said.
fn until_it_stops(kernel: &mut Kernel<()>, mut each_step: impl FnMut()) -> String {
    let mut faults = Vec::new();
    until(|| {
        each_step();
        faults = step(kernel, &mut ()).faults;
        !kernel.is_recording()
    });
    assert!(faults[0].culprit == Culprit::Journal && !step(kernel, &mut ()).halted);
    faults.remove(0).message
}

#[test]
fn a_disk_that_stalls_or_fails_stops_the_recording_and_never_the_tick() {
    let (mut kernel, file) = (
        Kernel::<()>::builder()
            .fault_policy(FaultPolicy::Halt)
            .build()
            .unwrap(),
        Shared::default(),
    );
    let (stall, stalled) = mpsc::channel();
    kernel
        .record_into(
            &(),
            Stalled(stalled, file.clone()),
            JournalConfig::default().max_backlog_bytes(50_000),
        )
        .unwrap();
    assert!(until_it_stops(&mut kernel, || {}).contains("50000 bytes behind"));
    drop(stall);
    assert!(matches!(
        kernel.stop_recording(&()),
        Err(Error::Recording { .. })
    ));
    let mut replay = Replay::from_reader(Cursor::new(file.bytes())).unwrap();
    let report = replay
        .run(&mut replay.builder().build().unwrap(), &mut ())
        .unwrap();
    assert!(report.is_cut_short && report.steps + 1 == kernel.tick().0);

    kernel
        .record_into(&(), Cursor::new([0; 2000]), JournalConfig::default())
        .unwrap();
    assert!(until_it_stops(&mut kernel, || {}).contains("failed to write"));
}

#[test]
fn what_has_no_codec_is_named() {
    let mut kernel = kernel::<()>();
    let mut lane = kernel.lane("lane").unwrap();
    kernel
        .record_into(&(), io::sink(), JournalConfig::default())
        .unwrap();
    kernel.on(|_, _: &Number| {});
    assert!(
        until_it_stops(&mut kernel, || lane.push(Number(1)).unwrap()).contains("\"test.number\"")
    );
    let kind = kernel
        .add_timer_kind(
            tickwright::TimerConfig::new("fidget").transient(),
            |_, _: tickwright::Expiry<()>| {},
        )
        .unwrap();
    kernel.schedule(kind, Ticks(9), ()).unwrap();
    let refused = kernel
        .record_into(&(), io::sink(), JournalConfig::default())
        .unwrap_err();
    assert_eq!(
        refused.to_string(),
        "cannot store timer kind \"fidget\": it has no codec"
    );
}
