//! What a recording costs the tick, and whether the writer's copy of the state is right.

mod rollbacks;

use std::cell::Cell;
use std::collections::BTreeMap;
use std::io::{self, Cursor, Write};
use std::sync::mpsc;

use serde::{Deserialize, Serialize};
use tickwright::events::ScopeNeeded;
use tickwright::{
    Context, DirtyMask, Divergence, Error, Expiry, JournalConfig, JournalSeries, Kernel,
    KernelBuilder, ObjectId, Replay, Rng, Save, Sections, Tick, Ticks, TimeAway, TimerConfig,
    TimerId, TimerKind, Tracked,
};

use crate::journal::{Shared, Stalled};
use crate::support::*;

thread_local! {
    /// How often this thread has cloned a `Counted`, and how often it has serialized one.
    static WORK: Cell<[usize; 2]> = const { Cell::new([0; 2]) };
}

#[derive(Debug, Default, PartialEq, Deserialize)]
pub struct Counted(pub u32);

impl Clone for Counted {
    fn clone(&self) -> Self {
        WORK.with(|work| work.update(|[cloned, serialized]| [cloned + 1, serialized]));
        Self(self.0)
    }
}

impl Serialize for Counted {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        WORK.with(|work| work.update(|[cloned, serialized]| [cloned, serialized + 1]));
        serializer.serialize_newtype_struct("Counted", &self.0)
    }
}

pub fn work_of(work: impl FnOnce()) -> [usize; 2] {
    WORK.take();
    work();
    WORK.take()
}

#[derive(Sections, Default)]
struct Town {
    wealth: Tracked<Counted>,
    names: Tracked<String>,
    day: u32,
    /// The latest few.
    objects: Vec<ObjectId>,
    timers: Vec<TimerId>,
    #[section(skip)]
    ages: BTreeMap<ObjectId, Counted>,
}

struct Run {
    kernel: Kernel<Town>,
    town: Town,
    kinds: Kinds,
}

type Kinds = [TimerKind<Counted>; 2];

const WARDS: [&str; 2] = ["east", "west"];

fn pick<T: Copy + Default>(latest: &[T], rng: &mut Rng) -> T {
    let place = rng.below(latest.len().max(1) as u32);
    latest.get(place as usize).copied().unwrap_or_default()
}

fn remember<T>(latest: &mut Vec<T>, new: T) {
    latest.insert(0, new);
    latest.truncate(50);
}

fn act(cx: &mut Context<'_, Town>, kinds: Kinds) {
    let mut rng = Rng::new(cx.rng().next_u64());
    let object = pick(&cx.world.objects, &mut rng);
    let timer = pick(&cx.world.timers, &mut rng);
    let (kind, delay) = (kinds[rng.below(2) as usize], Ticks(rng.below(60).into()));
    let (name, number) = (WARDS[rng.below(2) as usize], Counted(rng.below(1000)));
    let ward = cx.find_scope::<Game>(name);
    match rng.below(40) {
        0..6 => {
            let timer = cx.schedule(kind, delay, number).unwrap();
            remember(&mut cx.world.timers, timer);
        }
        6..12 => drop(ward.map(|ward| cx.within(ward).unwrap().schedule(kind, delay, number))),
        12..14 => drop(cx.cancel(timer)),
        14..16 => drop(cx.reschedule(timer, delay)),
        16..20 => {
            let object = cx.create_object().unwrap();
            remember(&mut cx.world.objects, object);
            cx.world.wealth.insert(object, number);
            cx.world.ages.insert(object, Counted(0));
        }
        20..23 => {
            cx.destroy_object(object);
            cx.world.ages.remove(&object);
        }
        23..26 => drop(cx.world.names.insert(object, number.0.to_string())),
        26 => drop(cx.world.names.remove(object)),
        27 => match ward {
            Some(ward) => {
                _ = cx.within(ward).unwrap().park_timers(name);
                cx.end_scope(ward);
            }
            None => {
                let ward = cx.open_scope::<Game>(name).unwrap();
                _ = (cx.within(ward).unwrap()).restore_timers(name, TimeAway::Ignored);
            }
        },
        28 => drop(ward.map(|ward| cx.end_scope(ward))),
        29..34 => {
            (cx.world.ages.get_mut(&object).into_iter()).for_each(|age| age.0 += 1);
            cx.mark_dirty(object, DirtyMask::ALL);
        }
        _ => (cx.world.wealth.get_mut(object).into_iter()).for_each(|it| it.0 += number.0),
    }
}

impl Run {
    /// Each step does so many things at random.
    fn new(builder: KernelBuilder<Town>, actions: u32) -> Self {
        let mut kernel = builder.build().unwrap();
        kernel.add_sections().unwrap();
        let read = |town: &Town, object| town.ages.get(&object).cloned();
        let write = |town: &mut Town, object, age| match age {
            Some(age) => drop(town.ages.insert(object, age)),
            None => drop(town.ages.remove(&object)),
        };
        kernel.add_records("ages", read, write).unwrap();
        let rent = TimerConfig::new("rent").persistent();
        let rumour = TimerConfig::new("rumour").transient().codec();
        let kinds = [rent, rumour].map(|config| {
            let expire = |cx: &mut Context<'_, Town>, timer: Expiry<Counted>| {
                cx.world.day = cx.world.day.wrapping_mul(31) ^ timer.payload.0
            };
            kernel.add_timer_kind(config, expire).unwrap()
        });
        kernel.on(|cx, needed: &ScopeNeeded| _ = cx.open_scope::<Game>(&*needed.path).unwrap());
        let live = move |cx: &mut Context<'_, Town>| (0..actions).for_each(|_| act(cx, kinds));
        kernel.add_module("life", live).unwrap();
        Self {
            kernel,
            town: Town::default(),
            kinds,
        }
    }

    /// With 20,000 objects and timers.
    fn crowded(actions: u32) -> Self {
        let mut run = Self::new(Kernel::builder(), actions);
        for number in 0..20_000 {
            let object = run.kernel.create_object().unwrap();
            remember(&mut run.town.objects, object);
            run.town.wealth.insert(object, Counted(number));
            run.town.ages.insert(object, Counted(number));
            (run.kernel
                .schedule(run.kinds[0], Ticks(1 << 20), Counted(number)))
            .unwrap();
        }
        run.step();
        run
    }

    fn record(&mut self, config: JournalConfig) -> Shared {
        let file = Shared::default();
        (self.kernel.record_into(&self.town, file.clone(), config)).unwrap();
        file
    }

    fn replaying(journal: Vec<u8>, actions: u32) -> (Replay, Self) {
        let replay = Replay::from_reader(Cursor::new(journal)).unwrap();
        let run = Self::new(replay.builder(), actions);
        (replay, run)
    }

    fn step(&mut self) {
        assert_eq!(step(&mut self.kernel, &mut self.town).faults, []);
    }

    fn hash(&mut self) -> u64 {
        self.kernel.state_hash(&self.town).unwrap().value()
    }

    /// What a host may do between two steps with no word to the journal.
    fn meddle(&mut self, rng: &mut Rng) {
        let (kernel, town) = (&mut self.kernel, &mut self.town);
        let object = pick(&town.objects, rng);
        match rng.below(9) {
            0 => (town.wealth.get_mut(object).into_iter()).for_each(|it| it.0 += 1),
            1 => drop(town.names.insert(object, "host".into())),
            2 => drop(town.wealth.remove(object)),
            3 => {
                let object = kernel.create_object().unwrap();
                town.wealth.insert(object, Counted(1));
                town.ages.insert(object, Counted(1));
            }
            4 => {
                kernel.destroy_object(town, object);
                town.ages.remove(&object);
            }
            5 => {
                town.ages.remove(&object);
                kernel.mark_dirty(object, DirtyMask::ALL);
            }
            6 => drop(kernel.schedule(self.kinds[0], Ticks(3), Counted(1))),
            7 => drop(kernel.cancel(pick(&town.timers, rng))),
            _ if rng.chance(0.3) => kernel.pause(),
            _ => kernel.resume(),
        }
    }
}

/// Records a run whose host also saves, rolls back and restores. Returns the hash after each step too.
fn eventful(seed: u64, steps: usize) -> (Vec<u8>, Vec<u64>) {
    let (mut run, mut rng) = (Run::new(Kernel::builder().seed(seed), 30), Rng::new(seed));
    (0..seed % 2 * 20).for_each(|_| run.step());
    let file = run.record(JournalConfig::default().snapshot_every(Ticks(25)));
    let (mut hashes, mut checkpoint, mut snapshot) = (vec![run.hash()], None, None);
    while hashes.len() <= steps {
        let (kernel, town) = (&mut run.kernel, &mut run.town);
        match rng.below(100) {
            0..4 => checkpoint = kernel.checkpoint(town).ok(),
            4..6 => drop(checkpoint.map(|it| kernel.roll_back(town, it).is_ok())),
            6..8 => drop(kernel.running_hash(town).unwrap()),
            8..10 => kernel.forget_history(),
            10 => snapshot = kernel.snapshot(town).ok(),
            11 => (snapshot.iter()).for_each(|it| kernel.restore(town, it).unwrap()),
            12 => kernel.note_world_changed(),
            13 => town.names = town.names.clone(),
            14 => drop(kernel.cancel_kind(run.kinds[1])),
            15..25 => {
                let [captured, whole] = [
                    kernel.capture_save(town).unwrap().check(),
                    kernel.save(town),
                ];
                assert_eq!(captured.unwrap(), whole.unwrap(), "seed {seed}");
            }
            25..55 => run.meddle(&mut rng),
            _ => {
                run.step();
                hashes.push(run.hash());
            }
        }
    }
    run.kernel.stop_recording(&run.town).unwrap();
    (file.bytes(), hashes)
}

#[test]
fn the_writers_saves_snapshots_and_hashes_are_those_of_the_kernel_whatever_the_host_does() {
    for seed in 0..8 {
        let (journal, hashes) = eventful(seed, 200);
        let (mut replay, mut run) = Run::replaying(journal, 30);
        for position in (1..=200).chain([26, 180, 77, 101, 52]) {
            let sought = replay.seek(&mut run.kernel, &mut run.town, position);
            sought.unwrap_or_else(|error| panic!("seed {seed}: {error}"));
            assert_eq!(run.hash(), hashes[position as usize], "seed {seed}");
        }
        let report = replay.run(&mut run.kernel, &mut run.town).unwrap();
        assert_eq!(report.steps_unchecked, 0);
    }
}

#[test]
fn a_value_that_the_host_writes_before_it_lends_the_world_is_no_divergence() {
    let mut run = Run::crowded(0);
    let ward = run.kernel.open_scope::<Game>("east").unwrap();
    let file = run.record(JournalConfig::default().hash_every(Ticks(100)));
    run.step();
    let object = run.town.objects[0];
    run.town.wealth[object].0 += 1;
    assert!(run.kernel.end_scope(&mut run.town, ward));
    run.step();
    run.kernel.stop_recording(&run.town).unwrap();
    let (mut replay, mut again) = Run::replaying(file.bytes(), 0);
    replay.run(&mut again.kernel, &mut again.town).unwrap();
    assert_eq!(again.hash(), run.hash());
}

#[test]
fn steps_that_outrun_the_writer_go_unhashed_whatever_owns_their_memory_and_the_recording_goes_on() {
    type Growth = fn(&mut Context<'_, Town>, TimerKind<String>);
    let growths: [Growth; 2] = [
        |cx, _| drop((cx.world.names).insert(cx.world.objects[0], "x".repeat(20_000))),
        |cx, kind| drop(cx.schedule(kind, Ticks(1), "x".repeat(20_000))),
    ];
    for growth in growths {
        let set_up = |mut run: Run| {
            let config = TimerConfig::new("tale").persistent();
            let kind = run.kernel.add_timer_kind(config, |_, _| {}).unwrap();
            let module = move |cx: &mut Context<'_, Town>| growth(cx, kind);
            run.kernel.add_module("growth", module).unwrap();
            run
        };
        let mut run = set_up(Run::new(Kernel::builder(), 0));
        run.town.objects = Vec::from_iter((0..2).map(|_| run.kernel.create_object().unwrap()));
        let late = run.town.objects[1];
        run.step();
        let (file, (hold, held)) = (Shared::default(), mpsc::channel());
        let config = JournalConfig::default().max_backlog_bytes(1 << 20);
        (run.kernel
            .record_into(&run.town, Stalled(held, file.clone()), config))
        .unwrap();
        (0..200).for_each(|_| run.step());
        run.town.wealth.insert(late, Counted(1));
        run.step();
        drop(hold);
        for _ in 0..50 {
            run.step();
            std::thread::sleep(ms(1));
        }
        run.kernel.stop_recording(&run.town).unwrap();

        let (mut replay, again) = Run::replaying(file.bytes(), 0);
        let mut again = set_up(again);
        let report = replay.run(&mut again.kernel, &mut again.town).unwrap();
        assert!((100..200).contains(&report.steps_unchecked), "{report:?}");
        assert_eq!((report.steps, again.hash()), (251, run.hash()));
    }
}

/// The file is of `eventful(1, 60)`, so the game above must not change.
#[test]
fn the_version_2_journal_with_hashed_steps_and_the_hosts_values_replays_to_its_end() {
    let journal = include_bytes!("../fixtures/version-2-tracked.journal");
    let (mut replay, mut run) = Run::replaying(journal.to_vec(), 30);
    let report = replay.run(&mut run.kernel, &mut run.town).unwrap();
    assert_eq!((report.steps, report.steps_unchecked), (60, 0));
    assert_eq!(replay.unchecked_sections().count(), 0);
}

#[test]
fn no_recorded_step_or_save_encodes_tracked_state_or_copies_more_than_has_changed() {
    let (mut run, folder) = (Run::crowded(10), tempfile::tempdir().unwrap());
    let (path, mut rng) = (folder.path().join("a.save"), Rng::new(1));
    let file = run.record(JournalConfig::default().snapshot_every(Ticks(300)));
    let mut saved = None;
    for number in 1..=610 {
        let [cloned, serialized] = work_of(|| {
            run.step();
            if number == 10 {
                saved = Some(run.kernel.save_to(&run.town, &path).unwrap());
            }
            let object = pick(&run.town.objects, &mut rng);
            (run.town.wealth.get_mut(object).into_iter()).for_each(|it| it.0 += 1);
        });
        assert!(
            cloned < 200 && serialized == 0,
            "{cloned} and {serialized} in step {number}"
        );
    }
    saved.unwrap().wait().unwrap();
    run.kernel.stop_recording(&run.town).unwrap();

    let (mut replay, mut replayed) = Run::replaying(file.bytes(), 10);
    replay
        .seek(&mut replayed.kernel, &mut replayed.town, 10)
        .unwrap();
    let mut loaded = Run::new(Kernel::builder(), 10);
    (loaded
        .kernel
        .load(&mut loaded.town, &Save::read(&path).unwrap()))
    .unwrap();
    assert!(loaded.town.wealth == replayed.town.wealth && loaded.town.ages == replayed.town.ages);
    replay
        .seek(&mut replayed.kernel, &mut replayed.town, 605)
        .unwrap();
    replay
        .run(&mut replayed.kernel, &mut replayed.town)
        .unwrap();
    assert_eq!(replayed.hash(), run.hash());
}

#[test]
fn no_step_copies_the_tracked_state_after_a_first_start_a_load_a_restore_or_a_note() {
    let (mut kernel, folder) = (kernel::<Tracked<Counted>>(), tempfile::tempdir().unwrap());
    kernel.add_tracked("wealth", |it| it, |it| it).unwrap();
    let config = TimerConfig::new("rent").persistent();
    let kind = (kernel.add_timer_kind(config, |_, _: Expiry<Counted>| {})).unwrap();
    let mut wealth = Tracked::from_iter((0..1000).map(|number| {
        kernel.schedule(kind, Ticks(99), Counted(number)).unwrap();
        (kernel.create_object().unwrap(), Counted(number))
    }));
    let series = || JournalSeries::open(&folder).unwrap();
    (kernel.recover(&mut wealth, series(), JournalConfig::default())).unwrap();
    let (save, snapshot) = (kernel.save(&wealth), kernel.snapshot(&wealth));
    for call in 0..4 {
        match call {
            0 => {}
            1 => kernel.load(&mut wealth, save.as_ref().unwrap()).unwrap(),
            2 => (kernel.restore(&mut wealth, snapshot.as_ref().unwrap())).unwrap(),
            _ => kernel.note_world_changed(),
        }
        let work = work_of(|| _ = step(&mut kernel, &mut wealth));
        assert_eq!(work, [0, 0], "after call {call}");
        // This waits for the writer, which would otherwise leave the third state to the tick.
        kernel.capture_save(&wealth).unwrap().check().unwrap();
    }
    kernel.stop_recording(&wealth).unwrap();
}

#[test]
fn with_no_recording_a_save_is_copied_on_the_tick_and_encoded_elsewhere() {
    let (mut run, mut captured) = (Run::crowded(10), None);
    let whole = run.kernel.save(&run.town).unwrap();
    let [_, serialized] = work_of(|| captured = run.kernel.capture_save(&run.town).ok());
    assert_eq!(serialized, 0);
    let [cloned, _] = work_of(|| (0..20).for_each(|_| run.step()));
    assert_eq!((captured.unwrap().check().unwrap(), cloned), (whole, 0));
}

#[test]
fn the_hosts_writes_between_steps_take_only_their_own_room_in_the_journal() {
    let bytes_with = |writes: u32| {
        let mut run = Run::crowded(0);
        run.record(JournalConfig::default());
        for _ in 0..writes {
            let object = run.town.objects[0];
            run.town.wealth[object].0 += 1;
            run.town.ages.insert(object, Counted(7));
            run.kernel.mark_dirty(object, DirtyMask::ALL);
            run.step();
        }
        run.kernel.stop_recording(&run.town).unwrap().bytes
    };
    assert!(bytes_with(20) < bytes_with(0) + 20 * 300);
}

#[test]
fn a_divergence_names_its_very_step_and_its_object() {
    let mut run = Run::crowded(10);
    let victim = run.town.wealth.iter().nth(12_345).unwrap().0;
    let file = run.record(JournalConfig::default());
    (0..12).for_each(|_| run.step());
    run.kernel.stop_recording(&run.town).unwrap();

    type Bug = fn(&mut Context<'_, Town>, ObjectId);
    let bugs: [(Bug, &[&str], &[ObjectId]); 5] = [
        (|cx, it| cx.world.wealth[it].0 += 1, &["wealth"], &[victim]),
        (
            |cx, it| drop(cx.world.names.insert(it, String::new())),
            &["names"],
            &[victim],
        ),
        (
            |cx, it| {
                cx.world.ages.insert(it, Counted(0));
                cx.mark_dirty(it, DirtyMask::ALL);
            },
            &["ages"],
            &[victim],
        ),
        (
            |cx, it| _ = cx.destroy_object(it),
            &["ages", "kernel.objects", "wealth"],
            &[victim],
        ),
        (|cx, _| cx.world.day ^= 1, &["day"], &[]),
    ];
    for (bug, expected_sections, expected_objects) in bugs {
        let (mut replay, mut run) = Run::replaying(file.bytes(), 10);
        let module = move |cx: &mut Context<'_, Town>| match cx.tick().0 {
            8 => bug(cx, victim),
            // A write that changes nothing is no divergence.
            _ => _ = cx.world.wealth.get_mut(victim),
        };
        run.kernel.add_module("bug", module).unwrap();
        let Err(Error::Diverged(divergence)) = replay.run(&mut run.kernel, &mut run.town) else {
            panic!("{expected_sections:?} went unseen");
        };
        let Divergence {
            step,
            last_good_step,
            sections,
            objects,
            ..
        } = &divergence;
        assert_eq!(
            (*step, *last_good_step, &objects[..]),
            (7, 6, expected_objects)
        );
        assert_eq!(sections, expected_sections);
        let text = divergence.to_string();
        assert!(objects.iter().all(|it| text.contains(&format!("{it:?}"))));
    }
}

#[test]
fn a_divergence_in_a_timers_deadline_shows_in_its_very_step() {
    let mut run = Run::new(Kernel::builder(), 0);
    let timer = run
        .kernel
        .schedule(run.kinds[0], Ticks(900), Counted(0))
        .unwrap();
    let file = run.record(JournalConfig::default());
    (0..9).for_each(|_| run.step());
    run.kernel.stop_recording(&run.town).unwrap();

    let (mut replay, mut run) = Run::replaying(file.bytes(), 0);
    replay.seek(&mut run.kernel, &mut run.town, 4).unwrap();
    assert!(run.kernel.reschedule(timer, Ticks(800)));
    let Err(Error::Diverged(divergence)) = replay.run(&mut run.kernel, &mut run.town) else {
        panic!("it went unseen");
    };
    assert_eq!(
        (divergence.step, divergence.sections),
        (5, vec!["kernel.timers".to_owned()])
    );
}

#[test]
fn the_hosts_writes_replay_in_a_build_whose_values_have_another_field() {
    #[derive(Clone, Serialize, Deserialize)]
    struct Old {
        gold: u8,
    }
    #[derive(Clone, Serialize, Deserialize)]
    struct New {
        silver: Option<u8>,
        gold: u32,
    }
    let (mut old, mut purses, file) = (kernel(), Tracked::new(), Shared::default());
    old.add_tracked("purses", |it| it, |it| it).unwrap();
    let objects = [(); 3].map(|()| old.create_object().unwrap());
    step(&mut old, &mut purses);
    (old.record_into(&purses, file.clone(), JournalConfig::default())).unwrap();
    purses.insert(objects[2], Old { gold: 200 });
    step(&mut old, &mut purses);
    old.stop_recording(&purses).unwrap();

    let mut replay = Replay::from_reader(Cursor::new(file.bytes())).unwrap();
    let (mut new, mut purses) = (kernel(), Tracked::<New>::new());
    new.add_tracked("purses", |it| it, |it| it).unwrap();
    replay.run(&mut new, &mut purses).unwrap();
    assert_eq!((purses.len(), purses[objects[2]].gold), (1, 200));
    assert_eq!(Vec::from_iter(replay.unchecked_sections()), ["purses"]);
}

#[test]
fn the_end_of_a_recording_tells_of_a_record_that_has_changed_with_no_mark() {
    let mut run = Run::new(Kernel::builder(), 30);
    run.record(JournalConfig::default());
    (0..5).for_each(|_| run.step());
    run.town.ages.values_mut().next().unwrap().0 += 1;
    let error = run
        .kernel
        .stop_recording(&run.town)
        .unwrap_err()
        .to_string();
    assert!(
        error.contains("section \"ages\": it has changed with no mark"),
        "{error}"
    );
}

/// Each flush waits to be told how it ends.
struct Gated(mpsc::Receiver<io::Result<()>>);

impl Write for Gated {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.recv().unwrap_or(Ok(()))
    }
}

#[test]
fn saves_come_out_whole_though_the_journal_is_stuck_and_then_fails() {
    let (mut run, (gate, gated)) = (Run::new(Kernel::builder(), 30), mpsc::channel());
    (run.kernel
        .record_into(&run.town, Gated(gated), JournalConfig::default()))
    .unwrap();
    // The later ones find the writer too far behind, and do without it.
    let saves = Vec::from_iter((0..140).map(|_| {
        run.step();
        let captured = run.kernel.capture_save(&run.town).unwrap();
        (captured, run.kernel.save(&run.town).unwrap())
    }));
    gate.send(Err(io::Error::other("no disk"))).unwrap();
    drop(gate);
    for (captured, whole) in saves {
        assert_eq!(captured.check().unwrap(), whole);
    }
    let error = run.kernel.stop_recording(&run.town).unwrap_err();
    assert!(error.to_string().contains("no disk"));
}

#[test]
fn a_recorded_step_allocates_nothing_while_the_writer_keeps_up() {
    /// Tells when the writer has handed a step's buffers back.
    struct Telling(mpsc::Sender<()>);

    impl Write for Telling {
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            Ok(bytes.len())
        }

        fn flush(&mut self) -> io::Result<()> {
            self.0.send(()).map_err(io::Error::other)
        }
    }

    let (mut run, (told, flushes)) = (Run::crowded(0), mpsc::channel());
    let ageing = |cx: &mut Context<'_, Town>| {
        let object = cx.world.objects[0];
        cx.world.wealth[object].0 += 1;
        let short_lived = cx.create_object().unwrap();
        cx.destroy_object(short_lived);
    };
    run.kernel.add_module("ageing", ageing).unwrap();
    (run.kernel
        .schedule_repeating(run.kinds[0], Ticks(1), Ticks(1), Counted(1)))
    .unwrap();
    let config = JournalConfig::default().sync_every(std::time::Duration::MAX);
    (run.kernel.record_into(&run.town, Telling(told), config)).unwrap();
    let mut allocations_of = |steps| {
        let each = (0..steps).map(|_| {
            flushes.recv().unwrap();
            allocation_counter::measure(|| run.step()).count_total
        });
        each.sum::<u64>()
    };
    allocations_of(100);
    assert_eq!(allocations_of(100), 0);
}
