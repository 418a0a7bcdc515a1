//! Pending timers.

use std::time::Duration;

use tickwright::{Expiry, Kernel, ObjectId, Rng, TimerConfig, TimerKind};

use crate::{Fallible, Round, Row, STEP, counting};

pub const ROWS: &[Row] = &[
    ("an expiry", 100_000, expiries),
    ("scheduling and cancelling one", 100_000, scheduling),
    ("the same by object, done often", 10_000, by_object),
];

/// Repeaters, of which about 400 are due in a step.
fn with_timers(timers: u32) -> Fallible<(Kernel<u64>, TimerKind<()>, impl FnMut() -> Duration)> {
    let (mut kernel, mut rng) = (Kernel::builder().build()?, Rng::new(1));
    let kind = kernel.add_timer_kind("counted", |cx, _: Expiry<()>| *cx.world += 1)?;
    let period = STEP * timers / 400;
    let mut delay = move || period.mul_f32(rng.between(0.0..1.0));
    for _ in 0..timers {
        kernel.schedule_repeating(kind, delay(), period, ())?;
    }
    Ok((kernel, kind, delay))
}

fn expiries(timers: u32) -> Fallible<Round> {
    counting(with_timers(timers)?.0, |kernel, items| {
        (0..200).for_each(|_| drop(kernel.step(items, STEP)));
        Ok(())
    })
}

fn scheduling(timers: u32) -> Fallible<Round> {
    let (kernel, kind, mut delay) = with_timers(timers)?;
    counting(kernel, move |kernel, items| {
        let ids = (0..10_000).map(|_| kernel.schedule(kind, delay(), ()));
        for id in ids.collect::<Result<Vec<_>, _>>()? {
            *items += u64::from(kernel.cancel(id));
        }
        Ok(())
    })
}

/// Each object has one timer, and 100 have theirs replaced in a round. The first round builds the index, and is not the median.
fn by_object(timers: u32) -> Fallible<Round> {
    let (mut kernel, mut rng) = (Kernel::builder().max_objects(timers).build()?, Rng::new(5));
    let config = TimerConfig::new("owned")
        .transient()
        .objects(|&owner: &ObjectId| [owner]);
    let (kind, mut owners) = (kernel.add_timer_kind(config, |_, _| {})?, Vec::new());
    for _ in 0..timers {
        let owner = kernel.create_object()?;
        kernel.schedule(kind, STEP, owner)?;
        owners.push(owner);
    }
    counting(kernel, move |kernel, items| {
        for _ in 0..100 {
            let owner = owners[rng.below(timers) as usize];
            *items += kernel.cancel_for_object(owner) as u64;
            kernel.schedule(kind, STEP, owner)?;
        }
        Ok(())
    })
}
