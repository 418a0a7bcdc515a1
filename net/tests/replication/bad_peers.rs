//! Each costs its own connection, with a reason, and the other client plays on.

use tickwright::{Receiver, Rng, Side};
use tickwright_net::{Ending, PeerId, RemoteCall, Transport};

use crate::game::Heard::*;
use crate::game::*;
use crate::rig::*;

const SERVER: PeerId = PeerId(0);

/// Why `B` was closed, as both sides heard it.
#[track_caller]
fn fate(rig: &mut Rig) -> String {
    let unit = rig.server.add(Thing::unit());
    rig.run(10);
    assert!(
        rig.clients[0].unit(unit).is_some()
            && Vec::from_iter(rig.server.endpoint.peers()) == [A.into()]
    );
    assert_eq!(rig.server.ending(), rig.clients[1].ending());
    rig.server.ending().unwrap().to_string()
}

#[test]
fn a_truncated_padded_or_nonsensical_packet() {
    type Spoil = fn(&mut Vec<u8>);
    let spoilers: [(Spoil, &str); 5] = [
        (|packet| packet.clear(), "end too soon"),
        (|packet| packet.truncate(packet.len() - 3), "end too soon"),
        (|packet| packet.extend([0; 9]), "bytes follow"),
        (|packet| packet[1] ^= 0x40, "outside the window"),
        (|packet| packet[3] ^= 0x40, "never sent"),
    ];
    for (spoil, expected) in spoilers {
        let mut rig = Rig::new(2);
        rig.clients[1].wire.tamper = Some(Box::new(spoil));
        rig.clients[1].send(Receiver::Server, Sure(1, None, vec![1; 9]));
        let fate = fate(&mut rig);
        assert!(fate.contains(expected), "{fate}");
    }
}

#[test]
fn a_stream_that_is_not_the_protocol_or_announces_too_much() {
    let head =
        |sort: u16, len_bytes: u32| [&sort.to_le_bytes()[..], &len_bytes.to_le_bytes()].concat();
    // The kinds are numbered by name: bulk, chat, downward.
    for (bytes, expected) in [
        (head(16, u32::MAX), "the limit is 11000000"),
        (head(0, 1), "out of turn"),
        (head(7, 1), "out of turn"),
        ([head(3, 8), vec![1; 8]].concat(), "not under way"),
        (head(17, 1), "no known kind"),
    ] {
        let mut rig = Rig::new(2);
        rig.clients[1].wire.send_stream(SERVER, &bytes).unwrap();
        let fate = fate(&mut rig);
        assert!(fate.contains(expected), "{fate}");
    }
    for (start, expected) in [
        (&b"GET / HTTP/1.1"[..], "does not speak this protocol"),
        (
            b"TWNET\n\x01\0",
            "the server has version 3 of the protocol, and the client version 1",
        ),
        (b"TW", "timed out"),
    ] {
        let (mut rig, mut stranger) = (Rig::new(1), tickwright_net::MemoryTransport::new());
        stranger.connect(&rig.server.wire.inner.inner_mut().address());
        stranger.send_stream(SERVER, start).unwrap();
        rig.run(630);
        assert!(rig.server.ending().unwrap().to_string().contains(expected));
    }
}

#[test]
fn an_rpc_that_is_the_servers_to_send() {
    // One of the server's own packets, which is well formed.
    let (mut other, (tell, told)) = (Rig::new(1), std::sync::mpsc::channel());
    other.server.wire.tamper = Some(Box::new(move |packet| tell.send(packet.clone()).unwrap()));
    other.server.send(A, Downward::default());
    other.run(1);
    let mut rig = Rig::new(2);
    rig.clients[1]
        .wire
        .send_datagram(SERVER, &told.recv().unwrap())
        .unwrap();
    assert!(fate(&mut rig).contains("it may not send downward"));
}

#[test]
fn an_rpc_on_anothers_object_but_not_on_one_that_has_just_changed_hands() {
    let mut rig = Rig::new(2);
    let [own, former, anothers] = [B, B, A].map(|owner| {
        rig.server.add(Thing {
            owner: Some(owner),
            ..Thing::unit()
        })
    });
    let unseen = rig.server.add(Thing::at([0.0; 2]));
    rig.run(5);
    rig.server.edit(former, Unit::X_MASK).owner = Some(A);
    for (serial, target) in (0..).zip([own, former, unseen]) {
        rig.clients[1].send(Receiver::Server, Upward(serial, Some(target), vec![]));
    }
    rig.clients[1].send(Receiver::Server, Nudge(3, Some(anothers), vec![]));
    rig.run(3);
    assert_eq!(
        (rig.server.heard(), rig.stats(B).rpcs_dropped),
        (vec![Note("upward", 0, 0), Note("nudge", 3, 0)], 2)
    );
    rig.clients[1].send(Receiver::Server, Upward(4, Some(anothers), vec![]));
    assert!(fate(&mut rig).contains("in upward, it aims at an object that it does not own"));
}

#[test]
fn a_flood_of_rpcs() {
    let mut rig = Rig::new(2);
    for _ in 0..100 {
        (0..400).for_each(|_| rig.clients[1].send(Receiver::Server, Loose::default()));
        (0..50).for_each(|_| rig.clients[0].send(Receiver::Server, Loose::default()));
        rig.run(1);
    }
    assert!(fate(&mut rig).contains("more messages than the limit"));
    assert!(
        rig.server
            .world
            .heard
            .iter()
            .filter(|(sender, _)| *sender == Side::Client(B))
            .count()
            < 35_000
    );
}

#[test]
fn a_client_that_is_heard_but_acknowledges_nothing() {
    for rpcs_per_tick in [1, 10] {
        let (mut rig, mut first) = (Rig::new(2), None);
        rig.clients[1].wire.tamper = Some(Box::new(move |packet| {
            *packet = first.get_or_insert(packet.clone()).clone()
        }));
        for _ in 0..700 {
            (0..rpcs_per_tick).for_each(|_| {
                rig.server
                    .send(Receiver::Everyone, Sure(0, None, vec![0; 300]))
            });
            rig.run(1);
            assert!(
                rig.server
                    .endpoint
                    .stats(B)
                    .is_none_or(|stats| stats.bytes_queued <= 1 << 20)
            );
        }
        let expected = if rpcs_per_tick == 1 {
            "not acknowledged"
        } else {
            "too many reliable RPCs"
        };
        assert!(fate(&mut rig).contains(expected));
    }
}

#[test]
fn a_value_that_makes_the_hosts_unpacking_panic() {
    let mut rig = Rig::new(2);
    rig.clients[1].add(Thing::new(State::Flag(Flag(u64::MAX))));
    assert!(fate(&mut rig).contains("panic"));
}

#[test]
fn no_flipped_bit_in_either_direction_causes_a_panic() {
    let mut closed = 0;
    for seed in 0..300 {
        let (mut rig, mut rng) = (Rig::new(2), Rng::new(seed));
        let spoiler = if seed % 2 == 0 {
            &mut rig.server
        } else {
            &mut rig.clients[1]
        };
        spoiler.wire.tamper = Some(Box::new(move |packet| {
            let bit = rng.below(packet.len() as u32 * 8 * 4) as usize;
            packet
                .get_mut(bit / 8)
                .into_iter()
                .for_each(|byte| *byte ^= 1 << (bit % 8));
        }));
        for tick in 0..20 {
            for (host, receiver) in [
                (&mut rig.server, Receiver::Client(B)),
                (&mut rig.clients[1], Receiver::Server),
            ] {
                let flag = host.add(Thing::new(State::Flag(Flag(tick))));
                let oldest = *host.world.things.keys().next().unwrap();
                if oldest != flag && tick % 3 == 0 {
                    host.destroy(oldest)
                } else {
                    host.edit(oldest, Unit::X_MASK).state = State::Flag(Flag(tick))
                }
                host.send(
                    receiver.clone(),
                    crate::game::Chat {
                        speaker: (tick % 3).to_string(),
                        volume: 1,
                    },
                );
                host.send(receiver, RemoteCall(Halve(2)));
            }
            rig.run(1);
        }
        for ending in rig
            .clients
            .iter()
            .chain([&rig.server])
            .filter_map(Host::ending)
        {
            assert!(
                matches!(&ending, Ending::Violation(cause) if !cause.contains("panic")),
                "seed {seed}: {ending}"
            );
        }
        assert!(seed % 2 == 0 || rig.clients[0].ending().is_none());
        closed += u32::from(rig.server.ending().is_some());
    }
    assert!(closed > 150);
}

#[test]
fn a_client_whose_verdicts_are_all_of_losses() {
    let (mut rig, mut bare) = (Rig::new(1), Vec::new());
    // Packets with a body vanish, as on a path that takes only small ones.
    rig.server.wire.tamper = Some(Box::new(move |packet| match packet[0] & 1 {
        0 => bare.clone_from(packet),
        _ => packet.clone_from(&bare),
    }));
    rig.run(70);
    rig.server.send(A, Sure::default());
    rig.run(500);
    assert_eq!(rig.server.ending(), None);
    rig.run(300);
    assert_eq!(
        rig.server.ending(),
        Some(Ending::Lagging("all packets are lost".into()))
    );
}

#[test]
fn a_former_owners_late_rpc_is_no_offence_though_the_ghost_has_left_and_come_back() {
    let mut rig = Rig::new(1);
    let unit = rig.server.add(Thing {
        owner: Some(A),
        ..Thing::unit()
    });
    for is_private in [true, false] {
        rig.run(10);
        let thing = rig.server.edit(unit, Unit::X_MASK);
        (thing.owner, thing.is_private) = (None, is_private);
    }
    rig.run(10);
    rig.clients[0].send(Receiver::Server, Upward(1, Some(unit), vec![]));
    rig.run(3);
    assert_eq!((rig.server.heard(), rig.stats(A).rpcs_dropped), (vec![], 1));
}

#[test]
fn a_record_that_repeats_a_long_text_beyond_the_limit() {
    let (mut rig, mut bits) = (Rig::new(2), Vec::new());
    let mut put = |value: u64, width: u32| bits.extend((0..width).map(|bit| value >> bit & 1));
    // The header of packet 1, the tick, ids of no bits, and a record of four texts.
    for (value, width) in [
        (1, 1),
        (1, 16),
        (1, 6),
        (0, 16),
        (0, 6),
        (0, 6),
        (0, 6),
        (0, 5),
        (4, 3),
        (4, 6),
        (0, 10),
        (1, 1),
        (255, 8),
    ] {
        put(value, width);
    }
    (0..255).for_each(|_| put(b'a'.into(), 8));
    (0..3).for_each(|_| put(0, 11));
    let packet = Vec::from_iter(
        bits.chunks(8)
            .map(|byte| byte.iter().rfold(0, |sum, &bit| sum << 1 | bit as u8)),
    );
    rig.clients[1].wire.send_datagram(SERVER, &packet).unwrap();
    assert!(fate(&mut rig).contains("texts are too large"));
}
