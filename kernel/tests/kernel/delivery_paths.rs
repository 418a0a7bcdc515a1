//! One seeded scenario, down each path that an ordered or a batched event can take.

// The derive writes `unsafe` for a target, which must not concern its user.
#![forbid(unsafe_code)]

use std::ops::ControlFlow;

use serde::{Deserialize, Serialize};
use tickwright::{
    AnyEvent, Batch, Catalogue, ClientId, Context, Counts, Event, JournalConfig, Kernel, Lane,
    ObjectId, Origin, Priority, Received, Receiver, Replay, Rng, Scope, Sender, Side, Subscription,
    Topics,
};

use crate::support::{Game, step};

const OBJECTS: u32 = 24;
const STEPS: usize = 12;

#[derive(Event, Clone, Copy, Serialize, Deserialize)]
#[event(name = "path.blow", audiences(all), codec, bridged)]
struct Blow {
    number: u8,
    #[event(target)]
    victim: ObjectId,
    roll: u32,
}

/// It owns memory, and has no target.
#[derive(Event, Clone, Serialize, Deserialize)]
#[event(name = "path.word", audiences(all), codec)]
struct Word(String, u32);

/// Only the first scope listens to it.
#[derive(Event, Clone, Copy, Serialize, Deserialize)]
#[event(name = "path.nudge", audiences(all), codec)]
struct Nudge(u32);

/// Its only listener relays it.
#[derive(Event, Clone, Copy, Serialize, Deserialize)]
#[event(name = "path.echo", codec)]
struct Echo(u32);

#[derive(Event, Clone, Copy, Serialize, Deserialize)]
#[event(name = "path.splash", audiences(all), codec, bridged, batched)]
struct Splash(#[event(target)] ObjectId, u32);

/// It is batched, and owns memory.
#[derive(Event, Clone, Serialize, Deserialize)]
#[event(name = "path.rumour", audiences(all), codec, batched)]
struct Rumour(String, u32);

#[derive(Default)]
struct World {
    trace: Vec<(&'static str, u32, Origin)>,
    objects: Vec<ObjectId>,
    scopes: Vec<Scope<Game>>,
    removable: Vec<Subscription>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Path {
    /// Records with headers, whose listeners are called as chains, or in a loop for a run. Batched ones are gathered one by one.
    Batches,
    /// Single pushes, so that long runs lose their headers, and batched ones reach their columns in one copy.
    Streaks,
    /// The same, and it fetches the host's records.
    Fetching,
    Sender,
    /// Each is decoded from its name and bytes.
    ByName,
    /// So many more listeners, which do nothing, that a chain is called in parts.
    LongChains,
    /// Over a hundred more.
    VeryLongChains,
    RecordedBatches,
    RecordedStreaks,
    /// Each listener is called by itself.
    Timed,
    /// A bridge is open, so blows and splashes take the whole turn.
    Bridged,
    /// By the host between steps, so that batched events go straight to their columns.
    Published,
}

struct Inputs {
    kernel: Kernel<World>,
    path: Path,
    lane: Lane,
    sender: Sender,
    catalogue: Catalogue,
}

impl Inputs {
    fn add<E: Event>(&mut self, side: Option<Side>, event: E) {
        if self.path != Path::ByName {
            return self.push_from(side, event);
        }
        let mut bytes = Vec::new();
        AnyEvent::of(&event).encode(&mut bytes).unwrap();
        self.push_from(side, self.catalogue.decode_bytes(E::NAME, &bytes).unwrap());
    }

    fn push_from<E: Event>(&mut self, side: Option<Side>, event: E) {
        match side {
            Some(side) => self.push(Received::from(side, event)),
            None => self.push(event),
        }
    }

    fn push<E: Event>(&mut self, event: E) {
        match self.path {
            Path::Published => self.kernel.publish(event).unwrap(),
            Path::Sender => self.sender.push(event).unwrap(),
            Path::Batches | Path::RecordedBatches => {
                let mut batch = Batch::new();
                batch.push(event);
                self.lane.push_batch(&mut batch).unwrap();
            }
            _ => self.lane.push(event).unwrap(),
        }
    }
}

/// What a listener does depends on the event's roll.
fn react<A: 'static>(cx: &mut Context<'_, World, A>, listener: &'static str, roll: u32) {
    let origin = cx.origin();
    cx.world.trace.push((listener, roll, origin));
    let next = Rng::new(u64::from(roll) + listener.len() as u64).below(1 << 20);
    let victim = cx.world.objects[(next % OBJECTS) as usize];
    match next % 199 {
        0..8 => cx.stop_event(),
        8 => _ = cx.destroy_object(victim),
        9..20 => cx
            .publish(Blow {
                number: 0,
                victim,
                roll: next,
            })
            .unwrap(),
        20..30 => cx.publish(Word(listener.into(), next)).unwrap(),
        30..40 => cx.publish(Nudge(next)).unwrap(),
        40 if next.is_multiple_of(5) => {
            _ = cx.world.removable.pop().map(|listener| cx.off(listener))
        }
        41 if next.is_multiple_of(11) => _ = cx.world.scopes.pop().map(|scope| cx.end_scope(scope)),
        42..50 => cx.publish(Splash(victim, next)).unwrap(),
        50..54 => cx.publish(Rumour(listener.into(), next)).unwrap(),
        _ => {}
    }
}

fn react_to_slice<A: 'static>(cx: &mut Context<'_, World, A>, name: &'static str, all: &[Splash]) {
    (cx.world.trace).push(("slice", all.len() as u32, cx.origin()));
    all.iter().for_each(|splash| react(cx, name, splash.1));
}

fn set_up(kernel: &mut Kernel<World>) -> World {
    let mut world = World {
        objects: Vec::from_iter((0..OBJECTS).map(|_| kernel.create_object().unwrap())),
        ..World::default()
    };
    kernel.leave_world_out();
    kernel.on(|cx, word: &Word| react(cx, "word", word.1));
    kernel.on(|cx, echo: &Echo| {
        cx.world.trace.push(("echo", echo.0, cx.origin()));
        if cx.origin() != Origin::Local {
            cx.send(Receiver::Everyone, *echo).unwrap();
        }
    });
    kernel.on(|cx, word: &Word| {
        if cx.origin() != Origin::Local && word.1.is_multiple_of(7) {
            cx.send(Receiver::Everyone, word.clone()).unwrap();
        }
        cx.world.trace.push(("relay", word.1, cx.origin()));
    });
    (kernel.on_topics(Topics::name("path.word"), |cx, _| {
        cx.world.trace.push(("watcher", 0, cx.origin()));
    }))
    .unwrap();
    kernel.on_batch(|cx, all: &[Splash]| react_to_slice(cx, "splashes", all));
    let listener = kernel.on(|cx, splash: &Splash| react(cx, "splash", splash.1));
    world.removable.push(listener);
    kernel.on(|cx, rumour: &Rumour| react(cx, "rumour", rumour.1));
    (kernel.on_topics(Topics::name("path.rumour"), |cx, _| {
        cx.world.trace.push(("watcher", 1, cx.origin()));
    }))
    .unwrap();
    // So that a blow is heard, whether or not a path adds more listeners.
    kernel.on(|_, _: &Blow| {});
    for name in ["a", "bb"] {
        let listener = kernel.on(move |cx, blow: &Blow| react(cx, name, blow.roll));
        world.removable.push(listener);
    }
    for name in ["map", "the_mod"] {
        let scope = kernel.open_scope::<Game>(name).unwrap();
        let mut within = kernel.within(scope).unwrap();
        within.on(move |cx, blow: &Blow| react(cx, name, blow.roll));
        if world.scopes.is_empty() {
            within.on(|cx, nudge: &Nudge| react(cx, "nudge", nudge.0));
            within.on_batch(|cx, all: &[Splash]| react_to_slice(cx, "splashes in the map", all));
        }
        world.scopes.push(scope);
    }
    world
}

/// A few events of one type, each from a side of its own.
fn add_run(rng: &mut Rng, objects: &[ObjectId], inputs: &mut Inputs) {
    let (kind, longest) = (rng.below(6), [1, 3, 60][rng.below(3) as usize]);
    let share_received = [0.0, 0.1, 0.7][rng.below(3) as usize];
    for _ in 0..=rng.below(longest) {
        let sides = [Side::Server, ClientId(rng.below(3).into()).into()];
        let side = (rng.chance(share_received)).then(|| sides[rng.below(2) as usize]);
        let (victim, roll) = (objects[rng.below(OBJECTS) as usize], rng.below(1 << 20));
        match kind {
            0 => inputs.add(
                side,
                Blow {
                    number: 1,
                    victim,
                    roll,
                },
            ),
            1 => inputs.add(side, Word("hello".into(), roll)),
            2 => inputs.add(side, Echo(roll)),
            3 => inputs.add(side, Nudge(roll)),
            4 => inputs.add(side, Splash(victim, roll)),
            _ => inputs.add(side, Rumour("they say".into(), roll)),
        }
    }
}

fn play(seed: u64, budget: u32, path: Path) -> (Vec<(&'static str, u32, Origin)>, Counts) {
    let mut kernel = Kernel::<World>::builder()
        .cascade_budget(budget)
        .build()
        .unwrap();
    let (mut world, mut rng) = (set_up(&mut kernel), Rng::new(seed));
    let mut inputs = Inputs {
        path,
        lane: kernel.lane("lane").unwrap(),
        sender: kernel.lanes().open_sender("sender", 2).unwrap(),
        catalogue: kernel.catalogue().clone(),
        kernel,
    };
    let kernel = &mut inputs.kernel;
    let _bridge = (path == Path::Bridged).then(|| kernel.open_bridge("far").unwrap());
    let folder = tempfile::tempdir().unwrap();
    let journal = folder.path().join("journal");
    match path {
        Path::Batches | Path::Streaks | Path::Sender | Path::ByName => {}
        Path::Bridged | Path::Published => {}
        Path::LongChains | Path::VeryLongChains => {
            for nth in 0..if path == Path::VeryLongChains {
                140
            } else {
                37
            } {
                let priority = Priority(nth % 2);
                kernel.on_with_priority(priority, |_, _: &Blow| {});
                kernel.on_with_priority(priority, |_, _: &Word| {});
            }
        }
        Path::Fetching => kernel.add_record_array(|world| &world.objects).unwrap(),
        Path::RecordedBatches | Path::RecordedStreaks => {
            (kernel.record(&world, &journal, JournalConfig::default())).unwrap()
        }
        Path::Timed => kernel.observe(|mut observation| {
            observation.time_next_step();
            ControlFlow::Continue(())
        }),
    }
    step(kernel, &mut world);
    for _ in 0..STEPS {
        (0..8).for_each(|_| add_run(&mut rng, &world.objects, &mut inputs));
        assert_eq!(step(&mut inputs.kernel, &mut world).faults, []);
    }
    let kernel = &mut inputs.kernel;
    if kernel.is_recording() {
        kernel.stop_recording(&world).unwrap();
        let mut replay = Replay::open(&journal).unwrap();
        let mut later = replay.builder().build().unwrap();
        let mut again = set_up(&mut later);
        replay.run(&mut later, &mut again).unwrap();
        assert!(again.trace == world.trace, "the replay of seed {seed}");
    }
    (world.trace, kernel.stats().counts)
}

fn compare(budget: u32, paths: &[Path]) {
    let (mut all, mut slices) = (Counts::default(), 0);
    for seed in 0..30 {
        let (trace, counts) = play(seed, budget, Path::Timed);
        for &path in paths {
            let (other_trace, other_counts) = play(seed, budget, path);
            let same = trace
                .iter()
                .zip(&other_trace)
                .take_while(|(a, b)| a == b)
                .count();
            assert_eq!(
                trace.get(same),
                other_trace.get(same),
                "seed {seed}, {path:?}, call {same}"
            );
            // A bridge has counts of its own.
            if path != Path::Bridged {
                assert_eq!(counts, other_counts, "seed {seed}, {path:?}");
            }
        }
        all += counts;
        slices += trace.iter().filter(|call| call.0 == "slice").count();
    }
    assert!(all.events_skipped > 0 && all.events_unheard > 0, "{all:?}");
    assert!(slices > 300, "{slices}");
}

#[test]
fn every_path_calls_the_same_listeners_in_the_same_order() {
    use Path::*;
    let paths = [
        Batches,
        Streaks,
        Fetching,
        Sender,
        ByName,
        LongChains,
        VeryLongChains,
        RecordedBatches,
        RecordedStreaks,
        Bridged,
    ];
    // A small budget, so that cascades are cut off in mid-run.
    compare(9, &paths);
}

/// What the budget holds over comes before the host's events, and may hold those up, but never a lane's.
#[test]
fn with_budget_enough_the_hosts_own_events_are_heard_as_a_lanes_are() {
    compare(100_000, &[Path::Published]);
}

#[test]
fn a_panic_in_finding_the_records_changes_nothing() {
    let mut kernel = Kernel::<World>::builder().build().unwrap();
    let mut world = set_up(&mut kernel);
    (kernel.add_record_array(|world| &world.objects[1000..])).unwrap();
    let victim = world.objects[0];
    kernel
        .publish(Blow {
            number: 0,
            victim,
            roll: 1,
        })
        .unwrap();
    assert_eq!(step(&mut kernel, &mut world).faults, []);
    assert_eq!(world.trace[0], ("a", 1, Origin::Local));
}

#[test]
fn a_fifth_array_of_records_is_refused() {
    let mut kernel = Kernel::<Vec<u8>>::builder().build().unwrap();
    let outcomes = [(); 5].map(|()| kernel.add_record_array(|world| world).is_ok());
    assert_eq!(outcomes, [true, true, true, true, false]);
}
