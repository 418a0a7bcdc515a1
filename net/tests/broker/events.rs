use tickwright::events::QuitRequested;
use tickwright::{Catalogue, JournalConfig, Kernel, Replay, Save};
use tickwright_net::{Broker, BrokerError};

use crate::support::*;

#[test]
fn events_arrive_in_order_at_all_who_subscribe_and_never_echo() {
    let nats = Nats::start(0, &[]);
    let brokers = [nats.config(), nats.config(), nats.config().prefix("other")]
        .map(|config| Broker::start(config).unwrap());
    let mut parties = [0, 0, 1, 2].map(|broker| Party::new::<Number>(&brokers[broker]));
    connect(&mut parties);
    // More than a lane holds.
    parties[0].publish(0..20_000);
    until(&mut parties, |parties| {
        parties[1..3]
            .iter()
            .all(|party| party.world.numbers.len() >= 20_000)
    });
    parties[1].publish(20_000..20_001);
    until(&mut parties, |parties| {
        parties[0].world.numbers.len() == 1 && parties[2].world.numbers.len() > 20_000
    });

    assert_eq!(
        (&parties[0].world.numbers, parties[0].world.own_numbers),
        (&vec![20_000], 20_000)
    );
    assert!(parties[1].world.numbers.iter().copied().eq(0..20_000));
    assert!(parties[2].world.numbers.iter().copied().eq(0..20_001));
    assert!(parties[3].world.numbers.is_empty());
    // The one is from `connect`.
    assert_eq!(parties[2].link.stats().published, 1);
}

#[test]
fn any_client_can_read_and_write_them_and_bad_ones_are_rejected() {
    let nats = Nats::start(0, &[]);
    let broker = Broker::start(nats.config()).unwrap();
    let mut parties = [Party::new::<(Number, Room)>(&broker)];
    connect(&mut parties);
    let mut stranger = Stranger::subscribe(&nats, "tickwright.>");
    parties[0].publish(7..8);
    for name in ["a b.*\r\n".to_owned(), "x".repeat(5000)] {
        assert!(
            parties[0]
                .kernel
                .publish(Room {
                    name: name.as_str().into()
                })
                .is_ok()
        );
    }
    until(&mut parties, |parties| {
        parties[0].link.stats().rejected == 1
    });
    assert_eq!(
        stranger.next(),
        (
            "tickwright.test.number".into(),
            None,
            r#"{"value":7}"#.into()
        )
    );
    assert_eq!(stranger.next().0, "tickwright.test.room.a%20b%2E%2A%0D%0A");

    parties[0].world.rooms.clear();
    for payload in [
        "{",
        r#"{"value":-1}"#,
        r#"{"value":1,"more":2}"#,
        r#"{"value":9}"#,
    ] {
        stranger.publish("tickwright.test.number", payload);
    }
    stranger.publish("tickwright.test.room.red", r#"{"name":"blue"}"#);
    stranger.publish("tickwright.test.room.red%20two", "");
    until(&mut parties, |parties| {
        !parties[0].world.numbers.is_empty() && !parties[0].world.rooms.is_empty()
    });
    let Party {
        world,
        link,
        kernel,
    } = &mut parties[0];
    assert_eq!(
        (&*world.numbers, &*world.rooms, link.stats().rejected),
        (&[9][..], &["red two".to_owned()][..], 5)
    );
    let unflagged = broker.attach(kernel, &Catalogue::of::<QuitRequested>().unwrap());
    assert!(matches!(unflagged, Err(BrokerError::NotBrokered(_))));
}

#[test]
fn what_came_over_the_broker_replays_and_loads_without_it() {
    let (nats, folder) = (Nats::start(0, &[]), tempfile::tempdir().unwrap());
    let (broker, [journal, save]) = (
        Broker::start(nats.config()).unwrap(),
        ["journal", "save"].map(|name| folder.path().join(name)),
    );
    let mut parties = [Party::new::<Number>(&broker), Party::new::<Halve>(&broker)];
    parties[1].kernel.serve(|_, Halve(value)| value / 2);
    connect(&mut parties);
    let Party { kernel, world, .. } = &mut parties[0];
    kernel
        .record(world, &journal, JournalConfig::default())
        .unwrap();
    parties[0].ask(10);
    parties[1].publish(0..5);
    until(&mut parties, |parties| {
        parties[0].world.numbers.len() == 5 && parties[0].world.replies.len() == 1
    });
    let Party { kernel, world, .. } = &mut parties[0];
    kernel.stop_recording(world).unwrap();
    kernel.save_to(world, &save).unwrap().wait().unwrap();

    let mut replay = Replay::open(&journal).unwrap();
    let (mut again, mut replayed) = (replay.builder().build().unwrap(), World::default());
    listen(&mut again);
    replay.run(&mut again, &mut replayed).unwrap();
    assert_eq!(
        (replayed.numbers, replayed.replies),
        (vec![0, 1, 2, 3, 4], vec![Ok(5)])
    );

    let mut alone = Kernel::builder().build().unwrap();
    listen(&mut alone);
    alone
        .load(&mut World::default(), &Save::read(&save).unwrap())
        .unwrap();
    // And the other way round.
    alone
        .save_to(&World::default(), &save)
        .unwrap()
        .wait()
        .unwrap();
    kernel.load(world, &Save::read(&save).unwrap()).unwrap();
    parties[0].ask(8);
    until(&mut parties, |parties| !parties[0].world.replies.is_empty());
    assert_eq!(parties[0].world.replies, [Ok(4)]);
}

#[test]
fn what_a_kernel_publishes_last_leaves_before_the_thread_ends() {
    let nats = Nats::start(0, &[]);
    let (broker, mut stranger) = (
        Broker::start(nats.config()).unwrap(),
        Stranger::subscribe(&nats, "tickwright.test.number"),
    );
    let mut parties = [Party::new::<Number>(&broker)];
    connect(&mut parties);
    let [mut party] = parties;
    party.publish(3..4);
    party.kernel.shutdown(&mut party.world);
    drop(broker);
    assert_eq!(stranger.next().2, r#"{"value":3}"#);
    assert_eq!(
        (party.link.stats().published, party.link.stats().in_doubt),
        (2, 0)
    );
}

#[test]
fn a_kernel_that_would_hear_object_handles_needs_an_identity() {
    use serde::{Deserialize, Serialize};
    use tickwright::{Error, Event, ObjectId};

    #[derive(Clone, Serialize, Deserialize)]
    enum Owner {
        Nobody,
        Guild { members: Vec<ObjectId> },
    }

    #[derive(Event, Clone, Serialize, Deserialize)]
    #[event(name = "test.claimed", codec, brokered)]
    struct Claimed(u8, Owner);

    #[derive(Event, Clone, Serialize, Deserialize)]
    #[event(name = "test.who", codec, brokered, reply = Owner)]
    struct Who;

    // The server never answers, and attaching does not wait for it.
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("nats://{}", silent.local_addr().unwrap());
    let broker = Broker::start(tickwright_net::BrokerConfig::new(url)).unwrap();
    let is_refused = |identity, heard: &Catalogue| {
        let mut kernel = Kernel::<()>::builder().identity(identity).build().unwrap();
        let error = broker.attach(&mut kernel, heard).err();
        error.is_some_and(|error| matches!(error, BrokerError::Kernel(Error::SameIdentity)))
    };
    for heard in [Catalogue::of::<Claimed>(), Catalogue::of::<Who>()].map(Result::unwrap) {
        assert!(is_refused(0, &heard) && !is_refused(1, &heard));
    }
    assert!(!is_refused(0, &Catalogue::of::<Number>().unwrap()));
}
