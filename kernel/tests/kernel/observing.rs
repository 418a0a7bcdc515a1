//! Observers, the census, and what a console may do to a running kernel.

use std::hint::spin_loop;
use std::ops::ControlFlow;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use tickwright::events::CommandEntered;
use tickwright::{
    Census, ClientId, ClockId, Culprit, EventStats, Expiry, FaultPolicy, JournalConfig, Kernel,
    Outcome, Priority, RawEventConfig, Received, Replay, Row, Table, Tick, Ticks, Topics,
};

use crate::stateful::{Worker, builder, rig};
use crate::support::*;

/// Gives the census of the latest step.
fn watch<W: 'static>(
    kernel: &mut Kernel<W>,
    times: fn(Tick) -> bool,
) -> impl Fn() -> Census + use<W> {
    let latest = Arc::new(Mutex::new(Census::default()));
    let kept = latest.clone();
    kernel.observe(move |mut step| {
        *kept.lock().unwrap() = step.kernel.census();
        if times(step.report.tick) {
            step.time_next_step();
        }
        ControlFlow::Continue(())
    });
    move || latest.lock().unwrap().clone()
}

fn event<'a>(census: &'a Census, name: &str) -> &'a EventStats {
    census
        .events
        .iter()
        .find(|event| *event.name == *name)
        .unwrap()
}

fn spin(time: Duration) {
    let start = Instant::now();
    while start.elapsed() < time {
        spin_loop();
    }
}

#[test]
fn each_event_is_counted_once_under_its_name_by_whichever_path_it_takes() {
    for times in [|_| false, |_| true] {
        let mut kernel = kernel::<()>();
        let census = watch(&mut kernel, times);
        kernel.on(|_, _: &Hit| {});
        kernel.on_batch(|_, _: &[BulkHit]| {});
        kernel.register::<Bulk>().unwrap();
        let raw = kernel
            .register_raw(RawEventConfig::new(
                "test.raw",
                std::alloc::Layout::new::<u8>(),
            ))
            .unwrap();
        let (living, gone) = (
            kernel.create_object().unwrap(),
            kernel.create_object().unwrap(),
        );
        kernel.destroy_object(&(), gone);
        step(&mut kernel, &mut ());
        for target in [living, gone, living] {
            kernel.publish(Hit(target, 0)).unwrap();
            kernel.publish(BulkHit(target, 0)).unwrap();
            kernel
                .publish(Received::from(ClientId(1), BulkHit(living, 0)))
                .unwrap();
            kernel.publish(Number(0)).unwrap();
            kernel.publish(Bulk(0)).unwrap();
            kernel.publish_raw(raw, &[1]).unwrap();
        }
        step(&mut kernel, &mut ());
        let census = census();
        let counts = ["hit", "bulk_hit", "number", "bulk", "raw"].map(|name| {
            let event = event(&census, &format!("test.{name}"));
            (event.events, event.unheard, event.skipped)
        });
        assert_eq!(
            counts,
            [(3, 0, 1), (6, 0, 1), (3, 3, 0), (3, 3, 0), (3, 3, 0)]
        );
        assert_eq!(
            census.events.iter().map(|event| event.events).sum::<u64>(),
            kernel.stats().counts.events
        );
    }
}

#[test]
fn a_run_that_is_observed_and_timed_now_and_then_is_the_same_run() {
    let (mut plain, mut observed) = (
        rig(builder(), Worker::Lockstep),
        rig(builder(), Worker::Lockstep),
    );
    let census = watch(&mut observed.kernel, |tick| tick.0 % 7 < 4);
    for dice in 0..600 {
        for rig in [&mut plain, &mut observed] {
            rig.meddle(dice * 7);
            rig.run(1);
        }
        let (census, stats) = (census(), observed.kernel.stats());
        assert_eq!(stats.counts, plain.kernel.stats().counts);
        assert_eq!(
            census
                .timer_kinds
                .iter()
                .map(|kind| kind.pending)
                .sum::<usize>(),
            stats.timers_pending
        );
    }
    assert_eq!(observed.hash(), plain.hash());

    let snapshot = observed.kernel.snapshot(&observed.world).unwrap();
    observed.run(50);
    observed
        .kernel
        .restore(&mut observed.world, &snapshot)
        .unwrap();
    observed.run(1);
    let pending = census()
        .timer_kinds
        .iter()
        .map(|kind| kind.pending)
        .sum::<usize>();
    assert!(pending > 0 && pending == observed.kernel.stats().timers_pending);
}

#[test]
fn timing_finds_the_slow_listener_timer_kind_and_module_and_starts_anew_after_a_break() {
    let mut kernel = kernel::<()>();
    let census = watch(&mut kernel, |tick| tick != Tick(4));
    let slow_line = line!() + 1;
    kernel.on_with_priority(Priority(3), |_, _: &Number| spin(ms(1)));
    let map = kernel.open_scope::<Game>("map").unwrap();
    kernel.within(map).unwrap().on(|_, _: &Typed| spin(ms(1)));
    kernel.on_topics(Topics::prefix("chat"), |_, _| {}).unwrap();
    let kind = kernel
        .add_timer_kind("slow", |_, _: Expiry<()>| spin(ms(1)))
        .unwrap();
    kernel
        .schedule_repeating(kind, Ticks(1), Ticks(1), ())
        .unwrap();
    kernel.add_module("slow", |_| spin(ms(1))).unwrap();
    let mut run = |steps| {
        for _ in 0..steps {
            (0..25).for_each(|n| kernel.publish(Number(n)).unwrap());
            kernel.publish(Typed(0)).unwrap();
            step(&mut kernel, &mut ());
        }
        census()
    };
    assert_eq!(event(&run(1), "test.number").listeners[0].timing.calls, 0);

    let census = run(2);
    let (slow, typed) = (
        &event(&census, "test.number").listeners[0],
        &event(&census, "chat.typed").listeners,
    );
    assert_eq!(
        (slow.location.file(), slow.location.line(), slow.priority),
        (file!(), slow_line, Priority(3))
    );
    assert_eq!(
        Vec::from_iter(typed.iter().map(|it| (&*it.scope, it.by_topics))),
        [("map", false), ("", true)]
    );
    let timings = [
        slow.timing,
        typed[0].timing,
        census.timer_kinds[1].timing,
        census.modules[0].timing,
    ];
    assert_eq!(
        (census.timed_steps, timings.map(|timing| timing.calls)),
        (2, [50, 2, 2, 2])
    );
    // Spinning gives a least time whatever the load. Half of it allows for the conversion of cycles.
    assert!(
        timings
            .iter()
            .all(|timing| timing.total > ms(timing.calls) / 2 && timing.worst > ms(1) / 2)
    );

    let census = run(3);
    assert_eq!((census.timed_steps, census.modules[0].timing.calls), (1, 1));
    kernel.pause();
    step(&mut kernel, &mut ());
    assert_eq!(kernel.census().timed_steps, 1);
}

#[test]
fn the_backlog_is_shared_out_by_kind_and_a_held_clock_has_none() {
    for scale in [1, 100] {
        let mut kernel = Kernel::<()>::builder().timer_cap(10).build().unwrap();
        let census = watch(&mut kernel, |_| false);
        kernel.hold(ClockId::GAME, "combat").unwrap();
        for (name, clock, delay, count) in [
            ("due", ClockId::REAL, 0, 310),
            ("later", ClockId::REAL, 9, 200),
            ("held", ClockId::GAME, 0, 50),
        ] {
            let kind = kernel
                .add_timer_kind(
                    tickwright::TimerConfig::new(name).transient().clock(clock),
                    |_, _: Expiry<()>| {},
                )
                .unwrap();
            (0..count * scale).for_each(|_| _ = kernel.schedule(kind, Ticks(delay), ()).unwrap());
        }
        step(&mut kernel, &mut ());
        let census = census();
        let [_, due, later, held] = &*census.timer_kinds else {
            panic!("{:?}", census.timer_kinds)
        };
        assert_eq!(
            (due.pending, due.expired, later.pending, &*held.clock),
            (310 * scale - 10, 10, 200 * scale, "game")
        );
        assert!(due.backlog.abs_diff(due.pending) < scale && later.backlog + held.backlog == 0);
        assert_eq!(census.clocks[1].holds, [("combat".to_owned(), 1)]);
    }
}

#[test]
fn an_observer_that_panics_is_dropped_and_harms_nothing_even_under_the_strictest_policy() {
    let mut kernel = Kernel::<()>::builder()
        .fault_policy(FaultPolicy::Halt)
        .build()
        .unwrap();
    kernel.observe(|_| panic!("no view"));
    let census = watch(&mut kernel, |_| false);
    let report = step(&mut kernel, &mut ());
    assert_eq!(
        (&report.faults[0].culprit, report.halted),
        (&Culprit::Observer, false)
    );
    assert_eq!(
        (step(&mut kernel, &mut ()).faults, census().tick),
        (vec![], Tick(2))
    );
}

fn commanded() -> Kernel<Log> {
    let mut kernel = saving::<Log>(Kernel::builder());
    kernel.enable_console().unwrap();
    let log_tick = |cx: &mut tickwright::Context<Log>, _: &tickwright::Call| {
        cx.world.push(cx.tick().0 as u32);
        Outcome::SUCCESS
    };
    kernel.add_handler_fn("log_tick", log_tick).unwrap();
    kernel
        .add_table(&Table::new("rows", [Row::new("beat", "log_tick")]))
        .unwrap();
    let beat = kernel.tag("beat").unwrap();
    kernel
        .add_module("beat", move |cx| drop(cx.execute(beat)))
        .unwrap();
    kernel
}

#[test]
fn pausing_stepping_and_switching_rows_are_inputs_that_a_replay_repeats() {
    let (mut kernel, mut log, folder) = (commanded(), Log::new(), tempfile::tempdir().unwrap());
    let (path, mut lane) = (
        folder.path().join("journal"),
        kernel.lane("console").unwrap(),
    );
    kernel
        .record(&log, &path, JournalConfig::default().hash_every(Ticks(1)))
        .unwrap();
    let lines = [
        "",
        "pause",
        "",
        "step",
        "",
        "event.disable BEAT",
        "step",
        "event.enable beat",
        "resume",
        "",
        "step",
        "",
    ];
    let ticks = lines.map(|line| {
        lane.push(CommandEntered::new(line)).unwrap();
        let report = step(&mut kernel, &mut log);
        assert!(report.replies[0].outcome.is_ok(), "{line}");
        report.tick.0
    });
    assert_eq!(ticks, [1, 2, 2, 3, 3, 3, 4, 4, 4, 5, 6, 6]);
    kernel.run_command(&mut log, "step").unwrap();
    assert!(kernel.run_command(&mut log, "step").is_err());
    step(&mut kernel, &mut log);
    assert_eq!(log, [1, 2, 3, 5, 6, 7]);
    kernel.stop_recording(&log).unwrap();

    let (mut again, mut replayed) = (commanded(), Log::new());
    Replay::open(&path)
        .unwrap()
        .run(&mut again, &mut replayed)
        .unwrap();
    assert_eq!((replayed, again.is_paused()), (log, true));
}

#[test]
fn a_switched_row_lasts_until_its_table_is_loaded_and_a_wrong_tag_is_named() {
    let mut kernel = commanded();
    assert!(kernel.census().handlers.rows[0].row.enabled);
    kernel.set_row_enabled("beat", false).unwrap();
    assert!(!kernel.census().handlers.rows[0].row.enabled);
    assert!(logged(&mut kernel).is_empty());
    kernel
        .add_table(&Table::new("rows", [Row::new("beat", "log_tick")]))
        .unwrap();
    assert_eq!(logged(&mut kernel), [2]);
    let error = kernel
        .set_row_enabled("bet", false)
        .unwrap_err()
        .to_string();
    assert!(
        error.contains("\"bet\"") && error.contains("\"beat\""),
        "{error}"
    );
}
