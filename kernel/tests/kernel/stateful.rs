//! A small game that uses every part of the state, for the tests of saves and journals.
//!
//! The committed fixtures were made with it, so what it does must not change.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use tickwright::events::{Restored, ScopeNeeded};
use tickwright::{
    ClientId, ClockId, Context, CvarConfig, EndedTimer, Event, Job, Kernel, KernelBuilder,
    ObjectId, Origin, Question, Received, Reply, Scope, Sections, Speed, Ticks, TimeAway,
    TimerConfig, TimerId, TimerKind, WorkerConfig,
};

use crate::support::{Game, Line, Typed, line, ms};

#[derive(Sections, Default, Debug, PartialEq)]
pub struct World {
    /// Changes with everything that happens, and with the order of it.
    pub digest: u64,
    pub objects: Vec<ObjectId>,
    pub timers: Vec<TimerId>,
    #[section(skip)]
    pub restores: u32,
}

impl World {
    fn note(&mut self, number: u64) {
        self.digest = tickwright::Rng::new(self.digest).fork(number).next_u64();
    }
}

#[derive(Event, Clone, Serialize, Deserialize)]
#[event(name = "test.question", codec, reply = String)]
pub struct Riddle(pub u32);

#[derive(Event, Clone, Serialize, Deserialize)]
#[event(name = "test.hint", codec)]
pub struct Hint(pub u32);

pub type Payload = (ObjectId, String);

pub struct Rig {
    pub kernel: Kernel<World>,
    pub world: World,
    pub kind: TimerKind<Payload>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Worker {
    None,
    Lockstep,
    Free,
}

fn open_map(cx: &mut Context<'_, World>) -> Scope<Game> {
    let map = cx.open_scope::<Game>("map").unwrap();
    cx.within(map)
        .unwrap()
        .on(|cx, line: &Line| cx.world.note(line.0.len() as u64 + 1));
    map
}

fn act(cx: &mut Context<'_, World>, kind: TimerKind<Payload>, dice: u32) {
    let pick = |len: usize| (dice as usize / 16).checked_rem(len);
    let (object, timer) = (
        pick(cx.world.objects.len()).map(|n| cx.world.objects[n]),
        pick(cx.world.timers.len()).map(|n| cx.world.timers[n]),
    );
    let (delay, payload) = (
        ms(u64::from(dice / 16 % 900)),
        (object.unwrap_or_default(), dice.to_string()),
    );
    let map = cx.find_scope::<Game>("map").unwrap_or_else(|| open_map(cx));
    let made = match dice % 16 {
        0..3 => cx.schedule(kind, delay, payload).ok(),
        3 => cx
            .within(map)
            .unwrap()
            .schedule_coalescing(kind, delay, ms(200), payload)
            .ok(),
        other => {
            match other {
                4 => drop(
                    cx.create_object()
                        .map(|object| cx.world.objects.push(object)),
                ),
                5 => drop(object.map(|object| cx.destroy_object(object))),
                6 => drop(timer.map(|timer| cx.cancel(timer))),
                7 => drop(timer.map(|timer| cx.reschedule(timer, delay))),
                8 => drop(
                    cx.find_worker("oracle")
                        .map(|oracle| cx.ask(oracle, Riddle(dice), delay).unwrap()),
                ),
                9 => drop(
                    cx.find_worker("oracle")
                        .map(|oracle| cx.tell(oracle, Hint(dice)).is_ok()),
                ),
                10 if cx.is_held(ClockId::GAME) => cx.release(ClockId::GAME, "combat").unwrap(),
                10 if dice.is_multiple_of(5) => cx.hold(ClockId::GAME, "combat").unwrap(),
                11 => cx.set_cvar_text("luck", &(dice % 100).to_string()).unwrap(),
                12 => (0..12).for_each(|_| cx.within(map).unwrap().publish(line(dice)).unwrap()),
                13 if cx.has_parked_timers("map") => drop(
                    cx.within(map)
                        .unwrap()
                        .restore_timers("map", TimeAway::Counted),
                ),
                13 => drop((
                    cx.within(map).unwrap().park_timers("map"),
                    cx.end_scope(map),
                )),
                _ => cx
                    .set_speed(ClockId::GAME, Speed::ratio(1 + dice % 11, 3).unwrap())
                    .unwrap(),
            }
            None
        }
    };
    cx.world.timers.extend(made);
}

fn think(job: &mut Job, digest: &u64) {
    job.receive(|job, riddle: Question<Riddle>| {
        job.emit(riddle.answer(riddle.request.0.to_string()))
    });
    job.receive(|job, hint: Hint| job.emit(Received::from(ClientId(hint.0.into()), line(hint.0))));
    let dice = job.rng().next_u64() ^ digest;
    job.emit(Typed(dice as u32));
}

pub fn builder() -> KernelBuilder<World> {
    Kernel::builder()
        .timer_cap(3)
        .cascade_budget(8)
        .max_objects(1000)
}

pub fn rig(builder: KernelBuilder<World>, worker: Worker) -> Rig {
    let mut kernel = builder.build().unwrap();
    kernel.add_sections().unwrap();
    kernel.register::<Hint>().unwrap();
    let luck = kernel.add_cvar(CvarConfig::new("luck", 1_u32)).unwrap();
    let config = (TimerConfig::new("effect").clock(ClockId::GAME).persistent())
        .objects(|payload: &Payload| [payload.0])
        .cleanup(|cx: &mut Context<World>, ended: EndedTimer<Payload>| {
            cx.world.note(ended.reason as u64)
        });
    let kind = kernel.add_timer_kind(config, move |cx, timer| {
        let lateness: Duration = timer.now.since(timer.due);
        cx.world.note(
            lateness.as_nanos() as u64
                + timer.payload.1.len() as u64
                + timer.missed
                + u64::from(luck.get()),
        );
    });
    let kind = kind.unwrap();
    kernel.on(move |cx, typed: &Typed| {
        let oracle = cx
            .find_worker("oracle")
            .and_then(|oracle| cx.view_tick(oracle));
        let dice = cx.rng().below(u32::MAX) ^ typed.0;
        cx.world.note(oracle.unwrap_or_default().0);
        act(cx, kind, dice);
    });
    kernel.on(|cx, line: &Line| {
        cx.world
            .note(line.0.len() as u64 + u64::from(cx.origin() == Origin::Local))
    });
    kernel.on(|cx, reply: &Reply<Riddle>| {
        cx.world.note(
            reply
                .outcome
                .as_ref()
                .map_or(0, |answer| answer.len() as u64),
        )
    });
    kernel.on(|cx, _: &ScopeNeeded| _ = open_map(cx));
    kernel.on(|cx, _: &Restored| cx.world.restores += 1);
    let module = move |cx: &mut Context<World>| {
        let dice = cx.rng().below(u32::MAX);
        act(cx, kind, dice);
    };
    kernel.add_module("fate", module).unwrap();
    if worker != Worker::None {
        let views = kernel
            .add_views(1, |world, digest: &mut u64, _| *digest = world.digest)
            .unwrap();
        let config = WorkerConfig::new("oracle")
            .lockstep(worker == Worker::Lockstep)
            .lane_capacity_bytes(128);
        kernel.spawn_worker(config, &views, think).unwrap();
    }
    Rig {
        kernel,
        world: World::default(),
        kind,
    }
}

impl Rig {
    pub fn run(&mut self, steps: u64) {
        for _ in 0..steps {
            assert_eq!(
                self.kernel
                    .step(&mut self.world, self.kernel.period())
                    .faults,
                []
            );
        }
    }

    pub fn hash(&mut self) -> String {
        self.kernel.state_hash(&self.world).unwrap().to_string()
    }

    /// Some of what a host does between two steps.
    pub fn meddle(&mut self, dice: u32) {
        let (kernel, last) = (
            &mut self.kernel,
            self.world.timers.last().copied().unwrap_or_default(),
        );
        match dice % 24 {
            0 => kernel.publish(Typed(dice)).unwrap(),
            1 => kernel
                .send(tickwright::Receiver::Everyone, line(dice))
                .unwrap(),
            2 => drop(kernel.schedule(self.kind, Ticks(3), (ObjectId::NULL, "host".into()))),
            3 => drop(kernel.cancel(last)),
            4 => drop(kernel.reschedule(last, Ticks(0))),
            5 => drop(kernel.create_object().map(|object| {
                dice.is_multiple_of(5) && kernel.destroy_object(&self.world, object)
            })),
            6 => drop(kernel.rng().next_u64()),
            7 => kernel.set_cvar_text("luck", "7").unwrap(),
            8 => kernel.skip(ClockId::GAME, ms(700)).unwrap(),
            9 => drop(
                kernel
                    .find_worker("oracle")
                    .map(|oracle| kernel.ask(oracle, Riddle(1), Ticks(9))),
            ),
            10 => drop(
                kernel
                    .find_scope::<Game>("map")
                    .map(|map| kernel.end_scope(&mut self.world, map)),
            ),
            11 => drop(kernel.find_scope::<Game>("map").map(|map| {
                kernel
                    .within(map)
                    .unwrap()
                    .schedule(self.kind, Ticks(2), Payload::default())
            })),
            12 => kernel.pause(),
            _ => kernel.resume(),
        }
    }
}
