//! With default settings, nothing is left out of a save, and no good file is replaced by a worse one.

use std::{fs, io};

use tickwright::events::{Restored, SaveFinished, ScopeNeeded};
use tickwright::{
    Culprit, DirtyMask, Error, Expiry, JournalConfig, Kernel, ObjectId, Receiver, Replay, Save,
    Sections, Ticks, TimerConfig,
};

use crate::journal::Shared;
use crate::support::*;

#[test]
fn a_timer_kind_is_left_out_of_saves_only_if_it_says_so() {
    let (mut kernel, mut log) = (saving::<Log>(Kernel::builder()), Log::new());
    let stun = logging_kind(&mut kernel);
    let sparkle = TimerConfig::new("sparkle").transient();
    let sparkle = (kernel.add_timer_kind(sparkle, |cx, _: Expiry<()>| cx.world.push(0))).unwrap();
    let undecided = kernel.add_timer_kind(TimerConfig::new("burn").codec(), |_, _: Expiry<()>| {});
    assert_eq!(
        undecided.unwrap_err().to_string(),
        "nothing says whether saves keep timer kind \"burn\": call `persistent` or `transient` on its `TimerConfig`"
    );

    kernel.schedule(stun, Ticks(1), 7).unwrap();
    kernel.schedule(sparkle, Ticks(1), ()).unwrap();
    let save = kernel.save(&log).unwrap();
    kernel.load(&mut log, &save).unwrap();
    assert_eq!(logged(&mut kernel), [7]);
}

#[test]
fn a_world_whose_sections_were_forgotten_is_refused() {
    #[derive(Sections)]
    struct World {
        gold: u32,
    }
    let (mut kernel, world) = (Kernel::builder().build().unwrap(), World { gold: 1 });
    let try_all = |kernel: &mut Kernel<World>| {
        [
            kernel.save(&world).map(drop),
            kernel.snapshot(&world).map(drop),
            kernel.state_hash(&world).map(drop),
            kernel.record_into(&world, io::sink(), JournalConfig::default()),
        ]
    };
    for outcome in try_all(&mut kernel) {
        assert!(
            outcome
                .unwrap_err()
                .to_string()
                .contains("call `add_sections`")
        );
    }
    kernel.add_sections().unwrap();
    assert!(try_all(&mut kernel).iter().all(Result::is_ok));
    assert!(Kernel::<()>::builder().build().unwrap().save(&()).is_ok());
}

fn paying(builder: tickwright::KernelBuilder<u32>) -> Kernel<u32> {
    let mut kernel = saving(builder);
    kernel.on(|cx, paid: &Typed| *cx.world += paid.0);
    kernel
}

#[test]
fn what_the_lanes_accepted_is_in_the_last_save_and_in_the_journal() {
    let (mut kernel, mut gold, file) = (paying(Kernel::builder()), 0, Shared::default());
    let (folder, mut lane) = (
        tempfile::tempdir().unwrap(),
        kernel.lane("network").unwrap(),
    );
    kernel
        .record_into(&gold, file.clone(), JournalConfig::default())
        .unwrap();
    lane.push(Typed(5)).unwrap();
    let report = kernel.close_lanes(&mut gold);
    assert!(lane.push(Typed(6)).is_err() && report.tick.0 == 0 && !kernel.is_paused());
    kernel.save_to(&gold, folder.path().join("save")).unwrap();
    assert_eq!((kernel.shutdown(&mut gold).faults, gold), (vec![], 5));

    let (save, mut loaded) = (Save::read(folder.path().join("save")).unwrap(), 0);
    paying(Kernel::builder()).load(&mut loaded, &save).unwrap();
    let (mut replay, mut replayed) = (
        Replay::from_reader(io::Cursor::new(file.bytes())).unwrap(),
        0,
    );
    replay
        .run(&mut paying(replay.builder()), &mut replayed)
        .unwrap();
    assert_eq!((loaded, replayed), (5, 5));
}

#[test]
fn a_last_save_that_lacks_what_a_lane_accepted_is_a_fault() {
    let faults = |pushes: u32, saves_last: bool| {
        let (mut kernel, folder) = (paying(Kernel::builder()), tempfile::tempdir().unwrap());
        kernel
            .save_to(&0, folder.path().join("save"))
            .unwrap()
            .wait()
            .unwrap();
        if !saves_last {
            step(&mut kernel, &mut 0);
        }
        let mut lane = kernel.lane("network").unwrap();
        (0..pushes).for_each(|_| lane.push(Typed(1)).unwrap());
        kernel.shutdown(&mut 0).faults
    };
    let fault = &faults(1, true)[0];
    assert!(fault.culprit == Culprit::Save && fault.message.contains("[\"network\"]"));
    assert_eq!([faults(0, true), faults(1, false)], [[], []]);
}

#[test]
fn a_panic_halts_the_kernel_and_the_half_changed_world_is_not_saved() {
    let (mut kernel, mut purses) = (saving::<[u32; 2]>(Kernel::builder()), [10, 0]);
    kernel.on(|cx, trade: &Typed| {
        cx.world[0] -= trade.0;
        assert!(trade.0 < 5, "too much");
        cx.world[1] += trade.0;
    });
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("save");
    kernel.save_to(&purses, &path).unwrap().wait().unwrap();
    let good = fs::read(&path).unwrap();

    kernel.publish(Typed(7)).unwrap();
    assert!(step(&mut kernel, &mut purses).halted && purses == [3, 0]);
    for outcome in [
        kernel.save_to(&purses, &path).map(drop),
        kernel.save(&purses).map(drop),
        kernel.snapshot(&purses).map(drop),
    ] {
        assert!(outcome.unwrap_err().to_string().contains("halted"));
    }
    drop(kernel);
    assert_eq!(fs::read(&path).unwrap(), good);
}

#[test]
fn a_callback_goes_through_its_world_while_it_marks_sends_and_draws() {
    let mut kernel = Kernel::<Vec<(ObjectId, u64)>>::builder().build().unwrap();
    let mut outbox = kernel.open_outbox("network").unwrap();
    let wander = |cx: &mut tickwright::Context<'_, Vec<(ObjectId, u64)>>| {
        let (units, mut kernel) = cx.split();
        for (index, (object, dice)) in units.iter_mut().enumerate() {
            *dice = kernel.rng().next_u64();
            kernel.mark_dirty(*object, DirtyMask(1));
            kernel.send(Receiver::Everyone, line(index)).unwrap();
        }
    };
    kernel.add_module("wandering", wander).unwrap();
    let mut units = Vec::from_iter((0..3).map(|_| (kernel.create_object().unwrap(), 0)));
    step(&mut kernel, &mut units);
    let mut sent = 0;
    outbox.drain(|_, _| sent += 1);
    assert_eq!((kernel.changes().len(), sent), (3, 3));
    assert!(units.iter().all(|&(_, dice)| dice != 0));
}

#[test]
fn neither_a_journal_nor_a_save_replaces_another_sort_of_file() {
    let (mut kernel, folder) = (paying(Kernel::builder()), tempfile::tempdir().unwrap());
    let [key, save, journal] = ["key", "save", "journal"].map(|name| folder.path().join(name));
    fs::write(&key, "-----BEGIN PRIVATE KEY-----").unwrap();
    kernel.save_to(&0, &save).unwrap().wait().unwrap();
    kernel
        .record(&0, &journal, JournalConfig::default())
        .unwrap();
    kernel.stop_recording(&0).unwrap();
    let contents = || [&key, &save, &journal].map(|path| fs::read(path).unwrap());
    let before = contents();
    for outcome in [
        kernel.record(&0, &key, JournalConfig::default()),
        kernel.record(&0, &save, JournalConfig::default()),
        kernel.save_to(&0, &key).unwrap().wait(),
        kernel.save_to(&0, &journal).unwrap().wait(),
    ] {
        assert!(
            outcome
                .unwrap_err()
                .to_string()
                .contains("holds something other than")
        );
    }
    assert_eq!(contents(), before);
}

#[test]
fn an_earlier_journal_is_kept_and_one_that_is_being_written_is_left_alone() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("match.journal");
    for steps in 1..=3 {
        let mut kernel = paying(Kernel::builder());
        kernel.record(&0, &path, JournalConfig::default()).unwrap();
        let second = paying(Kernel::builder()).record(&0, &path, JournalConfig::default());
        assert!(matches!(second, Err(Error::File { .. })));
        (0..steps).for_each(|_| drop(step(&mut kernel, &mut 0)));
    }
    let steps = ["match.1.journal", "match.2.journal", "match.journal"]
        .map(|name| Replay::open(folder.path().join(name)).unwrap().steps());
    assert_eq!(steps, [1, 2, 3]);
}

#[test]
fn a_recording_is_refused_at_once_if_an_event_with_a_listener_has_no_codec() {
    let set_up = |builder| {
        let mut kernel = paying(builder);
        kernel.on(|cx, typed: &Typed| cx.publish(Number(typed.0)).unwrap());
        kernel.on(|cx, number: &Number| *cx.world += 100 * number.0);
        kernel
    };
    let (mut kernel, mut gold, file) = (set_up(Kernel::builder()), 0, Shared::default());
    let refused = kernel.record_into(&gold, io::sink(), JournalConfig::default());
    assert!(
        refused
            .unwrap_err()
            .to_string()
            .contains("[\"test.number\"]")
    );

    let config = JournalConfig::default().never_an_input::<Number>();
    kernel.record_into(&gold, file.clone(), config).unwrap();
    let late = kernel.add_timer_kind(TimerConfig::new("late").transient(), |_, _: Expiry<()>| {});
    assert!(
        late.unwrap_err()
            .to_string()
            .ends_with("\"late\": it has no codec")
    );
    let mut lane = kernel.lane("network").unwrap();
    lane.push(Typed(1)).unwrap();
    // Nobody hears this one, so the journal does not need it.
    lane.push(Bulk(1)).unwrap();
    step(&mut kernel, &mut gold);
    kernel.stop_recording(&gold).unwrap();

    let (mut replay, mut replayed) = (
        Replay::from_reader(io::Cursor::new(file.bytes())).unwrap(),
        0,
    );
    replay
        .run(&mut set_up(replay.builder()), &mut replayed)
        .unwrap();
    assert_eq!((gold, replayed), (101, 101));
}

#[test]
fn a_file_that_only_begins_blank_is_not_replaced() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let save = paying(Kernel::builder()).save(&0).unwrap();
    for last in [0, 1] {
        fs::write(&file, [&[0; 100_000][..], &[last]].concat()).unwrap();
        assert_eq!(save.write(&file).is_ok(), last == 0);
    }
}

#[test]
fn a_failed_save_that_nobody_hears_of_is_a_fault_in_a_step_or_at_shutdown() {
    let folder = tempfile::tempdir().unwrap();
    let (mut kernel, path) = (
        paying(Kernel::builder()),
        folder.path().join("missing/save"),
    );
    kernel.save_to(&0, &path).unwrap().wait().unwrap_err();
    assert_eq!(step(&mut kernel, &mut 0).faults, []);
    kernel.save_to(&0, &path).unwrap();
    until(|| {
        step(&mut kernel, &mut 0)
            .faults
            .iter()
            .any(|fault| fault.culprit == Culprit::Save)
    });

    kernel.on(|_, _: &SaveFinished| {});
    kernel.save_to(&0, &path).unwrap();
    assert_eq!(kernel.shutdown(&mut 0).faults, []);

    let mut kernel = paying(Kernel::builder());
    kernel.on(|_, _: &SaveFinished| {});
    kernel.close_lanes(&mut 0);
    let _unawaited = kernel.save_to(&0, &path).unwrap();
    assert!(
        kernel.shutdown(&mut 0).faults[0]
            .message
            .contains("missing")
    );
}

#[test]
fn a_pending_event_that_only_a_maps_listener_hears_loads_with_that_map() {
    let set_up = || {
        let mut kernel = saving::<Words>(Kernel::builder());
        kernel.on(|cx, needed: &ScopeNeeded| {
            let map = cx.open_scope::<Game>(&*needed.path).unwrap();
            cx.within(map).unwrap().on(echo("map"));
        });
        kernel
    };
    let (mut first, mut second) = (set_up(), set_up());
    let map = first.open_scope::<Game>("town").unwrap();
    first.within(map).unwrap().on(echo("map"));
    first.publish(line("toll")).unwrap();
    second
        .load(&mut Words::new(), &first.save(&Words::new()).unwrap())
        .unwrap();
    assert_eq!(said(&mut second), "map:toll");
}

#[test]
fn a_load_or_a_replay_in_which_a_listener_panics_says_so() {
    let (mut kernel, file) = (paying(Kernel::builder()), Shared::default());
    kernel
        .record_into(&0, file.clone(), JournalConfig::default())
        .unwrap();
    kernel.publish(Typed(1)).unwrap();
    let (mut gold, save) = (0, kernel.save(&0).unwrap());
    step(&mut kernel, &mut gold);
    kernel.stop_recording(&gold).unwrap();
    kernel.on(|_, _: &Restored| panic!("in the load"));
    assert!(
        kernel
            .load(&mut gold, &save)
            .unwrap_err()
            .to_string()
            .contains("in the load")
    );

    let mut replay = Replay::from_reader(io::Cursor::new(file.bytes())).unwrap();
    let mut kernel = saving(replay.builder());
    kernel.on(|_, _: &Typed| panic!("in the replay"));
    assert!(
        replay
            .run(&mut kernel, &mut gold)
            .unwrap_err()
            .to_string()
            .contains("in the replay")
    );
}
