//! Beyond a limit the call is refused, and where there is no caller the step has a fault.

use std::ops::ControlFlow;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tickwright::events::{Alert, CommandEntered, ObjectCreated};
use tickwright::{
    ClientId, ClockId, Culprit, Error, Event, Expiry, Fault, JournalConfig, Kernel, KernelBuilder,
    LaneConfig, Receiver, Refusal, Replay, Sent, Ticks, TimerConfig, WorkerTask,
};

use crate::support::*;

const ONE: ClientId = ClientId(1);

fn cramped<W: 'static>() -> KernelBuilder<W> {
    Kernel::builder().max_queue_bytes(1024)
}

fn tiny() -> LaneConfig {
    LaneConfig::new("tiny").capacity_bytes(64)
}

fn faults_in<W: 'static + Default>(kernel: &mut Kernel<W>, steps: u32) -> Vec<Fault> {
    Vec::from_iter((0..steps).flat_map(|_| step(kernel, &mut W::default()).faults))
}

#[track_caller]
fn assert_says(fault: &Fault, words: &[&str]) {
    let text = fault.to_string();
    assert!(words.iter().all(|word| text.contains(word)), "{text}");
}

/// A free-running worker that runs only when the test says so.
fn stalled_worker<W: 'static>(kernel: &mut Kernel<W>) -> WorkerTask {
    let views = kernel.add_views(1, |_, (): &mut (), _| {}).unwrap();
    let task = kernel.add_worker("slow", &views, |job, ()| {
        job.receive(|job, typed: Typed| job.emit(typed))
    });
    task.unwrap()
}

#[test]
fn a_stalled_outbox_makes_send_refuse_and_all_that_it_accepted_arrives() {
    let mut kernel = kernel::<()>();
    let mut outbox = kernel.open_outbox("stalled").unwrap();
    let (mut accepted, mut faults) = (0, Vec::new());
    for _ in 0..50 {
        for _ in 0..10_000 {
            match kernel.send(ONE, Typed(accepted)) {
                Ok(()) => accepted += 1,
                Err(refused) => assert_eq!(refused.reason, Refusal::Full),
            }
        }
        faults.extend(step(&mut kernel, &mut ()).faults);
    }
    assert!(accepted < 400_000 && kernel.publish(Sent::to(ONE, Typed(0))).is_err());
    assert!(faults.len() == 1 && faults[0].culprit == Culprit::Outbox);
    assert_says(&faults[0], &["max_queue_bytes"]);
    kernel.send(Receiver::Server, Typed(0)).unwrap();

    let mut numbers = 0..accepted;
    while outbox.drain(|_, event| assert_eq!(event.get(), numbers.next().map(Typed).as_ref())) > 0 {
        assert_eq!(step(&mut kernel, &mut ()).faults, []);
    }
    assert_eq!((numbers.len(), kernel.stats().counts.events_unsent), (0, 0));
    kernel.send(ONE, Typed(0)).unwrap();
}

#[test]
fn a_stalled_tap_makes_send_refuse_and_what_a_lane_then_sends_is_a_fault() {
    let mut kernel = cramped::<()>().build().unwrap();
    kernel.open_tap(|(), _| ControlFlow::Continue(())).unwrap();
    let is_refused = |_| {
        step(&mut kernel, &mut ());
        kernel.send(ONE, Typed(0)).is_err()
    };
    assert!((0..100).any(is_refused));
    assert_eq!(kernel.stats().counts.events_unsent, 0);

    let mut lane = kernel.lane("chatty").unwrap();
    (0..3).for_each(|n| lane.push(Sent::to(ONE, Typed(n))).unwrap());
    let faults = faults_in(&mut kernel, 2);
    assert_eq!(faults.len(), 1);
    assert_says(&faults[0], &["chat.typed", "3 dropped", "max_queue_bytes"]);
}

#[test]
fn a_stalled_worker_makes_tell_and_ask_refuse_and_gets_all_that_they_accepted() {
    #[derive(Event, Clone)]
    #[event(name = "test.ask", reply = u32)]
    struct Ask;

    let (mut kernel, mut heard) = (cramped::<u32>().build().unwrap(), 0);
    kernel.on(|cx, _: &Typed| *cx.world += 1);
    let mut task = stalled_worker(&mut kernel);
    step(&mut kernel, &mut heard);
    let told = (0..1000).take_while(|&n| kernel.tell(task.id(), Typed(n)).is_ok());
    assert_eq!(told.count(), 1024 / 16);
    step(&mut kernel, &mut heard);
    let refused = kernel.tell(task.id(), Typed(7)).unwrap_err();
    assert_eq!((refused.reason, refused.event), (Refusal::Full, Typed(7)));
    let asked = kernel.ask(task.id(), Ask, Ticks(9));
    assert!(matches!(asked, Err(Error::LimitReached { .. })));

    for _ in 0..3 {
        task.run_due();
        assert_eq!(step(&mut kernel, &mut heard).faults, []);
    }
    assert_eq!(heard, 1024 / 16);
    kernel.tell(task.id(), Typed(0)).unwrap();
}

#[test]
fn a_run_that_was_refused_for_its_slow_readers_replays_from_anywhere_without_them() {
    /// The sends and tells that were refused, and the alerts.
    type Tally = [u32; 3];
    let set_up = |builder| {
        let mut kernel = saving::<Tally>(builder);
        kernel.register::<(Line, Typed)>().unwrap();
        kernel.on(|cx, _: &Alert| cx.world[2] += 1);
        kernel.on(|cx, _: &Typed| {
            let worker = cx.find_worker("slow").unwrap();
            for n in 0..5 {
                cx.world[0] += u32::from(cx.send(ONE, line(n)).is_err());
                cx.world[1] += u32::from(cx.tell(worker, line(n)).is_err());
            }
        });
        // Unlike a batch, this is heard before any lane is drained.
        kernel.on(|cx, _: &Line| cx.world[0] += u32::from(cx.send(ONE, Typed(0)).is_err()));
        kernel
    };
    let (mut live, mut tally) = (set_up(cramped()), Tally::default());
    let mut outbox = live.open_outbox(tiny().capacity_bytes(1024)).unwrap();
    let mut task = stalled_worker(&mut live);
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("run.journal");
    let config = JournalConfig::default()
        .hash_every(Ticks(1))
        .snapshot_every(Ticks(7));
    live.record(&tally, &path, config).unwrap();
    let history = Vec::from_iter((0..60).map(|number| {
        live.publish(line("go")).unwrap();
        live.publish(Typed(0)).unwrap();
        step(&mut live, &mut tally);
        if number % 30 >= 20 {
            outbox.drain(|_, _| {});
            task.run_due();
        }
        tally
    }));
    live.stop_recording(&tally).unwrap();
    assert!(
        tally[..2].iter().all(|refused| (50..250).contains(refused)) && tally[2] >= 2,
        "{tally:?}"
    );

    let mut replay = Replay::open(&path).unwrap();
    let (mut kernel, mut replayed) = (set_up(replay.builder()), Tally::default());
    replay.run(&mut kernel, &mut replayed).unwrap();
    assert_eq!(replayed, tally);
    for position in (1..60).rev() {
        replay.seek(&mut kernel, &mut replayed, position).unwrap();
        assert_eq!(replayed, history[position as usize - 1]);
    }
}

#[test]
fn a_stalled_bridge_stops_no_listener_here_and_each_step_that_drops_events_says_so() {
    let (mut kernel, mut heard) = (cramped::<u32>().build().unwrap(), 0);
    kernel.on(|cx, _: &Typed| *cx.world += 1);
    let _far_end = kernel.open_bridge(tiny()).unwrap();
    let reports = [(); 4].map(|()| {
        (0..50).for_each(|n| kernel.publish(Typed(n)).unwrap());
        step(&mut kernel, &mut heard)
    });
    assert_eq!(heard, 200);
    assert_eq!(
        reports.each_ref().map(|report| report.faults.len()),
        [0, 1, 1, 1]
    );
    assert_says(
        &reports[3].faults[0],
        &["chat.typed", "50 dropped", "tiny", "max_queue_bytes"],
    );
}

#[test]
fn an_event_larger_than_the_outbox_or_the_bridge_passes_in_its_turn() {
    #[derive(Event, Clone, Serialize, Deserialize)]
    #[event(name = "test.large", bridged, codec)]
    struct Large([u64; 32]);

    let (mut near, mut far) = (kernel::<()>(), kernel::<Words>());
    let mut outbox = near.open_outbox(tiny()).unwrap();
    far.attach_bridge("near", near.open_bridge(tiny()).unwrap().1)
        .unwrap();
    far.on(echo("far"));
    far.on(|cx, large: &Large| cx.world.push(large.0[31].to_string()));
    near.publish(line("a")).unwrap();
    near.publish(Large([7; 32])).unwrap();
    near.publish(line("b")).unwrap();
    near.send(ONE, Large([8; 32])).unwrap();
    near.send(ONE, line("c")).unwrap();
    let (mut crossed, mut left) = (Words::new(), Words::new());
    for _ in 0..5 {
        step(&mut near, &mut ());
        step(&mut far, &mut crossed);
        outbox.drain(|_, event| left.push(event.to_string()));
    }
    assert_eq!(crossed, ["far:a", "7", "far:b"]);
    assert_eq!(left, ["test.large", "chat.line"]);
}

#[test]
fn the_kernels_own_events_that_find_the_queue_full_are_a_fault() {
    let mut kernel = cramped::<()>().build().unwrap();
    kernel.on(|_, _: &ObjectCreated| {});
    (0..100).for_each(|_| _ = kernel.create_object().unwrap());
    let faults = faults_in(&mut kernel, 2);
    assert_eq!(faults.len(), 1);
    assert_says(
        &faults[0],
        &["object.created", "36 dropped", "max_queue_bytes"],
    );
}

#[test]
fn replies_of_the_console_that_a_report_has_no_room_for_are_a_fault() {
    let mut kernel = kernel::<()>();
    kernel.enable_console().unwrap();
    (0..1030).for_each(|_| kernel.publish(CommandEntered::new("")).unwrap());
    assert_says(
        &faults_in(&mut kernel, 1)[0],
        &["6 dropped", "1024 replies"],
    );
}

#[test]
fn a_backlog_of_timers_that_keeps_growing_is_a_fault_that_names_the_kind_and_the_setting() {
    let second = Duration::from_secs(1);
    for is_staggered in [false, true] {
        let mut kernel = Kernel::<()>::builder().tick_rate(30).build().unwrap();
        let [cooldown, regeneration] = ["cooldown", "regeneration"].map(|name| {
            let config = TimerConfig::new(name).persistent();
            kernel
                .add_timer_kind(config, |_, _: Expiry<()>| {})
                .unwrap()
        });
        kernel.schedule(cooldown, 30 * second, ()).unwrap();
        for number in 0..20_000 {
            let delay = if is_staggered {
                second * number / 20_000
            } else {
                second
            };
            kernel
                .schedule_repeating(regeneration, delay, second, ())
                .unwrap();
        }
        let early = faults_in(&mut kernel, 8 * 30);
        assert_says(
            &early[0],
            &["timer kind \"regeneration\"", "timer_cap", "500"],
        );
        assert!((1..5).contains(&faults_in(&mut kernel, 32 * 30).len()));
    }
}

#[test]
fn a_burst_of_timers_that_drains_is_no_fault_however_long_it_takes() {
    let hour = Duration::from_secs(3600);
    let mut kernel = Kernel::<()>::builder()
        .tick_rate(10)
        .timer_cap(10)
        .build()
        .unwrap();
    let config = TimerConfig::new("crop").clock(ClockId::GAME).persistent();
    let kind = kernel
        .add_timer_kind(config, |_, _: Expiry<()>| {})
        .unwrap();
    for _ in 0..500 {
        kernel.schedule(kind, hour, ()).unwrap();
        kernel.schedule_repeating(kind, hour, hour, ()).unwrap();
    }
    kernel.skip(ClockId::GAME, 8 * hour).unwrap();
    assert_eq!(faults_in(&mut kernel, 440), []);
    assert!(kernel.stats().timer_backlog > 0);
    assert_eq!(faults_in(&mut kernel, 20), []);
    assert_eq!(kernel.stats().timer_backlog, 0);
}
