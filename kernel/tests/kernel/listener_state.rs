//! What rollbacks and loads do to listeners and clean-ups.

use std::sync::Arc;

use tickwright::events::{ScopeNeeded, Trigger};
use tickwright::{
    AnyEvent, Context, Event, Expiry, JournalConfig, Kernel, KernelBuilder, Replay, Save,
    Subscription, Ticks, Topics,
};

use crate::support::*;

fn hear(kernel: &mut Kernel<Words>) -> String {
    kernel.publish(line("")).unwrap();
    said(kernel)
}

fn act(kernel: &mut Kernel<Words>, number: u32) {
    kernel.publish(Number(number)).unwrap();
    said(kernel);
}

fn open(cx: &mut Context<'_, Words>, path: &'static str) {
    let scope = cx.open_scope::<Game>(path).unwrap();
    cx.within(scope).unwrap().on(say::<_, Line>(path));
}

#[test]
fn what_an_undone_step_added_is_there_once_after_its_repeat() {
    let (mut kernel, mut world) = (kernel::<Words>(), Words::new());
    let map = kernel.open_scope::<Game>("map").unwrap();
    kernel.on(move |cx, &Number(number)| {
        let word = ["early", "late"][number as usize];
        cx.on(say::<_, Line>(word));
        let mut inside = cx.within(map).unwrap();
        inside.on(say::<_, Line>("map"));
        inside.on_end(move |cx| cx.world.push(word.into())).unwrap();
    });
    act(&mut kernel, 0);
    let then = kernel.checkpoint(&mut world).unwrap();
    kernel.on(say::<_, Line>("host"));
    for _ in 0..3 {
        kernel.roll_back(&mut world, then).unwrap();
        assert_eq!(hear(&mut kernel), "early map host");
        act(&mut kernel, 1);
        assert_eq!(hear(&mut kernel), "early map host late map");
    }
    // Each undone step's clean-up has run at its rollback.
    assert_eq!(std::mem::take(&mut world), ["late", "late"]);
    kernel.end_scope(&mut world, map);
    assert_eq!(world, ["late", "early"]);
}

#[test]
fn a_scope_that_an_undone_step_opened_again_keeps_only_the_listeners_that_it_had() {
    let (mut kernel, mut world) = (kernel::<Words>(), Words::new());
    kernel.on(
        |cx, &Number(number)| match (number, cx.find_scope::<Game>("a")) {
            (0, None) => open(cx, "a"),
            (0, Some(scope)) => _ = cx.end_scope(scope),
            (_, scope) => {
                _ = cx
                    .within(scope.unwrap())
                    .unwrap()
                    .on(say::<_, Line>("extra"))
            }
        },
    );
    act(&mut kernel, 0);
    kernel.on(say::<_, Line>("engine"));
    let then = kernel.checkpoint(&mut world).unwrap();
    for _ in 0..2 {
        for number in [0, 0, 1] {
            act(&mut kernel, number);
        }
        assert_eq!(hear(&mut kernel), "engine a extra");
        for _ in 0..2 {
            kernel.roll_back(&mut world, then).unwrap();
            assert_eq!(hear(&mut kernel), "a engine");
        }
    }
}

#[test]
fn a_listener_that_an_undone_step_removed_is_back_with_its_handle() {
    let (mut kernel, mut world) = (kernel::<Words>(), Words::new());
    let token = Arc::new(());
    let held = token.clone();
    let once = kernel.on(move |cx, _: &Line| cx.world.push(format!("once{}", undropped(&held))));
    kernel.on(say::<_, Line>("always"));
    kernel.on(move |cx, _: &Number| {
        assert!(cx.off(once));
        cx.on(say::<_, Line>("heir"));
    });
    let then = kernel.checkpoint(&mut world).unwrap();
    for _ in 0..2 {
        kernel.roll_back(&mut world, then).unwrap();
        assert_eq!(hear(&mut kernel), "once1 always");
        act(&mut kernel, 0);
        assert_eq!(hear(&mut kernel), "always heir");
    }
    kernel.forget_history();
    assert_eq!(undropped(&token), 0);
}

#[test]
fn a_removed_listener_stays_away_if_the_host_removes_it_too() {
    let (mut kernel, mut world) = (kernel::<Words>(), Words::new());
    kernel.on(|cx, _: &ScopeNeeded| open(cx, "map"));
    let map = kernel.open_scope::<Game>("map").unwrap();
    let scoped = kernel.within(map).unwrap().on(say::<_, Line>("old map"));
    let unwanted = kernel.on(say::<_, Line>("unwanted"));
    let by_prefix = |cx: &mut Context<'_, Words>, _: AnyEvent<'_>| cx.world.push("prefix".into());
    let watcher = kernel.on_topics(Topics::prefix("chat"), by_prefix).unwrap();
    kernel.on(move |cx, _: &Number| {
        assert_eq!([scoped, unwanted, watcher].map(|it| cx.off(it)), [true; 3]);
        cx.end_scope(map);
    });
    let then = kernel.checkpoint(&mut world).unwrap();
    act(&mut kernel, 0);
    assert_eq!(
        (hear(&mut kernel), kernel.stats().listeners),
        ("".into(), 2)
    );
    assert!(!kernel.off(unwanted));
    kernel.register::<Typed>().unwrap();

    kernel.roll_back(&mut world, then).unwrap();
    kernel.publish(Typed(0)).unwrap();
    assert_eq!(hear(&mut kernel), "old map prefix prefix");
    assert_eq!(kernel.stats().listeners, 4);
}

#[test]
fn a_scope_that_a_step_ended_comes_back_with_its_handle_and_its_own_listeners() {
    for has_opener in [false, true] {
        let (mut kernel, mut world) = (kernel::<Words>(), Words::new());
        if has_opener {
            kernel.on(|cx, _: &ScopeNeeded| open(cx, "map"));
        }
        let map = kernel.open_scope::<Game>("map").unwrap();
        let [first, _] =
            ["first", "later"].map(|word| kernel.within(map).unwrap().on(say::<_, Line>(word)));
        (kernel.within(map).unwrap()).on(move |cx, _: &Typed| assert!(cx.end_scope(map)));
        kernel.on(say::<_, Line>("engine"));
        // The other scope takes the map's slot.
        kernel.on(move |cx, &Number(number)| match number {
            0 => assert!(cx.off(first)),
            _ => open(cx, "other"),
        });
        let older = kernel.checkpoint(&mut world).unwrap();
        act(&mut kernel, 0);
        let newer = kernel.checkpoint(&mut world).unwrap();
        let mut others = Vec::new();
        let (some, all) = ("later engine", "first later engine");
        for (then, heard) in [(newer, some), (newer, some), (older, all), (older, all)] {
            kernel.roll_back(&mut world, then).unwrap();
            if then == older {
                assert!(kernel.is_open(map) && !others.iter().any(|&it| kernel.is_open(it)));
            }
            assert_eq!(hear(&mut kernel), heard);
            kernel.publish(Typed(0)).unwrap();
            assert_eq!(step(&mut kernel, &mut world).faults, []);
            act(&mut kernel, 1);
            assert_eq!(hear(&mut kernel), "engine other");
            let other = kernel.find_scope::<Game>("other").unwrap();
            assert!(!others.contains(&other) && other != map);
            others.push(other);
        }
    }
}

#[test]
fn what_a_scope_cannot_get_back_is_an_error_or_a_fault_that_names_it() {
    for is_by_a_step in [false, true] {
        let (mut kernel, mut world) = (kernel::<Words>(), Words::new());
        let (map, token) = (kernel.open_scope::<Game>("map").unwrap(), Arc::new(()));
        let (mut inside, held) = (kernel.within(map).unwrap(), token.clone());
        inside.on(say::<_, Line>("first"));
        inside.on(move |_, _: &Typed| _ = undropped(&held));
        if is_by_a_step {
            inside.on_end(|_| {}).unwrap();
        }
        kernel.on(move |cx, _: &Number| _ = cx.end_scope(map));
        let then = kernel.checkpoint(&mut world).unwrap();
        match is_by_a_step {
            true => act(&mut kernel, 0),
            false => assert!(kernel.end_scope(&mut world, map)),
        }
        assert_eq!(undropped(&token), usize::from(is_by_a_step));

        let refusal = kernel.roll_back(&mut world, then).unwrap_err().to_string();
        assert!(refusal.contains("map") && !kernel.is_open(map), "{refusal}");
        kernel.on(|cx, _: &ScopeNeeded| open(cx, "map"));
        kernel.roll_back(&mut world, then).unwrap();
        let faults = step(&mut kernel, &mut world).faults;
        let lacks = if is_by_a_step {
            "clean-ups"
        } else {
            Typed::NAME
        };
        let names = |text: String| text.contains("map") && text.contains(lacks);
        assert!(
            matches!(&faults[..], [it] if names(it.to_string())),
            "{faults:?}"
        );
        assert_eq!(
            hear(&mut kernel),
            if is_by_a_step { "first" } else { "map" }
        );
    }
}

#[test]
fn a_scope_that_the_host_ended_gets_back_what_its_clean_up_removed_and_tells_of_a_doubt() {
    fn open_two(cx: &mut Context<'_, Words>) -> Subscription {
        let map = cx.open_scope::<Game>("map").unwrap();
        let mut inside = cx.within(map).unwrap();
        let [first, second] = ["first", "second"].map(|word| inside.on(say::<_, Line>(word)));
        inside.on_end(move |cx| _ = cx.off(second)).unwrap();
        first
    }
    for removes_first in [false, true] {
        let (mut kernel, mut world) = (kernel::<Words>(), Words::new());
        kernel.on(|cx, _: &ScopeNeeded| _ = open_two(cx));
        kernel.on(move |cx, _: &Number| {
            let first = open_two(cx);
            assert!(!removes_first || cx.off(first));
        });
        act(&mut kernel, 0);
        let then = kernel.checkpoint(&mut world).unwrap();
        kernel.end_scope(&mut world, kernel.find_scope::<Game>("map").unwrap());
        kernel.roll_back(&mut world, then).unwrap();
        let faults = step(&mut kernel, &mut world).faults;
        assert_eq!(faults.len(), usize::from(removes_first));
        assert!(removes_first || hear(&mut kernel) == "first second");
    }
}

#[test]
fn a_clean_up_that_was_added_again_is_undone_by_a_deeper_rollback() {
    fn add(cx: &mut Context<'_, Words>) {
        let map = cx.find_scope::<Game>("map").unwrap();
        let tell = |cx: &mut Context<'_, Words, Game>| {
            let word = if cx.is_repeat() { "again" } else { "ended" };
            cx.world.push(word.into());
        };
        cx.within(map).unwrap().on_end(tell).unwrap();
    }
    for depths in [&[1, 0][..], &[0]] {
        let (mut kernel, mut world) = (kernel::<Words>(), Words::new());
        let map = kernel.open_scope::<Game>("map").unwrap();
        kernel.on(|cx, _: &ScopeNeeded| {
            cx.open_scope::<Game>("map").unwrap();
            add(cx);
        });
        kernel.on(move |cx, &Number(ends)| match ends {
            0 => add(cx),
            _ => assert!(cx.end_scope(map)),
        });
        let checkpoints = [0, 1].map(|number| {
            let checkpoint = kernel.checkpoint(&mut world).unwrap();
            act(&mut kernel, number);
            checkpoint
        });
        for &depth in depths {
            kernel.roll_back(&mut world, checkpoints[depth]).unwrap();
        }
        assert_eq!(std::mem::take(&mut world), ["again"]);
        assert!(kernel.end_scope(&mut world, map) && world.is_empty());
    }
}

#[test]
fn a_shelved_closure_goes_when_the_host_removes_its_listener() {
    let (mut kernel, token) = (kernel::<Words>(), Arc::new(()));
    let held = token.clone();
    let once = kernel.on(move |_, _: &Line| _ = undropped(&held));
    kernel.on(move |cx, _: &Number| _ = cx.off(once));
    kernel.checkpoint(&mut Words::new()).unwrap();
    act(&mut kernel, 0);
    assert_eq!(undropped(&token), 1);
    kernel.off(once);
    said(&mut kernel);
    assert_eq!(undropped(&token), 0);
}

#[test]
fn the_running_hash_knows_a_scope_whose_first_timer_came_in_the_step_that_ended_it() {
    let (mut kernel, mut world) = (kernel::<Words>(), Words::new());
    let map = kernel.open_scope::<Game>("map").unwrap();
    let kind = kernel
        .add_timer_kind("fuse", |_, _: Expiry<u8>| {})
        .unwrap();
    kernel.on(move |cx, &Number(ends)| {
        cx.within(map).unwrap().schedule(kind, Ticks(9), 0).unwrap();
        assert!(ends == 0 || cx.end_scope(map));
    });
    kernel.running_hash(&mut world).unwrap();
    let then = kernel.checkpoint(&mut world).unwrap();
    act(&mut kernel, 1);
    kernel.roll_back(&mut world, then).unwrap();
    act(&mut kernel, 0);
    let afresh = kernel.running_hash_afresh(&world).unwrap();
    assert_eq!(kernel.running_hash(&mut world).unwrap(), &afresh);
}

#[test]
fn an_undone_listener_does_not_stand_in_for_one_that_the_host_removed() {
    let (mut kernel, mut world) = (kernel::<Words>(), Words::new());
    let map = kernel.open_scope::<Game>("map").unwrap();
    let first = kernel.within(map).unwrap().on(say::<_, Line>("first"));
    kernel.on(move |cx, _: &Number| {
        cx.within(map).unwrap().on(say::<_, Line>("second"));
        open(cx, "other");
    });
    let then = kernel.checkpoint(&mut world).unwrap();
    kernel.off(first);
    act(&mut kernel, 0);
    kernel.roll_back(&mut world, then).unwrap();
    assert_eq!(hear(&mut kernel), "");
}

#[test]
fn handlers_that_an_undone_step_started_still_hear_triggers() {
    let (mut kernel, mut world) = (kernel::<Words>(), Words::new());
    kernel.on(|cx, _: &Number| _ = cx.tag("door").unwrap());
    let then = kernel.checkpoint(&mut world).unwrap();
    act(&mut kernel, 0);
    kernel.roll_back(&mut world, then).unwrap();
    kernel.publish(Trigger::new("door")).unwrap();
    let counts = step(&mut kernel, &mut world).counts;
    assert_eq!(counts.events_unheard, 0);
}

#[test]
fn a_prefix_that_is_given_twice_counts_once() {
    #[derive(tickwright::Event)]
    #[event(name = "key", audiences(Game))]
    struct Key(#[event(member)] tickwright::Member);

    let (mut kernel, mut world) = (kernel::<Words>(), Words::new());
    kernel.register::<Key>().unwrap();
    kernel.leave_world_out();
    let map = kernel.open_scope::<Game>("map").unwrap();
    let topics = Topics::prefix("key.a").or_prefix("key.a");
    let mut inside = kernel.within(map).unwrap();
    (inside.on_topics(topics, |cx, _| cx.world.push("key".into()))).unwrap();
    let save = kernel.save(&world).unwrap();
    kernel.load(&mut world, &save).unwrap();
    kernel.publish(Key("a".into())).unwrap();
    assert_eq!(said(&mut kernel), "key");
    assert!(kernel.end_scope(&mut world, map));
}

#[test]
fn a_removed_listener_is_dropped_once_no_checkpoint_is_older() {
    let builder = Kernel::builder().max_history_steps(Ticks(3));
    let (mut kernel, token) = (saving::<Words>(builder), Arc::new(()));
    let held = token.clone();
    let once = kernel.on(move |_, _: &Line| _ = undropped(&held));
    kernel.on(move |cx, _: &Number| _ = cx.off(once));
    let kept = [(); 5].map(|()| {
        kernel.checkpoint(&mut Words::new()).unwrap();
        act(&mut kernel, 0);
        undropped(&token)
    });
    assert_eq!(kept, [1, 1, 1, 0, 0]);
}

#[test]
fn a_recorded_rollback_that_a_replay_could_not_follow_is_a_fault() {
    // A replay has only the checkpoints that were taken during the recording.
    for (path, is_recorded, faults) in [("new", false, 0), ("old", false, 2), ("old", true, 0)] {
        let (mut kernel, mut world) = (kernel::<Words>(), Words::new());
        kernel.open_scope::<Game>("old").unwrap();
        kernel.on(move |cx, _: &Typed| {
            let scope =
                (cx.find_scope::<Game>(path)).unwrap_or_else(|| cx.open_scope(path).unwrap());
            let mut inside = cx.within(scope).unwrap();
            inside.on(say::<_, Line>(path));
            inside.on_end(|_| {}).unwrap();
        });
        let mut then = kernel.checkpoint(&mut world).unwrap();
        (kernel.record_into(&world, std::io::sink(), JournalConfig::default())).unwrap();
        if is_recorded {
            then = kernel.checkpoint(&mut world).unwrap();
        }
        kernel.publish(Typed(0)).unwrap();
        said(&mut kernel);
        kernel.roll_back(&mut world, then).unwrap();
        let report = step(&mut kernel, &mut world);
        assert_eq!((report.faults.len(), report.halted), (faults, false));
        assert!(
            report
                .faults
                .iter()
                .all(|it| it.message.contains("a replay cannot"))
        );
    }
}

/// Opens `a` and `b` as it is told to.
fn with_scopes(later_build: fn(&mut Kernel<Words>)) -> Kernel<Words> {
    let mut kernel = kernel::<Words>();
    kernel.on(|cx, &Number(which)| open(cx, ["a", "b"][which as usize]));
    kernel.on(|cx, needed: &ScopeNeeded| open(cx, if &*needed.path == "a" { "a" } else { "b" }));
    later_build(&mut kernel);
    kernel
}

#[test]
fn a_load_gives_the_listeners_of_scopes_their_saved_order() {
    let mut saved = with_scopes(|_| {});
    act(&mut saved, 0);
    saved.on(say::<_, Line>("engine"));
    act(&mut saved, 1);
    assert_eq!(hear(&mut saved), "a engine b");
    let save = Save::from_bytes(&saved.save(&Words::new()).unwrap().to_bytes()).unwrap();

    type SetUp = fn(&mut Kernel<Words>);
    let builds: [(SetUp, _); 4] = [
        (
            |kernel| _ = kernel.on(say::<_, Line>("engine")),
            "a engine b",
        ),
        (
            |kernel| {
                act(kernel, 1);
                kernel.on(say::<_, Line>("engine"));
            },
            "a engine b",
        ),
        (
            |kernel| {
                kernel.on(say::<_, Typed>("new"));
                kernel.on(say::<_, Line>("engine"));
            },
            "a engine b",
        ),
        // Either could be the one that was saved, so nothing moves.
        (
            |kernel| _ = ["new", "engine"].map(|word| kernel.on(say::<_, Line>(word))),
            "new engine a b",
        ),
    ];
    for (set_up, order) in builds {
        let mut loading = with_scopes(set_up);
        loading.load(&mut Words::new(), &save).unwrap();
        assert_eq!(hear(&mut loading), order);
    }
}

#[test]
fn a_replay_hears_the_scopes_that_were_open_at_its_start_in_their_recorded_order() {
    let set_up = |builder: KernelBuilder<Words>, opens_first: bool| {
        let mut kernel = saving(builder);
        kernel.on(|cx, _: &ScopeNeeded| open(cx, "map"));
        if opens_first {
            let map = kernel.open_scope::<Game>("map").unwrap();
            kernel.within(map).unwrap().on(say::<_, Line>("map"));
        }
        kernel.on(say::<_, Line>("engine"));
        kernel
    };
    let (mut kernel, mut world) = (set_up(Kernel::builder(), true), Words::new());
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a.journal");
    (kernel.record(&world, &path, JournalConfig::default())).unwrap();
    kernel.publish(line("")).unwrap();
    step(&mut kernel, &mut world);
    kernel.stop_recording(&world).unwrap();

    let (mut replay, mut replayed) = (Replay::open(&path).unwrap(), Words::new());
    (replay.run(&mut set_up(replay.builder(), false), &mut replayed)).unwrap();
    assert_eq!(replayed, ["map", "engine"]);
}
