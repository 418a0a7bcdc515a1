//! The cost of one item of work as a world grows tenfold, twice. A flat row grows no faster than its work.
//!
//! Run it with `cargo bench -p tickwright-benches --bench growth -- [GROUP...]`. Under `cargo test` it is tiny.

mod clients;
mod events;
mod listeners;
mod objects;
mod timers;

use std::error::Error;
use std::time::{Duration, Instant};

use tickwright::Kernel;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

type Fallible<T> = Result<T, Box<dyn Error>>;
/// Does some work, and returns how long that took and how many items it was.
type Round = Box<dyn FnMut() -> Fallible<(Duration, u64)>>;
/// What an item is, the smallest size, and how to set up a size.
type Row = (&'static str, u32, fn(u32) -> Fallible<Round>);

const ROUNDS: usize = 7;
const STEP: Duration = Duration::from_millis(16);
const GROUPS: [(&str, &[Row]); 5] = [
    ("events", events::ROWS),
    ("timers", timers::ROWS),
    ("objects", objects::ROWS),
    ("listeners", listeners::ROWS),
    ("clients", clients::ROWS),
];

fn main() -> Fallible<()> {
    let (flags, wanted): (Vec<_>, Vec<_>) =
        (std::env::args().skip(1)).partition(|argument| argument.starts_with('-'));
    let is_full = flags.iter().any(|flag| flag == "--bench");
    let groups = GROUPS.map(|(group, _)| group);
    if let Some(unknown) = wanted
        .iter()
        .find(|group| !groups.contains(&group.as_str()))
    {
        return Err(format!("no group {unknown}: there are {}", groups.join(", ")).into());
    }
    println!(
        "{:<52}{:>10}{:>11}{:>11}{:>11}",
        "ns for", "size", "×1", "×10", "×100"
    );
    for (group, rows) in GROUPS {
        if wanted.is_empty() || wanted.iter().any(|wanted| wanted == group) {
            rows.iter()
                .try_for_each(|&row| measure(group, row, is_full))?;
        }
    }
    Ok(())
}

fn measure(group: &str, (item, smallest, prepare): Row, is_full: bool) -> Fallible<()> {
    let name = format!("{group}: {item}");
    let smallest = if is_full {
        smallest
    } else {
        (smallest / 100).max(1)
    };
    print!("{name:<52}{smallest:>10}");
    for size in [1, 10, 100].map(|factor| factor * smallest) {
        let (mut round, mut nanos) = (prepare(size)?, Vec::new());
        for _ in 0..if is_full { ROUNDS } else { 1 } {
            let (time, items) = round()?;
            assert!(items > 0, "{name}: nothing happened");
            nanos.push(time.as_secs_f64() * 1e9 / items as f64);
        }
        nanos.sort_by(f64::total_cmp);
        print!("{:>11.1}", nanos[nanos.len() / 2]);
    }
    println!();
    Ok(())
}

/// Times `work` on a kernel whose callbacks count the items in its world.
fn counting(
    mut kernel: Kernel<u64>,
    mut work: impl FnMut(&mut Kernel<u64>, &mut u64) -> Fallible<()> + 'static,
) -> Fallible<Round> {
    Ok(Box::new(move || {
        let (mut items, start) = (0, Instant::now());
        work(&mut kernel, &mut items)?;
        Ok((start.elapsed(), items))
    }))
}
