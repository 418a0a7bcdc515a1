use std::sync::Arc;

use tickwright::{Context, Event, Kernel, Priority, Subscription, Ticks};

use crate::support::*;

/// A listener that logs `mark`.
fn log<E>(mark: u32) -> impl FnMut(&mut Context<'_, Log>, &E) + Send + 'static {
    move |cx, _| cx.world.push(mark)
}

#[test]
fn a_listener_can_publish_ten_thousand_of_the_type_it_is_handling() {
    #[derive(Event)]
    #[event(name = "test.text")]
    struct Text(String);

    let (mut kernel, mut seen) = (kernel::<Vec<String>>(), Vec::new());
    kernel.on(|cx, text: &Text| {
        if text.0 == "original" {
            (0..10_000).for_each(|n| cx.publish(Text(n.to_string())).unwrap());
        }
    });
    kernel.on(|cx, text: &Text| cx.world.push(text.0.clone()));
    kernel.publish(Text("original".into())).unwrap();
    step(&mut kernel, &mut seen);
    assert_eq!(seen[0], "original");
    assert_eq!(
        seen[1..],
        Vec::from_iter((0..10_000).map(|n| n.to_string()))
    );
}

#[test]
fn a_batch_listener_can_publish_ten_thousand_of_the_type_it_is_handling() {
    let mut kernel = kernel::<Log>();
    kernel.on_batch(|cx, events: &[Bulk]| {
        if events == [Bulk(0)] {
            (1..=10_000).for_each(|n| cx.publish(Bulk(n)).unwrap());
        }
    });
    kernel.on(|cx, bulk: &Bulk| cx.world.push(bulk.0));
    kernel.publish(Bulk(0)).unwrap();
    assert_eq!(logged(&mut kernel), Vec::from_iter(0..=10_000));
}

#[test]
fn order_is_kept_across_types() {
    let mut kernel = logging_kernel();
    kernel.on(|cx, click: &Owning| cx.world.push(click.0));
    let mut lane = kernel.lane("input").unwrap();
    lane.push(Number(1)).unwrap();
    lane.push(Owning(2, Arc::new(()))).unwrap();
    lane.push(Number(3)).unwrap();
    assert_eq!(logged(&mut kernel), [1, 2, 3]);
}

#[test]
fn listeners_added_and_removed_during_delivery_change_the_next_event() {
    #[derive(Default)]
    struct World {
        calls: String,
        doomed: Vec<Subscription>,
    }

    let (mut kernel, mut world) = (kernel::<World>(), World::default());
    let a = kernel.on(|cx, _: &Number| {
        cx.world.calls.push('A');
        while let Some(subscription) = cx.world.doomed.pop() {
            assert!(cx.off(subscription));
        }
        cx.on(|cx, _: &Number| cx.world.calls.push('D'));
    });
    let b = kernel.on(|cx, _: &Number| cx.world.calls.push('B'));
    kernel.on(|cx, _: &Number| cx.world.calls.push('C'));
    world.doomed = vec![a, b];
    kernel
        .lane("both")
        .unwrap()
        .push_slice(&[Number(0); 2])
        .unwrap();
    assert_eq!(step(&mut kernel, &mut world).faults, []);
    assert_eq!(world.calls, "ACCD");
}

#[test]
fn a_listener_that_removes_itself_hears_no_more_of_a_run_or_a_batch() {
    fn check<E: Event + Copy>(event: E) {
        let mut kernel = kernel::<(Option<Subscription>, u32)>();
        let once = kernel.on(|cx, _: &E| {
            cx.world.1 += 1;
            cx.off(cx.world.0.unwrap());
        });
        kernel
            .lane("three")
            .unwrap()
            .push_slice(&[event; 3])
            .unwrap();
        let mut world = (Some(once), 0);
        step(&mut kernel, &mut world);
        assert_eq!(world.1, 1);
    }
    check(Number(0));
    check(Bulk(0));
}

#[test]
fn an_event_aimed_at_a_destroyed_object_is_skipped_and_counted() {
    fn check<E: Event>(hit: fn(tickwright::ObjectId, u32) -> E) {
        let (mut kernel, mut log) = (kernel::<Log>(), Log::new());
        kernel.on(|cx, hit: &E| {
            let destroyed = cx.destroy_object(hit.target().unwrap());
            cx.world.push(destroyed.into());
            // The slot's next owner is not the target either.
            cx.create_object().unwrap();
        });
        let victim = kernel.create_object().unwrap();
        assert!(kernel.publish(hit(victim, 1)).is_ok() && kernel.publish(hit(victim, 2)).is_ok());
        assert_eq!(step(&mut kernel, &mut log).counts.events_skipped, 1);
        assert_eq!(log, [1]);
    }
    check(Hit);
    check(BulkHit);
}

#[test]
fn no_listener_is_called_once_an_earlier_one_destroyed_the_target() {
    let mut kernel = kernel::<Log>();
    let [ordered, batched, spared] = [(); 3].map(|()| kernel.create_object().unwrap());
    kernel.on(move |cx, _: &Hit| assert!(cx.destroy_object(ordered)));
    kernel.on(log::<Hit>(0));
    kernel.on_batch(move |cx, hits: &[BulkHit]| {
        cx.world.push(hits.len() as u32);
        cx.destroy_object(batched);
    });
    kernel.on_batch(|cx, hits: &[BulkHit]| cx.world.extend(hits.iter().map(|hit| hit.1)));
    kernel.publish(Hit(ordered, 0)).unwrap();
    for (target, mark) in [(ordered, 10), (batched, 20), (spared, 30)] {
        kernel.publish(BulkHit(target, mark)).unwrap();
    }
    assert_eq!(logged(&mut kernel), [2, 30]);
}

#[test]
fn an_endless_cascade_ends_each_step_and_is_named() {
    fn check<E: Event + Copy>(event: E) {
        let mut kernel = Kernel::<Log>::builder()
            .cascade_budget(1000)
            .build()
            .unwrap();
        kernel.on(move |cx, _: &E| {
            cx.publish(Owning(0, Arc::new(()))).unwrap();
            cx.publish(event).unwrap();
        });
        kernel.on(|_, _: &Owning| {});
        let kind = logging_kind(&mut kernel);
        kernel
            .schedule_repeating(kind, Ticks(1), Ticks(1), 7)
            .unwrap();
        kernel.publish(event).unwrap();
        let mut log = Log::new();
        for _ in 0..5 {
            let report = step(&mut kernel, &mut log);
            assert!((1000..=1001).contains(&report.counts.events));
            assert_eq!(report.deferred.unwrap().cause.as_deref(), Some(E::NAME));
        }
        assert_eq!(log, [7; 5]);
    }
    check(Number(0));
    check(Bulk(0));
}

#[test]
fn what_the_budget_defers_keeps_its_order_and_inputs_are_exempt() {
    let mut kernel = Kernel::<Log>::builder().cascade_budget(3).build().unwrap();
    kernel.on(|cx, _: &Number| (1..=5).for_each(|n| cx.publish(Bulk(n)).unwrap()));
    kernel.on(|cx, bulk: &Bulk| cx.world.push(bulk.0));
    kernel.on(log::<Owning>(0));
    kernel.publish(Number(0)).unwrap();
    assert_eq!(logged(&mut kernel), [1, 2, 3]);
    kernel.publish(Bulk(6)).unwrap();
    assert_eq!(logged(&mut kernel), [4, 5, 6]);

    let mut lane = kernel.lane("input").unwrap();
    for _ in 0..10 {
        kernel.publish(Owning(0, Arc::new(()))).unwrap();
        lane.push(Owning(0, Arc::new(()))).unwrap();
    }
    assert_eq!(logged(&mut kernel), [0; 20]);
}

#[test]
fn a_spent_subscription_does_nothing_to_its_slots_next_listener() {
    let mut kernel = kernel::<Log>();
    let spent = kernel.on(log::<Number>(1));
    assert!(kernel.off(spent));
    kernel.on(log::<Number>(2));
    assert!(!kernel.off(spent));
    kernel.publish(Number(0)).unwrap();
    assert_eq!(logged(&mut kernel), [2]);
}

#[test]
fn listeners_run_by_priority_then_by_subscription_until_one_stops_the_event() {
    let mut kernel = kernel::<Log>();
    for (mark, priority) in [(3, 0), (1, 5), (6, -1), (4, 0), (2, 5), (5, 0)] {
        kernel.on_with_priority(Priority(priority), move |cx, stop_at: &Number| {
            cx.world.push(mark);
            if stop_at.0 == mark {
                cx.stop_event();
            }
        });
    }
    kernel.add_module("stray", |cx| cx.stop_event()).unwrap();
    for stop_at in [2, 5, 0] {
        kernel.publish(Number(stop_at)).unwrap();
        kernel.publish(Number(1)).unwrap();
        let reached = if stop_at == 0 { 6 } else { stop_at };
        assert_eq!(
            logged(&mut kernel),
            Vec::from_iter((1..=reached).chain([1]))
        );
    }
}

#[test]
fn batches_follow_the_ordered_events_by_registration_and_cannot_be_stopped() {
    let mut kernel = logging_kernel();
    kernel.register::<BulkHit>().unwrap();
    kernel.on_batch(|cx, events: &[Bulk]| cx.world.extend(events.iter().map(|bulk| bulk.0)));
    kernel.on_batch_with_priority(Priority(1), |cx, _: &[Bulk]| cx.stop_event());
    kernel.on_batch(|cx, hits: &[BulkHit]| cx.world.push(hits[0].1));
    let (target, mut lane) = (
        kernel.create_object().unwrap(),
        kernel.lane("mixed").unwrap(),
    );
    kernel.publish(Bulk(3)).unwrap();
    lane.push(Bulk(4)).unwrap();
    lane.push(BulkHit(target, 2)).unwrap();
    lane.push(Number(1)).unwrap();
    assert_eq!(logged(&mut kernel), [1, 2, 3, 4]);
}

#[test]
fn events_raised_in_a_phase_are_delivered_before_it_ends() {
    let mut kernel = logging_kernel();
    let kind = kernel.add_timer_kind::<()>("raise", |cx, _| cx.publish(Number(3)).unwrap());
    kernel.schedule(kind.unwrap(), Ticks(1), ()).unwrap();
    kernel.on(|cx, _: &Bulk| cx.publish(Number(2)).unwrap());
    for (name, mark) in [("first", 4), ("second", 5)] {
        let module = move |cx: &mut Context<Log>| {
            cx.world.push(mark);
            cx.publish(Number(mark + 2)).unwrap();
        };
        kernel.add_module(name, module).unwrap();
    }
    kernel.publish(Bulk(0)).unwrap();
    kernel.publish(Number(1)).unwrap();
    assert_eq!(logged(&mut kernel), [1, 2, 3, 4, 5, 6, 7]);
}

#[test]
fn events_that_nobody_hears_are_dropped_and_counted() {
    let (mut kernel, token) = (kernel::<()>(), Arc::new(()));
    kernel.register::<Number>().unwrap();
    kernel.register::<Bulk>().unwrap();
    kernel.publish(Owning(0, token.clone())).unwrap();
    kernel.publish(Number(0)).unwrap();
    kernel.publish(Bulk(0)).unwrap();
    assert_eq!(step(&mut kernel, &mut ()).counts.events_unheard, 3);
    assert_eq!(undropped(&token), 0);
}

#[test]
fn a_batched_event_is_counted_alike_whatever_comes_before_it() {
    let counts_behind = |ordered_events| {
        let mut kernel = logging_kernel();
        kernel.register::<BulkHit>().unwrap();
        let gone = kernel.create_object().unwrap();
        kernel.destroy_object(&Log::new(), gone);
        kernel.on(move |cx, _: &Hit| {
            (0..ordered_events).for_each(|_| cx.publish(Number(0)).unwrap());
            assert!(cx.publish(BulkHit(gone, 0)).is_ok());
        });
        let living = kernel.create_object().unwrap();
        kernel.publish(Hit(living, 0)).unwrap();
        let counts = step(&mut kernel, &mut Log::new()).counts;
        (counts.events_unheard, counts.events_skipped)
    };
    assert_eq!([0, 1, 20].map(counts_behind), [(1, 0); 3]);
}

#[test]
fn a_step_with_only_batched_events_counts_them_and_reports_their_time() {
    let mut kernel = kernel::<Log>();
    kernel.on_batch(|_, _: &[Typed]| std::thread::sleep(ms(1)));
    for _ in 0..3 {
        (0..5).for_each(|number| kernel.publish(Typed(number)).unwrap());
        let report = step(&mut kernel, &mut Log::new());
        assert_eq!(report.counts.events, 5);
        assert!(!report.phases.events.is_zero());
    }
}
