//! 10,000 timers with a period of 10 ms, and no cap on their expiries.

use std::time::Duration;

use tickwright::{Expiry, Kernel};

use crate::contest::{Contender, Round, Scale, timed};

pub const TIMERS: u32 = 10_000;
pub const PERIOD: Duration = Duration::from_millis(10);

#[derive(Clone, Copy)]
pub enum Phases {
    Together,
    /// A microsecond apart, in a scattered order.
    Staggered,
}

impl Phases {
    /// At most a period.
    pub fn first_delay(self, timer: u32) -> Duration {
        match self {
            Self::Together => PERIOD,
            Self::Staggered => PERIOD / TIMERS * (1 + timer * 7919 % TIMERS),
        }
    }
}

/// Runs for so many more periods, and returns the sum of the timers' numbers over all firings so far.
pub type Run = Box<dyn FnMut(u32) -> u64>;

pub fn contenders(phases: Phases, scale: Scale) -> Vec<Contender> {
    vec![
        contender("tickwright", ours(phases), scale),
        #[cfg(feature = "peers")]
        contender(
            "nexosim",
            crate::frameworks::periodic::nexosim(phases),
            scale,
        ),
    ]
}

fn contender(name: &'static str, mut run: Run, scale: Scale) -> Contender {
    let periods = scale.pick(50, 2);
    Contender::new(name, move |_| {
        let mut checksum = 0;
        let time = timed(|| checksum = run(periods));
        Round::nanos_each(time, (periods * TIMERS) as usize, checksum)
    })
}

fn ours(phases: Phases) -> Run {
    let builder = Kernel::<u64>::builder().tick_rate(100).timer_cap(u32::MAX);
    let (mut kernel, mut sum) = (builder.build().expect("valid settings"), 0);
    let kind = kernel.add_timer_kind("periodic", |cx, timer: Expiry<u32>| {
        *cx.world += u64::from(*timer.payload)
    });
    let kind = kind.expect("the first kind");
    for timer in 0..TIMERS {
        (kernel.schedule_repeating(kind, phases.first_delay(timer), PERIOD, timer))
            .expect("within the limit");
    }
    Box::new(move |periods| {
        (0..periods).for_each(|_| drop(kernel.step(&mut sum, PERIOD)));
        sum
    })
}
