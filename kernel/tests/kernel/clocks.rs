//! Speeds, holds, skips, and how clocks share the cap.

use std::time::Duration;

use allocation_counter::measure;
use tickwright::events::TimerCapReached;
use tickwright::{
    ClockId, Delay, Error, Expiry, Kernel, Speed, Ticks, Time, TimerConfig, TimerKind,
};

use crate::support::*;

const GAME: ClockId = ClockId::GAME;
const HOUR: Duration = Duration::from_secs(3600);

fn logging_on(kernel: &mut Kernel<Log>, name: &str, clock: ClockId) -> TimerKind<u32> {
    let config = TimerConfig::new(name).transient().clock(clock);
    kernel
        .add_timer_kind(config, |cx, timer| cx.world.push(*timer.payload))
        .unwrap()
}

#[test]
fn a_speed_does_not_drift() {
    let mut kernel = kernel::<()>();
    let tides = kernel.add_clock("tides").unwrap();
    kernel
        .set_speed(GAME, Speed::ratio(22, 7).unwrap())
        .unwrap();
    kernel
        .set_speed(tides, Speed::ratio(1, 3_000_000).unwrap())
        .unwrap();
    (0..21_000).for_each(|_| drop(kernel.step(&mut (), Duration::from_nanos(1_000_000))));
    let shown = [ClockId::REAL, GAME, ClockId::ANIMATION, tides]
        .map(|clock| kernel.time(clock).since_start());
    assert_eq!(
        shown,
        [
            ms(21_000),
            ms(66_000),
            ms(21_000),
            Duration::from_nanos(7000)
        ]
    );
    assert!(kernel.add_clock("game").is_err() && Speed::ratio(1, 0).is_err());
}

#[test]
fn holds_are_counted_by_name_and_real_time_always_runs() {
    let mut kernel = kernel::<()>();
    for name in ["combat", "dialogue", "combat"] {
        kernel.hold(GAME, name).unwrap();
    }
    assert_eq!(
        Vec::from_iter(kernel.holds(GAME)),
        [("combat", 2), ("dialogue", 1)]
    );
    for name in ["combat", "dialogue", "combat"] {
        kernel.step(&mut (), ms(10));
        kernel.release(GAME, name).unwrap();
    }
    kernel.step(&mut (), ms(10));
    assert_eq!(
        [kernel.now(), kernel.time(GAME)].map(Time::since_start),
        [ms(40), ms(10)]
    );
    assert!(matches!(
        kernel.release(GAME, "combat"),
        Err(Error::UnknownName { .. })
    ));
    for refused in [
        kernel.hold(ClockId::REAL, "a"),
        kernel.skip(ClockId::REAL, HOUR),
        kernel.set_speed(ClockId::REAL, Speed::times(2)),
    ] {
        assert!(matches!(refused, Err(Error::RealClock)));
    }
}

#[test]
fn time_reads_as_a_day_and_a_time_of_day() {
    let time = Time::on_day(2, 30 * HOUR + ms(61_500));
    assert_eq!((time.day(), time.time_of_day()), (3, 6 * HOUR + ms(61_500)));
    assert_eq!(time.to_string(), "day 3, 06:01:01");
}

#[test]
fn while_the_game_clock_is_held_lanes_drain_real_timers_fire_and_memory_stays_flat() {
    let mut kernel = kernel::<[u32; 3]>();
    kernel.on(|cx, _: &Number| cx.world[0] += 1);
    for (index, clock) in [(1, ClockId::REAL), (2, GAME)] {
        let kind = kernel.add_timer_kind(
            TimerConfig::new(index.to_string()).transient().clock(clock),
            move |cx, _| cx.world[index] += 1,
        );
        kernel
            .schedule_repeating(kind.unwrap(), Ticks(1), Ticks(1), ())
            .unwrap();
    }
    kernel.hold(GAME, "menu").unwrap();
    let (mut lane, mut counts) = (kernel.lane(lane_for(4)).unwrap(), [0; 3]);
    let mut run = |steps| {
        (0..steps).for_each(|_| {
            drop((
                lane.push(Number(0)).unwrap(),
                step(&mut kernel, &mut counts),
            ))
        })
    };
    run(100);
    assert_eq!(measure(|| run(10_000)).count_total, 0);
    assert_eq!(counts, [10_100, 10_100, 0]);
}

#[test]
fn a_repeater_that_holds_its_own_clock_fires_once_and_next_on_schedule() {
    let mut kernel = kernel::<Vec<Duration>>();
    let kind = kernel.add_timer_kind(
        TimerConfig::new("turn").transient().clock(GAME),
        |cx, timer: Expiry<()>| {
            cx.world.push(timer.due.since_start());
            cx.hold(GAME, "turn").unwrap();
        },
    );
    kernel
        .schedule_repeating(kind.unwrap(), ms(30), ms(30), ())
        .unwrap();
    let mut dues = Vec::new();
    (0..103).for_each(|_| drop(kernel.step(&mut dues, ms(10))));
    kernel.release(GAME, "turn").unwrap();
    let fired = [(); 3].map(|()| kernel.step(&mut dues, ms(10)).counts.timers_expired);
    assert_eq!((fired, dues), ([0, 0, 1], vec![ms(30), ms(60)]));
}

#[test]
fn after_a_skip_the_backlog_drains_in_order_under_the_cap_and_each_learns_when_it_was_due() {
    for distance in [8 * HOUR, 24 * 365 * 400 * HOUR] {
        let mut kernel = kernel::<Vec<(Duration, Duration)>>();
        let kind = kernel.add_timer_kind(
            TimerConfig::new("heal").transient().clock(GAME),
            |cx, timer: Expiry<()>| {
                cx.world
                    .push((timer.due.since_start(), timer.now.since(timer.due)));
            },
        );
        let (kind, gap, mut seen) = (kind.unwrap(), distance / 1200, Vec::new());
        (1..=1300)
            .rev()
            .for_each(|nth| _ = kernel.schedule(kind, gap * nth, ()).unwrap());
        kernel.skip(GAME, distance).unwrap();
        let backlogs = [(); 3].map(|()| kernel.step(&mut seen, Duration::ZERO).timer_backlog);
        assert_eq!(backlogs, [700, 200, 0]);
        assert_eq!(
            seen,
            Vec::from_iter((1..=1200).map(|nth| (gap * nth, distance - gap * nth)))
        );
    }
}

#[test]
fn a_clock_with_a_hundred_thousand_overdue_timers_does_not_starve_another() {
    let mut kernel = kernel::<Log>();
    let (crowd, lone) = (
        logging_on(&mut kernel, "crowd", ClockId::REAL),
        logging_on(&mut kernel, "lone", GAME),
    );
    kernel.on(|cx, reached: &TimerCapReached| {
        assert_eq!(&*reached.busiest, "crowd");
        cx.world.push(reached.backlog as u32);
    });
    (0..100_000).for_each(|_| _ = kernel.schedule(crowd, Ticks(0), 0).unwrap());
    kernel.schedule(lone, Ticks(1), 1).unwrap();
    let log = logged(&mut kernel);
    assert_eq!(
        (log.len(), log.contains(&1), log[500]),
        (501, true, 100_000 - 499)
    );
}

#[test]
fn busy_clocks_share_the_cap_equally_even_a_cap_of_one() {
    for cap in [1, 2, 500] {
        let mut kernel = Kernel::<Log>::builder().timer_cap(cap).build().unwrap();
        for (number, clock) in (0..).zip([ClockId::REAL, GAME, ClockId::ANIMATION]) {
            let kind = logging_on(&mut kernel, &number.to_string(), clock);
            (0..2000).for_each(|_| _ = kernel.schedule(kind, Ticks(0), number).unwrap());
        }
        let log = [(); 3].map(|()| logged(&mut kernel)).concat();
        for number in 0..3 {
            assert!(
                log.iter()
                    .filter(|&&seen| seen == number)
                    .count()
                    .abs_diff(cap as usize)
                    <= cap as usize / 100
            );
        }
    }
}

#[test]
fn a_timer_from_a_timer_waits_a_step_unless_it_is_immediate_and_then_the_cap_ends_the_loop() {
    for (delay, expiries) in [(Ticks(0).into(), 1), (Delay::IMMEDIATE, 500)] {
        let mut kernel = kernel::<()>();
        let kind = kernel.add_timer_kind("again", move |cx, timer: Expiry<()>| {
            _ = cx.schedule(timer.kind, delay, ()).unwrap()
        });
        kernel.schedule(kind.unwrap(), delay, ()).unwrap();
        assert_eq!(
            [(); 2].map(|()| step(&mut kernel, &mut ()).counts.timers_expired),
            [expiries; 2]
        );
    }
}

#[test]
fn a_repeater_that_falls_behind_fires_for_each_period_or_once_with_the_missed_count() {
    let mut kernel = kernel::<Vec<(char, u64)>>();
    let kind = kernel.add_timer_kind(
        TimerConfig::new("r").transient().clock(GAME),
        |cx, timer| cx.world.push((*timer.payload, timer.missed)),
    );
    let (kind, mut seen) = (kind.unwrap(), Vec::new());
    kernel.schedule_repeating(kind, HOUR, HOUR, 'e').unwrap();
    let once = kernel.schedule_coalescing(kind, HOUR, HOUR, 'o').unwrap();
    kernel.skip(GAME, 3 * HOUR + HOUR / 4).unwrap();
    kernel.step(&mut seen, Duration::ZERO);
    assert_eq!(seen, [('e', 0), ('o', 2), ('e', 0), ('e', 0)]);
    assert_eq!(kernel.remaining(once), Some(HOUR * 3 / 4));
}
