use std::collections::HashSet;
use std::ops::ControlFlow;
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use tickwright::{Event, Kernel, Scheduler, Tick, WorkerTask};

type Step = Box<dyn FnMut() -> ControlFlow<()> + Send>;

/// Only keeps a failure from hanging.
const PATIENCE: Duration = Duration::from_secs(60);

fn scheduler(threads: usize) -> Scheduler<Step> {
    Scheduler::new(threads, |step: &mut Step, _| step()).unwrap()
}

fn steps(mut left: u32, mut each: impl FnMut() + Send + 'static) -> Step {
    Box::new(move || {
        each();
        left -= 1;
        if left == 0 {
            ControlFlow::Break(())
        } else {
            ControlFlow::Continue(())
        }
    })
}

#[test]
fn many_matches_at_different_rates_share_a_fixed_set_of_threads() {
    let (scheduler, (seen, threads)) = (scheduler(3), mpsc::channel());
    // It is due again in a second, and must not keep a thread asleep.
    scheduler.add(1, steps(u32::MAX, || {})).unwrap();
    for number in 0..60 {
        let seen = seen.clone();
        let step = steps(20, move || seen.send(thread::current().id()).unwrap());
        match number % 3 {
            0 => scheduler.add_unpaced(step),
            rate => scheduler.add(300 * rate, step).unwrap(),
        }
    }
    for _ in 0..60 {
        let ended = scheduler.next_ended(PATIENCE).unwrap();
        assert_eq!((ended.paced.steps, ended.panic), (20, None));
    }
    assert!(HashSet::<_>::from_iter(threads.try_iter()).len() <= 3);
    assert!(scheduler.len() == 1 && scheduler.next_ended(Duration::ZERO).is_none());
}

#[test]
fn a_match_that_panics_or_hangs_stops_no_other() {
    let (scheduler, (release, hanging)) = (scheduler(2), mpsc::channel::<()>());
    scheduler
        .add(500, steps(1, move || _ = hanging.recv()))
        .unwrap();
    scheduler
        .add(500, steps(9, || panic!("out of ammunition")))
        .unwrap();
    (0..4).for_each(|_| scheduler.add(500, steps(30, || {})).unwrap());
    let mut ends = [(); 5]
        .map(|()| scheduler.next_ended(PATIENCE).unwrap())
        .map(|ended| (ended.paced.steps, ended.panic));
    ends.sort();
    assert_eq!(ends[0], (1, Some("out of ammunition".to_owned())));
    assert!(ends[1..].iter().all(|end| *end == (30, None)));
    drop(release);
    assert!(scheduler.next_ended(PATIENCE).is_some() && scheduler.is_empty());
    assert!(scheduler.next_ended(Duration::MAX).is_none());
}

#[test]
fn a_match_can_run_its_workers_between_its_steps() {
    #[derive(Event)]
    #[event(name = "test.counted")]
    struct Counted(u64);

    let mut kernel = Kernel::<u64>::builder().build().unwrap();
    kernel.on(|cx, counted: &Counted| *cx.world = counted.0);
    let views = kernel
        .add_views(1, |world, view: &mut u64, _| *view = *world)
        .unwrap();
    let task = kernel.add_worker("counter", &views, |job, &view| {
        job.fan_out([view], |view, out| out.emit(Counted(view + 1)))
    });
    let scheduler = Scheduler::new(
        1,
        |(kernel, world, task): &mut (Kernel<u64>, u64, WorkerTask), _| {
            let tick = kernel.step(world, kernel.period()).tick;
            task.run_due();
            if tick == Tick(10) {
                ControlFlow::Break(())
            } else {
                ControlFlow::Continue(())
            }
        },
    )
    .unwrap();
    scheduler.add_unpaced((kernel, 0, task.unwrap()));
    let (kernel, world, mut task) = scheduler.next_ended(PATIENCE).unwrap().state;
    assert_eq!(world, 9);
    drop(kernel);
    (0..2).for_each(|_| task.run_due());
}

#[test]
fn no_threads_and_no_rate_are_refused() {
    assert!(Scheduler::new(0, |(): &mut (), _| ControlFlow::Break(())).is_err());
    assert!(scheduler(1).add(0, steps(1, || {})).is_err());
}
