//! A value that would not read back as it was written is refused, as early as that can be known.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::{fs, io, thread};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tickwright::{AnyEvent, Error, Event, Expiry, JournalConfig, Kernel, Save, Ticks};

use crate::support::*;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
enum Class {
    Peasant,
    #[serde(skip)]
    #[expect(dead_code, reason = "it only shifts the others")]
    Ghost,
    Knight,
    Mage,
}

/// No made-up value passes its check, so a type that holds one cannot be tried out at set-up.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String")]
struct Id(String);

impl TryFrom<String> for Id {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.starts_with("id-").then_some(Self(text)).ok_or("no id")
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Named<T> {
    id: Id,
    value: T,
}

fn named<T>(value: T) -> Named<T> {
    Named {
        id: Id("id-1".into()),
        value,
    }
}

#[derive(Event, Clone, Serialize, Deserialize)]
#[event(name = "test.holding", codec)]
#[serde(bound = "")]
struct Holding<T: Clone + Send + Serialize + DeserializeOwned + 'static>(T);

/// What each way of declaring the type says.
fn refusals<T: Clone + Send + Sync + Serialize + DeserializeOwned + 'static>() -> [String; 5] {
    let mut kernel = kernel::<T>();
    [
        kernel.add_section("world", |world| world, |world| world),
        kernel
            .add_timer_kind("kind", |_, _: Expiry<T>| {})
            .map(drop),
        kernel.add_data_type::<T>("data"),
        kernel.register::<Holding<T>>(),
        kernel.add_migration("world", |(): ()| Err::<T, _>(String::new())),
    ]
    .map(|outcome| outcome.unwrap_err().to_string())
}

#[test]
fn a_skipped_variant_before_others_is_refused_at_set_up_wherever_it_lies() {
    let direct = refusals::<Class>();
    let buried = refusals::<Vec<Option<BTreeMap<u8, (f32, Result<u8, [Class; 3]>)>>>>();
    for message in direct.iter().chain(&buried) {
        assert!(
            message.contains("`Class::Knight` would be read as another variant"),
            "{message}"
        );
    }
}

#[test]
fn a_field_that_is_written_or_read_alone_is_refused_at_set_up() {
    #[derive(Clone, Serialize, Deserialize)]
    struct Sometimes {
        #[serde(skip_serializing_if = "Option::is_none")]
        title: Option<String>,
    }
    #[derive(Clone, Serialize, Deserialize)]
    struct Unwritten(
        u8,
        #[serde(skip_serializing)]
        #[expect(dead_code, reason = "it is only read")]
        u8,
    );
    #[derive(Clone, Serialize, Deserialize)]
    enum Unread {
        Whole,
        Partly {
            kept: u8,
            #[serde(skip_deserializing)]
            lost: u8,
        },
    }
    #[derive(Clone, Serialize, Deserialize)]
    struct Crossed {
        #[serde(skip_serializing)]
        #[expect(dead_code, reason = "it is only read")]
        read: u8,
        #[serde(skip_deserializing)]
        written: u8,
    }
    for (messages, cause) in [
        (
            refusals::<Sometimes>(),
            "`title` of `Sometimes` is left out by `skip_serializing_if`",
        ),
        (refusals::<Unwritten>(), "writes other fields than it reads"),
        (refusals::<Unread>(), "`lost` of `Partly`"),
        (refusals::<Crossed>(), "`written` of `Crossed`"),
    ] {
        assert!(
            messages.iter().all(|message| message.contains(cause)),
            "{messages:?}"
        );
    }
}

#[test]
fn what_is_skipped_both_ways_and_shifts_nothing_is_saved() {
    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    enum Trailing {
        Unit {
            #[serde(skip)]
            cache: u8,
            health: u8,
        },
        #[serde(skip)]
        Ghost,
    }
    let (mut kernel, mut world) = (saving(Kernel::builder()), Trailing::Ghost);
    assert!(kernel.save(&world).is_err());
    let save = kernel
        .save(&Trailing::Unit {
            cache: 1,
            health: 2,
        })
        .unwrap();
    kernel.load(&mut world, &save).unwrap();
    assert_eq!(
        world,
        Trailing::Unit {
            cache: 0,
            health: 2
        }
    );
}

/// Each way of storing `bad` refuses it, and leaves the file that holds `good` as it was.
fn is_refused_when_stored<T>(good: T, bad: T, cause: &str)
where
    T: Clone + Send + Serialize + DeserializeOwned + 'static,
{
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("game.save");
    for place in ["section", "timer kind", "event"] {
        let mut kernel = saving::<T>(Kernel::builder());
        let kind = kernel.add_timer_kind("kind", |_, _: Expiry<T>| {}).unwrap();
        kernel.register::<Holding<T>>().unwrap();
        kernel.save_to(&good, &path).unwrap().wait().unwrap();
        let before = fs::read(&path).unwrap();
        match place {
            "timer kind" => drop(kernel.schedule(kind, Ticks(9), bad.clone()).unwrap()),
            "event" => kernel.publish(Holding(bad.clone())).unwrap(),
            _ => {}
        }
        let world = if place == "section" { &bad } else { &good };
        let recorded = (kernel.record_into(world, io::sink(), JournalConfig::default()))
            .and_then(|()| kernel.stop_recording(world).map(drop));
        let written = kernel
            .save_to(world, &path)
            .and_then(|pending| pending.wait());
        for outcome in [kernel.save(world).map(drop), written, recorded] {
            let message = outcome.unwrap_err().to_string();
            assert!(
                message.contains(place) && message.contains(cause),
                "{message}"
            );
        }
        assert_eq!(fs::read(&path).unwrap(), before);
    }
}

#[test]
fn a_value_that_only_its_own_bytes_show_to_be_bad_never_replaces_a_good_save() {
    is_refused_when_stored(named(Class::Peasant), named(Class::Knight), "`Class::Mage`");
    is_refused_when_stored(
        Id("id-1".into()),
        Id("forged".into()),
        "would not read back",
    );

    #[derive(Clone, Serialize, Deserialize)]
    struct Rarely {
        #[serde(skip_serializing_if = "is_seven")]
        number: u8,
    }
    fn is_seven(number: &u8) -> bool {
        *number == 7
    }
    is_refused_when_stored(
        Rarely { number: 1 },
        Rarely { number: 7 },
        "skip_serializing_if",
    );
    let mut bytes = vec![1];
    assert!(
        AnyEvent::of(&Holding(Rarely { number: 7 }))
            .encode(&mut bytes)
            .is_err()
            && bytes == [1]
    );
}

#[test]
fn a_snapshot_refuses_what_it_would_restore_as_something_else() {
    let mut kernel = saving(Kernel::builder());
    assert!(kernel.snapshot(&named(Class::Peasant)).is_ok());
    assert!(matches!(
        kernel.snapshot(&named(Class::Knight)),
        Err(Error::CannotStore { .. })
    ));
}

#[test]
fn a_journal_stops_at_an_input_that_it_could_not_replay() {
    let (mut kernel, file) = (kernel::<()>(), crate::journal::Shared::default());
    kernel.on(|_, _: &Holding<Id>| {});
    let mut lane = kernel.lane("network").unwrap();
    kernel
        .record_into(&(), file.clone(), JournalConfig::default())
        .unwrap();
    for id in ["id-1", "forged"] {
        lane.push(Holding(Id(id.into()))).unwrap();
        step(&mut kernel, &mut ());
    }
    assert!(
        kernel
            .stop_recording(&())
            .unwrap_err()
            .to_string()
            .contains("would not read back")
    );
    assert_eq!(
        tickwright::Replay::from_reader(io::Cursor::new(file.bytes()))
            .unwrap()
            .steps(),
        1
    );
}

#[test]
fn a_save_is_read_back_on_the_thread_that_writes() {
    #[derive(Serialize, Deserialize)]
    #[serde(try_from = "u32")]
    struct Witness(u32);
    impl TryFrom<u32> for Witness {
        type Error = &'static str;

        fn try_from(number: u32) -> Result<Self, Self::Error> {
            assert!(number != 12345, "read by {:?}", thread::current().name());
            Ok(Self(number))
        }
    }
    let (mut kernel, folder) = (saving(Kernel::builder()), tempfile::tempdir().unwrap());
    let pending = kernel
        .save_to(&Witness(12345), folder.path().join("save"))
        .unwrap();
    assert!(
        pending
            .wait()
            .unwrap_err()
            .to_string()
            .ends_with("read by Some(\"save\")")
    );

    let captured = kernel.capture_save(&Witness(12345)).unwrap();
    let storing = thread::Builder::new().name("database".into());
    let checked = storing.spawn(|| captured.check()).unwrap().join().unwrap();
    assert!((checked.unwrap_err().to_string()).ends_with("read by Some(\"database\")"));
}

fn with_much_stack(test: fn()) {
    thread::Builder::new()
        .stack_size(256 << 20)
        .spawn(test)
        .unwrap()
        .join()
        .unwrap();
}

#[test]
fn a_large_queued_event_loads_and_a_deep_one_is_refused_by_the_save() {
    with_much_stack(|| {
        type Large = [[[u64; 32]; 32]; 4];
        let (mut kernel, mut sum) = (kernel::<u64>(), 0);
        kernel.on(|cx, large: &Holding<Large>| *cx.world += large.0[3][31][31]);
        kernel
            .publish(Holding::<Large>([[[7; 32]; 32]; 4]))
            .unwrap();
        let save = Save::from_bytes(&kernel.save(&0).unwrap().to_bytes()).unwrap();
        kernel.load(&mut sum, &save).unwrap();
        step(&mut kernel, &mut sum);
        assert_eq!(sum, 7);

        #[derive(Clone, Serialize, Deserialize)]
        struct Chain(Option<Box<Chain>>);
        let chain = |depth| (0..depth).fold(Chain(None), |next, _| Chain(Some(Box::new(next))));
        is_refused_when_stored(chain(10), chain(20_000), "nested too deeply");
    });
}

#[test]
fn an_alias_keeps_old_saves_loading_and_can_be_dropped_again() {
    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    struct First {
        hp: u32,
        class: FirstClass,
    }
    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    enum FirstClass {
        Wizard(u8),
        Knight,
    }
    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    struct Second {
        #[serde(alias = "hp")]
        health: u32,
        class: SecondClass,
    }
    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    enum SecondClass {
        #[serde(alias = "Wizard")]
        Mage(u8),
        Knight,
    }
    let mut first = First {
        hp: 7,
        class: FirstClass::Wizard(3),
    };
    let mut second = Second {
        health: 0,
        class: SecondClass::Knight,
    };
    let (mut old, mut new) = (saving(Kernel::builder()), saving(Kernel::builder()));
    new.load(&mut second, &old.save(&first).unwrap()).unwrap();
    assert_eq!(
        second,
        Second {
            health: 7,
            class: SecondClass::Mage(3)
        }
    );

    second.class = SecondClass::Knight;
    old.load(&mut first, &new.save(&second).unwrap()).unwrap();
    assert_eq!(
        first,
        First {
            hp: 7,
            class: FirstClass::Knight
        }
    );
}

#[test]
fn a_migration_goes_before_an_alias_and_runs_once() {
    #[derive(Serialize, Deserialize)]
    struct Old {
        gold: u32,
    }
    #[derive(Serialize, Deserialize)]
    struct New {
        #[serde(alias = "gold")]
        copper: u32,
    }
    let (mut kernel, mut world) = (saving(Kernel::builder()), New { copper: 0 });
    (kernel.add_migration("world", |old: Old| {
        Ok(New {
            copper: old.gold * 100,
        })
    }))
    .unwrap();
    let save = saving(Kernel::builder()).save(&Old { gold: 3 }).unwrap();
    kernel.load(&mut world, &save).unwrap();
    let again = kernel.save(&world).unwrap();
    kernel.load(&mut world, &again).unwrap();
    assert_eq!(world.copper, 300);
}

#[test]
fn a_migration_that_could_never_run_is_refused() {
    let mut kernel = saving::<u32>(Kernel::builder());
    let same = kernel.add_migration("world", |gold: u32| Ok(gold * 100));
    kernel
        .add_migration("world", |gold: u32| Ok(u64::from(gold)))
        .unwrap();
    let back = kernel.add_migration("world", |gold: u64| Ok(gold as u32));
    let shadowed = kernel.add_migration("world", |gold: u32| Ok(gold as u8));
    for (outcome, cause) in [
        (same, "leads back"),
        (back, "leads back"),
        (shadowed, "an earlier one"),
    ] {
        assert!(outcome.unwrap_err().to_string().contains(cause), "{cause}");
    }
}

#[test]
fn equal_hash_tables_hash_alike_wherever_they_lie_and_lists_keep_their_order() {
    type Tables = HashMap<String, HashSet<u32>>;
    let hash = |extra: u32, list: [u8; 2]| {
        let tables = || -> Tables {
            (0..40)
                .map(|key| (key.to_string(), (0..key + extra).collect()))
                .collect()
        };
        let mut kernel = saving(Kernel::builder());
        let kind = kernel
            .add_timer_kind("kind", |_, _: Expiry<Tables>| {})
            .unwrap();
        kernel.schedule(kind, Ticks(9), tables()).unwrap();
        kernel.register::<Holding<Tables>>().unwrap();
        kernel.publish(Holding(tables())).unwrap();
        kernel.state_hash(&(tables(), list.to_vec())).unwrap()
    };
    assert_eq!(hash(0, [1, 2]), hash(0, [1, 2]));
    assert_eq!(hash(0, [1, 2]).differences(&hash(0, [2, 1])), ["world"]);
    assert_eq!(
        hash(0, [1, 2]).differences(&hash(1, [1, 2])),
        ["kernel.events", "kernel.timers", "world"]
    );
}

#[test]
fn variants_that_were_merged_by_an_alias_are_not_misread() {
    #[derive(Serialize, Deserialize)]
    enum Old {
        Archer,
        Bowman,
        Knight,
    }
    #[derive(Serialize, Deserialize)]
    enum New {
        #[serde(alias = "Bowman")]
        Archer,
        Knight,
    }
    let save = saving(Kernel::builder()).save(&Old::Bowman).unwrap();
    assert!(
        saving(Kernel::builder())
            .load(&mut New::Archer, &save)
            .is_err()
    );
}

#[test]
fn names_that_are_spelt_otherwise_for_writing_do_not_matter() {
    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    #[serde(rename_all(serialize = "camelCase"))]
    struct Unit {
        hit_points: u8,
        main_class: Class,
    }
    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    enum Class {
        Peasant,
        #[serde(rename(serialize = "Sir"))]
        Knight,
    }
    let [saved, mut loaded] =
        [(1, Class::Knight), (0, Class::Peasant)].map(|(hit_points, main_class)| Unit {
            hit_points,
            main_class,
        });
    let mut kernel = saving(Kernel::builder());
    let save = kernel.save(&saved).unwrap();
    kernel.load(&mut loaded, &save).unwrap();
    assert_eq!(loaded, saved);
}

#[test]
fn a_hash_table_that_is_written_through_an_adapter_hashes_alike_too() {
    #[derive(Serialize, Deserialize)]
    struct Halved(#[serde(serialize_with = "halved")] HashMap<u8, u8>);
    fn halved<S: serde::Serializer>(
        map: &HashMap<u8, u8>,
        serializer: S,
    ) -> Result<S::Ok, S::Error> {
        serializer.collect_map(map.iter().map(|(key, value)| (key, value / 2)))
    }
    let hash = || {
        saving(Kernel::builder())
            .state_hash(&Halved((0..50).zip(0..).collect()))
            .unwrap()
    };
    assert_eq!(hash(), hash());
}
