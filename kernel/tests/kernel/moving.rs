//! An object that moves over a bridge ends in exactly one zone.

use std::fs;
use std::io::Cursor;
use std::path::Path;
use std::time::Duration;

use tempfile::TempDir;
use tickwright::{
    BridgeId, Error, Event, JournalConfig, JournalSeries, Kernel, KernelBuilder, ObjectId, Replay,
    Rng, Save, Ticks,
};

use crate::journal::Shared;
use crate::support::*;
use crate::zones::{Feeling, Hero, World, Zone};

const NAMES: [&str; 2] = ["north", "south"];

fn zone_with(side: usize, builder: KernelBuilder<World>) -> Zone {
    let mut zone = Zone::new(builder.identity(1 + side as u16));
    (zone.kernel.enable_moves(NAMES[side], &[NAMES[1 - side]])).unwrap();
    zone
}

fn zone(side: usize) -> Zone {
    zone_with(side, Kernel::builder())
}

fn join(north: &mut Zone, south: &mut Zone) -> BridgeId {
    let (bridge, end) = north.kernel.open_bridge("south").unwrap();
    south.kernel.attach_bridge("north", end).unwrap();
    bridge
}

fn joined() -> (Zone, Zone) {
    let (mut north, mut south) = (zone(0), zone(1));
    join(&mut north, &mut south);
    (north, south)
}

/// Sends a new hero south.
fn send(north: &mut Zone, name: u32) {
    let hero = north.add_hero(name, 9999);
    north.kernel.move_object(hero, "south").unwrap();
    north.run(1);
}

fn settle(north: &mut Zone, south: &mut Zone) {
    until(|| {
        south.run(1);
        north.run(1);
        north.kernel.objects_under_way().len() + south.kernel.objects_under_way().len() == 0
    });
}

/// Each write is synced only if a move asks for that.
fn recover(zone: &mut Zone, folder: impl AsRef<Path>) {
    let config = JournalConfig::default().sync_every(Duration::MAX);
    let config = config.hash_every(Ticks(3)).snapshot_every(Ticks(40));
    let series = JournalSeries::open(folder).unwrap();
    zone.kernel
        .recover(&mut zone.world, series, config)
        .unwrap();
}

#[test]
fn a_hero_moves_with_a_buff_and_knows_a_friend_again_on_coming_back() {
    let (mut north, mut south) = joined();
    let [hero, friend] = [1, 2].map(|name| north.add_hero(name, 11));
    north.world.heroes[hero]
        .feelings
        .insert(friend, Feeling::Pride);
    north.run(4);
    // The second finds it gone.
    (0..2).for_each(|_| north.kernel.move_object(hero, "south").unwrap());
    north.run(1);
    assert!(north.names() == [2] && !north.kernel.is_alive(hero) && north.world.titles.len() == 1);
    assert_eq!(
        Vec::from_iter(north.kernel.objects_under_way()),
        [(hero, "south")]
    );
    settle(&mut north, &mut south);
    south.run(20);
    assert_eq!(north.world.news, ["Moved", "delivered to south"]);
    assert_eq!(south.world.news, ["1 from north", "Fired"]);

    let (there, arrived) = south.world.heroes.iter().next().unwrap();
    assert!(arrived.health == 5 && !south.kernel.is_alive(friend));
    south.kernel.move_object(there, "north").unwrap();
    settle(&mut north, &mut south);
    let (back, hero) = north
        .world
        .heroes
        .iter()
        .find(|(_, hero)| hero.name == 1)
        .unwrap();
    assert_eq!(
        hero.feelings,
        [back, friend].map(|it| (it, Feeling::Pride)).into()
    );
    assert_eq!(north.world.titles[&back], "Sir 1");
}

#[derive(Event, Clone)]
#[event(name = "test.portal")]
struct Portal(#[event(target)] ObjectId);

#[test]
fn events_from_before_a_move_land_first_with_what_they_raise() {
    for is_by_lane in [false, true] {
        let (mut north, mut south) = joined();
        let kernel = &mut north.kernel;
        kernel.on(|cx, it: &Portal| cx.move_object(it.0, "south").unwrap());
        kernel.on(|cx, it: &Hit| cx.world.heroes[it.0].name += it.1);
        kernel.on(|cx, it: &BulkHit| {
            cx.world.heroes[it.0].name += it.1;
            assert!(cx.publish(Hit(it.0, 100)).is_ok());
        });
        let hero = north.add_hero(1, 99);
        if is_by_lane {
            let mut lane = north.kernel.lane("network").unwrap();
            assert!(lane.push(BulkHit(hero, 10)).is_ok() && lane.push(Portal(hero)).is_ok());
        } else {
            assert!(north.kernel.publish(BulkHit(hero, 10)).is_ok());
            north.kernel.move_object(hero, "south").unwrap();
        }
        north.run(1);
        assert_eq!(north.kernel.objects_under_way().len(), 1);
        settle(&mut north, &mut south);
        assert_eq!(south.names(), [111]);
    }
}

#[test]
fn a_missing_bridge_is_one_fault_that_names_the_zone_and_the_bridges_and_none_in_a_replay() {
    for (other, step, bridges) in [(Some("to_south"), 1, r#"["to_south"]"#), (None, 64, "[]")] {
        let (mut north, file) = (zone(0), Shared::default());
        let _end = other.map(|name| north.kernel.open_bridge(name).unwrap());
        (north
            .kernel
            .record_into(&north.world, file.clone(), JournalConfig::default()))
        .unwrap();
        for name in [1, 2] {
            let hero = north.add_hero(name, 9999);
            north.kernel.move_object(hero, "south").unwrap();
        }
        let faults = (0..200).flat_map(|_| north.step().faults);
        assert_eq!(
            Vec::from_iter(faults.map(|fault| fault.to_string())),
            [format!(
                r#"a move between here and zone "south" failed at tick {step}: "objects wait, since no bridge is named "south"; the bridges are {bridges}""#
            )]
        );
        north.kernel.stop_recording(&north.world).unwrap();
        let mut replay = Replay::from_reader(Cursor::new(file.bytes())).unwrap();
        let mut again = zone_with(0, replay.builder());
        while let Some(report) = replay.step(&mut again.kernel, &mut again.world).unwrap() {
            assert_eq!(report.faults, []);
        }
        let mut south = zone(1);
        join(&mut north, &mut south);
        settle(&mut north, &mut south);
        assert_eq!(south.names(), [1, 2]);
    }
}

#[test]
fn worlds_that_began_with_the_default_identity_become_zones_and_recover_as_those() {
    let folders = [(); 2].map(|()| tempfile::tempdir().unwrap());
    for (name, folder) in (1..).zip(&folders) {
        let mut world = Zone::new(Kernel::builder());
        recover(&mut world, folder);
        world.add_hero(name, 9999);
        world.run(5);
    }
    for (name, expected) in [(3, &[2, 3][..]), (4, &[2, 3, 4])] {
        let [mut north, mut south] = [0, 1].map(|side| {
            let mut zone = zone(side);
            recover(&mut zone, &folders[side]);
            zone
        });
        assert_eq!([&north, &south].map(|it| it.kernel.identity()), [1, 2]);
        join(&mut north, &mut south);
        send(&mut north, name);
        settle(&mut north, &mut south);
        assert_eq!((north.names(), &south.names()[..]), (vec![1], expected));
    }
    let mut unnamed = Zone::new(Kernel::builder());
    unnamed.kernel.enable_moves("north", &["south"]).unwrap();
    recover(&mut unnamed, &folders[0]);
    assert_eq!(unnamed.kernel.identity(), 1);
}

#[test]
fn the_version_2_save_of_a_zone_sends_the_hero_who_was_under_way() {
    let (mut north, mut south) = joined();
    let save = Save::from_bytes(include_bytes!("../fixtures/version-2-zone.save")).unwrap();
    north.kernel.load(&mut north.world, &save).unwrap();
    settle(&mut north, &mut south);
    for (mut zone, name) in [(north, 2), (south, 1)] {
        zone.run(20);
        let (object, hero) = zone.world.heroes.iter().next().unwrap();
        assert_eq!((zone.names(), hero.health), (vec![name], 5));
        assert_eq!(zone.world.titles[&object], format!("Sir {name}"));
    }
}

/// Its inputs are stored as differences, and its host has written to a column, to records and to a plain section.
#[test]
fn the_version_2_journal_of_a_zone_replays_its_moves_and_its_hosts_writes() {
    let journal = Cursor::new(include_bytes!("../fixtures/version-2-zone.journal"));
    let (mut replay, mut north) = (Replay::from_reader(journal).unwrap(), Zone::north());
    let report = replay.run(&mut north.kernel, &mut north.world).unwrap();
    assert_eq!((report.steps, report.steps_unchecked), (16, 0));
    assert_eq!(north.names(), [2, 3]);
    for news in ["delivered to south", "3 from south", "a rumour", "day 203"] {
        assert!(north.world.news.contains(&news.to_owned()), "{news}");
    }
}

#[test]
fn a_stalled_zone_gets_one_hero_from_many_tries_over_several_bridges() {
    let (mut north, mut south) = (zone(0), zone(1));
    send(&mut north, 1);
    for _ in 0..3 {
        let bridge = join(&mut north, &mut south);
        north.run(500);
        north.kernel.close_bridge(bridge);
        north.run(1);
    }
    south.run(2);
    north.run(1);
    join(&mut north, &mut south);
    settle(&mut north, &mut south);
    assert_eq!((north.names(), south.names()), (vec![], vec![1]));
}

#[test]
fn a_zone_that_loses_a_hero_before_it_has_answered_is_sent_the_hero_again() {
    let (mut north, mut south) = joined();
    let (folder, save) = (
        tempfile::tempdir().unwrap(),
        south.kernel.save(&south.world).unwrap(),
    );
    recover(&mut south, &folder);
    send(&mut north, 1);
    south.run(1);
    assert_eq!(south.names(), [1]);
    south.kernel.load(&mut south.world, &save).unwrap();
    settle(&mut north, &mut south);
    assert_eq!(south.names(), [1]);
}

#[test]
fn a_hero_who_reaches_a_zone_as_it_shuts_down_waits_for_its_next_run() {
    let (mut north, mut south) = joined();
    send(&mut north, 1);
    south.kernel.shutdown(&mut south.world);
    north.run(2);
    let mut south = zone(1);
    join(&mut north, &mut south);
    settle(&mut north, &mut south);
    assert_eq!(south.names(), [1]);
}

#[test]
fn a_hero_who_is_about_to_leave_at_a_shutdown_leaves_once_with_or_without_a_last_save() {
    for is_saved in [false, true] {
        let (mut north, mut south) = joined();
        let hero = north.add_hero(1, 99);
        north.kernel.move_object(hero, "south").unwrap();
        let save = is_saved.then(|| north.kernel.save(&north.world).unwrap());
        north.kernel.shutdown(&mut north.world);
        let mut north = zone(0);
        (save.iter()).for_each(|save| north.kernel.load(&mut north.world, save).unwrap());
        join(&mut north, &mut south);
        settle(&mut north, &mut south);
        assert_eq!((north.names(), south.names()), (vec![], vec![1]));
    }
}

#[test]
fn a_refused_hero_comes_back_as_soon_as_there_is_room_and_stays_refused() {
    let [mut north, mut south] =
        [0, 1].map(|side| zone_with(side, Kernel::builder().max_objects(1)));
    join(&mut north, &mut south);
    let squatter = south.kernel.create_object().unwrap();
    send(&mut north, 1);
    south.run(1);
    south.kernel.destroy_object(&south.world, squatter);
    let squatter = north.kernel.create_object().unwrap();
    let fault = north.step().faults[0].to_string();
    assert!(fault.starts_with(r#"a move between here and zone "south" failed"#));
    assert!(fault.contains("cannot come back yet"));
    north.kernel.destroy_object(&north.world, squatter);
    until(|| {
        south.step();
        north.step();
        north.kernel.objects_under_way().len() == 0
    });
    assert_eq!((north.names(), south.names()), (vec![1], vec![]));
    assert!(north.world.news[1].starts_with("1 is back: the limit of 1 "));
    assert_eq!(north.kernel.pending_timers(north.heal).count(), 1);
}

#[test]
fn mistakes_are_named_and_lose_no_hero() {
    let mut lone = Zone::new(Kernel::builder().identity(7));
    let hero = lone.add_hero(1, 9);
    assert!(matches!(
        lone.kernel.move_object(hero, "south"),
        Err(Error::Undeclared { .. })
    ));

    let mut north = zone(0);
    let hero = north.add_hero(2, 9);
    let refused = north.kernel.move_object(hero, "suoth").unwrap_err();
    assert!(refused.to_string().contains("did you mean \"south\""));
    north.kernel.move_object(hero, "south").unwrap();
    north.run(1);
    let save = north.kernel.save(&north.world).unwrap();
    let refused = lone.kernel.load(&mut lone.world, &save).unwrap_err();
    assert!(refused.to_string().contains("enable_moves"));

    lone.kernel.enable_moves("east", &[]).unwrap();
    join(&mut north, &mut lone);
    north.run(1);
    assert!(
        lone.step().faults[0]
            .message
            .contains("for \"south\" to \"east\"")
    );
    let (mut north, mut south) = joined();
    north.kernel.load(&mut north.world, &save).unwrap();
    settle(&mut north, &mut south);
    assert_eq!((lone.names(), south.names()), (vec![1], vec![2]));
}

#[test]
fn a_zone_that_starts_afresh_has_its_new_heroes_taken_for_new() {
    let (mut south, mut name) = (zone(1), 0);
    for heroes in [1, 1, 3, 2] {
        let mut north = zone(0);
        join(&mut north, &mut south);
        for _ in 0..heroes {
            name += 1;
            send(&mut north, name);
            settle(&mut north, &mut south);
        }
    }
    assert_eq!(south.names(), Vec::from_iter(1..=7));
}

#[test]
fn a_zone_keeps_no_record_of_moves_that_are_long_settled() {
    let (mut north, mut south) = joined();
    for name in 0..100 {
        send(&mut north, name);
        settle(&mut north, &mut south);
    }
    let sizes = format!("{:?}", south.kernel.save(&south.world).unwrap());
    let (_, rest) = sizes.split_once("\"kernel.moves\": ").unwrap();
    let bytes = rest.split([',', '}']).next().unwrap();
    assert!(bytes.parse::<usize>().unwrap() < 64, "{sizes}");
}

#[test]
fn moves_are_replayed_and_hashed_alike_in_each_run_and_cannot_be_rolled_back() {
    let run = || {
        let (mut north, mut south) = joined();
        let files = [&mut north, &mut south].map(|zone| {
            let (file, config) = (
                Shared::default(),
                JournalConfig::default().hash_every(Ticks(1)),
            );
            zone.kernel
                .record_into(&zone.world, file.clone(), config)
                .unwrap();
            file
        });
        let thens =
            [&mut north, &mut south].map(|zone| zone.kernel.checkpoint(&mut zone.world).unwrap());
        (1..4).for_each(|name| send(&mut north, name));
        settle(&mut north, &mut south);
        let zones = [north, south].into_iter().zip(files).zip(thens).enumerate();
        Vec::from_iter(zones.map(|(side, ((mut live, file), then))| {
            let refused = live.kernel.roll_back(&mut live.world, then).unwrap_err();
            assert!(
                refused.to_string().contains("an object has moved"),
                "{refused}"
            );
            live.kernel.stop_recording(&live.world).unwrap();
            let mut replay = Replay::from_reader(Cursor::new(file.bytes())).unwrap();
            let mut replayed = zone_with(side, replay.builder());
            replay
                .run(&mut replayed.kernel, &mut replayed.world)
                .unwrap();
            assert_eq!(replayed.world.news, live.world.news);
            live.kernel.state_hash(&live.world).unwrap()
        }))
    };
    assert_eq!(run(), run());
}

#[test]
fn a_zone_whose_series_has_stopped_sends_nothing_until_it_records_again() {
    let ((mut north, mut south), folder) = (joined(), tempfile::tempdir().unwrap());
    recover(&mut north, &folder);
    north.kernel.stop_recording(&north.world).unwrap();
    send(&mut north, 1);
    north.run(200);
    south.run(1);
    assert_eq!(south.names(), [0; 0]);
    let series = JournalSeries::open(&folder).unwrap();
    (north
        .kernel
        .record_series(&north.world, series, JournalConfig::default()))
    .unwrap();
    settle(&mut north, &mut south);
    assert_eq!(south.names(), [1]);
}

/// A zone that can be killed. Its next run has only what had reached its file.
struct Mortal {
    zone: Zone,
    folder: TempDir,
}

impl Mortal {
    fn start(side: usize, folder: TempDir) -> Self {
        let mut zone = zone(side);
        recover(&mut zone, &folder);
        Self { zone, folder }
    }

    fn restart(&mut self, side: usize) {
        *self = Self::start(side, self.back_up());
    }

    fn back_up(&self) -> TempDir {
        let (copy, mut newest) = (tempfile::tempdir().unwrap(), None);
        until(|| {
            let paths = fs::read_dir(&self.folder)
                .unwrap()
                .map(|it| it.unwrap().path());
            newest = paths
                .filter(|it| it.extension() == Some("journal".as_ref()))
                .max();
            newest.is_some()
        });
        let newest = newest.unwrap();
        fs::copy(&newest, copy.path().join(newest.file_name().unwrap())).unwrap();
        copy
    }
}

#[test]
fn a_zone_that_recovers_an_older_state_has_its_new_heroes_taken_for_new() {
    let (first, mut south) = (Mortal::start(0, tempfile::tempdir().unwrap()), zone(1));
    for name in [1, 2] {
        let mut north = Mortal::start(0, first.back_up());
        join(&mut north.zone, &mut south);
        send(&mut north.zone, name);
        settle(&mut north.zone, &mut south);
    }
    assert_eq!(south.names(), [1, 2]);
}

#[test]
fn each_hero_ends_in_one_zone_whichever_stalls_or_is_killed() {
    const HEROES: u32 = 6;
    for seed in 0..6 {
        let mut dice = Rng::new(seed);
        let mut zones = [0, 1].map(|side| Mortal::start(side, tempfile::tempdir().unwrap()));
        let first = &mut zones[0];
        (0..HEROES).for_each(|name| _ = first.zone.add_hero(name, 99_999));
        first.zone.kernel.stop_recording(&first.zone.world).unwrap();
        first.restart(0);
        let mut arrivals = 0;
        while arrivals < 40 {
            let [north, south] = &mut zones;
            join(&mut north.zone, &mut south.zone);
            for _ in 0..dice.below(60) {
                let side = dice.below(2) as usize;
                let zone = &mut zones[side].zone;
                let hero = zone.world.heroes.iter().nth(dice.below(HEROES) as usize);
                if let Some((hero, _)) = hero {
                    zone.kernel.move_object(hero, NAMES[1 - side]).unwrap();
                }
                zone.world.news.clear();
                zone.run(1 + dice.below(3) as usize);
                arrivals += zone
                    .world
                    .news
                    .iter()
                    .filter(|it| it.contains("from"))
                    .count();
                if dice.below(3) == 0 {
                    std::thread::sleep(ms(1));
                }
            }
            let side = dice.below(2) as usize;
            zones[side].restart(side);
            zones[1 - side].zone.run(1);
        }
        let [north, south] = zones.each_mut().map(|it| &mut it.zone);
        join(north, south);
        settle(north, south);
        let mut names = [north.names(), south.names()].concat();
        names.sort();
        assert_eq!(names, Vec::from_iter(0..HEROES), "seed {seed}");
        for zone in [north, south] {
            assert_eq!(
                zone.kernel.pending_timers(zone.heal).count(),
                zone.names().len()
            );
            let has_a_buff =
                |(_, hero): (_, &Hero)| zone.kernel.remaining(hero.buff.unwrap()).is_some();
            assert!(zone.world.heroes.iter().all(has_a_buff));
        }
    }
}
