//! The cost of one item of work as a world grows tenfold, twice. A flat row grows no faster than its work.
//!
//! Run it with `cargo bench -p tickwright-benches --bench growth`. Under `cargo test` it is tiny.

use std::error::Error;
use std::time::{Duration, Instant};

use tickwright::{
    Audience, ClientId, DirtyMask, Event, Expiry, Kernel, LaneConfig, ObjectId, Priority, Rng,
    Subscription, Topics,
};
use tickwright_net::{
    Direction, Endpoint, Focus, Ghost, GhostCreated, GhostUpdated, MemoryTransport, Schema,
    SendRate,
};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

type Fallible<T> = Result<T, Box<dyn Error>>;
/// Does some work, and returns how long that took and how many items it was.
type Round = Box<dyn FnMut() -> Fallible<(Duration, u64)>>;
/// What an item is, the smallest size, and how to set up a size.
type Row = (&'static str, u32, fn(u32) -> Fallible<Round>);

const ROUNDS: usize = 7;
const STEP: Duration = Duration::from_millis(16);
const ROWS: [Row; 13] = [
    ("events: pushing and delivering one", 10_000, events),
    ("timers: an expiry", 100_000, expiries),
    ("timers: scheduling and cancelling one", 100_000, scheduling),
    ("objects: a change, of 1,000 a step", 100_000, |objects| {
        changes(objects, false)
    }),
    ("objects: the same with a view", 100_000, |objects| {
        changes(objects, true)
    }),
    ("listeners: a call", 500, calls),
    ("listeners: adding and removing one", 500, |listeners| {
        ranked(listeners, |_| 0)
    }),
    (
        "listeners: the same, ahead of the others",
        500,
        |listeners| ranked(listeners, |number| number),
    ),
    ("listeners: the same, at any priority", 500, |listeners| {
        let mut rng = Rng::new(4);
        ranked(listeners, move |_| rng.below(u32::MAX))
    }),
    ("listeners: the same, by name", 500, |listeners| {
        subscribing(listeners, |kernel, _| {
            Ok(kernel.on_topics(Topics::name(Counted::NAME), |_, _| {})?)
        })
    }),
    (
        "listeners: an event for one's own scope",
        500,
        scoped_events,
    ),
    ("clients: an update, in one crowd", 40, |clients| {
        updates(clients, 1)
    }),
    ("clients: an update, in an area each", 40, |clients| {
        updates(clients, clients)
    }),
];

enum Unit {}

impl Audience for Unit {
    const NAME: &str = "unit";
}

#[derive(Event, Clone, Copy, Debug)]
#[event(name = "growth.counted", audiences(Unit))]
struct Counted(u64);

fn main() -> Fallible<()> {
    let is_full = std::env::args().any(|argument| argument == "--bench");
    println!(
        "{:<42}{:>10}{:>11}{:>11}{:>11}",
        "ns for", "size", "×1", "×10", "×100"
    );
    for (name, smallest, prepare) in ROWS {
        let smallest = if is_full {
            smallest
        } else {
            (smallest / 100).max(1)
        };
        print!("{name:<42}{smallest:>10}");
        for size in [1, 10, 100].map(|factor| factor * smallest) {
            let (mut round, mut nanos) = (prepare(size)?, Vec::new());
            for _ in 0..if is_full { ROUNDS } else { 1 } {
                let (time, items) = round()?;
                assert!(items > 0, "{name}: nothing happened");
                nanos.push(time.as_secs_f64() * 1e9 / items as f64);
            }
            nanos.sort_by(f64::total_cmp);
            print!("{:>11.1}", nanos[nanos.len() / 2]);
        }
        println!();
    }
    Ok(())
}

/// Times `work` on a kernel whose callbacks count the items in its world.
fn counting(
    mut kernel: Kernel<u64>,
    mut work: impl FnMut(&mut Kernel<u64>, &mut u64) -> Fallible<()> + 'static,
) -> Fallible<Round> {
    Ok(Box::new(move || {
        let (mut items, start) = (0, Instant::now());
        work(&mut kernel, &mut items)?;
        Ok((start.elapsed(), items))
    }))
}

fn events(count: u32) -> Fallible<Round> {
    let mut kernel = Kernel::builder().build()?;
    kernel.on(|cx, event: &Counted| *cx.world += event.0);
    let mut lane = kernel.lane(LaneConfig::new("worker").capacity_bytes(16 * count as usize))?;
    counting(kernel, move |kernel, items| {
        (0..count).try_for_each(|_| lane.push(Counted(1)))?;
        kernel.step(items, STEP);
        Ok(())
    })
}

/// Repeaters, of which about 400 are due in a step.
fn with_timers(
    timers: u32,
) -> Fallible<(
    Kernel<u64>,
    tickwright::TimerKind<()>,
    impl FnMut() -> Duration,
)> {
    let (mut kernel, mut rng) = (Kernel::builder().build()?, Rng::new(1));
    let kind = kernel.add_timer_kind("counted", |cx, _: Expiry<()>| *cx.world += 1)?;
    let period = STEP * timers / 400;
    let mut delay = move || period.mul_f32(rng.between(0.0..1.0));
    for _ in 0..timers {
        kernel.schedule_repeating(kind, delay(), period, ())?;
    }
    Ok((kernel, kind, delay))
}

fn expiries(timers: u32) -> Fallible<Round> {
    counting(with_timers(timers)?.0, |kernel, items| {
        (0..200).for_each(|_| drop(kernel.step(items, STEP)));
        Ok(())
    })
}

fn scheduling(timers: u32) -> Fallible<Round> {
    let (kernel, kind, mut delay) = with_timers(timers)?;
    counting(kernel, move |kernel, items| {
        let ids = (0..10_000).map(|_| kernel.schedule(kind, delay(), ()));
        for id in ids.collect::<Result<Vec<_>, _>>()? {
            *items += u64::from(kernel.cancel(id));
        }
        Ok(())
    })
}

fn changes(objects: u32, has_view: bool) -> Fallible<Round> {
    let (mut kernel, mut rng) = (Kernel::builder().max_objects(objects).build()?, Rng::new(2));
    let all = (0..objects)
        .map(|_| kernel.create_object())
        .collect::<Result<Vec<_>, _>>()?;
    if has_view {
        kernel.add_views(1, |_, view: &mut usize, missing| *view = missing.count())?;
    }
    counting(kernel, move |kernel, items| {
        for _ in 0..50 {
            (0..1000)
                .for_each(|_| kernel.mark_dirty(all[rng.below(objects) as usize], DirtyMask::ALL));
            *items += kernel.step(&mut 0, STEP).counts.objects_changed;
        }
        Ok(())
    })
}

fn calls(listeners: u32) -> Fallible<Round> {
    let mut kernel = Kernel::builder().build()?;
    (0..listeners).for_each(|_| _ = kernel.on(|cx, event: &Counted| *cx.world += event.0));
    counting(kernel, |kernel, items| {
        (0..20).try_for_each(|_| kernel.publish(Counted(1)))?;
        kernel.step(items, STEP);
        Ok(())
    })
}

/// `subscribe` is given each listener's number.
fn subscribing(
    listeners: u32,
    mut subscribe: impl FnMut(&mut Kernel<u64>, u32) -> Fallible<Subscription> + 'static,
) -> Fallible<Round> {
    let mut kernel = Kernel::builder().build()?;
    kernel.register::<Counted>()?;
    counting(kernel, move |kernel, items| {
        let all = (0..listeners).map(|number| subscribe(kernel, number));
        for listener in all.collect::<Fallible<Vec<_>>>()? {
            *items += u64::from(kernel.off(listener));
        }
        Ok(())
    })
}

fn ranked(listeners: u32, mut priority_of: impl FnMut(u32) -> u32 + 'static) -> Fallible<Round> {
    subscribing(listeners, move |kernel, number| {
        let priority = Priority(priority_of(number).cast_signed());
        Ok(kernel.on_with_priority(priority, |_, _: &Counted| {}))
    })
}

fn scoped_events(listeners: u32) -> Fallible<Round> {
    let (mut kernel, mut scopes) = (Kernel::builder().build()?, Vec::new());
    for number in 0..listeners {
        let scope = kernel.open_scope::<Unit>(format!("unit_{number}").as_str())?;
        kernel
            .within(scope)?
            .on(|cx, event: &Counted| *cx.world += event.0);
        scopes.push(scope);
    }
    counting(kernel, move |kernel, items| {
        for &scope in scopes.iter().step_by(scopes.len().div_ceil(500)) {
            kernel.within(scope)?.publish(Counted(1))?;
        }
        kernel.step(items, STEP);
        Ok(())
    })
}

#[derive(Ghost, Clone, Copy, Default)]
#[ghost(name = "walker")]
struct Walker {
    position: [f32; 2],
}

/// The server's time. Each area has 50 walkers, which are all in its clients' scope and often change cells.
fn updates(clients: u32, areas: u32) -> Fallible<Round> {
    const WALKERS: u32 = 50;
    let centre_of = |area: u32| [area % 64, area / 64].map(|place| 256.0 * place as f32);
    let builder = || {
        Endpoint::builder(Schema::new().ghost::<Walker>(Direction::ToClients))
            .send_rate(SendRate::UNLIMITED)
    };
    let (mut kernel, mut port) = (
        Kernel::<Vec<Walker>>::builder().build()?,
        MemoryTransport::new(),
    );
    let mut server = builder().max_connections(clients as usize).server(
        &mut kernel,
        |walkers, object, description| {
            let walker = &walkers[object.index()];
            description.ghost(walker).at(walker.position);
        },
    )?;
    let objects = (0..areas * WALKERS)
        .map(|_| kernel.create_object())
        .collect::<Result<Vec<ObjectId>, _>>()?;
    let (mut walkers, mut players) = (vec![Walker::default(); objects.len()], Vec::new());
    for _ in 0..clients {
        let (mut kernel, mut link) = (
            Kernel::<u64>::builder().max_objects(1).build()?,
            MemoryTransport::new(),
        );
        link.connect(&port.address());
        kernel.on(|cx, _: &GhostCreated<Walker>| *cx.world += 1);
        kernel.on(|cx, _: &GhostUpdated<Walker>| *cx.world += 1);
        players.push((builder().client(&mut kernel)?, kernel, link));
    }
    let (mut rng, mut now) = (Rng::new(3), Duration::ZERO);
    let mut tick = move |server: &mut Endpoint| -> Fallible<(Duration, u64)> {
        for (number, (walker, &object)) in (0..).zip(walkers.iter_mut().zip(&objects)) {
            walker.position =
                centre_of(number / WALKERS).map(|centre| centre + rng.between(-4.0..4.0));
            kernel.mark_dirty(object, Walker::POSITION_MASK);
        }
        now += 2 * STEP;
        let start = Instant::now();
        kernel.step(&mut walkers, 2 * STEP);
        server.update(&mut port, now)?;
        let (time, mut updates) = (start.elapsed(), 0);
        for (endpoint, kernel, link) in &mut players {
            endpoint.update(link, now)?;
            kernel.step(&mut updates, 2 * STEP);
        }
        Ok((time, updates))
    };
    for _ in 0..100 {
        if server.peers().count() < clients as usize {
            tick(&mut server)?;
        }
    }
    for client in 0..clients {
        server.send(
            ClientId(client.into()),
            &Focus::at(centre_of(client % areas), [24.0; 2]),
        )?;
    }
    Ok(Box::new(move || {
        let (time, updates) = tick(&mut server)?;
        assert_eq!(
            updates,
            u64::from(clients * WALKERS),
            "each client hears of each of its walkers"
        );
        Ok((time, updates))
    }))
}
