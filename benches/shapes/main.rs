//! What an event costs by each way of sending and hearing it, and in shapes that the comparison does not use.
//!
//! Each row has 10,000 events a step, of its types in random order. Sending and the step are timed apart, on one thread.

mod events;
mod rows;

use std::time::{Duration, Instant};

use tickwright::{Kernel, Rng};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const EVENTS: usize = 10_000;
/// Too many for the branch predictor to learn.
const STEPS: usize = 20;
const ROUNDS: usize = 7;

/// The sum of what the listeners have heard.
type World = u64;

/// Sends one event for each number, which picks its type.
type Send = Box<dyn FnMut(&mut Kernel<World>, &[u32])>;

struct Row {
    name: &'static str,
    types: u32,
    /// Adds the listeners.
    set_up: fn(&mut Kernel<World>) -> Send,
}

/// Nanoseconds for an event in the median round: to send it, and in the step.
fn measure(row: &Row) -> [f64; 2] {
    let mut kernel = Kernel::builder().build().expect("the default settings");
    let (mut send, mut rng, mut sum) = ((row.set_up)(&mut kernel), Rng::new(1), 0);
    let numbers = Vec::from_iter((0..STEPS * EVENTS).map(|_| rng.below(row.types)));
    let mut rounds = [[Duration::ZERO; 2]; ROUNDS];
    for [sending, stepping] in &mut rounds {
        for numbers in numbers.chunks(EVENTS) {
            let start = Instant::now();
            send(&mut kernel, numbers);
            let sent = Instant::now();
            let counts = kernel.step(&mut sum, kernel.period()).counts;
            *stepping += sent.elapsed();
            *sending += sent - start;
            assert!(counts.events >= EVENTS as u64 && counts.events_unheard + counts.faults == 0);
        }
    }
    [0, 1].map(|part| {
        let mut times = rounds.map(|round| round[part]);
        times.sort_unstable();
        times[ROUNDS / 2].as_secs_f64() * 1e9 / numbers.len() as f64
    })
}

fn main() {
    let wanted = Vec::from_iter(
        std::env::args()
            .skip(1)
            .filter(|word| !word.starts_with('-')),
    );
    println!("| way | types | sending | step |\n|---|---|---|---|");
    for row in rows::ALL {
        if wanted.is_empty() || wanted.iter().any(|word| row.name.contains(word)) {
            let [sending, step] = measure(row);
            println!(
                "| {} | {} | {sending:.1} | {step:.1} |",
                row.name, row.types
            );
        }
    }
}
