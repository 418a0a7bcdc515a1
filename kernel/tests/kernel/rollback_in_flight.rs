//! Checkpoints that hold waiting events, open requests, workers' mail and results, and handlers' state.

use std::collections::BTreeSet;

use tickwright::{
    Call, Context, CvarConfig, Event, Handler, Kernel, Lifecycle, Outcome, Question,
    RawEventConfig, Reply, Row, Scope, Ticks, WorkerConfig,
};

use crate::support::*;

/// Each frame rolls back three steps and runs four, with a hash and a checkpoint after each. `inputs` comes before those.
/// Returns the world after 200 frames, of which the last 50 must not allocate on this thread.
fn after_frames(mut kernel: Kernel<u64>, mut inputs: impl FnMut(&mut Kernel<u64>)) -> u64 {
    let mut world = 0;
    inputs(&mut kernel);
    let mut then = kernel.checkpoint(&mut world).unwrap();
    let mut frame = || {
        kernel.roll_back(&mut world, then).unwrap();
        for nth in 0..4 {
            assert_eq!(step(&mut kernel, &mut world).faults, []);
            inputs(&mut kernel);
            kernel.running_hash(&mut world).unwrap();
            let checkpoint = kernel.checkpoint(&mut world).unwrap();
            then = if nth == 0 { checkpoint } else { then };
        }
    };
    (0..150).for_each(|_| frame());
    let counted = allocation_counter::measure(|| (0..50).for_each(|_| frame()));
    assert_eq!(counted.count_total, 0);
    world
}

/// The steps that are left of those frames.
const STEPS: u64 = 203;

fn summing() -> Kernel<u64> {
    saving(Kernel::builder())
}

#[derive(Event, Clone, Copy)]
#[event(name = "test.large")]
struct Large([u64; 20]);

#[derive(Event, Clone)]
#[event(name = "test.unregistered")]
struct Unregistered;

#[test]
fn a_variable_that_each_step_changes_comes_back_with_no_allocation() {
    let mut kernel = summing();
    let count = kernel.add_cvar(CvarConfig::new("count", 0_u32)).unwrap();
    let counting = move |cx: &mut Context<'_, u64>| {
        cx.set_cvar(&count, count.get() + 1).unwrap();
        *cx.world = count.get().into();
    };
    kernel.add_module("counting", counting).unwrap();
    assert_eq!(after_frames(kernel, |_| {}), STEPS);
}

#[test]
fn a_hash_and_a_checkpoint_allocate_nothing_after_scopes_and_listeners_have_changed() {
    let (mut kernel, mut world) = (summing(), 0);
    for number in 0..100 {
        kernel.open_scope::<Game>(format!("map {number}")).unwrap();
    }
    kernel.on(|cx, _: &Number| {
        let last = cx.find_scope::<Game>("round");
        last.map(|last| cx.end_scope(last));
        let round = cx.open_scope::<Game>("round").unwrap();
        (cx.within(round).unwrap()).on(|cx, _: &Typed| *cx.world += 1);
    });
    for number in 0..800 {
        if number % 3 == 0 {
            kernel.publish(Number(0)).unwrap();
        }
        step(&mut kernel, &mut world);
        let counted = allocation_counter::measure(|| {
            kernel.running_hash(&mut world).unwrap();
            kernel.checkpoint(&mut world).unwrap();
        });
        assert!(number < 400 || counted.count_total == 0, "step {number}");
    }
}

#[test]
fn the_running_hash_tells_what_is_in_flight_apart() {
    type Change = fn(&mut Kernel<u64>, Scope<Game>);
    let changes: [Change; 7] = [
        |_, _| {},
        |kernel, _| kernel.publish(Number(1)).unwrap(),
        |kernel, _| kernel.publish(Typed(2)).unwrap(),
        |kernel, _| kernel.publish(Typed(1)).unwrap(),
        |kernel, map| kernel.within(map).unwrap().publish(Typed(1)).unwrap(),
        |kernel, _| _ = [1, 2].map(|number| kernel.publish(Typed(number))),
        |kernel, _| _ = [2, 1].map(|number| kernel.publish(Typed(number))),
    ];
    let hashes = changes.map(|change| {
        let mut kernel = summing();
        kernel.register::<(Number, Typed)>().unwrap();
        let map = kernel.open_scope::<Game>("map").unwrap();
        change(&mut kernel, map);
        kernel.running_hash(&mut 0).unwrap().value()
    });
    assert_eq!(BTreeSet::from(hashes).len(), hashes.len());
}

#[test]
fn waiting_events_come_back_with_no_allocation() {
    let mut kernel = summing();
    let map = kernel.open_scope::<Game>("map").unwrap();
    let raw = kernel
        .register_raw(RawEventConfig::new(
            "test.raw",
            std::alloc::Layout::new::<u8>(),
        ))
        .unwrap();
    kernel.on(|cx, number: &Number| *cx.world += u64::from(number.0));
    kernel.on(|cx, bulk: &Bulk| *cx.world += u64::from(bulk.0));
    kernel.on(|cx, large: &Large| *cx.world += large.0[19]);
    (kernel.on_raw(raw, |cx, bytes| *cx.world += u64::from(bytes[0]))).unwrap();
    let scoped = |cx: &mut Context<'_, u64, Game>, typed: &Typed| *cx.world += u64::from(typed.0);
    kernel.within(map).unwrap().on(scoped);
    kernel.on(|_, _: &Typed| panic!("it is the map's alone"));
    let world = after_frames(kernel, |kernel| {
        kernel.publish(Unregistered).unwrap();
        kernel.publish(Bulk(1)).unwrap();
        kernel.publish(Number(2)).unwrap();
        kernel.publish(Large([4; 20])).unwrap();
        kernel.publish_raw(raw, &[8]).unwrap();
        kernel.within(map).unwrap().publish(Typed(16)).unwrap();
    });
    assert_eq!(world, 31 * STEPS);
}

#[derive(Event, Clone)]
#[event(name = "maths.double", reply = u64)]
struct Double(u64);

#[test]
fn requests_mail_and_results_come_back_with_no_allocation() {
    let mut kernel = summing();
    kernel.register::<Double>().unwrap();
    kernel.on(|cx, reply: &Reply<Double>| *cx.world += reply.outcome.unwrap());
    kernel.on(|cx, number: &Number| *cx.world += u64::from(number.0));
    let views = kernel.add_views(1, |_, (): &mut (), _| {}).unwrap();
    let config = WorkerConfig::new("maths").lockstep(true);
    let worker = kernel.spawn_worker(config, &views, |job, ()| {
        job.receive(|job, question: Question<Double>| {
            job.emit(question.answer(question.request.0 * 2))
        });
        job.receive(|job, number: Number| job.emit(number));
    });
    let worker = worker.unwrap();
    let world = after_frames(kernel, |kernel| {
        kernel.ask(worker, Double(4), Ticks(9)).unwrap();
        kernel.tell(worker, Number(1)).unwrap();
    });
    // A result lands in the step after its job.
    assert_eq!(world, 9 * (STEPS - 1));
}

struct Count;

impl Handler<u64> for Count {
    type State = u64;

    fn run(&self, runs: &mut u64, cx: &mut Context<'_, u64>, _: &Call<'_>) -> Outcome {
        *runs += 1;
        *cx.world += *runs;
        Outcome::SUCCESS
    }
}

#[test]
fn handlers_state_comes_back_with_no_allocation() {
    let mut kernel = summing();
    kernel.add_handler("count", |_| Ok(Count)).unwrap();
    let tags = [
        ("kept", Lifecycle::Singleton),
        ("cached", Lifecycle::Cached),
    ]
    .map(|(tag, life)| {
        (kernel.add_row(Row::new(tag, "count").lifecycle(life))).unwrap();
        kernel.tag(tag).unwrap()
    });
    (kernel.add_module("running", move |cx| _ = tags.map(|tag| cx.execute(tag)))).unwrap();
    assert_eq!(after_frames(kernel, |_| {}), STEPS * (STEPS + 1));
}
