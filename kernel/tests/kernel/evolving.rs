//! A later build reads what an earlier one stored, with no migration unless something would be lost.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Debug;
use std::io::Cursor;
use std::marker::PhantomData;
use std::path::Path;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tickwright::{
    Call, Context, Error, Event, Expiry, Handler, JournalConfig, JournalSeries, Kernel,
    KernelBuilder, Lifecycle, ObjectId, Outcome, Question, Replay, Reply, Row, Save, Ticks,
    TimerKind, Tracked,
};

use crate::journal::Shared;
use crate::support::*;

/// Items with the traits that stored types need.
macro_rules! stored {
    ($($item:item)*) => {$(
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
        $item
    )*};
}
pub(crate) use stored;

pub trait Value: Clone + Debug + Send + Sync + Serialize + DeserializeOwned + 'static {}

impl<T: Clone + Debug + Send + Sync + Serialize + DeserializeOwned + 'static> Value for T {}

/// Saves `old` as a section, and loads that into `world`. A refusal must leave the world as it was.
pub fn load_with<Old: Value, New: Value + PartialEq>(
    old: Old,
    world: New,
    add_migrations: impl FnOnce(&mut Kernel<New>) -> Result<(), Error>,
) -> Result<New, String> {
    let save = saving(Kernel::builder()).save(&old).unwrap();
    let (mut kernel, mut loaded) = (saving(Kernel::builder()), world.clone());
    add_migrations(&mut kernel).unwrap();
    let outcome = kernel.load(&mut loaded, &Save::from_bytes(&save.to_bytes()).unwrap());
    assert!(outcome.is_ok() || loaded == world);
    outcome.map(|()| loaded).map_err(|error| error.to_string())
}

fn load<Old: Value, New: Value + PartialEq>(old: Vec<Old>) -> Result<Vec<New>, String> {
    load_with(old, Vec::new(), |_| Ok(()))
}

#[track_caller]
pub fn assert_refused<T: Debug>(outcome: Result<T, String>, cause: &str) {
    let refusal = outcome.unwrap_err();
    assert!(refusal.contains(cause), "{refusal}");
}

mod first {
    stored! {
        #[derive(Default)]
        pub struct Item {
            pub count: u8,
            pub kind: Kind,
            pub hp: u32,
        }

        #[derive(Default)]
        pub enum Kind {
            #[default]
            Coin,
            Sword { edge: i16 },
            Bag(Vec<Item>),
        }
    }
}

fn seven() -> u16 {
    7
}

stored! {
    #[derive(Default)]
    struct Item {
        #[serde(default = "seven")]
        weight: u16,
        #[serde(alias = "hp")]
        health: i64,
        kind: Kind,
        owner: Option<String>,
        #[serde(rename = "count")]
        amount: u32,
    }

    #[derive(Default)]
    enum Kind {
        Bag(Vec<Item>),
        #[default]
        Potion,
        Coin,
        Sword {
            #[serde(default)]
            runes: Vec<char>,
            edge: i64,
        },
    }
}

fn first_item() -> first::Item {
    let item = |kind| first::Item {
        count: 200,
        kind,
        hp: u32::MAX,
    };
    let sword = first::Kind::Sword { edge: -300 };
    item(first::Kind::Bag(vec![item(first::Kind::Coin), item(sword)]))
}

/// What `first_item` is to become.
fn later_item() -> Item {
    let item = |kind| Item {
        weight: 7,
        health: u32::MAX.into(),
        kind,
        owner: None,
        amount: 200,
    };
    let sword = Kind::Sword {
        runes: Vec::new(),
        edge: -300,
    };
    item(Kind::Bag(vec![item(Kind::Coin), item(sword)]))
}

#[test]
fn a_type_evolves_at_any_depth() {
    type Nest<T> = (Option<[T; 3]>, BTreeMap<T, Result<Box<T>, ()>>, BTreeSet<T>);
    fn nest<T: Clone + Ord>(it: T) -> Vec<Nest<T>> {
        let map = BTreeMap::from([(it.clone(), Ok(it.clone().into()))]);
        vec![(Some([(); 3].map(|()| it.clone())), map, [it].into())]
    }
    assert_eq!(load(nest(first_item())), Ok(nest(later_item())));
}

#[test]
fn a_type_that_holds_itself_in_a_map_evolves() {
    stored! {
        struct Old { rooms: BTreeMap<u8, Old> }
        struct New { is_lit: Option<bool>, rooms: BTreeMap<u16, New> }
    }
    let old = |rooms| Old { rooms };
    let new = |rooms| New {
        is_lit: None,
        rooms,
    };
    assert_eq!(
        load(vec![old([(200, old([].into()))].into())]),
        Ok(vec![new([(200, new([].into()))].into())])
    );
}

#[test]
fn a_value_as_deep_as_a_save_takes_evolves() {
    stored! {
        struct Old { next: Option<Box<Old>> }
        struct New { next: Option<Box<New>>, mark: Option<()> }
    }
    let chain = |len| (0..len).fold(None, |next, _| Some(Box::new(Old { next })));
    let can_be_saved = |&len: &usize| saving(Kernel::builder()).save(&chain(len)).is_ok();
    let longest = (1..50).map(|nth| nth * 20).take_while(can_be_saved).last();
    // The later type's frames are a little larger.
    let len = longest.unwrap() * 3 / 4;
    let loaded: Option<Box<New>> = load_with(chain(len), None, |_| Ok(())).unwrap();
    let links = std::iter::successors(loaded.as_ref(), |link| link.next.as_ref());
    assert_eq!(links.count(), len);
}

#[test]
fn defaults_come_from_the_container_and_reach_units_and_tuples() {
    stored! {
        enum Old { Idle, Walk(u8, u8), Hold { item: u8, unused: PhantomData<u8> } }
        enum New {
            Idle { #[serde(default)] since: u8 },
            Walk(u8, u8, #[serde(default = "seven")] u16),
            Hold(Grip),
        }
        #[serde(default)]
        struct Grip { force: u8, item: u8 }
    }
    impl Default for Grip {
        fn default() -> Self {
            Self { force: 9, item: 0 }
        }
    }
    let hold = Old::Hold {
        item: 3,
        unused: PhantomData,
    };
    let grip = Grip { force: 9, item: 3 };
    assert_eq!(
        load(vec![Old::Idle, Old::Walk(1, 2), hold]),
        Ok(vec![
            New::Idle { since: 0 },
            New::Walk(1, 2, 7),
            New::Hold(grip)
        ])
    );
}

#[test]
fn what_could_lose_data_is_refused_by_its_path_though_no_value_has_it() {
    stored! {
        struct Shop<T> { shelves: BTreeMap<String, (u8, Option<T>)> }
        struct Old { price: u32, label: String }
        struct Narrowed { price: u16, label: String }
        struct Signed { price: i32, label: String }
        struct Retyped { price: u32, label: Vec<String> }
        struct Dropped { price: u32 }
        struct Renamed { price: u32, #[serde(default)] title: String }
        struct Grown { price: u32, note: Option<u8>, label: String, tax: u8 }
    }
    fn refusal<New: Value + PartialEq>(cause: &str) {
        let outcome = load::<Shop<Old>, Shop<New>>(Vec::new());
        assert_refused(
            outcome,
            &format!("\"world\": the field `[].shelves[][1].{cause}"),
        );
    }
    refusal::<Narrowed>(
        "price` was u32 and is now u16, and no migration leads there: give `add_migration` one for \"Narrowed\"",
    );
    refusal::<Signed>("price` was u32 and is now i32");
    refusal::<Retyped>("label` was str and is now a list");
    refusal::<Dropped>("label` was stored and is gone");
    refusal::<Renamed>("label` was stored and is gone");
    refusal::<Grown>("tax` is new and has no default");
    assert_refused(load::<[u8; 3], [u8; 4]>(Vec::new()), "of 3 and is now");
}

#[test]
fn a_variant_may_go_unless_a_value_has_it() {
    stored! {
        enum Old { Coin, Gem(u8), Key }
        enum New { Coin, Key }
    }
    assert_eq!(
        load(vec![Old::Key, Old::Coin]),
        Ok(vec![New::Key, New::Coin])
    );
    let outcome = load::<_, New>(vec![Old::Key, Old::Gem(1)]);
    assert_refused(outcome, "the variant `[].Gem` is in use and is gone");
}

#[test]
fn a_default_that_a_picky_field_hides_is_missed_by_the_first_value() {
    stored! {
        #[serde(try_from = "u8")]
        struct Answer(u8);
        struct Old { answer: u8 }
        struct New { answer: Answer, question: String }
        struct Lenient { question: Option<String>, answer: Answer }
    }
    impl TryFrom<u8> for Answer {
        type Error = &'static str;

        fn try_from(number: u8) -> Result<Self, Self::Error> {
            (number == 42).then_some(Self(42)).ok_or("wrong")
        }
    }
    let old = |answer| vec![Old { answer }];
    assert_refused(load::<_, New>(old(42)), "`[]`: missing field `question`");
    assert_eq!(load::<_, Lenient>(old(42)).unwrap()[0].answer, Answer(42));
    assert_refused(load::<_, Lenient>(old(41)), "`[].answer`: wrong");
}

#[test]
fn a_list_that_has_become_a_set_loses_nothing_while_its_elements_evolve() {
    stored! {
        struct Old { keys: Vec<u8> }
        struct New { keys: BTreeSet<u32>, #[serde(default = "zeros")] spare: Vec<u8> }
    }
    fn zeros() -> Vec<u8> {
        vec![0; 9]
    }
    let loaded = |keys: [u8; 2]| load::<_, New>(vec![Old { keys: keys.into() }]);
    assert_eq!(loaded([200, 1]).unwrap()[0].keys, [1, 200].into());
    assert_refused(loaded([200; 2]), "`[].keys` would lose entries");
}

#[test]
fn a_recovery_refuses_a_state_or_an_input_whose_list_has_become_a_set_that_would_lose_entries() {
    fn start<T: Value + Default>(folder: &Path) -> Result<(Kernel<T>, T), String> {
        let (mut kernel, mut world) = (saving::<T>(Kernel::builder()), T::default());
        kernel.on(|cx, held: &Holding<T>| *cx.world = held.0.clone());
        let series = JournalSeries::open(folder).unwrap();
        (kernel.recover(&mut world, series, JournalConfig::default()))
            .map_err(|error| error.to_string())?;
        Ok((kernel, world))
    }
    for is_stopped in [true, false] {
        let recovered = |keys: [u8; 2]| {
            let folder = tempfile::tempdir().unwrap();
            let (mut kernel, mut world) = start::<Vec<u8>>(folder.path()).unwrap();
            let mut lane = kernel.lane("keys").unwrap();
            lane.push(Holding(keys.to_vec())).unwrap();
            step(&mut kernel, &mut world);
            match is_stopped {
                true => drop(kernel.shutdown(&mut world)),
                false => drop(kernel),
            }
            start::<BTreeSet<u8>>(folder.path()).map(|(_, keys)| keys)
        };
        assert_eq!(recovered([1, 2]), Ok([1, 2].into()));
        assert_refused(recovered([2, 2]), "would lose entries");
    }
}

#[derive(Event, Clone, Serialize, Deserialize)]
#[event(name = "test.holding", codec)]
#[serde(bound = "")]
struct Holding<T: Value>(T);

#[derive(Event, Clone, Serialize, Deserialize)]
#[event(name = "test.echo", codec, reply = T)]
#[serde(bound = "")]
struct Echo<T: Value>(T);

/// Says what it had, and keeps the world's plain value.
struct Keep<T>(PhantomData<T>);

impl<T: Value> Handler<World<T>> for Keep<T> {
    type State = Option<T>;

    fn run(&self, kept: &mut Option<T>, cx: &mut Context<'_, World<T>>, _: &Call<'_>) -> Outcome {
        let had = std::mem::replace(kept, cx.world.plain.clone());
        cx.world.heard.extend(had.map(|it| ("handler", it)));
        Outcome::SUCCESS
    }
}

struct World<T> {
    plain: Option<T>,
    column: Tracked<T>,
    records: BTreeMap<ObjectId, T>,
    steps: u32,
    heard: Vec<(&'static str, T)>,
}

/// A game that has a `T` in each place where one can be stored.
fn game<T: Value>(builder: KernelBuilder<World<T>>) -> (Kernel<World<T>>, World<T>, TimerKind<T>) {
    let mut kernel = builder.build().unwrap();
    (kernel.add_section("plain", |it| &it.plain, |it| &mut it.plain)).unwrap();
    (kernel.add_section("steps", |it| &it.steps, |it| &mut it.steps)).unwrap();
    (kernel.add_tracked("column", |it| &it.column, |it| &mut it.column)).unwrap();
    let write = |world: &mut World<T>, object, record| match record {
        Some(record) => _ = world.records.insert(object, record),
        None => _ = world.records.remove(&object),
    };
    let read = |world: &World<T>, object| world.records.get(&object).cloned();
    kernel.add_records("records", read, write).unwrap();
    kernel.add_data_type::<T>("data").unwrap();
    kernel
        .add_handler("keep", |_| Ok(Keep(PhantomData)))
        .unwrap();
    (kernel.add_row(Row::new("keep", "keep").lifecycle(Lifecycle::Singleton))).unwrap();
    kernel.on(|cx, it: &Holding<T>| cx.world.heard.push(("event", it.0.clone())));
    kernel
        .on(|cx, reply: &Reply<Echo<T>>| cx.world.heard.push(("request", reply.request.0.clone())));
    kernel
        .add_module("count", |cx| cx.world.steps += 1)
        .unwrap();
    let kind = kernel.add_timer_kind("kind", |cx, timer: Expiry<T>| {
        cx.world.heard.push(("timer", timer.payload.clone()));
    });
    let world = World {
        plain: None,
        column: Tracked::new(),
        records: BTreeMap::new(),
        steps: 0,
        heard: Vec::new(),
    };
    (kernel, world, kind.unwrap())
}

fn fill<T: Value>(kernel: &mut Kernel<World<T>>, world: &mut World<T>, kind: TimerKind<T>, it: T) {
    let object = kernel.create_object().unwrap();
    world.plain = Some(it.clone());
    world.column.insert(object, it.clone());
    world.records.insert(object, it.clone());
    kernel.add_data("datum", "", it.clone()).unwrap();
    run_handler(kernel, world);
    kernel.schedule(kind, Ticks(3), it.clone()).unwrap();
    assert!(kernel.publish(Holding(it)).is_ok());
}

fn run_handler<T: Value>(kernel: &mut Kernel<World<T>>, world: &mut World<T>) {
    let tag = kernel.tag("keep").unwrap();
    kernel.execute(world, tag);
}

/// The places that have come up with a value, which must be `expected`.
fn places<T: Value + PartialEq>(world: &World<T>, expected: &T) -> String {
    let mut found = world.heard.clone();
    found.extend(world.plain.clone().map(|it| ("plain", it)));
    found.extend(world.column.iter().map(|(_, it)| ("column", it.clone())));
    found.extend(world.records.values().map(|it| ("record", it.clone())));
    let places = found.into_iter().map(|(place, value)| {
        assert_eq!(&value, expected, "{place}");
        place
    });
    Vec::from_iter(BTreeSet::from_iter(places)).join(" ")
}

type AddMigrations<T> = fn(&mut Kernel<World<T>>) -> Result<(), Error>;

/// Holds a later build to the save and the journal of an earlier one.
fn assert_read_everywhere<New: Value + PartialEq>(
    expected: New,
    add_migrations: AddMigrations<New>,
) {
    let (mut old, mut world, kind) = game(Kernel::builder());
    let views = old.add_views(1, |_, (): &mut (), _| {}).unwrap();
    let idle = old.add_worker("echo", &views, |_, ()| {}).unwrap();
    fill(&mut old, &mut world, kind, first_item());
    old.ask(idle.id(), Echo(first_item()), Ticks(99)).unwrap();
    assert!(old.tell(idle.id(), Holding(first_item())).is_ok());
    let save = old.save(&world).unwrap();

    let (mut new, mut world, _) = game::<New>(Kernel::builder());
    add_migrations(&mut new).unwrap();
    let views = new.add_views(1, |_, (): &mut (), _| {}).unwrap();
    let (post, mail) = std::sync::mpsc::channel();
    let config = tickwright::WorkerConfig::new("echo").lockstep(true);
    let work = new.spawn_worker(config, &views, move |job, ()| {
        job.receive(|_, letter: Holding<New>| post.send(("mail", letter.0)).unwrap());
        job.receive(|job, question: Question<Echo<New>>| {
            let answer = question.request.0.clone();
            job.emit(question.answer(answer));
        });
    });
    work.unwrap();
    new.load(&mut world, &save).unwrap();
    (0..5).for_each(|_| drop(step(&mut new, &mut world)));
    run_handler(&mut new, &mut world);
    world.heard.extend(mail.try_iter());
    assert_eq!(
        places(&world, &expected),
        "column event handler mail plain record request timer"
    );

    let mut replay = Replay::from_reader(Cursor::new(first_journal())).unwrap();
    let (mut new, mut world, _) = game::<New>(replay.builder());
    add_migrations(&mut new).unwrap();
    assert!(replay.run(&mut new, &mut world).unwrap().hashes_checked > 3);
    replay.seek(&mut new, &mut world, 5).unwrap();
    replay.run(&mut new, &mut world).unwrap();
    assert_eq!(places(&world, &expected), "column event plain record timer");
    assert_eq!(*new.registry().get::<New>("datum").unwrap(), expected);
    assert_eq!(
        Vec::from_iter(replay.unchecked_sections()).join(" "),
        "column kernel.handlers kernel.timers plain records"
    );
}

/// It has items in its states, in the host's calls, and among its inputs.
fn first_journal() -> Vec<u8> {
    let ((mut kernel, mut world, kind), file) = (game(Kernel::builder()), Shared::default());
    fill(&mut kernel, &mut world, kind, first_item());
    let config = JournalConfig::default().hash_every(Ticks(2));
    (kernel.record_into(&world, file.clone(), config.snapshot_every(Ticks(3)))).unwrap();
    let mut lane = kernel.lane("network").unwrap();
    for _ in 0..8 {
        assert!(lane.push(Holding(first_item())).is_ok());
        kernel.schedule(kind, Ticks(3), first_item()).unwrap();
        step(&mut kernel, &mut world);
    }
    kernel.stop_recording(&world).unwrap();
    file.bytes()
}

#[test]
fn a_type_evolves_wherever_it_is_stored() {
    assert_read_everywhere(later_item(), |_| Ok(()));
}

#[test]
fn one_migration_serves_a_type_wherever_it_is_stored() {
    stored! { struct Worth { copper: u32 } }
    assert_read_everywhere(Worth { copper: 20_000 }, |kernel| {
        kernel.add_migration("Worth", |old: Item| {
            let copper = old.amount * 100;
            Ok(Worth { copper })
        })
    });
}

#[test]
fn an_evolved_type_hides_no_divergence_elsewhere() {
    let mut replay = Replay::from_reader(Cursor::new(first_journal())).unwrap();
    let (mut kernel, mut world, _) = game::<Item>(replay.builder());
    kernel.on(|cx, _: &Holding<Item>| cx.world.steps += 1);
    let outcome = replay.run(&mut kernel, &mut world);
    assert!(matches!(outcome, Err(Error::Diverged(it)) if it.sections == ["steps"]));
}

#[test]
fn a_column_is_refused_by_the_path_within_its_values() {
    stored! { struct Small { count: u8, kind: Kind, hp: u8 } }
    let (mut old, world, _) = game::<first::Item>(Kernel::builder());
    let (mut new, mut later_world, _) = game::<Small>(Kernel::builder());
    let outcome = new.load(&mut later_world, &old.save(&world).unwrap());
    let cause = "\"column\": the field `[].hp` was u32 and is now u8";
    assert_refused(outcome.map_err(|error| error.to_string()), cause);
}

/// Replays a run in which a handler's state, which no frame of the journal holds, is hashed.
fn replay_unspelt<Old: Value, New: Value>(old: Old, new: New) -> Result<String, Error> {
    fn keeping<T: Value>(builder: KernelBuilder<World<T>>, it: T) -> (Kernel<World<T>>, World<T>) {
        let (mut kernel, world, _) = game(builder);
        let tag = kernel.tag("keep").unwrap();
        let module = move |cx: &mut Context<'_, World<T>>| {
            cx.world.plain = Some(it.clone());
            cx.execute(tag);
            cx.world.plain = None;
        };
        kernel.add_module("keeping", module).unwrap();
        (kernel, world)
    }
    let ((mut kernel, mut world), file) = (keeping(Kernel::builder(), old), Shared::default());
    (kernel.record_into(&world, file.clone(), JournalConfig::default())).unwrap();
    step(&mut kernel, &mut world);
    kernel.stop_recording(&world).unwrap();
    let mut replay = Replay::from_reader(Cursor::new(file.bytes()))?;
    let (mut kernel, mut world) = keeping(replay.builder(), new);
    replay.run(&mut kernel, &mut world)?;
    Ok(Vec::from_iter(replay.unchecked_sections()).join(" "))
}

#[test]
fn values_that_only_a_hash_holds_are_compared_unless_their_bytes_have_changed() {
    assert_eq!(replay_unspelt(200_u8, 200_u32).unwrap(), "kernel.handlers");
    assert_eq!(replay_unspelt(200_u16, 200_u32).unwrap(), "");
    let outcome = replay_unspelt(200_u16, 201_u32);
    assert!(matches!(outcome, Err(Error::Diverged(it)) if it.sections == ["kernel.handlers"]));
}

#[test]
fn values_whose_shape_the_journal_does_not_tell_are_compared_unless_they_have_a_migration() {
    stored! { struct Fuse(u16); }
    let lighting = |builder, name| {
        let mut kernel: Kernel<u8> = saving(builder);
        let kind = kernel.add_timer_kind::<Fuse>(name, |_, _| {}).unwrap();
        let light = move |cx: &mut Context<'_, u8>| _ = cx.schedule(kind, Ticks(9), Fuse(1));
        kernel.add_module("lighting", light).unwrap();
        kernel
    };
    let (mut old, file) = (lighting(Kernel::builder(), "old"), Shared::default());
    (old.record_into(&0, file.clone(), JournalConfig::default())).unwrap();
    step(&mut old, &mut 0);
    old.stop_recording(&0).unwrap();

    for has_a_migration in [false, true] {
        let mut replay = Replay::from_reader(Cursor::new(file.bytes())).unwrap();
        let mut new = lighting(replay.builder(), "new");
        new.add_obsolete("old");
        if has_a_migration {
            (new.add_migration("Fuse", |old: bool| Ok(Fuse(old.into())))).unwrap();
        }
        match replay.run(&mut new, &mut 0) {
            Err(Error::Diverged(it)) if !has_a_migration => {
                assert_eq!(it.sections, ["kernel.timers"])
            }
            outcome => assert!(outcome.is_ok() && has_a_migration, "{outcome:?}"),
        }
    }
}
