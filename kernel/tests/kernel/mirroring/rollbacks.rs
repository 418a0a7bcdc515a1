//! Checkpoints and rollbacks during a recording, and the replays and recoveries that repeat them.

use tickwright::events::Restored;
use tickwright::{Checkpoint, Event, Question, Reply, WorkerConfig};

use super::*;

impl Run {
    /// Goes back up to `depth` steps, and runs to one beyond where it was, with a checkpoint after each.
    fn frame(
        &mut self,
        kept: &mut Vec<Checkpoint>,
        depth: u32,
        mut after_step: impl FnMut(&mut Self),
    ) {
        let undone = (depth as usize).min(kept.len().saturating_sub(1));
        kept.truncate(kept.len() - undone);
        if let Some(&then) = kept.last() {
            self.kernel.roll_back(&mut self.town, then).unwrap();
        }
        for _ in 0..=undone {
            self.step();
            after_step(self);
            kept.push(self.kernel.checkpoint(&mut self.town).unwrap());
        }
    }
}

#[test]
fn a_game_that_rolls_back_in_each_frame_replays_and_recovers_exactly() {
    for seed in 0..12 {
        let (mut run, mut rng) = (Run::new(Kernel::builder().seed(seed), 30), Rng::new(seed));
        let (folder, config) = (tempfile::tempdir().unwrap(), JournalConfig::default());
        let file = run.record(config.clone().snapshot_every(Ticks(70)));
        let (mut hashes, mut kept) = (vec![run.hash()], Vec::new());
        while hashes.len() < 300 {
            run.frame(&mut kept, rng.below(6), |run| {
                hashes.push(run.hash());
                match rng.below(60) {
                    0 => run.kernel.note_world_changed(),
                    1..20 => run.meddle(&mut rng),
                    _ => {}
                }
            });
            run.meddle(&mut rng);
            if rng.chance(0.1) {
                run.kernel.note_world_changed();
            }
        }
        // It fails unless the writer's copy has followed each rollback.
        run.kernel.stop_recording(&run.town).unwrap();
        let (mut replay, mut again) = Run::replaying(file.bytes(), 30);
        for position in (1..300).chain((0..20).map(|_| rng.below(299) + 1)) {
            let sought = replay.seek(&mut again.kernel, &mut again.town, position.into());
            sought.unwrap_or_else(|error| panic!("seed {seed}: {error}"));
            assert_eq!(again.hash(), hashes[position as usize], "seed {seed}");
        }

        let recovering = || {
            let mut run = Run::new(Kernel::builder().seed(seed), 30);
            let series = JournalSeries::open(&folder).unwrap();
            (run.kernel.recover(&mut run.town, series, config.clone())).unwrap();
            run
        };
        let (mut crashed, mut kept) = (recovering(), Vec::new());
        (0..20).for_each(|_| crashed.frame(&mut kept, rng.below(6), |_| {}));
        let (hash, tick) = (crashed.hash(), crashed.kernel.tick());
        drop(crashed);
        let mut recovered = recovering();
        assert_eq!(recovered.hash(), hash, "seed {seed}");
        assert_eq!(recovered.kernel.checkpoint_at(Tick(tick.0 - 1)), None);
    }
}

#[test]
fn a_crash_after_a_refused_rollback_loses_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let recovering = || {
        let (mut kernel, mut wealth) = (kernel::<Tracked<u32>>(), Tracked::new());
        kernel.add_tracked("wealth", |it| it, |it| it).unwrap();
        let map = kernel.open_scope::<Game>("map").unwrap();
        kernel.within(map).unwrap().on_end(|_| {}).unwrap();
        kernel.on(move |cx, _: &Typed| _ = cx.end_scope(map));
        let series = JournalSeries::open(&folder).unwrap();
        (kernel.recover(&mut wealth, series, JournalConfig::default())).unwrap();
        (kernel, wealth)
    };
    let (mut kernel, mut wealth) = recovering();
    let (miser, then) = (
        kernel.create_object().unwrap(),
        kernel.checkpoint(&mut wealth),
    );
    kernel.publish(Typed(0)).unwrap();
    step(&mut kernel, &mut wealth);
    wealth.insert(miser, 7);
    assert!(kernel.roll_back(&mut wealth, then.unwrap()).is_err());
    step(&mut kernel, &mut wealth);
    drop(kernel);
    assert_eq!(recovering().1[miser], 7);
}

#[derive(Event, Clone, Serialize, Deserialize)]
#[event(name = "maths.square", reply = u32, codec)]
struct Square(u32);

#[test]
fn a_replay_gives_the_listeners_of_a_rollback_the_recorded_workers() {
    let set_up = |mut kernel: Kernel<u32>| {
        kernel.add_section("sum", |it| it, |it| it).unwrap();
        kernel.on(|cx, reply: &Reply<Square>| *cx.world += reply.outcome.unwrap());
        kernel.on(|_, _: &Typed| {});
        kernel.on(|cx, restored: &Restored| {
            if let Some(worker) = cx.find_worker("maths").filter(|_| !restored.is_from_a_save) {
                cx.ask(worker, Square(3), Ticks(9)).unwrap();
            }
        });
        kernel
    };
    let (mut kernel, mut sum) = (set_up(Kernel::builder().build().unwrap()), 0);
    let file = Shared::default();
    (kernel.record_into(&sum, file.clone(), JournalConfig::default())).unwrap();
    let views = kernel.add_views(1, |_, (): &mut (), _| {}).unwrap();
    let config = WorkerConfig::new("maths").lockstep(true);
    let worker = kernel.spawn_worker(config, &views, |job, ()| {
        job.receive(|job, it: Question<Square>| job.emit(it.answer(it.request.0.pow(2))));
    });
    worker.unwrap();
    step(&mut kernel, &mut sum);
    kernel.publish(Typed(0)).unwrap();
    let then = kernel.checkpoint(&mut sum).unwrap();
    step(&mut kernel, &mut sum);
    kernel.roll_back(&mut sum, then).unwrap();
    (0..4).for_each(|_| assert_eq!(step(&mut kernel, &mut sum).faults, []));
    kernel.stop_recording(&sum).unwrap();

    let mut replay = Replay::from_reader(Cursor::new(file.bytes())).unwrap();
    let (mut again, mut replayed) = (set_up(replay.builder().build().unwrap()), 0);
    replay.run(&mut again, &mut replayed).unwrap();
    assert_eq!((sum, replayed), (9, 9));
}

#[test]
fn a_recorded_rollback_copies_and_writes_only_what_it_undoes() {
    let (mut run, mut kept) = (Run::crowded(0), Vec::new());
    // A debug build goes through thousands of records in each step.
    run.town.ages.clear();
    let kind = run.kinds[0];
    let churn = move |cx: &mut Context<'_, Town>| {
        let (born, oldest) = (cx.create_object().unwrap(), cx.world.objects.pop());
        remember(&mut cx.world.objects, born);
        cx.world.wealth.insert(born, Counted(1));
        oldest.map(|oldest| cx.destroy_object(oldest));
        cx.schedule(kind, Ticks(2), Counted(1)).unwrap();
    };
    run.kernel.add_module("churn", churn).unwrap();
    run.frame(&mut kept, 0, |_| {});
    let file = run.record(JournalConfig::default());
    kept.clear();
    run.kernel.capture_save(&run.town).unwrap().check().unwrap();
    for _ in 0..30 {
        let [cloned, serialized] = work_of(|| run.frame(&mut kept, 4, |_| {}));
        assert!(cloned < 200 && serialized == 0, "{cloned} and {serialized}");
    }
    let summary = run.kernel.stop_recording(&run.town).unwrap();
    let mut once = Run::crowded(0);
    let state = once.record(JournalConfig::default());
    once.kernel.stop_recording(&once.town).unwrap();
    assert!(summary.steps > 130 && file.bytes().len() < 2 * state.bytes().len());
}
