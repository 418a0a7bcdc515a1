//! Receivers, origins and the outbound lane.

use std::thread;

use serde::{Deserialize, Serialize};
use tickwright::{
    ClientId, Error, Event, Kernel, LaneConfig, ObjectId, Origin, Outbox, Received, Receiver, Sent,
    Side, WorkerConfig,
};

use crate::support::*;

const ONE: ClientId = ClientId(1);
const TWO: ClientId = ClientId(2);

fn networked() -> (Kernel<Words>, Outbox) {
    let mut kernel = kernel::<Words>();
    kernel.on(echo("here"));
    let outbox = kernel.open_outbox("network").unwrap();
    (kernel, outbox)
}

fn sent(outbox: &mut Outbox) -> Vec<String> {
    let mut all = Vec::new();
    let count = outbox.drain(|_, event| all.push(event.to_json().unwrap().replace('"', "")));
    assert_eq!(count, all.len());
    all
}

#[test]
fn listeners_run_if_the_receiver_includes_this_side_and_it_leaves_if_it_includes_another() {
    let (server, client) = (Side::Server, Side::Client(ONE));
    for (side, receiver, is_heard, leaves) in [
        (server, Receiver::Server, true, false),
        (server, Receiver::Client(ONE), false, true),
        (server, Receiver::only([TWO, ONE]), false, true),
        (server, Receiver::only([server, client]), true, true),
        (server, Receiver::only([server, server]), true, false),
        (server, Receiver::only([ONE; 0]), false, false),
        (server, Receiver::all_but([ONE]), true, true),
        (server, Receiver::all_but([server]), false, true),
        (server, Receiver::Everyone, true, true),
        (client, Receiver::Server, false, true),
        (client, Receiver::Client(ONE), true, false),
        (client, Receiver::Client(TWO), false, true),
        (client, Receiver::all_but([TWO, ONE]), false, true),
        (client, Receiver::Everyone, true, true),
    ] {
        let (mut kernel, mut outbox) = networked();
        kernel.set_side(side);
        kernel.send(receiver.clone(), line("hi")).unwrap();
        assert_eq!(
            said(&mut kernel) == "here:hi",
            is_heard,
            "{side:?} {receiver:?}"
        );
        let events =
            outbox.drain(|to, event| assert_eq!((to, event.get()), (&receiver, Some(&line("hi")))));
        assert_eq!(events == 1, leaves, "{side:?} {receiver:?}");
    }
}

#[test]
fn only_what_has_a_receiver_and_was_not_stopped_leaves_and_only_at_the_end_of_the_step() {
    let mut kernel = kernel::<Outbox>();
    let mut outbox = kernel.open_outbox("network").unwrap();
    kernel.on(|cx, line: &Line| {
        if line.0 == "rude" {
            cx.stop_event()
        }
    });
    kernel
        .add_module("late", |cx| assert!(sent(cx.world).is_empty()))
        .unwrap();
    kernel.publish(line("local")).unwrap();
    for text in ["first", "rude", "last"] {
        kernel.send(Receiver::Everyone, line(text)).unwrap();
    }
    assert_eq!(step(&mut kernel, &mut outbox).faults, []);
    assert_eq!(sent(&mut outbox), ["first", "last"]);
}

#[test]
fn an_event_from_the_network_tells_its_sender_and_is_not_sent_back() {
    let (mut kernel, mut outbox) = networked();
    kernel.on(|cx, heard: &Line| {
        if let Origin::Network(sender) = cx.origin() {
            cx.send(
                Receiver::all_but([sender]),
                line(format!("relay_{}", heard.0)),
            )
            .unwrap();
        }
    });
    let mut lane = kernel.lane("network").unwrap();
    lane.push(Received::from(ONE, Sent::to(Receiver::Everyone, line("a"))))
        .unwrap();
    lane.push(Received::from(ONE, Sent::to(TWO, line("b"))))
        .unwrap();
    lane.push(line("c")).unwrap();
    assert_eq!(said(&mut kernel), "here:a here:c here:relay_a");
    let relayed = outbox.drain(|to, event| {
        assert!(!to.includes(ONE) && to.includes(TWO) && event.get() == Some(&line("relay_a")));
    });
    assert_eq!(relayed, 1);
}

#[test]
fn receivers_apply_to_each_event_of_a_batch() {
    let (mut kernel, mut outbox) = networked();
    kernel.on_batch(|cx, all: &[Typed]| {
        cx.stop_event();
        let (numbers, origin) = (Vec::from_iter(all.iter().map(|typed| typed.0)), cx.origin());
        cx.world
            .push(format!("{numbers:?}@{}", u8::from(origin != Origin::Local)));
    });
    kernel.publish(Typed(1)).unwrap();
    kernel.publish(Received::from(ONE, Typed(2))).unwrap();
    kernel.send(ONE, Typed(3)).unwrap();
    kernel.send(Receiver::Everyone, Typed(4)).unwrap();
    kernel.publish(Typed(5)).unwrap();
    assert_eq!(said(&mut kernel), "[1, 4, 5]@0 [2]@1");
    assert_eq!(sent(&mut outbox), ["3", "4"]);
}

#[test]
fn a_scopes_event_with_a_receiver_leaves_even_if_the_scope_ends_first() {
    let (mut kernel, mut outbox) = networked();
    let map = kernel.open_scope::<Game>("map").unwrap();
    let mut scope = kernel.within(map).unwrap();
    scope.on(|cx, heard: &Line| {
        cx.world.push(heard.0.clone());
        cx.send(Receiver::Everyone, line("over")).unwrap();
        cx.end_scope(cx.scope());
    });
    scope.send(Receiver::Everyone, line("won")).unwrap();
    assert_eq!(
        (said(&mut kernel), sent(&mut outbox)),
        ("won".into(), vec!["won".into(), "over".into()])
    );
}

#[test]
fn an_event_that_nobody_registered_leaves_even_if_its_target_is_gone() {
    #[derive(Event, Clone, Serialize, Deserialize)]
    #[event(name = "test.aimed", codec)]
    struct Aimed(#[event(target)] ObjectId, u8);

    let (mut kernel, mut outbox) = networked();
    let object = kernel.create_object().unwrap();
    kernel.send(ONE, Aimed(ObjectId::NULL, 1)).unwrap();
    kernel.send(ONE, Aimed(object, 2)).unwrap();
    let counts = step(&mut kernel, &mut Words::new()).counts;
    assert_eq!(
        [
            counts.events_skipped,
            counts.events_unheard,
            counts.events_sent
        ],
        [0, 0, 2]
    );
    assert_eq!(
        outbox.drain(|_, event| assert!(event.target().is_some())),
        2
    );

    // A client is told of the server's objects, but cannot aim at one that the server lacks.
    kernel.on(|cx, aimed: &Aimed| cx.world.push(aimed.1.to_string()));
    kernel
        .publish(Received::from(ONE, Aimed(ObjectId::NULL, 3)))
        .unwrap();
    kernel
        .publish(Received::from(Side::Server, Aimed(ObjectId::NULL, 4)))
        .unwrap();
    assert_eq!(said(&mut kernel), "4");
}

#[test]
fn an_event_by_name_can_be_sent_but_not_a_second_type_under_a_taken_name() {
    #[derive(Event, Clone, Serialize, Deserialize)]
    #[event(name = "chat.line", codec)]
    struct Impostor(u8);

    let (mut kernel, mut outbox) = networked();
    kernel.send(ONE, Impostor(0)).unwrap();
    kernel
        .send(
            ONE,
            kernel
                .catalogue()
                .decode_json("chat.line", "\"named\"")
                .unwrap(),
        )
        .unwrap();
    let report = step(&mut kernel, &mut Words::new());
    assert!(report.faults[0].message.contains("Impostor") && report.counts.events_unsent == 1);
    assert_eq!(sent(&mut outbox), ["named"]);
}

#[test]
fn a_full_outbox_holds_events_back_in_order_and_shutting_down_hands_over_the_rest() {
    let mut kernel = kernel::<()>();
    let mut outbox = kernel
        .open_outbox(LaneConfig::new("tiny").capacity_bytes(64))
        .unwrap();
    let views = kernel.add_views(1, |_, (): &mut (), _| {}).unwrap();
    let config = WorkerConfig::new("sender")
        .lockstep(true)
        .lane_capacity_bytes(64);
    kernel
        .spawn_worker(config, &views, |job, ()| {
            (0..100).for_each(|n| job.emit(Sent::to(ClientId(n.into()), Typed(n))));
            job.exit();
        })
        .unwrap();
    let mut seen = Vec::new();
    let mut drain = || {
        outbox.drain(|to, event| {
            let number = event.get::<Typed>().unwrap().0;
            assert_eq!(*to, ClientId(number.into()).into());
            seen.push(number);
        })
    };
    for _ in 0..10 {
        step(&mut kernel, &mut ());
        drain();
    }
    assert!(kernel.stats().outbound_backlog_bytes > 0);
    assert_eq!(kernel.shutdown(&mut ()).counts.events_unsent, 0);
    drain();
    assert!(outbox.is_finished());
    assert_eq!(seen, Vec::from_iter(0..100));
}

#[test]
fn with_no_outbox_sent_events_are_only_counted_and_losing_one_is_a_fault_once() {
    let mut kernel = kernel::<()>();
    let unsent_and_faults = |kernel: &mut Kernel<()>| {
        kernel.send(ONE, Typed(0)).unwrap();
        let counts = step(kernel, &mut ()).counts;
        (counts.events_unsent, counts.faults)
    };
    assert_eq!(unsent_and_faults(&mut kernel), (1, 0));
    let outbox = kernel.open_outbox("first").unwrap();
    assert!(matches!(
        kernel.open_outbox("second"),
        Err(Error::LimitReached { .. })
    ));
    assert_eq!(unsent_and_faults(&mut kernel), (0, 0));
    drop(outbox);
    assert_eq!(unsent_and_faults(&mut kernel), (1, 1));
    assert_eq!(unsent_and_faults(&mut kernel), (1, 0));
    assert!(kernel.open_outbox("second").is_ok());
}

#[test]
fn a_thread_that_waits_on_the_outbox_gets_everything_and_then_the_end() {
    let (mut kernel, mut outbox) = networked();
    let transport = thread::spawn(move || {
        let mut all = Vec::new();
        while !outbox.is_finished() {
            outbox.wait();
            all.extend(sent(&mut outbox));
        }
        all
    });
    for number in 0..5000 {
        kernel.send(ONE, line(number)).unwrap();
        said(&mut kernel);
    }
    drop(kernel);
    assert_eq!(
        transport.join().unwrap(),
        Vec::from_iter((0..5000).map(|n| n.to_string()))
    );
}

#[test]
fn a_tap_sees_renewals_changes_and_sent_events_together_until_it_breaks() {
    #[derive(Event, Clone, serde::Serialize, serde::Deserialize)]
    #[event(name = "tap.ping", codec)]
    struct Ping;

    let (mut kernel, (tell, told)) = (
        Kernel::<bool>::builder().build().unwrap(),
        std::sync::mpsc::channel(),
    );
    let [first, second] = [(); 2].map(|()| kernel.create_object().unwrap());
    let tap = move |&takes: &bool, mut step: tickwright::StepOutput<'_>| {
        let (mut events, mut sent) = (tickwright::SentEvents::default(), 0);
        takes.then(|| step.take_sent(&mut events));
        events.drain(|_, event| sent += usize::from(event.get::<Ping>().is_some()));
        let seen = (
            Vec::from_iter(step.renewed().map(|slot| slot.object)),
            step.changes().len(),
            sent,
        );
        tell.send(seen).map_or(
            std::ops::ControlFlow::Break(()),
            std::ops::ControlFlow::Continue,
        )
    };
    kernel.open_tap(tap).unwrap();
    assert!(kernel.open_outbox("second").is_err());
    let step = |kernel: &mut Kernel<bool>, mut takes| {
        assert!(kernel.send(Receiver::Everyone, Ping).is_ok());
        kernel
            .step(&mut takes, kernel.period())
            .counts
            .events_unsent
    };
    step(&mut kernel, false);
    kernel.destroy_object(&false, first);
    kernel.mark_dirty(second, tickwright::DirtyMask(1));
    step(&mut kernel, false);
    kernel.flush_tap(&true);
    assert_eq!(
        Vec::from_iter(told.try_iter()),
        [
            (vec![Some(first), Some(second)], 0, 0),
            (vec![None], 1, 0),
            (vec![], 0, 2)
        ]
    );
    drop(told);
    assert_eq!(step(&mut kernel, false), 1);
    assert!(kernel.open_outbox("second").is_ok());
}
