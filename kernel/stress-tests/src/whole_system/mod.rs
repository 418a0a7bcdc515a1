//! Everything at once: events, timers, scopes, reloads, saves, panics, a stalled worker and full lanes. The seed
//! fixes the game's and the host's dice, and the threads race as they will. `TICKWRIGHT_SEEDS` runs more seeds.

mod game;
mod threads;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::{fs, thread};

use tickwright::{
    DirtyMask, JournalConfig, Kernel, Refusal, Replay, Rng, Save, StateHash, StepReport, Ticks,
};

use crate::support::{lane_for, until};
use game::{PLANTED, PRODUCERS, TIMER_CAP, World, ms};
use threads::Controls;

const MIN_STEPS: usize = 600;
/// A run goes on until it has had all of these.
const MUST_SEE: [&str; 18] = [
    "answer",
    "backlog",
    "bridged",
    "cleanup",
    "edited",
    "expiry",
    "first",
    "full lane",
    "input",
    "load",
    "mark",
    "panic",
    "result",
    "rollback",
    "scoped event",
    "sent",
    "stall",
    "timeout",
];

fn check(kernel: &Kernel<World>, world: &mut World, report: &StepReport) {
    let (stats, audit) = (kernel.stats(), &mut world.audit);
    assert!(
        report.faults.iter().all(|fault| fault.message == PLANTED),
        "{:?}",
        report.faults
    );
    assert_eq!(stats.counts.faults, audit.panics);
    assert!(report.counts.timers_expired <= TIMER_CAP.into());
    assert!(report.timer_backlog == 0 || report.counts.timers_expired == u64::from(TIMER_CAP));
    assert!(
        stats.objects == world.objects.len()
            && world.objects.iter().all(|&object| kernel.is_alive(object))
    );
    // A request that has ended has its reply queued, and a timer that has ended its cleanup.
    if report.deferred.is_none() {
        assert_eq!(
            (stats.requests_open, stats.timers_pending),
            (
                world.requests_open,
                world.timers.len() + world.requests_open
            )
        );
        assert!(
            world
                .timers
                .iter()
                .all(|&timer| kernel.remaining(timer).is_some())
        );
    }
    let changed = BTreeSet::from_iter(kernel.changes().iter().map(|change| change.object));
    assert!(
        changed.len() == kernel.changes().len()
            && changed.iter().all(|&object| kernel.is_alive(object))
    );
    assert!(
        std::mem::take(&mut audit.marked)
            .into_iter()
            .all(|object| changed.contains(&object) || !kernel.is_alive(object))
    );
    let is_from_afar = kernel
        .changes()
        .iter()
        .any(|change| change.mask == DirtyMask(2));
    audit.seen.extend(is_from_afar.then_some("mark"));
    audit
        .seen
        .extend((report.timer_backlog > 0).then_some("backlog"));
    audit
        .seen
        .extend((stats.workers[0].ticks_behind > Ticks(20)).then_some("stall"));
}

/// Ends the other threads, also when a check fails.
struct Ending<'a>(&'a Controls);

impl Drop for Ending<'_> {
    fn drop(&mut self) {
        self.0.is_over.store(true, Relaxed);
    }
}

/// Returns the hash after each step.
fn play(seed: u64, folder: &std::path::Path) -> Vec<StateHash> {
    let (controls, mut hashes) = (Controls::new(), Vec::new());
    let [table, save] = ["table.csv", "save"].map(|name| folder.join(name));
    let write_table =
        |handler| fs::write(&table, format!("tag,handler\nspell,{handler}\n")).unwrap();
    thread::scope(|scope| {
        let (mut kernel, mut world, mut dice) = (
            game::install(game::builder(seed)),
            World::default(),
            Rng::new(seed),
        );
        let (ending, producers) = (
            Ending(&controls),
            threads::start(scope, &mut kernel, &controls),
        );
        write_table("first");
        kernel.watch_table(&table).unwrap();
        let config = JournalConfig::default()
            .hash_every(Ticks(7))
            .snapshot_every(Ticks(100));
        kernel
            .record(&world, folder.join("journal"), config)
            .unwrap();
        let (mut lane, mut snapshot, mut saving) = (kernel.lane(lane_for(32)).unwrap(), None, None);
        let mut step = |kernel: &mut Kernel<World>, world: &mut World, elapsed| {
            let report = kernel.step(world, elapsed);
            check(kernel, world, &report);
            hashes.push(kernel.state_hash(world).unwrap());
            hashes.len()
        };
        until(|| {
            let happened = match dice.below(200) {
                0..8 => std::iter::repeat_with(|| {
                    controls.offer(PRODUCERS - 1, |input| lane.push(input))
                })
                .find_map(Result::err)
                .map(|refusal| {
                    if refusal == Refusal::Full {
                        "full lane"
                    } else {
                        panic!("{refusal}")
                    }
                }),
                8..12 => {
                    controls.is_stalled.fetch_not(Relaxed);
                    None
                }
                12 if world.audit.seen.contains("first") => {
                    write_table(
                        ["edited", "edited", "first", "no such handler"][dice.below(4) as usize],
                    );
                    None
                }
                13 | 14 => saving
                    .replace(kernel.save_to(&world, &save).unwrap())
                    .and_then(|earlier| earlier.wait().err())
                    .map(|error| panic!("{error}")),
                15 => saving.take().map(|pending| {
                    pending
                        .wait()
                        .and_then(|()| kernel.load(&mut world, &Save::read(&save)?))
                        .unwrap();
                    "load"
                }),
                16 | 17 => snapshot.replace(kernel.snapshot(&world).unwrap()).and(None),
                18 => snapshot.as_ref().map(|snapshot| {
                    kernel
                        .restore(&mut world, snapshot)
                        .map(|()| "rollback")
                        .unwrap()
                }),
                _ => None,
            };
            world.audit.seen.extend(happened);
            world
                .audit
                .seen
                .extend(controls.has_sent.load(Relaxed).then_some("sent"));
            let steps = step(&mut kernel, &mut world, ms(dice.below(40).into()));
            if steps > MIN_STEPS {
                // An edit is adopted only once the file has been left alone for a while.
                thread::sleep(ms(1));
            }
            steps >= MIN_STEPS && world.audit.seen.iter().eq(&MUST_SEE)
        });
        drop(ending);
        until(|| {
            let have_ended = producers.iter().all(|thread| thread.is_finished());
            step(&mut kernel, &mut world, ms(1));
            have_ended
        });
        assert_eq!(
            world.audit.inputs,
            controls
                .accepted
                .each_ref()
                .map(|count| count.load(Relaxed))
        );
        kernel.stop_recording(&world).unwrap();
        kernel.shutdown(&mut world);
        assert_eq!((world.timers.len(), world.requests_open), (0, 0));
    });
    assert_eq!(
        Arc::strong_count(&controls.text),
        1,
        "an event was never dropped"
    );
    hashes
}

#[test]
fn the_books_balance_at_each_step_and_the_replay_is_the_same() {
    for seed in 0..std::env::var("TICKWRIGHT_SEEDS").map_or(2, |seeds| seeds.parse().unwrap()) {
        let folder = tempfile::tempdir().unwrap();
        let hashes = play(seed, folder.path());
        let mut replay = Replay::open(folder.path().join("journal")).unwrap();
        let (mut kernel, mut world) = (game::install(replay.builder()), World::default());
        for (step, hash) in hashes.iter().enumerate() {
            replay.step(&mut kernel, &mut world).unwrap().unwrap();
            assert_eq!(
                kernel.state_hash(&world).unwrap().differences(hash),
                [""; 0],
                "seed {seed}, step {step}"
            );
        }
        assert!(!replay.run(&mut kernel, &mut world).unwrap().is_cut_short);
    }
}
