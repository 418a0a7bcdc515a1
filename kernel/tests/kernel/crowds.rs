//! Types with more listeners than an array holds.

use std::alloc::Layout;
use std::sync::Arc;

use tickwright::{Context, Event, Hears, Priority, RawEventConfig, Rng, Subscription, Topics};

use crate::support::*;

const CROWD: u32 = 300;

#[test]
fn hundreds_of_listeners_keep_their_order_and_scopes_as_they_come_and_go() {
    fn check<E: Event + Clone>(event: E, priorities: u32)
    where
        Game: Hears<E>,
    {
        let (mut kernel, mut rng, token) = (kernel::<Log>(), Rng::new(5), Arc::new(()));
        let scopes = ["a", "b", "c"].map(|name| kernel.open_scope::<Game>(name).unwrap());
        // In calling order: each one's priority, number, scope and handle.
        let (mut model, mut most) = (Vec::<(i32, u32, usize, Subscription)>::new(), 0);
        for number in 0..3000 {
            if rng.chance(if number % 1500 < 600 { 0.8 } else { 0.2 }) {
                let priority = i32::MAX - rng.below(priorities) as i32;
                let (scope, token) = (rng.below(3) as usize, token.clone());
                let listener = move |cx: &mut Context<'_, Log, Game>, _: &E| {
                    let _owned = &token;
                    cx.world.push(number);
                };
                let id = kernel
                    .within(scopes[scope])
                    .unwrap()
                    .on_with_priority(Priority(priority), listener);
                model.insert(
                    model.partition_point(|other| other.0 >= priority),
                    (priority, number, scope, id),
                );
            } else if !model.is_empty() {
                assert!(kernel.off(model.remove(rng.below(model.len() as u32) as usize).3));
            }
            most = most.max(model.len());
            assert_eq!(undropped(&token), model.len());
            if number % 7 == 0 {
                let wanted = rng.below(4) as usize;
                assert!(match scopes.get(wanted) {
                    Some(&scope) => kernel.within(scope).unwrap().publish(event.clone()).is_ok(),
                    None => kernel.publish(event.clone()).is_ok(),
                });
                let hearers = model
                    .iter()
                    .filter(|listener| [listener.2, scopes.len()].contains(&wanted));
                let (due, mut log) = (
                    Log::from_iter(hearers.map(|listener| listener.1)),
                    Log::new(),
                );
                let unheard = step(&mut kernel, &mut log).counts.events_unheard;
                assert!(number == 0 || (unheard > 0) == due.is_empty());
                assert_eq!(log, due);
            }
        }
        assert!(most > 300, "only {most}");
    }
    for priorities in [3, 200] {
        check(line("ordered"), priorities);
        check(Typed(0), priorities);
    }
}

#[test]
fn a_crowd_hears_an_event_until_it_is_stopped_or_its_target_is_gone() {
    let mut kernel = kernel::<Log>();
    for mark in (0..CROWD).rev() {
        kernel.on_with_priority(Priority(-(mark as i32)), move |cx, hit: &Hit| {
            cx.world.push(mark);
            match mark == hit.1 {
                true if mark % 2 == 0 => cx.stop_event(),
                true => assert!(cx.destroy_object(hit.0)),
                false => {}
            }
        });
    }
    for last in [0, 1, 200, 201, CROWD - 1] {
        let target = kernel.create_object().unwrap();
        kernel.publish(Hit(target, last)).unwrap();
        assert_eq!(logged(&mut kernel), Log::from_iter(0..=last));
    }
}

#[test]
fn a_listener_that_removes_most_of_its_crowd_is_followed_by_the_rest() {
    let mut kernel = kernel::<Log>();
    let mut doomed = Vec::new();
    for mark in 0..CROWD {
        let id = kernel.on(move |cx, _: &Number| cx.world.push(mark));
        doomed.extend((mark % 100 != 0).then_some(id));
    }
    kernel.on_with_priority(Priority(1), move |cx, _: &Number| {
        doomed.drain(..).for_each(|id| assert!(cx.off(id)));
    });
    kernel.publish(Number(0)).unwrap();
    kernel.publish(Number(0)).unwrap();
    assert_eq!(logged(&mut kernel), [0, 100, 200, 0, 100, 200]);
}

#[test]
fn a_type_registered_later_calls_listeners_by_prefix_in_the_order_of_subscription() {
    let (mut kernel, mut rng, mut living) = (kernel::<Log>(), Rng::new(6), Vec::new());
    kernel.register::<Number>().unwrap();
    for mark in 0..3 * CROWD {
        let id = kernel.on_topics(Topics::prefix("test"), move |cx, _| cx.world.push(mark));
        living.push((mark, id.unwrap()));
        // The next one takes this one's slot.
        if rng.chance(0.5) {
            assert!(kernel.off(living.remove(rng.below(living.len() as u32) as usize).1));
        }
    }
    let raw = kernel.register_raw(RawEventConfig::new("test.raw", Layout::new::<u8>()));
    kernel.publish_raw(raw.unwrap(), &[1]).unwrap();
    let due = Log::from_iter(living.iter().map(|&(mark, _)| mark));
    assert!(due.len() > CROWD as usize);
    assert_eq!(logged(&mut kernel), due);
}
