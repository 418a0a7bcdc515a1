//! Many pending timers on 16 ms steps. About 400 expire in a step; each re-arms itself, and cancels
//! and re-arms one other at random.
//!
//! The peers promise no order within a millisecond, so the rules make the outcome independent of
//! order: a delay depends only on the timer and the step, and a victim that is itself due is spared.

use std::time::Duration;

use tickwright::{Context, Expiry, Kernel, Rng, TimerConfig, TimerId, TimerKind};

use super::lineup;
use crate::contest::{Contender, Round, Scale, timed};

pub const STEP_MS: u32 = 16;
pub const STEP: Duration = Duration::from_millis(STEP_MS as u64);
const SETTLING_STEPS: usize = 20;
const EXPIRIES_PER_STEP: f64 = 400.0;
/// The longest delay times the rate of cancelling: the `x` in `(1 - e^-x) / x = 1/2`, at which half
/// of the timers live to expire.
const SPAN: f64 = 1.5936;

/// A contender's timers, numbered from zero.
pub trait Arm {
    fn due_ms(&self, timer: u32) -> u32;

    /// Schedules a timer that is not pending.
    fn arm(&mut self, timer: u32, now_ms: u32, delay_ms: u32);

    /// Cancels a pending timer and schedules it anew.
    fn rearm(&mut self, timer: u32, now_ms: u32, delay_ms: u32);
}

#[derive(Clone, Copy)]
pub struct Rules {
    pub timers: u32,
    max_delay_ms: u32,
    pub now_ms: u32,
    pub expiries: usize,
    pub checksum: u64,
}

impl Rules {
    pub fn new(timers: u32) -> Self {
        let max_delay_ms = SPAN * f64::from(timers * STEP_MS) / EXPIRIES_PER_STEP;
        Self {
            timers,
            max_delay_ms: max_delay_ms as u32 - STEP_MS,
            now_ms: 0,
            expiries: 0,
            checksum: 0,
        }
    }

    /// Each timer's first delay, drawn from the steady state so that the first step is typical.
    pub fn first_delays_ms(&self) -> impl Iterator<Item = (u32, u32)> + use<> {
        let (mut rng, max_delay_ms) = (Rng::new(3), self.max_delay_ms);
        (0..self.timers).map(move |timer| {
            loop {
                let delay_ms = 1 + rng.below(max_delay_ms);
                let age = SPAN * (1.0 - f64::from(delay_ms) / f64::from(max_delay_ms));
                if rng.chance(1.0 - (-age).exp() as f32) {
                    break (timer, delay_ms);
                }
            }
        })
    }

    #[inline(always)]
    pub fn expire(&mut self, timer: u32, timers: &mut impl Arm) {
        let now_ms = self.now_ms;
        let draws = |timer: u32| Rng::new(u64::from(now_ms) << 32 | u64::from(timer));
        let mut own = draws(timer);
        timers.arm(timer, now_ms, 1 + own.below(self.max_delay_ms));
        let victim = own.below(self.timers);
        if timers.due_ms(victim) > now_ms {
            timers.rearm(victim, now_ms, 1 + draws(victim).below(self.max_delay_ms));
        }
        self.expiries += 1;
        self.checksum = self
            .checksum
            .wrapping_add(u64::from(timer) * u64::from(now_ms));
    }
}

pub trait Clock: 'static {
    fn start(rules: Rules) -> Self;

    /// Moves on by one step, and expires what is due.
    fn step(&mut self);

    fn rules(&self) -> &Rules;
}

pub fn many(scale: Scale) -> u32 {
    scale.pick(1_000_000, 20_000)
}

#[derive(Clone, Copy)]
struct Plan {
    timers: u32,
    warm_up_steps: usize,
    steps: usize,
    samples_each_step: bool,
}

pub fn per_expiry(timers: u32, scale: Scale) -> Vec<Contender> {
    contenders(Plan {
        timers,
        warm_up_steps: scale.pick(2000, 50),
        steps: scale.pick(300, 50),
        samples_each_step: false,
    })
}

pub fn per_step(scale: Scale) -> Vec<Contender> {
    contenders(Plan {
        timers: many(scale),
        warm_up_steps: scale.pick(1000, 50),
        steps: scale.pick(600, 50),
        samples_each_step: true,
    })
}

fn contenders(plan: Plan) -> Vec<Contender> {
    lineup![
        contender::<Ours<()>>("tickwright", plan),
        contender::<peers::timers::Heap>("binary-heap", plan),
        contender::<peers::timers::Tree>("btreemap", plan),
        contender::<peers::timers::Delays>("tokio-delayqueue", plan),
        contender::<peers::timers::HashWheel>("hash-wheel", plan),
        contender::<peers::timers::LazyHashWheel>("hash-wheel-lazy", plan),
    ]
}

fn contender<C: Clock>(name: &'static str, plan: Plan) -> Contender {
    let mut clock = C::start(Rules::new(plan.timers));
    Contender::new(name, move |warm_up| {
        let steps = if warm_up {
            plan.warm_up_steps
        } else {
            plan.steps
        };
        // The other contenders have had the cache, and the tail is not meant to measure that.
        (0..SETTLING_STEPS).for_each(|_| clock.step());
        let expiries_before = clock.rules().expiries;
        let times: Vec<_> = (0..steps).map(|_| timed(|| clock.step())).collect();
        let (expiries, checksum) = (
            clock.rules().expiries - expiries_before,
            clock.rules().checksum,
        );
        if plan.samples_each_step {
            let samples = times.iter().map(|time| time.as_secs_f64() * 1e6).collect();
            return Round { samples, checksum };
        }
        Round::nanos_each(times.iter().sum(), expiries, checksum)
    })
}

/// The timers' part of a world, beside the `rest` that the step case adds.
pub struct World<R> {
    rules: Rules,
    /// By timer, its handle and deadline.
    pub armed: Vec<(TimerId, u32)>,
    pub rest: R,
}

pub struct Ours<R> {
    pub kernel: Kernel<World<R>>,
    pub world: World<R>,
}

struct Arming<'a, 'b, R> {
    cx: &'a mut Context<'b, World<R>>,
    kind: TimerKind<u32>,
}

impl<R: 'static> Arm for Arming<'_, '_, R> {
    #[inline(always)]
    fn due_ms(&self, timer: u32) -> u32 {
        self.cx.world.armed[timer as usize].1
    }

    #[inline(always)]
    fn arm(&mut self, timer: u32, now_ms: u32, delay_ms: u32) {
        let id = self
            .cx
            .schedule(self.kind, Duration::from_millis(delay_ms.into()), timer);
        self.cx.world.armed[timer as usize] = (id.expect("within the limit"), now_ms + delay_ms);
    }

    #[inline(always)]
    fn rearm(&mut self, timer: u32, now_ms: u32, delay_ms: u32) {
        self.cx.cancel(self.cx.world.armed[timer as usize].0);
        self.arm(timer, now_ms, delay_ms);
    }
}

impl<R: Default + 'static> Clock for Ours<R> {
    fn start(rules: Rules) -> Self {
        let mut kernel = super::kernel::<World<R>>();
        let kind = kernel.add_timer_kind(
            TimerConfig::new("bench").transient().codec(),
            |cx, expiry: Expiry<u32>| {
                let (mut rules, kind) = (cx.world.rules, expiry.kind);
                rules.expire(*expiry.payload, &mut Arming { cx, kind });
                cx.world.rules = rules;
            },
        );
        let kind = kind.expect("the first kind");
        let arm = |(timer, delay_ms)| {
            let id = kernel.schedule(kind, Duration::from_millis(u64::from(delay_ms)), timer);
            (id.expect("within the limit"), delay_ms)
        };
        let armed = rules.first_delays_ms().map(arm).collect();
        let world = World {
            rules,
            armed,
            rest: R::default(),
        };
        Self { kernel, world }
    }

    fn step(&mut self) {
        self.world.rules.now_ms += STEP_MS;
        self.kernel.step(&mut self.world, STEP);
    }

    fn rules(&self) -> &Rules {
        &self.world.rules
    }
}
