//! One run: a storm of faults and of the host's disturbances, a calm, and the last checks.

use std::collections::BTreeMap;
use std::time::Duration;

use tickwright::{ObjectId, Receiver, Rng, Save, Snapshot};
use tickwright_net::{Disconnect, PeerId, SendRate};

use super::checks::{Check, Findings, check_packet};
use super::client::Client;
use super::ledger::Ledger;
use super::messages::{BIRTH, HEALTH, Heard, Manner, News, send_rpc};
use super::node::{self, HERTZ, PERIOD};
use super::plants::Plant;
use super::play;
use super::rules::{ScopeRule, Session};
use super::seal::Seal;
use super::server::{Director, Server};

const STORMY_TICKS: u32 = 350;
const CALM_TICKS: u32 = 200;
/// After the calm. No prediction may then be wrong.
const STEADY_TICKS: u32 = 30;
const MAX_CLIENTS: usize = 4;

pub struct Simulation {
    server: Server,
    clients: Vec<Client>,
    /// The ghosts that the server has of each client.
    flags: BTreeMap<(Session, ObjectId), [Seal; 2]>,
    saves: Vec<Save>,
    snapshot: Option<Snapshot>,
    sessions: u8,
    /// Those of the server's present transport.
    peers: u32,
    /// How often the host disturbs the server, against the usual.
    unrest: f32,
    has_bad_links: bool,
    now: Duration,
    rng: Rng,
}

impl Simulation {
    pub fn new(seed: u64, plant: Option<Plant>) -> Self {
        let mut rng = Rng::new(seed);
        let rates = [
            SendRate::default(),
            SendRate::UNLIMITED,
            SendRate::new(20, 12_000),
        ];
        let rules = [
            ScopeRule::None,
            ScopeRule::Teams,
            ScopeRule::Rooms,
            ScopeRule::Groups,
        ];
        let director = Director {
            rng: Rng::new(rng.next_u64()),
            ledger: Ledger::new(rules[rng.below(4) as usize]),
            findings: Findings::default(),
            plant,
            rate: rates[rng.below(3) as usize],
            is_stormy: true,
        };
        Self {
            server: Server::start(director),
            clients: Vec::new(),
            flags: BTreeMap::new(),
            saves: Vec::new(),
            snapshot: None,
            sessions: 0,
            peers: 0,
            unrest: [0.0, 1.0, 1.0, 3.0][rng.below(4) as usize],
            has_bad_links: rng.chance(0.85),
            now: Duration::ZERO,
            rng,
        }
    }

    pub fn run(mut self) -> Findings {
        for _ in 0..STORMY_TICKS {
            self.spoil_links();
            self.join_and_leave();
            self.disturb();
            if self.happens(0.002) {
                self = self.restart();
            }
            // The endpoint falls behind now and then.
            for _ in 0..if self.happens(0.01) {
                self.rng.below(8)
            } else {
                0
            } {
                self.server.step(None);
                self.disturb();
            }
            let skips = self.happens(0.004);
            let skipped = skips.then(|| PERIOD * (2 << self.rng.below(12)));
            self.tick(skipped);
        }
        self.calm_down();
        (0..CALM_TICKS).for_each(|_| self.tick(None));
        for client in &mut self.clients {
            client.prediction.begin_steady();
            client.make_a_mistake();
        }
        (0..STEADY_TICKS).for_each(|_| self.tick(None));
        self.check_end();
        self.server.world.director.findings
    }

    fn happens(&mut self, usual_chance: f32) -> bool {
        self.rng.chance(usual_chance * self.unrest)
    }

    fn spoil_links(&mut self) {
        if self.has_bad_links {
            node::spoil(&mut self.server.wire, self.peers.max(1), &mut self.rng);
            for client in &mut self.clients {
                let links = client.wire.link.0 as u32 + 1;
                node::spoil(&mut client.wire, links, &mut self.rng);
                let is_playing = client.is_established && !client.may_end;
                if is_playing && !client.is_interrupted && self.rng.chance(0.005) {
                    client.is_interrupted = true;
                    client.wire.sever(self.rng.chance(0.5));
                }
            }
        }
    }

    fn join_and_leave(&mut self) {
        let wanted = if self.rng.chance(0.02) {
            MAX_CLIENTS
        } else {
            2
        };
        // The last is kept for the calm.
        if self.clients.len() < wanted && usize::from(self.sessions) < Session::LIMIT - 1 {
            let hertz = if self.rng.chance(0.05) {
                HERTZ / 2
            } else {
                HERTZ
            };
            self.join(hertz);
        }
        let Server { kernel, world, .. } = &mut self.server;
        for client in self.clients.iter_mut().filter(|it| it.is_established) {
            if let Some(&(id, _)) = world.present.get(&client.session)
                && self.rng.chance(0.001)
            {
                client.may_end = true;
                // The server would keep the ghosts of one that left unheard.
                match self.rng.chance(0.5) || client.is_interrupted {
                    true => kernel.send(id, Disconnect("go".into())).unwrap(),
                    false => (client
                        .kernel
                        .send(Receiver::Server, Disconnect("bye".into())))
                    .unwrap(),
                }
            }
        }
    }

    fn join(&mut self, hertz: u32) {
        let names = (Session(self.sessions), PeerId(self.peers.into()));
        let (address, director) = (
            self.server.wire.inner.inner_mut().address(),
            &mut self.server.world.director,
        );
        self.clients
            .push(Client::dial(names, hertz, &address, self.now, director));
        (self.sessions, self.peers) = (self.sessions + 1, self.peers + 1);
    }

    /// What the host does between two steps.
    fn disturb(&mut self) {
        if self.rng.chance(0.2) {
            self.send_between_steps();
        }
        if self.rng.chance(0.1) {
            play::end_between_steps(&mut self.server.kernel, &mut self.server.world);
        }
        let [pauses, saves, loads, keeps, rolls_back] =
            [0.01, 0.01, 0.005, 0.03, 0.01].map(|chance| self.happens(chance));
        let Server { kernel, world, .. } = &mut self.server;
        if pauses {
            kernel.pause();
        } else if self.rng.chance(0.08) {
            kernel.resume();
        }
        if saves {
            self.saves.push(kernel.save(world).unwrap());
        }
        if keeps {
            self.snapshot = Some(kernel.snapshot(world).unwrap());
        }
        if let Some(snapshot) = self.snapshot.as_ref().filter(|_| rolls_back) {
            self.server
                .go_back(|kernel, world| kernel.restore(world, snapshot));
        }
        if loads {
            self.load_any_save();
        }
    }

    /// It waits in the kernel's queue, where a save, a snapshot or a load finds it.
    fn send_between_steps(&mut self) {
        let Server { kernel, world, .. } = &mut self.server;
        let place = self.rng.below(MAX_CLIENTS as u32) as usize;
        if let Some((&session, &(id, _))) = world.present.iter().nth(place) {
            let target = (world.saved.things.keys())
                .nth(self.rng.below(40) as usize)
                .copied();
            let (ledger, manner) = (&mut world.director.ledger, Manner::InOrder);
            let seal = ledger.seal_rpc_to(session, manner, target);
            assert!(send_rpc!(kernel, id, manner, seal, target, 0));
        }
    }

    fn load_any_save(&mut self) {
        // What the server heard of a client before the load must not outlast the client's ousting.
        self.check_what_the_server_heard();
        let place = self.rng.below(self.saves.len().max(1) as u32) as usize;
        if let Some(save) = self.saves.get(place) {
            let ousted = self
                .server
                .go_back(|kernel, world| kernel.load(world, save));
            self.flags
                .retain(|(session, _), _| !ousted.contains(session));
            for client in &mut self.clients {
                client.may_end |= ousted.contains(&client.session);
            }
        }
    }

    fn restart(mut self) -> Self {
        let mut director = self.server.world.director;
        for client in &mut self.clients {
            client.may_end = true;
            director.ledger.close(client.session);
            // The next server knows nothing of it.
            client.peer = PeerId(u64::MAX);
        }
        // Those would try for all of their grace time.
        self.clients.retain(|client| !client.is_interrupted);
        self.server = Server::start(director);
        (self.snapshot, self.peers) = (None, 0);
        self.flags.clear();
        // Otherwise clients may join before the first load.
        if self.rng.chance(0.7) {
            self.load_any_save();
        }
        self
    }

    fn calm_down(&mut self) {
        self.server.world.director.is_stormy = false;
        self.server.kernel.resume();
        if self.clients.iter().all(|client| client.may_end) {
            self.join(HERTZ);
        }
        node::mend(&mut self.server.wire);
        (self.clients.iter_mut()).for_each(|client| node::mend(&mut client.wire));
    }

    fn tick(&mut self, skipped: Option<Duration>) {
        self.now += PERIOD;
        self.server.step(skipped);
        self.check_what_the_server_heard();
        self.server.update(self.now);
        let Server { wire, world, .. } = &mut self.server;
        let director = &mut world.director;
        for (peer, bytes) in wire.overheard.iter_mut().flat_map(|all| all.drain(..)) {
            if let Some(client) = self.clients.iter().find(|client| client.peer == peer) {
                check_packet(
                    &bytes,
                    client.session,
                    &director.ledger,
                    &mut director.findings,
                );
            }
        }
        for client in &mut self.clients {
            let link = client.wire.link;
            client.run(self.now, director);
            if client.wire.link != link {
                client.peer = PeerId(self.peers.into());
                self.peers += 1;
            }
        }
        self.clients.retain(|client| !client.has_ended);
    }

    fn check_what_the_server_heard(&mut self) {
        let world = &mut self.server.world;
        let Director {
            ledger, findings, ..
        } = &mut world.director;
        for (session, heard) in world.heard.drain(..) {
            match heard {
                Heard::Rpc(seal) => {
                    if let Some(client) = self.clients.iter_mut().find(|it| it.session == session) {
                        client.rpcs.hear(seal, true, ledger, findings);
                    }
                }
                Heard::Ghost(News::Removed, sight) => {
                    _ = self.flags.remove(&(session, sight.object))
                }
                Heard::Ghost(_, sight) => {
                    let seals = [sight.seals[BIRTH], sight.seals[HEALTH]];
                    self.flags.insert((session, sight.object), seals);
                }
                Heard::Established | Heard::Resumed | Heard::Closed(_) => {}
            }
        }
    }

    fn check_end(&mut self) {
        let Director {
            ledger, findings, ..
        } = &mut self.server.world.director;
        let mut flags = BTreeMap::new();
        for client in &self.clients {
            let session = client.session;
            if !client.is_established || client.is_interrupted {
                findings.add(Check::StaysConnected, format!("{session:?} is not in"));
            }
            if client.awaits_fault {
                findings.add(Check::ErrorIsTold, format!("{session:?} was not told"));
            }
            client.ghosts.check_end(ledger, findings);
            client.rpcs.check_end(ledger, findings);
            client
                .picture
                .check_end(self.server.kernel.tick(), findings);
            client.prediction.check_end(STEADY_TICKS, findings);
            let flag = client.world.flag.as_ref();
            flags.extend(flag.map(|(object, it)| ((session, *object), [it.birth, it.health])));
        }
        if flags != self.flags {
            let cause = format!("the server has {:?} for {flags:?}", self.flags);
            findings.add(Check::Agreement, cause);
        }
    }
}
