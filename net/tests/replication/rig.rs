//! A server and its clients, stepped in turn.

use std::time::Duration;

use tickwright::{ClientId, DirtyMask, Kernel, ObjectId, Receiver, Side};
use tickwright_net::{ConnectionStats, Ending, Endpoint, EndpointBuilder, LinkConditions, PeerId};

use crate::game::*;
use crate::wire::Wire;

pub const TICK: Duration = Duration::from_millis(16);
pub const A: ClientId = ClientId(0);
pub const B: ClientId = ClientId(1);

pub fn builder() -> EndpointBuilder {
    Endpoint::builder(schema())
}

pub struct Host {
    pub kernel: Kernel<World>,
    pub world: World,
    pub endpoint: Endpoint,
    pub wire: Wire,
}

impl Host {
    fn new(builder: EndpointBuilder, is_server: bool, seed: u64) -> Self {
        let mut kernel = Kernel::builder()
            .max_objects(if is_server { 70_000 } else { 64 })
            .fault_policy(tickwright::FaultPolicy::Continue)
            .build()
            .unwrap();
        kernel.leave_world_out();
        let endpoint = match is_server {
            true => builder.server(&mut kernel, describe),
            false => builder.client_with_ghosts(&mut kernel, describe),
        };
        listen(&mut kernel);
        Self {
            kernel,
            world: World::default(),
            endpoint: endpoint.unwrap(),
            wire: Wire::new(seed),
        }
    }

    pub fn step(&mut self) {
        assert_eq!(self.kernel.step(&mut self.world, TICK).faults, []);
    }

    pub fn update(&mut self, now: Duration) {
        self.endpoint.update(&mut self.wire, now).unwrap();
    }

    pub fn add(&mut self, thing: Thing) -> ObjectId {
        let object = self.kernel.create_object().unwrap();
        self.world.things.insert(object, thing);
        object
    }

    pub fn edit(&mut self, object: ObjectId, mask: DirtyMask) -> &mut Thing {
        self.kernel.mark_dirty(object, mask);
        self.world.things.get_mut(&object).unwrap()
    }

    pub fn destroy(&mut self, object: ObjectId) {
        self.kernel.destroy_object(&self.world, object);
        self.world.things.remove(&object);
    }

    pub fn send(&mut self, receiver: impl Into<Receiver>, event: impl tickwright::Wire) {
        assert!(self.kernel.send(receiver, event).is_ok());
    }

    /// What it has heard since the last call.
    pub fn heard(&mut self) -> Vec<Heard> {
        self.world.heard.drain(..).map(|(_, heard)| heard).collect()
    }

    pub fn ending(&self) -> Option<Ending> {
        self.world.heard.iter().find_map(|(_, heard)| match heard {
            Heard::Closed(ending) => Some(ending.clone()),
            _ => None,
        })
    }

    /// One of the server's.
    pub fn hero(&self, object: ObjectId) -> Option<&Hero> {
        match self.world.ghosts.get(&(Side::Server, object)) {
            Some((State::Hero(hero), _)) => Some(hero),
            _ => None,
        }
    }

    /// One of the server's.
    pub fn unit(&self, object: ObjectId) -> Option<&Unit> {
        match self.world.ghosts.get(&(Side::Server, object)) {
            Some((State::Unit(unit), _)) => Some(unit),
            _ => None,
        }
    }
}

pub struct Rig {
    pub server: Host,
    /// By id.
    pub clients: Vec<Host>,
    pub now: Duration,
    seed: u64,
}

impl Rig {
    pub fn seeded(server: EndpointBuilder, seed: u64) -> Self {
        Self {
            server: Host::new(server, true, seed),
            clients: Vec::new(),
            now: Duration::ZERO,
            seed,
        }
    }

    /// With that many established, and nothing heard.
    pub fn with(server: EndpointBuilder, clients: usize) -> Self {
        let mut rig = Self::seeded(server, 1);
        (0..clients).for_each(|_| _ = rig.join(builder()));
        rig.run(4);
        assert_eq!(rig.server.heard().len(), clients);
        rig.clients
            .iter_mut()
            .for_each(|client| drop(client.heard()));
        rig
    }

    pub fn new(clients: usize) -> Self {
        Self::with(builder(), clients)
    }

    pub fn join(&mut self, builder: EndpointBuilder) -> ClientId {
        let mut client = Host::new(builder, false, self.seed + 1 + self.clients.len() as u64);
        client
            .wire
            .inner
            .inner_mut()
            .connect(&self.server.wire.inner.inner_mut().address());
        self.clients.push(client);
        ClientId(self.clients.len() as u64 - 1)
    }

    /// On a perfect link, what the server's step sends reaches the clients' steps in the same tick.
    pub fn run(&mut self, ticks: u32) {
        for _ in 0..ticks {
            self.now += TICK;
            self.server.step();
            self.server.update(self.now);
            for client in &mut self.clients {
                client.update(self.now);
                client.step();
                client.update(self.now);
            }
        }
    }

    /// One tick in which all that the server sends is lost.
    pub fn run_losing(&mut self) {
        self.server.wire.cut = (0..self.clients.len() as u64).map(PeerId).collect();
        self.run(1);
        self.server.wire.cut.clear();
    }

    pub fn set_links(&mut self, conditions: LinkConditions) {
        for host in self.clients.iter_mut().chain([&mut self.server]) {
            host.wire.inner.set_conditions(conditions);
        }
    }

    pub fn stats(&self, client: ClientId) -> ConnectionStats {
        self.server.endpoint.stats(client).unwrap()
    }
}

pub fn latency(millis: u64) -> LinkConditions {
    LinkConditions::default().latency(Duration::from_millis(millis))
}
