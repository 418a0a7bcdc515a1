//! Tables of boxed handlers as one writes them by hand. Each has the same telemetry and blackbox as
//! ours, and no conditions, lifecycles or containment of panics.

use std::collections::{HashMap, VecDeque};
use std::hint::black_box;
use std::time::Instant;

use seq_macro::seq;

use crate::cases::handlers::{KINDS, Run, TAGS, name_of, work};

const BLACKBOX: usize = 256;

struct Entry {
    run: Box<dyn FnMut(&mut u64) -> bool>,
    executions: u64,
    failures: u64,
    total: u64,
    worst: u64,
    last_tick: u64,
}

impl Entry {
    fn new(tag: usize) -> Self {
        let run: Box<dyn FnMut(&mut u64) -> bool> = seq!(KIND in 0..16 { match tag % KINDS {
            #(KIND => Box::new(move |world| { work::<KIND>(world, tag as u64); true }),)*
            _ => unreachable!(),
        } });
        Self {
            run,
            executions: 0,
            failures: 0,
            total: 0,
            worst: 0,
            last_tick: 0,
        }
    }

    #[inline(always)]
    fn count(&mut self, tick: u64, time: u64, is_success: bool) {
        (self.executions, self.failures) =
            (self.executions + 1, self.failures + u64::from(!is_success));
        (self.total, self.worst, self.last_tick) = (self.total + time, self.worst.max(time), tick);
    }
}

#[inline(always)]
fn keep<T>(blackbox: &mut VecDeque<T>, record: T) {
    if blackbox.len() == BLACKBOX {
        blackbox.pop_front();
    }
    blackbox.push_back(record);
}

/// Its records borrow the tags' names, so it allocates nothing either.
pub fn hashmap() -> Run {
    let names: [&'static str; TAGS] = std::array::from_fn(|tag| &*name_of(tag).leak());
    let mut table =
        HashMap::<String, Entry>::from_iter((0..TAGS).map(|tag| (name_of(tag), Entry::new(tag))));
    let (mut world, mut tick, mut blackbox) = (0, 0, VecDeque::with_capacity(BLACKBOX));
    Box::new(move |order| {
        tick += 1;
        for name in order.iter().map(|&tag| names[usize::from(tag)]) {
            let (entry, start) = (table.get_mut(name).expect("a row"), Instant::now());
            let is_success = (entry.run)(&mut world);
            let time = start.elapsed();
            entry.count(tick, time.as_nanos() as u64, is_success);
            keep(&mut blackbox, (start, tick, name, time, is_success));
            world += u64::from(is_success);
        }
        black_box((&table, &blackbox));
        world
    })
}

/// With the processor's counter for its clock.
pub fn interned() -> Run {
    let (mut table, clock) = (
        Vec::from_iter((0..TAGS).map(Entry::new)),
        quanta::Clock::new(),
    );
    let (mut world, mut tick, mut blackbox) = (0, 0, VecDeque::with_capacity(BLACKBOX));
    Box::new(move |order| {
        tick += 1;
        for &tag in order {
            let (entry, start) = (&mut table[usize::from(tag)], clock.raw());
            let is_success = (entry.run)(&mut world);
            let cycles = clock.raw().saturating_sub(start);
            entry.count(tick, cycles, is_success);
            keep(&mut blackbox, (start, tick, tag, cycles, is_success));
            world += u64::from(is_success);
        }
        black_box((&table, &blackbox));
        world
    })
}
