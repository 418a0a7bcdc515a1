//! A counting allocator watches the thread that steps and pushes.

use std::sync::Barrier;
use std::thread;

use allocation_counter::measure;
use tickwright::{
    Batch, DirtyMask, Expiry, Job, Kernel, Missing, ObjectId, Ticks, TimerId, WorkerConfig,
};

use crate::support::*;

struct World {
    objects: Vec<ObjectId>,
    timers: Vec<TimerId>,
}

/// Uses every phase: cascades, batches, timers on three levels, object churn and both marks.
fn busy_kernel() -> (Kernel<World>, World) {
    let mut kernel = kernel::<World>();
    kernel.on(|cx, number: &Number| {
        let object = cx.world.objects[number.0 as usize];
        cx.publish(Hit(object, 0)).unwrap();
        cx.publish(BulkHit(object, 0)).unwrap();
    });
    kernel.on(|cx, hit: &Hit| cx.mark_dirty(hit.0, DirtyMask(1)));
    kernel.on(|cx, _: &Hit| cx.stop_event());
    kernel.on_batch(|cx, hits: &[BulkHit]| cx.publish(Bulk(hits.len() as u32)).unwrap());
    kernel.on(|_, _: &Bulk| {});
    let idle = kernel
        .timer_kind("idle", |_, _: Expiry<[u64; 8]>| {})
        .unwrap();
    let churn = kernel.timer_kind("churn", move |cx, timer: Expiry<usize>| {
        let index = *timer.payload;
        cx.destroy_object(cx.world.objects[index]);
        cx.world.objects[index] = cx.create_object().unwrap();
        cx.cancel(cx.world.timers[index]);
        cx.world.timers[index] = cx.schedule(idle, Ticks(1 << (index % 16)), [0; 8]).unwrap();
    });
    let churn = churn.unwrap();
    for index in 0..200 {
        kernel
            .schedule_repeating(churn, Ticks(index), Ticks(1 + index % 40), index as usize)
            .unwrap();
    }
    let marker = kernel.marker();
    let module = move |cx: &mut tickwright::Context<World>| {
        assert!(
            cx.world
                .objects
                .iter()
                .all(|&object| marker.mark_dirty(object, DirtyMask(2)))
        );
    };
    kernel.add_module("mark", module).unwrap();
    let objects = (0..200).map(|_| kernel.create_object().unwrap()).collect();
    (
        kernel,
        World {
            objects,
            timers: vec![TimerId::NULL; 200],
        },
    )
}

#[test]
fn a_warm_step_and_its_pushes_allocate_nothing_even_with_a_frozen_reader() {
    let (mut kernel, mut world) = busy_kernel();
    let fill = |_: &World, view: &mut Vec<Option<ObjectId>>, missing: Missing| {
        view.resize(200, None);
        missing.for_each(|slot| view[slot.index] = slot.object);
    };
    let views = kernel.views(2, fill).unwrap();
    let config = WorkerConfig::new("worker").lockstep(true);
    let work = |job: &mut Job, _: &_| job.fan_out(0..50, |n, out| out.emit(Number(n)));
    kernel.spawn_worker(config, &views, work).unwrap();
    let (mut lane, mut batch) = (kernel.lane("lane").unwrap(), Batch::new());
    let sender = kernel.lanes().open_sender("sender", 2).unwrap();
    let mut run = |steps| {
        for _ in 0..steps {
            batch.push(Number(0));
            lane.push_batch(&mut batch).unwrap();
            lane.push(Number(1)).unwrap();
            lane.push_slice(&[Bulk(0); 30]).unwrap();
            sender.push(Number(2)).unwrap();
            kernel.publish(Bulk(0)).unwrap();
            kernel.publish(Number(3)).unwrap();
            assert!(step(&mut kernel, &mut world).faults.is_empty());
        }
    };
    let warming = measure(|| run(2000));
    assert!(warming.count_total > 0, "the counter is not installed");

    let (mut reader, barrier) = (views.reader().unwrap(), Barrier::new(2));
    let warm = thread::scope(|scope| {
        scope.spawn(|| reader.read(|_, _| (barrier.wait(), barrier.wait())));
        barrier.wait();
        let warm = measure(|| run(10_000));
        barrier.wait();
        warm
    });
    assert_eq!(warm.count_total, 0);
}

#[test]
fn the_very_first_push_and_a_refusal_allocate_nothing() {
    let kernel = kernel::<()>();
    let mut lane = kernel.lane(lane_for(4)).unwrap();
    let pushing =
        measure(|| assert_eq!((0..9).filter(|&n| lane.push(Number(n)).is_ok()).count(), 4));
    assert_eq!(pushing.count_total, 0);
}
