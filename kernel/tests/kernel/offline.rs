//! Running to a given time.

use std::time::Duration;

use tickwright::{ClockId, Expiry, Kernel, Speed, Tick, Ticks, Time, TimerConfig};

use crate::support::*;

type Seen = Vec<(Tick, Time)>;

fn wandering() -> Kernel<Seen> {
    let mut kernel = Kernel::<Seen>::builder().timer_cap(3).build().unwrap();
    kernel.leave_world_out();
    kernel
        .set_speed(ClockId::GAME, Speed::ratio(7, 3).unwrap())
        .unwrap();
    for (name, clock) in [("real", ClockId::REAL), ("game", ClockId::GAME)] {
        let kind = kernel.add_timer_kind(
            TimerConfig::new(name).transient().clock(clock),
            |cx, timer: Expiry<()>| {
                cx.world.push((cx.tick(), cx.time(ClockId::GAME)));
                let delay = ms(1 << cx.rng().below(18)) / 2;
                cx.schedule(timer.kind, delay, ()).unwrap();
            },
        );
        let kind = kind.unwrap();
        (0..4).for_each(|_| _ = kernel.schedule(kind, Ticks(5), ()).unwrap());
    }
    kernel
}

#[test]
fn jumping_over_idle_stretches_comes_out_as_stepping_does() {
    let ((mut jumping, mut jumped), (mut stepping, mut stepped)) =
        ((wandering(), Seen::new()), (wandering(), Seen::new()));
    let noon = Time::on_day(0, Duration::from_secs(1800));
    let run = jumping
        .run_until(&mut jumped, ClockId::GAME, noon, u64::MAX)
        .unwrap();
    while stepping.time(ClockId::GAME) < noon {
        step(&mut stepping, &mut stepped);
    }
    assert!(
        run.has_arrived && run.idle_steps > 20 * run.steps && jumped.len() > 500,
        "{run:?}"
    );
    assert_eq!((jumping.tick(), &jumped), (stepping.tick(), &stepped));
    assert_eq!(
        jumping.state_hash(&jumped).unwrap(),
        stepping.state_hash(&stepped).unwrap()
    );
}

#[test]
fn it_waits_out_a_hold_that_a_timer_releases_and_gives_up_on_one_that_none_does() {
    let mut kernel = kernel::<()>();
    let release = kernel
        .add_timer_kind("release", |cx, _: Expiry<()>| {
            cx.release(ClockId::GAME, "menu").unwrap()
        })
        .unwrap();
    let idle = kernel
        .add_timer_kind("idle", |_, _: Expiry<()>| {})
        .unwrap();
    let run = |kernel: &mut Kernel<()>, day| {
        kernel
            .run_until(
                &mut (),
                ClockId::GAME,
                Time::on_day(day, Duration::ZERO),
                100,
            )
            .unwrap()
    };
    kernel.hold(ClockId::GAME, "menu").unwrap();
    assert!(!run(&mut kernel, 1).has_arrived);
    kernel
        .schedule(release, Duration::from_secs(9999), ())
        .unwrap();
    assert!(run(&mut kernel, 36_500).has_arrived && run(&mut kernel, 36_500).steps == 0);

    kernel.hold(ClockId::GAME, "menu").unwrap();
    kernel
        .schedule_repeating(idle, Ticks(9), Ticks(9), ())
        .unwrap();
    let endless = run(&mut kernel, 36_501);
    assert_eq!((endless.has_arrived, endless.steps), (false, 100));
}
