//! Memory per object slot, as Linux counts it, and per pending timer, as a counting allocator does.
//!
//! Run it with `cargo bench -p tickwright-benches --bench memory`.

use std::time::Duration;

use tickwright::{Error, Expiry, Kernel, Rng};

const COUNT: u32 = 1_000_000;

/// The bytes that `work` leaves allocated, including the unused capacity of growing arrays.
fn bytes_kept(work: impl FnOnce() -> Result<(), Error>) -> Result<f64, Error> {
    let mut outcome = Ok(());
    let allocated = allocation_counter::measure(|| outcome = work());
    outcome.map(|()| allocated.bytes_current as f64)
}

fn kernel_bytes() -> Result<f64, Error> {
    let mut kept = None;
    bytes_kept(|| {
        Kernel::<()>::builder()
            .build()
            .map(|kernel| kept = Some(kernel))
    })
}

fn resident_bytes() -> Option<f64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let line = status
        .lines()
        .find_map(|line| line.strip_prefix("RssAnon:"))?;
    Some(line.split_whitespace().next()?.parse::<f64>().ok()? * 1024.0)
}

/// The object table bypasses the allocator.
fn slot_bytes() -> Result<Option<f64>, Error> {
    let (mut kernel, before) = (Kernel::<()>::builder().build()?, resident_bytes());
    (0..COUNT).try_for_each(|_| kernel.create_object().map(drop))?;
    let grown = (resident_bytes().zip(before)).map(|(after, before)| after - before);
    Ok(grown.map(|bytes| bytes / f64::from(COUNT)))
}

fn timer_bytes<P: Clone + Default + Send + 'static>(repeating: bool) -> Result<f64, Error> {
    let mut kernel = Kernel::<()>::builder().build()?;
    let kind = kernel.add_timer_kind(
        tickwright::TimerConfig::new("measured").transient(),
        |_, _: Expiry<P>| {},
    )?;
    let mut rng = Rng::new(1);
    let schedule = |_| {
        let delay = Duration::from_millis(1 + u64::from(rng.below(64_000)));
        match repeating {
            true => kernel
                .schedule_repeating(kind, delay, delay, P::default())
                .map(drop),
            false => kernel.schedule(kind, delay, P::default()).map(drop),
        }
    };
    Ok(bytes_kept(|| (0..COUNT).try_for_each(schedule))? / f64::from(COUNT))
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
    println!("empty kernel: {:.0} bytes", kernel_bytes()?);
    match slot_bytes()? {
        Some(bytes) => println!("object slot: {bytes:.1} bytes"),
        None => println!("object slot: measured only on Linux"),
    }
    print_timers::<u32>()?;
    print_timers::<[u32; 4]>()?;
    print_timers::<[u64; 8]>()
}
