//! Saves and snapshots.

use std::fs;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tickwright::events::{Ready, SaveFinished};
use tickwright::{
    ClockId, Context, CvarConfig, EndedTimer, Error, Event, Expiry, Kernel, ObjectId, Question,
    Reply, Rng, Save, Sections, Ticks, TimerConfig, TimerKind, WorkerConfig,
};

use crate::stateful::{Riddle, Worker, builder, rig};
use crate::support::*;

fn through_a_file(save: Result<Save, Error>) -> Save {
    Save::from_bytes(&save.unwrap().to_bytes()).unwrap()
}

fn persistent(kernel: &mut Kernel<Log>, name: &str) -> TimerKind<u32> {
    kernel
        .add_timer_kind(TimerConfig::new(name).persistent(), |cx, timer| {
            cx.world.push(*timer.payload)
        })
        .unwrap()
}

#[track_caller]
fn refusal<W: 'static>(kernel: &mut Kernel<W>, world: &mut W, save: &Save) -> String {
    let before = kernel.state_hash(world).unwrap();
    let message = kernel.load(world, save).unwrap_err().to_string();
    assert_eq!(kernel.state_hash(world).unwrap(), before);
    message
}

#[test]
fn a_run_that_is_saved_and_loaded_at_any_step_goes_on_as_one_that_was_not() {
    for seed in 0..8 {
        let mut straight = rig(builder().seed(seed), Worker::Lockstep);
        let (mut resumed, mut dice) = (rig(builder().seed(seed), Worker::Lockstep), Rng::new(seed));
        for _ in 0..40 {
            let (steps, meddling) = (dice.below(15).into(), dice.below(u32::MAX));
            for rig in [&mut straight, &mut resumed] {
                rig.run(steps);
                rig.meddle(meddling);
            }
            let save = through_a_file(resumed.kernel.save(&resumed.world));
            // Into a kernel that is new, or that is in the middle of something else.
            resumed = rig(builder().seed(99), Worker::Lockstep);
            resumed.run(dice.below(2) as u64 * 20);
            if let Some(map) = resumed.kernel.find_scope::<Game>("map") {
                resumed.kernel.end_scope(&mut resumed.world, map);
            }
            resumed.kernel.load(&mut resumed.world, &save).unwrap();
            let hashes =
                [&mut straight, &mut resumed].map(|rig| rig.kernel.state_hash(&rig.world).unwrap());
            assert_eq!(hashes[0].differences(&hashes[1]), [""; 0], "seed {seed}");
        }
        assert!(straight.world.timers.len() > 50 && resumed.world.restores == 1);
    }
}

#[test]
fn a_snapshot_rolls_back_any_number_of_times_with_a_job_in_flight() {
    let mut rig = rig(builder(), Worker::Lockstep);
    for _ in 0..10 {
        rig.run(17);
        let snapshot = rig.kernel.snapshot(&rig.world).unwrap();
        let futures = [(); 3].map(|()| {
            rig.run(60);
            let future = rig.hash();
            rig.kernel.restore(&mut rig.world, &snapshot).unwrap();
            future
        });
        assert!(futures.iter().all(|future| *future == futures[0]) && futures[0] != rig.hash());
    }
}

#[test]
fn a_snapshot_holds_what_has_no_codec_and_a_save_leaves_out_or_refuses_it() {
    let (mut kernel, token) = (logging_kernel(), Arc::new(()));
    let kind = kernel
        .add_timer_kind(
            TimerConfig::new("owning").transient(),
            |cx, _: Expiry<Arc<()>>| cx.world.push(9),
        )
        .unwrap();
    let timer = kernel.schedule(kind, Ticks(1), token.clone()).unwrap();
    let save = through_a_file(kernel.save(&Log::new()));
    kernel.publish(Number(1)).unwrap();
    let message = kernel.save(&Log::new()).unwrap_err().to_string();
    assert_eq!(
        message,
        "cannot store event \"test.number\": it is not declared with `codec`"
    );

    let snapshot = kernel.snapshot(&Log::new()).unwrap();
    for _ in 0..2 {
        assert_eq!(logged(&mut kernel), [1, 9]);
        kernel.restore(&mut Log::new(), &snapshot).unwrap();
    }
    kernel.load(&mut Log::new(), &save).unwrap();
    drop(snapshot);
    assert_eq!((undropped(&token), kernel.remaining(timer)), (0, None));
    assert_ne!(kernel.schedule(kind, Ticks(9), token).unwrap(), timer);
}

#[test]
fn timers_that_share_a_deadline_keep_their_order_through_a_save() {
    let [(mut first, kind), (mut second, _)] = [(); 2].map(|()| {
        let mut kernel = kernel::<Log>();
        let kind = persistent(&mut kernel, "crowd");
        (kernel, kind)
    });
    // So that the order of their places is not that of their creation.
    let spent = Vec::from_iter((0..700).map(|_| first.schedule(kind, Ticks(1), 0).unwrap()));
    spent
        .into_iter()
        .for_each(|timer| assert!(first.cancel(timer)));
    (0..1200).for_each(|number| _ = first.schedule(kind, Ticks(1), number).unwrap());
    assert_eq!(logged(&mut first), Vec::from_iter(0..500));
    second
        .load(&mut Log::new(), &through_a_file(first.save(&Log::new())))
        .unwrap();
    assert_eq!(
        [(); 2].map(|()| logged(&mut second)),
        [Vec::from_iter(500..1000), Vec::from_iter(1000..1200)]
    );
}

#[test]
fn a_pending_start_up_event_comes_once_and_a_repeater_keeps_its_phase() {
    let [(mut first, kind), (mut second, _)] = [(); 2].map(|()| {
        let mut kernel = kernel::<Words>();
        kernel.on(echo("start"));
        kernel.on(say::<_, Ready>("ready"));
        let config = TimerConfig::new("beat").persistent();
        let kind = kernel.add_timer_kind(config, |cx, _: Expiry<()>| {
            cx.world
                .push(format!("{:?}", cx.now().since_start() - ms(700)))
        });
        kernel.publish(line("up")).unwrap();
        (kernel, kind.unwrap())
    });
    first
        .schedule_repeating(kind, ms(1000), ms(1000), ())
        .unwrap();
    (0..7).for_each(|_| drop(first.step(&mut Words::new(), ms(100))));
    first.publish(line("up")).unwrap();
    let mut words = Words::new();
    second
        .load(&mut words, &through_a_file(first.save(&Words::new())))
        .unwrap();
    (0..14).for_each(|_| drop(second.step(&mut words, ms(100))));
    assert_eq!(words, ["start:up", "300ms", "1.3s"]);
}

#[test]
fn the_timer_of_a_destroyed_object_is_only_cleaned_up_after_a_load() {
    let [(mut first, kind), (mut second, _)] = [(); 2].map(|()| {
        let mut kernel = kernel::<Words>();
        let config = (TimerConfig::new("decay")
            .persistent()
            .objects(|&object: &ObjectId| [object]))
        .cleanup(|cx: &mut Context<Words>, ended: EndedTimer<_>| {
            cx.world.push(format!("{:?}", ended.reason))
        });
        let kind = kernel
            .add_timer_kind(config, |cx, _| cx.world.push("expired".into()))
            .unwrap();
        (kernel, kind)
    });
    let [gone, kept] = [(); 2].map(|()| first.create_object().unwrap());
    first.schedule(kind, Ticks(2), gone).unwrap();
    first.destroy_object(&Words::new(), gone);
    second
        .load(
            &mut Words::new(),
            &through_a_file(first.save(&Words::new())),
        )
        .unwrap();
    assert_eq!(
        second.create_object().unwrap(),
        first.create_object().unwrap()
    );
    assert_eq!([(); 3].map(|()| said(&mut second)), ["", "Skipped", ""]);
    assert!(second.is_alive(kept) && !second.is_alive(gone));
}

#[test]
fn a_build_that_adds_and_reorders_kinds_and_events_still_loads() {
    let (mut old, mut new) = (kernel::<Log>(), kernel::<Log>());
    let timers = [("a", 1), ("b", 2)].map(|(name, number)| {
        let kind = persistent(&mut old, name);
        old.schedule(kind, Ticks(3), number).unwrap()
    });
    old.register::<(Line, Typed)>().unwrap();
    old.add_cvar(CvarConfig::new("removed", true)).unwrap();
    old.publish(Typed(7)).unwrap();
    new.add_clock("added").unwrap();
    new.on(|cx, typed: &Typed| cx.world.push(typed.0));
    persistent(&mut new, "added");
    let moved = TimerConfig::new("b").clock(ClockId::GAME).persistent();
    new.add_timer_kind(moved, |cx, timer: Expiry<u32>| {
        cx.world.push(10 * *timer.payload)
    })
    .unwrap();
    persistent(&mut new, "a");
    old.skip(ClockId::GAME, ms(5000)).unwrap();
    new.load(&mut Log::new(), &through_a_file(old.save(&Log::new())))
        .unwrap();
    assert!(new.cancel(timers[0]));
    assert_eq!([(); 3].map(|()| logged(&mut new)), [&[7][..], &[], &[20]]);
}

#[test]
fn a_changed_layout_is_refused_by_name_until_a_migration_leads_there() {
    #[derive(Event, Clone, Default, Serialize, Deserialize)]
    #[event(name = "test.inner", codec)]
    struct Old {
        inner: (u32, Vec<u8>),
    }
    #[derive(Event, Clone, Default, Serialize, Deserialize)]
    #[event(name = "test.inner", codec)]
    struct New {
        inner: (u32, Vec<i8>),
    }
    fn set_up<T: Event + Clone + Serialize + serde::de::DeserializeOwned>()
    -> (Kernel<T>, TimerKind<T>) {
        let mut kernel = kernel::<T>();
        kernel
            .add_section("world", |world| world, |world| world)
            .unwrap();
        kernel.register::<T>().unwrap();
        let kind = kernel
            .add_timer_kind(TimerConfig::new("kind").persistent(), |_, _| {})
            .unwrap();
        (kernel, kind)
    }
    let ((mut old, old_kind), (mut new, kind), mut world) =
        (set_up::<Old>(), set_up::<New>(), New::default());
    let value = Old {
        inner: (5, vec![200]),
    };
    old.schedule(old_kind, Ticks(9), value.clone()).unwrap();
    old.publish(value.clone()).unwrap();
    let save = through_a_file(old.save(&value));
    for name in ["world", "test.inner", "kind"] {
        let message = refusal(&mut new, &mut world, &save);
        assert!(
            message.contains(&format!(
                "{name:?}: the field `inner[1][]` was u8 and is now i8"
            )),
            "{message}"
        );
        new.add_migration(name, |old: Old| Ok(old.inner.0)).unwrap();
        new.add_migration(name, |number: u32| {
            Ok(New {
                inner: (number + 1, vec![]),
            })
        })
        .unwrap();
    }
    new.load(&mut world, &save).unwrap();
    assert_eq!(
        (
            world.inner.0,
            new.pending_timers(kind).next().unwrap().payload.inner.0
        ),
        (6, 6)
    );
}

#[test]
fn what_a_build_lacks_is_refused_by_name_unless_it_is_obsolete_or_has_a_default() {
    #[derive(Sections, Default)]
    struct Old {
        kept: u8,
        dropped: u8,
    }
    #[derive(Sections, Default)]
    struct New {
        #[section(name = "kept")]
        renamed: u8,
        #[section(default)]
        added: u8,
    }
    let (mut old, mut new, mut world) = (
        kernel::<Old>(),
        kernel::<New>(),
        New {
            renamed: 0,
            added: 9,
        },
    );
    old.add_sections().and(new.add_sections()).unwrap();
    let kind = old
        .add_timer_kind(TimerConfig::new("gone").persistent(), |_, _: Expiry<()>| {})
        .unwrap();
    let map = old.open_scope::<Game>("map").unwrap();
    old.on(|_, _: &Line| {});
    old.schedule(kind, Ticks(1), ()).unwrap();
    old.publish(line("hi")).unwrap();
    old.within(map)
        .unwrap()
        .publish(tickwright::events::QuitRequested)
        .unwrap();
    let save = through_a_file(old.save(&Old {
        kept: 1,
        dropped: 2,
    }));
    for name in ["chat.line", "gone", "dropped"] {
        assert!(
            refusal(&mut new, &mut world, &save).contains(&format!("{name:?}")),
            "{name}"
        );
        new.add_obsolete(name);
    }
    assert!(refusal(&mut new, &mut world, &save).contains("scope \"map\""));
    new.open_scope::<Game>("map").unwrap();
    new.load(&mut world, &save).unwrap();
    assert_eq!((world.renamed, world.added), (1, 0));
    let lacking = through_a_file(new.save(&world));
    old.add_obsolete("added");
    assert!(
        refusal(&mut old, &mut Old::default(), &lacking).contains("\"dropped\": it was not stored")
    );
}

#[test]
fn an_open_request_is_asked_again_or_ends_as_cancelled_and_no_old_answer_gets_through() {
    let set_up = |worker: Option<&'static str>| {
        let (mut kernel, (kept, questions)) = (kernel::<Words>(), std::sync::mpsc::channel());
        kernel.on(|cx, reply: &Reply<Riddle>| cx.world.push(format!("{:?}", reply.outcome)));
        let views = kernel.add_views(1, |_, (): &mut (), _| {}).unwrap();
        let work = move |job: &mut tickwright::Job, (): &()| {
            job.receive(|_, riddle: Question<Riddle>| kept.send(riddle).unwrap())
        };
        let worker = worker.map(|name| {
            kernel
                .spawn_worker(WorkerConfig::new(name).lockstep(true), &views, work)
                .unwrap()
        });
        (kernel, worker, questions)
    };
    let (mut kernel, worker, questions) = set_up(Some("oracle"));
    kernel.ask(worker.unwrap(), Riddle(1), Ticks(99)).unwrap();
    said(&mut kernel);
    let save = through_a_file(kernel.save(&Words::new()));
    kernel.load(&mut Words::new(), &save).unwrap();
    said(&mut kernel);
    let mut lane = kernel.lane("helper").unwrap();
    for answer in ["old", "new"] {
        lane.push(questions.recv().unwrap().answer(answer.into()))
            .unwrap();
    }
    assert_eq!(said(&mut kernel), "Ok(\"new\")");

    let (mut alone, ..) = set_up(None);
    alone.load(&mut Words::new(), &save).unwrap();
    assert_eq!(said(&mut alone), "Err(Cancelled)");
}

#[test]
fn after_a_load_every_object_is_dirty_and_views_are_filled_anew() {
    let mut kernel = kernel::<()>();
    let views = kernel.add_views(1, |_, view: &mut [Option<ObjectId>; 2], missing| {
        missing.for_each(|slot| view[slot.index] = slot.object)
    });
    let (mut reader, first) = (
        views.unwrap().reader().unwrap(),
        kernel.create_object().unwrap(),
    );
    let save = kernel.save(&()).unwrap();
    kernel.create_object().unwrap();
    kernel.destroy_object(&(), first);
    (0..9).for_each(|_| drop(step(&mut kernel, &mut ())));
    kernel.load(&mut (), &save).unwrap();
    step(&mut kernel, &mut ());
    assert_eq!(
        Vec::from_iter(kernel.changes().iter().map(|change| change.object)),
        [first]
    );
    assert_eq!(
        reader.read(|view, tick| (*view, tick.0)),
        Some(([Some(first), None], 1))
    );
}

#[test]
fn saves_are_written_in_order_off_the_tick_and_a_failure_leaves_the_old_file() {
    let (mut kernel, folder) = (kernel::<Log>(), tempfile::tempdir().unwrap());
    kernel.add_section("log", |log| log, |log| log).unwrap();
    kernel.on(|cx, finished: &SaveFinished| cx.world.push(finished.error.is_some().into()));
    let path = folder.path().join("game.save");
    kernel.save_to(&vec![1; 1_000_000], &path).unwrap();
    kernel.save_to(&vec![2], &path).unwrap();
    kernel.save_to(&vec![3], &path).unwrap().wait().unwrap();
    let below_a_file = path.join("game.save");
    assert!(matches!(
        kernel.save_to(&vec![4], below_a_file).unwrap().wait(),
        Err(Error::File { .. })
    ));
    assert_eq!(logged(&mut kernel), [0, 0, 0, 1]);
    let mut log = Log::new();
    kernel.load(&mut log, &Save::read(&path).unwrap()).unwrap();
    assert_eq!((log, fs::read_dir(&folder).unwrap().count()), (vec![3], 1));
}

#[test]
fn a_reset_starts_the_same_game_again_with_old_handles_spent() {
    let mut kernel = kernel::<()>();
    let (object, first_draw) = (kernel.create_object().unwrap(), kernel.rng().next_u64());
    kernel.hold(ClockId::GAME, "menu").unwrap();
    step(&mut kernel, &mut ());
    kernel.publish(Number(0)).unwrap();
    kernel.reset(&mut ());
    assert!(
        kernel.create_object().unwrap() != object
            && !kernel.is_alive(object)
            && !kernel.is_held(ClockId::GAME)
    );
    assert_eq!(
        (kernel.rng().next_u64(), kernel.now().since_start()),
        (first_draw, ms(0))
    );
    let report = step(&mut kernel, &mut ());
    assert_eq!((report.tick.0, report.counts.events), (1, 0));
}

#[test]
fn an_unhashed_section_is_saved_and_leaves_the_hash_alone() {
    #[derive(Sections)]
    struct Painted {
        #[section(unhashed)]
        colour: u32,
    }
    let (mut kernel, mut world) = (kernel::<Painted>(), Painted { colour: 1 });
    kernel.add_sections().unwrap();
    let (save, hash) = (
        kernel.save(&world).unwrap(),
        kernel.state_hash(&world).unwrap(),
    );
    world.colour = 2;
    assert_eq!(kernel.state_hash(&world).unwrap(), hash);
    kernel.load(&mut world, &save).unwrap();
    assert_eq!(world.colour, 1);
}

#[test]
fn a_section_in_the_host_s_format_is_checked_before_anything_changes() {
    let mut kernel = kernel::<String>();
    let write = |text: &String, bytes: &mut Vec<u8>| {
        bytes.extend(text.bytes());
        Ok(())
    };
    let read = |bytes: Option<&[u8]>| match bytes.map(String::from_utf8_lossy).as_deref() {
        Some("bad") | None => Err("it is no good".to_owned()),
        Some(text) => {
            let text = text.to_owned();
            Ok(|world: &mut String| *world = text)
        }
    };
    kernel.add_raw_section("text", write, read).unwrap();
    let [good, bad] = ["good", "bad"].map(|text| kernel.save(&text.into()).unwrap());
    let mut world = "now".to_owned();
    step(&mut kernel, &mut world);
    let error = kernel.load(&mut world, &bad).unwrap_err().to_string();
    assert!(
        error.contains("\"text\"") && error.contains("it is no good"),
        "{error}"
    );
    assert_eq!((&*world, kernel.tick().0), ("now", 1));
    kernel.load(&mut world, &good).unwrap();
    assert_eq!((&*world, kernel.tick().0), ("good", 0));
}
