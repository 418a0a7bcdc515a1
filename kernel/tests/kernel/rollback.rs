//! Checkpoints, rollbacks and the running hash, case by case.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tickwright::events::ScopeNeeded;
use tickwright::{
    AnyEvent, Checkpoint, ClockId, CvarConfig, DirtyMask, Error, Expiry, Kernel, KernelBuilder,
    ObjectId, Ticks, Topics, Tracked,
};

use crate::support::{Game, Line, Number, Typed, Words, line, said, say, undropped};
use crate::tracked::{Body, Token, World, changes, with_bodies};

fn cause_of<W: 'static>(kernel: &mut Kernel<W>, world: &mut W, checkpoint: Checkpoint) -> String {
    let error = kernel.roll_back(world, checkpoint).unwrap_err();
    assert!(matches!(error, Error::CheckpointGone { tick, .. } if tick == checkpoint.tick()));
    error.to_string()
}

#[test]
fn a_rollback_marks_only_what_it_changes_and_reports_the_lives() {
    let (mut kernel, mut world, [hurt, killed, _idle]) = with_bodies();
    let (then, before) = (kernel.checkpoint(&mut world).unwrap(), world.clone());
    world.bodies[hurt].health = 5;
    kernel.destroy_object(&world, killed);
    let [heir, fresh, fleeting] = [(); 3].map(|()| kernel.create_object().unwrap());
    world.bodies.insert(heir, Body::default());
    world.weather = 3;
    changes(&mut kernel, &mut world);
    kernel.destroy_object(&world, fleeting);

    let rollback = kernel.roll_back(&mut world, then).unwrap();
    assert_eq!(
        (rollback.made, rollback.ended),
        (&[killed][..], &[heir, fresh][..])
    );
    assert_eq!(world, before);
    assert_eq!(
        changes(&mut kernel, &mut world),
        [(hurt, DirtyMask(2)), (killed, DirtyMask::ALL)]
    );
    assert_eq!(kernel.create_object().unwrap(), fresh);
}

#[test]
fn only_the_steps_that_were_undone_are_repeats() {
    let (mut kernel, mut heard) = (crate::support::kernel::<Vec<u64>>(), Vec::new());
    let play = |cx: &mut tickwright::Context<'_, Vec<u64>>| {
        let sound = (!cx.is_repeat()).then_some(cx.tick().0);
        cx.world.extend(sound);
    };
    kernel.add_module("sound", play).unwrap();
    let then = kernel.checkpoint(&mut heard).unwrap();
    for steps in [3, 1, 5] {
        (0..steps).for_each(|_| _ = changes(&mut kernel, &mut heard));
        kernel.roll_back(&mut heard, then).unwrap();
    }
    assert_eq!(heard, [1, 2, 3, 4, 5]);
}

fn limited(builder: KernelBuilder<Tracked<u64>>) -> (Kernel<Tracked<u64>>, Tracked<u64>) {
    let mut kernel = builder.build().unwrap();
    kernel.add_tracked("values", |it| it, |it| it).unwrap();
    (kernel.add_module("all", |cx| {
        cx.world.iter_mut().for_each(|(_, value)| *value += 1)
    }))
    .unwrap();
    let values = Tracked::from_iter((0..1000).map(|_| (kernel.create_object().unwrap(), 0)));
    (kernel, values)
}

#[test]
fn history_is_bounded_by_steps_and_by_bytes_and_the_error_says_which() {
    let builders = [
        (
            Kernel::builder().max_history_steps(Ticks(4)),
            "max_history_steps",
        ),
        // A step logs 24 bytes for each value.
        (
            Kernel::builder().max_history_bytes(115_000),
            "max_history_bytes",
        ),
    ];
    for (builder, setting) in builders {
        let (mut kernel, mut values) = limited(builder);
        let checkpoints = [(); 10].map(|()| {
            let checkpoint = kernel.checkpoint(&mut values).unwrap();
            changes(&mut kernel, &mut values);
            checkpoint
        });
        assert!(cause_of(&mut kernel, &mut values, checkpoints[5]).contains(setting));
        assert!(values.iter().all(|(_, &value)| value == 10));
        let found = [5, 6].map(|nth| kernel.checkpoint_at(checkpoints[nth].tick()));
        assert_eq!(found, [None, Some(checkpoints[6])]);
        kernel.roll_back(&mut values, checkpoints[6]).unwrap();
        assert!(values.iter().all(|(_, &value)| value == 6));
        assert!(cause_of(&mut kernel, &mut values, checkpoints[7]).contains("rollback"));
    }
    let (mut kernel, mut values) = limited(Kernel::builder().max_history_bytes(1));
    assert!(matches!(
        kernel.checkpoint(&mut values),
        Err(Error::CheckpointGone { .. })
    ));
}

#[test]
fn what_replaces_the_state_drops_the_checkpoints_and_the_hash_goes_on_rightly() {
    type Replace = fn(&mut Kernel<World>, &mut World);
    let ways: [(Replace, _); 5] = [
        (|kernel, world| kernel.reset(world), "reset"),
        (
            |kernel, world| {
                kernel
                    .save(world)
                    .and_then(|save| kernel.load(world, &save))
                    .unwrap()
            },
            "load",
        ),
        (|_, world| world.bodies = Tracked::new(), "replaced"),
        (|kernel, _| kernel.forget_history(), "forget_history"),
        (
            |kernel, _| {
                kernel
                    .add_section("again", |it| &it.weather, |it| &mut it.weather)
                    .unwrap()
            },
            "added",
        ),
    ];
    for (replace, cause) in ways {
        let (mut kernel, mut world, [object]) = with_bodies();
        kernel.running_hash(&mut world).unwrap();
        let then = kernel.checkpoint(&mut world).unwrap();
        world.bodies[object].place = 1;
        replace(&mut kernel, &mut world);
        assert!(
            cause_of(&mut kernel, &mut world, then).contains(cause),
            "{cause}"
        );
        let afresh = kernel.running_hash_afresh(&world).unwrap();
        assert_eq!(*kernel.running_hash(&mut world).unwrap(), afresh);
    }
}

#[test]
fn another_kernels_checkpoint_is_refused() {
    let [(mut one, mut world, []), (mut other, ..)] = [with_bodies(), with_bodies()];
    let then = other.checkpoint(&mut World::default()).unwrap();
    one.checkpoint(&mut world).unwrap();
    assert!(matches!(
        one.roll_back(&mut world, then),
        Err(Error::Foreign { .. })
    ));
}

#[test]
fn each_copy_of_a_value_or_a_payload_is_dropped_once() {
    let (mut kernel, mut tokens) = (
        Kernel::<Tracked<Token>>::builder().build().unwrap(),
        Tracked::new(),
    );
    kernel.add_tracked("tokens", |it| it, |it| it).unwrap();
    let kind = kernel
        .add_timer_kind("token", |_, _: Expiry<Token>| {})
        .unwrap();
    let token = Arc::new(());
    let add = |kernel: &mut Kernel<_>, tokens: &mut Tracked<_>| {
        tokens.insert(kernel.create_object().unwrap(), Token(token.clone()));
        kernel
            .schedule(kind, Ticks(1), Token(token.clone()))
            .unwrap();
    };
    add(&mut kernel, &mut tokens);
    let then = kernel.checkpoint(&mut tokens).unwrap();
    tokens.clear();
    changes(&mut kernel, &mut tokens);
    (0..600).for_each(|_| add(&mut kernel, &mut tokens));
    kernel.roll_back(&mut tokens, then).unwrap();
    assert_eq!(undropped(&token), 2);
    tokens.clear();
    changes(&mut kernel, &mut tokens);
    assert_eq!(undropped(&token), 2);
    kernel.forget_history();
    assert_eq!(undropped(&token), 0);
}

#[derive(Serialize, Deserialize)]
struct Unique;

impl Clone for Unique {
    fn clone(&self) -> Self {
        panic!("there is only one")
    }
}

#[test]
fn a_panic_in_a_payloads_clone_costs_the_history_and_not_the_timer() {
    let (mut kernel, mut fired) = (crate::support::kernel::<u32>(), 0);
    let kind = kernel
        .add_timer_kind("unique", |cx, _: Expiry<Unique>| *cx.world += 1)
        .unwrap();
    kernel.schedule(kind, Ticks(1), Unique).unwrap();
    let then = kernel.checkpoint(&mut fired).unwrap();
    changes(&mut kernel, &mut fired);
    assert_eq!(fired, 1);
    assert!(cause_of(&mut kernel, &mut fired, then).contains("clone"));
}

/// Some of everything, changing in each step.
fn busy() -> (Kernel<World>, World) {
    let (mut kernel, world, objects) = with_bodies::<200>();
    kernel.add_cvar(CvarConfig::new("gravity", 9.8)).unwrap();
    kernel.set_cvar_text("gravity", "1.6").unwrap();
    let map = kernel.open_scope::<Game>("map").unwrap();
    let kind = kernel.add_timer_kind("poison", |cx, timer: Expiry<ObjectId>| {
        cx.world.bodies[*timer.payload].health += cx.rng().below(9);
        cx.schedule(timer.kind, Ticks(20), *timer.payload).unwrap();
    });
    let kind = kind.unwrap();
    for (object, delay) in objects.into_iter().zip((1..=20).cycle()) {
        kernel
            .within(map)
            .unwrap()
            .schedule(kind, Ticks(delay), object)
            .unwrap();
    }
    let spawn = |cx: &mut tickwright::Context<'_, World>| {
        let last = cx.world.scores.iter().next().map(|(object, _)| object);
        last.map(|object| cx.destroy_object(object));
        let object = cx.create_object().unwrap();
        cx.world.scores.insert(object, cx.tick().0);
        cx.world.weather = cx.rng().below(100);
    };
    kernel.add_module("spawning", spawn).unwrap();
    (kernel, world)
}

#[test]
fn warm_checkpoints_hashes_and_rollbacks_allocate_nothing() {
    let (mut kernel, mut world) = busy();
    let mut then = kernel.checkpoint(&mut world).unwrap();
    let mut frame = || {
        kernel.roll_back(&mut world, then).unwrap();
        for step in 0..4 {
            kernel.step(&mut world, kernel.period());
            kernel.running_hash(&mut world).unwrap();
            let checkpoint = kernel.checkpoint(&mut world).unwrap();
            then = if step == 0 { checkpoint } else { then };
        }
    };
    (0..1500).for_each(|_| frame());
    let counted = allocation_counter::measure(|| (0..200).for_each(|_| frame()));
    assert_eq!(counted.count_total, 0);
}

/// Peers on other platforms must get the same number.
#[test]
fn the_running_hash_of_a_known_run_is_fixed() {
    let (mut kernel, mut world) = busy();
    kernel.running_hash(&mut world).unwrap();
    (0..50).for_each(|_| _ = changes(&mut kernel, &mut world));
    assert_eq!(
        kernel.running_hash(&mut world).unwrap().to_string(),
        "850ce1ca08c660e5"
    );
}

#[test]
fn the_running_hash_names_the_section_that_differs() {
    type Change = fn(&mut Kernel<World>, &mut World);
    let changes: [(Change, &str); 9] = [
        (
            |_, world| world.bodies.iter_mut().next().unwrap().1.mood = 1,
            "bodies",
        ),
        (|_, world| world.weather += 1, "weather"),
        (|kernel, _| _ = kernel.create_object(), "kernel.objects"),
        (|kernel, _| _ = kernel.rng().next_u64(), "kernel.random"),
        (
            |kernel, _| kernel.hold(ClockId::GAME, "menu").unwrap(),
            "kernel.clocks",
        ),
        (
            |kernel, _| _ = kernel.open_scope::<Game>("mod"),
            "kernel.scopes",
        ),
        (
            |kernel, _| kernel.set_cvar_text("gravity", "3").unwrap(),
            "kernel.cvars",
        ),
        (
            |kernel, _| kernel.publish(crate::support::Typed(1)).unwrap(),
            "kernel.events",
        ),
        (
            |kernel, _| {
                _ = kernel
                    .find_scope::<Game>("map")
                    .map(|map| kernel.within(map).unwrap().park_timers("away"))
            },
            "kernel.timers",
        ),
    ];
    for (change, section) in changes {
        let (mut kernel, mut world) = busy();
        kernel.register::<crate::support::Typed>().unwrap();
        kernel.step(&mut world, kernel.period());
        let before = kernel.running_hash(&mut world).unwrap().clone();
        change(&mut kernel, &mut world);
        let mut differences = kernel
            .running_hash(&mut world)
            .unwrap()
            .differences(&before);
        // Setting a variable also raises an event.
        differences.retain(|name| section != "kernel.cvars" || name != "kernel.events");
        assert_eq!(differences, [section]);
    }
}

#[test]
fn the_running_hash_tells_which_parked_set_holds_a_timer() {
    let [one, other] = [["north", "south"], ["south", "north"]].map(|lots| {
        let (mut kernel, mut world, []) = with_bodies();
        let kind = kernel
            .add_timer_kind("door", |_, _: Expiry<()>| {})
            .unwrap();
        let map = kernel.open_scope::<Game>("map").unwrap();
        for lot in lots {
            kernel
                .within(map)
                .unwrap()
                .schedule(kind, Ticks(9), ())
                .unwrap();
            kernel.within(map).unwrap().park_timers(lot).unwrap();
        }
        kernel.running_hash(&mut world).unwrap().clone()
    });
    assert_eq!(one.differences(&other), ["kernel.timers"]);
}

#[test]
fn a_rollback_leaves_no_changes_of_an_undone_step() {
    let (mut kernel, mut world, []) = with_bodies();
    let then = kernel.checkpoint(&mut world).unwrap();
    world.scores.insert(kernel.create_object().unwrap(), 1);
    assert_eq!(changes(&mut kernel, &mut world).len(), 1);
    kernel.roll_back(&mut world, then).unwrap();
    assert_eq!(kernel.changes(), []);
}

#[test]
fn a_paused_step_after_the_last_repeat_is_none() {
    let (mut kernel, mut repeats) = (crate::support::kernel::<Vec<bool>>(), Vec::new());
    kernel.on(|cx, _: &crate::support::Typed| {
        let is_repeat = cx.is_repeat();
        cx.world.push(is_repeat);
    });
    let then = kernel.checkpoint(&mut repeats).unwrap();
    changes(&mut kernel, &mut repeats);
    kernel.roll_back(&mut repeats, then).unwrap();
    for _ in 0..2 {
        kernel.publish(crate::support::Typed(0)).unwrap();
        changes(&mut kernel, &mut repeats);
        kernel.pause();
    }
    assert_eq!(repeats, [true, false]);
}

#[test]
fn a_section_that_cannot_be_read_refuses_a_rollback_with_nothing_changed() {
    let (mut kernel, mut world, [object]) = with_bodies();
    let refuse = |_: Option<&[u8]>| Err::<fn(&mut World), _>("it is torn".to_owned());
    kernel
        .add_raw_section("torn", |_, _| Ok(()), refuse)
        .unwrap();
    let then = kernel.checkpoint(&mut world).unwrap();
    world.bodies[object].health = 5;
    world.weather = 3;
    kernel.open_scope::<Game>("map").unwrap();
    changes(&mut kernel, &mut world);

    let before = kernel.state_hash(&world).unwrap();
    let error = kernel.roll_back(&mut world, then).unwrap_err();
    assert!(matches!(error, Error::CannotLoad { .. }) && error.to_string().contains("it is torn"));
    assert_eq!(kernel.state_hash(&world).unwrap(), before);
    assert_eq!(changes(&mut kernel, &mut world), []);
}

#[test]
fn a_scope_that_is_opened_again_is_heard_in_its_former_place() {
    fn open(cx: &mut tickwright::Context<'_, Words>, path: &'static str) {
        let scope = cx.open_scope::<Game>(path).unwrap();
        let mut inside = cx.within(scope).unwrap();
        inside.on(say::<_, Line>(path));
        inside.on(say::<_, Typed>(path));
        let by_name = move |cx: &mut tickwright::Context<'_, Words, Game>, _: AnyEvent<'_>| {
            cx.world.push(path.to_uppercase());
        };
        inside.on_topics(Topics::prefix("chat"), by_name).unwrap();
    }
    let hear = |kernel: &mut Kernel<Words>| {
        kernel.publish(line("")).unwrap();
        kernel.publish(Typed(0)).unwrap();
        said(kernel)
    };
    // With `is_reopened`, the game itself has opened the scope again.
    for (by_snapshot, is_reopened) in [(false, false), (false, true), (true, false), (true, true)] {
        let (mut kernel, mut world) = (crate::support::kernel::<Words>(), Words::new());
        kernel.register::<(Line, Typed)>().unwrap();
        kernel.on(|cx, _: &ScopeNeeded| open(cx, "a"));
        kernel.on(|cx, which: &Number| open(cx, ["a", "b"][which.0 as usize]));
        (0..2).for_each(|which| kernel.publish(Number(which)).unwrap());
        said(&mut kernel);
        kernel.on(say::<_, Line>("engine"));
        let first = kernel.find_scope::<Game>("a").unwrap();
        let snapshot = kernel.snapshot(&world).unwrap();
        let checkpoint = kernel.checkpoint(&mut world).unwrap();
        assert_eq!(hear(&mut kernel), "a b engine A B a b A B");

        kernel.end_scope(&mut world, first);
        if is_reopened {
            kernel.publish(Number(0)).unwrap();
            assert_eq!(hear(&mut kernel), "b engine a B A b a B A");
        }
        match by_snapshot {
            true => kernel.restore(&mut world, &snapshot).unwrap(),
            false => _ = kernel.roll_back(&mut world, checkpoint).unwrap(),
        }
        assert_eq!(hear(&mut kernel), "a b engine A B a b A B");

        let first = kernel.find_scope::<Game>("a").unwrap();
        kernel.end_scope(&mut world, first);
        assert_eq!(hear(&mut kernel), "b engine B b B");
    }
}
