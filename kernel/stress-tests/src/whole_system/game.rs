//! A game that does a little of everything, by its dice, and keeps its own books of what should be there.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tickwright::events::{ScopeNeeded, Trigger};
use tickwright::{
    Audience, Context, DirtyMask, EndedTimer, Event, Kernel, KernelBuilder, ObjectId, Origin,
    Outcome, Priority, Receiver, Reply, Rng, Scope, Sections, TimerConfig, TimerId, TimerKind,
};

pub const PRODUCERS: usize = 5;
pub const TIMER_CAP: u32 = 6;
pub const PLANTED: &str = "a planted panic";

pub enum Game {}

impl Audience for Game {
    const NAME: &str = "game";
}

#[derive(Event, Clone, Debug, Serialize, Deserialize)]
#[event(name = "test.line", audiences(Game), bridged, codec)]
pub struct Line(pub String);

/// From a worker, or from beyond the bridge.
#[derive(Event, Clone, Debug, Serialize, Deserialize)]
#[event(name = "test.figure", batched, bridged, codec)]
pub struct Figure(pub u32);

fn line(dice: u32) -> Line {
    Line(dice.to_string())
}

pub fn ms(milliseconds: u64) -> Duration {
    Duration::from_millis(milliseconds)
}

/// A producer's `number`th event. Its text is there to be dropped.
#[derive(Event, Clone, Debug, Serialize, Deserialize)]
#[event(name = "test.input", codec)]
pub struct Input {
    pub producer: usize,
    pub number: u32,
    pub text: Arc<str>,
}

#[derive(Event, Clone, Serialize, Deserialize)]
#[event(name = "test.riddle", codec, reply = u32)]
pub struct Riddle(pub u32);

#[derive(Sections, Default)]
pub struct World {
    /// Changes with everything that happens, and with the order of it.
    pub digest: u64,
    pub objects: Vec<ObjectId>,
    pub timers: Vec<TimerId>,
    pub requests_open: usize,
    #[section(skip)]
    pub audit: Audit,
}

/// What no load takes back.
#[derive(Default)]
pub struct Audit {
    pub inputs: [u32; PRODUCERS],
    pub panics: u64,
    /// Those that were marked in this step.
    pub marked: BTreeSet<ObjectId>,
    pub seen: BTreeSet<&'static str>,
}

impl World {
    fn note(&mut self, what: &'static str, number: u64) {
        self.digest = Rng::new(self.digest).fork(number).next_u64();
        self.audit.seen.insert(what);
    }

    /// Without the panic hook, which would print each.
    fn panic_sometimes(&mut self) {
        if self.digest.is_multiple_of(41) {
            self.audit.panics += 1;
            self.note("panic", 0);
            std::panic::resume_unwind(Box::new(PLANTED));
        }
    }
}

fn open_map(cx: &mut Context<'_, World>) -> Scope<Game> {
    let map = cx.open_scope::<Game>("map").unwrap();
    cx.within(map).unwrap().on(move |cx, line: &Line| {
        assert!(cx.is_open(map), "a listener outlived its scope");
        cx.world.note("scoped event", line.0.len() as u64);
        cx.world.panic_sometimes();
    });
    map
}

fn act(cx: &mut Context<'_, World>, kind: TimerKind<ObjectId>) {
    let dice = cx.rng().below(u32::MAX) ^ cx.world.digest as u32;
    let pick = |len: usize| (dice as usize / 16).checked_rem(len);
    let object = pick(cx.world.objects.len()).map(|place| (place, cx.world.objects[place]));
    let timer = pick(cx.world.timers.len()).map(|place| cx.world.timers[place]);
    let (delay, payload) = (ms(u64::from(dice / 16 % 700)), object.unwrap_or_default().1);
    let map = cx.find_scope::<Game>("map").unwrap_or_else(|| open_map(cx));
    let mut made = None;
    match (dice % 16, object) {
        (0..3, _) => made = cx.schedule(kind, delay, payload).ok(),
        (3, _) => {
            made = cx
                .within(map)
                .ok()
                .and_then(|mut cx| cx.schedule_repeating(kind, delay, ms(90), payload).ok())
        }
        (4, _) => _ = timer.map(|timer| cx.cancel(timer)),
        (5, _) => _ = timer.map(|timer| cx.reschedule(timer, delay)),
        (6 | 7, _) => {
            _ = cx
                .create_object()
                .map(|object| cx.world.objects.push(object))
        }
        (8, Some((place, object))) => {
            assert!(cx.destroy_object(object) && cx.world.objects.swap_remove(place) == object)
        }
        (9, Some((_, object))) => {
            cx.mark_dirty(object, DirtyMask(1));
            cx.world.audit.marked.insert(object);
        }
        (10, _) => {
            let oracle = cx.find_worker("oracle").unwrap();
            cx.ask(oracle, Riddle(dice), delay).unwrap();
            cx.world.requests_open += 1;
        }
        (11, _) => _ = cx.within(map).map(|mut cx| cx.publish(line(dice))),
        (12, _) => cx.publish(line(dice)).unwrap(),
        (13, _) => cx.send(Receiver::Everyone, line(dice)).unwrap(),
        (14, _) => cx.publish(Trigger::new("spell")).unwrap(),
        (15, _) if dice.is_multiple_of(7) => _ = cx.end_scope(map),
        _ => {}
    }
    cx.world.timers.extend(made);
}

pub fn builder(seed: u64) -> KernelBuilder<World> {
    Kernel::builder()
        .fault_policy(tickwright::FaultPolicy::Continue)
        .seed(seed)
        .timer_cap(TIMER_CAP)
        .cascade_budget(64)
        .max_objects(200)
}

pub fn install(builder: KernelBuilder<World>) -> Kernel<World> {
    let mut kernel = builder.build().unwrap();
    kernel.add_sections().unwrap();
    let config = TimerConfig::new("effect")
        .persistent()
        .objects(|&object: &ObjectId| [object]);
    let config = config.cleanup(|cx: &mut Context<World>, ended: EndedTimer<ObjectId>| {
        let place = cx.world.timers.iter().position(|&timer| timer == ended.id);
        cx.world
            .timers
            .swap_remove(place.expect("each timer ends once"));
        cx.world.note("cleanup", ended.reason as u64);
    });
    let kind = kernel.add_timer_kind(config, |cx, timer| {
        assert!(
            timer.due <= timer.now
                && (*timer.payload == ObjectId::NULL || cx.is_alive(*timer.payload))
        );
        cx.world
            .note("expiry", timer.now.since(timer.due).as_nanos() as u64);
        cx.world.panic_sometimes();
    });
    let kind = kind.unwrap();
    kernel.on_with_priority(Priority(1), |cx, input: &Input| {
        let next = &mut cx.world.audit.inputs[input.producer];
        assert_eq!(
            std::mem::replace(next, input.number + 1),
            input.number,
            "an event is lost, repeated or out of order"
        );
    });
    kernel.on(move |cx, input: &Input| {
        cx.world.note("input", input.number.into());
        cx.world.panic_sometimes();
        act(cx, kind);
    });
    kernel.on_batch(|cx, results: &[Figure]| {
        let what = if cx.origin() == Origin::Local {
            "result"
        } else {
            "bridged"
        };
        results
            .iter()
            .for_each(|result| cx.world.note(what, result.0.into()))
    });
    kernel.on(|cx, reply: &Reply<Riddle>| {
        cx.world.requests_open -= 1;
        assert!(reply.outcome.is_err() || reply.outcome == Ok(!reply.request.0));
        cx.world.note(
            if reply.outcome.is_ok() {
                "answer"
            } else {
                "timeout"
            },
            0,
        );
    });
    kernel.on(|cx, _: &ScopeNeeded| _ = open_map(cx));
    kernel.add_module("fate", move |cx| act(cx, kind)).unwrap();
    for name in ["first", "edited"] {
        let handler = move |cx: &mut Context<World>, _: &tickwright::Call| {
            cx.world.note(name, name.len() as u64);
            cx.world.panic_sometimes();
            Outcome::SUCCESS
        };
        kernel.add_handler_fn(name, handler).unwrap();
    }
    kernel
}
