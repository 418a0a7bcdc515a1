//! Relays, and loops of events that would flood the clients.

use tickwright::{
    ClientId, Context, Culprit, Kernel, Outcome, Received, Receiver, StepReport, Table,
};

use crate::support::*;

const ONE: ClientId = ClientId(1);

/// One step's report, and how many events left in it.
fn step_and_count<W: 'static>(kernel: &mut Kernel<W>, world: &mut W) -> (StepReport, usize) {
    let config = tickwright::LaneConfig::new("network").capacity_bytes(1 << 24);
    let mut outbox = kernel.open_outbox(config).unwrap();
    let report = step(kernel, world);
    assert_eq!(report.deferred, None);
    (report, outbox.drain(|_, _| {}))
}

fn relay(cx: &mut Context<'_, Words>, heard: &Line) {
    cx.world.push(heard.0.clone());
    cx.send(Receiver::Everyone, heard.clone()).unwrap();
}

#[test]
fn a_listener_that_relays_a_clients_line_to_everyone_hears_it_once_and_it_leaves_once() {
    let (mut kernel, mut heard) = (kernel::<Words>(), Words::new());
    kernel.on(|cx, heard: &Line| {
        cx.world.push(heard.0.clone());
        cx.send(Receiver::Everyone, line(format!("ann: {:.9}", heard.0)))
            .unwrap();
    });
    let mut lane = kernel.lane("network").unwrap();
    (0..2).for_each(|_| lane.push(Received::from(ONE, line("hi"))).unwrap());
    let (report, left) = step_and_count(&mut kernel, &mut heard);
    assert_eq!(
        (heard.join(" "), left, report.faults),
        ("hi hi".into(), 2, vec![])
    );
}

#[test]
fn a_relay_works_from_a_scope_and_for_a_batched_type() {
    let (mut kernel, mut heard) = (kernel::<Words>(), Words::new());
    let map = kernel.open_scope::<Game>("map").unwrap();
    kernel.within(map).unwrap().on(|cx, heard: &Line| {
        cx.world.push(heard.0.clone());
        cx.send(Receiver::Everyone, line("relayed")).unwrap();
    });
    kernel.on(|cx, typed: &Typed| {
        cx.world.push(typed.0.to_string());
        cx.send(Receiver::Everyone, *typed).unwrap();
    });
    kernel.publish(Received::from(ONE, line("hi"))).unwrap();
    kernel.publish(Received::from(ONE, Typed(7))).unwrap();
    let (_, left) = step_and_count(&mut kernel, &mut heard);
    assert_eq!((heard.join(" "), left), ("hi 7".into(), 2));
}

#[test]
fn the_servers_own_lines_leave_once_each_though_a_listener_relays_all_that_it_hears() {
    let (mut kernel, mut heard) = (kernel::<Words>(), Words::new());
    kernel.on(relay);
    (0..2).for_each(|_| kernel.send(Receiver::Everyone, line("welcome")).unwrap());
    kernel.publish(line("plain")).unwrap();
    let (report, left) = step_and_count(&mut kernel, &mut heard);
    assert_eq!((left, report.faults), (3, vec![]));
}

#[test]
fn a_chain_of_sent_events_that_ends_is_heard_whole() {
    let (mut kernel, mut heard) = (kernel::<u32>(), 0);
    kernel.on(|cx, heard: &Line| {
        *cx.world += 1;
        if heard.0.len() < 200 {
            cx.send(Receiver::Everyone, line(heard.0.clone() + "!"))
                .unwrap();
        }
    });
    (0..10).for_each(|n| kernel.send(Receiver::Everyone, line(n)).unwrap());
    let (report, left) = step_and_count(&mut kernel, &mut heard);
    assert_eq!((heard, left, report.faults), (2000, 2000, vec![]));
}

#[test]
fn a_chain_of_sent_events_that_never_ends_is_stopped_and_named() {
    for copies in [1, 2] {
        let mut kernel = kernel::<u32>();
        kernel.on(move |cx, _: &Line| {
            for _ in 0..copies {
                *cx.world += 1;
                cx.send(Receiver::Everyone, line(*cx.world)).unwrap();
            }
        });
        kernel.publish(line("go")).unwrap();
        let (report, left) = step_and_count(&mut kernel, &mut 0);
        assert!(left < 20_000 && !report.halted, "{left}");
        assert!(matches!(&report.faults[..], [fault] if fault.to_string().contains("chat.line")));
    }
}

#[test]
fn a_row_that_loops_through_an_event_is_stopped_and_named_and_serves_again() {
    let mut kernel = kernel::<u32>();
    let add_score = |cx: &mut Context<'_, u32>, _: &tickwright::Call<'_>| {
        *cx.world += 1;
        cx.publish(Number(0)).unwrap();
        cx.send(ONE, Typed(*cx.world)).unwrap();
        Outcome::SUCCESS
    };
    kernel.add_handler_fn("add_score", add_score).unwrap();
    let table = Table::parse("rules", b"tag,handler\nmatch.scored,add_score").unwrap();
    kernel.add_table(&table).unwrap();
    kernel.trigger_on::<Number>("match.scored").unwrap();
    for _ in 0..2 {
        kernel.publish(Number(0)).unwrap();
        let (report, left) = step_and_count(&mut kernel, &mut 0);
        assert!((1..300).contains(&left) && !report.halted, "{left}");
        let [fault] = &report.faults[..] else {
            panic!("{:?}", report.faults)
        };
        assert!(matches!(&fault.culprit, Culprit::Handler { tag, .. } if &**tag == "match.scored"));
    }
}

#[test]
fn a_cascade_that_starts_narrow_and_widens_is_heard_whole() {
    let mut kernel = kernel::<[u32; 2]>();
    kernel.on(|cx, round: &Number| {
        for _ in 0..if round.0 < 6 { 1 } else { 400 } {
            cx.send(Receiver::Everyone, Typed(round.0)).unwrap();
        }
        if round.0 < 40 {
            cx.publish(Number(round.0 + 1)).unwrap();
        }
    });
    kernel.on(|cx, _: &Typed| cx.world[0] += 1);
    kernel.on(|cx, _: &Bulk| cx.world[1] += 1);
    kernel.on(|cx, _: &Line| cx.publish(Bulk(0)).unwrap());
    kernel.on(|cx, round: &Number| {
        (0..100 * u32::from(round.0 > 5))
            .for_each(|n| cx.send(Receiver::Everyone, line(n)).unwrap())
    });
    kernel.publish(Number(0)).unwrap();
    let mut heard = [0; 2];
    let (report, _) = step_and_count(&mut kernel, &mut heard);
    assert_eq!((heard, report.faults), ([6 + 35 * 400, 35 * 100], vec![]));
}

#[test]
fn a_batched_type_that_keeps_sending_itself_is_stopped_and_named() {
    let mut kernel = kernel::<()>();
    kernel.on(|cx, typed: &Typed| cx.send(Receiver::Everyone, Typed(typed.0 + 1)).unwrap());
    kernel.publish(Typed(0)).unwrap();
    let (report, left) = step_and_count(&mut kernel, &mut ());
    assert!(
        left < 300 && report.faults[0].to_string().contains("chat.typed"),
        "{left}"
    );
}
