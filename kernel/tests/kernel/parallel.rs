//! Modules that go through a column on several threads.

use std::sync::Arc;

use tickwright::{
    Culprit, Expiry, FaultPolicy, Kernel, KernelBuilder, ObjectId, ParallelConfig, Sections, Ticks,
    Tracked,
};

use crate::support::{Number, Typed};
use crate::tracked::changes;

const OBJECTS: u32 = 3000;

#[derive(Sections, Default)]
struct World {
    values: Tracked<u32>,
    odds: u32,
    /// Changes with each event and timer, and with their order.
    digest: u64,
}

impl World {
    fn note(&mut self, number: u32) {
        self.digest = tickwright::Rng::new(self.digest)
            .fork(number.into())
            .next_u64();
    }
}

fn start(builder: KernelBuilder<World>, threads: usize) -> (Kernel<World>, World, ParallelConfig) {
    let mut kernel = builder.build().unwrap();
    kernel.add_sections().unwrap();
    let values = (0..OBJECTS)
        .map(|value| (kernel.create_object().unwrap(), value))
        .collect();
    let mut world = World {
        values,
        odds: 50,
        digest: 0,
    };
    changes(&mut kernel, &mut world);
    let pool = rayon::ThreadPoolBuilder::new()
        .num_threads(threads)
        .build()
        .unwrap();
    (
        kernel,
        world,
        ParallelConfig::new("turns").pool(Arc::new(pool)),
    )
}

/// The hash after each step, of which the last ten are run twice.
fn hashes_on(threads: usize) -> Vec<u64> {
    let (mut kernel, mut world, config) = start(Kernel::builder(), threads);
    let kind = kernel
        .add_timer_kind("echo", |cx, timer: Expiry<u32>| {
            cx.world.note(*timer.payload)
        })
        .unwrap();
    kernel.on(|cx, number: &Number| cx.world.note(number.0));
    let added = kernel.add_parallel_module(
        config,
        |world| (&mut world.values, &world.odds),
        move |cx, mut value| {
            let (object, odds) = (cx.object, *cx.shared);
            match cx.rng().below(odds) {
                0 => cx.publish(Number(*value)),
                1 => cx.schedule(kind, Ticks(2), *value),
                2 => cx.later(move |cx| _ = cx.destroy_object(object)),
                3..20 => *value = cx.rng().below(1000),
                _ => {}
            }
        },
    );
    added.unwrap();
    let (mut hashes, mut then) = (Vec::new(), None);
    for step in 0..30 {
        match (step, then) {
            (10, _) => then = kernel.checkpoint(&mut world).ok(),
            (20, Some(then)) => drop(kernel.roll_back(&mut world, then).unwrap()),
            _ => {}
        }
        changes(&mut kernel, &mut world);
        hashes.push(kernel.running_hash(&mut world).unwrap().value());
    }
    assert_eq!(
        hashes[29],
        kernel.running_hash_afresh(&world).unwrap().value()
    );
    assert!(world.digest != 0 && (1000..OBJECTS as usize).contains(&world.values.len()));
    hashes
}

#[test]
fn the_result_is_the_same_on_any_number_of_threads_and_rolls_back() {
    let hashes = hashes_on(1);
    assert_eq!(hashes[10..20], hashes[20..]);
    assert_eq!([hashes_on(2), hashes_on(7)], [hashes.clone(), hashes]);
}

#[test]
fn only_the_values_that_are_written_are_marked() {
    let (mut kernel, mut world, config) = start(Kernel::builder(), 2);
    let added = kernel.add_parallel_module(
        config,
        |world| (&mut world.values, &()),
        |_, mut value| {
            if value.is_multiple_of(1000) {
                *value += 1;
            }
        },
    );
    added.unwrap();
    let marked = changes(&mut kernel, &mut world)
        .into_iter()
        .map(|(object, _)| object.index());
    assert_eq!(Vec::from_iter(marked), [0, 1000, 2000]);
}

#[test]
fn the_first_panic_is_the_modules_fault_and_the_writes_are_still_marked() {
    let (mut kernel, mut world, config) =
        start(Kernel::builder().fault_policy(FaultPolicy::Continue), 3);
    let added = kernel.add_parallel_module(
        config,
        |world| (&mut world.values, &()),
        |cx, mut value| {
            assert!(*value % 1000 != 999, "no {}", *value);
            *value += 1;
            cx.later(|cx| _ = cx.destroy_object(ObjectId::from_bits(1 << 32)));
        },
    );
    added.unwrap();
    let faults = kernel.step(&mut world, kernel.period()).faults;
    assert_eq!(
        Vec::from_iter(faults.iter().map(|fault| &*fault.message)),
        ["no 999"]
    );
    let written = world
        .values
        .iter()
        .filter(|(object, value)| **value as usize != object.index());
    assert_eq!(
        (kernel.changes().len(), world.values.len()),
        (written.count(), OBJECTS as usize)
    );
}

#[test]
fn refusals_are_one_fault_that_halts_nothing() {
    let (mut kernel, mut world, config) = start(Kernel::builder().max_queue_bytes(1024), 2);
    (kernel.add_parallel_module(
        config,
        |world| (&mut world.values, &()),
        |cx, value| cx.publish(Typed(*value)),
    ))
    .unwrap();
    let report = kernel.step(&mut world, kernel.period());
    let [fault] = &report.faults[..] else {
        panic!("{:?}", report.faults)
    };
    assert!(matches!(fault.culprit, Culprit::Module { .. }) && !report.halted);
    assert!(fault.message.starts_with(&format!(
        "{} of its events",
        report.counts.publishes_refused
    )));
}
