//! The server's time for an ordered RPC of about a dozen bytes, with 64 clients and 32 RPCs for each in a tick.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use tickwright::{ClientId, Event, Receiver};
use tickwright_net::{Direction, Endpoint, MemoryTransport, Rpc, Schema};

use super::moving::TICK;
use super::parties::{Party, link_to};
use crate::contest::{Contender, Round, Scale, timed};

const RPCS_PER_CLIENT: u32 = 32;

#[derive(Event, Clone, Serialize, Deserialize)]
#[event(name = "cast", codec)]
struct Cast {
    spell: u32,
    aim: [f32; 2],
}

pub fn contenders(direction: Direction, scale: Scale) -> Vec<Contender> {
    let builder = || Endpoint::builder(Schema::new().rpc::<Cast>(Rpc::ordered(Direction::Both)));
    let mut server = Party::server(builder(), 0_u64, MemoryTransport::new(), |_, _, _| {});
    let clients = (0..scale.pick(64, 2)).map(|_| link_to(&server.transport));
    let mut clients = Vec::from_iter(clients.map(|link| Party::client(builder(), 0_u64, link)));
    for party in clients.iter_mut().chain([&mut server]) {
        (party.kernel).on(|cx, cast: &Cast| *cx.world += u64::from(cast.spell));
    }
    let (mut now, count) = (Duration::ZERO, clients.len() as u64);
    let casts = || {
        (1..=RPCS_PER_CLIENT).map(|spell| Cast {
            spell,
            aim: [spell as f32, 0.5],
        })
    };
    vec![Contender::new("tickwright", move |_| {
        let (ticks, mut time) = (scale.pick(64, 2), Duration::ZERO);
        // The clients join in the first ticks, and the last RPCs arrive in the last.
        for tick in -3..ticks + 1 {
            let is_sending = |way| direction == way && (0..ticks).contains(&tick);
            now += TICK;
            for client in &mut clients {
                for cast in casts().filter(|_| is_sending(Direction::ToServer)) {
                    client.kernel.send(Receiver::Server, cast).expect("room");
                }
                client.update(now);
                client.step();
                client.update(now);
            }
            let serving = timed(|| {
                for cast in casts().filter(|_| is_sending(Direction::ToClients)) {
                    for client in (0..count).map(ClientId) {
                        server.kernel.send(client, cast.clone()).expect("room");
                    }
                }
                server.step();
                server.update(now);
            });
            time += serving * u32::from(tick >= 0);
        }
        let parties = clients.iter_mut().chain([&mut server]);
        let sum = parties.map(|party| std::mem::take(&mut party.world)).sum();
        let rpcs = ticks as u64 * count * u64::from(RPCS_PER_CLIENT);
        assert_eq!(2 * sum, rpcs * u64::from(RPCS_PER_CLIENT + 1));
        Round::nanos_each(time, rpcs as usize, sum)
    })]
}
