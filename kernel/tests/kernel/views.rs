use std::collections::BTreeMap;
use std::sync::{Barrier, mpsc};
use std::thread;

use tickwright::{DirtyMask, Error, Job, Kernel, Missing, ObjectId, Rng, Tick, ViewConfig};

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

fn list((): &(), view: &mut Vec<usize>, missing: Missing) {
    *view = missing.map(|slot| slot.index).collect();
}

fn churn(kernel: &mut Kernel<Table>, world: &mut Table, rng: &mut Rng) {
    for _ in 0..5 {
        match world.get_mut(&(rng.below(300) as usize)) {
            Some((object, value)) if rng.chance(0.7) => {
                *value = rng.next_u64();
                kernel.mark_dirty(*object, DirtyMask(1));
            }
            Some(&mut (object, _)) => {
                kernel.destroy_object(world, object);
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
fn a_series_misses_only_the_marks_that_it_follows_and_each_change_of_owner() {
    let mut kernel = kernel::<()>();
    let objects = [(); 4].map(|()| kernel.create_object().unwrap());
    let config = ViewConfig::new(1).marks(DirtyMask(0b110));
    let mut reader = kernel.add_views(config, list).unwrap().reader().unwrap();
    (0..5).for_each(|_| drop(step(&mut kernel, &mut ())));
    kernel.mark_dirty(objects[0], DirtyMask(0b001));
    kernel.mark_dirty(objects[1], DirtyMask(0b011));
    kernel.destroy_object(&(), objects[3]);
    step(&mut kernel, &mut ());
    assert_eq!(reader.read(|view, _| view.clone()), Some(vec![1, 3]));
}

#[test]
fn a_series_on_demand_is_filled_only_for_a_job_and_then_has_all_that_it_missed() {
    let (mut kernel, mut world, mut rng) = (kernel::<Table>(), Table::new(), Rng::new(1));
    let views = (kernel.add_views(ViewConfig::new(2).on_demand(true), patch)).unwrap();
    let (mut onlooker, (tell, seen)) = (views.reader().unwrap(), mpsc::channel());
    step(&mut kernel, &mut world);
    assert_eq!(onlooker.read(|_, tick| tick), None);

    let work = move |_: &mut Job, view: &Table| tell.send(view.clone()).unwrap();
    let mut task = kernel.add_worker("slow", &views, work).unwrap();
    for busy_steps in 0..10 {
        churn(&mut kernel, &mut world, &mut rng);
        let (started, given) = (step(&mut kernel, &mut world).tick, world.clone());
        for _ in 0..busy_steps {
            churn(&mut kernel, &mut world, &mut rng);
            step(&mut kernel, &mut world);
        }
        assert_eq!(onlooker.read(|_, tick| tick), Some(started));
        task.run_due();
        assert_eq!(seen.try_recv(), Ok(given));
    }
}

#[test]
fn a_restore_while_its_worker_is_busy_outdates_all_of_a_series_on_demand() {
    let mut kernel = saving::<()>(Kernel::builder());
    (0..3).for_each(|_| _ = kernel.create_object().unwrap());
    let views = (kernel.add_views(ViewConfig::new(1).on_demand(true), list)).unwrap();
    let (tell, seen) = mpsc::channel();
    let work = move |_: &mut Job, view: &Vec<usize>| tell.send(view.clone()).unwrap();
    let mut task = kernel.add_worker("slow", &views, work).unwrap();
    let snapshot = kernel.snapshot(&()).unwrap();
    for _ in 0..5 {
        step(&mut kernel, &mut ());
        task.run_due();
    }
    assert_eq!(seen.try_iter().last(), Some(vec![]));
    step(&mut kernel, &mut ());
    kernel.restore(&mut (), &snapshot).unwrap();
    for _ in 0..2 {
        step(&mut kernel, &mut ());
        task.run_due();
    }
    assert_eq!(seen.try_iter().last(), Some(vec![0, 1, 2]));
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

#[test]
fn a_view_follows_the_world_into_a_smaller_one_and_keeps_nothing_of_the_larger() {
    let mut kernel = saving::<Vec<u32>>(Kernel::builder());
    let dense = |heights: &Vec<u32>, view: &mut Vec<u32>, missing: Missing| {
        view.resize(heights.len(), 0);
        missing.for_each(|slot| view[slot.index] = heights[slot.index]);
    };
    let sparse = |_: &Vec<u32>, view: &mut BTreeMap<usize, bool>, missing: Missing| {
        view.extend(missing.map(|slot| (slot.index, slot.object.is_some())))
    };
    let mut dense = kernel.add_views(1, dense).unwrap().reader().unwrap();
    let mut sparse = kernel.add_views(1, sparse).unwrap().reader().unwrap();
    let mut check = |kernel: &mut Kernel<Vec<u32>>, heights: &mut Vec<u32>| {
        for _ in 0..4 {
            assert_eq!(step(kernel, heights).faults, []);
            assert_eq!(dense.read(|view, _| view == heights), Some(true));
            let living = sparse.read(|view, _| view.values().filter(|&&lives| lives).count());
            assert_eq!(living, Some(heights.len()));
        }
    };
    let grow = |kernel: &mut Kernel<Vec<u32>>, heights: &mut Vec<u32>, objects| {
        (0..objects).for_each(|_| heights.push(7 + kernel.create_object().unwrap().index() as u32))
    };
    let mut heights = Vec::new();
    grow(&mut kernel, &mut heights, 2);
    let small = kernel.save(&heights).unwrap();
    grow(&mut kernel, &mut heights, 100);
    check(&mut kernel, &mut heights);
    grow(&mut kernel, &mut heights, 100);
    kernel.load(&mut heights, &small).unwrap();
    check(&mut kernel, &mut heights);

    kernel.reset(&mut heights);
    heights.clear();
    grow(&mut kernel, &mut heights, 1);
    check(&mut kernel, &mut heights);
}

#[test]
fn objects_that_come_and_go_during_a_pause_take_no_more_memory_and_none_is_missed() {
    let mut kernel = kernel::<()>();
    let mut reader = kernel.add_views(1, list).unwrap().reader().unwrap();
    let objects = [(); 3].map(|()| kernel.create_object().unwrap());
    (0..5).for_each(|_| drop(step(&mut kernel, &mut ())));
    kernel.pause();
    kernel.destroy_object(&(), objects[0]);
    kernel.create_object().unwrap();
    let kept = allocation_counter::measure(|| {
        for _ in 0..100 {
            for _ in 0..1000 {
                let object = kernel.create_object().unwrap();
                kernel.destroy_object(&(), object);
            }
            step(&mut kernel, &mut ());
        }
    });
    assert!(kept.bytes_current < 100_000, "{kept:?}");
    kernel.resume();
    step(&mut kernel, &mut ());
    assert_eq!(reader.read(|view, _| view.clone()), Some(vec![0, 3]));
}
