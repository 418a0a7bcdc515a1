//! How a kernel was set up is not state: a replay or a hash differs only if the game did.

use std::collections::HashMap;
use std::io::Cursor;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tickwright::{
    ClockId, CvarConfig, Error, Expiry, JournalConfig, Kernel, KernelBuilder, ObjectId, Replay,
    Ticks, TimerId, Tracked,
};

use crate::journal::Shared;
use crate::support::*;

type SetUp<W> = fn(KernelBuilder<W>) -> Kernel<W>;

/// Twelve steps, with a call between each two.
fn journal<W: Default + 'static>(mut kernel: Kernel<W>) -> Replay {
    let (mut world, file) = (W::default(), Shared::default());
    let config = JournalConfig::default()
        .hash_every(Ticks(4))
        .snapshot_every(Ticks(5));
    kernel.record_into(&world, file.clone(), config).unwrap();
    for number in 0..12 {
        kernel.publish(Typed(number)).unwrap();
        kernel.rng().next_u64();
        step(&mut kernel, &mut world);
    }
    kernel.stop_recording(&world).unwrap();
    Replay::from_reader(Cursor::new(file.bytes())).unwrap()
}

/// The world at the end, and the sections that could not be checked.
fn replayed<W: Default + 'static>(
    mut replay: Replay,
    set_up: SetUp<W>,
) -> Result<(W, String), Error> {
    let (mut kernel, mut world) = (set_up(replay.builder()), W::default());
    assert_eq!(replay.run(&mut kernel, &mut world)?.hashes_checked, 4);
    replay.seek(&mut kernel, &mut world, 7)?;
    replay.run(&mut kernel, &mut world)?;
    Ok((world, Vec::from_iter(replay.unchecked_sections()).join(" ")))
}

type Handles = Vec<(ObjectId, TimerId)>;

fn spawning(builder: KernelBuilder<Handles>) -> Kernel<Handles> {
    let mut kernel = saving::<Handles>(builder);
    let kind = kernel
        .add_timer_kind("life", |_, _: Expiry<()>| {})
        .unwrap();
    kernel.on(move |cx, _: &Typed| {
        let handles = (
            cx.create_object().unwrap(),
            cx.schedule(kind, Ticks(3), ()).unwrap(),
        );
        cx.world.push(handles);
    });
    kernel
}

#[test]
fn a_replay_takes_the_identity_of_its_journal() {
    let with_its_builder =
        replayed(journal(spawning(Kernel::builder().identity(7))), spawning).unwrap();
    let with_another = replayed(journal(spawning(Kernel::builder().identity(7))), |_| {
        spawning(Kernel::builder())
    })
    .unwrap();
    assert_eq!(with_its_builder, with_another);
    assert_ne!(
        with_another,
        replayed(journal(spawning(Kernel::builder())), spawning).unwrap()
    );
}

/// Has a module, two clocks and a variable that it uses, and parks a timer. `spare` may add others before those.
fn game(
    builder: KernelBuilder<u64>,
    spare: fn(&mut Kernel<u64>),
    clocks: [&str; 2],
) -> Kernel<u64> {
    let mut kernel = saving::<u64>(builder);
    spare(&mut kernel);
    clocks
        .into_iter()
        .for_each(|name| _ = kernel.add_clock(name).unwrap());
    let luck = kernel.add_cvar(CvarConfig::new("luck", 1_u32)).unwrap();
    let kind = kernel
        .add_timer_kind("door", |_, _: Expiry<()>| {})
        .unwrap();
    let map = kernel.open_scope::<Game>("map").unwrap();
    kernel.on(move |cx, typed: &Typed| {
        cx.skip(cx.find_clock("days").unwrap(), ms(typed.0.into()))
            .unwrap();
        let mut map = cx.within(map).unwrap();
        map.schedule(kind, Ticks(9), ()).unwrap();
        map.park_timers(&typed.0.to_string()).unwrap();
    });
    kernel
        .add_module("fate", move |cx| {
            *cx.world += u64::from(luck.get() * cx.rng().below(1000))
        })
        .unwrap();
    kernel
}

fn with_unused(builder: KernelBuilder<u64>) -> Kernel<u64> {
    let spare = |kernel: &mut Kernel<u64>| {
        kernel.add_module("empty", |_| {}).unwrap();
        kernel.add_clock("calendar").unwrap();
        kernel.add_cvar(CvarConfig::new("debug", false)).unwrap();
    };
    game(builder, spare, ["weather", "days"])
}

fn without_unused(builder: KernelBuilder<u64>) -> Kernel<u64> {
    game(builder, |_| {}, ["days", "weather"])
}

#[test]
fn a_build_that_adds_drops_or_reorders_what_the_game_never_used_replays_with_all_its_checks() {
    let expected = replayed(journal(without_unused(Kernel::builder())), without_unused).unwrap();
    for (recorder, replayer) in [
        (without_unused as SetUp<u64>, with_unused as SetUp<u64>),
        (with_unused, without_unused),
    ] {
        assert_eq!(
            replayed(journal(recorder(Kernel::builder())), replayer).unwrap(),
            expected
        );
    }
    assert!(expected.0 > 0 && expected.1.is_empty());
}

#[test]
fn a_new_module_that_changes_the_game_still_diverges() {
    let meddling: SetUp<u64> = |builder| {
        let mut kernel = with_unused(builder);
        (kernel.add_module("meddling", |cx| cx.skip(ClockId::GAME, ms(1)).unwrap())).unwrap();
        kernel
    };
    let outcome = replayed(journal(without_unused(Kernel::builder())), meddling);
    assert!(
        matches!(outcome, Err(Error::Diverged(divergence)) if divergence.sections.contains(&"kernel.clocks".into()))
    );
}

#[test]
fn what_a_game_never_used_is_not_in_its_hash_until_it_does() {
    let [mut plain, mut spare] = [without_unused, with_unused].map(|set_up| {
        let mut kernel = set_up(Kernel::builder());
        kernel.publish(Typed(1)).unwrap();
        step(&mut kernel, &mut 0);
        kernel
    });
    let hash = plain.state_hash(&0).unwrap();
    assert_eq!(spare.state_hash(&0).unwrap(), hash);
    spare
        .hold(spare.find_clock("calendar").unwrap(), "menu")
        .unwrap();
    spare.set_cvar_text("debug", "true").unwrap();
    let differences = spare.state_hash(&0).unwrap().differences(&hash);
    assert!(
        ["kernel.clocks", "kernel.cvars"]
            .iter()
            .all(|name| differences.contains(&name.to_string()))
    );
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct Narrow {
    gold: u32,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Wide {
    gold: i64,
}

/// A purse, which is also a timer's payload, and a count beside it.
fn earning<P>(builder: KernelBuilder<(P, u32)>, earn: fn(&mut P), counts: u32) -> Kernel<(P, u32)>
where
    P: Clone + Send + Serialize + DeserializeOwned + 'static,
{
    let mut kernel = builder.build().unwrap();
    kernel
        .add_section("purse", |world| &world.0, |world| &mut world.0)
        .unwrap();
    kernel
        .add_section("count", |world| &world.1, |world| &mut world.1)
        .unwrap();
    let kind = kernel
        .add_timer_kind("purse", |_, _: Expiry<P>| {})
        .unwrap();
    kernel.on(move |cx, _: &Typed| {
        earn(&mut cx.world.0);
        cx.world.1 += counts;
        cx.schedule(kind, Ticks(3), cx.world.0.clone()).unwrap();
    });
    kernel
}

fn widened(
    builder: KernelBuilder<(Wide, u32)>,
    earn: fn(&mut Wide),
    counts: u32,
) -> Kernel<(Wide, u32)> {
    let mut kernel = earning(builder, earn, counts);
    (kernel.add_migration("purse", |old: Narrow| {
        Ok(Wide {
            gold: old.gold.into(),
        })
    }))
    .unwrap();
    kernel
}

#[test]
fn a_migrated_field_is_no_divergence_and_hides_none_elsewhere() {
    let old = || {
        journal(earning(
            Kernel::builder(),
            |purse: &mut Narrow| purse.gold += 1,
            1,
        ))
    };
    let faithful = replayed(old(), |builder| {
        widened(builder, |purse| purse.gold += 1, 1)
    });
    assert_eq!(
        faithful.unwrap(),
        ((Wide { gold: 12 }, 12), "kernel.timers purse".into())
    );

    let miscounting = replayed(old(), |builder| {
        widened(builder, |purse| purse.gold += 1, 2)
    });
    assert!(
        matches!(miscounting, Err(Error::Diverged(divergence)) if divergence.sections == ["count"])
    );
}

#[test]
fn a_migration_that_the_recording_had_too_excuses_nothing() {
    let new = journal(widened(Kernel::builder(), |purse| purse.gold += 1, 1));
    let cheating = replayed(new, |builder| widened(builder, |purse| purse.gold += 2, 1));
    assert!(
        matches!(cheating, Err(Error::Diverged(divergence)) if divergence.sections == ["kernel.timers", "purse"])
    );
}

#[test]
fn a_section_that_a_later_build_has_dropped_is_no_divergence() {
    let old = journal(earning(Kernel::builder(), |purse: &mut u8| *purse += 1, 1));
    let without_count: SetUp<u8> = |builder| {
        let mut kernel = builder.build().unwrap();
        kernel
            .add_section("purse", |world| world, |world| world)
            .unwrap();
        kernel.add_obsolete("count");
        let kind = kernel
            .add_timer_kind("purse", |_, _: Expiry<u8>| {})
            .unwrap();
        kernel.on(move |cx, _: &Typed| {
            *cx.world += 1;
            cx.schedule(kind, Ticks(3), *cx.world).unwrap();
        });
        kernel
    };
    assert_eq!(replayed(old, without_count).unwrap().0, 12);
}

#[test]
fn a_world_of_hash_tables_replays_with_all_its_checks() {
    fn counting(builder: KernelBuilder<HashMap<u32, u32>>) -> Kernel<HashMap<u32, u32>> {
        let mut kernel = saving::<HashMap<u32, u32>>(builder);
        kernel.on(|cx, typed: &Typed| cx.world.extend((0..9).map(|key| (key + typed.0, key))));
        kernel
    }
    let (world, unchecked) = replayed(journal(counting(Kernel::builder())), counting).unwrap();
    assert_eq!((world.len(), &*unchecked), (20, ""));
}

#[test]
fn a_singleton_that_only_the_replay_runs_is_a_divergence() {
    fn with_a_row(builder: KernelBuilder<Words>) -> Kernel<Words> {
        let mut kernel = crate::handling::bare(builder);
        kernel
            .add_row(crate::handling::singleton("boss", ""))
            .unwrap();
        kernel.leave_unhashed("world").unwrap();
        kernel
    }
    let outcome = replayed(journal(with_a_row(Kernel::builder())), |builder| {
        let mut kernel = with_a_row(builder);
        kernel.trigger_on::<Typed>("boss").unwrap();
        kernel
    });
    assert!(
        matches!(outcome, Err(Error::Diverged(divergence)) if divergence.sections.contains(&"kernel.handlers".into()))
    );
}

type Listed = Vec<Option<(ObjectId, u32)>>;

/// Makes an object in each step. It ends the three newest in the eighth, which leaves a list free items at its end.
fn hatching<W: 'static>(kernel: &mut Kernel<W>, set: fn(&mut W, ObjectId, Option<u32>)) {
    let mut hatched = Vec::new();
    kernel.on(move |cx, &Typed(number)| {
        let object = cx.create_object().unwrap();
        set(cx.world, object, Some(number));
        hatched.push(object);
        for &object in hatched.iter().rev().take(if number == 7 { 3 } else { 0 }) {
            set(cx.world, object, None);
            cx.destroy_object(object);
        }
    });
}

fn listed() -> Kernel<Listed> {
    let mut kernel = saving::<Listed>(Kernel::builder());
    hatching(&mut kernel, |list, object, value| {
        list.resize(list.len().max(object.index() + 1), None);
        list[object.index()] = value.map(|value| (object, value));
    });
    kernel
}

fn tracked(builder: KernelBuilder<Tracked<u32>>) -> Kernel<Tracked<u32>> {
    let mut kernel = builder.build().unwrap();
    kernel.add_tracked("world", |it| it, |it| it).unwrap();
    let to_item = |slot: Option<(ObjectId, &u32)>| slot.map(|(object, &value)| (object, value));
    (kernel.add_list_migration("world", |item| item, to_item)).unwrap();
    hatching(&mut kernel, |column, object, value| {
        column.insert(object, value.unwrap_or(0));
    });
    kernel
}

#[test]
fn a_list_that_has_become_a_column_is_still_checked() {
    let mut replay = journal(listed());
    let (mut kernel, mut column) = (tracked(replay.builder()), Tracked::new());
    let report = replay.run(&mut kernel, &mut column).unwrap();
    assert_eq!((report.hashes_checked, column.len()), (4, 9));
    assert_eq!(replay.unchecked_sections().count(), 0);

    let mut replay = journal(listed());
    let mut kernel = tracked(replay.builder());
    kernel.on(|cx, &Typed(number)| {
        (cx.world.iter_mut().take(1)).for_each(|(_, value)| *value += u32::from(number == 5))
    });
    let error = replay.run(&mut kernel, &mut Tracked::new()).unwrap_err();
    assert!(matches!(error, Error::Diverged(it) if it.step == 8 && it.sections == ["world"]));
}

#[test]
fn a_list_with_an_item_in_another_objects_slot_is_refused() {
    let mut kernel = listed();
    let list = vec![None, Some((kernel.create_object().unwrap(), 1))];
    let save = kernel.save(&list).unwrap();
    let loaded = tracked(Kernel::builder()).load(&mut Tracked::new(), &save);
    assert!(loaded.unwrap_err().to_string().contains("another slot"));
}
