//! Heap memory per object slot and per pending timer, as a counting allocator sees it.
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

fn kernel_bytes(objects: u32) -> Result<f64, Error> {
    let mut kept = None;
    bytes_kept(|| {
        let kernel = kept.insert(Kernel::<()>::builder().max_objects(objects).build()?);
        (0..objects).try_for_each(|_| kernel.create_object().map(drop))
    })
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
    let empty = kernel_bytes(1)?;
    println!("empty kernel: {empty:.0} bytes");
    let per_slot = (kernel_bytes(COUNT + 1)? - empty) / f64::from(COUNT);
    println!("object slot: {per_slot:.1} bytes");
    print_timers::<u32>()?;
    print_timers::<[u32; 4]>()?;
    print_timers::<[u64; 8]>()
}
