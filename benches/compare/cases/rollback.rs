//! A frame of rollback netcode: go back 8 steps, and run them again and one more, keeping and hashing each.
//!
//! Each object has 32 bytes and one timer. A step's input changes some objects at random. As many timers expire in it,
//! and each starts again. The input differs each time that a step is run, as a corrected prediction does.

use std::collections::VecDeque;
use std::hint::black_box;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tickwright::{Checkpoint, Expiry, Kernel, ObjectId, Rng, Sections, Ticks, Tracked};

use super::dirty::create_objects;
use crate::contest::{Contender, Round, Scale, timed};
use crate::peers;

pub const STEPS_BACK: usize = 8;

/// How many changes ahead both contenders fetch an object.
pub const OBJECTS_AHEAD: usize = 24;

pub type Body = [u64; 4];

/// The objects that a step changes, each with an amount. As in the other cases, drawing them is not timed.
pub type Input<H> = Arc<[(H, u64)]>;

#[derive(Clone, Copy, Default)]
pub struct Rules {
    pub objects: u32,
    /// In a step, of the objects and of the timers.
    pub changing: u32,
}

impl Rules {
    /// The steps that a timer takes on average.
    fn period(self) -> u32 {
        self.objects / self.changing
    }

    pub fn first_delay(self, timer: u32) -> u64 {
        (1 + timer % self.period()).into()
    }

    /// Within a quarter of the period either way.
    #[inline(always)]
    pub fn next_delay(self, timer: u32, tick: u64) -> u64 {
        let spread = self.period() / 4;
        let dice = Rng::new(tick << 32 | u64::from(timer)).below(2 * spread + 1);
        (self.period() - spread + dice).into()
    }

    fn draw_input<H: Copy>(self, handles: &[H], rng: &mut Rng) -> Input<H> {
        let change = |nth| match self.changing == self.objects {
            true => (handles[nth as usize], rng.next_u64()),
            false => (handles[rng.below(self.objects) as usize], rng.next_u64()),
        };
        (0..self.changing).map(change).collect()
    }
}

#[inline(always)]
pub fn change(body: &mut Body, amount: u64) {
    body[0] = body[0].wrapping_add(amount);
    body[2] ^= body[0];
}

/// What the timers have done, whatever their order within a step.
#[inline(always)]
pub fn count_expiry(expiries: &mut u64, timer: u32, tick: u64) {
    *expiries = expiries.wrapping_add(u64::from(timer + 1) * tick);
}

pub trait Session: Sized + 'static {
    type Handle: Copy;

    /// It keeps the state that it starts in.
    fn start(rules: Rules) -> (Self, Vec<Self::Handle>);

    /// Runs a step, keeps the state, and returns its hash.
    fn advance(&mut self, input: &Input<Self::Handle>) -> u64;

    /// To the state `STEPS_BACK` steps ago.
    fn go_back(&mut self);

    /// It is not timed.
    fn checksum(&self) -> u64;
}

pub fn checksum<'a>(bodies: impl Iterator<Item = &'a Body>, expiries: u64) -> u64 {
    bodies.fold(expiries, |sum, body| {
        sum.rotate_left(1) ^ body[0].wrapping_add(body[2])
    })
}

pub fn contenders(objects: u32, changing: u32, scale: Scale) -> Vec<Contender> {
    let shrink = scale.pick(1, objects / 1000);
    let rules = Rules {
        objects: objects / shrink,
        changing: changing / shrink,
    };
    let is_huge = objects > 100_000;
    let frames = scale.pick(if is_huge { 4 } else { 16 }, 2);
    let contenders = [
        Some(contender::<Ours>("tickwright", rules, frames)),
        Some(contender::<peers::rollback::Copies>(
            "copies", rules, frames,
        )),
        // With a million objects, its frames would take seconds each.
        #[cfg(feature = "peers")]
        (!is_huge).then(|| {
            contender::<crate::frameworks::rollback::BevyGgrs>("bevy-ggrs", rules, frames)
        }),
    ];
    contenders.into_iter().flatten().collect()
}

fn contender<S: Session>(name: &'static str, rules: Rules, frames: usize) -> Contender {
    let ((mut session, handles), mut rng) = (S::start(rules), Rng::new(6));
    let mut draw = move || rules.draw_input(&handles, &mut rng);
    (0..100).for_each(|_| _ = session.advance(&draw()));
    Contender::new(name, move |_| {
        let mut frame = || {
            let inputs = [(); STEPS_BACK + 1].map(|()| draw());
            timed(|| {
                session.go_back();
                (inputs.iter()).for_each(|input| _ = black_box(session.advance(input)));
            })
        };
        // The other contender has had the cache, as it would not in a game. A frame touches only a tenth of the objects.
        (0..2 * frames).for_each(|_| _ = frame());
        let time = (0..frames).map(|_| frame()).sum::<Duration>();
        Round::micros_each(time, frames, session.checksum())
    })
}

#[derive(Sections, Default)]
struct World {
    bodies: Tracked<Body>,
    expiries: u64,
    #[section(skip)]
    input: Input<ObjectId>,
}

/// The timers run on a world that counts their expiries in `expiries`.
fn with_timers<W: 'static>(
    rules: Rules,
    expiries: impl Fn(&mut W) -> &mut u64 + Send + 'static,
) -> Kernel<W> {
    // More are due in a step than the default cap lets expire.
    let builder = Kernel::builder().timer_cap(4 * rules.changing);
    let mut kernel = builder.build().expect("a valid cap");
    let kind = kernel.add_timer_kind("effect", move |cx, timer: Expiry<u32>| {
        let (number, tick) = (*timer.payload, cx.tick().0);
        count_expiry(expiries(cx.world), number, tick);
        assert!((cx.schedule(timer.kind, Ticks(rules.next_delay(number, tick)), number)).is_ok());
    });
    let kind = kind.expect("the first kind");
    for timer in 0..rules.objects {
        (kernel.schedule(kind, Ticks(rules.first_delay(timer)), timer)).expect("room for it");
    }
    kernel
}

struct Ours {
    kernel: Kernel<World>,
    world: World,
    checkpoints: VecDeque<Checkpoint>,
}

impl Session for Ours {
    type Handle = ObjectId;

    fn start(rules: Rules) -> (Self, Vec<ObjectId>) {
        let mut kernel = with_timers(rules, |world: &mut World| &mut world.expiries);
        kernel.add_sections().expect("two names");
        let objects = create_objects(&mut kernel, rules.objects as usize);
        let mut world = World {
            bodies: objects
                .iter()
                .map(|&object| (object, Body::default()))
                .collect(),
            ..World::default()
        };
        let input = |cx: &mut tickwright::Context<'_, World>| {
            let World { bodies, input, .. } = &mut *cx.world;
            for (turn, &(object, amount)) in input.iter().enumerate() {
                (input.get(turn + OBJECTS_AHEAD).iter()).for_each(|later| bodies.prefetch(later.0));
                change(&mut bodies[object], amount);
            }
        };
        kernel.add_module("input", input).expect("the first module");
        let checkpoints = [kernel.checkpoint(&mut world).expect("a checkpoint")].into();
        let session = Self {
            kernel,
            world,
            checkpoints,
        };
        (session, objects)
    }

    fn advance(&mut self, input: &Input<ObjectId>) -> u64 {
        let Self {
            kernel,
            world,
            checkpoints,
        } = self;
        world.input = input.clone();
        kernel.step(world, kernel.period());
        let hash = kernel.running_hash(world).expect("a hash").value();
        if checkpoints.len() > STEPS_BACK {
            checkpoints.pop_front();
        }
        checkpoints.push_back(kernel.checkpoint(world).expect("a checkpoint"));
        hash
    }

    fn go_back(&mut self) {
        self.checkpoints.truncate(1);
        (self.kernel.roll_back(&mut self.world, self.checkpoints[0])).expect("it is recent");
    }

    fn checksum(&self) -> u64 {
        checksum(
            self.world.bodies.iter().map(|(_, body)| body),
            self.world.expiries,
        )
    }
}

#[derive(Sections, Default, Serialize, Deserialize)]
struct PlainWorld {
    bodies: Vec<Body>,
    expiries: u64,
}

/// A snapshot and a restore of that world, held in a plain section.
pub fn by_snapshot(scale: Scale) -> Vec<Contender> {
    let objects = scale.pick(100_000, 1000);
    let rules = Rules {
        objects,
        changing: objects / 100,
    };
    let mut kernel = with_timers(rules, |world: &mut PlainWorld| &mut world.expiries);
    kernel.add_sections().expect("two names");
    let mut rng = Rng::new(6);
    let bodies = create_objects(&mut kernel, objects as usize).into_iter();
    let mut world = PlainWorld {
        bodies: bodies.map(|_| [(); 4].map(|()| rng.next_u64())).collect(),
        expiries: 0,
    };
    vec![Contender::new("tickwright", move |_| {
        kernel.step(&mut world, kernel.period());
        let time = timed(|| {
            for _ in 0..4 {
                let snapshot = kernel.snapshot(&world).expect("a snapshot");
                kernel.restore(&mut world, &snapshot).expect("its own");
            }
        });
        Round::micros_each(time, 4, checksum(world.bodies.iter(), world.expiries))
    })]
}
