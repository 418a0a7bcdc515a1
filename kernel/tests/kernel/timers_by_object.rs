//! Cancelling by object, however often it is done.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use tickwright::{Kernel, ObjectId, Rng, Ticks, TimerConfig, TimerKind};

use crate::support::*;

type Pair = [ObjectId; 2];

fn with_objects(count: usize) -> (Kernel<()>, Vec<ObjectId>) {
    let mut kernel = kernel();
    let objects = Vec::from_iter((0..count).map(|_| kernel.create_object().unwrap()));
    (kernel, objects)
}

#[test]
fn all_of_an_objects_timers_end_and_no_others_as_payloads_change_and_steps_are_rolled_back() {
    let ((mut kernel, objects), mut rng) = (with_objects(200), Rng::new(1));
    let config = (TimerConfig::new("pair")
        .transient()
        .objects(|pair: &Pair| *pair))
    .codec();
    let others = objects.clone();
    let kind: TimerKind<Pair> = (kernel.add_timer_kind(config, move |cx, timer| {
        let old = timer.payload[0];
        timer.payload[0] = others[(old.index() + 7) % others.len()];
        if old.index() % 16 == 0 {
            cx.cancel_for_object(timer.payload[1]);
        }
    }))
    .unwrap();
    let (mut snapshot, mut cancelled) = (kernel.snapshot(&()).unwrap(), 0);
    for turn in 0..20_000 {
        let [object, other] = [(); 2].map(|()| objects[rng.below(200) as usize]);
        let delay = Ticks(rng.below(100).into());
        // Searches are frequent, but for a spell now and then.
        match rng.below(if turn % 2000 < 200 { 18 } else { 20 }) {
            0..8 => _ = kernel.schedule(kind, delay, [object, other]).unwrap(),
            8..17 => {
                _ = kernel
                    .schedule_repeating(kind, delay, Ticks(90), [object, other])
                    .unwrap()
            }
            17 => assert_eq!(step(&mut kernel, &mut ()).faults, []),
            _ => {
                let count = |kernel: &Kernel<()>| {
                    let all = kernel.pending_timers(kind);
                    all.fold([0; 2], |mut counts, timer| {
                        counts[usize::from(timer.payload.contains(&object))] += 1;
                        counts
                    })
                };
                let [kept, due] = count(&kernel);
                assert_eq!(kernel.cancel_for_object(object), due, "in turn {turn}");
                assert_eq!(count(&kernel), [kept, 0]);
                cancelled += due;
            }
        }
        match turn % 1500 {
            500 => snapshot = kernel.snapshot(&()).unwrap(),
            700 => kernel.restore(&mut (), &snapshot).unwrap(),
            _ => {}
        }
    }
    assert!(cancelled > 5000, "only {cancelled}");
}

/// Its timers each have one object or none. Counts the looks at their payloads.
fn counting_kind(kernel: &mut Kernel<()>) -> (TimerKind<Option<ObjectId>>, Arc<AtomicUsize>) {
    let looks = Arc::new(AtomicUsize::new(0));
    let counter = looks.clone();
    let config = TimerConfig::new("owned")
        .transient()
        .objects(move |&owner: &Option<ObjectId>| {
            counter.fetch_add(1, Relaxed);
            owner
        });
    (kernel.add_timer_kind(config, |_, _| {}).unwrap(), looks)
}

#[test]
fn frequent_searches_look_at_few_payloads() {
    let (mut kernel, objects) = with_objects(2000);
    let (kind, looks) = counting_kind(&mut kernel);
    (objects.iter()).for_each(|&owner| _ = kernel.schedule(kind, Ticks(1), Some(owner)).unwrap());
    for &owner in &objects {
        assert_eq!(kernel.cancel_for_object(owner), 1);
        kernel.schedule(kind, Ticks(1), Some(owner)).unwrap();
    }
    assert!(looks.load(Relaxed) < 20 * objects.len(), "{looks:?}");
}

#[test]
fn a_search_after_a_long_spell_without_one_finds_every_new_timer() {
    let (mut kernel, objects) = with_objects(1);
    let (kind, _) = counting_kind(&mut kernel);
    for count in [[1; 12], [3000; 12], [1; 12]].concat() {
        (0..count).for_each(|_| _ = kernel.schedule(kind, Ticks(1), Some(objects[0])).unwrap());
        assert_eq!(kernel.cancel_for_object(objects[0]), count);
    }
}

#[test]
fn the_index_lasts_where_most_timers_have_no_object() {
    const UNOWNED: usize = 4000;
    let (mut kernel, objects) = with_objects(100);
    let (kind, looks) = counting_kind(&mut kernel);
    (0..UNOWNED).for_each(|_| _ = kernel.schedule(kind, Ticks(1), None).unwrap());
    for &owner in &objects {
        (0..40).for_each(|_| _ = kernel.schedule(kind, Ticks(1), Some(owner)).unwrap());
        assert_eq!(kernel.cancel_for_object(owner), 40);
    }
    assert!(looks.load(Relaxed) < 20 * UNOWNED, "{looks:?}");
}
