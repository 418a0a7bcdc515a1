//! The server's endpoint and its scripted clients as one lockstep worker, over in-memory links on simulated
//! time, so that every run is the same.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tickwright::{Kernel, WorkerConfig};
use tickwright_net::{Conditioned, Endpoint, MemoryTransport, SetupError};

use super::settling::{ClientResults, settle};
use crate::client::scripted::ScriptedClient;
use crate::network::NetworkSetup;
use crate::world::World;

pub const WORKER: &str = "links";

struct ServerEnd {
    endpoint: Endpoint,
    transport: Conditioned<MemoryTransport>,
    now: Duration,
}

impl ServerEnd {
    fn turn(&mut self, period: Duration) -> Duration {
        self.now += period;
        self.endpoint
            .update(&mut self.transport, self.now)
            .expect("memory does not fail");
        self.now
    }
}

type BothEnds = (ServerEnd, Vec<ScriptedClient<Conditioned<MemoryTransport>>>);

/// The worker takes the lock while the match runs. The audit takes it afterwards.
pub struct LockstepLinks {
    ends: Arc<Mutex<BothEnds>>,
    setup: NetworkSetup,
}

impl LockstepLinks {
    pub fn start(
        kernel: &mut Kernel<World>,
        endpoint: Endpoint,
        setup: NetworkSetup,
    ) -> Result<Self, SetupError> {
        let listener = MemoryTransport::new();
        let address = listener.address();
        let connect = move |number| {
            let mut transport = MemoryTransport::new();
            transport.connect(&address);
            ScriptedClient::numbered(number, transport, None, setup)
        };
        let clients = (0..setup.clients).map(&connect).collect::<Result<_, _>>()?;
        let links = Arc::new(Mutex::new((
            ServerEnd {
                endpoint,
                transport: setup.server(listener),
                now: Duration::ZERO,
            },
            clients,
        )));
        let this = Self {
            ends: links.clone(),
            setup,
        };
        let views = kernel.add_views(1, |_, (): &mut (), _| {})?;
        let (mut turns, mut joins, mut silent) = (0, setup.clients, VecDeque::new());
        kernel.spawn_worker(
            WorkerConfig::new(WORKER).lockstep(true),
            &views,
            move |_, ()| {
                let (server, clients): &mut BothEnds = &mut links.lock();
                turns += 1;
                if setup
                    .churn
                    .is_some_and(|(period, end)| turns % period.0 == 0 && turns < end.0)
                    && !clients.is_empty()
                {
                    let leaver = clients.remove(0);
                    // Every fourth is kept but never updated, so that the server has to time it out.
                    silent.extend(
                        (joins % 4 == 0).then_some((server.now + 2 * setup.timeout(), leaver)),
                    );
                    clients.push(connect(joins).expect("the first were made the same way"));
                    joins = joins.wrapping_add(1);
                }
                silent.pop_front_if(|(forgotten, _)| *forgotten < server.now);
                clients.retain_mut(|client| client.play(server.now + setup.rate.period()).is_ok());
                server.turn(setup.rate.period());
            },
        )?;
        Ok(this)
    }

    pub fn audit(&self, world: &World) -> ClientResults {
        let (server, clients) = &mut *self.ends.lock();
        settle(clients, world, self.setup, || {
            server.turn(self.setup.rate.period().min(Duration::from_millis(20)))
        })
    }
}
