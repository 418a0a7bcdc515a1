//! Kernels joined by lanes.

use std::thread;

use tickwright::events::{QuitRequested, ShutDown, WorkerExited, WorkerFailed, WorkerStarted};
use tickwright::{BridgeId, Event, FaultPolicy, Kernel, LaneConfig, Origin};

use crate::support::*;

fn echoing(name: &'static str) -> Kernel<Words> {
    let mut kernel = kernel::<Words>();
    kernel.on(echo(name));
    kernel
}

fn join<A: 'static, B: 'static>(
    near: &mut Kernel<A>,
    far: &mut Kernel<B>,
    bytes: usize,
) -> BridgeId {
    let (bridge, end) = near
        .open_bridge(LaneConfig::new("far").capacity_bytes(bytes))
        .unwrap();
    far.attach_bridge("near", end).unwrap();
    bridge
}

fn watch_workers(kernel: &mut Kernel<Words>) {
    kernel.on(|cx, started: &WorkerStarted| cx.world.push(format!("started:{}", started.name)));
    kernel.on(|cx, failed: &WorkerFailed| {
        let cause = failed.message.rsplit(' ').next().unwrap();
        cx.world.push(format!("failed:{}", cause.trim_matches('"')));
    });
    kernel.on(|cx, exited: &WorkerExited| cx.world.push(format!("exited:{}", exited.name)));
}

fn said_until_an_exit(kernel: &mut Kernel<Words>) -> String {
    let mut words = Words::new();
    until(|| {
        step(kernel, &mut words);
        words.last().is_some_and(|word| word.starts_with("exited"))
    });
    words.join(" ")
}

#[test]
fn only_flagged_events_cross_and_not_those_of_a_scope_or_that_were_stopped() {
    let (mut server, mut client) = (echoing("server"), echoing("client"));
    server.on(|cx, line: &Line| {
        if line.0 == "stopped" {
            cx.stop_event()
        }
    });
    client.on(say::<_, Number>("unflagged"));
    client.on(|cx, typed: &Typed| {
        assert!(matches!(cx.origin(), Origin::Bridge(_)));
        cx.world.push(format!("typed:{}", typed.0));
    });
    join(&mut server, &mut client, 1024);
    let map = server.open_scope::<Game>("map").unwrap();
    server.within(map).unwrap().publish(line("scoped")).unwrap();
    server.publish(Number(1)).unwrap();
    server
        .send(tickwright::Receiver::Server, line("addressed"))
        .unwrap();
    server
        .publish(tickwright::Received::from(
            tickwright::ClientId(1),
            line("foreign"),
        ))
        .unwrap();
    server.publish(line("stopped")).unwrap();
    server.publish(Typed(7)).unwrap();
    server.lane("lane").unwrap().push(line("crossing")).unwrap();
    assert_eq!(
        said(&mut server),
        "server:addressed server:foreign server:stopped server:crossing"
    );
    assert_eq!(said(&mut client), "client:crossing typed:7");
}

#[test]
fn nothing_echoes_even_in_a_ring_of_kernels() {
    let mut ring = ["a", "b", "c"].map(|name| {
        let mut kernel = echoing(name);
        kernel.on(say::<_, Typed>("typed"));
        kernel
    });
    for near in 0..3 {
        let [near, far] = ring.get_disjoint_mut([near, (near + 1) % 3]).unwrap();
        join(near, far, 1024);
    }
    ring[0].publish(line("hi")).unwrap();
    ring[0].publish(Typed(1)).unwrap();
    assert_eq!(
        ring.each_mut().map(said),
        ["a:hi typed", "b:hi typed", "c:hi typed"]
    );
    assert_eq!(ring.each_mut().map(said), ["", "", ""]);
}

#[test]
fn two_threads_hear_each_other_whole_and_in_order_through_tiny_lanes() {
    const LINES: usize = 5000;
    let [mut near, mut far] = [(); 2].map(|()| {
        let mut kernel = kernel::<Words>();
        kernel.on(|cx, line: &Line| {
            if cx.origin() != Origin::Local {
                cx.world.push(line.0.clone());
            }
        });
        kernel
    });
    join(&mut near, &mut far, 256);
    let talk = |mut kernel: Kernel<Words>| {
        let (mut heard, mut lines) = (Words::new(), (0..LINES).map(line));
        until(|| {
            lines
                .by_ref()
                .take(20)
                .for_each(|line| kernel.publish(line).unwrap());
            step(&mut kernel, &mut heard);
            heard.len() == LINES && lines.len() == 0
        });
        heard
    };
    let threads = [near, far].map(|kernel| thread::spawn(move || talk(kernel)));
    for thread in threads {
        assert_eq!(
            thread.join().unwrap(),
            Vec::from_iter((0..LINES).map(|n| n.to_string()))
        );
    }
}

#[test]
fn closing_delivers_what_was_sent_and_then_tells_both_sides() {
    let (mut near, mut far) = (kernel::<Words>(), echoing("far"));
    [&mut near, &mut far].into_iter().for_each(watch_workers);
    let bridge = join(&mut near, &mut far, 64);
    (1..=4).for_each(|number| near.publish(line(number)).unwrap());
    assert!(near.close_bridge(bridge) && !near.close_bridge(bridge));
    assert_eq!(said(&mut near), "started:far");
    assert_eq!(
        said(&mut far),
        "started:near far:1 far:2 far:3 far:4 exited:near"
    );
    assert_eq!([said(&mut near), said(&mut near)], ["exited:far", ""]);
}

#[test]
fn a_panic_on_the_other_kernels_thread_arrives_as_a_failure_and_an_exit() {
    let (mut near, mut far) = (kernel::<Words>(), kernel::<()>());
    watch_workers(&mut near);
    join(&mut near, &mut far, 64);
    assert!(thread::spawn(move || panic!("{far:?}")).join().is_err());
    assert_eq!(said(&mut near), "started:far failed:panicked exited:far");
}

#[derive(Event)]
#[event(name = "test.settings")]
struct Settings(&'static str);

fn child(policy: FaultPolicy) -> Kernel<()> {
    let mut child = Kernel::builder()
        .tick_rate(1000)
        .fault_policy(policy)
        .build()
        .unwrap();
    child.on(|cx, settings: &Settings| {
        cx.publish(line(settings.0)).unwrap();
        cx.publish(Number(0)).unwrap();
        cx.publish(QuitRequested).unwrap();
    });
    child.on(|_, _: &Number| panic!("oops"));
    child
}

#[test]
fn a_spawned_kernels_start_up_data_failure_and_exit_arrive_as_events() {
    for policy in [FaultPolicy::Continue, FaultPolicy::Halt] {
        let mut parent = echoing("parent");
        watch_workers(&mut parent);
        parent
            .spawn_kernel("child", child(policy), (), Settings("fast"))
            .unwrap();
        assert_eq!(
            said_until_an_exit(&mut parent),
            "started:child parent:fast failed:oops exited:child"
        );
    }
}

#[test]
fn dropping_the_parent_shuts_a_spawned_kernel_down() {
    let (mut parent, mut child) = (kernel::<()>(), kernel::<std::sync::mpsc::Sender<()>>());
    child.on(|cx, _: &ShutDown| cx.world.send(()).unwrap());
    let (world, farewell) = std::sync::mpsc::channel();
    parent
        .spawn_kernel("child", child, world, Settings(""))
        .unwrap();
    drop(parent);
    assert_eq!(farewell.try_recv(), Ok(()));
}

#[test]
fn a_job_workers_start_up_data_failure_and_exit_arrive_as_events() {
    let mut kernel = echoing("tick");
    let views = kernel.add_views(1, |_, (): &mut (), _| {}).unwrap();
    let config = tickwright::WorkerConfig::new("job").lockstep(true);
    let worker = kernel.spawn_worker(config, &views, |job, ()| match job.view_tick().0 {
        1 => job.receive(|job, settings: Settings| job.emit(line(settings.0))),
        2 => panic!("oops"),
        _ => (job.emit(line("bye")), job.exit()).1,
    });
    let worker = worker.unwrap();
    watch_workers(&mut kernel);
    kernel.tell(worker, Number(0)).unwrap();
    kernel.tell(worker, Settings("fast")).unwrap();
    assert_eq!(
        said_until_an_exit(&mut kernel),
        "started:job tick:fast failed:oops tick:bye exited:job"
    );
    let refused = kernel.tell(worker, Settings("late")).unwrap_err();
    assert_eq!(
        (refused.reason, refused.event.0),
        (tickwright::Refusal::Closed, "late")
    );
    said(&mut kernel);
    let counts = kernel.stats().counts;
    assert_eq!(
        [counts.faults, counts.events_unheard, counts.events_unsent],
        [1, 1, 0]
    );
}

#[test]
fn a_handle_that_crosses_a_bridge_names_no_object_there() {
    let mut kernels = [(); 4].map(|()| kernel::<()>());
    for pair in [[0, 1], [0, 2], [1, 3]] {
        let [near, far] = kernels.get_disjoint_mut(pair).unwrap();
        join(near, far, 64);
    }
    let objects = kernels
        .each_mut()
        .map(|kernel| kernel.create_object().unwrap());
    for (kernel, own) in kernels.iter().zip(0..) {
        let living = Vec::from_iter((0..4).filter(|&owner| kernel.is_alive(objects[owner])));
        assert_eq!(living, [own]);
    }
}

#[test]
fn kernels_whose_objects_cannot_be_told_apart_are_not_joined() {
    for (identities, is_joined) in [([0, 0], false), ([3, 3], false), ([3, 0], true)] {
        let [mut near, mut far] = identities.map(|identity| {
            let mut kernel = Kernel::<()>::builder().identity(identity).build().unwrap();
            kernel.create_object().unwrap();
            kernel
        });
        match far.attach_bridge("near", near.open_bridge("far").unwrap().1) {
            Ok(_) => assert!(is_joined),
            Err(error) => assert!(!is_joined && error.to_string().contains("`identity`")),
        }
    }
}
