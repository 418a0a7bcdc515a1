//! One file of models for each file of `lockfree`.

mod baton;
mod dirty;
mod doorbell;
mod exchange;
mod flag;
mod mark_logs;
mod parker;
mod pool;
mod ring;
mod streaks;
mod waiting_room;

use crate::Event;
use crate::erased::Reader;

/// Three words in a ring, so that records cross the end of one of four or eight.
#[derive(Event, Clone, Copy)]
#[event(name = "model.number")]
struct Number([u64; 2]);

fn number(value: u64) -> Number {
    Number([value; 2])
}

fn read_numbers(reader: &mut Reader<'_>, seen: &mut Vec<u64>) {
    while let Some(Number([value, copy])) = reader.take() {
        assert_eq!(value, copy, "a torn event");
        seen.push(value);
    }
}

/// Explores every interleaving.
fn exhaustively(model: impl Fn() + Send + Sync + 'static) {
    check(None, model);
}

/// Explores the interleavings with at most this many forced switches between threads.
fn with_preemptions(bound: usize, model: impl Fn() + Send + Sync + 'static) {
    check(Some(bound), model);
}

fn check(preemption_bound: Option<usize>, model: impl Fn() + Send + Sync + 'static) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound = preemption_bound;
    builder.check(model);
}
