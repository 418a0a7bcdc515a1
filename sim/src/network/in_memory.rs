//! The server's endpoint and its scripted clients as one lockstep worker, over in-memory links on simulated
//! time, so that every run is the same.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tickwright::{Kernel, WorkerConfig};
use tickwright_net::{Conditioned, Endpoint, MemoryTransport, SetupError};

use super::ScriptedClient;
use super::{Setup, Verdict, settle};
use crate::game::World;

pub const WORKER: &str = "links";

struct Server {
    endpoint: Endpoint,
    transport: Conditioned<MemoryTransport>,
    now: Duration,
}

impl Server {
    fn turn(&mut self, period: Duration) -> Duration {
        self.now += period;
        self.endpoint
            .update(&mut self.transport, self.now)
            .expect("memory does not fail");
        self.now
    }
}

type Links = (Server, Vec<ScriptedClient<Conditioned<MemoryTransport>>>);

/// The worker has the lock while the match runs, and the audit afterwards.
pub struct InMemory(Arc<Mutex<Links>>, Setup);

impl InMemory {
    pub fn start(
        kernel: &mut Kernel<World>,
        endpoint: Endpoint,
        setup: Setup,
    ) -> Result<Self, SetupError> {
        let listener = MemoryTransport::new();
        let connect = |number| {
            let mut transport = MemoryTransport::new();
            transport.connect(&listener.address());
            setup.client(number, transport, String::new())
        };
        let clients = (0..setup.clients).map(connect).collect::<Result<_, _>>()?;
        let links = Arc::new(Mutex::new((
            Server {
                endpoint,
                transport: setup.server(listener),
                now: Duration::ZERO,
            },
            clients,
        )));
        let (this, views) = (
            Self(links.clone(), setup),
            kernel.views(1, |_, (): &mut (), _| {})?,
        );
        kernel.spawn_worker(
            WorkerConfig::new(WORKER).lockstep(true),
            &views,
            move |_, ()| {
                let (server, clients): &mut Links = &mut links.lock();
                clients.retain_mut(|client| client.play(server.now + setup.rate.period()).is_ok());
                server.turn(setup.rate.period());
            },
        )?;
        Ok(this)
    }

    pub fn audit(&self, world: &World) -> Verdict {
        let (server, clients) = &mut *self.0.lock();
        settle(clients, world, self.1, || {
            server.turn(self.1.rate.period().min(Duration::from_millis(20)))
        })
    }
}
