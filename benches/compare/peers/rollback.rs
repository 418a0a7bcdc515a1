//! Rollback as GGRS's best users do it: plain arrays, copied into reused buffers and hashed with XXH3.

use std::collections::BinaryHeap;

use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::cases::rollback::{
    Body, Input, OBJECTS_AHEAD, Rules, STEPS_BACK, Session, change, checksum, count_expiry,
};
use crate::cases::timers::prefetch;

#[derive(Clone, Default)]
pub struct HeapTimers {
    tick: u64,
    pub expiries: u64,
    /// Each is its due tick above its number, inverted so that the earliest is on top. They have no handles.
    heap: BinaryHeap<u64>,
}

impl HeapTimers {
    pub fn start(rules: Rules) -> Self {
        let heap = (0..rules.objects).map(|number| timer(rules.first_delay(number), number));
        Self {
            heap: heap.collect(),
            ..Self::default()
        }
    }

    #[inline(always)]
    pub fn step(&mut self, rules: Rules) {
        self.tick += 1;
        while let Some(mut next) = (self.heap.peek_mut()).filter(|next| !**next >> 32 <= self.tick)
        {
            let number = !*next as u32;
            count_expiry(&mut self.expiries, number, self.tick);
            *next = timer(self.tick + rules.next_delay(number, self.tick), number);
        }
    }

    pub fn hash(&self) -> u64 {
        xxh3_64_with_seed(bytemuck::cast_slice(self.heap.as_slice()), self.expiries)
    }
}

#[derive(Clone)]
struct State {
    bodies: Vec<Body>,
    timers: HeapTimers,
}

impl State {
    fn copy_from(&mut self, other: &Self) {
        self.bodies.copy_from_slice(&other.bodies);
        self.timers.tick = other.timers.tick;
        self.timers.expiries = other.timers.expiries;
        self.timers.heap.clone_from(&other.timers.heap);
    }
}

fn timer(due: u64, number: u32) -> u64 {
    !(due << 32 | u64::from(number))
}

pub struct Copies {
    rules: Rules,
    state: State,
    /// By tick, in a ring.
    kept: Vec<State>,
}

impl Session for Copies {
    type Handle = usize;

    fn start(rules: Rules) -> (Self, Vec<usize>) {
        let state = State {
            bodies: vec![Body::default(); rules.objects as usize],
            timers: HeapTimers::start(rules),
        };
        let kept = vec![state.clone(); STEPS_BACK + 1];
        let indexes = (0..rules.objects as usize).collect();
        (Self { rules, state, kept }, indexes)
    }

    fn advance(&mut self, input: &Input<usize>) -> u64 {
        let Self { rules, state, kept } = self;
        state.timers.step(*rules);
        for (turn, &(index, amount)) in input.iter().enumerate() {
            (input.get(turn + OBJECTS_AHEAD).iter())
                .for_each(|later| prefetch(&state.bodies[later.0]));
            change(&mut state.bodies[index], amount);
        }
        kept[state.timers.tick as usize % (STEPS_BACK + 1)].copy_from(state);
        xxh3_64_with_seed(bytemuck::cast_slice(&state.bodies), state.timers.hash())
    }

    fn go_back(&mut self) {
        let tick = self.state.timers.tick as usize - STEPS_BACK;
        self.state.copy_from(&self.kept[tick % (STEPS_BACK + 1)]);
    }

    fn checksum(&self) -> u64 {
        checksum(self.state.bodies.iter(), self.state.timers.expiries)
    }
}
