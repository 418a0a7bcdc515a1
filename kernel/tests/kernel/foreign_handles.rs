//! One kernel's handles do nothing in another, though both were set up alike.

use std::alloc::Layout;

use tickwright::{
    Batch, ClockId, Error, Kernel, Outcome, RawEventConfig, RawEventType, Refusal, Row, Scope,
    Status, Subscription, TagId, Ticks, TimerConfig, TimerId, TimerKind,
};

use crate::support::*;

struct Handles {
    listener: Subscription,
    scope: Scope<Game>,
    kind: TimerKind<u32>,
    timer: TimerId,
    clock: ClockId,
    raw: RawEventType,
    tag: TagId,
}

fn raw_type(kernel: &mut Kernel<Log>, name: &str, logged: u32) -> RawEventType {
    let raw = kernel
        .register_raw(RawEventConfig::new(name, Layout::new::<u8>()))
        .unwrap();
    kernel
        .on_raw(raw, move |cx, bytes| {
            cx.world.push(logged + u32::from(bytes[0]))
        })
        .unwrap();
    raw
}

fn set_up(identity: u16) -> (Kernel<Log>, Handles) {
    let mut kernel = Kernel::<Log>::builder().identity(identity).build().unwrap();
    let kind = logging_kind(&mut kernel);
    kernel
        .add_handler_fn("fine", |_, _| Outcome::SUCCESS)
        .unwrap();
    kernel.add_row(Row::new("tag", "fine")).unwrap();
    let handles = Handles {
        listener: kernel.on(|cx, number: &Number| cx.world.push(number.0)),
        scope: kernel.open_scope("map").unwrap(),
        kind,
        timer: kernel.schedule(kind, Ticks(1), 2).unwrap(),
        clock: kernel.add_clock("calendar").unwrap(),
        raw: raw_type(&mut kernel, "raw", 100),
        tag: kernel.tag("tag").unwrap(),
    };
    (kernel, handles)
}

#[track_caller]
fn assert_foreign<T>(outcome: Result<T, Error>) {
    assert!(matches!(outcome, Err(Error::Foreign { .. })));
}

#[test]
fn handles_that_are_no_part_of_the_state_are_refused_whatever_the_identity() {
    for identity in [0, 1] {
        let ((mut kernel, own), (_, other)) = (set_up(0), set_up(identity));
        assert!(!kernel.off(other.listener));
        assert!(!kernel.end_scope(&mut Log::new(), other.scope) && !kernel.is_open(other.scope));
        assert_foreign(kernel.within(other.scope));
        assert_foreign(kernel.schedule(other.kind, Ticks(1), 9));
        assert_eq!(
            (
                kernel.cancel_kind(other.kind),
                kernel.pending_timers(other.kind).count()
            ),
            (0, 0)
        );
        assert_foreign(kernel.hold(other.clock, "menu"));
        assert_foreign(
            kernel.add_timer_kind(
                TimerConfig::<_, ()>::new("late")
                    .persistent()
                    .clock(other.clock),
                |_, _| {},
            ),
        );
        assert_foreign(kernel.on_raw(other.raw, |_, _| {}));
        assert_eq!(
            kernel.execute(&mut Log::new(), other.tag).status(),
            Status::NotFound
        );

        let (mut lane, mut batch) = (kernel.lane("lane").unwrap(), Batch::new());
        let sender = kernel.lanes().open_sender("pool", 1).unwrap();
        batch.push_raw(other.raw, &[9]).unwrap();
        let refusals = [
            kernel.publish_raw(other.raw, &[9]),
            lane.push_raw(other.raw, &[9]),
            sender.push_raw(other.raw, &[9]),
            batch.push_raw(own.raw, &[9]),
            lane.push_batch(&mut batch),
        ];
        assert_eq!(refusals, [Err(Refusal::Foreign); 5]);

        kernel.publish(Number(1)).unwrap();
        lane.push_raw(own.raw, &[1]).unwrap();
        assert_eq!(logged(&mut kernel), [1, 101, 2]);
        assert_eq!(
            kernel.execute(&mut Log::new(), own.tag).status(),
            Status::Success
        );
        assert!(kernel.hold(own.clock, "menu").is_ok() && kernel.off(own.listener));
        assert!(kernel.end_scope(&mut Log::new(), own.scope));
        assert!(matches!(kernel.within(own.scope), Err(Error::ScopeEnded)));
    }
}

#[test]
fn a_timer_of_another_identity_is_no_timer_here() {
    for identity in [1, 2, u16::MAX] {
        let ((mut kernel, own), (mut far, other)) = (set_up(0), set_up(identity));
        for (kernel, timer) in [(&mut kernel, other.timer), (&mut far, own.timer)] {
            assert!(
                kernel.remaining(timer).is_none()
                    && !kernel.reschedule(timer, Ticks(9))
                    && !kernel.cancel(timer)
            );
            assert_eq!(logged(kernel), [2]);
        }
    }
}

#[test]
fn a_snapshots_run_time_events_go_by_name() {
    let [(mut first, heal), (mut second, _), (mut third, _)] =
        [["heal", "damage"], ["damage", "heal"], ["damage", "stun"]].map(|names| {
            let mut kernel = kernel::<Log>();
            let types = names
                .map(|name| raw_type(&mut kernel, name, if name == "heal" { 100 } else { 200 }));
            (kernel, types[0])
        });
    first.publish_raw(heal, &[50]).unwrap();
    let snapshot = first.snapshot(&Log::new()).unwrap();
    second.restore(&mut Log::new(), &snapshot).unwrap();
    assert_eq!(logged(&mut second), [150]);
    let refused = third.restore(&mut Log::new(), &snapshot).unwrap_err();
    assert!(
        refused
            .to_string()
            .contains("\"heal\": it is not registered")
    );
}
