//! All the threads around the tick. Each ends when the kernel has.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::sync::{Arc, LazyLock};
use std::thread::{self, Scope};
use std::time::Duration;

use rayon::{ThreadPool, ThreadPoolBuilder};
use tickwright::{DirtyMask, Kernel, ObjectId, Question, Refusal, Refused, WorkerConfig};

use super::game::{Figure, Input, Line, PRODUCERS, Riddle, World};
use crate::support::{kernel, lane_for, step};

const PAUSE: Duration = Duration::from_micros(200);
static POOL: LazyLock<Arc<ThreadPool>> = LazyLock::new(|| {
    ThreadPoolBuilder::new()
        .num_threads(2)
        .build()
        .unwrap()
        .into()
});

/// Relaxed: each stands alone.
pub struct Controls {
    pub is_stalled: AtomicBool,
    pub is_over: AtomicBool,
    pub has_sent: AtomicBool,
    pub accepted: [AtomicU32; PRODUCERS],
    /// Its count shows how many events have not been dropped.
    pub text: Arc<str>,
}

impl Controls {
    pub fn new() -> Arc<Self> {
        let (is_stalled, is_over, has_sent, accepted) = Default::default();
        Arc::new(Self {
            is_stalled,
            is_over,
            has_sent,
            accepted,
            text: "owned".into(),
        })
    }

    pub fn offer(
        &self,
        producer: usize,
        push: impl FnOnce(Input) -> Result<(), Refused<Input>>,
    ) -> Result<(), Refusal> {
        let input = Input {
            producer,
            number: self.accepted[producer].load(Relaxed),
            text: self.text.clone(),
        };
        push(input)
            .map(|()| _ = self.accepted[producer].fetch_add(1, Relaxed))
            .map_err(|refused| refused.reason)
    }

    fn repeat(&self, mut work: impl FnMut()) {
        while !self.is_over.load(Relaxed) {
            work();
            thread::sleep(PAUSE);
        }
    }
}

/// Its two halves are equal unless it is torn.
type View = (u64, Vec<u64>);

fn digest_of((digest, copy): &View) -> u64 {
    assert!(copy.iter().all(|copy| copy == digest), "a torn view");
    *digest
}

/// The last producer is the host.
pub fn start<'scope>(
    scope: &'scope Scope<'scope, '_>,
    main: &mut Kernel<World>,
    controls: &'scope Arc<Controls>,
) -> [thread::ScopedJoinHandle<'scope, ()>; PRODUCERS - 1] {
    let views = main
        .add_views(3, |world, view: &mut View, _| {
            *view = (world.digest, vec![world.digest; 9])
        })
        .unwrap();
    let own = controls.clone();
    let oracle = WorkerConfig::new("oracle").lane_capacity_bytes(128);
    main.spawn_worker(oracle, &views, move |job, view| {
        while own.is_stalled.load(Relaxed) && !own.is_over.load(Relaxed) {
            thread::sleep(PAUSE);
        }
        job.receive(|job, riddle: Question<Riddle>| job.emit(riddle.answer(!riddle.request.0)));
        job.emit(Figure(digest_of(view) as u32));
    })
    .unwrap();
    let physics = WorkerConfig::new("physics")
        .lockstep(true)
        .lane_capacity_bytes(64)
        .pool(POOL.clone());
    main.spawn_worker(physics, &views, |job, view| {
        job.fan_out(0..9_u32, |part, out| {
            out.emit(Figure(digest_of(view) as u32 ^ part))
        })
    })
    .unwrap();

    let (mut reader, marker, stats, outbox) = (
        views.reader().unwrap(),
        main.marker(),
        main.stats_reader(),
        Arc::new(std::sync::Mutex::new(
            main.open_outbox(lane_for(8)).unwrap(),
        )),
    );
    // The last steps outlast the outbox's thread, and losing the outbox would be a fault.
    let kept = outbox.clone();
    let (mut far, (_, end)) = (kernel::<()>(), main.open_bridge(lane_for(8)).unwrap());
    far.attach_bridge("main", end).unwrap();
    far.on(|cx, line: &Line| cx.publish(Figure(line.0.len() as u32)).unwrap());
    let (objects, newest) = std::sync::mpsc::sync_channel::<ObjectId>(64);
    main.observe(move |seen| {
        let _kept = &kept;
        seen.world
            .objects
            .last()
            .into_iter()
            .for_each(|&object| _ = objects.try_send(object));
        std::ops::ControlFlow::Continue(())
    });
    scope.spawn(move || {
        controls.repeat(|| {
            reader.read(|view, _| digest_of(view));
            newest
                .try_iter()
                .for_each(|object| _ = marker.mark_dirty(object, DirtyMask(2)));
            assert!(
                stats
                    .read()
                    .lanes
                    .iter()
                    .all(|lane| lane.depth_bytes <= lane.capacity_bytes)
            );
            outbox.lock().unwrap().drain(|_, event| {
                assert!(event.get::<Line>().is_some());
                controls.has_sent.store(true, Relaxed);
            });
            assert_eq!(step(&mut far, &mut ()).faults, []);
        })
    });

    let (lanes, sender) = (
        main.lanes(),
        main.lanes().open_sender(lane_for(8), 2).unwrap(),
    );
    std::array::from_fn(|producer| {
        let (mut lane, sender) = (lanes.open(lane_for(8)).unwrap(), sender.clone());
        scope.spawn(move || {
            controls.repeat(|| {
                let _ = controls.offer(producer, |input| match producer {
                    0 => lane.push(input),
                    1 => lane.push_blocking(input),
                    2 => sender.push(input),
                    _ => sender.push_blocking(input),
                });
            })
        })
    })
}
