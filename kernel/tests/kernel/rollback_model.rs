//! A kernel that takes checkpoints, beside one that takes whole snapshots, through random steps and rollbacks.

use std::alloc::Layout;
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use serde::{Deserialize, Serialize};
use tickwright::__private::tests::check_invariants;
use tickwright::events::{Restored, ScopeNeeded};
use tickwright::{
    Call, ClockId, Context, DirtyMask, Expiries, Expiry, Handler, Kernel, Lifecycle, ObjectId,
    Outcome, RawEventConfig, RawEventType, Rng, ScopeConfig, Sections, Subscription, Table, Ticks,
    TimerConfig, TimerId, TimerKind, Tracked,
};

use crate::handling::{count, singleton};
use crate::stateful::{self, Rig, Worker};
use crate::support::{Game, Hit, Number, Typed, ms};
use crate::tracked::Body;

trait Player {
    type World: 'static;

    fn parts(&mut self) -> (&mut Kernel<Self::World>, &mut Self::World);

    /// Does something between two steps.
    fn meddle(&mut self, dice: u32);
}

fn compare<P: Player>(seed: u64, actions: u32, mut players: [P; 2]) {
    let (mut rng, mut kept, mut rollbacks) = (Rng::new(seed), Vec::new(), 0);
    // In some runs the hash starts late, so that a rollback goes back to before it.
    let hashes_from = rng.below(actions / 4) * rng.below(2);
    for action in 0..actions {
        let (choice, dice) = (rng.below(10), rng.below(u32::MAX));
        if choice < 2 {
            players.iter_mut().for_each(|player| player.meddle(dice));
        }
        let [(ours, world), (model, models_world)] = players.each_mut().map(P::parts);
        match choice {
            2..6 => {
                let elapsed = if dice % 8 == 0 {
                    ms(250)
                } else {
                    ours.period()
                };
                let [report, expected] =
                    [ours.step(world, elapsed), model.step(models_world, elapsed)];
                assert_eq!((report.faults, report.halted), (expected.faults, false));
                assert_eq!(report.counts.timers_expired, expected.counts.timers_expired);
            }
            6..9 => kept.push((
                ours.checkpoint(world).unwrap(),
                model.snapshot(models_world).unwrap(),
            )),
            9 => {
                kept.retain(|(checkpoint, _)| {
                    ours.tick().0 - checkpoint.tick().0 <= MAX_STEPS.0 / 2
                });
                kept.truncate(kept.len().saturating_sub(dice as usize % 6).max(1));
                if let Some((checkpoint, snapshot)) = kept.last() {
                    ours.roll_back(world, *checkpoint).unwrap();
                    model.restore(models_world, snapshot).unwrap();
                    rollbacks += 1;
                    check_invariants(ours);
                }
            }
            _ => {}
        }
        kept.retain(|(checkpoint, _)| ours.tick().0 - checkpoint.tick().0 <= MAX_STEPS.0);
        if choice == 9 || dice % 4 == 0 {
            let place = format!("seed {seed}, action {action}");
            let none = Vec::<String>::new();
            let [own, expected] =
                [ours.state_hash(world), model.state_hash(models_world)].map(Result::unwrap);
            assert_eq!(own.differences(&expected), none, "{place}");
            if action >= hashes_from {
                let afresh = model.running_hash_afresh(models_world).unwrap();
                assert_eq!(
                    ours.running_hash(world).unwrap().differences(&afresh),
                    none,
                    "{place}"
                );
            }
        }
    }
    assert!(rollbacks > actions / 40);
}

const MAX_STEPS: Ticks = Ticks(12);

impl Player for Rig {
    type World = stateful::World;

    fn parts(&mut self) -> (&mut Kernel<Self::World>, &mut Self::World) {
        (&mut self.kernel, &mut self.world)
    }

    fn meddle(&mut self, dice: u32) {
        Rig::meddle(self, dice);
    }
}

#[test]
fn a_game_with_scopes_parking_cleanups_requests_variables_and_a_worker_rolls_back_as_by_snapshots()
{
    for seed in 0..24 {
        let worker = if seed % 2 == 0 {
            Worker::None
        } else {
            Worker::Lockstep
        };
        let rig = || {
            stateful::rig(
                stateful::builder().seed(seed).max_history_steps(MAX_STEPS),
                worker,
            )
        };
        compare(seed, 600, [rig(), rig()]);
    }
}

#[derive(Sections, Default)]
struct Crowd {
    bodies: Tracked<Body>,
    names: Tracked<String>,
    objects: Vec<ObjectId>,
    timers: Vec<TimerId>,
    tally: u32,
    charms: Vec<Charm>,
    /// It is neither `Copy` nor a `Vec`, so it is encoded.
    scores: BTreeMap<u32, String>,
    #[section(skip)]
    own_format: u8,
    #[section(skip)]
    own_layout: BTreeMap<ObjectId, u32>,
}

impl Crowd {
    /// So that the order of things shows.
    fn note(&mut self, number: u32) {
        self.tally = self.tally.wrapping_mul(31).wrapping_add(number);
    }
}

/// A listener that a step has added.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Charm(u32, #[serde(skip)] Option<Subscription>);

/// All that a kernel has ever added.
type Charms = Arc<Mutex<Vec<Subscription>>>;

fn charm(cx: &mut Context<'_, Crowd>, number: u32, all: &Charms) {
    let listener = cx.on(move |cx, _: &Number| cx.world.note(number));
    cx.world.charms.push(Charm(number, Some(listener)));
    all.lock().unwrap().push(listener);
}

/// A restore leaves the listeners alone, so the model puts them right itself.
fn renew_charms(cx: &mut Context<'_, Crowd>, all: &Charms) {
    let former = std::mem::take(&mut *all.lock().unwrap());
    former.into_iter().for_each(|listener| _ = cx.off(listener));
    for Charm(number, _) in std::mem::take(&mut cx.world.charms) {
        charm(cx, number, all);
    }
}

type Kinds = [TimerKind<ObjectId>; 2];

struct Crowded(Kernel<Crowd>, Crowd, RawEventType);

/// Puts its count of runs and the registry's loot into the world.
struct Tally;

impl Handler<Crowd> for Tally {
    type State = u32;

    fn run(&self, runs: &mut u32, cx: &mut Context<'_, Crowd>, _: &Call<'_>) -> Outcome {
        *runs += 1;
        let loot = cx.registry().get::<u32>("loot").map_or(0, |loot| *loot);
        cx.world.note(*runs + loot);
        Outcome::SUCCESS
    }
}

const TAGS: [&str; 4] = ["tally", "cached_1", "cached_2", "cached_3"];
const SCOPES: [&str; 3] = ["north", "south", "cellar"];

fn pick<T: Copy + Default>(items: &[T], rng: &mut Rng) -> T {
    items
        .get(rng.below(items.len() as u32) as usize)
        .copied()
        .unwrap_or_default()
}

fn act(cx: &mut Context<'_, Crowd>, kinds: Kinds) {
    let mut rng = Rng::new(cx.rng().next_u64());
    let (object, timer) = (
        pick(&cx.world.objects, &mut rng),
        pick(&cx.world.timers, &mut rng),
    );
    let kind = kinds[rng.below(2) as usize];
    // From the near timers to the wheel's third level.
    let delay = ms(u64::from(rng.below(2000) << (4 * rng.below(3))) / 4);
    let name = SCOPES[rng.below(3) as usize];
    let scope = cx.find_scope::<Game>(name);
    match rng.below(100) {
        0..30 => cx
            .schedule(kind, delay, object)
            .into_iter()
            .for_each(|it| cx.world.timers.push(it)),
        30..33 => drop(cx.schedule_repeating(kind, delay, ms(40), object)),
        33..40 => drop(scope.map(|scope| cx.within(scope).unwrap().schedule(kind, delay, object))),
        40..45 => drop(cx.cancel(timer)),
        45..55 => drop(cx.reschedule(timer, delay)),
        55..65 => {
            let object = cx.create_object().unwrap();
            cx.world.objects.push(object);
            cx.world.bodies.insert(object, Body::default());
            cx.world.own_layout.insert(object, 0);
        }
        65..70 => {
            cx.destroy_object(object);
            cx.world.own_layout.remove(&object);
        }
        70..72 => drop(cx.cancel_for_object(object)),
        72..80 => drop(cx.world.names.insert(object, rng.next_u64().to_string())),
        80..84 => drop(cx.world.names.remove(object)),
        84 => match scope {
            Some(scope) if rng.chance(0.5) => drop(cx.within(scope).unwrap().begin()),
            Some(scope) => drop(cx.end_scope(scope)),
            None => drop(cx.open_scope::<Game>(ScopeConfig::new(name).loading())),
        },
        85..88 => drop(cx.tag(pick(&TAGS, &mut rng)).map(|tag| cx.execute(tag))),
        88 => cx.publish(Number(rng.below(2))).unwrap(),
        89 => drop(cx.world.scores.insert(rng.below(4), name.into())),
        90 => cx.world.own_format = cx.world.own_format.wrapping_add(1),
        _ => touch(cx, object),
    }
}

fn touch(cx: &mut Context<'_, Crowd>, object: ObjectId) {
    let dice = cx.rng().below(1000);
    cx.world
        .bodies
        .get_mut(object)
        .into_iter()
        .for_each(|body| body.place += dice);
    cx.world
        .own_layout
        .get_mut(&object)
        .into_iter()
        .for_each(|record| *record += dice);
    cx.mark_dirty(object, DirtyMask(8));
}

fn crowded(seed: u64, is_the_model: bool) -> Crowded {
    let builder = Kernel::builder()
        .seed(seed)
        .timer_cap(40)
        .max_history_steps(MAX_STEPS);
    let mut kernel = builder.build().unwrap();
    kernel.add_sections().unwrap();
    kernel.add_handler("count", |_| Ok(Tally)).unwrap();
    kernel.add_row(singleton("tally", "")).unwrap();
    let cached = TAGS[1..]
        .iter()
        .map(|tag| count(tag, "").lifecycle(Lifecycle::Cached));
    kernel.add_table(&Table::new("cached", cached)).unwrap();
    let mut settings = kernel.handlers().settings().clone();
    settings.cache_size = 2;
    kernel.set_handler_settings(settings).unwrap();
    let store = |world: &Crowd, bytes: &mut Vec<u8>| {
        bytes.push(world.own_format);
        Ok(())
    };
    let read = |bytes: Option<&[u8]>| {
        let byte = bytes.unwrap()[0];
        Ok(move |world: &mut Crowd| world.own_format = byte)
    };
    kernel.add_raw_section("own_format", store, read).unwrap();
    kernel.add_data("loot", "", 1_u32).unwrap();
    let write = |world: &mut Crowd, object, record| match record {
        Some(record) => drop(world.own_layout.insert(object, record)),
        None => drop(world.own_layout.remove(&object)),
    };
    (kernel.add_records(
        "own_layout",
        |world, object| world.own_layout.get(&object).copied(),
        write,
    ))
    .unwrap();
    let config = TimerConfig::new("each")
        .persistent()
        .objects(|&object| [object]);
    let each = kernel.add_timer_kind(config, |cx, timer: Expiry<ObjectId>| {
        touch(cx, *timer.payload)
    });
    let config = TimerConfig::new("batched")
        .persistent()
        .clock(ClockId::GAME);
    let batched = kernel.add_batched_timer_kind(config, |cx, all: Expiries<ObjectId>| {
        all.timers.iter().for_each(|timer| touch(cx, timer.payload))
    });
    let kinds = [each.unwrap(), batched.unwrap()];
    kernel.on(move |cx, &Typed(count): &Typed| (0..count).for_each(|_| act(cx, kinds)));
    kernel.on(|cx, needed: &ScopeNeeded| _ = cx.open_scope::<Game>(&*needed.path).unwrap());
    kernel
        .add_module("fate", move |cx| (0..20).for_each(|_| act(cx, kinds)))
        .unwrap();
    let raw = add_listeners(&mut kernel, is_the_model);
    Crowded(kernel, Crowd::default(), raw)
}

fn add_listeners(kernel: &mut Kernel<Crowd>, is_the_model: bool) -> RawEventType {
    let all = Charms::default();
    if is_the_model {
        let all = all.clone();
        kernel.on(move |cx, _: &Restored| renew_charms(cx, &all));
    }
    kernel.on(move |cx, &Number(adds)| {
        let dice = cx.rng().below(1000);
        if adds == 1 {
            charm(cx, dice, &all);
        } else if let Some(nth) = (dice as usize).checked_rem(cx.world.charms.len()) {
            let Charm(_, listener) = cx.world.charms.remove(nth);
            assert!(cx.off(listener.unwrap()));
        }
    });
    kernel.on(|cx, &Hit(object, _)| touch(cx, object));
    let raw = kernel
        .register_raw(RawEventConfig::new("test.raw", Layout::new::<u8>()))
        .unwrap();
    (kernel.on_raw(raw, |cx, bytes| cx.world.note(bytes[0].into()))).unwrap();
    raw
}

impl Player for Crowded {
    type World = Crowd;

    fn parts(&mut self) -> (&mut Kernel<Crowd>, &mut Crowd) {
        (&mut self.0, &mut self.1)
    }

    fn meddle(&mut self, dice: u32) {
        let (Self(kernel, world, raw), mut rng) = (self, Rng::new(dice.into()));
        let object = pick(&world.objects, &mut rng);
        match rng.below(16) {
            // Enough for new pages of timers.
            0 => kernel.publish(Typed(1500)).unwrap(),
            1 => kernel.skip(ClockId::GAME, ms(70_000)).unwrap(),
            2 => drop(
                kernel
                    .destroy_object(world, object)
                    .then(|| world.own_layout.remove(&object)),
            ),
            3 => drop(kernel.add_clock(&format!("clock_{}", dice % 3))),
            4 => drop(
                kernel
                    .add_timer_kind("late", |_, _: Expiry<()>| {})
                    .map(|it| kernel.schedule(it, Ticks(9), ())),
            ),
            5 => drop(kernel.set_data("loot", "", dice % 100).unwrap()),
            6 => kernel
                .set_row_enabled("tally", !dice.is_multiple_of(3))
                .unwrap(),
            7 => kernel.publish_raw(*raw, &[dice as u8]).unwrap(),
            8 => kernel.publish(Hit(object, 0)).unwrap(),
            // The instance that it covers lies dormant meanwhile.
            9 => drop(kernel.add_table(&Table::new("mod", [singleton("tally", "modded")]))),
            10 => drop(kernel.remove_table("mod")),
            _ => world
                .bodies
                .get_mut(object)
                .into_iter()
                .for_each(|body| body.health += 1),
        }
    }
}

#[test]
fn a_game_with_columns_records_handlers_listeners_and_thousands_of_timers_rolls_back_as_by_snapshots()
 {
    for seed in 0..8 {
        compare(seed, 500, [crowded(seed, false), crowded(seed, true)]);
    }
}
