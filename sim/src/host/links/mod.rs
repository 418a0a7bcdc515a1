//! The ways in which a server takes clients.

mod audit;
mod lockstep;
pub mod settling;
mod socket_scripts;

use std::io;
use std::time::Instant;

use tickwright::Kernel;
use tickwright_net::{
    Endpoint, Line, MemoryAddress, MemoryTransport, Monitor, NetworkThread, WithLocal,
};

use crate::network::{Invite, NetworkSetup, OpenPort, Sockets};
use lockstep::LockstepLinks;
pub use lockstep::WORKER;
use settling::ClientResults;
use socket_scripts::SocketScripts;

use super::failure::Failure;
use crate::world::World;

/// How clients reach a match.
pub enum LinkKind {
    /// Scripted clients alone, in memory and in lockstep.
    Lockstep,
    /// QUIC and TCP.
    Sockets(Sockets),
    /// QUIC, TCP, and a player in this process.
    SocketsAndLocal(Sockets),
    /// Only a player in this process, with no socket.
    Local,
    /// A share of a port that other matches use too. The bad link, if any, is the port's.
    Line(Line, OpenPort),
}

pub struct Links {
    driver: Driver,
    scripts: Option<SocketScripts>,
    /// For a player in this process.
    pub local: Option<MemoryAddress>,
    pub monitor: Monitor,
}

/// Who updates the endpoint.
enum Driver {
    Worker(Box<LockstepLinks>),
    Unstarted(Box<dyn FnOnce() -> io::Result<NetworkThread> + Send>),
    Thread(NetworkThread),
    /// Whoever steps the match.
    Caller(Box<(Endpoint, Line, Instant)>),
}

impl Links {
    /// Nobody is admitted before [`start`](Self::start).
    pub fn open(
        link_kind: LinkKind,
        kernel: &mut Kernel<World>,
        endpoint: Endpoint,
        setup: NetworkSetup,
    ) -> Result<Self, Failure> {
        let monitor = endpoint.monitor();
        let (driver, port, local) = match link_kind {
            LinkKind::Lockstep => (
                Driver::Worker(LockstepLinks::start(kernel, endpoint, setup)?.into()),
                None,
                None,
            ),
            LinkKind::Line(line, port) => (
                Driver::Caller((endpoint, line, Instant::now()).into()),
                Some(port),
                None,
            ),
            LinkKind::Local => {
                let transport = MemoryTransport::new();
                let local = transport.address();
                (
                    Driver::unstarted(endpoint, transport, setup),
                    None,
                    Some(local),
                )
            }
            LinkKind::Sockets(sockets) => {
                let (transport, port) = sockets.listen(setup).map_err(Failure::Network)?;
                (
                    Driver::unstarted(endpoint, transport, setup),
                    Some(port),
                    None,
                )
            }
            LinkKind::SocketsAndLocal(sockets) => {
                let (transport, port) = sockets.listen(setup).map_err(Failure::Network)?;
                let transport = WithLocal::new(transport);
                let local = transport.local_address();
                (
                    Driver::unstarted(endpoint, transport, setup),
                    Some(port),
                    Some(local),
                )
            }
        };
        Ok(Self {
            driver,
            scripts: port.map(|port| SocketScripts::new(port, setup)),
            local,
            monitor,
        })
    }

    /// Call it after loading a save, since the save decides the clients' ids. A match with a port of its own waits here
    /// until its scripted clients have been admitted.
    pub fn start(mut self) -> io::Result<Self> {
        if let Driver::Unstarted(spawn) = self.driver {
            self.driver = Driver::Thread(spawn()?);
            self.start_scripts()?;
            self.scripts
                .iter()
                .for_each(SocketScripts::wait_for_everybody);
        }
        Ok(self)
    }

    pub fn start_scripts(&mut self) -> io::Result<()> {
        self.scripts.iter_mut().try_for_each(SocketScripts::start)
    }

    pub fn has_everybody(&self) -> bool {
        self.scripts.iter().all(SocketScripts::has_everybody)
    }

    /// Updates an endpoint that has no thread. Returns false if the port or the network thread has failed. Stopping that
    /// port or thread then gives the cause.
    pub fn turn(&mut self) -> bool {
        self.driver.turn()
    }

    pub fn invite(&self) -> Option<Invite> {
        self.scripts.as_ref().map(|scripts| scripts.port.invite)
    }

    pub fn audit(
        &mut self,
        kernel: &mut Kernel<World>,
        world: &World,
    ) -> io::Result<ClientResults> {
        match (&mut self.driver, &mut self.scripts) {
            (Driver::Worker(links), _) => Ok(links.audit(world)),
            (driver, Some(scripts)) => scripts.audit(world, || {
                kernel.flush_tap(world);
                driver.turn();
            }),
            (_, None) => Ok(ClientResults::default()),
        }
    }

    pub fn stop(mut self) -> io::Result<()> {
        let played = self
            .scripts
            .as_mut()
            .map(SocketScripts::stop_playing)
            .transpose();
        self.driver.turn();
        if let Driver::Thread(thread) = self.driver {
            thread.stop()?;
        }
        played.map(drop)
    }
}

impl Driver {
    fn unstarted(
        endpoint: Endpoint,
        transport: impl tickwright_net::Transport + 'static,
        setup: NetworkSetup,
    ) -> Self {
        Self::Unstarted(Box::new(move || endpoint.spawn(setup.server(transport))))
    }

    fn turn(&mut self) -> bool {
        match self {
            Self::Worker(_) | Self::Unstarted(_) => true,
            Self::Thread(thread) => !thread.has_failed(),
            Self::Caller(parts) => {
                let (endpoint, line, start) = &mut **parts;
                endpoint.update(line, start.elapsed()).is_ok()
            }
        }
    }
}
