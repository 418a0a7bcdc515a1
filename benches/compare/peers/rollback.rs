//! Rollback as GGRS's best users do it: plain arrays, copied into reused buffers and hashed with XXH3.

use std::collections::BinaryHeap;

use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::cases::rollback::{
    Body, OBJECTS_AHEAD, Rules, STEPS_BACK, Session, change, checksum, count_expiry,
};
use crate::cases::timers::prefetch;

#[derive(Clone, Default)]
struct State {
    tick: u64,
    expiries: u64,
    bodies: Vec<Body>,
    /// Each is its due tick above its number, inverted so that the earliest is on top. They have no handles.
    timers: BinaryHeap<u64>,
}

impl State {
    fn copy_from(&mut self, other: &Self) {
        self.tick = other.tick;
        self.expiries = other.expiries;
        self.bodies.copy_from_slice(&other.bodies);
        self.timers.clone_from(&other.timers);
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
    picked: Vec<(usize, u64)>,
}

impl Session for Copies {
    fn start(rules: Rules) -> Self {
        let state = State {
            bodies: vec![Body::default(); rules.objects as usize],
            timers: (0..rules.objects)
                .map(|number| timer(rules.first_delay(number), number))
                .collect(),
            ..State::default()
        };
        let kept = vec![state.clone(); STEPS_BACK + 1];
        Self {
            rules,
            state,
            kept,
            picked: Vec::new(),
        }
    }

    fn advance(&mut self, input: u64) -> u64 {
        let Self {
            rules,
            state,
            kept,
            picked,
        } = self;
        state.tick += 1;
        while let Some(mut next) =
            (state.timers.peek_mut()).filter(|next| !**next >> 32 <= state.tick)
        {
            let number = !*next as u32;
            count_expiry(&mut state.expiries, number, state.tick);
            *next = timer(state.tick + rules.next_delay(number, state.tick), number);
        }
        picked.extend(rules.changes(input));
        for (turn, &(index, amount)) in picked.iter().enumerate() {
            (picked.get(turn + OBJECTS_AHEAD).iter())
                .for_each(|later| prefetch(&state.bodies[later.0]));
            change(&mut state.bodies[index], amount);
        }
        picked.clear();
        kept[state.tick as usize % (STEPS_BACK + 1)].copy_from(state);
        let hash = xxh3_64_with_seed(bytemuck::cast_slice(&state.bodies), state.expiries);
        xxh3_64_with_seed(bytemuck::cast_slice(state.timers.as_slice()), hash)
    }

    fn go_back(&mut self) {
        let tick = self.state.tick as usize - STEPS_BACK;
        self.state.copy_from(&self.kept[tick % (STEPS_BACK + 1)]);
    }

    fn checksum(&self) -> u64 {
        checksum(self.state.bodies.iter(), self.state.expiries)
    }
}
