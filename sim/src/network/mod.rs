//! Scripted clients, and the way their input takes to the kernel.

mod client;
mod gateway;
mod loopback;
mod protocol;

use tickwright::{Error, Kernel, Rng, WorkerConfig};
use tickwright_net::{Conditioned, LinkConditions, MemoryTransport, Transport};

pub use gateway::{Joined, Left};
pub use loopback::Loopback;
pub use protocol::{Input, Moves};

use crate::rules::Rate;
use client::ScriptedClient;
use gateway::Gateway;

/// The name of the network's lane and thread.
pub const NAME: &str = "network";

#[derive(Clone, Copy)]
pub struct Setup {
    pub clients: u32,
    pub link: LinkConditions,
    pub rate: Rate,
    pub seed: u64,
}

impl Setup {
    fn server<T: Transport>(&self, transport: T) -> Conditioned<T> {
        Conditioned::new(transport, self.link, self.seed)
    }

    fn client<T: Transport>(
        &self,
        number: u32,
        transport: T,
    ) -> Result<ScriptedClient<Conditioned<T>>, Error> {
        let mut rng = Rng::new(self.seed).fork(number.into());
        ScriptedClient::new(
            Conditioned::new(transport, self.link, rng.next_u64()),
            self.rate,
            rng.next_u64(),
        )
    }
}

/// Runs the clients and the gateway as one lockstep worker, over in-memory links on simulated time,
/// so that every run is the same.
pub fn add_in_memory<W: 'static>(kernel: &mut Kernel<W>, setup: Setup) -> Result<(), Error> {
    let server = MemoryTransport::new();
    let connect = |number| {
        let mut transport = MemoryTransport::new();
        transport.connect(&server.address());
        setup.client(number, transport)
    };
    let mut clients = (0..setup.clients)
        .map(connect)
        .collect::<Result<Vec<_>, _>>()?;
    let (mut server, mut gateway) = (
        setup.server(server),
        Gateway::new(kernel.open_outbox(NAME)?)?,
    );
    let (period, mut now) = (kernel.period(), std::time::Duration::ZERO);
    let views = kernel.views(1, |_, (): &mut (), _| {})?;
    kernel.spawn_worker(
        WorkerConfig::new(NAME).lockstep(true),
        &views,
        move |job, ()| {
            now += period;
            // A client whose connection ends is dropped, and the gateway reports that it left.
            clients.retain_mut(|client| client.play(now).is_ok());
            if server.update(now).is_ok() {
                gateway.pump(&mut server, job);
            }
        },
    )?;
    Ok(())
}
