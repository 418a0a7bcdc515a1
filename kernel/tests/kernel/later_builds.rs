//! A save is never misread, never loses anything unasked, and is not written if it could not be read.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use tickwright::events::Restored;
use tickwright::{CvarConfig, Event, Expiry, Kernel, Ticks, TimerKind, WorkerTask};

use crate::support::*;

#[derive(Serialize, Deserialize, PartialEq, Eq, PartialOrd, Ord)]
#[serde(try_from = "String")]
struct Checked(String);

impl TryFrom<String> for Checked {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.starts_with("id-").then_some(Self(text)).ok_or("no id")
    }
}

#[test]
fn a_change_behind_a_value_that_checks_itself_is_noticed() {
    let old = BTreeMap::from([(Checked("id-1".into()), 1000_u32)]);
    let save = saving(Kernel::builder()).save(&old).unwrap();
    let refused = saving(Kernel::builder()).load(&mut BTreeMap::<Checked, i32>::new(), &save);
    assert!(
        refused
            .unwrap_err()
            .to_string()
            .contains("`[]` was u32 and is now i32")
    );

    let hidden = kernel::<(Checked, u32)>().add_section("pair", |pair| pair, |pair| pair);
    assert!(
        hidden
            .unwrap_err()
            .to_string()
            .contains("# of (str,#) would go unnoticed")
    );
}

#[test]
fn a_migration_may_refuse() {
    let (save, mut new) = (
        saving(Kernel::builder()).save(&300_u32).unwrap(),
        saving(Kernel::builder()),
    );
    new.add_migration("world", |old: u32| {
        u8::try_from(old).map_err(|_| "too rich".to_owned())
    })
    .unwrap();
    assert!(
        new.load(&mut 0_u8, &save)
            .unwrap_err()
            .to_string()
            .ends_with("too rich")
    );
}

#[test]
fn what_is_saved_can_be_loaded_however_large_or_deep() {
    let thread = std::thread::Builder::new().stack_size(64 << 20);
    thread
        .spawn(save_and_load_extremes)
        .unwrap()
        .join()
        .unwrap();
}

fn save_and_load_extremes() {
    let (mut flat, mut kernel) = (
        Box::new([[[[0_u128; 32]; 32]; 2]; 2]),
        saving(Kernel::builder()),
    );
    let save = kernel.save(&flat).unwrap();
    kernel.load(&mut flat, &save).unwrap();

    #[derive(Serialize, Deserialize)]
    struct Chain(Option<Box<Chain>>);
    let mut kernel = saving(Kernel::builder());
    let saved = [10, 100, 300, 1000, 3000].map(|depth| {
        let mut chain = (0..depth).fold(Chain(None), |next, _| Chain(Some(Box::new(next))));
        (kernel
            .save(&chain)
            .map(|save| kernel.load(&mut chain, &save).unwrap()))
        .is_ok()
    });
    assert!(saved[0] && !saved[4]);

    let mut kernel = saving::<()>(Kernel::builder());
    for name in "a b c d e f g h i".split(' ') {
        let kind = kernel
            .add_timer_kind(
                tickwright::TimerConfig::new(name).transient(),
                |_, _: Expiry<[u8; 60_000]>| {},
            )
            .unwrap();
        kernel.schedule(kind, Ticks(1), [0; 60_000]).unwrap();
    }
    let save = kernel.save(&()).unwrap();
    kernel.load(&mut (), &save).unwrap();
}

#[test]
fn variables_that_a_save_lacks_or_that_no_longer_fit_get_their_defaults() {
    let (mut old, mut new, mut lost) = (kernel::<Words>(), kernel::<Words>(), Words::new());
    for name in ["far", "gone"] {
        old.add_cvar(CvarConfig::new(name, 900)).unwrap();
    }
    let [far, added] = ["far", "added"].map(|name| {
        new.add_cvar(CvarConfig::new(name, 100).range(1..=500))
            .unwrap()
    });
    new.set_cvar(&added, 5).unwrap();
    new.on(|cx, restored: &Restored| cx.world.clone_from(&restored.lost_cvars));
    new.load(&mut lost, &old.save(&Words::new()).unwrap())
        .unwrap();
    assert_eq!(
        (far.get(), added.get(), lost.join(" ")),
        (100, 100, "far gone".into())
    );
}

#[test]
fn a_clock_that_is_gone_must_be_declared_obsolete() {
    let (mut old, mut new) = (kernel::<()>(), kernel::<()>());
    old.add_clock("calendar").unwrap();
    let save = old.save(&()).unwrap();
    assert!(
        new.load(&mut (), &save)
            .unwrap_err()
            .to_string()
            .contains("clock \"calendar\"")
    );
    new.add_obsolete("calendar");
    new.load(&mut (), &save).unwrap();
}

#[test]
fn a_list_of_pairs_loads_as_a_map_unless_that_would_lose_entries() {
    use std::collections::BTreeMap;

    #[derive(Default, Serialize, Deserialize)]
    struct Bag<Items> {
        label: (Option<String>, char, f32, i64, [bool; 3]),
        weight: Option<Result<u8, f64>>,
        inner: Vec<Self>,
        items: Items,
    }

    /// A map that may have a key twice.
    #[derive(Default)]
    struct Multimap(Vec<(String, u32)>);

    impl Serialize for Multimap {
        fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
            serializer.collect_map(self.0.iter().cloned())
        }
    }

    impl<'de> Deserialize<'de> for Multimap {
        fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
            deserializer.deserialize_map(Self::default())
        }
    }

    impl<'de> serde::de::Visitor<'de> for Multimap {
        type Value = Self;

        fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
            f.write_str("a map")
        }

        fn visit_map<A: serde::de::MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
            while let Some(entry) = map.next_entry()? {
                self.0.push(entry);
            }
            Ok(self)
        }
    }

    fn build<T: Default + Serialize + serde::de::DeserializeOwned + 'static>()
    -> (Kernel<Bag<T>>, Bag<T>) {
        let mut kernel = kernel::<Bag<T>>();
        kernel.add_section("bag", |bag| bag, |bag| bag).unwrap();
        (kernel, Bag::default())
    }

    let save_with = |names: [&str; 2]| {
        let (mut kernel, mut bag) = build::<Vec<(String, u32)>>();
        bag.label = (Some("sack".into()), 'é', 1.5, -300, [true; 3]);
        bag.weight = Some(Err(2.5));
        bag.items = vec![("gold".into(), 1000)];
        bag.inner.push(Bag {
            items: Vec::from(names.map(|name| (name.to_owned(), 5))),
            ..Bag::default()
        });
        kernel.save(&bag).unwrap()
    };
    let (mut kernel, mut bag) = build::<BTreeMap<String, u32>>();
    kernel.load(&mut bag, &save_with(["gold", "salt"])).unwrap();
    let error = kernel
        .load(&mut bag, &save_with(["salt"; 2]))
        .unwrap_err()
        .to_string();
    assert!(
        error.contains("\"bag\"") && error.contains("one key twice"),
        "{error}"
    );
    assert_eq!(bag.inner[0].items.len(), 2);

    let (mut kernel, mut bag) = build::<Multimap>();
    kernel.load(&mut bag, &save_with(["salt"; 2])).unwrap();
    assert_eq!(bag.inner[0].items.0.len(), 2);
}

/// Stores `old` in each place that holds the host's values, and loads each as a `New`.
fn loads_as<Old: Value, New: Value>(old: Old) -> [Result<(), String>; 5] {
    #[derive(Event, Clone, Serialize, Deserialize)]
    #[event(name = "test.holding", codec)]
    #[serde(bound = "")]
    struct Holding<T: Value>(T);

    fn build<T: Value>() -> (Kernel<T>, TimerKind<T>, WorkerTask) {
        let mut kernel = saving::<T>(Kernel::builder());
        kernel.register::<Holding<T>>().unwrap();
        let kind = kernel.add_timer_kind("kind", |_, _: Expiry<T>| {}).unwrap();
        let views = kernel.add_views(1, |_, (): &mut (), _| {}).unwrap();
        let task = kernel.add_worker("idle", &views, |_, ()| {}).unwrap();
        (kernel, kind, task)
    }

    std::array::from_fn(|place| {
        let ((mut kernel, kind, task), mut world) = (build::<Old>(), Old::default());
        let (mut later, _, _task) = build::<New>();
        match place {
            0 => world = old.clone(),
            1 => _ = kernel.schedule(kind, Ticks(5), old.clone()).unwrap(),
            2 => assert!(kernel.publish(Holding(old.clone())).is_ok()),
            3 => assert!(kernel.tell(task.id(), Holding(old.clone())).is_ok()),
            _ => {
                // What a migration gives is held to the same.
                let counting = kernel.add_timer_kind("changed", |_, _: Expiry<u8>| {});
                kernel.schedule(counting.unwrap(), Ticks(5), 1).unwrap();
                (later.add_timer_kind("changed", |_, _: Expiry<New>| {})).unwrap();
                let old = old.clone();
                (later.add_migration("changed", move |_: u8| Ok(old.clone()))).unwrap();
            }
        }
        let save = kernel.save(&world).unwrap();
        (later.load(&mut New::default(), &save)).map_err(|error| error.to_string())
    })
}

trait Value: Clone + Default + Send + Sync + Serialize + serde::de::DeserializeOwned + 'static {}

impl<T: Clone + Default + Send + Sync + Serialize + serde::de::DeserializeOwned + 'static> Value
    for T
{
}

#[test]
fn a_list_that_would_lose_entries_as_a_map_or_a_set_is_refused_wherever_it_lies() {
    let as_a_map =
        |keys: [u8; 2]| loads_as::<_, BTreeMap<u8, u8>>(vec![(keys[0], 7_u8), (keys[1], 8)]);
    // The inner lists keep their repeats.
    let as_a_set = |firsts: [u8; 2]| {
        loads_as::<_, BTreeSet<Vec<u8>>>(Vec::from(firsts.map(|first| vec![first, 9, 9])))
    };
    for outcome in [as_a_map([1, 2]), as_a_set([1, 2])].concat() {
        assert_eq!(outcome, Ok(()));
    }
    let names = ["world", "kind", "test.holding", "test.holding", "changed"];
    for outcomes in [as_a_map([1, 1]), as_a_set([1, 1])] {
        for (outcome, name) in outcomes.into_iter().zip(names) {
            let error = outcome.expect_err(name);
            assert!(
                error.contains(name) && error.contains("one key twice"),
                "{error}"
            );
        }
    }
}
