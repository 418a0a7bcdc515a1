//! A `NetError` that nobody listens to is a fault of the step.

use serde::{Deserialize, Serialize};
use tickwright::events::Alert;
use tickwright::{Culprit, Event, Fault, JournalConfig, Kernel, Receiver, Replay};
use tickwright_net::{Endpoint, MemoryTransport, NetError, Schema};

#[derive(Event, Clone, Serialize, Deserialize)]
#[event(name = "test.stray", codec)]
struct Stray;

/// Its world counts the alerts.
fn set_up(kernel: &mut Kernel<u32>) {
    (kernel.add_section("alerts", |world| world, |world| world)).unwrap();
    kernel.on(|cx, _: &Alert| *cx.world += 1);
    kernel.register::<NetError>().unwrap();
}

/// Sends an event that the schema lacks, and returns the faults of the steps that follow.
fn send_a_stray(kernel: &mut Kernel<u32>, mut endpoint: Endpoint, world: &mut u32) -> Vec<Fault> {
    let (mut port, mut faults) = (MemoryTransport::new(), Vec::new());
    kernel.send(Receiver::Everyone, Stray).unwrap();
    for tick in 0..5 {
        let report = kernel.step(world, kernel.period());
        assert!(!report.halted);
        faults.extend(report.faults);
        endpoint.update(&mut port, tick * kernel.period()).unwrap();
    }
    faults
}

fn server() -> (Kernel<u32>, Endpoint) {
    let mut kernel = Kernel::builder().build().unwrap();
    set_up(&mut kernel);
    let endpoint = Endpoint::builder(Schema::new()).server(&mut kernel, |_, _, _| {});
    (kernel, endpoint.unwrap())
}

#[test]
fn an_error_that_nobody_hears_is_one_fault_that_halts_nothing_and_replays() {
    let (mut kernel, endpoint) = server();
    let (folder, mut world) = (tempfile::tempdir().unwrap(), 0);
    let journal = folder.path().join("match.journal");
    (kernel.record(&world, &journal, JournalConfig::default())).unwrap();
    let faults = send_a_stray(&mut kernel, endpoint, &mut world);
    let [fault] = &faults[..] else {
        panic!("{faults:?}")
    };
    assert!(matches!(&fault.culprit, Culprit::Event { name, .. } if &**name == "net.error"));
    assert!(fault.message.contains("send test.stray"), "{fault}");
    assert_eq!(world, 1);

    kernel.stop_recording(&world).unwrap();
    let (mut again, mut replayed) = (Kernel::builder().build().unwrap(), 0);
    set_up(&mut again);
    let mut replay = Replay::open(journal).unwrap();
    replay.run(&mut again, &mut replayed).unwrap();
    assert_eq!(replayed, world);
}

#[test]
fn an_error_that_is_heard_is_no_fault() {
    let ((mut kernel, endpoint), mut world) = (server(), 0);
    kernel.on(|cx, _: &NetError| *cx.world += 100);
    assert_eq!(send_a_stray(&mut kernel, endpoint, &mut world), []);
    assert_eq!(world, 100);
}
