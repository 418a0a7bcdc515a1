use std::sync::Arc;
use std::time::Duration;

use tickwright::{Expiry, Kernel, Ticks, TimerId};

use crate::support::*;

#[test]
fn timers_that_share_a_deadline_fire_under_the_cap_in_creation_order() {
    let (mut kernel, mut log) = (kernel::<Log>(), Log::new());
    let kind = logging_kind(&mut kernel);
    (0..1200).for_each(|n| assert!(kernel.schedule(kind, Ticks(1), n).is_ok()));
    let reports = [(); 4].map(|()| step(&mut kernel, &mut log));
    let progress = reports.map(|report| (report.counts.timers_expired, report.timer_backlog));
    assert_eq!(progress, [(500, 700), (500, 200), (200, 0), (0, 0)]);
    assert_eq!(log, Vec::from_iter(0..1200));
}

#[test]
fn a_timer_cancelled_by_one_due_with_it_never_fires() {
    // B comes next; is the first that the cap defers; is deferred and cancelled a step later.
    for (before_a, between) in [(0, 0), (499, 0), (700, 400)] {
        let mut kernel = kernel::<(TimerId, u32)>();
        let filler = kernel
            .add_timer_kind("filler", |_, _: Expiry<()>| {})
            .unwrap();
        let a = kernel.add_timer_kind::<()>("a", |cx, _| assert!(cx.cancel(cx.world.0)));
        let b = kernel
            .add_timer_kind::<()>("b", |cx, _| cx.world.1 += 1)
            .unwrap();
        for kind in [
            vec![filler; before_a],
            vec![a.unwrap()],
            vec![filler; between],
        ]
        .concat()
        {
            kernel.schedule(kind, Ticks(1), ()).unwrap();
        }
        let mut world = (kernel.schedule(b, Ticks(1), ()).unwrap(), 0);
        (0..4).for_each(|_| assert_eq!(step(&mut kernel, &mut world).faults, []));
        let stats = kernel.stats();
        assert_eq!((world.1, stats.timers_pending), (0, 0));
        assert_eq!(stats.counts.timers_expired as usize, before_a + 1 + between);
    }
}

#[test]
fn a_period_that_is_no_multiple_of_the_step_does_not_drift() {
    let (mut kernel, mut log) = (Kernel::builder().tick_rate(50).build().unwrap(), Log::new());
    let kind = logging_kind(&mut kernel);
    kernel.schedule_repeating(kind, ms(70), ms(70), 0).unwrap();
    (0..3499).for_each(|_| drop(kernel.step(&mut log, ms(20))));
    assert_eq!(log.len(), 999);
    kernel.step(&mut log, ms(20));
    assert_eq!(
        (log.len(), kernel.now().since_start()),
        (1000, Duration::from_secs(70))
    );
}

#[test]
fn a_delay_of_n_ticks_is_n_steps_at_any_rate_from_any_phase() {
    for rate in [1, 7, 30, 60, 128, 144, 1000, 44_100] {
        // A host may well round the period down.
        for elapsed in [
            None,
            Some(Duration::from_secs(1) / rate),
            Some(Duration::from_secs_f32(1.0 / rate as f32)),
        ] {
            let mut kernel = Kernel::<Vec<u64>>::builder()
                .tick_rate(rate)
                .build()
                .unwrap();
            let check = kernel.add_timer_kind("check", |cx, due: Expiry<u64>| {
                let lateness = cx.tick().0.wrapping_sub(*due.payload);
                cx.world.push(lateness);
            });
            let check = check.unwrap();
            let schedule = move |cx: &mut tickwright::Context<Vec<u64>>| {
                for ticks in [1, 2, 59, 600].into_iter().filter({
                    let first = cx.tick().0 == 1;
                    move |_| first
                }) {
                    cx.schedule(check, Ticks(ticks), cx.tick().0 + ticks)
                        .unwrap();
                }
            };
            kernel.on(move |cx, _: &Number| schedule(cx));
            let relay = kernel.add_timer_kind::<()>("relay", move |cx, _| schedule(cx));
            kernel.add_module("schedule", schedule).unwrap();
            kernel.publish(Number(0)).unwrap();
            kernel.schedule(relay.unwrap(), Ticks(1), ()).unwrap();
            kernel.schedule(check, Ticks(300), 300).unwrap();
            let mut lateness = Vec::new();
            for _ in 0..700 {
                kernel.step(&mut lateness, elapsed.unwrap_or(kernel.period()));
            }
            assert_eq!(lateness, [0; 13], "at {rate} Hz");
        }
    }
}

#[test]
fn a_timer_scheduled_during_expiry_waits_for_the_next_step() {
    let mut kernel = kernel::<Log>();
    let kind = kernel.add_timer_kind("again", |cx, timer: Expiry<u32>| {
        cx.world.push(*timer.payload);
        cx.schedule(timer.kind, Duration::ZERO, *timer.payload + 1)
            .unwrap();
    });
    kernel.schedule(kind.unwrap(), Duration::ZERO, 0).unwrap();
    assert_eq!([logged(&mut kernel), logged(&mut kernel)], [[0], [1]]);
}

#[test]
fn a_repeating_timer_keeps_its_payload_catches_up_and_can_cancel_itself() {
    let (mut kernel, mut log) = (kernel::<Log>(), Log::new());
    let kind = kernel.add_timer_kind("countdown", |cx, timer: Expiry<u32>| {
        cx.world.push(timer.due.since_start().as_millis() as u32);
        *timer.payload -= 1;
        assert!(*timer.payload > 0 || cx.cancel(timer.id));
    });
    let id = kernel
        .schedule_repeating(kind.unwrap(), ms(5), ms(10), 4)
        .unwrap();
    kernel.step(&mut log, ms(30));
    assert_eq!(log, [5, 15, 25]);
    assert_eq!(kernel.step(&mut log, ms(100)).faults, []);
    assert_eq!((log.len(), kernel.cancel(id)), (4, false));
}

#[test]
fn a_payload_is_dropped_once_however_its_timer_ends() {
    let (mut kernel, token) = (kernel::<()>(), Arc::new(()));
    let kind = kernel.add_timer_kind("owning", |cx, timer: Expiry<(Arc<()>, [u64; 16])>| {
        cx.cancel(timer.id);
        // The slot that was just freed is taken again while the old payload is still out.
        cx.schedule_repeating(timer.kind, Ticks(9), Ticks(9), timer.payload.clone())
            .unwrap();
    });
    let (kind, payload) = (kind.unwrap(), || (token.clone(), [0; 16]));
    kernel.schedule(kind, Ticks(1), payload()).unwrap();
    kernel
        .schedule_repeating(kind, Ticks(1), Ticks(1), payload())
        .unwrap();
    let cancelled = kernel.schedule(kind, Duration::MAX, payload()).unwrap();
    assert!(kernel.cancel(cancelled));
    assert_eq!(undropped(&token), 2);
    step(&mut kernel, &mut ());
    assert_eq!(
        (undropped(&token), kernel.pending_timers(kind).count()),
        (2, 2)
    );
    drop(kernel);
    assert_eq!(undropped(&token), 0);
}

#[test]
fn spent_and_made_up_handles_cancel_nothing() {
    let mut kernel = kernel::<Log>();
    let kind = logging_kind(&mut kernel);
    let spent = kernel.schedule(kind, Ticks(1), 1).unwrap();
    assert_eq!(logged(&mut kernel), [1]);
    let next: TimerId = bytemuck::cast(bytemuck::cast::<_, u64>(spent) + (2 << 32));
    assert!(!kernel.cancel(next));
    assert_eq!(kernel.schedule(kind, Ticks(1), 2).unwrap(), next);
    for handle in [spent, TimerId::NULL, bytemuck::cast(u64::MAX)] {
        assert!(!kernel.cancel(handle));
    }
    assert_eq!(logged(&mut kernel), [2]);
}

#[test]
fn elapsed_time_is_clamped_and_the_loss_reported() {
    let mut kernel = kernel::<()>();
    assert_eq!(kernel.step(&mut (), ms(1000)).dropped_time, ms(750));
    assert_eq!(kernel.now().since_start(), ms(250));
}

#[test]
fn the_end_of_time_is_reached_without_harm() {
    let mut kernel = Kernel::<Log>::builder()
        .max_elapsed(Duration::MAX)
        .build()
        .unwrap();
    let (kind, mut log) = (logging_kind(&mut kernel), Log::new());
    kernel.schedule(kind, Duration::MAX, 0).unwrap();
    let ages = Duration::from_secs(1 << 33);
    assert!(
        kernel
            .schedule_repeating(kind, ages, Ticks(u64::MAX), 1)
            .is_err()
    );
    kernel.schedule_repeating(kind, ages, ages, 1).unwrap();
    (0..3).for_each(|_| drop(kernel.step(&mut log, Duration::MAX)));
    assert_eq!((log, kernel.stats().timers_pending), (vec![1, 1], 2));
}
