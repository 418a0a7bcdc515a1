//! One object, with its values and timers, in another kernel or a later run.

use std::io::Cursor;

use tickwright::{
    Context, DirtyMask, Error, Expiry, ExportedObject, JournalConfig, Kernel, ObjectId, Replay,
    ScopeConfig, Ticks, TimerConfig, TimerId, Tracked,
};

use crate::evolving::{Value, assert_refused, stored};
use crate::journal::Shared;
use crate::support::*;
use crate::zones::{Feeling, Spell, World, Zone};

impl Zone {
    fn export(&mut self, object: ObjectId) -> ExportedObject {
        let exported = self.kernel.export_object(&self.world, object).unwrap();
        ExportedObject::from_bytes(&exported.to_bytes()).unwrap()
    }

    fn import(&mut self, exported: &ExportedObject) -> Result<ObjectId, Error> {
        (self.kernel).import_object(&mut self.world, exported, |_| ObjectId::NULL)
    }

    fn hash(&mut self) -> u64 {
        self.kernel.state_hash(&self.world).unwrap().value()
    }
}

/// Its first handles are taken, and its clocks are ahead.
fn busy_zone() -> Zone {
    let mut zone = Zone::new(Kernel::builder());
    (90..93).for_each(|name| _ = zone.add_hero(name, 999));
    zone.run(33);
    zone
}

#[test]
fn an_imported_object_goes_on_as_the_original_does() {
    let (mut first, mut later) = (Zone::new(Kernel::builder()), busy_zone());
    let original = first.add_hero(1, 11);
    first.run(3);
    let before = first.hash();
    let copy = later.import(&first.export(original)).unwrap();
    assert_eq!(first.hash(), before);
    assert!(copy != original && later.world.titles[&copy] == "Sir 1");
    for steps in 0..12 {
        let [one, other] = [(&first, original), (&later, copy)].map(|(zone, object)| {
            let hero = &zone.world.heroes[object];
            let left = zone.kernel.remaining(hero.buff.unwrap());
            (hero.health, left.map(|left| left.as_millis()))
        });
        assert_eq!(one, other);
        first.run(1);
        later.run(1);
        let is_marked = |it: &tickwright::Change| (it.object, it.mask) == (copy, DirtyMask::ALL);
        assert!(steps > 0 || later.kernel.changes().iter().any(is_marked));
    }
    assert_eq!(later.world.heroes[copy].health, 5);
    assert_eq!(later.kernel.pending_timers(later.heal).count(), 3);
}

#[test]
fn handles_are_mapped_at_any_depth_and_none_is_left_to_name_a_stranger() {
    let (mut first, mut later) = (Zone::new(Kernel::builder()), busy_zone());
    let [hero, rival, stranger] = [1, 2, 3].map(|name| first.add_hero(name, 50));
    let [own, rivals] = [hero, rival].map(|it| first.world.heroes[it].buff.unwrap());
    let envy = Feeling::Envy(stranger, [own, rivals, TimerId::NULL]);
    first.world.heroes[hero].feelings.insert(rival, envy);
    let (exported, new_rival) = (first.export(hero), later.add_hero(2, 50));
    let others = |other| {
        if other == rival {
            new_rival
        } else {
            ObjectId::NULL
        }
    };
    let copy = (later
        .kernel
        .import_object(&mut later.world, &exported, others))
    .unwrap();
    let copied = &later.world.heroes[copy];
    let envy = Feeling::Envy(
        ObjectId::NULL,
        [copied.buff.unwrap(), TimerId::NULL, TimerId::NULL],
    );
    assert_eq!(
        copied.feelings,
        [(copy, Feeling::Pride), (new_rival, envy)].into()
    );

    first.world.heroes[hero]
        .feelings
        .insert(stranger, Feeling::Pride);
    let names = later.names();
    let refused = later.import(&first.export(hero));
    assert_refused(
        refused.map_err(|error| error.to_string()),
        "column \"heroes\"",
    );
    later.run(1);
    assert!(later.names() == names && later.kernel.stats().objects == names.len());
}

#[test]
fn a_hosts_type_that_has_the_name_of_a_handle_is_left_as_it_is() {
    mod database {
        crate::evolving::stored! { pub struct ObjectId(pub u64); }
    }
    stored! { struct Owner(ObjectId); }
    let mut kernel = kernel::<Tracked<(database::ObjectId, Owner)>>();
    kernel.add_tracked("keys", |it| it, |it| it).unwrap();
    let object = kernel.create_object().unwrap();
    let mut keys = Tracked::from_iter([(object, (database::ObjectId(77), Owner(object)))]);
    let exported = kernel.export_object(&keys, object).unwrap();
    let copy = (kernel.import_object(&mut keys, &exported, |_| ObjectId::NULL)).unwrap();
    assert_eq!(keys[copy], (database::ObjectId(77), Owner(copy)));
}

#[test]
fn a_timer_goes_with_its_first_object_and_an_export_leaves_it_to_be_found() {
    let mut zone = Zone::new(Kernel::builder());
    let [target, caster] = [(); 2].map(|()| zone.kernel.create_object().unwrap());
    let spell = Spell {
        target,
        caster,
        ends: TimerId::NULL,
    };
    zone.kernel.schedule(zone.heal, Ticks(9), spell).unwrap();
    let glow = TimerConfig::new("glow")
        .transient()
        .objects(|&it: &ObjectId| [it]);
    let glow = zone.kernel.add_timer_kind(glow, |_, _| {}).unwrap();
    zone.kernel.schedule(glow, Ticks(9), target).unwrap();
    // Often enough for the index by object.
    for _ in 0..20 {
        assert!(format!("{:?}", zone.export(target)).contains("timers: [\"heal\"]"));
        assert!(format!("{:?}", zone.export(caster)).contains("timers: []"));
    }
    assert_eq!(zone.kernel.cancel_for_object(target), 2);
    zone.kernel.destroy_object(&zone.world, target);
    let refused = zone.kernel.export_object(&zone.world, target);
    assert_refused(refused.map_err(|error| error.to_string()), "it is gone");
}

#[test]
fn a_timer_joins_the_scope_of_its_path_and_waits_while_that_is_loading() {
    let mut first = Zone::new(Kernel::builder());
    let (target, map) = (
        first.add_hero(1, 1),
        first.kernel.open_scope::<Game>("map").unwrap(),
    );
    first.run(1);
    let spell = Spell {
        target,
        ..Spell::default()
    };
    let mut map = first.kernel.within(map).unwrap();
    map.schedule(first.fade, Ticks(2), spell).unwrap();
    let exported = first.export(target);
    for (has_a_map, reason) in [(false, "Fired"), (true, "ScopeEnded")] {
        let mut later = Zone::new(Kernel::builder());
        let map = has_a_map.then(|| {
            later
                .kernel
                .open_scope::<Game>(ScopeConfig::new("map").loading())
                .unwrap()
        });
        later.import(&exported).unwrap();
        later.run(5);
        map.map(|map| later.kernel.end_scope(&mut later.world, map));
        assert_eq!(later.world.news, [reason]);
    }
}

#[test]
fn an_import_beyond_a_limit_changes_nothing() {
    let mut first = Zone::new(Kernel::builder());
    let hero = first.add_hero(1, 9);
    for builder in [
        Kernel::builder().max_timers(3),
        Kernel::builder().max_objects(1),
    ] {
        let mut later = Zone::new(builder);
        later.import(&first.export(hero)).unwrap();
        let before = later.hash();
        assert!(matches!(
            later.import(&first.export(hero)),
            Err(Error::LimitReached { .. })
        ));
        assert_eq!(later.hash(), before);
    }
}

#[test]
fn a_later_build_imports_as_it_would_load() {
    stored! {
        struct Old { gold: u8, owner: ObjectId }
        struct Grown { owner: ObjectId, pet: Option<ObjectId>, gold: u32 }
        struct Purse { copper: u32 }
    }
    fn keeping<T: Value>(name: &str) -> Kernel<Tracked<T>> {
        let mut kernel = Kernel::builder().build().unwrap();
        kernel.add_tracked(name, |it| it, |it| it).unwrap();
        kernel
    }
    fn import<T: Value>(
        kernel: &mut Kernel<Tracked<T>>,
        it: &ExportedObject,
    ) -> Result<Option<(ObjectId, T)>, String> {
        let mut column = Tracked::new();
        kernel.create_object().unwrap();
        let object = kernel
            .import_object(&mut column, it, |other| other)
            .map_err(|error| error.to_string())?;
        Ok(column.get(object).map(|value| (object, value.clone())))
    }
    let mut old = keeping("purses");
    let owner = old.create_object().unwrap();
    let column = Tracked::from_iter([(owner, Old { gold: 200, owner })]);
    let exported = old.export_object(&column, owner).unwrap();

    let (owner, grown) = import::<Grown>(&mut keeping("purses"), &exported)
        .unwrap()
        .unwrap();
    assert_eq!(
        grown,
        Grown {
            owner,
            pet: None,
            gold: 200
        }
    );

    let mut migrating = keeping::<Purse>("purses");
    assert_refused(
        import(&mut migrating, &exported),
        "`[].gold` was stored and is gone",
    );
    let in_copper = |old: Old| {
        Ok(Purse {
            copper: u32::from(old.gold) * 100,
        })
    };
    migrating.add_migration("Purse", in_copper).unwrap();
    assert_eq!(
        import(&mut migrating, &exported).unwrap().unwrap().1.copper,
        20_000
    );

    let mut without = keeping::<u8>("other");
    assert_refused(
        import(&mut without, &exported),
        "\"purses\": this kernel has none",
    );
    without.add_obsolete("purses");
    assert_eq!(import(&mut without, &exported), Ok(None));
}

#[test]
fn a_repeating_timers_own_callback_is_refused_rather_than_given_an_object_without_it() {
    let mut zone = Zone::new(Kernel::builder());
    let config = TimerConfig::new("backup")
        .persistent()
        .objects(|&it: &ObjectId| [it]);
    let backup = zone
        .kernel
        .add_timer_kind(config, |cx, timer: Expiry<ObjectId>| {
            let outcome = cx.export_object(*timer.payload);
            cx.world
                .news
                .push(outcome.map_or_else(|error| error.to_string(), |_| "done".into()));
        });
    let (backup, hero) = (backup.unwrap(), zone.add_hero(1, 9));
    zone.kernel.schedule(backup, Ticks(1), hero).unwrap();
    (zone
        .kernel
        .schedule_repeating(backup, Ticks(2), Ticks(9), hero))
    .unwrap();
    zone.run(2);
    assert!(zone.world.news[0] == "done" && zone.world.news[1].contains("export in its listener"));
}

#[test]
fn imports_are_replayed_and_rolled_back() {
    let mut first = Zone::new(Kernel::builder());
    let hero = first.add_hero(1, 9);
    let exported = first.export(hero);
    let importing = |builder| {
        let (mut zone, exported) = (Zone::new(builder), exported.clone());
        let import =
            move |cx: &mut Context<World>| _ = cx.import_object(&exported, |it| it).unwrap();
        zone.kernel.add_module("importing", import).unwrap();
        zone
    };
    let (mut live, file) = (importing(Kernel::builder()), Shared::default());
    let config = JournalConfig::default().hash_every(Ticks(1));
    (live.kernel.record_into(&live.world, file.clone(), config)).unwrap();
    live.run(3);
    live.import(&exported).unwrap();
    live.run(9);
    live.kernel.stop_recording(&live.world).unwrap();
    let mut replay = Replay::from_reader(Cursor::new(file.bytes())).unwrap();
    let mut replayed = importing(replay.builder());
    replay
        .run(&mut replayed.kernel, &mut replayed.world)
        .unwrap();
    assert_eq!((replayed.names().len(), replayed.hash()), (13, live.hash()));

    live.kernel.running_hash(&mut live.world).unwrap();
    let then = live.kernel.checkpoint(&mut live.world).unwrap();
    live.run(3);
    let running = live.kernel.running_hash(&mut live.world).unwrap().clone();
    assert_eq!(
        running,
        live.kernel.running_hash_afresh(&live.world).unwrap()
    );
    live.kernel.roll_back(&mut live.world, then).unwrap();
    assert_eq!(live.hash(), replayed.hash());
}

#[test]
fn the_version_1_object_is_imported_whole_and_any_damage_to_it_is_noticed() {
    let bytes = include_bytes!("../fixtures/version-1.object");
    let mut zone = busy_zone();
    let hero = zone
        .import(&ExportedObject::from_bytes(bytes).unwrap())
        .unwrap();
    zone.run(20);
    assert_eq!(
        (zone.world.heroes[hero].health, &*zone.world.titles[&hero]),
        (5, "Sir 1")
    );
    for place in 0..bytes.len() {
        let mut damaged = *bytes;
        damaged[place] ^= 2;
        assert!(
            ExportedObject::from_bytes(&damaged).is_err()
                && ExportedObject::from_bytes(&bytes[..place]).is_err()
        );
    }
}
