//! Many pending timers on 16 ms steps. About 400 expire in a step; each re-arms itself, and cancels
//! and re-arms one other at random.
//!
//! The peers promise no order within a millisecond, so the rules make the outcome independent of
//! order: a delay depends only on the timer and the step, and a victim that is itself due is spared.

use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;
use tickwright::{
    Audience, Context, Expiries, Expiry, Kernel, ObjectId, Rng, TimerConfig, TimerId, TimerKind,
};

use crate::contest::{Contender, Round, Scale, timed};
use crate::peers;

pub const STEP_MS: u32 = 16;
pub const STEP: Duration = Duration::from_millis(STEP_MS as u64);
const SETTLING_STEPS: usize = 20;
pub const TIMERS_AHEAD: usize = 8;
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

    /// For a callback that has worked on a copy.
    #[inline(always)]
    fn copy_counts_from(&mut self, copy: &Self) {
        self.expiries = copy.expiries;
        self.checksum = copy.checksum;
    }

    /// A timer's next delay if it is armed in this step, and its victim if it expires in it.
    #[inline(always)]
    pub fn draw(&self, timer: u32) -> (u32, u32) {
        let mut rng = Rng::new(u64::from(self.now_ms) << 32 | u64::from(timer));
        (1 + rng.below(self.max_delay_ms), rng.below(self.timers))
    }

    #[inline(always)]
    pub fn expire(&mut self, timer: u32, timers: &mut impl Arm) {
        let (now_ms, (delay_ms, victim)) = (self.now_ms, self.draw(timer));
        timers.arm(timer, now_ms, delay_ms);
        if timers.due_ms(victim) > now_ms {
            timers.rearm(victim, now_ms, self.draw(victim).0);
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

impl Plan {
    fn per_expiry(timers: u32, scale: Scale) -> Self {
        Self {
            timers,
            warm_up_steps: scale.pick(2000, 50),
            steps: scale.pick(300, 50),
            samples_each_step: false,
        }
    }
}

pub fn per_expiry<S: Style>(timers: u32, scale: Scale) -> Vec<Contender> {
    contenders::<S>(Plan::per_expiry(timers, scale))
}

/// `timers-1m` in one style, beside the plain one.
pub fn beside_plain<S: Style>(scale: Scale) -> Vec<Contender> {
    let plan = Plan::per_expiry(many(scale), scale);
    vec![
        contender::<Ours<(), Batched<S>>>("tickwright", plan),
        contender::<Ours<(), Batched<Plain>>>("plain", plan),
    ]
}

pub fn per_step(scale: Scale) -> Vec<Contender> {
    contenders::<Batched<Plain>>(Plan {
        timers: many(scale),
        warm_up_steps: scale.pick(1000, 50),
        steps: scale.pick(600, 50),
        samples_each_step: true,
    })
}

fn contenders<S: Style>(plan: Plan) -> Vec<Contender> {
    let mut contenders = vec![
        contender::<Ours<(), S>>("tickwright", plan),
        contender::<peers::timers::Heap>("binary-heap", plan),
        contender::<peers::timers::Tree>("btreemap", plan),
        #[cfg(feature = "peers")]
        contender::<crate::frameworks::timers::Delays>("tokio-delayqueue", plan),
        contender::<peers::timers::HashWheel>("hash-wheel", plan),
        contender::<peers::timers::LazyHashWheel>("hash-wheel-lazy", plan),
    ];
    // Where ours takes slices, the fastest peer is tried that way too.
    let sliced = || contender::<peers::timers::SlicedHashWheel>("hash-wheel-sliced", plan);
    contenders.extend(S::IS_BATCHED.then(sliced));
    contenders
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

/// How a game uses our timers.
pub trait Style: 'static {
    /// What a timer is tied to.
    type Owner: Copy + Send + Serialize + DeserializeOwned;
    const IS_SCOPED: bool = false;
    const RESCHEDULES: bool = false;
    const IS_BATCHED: bool = false;

    fn make_owner<W: 'static>(kernel: &mut Kernel<W>) -> Self::Owner;

    fn tie<W>(config: TimerConfig<W, Payload<Self>>) -> TimerConfig<W, Payload<Self>> {
        config
    }
}

/// A timer's number, and its owner.
type Payload<S> = (u32, <S as Style>::Owner);

/// A style whose timers belong to no object.
pub struct Unowned<const IS_SCOPED: bool, const RESCHEDULES: bool>;

pub type Plain = Unowned<false, false>;
pub type Scoped = Unowned<true, false>;
pub type Rescheduled = Unowned<false, true>;

impl<const IS_SCOPED: bool, const RESCHEDULES: bool> Style for Unowned<IS_SCOPED, RESCHEDULES> {
    type Owner = ();
    const IS_SCOPED: bool = IS_SCOPED;
    const RESCHEDULES: bool = RESCHEDULES;

    fn make_owner<W>(_: &mut Kernel<W>) {}
}

pub struct OfObjects;

impl Style for OfObjects {
    type Owner = ObjectId;

    fn make_owner<W: 'static>(kernel: &mut Kernel<W>) -> ObjectId {
        kernel.create_object().expect("within the limit")
    }

    fn tie<W>(config: TimerConfig<W, Payload<Self>>) -> TimerConfig<W, Payload<Self>> {
        config.objects(|&(_, object)| [object])
    }
}

/// A style whose kind takes each step's expiries as a slice.
pub struct Batched<S>(S);

impl<S: Style> Style for Batched<S> {
    type Owner = S::Owner;
    const IS_SCOPED: bool = S::IS_SCOPED;
    const RESCHEDULES: bool = S::RESCHEDULES;
    const IS_BATCHED: bool = true;

    fn make_owner<W: 'static>(kernel: &mut Kernel<W>) -> S::Owner {
        S::make_owner(kernel)
    }

    fn tie<W>(config: TimerConfig<W, Payload<Self>>) -> TimerConfig<W, Payload<Self>> {
        S::tie(config)
    }
}

/// The audience of the scope that the scoped cases open.
pub enum Map {}

impl Audience for Map {
    const NAME: &str = "map";
}

/// The timers' part of a world, beside the `rest` that the step case adds.
pub struct World<R, S: Style = Plain> {
    rules: Rules,
    /// By timer, its handle, deadline and owner.
    pub armed: Vec<(TimerId, u32, S::Owner)>,
    pub rest: R,
}

pub struct Ours<R, S: Style = Plain> {
    pub kernel: Kernel<World<R, S>>,
    pub world: World<R, S>,
}

struct Arming<'a, 'b, R, S: Style> {
    cx: &'a mut Context<'b, World<R, S>>,
    kind: TimerKind<Payload<S>>,
}

impl<R: 'static, S: Style> Arm for Arming<'_, '_, R, S> {
    #[inline(always)]
    fn due_ms(&self, timer: u32) -> u32 {
        self.cx.world.armed[timer as usize].1
    }

    #[inline(always)]
    fn arm(&mut self, timer: u32, now_ms: u32, delay_ms: u32) {
        let (delay, owner) = (
            Duration::from_millis(delay_ms.into()),
            self.cx.world.armed[timer as usize].2,
        );
        let id = self.cx.schedule(self.kind, delay, (timer, owner));
        self.cx.world.armed[timer as usize] =
            (id.expect("within the limit"), now_ms + delay_ms, owner);
    }

    #[inline(always)]
    fn rearm(&mut self, timer: u32, now_ms: u32, delay_ms: u32) {
        let id = self.cx.world.armed[timer as usize].0;
        if S::RESCHEDULES {
            self.cx
                .reschedule(id, Duration::from_millis(delay_ms.into()));
            self.cx.world.armed[timer as usize].1 = now_ms + delay_ms;
        } else {
            self.cx.cancel(id);
            self.arm(timer, now_ms, delay_ms);
        }
    }
}

fn on_expiry<R: 'static, S: Style>(cx: &mut Context<World<R, S>>, expiry: Expiry<Payload<S>>) {
    let (mut rules, kind) = (cx.world.rules, expiry.kind);
    rules.expire(expiry.payload.0, &mut Arming { cx, kind });
    cx.world.rules.copy_counts_from(&rules);
}

/// With the slice at hand, it fetches what later timers will change: first the host's records, then the victim.
fn on_expiries<R: 'static, S: Style>(cx: &mut Context<World<R, S>>, due: Expiries<Payload<S>>) {
    let (mut rules, kind) = (cx.world.rules, due.kind);
    let number_of = |nth: usize| due.timers.get(nth).map(|timer| timer.payload.0);
    for nth in 0..due.timers.len() + 2 * TIMERS_AHEAD {
        let armed = &cx.world.armed;
        if let Some(timer) = number_of(nth) {
            prefetch(&armed[timer as usize]);
            prefetch(&armed[rules.draw(timer).1 as usize]);
        }
        if let Some(timer) = number_of(nth.wrapping_sub(TIMERS_AHEAD)) {
            cx.prefetch_timer(armed[rules.draw(timer).1 as usize].0);
        }
        if let Some(timer) = number_of(nth.wrapping_sub(2 * TIMERS_AHEAD)) {
            rules.expire(timer, &mut Arming { cx, kind });
        }
    }
    cx.world.rules.copy_counts_from(&rules);
}

/// Starts to load the first and the last byte of a record.
#[allow(unsafe_code)]
#[inline(always)]
pub fn prefetch<T>(record: &T) {
    let first = std::ptr::from_ref(record).cast::<i8>();
    for _byte in [first, first.wrapping_add(size_of::<T>() - 1)] {
        #[cfg(target_arch = "x86_64")]
        // SAFETY: a prefetch reads nothing, and SSE is part of every x86-64 processor.
        unsafe {
            std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(_byte);
        }
    }
}

impl<R: Default + 'static, S: Style> Clock for Ours<R, S> {
    fn start(rules: Rules) -> Self {
        let mut kernel = super::kernel::<World<R, S>>();
        let config = S::tie(TimerConfig::new("bench").transient().codec());
        let kind = match S::IS_BATCHED {
            true => kernel.add_batched_timer_kind(config, on_expiries),
            false => kernel.add_timer_kind(config, on_expiry),
        };
        let kind = kind.expect("the first kind");
        // A timer's callback runs in the timer's scope, so all later timers are in it too.
        let scope = S::IS_SCOPED.then(|| kernel.open_scope::<Map>("map").expect("the first scope"));
        let arm = |(timer, delay_ms)| {
            let (delay, owner) = (
                Duration::from_millis(u64::from(delay_ms)),
                S::make_owner(&mut kernel),
            );
            let id = match scope {
                Some(scope) => (kernel.within(scope))
                    .and_then(|mut map| map.schedule(kind, delay, (timer, owner))),
                None => kernel.schedule(kind, delay, (timer, owner)),
            };
            (id.expect("within the limit"), delay_ms, owner)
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
