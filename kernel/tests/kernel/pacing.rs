use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use tickwright::{FaultPolicy, FixedStep, Kernel, Pacer, TimeSource};

use crate::support::*;

#[derive(Clone, Default)]
struct FakeClock {
    nanos: Arc<AtomicU64>,
    oversleep: Duration,
}

impl FakeClock {
    fn pass(&self, time: Duration) {
        self.nanos.fetch_add(time.as_nanos() as u64, Relaxed);
    }
}

impl TimeSource for FakeClock {
    fn now(&mut self) -> Duration {
        Duration::from_nanos(self.nanos.load(Relaxed))
    }

    fn sleep_until(&mut self, deadline: Duration) {
        self.nanos
            .store((deadline + self.oversleep).as_nanos() as u64, Relaxed);
    }
}

fn at_rate(hertz: u32) -> Kernel<()> {
    Kernel::builder().tick_rate(hertz).build().unwrap()
}

fn until_tick(last: u64, tick: tickwright::Tick) -> ControlFlow<()> {
    if tick.0 == last {
        ControlFlow::Break(())
    } else {
        ControlFlow::Continue(())
    }
}

#[test]
fn events_posted_in_frames_without_a_step_are_each_handled_once() {
    let (mut kernel, mut log) = (logging_kernel(), Log::new());
    let mut fixed = FixedStep::new(&kernel);
    let steps = [(0, 4), (1, 4), (2, 4), (3, 40)].map(|(frame, frame_ms)| {
        kernel.publish(Number(frame)).unwrap();
        let due = fixed.advance(ms(frame_ms));
        (0..due.steps).for_each(|_| drop(step(&mut kernel, &mut log)));
        due.steps
    });
    assert_eq!((steps, log), ([0, 0, 0, 3], vec![0, 1, 2, 3]));
}

#[test]
fn the_accumulator_neither_drifts_nor_catches_up_without_bound() {
    let mut fixed = FixedStep::new(&at_rate(60)).max_catch_up(5);
    let steps: u32 = (0..3_600_000).map(|_| fixed.advance(ms(1)).steps).sum();
    assert_eq!((steps, fixed.fraction()), (60 * 3600, 0.0));
    let due = fixed.advance(ms(1000));
    assert_eq!((due.steps, due.dropped_time.as_millis()), (5, 916));
    assert_eq!(fixed.advance(Duration::ZERO).steps, 0);
    assert_eq!(fixed.advance(Duration::MAX).steps, 5);
}

#[test]
fn overload_and_a_jump_drop_time_and_never_stretch_a_step() {
    let (mut kernel, mut clock) = (at_rate(100), FakeClock::default());
    let (mut pacer, mut dropped) = (
        Pacer::with_time_source(clock.clone()).max_catch_up(4),
        Duration::ZERO,
    );
    let mut starts = Vec::new();
    let paced = pacer.run(&mut kernel, &mut (), |beat| {
        let tick = beat.report.tick;
        assert_eq!(beat.kernel.now().since_start(), ms(10 * tick.0));
        assert!(
            beat.lateness - beat.dropped_time < ms(40),
            "more than four steps are due"
        );
        dropped += beat.dropped_time;
        starts.push(clock.now());
        clock.pass(match tick.0 {
            ..100 => ms(15),
            100 => Duration::from_secs(3600),
            _ => Duration::ZERO,
        });
        until_tick(200, tick)
    });
    let after_the_jump = starts.iter().filter(|&&start| start == starts[100]);
    assert_eq!(after_the_jump.count(), 4);
    assert_eq!(paced.dropped_time, dropped);
    assert_eq!(starts[199], ms(10 * 199) + dropped);
    assert!(dropped > Duration::from_secs(3600) && (90..105).contains(&paced.late_steps));
}

#[test]
fn oversleeping_does_not_add_up() {
    let mut clock = FakeClock {
        oversleep: ms(3),
        ..FakeClock::default()
    };
    let mut pacer = Pacer::with_time_source(clock.clone());
    let paced = pacer.run(&mut at_rate(20), &mut (), |beat| {
        until_tick(1000, beat.report.tick)
    });
    assert_eq!(clock.now(), ms(999 * 50 + 3));
    assert_eq!((paced.late_steps, paced.dropped_time), (0, Duration::ZERO));
}

#[test]
fn a_halted_kernel_ends_the_loop() {
    let mut kernel = Kernel::<()>::builder()
        .fault_policy(FaultPolicy::Halt)
        .build()
        .unwrap();
    kernel
        .add_module("fragile", |cx| assert!(cx.tick().0 < 3))
        .unwrap();
    let mut pacer = Pacer::with_time_source(FakeClock::default());
    assert_eq!(
        pacer
            .run(&mut kernel, &mut (), |beat| until_tick(9, beat.report.tick))
            .steps,
        3
    );
}
