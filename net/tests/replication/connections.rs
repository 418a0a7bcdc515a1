//! Joining, being refused, and leaving.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use tickwright::{Event, Kernel, LaneConfig, Receiver, Side};
use tickwright_net::Direction::{Both, ToClients};
use tickwright_net::{Disconnect, Ending, Endpoint, Ghost, PeerId, Ranged, Rpc, Schema, SendRate};

use crate::game::Heard::*;
use crate::game::*;
use crate::rig::*;

#[test]
fn the_host_admits_or_refuses_by_token_and_a_full_server_says_so() {
    let admit = |join: &tickwright_net::JoinRequest<'_>| {
        (join.token == b"sesame")
            .then_some(())
            .ok_or("wrong password".to_owned())
    };
    let mut rig = Rig::seeded(builder().admit(admit).max_connections(2), 1);
    let unit = rig.server.add(Thing::unit());
    ["guess", "sesame", "sesame"]
        .into_iter()
        .for_each(|token| _ = rig.join(builder().token(token)));
    rig.run(4);
    let refused = |reason: &str| vec![Closed(Ending::Refused(reason.into()))];
    let heard = Vec::from_iter(rig.clients.iter_mut().map(Host::heard));
    assert_eq!(
        heard,
        [
            refused("wrong password"),
            vec![Established(B), Created(unit)],
            refused("the server is full")
        ]
    );
    assert_eq!(
        (
            Vec::from_iter(rig.server.endpoint.peers()),
            rig.clients[1].kernel.side()
        ),
        (vec![B.into()], B.into())
    );
    assert_eq!(rig.server.heard().len(), 3);
}

mod other {
    use super::*;

    #[derive(Ghost, Clone, Default)]
    #[ghost(name = "flag")]
    pub struct Flag {
        #[ghost(with = Ranged::new(0, 9))]
        height: u8,
    }

    #[derive(Event, Clone, Serialize, Deserialize)]
    #[event(name = "sure", codec)]
    pub struct Sure(u64);

    #[derive(Event, Clone, Serialize, Deserialize)]
    #[event(name = "endless", codec)]
    pub struct Endless(Vec<((), [u8; 0])>);
}

#[test]
fn a_mismatch_tells_both_sides_what_differs_and_the_order_of_declaring_is_none() {
    let servers = Schema::new()
        .ghost::<Flag>(Both)
        .rpc::<Sure>(Rpc::guaranteed(Both));
    let mut rig = Rig::seeded(Endpoint::builder(servers.clone()), 1);
    let schemas = [
        Schema::new()
            .ghost::<other::Flag>(Both)
            .rpc::<other::Sure>(Rpc::guaranteed(Both))
            .ghost::<Unit>(ToClients),
        Schema::new()
            .rpc::<Sure>(Rpc::guaranteed(Both))
            .ghost::<Flag>(Both),
    ];
    schemas
        .into_iter()
        .for_each(|schema| _ = rig.join(Endpoint::builder(schema)));
    rig.run(4);
    let (Some(Ending::Mismatch(clients)), Some(Ending::Mismatch(servers))) =
        (rig.clients[0].ending(), rig.server.ending())
    else {
        panic!("{:?}", rig.server.world.heard);
    };
    let parts = [
        "only the server has `a varint` in ghost flag",
        "only the client has `height: 0 to 9` in ghost flag",
        "only the client has ghost unit",
        "rpc sure is",
        "(u32,?u64,[u8])",
    ];
    assert!(
        parts.iter().all(|part| clients.contains(part)) && clients.starts_with(&servers),
        "{clients}"
    );
    assert_eq!(rig.clients[1].heard(), [Established(B)]);
}

#[test]
fn a_flawed_schema_or_setting_is_refused_by_name() {
    for (builder, expected) in [
        (
            Endpoint::builder(schema().ghost::<other::Flag>(Both)),
            "it has the ghost flag twice",
        ),
        (
            Endpoint::builder(schema().rpc::<other::Endless>(Rpc::ordered(Both))),
            "endless has a list of empty things",
        ),
        (
            Endpoint::builder(Schema::new().packed_rpc::<crate::game::Chat>(Rpc::bulk(Both, 9))),
            "chat is packed",
        ),
        (builder().grid(f32::NAN, 1), "the size of a cell"),
        (builder().max_connections(5000), "from 1 to 4096"),
    ] {
        let error = builder
            .client(&mut Kernel::<()>::builder().build().unwrap())
            .unwrap_err()
            .to_string();
        assert!(error.contains(expected), "{error}");
    }
}

#[test]
fn a_quiet_connection_lives_and_a_silent_one_times_out_with_its_ghosts_removed() {
    let mut rig = Rig::new(2);
    let unit = rig.server.add(Thing::unit());
    rig.run(2000);
    rig.clients[1].wire.cut.insert(PeerId(0));
    rig.run(640);
    assert_eq!(
        rig.server.world.heard,
        [(Side::Client(B), Closed(Ending::TimedOut))]
    );
    assert_eq!(
        rig.clients[1].heard(),
        [Created(unit), Removed(unit), Closed(Ending::TimedOut)]
    );
}

#[test]
fn what_was_sent_before_a_disconnect_or_a_shutdown_arrives_and_a_client_can_come_back() {
    let mut rig = Rig::new(1);
    rig.server.send(A, Sure(1, None, vec![]));
    rig.server.send(A, Disconnect("kicked".into()));
    rig.run_losing();
    rig.run(20);
    assert_eq!(
        rig.clients[0].heard(),
        [Note("sure", 1, 0), Closed(Ending::ByPeer("kicked".into()))]
    );

    let address = rig.server.wire.inner.inner_mut().address();
    rig.clients[0].wire.inner.inner_mut().connect(&address);
    rig.run(4);
    rig.server.send(Receiver::Everyone, Sure(2, None, vec![]));
    std::mem::replace(&mut rig.server.kernel, Kernel::builder().build().unwrap())
        .shutdown(&mut rig.server.world);
    rig.run(10);
    assert_eq!(
        rig.clients[0].heard(),
        [
            Established(B),
            Note("sure", 2, 0),
            Closed(Ending::ByPeer("it has shut down".into()))
        ]
    );
}

#[test]
fn statistics_show_the_round_trip_the_loss_and_the_bytes() {
    let mut rig = Rig::new(1);
    rig.set_links(latency(96));
    rig.server.wire.inner.set_conditions(latency(96).loss(0.25));
    for serial in 0..1000 {
        rig.server.send(A, Loose(serial, None, vec![0; 100]));
        rig.run(1);
    }
    let stats = rig.server.world.measured.unwrap().stats;
    assert!(
        (192..=210).contains(&stats.round_trip.unwrap().as_millis()),
        "{stats:?}"
    );
    assert!(
        (0.1..0.4).contains(&stats.loss) && (200..300).contains(&stats.packets_lost),
        "{stats:?}"
    );
    let received = rig.clients[0]
        .endpoint
        .stats(Side::Server)
        .unwrap()
        .bytes_received;
    assert!(
        (100_000..125_000).contains(&stats.bytes_sent) && (75_000..95_000).contains(&received),
        "{stats:?} {received}"
    );
}

#[test]
fn a_send_rate_can_change_for_one_connection() {
    let mut rig = Rig::new(2);
    let unit = rig.server.add(Thing::unit());
    rig.server.send(B, SendRate::new(10, 1 << 20));
    for _ in 0..625 {
        rig.server.edit(unit, Unit::X_MASK).as_unit().x += 1.0;
        rig.run(1);
    }
    let updates = Vec::from_iter(rig.clients.iter_mut().map(|client| client.heard().len()));
    assert!(
        updates[0] == 625 && (99..=102).contains(&updates[1]),
        "{updates:?}"
    );
}

#[test]
fn a_kernel_that_falls_behind_loses_nothing_that_was_guaranteed() {
    let mut rig = Rig::seeded(builder().send_rate(SendRate::UNLIMITED), 1);
    rig.join(builder().lane(LaneConfig::new("small").capacity_bytes(64 << 10)));
    rig.run(4);
    let mut client = rig.clients.pop().unwrap();
    for tick in 0..100 {
        (0..300).for_each(|serial| {
            rig.server
                .send(A, InOrder(tick * 300 + serial, None, vec![]))
        });
        rig.run(1);
        assert!(
            client.endpoint.update(&mut client.wire, rig.now).unwrap() < Duration::from_secs(1)
        );
    }
    assert!(
        rig.stats(A).bytes_queued > 100_000,
        "it has stopped reading"
    );
    rig.clients.push(client);
    rig.run(100);
    assert!(
        rig.clients[0]
            .heard()
            .into_iter()
            .skip(1)
            .eq((0..30_000).map(|serial| Note("in_order", serial, 0)))
    );
}
