//! A counting allocator watches the thread that steps and pushes.

use std::sync::{Arc, Barrier};
use std::thread;

use allocation_counter::measure;
use tickwright::events::CvarChanged;
use tickwright::{
    Batch, ClientId, CvarConfig, DirtyMask, Event, Expiries, Expiry, Job, Kernel, Missing,
    ObjectId, Question, Received, Receiver, Reply, Ticks, TimerId, Topics, WorkerConfig,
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
        .add_timer_kind("idle", |_, _: Expiry<[u64; 8]>| {})
        .unwrap();
    let churn = kernel.add_timer_kind("churn", move |cx, timer: Expiry<usize>| {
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
    let batched = kernel.add_batched_timer_kind("batched", |_, _: Expiries<u32>| {});
    let batched = batched.unwrap();
    for name in ["first", "second"] {
        let map = kernel.open_scope::<Game>(name).unwrap();
        for period in 1..20 {
            let mut map = kernel.within(map).unwrap();
            (map.schedule_repeating(batched, Ticks(1), Ticks(period), 0)).unwrap();
        }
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
    let views = kernel.add_views(2, fill).unwrap();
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
    assert_eq!((warm.count_total, warm.count_current), (0, 0));
}

/// How many blocks a step allocates, and how many it frees.
fn allocated_and_freed(kernel: &mut Kernel<()>) -> (u64, i64) {
    let counts = measure(|| assert!(step(kernel, &mut ()).faults.is_empty()));
    let allocated = counts.count_total;
    (allocated, allocated as i64 - counts.count_current)
}

#[test]
fn a_step_frees_nothing_of_a_producer_of_plain_events_even_when_that_comes_and_goes() {
    let mut kernel = kernel::<()>();
    kernel.on(|_, _: &Number| {});
    let mut one_visit = || {
        let lanes = kernel.lanes();
        let visit = move || {
            lanes.open("lane").unwrap().push(Number(0)).unwrap();
            let sender = lanes.open_sender("sender", 2).unwrap();
            sender.push(Number(1)).unwrap();
        };
        thread::spawn(visit).join().unwrap();
        [(); 2].map(|()| allocated_and_freed(&mut kernel))
    };
    one_visit();
    assert_eq!(one_visit(), [(0, 0); 2]);
    assert!(kernel.stats().lanes.iter().all(|lane| lane.events == 1));
}

#[test]
fn a_step_frees_what_an_event_owns_unless_its_producer_keeps_a_share() {
    #[derive(Event)]
    #[event(name = "test.path")]
    struct Path(Arc<[u32]>);

    let mut kernel = kernel::<()>();
    kernel.on(|_, path: &Path| assert_eq!(path.0.len(), 3));
    let mut lane = kernel.lane("paths").unwrap();
    let mut deliver = |path| {
        lane.push(Path(path)).unwrap();
        allocated_and_freed(&mut kernel)
    };
    let mut kept = Arc::<[u32]>::from([1, 2, 3]);
    deliver(kept.clone());
    assert_eq!(deliver([1, 2, 3].into()), (0, 1));
    assert_eq!(deliver(kept.clone()), (0, 0));
    assert!(Arc::get_mut(&mut kept).is_some());
}

#[test]
fn the_very_first_push_and_a_refusal_allocate_nothing() {
    let kernel = kernel::<()>();
    let mut lane = kernel.lane(lane_for(4)).unwrap();
    let pushing =
        measure(|| assert_eq!((0..9).filter(|&n| lane.push(Number(n)).is_ok()).count(), 4));
    assert_eq!(pushing.count_total, 0);
}

#[test]
fn scopes_receivers_bridges_requests_and_variables_allocate_nothing_once_warm() {
    #[derive(Event, Clone)]
    #[event(name = "test.ask", audiences(Game), reply = u32)]
    struct Ask(u32);

    let (mut kernel, mut far) = (kernel::<()>(), kernel::<()>());
    far.on(|_, _: &Typed| {});
    far.attach_bridge("near", kernel.open_bridge("far").unwrap().1)
        .unwrap();
    let (mut outbox, mut lane) = (
        kernel.open_outbox("out").unwrap(),
        kernel.lane("in").unwrap(),
    );
    let views = kernel.add_views(1, |_, (): &mut (), _| {}).unwrap();
    let work =
        |job: &mut Job, _: &_| job.receive(|job, q: Question<Ask>| job.emit(q.answer(q.request.0)));
    let worker = kernel
        .spawn_worker(WorkerConfig::new("w").lockstep(true), &views, work)
        .unwrap();
    let speed = kernel.add_cvar(CvarConfig::new("speed", 0.0_f32)).unwrap();
    let kind = kernel
        .add_timer_kind("idle", |_, _: Expiry<u32>| {})
        .unwrap();
    let map = kernel.open_scope::<Game>("map").unwrap();
    let mut scope = kernel.within(map).unwrap();
    scope.on_member(&speed, |_, _: &CvarChanged| {});
    scope.on(|cx, _: &Reply<Ask>| cx.send(Receiver::all_but([ClientId(1)]), Typed(0)).unwrap());
    scope.on(move |cx, typed: &Typed| {
        if typed.0 > 0 {
            cx.ask(worker, Ask(1), Ticks(5)).unwrap();
            cx.schedule(kind, Ticks(3), 0).unwrap();
            cx.set_cvar(&speed, speed.get() + 0.1).unwrap();
        }
    });
    scope.on_topics(Topics::prefix(""), |_, _| {}).unwrap();
    let catalogue = kernel.catalogue().clone();
    let mut run = |steps| {
        for _ in 0..steps {
            kernel.publish(Typed(0)).unwrap();
            let decoded = catalogue.decode_bytes("chat.typed", &[1]).unwrap();
            lane.push(Received::from(ClientId(1), decoded)).unwrap();
            assert!(step(&mut kernel, &mut ()).faults.is_empty());
            step(&mut far, &mut ());
            outbox.drain(|_, _| {});
        }
    };
    run(5000);
    assert_eq!(measure(|| run(20_000)).count_total, 0);
    assert!(far.stats().counts.events >= 7000 && kernel.stats().counts.events_sent > 20_000);
}
