//! Memory per object slot and per pending timer, as Linux counts it.
//!
//! Run it with `cargo bench -p tickwright-benches --bench memory`.

use std::mem::ManuallyDrop;
use std::time::Duration;

use tickwright::{Error, Expiry, Kernel, Rng};

const COUNT: u32 = 1_000_000;

/// What it leaves allocated, including the unused capacity of growing arrays.
fn kernel_bytes() -> Result<i64, Error> {
    let mut kept = None;
    let allocated = allocation_counter::measure(|| kept = Some(Kernel::<()>::builder().build()));
    kept.transpose().map(|_| allocated.bytes_current)
}

fn resident_bytes() -> Option<f64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let line = status
        .lines()
        .find_map(|line| line.strip_prefix("RssAnon:"))?;
    Some(line.split_whitespace().next()?.parse::<f64>().ok()? * 1024.0)
}

/// The large tables bypass the allocator, so resident pages are counted. The kernel is never dropped, or the next
/// would use its pages.
fn bytes_each(
    kernel: Kernel<()>,
    mut add_one: impl FnMut(&mut Kernel<()>) -> Result<(), Error>,
) -> Result<f64, Error> {
    let (mut kernel, before) = (ManuallyDrop::new(kernel), resident_bytes());
    (0..COUNT).try_for_each(|_| add_one(&mut kernel))?;
    let grown = (resident_bytes().zip(before)).map_or(f64::NAN, |(after, before)| after - before);
    Ok(grown / f64::from(COUNT))
}

fn timer_bytes<P: Clone + Default + Send + 'static>(repeating: bool) -> Result<f64, Error> {
    let mut kernel = Kernel::<()>::builder().build()?;
    let kind = kernel.add_timer_kind(
        tickwright::TimerConfig::new("measured").transient(),
        |_, _: Expiry<P>| {},
    )?;
    let mut rng = Rng::new(1);
    let schedule = |kernel: &mut Kernel<()>| {
        let delay = Duration::from_millis(1 + u64::from(rng.below(64_000)));
        match repeating {
            true => kernel
                .schedule_repeating(kind, delay, delay, P::default())
                .map(drop),
            false => kernel.schedule(kind, delay, P::default()).map(drop),
        }
    };
    bytes_each(kernel, schedule)
}

fn print_timers<P: Clone + Default + Send + 'static>() -> Result<(), Error> {
    let payload = size_of::<P>();
    for (sort, repeating) in [("one-shot", false), ("repeating", true)] {
        let beyond = timer_bytes::<P>(repeating)? - payload as f64;
        println!("{sort} timer: {beyond:.1} bytes plus its {payload}-byte payload");
    }
    Ok(())
}

fn main() -> Result<(), Error> {
    println!("empty kernel: {} bytes", kernel_bytes()?);
    if resident_bytes().is_none() {
        println!("object slots and timers: measured only on Linux");
        return Ok(());
    }
    let kernel = Kernel::builder().build()?;
    let slot_bytes = bytes_each(kernel, |kernel| kernel.create_object().map(drop))?;
    println!("object slot: {slot_bytes:.1} bytes");
    print_timers::<u32>()?;
    print_timers::<[u32; 4]>()?;
    print_timers::<[u64; 8]>()
}
