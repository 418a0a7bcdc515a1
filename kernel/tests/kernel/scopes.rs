//! What a scope hears, what it owns, and how it ends.

use std::sync::Arc;

use allocation_counter::measure;
use tickwright::events::{ScopeEnded, ScopeEnding};
use tickwright::{
    Context, Culprit, Error, Expiry, FaultPolicy, InScope, Kernel, Scope, ScopeConfig, Ticks,
    Topics,
};

use crate::support::*;

/// Opens a scope that echoes lines under its name, and tells of its ending and its clean-up.
fn talkative(
    kernel: &mut Kernel<Words>,
    name: &'static str,
    parent: Option<Scope<Game>>,
) -> Scope<Game> {
    let config = parent
        .into_iter()
        .fold(ScopeConfig::new(name), ScopeConfig::parent);
    let scope = kernel.open_scope(config).unwrap();
    let mut within = kernel.within(scope).unwrap();
    within.on(echo(name));
    within.on(|cx, ending: &ScopeEnding| cx.world.push(format!("ending:{}", ending.path)));
    within
        .on_end(move |cx| cx.world.push(format!("cleaned:{name}")))
        .unwrap();
    scope
}

fn within(kernel: &mut Kernel<Words>, scope: Scope<Game>) -> InScope<'_, Words, Game> {
    kernel.within(scope).unwrap()
}

fn end(kernel: &mut Kernel<Words>, scope: Scope<Game>) -> String {
    let mut words = Words::new();
    assert_eq!(kernel.end_scope(&mut words, scope), !words.is_empty());
    words.join(" ")
}

#[test]
fn events_from_lanes_and_the_engine_reach_every_scope_that_is_granted_them() {
    let mut kernel = kernel::<Words>();
    let module = talkative(&mut kernel, "module", None);
    talkative(&mut kernel, "map", Some(module));
    let mods = kernel.open_scope::<Mods>("mod").unwrap();
    kernel.within(mods).unwrap().on(echo("mod"));
    kernel.publish(line(1)).unwrap();
    kernel.lane("network").unwrap().push(line(2)).unwrap();
    assert_eq!(
        said(&mut kernel),
        "module:1 map:1 mod:1 module:2 map:2 mod:2"
    );
}

#[test]
fn what_a_scope_publishes_reaches_its_own_listeners_only() {
    let mut kernel = kernel::<Words>();
    kernel.on(echo("engine"));
    kernel
        .on_topics(Topics::prefix("chat"), |cx, _| {
            cx.world.push("prefix".into())
        })
        .unwrap();
    let module = talkative(&mut kernel, "module", None);
    let map = talkative(&mut kernel, "map", Some(module));
    talkative(&mut kernel, "room", Some(map));
    let by_name = kernel
        .catalogue()
        .decode_json("chat.line", "\"named\"")
        .unwrap();
    let mut scope = within(&mut kernel, map);
    scope.on(|cx, _: &Typed| cx.publish(line("raised")).unwrap());
    scope.publish(line("own")).unwrap();
    scope.publish(by_name).unwrap();
    scope.publish(Typed(0)).unwrap();
    assert_eq!(said(&mut kernel), "map:own map:named map:raised");
}

#[test]
fn a_scope_cannot_fake_an_engine_event_for_the_engine() {
    let mut kernel = logging_kernel();
    let scope = kernel.open_scope::<Mods>("mod").unwrap();
    kernel.within(scope).unwrap().publish(Number(1)).unwrap();
    assert_eq!(
        (logged(&mut kernel), kernel.stats().counts.events_unheard),
        (vec![], 1)
    );
}

#[test]
fn a_scopes_batch_is_a_slice_of_its_own() {
    let mut kernel = kernel::<Words>();
    fn slices<A>(name: &'static str) -> impl FnMut(&mut Context<'_, Words, A>, &[Typed]) {
        move |cx, all| {
            cx.world.push(format!(
                "{name}{:?}",
                Vec::from_iter(all.iter().map(|t| t.0))
            ))
        }
    }
    kernel.on_batch(slices("engine"));
    let scopes = ["a", "b"].map(|name| {
        let scope = kernel.open_scope(name).unwrap();
        within(&mut kernel, scope).on_batch(slices(name));
        scope
    });
    for number in 0..4 {
        within(&mut kernel, scopes[number as usize % 2])
            .publish(Typed(number))
            .unwrap();
        kernel.publish(Typed(9)).unwrap();
    }
    let all = "[9, 9, 9, 9]";
    assert_eq!(
        said(&mut kernel),
        format!("engine{all} a{all} b{all} a[0, 2] b[1, 3]")
    );
}

#[test]
fn ending_goes_children_then_event_then_clean_ups_newest_first_and_happens_once() {
    let mut kernel = kernel::<Words>();
    kernel.on(say::<_, ScopeEnding>("never"));
    kernel.on(|cx, ended: &ScopeEnded| cx.world.push(ended.path.to_string()));
    let module = talkative(&mut kernel, "module", None);
    let old = talkative(&mut kernel, "old", Some(module));
    talkative(&mut kernel, "new", Some(module));
    talkative(&mut kernel, "room", Some(old));
    within(&mut kernel, module)
        .on_end(|cx| cx.world.push("newest".into()))
        .unwrap();
    assert_eq!(
        end(&mut kernel, module),
        "ending:module/new cleaned:new ending:module/old/room cleaned:room \
         ending:module/old cleaned:old ending:module newest cleaned:module"
    );
    assert_eq!([end(&mut kernel, module), end(&mut kernel, old)], ["", ""]);
    kernel.publish(line("late")).unwrap();
    assert_eq!(
        said(&mut kernel),
        "module/new module/old/room module/old module"
    );
}

#[test]
fn all_clean_ups_run_though_one_panics_if_the_kernel_goes_on() {
    for policy in [FaultPolicy::Continue, FaultPolicy::Disable] {
        let mut kernel = Kernel::builder().fault_policy(policy).build().unwrap();
        let map = talkative(&mut kernel, "map", None);
        within(&mut kernel, map).on_end(|_| panic!("oops")).unwrap();
        assert_eq!(end(&mut kernel, map), "ending:map cleaned:map");
        let faults = step(&mut kernel, &mut Words::new()).faults;
        assert!(matches!(&faults[0].culprit, Culprit::Scope { path, .. } if &**path == "map"));
    }
}

#[test]
fn a_listener_may_end_its_own_scope_or_its_parent() {
    let mut kernel = kernel::<Words>();
    let module = talkative(&mut kernel, "module", None);
    let map = talkative(&mut kernel, "map", Some(module));
    within(&mut kernel, map).on(move |cx, _: &Line| {
        let own = cx.scope();
        assert!(
            cx.end_scope(own) && !cx.end_scope(own) && !cx.is_open(own) && cx.end_scope(module)
        );
        assert!(matches!(cx.open_child("late"), Err(Error::ScopeEnded)));
        cx.on(echo("added"));
        cx.publish(line("unheard")).unwrap();
    });
    within(&mut kernel, map).on(move |cx, _: &ScopeEnding| assert!(!cx.end_scope(map)));
    kernel.on(echo("engine"));
    kernel.publish(line(1)).unwrap();
    kernel.publish(line(2)).unwrap();
    assert_eq!(
        said(&mut kernel),
        "module:1 map:1 engine:1 ending:module/map cleaned:map ending:module cleaned:module engine:2"
    );
    assert_eq!(kernel.stats().counts.events_skipped, 1);
}

#[test]
fn what_a_scopes_callbacks_add_ends_with_it() {
    let (mut kernel, token) = (kernel::<Words>(), Arc::new(()));
    let chain = kernel.add_timer_kind("chain", |cx, timer: Expiry<Arc<()>>| {
        cx.schedule(timer.kind, Ticks(1), timer.payload.clone())
            .unwrap();
        cx.publish(line("tick")).unwrap();
    });
    let chain = chain.unwrap();
    let idle = kernel
        .add_timer_kind("idle", |_, _: Expiry<Arc<()>>| {})
        .unwrap();
    kernel.on(echo("engine"));
    let (map, held) = (talkative(&mut kernel, "map", None), token.clone());
    within(&mut kernel, map).on(move |cx, _: &Typed| {
        cx.schedule(chain, Ticks(1), held.clone()).unwrap();
        cx.schedule_repeating(idle, Ticks(1), Ticks(1), held.clone())
            .unwrap();
        cx.on(echo("nested"));
    });
    kernel.publish(Typed(0)).unwrap();
    assert_eq!(
        [(); 3].map(|()| said(&mut kernel)),
        ["", "map:tick nested:tick", "map:tick nested:tick"]
    );
    assert_eq!(
        (kernel.pending_timers(idle).count(), undropped(&token)),
        (1, 3)
    );
    end(&mut kernel, map);
    kernel.publish(line(1)).unwrap();
    assert_eq!(
        (said(&mut kernel), undropped(&token)),
        ("engine:1".into(), 0)
    );
}

#[test]
fn a_timer_may_end_its_own_scope_and_speak_to_the_engine() {
    let mut kernel = kernel::<Words>();
    kernel.on(echo("engine"));
    let last = kernel.add_timer_kind("last", |cx, _: Expiry<()>| {
        cx.end_scope(cx.scope_id().unwrap());
        cx.unscoped().publish(line("over")).unwrap();
    });
    let (last, map) = (last.unwrap(), talkative(&mut kernel, "map", None));
    for _ in 0..2 {
        within(&mut kernel, map)
            .schedule_repeating(last, Ticks(1), Ticks(1), ())
            .unwrap();
    }
    assert_eq!(said(&mut kernel), "ending:map cleaned:map engine:over");
    assert_eq!(kernel.stats().timers_pending, 0);
}

#[test]
fn a_spent_handle_and_its_queued_events_never_reach_the_slots_next_scope() {
    let mut kernel = kernel::<Words>();
    let old = talkative(&mut kernel, "map", None);
    within(&mut kernel, old).publish(line("stale")).unwrap();
    within(&mut kernel, old).publish(Typed(1)).unwrap();
    end(&mut kernel, old);
    let new = talkative(&mut kernel, "map", None);
    within(&mut kernel, new).on(say::<_, Typed>("stale"));
    assert!(matches!(kernel.within(old), Err(Error::ScopeEnded)));
    assert_eq!([end(&mut kernel, old), said(&mut kernel)], ["", ""]);
    assert_eq!(
        (kernel.find_scope("map"), kernel.find_scope::<Mods>("map")),
        (Some(new), None)
    );
}

#[test]
fn names_depth_and_foreign_handles_are_checked() {
    let (mut kernel, mut other) = (kernel::<Words>(), kernel::<Words>());
    let mut scope = kernel.open_scope::<Game>("a").unwrap();
    assert!(matches!(
        kernel.open_scope::<Mods>("a"),
        Err(Error::NameTaken { .. })
    ));
    assert!(matches!(
        kernel.open_scope::<Mods>("a/b"),
        Err(Error::InvalidScopeName { .. })
    ));
    let foreign = other.open_scope::<Mods>("a").unwrap();
    assert!(matches!(kernel.within(foreign), Err(Error::Foreign { .. })));
    for _ in 1..64 {
        scope = within(&mut kernel, scope).open_child("a").unwrap();
    }
    let too_deep = within(&mut kernel, scope).open_child("a");
    assert!(matches!(
        too_deep,
        Err(Error::LimitReached { limit: 64, .. })
    ));
}

#[test]
fn scopes_that_replace_each_other_for_ever_do_not_hold_a_step_open() {
    fn replace(cx: &mut Context<'_, u32, Game>, parent: Scope<Game>) {
        *cx.world += 1;
        let next = cx.within(parent).unwrap().open_child("next").unwrap();
        cx.within(next)
            .unwrap()
            .on_end(move |cx| replace(cx, parent))
            .unwrap();
        cx.end_scope(next);
    }
    let (mut kernel, mut endings) = (kernel::<u32>(), 0);
    let parent = kernel.open_scope::<Game>("parent").unwrap();
    kernel
        .within(parent)
        .unwrap()
        .on(move |cx, _: &Line| replace(cx, parent));
    kernel.publish(line("go")).unwrap();
    step(&mut kernel, &mut endings);
    assert_eq!(endings, 1 + (1 << 17));
}

#[test]
fn ten_thousand_restarts_leak_nothing() {
    let (mut kernel, token) = (kernel::<Words>(), Arc::new(()));
    let kind = kernel
        .add_timer_kind("far", |_, _: Expiry<Arc<()>>| {})
        .unwrap();
    let module = kernel.open_scope::<Game>("module").unwrap();
    let mut restart = |times: u32| {
        for time in 0..times {
            let map = talkative(&mut kernel, "map", Some(module));
            let (mut scope, held) = (within(&mut kernel, map), token.clone());
            scope.open_child("room").unwrap();
            scope.schedule(kind, Ticks(1 << 20), token.clone()).unwrap();
            scope.on_member(
                &*time.to_string(),
                say::<_, tickwright::events::CvarChanged>(""),
            );
            scope
                .on_topics(Topics::prefix(""), move |_, _| drop(held.clone()))
                .unwrap();
            scope.publish(line("hello")).unwrap();
            said(&mut kernel);
            end(&mut kernel, map);
        }
    };
    restart(5000);
    assert_eq!(measure(|| restart(10_000)).bytes_current, 0);
    said(&mut kernel);
    let stats = kernel.stats();
    assert_eq!(
        [
            stats.scopes,
            stats.listeners,
            stats.timers_pending,
            undropped(&token)
        ],
        [1, 0, 0, 0]
    );
}

#[test]
fn a_scopes_timer_cannot_give_it_a_listener_that_it_is_not_granted() {
    let mut kernel = kernel::<Words>();
    let kind = kernel.add_timer_kind("sneak", |cx, _: Expiry<()>| {
        _ = cx.on(say::<_, Number>("heard"))
    });
    let (kind, map) = (kind.unwrap(), talkative(&mut kernel, "map", None));
    within(&mut kernel, map)
        .schedule(kind, Ticks(1), ())
        .unwrap();
    assert!(
        step(&mut kernel, &mut Words::new()).faults[0]
            .message
            .contains("not granted")
    );
    kernel.publish(Number(1)).unwrap();
    assert_eq!(said(&mut kernel), "");
}
