//! No worker hangs a step, falls behind for the size of its result, or leaves memory behind.

use std::sync::{Arc, mpsc};
use std::thread;
use std::time::Duration;

use allocation_counter::measure;
use rayon::ThreadPoolBuilder;
use tickwright::{Job, Kernel, WorkerConfig, WorkerTask};

use crate::support::*;

/// More than the default lane holds.
const MANY: u32 = 20_000;

/// Fails if `run` hangs, where a plain call would hang the tests.
fn finishing<T: Send + 'static>(run: impl FnOnce() -> T + Send + 'static) -> T {
    let (done, outcome) = mpsc::channel();
    thread::spawn(move || done.send(run()));
    outcome.recv_timeout(Duration::from_secs(60)).unwrap()
}

fn emitting(events: u32, lockstep: bool) -> (Kernel<u32>, WorkerTask) {
    let mut kernel = saving::<u32>(Kernel::builder());
    kernel.on(|cx, _: &Typed| *cx.world += 1);
    let views = kernel.add_views(1, |_, (): &mut (), _| {}).unwrap();
    let work = move |job: &mut Job, (): &()| (0..events).for_each(|n| job.emit(Typed(n)));
    let task = kernel.add_worker(WorkerConfig::new("busy").lockstep(lockstep), &views, work);
    (kernel, task.unwrap())
}

#[test]
fn a_result_larger_than_its_lane_lands_in_the_next_step_and_allocates_nothing_once_warm() {
    for lockstep in [false, true] {
        let (landed, allocations) = finishing(move || {
            let ((mut kernel, mut task), mut landed) = (emitting(MANY, lockstep), 0);
            let mut run = |steps| {
                for _ in 0..steps {
                    step(&mut kernel, &mut landed);
                    task.run_due();
                }
            };
            run(5);
            let allocations = measure(|| run(5)).count_total;
            (landed, allocations)
        });
        assert_eq!((landed, allocations), (9 * MANY, 0));
    }
}

#[test]
fn a_result_larger_than_its_lane_is_saved_and_rolled_back_whole() {
    let landed = finishing(|| {
        let ((mut kernel, mut task), mut landed) = (emitting(MANY, true), 0);
        step(&mut kernel, &mut landed);
        task.run_due();
        let snapshot = kernel.snapshot(&landed).unwrap();
        [(); 2].map(|()| {
            step(&mut kernel, &mut landed);
            let after_a_step = landed;
            kernel.restore(&mut landed, &snapshot).unwrap();
            after_a_step
        })
    });
    assert_eq!(landed, [MANY; 2]);
}

#[test]
fn a_lockstep_job_that_nobody_has_begun_is_run_by_whoever_needs_it() {
    let landed = finishing(|| {
        let ((mut kernel, _task), mut landed) = (emitting(1, true), 0);
        (0..3).for_each(|_| drop(step(&mut kernel, &mut landed)));
        kernel.save(&landed).unwrap();
        step(&mut kernel, &mut landed);
        kernel.shutdown(&mut landed);
        landed
    });
    assert_eq!(landed, 4);
}

#[test]
fn a_lockstep_kernel_can_be_stepped_on_the_pool_that_its_worker_fans_out_on() {
    let landed = finishing(|| {
        let pool = Arc::new(ThreadPoolBuilder::new().num_threads(1).build().unwrap());
        let mut kernel = logging_kernel();
        let views = kernel.add_views(1, |_, (): &mut (), _| {}).unwrap();
        let config = WorkerConfig::new("wide").lockstep(true).pool(pool.clone());
        let work = |job: &mut Job, (): &()| job.fan_out(0..3, |n, out| out.emit(Number(n)));
        kernel.spawn_worker(config, &views, work).unwrap();
        pool.install(|| [(); 2].map(|()| logged(&mut kernel)))
    });
    assert_eq!(landed, [vec![], vec![0, 1, 2]]);
}

#[test]
fn a_worker_that_has_exited_keeps_little_more_than_its_name() {
    let mut kernel = kernel::<()>();
    let views = kernel.add_views(1, |(), (): &mut (), _| {}).unwrap();
    let kept = measure(|| {
        for number in 0..500 {
            let name = format!("temp{number}");
            let mut task = (kernel.add_worker(&*name, &views, |job, ()| job.exit())).unwrap();
            step(&mut kernel, &mut ());
            task.run_due();
            assert_eq!(step(&mut kernel, &mut ()).faults, []);
        }
        assert_eq!(kernel.stats().workers.len(), 500);
    });
    assert!(kept.bytes_current < 500 * 1024, "{kept:?}");
}

#[test]
fn a_lockstep_step_allocates_nothing_on_a_thread_that_it_is_new_to() {
    let mut kernel = kernel::<()>();
    let views = kernel.add_views(1, |(), (): &mut (), _| {}).unwrap();
    let config = WorkerConfig::new("steady").lockstep(true);
    kernel.spawn_worker(config, &views, |_, ()| {}).unwrap();
    let allocations = Vec::from_iter((0..20).map(|_| {
        let step = || measure(|| drop(step(&mut kernel, &mut ()))).count_total;
        thread::scope(|scope| scope.spawn(step).join().unwrap())
    }));
    assert_eq!(allocations[5..], [0; 15]);
}

#[test]
fn a_step_on_a_pool_takes_on_none_of_its_other_work_while_the_job_needs_no_help() {
    let pool = ThreadPoolBuilder::new().num_threads(1).build().unwrap();
    let mut kernel = kernel::<()>();
    let views = kernel.add_views(1, |_, (): &mut (), _| {}).unwrap();
    let config = WorkerConfig::new("slow").lockstep(true);
    (kernel.spawn_worker(config, &views, |_, ()| thread::sleep(ms(20)))).unwrap();
    let (ran, unrelated) = mpsc::channel();
    let has_run = pool.install(move || {
        rayon::spawn(move || _ = ran.send(()));
        (0..3).for_each(|_| drop(step(&mut kernel, &mut ())));
        unrelated.try_recv().is_ok()
    });
    assert!(!has_run);
}
