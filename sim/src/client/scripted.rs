//! A scripted player with its endpoint, all on the caller's thread and time.

use std::io;
use std::time::Duration;

use tickwright::{ClientId, Rng, Side};
use tickwright_net::{
    Conditioned, ConnectionStats, Endpoint, EndpointBuilder, SetupError, Transport,
};

use super::modes;
use super::screen::Screen;
use super::{Client, Scene};
use crate::network::{NetworkSetup, client_builder};

pub struct ScriptedClient<T> {
    client: Client,
    transport: T,
    endpoint: Endpoint,
}

impl<T: Transport> ScriptedClient<Conditioned<T>> {
    /// One of a match's own clients, on that match's bad link. Its name and its seeds follow from `number`.
    pub fn numbered(
        number: u32,
        transport: T,
        r#match: Option<u32>,
        setup: NetworkSetup,
    ) -> Result<Self, SetupError> {
        let mut rng = Rng::new(setup.seed).fork(number.into());
        Self::new(
            Conditioned::new(transport, setup.link, rng.next_u64()),
            client_builder()
                .timeout(setup.timeout())
                .token(setup.password.token(r#match)),
            &format!("script {}", number + 1),
            rng.next_u64(),
        )
    }
}

impl<T: Transport> ScriptedClient<T> {
    /// `transport` has started connecting.
    pub fn new(
        transport: T,
        builder: EndpointBuilder,
        name: &str,
        seed: u64,
    ) -> Result<Self, SetupError> {
        let (client, endpoint) = Client::new(
            modes::SCRIPTED_CLIENT,
            builder,
            name,
            seed,
            &Screen::default(),
        )?;
        Ok(Self {
            client,
            transport,
            endpoint,
        })
    }

    /// Reads what has come, runs the steps that are due, and sends their moves. Call it about once a period.
    ///
    /// # Errors
    /// The connection has ended.
    pub fn play(&mut self, now: Duration) -> io::Result<()> {
        self.endpoint.update(&mut self.transport, now)?;
        self.client.catch_up(now);
        self.endpoint.update(&mut self.transport, now)?;
        self.scene()
            .ending
            .clone()
            .map_or(Ok(()), |ending| Err(io::Error::other(ending)))
    }

    pub fn transport(&self) -> &T {
        &self.transport
    }

    pub fn scene(&self) -> &Scene {
        &self.client.scene
    }

    /// It makes no more moves.
    pub fn rest(&mut self) {
        self.client.scene.script.is_resting = true;
    }

    /// `None` unless it is connected.
    pub fn stats(&self) -> Option<ConnectionStats> {
        self.endpoint
            .peers()
            .next()
            .and_then(|server| self.endpoint.stats(server))
    }

    pub fn endpoint(&self) -> &Endpoint {
        &self.endpoint
    }

    /// `None` until the server has admitted it.
    pub fn id(&self) -> Option<ClientId> {
        match self.client.kernel.side() {
            Side::Client(id) => Some(id),
            _ => None,
        }
    }
}
