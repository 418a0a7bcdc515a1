//! Series of journals, and going on from them.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tickwright::events::Recovered;
use tickwright::{
    ClientId, Culprit, Error, FaultPolicy, JournalConfig, JournalSeries, Kernel, KernelBuilder,
    Receiver, Recovery, Replay, Reply, RequestError, Rng, Row, RunEnding, Table, Tick, Ticks,
    Tracked, WorkerConfig,
};

use crate::stateful::{Riddle, Rig, Worker, builder, rig};
use crate::support::*;

fn often() -> JournalConfig {
    JournalConfig::default()
        .hash_every(Ticks(10))
        .snapshot_every(Ticks(50))
}

fn series(folder: impl AsRef<Path>) -> JournalSeries {
    JournalSeries::open(folder).unwrap()
}

pub fn journals_in(folder: impl AsRef<Path>) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|it| it.unwrap().path());
    let mut journals =
        Vec::from_iter(paths.filter(|it| it.extension() == Some("journal".as_ref())));
    journals.sort();
    journals
}

fn newest_in(folder: impl AsRef<Path>) -> PathBuf {
    journals_in(folder).pop().unwrap()
}

fn recovered(folder: impl AsRef<Path>) -> (Rig, Option<Recovery>) {
    let mut rig = rig(builder(), Worker::Lockstep);
    let recovery = rig.kernel.recover(&mut rig.world, series(folder), often());
    (rig, recovery.unwrap())
}

/// Adds up what it is sent, times `factor`, and panics at 13.
fn adder(builder: KernelBuilder<u64>, factor: u64) -> Kernel<u64> {
    let mut kernel = builder.build().unwrap();
    kernel.add_section("sum", |sum| sum, |sum| sum).unwrap();
    kernel.on(move |cx, typed: &Typed| {
        *cx.world += factor * u64::from(typed.0);
        assert_ne!(typed.0, 13);
    });
    kernel
}

struct Adder {
    kernel: Kernel<u64>,
    sum: u64,
}

impl Adder {
    fn start(series: JournalSeries, factor: u64) -> Result<(Self, Option<Recovery>), Error> {
        let (mut kernel, mut sum) = (adder(Kernel::builder(), factor), 0);
        let recovery = kernel.recover(&mut sum, series, often())?;
        Ok((Self { kernel, sum }, recovery))
    }

    /// Runs a step for each number.
    fn add(&mut self, numbers: impl IntoIterator<Item = u32>) {
        let mut lane = self.kernel.lane("numbers").unwrap();
        for number in numbers {
            let _ = lane.push(Typed(number));
            step(&mut self.kernel, &mut self.sum);
        }
    }

    /// Leaves a run of so many steps that has added 1 in each, and was never stopped.
    fn crash_after(folder: impl AsRef<Path>, steps: usize) {
        Self::start(series(folder), 1)
            .unwrap()
            .0
            .add(vec![1; steps]);
    }
}

#[test]
fn each_recovery_has_the_state_of_the_last_step_and_each_file_plays_alone() {
    for seed in 0..4 {
        let (folder, mut dice) = (tempfile::tempdir().unwrap(), Rng::new(seed));
        let mut last: Option<(String, RunEnding)> = None;
        for _ in 0..8 {
            let (mut live, recovery) = recovered(&folder);
            assert!(recovery.iter().all(|recovery| recovery.loss.is_none()));
            assert_eq!(
                recovery.map(|it| (live.hash(), it.ending)),
                last,
                "seed {seed}"
            );
            for _ in 0..dice.below(4) * dice.below(40) {
                (0..dice.below(3)).for_each(|_| live.meddle(dice.below(u32::MAX)));
                live.run(1);
            }
            let mut ending = RunEnding::Interrupted;
            if dice.below(3) == 0 {
                live.meddle(dice.below(u32::MAX));
                live.kernel.stop_recording(&live.world).unwrap();
                ending = RunEnding::Stopped;
            }
            last = Some((live.hash(), ending));
        }
        let mut steps = 0;
        for path in journals_in(&folder) {
            assert!(
                path.to_str()
                    .unwrap()
                    .ends_with(&format!("-step-{steps}.journal"))
            );
            let mut replay = Replay::open(path).unwrap();
            let mut rig = rig(replay.builder(), Worker::None);
            steps += replay.run(&mut rig.kernel, &mut rig.world).unwrap().steps;
        }
        assert!(steps > 50);
    }
}

#[test]
fn a_run_with_a_lockstep_worker_and_requests_goes_on_as_if_it_had_never_ended() {
    let set_up = || {
        let mut kernel = adder(Kernel::builder(), 1);
        let views = kernel.add_views(1, |sum, view: &mut u64, _| *view = *sum);
        let config = WorkerConfig::new("oracle").lockstep(true);
        let oracle = kernel.spawn_worker(config, &views.unwrap(), |job, &sum| {
            job.receive(|job, riddle: tickwright::Question<Riddle>| {
                job.emit(riddle.answer(riddle.request.0.to_string()))
            });
            let dice = job.rng().below(100);
            job.emit(Typed(20 + dice + sum as u32 % 7));
        });
        let oracle = oracle.unwrap();
        kernel.on(|cx, reply: &Reply<Riddle>| {
            *cx.world += reply.outcome.as_ref().unwrap().parse::<u64>().unwrap()
        });
        let ask = move |cx: &mut tickwright::Context<u64>| {
            _ = cx.ask(oracle, Riddle(*cx.world as u32 % 100), Ticks(9))
        };
        kernel.add_module("asking", ask).unwrap();
        (kernel, 0)
    };
    let (mut whole, mut expected) = set_up();
    let folder = tempfile::tempdir().unwrap();
    for (life, steps) in [0, 7, 0, 50, 1, 20, 3, 0, 5].into_iter().enumerate() {
        let (mut kernel, mut sum) = set_up();
        kernel.recover(&mut sum, series(&folder), often()).unwrap();
        for _ in 0..steps {
            assert_eq!(step(&mut kernel, &mut sum).faults, []);
            step(&mut whole, &mut expected);
        }
        assert_eq!(
            kernel.state_hash(&sum).unwrap(),
            whole.state_hash(&expected).unwrap()
        );
        if life % 3 == 2 {
            // This lands the result in flight, which must then not come again.
            kernel.close_lanes(&mut sum);
            whole.pause();
            step(&mut whole, &mut expected);
            whole.resume();
            kernel.stop_recording(&sum).unwrap();
        }
    }
}

#[test]
fn a_torn_zeroed_or_garbled_tail_costs_only_the_steps_in_it() {
    let source = tempfile::tempdir().unwrap();
    Adder::crash_after(&source, 70);
    let [older, newest] = <[_; 2]>::try_from(journals_in(&source)).unwrap();
    let (bytes, mut reached) = (fs::read(&newest).unwrap(), Vec::new());
    for length in (0..bytes.len()).step_by(23).chain([bytes.len()]) {
        let with_a_hole = [&[0; 40], bytes.get(length + 40..).unwrap_or_default()].concat();
        for tail in [vec![], vec![0; 5000], vec![0xa5; 100], with_a_hole] {
            let folder = tempfile::tempdir().unwrap();
            let place = |path: &Path| folder.path().join(path.file_name().unwrap());
            fs::copy(&older, place(&older)).unwrap();
            fs::write(place(&newest), [&bytes[..length], &tail].concat()).unwrap();
            match Adder::start(series(&folder), 1) {
                Ok((adder, _)) => {
                    assert!(adder.sum >= 50 && adder.kernel.tick() == Tick(adder.sum));
                    reached.extend(tail.is_empty().then_some(adder.sum));
                }
                // No crash does that to a file's first state, which is on the disk before the file has its name.
                Err(Error::BadFile { path, .. }) => {
                    assert!(reached.last() == Some(&50) && path == Some(place(&newest)))
                }
                Err(other) => panic!("{other}"),
            }
        }
    }
    assert!(reached.is_sorted() && reached[0] == 50 && reached.last() == Some(&70));
}

#[test]
fn damage_among_the_last_steps_is_reported_and_the_file_stays() {
    let folder = tempfile::tempdir().unwrap();
    Adder::crash_after(&folder, 40);
    let path = newest_in(&folder);
    let mut bytes = fs::read(&path).unwrap();
    let place = bytes.len() - 200;
    bytes[place] ^= 1;
    fs::write(&path, &bytes).unwrap();
    let (mut adder, recovery) = Adder::start(series(&folder), 1).unwrap();
    assert!(matches!(
        recovery.unwrap().loss,
        Some(Error::BadFile { .. })
    ));
    assert!((30..40).contains(&adder.sum) && fs::read(&path).unwrap() == bytes);
    let faults = step(&mut adder.kernel, &mut adder.sum).faults;
    assert!(faults[0].culprit == Culprit::Journal && faults[0].message.contains("may be lost"));
}

#[test]
fn a_file_that_a_kill_has_left_unfinished_is_passed_over_and_a_world_never_starts_afresh() {
    let folder = tempfile::tempdir().unwrap();
    Adder::crash_after(&folder, 60);
    let newest = newest_in(&folder);
    let start = fs::read(&newest).unwrap()[..100].to_vec();
    fs::remove_file(newest).unwrap();
    fs::write(folder.path().join("next.tmp"), &start).unwrap();
    let (adder, recovery) = Adder::start(series(&folder), 1).unwrap();
    let recovery = recovery.unwrap();
    assert_eq!((adder.sum, recovery.ending), (50, RunEnding::Interrupted));
    assert!(recovery.loss.is_none());
    drop(adder);

    for path in journals_in(&folder) {
        fs::write(path, &start).unwrap();
    }
    assert!(matches!(
        Adder::start(series(&folder), 1),
        Err(Error::BadFile { .. })
    ));
}

#[test]
fn a_folder_has_one_recording_at_a_time_also_after_that_has_failed() {
    let folder = tempfile::tempdir().unwrap();
    let (mut kernel, mut sum) = (adder(Kernel::builder(), 1), 5);
    let no_room = often().min_free_bytes(u64::MAX);
    kernel
        .recover(&mut sum, series(&folder), no_room.clone())
        .unwrap();
    until(|| {
        step(&mut kernel, &mut sum);
        !kernel.is_recording()
    });
    let refused = JournalSeries::open(&folder).unwrap_err().to_string();
    assert!(refused.contains("another recording"), "{refused}");

    // The room that is left takes the last state.
    assert!(kernel.stop_recording(&sum).is_err());
    kernel.record_series(&6, series(&folder), no_room).unwrap();
    kernel.stop_recording(&6).unwrap();
    assert_eq!(Adder::start(series(&folder), 1).unwrap().0.sum, 6);
}

#[test]
fn another_build_goes_on_after_a_clean_stop_and_after_a_crash_only_if_it_may_go_back() {
    let folder = tempfile::tempdir().unwrap();
    let (mut first, _) = Adder::start(series(&folder), 1).unwrap();
    first.add([0; 20].into_iter().chain([1; 15]));
    drop(first);
    let before = journals_in(&folder);
    assert!(matches!(
        Adder::start(series(&folder), 2),
        Err(Error::Diverged(_))
    ));
    assert_eq!(journals_in(&folder), before);

    let (mut second, recovery) =
        Adder::start(series(&folder).go_back_on_divergence(true), 2).unwrap();
    assert!(matches!(recovery.unwrap().loss, Some(Error::Diverged(_))));
    assert_eq!((second.kernel.tick(), second.sum), (Tick(20), 0));
    second.add([1; 15]);
    second.kernel.shutdown(&mut second.sum);

    let (mut third, mut sum) = (adder(Kernel::builder().timer_cap(9), 3), 0);
    let recovery = third
        .recover(&mut sum, series(&folder), often())
        .unwrap()
        .unwrap();
    assert_eq!(
        (recovery.ending, recovery.steps_replayed, sum),
        (RunEnding::Stopped, 0, 30)
    );
}

/// A world of a purse and a column. The column goes wrong in the step `slip`.
fn bank<P>(series: JournalSeries, pay: fn(&mut P), slip: u64) -> Result<OpenBank<P>, Error>
where
    P: Default + Serialize + DeserializeOwned + Send + 'static,
{
    let mut kernel = Kernel::<Bank<P>>::builder().build().unwrap();
    (kernel.add_section("purse", |it| &it.0, |it| &mut it.0)).unwrap();
    (kernel.add_tracked("ages", |it| &it.1, |it| &mut it.1)).unwrap();
    let (mut world, object) = (Bank::<P>::default(), kernel.create_object().unwrap());
    world.1.insert(object, 0);
    let work = kernel.add_module("work", move |cx| {
        pay(&mut cx.world.0);
        cx.world.1[object] += 1 + u32::from(cx.tick() == Tick(slip));
    });
    work.unwrap();
    let recovery = kernel.recover(&mut world, series, JournalConfig::default())?;
    Ok((kernel, world, recovery))
}

type Bank<P> = (P, Tracked<u32>);
type OpenBank<P> = (Kernel<Bank<P>>, Bank<P>, Option<Recovery>);

#[test]
fn steps_that_a_changed_type_leaves_unchecked_are_refused_or_named_and_cost_no_others() {
    #[derive(Default, Serialize, Deserialize)]
    struct Purse {
        gold: u32,
    }
    #[derive(Default, Serialize, Deserialize)]
    struct LaterPurse {
        gold: u32,
        #[serde(default)]
        gems: u32,
    }
    let pay_double = |purse: &mut LaterPurse| purse.gold += 2;
    for (slip, reached) in [(u64::MAX, 100), (99, 98)] {
        let folder = tempfile::tempdir().unwrap();
        let (mut kernel, mut world, _) = bank(
            series(&folder),
            |purse: &mut Purse| purse.gold += 1,
            u64::MAX,
        )
        .unwrap();
        (0..100).for_each(|_| _ = step(&mut kernel, &mut world));
        drop(kernel);

        let (before, doubt) = (journals_in(&folder), r#"cannot be checked in ["purse"]"#);
        let refused = bank(series(&folder), pay_double, u64::MAX).err().unwrap();
        assert!(refused.to_string().contains(doubt), "{refused}");
        assert_eq!(journals_in(&folder), before);

        let lenient = series(&folder).go_back_on_divergence(true);
        let (mut kernel, mut world, recovery) = bank(lenient, pay_double, slip).unwrap();
        let recovery = recovery.unwrap();
        assert_eq!(
            (kernel.tick(), recovery.steps_unchecked),
            (Tick(reached), reached)
        );
        assert_eq!(recovery.loss.is_some(), reached < 100);
        assert_eq!(recovery.unchecked_sections, ["purse"]);
        let faults = step(&mut kernel, &mut world).faults;
        assert!(faults.last().unwrap().to_string().contains(doubt));
    }
}

#[test]
fn a_second_recovery_is_refused_with_its_cause() {
    let folders = [(); 2].map(|()| tempfile::tempdir().unwrap());
    let (mut adder, _) = Adder::start(series(&folders[0]), 1).unwrap();
    let refused = adder
        .kernel
        .recover(&mut adder.sum, series(&folders[1]), often());
    assert!(
        refused
            .unwrap_err()
            .to_string()
            .contains("call `recover` once")
    );
}

#[test]
fn a_build_that_panics_in_the_replay_goes_back_with_its_lanes_and_its_outbox_open() {
    let folder = tempfile::tempdir().unwrap();
    Adder::crash_after(&folder, 15);
    let (mut kernel, mut sum) = (adder(Kernel::builder(), 1), 0);
    kernel.on(|cx, _: &Typed| assert!(!cx.is_repeat() || *cx.world < 12));
    let (mut lane, mut outbox) = (
        kernel.lane("lane").unwrap(),
        kernel.open_outbox("out").unwrap(),
    );
    let series = series(&folder).go_back_on_divergence(true);
    kernel.recover(&mut sum, series, often()).unwrap();
    lane.push(Typed(5)).unwrap();
    kernel.send(Receiver::Everyone, line(1)).unwrap();
    assert!(!step(&mut kernel, &mut sum).halted);
    assert_eq!((sum, outbox.drain(|_, _| {})), (16, 1));
}

#[test]
fn a_step_that_panicked_is_left_out_and_stays_in_its_file() {
    let folder = tempfile::tempdir().unwrap();
    let bounded = || series(&folder).keep_time(Duration::from_secs(1));
    let (mut first, _) = Adder::start(bounded(), 1).unwrap();
    // A host may step a halted kernel for a long time.
    first.add([1, 2, 3, 13].into_iter().chain([1; 300]));
    first.kernel.shutdown(&mut first.sum);
    let evidence = newest_in(&folder);
    for _ in 0..12 {
        let (mut adder, recovery) = Adder::start(bounded(), 1).unwrap();
        assert_eq!(recovery.unwrap().ending, RunEnding::Halted);
        assert_eq!((adder.kernel.tick(), adder.sum), (Tick(3), 6));
        adder.add([13]);
    }
    assert_eq!(journals_in(&folder).len(), 6);
    let (mut replay, mut sum) = (Replay::open(evidence).unwrap(), 0);
    let mut kernel = adder(replay.builder(), 1);
    replay.seek(&mut kernel, &mut sum, 3).unwrap();
    assert!(replay.step(&mut kernel, &mut sum).unwrap().unwrap().halted);

    let (mut last, _) = Adder::start(bounded(), 1).unwrap();
    last.add([4]);
    assert_eq!(last.sum, 10);
}

#[test]
fn a_panic_between_two_steps_leaves_the_world_of_the_first() {
    let folder = tempfile::tempdir().unwrap();
    let (mut first, _) = Adder::start(series(&folder), 1).unwrap();
    let spoil = |cx: &mut tickwright::Context<u64>, _: &str| {
        *cx.world = 99;
        panic!("half done")
    };
    first.kernel.add_command("spoil", "", spoil).unwrap();
    first.add([1, 2]);
    assert!(first.kernel.run_command(&mut first.sum, "spoil").is_err());
    assert!(step(&mut first.kernel, &mut first.sum).halted);
    drop(first);
    let (second, recovery) = Adder::start(series(&folder), 1).unwrap();
    assert_eq!(
        (second.sum, recovery.unwrap().ending),
        (3, RunEnding::Halted)
    );
}

#[test]
fn a_series_is_refused_where_a_fault_would_disable_a_callback() {
    let folder = tempfile::tempdir().unwrap();
    let mut kernel = adder(Kernel::builder().fault_policy(FaultPolicy::Disable), 1);
    let refused = kernel
        .recover(&mut 0, series(&folder), often())
        .unwrap_err();
    assert!(refused.to_string().contains("FaultPolicy::Disable"));
}

#[test]
fn nothing_is_sent_twice_and_the_earlier_runs_clients_and_bridges_are_gone() {
    let folder = tempfile::tempdir().unwrap();
    let set_up = || {
        let mut kernel = kernel::<Words>();
        kernel
            .add_section("words", |words| words, |words| words)
            .unwrap();
        kernel.on(|cx, typed: &Typed| cx.send(Receiver::Everyone, line(typed.0)).unwrap());
        kernel.on(|cx, _: &Recovered| cx.world.push("recovered".into()));
        kernel.on(|cx, reply: &Reply<Riddle>| {
            assert_eq!(reply.outcome, Err(RequestError::Cancelled));
            cx.world.push("cancelled".into())
        });
        let outbox = kernel.open_outbox("network").unwrap();
        (kernel, outbox, Words::new())
    };
    let (mut kernel, _outbox, mut words) = set_up();
    let views = kernel.add_views(1, |_, (): &mut (), _| {}).unwrap();
    let task = kernel.add_worker("idle", &views, |_, ()| {}).unwrap();
    let idle = kernel.find_worker("idle").unwrap();
    kernel
        .recover(&mut words, series(&folder), often())
        .unwrap();
    let object = kernel.create_object().unwrap();
    kernel.ask(idle, Riddle(1), Ticks(99)).unwrap();
    kernel.client_ids().note_given(ClientId(41));
    kernel.lane("lane").unwrap().push(Typed(1)).unwrap();
    (0..3).for_each(|_| drop(step(&mut kernel, &mut words)));
    drop((kernel, task));

    for expected in [
        &["recovered", "cancelled"][..],
        &["recovered", "cancelled", "recovered"],
    ] {
        let (mut kernel, mut outbox, mut words) = set_up();
        kernel
            .recover(&mut words, series(&folder), often())
            .unwrap();
        assert_eq!(kernel.client_ids().first_unused(), ClientId(42));
        assert_eq!(step(&mut kernel, &mut words).faults, []);
        assert!(
            words == expected && outbox.drain(|_, _| {}) == 0,
            "{words:?}"
        );
        assert_eq!(kernel.changes()[0].object, object);
    }
}

#[test]
fn this_runs_tables_and_config_take_the_place_of_the_recorded_ones() {
    let folder = tempfile::tempdir().unwrap();
    let config = folder.path().join("rules.toml");
    let start = |handler: &str, luck: u32| {
        let (mut kernel, mut sum) = (adder(Kernel::builder(), 1), 0);
        let variable = kernel
            .add_cvar(tickwright::CvarConfig::new("luck", 1_u32))
            .unwrap();
        for (name, amount) in [("one", 1), ("ten", 10)] {
            let pay = move |cx: &mut tickwright::Context<u64>, _: &tickwright::Call<'_>| {
                *cx.world += amount;
                tickwright::Outcome::SUCCESS
            };
            kernel.add_handler_fn(name, pay).unwrap();
        }
        kernel
            .add_table(&Table::new("wages", [Row::new("pay", handler)]))
            .unwrap();
        let pay = kernel.tag("pay").unwrap();
        kernel
            .add_module("paying", move |cx| drop(cx.execute(pay)))
            .unwrap();
        fs::write(&config, format!("luck = {luck}")).unwrap();
        kernel.load_config(&config).unwrap();
        kernel.recover(&mut sum, series(&folder), often()).unwrap();
        (0..3).for_each(|_| assert_eq!(step(&mut kernel, &mut sum).faults, []));
        (sum, variable.get())
    };
    assert_eq!(
        [start("one", 2), start("ten", 3), start("one", 4)],
        [(3, 2), (33, 3), (36, 4)]
    );
}

#[test]
fn a_series_keeps_its_last_time_or_its_last_bytes_and_leaves_other_files_alone() {
    let run = |limit: fn(JournalSeries) -> JournalSeries| {
        let folder = tempfile::tempdir().unwrap();
        let others = ["notes.txt", "1-step-0.journal"].map(|name| folder.path().join(name));
        others
            .iter()
            .for_each(|path| fs::write(path, "mine").unwrap());
        let config = JournalConfig::default().snapshot_every(Ticks(0));
        for _ in 0..2 {
            let (mut kernel, mut sum) = (adder(Kernel::builder(), 1), 0);
            (kernel.recover(&mut sum, limit(series(&folder)), config.clone())).unwrap();
            // Until it has begun twelve files, however far its writer is behind.
            let number = || series_number(&folder);
            let first = number();
            until(|| {
                (0..5).for_each(|_| assert_eq!(step(&mut kernel, &mut sum).faults, []));
                std::thread::sleep(ms(1));
                number() > first + 12
            });
        }
        assert!(others.iter().all(|path| path.exists()));
        let files = Vec::from_iter(series(&folder).files().map(|path| {
            (
                Replay::open(path).unwrap().steps(),
                fs::metadata(path).unwrap().len(),
            )
        }));
        assert!(files.len() < 10);
        files
    };
    let by_time = run(|series| series.keep_time(Duration::from_secs(1)));
    let steps = |files: &[(u64, u64)]| files.iter().map(|file| file.0).sum::<u64>();
    assert!(
        steps(&by_time) >= 60 && steps(&by_time[1..by_time.len() - 1]) < 60,
        "{by_time:?}"
    );

    let by_bytes = run(|series| series.keep_bytes(20_000));
    let bytes = by_bytes.iter().map(|file| file.1).sum::<u64>();
    assert!(bytes <= 20_000 || by_bytes.len() == 1, "{by_bytes:?}");
}

fn series_number(folder: impl AsRef<Path>) -> u64 {
    let number = |path: &PathBuf| path.file_name()?.to_str()?.get(..8)?.parse().ok();
    journals_in(folder)
        .iter()
        .filter_map(number)
        .max()
        .unwrap_or(0)
}

#[test]
fn a_bounded_series_gives_up_its_older_files_for_room_and_an_unbounded_one_does_not() {
    for (limit, files) in [(None, 4), (Some(u64::MAX), 1)] {
        let folder = tempfile::tempdir().unwrap();
        Adder::crash_after(&folder, 120);
        let series = limit
            .into_iter()
            .fold(series(&folder), JournalSeries::keep_bytes);
        let (mut kernel, mut sum) = (adder(Kernel::builder(), 1), 0);
        (kernel.recover(&mut sum, series, often().min_free_bytes(u64::MAX))).unwrap();
        step(&mut kernel, &mut sum);
        assert!(kernel.stop_recording(&sum).is_err());
        assert_eq!(journals_in(&folder).len(), files);
        assert_eq!(Adder::start(self::series(&folder), 1).unwrap().0.sum, 120);
    }
}
