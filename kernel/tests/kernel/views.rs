use std::collections::BTreeMap;
use std::sync::Barrier;
use std::thread;

use tickwright::{DirtyMask, Error, Kernel, Missing, ObjectId, Rng, Tick};

use crate::support::*;

/// By slot, its owner and value.
type Table = BTreeMap<usize, (ObjectId, u64)>;

fn patch(world: &Table, view: &mut Table, missing: Missing) {
    for slot in missing {
        match slot.object {
            Some(object) => view.insert(slot.index, (object, world[&slot.index].1)),
            None => view.remove(&slot.index),
        };
    }
}

fn churn(kernel: &mut Kernel<Table>, world: &mut Table, rng: &mut Rng) {
    for _ in 0..5 {
        match world.get_mut(&(rng.below(300) as usize)) {
            Some((object, value)) if rng.chance(0.7) => {
                *value = rng.next_u64();
                kernel.mark_dirty(*object, DirtyMask(1));
            }
            Some(&mut (object, _)) => {
                kernel.destroy_object(object);
                world.remove(&object.index());
            }
            None => {
                let object = kernel.create_object().unwrap();
                world.insert(object.index(), (object, rng.next_u64()));
            }
        }
    }
}

#[test]
fn recycled_views_catch_up_from_what_they_are_missing_while_a_reader_is_frozen() {
    let (mut kernel, mut world, mut rng) = (kernel::<Table>(), Table::new(), Rng::new(1));
    churn(&mut kernel, &mut world, &mut rng);
    step(&mut kernel, &mut world);
    let views = kernel.add_views(2, patch).unwrap();
    let (mut lively, mut sleepy) = (views.reader().unwrap(), views.reader().unwrap());
    assert_eq!(lively.read(|_, tick| tick), None);

    let mut run = |steps| {
        for _ in 0..steps {
            churn(&mut kernel, &mut world, &mut rng);
            let tick = step(&mut kernel, &mut world).tick;
            assert_eq!(
                lively.read(|view, tick| (*view == world, tick)),
                Some((true, tick))
            );
        }
        world.clone()
    };
    for _ in 0..5 {
        let (frozen_world, barrier) = (run(10), Barrier::new(2));
        thread::scope(|scope| {
            let frozen = scope.spawn(|| {
                sleepy.read(|view, _| {
                    barrier.wait();
                    barrier.wait();
                    view.clone()
                })
            });
            barrier.wait();
            run(200);
            barrier.wait();
            assert_eq!(frozen.join().unwrap(), Some(frozen_world));
        });
    }
}

#[test]
fn a_view_misses_only_what_changed_since_it_was_filled() {
    let mut kernel = kernel::<()>();
    let objects = Vec::from_iter((0..100).map(|_| kernel.create_object().unwrap()));
    let list = |(): &(), view: &mut Vec<usize>, missing: Missing| {
        *view = missing.map(|slot| slot.index).collect()
    };
    let mut reader = kernel.add_views(1, list).unwrap().reader().unwrap();
    for object in &objects[..10] {
        kernel.mark_dirty(*object, DirtyMask(1));
        step(&mut kernel, &mut ());
    }
    assert_eq!(
        reader.read(|view, tick| (view.clone(), tick)),
        Some((vec![8, 9], Tick(10)))
    );
}

#[test]
fn readers_are_limited_and_can_be_given_back() {
    let views = kernel::<()>().add_views(1, |(), _: &mut u8, _| {}).unwrap();
    let reader = views.reader().unwrap();
    assert!(matches!(
        views.reader(),
        Err(Error::LimitReached { limit: 1, .. })
    ));
    drop(reader);
    assert!(views.reader().is_ok());
}
