//! One seed drives a server, its clients and every fault. Then the faults stop, and all must agree.
//!
//! `TICKWRIGHT_SEEDS=400` runs that many seeds, and `TICKWRIGHT_SEEDS=17..18` those.

use std::collections::{BTreeMap, BTreeSet};
use std::panic::catch_unwind;
use std::time::Duration;

use rayon::prelude::*;
use tickwright::{ClientId, DirtyMask, ObjectId, Receiver, Rng, Side};
use tickwright_net::{
    Disconnect, Ending, Focus, Ghost, LinkConditions, PeerId, RemoteCall, SendRate,
};

use crate::game::*;
use crate::rig::*;

const STORMY_TICKS: u32 = 500;
const CALM_TICKS: u32 = 500;
const WORLD_SIDE: f32 = 300.0;
const REACH: f32 = 40.0;
const CELL: f32 = 10.0;

/// A bug that the checker must find.
#[derive(Clone, Copy, PartialEq)]
enum Plant {
    Nothing,
    ForgottenMark,
    SwallowedRpc,
    RepeatedRpc,
    SwappedRpcs,
}

struct Simulation {
    rig: Rig,
    rng: Rng,
    /// Those that the server has heard join, each with its own object.
    avatars: BTreeMap<ClientId, ObjectId>,
    leavers: BTreeSet<ClientId>,
    /// By sender and receiver, the RPCs that must arrive, and the calls that must end.
    promised: BTreeMap<(Side, Side), Vec<(&'static str, u32)>>,
    serial: u32,
}

impl Simulation {
    fn new(seed: u64) -> Self {
        let mut rng = Rng::new(seed);
        let rate = [
            SendRate::default(),
            SendRate::UNLIMITED,
            SendRate::new(20, 12_000),
        ][rng.below(3) as usize];
        let rig = Rig::seeded(builder().grid(CELL, 1).send_rate(rate), seed << 8);
        Self {
            rig,
            rng,
            avatars: BTreeMap::new(),
            leavers: BTreeSet::new(),
            promised: BTreeMap::new(),
            serial: 0,
        }
    }

    fn spoil_links(&mut self) {
        let (rng, peers) = (&mut self.rng, self.rig.clients.len() as u32);
        for (host, peers) in self
            .rig
            .clients
            .iter_mut()
            .map(|client| (client, 1))
            .chain([(&mut self.rig.server, peers)])
        {
            if rng.chance(0.02) {
                let [latency, jitter] =
                    [250, 100].map(|most| Duration::from_millis(rng.below(most).into()));
                let link = LinkConditions::default()
                    .loss(rng.between(0.0..0.6).min(0.5))
                    .duplication(rng.between(0.0..0.3));
                host.wire
                    .inner
                    .set_conditions(link.latency(latency).jitter(jitter));
                host.wire.cut = rng
                    .chance(0.25)
                    .then(|| PeerId(rng.below(peers).into()))
                    .into_iter()
                    .collect();
                host.wire.is_jammed = rng.chance(0.05);
            }
        }
    }

    fn join_and_leave(&mut self) {
        if self.rig.clients.len() < 2 || self.rig.clients.len() < 6 && self.rng.chance(0.01) {
            self.rig.join(builder());
        }
        self.welcome();
        let client = ClientId(self.rng.below(self.rig.clients.len() as u32).into());
        if client != A
            && self.avatars.contains_key(&client)
            && self.rng.chance(0.003)
            && self.leavers.insert(client)
        {
            match self.rng.chance(0.5) {
                true => self.rig.server.send(client, Disconnect("go".into())),
                false => self.rig.clients[client.0 as usize]
                    .send(Receiver::Server, Disconnect("bye".into())),
            }
        }
    }

    fn welcome(&mut self) {
        for peer in Vec::from_iter(self.rig.server.endpoint.peers()) {
            if let Side::Client(client) = peer
                && !self.avatars.contains_key(&client)
            {
                let avatar = self.rig.server.add(Thing {
                    owner: Some(client),
                    ..Thing::at([WORLD_SIDE / 2.0; 2])
                });
                self.rig.server.send(client, Focus::on(avatar, [REACH; 2]));
                self.avatars.insert(client, avatar);
            }
        }
    }

    fn any_object(&mut self) -> Option<ObjectId> {
        let things = &self.rig.server.world.things;
        things
            .keys()
            .nth(self.rng.below(things.len() as u32) as usize)
            .copied()
    }

    fn new_thing(&mut self) -> Thing {
        let rng = &mut self.rng;
        let state = match rng.below(8) {
            0 => State::Hidden,
            1 => State::Flag(Flag(rng.below(1000).into())),
            _ => State::Unit(Unit {
                name: "unit".into(),
                secret: rng.below(99) as i32,
                ..Unit::default()
            }),
        };
        let position = rng
            .chance(0.9)
            .then(|| [(); 2].map(|()| rng.between(0.0..WORLD_SIDE)));
        let owner = rng.chance(0.2).then(|| ClientId(rng.below(6).into()));
        Thing {
            position,
            owner,
            is_private: rng.chance(0.1),
            priority: rng.between(0.2..4.0),
            ..Thing::new(state)
        }
    }

    fn change_world(&mut self) {
        for _ in 0..12 {
            let (new, friend, roll) = (
                self.new_thing(),
                self.any_object().unwrap_or_default(),
                self.rng.below(40),
            );
            let Some(object) = self.any_object().filter(|_| roll > 2) else {
                self.rig.server.add(new);
                continue;
            };
            let (server, rng, is_avatar) = (
                &mut self.rig.server,
                &mut self.rng,
                self.avatars.values().any(|&avatar| avatar == object),
            );
            match (roll, &server.world.things[&object].state) {
                (3..=4, _) if !is_avatar => server.destroy(object),
                (5..=6, _) if !is_avatar => *server.edit(object, DirtyMask::ALL) = new,
                (7..=12, State::Unit(_)) => {
                    server.edit(object, Unit::HEALTH_MASK).as_unit().health = rng.below(201) as u8
                }
                (13..=15, State::Unit(_)) => {
                    server.edit(object, Unit::SECRET_MASK).as_unit().secret -= 1
                }
                (16..=18, State::Unit(_)) => {
                    server.edit(object, Unit::FRIENDS_MASK).as_unit().friends[0] = friend
                }
                (19, State::Unit(_)) => {
                    server.edit(object, Unit::STORY_MASK).as_unit().story =
                        "z".repeat(rng.below(30).pow(2) as usize)
                }
                _ => wander(server.edit(object, Unit::X_MASK | Unit::Y_MASK), 25.0, rng),
            }
        }
        for &avatar in self.avatars.values() {
            wander(
                self.rig.server.edit(avatar, Unit::X_MASK | Unit::Y_MASK),
                8.0,
                &mut self.rng,
            );
        }
        let clients = self.rig.clients.len().min(2) as u32;
        let client = &mut self.rig.clients[self.rng.below(clients) as usize];
        match client.world.things.keys().next() {
            Some(&flag) if self.rng.chance(0.1) => client.destroy(flag),
            Some(&flag) => {
                client.edit(flag, DirtyMask::ALL).state =
                    State::Flag(Flag(self.rng.below(1000).into()))
            }
            None => _ = client.add(Thing::new(State::Flag(Flag(0)))),
        }
    }

    fn send_an_rpc(&mut self) {
        let (client, other) = (ClientId(self.rng.below(6).into()), self.any_object());
        let is_ready = |host: &Host| host.kernel.side() == client.into();
        let Some(&avatar) = self
            .avatars
            .get(&client)
            .filter(|_| is_ready(&self.rig.clients[client.0 as usize]))
        else {
            return;
        };
        let (host, from, to) = match self.rng.chance(0.6) {
            true => (&mut self.rig.server, Side::Server, Side::Client(client)),
            false => (
                &mut self.rig.clients[client.0 as usize],
                Side::Client(client),
                Side::Server,
            ),
        };
        // A client always has its avatar in scope. It may lack any other object, and then gets no RPC on it.
        let target = [None, Some(avatar), other.filter(|_| from == Side::Server)]
            [self.rng.below(3) as usize];
        self.serial += 2;
        let (serial, padding) = (self.serial, vec![0; self.rng.below(10).pow(3) as usize]);
        let name =
            ["loose", "sure", "in_order", "in_order", "bulk", "call"][self.rng.below(6) as usize];
        match name {
            "loose" => host.send(to, Loose(serial, target, padding)),
            "sure" => host.send(to, Sure(serial, target, padding)),
            "in_order" => host.send(to, InOrder(serial, target, padding)),
            "bulk" => host.send(to, Bulk(serial, None, padding)),
            _ => host.send(to, RemoteCall(Halve(serial))),
        }
        if name != "loose" && target.is_none_or(|target| target == avatar) {
            let way = if name == "call" {
                (to, from)
            } else {
                (from, to)
            };
            self.promised.entry(way).or_default().push((name, serial));
        }
    }

    fn run(mut self, plant: Plant) -> Result<(), String> {
        for _ in 0..STORMY_TICKS {
            self.spoil_links();
            self.join_and_leave();
            self.change_world();
            (0..2).for_each(|_| self.send_an_rpc());
            // The endpoint falls behind now and then.
            (0..if self.rng.chance(0.01) { 6 } else { 0 }).for_each(|_| {
                self.change_world();
                self.rig.server.step();
            });
            self.rig.run(1);
        }
        self.rig.set_links(latency(10));
        for host in self.rig.clients.iter_mut().chain([&mut self.rig.server]) {
            (host.wire.cut, host.wire.is_jammed) = ([].into(), false);
        }
        for _ in 0..CALM_TICKS {
            self.welcome();
            self.rig.run(1);
        }
        self.plant(plant);
        self.check()
    }

    fn plant(&mut self, plant: Plant) {
        let heard = &mut self.rig.clients[0].world.heard;
        let is_promised = |heard: &Heard| matches!(*heard, Heard::Note(name @ "in_order", serial, _) if self.promised[&(Side::Server, A.into())].contains(&(name, serial)));
        let places = Vec::from_iter(
            (0..heard.len())
                .filter(|&place| plant != Plant::Nothing && is_promised(&heard[place].1)),
        );
        match plant {
            Plant::Nothing => {}
            Plant::ForgottenMark => {
                self.rig
                    .server
                    .world
                    .things
                    .get_mut(&self.avatars[&A])
                    .unwrap()
                    .as_unit()
                    .secret += 1
            }
            Plant::SwallowedRpc => _ = heard.remove(places[0]),
            Plant::RepeatedRpc => heard.insert(places[0], heard[places[0]].clone()),
            Plant::SwappedRpcs => heard.swap(places[0], places[1]),
        }
        self.rig.run(10);
    }

    fn check(&self) -> Result<(), String> {
        let server = &self.rig.server;
        for (id, client) in (0..).map(ClientId).zip(&self.rig.clients) {
            let theirs = server
                .world
                .ghosts
                .iter()
                .filter(|((side, _), _)| *side == id.into());
            let theirs = Vec::from_iter(theirs.map(|((_, object), (state, _))| (object, state)));
            match client.ending() {
                Some(Ending::ByPeer(_) | Ending::ByThisSide(_))
                    if self.leavers.contains(&id)
                        && client.world.ghosts.len() + theirs.len() == 0 =>
                {
                    continue;
                }
                Some(ending) => return Err(format!("{id:?} has ended badly: {ending}")),
                None => {}
            }
            if theirs
                != Vec::from_iter(
                    client
                        .world
                        .things
                        .iter()
                        .map(|(object, thing)| (object, &thing.state)),
                )
            {
                return Err(format!("the server's ghosts of {id:?} differ"));
            }
            self.check_ghosts(id, client)?;
            self.check_rpcs(Side::Server, id.into(), client)?;
            self.check_rpcs(id.into(), Side::Server, server)?;
        }
        Ok(())
    }

    fn check_ghosts(&self, id: ClientId, client: &Host) -> Result<(), String> {
        let (things, mut held) = (&self.rig.server.world.things, client.world.ghosts.clone());
        let centre = things[&self.avatars[&id]].position.unwrap();
        for (&object, thing) in things {
            let is_owned = thing.owner == Some(id);
            let distance = thing.position.map_or(0.0, |[x, y]| {
                (x - centre[0]).abs().max((y - centre[1]).abs())
            });
            let is_within = |reach| {
                thing.state != State::Hidden && (is_owned || !thing.is_private && distance <= reach)
            };
            let expected = match &thing.state {
                State::Unit(unit) => State::Unit(Unit {
                    name: "".into(),
                    ..unit.as_received(is_owned).unwrap()
                }),
                other => other.clone(),
            };
            let mut ghost = held.remove(&(Side::Server, object));
            if let Some((State::Unit(unit), _)) = &mut ghost {
                // It is initial, and so may be an earlier one.
                unit.name = "".into();
            }
            match ghost {
                None if !is_within(REACH) => {}
                Some(ghost) if is_within(REACH + 3.0 * CELL) && ghost == (expected, is_owned) => {}
                _ => {
                    return Err(format!(
                        "{id:?} has {ghost:?} for {object:?} at distance {distance}: {thing:?}"
                    ));
                }
            }
        }
        held.keys().next().map_or(Ok(()), |ghost| {
            Err(format!("{id:?} has {ghost:?}, which is gone"))
        })
    }

    fn check_rpcs(&self, from: Side, to: Side, receiver: &Host) -> Result<(), String> {
        let arrived = Vec::from_iter(
            receiver
                .world
                .heard
                .iter()
                .filter(|(sender, _)| *sender == from)
                .filter_map(|(_, heard)| match *heard {
                    Heard::Note(name, serial, _) => Some((name, serial)),
                    Heard::Ended(serial, _) => Some(("call", serial)),
                    _ => None,
                }),
        );
        let distinct = BTreeSet::from_iter(&arrived);
        let is_in_order = |wanted| {
            arrived
                .iter()
                .filter(|(name, _)| *name == wanted)
                .is_sorted()
        };
        if let Some(missing) = self
            .promised
            .get(&(from, to))
            .into_iter()
            .flatten()
            .find(|rpc| !distinct.contains(rpc))
        {
            Err(format!("{missing:?} from {from:?} never reached {to:?}"))
        } else if distinct.len() < arrived.len() {
            Err(format!("an RPC from {from:?} reached {to:?} twice"))
        } else if !is_in_order("in_order") || !is_in_order("bulk") {
            Err(format!("RPCs from {from:?} reached {to:?} out of order"))
        } else {
            Ok(())
        }
    }
}

fn wander(thing: &mut Thing, stride: f32, rng: &mut Rng) {
    thing.position = thing.position.map(|position| {
        position.map(|axis| (axis + rng.between(-stride..stride)).clamp(0.0, WORLD_SIDE))
    });
    match &mut thing.state {
        State::Unit(unit) => [unit.x, unit.y] = thing.position.unwrap_or([stride; 2]),
        State::Flag(flag) => flag.0 += 1,
        State::Hidden => {}
    }
}

fn simulate(seed: u64, plant: Plant) -> Result<(), String> {
    let outcome =
        catch_unwind(|| Simulation::new(seed).run(plant)).unwrap_or(Err("it panicked".to_owned()));
    outcome.map_err(|cause| format!("seed {seed}: {cause}"))
}

#[test]
fn when_the_faults_stop_every_client_equals_the_server_and_every_promised_rpc_has_come() {
    let seeds = std::env::var("TICKWRIGHT_SEEDS").unwrap_or("20".to_owned());
    let (first, end) = seeds.split_once("..").unwrap_or(("0", &seeds));
    let seeds = first.parse::<u64>().unwrap()..end.parse().unwrap();
    seeds
        .into_par_iter()
        .try_for_each(|seed| simulate(seed, Plant::Nothing))
        .unwrap();
}

#[test]
fn the_checker_finds_each_planted_fault_and_names_the_seed() {
    for (plant, expected) in [
        (Plant::ForgottenMark, "ClientId(0) has Some"),
        (Plant::SwallowedRpc, "never reached"),
        (Plant::RepeatedRpc, "twice"),
        (Plant::SwappedRpcs, "out of order"),
    ] {
        let failure = simulate(3, plant).unwrap_err();
        assert!(
            failure.starts_with("seed 3: ") && failure.contains(expected),
            "{failure}"
        );
    }
}
