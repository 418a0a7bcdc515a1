//! The tick thread's time for a whole step: 10,000 events of 64 types from three workers, each
//! changing one of 1,000,000 objects; 1,000,000 timers; and reading what changed.

use std::arch::asm;
use std::thread;
use std::time::Duration;

use seq_macro::seq;
use tickwright::{Event, Kernel, Lane, ObjectId, Rng};

use super::dirty::{VALUE, create_objects, objects, sum_of_changed};
use super::dispatch::{NAMES, Planned, plan};
use super::timers::{self, Batched, Clock, Plain, Rules, Style};
use crate::contest::{Contender, Round, Scale, timed};
use crate::peers::step::BestParts;
use crate::peers::timers::{LazyHashWheel, SlicedHashWheel};

pub const WORKERS: usize = 3;

/// Our kernel and its world. Unless a case says otherwise, the timers are those of `timers-1m`.
pub type Game<S = Batched<Plain>> = timers::Ours<Vec<u64>, S>;

#[derive(Event, Clone, Copy, serde::Serialize, serde::Deserialize)]
#[event(name = NAMES[TYPE], batched, codec)]
struct Change<const TYPE: usize>(#[event(target)] ObjectId, u64);

/// What the listener of each type does to an object's value.
#[inline(always)]
#[allow(unsafe_code)]
pub fn change<const TYPE: usize>(value: &mut u64, amount: u64) {
    let mut amount = amount.rotate_left(TYPE as u32);
    // A game's listeners are all different code. Without this, a `match` over them would fold into one rotation.
    // SAFETY: it is a comment, and no instruction.
    unsafe {
        asm!("/* {0} {1} */", inout(reg) amount, const TYPE, options(nomem, nostack, preserves_flags))
    };
    *value = value.wrapping_add(amount);
}

pub trait Stack: Sized + 'static {
    type Handle: Copy + Send + Sync;
    type Worker: Send;

    fn start(objects: usize, timers: Rules) -> (Self, Vec<Self::Handle>, Vec<Self::Worker>);

    fn push(worker: &mut Self::Worker, event: Planned<Self::Handle>);

    /// Returns the sum of the changed objects' values plus the timers' checksum.
    fn step(&mut self) -> u64;

    /// The sum of what the step has answered, as the clients' side would read it. It is not timed.
    fn take_answers(&mut self) -> u64 {
        0
    }
}

pub fn contenders<S: Style>(scale: Scale) -> Vec<Contender> {
    let mut contenders = vec![
        contender::<Game<S>>("tickwright", scale),
        #[cfg(feature = "peers")]
        contender::<crate::frameworks::step::BevyStack>("bevy-stack", scale),
    ];
    contenders.extend(best_parts(S::IS_BATCHED, scale));
    contenders
}

/// Where our timers come in slices, the fastest peer is tried that way too.
pub fn best_parts(is_sliced: bool, scale: Scale) -> impl Iterator<Item = Contender> {
    let lazy = contender::<BestParts<LazyHashWheel>>("best-parts", scale);
    let sliced = || contender::<BestParts<SlicedHashWheel>>("best-parts-sliced", scale);
    std::iter::once(lazy).chain(is_sliced.then(sliced))
}

/// Capturing all of the state of `step`.
pub fn capture(scale: Scale, capture: fn(&mut Game)) -> Vec<Contender> {
    let (mut ours, ..) = <Game as Stack>::start(objects(scale), Rules::new(timers::many(scale)));
    add_plain_sections(&mut ours);
    vec![Contender::new("tickwright", move |_| {
        let time = timed(|| capture(&mut ours));
        Round::micros_each(
            time,
            1,
            ours.kernel.state_hash(&ours.world).expect("a hash").value(),
        )
    })]
}

pub fn add_plain_sections(ours: &mut Game) {
    let kernel = &mut ours.kernel;
    (kernel.add_section("values", |world| &world.rest, |world| &mut world.rest))
        .and_then(|()| kernel.add_section("armed", |world| &world.armed, |world| &mut world.armed))
        .expect("two names");
}

pub fn open_lanes<W: 'static>(kernel: &Kernel<W>) -> Vec<Lane> {
    Vec::from_iter((0..WORKERS).map(|_| kernel.lane("worker").expect("a few lanes")))
}

pub fn contender<S: Stack>(name: &'static str, scale: Scale) -> Contender {
    let mut workload = Workload::<S>::new(scale);
    Contender::new(name, move |warm_up| {
        workload.run(scale.pick(if warm_up { 500 } else { 150 }, 3))
    })
}

pub struct Workload<S: Stack> {
    pub stack: S,
    handles: Vec<S::Handle>,
    workers: Vec<S::Worker>,
    rng: Rng,
}

impl<S: Stack> Workload<S> {
    pub fn new(scale: Scale) -> Self {
        let (stack, handles, workers) = S::start(objects(scale), Rules::new(timers::many(scale)));
        Self {
            stack,
            handles,
            workers,
            rng: Rng::new(5),
        }
    }

    pub fn run(&mut self, steps: usize) -> Round {
        let (handles, mut time, mut checksum) = (&self.handles, Duration::ZERO, 0_u64);
        for _ in 0..steps {
            let events = plan(&mut self.rng, |rng| {
                handles[rng.below(handles.len() as u32) as usize]
            });
            thread::scope(|scope| {
                let shares = events.chunks(events.len().div_ceil(WORKERS));
                for (worker, share) in self.workers.iter_mut().zip(shares) {
                    super::spawn_worker(scope, move || {
                        share.iter().for_each(|&event| S::push(worker, event))
                    });
                }
            });
            time += timed(|| checksum = checksum.wrapping_add(self.stack.step()));
            checksum = checksum.wrapping_add(self.stack.take_answers());
        }
        Round::micros_each(time, steps, checksum)
    }
}

impl<S: Style> Game<S> {
    /// Gives the world so many values, and tells the kernel where they are.
    pub fn set_values(&mut self, count: usize) {
        self.world.rest = vec![0; count];
        (self.kernel.add_record_array(|world| &world.rest)).expect("the first array");
    }
}

impl<S: Style> Stack for Game<S> {
    type Handle = ObjectId;
    type Worker = Lane;

    fn start(objects: usize, timers: Rules) -> (Self, Vec<ObjectId>, Vec<Lane>) {
        let mut ours = <Self as Clock>::start(timers);
        ours.set_values(objects);
        seq!(TYPE in 0..64 {
            ours.kernel.on_batch(|cx, events: &[Change<TYPE>]| {
                for &Change(object, amount) in events {
                    change::<TYPE>(&mut cx.world.rest[object.index()], amount);
                    cx.mark_dirty(object, VALUE);
                }
            });
        });
        let handles = create_objects(&mut ours.kernel, objects);
        let lanes = open_lanes(&ours.kernel);
        (ours, handles, lanes)
    }

    fn push(lane: &mut Lane, (kind, body): Planned<ObjectId>) {
        seq!(TYPE in 0..64 { match kind {
            #(TYPE => assert!(lane.push(Change::<TYPE>(body.key, body.amount)).is_ok()),)*
            _ => unreachable!(),
        } });
    }

    fn step(&mut self) -> u64 {
        Clock::step(self);
        sum_of_changed(&self.kernel, &self.world.rest).wrapping_add(self.rules().checksum)
    }
}
