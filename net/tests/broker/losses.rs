//! What a link loses, its kernel hears of; and a lost broker harms no host.

use std::time::Duration;

use tickwright::Fault;
use tickwright_net::Broker;

use crate::support::*;

/// Steps until the faults have told of all that was dropped, once `is_settled`.
fn faults_of(party: &mut Party, is_settled: impl Fn(&Party) -> bool) -> Vec<Fault> {
    let count = |fault: &Fault| {
        fault
            .message
            .split(' ')
            .next()
            .unwrap()
            .parse::<u64>()
            .unwrap()
    };
    let mut faults = Vec::new();
    for _ in 0..3000 {
        let report = party.kernel.step(&mut party.world, party.kernel.period());
        assert!(!report.halted);
        faults.extend(report.faults);
        if is_settled(party) && faults.iter().map(count).sum::<u64>() == party.link.stats().dropped
        {
            return faults;
        }
        std::thread::sleep(Duration::from_millis(5));
    }
    panic!("{:?}, but {faults:?}", party.link.stats());
}

#[test]
fn what_cannot_wait_for_the_broker_is_a_fault_that_halts_nothing() {
    let nats = Nats::start(0, &[]);
    let broker = Broker::start(nats.config().buffer_bytes(1 << 10)).unwrap();
    let mut parties = [Party::new::<Number>(&broker)];
    connect(&mut parties);
    drop(nats);
    until(&mut parties, |parties| {
        !parties[0].link.stats().is_connected
    });
    parties[0].publish(0..100);
    let faults = faults_of(&mut parties[0], |party| {
        party.link.stats().waiting + party.link.stats().dropped == 100
    });
    assert!(faults[0].to_string().contains("buffer_bytes"), "{faults:?}");
}

#[test]
fn what_cannot_wait_for_the_kernel_is_a_fault() {
    let nats = Nats::start(0, &[]);
    let broker = Broker::start(nats.config().buffer_bytes(1 << 10)).unwrap();
    let mut parties = [Party::new::<Number>(&broker)];
    connect(&mut parties);
    let mut stranger = Stranger::subscribe(&nats, "nothing");
    stranger.write(&"PUB tickwright.test.number 11\r\n{\"value\":1}\r\n".repeat(20_000));
    let link = parties[0].link.clone();
    until(&mut [], |_| link.stats().dropped > 0);
    let faults = faults_of(&mut parties[0], |party| {
        party.world.numbers.len() as u64 + link.stats().dropped == 20_000
    });
    assert!(!faults.is_empty());
}
