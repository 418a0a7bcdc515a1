use tickwright_net::Broker;

use crate::support::*;

#[test]
fn while_the_broker_is_down_the_newest_events_wait_and_the_rest_are_counted() {
    let nats = Nats::start(0, &[]);
    let (broker, port) = (
        Broker::start(nats.config().buffer_bytes(16 << 10)).unwrap(),
        nats.port,
    );
    let mut parties = [Party::new::<Number>(&broker), Party::new::<Number>(&broker)];
    connect(&mut parties);
    drop(nats);
    until(&mut parties, |parties| {
        parties.iter().all(|party| !party.link.stats().is_connected)
    });
    parties[0].publish(0..1000);
    until(&mut parties, |parties| {
        parties[0].link.stats().waiting + parties[0].link.stats().dropped == 1000
    });
    let down = parties[0].link.stats();
    assert!((90..110).contains(&down.waiting), "{down:?}");

    let _nats = Nats::start(port, &[]);
    connect(&mut parties);
    parties[1].publish(7..8);
    until(&mut parties, |parties| parties[0].world.numbers == [7]);
    parties[0].publish(1000..1001);
    until(&mut parties, |parties| {
        parties[1].world.numbers.last() == Some(&1000)
    });
    // Whichever connected first had nobody to send to.
    let (heard, up) = (&parties[1].world.numbers, parties[0].link.stats());
    assert!(heard[0] >= down.dropped as u32 && heard.iter().copied().eq(heard[0]..1001));
    assert_eq!(
        (up.connections, up.waiting, up.dropped, up.published),
        (2, 0, down.dropped, down.published + down.waiting + 2)
    );
}

#[cfg(unix)]
#[test]
fn what_a_frozen_broker_was_given_is_in_doubt() {
    let nats = Nats::start(0, &[]);
    let broker = Broker::start(nats.config()).unwrap();
    let mut parties = [Party::new::<Number>(&broker)];
    connect(&mut parties);
    let freeze = format!("kill -STOP {}", nats.process.id());
    assert!(
        std::process::Command::new("sh")
            .args(["-c", &freeze])
            .status()
            .unwrap()
            .success()
    );
    // Its threads stop one by one.
    std::thread::sleep(std::time::Duration::from_millis(500));
    parties[0].publish(0..50);
    until(&mut parties, |parties| {
        !parties[0].link.stats().is_connected && parties[0].link.stats().in_doubt > 0
    });
    // The request of `connect` may be among them.
    let stats = parties[0].link.stats();
    assert!((50..=51).contains(&stats.in_doubt), "{stats:?}");
}

#[test]
fn a_kernel_that_is_not_stepped_costs_a_bounded_buffer() {
    let nats = Nats::start(0, &[]);
    let brokers = [nats.config(), nats.config().buffer_bytes(1 << 10)]
        .map(|config| Broker::start(config).unwrap());
    let mut parties = [0, 1].map(|broker| Party::new::<Number>(&brokers[broker]));
    connect(&mut parties);
    let idle = parties[1].link.clone();
    parties[0].publish(0..20_000);
    until(&mut parties[..1], |_| {
        idle.stats().received + idle.stats().dropped > 19_990
    });
    until(&mut parties, |parties| {
        parties[1].world.numbers.last() == Some(&19_999)
    });
    assert!(idle.stats().dropped > 0);
    assert_eq!(
        parties[1].world.numbers.len() as u64 + idle.stats().dropped,
        20_000
    );
}

#[test]
fn each_message_of_a_flood_is_received_or_counted() {
    let nats = Nats::start(0, &[]);
    let broker = Broker::start(nats.config()).unwrap();
    let mut parties = [Party::new::<Number>(&broker)];
    connect(&mut parties);
    let (mut stranger, before) = (
        Stranger::subscribe(&nats, "nothing"),
        parties[0].link.stats().received,
    );
    stranger.write(&"PUB tickwright.test.number 11\r\n{\"value\":1}\r\n".repeat(200_000));
    until(&mut parties, |parties| {
        parties[0].link.stats().received + parties[0].link.stats().dropped == before + 200_000
    });
}
