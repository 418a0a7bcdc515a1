use std::ops::ControlFlow;
use std::sync::{Arc, mpsc};
use std::thread;

use futures_lite::future::{block_on, zip};
use rayon::ThreadPoolBuilder;
use tickwright::{Culprit, Error, Event, Job, Kernel, StepOutput, Tick, Ticks, WorkerConfig};

use crate::support::*;

#[derive(Clone, Copy)]
struct Setup {
    seed: u64,
    threads: usize,
    lane_bytes: usize,
    shares_a_thread: bool,
}

/// Two lockstep workers, each of whose results is 6,400 bytes and feeds the next job.
fn lockstep_hash(setup: Setup) -> u64 {
    let mut kernel = Kernel::<u64>::builder().seed(setup.seed).build().unwrap();
    let fold =
        |hash: &mut u64, number: u32| *hash = hash.wrapping_mul(1_000_003) ^ u64::from(number);
    kernel.on(move |cx, number: &Number| fold(cx.world, number.0));
    kernel.on(move |cx, bulk: &Bulk| fold(cx.world, bulk.0));
    let views = kernel
        .add_views(2, |world, view: &mut u64, _| *view = *world)
        .unwrap();
    let pool = Arc::new(
        ThreadPoolBuilder::new()
            .num_threads(setup.threads)
            .build()
            .unwrap(),
    );
    let work = |job: &mut Job, &view: &u64| {
        job.fan_out(0..40, |_, out| {
            for _ in 0..5 {
                let number = (out.rng().next_u64() ^ view) as u32;
                out.emit(Number(number));
                out.emit(Bulk(!number));
            }
        });
    };
    let configs = ["ai", "physics"].map(|name| {
        (WorkerConfig::new(name).lockstep(true).pool(pool.clone()))
            .lane_capacity_bytes(setup.lane_bytes)
    });
    let scheduler = if setup.shares_a_thread {
        let [ai, physics] = configs.map(|config| kernel.add_worker(config, &views, work).unwrap());
        Some(thread::spawn(|| block_on(zip(physics, ai))))
    } else {
        for config in configs {
            kernel.spawn_worker(config, &views, work).unwrap();
        }
        None
    };
    let mut hash = 0;
    let events = Vec::from_iter((0..30).map(|_| step(&mut kernel, &mut hash).counts.events));
    assert_eq!((events[0], &events[1..]), (0, &[800; 29][..]));
    let stats = kernel.stats();
    assert!(
        stats.pushes_refused == 0 && stats.workers.iter().all(|w| w.max_ticks_behind == Ticks(0))
    );
    assert_eq!(kernel.shutdown(&mut hash).counts.events, 800);
    scheduler
        .into_iter()
        .for_each(|thread| assert!(thread.join().is_ok()));
    hash
}

const USUAL: Setup = Setup {
    seed: 1,
    threads: 1,
    lane_bytes: 1 << 20,
    shares_a_thread: false,
};

#[test]
fn a_lockstep_result_many_times_its_lane_neither_deadlocks_nor_changes_the_hash() {
    for (lane_bytes, shares_a_thread) in [(512, false), (64, false), (512, true)] {
        assert_eq!(
            lockstep_hash(Setup {
                lane_bytes,
                shares_a_thread,
                ..USUAL
            }),
            lockstep_hash(USUAL)
        );
    }
}

#[test]
fn lockstep_depends_on_the_seed_and_not_on_the_thread_count() {
    let hashes = [1, 2, 8].map(|threads| lockstep_hash(Setup { threads, ..USUAL }));
    assert_eq!(hashes, [hashes[0]; 3]);
    assert_ne!(lockstep_hash(Setup { seed: 2, ..USUAL }), hashes[0]);
}

#[test]
fn results_land_by_worker_and_then_by_job_index() {
    let mut kernel = logging_kernel();
    let views = kernel.add_views(2, |_, (): &mut (), _| {}).unwrap();
    for (name, first) in [("first", 0), ("second", 102)] {
        let work = move |job: &mut Job, (): &()| {
            job.emit(Number(first));
            job.fan_out(1..101, |index, out| out.emit(Number(first + index)));
            job.emit(Number(first + 101));
        };
        kernel
            .spawn_worker(WorkerConfig::new(name).lockstep(true), &views, work)
            .unwrap();
    }
    logged(&mut kernel);
    assert_eq!(logged(&mut kernel), Vec::from_iter(0..204));
}

#[test]
fn a_stalled_free_worker_holds_up_no_step_and_its_result_lands_whole() {
    let mut kernel = kernel::<Vec<Option<Tick>>>();
    let views = kernel.add_views(1, |_, (): &mut (), _| {}).unwrap();
    let ((start, started), (release, released)) = (mpsc::channel(), mpsc::channel::<()>());
    let work = move |job: &mut Job, (): &()| {
        if start.send(()).is_ok() && released.recv().is_ok() {
            (0..40).for_each(|n| job.emit(Number(n)));
        }
    };
    let config = WorkerConfig::new("slow").lane_capacity_bytes(64);
    let worker = kernel.spawn_worker(config, &views, work).unwrap();
    kernel.on(move |cx, _: &Number| {
        let view_tick = cx.view_tick(worker);
        cx.world.push(view_tick);
    });
    let mut seen = Vec::new();
    step(&mut kernel, &mut seen);
    started.recv().unwrap();
    (0..7).for_each(|_| drop(step(&mut kernel, &mut seen)));
    assert_eq!(
        (
            kernel.stats().workers[0].ticks_behind,
            kernel.view_tick(worker)
        ),
        (Ticks(7), None)
    );

    release.send(()).unwrap();
    until(|| step(&mut kernel, &mut seen).counts.events > 0);
    assert_eq!(seen, [Some(Tick(1)); 40]);
    drop(release);
    assert_eq!(kernel.shutdown(&mut seen).faults, []);
}

#[test]
fn a_dropped_task_is_reported_and_not_waited_for() {
    let mut kernel = kernel::<()>();
    let views = kernel.add_views(1, |(), (): &mut (), _| {}).unwrap();
    drop(kernel.add_worker(WorkerConfig::new("lost").lockstep(true), &views, |_, ()| {}));
    let faults = Vec::from_iter((0..4).flat_map(|_| step(&mut kernel, &mut ()).faults));
    assert!(
        matches!(&faults[..], [fault] if matches!(&fault.culprit, Culprit::Worker { name, .. } if &**name == "lost"))
    );
    assert!(kernel.stats().lanes[0].closed);
}

#[test]
fn a_result_that_cannot_be_delivered_is_a_fault_and_none_of_it_lands() {
    #[derive(Event)]
    #[event(name = "test.large")]
    struct Large([u64; 8]);

    let mut kernel = Kernel::<()>::builder()
        .max_queue_bytes(1024)
        .fault_policy(tickwright::FaultPolicy::Continue)
        .build()
        .unwrap();
    let views = kernel.add_views(1, |(), (): &mut (), _| {}).unwrap();
    let work = |job: &mut Job, (): &()| {
        job.emit(Number(0));
        match job.view_tick().0 {
            1 => job.emit(Large([0; 8])),
            2 => job.fan_out(0..64, |n, out| out.emit(Number(n))),
            3 => job.fan_out(0..1, |_, out| (0..65).for_each(|n| out.emit(Number(n)))),
            _ => {}
        }
    };
    let config = WorkerConfig::new("greedy")
        .lockstep(true)
        .lane_capacity_bytes(64);
    kernel.spawn_worker(config, &views, work).unwrap();
    let [_, wide, too_long, long_part, fine] = [(); 5].map(|()| step(&mut kernel, &mut ()));
    assert!(too_long.faults[0].message.contains("max_queue_bytes"));
    assert!(long_part.faults[0].message.contains("max_queue_bytes"));
    assert_eq!(
        [wide, too_long, long_part, fine].map(|report| report.counts.events),
        [2, 0, 0, 1]
    );
}

#[test]
fn a_job_that_awaits_a_queued_event_wakes_when_the_kernel_is_dropped() {
    #[derive(Event)]
    #[event(name = "test.question")]
    struct Question(mpsc::Sender<()>);

    let mut kernel = kernel::<()>();
    let views = kernel.add_views(1, |(), (): &mut (), _| {}).unwrap();
    let (mut questions, (outcome, outcomes)) = (kernel.lane("questions").unwrap(), mpsc::channel());
    let work = move |_: &mut Job, (): &()| {
        let (reply, answer) = mpsc::channel();
        questions.push(Question(reply)).unwrap();
        outcome.send(answer.recv()).unwrap();
    };
    kernel.spawn_worker("asker", &views, work).unwrap();
    step(&mut kernel, &mut ());
    until(|| kernel.stats().lanes[0].depth_bytes > 0);
    drop(kernel);
    assert_eq!(outcomes.try_recv(), Ok(Err(mpsc::RecvError)));
}

#[test]
fn a_modules_stream_depends_on_its_name_and_on_no_other_module() {
    let draws = |names: &[&'static str]| {
        let (mut kernel, mut draws) = (kernel::<Vec<(&str, u64)>>(), Vec::new());
        for &name in names {
            let module = move |cx: &mut tickwright::Context<Vec<_>>| {
                let draw = cx.rng().next_u64();
                cx.world.push((name, draw));
            };
            kernel.add_module(name, module).unwrap();
        }
        (0..2).for_each(|_| drop(step(&mut kernel, &mut draws)));
        draws
    };
    let (alone, both) = (draws(&["loot"]), draws(&["weather", "loot"]));
    assert_eq!(alone, [both[1], both[3]]);
    assert!(both[0].1 != both[1].1 && alone[0] != alone[1]);
}

#[test]
fn the_random_stream_is_splitmix64() {
    let mut rng = tickwright::Rng::new(0);
    assert_eq!(
        [rng.next_u64(), rng.next_u64()],
        [0xe220_a839_7b1d_cdaf, 0x6e78_9e6a_a1b9_65f4]
    );
}

#[test]
fn another_kernels_views_are_refused() {
    let views = kernel::<()>()
        .add_views(1, |(), (): &mut (), _| {})
        .unwrap();
    assert!(matches!(
        kernel::<()>().spawn_worker("lost", &views, |_, ()| {}),
        Err(Error::Foreign { .. })
    ));
}

#[test]
fn the_tap_runs_after_a_steps_free_jobs_start_and_before_those_in_lockstep() {
    for (lockstep, expected) in [(false, Some(Tick(1))), (true, None)] {
        let mut kernel = kernel::<()>();
        let views = kernel.add_views(1, |_, _: &mut (), _| {}).unwrap();
        let (ran, jobs) = mpsc::channel();
        let work = move |job: &mut Job, _: &()| ran.send(job.view_tick()).unwrap();
        let config = WorkerConfig::new("eager").lockstep(lockstep);
        let mut task = kernel.add_worker(config, &views, work).unwrap();
        // The worker's only turn is inside the tap.
        let tap = move |_: &(), _: StepOutput<'_>| {
            task.run_due();
            ControlFlow::Continue(())
        };
        kernel.open_tap(tap).unwrap();
        step(&mut kernel, &mut ());
        assert_eq!(jobs.try_recv().ok(), expected);
    }
}

#[test]
fn a_result_that_ends_in_a_fan_out_lands_in_order_whether_or_not_it_fits_the_lane() {
    for numbers in [64_u32, 65, 300] {
        let mut kernel = logging_kernel();
        let views = kernel.add_views(1, |_, (): &mut (), _| {}).unwrap();
        let work = move |job: &mut Job, (): &()| {
            job.emit(Number(0));
            job.fan_out(1..10, |number, out| out.emit(Number(number)));
            job.fan_out(10..numbers, |number, out| out.emit(Number(number)));
        };
        let config = WorkerConfig::new("parts")
            .lockstep(true)
            .lane_capacity_bytes(1024);
        kernel.spawn_worker(config, &views, work).unwrap();
        logged(&mut kernel);
        for _ in 0..3 {
            assert!(logged(&mut kernel).into_iter().eq(0..numbers));
        }
    }
}
