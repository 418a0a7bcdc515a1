//! Packets and streams, in both directions.

use std::time::Duration;

use tickwright::{DirtyMask, Receiver};
use tickwright_net::{MemoryTransport, PeerId, Redirect, RemoteCall, Transport};

use crate::game::{Bulk, Chat, Flag, Halve, Hero, InOrder, Item, State, Thing, Unit};
use crate::rig::{B, Host, Rig, builder};

const MAX_TICKS: usize = 12;

/// Whatever passes between the server and one client, the other plays on.
///
/// The bytes are records of a kind, a length and that much data, one for each tick. The data is sent as a
/// packet, added to the stream, sent as a stranger's greeting, or laid over the tick's real packets by exclusive or.
/// The kind's high bits may first sever the client's link, or redirect the client.
pub fn packet(mut bytes: &[u8]) {
    let mut rig = Rig::with(builder().grace(Duration::from_secs(1)), 2);
    // What the server calls the client's link, and the next to come.
    let (mut link, mut next_link) = (PeerId(B.0), PeerId(B.0 + 1));
    let unit = rig.server.add(Thing {
        owner: Some(B),
        ..Thing::unit()
    });
    for tick in 0..MAX_TICKS as u64 {
        let [kind, length, rest @ ..] = bytes else {
            break;
        };
        let data;
        (data, bytes) = rest.split_at(rest.len().min(usize::from(*length)));
        make_traffic(&mut rig, tick);
        rig.server.edit(unit, Unit::X_MASK).as_unit().x += 1.0;
        let address = rig.server.wire.inner.inner_mut().address();
        let client = &mut rig.clients[1].wire;
        let own_link = client.link;
        match kind / 8 {
            way @ (1 | 2) => client.sever(way == 1),
            3 => (rig.server).send(B, Redirect::to_address("elsewhere").token(data)),
            _ => {}
        }
        let (wire, peer) = match kind % 2 {
            0 => (client, own_link),
            _ => (&mut rig.server.wire, link),
        };
        let mut stranger = MemoryTransport::new();
        match kind / 2 % 4 {
            0 => _ = wire.send_datagram(peer, data),
            1 => _ = wire.send_stream(peer, data),
            2 => {
                let server = stranger.connect(&address);
                next_link.0 += 1;
                let _ = stranger.send_stream(server, &[b"TWNET\n\x03\0", data].concat());
            }
            _ => {
                // The server's first packet of a tick is for the other client.
                let (noise, mut skips) = (data.to_vec(), usize::from(kind % 2));
                wire.tamper = Some(Box::new(move |packet| match skips.checked_sub(1) {
                    Some(fewer) => skips = fewer,
                    None => packet
                        .iter_mut()
                        .zip(&noise)
                        .for_each(|(byte, noise)| *byte ^= noise),
                }));
            }
        }
        rig.run(1);
        if rig.clients[1].wire.link != own_link {
            link = next_link;
            next_link.0 += 1;
        }
        (rig.server.wire.tamper, rig.clients[1].wire.tamper) = (None, None);
    }
    rig.server.edit(unit, Unit::X_MASK).as_unit().x = -1.0;
    rig.run(6);
    assert_eq!(rig.clients[0].unit(unit).map(|unit| unit.x), Some(-1.0));
}

/// Enough for a run of deltas, with a bag that goes as a parcel and then as patches.
fn move_heroes(host: &mut Host, tick: u64) {
    if tick == 0 {
        for items in [0, 0, 0, 0, 0, 0, 0, 20, 160] {
            let bag = vec![Item::default(); items];
            host.add(Thing::new(State::Hero(Hero {
                bag,
                health: 1,
                ..Hero::default()
            })));
        }
    }
    let things = host.world.things.iter();
    let heroes = things
        .filter_map(|(&object, thing)| matches!(thing.state, State::Hero(_)).then_some(object));
    for object in Vec::from_iter(heroes) {
        let hero = host.edit(object, DirtyMask::ALL).as_hero();
        hero.position[0] += 0.5;
        (hero.bag.get_mut(tick as usize).into_iter()).for_each(|item| item.count += 1);
    }
}

fn make_traffic(rig: &mut Rig, tick: u64) {
    for (host, receiver) in [
        (&mut rig.server, Receiver::Client(B)),
        (&mut rig.clients[1], Receiver::Server),
    ] {
        let flag = host.add(Thing::new(State::Flag(Flag(tick))));
        let older = host
            .world
            .things
            .iter()
            .find(|&(&object, thing)| object != flag && matches!(thing.state, State::Flag(_)));
        older
            .map(|(&object, _)| object)
            .filter(|_| tick % 3 == 2)
            .into_iter()
            .for_each(|object| host.destroy(object));
        move_heroes(host, tick);
        match tick % 4 {
            0 => host.send(
                receiver,
                Chat {
                    speaker: (tick % 3).to_string(),
                    volume: 1,
                },
            ),
            1 => host.send(receiver, RemoteCall(Halve(2))),
            2 => host.send(
                receiver,
                InOrder(1, None, vec![1; [2, 1000][tick as usize / 4 % 2]]),
            ),
            _ => host.send(receiver, Bulk(1, None, vec![3; 9])),
        }
    }
}
