//! A server and its clients, joined in memory under virtual time.

use std::time::Duration;

use tickwright::{Kernel, ObjectId, Side};
use tickwright_net::{Description, Endpoint, EndpointBuilder, MemoryTransport, Transport};

pub struct Party<W, T = MemoryTransport> {
    pub kernel: Kernel<W>,
    pub world: W,
    pub endpoint: Endpoint,
    pub transport: T,
}

impl<W: 'static, T: Transport> Party<W, T> {
    pub fn server(
        builder: EndpointBuilder,
        world: W,
        transport: T,
        describe: impl FnMut(&W, ObjectId, Description<'_>) + Send + 'static,
    ) -> Self {
        let mut kernel = Kernel::builder().build().expect("the defaults are valid");
        Self {
            endpoint: (builder.server(&mut kernel, describe)).expect("a valid schema"),
            kernel,
            world,
            transport,
        }
    }

    pub fn client(builder: EndpointBuilder, world: W, transport: T) -> Self {
        let mut kernel = (Kernel::builder().max_objects(1).build()).expect("valid settings");
        Self {
            endpoint: builder.client(&mut kernel).expect("a valid schema"),
            kernel,
            world,
            transport,
        }
    }

    pub fn step(&mut self) {
        self.kernel.step(&mut self.world, self.kernel.period());
    }

    pub fn update(&mut self, now: Duration) {
        (self.endpoint.update(&mut self.transport, now)).expect("the transport works");
    }

    pub fn bytes_received(&self) -> u64 {
        let stats = self.endpoint.stats(Side::Server);
        stats.map_or(0, |stats| stats.bytes_received)
    }
}

pub fn link_to(server: &MemoryTransport) -> MemoryTransport {
    let mut link = MemoryTransport::new();
    link.connect(&server.address());
    link
}
