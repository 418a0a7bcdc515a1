//! Cleanups, the ways to cancel and move timers, loading scopes, and parking.

use std::sync::Arc;

use tickwright::{
    Context, EndedTimer, Kernel, ObjectId, Rng, ScopeConfig, Ticks, TimeAway, TimerConfig, TimerId,
    TimerKind,
};

use crate::support::*;

type Payload = (char, ObjectId);

fn tidy_kernel(cap: u32) -> (Kernel<Words>, TimerKind<Payload>) {
    let mut kernel = Kernel::<Words>::builder().timer_cap(cap).build().unwrap();
    let config = (TimerConfig::new("tidy")
        .transient()
        .objects(|payload: &Payload| [payload.1]))
    .cleanup(|cx: &mut Context<Words>, ended: EndedTimer<Payload>| {
        assert!(cx.remaining(ended.id).is_none() && !cx.cancel(ended.id));
        cx.world
            .push(format!("{}:{:?}", ended.payload.0, ended.reason));
    });
    let kind = kernel.add_timer_kind(config, |cx, timer| {
        cx.world.push(timer.payload.0.to_string());
        if timer.payload.0 == 'q' {
            cx.cancel(timer.id);
        }
    });
    (kernel, kind.unwrap())
}

fn named(name: char) -> Payload {
    (name, ObjectId::NULL)
}

fn said_in(kernel: &mut Kernel<Words>, steps: usize) -> String {
    Vec::from_iter((0..steps).map(|_| said(kernel))).join("|")
}

#[test]
fn the_cleanup_runs_once_however_the_timer_ends() {
    let (mut kernel, kind) = tidy_kernel(500);
    let (object, map) = (
        kernel.create_object().unwrap(),
        kernel.open_scope::<Game>("map").unwrap(),
    );
    kernel.schedule(kind, Ticks(1), named('f')).unwrap();
    kernel
        .schedule_repeating(kind, Ticks(1), Ticks(1), ('s', object))
        .unwrap();
    kernel
        .schedule_repeating(kind, Ticks(1), Ticks(1), named('q'))
        .unwrap();
    let cancelled = kernel.schedule(kind, Ticks(1), named('c')).unwrap();
    kernel
        .within(map)
        .unwrap()
        .schedule(kind, Ticks(9), named('e'))
        .unwrap();
    kernel.schedule(kind, Ticks(9), named('r')).unwrap();
    assert!(
        kernel.destroy_object(&Words::new(), object)
            && kernel.cancel(cancelled)
            && !kernel.cancel(cancelled)
    );
    assert_eq!(
        said_in(&mut kernel, 2),
        "c:Cancelled f f:Fired s:Skipped q q:Cancelled|"
    );

    let mut words = Words::new();
    kernel.end_scope(&mut words, map);
    kernel.reset(&mut words);
    kernel.schedule(kind, Ticks(9), named('d')).unwrap();
    kernel.shutdown(&mut words);
    assert_eq!(words.join(" "), "e:ScopeEnded r:Reset d:Reset");
}

#[test]
fn skipped_timers_count_against_the_cap_and_cancelled_ones_do_not() {
    let (mut kernel, kind) = tidy_kernel(2);
    let object = kernel.create_object().unwrap();
    let timers = [named('a'), ('b', object), named('c'), named('d')]
        .map(|payload| kernel.schedule(kind, Ticks(1), payload).unwrap());
    kernel.cancel(timers[0]);
    kernel.destroy_object(&Words::new(), object);
    assert_eq!(
        said_in(&mut kernel, 2),
        "a:Cancelled b:Skipped c c:Fired|d d:Fired"
    );
    assert_eq!(kernel.stats().counts.timers_skipped, 1);
}

#[test]
fn timers_are_cancelled_by_kind_object_or_predicate_in_the_order_of_their_creation() {
    let (mut kernel, kind) = tidy_kernel(500);
    let other = kernel
        .add_timer_kind("other", |cx, _: tickwright::Expiry<()>| {
            cx.world.push("other".into())
        })
        .unwrap();
    let object = kernel.create_object().unwrap();
    kernel.schedule(other, Ticks(1), ()).unwrap();
    kernel
        .schedule_repeating(kind, Ticks(5), Ticks(1), ('a', object))
        .unwrap();
    for payload in [('b', object), named('c'), named('d'), named('e')] {
        kernel.schedule(kind, Ticks(1), payload).unwrap();
    }
    let counts = [
        kernel.cancel_where(kind, |timer| timer.payload.0 == 'd'),
        kernel.cancel_for_object(object),
        kernel.cancel_kind(kind),
    ];
    assert_eq!(counts, [1, 2, 2]);
    assert_eq!(
        said(&mut kernel).replace(":Cancelled", ""),
        "d a b c e other"
    );
}

#[test]
fn a_rescheduled_timer_keeps_its_handle_and_its_period_and_fires_only_at_the_new_time() {
    let mut kernel = kernel::<Log>();
    let (kind, period) = (logging_kind(&mut kernel), kernel.period());
    let [later, sooner] = [(1, 1), (900, 2)].map(|(ticks, number)| {
        kernel
            .schedule_repeating(kind, Ticks(ticks), Ticks(3), number)
            .unwrap()
    });
    assert!(kernel.reschedule(later, Ticks(3)) && kernel.reschedule(sooner, Ticks(2)));
    assert_eq!(kernel.remaining(later), Some(3 * period));
    assert_eq!(
        [(); 6].map(|()| logged(&mut kernel)),
        [&[][..], &[2], &[1], &[], &[2], &[1]]
    );
    assert!(
        kernel.cancel(later)
            && !kernel.reschedule(later, Ticks(1))
            && kernel.remaining(later).is_none()
    );
    assert_eq!((0..1500).flat_map(|_| logged(&mut kernel)).count(), 500);
}

#[test]
fn a_large_payload_that_owns_data_is_dropped_once_even_if_its_callbacks_panic() {
    type Large = (Arc<()>, [u64; 32]);
    let (mut kernel, token) = (kernel::<()>(), Arc::new(()));
    let config = TimerConfig::new("large")
        .transient()
        .cleanup(|_: &mut Context<()>, _: EndedTimer<Large>| panic!("cleanup"));
    let kind = kernel
        .add_timer_kind(config, |_, _| panic!("expiry"))
        .unwrap();
    (0..2).for_each(|_| {
        _ = kernel
            .schedule(kind, Ticks(1), (token.clone(), [0; 32]))
            .unwrap()
    });
    assert_eq!(
        (step(&mut kernel, &mut ()).faults.len(), undropped(&token)),
        (4, 0)
    );
}

#[test]
fn timers_scheduled_while_a_map_loads_are_held_until_it_begins() {
    let (mut kernel, kind) = tidy_kernel(500);
    let map = kernel
        .open_scope::<Game>(ScopeConfig::new("map").loading())
        .unwrap();
    let room = kernel.within(map).unwrap().open_child("room").unwrap();
    let held = kernel
        .within(map)
        .unwrap()
        .schedule(kind, Ticks(2), named('m'))
        .unwrap();
    kernel
        .within(room)
        .unwrap()
        .schedule(kind, Ticks(0), named('r'))
        .unwrap();
    assert_eq!(
        (said_in(&mut kernel, 4), kernel.remaining(held)),
        ("|||".into(), Some(2 * kernel.period()))
    );
    assert!(kernel.within(map).unwrap().begin() && !kernel.within(room).unwrap().begin());
    assert_eq!(said_in(&mut kernel, 2), "r r:Fired|m m:Fired");
}

#[test]
fn a_maps_timers_are_parked_when_it_is_left_and_restored_on_return() {
    for (away, after) in [
        (TimeAway::Ignored, "|a a:Fired|||b b:Fired"),
        (TimeAway::Counted, "a a:Fired b b:Fired||||"),
    ] {
        let (mut kernel, kind) = tidy_kernel(500);
        let first = kernel.open_scope::<Game>("map").unwrap();
        let mut map = kernel.within(first).unwrap();
        let [.., last] = [(5, 'b'), (2, 'a'), (99, 'c')]
            .map(|(ticks, name)| map.schedule(kind, Ticks(ticks), named(name)).unwrap());
        assert!(map.park_timers("cave").unwrap() == 3 && map.park_timers("cave").is_err());
        let mut words = Words::new();
        kernel.end_scope(&mut words, first);
        assert_eq!(said_in(&mut kernel, 10).trim_matches('|'), "");

        let second = kernel.open_scope::<Game>("map").unwrap();
        let mut map = kernel.within(second).unwrap();
        assert!(
            map.restore_timers("cave", away).unwrap() == 3
                && map.restore_timers("cave", away).is_err()
        );
        assert_eq!(said_in(&mut kernel, 5), after);
        assert!(kernel.remaining(last).is_some());
        kernel.end_scope(&mut words, second);
        assert_eq!(words, ["c:ScopeEnded"]);
    }
}

#[test]
fn a_repeater_may_park_its_own_map_and_hand_itself_to_another() {
    let mut kernel = kernel::<Words>();
    let [old, new] = ["old", "new"].map(|name| kernel.open_scope::<Game>(name).unwrap());
    let kind = kernel.add_timer_kind("door", move |cx, _: tickwright::Expiry<()>| {
        cx.world.push((cx.scope_id() == Some(new.id())).to_string());
        if cx.is_open(old) {
            cx.within(old).unwrap().park_timers("all").unwrap();
            cx.end_scope(old);
            cx.within(new)
                .unwrap()
                .restore_timers("all", TimeAway::Ignored)
                .unwrap();
        }
    });
    kernel
        .within(old)
        .unwrap()
        .schedule_repeating(kind.unwrap(), Ticks(1), Ticks(2), ())
        .unwrap();
    assert_eq!(said_in(&mut kernel, 5), "false||true||true");
}

#[test]
fn a_scope_ends_just_its_own_timers_however_their_places_have_changed_hands() {
    let (mut kernel, mut dice) = (kernel::<Log>(), Rng::new(7));
    let kind = logging_kind(&mut kernel);
    let mut maps = ["a", "b", "c"].map(|name| (name, kernel.open_scope::<Game>(name).unwrap()));
    let mut timers: [Vec<TimerId>; 3] = Default::default();
    for _ in 0..200 {
        // Now and then enough to fill pages of the store.
        let (which, count) = (dice.below(3) as usize, 1 << dice.below(12));
        let (name, map) = &mut maps[which];
        match dice.below(8) {
            0 => {
                assert!(kernel.end_scope(&mut Log::new(), *map));
                assert!(
                    timers[which]
                        .drain(..)
                        .all(|id| kernel.remaining(id).is_none())
                );
                *map = kernel.open_scope(*name).unwrap();
            }
            1..4 => timers[which].retain(|&id| dice.chance(0.3) || !kernel.cancel(id)),
            _ => {
                let mut map = kernel.within(*map).unwrap();
                timers[which].extend((0..count).map(|_| map.schedule(kind, Ticks(9), 0).unwrap()));
            }
        }
        assert!(
            timers
                .iter()
                .flatten()
                .all(|&id| kernel.remaining(id).is_some())
        );
        tickwright::__private::tests::check_invariants(&mut kernel);
    }
}
