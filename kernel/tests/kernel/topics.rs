//! Families, and listeners by name and by prefix.

use std::alloc::Layout;
use std::sync::Arc;

use tickwright::{
    AnyEvent, Context, Error, Event, Kernel, Member, Priority, RawEventConfig, Rng, Topics,
};

use crate::support::*;

#[derive(Event)]
#[event(name = "combat.hit", audiences(Game, Mods))]
struct Struck;

#[derive(Event)]
#[event(name = "combat.roll")]
struct Secret;

#[derive(Event)]
#[event(name = "combatant.left", audiences(Game))]
struct Left;

#[derive(Event)]
#[event(name = "key.pressed", audiences(Game))]
struct Pressed(#[event(member)] Member);

fn registered() -> Kernel<Words> {
    let mut kernel = kernel();
    kernel
        .register::<(Struck, Secret, Left, Pressed, Typed)>()
        .unwrap();
    kernel
}

fn name_it<A>(cx: &mut Context<'_, Words, A>, event: AnyEvent<'_>) {
    cx.world.push(event.to_string());
}

fn word<A>(word: &'static str) -> impl FnMut(&mut Context<'_, Words, A>, AnyEvent<'_>) {
    move |cx, _| cx.world.push(word.to_owned())
}

fn publish_all(kernel: &mut Kernel<Words>) -> String {
    kernel.publish(Struck).unwrap();
    kernel.publish(Secret).unwrap();
    kernel.publish(Left).unwrap();
    for key in ["pad", "pad.a", "paddle"] {
        kernel.publish(Pressed(key.into())).unwrap();
    }
    said(kernel)
}

#[test]
fn a_name_or_a_prefix_matches_whole_words() {
    for (topics, heard) in [
        (Topics::prefix("combat"), "combat.hit combat.roll"),
        (Topics::prefix("combat.hit"), "combat.hit"),
        (Topics::name("combatant.left"), "combatant.left"),
        (Topics::name("key.pressed.pad"), "key.pressed.pad"),
        (
            Topics::prefix("key.pressed.pad"),
            "key.pressed.pad key.pressed.pad.a",
        ),
        (
            Topics::name("key.pressed"),
            "key.pressed.pad key.pressed.pad.a key.pressed.paddle",
        ),
    ] {
        let mut kernel = registered();
        kernel.on_topics(topics, name_it).unwrap();
        assert_eq!(publish_all(&mut kernel), heard);
    }
}

#[test]
fn a_listener_whose_topics_overlap_hears_an_event_once() {
    let mut kernel = registered();
    let topics = (Topics::prefix("combat")
        .or_prefix("combat.hit")
        .or_name("combat.hit"))
    .or_name("key.pressed.pad.a")
    .or_name("key.pressed.paddle")
    .or_name("key.pressed.paddle")
    .or_prefix("key.pressed.pad")
    .or_prefix("key.pressed.pad.a");
    kernel.on_topics(topics, name_it).unwrap();
    let once = "combat.hit combat.roll key.pressed.pad key.pressed.pad.a key.pressed.paddle";
    assert_eq!(publish_all(&mut kernel), once);
}

#[test]
fn listeners_by_prefix_come_after_the_exact_ones_whatever_their_priority() {
    let mut kernel = registered();
    kernel
        .on_topics(Topics::prefix("combat"), word("prefix"))
        .unwrap();
    kernel
        .on_topics(
            Topics::prefix("combat").priority(Priority(9)),
            word("eager"),
        )
        .unwrap();
    kernel.on_with_priority(Priority(-9), say::<_, Struck>("typed"));
    kernel
        .on_topics(Topics::name("combat.hit"), word("named"))
        .unwrap();
    kernel.publish(Struck).unwrap();
    assert_eq!(said(&mut kernel), "named typed eager prefix");
}

#[test]
fn a_member_is_heard_before_its_family_and_can_keep_it_from_hearing() {
    let mut kernel = registered();
    kernel
        .on_topics(Topics::prefix("key"), word("prefix"))
        .unwrap();
    kernel.on(say::<_, Pressed>("family"));
    let member = kernel.on_member("a", say::<_, Pressed>("a"));
    kernel.on_member("b", |cx, _: &Pressed| cx.stop_event());
    let press = |kernel: &mut Kernel<Words>, key: &str| {
        kernel.publish(Pressed(key.into())).unwrap();
        said(kernel)
    };
    assert_eq!(
        ["a", "b", "c"].map(|key| press(&mut kernel, key)),
        ["a family prefix", "", "family prefix"]
    );
    assert!(kernel.off(member));
    assert_eq!(press(&mut kernel, "a"), "family prefix");
}

#[test]
fn prefixes_of_members_are_heard_once_each_by_priority_then_by_subscription() {
    const STARTS: [&str; 6] = [
        "key",
        "key.pressed",
        "key.pressed.a",
        "key.pressed.a.b",
        "key.pressed.ab",
        "key.pressed.c",
    ];
    let (mut kernel, mut rng, mut heard) = (kernel::<Log>(), Rng::new(9), 0);
    kernel.register::<Pressed>().unwrap();
    let scopes = ["x", "y"].map(|name| kernel.open_scope::<Game>(name).unwrap());
    let mut living = Vec::new();
    for mark in 0..400 {
        let (priority, scope) = (rng.below(3) as i32, rng.below(2) as usize);
        // One that covers the whole family, or two that may overlap.
        let first = rng.below(6) as usize;
        let starts = [
            first,
            if first < 2 {
                first
            } else {
                2 + rng.below(4) as usize
            },
        ]
        .map(|nth| STARTS[nth]);
        let topics = Topics::prefix(starts[0])
            .or_prefix(starts[1])
            .priority(Priority(priority));
        let id = (kernel.within(scopes[scope]).unwrap())
            .on_topics(topics, move |cx, _| cx.world.push(mark));
        living.push((-priority, mark, scope, starts, id.unwrap()));
        if rng.chance(0.8) {
            assert!(kernel.off(living.remove(rng.below(living.len() as u32) as usize).4));
        }
        living.sort_unstable();

        let (member, wanted) = (
            ["a", "a.b", "a.b.c", "a.bc", "ab", "d"][mark as usize % 6],
            rng.below(3) as usize,
        );
        match scopes.get(wanted) {
            Some(&scope) => assert!(
                kernel
                    .within(scope)
                    .unwrap()
                    .publish(Pressed(member.into()))
                    .is_ok()
            ),
            None => assert!(kernel.publish(Pressed(member.into())).is_ok()),
        }
        let name = format!("key.pressed.{member}.");
        let hearers = living.iter().filter(|(_, _, scope, starts, _)| {
            [*scope, scopes.len()].contains(&wanted)
                && starts
                    .iter()
                    .any(|start| name.starts_with(&format!("{start}.")))
        });
        let due = Log::from_iter(hearers.map(|listener| listener.1));
        assert_eq!(logged(&mut kernel), due, "{member} in {wanted}");
        heard += due.len();
    }
    assert!(heard > 2000, "only {heard}");
}

#[test]
fn a_listener_by_a_members_prefix_can_stop_the_event_or_remove_the_next() {
    let mut kernel = registered();
    let last = (kernel.on_topics(Topics::prefix("key"), word("last"))).unwrap();
    let first = Topics::prefix("key.pressed.pad").priority(Priority(1));
    (kernel.on_topics(first, move |cx, event| {
        match event.member().unwrap().as_str() {
            "pad.stop" => cx.stop_event(),
            "pad.off" => assert!(cx.off(last)),
            _ => cx.world.push("first".into()),
        }
    }))
    .unwrap();
    let heard = ["pad", "pad.stop", "space", "pad.off", "space"].map(|member| {
        kernel.publish(Pressed(member.into())).unwrap();
        said(&mut kernel)
    });
    assert_eq!(heard, ["first last", "", "last", "", ""]);
}

#[test]
fn a_prefix_hears_types_that_are_registered_later_batched_and_raw_ones_too() {
    let mut kernel = registered();
    kernel.on_topics(Topics::prefix("chat"), name_it).unwrap();
    kernel.register::<Line>().unwrap();
    let raw = kernel
        .register_raw(RawEventConfig::new("chat.raw", Layout::new::<u8>()))
        .unwrap();
    kernel.publish(Typed(1)).unwrap();
    kernel.publish(Typed(2)).unwrap();
    kernel.publish(line("hi")).unwrap();
    kernel.publish_raw(raw, &[1]).unwrap();
    assert_eq!(
        said(&mut kernel),
        "chat.line chat.raw chat.typed chat.typed"
    );
}

#[test]
fn a_scopes_names_and_prefixes_are_checked_against_its_grants_when_it_subscribes() {
    let mut kernel = registered();
    let mods = kernel.open_scope::<Mods>("mod").unwrap();
    let mut scope = kernel.within(mods).unwrap();
    for topics in [
        Topics::name("combat.roll"),
        Topics::prefix("combatant"),
        Topics::name("key.pressed.pad"),
        Topics::prefix("combat").or_prefix("key.pressed.pad"),
    ] {
        let refused = scope.on_topics(topics, name_it);
        assert!(matches!(
            refused,
            Err(Error::NotGranted {
                audience: "mods",
                ..
            })
        ));
    }
    for (topics, meant) in [
        (Topics::name("combat.rol"), "combat.hit"),
        (Topics::prefix("comba"), "combat"),
    ] {
        let refused = scope.on_topics(topics, name_it);
        assert!(matches!(refused, Err(Error::UnknownName { nearest: Some(n), .. }) if n == meant));
    }
    scope.on_topics(Topics::prefix(""), name_it).unwrap();
    assert_eq!(publish_all(&mut kernel), "host.ready combat.hit");
}

#[test]
fn a_listener_by_prefix_can_remove_itself_and_is_then_dropped() {
    let (mut kernel, token) = (kernel::<Vec<tickwright::Subscription>>(), Arc::new(()));
    kernel.register::<(Struck, Secret)>().unwrap();
    let held = token.clone();
    let own = kernel.on_topics(Topics::prefix("combat"), move |cx, _| {
        let own = cx.world.pop().unwrap();
        assert!(cx.off(own) && undropped(&held) == 1);
    });
    kernel.publish(Struck).unwrap();
    kernel.publish(Secret).unwrap();
    let report = step(&mut kernel, &mut vec![own.unwrap()]);
    assert_eq!(
        (
            report.faults,
            report.counts.events_unheard,
            undropped(&token)
        ),
        (vec![], 1, 0)
    );
}

#[test]
fn a_panic_in_a_listener_by_prefix_names_the_event() {
    let mut kernel = registered();
    kernel
        .on_topics(Topics::prefix("combat"), |_, _| panic!("oops"))
        .unwrap();
    kernel.publish(Secret).unwrap();
    let fault = step(&mut kernel, &mut Words::new()).faults[0].to_string();
    assert!(
        fault.contains("\"combat.roll\"") && fault.contains("topics.rs"),
        "{fault}"
    );
}
