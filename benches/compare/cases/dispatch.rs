//! 10,000 events of 64 types in random order, with four listeners a type. Publishing is included.

use std::marker::PhantomData;

use seq_macro::seq;
use tickwright::{Batched, Delivery, Event, Kernel, Ordered, Rng};

use crate::contest::{Contender, Round, Scale, timed};

pub const TYPES: usize = 64;
pub const EVENTS: usize = 10_000;
/// Different frames in a round, too many for the branch predictor to learn.
const FRAMES: usize = 40;

/// What every event carries: 16 bytes.
#[derive(Clone, Copy, serde::Serialize, serde::Deserialize)]
#[repr(C)]
pub struct Body<K> {
    pub key: K,
    pub amount: u64,
}

/// An event before its type is chosen.
pub type Planned<K = u64> = (u8, Body<K>);

/// A counter for each listener.
#[repr(C)]
pub struct Counters(pub [[u64; 4]; TYPES]);

impl Counters {
    pub fn new() -> Self {
        Self([[0; 4]; TYPES])
    }

    #[inline(always)]
    pub fn add<const TYPE: usize, const LISTENER: usize>(&mut self, body: &Body<u64>) {
        self.0[TYPE][LISTENER] = self.0[TYPE][LISTENER].wrapping_add(body.amount ^ body.key);
    }

    pub fn checksum(&self) -> u64 {
        let all = self.0.as_flattened().iter();
        all.fold(0, |hash: u64, &counter| {
            hash.wrapping_mul(31).wrapping_add(counter)
        })
    }
}

pub const NAMES: [&str; TYPES] = seq!(N in 0..64 { [#(concat!("bench.type_", N),)*] });

/// One of our 64 event types. Only the choice of delivery keeps the derive from writing this.
pub struct Typed<const TYPE: usize, D>(pub Body<u64>, PhantomData<fn(D)>);

impl<const TYPE: usize, D> Typed<TYPE, D> {
    #[inline(always)]
    pub fn new(body: Body<u64>) -> Self {
        Self(body, PhantomData)
    }
}

impl<const TYPE: usize, D: Delivery + 'static> Event for Typed<TYPE, D> {
    const NAME: &str = NAMES[TYPE];
    const FINGERPRINT: u64 = 0;
    type Delivery = D;
}

pub trait Bus: 'static {
    /// Publishes and delivers the events.
    fn frame(&mut self, events: &[Planned]);

    fn counters(&self) -> &Counters;
}

pub fn plan<K>(rng: &mut Rng, mut key: impl FnMut(&mut Rng) -> K) -> Vec<Planned<K>> {
    let event = |_| {
        let (kind, key, amount) = (rng.below(TYPES as u32) as u8, key(rng), rng.next_u64());
        (kind, Body { key, amount })
    };
    (0..EVENTS).map(event).collect()
}

pub fn ordered(scale: Scale) -> Vec<Contender> {
    let mut kernel = super::kernel::<Counters>();
    seq!(TYPE in 0..64 { seq!(LISTENER in 0..4 {
        kernel.on(|cx, event: &Typed<TYPE, Ordered>| cx.world.add::<TYPE, LISTENER>(&event.0));
    }); });
    vec![
        contender("tickwright", Ours::<Ordered>::new(kernel), scale),
        #[cfg(feature = "peers")]
        contender(
            "bevy-observers",
            crate::frameworks::dispatch::Observers::new(),
            scale,
        ),
    ]
}

pub fn batched(scale: Scale) -> Vec<Contender> {
    let mut kernel = super::kernel::<Counters>();
    seq!(TYPE in 0..64 { seq!(LISTENER in 0..4 {
        kernel.on_batch(|cx, events: &[Typed<TYPE, Batched>]| {
            events.iter().for_each(|event| cx.world.add::<TYPE, LISTENER>(&event.0));
        });
    }); });
    vec![
        contender("tickwright", Ours::<Batched>::new(kernel), scale),
        #[cfg(feature = "peers")]
        contender(
            "bevy-messages",
            crate::frameworks::dispatch::MessageSystems::new(),
            scale,
        ),
    ]
}

/// How C++ reaches the kernel.
pub enum Interface {
    Plain,
    Wrapped,
}

#[cfg(has_entt)]
pub fn from_cpp(interface: Interface, scale: Scale) -> Vec<Contender> {
    use crate::peers::c_dispatch::{
        bus_create_plain, bus_create_signals, bus_create_trigger, bus_create_wrapped,
    };
    let ours = match interface {
        Interface::Plain => bus_create_plain(),
        Interface::Wrapped => bus_create_wrapped(),
    };
    vec![
        contender("tickwright", ours, scale),
        contender("entt-sigh", bus_create_signals(), scale),
        contender("entt-trigger", bus_create_trigger(), scale),
    ]
}

#[cfg(not(has_entt))]
pub fn from_cpp(_: Interface, _: Scale) -> Vec<Contender> {
    Vec::new()
}

fn contender(name: &'static str, mut bus: impl Bus, scale: Scale) -> Contender {
    let mut rng = Rng::new(2);
    let frames = (0..scale.pick(FRAMES, 1)).map(|_| plan(&mut rng, Rng::next_u64));
    let frames: Vec<_> = frames.collect();
    Contender::new(name, move |_| {
        let time = timed(|| frames.iter().for_each(|events| bus.frame(events)));
        Round::nanos_each(time, frames.len() * EVENTS, bus.counters().checksum())
    })
}

struct Ours<D> {
    kernel: Kernel<Counters>,
    counters: Counters,
    delivery: PhantomData<D>,
}

impl<D> Ours<D> {
    fn new(kernel: Kernel<Counters>) -> Self {
        let (counters, delivery) = (Counters::new(), PhantomData);
        Self {
            kernel,
            counters,
            delivery,
        }
    }
}

impl<D: Delivery + 'static> Bus for Ours<D> {
    fn frame(&mut self, events: &[Planned]) {
        for &(kind, body) in events {
            seq!(TYPE in 0..64 { match kind {
                #(TYPE => assert!(self.kernel.publish(Typed::<TYPE, D>::new(body)).is_ok()),)*
                _ => unreachable!(),
            } });
        }
        self.kernel.step(&mut self.counters, self.kernel.period());
    }

    fn counters(&self) -> &Counters {
        &self.counters
    }
}
