//! Every public call that can change a kernel, made between two steps of a recording and then replayed.

use std::alloc::Layout;
use std::collections::BTreeSet;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::{fs, io};

use serde::{Deserialize, Serialize};
use tickwright::events::{Alert, ScopeNeeded};
use tickwright::ggrs::{GgrsRequest, InputStatus};
use tickwright::{
    BridgeEnd, BridgeId, Call, ClientId, ClockId, Context, Cvar, CvarConfig, DirtyMask, Event,
    Expiry, FaultPolicy, Handler, InScope, JournalConfig, JournalSeries, Kernel, KernelBuilder,
    Member, ObjectId, Outcome, Priority, RawEventConfig, RawEventType, Receiver, Replay, Reply,
    RequestId, Save, Scope, ScopeConfig, Sections, Snapshot, Speed, Subscription, Table, Ticks,
    Time, TimeAway, TimerConfig, TimerId, TimerKind, Topics, Views, WorkerConfig, WorkerId,
};

use crate::handling::{count, singleton};
use crate::journal::Shared;
use crate::journal_files::unpacked_len;
use crate::stateful::{Hint, Riddle};
use crate::support::*;

/// So many that a journal which holds them all is told by its size.
const CROWD: u32 = 2000;

#[derive(Default)]
struct World {
    digest: u64,
    spare: u64,
    column: tickwright::Tracked<u8>,
}

impl World {
    fn note(&mut self, what: impl std::fmt::Debug) {
        self.digest =
            xxhash_rust::xxh3::xxh3_64_with_seed(format!("{what:?}").as_bytes(), self.digest);
    }
}

impl Sections for World {
    fn add_to(kernel: &mut Kernel<Self>) -> Result<(), tickwright::Error> {
        kernel.add_section("derived", |world| &world.spare, |world| &mut world.spare)
    }
}

#[derive(Event, Clone, Serialize, Deserialize)]
#[event(name = "test.family", codec)]
struct Kin(#[event(member)] Member);

struct Duel;

impl tickwright::ggrs::Config for Duel {
    type Input = u8;
    type InputPredictor = tickwright::ggrs::PredictDefault;
    type State = tickwright::Checkpoint;
    type Address = ();
}

struct Counter;

impl Handler<World> for Counter {
    type State = u32;

    fn run(&self, runs: &mut u32, cx: &mut Context<'_, World>, _: &Call<'_>) -> Outcome {
        *runs += 1;
        cx.world.note(*runs);
        Outcome::SUCCESS
    }
}

struct Host {
    kernel: Kernel<World>,
    world: World,
    kind: TimerKind<ObjectId>,
    rare: TimerKind<ObjectId>,
    timer: TimerId,
    object: ObjectId,
    map: Scope<Game>,
    loading: Scope<Game>,
    luck: Cvar<u32>,
    raw: RawEventType,
    listener: Subscription,
    views: Views<()>,
    worker: WorkerId,
    request: RequestId,
    bridge: (BridgeId, BridgeEnd),
    earlier: (Save, Snapshot),
    folder: tempfile::TempDir,
}

fn hear<A, E: ?Sized>(
    word: &'static str,
) -> impl FnMut(&mut Context<'_, World, A>, &E) + use<A, E> {
    move |cx, _| cx.world.note(word)
}

/// Folds into the world what the hash leaves out, and has the events come that a new listener would hear.
fn look_around(cx: &mut Context<'_, World>, raw: RawEventType) {
    for tag in ["kept", "cached", "added"] {
        let tag = cx.tag(tag).unwrap();
        let status = cx.execute(tag).status();
        cx.world.note(status);
    }
    let loot = cx.registry().get::<u32>("loot");
    cx.world.note((
        cx.side(),
        loot,
        cx.find_worker("late"),
        cx.handlers().settings().cache_size,
    ));
    cx.publish(line("turn")).unwrap();
    cx.publish(Typed(0)).unwrap();
    cx.publish(Kin("kid".into())).unwrap();
    cx.publish_raw(raw, &[0]).unwrap();
}

impl Host {
    fn new(builder: KernelBuilder<World>) -> Self {
        let (mut kernel, mut world) = (builder.build().unwrap(), World::default());
        (kernel.add_section("digest", |world| &world.digest, |world| &mut world.digest)).unwrap();
        let [kind, rare] = ["common", "rare"].map(|name| {
            let config = TimerConfig::new(name).clock(ClockId::GAME).persistent();
            let expire = move |cx: &mut Context<'_, World>, timer: Expiry<ObjectId>| {
                cx.world.note((name, timer.due))
            };
            kernel
                .add_timer_kind(config.objects(|&owner| [owner]), expire)
                .unwrap()
        });
        let raw = kernel
            .register_raw(RawEventConfig::new("raw", Layout::new::<u8>()))
            .unwrap();
        kernel.on_raw(raw, hear("raw")).unwrap();
        let listener = kernel.on(hear::<_, Line>("line"));
        kernel.on(hear::<_, Typed>("typed"));
        kernel.on(hear::<_, Reply<Riddle>>("reply"));
        kernel.on(hear::<_, Alert>("alert"));
        kernel.register::<(Kin, Hint)>().unwrap();
        kernel.on(|cx, needed: &ScopeNeeded| {
            let config = match needed.path.split_once('/') {
                Some((parent, name)) => {
                    ScopeConfig::new(name).parent(cx.find_scope::<Game>(parent).unwrap())
                }
                None => ScopeConfig::new(&*needed.path),
            };
            cx.open_scope::<Game>(config).unwrap();
        });
        kernel
            .add_module("looking", move |cx| look_around(cx, raw))
            .unwrap();
        kernel.add_handler("count", |_| Ok(Counter)).unwrap();
        kernel
            .add_table(&Table::new("rows", [singleton("kept", "")]))
            .unwrap();
        kernel.add_row(count("cached", "")).unwrap();
        kernel.add_data_type::<u32>("number").unwrap();
        kernel.add_data("loot", "", 1_u32).unwrap();
        kernel.enable_console().unwrap();
        let luck = kernel.add_cvar(CvarConfig::new("luck", 1_u32)).unwrap();
        let views = kernel.add_views(3, |_, (): &mut (), _| {}).unwrap();
        let config = WorkerConfig::new("idle").lockstep(true);
        let worker = (kernel.spawn_worker(config, &views, |job, ()| {
            job.receive(|job, hint: Hint| job.emit(line(hint.0)))
        }))
        .unwrap();

        let object = kernel.create_object().unwrap();
        (0..CROWD).for_each(|_| _ = kernel.schedule(kind, Ticks(999), ObjectId::NULL).unwrap());
        let timer = kernel.schedule(rare, Ticks(4), object).unwrap();
        let map = kernel.open_scope::<Game>("map").unwrap();
        let loading = kernel
            .open_scope::<Game>(ScopeConfig::new("next").loading())
            .unwrap();
        for (scope, lot) in [(map, Some("left")), (map, None), (loading, None)] {
            let mut scope = kernel.within(scope).unwrap();
            scope.schedule(kind, Ticks(3), ObjectId::NULL).unwrap();
            lot.into_iter()
                .for_each(|name| _ = scope.park_timers(name).unwrap());
        }
        kernel.within(map).unwrap().on(hear::<_, Line>("map"));
        kernel.on(hear::<_, tickwright::PlayerInput<u8>>("input"));
        kernel.hold(ClockId::ANIMATION, "menu").unwrap();
        let earlier = (
            kernel.save(&world).unwrap(),
            kernel.snapshot(&world).unwrap(),
        );
        let request = kernel.ask(worker, Riddle(0), Ticks(4)).unwrap();
        let bridge = kernel.open_bridge("far").unwrap();
        step(&mut kernel, &mut world);
        let folder = tempfile::tempdir().unwrap();
        Self {
            kernel,
            world,
            kind,
            rare,
            timer,
            object,
            map,
            loading,
            luck,
            raw,
            listener,
            views,
            worker,
            request,
            bridge,
            earlier,
            folder,
        }
    }

    fn in_map(&mut self) -> InScope<'_, World, Game> {
        self.kernel.within(self.map).unwrap()
    }

    fn file(&self, name: &str, text: &str) -> PathBuf {
        let path = self.folder.path().join(name);
        fs::write(&path, text).unwrap();
        path
    }

    fn table(&self) -> PathBuf {
        self.file("more.csv", "tag,handler\nadded,count\n")
    }

    fn config(&self) -> PathBuf {
        self.file("game.toml", "luck = 9\n[handlers]\ncache_size = 7\n")
    }
}

fn stranger() -> Kernel<()> {
    Kernel::builder().identity(9).build().unwrap()
}

#[derive(Clone, Copy, PartialEq)]
enum Sort {
    /// It changes some of the state, and the journal holds that without all the timers.
    Small,
    /// The journal holds the whole state after it.
    Whole,
    /// It adds or removes code, so the replay's host does the same.
    Code,
    /// Both of the last two.
    Section,
}

type Case = (&'static str, Sort, fn(&mut Host));

macro_rules! cases {
    (|$h:ident| $($sort:ident $name:ident: $call:expr;)*) => {
        &[$((stringify!($name), Sort::$sort, |$h| _ = $call)),*]
    };
}

/// By the name of the method. Some have several.
const CASES: &[Case] = cases! { |h|
    Small publish: h.kernel.publish(Typed(1)).unwrap();
    Small publish: h.in_map().publish(line(1)).unwrap();
    Small publish_raw: h.kernel.publish_raw(h.raw, &[1]).unwrap();
    Small send: h.kernel.send(Receiver::Everyone, line(1)).unwrap();
    Small ask: h.kernel.ask(h.worker, Riddle(1), Ticks(2)).unwrap();
    Small cancel_request: assert!(h.kernel.cancel_request(h.request));
    Small tell: h.kernel.tell(h.worker, Hint(1)).unwrap();
    Small print: h.kernel.print("hello");

    Small create_object: h.kernel.create_object().unwrap();
    Small destroy_object: assert!(h.kernel.destroy_object(&h.world, h.object));
    Small mark_dirty: h.kernel.mark_dirty(h.object, DirtyMask(1));
    Small rng: h.kernel.rng().next_u64();
    Small set_side: h.kernel.set_side(ClientId(1));
    Small pause: h.kernel.pause();
    Small resume: (h.kernel.pause(), h.kernel.resume());

    Small schedule: h.kernel.schedule(h.kind, Ticks(1), h.object).unwrap();
    Small schedule: h.kernel.within(h.loading).unwrap().schedule(h.kind, Ticks(1), h.object).unwrap();
    Small schedule_repeating: h.kernel.schedule_repeating(h.kind, Ticks(0), ms(5), h.object).unwrap();
    Small schedule_coalescing: h.kernel.schedule_coalescing(h.kind, Ticks(0), ms(5), h.object).unwrap();
    Small reschedule: assert!(h.kernel.reschedule(h.timer, Ticks(0)));
    Small reschedule: (h.kernel.skip(ClockId::GAME, ms(9)), h.kernel.reschedule(h.timer, ms(30)), h.kernel.skip(ClockId::GAME, ms(9)));
    Small cancel: assert!(h.kernel.cancel(h.timer));
    Small cancel_kind: assert_eq!(h.kernel.cancel_kind(h.rare), 1);
    Small cancel_for_object: assert_eq!(h.kernel.cancel_for_object(h.object), 1);
    Small cancel_where: assert_eq!(h.kernel.cancel_where(h.rare, |_| true), 1);
    Small begin: assert!(h.kernel.within(h.loading).unwrap().begin());
    Small park_timers: assert_eq!(h.in_map().park_timers("away").unwrap(), 1);
    Small restore_timers: assert_eq!(h.in_map().restore_timers("left", TimeAway::Counted).unwrap(), 1);
    Small discard_parked_timers: assert_eq!(h.kernel.discard_parked_timers("left").unwrap(), 1);
    Small set_speed: h.kernel.set_speed(ClockId::GAME, Speed::times(3)).unwrap();
    Small hold: h.kernel.hold(ClockId::GAME, "menu").unwrap();
    Small release: h.kernel.release(ClockId::ANIMATION, "menu").unwrap();
    Small skip: h.kernel.skip(ClockId::GAME, ms(50)).unwrap();
    Small add_clock: h.kernel.add_clock("calendar").and_then(|clock| h.kernel.skip(clock, ms(1))).unwrap();
    Small run_until: h.kernel.run_until(&mut h.world, ClockId::REAL, Time::on_day(0, ms(60)), 2).unwrap();

    Small within: h.in_map();
    Whole open_scope: h.kernel.open_scope::<Game>("other").unwrap();
    Whole open_child: h.in_map().open_child("room").unwrap();
    Whole end_scope: assert!(h.kernel.end_scope(&mut h.world, h.map));
    Whole end_scope: (h.kernel.end_scope(&mut h.world, h.map), h.kernel.open_scope::<Game>("map").unwrap());
    Code on_end: h.in_map().on_end(|_| {}).unwrap();

    Code add_cvar: h.kernel.add_cvar(CvarConfig::new("late", true)).unwrap();
    Small set_cvar: h.kernel.set_cvar(&h.luck, 2).unwrap();
    Small set_cvar_text: h.kernel.set_cvar_text("luck", "3").unwrap();
    Small load_cvars: h.kernel.load_cvars(h.file("cvars.toml", "luck = 4")).unwrap();
    Small load_cvars_text: h.kernel.load_cvars_text("typed", "luck = 5").unwrap();

    Small tag: h.kernel.tag("new").unwrap();
    Small add_table: h.kernel.add_table(&Table::new("more", [count("added", "")])).unwrap();
    Small remove_table: assert!(h.kernel.remove_table("rows"));
    Small add_row: h.kernel.add_row(count("added", "")).unwrap();
    Small remove_row: assert!(h.kernel.remove_row("cached"));
    Small set_row_enabled: h.kernel.set_row_enabled("kept", false).unwrap();
    Small set_handler_settings: {
        let mut settings = h.kernel.handlers().settings().clone();
        settings.cache_size = 3;
        h.kernel.set_handler_settings(settings).unwrap()
    };
    Small evict_handler: assert!(h.kernel.evict_handler("cached"));
    Small clear_handler_cache: assert_eq!(h.kernel.clear_handler_cache(), 1);
    Small reset_telemetry: h.kernel.reset_telemetry();
    Small check_table: h.kernel.check_table(h.table()).unwrap();
    Small load_table: h.kernel.load_table(h.table()).unwrap();
    Small watch_table: h.kernel.watch_table(h.table()).unwrap();
    Small load_config: h.kernel.load_config(h.config()).unwrap();
    Small watch_config: h.kernel.watch_config(h.config()).unwrap();
    Small add_data: h.kernel.add_data("gold", "", 2_u32).unwrap();
    Small set_data: h.kernel.set_data("loot", "", 3_u32).unwrap();
    Small remove_data: h.kernel.remove_data("loot").unwrap();
    Whole execute: { let tag = h.kernel.tag("kept").unwrap(); h.kernel.execute(&mut h.world, tag) };
    Whole can_execute: { let tag = h.kernel.tag("kept").unwrap(); h.kernel.can_execute(&mut h.world, tag) };
    Whole run_command: h.kernel.run_command(&mut h.world, "set luck 6").unwrap();

    Small add_record_array: h.kernel.add_record_array(|_| &[0_u8]).unwrap();
    Small add_views: h.kernel.add_views(1, |_, (): &mut (), _| {}).unwrap();
    Small add_worker: h.kernel.add_worker("late", &h.views, |_, ()| {}).unwrap();
    Small spawn_worker: h.kernel.spawn_worker("late", &h.views, |job, ()| job.emit(Typed(2))).unwrap();
    Small open_bridge: h.kernel.open_bridge("late").unwrap();
    Small attach_bridge: h.kernel.attach_bridge("late", stranger().open_bridge("near").unwrap().1).unwrap();
    Small close_bridge: assert!(h.kernel.close_bridge(h.bridge.0));
    Small spawn_kernel: h.kernel.spawn_kernel("late", stranger(), (), line(1)).unwrap();
    Small open_outbox: h.kernel.open_outbox("out").unwrap();
    Small open_tap: h.kernel.open_tap(|_, _| ControlFlow::Continue(())).unwrap();
    Small attach_tap: h.kernel.attach_tap(|_: &_, _: tickwright::StepOutput<'_>| ControlFlow::Continue(())).unwrap();
    Small flush_tap: h.kernel.flush_tap(&h.world);
    Small observe: h.kernel.observe(|_| ControlFlow::Continue(()));
    Small step: h.kernel.step(&mut h.world, ms(7));
    Small close_lanes: (h.kernel.lane("last").unwrap().push(Typed(3)), h.kernel.close_lanes(&mut h.world));

    Small save: h.kernel.save(&h.world).unwrap();
    Small save_to: h.kernel.save_to(&h.world, h.folder.path().join("save")).unwrap().wait().unwrap();
    Small capture_save: h.kernel.capture_save(&h.world).unwrap().check().unwrap();
    Small snapshot: h.kernel.snapshot(&h.world).unwrap();
    Small state_hash: h.kernel.state_hash(&h.world).unwrap();
    Small serve_ggrs: h.kernel.serve_ggrs(&mut h.world, GgrsRequest::<Duel>::AdvanceFrame { inputs: vec![(7, InputStatus::Predicted)] }).unwrap();
    Small checkpoint: h.kernel.checkpoint(&mut h.world).unwrap();
    Small running_hash: h.kernel.running_hash(&mut h.world).unwrap();
    Small running_hash_afresh: h.kernel.running_hash_afresh(&h.world).unwrap();
    Small forget_history: (h.kernel.checkpoint(&mut h.world).unwrap(), h.kernel.forget_history());
    Whole roll_back: { let then = h.kernel.checkpoint(&mut h.world).unwrap(); step(&mut h.kernel, &mut h.world); h.kernel.roll_back(&mut h.world, then).unwrap() };
    Whole load: h.kernel.load(&mut h.world, &h.earlier.0).unwrap();
    Whole restore: h.kernel.restore(&mut h.world, &h.earlier.1).unwrap();
    Whole reset: h.kernel.reset(&mut h.world);
    Whole note_world_changed: (h.world.note("meddled"), h.kernel.note_world_changed());
    Whole note_world_changed: (h.world.note("meddled"), h.kernel.end_scope(&mut h.world, h.map), h.kernel.note_world_changed());
    Small record: h.kernel.record(&h.world, h.folder.path().join("second"), JournalConfig::default()).unwrap_err();
    Small record_into: h.kernel.record_into(&h.world, io::sink(), JournalConfig::default()).unwrap_err();
    Small record_series: h.kernel.record_series(&h.world, JournalSeries::open(&h.folder).unwrap(), JournalConfig::default()).unwrap_err();
    Small recover: h.kernel.recover(&mut h.world, JournalSeries::open(&h.folder).unwrap(), JournalConfig::default()).unwrap_err();
    Small export_object: h.kernel.export_object(&h.world, h.object).unwrap();
    Whole import_object: { let it = h.kernel.export_object(&h.world, h.object).unwrap(); h.kernel.import_object(&mut h.world, &it, |other| other).unwrap() };
    Section enable_moves: h.kernel.enable_moves("here", &["there"]).unwrap();
    Section move_object: (h.kernel.enable_moves("here", &["there"]).unwrap(), h.kernel.move_object(h.object, "there").unwrap());
    Small leave_world_out: h.kernel.leave_world_out();
    Small add_obsolete: h.kernel.add_obsolete("gone");
    Small add_migration: h.kernel.add_migration("digest", |old: u8| Ok(u64::from(old))).unwrap();
    Small add_list_migration: h.kernel.add_list_migration("hoard", |item| item, |slot: Option<(ObjectId, &u8)>| slot.map(|(object, &value)| (object, value))).unwrap();
    Section add_sections: h.kernel.add_sections().unwrap();
    Section add_section: h.kernel.add_section("spare", |world| &world.spare, |world| &mut world.spare).unwrap();
    Section add_optional_section: h.kernel.add_optional_section("spare", |world| &world.spare, |world| &mut world.spare).unwrap();
    Section add_raw_section: h.kernel.add_raw_section("raw", |_, _| Ok(()), |_| Ok(|_: &mut World| {})).unwrap();
    Section add_tracked: h.kernel.add_tracked("column", |world| &world.column, |world| &mut world.column).unwrap();
    Section add_records: h.kernel.add_records("records", |_, _| None::<u8>, |_, _, _| {}).unwrap();
    Section leave_unhashed: h.kernel.leave_unhashed("digest").unwrap();

    Code register: h.kernel.register::<Number>().unwrap();
    Code register_raw: h.kernel.register_raw(RawEventConfig::new("late", Layout::new::<u8>())).unwrap();
    Code add_data_type: h.kernel.add_data_type::<u8>("byte").unwrap();
    Code add_module: h.kernel.add_module("late", |cx| { let dice = cx.rng().next_u64(); cx.world.note(dice) }).unwrap();
    Code add_parallel_module: h.kernel.add_parallel_module("late", |world| (&mut world.column, &()), |_, _| {}).unwrap();
    Code add_timer_kind: h.kernel.add_timer_kind("late", |_, _: Expiry<u8>| {}).unwrap();
    Code add_batched_timer_kind: h.kernel.add_batched_timer_kind::<u8>("late", |_, _| {}).unwrap();
    Code add_trigger_timer_kind: h.kernel.add_trigger_timer_kind("late", ClockId::GAME).unwrap();
    Code add_handler: h.kernel.add_handler("late", |_| Ok(Counter)).unwrap();
    Code add_handler_fn: h.kernel.add_handler_fn("late", |_, _| Outcome::SUCCESS).unwrap();
    Code add_command: h.kernel.add_command("late", "", |_, _| Ok(String::new())).unwrap();
    Code enable_console: h.kernel.enable_console();
    Code trigger_on: h.kernel.trigger_on::<Line>("kept").unwrap();
    Code trigger_on_topics: h.kernel.trigger_on_topics(Topics::prefix("chat")).unwrap();
    Code serve: h.kernel.serve(|_, _: &Riddle| String::new());
    Code on: h.kernel.on(hear::<_, Line>("late"));
    Code on_with_priority: h.kernel.on_with_priority(Priority(1), hear::<_, Line>("late"));
    Code on_member: h.kernel.on_member("kid", hear::<_, Kin>("late"));
    Code on_member_with_priority: h.kernel.on_member_with_priority("kid", Priority(1), hear::<_, Kin>("late"));
    Code on_batch: h.kernel.on_batch(hear::<_, [Typed]>("late"));
    Code on_batch_with_priority: h.kernel.on_batch_with_priority(Priority(1), hear::<_, [Typed]>("late"));
    Code on_raw: h.kernel.on_raw(h.raw, hear("late")).unwrap();
    Code on_raw_with_priority: h.kernel.on_raw_with_priority(h.raw, Priority(1), hear("late")).unwrap();
    Code on_topics: h.kernel.on_topics(Topics::prefix("chat"), |cx, _| cx.world.note("late")).unwrap();
    Code off: assert!(h.kernel.off(h.listener));
};

/// The first ends each case, and the second is for the C interface alone.
const NOT_CASES: [&str; 2] = ["stop_recording", "on_thunk"];

/// The journal of a step, the call, and five more steps, with the hash at the end.
fn recorded(call: fn(&mut Host)) -> (Vec<u8>, String) {
    let mut host = Host::new(Kernel::builder().fault_policy(FaultPolicy::Continue));
    let (file, config) = (
        Shared::default(),
        JournalConfig::default().hash_every(Ticks(1)),
    );
    (host.kernel.record_into(&host.world, file.clone(), config)).unwrap();
    step(&mut host.kernel, &mut host.world);
    call(&mut host);
    (0..5).for_each(|_| drop(step(&mut host.kernel, &mut host.world)));
    host.kernel.stop_recording(&host.world).unwrap();
    (
        file.bytes(),
        format!(
            "{} {}",
            host.kernel.state_hash(&host.world).unwrap(),
            host.world.digest
        ),
    )
}

fn replayed(journal: Vec<u8>, repeat: fn(&mut Host)) -> Result<String, tickwright::Error> {
    let mut replay = Replay::from_reader(io::Cursor::new(journal))?;
    let mut host = Host::new(replay.builder());
    replay.step(&mut host.kernel, &mut host.world)?;
    repeat(&mut host);
    replay.run(&mut host.kernel, &mut host.world)?;
    Ok(format!(
        "{} {}",
        host.kernel.state_hash(&host.world)?,
        host.world.digest
    ))
}

#[test]
fn each_call_between_steps_replays_and_costs_the_journal_only_what_it_changed() {
    let plain_bytes = unpacked_len(&recorded(|_| {}).0);
    let outcomes = CASES.iter().map(|&(name, sort, call)| {
        let (journal, hash) = recorded(call);
        let bytes = unpacked_len(&journal);
        let holds_all_timers = bytes > plain_bytes + 4 * CROWD as usize;
        if holds_all_timers && matches!(sort, Sort::Small | Sort::Code) {
            return Some(format!("{name} took {} bytes", bytes - plain_bytes));
        }
        let repeat = if matches!(sort, Sort::Code | Sort::Section) {
            call
        } else {
            |_: &mut Host| {}
        };
        let replayed = replayed(journal, repeat).map_err(|error| error.to_string());
        (replayed != Ok(hash)).then(|| format!("{name} gave {replayed:?}"))
    });
    assert_eq!(Vec::from_iter(outcomes.flatten()), [""; 0]);
}

#[test]
fn a_call_that_only_reads_adds_nothing_to_the_journal() {
    let looking = recorded(|host| {
        host.kernel.tag("kept").unwrap();
        host.kernel.state_hash(&host.world).unwrap();
        host.kernel.snapshot(&host.world).unwrap();
    });
    assert_eq!(unpacked_len(&looking.0), unpacked_len(&recorded(|_| {}).0));
}

#[test]
fn a_write_that_the_journal_is_not_told_of_replays_and_one_that_it_lacks_fails_the_same_check() {
    let write = |host: &mut Host| host.world.note("untold");
    let (journal, hash) = recorded(write);
    assert_eq!(replayed(journal, |_| {}).unwrap(), hash);
    assert!(matches!(
        replayed(recorded(|_| {}).0, write),
        Err(tickwright::Error::Diverged(_))
    ));
}

#[test]
fn the_alert_of_a_fault_between_steps_replays() {
    let (journal, hash) = recorded(|host| {
        host.kernel
            .add_command("crash", "", |_, _| panic!("oops"))
            .unwrap();
        host.kernel
            .run_command(&mut host.world, "crash")
            .unwrap_err();
    });
    assert_ne!(hash, recorded(|_| {}).1);
    assert_eq!(replayed(journal, |_| {}).unwrap(), hash);
}

/// The methods of `Kernel` and `InScope` that take `&mut self`, in the source under `folder`.
fn mutating_methods(folder: &Path, found: &mut BTreeSet<String>) {
    for path in fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().path())
    {
        if path.is_dir() {
            mutating_methods(&path, found);
            continue;
        }
        let source = fs::read_to_string(&path).unwrap();
        // These macros write the methods that the two share with callbacks.
        let is_shared = folder.ends_with("operations") && !path.ends_with("calling_back.rs");
        for block in source.split("\nimpl") {
            let header = block.split_once('{').map_or("", |(header, _)| header);
            if is_shared || header.contains(" Kernel<") || header.contains(" InScope<") {
                let signatures = block
                    .split("pub fn ")
                    .skip(1)
                    .filter_map(|method| method.split_once('{'));
                let mutating = signatures.filter(|(signature, _)| signature.contains("&mut self"));
                found.extend(
                    mutating
                        .filter_map(|(signature, _)| signature.split(['(', '<']).next())
                        .map(str::to_owned),
                );
            }
        }
    }
}

#[test]
fn every_public_call_that_can_change_a_kernel_is_among_the_cases() {
    let mut methods = BTreeSet::new();
    mutating_methods(
        &Path::new(env!("CARGO_MANIFEST_DIR")).join("src"),
        &mut methods,
    );
    let covered = BTreeSet::from_iter(
        CASES
            .iter()
            .map(|case| case.0)
            .chain(NOT_CASES)
            .map(str::to_owned),
    );
    assert_eq!(
        Vec::from_iter(methods.symmetric_difference(&covered)),
        [""; 0]
    );
}
