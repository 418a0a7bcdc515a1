//! The kernel's own events.

use tickwright::events::*;
use tickwright::{
    Expiry, FaultPolicy, JournalConfig, Kernel, Receiver, Replay, Tick, Ticks, Topics,
};

use crate::support::*;

fn listening(policy: FaultPolicy) -> Kernel<Words> {
    let mut kernel = Kernel::<Words>::builder()
        .fault_policy(policy)
        .build()
        .unwrap();
    kernel.on(echo("heard"));
    kernel
        .on_topics(Topics::prefix("host"), |cx, event| {
            cx.world.push(event.to_string())
        })
        .unwrap();
    kernel
}

#[test]
fn ready_comes_once_and_first_and_shutting_down_brackets_what_is_left() {
    let mut kernel = listening(FaultPolicy::Continue);
    kernel.publish(line(1)).unwrap();
    assert_eq!(
        [said(&mut kernel), said(&mut kernel)],
        ["host.ready heard:1", ""]
    );

    let (map, mut outbox) = (
        kernel.open_scope::<Game>("map").unwrap(),
        kernel.open_outbox("out").unwrap(),
    );
    let mut scope = kernel.within(map).unwrap();
    scope.on(say::<_, ShuttingDown>("map"));
    scope
        .on_end(|cx| cx.send(Receiver::Everyone, line("bye")).unwrap())
        .unwrap();
    scope.on_end(|cx| cx.world.push("cleaned".into())).unwrap();
    kernel.lane("console").unwrap().push(QuitRequested).unwrap();
    let mut words = Words::new();
    kernel.shutdown(&mut words);
    assert_eq!(
        words.join(" "),
        "map host.shutting_down host.quit_requested cleaned host.shut_down"
    );
    assert_eq!(outbox.drain(|_, _| {}), 1);
}

#[test]
fn what_a_shutdown_delivers_is_in_the_journal() {
    let set_up = |builder| {
        let mut kernel = saving::<Words>(builder);
        kernel.on(echo("heard"));
        kernel.on(say::<_, ShuttingDown>("closing"));
        kernel
    };
    let (mut kernel, mut world) = (set_up(Kernel::builder()), Words::new());
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a.journal");
    let config = JournalConfig::default().never_an_input::<ShuttingDown>();
    kernel.record(&world, &path, config).unwrap();
    step(&mut kernel, &mut world);
    kernel.publish(line("published")).unwrap();
    kernel.lane("late").unwrap().push(line("pushed")).unwrap();
    let report = kernel.shutdown(&mut world);
    assert_eq!((report.faults, report.counts.events), (vec![], 3));
    assert_eq!(world, ["closing", "heard:published", "heard:pushed"]);

    let (mut replay, mut replayed) = (Replay::open(&path).unwrap(), Words::new());
    let report = replay.run(&mut set_up(replay.builder()), &mut replayed);
    assert_eq!((report.unwrap().steps_unchecked, replayed), (0, world));
}

#[test]
fn a_paused_kernel_delivers_events_while_time_stands_still() {
    let mut kernel = listening(FaultPolicy::Continue);
    kernel
        .add_module("module", |cx| cx.world.push("module".into()))
        .unwrap();
    let kind = kernel
        .add_timer_kind("timer", |cx, _: Expiry<()>| cx.world.push("timer".into()))
        .unwrap();
    kernel.schedule(kind, Ticks(2), ()).unwrap();
    kernel.on(|cx, _: &Line| cx.resume());
    assert_eq!(said(&mut kernel), "host.ready module");
    kernel.pause();
    kernel.pause();
    assert_eq!([said(&mut kernel), said(&mut kernel)], ["host.paused", ""]);
    assert!(step(&mut kernel, &mut Words::new()).paused && kernel.tick() == Tick(1));
    kernel.lane("console").unwrap().push(line("go")).unwrap();
    assert_eq!(
        [said(&mut kernel), said(&mut kernel)],
        ["heard:go host.resumed", "timer module"]
    );
}

#[test]
fn a_fault_raises_an_alert_but_a_fault_in_hearing_one_does_not() {
    let mut kernel = kernel::<Words>();
    kernel.on(|_, _: &Number| panic!("oops"));
    kernel.on(|cx, alert: &Alert| {
        cx.world.push(alert.message.clone());
        panic!("again");
    });
    kernel.publish(Number(0)).unwrap();
    let mut words = Words::new();
    let reports = [(); 3].map(|()| step(&mut kernel, &mut words));
    assert_eq!(words, [reports[0].faults[0].to_string()]);
    assert_eq!(
        reports.map(|report| (report.faults.len(), report.deferred)),
        [(1, None), (1, None), (0, None)]
    );
}

#[test]
fn a_halt_delivers_a_crash_once_and_last_and_closes_the_outbox() {
    let mut kernel = listening(FaultPolicy::Halt);
    let mut outbox = kernel.open_outbox("out").unwrap();
    kernel.on(|_, _: &Number| panic!("oops"));
    kernel.on(|cx, crash: &Crash| {
        assert!(crash.message.contains("oops") && cx.publish(line(3)).is_err())
    });
    kernel.send(Receiver::Everyone, line(1)).unwrap();
    kernel.publish(Number(0)).unwrap();
    kernel.publish(line(2)).unwrap();
    let mut words = Words::new();
    assert_eq!(step(&mut kernel, &mut words).faults.len(), 1);
    assert!(outbox.drain(|_, _| {}) == 1 && outbox.is_finished());
    assert!(kernel.shutdown(&mut words).halted);
    assert_eq!(words.join(" "), "host.ready heard:1 host.crash");
}

#[test]
fn printing_raises_an_event_for_each_line_even_from_a_scope() {
    let mut kernel = kernel::<Words>();
    kernel.on(|cx, printed: &LinePrinted| cx.world.push(format!("<{}>", printed.line)));
    let scope = kernel.open_scope::<Mods>("mod").unwrap();
    kernel.within(scope).unwrap().print("one\r\n\x1b[2Jtwo");
    kernel.print("");
    assert_eq!(said(&mut kernel), r"<one> <\u{1b}[2Jtwo> <>");
}

#[test]
fn objects_are_announced_from_the_moment_that_somebody_listens() {
    let mut kernel = kernel::<Words>();
    let unheard = kernel.create_object().unwrap();
    assert_eq!(step(&mut kernel, &mut Words::new()).counts.events, 0);
    kernel.on(move |cx, _: &Number| {
        cx.on(|cx, made: &ObjectCreated| cx.world.push(format!("+{}", made.object.index())));
        cx.on(|cx, gone: &ObjectDestroyed| cx.world.push(format!("-{}", gone.object.index())));
        cx.create_object().unwrap();
        assert!(cx.destroy_object(unheard) && !cx.destroy_object(unheard));
    });
    kernel.publish(Number(0)).unwrap();
    assert_eq!(said(&mut kernel), "+1 -0");
}
