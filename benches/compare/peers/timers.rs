//! Other timer queues. None is asked to keep the order of creation among ties, or to count past
//! 32 bits of milliseconds.

use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap};
use std::rc::Rc;
use std::time::Duration;

use hierarchical_hash_wheel_timer::wheels::cancellable::{self, CancellableTimerEntry};
use hierarchical_hash_wheel_timer::wheels::quad_wheel::QuadWheelWithOverflow;

use crate::cases::timers::{Arm, Clock, Rules, STEP_MS, TIMERS_AHEAD, prefetch};

/// A queue that hands out due timers one by one.
pub trait Queue: Arm + 'static {
    fn new(timers: usize) -> Self;

    fn pop_due(&mut self, now_ms: u32) -> Option<u32>;
}

pub struct Driven<Q> {
    rules: Rules,
    queue: Q,
}

impl<Q: Queue> Clock for Driven<Q> {
    fn start(rules: Rules) -> Self {
        let mut queue = Q::new(rules.timers as usize);
        (rules.first_delays_ms()).for_each(|(timer, delay_ms)| queue.arm(timer, 0, delay_ms));
        Self { rules, queue }
    }

    fn step(&mut self) {
        self.rules.now_ms += STEP_MS;
        while let Some(timer) = self.queue.pop_due(self.rules.now_ms) {
            self.rules.expire(timer, &mut self.queue);
        }
    }

    fn rules(&self) -> &Rules {
        &self.rules
    }
}

/// A timer and the deadline that it was queued for, in one word that sorts by deadline.
fn entry(timer: u32, due_ms: u32) -> u64 {
    u64::from(due_ms) << 32 | u64::from(timer)
}

fn parts(entry: u64) -> (u32, u32) {
    (entry as u32, (entry >> 32) as u32)
}

/// A queue that cannot remove. An entry is ignored when its timer has another deadline by then.
pub trait LazyStore: Default + 'static {
    fn insert(&mut self, entry: u64, now_ms: u32);

    fn pop_due(&mut self, now_ms: u32) -> Option<u64>;
}

pub struct Lazy<S> {
    store: S,
    due_ms: Vec<u32>,
}

impl<S: LazyStore> Arm for Lazy<S> {
    fn due_ms(&self, timer: u32) -> u32 {
        self.due_ms[timer as usize]
    }

    fn arm(&mut self, timer: u32, now_ms: u32, delay_ms: u32) {
        self.due_ms[timer as usize] = now_ms + delay_ms;
        self.store.insert(entry(timer, now_ms + delay_ms), now_ms);
    }

    fn rearm(&mut self, timer: u32, now_ms: u32, delay_ms: u32) {
        self.arm(timer, now_ms, delay_ms);
    }
}

impl<S: LazyStore> Queue for Lazy<S> {
    fn new(timers: usize) -> Self {
        let (store, due_ms) = (S::default(), vec![0; timers]);
        Self { store, due_ms }
    }

    fn pop_due(&mut self, now_ms: u32) -> Option<u32> {
        loop {
            let (timer, due_ms) = parts(self.store.pop_due(now_ms)?);
            if self.due_ms[timer as usize] == due_ms {
                return Some(timer);
            }
        }
    }
}

/// Takes a step's entries together and fetches ahead, as our callback does with a slice.
pub struct SlicedHashWheel {
    timers: LazyHashWheel,
    due: Vec<u64>,
}

impl Clock for SlicedHashWheel {
    fn start(rules: Rules) -> Self {
        let (timers, due) = (Driven::start(rules), Vec::new());
        Self { timers, due }
    }

    fn step(&mut self) {
        let Driven { queue, rules } = &mut self.timers;
        rules.now_ms += STEP_MS;
        self.due.clear();
        (self.due).extend(std::iter::from_fn(|| queue.store.pop_due(rules.now_ms)));
        let entry_at = |nth: usize| self.due.get(nth).copied().map(parts);
        for nth in 0..self.due.len() + 2 * TIMERS_AHEAD {
            if let Some((timer, _)) = entry_at(nth) {
                prefetch(&queue.due_ms[timer as usize]);
                prefetch(&queue.due_ms[rules.draw(timer).1 as usize]);
            }
            if let Some((timer, due_ms)) = entry_at(nth.wrapping_sub(2 * TIMERS_AHEAD))
                && queue.due_ms(timer) == due_ms
            {
                rules.expire(timer, queue);
            }
        }
    }

    fn rules(&self) -> &Rules {
        &self.timers.rules
    }
}

pub type Heap = Driven<Lazy<BinaryHeap<Reverse<u64>>>>;

impl LazyStore for BinaryHeap<Reverse<u64>> {
    fn insert(&mut self, entry: u64, _now_ms: u32) {
        self.push(Reverse(entry));
    }

    fn pop_due(&mut self, now_ms: u32) -> Option<u64> {
        self.peek().filter(|top| parts(top.0).1 <= now_ms)?;
        self.pop().map(|top| top.0)
    }
}

pub type LazyHashWheel = Driven<Lazy<Ticked>>;

/// The crate's plain wheel, which cannot cancel.
#[derive(Default)]
pub struct Ticked {
    wheel: QuadWheelWithOverflow<u64>,
    wheel_ms: u32,
    due: Vec<u64>,
}

impl LazyStore for Ticked {
    fn insert(&mut self, entry: u64, _now_ms: u32) {
        let delay = Duration::from_millis((parts(entry).1 - self.wheel_ms).into());
        self.wheel
            .insert_with_delay(entry, delay)
            .expect("in the future");
    }

    fn pop_due(&mut self, now_ms: u32) -> Option<u64> {
        while self.due.is_empty() && self.wheel_ms < now_ms {
            self.wheel_ms += 1;
            self.due = self.wheel.tick();
        }
        self.due.pop()
    }
}

pub type HashWheel = Driven<Cancellable>;

#[derive(Debug)]
struct Named(u32);

impl CancellableTimerEntry for Named {
    type Id = u32;

    fn id(&self) -> &u32 {
        &self.0
    }
}

/// The crate's cancellable wheel.
pub struct Cancellable {
    wheel: cancellable::QuadWheelWithOverflow<Named>,
    wheel_ms: u32,
    due: Vec<Rc<Named>>,
    due_ms: Vec<u32>,
}

impl Arm for Cancellable {
    fn due_ms(&self, timer: u32) -> u32 {
        self.due_ms[timer as usize]
    }

    fn arm(&mut self, timer: u32, now_ms: u32, delay_ms: u32) {
        self.due_ms[timer as usize] = now_ms + delay_ms;
        let delay = Duration::from_millis((now_ms + delay_ms - self.wheel_ms).into());
        (self
            .wheel
            .insert_ref_with_delay(Rc::new(Named(timer)), delay))
        .expect("in the future");
    }

    /// Inserting under the same id cancels the earlier entry, and saves a look-up.
    fn rearm(&mut self, timer: u32, now_ms: u32, delay_ms: u32) {
        self.arm(timer, now_ms, delay_ms);
    }
}

impl Queue for Cancellable {
    fn new(timers: usize) -> Self {
        Self {
            wheel: Default::default(),
            wheel_ms: 0,
            due: Vec::new(),
            due_ms: vec![0; timers],
        }
    }

    fn pop_due(&mut self, now_ms: u32) -> Option<u32> {
        while self.due.is_empty() && self.wheel_ms < now_ms {
            self.wheel_ms += 1;
            self.due = self.wheel.tick();
        }
        self.due.pop().map(|named| named.0)
    }
}

pub type Tree = Driven<Sorted>;

pub struct Sorted {
    entries: BTreeSet<u64>,
    due_ms: Vec<u32>,
}

impl Arm for Sorted {
    fn due_ms(&self, timer: u32) -> u32 {
        self.due_ms[timer as usize]
    }

    fn arm(&mut self, timer: u32, now_ms: u32, delay_ms: u32) {
        self.due_ms[timer as usize] = now_ms + delay_ms;
        self.entries.insert(entry(timer, now_ms + delay_ms));
    }

    fn rearm(&mut self, timer: u32, now_ms: u32, delay_ms: u32) {
        self.entries.remove(&entry(timer, self.due_ms(timer)));
        self.arm(timer, now_ms, delay_ms);
    }
}

impl Queue for Sorted {
    fn new(timers: usize) -> Self {
        let (entries, due_ms) = (BTreeSet::new(), vec![0; timers]);
        Self { entries, due_ms }
    }

    fn pop_due(&mut self, now_ms: u32) -> Option<u32> {
        self.entries
            .first()
            .filter(|&&first| parts(first).1 <= now_ms)?;
        self.entries.pop_first().map(|first| parts(first).0)
    }
}
