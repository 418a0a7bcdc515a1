//! The ways in which a server takes clients.

mod audit;
mod lockstep;
pub mod settling;
mod socket_scripts;

use std::io;
use std::time::Instant;

use tickwright::Kernel;
use tickwright_net::{Endpoint, Line, MemoryAddress, MemoryTransport, NetworkThread, WithLocal};

use crate::network::{Invite, Listener, Setup, Sockets};
use lockstep::InMemory;
pub use lockstep::WORKER;
use settling::Verdict;
use socket_scripts::Loopback;

use super::failure::Failure;
use crate::world::World;

pub enum Door {
    /// Scripted clients alone, in memory and in lockstep.
    Lockstep,
    /// QUIC and TCP.
    Sockets(Sockets),
    /// Those, and a player in this process.
    SocketsAndLocal(Sockets),
    /// Only that player, with no socket.
    Local,
    /// A share of a port that other matches use too. The bad link, if any, is the port's.
    Line(Line, Listener),
}

pub struct Links {
    driver: Driver,
    scripts: Option<Loopback>,
    /// For a player in this process.
    pub local: Option<MemoryAddress>,
}

/// Who updates the endpoint.
enum Driver {
    Worker(InMemory),
    Unstarted(Box<dyn FnOnce() -> io::Result<NetworkThread> + Send>),
    Thread(NetworkThread),
    /// Whoever steps the match.
    Caller(Box<(Endpoint, Line, Instant)>),
}

impl Links {
    /// Nobody is admitted before [`start`](Self::start).
    pub fn open(
        door: Door,
        kernel: &mut Kernel<World>,
        endpoint: Endpoint,
        setup: Setup,
    ) -> Result<Self, Failure> {
        let (driver, listener, local) = match door {
            Door::Lockstep => (
                Driver::Worker(InMemory::start(kernel, endpoint, setup)?),
                None,
                None,
            ),
            Door::Line(line, listener) => (
                Driver::Caller((endpoint, line, Instant::now()).into()),
                Some(listener),
                None,
            ),
            Door::Local => {
                let transport = MemoryTransport::new();
                let local = transport.address();
                (
                    Driver::unstarted(endpoint, transport, setup),
                    None,
                    Some(local),
                )
            }
            Door::Sockets(sockets) => {
                let (transport, listener) = sockets.listen(setup).map_err(Failure::Network)?;
                (
                    Driver::unstarted(endpoint, transport, setup),
                    Some(listener),
                    None,
                )
            }
            Door::SocketsAndLocal(sockets) => {
                let (transport, listener) = sockets.listen(setup).map_err(Failure::Network)?;
                let transport = WithLocal::new(transport);
                let local = transport.local_address();
                (
                    Driver::unstarted(endpoint, transport, setup),
                    Some(listener),
                    Some(local),
                )
            }
        };
        Ok(Self {
            driver,
            scripts: listener.map(|listener| Loopback::new(listener, setup)),
            local,
        })
    }

    /// It follows any load, which decides the clients' ids. With a port of its own, it returns once the scripted clients
    /// have been admitted.
    pub fn start(mut self) -> io::Result<Self> {
        if let Driver::Unstarted(spawn) = self.driver {
            self.driver = Driver::Thread(spawn()?);
            self.start_scripts()?;
            self.scripts.iter().for_each(Loopback::wait_for_everybody);
        }
        Ok(self)
    }

    pub fn start_scripts(&mut self) -> io::Result<()> {
        self.scripts.iter_mut().try_for_each(Loopback::start)
    }

    pub fn has_everybody(&self) -> bool {
        self.scripts.iter().all(Loopback::has_everybody)
    }

    /// Updates an endpoint that has no thread. Returns false if its port or its thread has failed, which says why when it is
    /// stopped.
    pub fn turn(&mut self) -> bool {
        self.driver.turn()
    }

    pub fn invite(&self) -> Option<Invite> {
        self.scripts.as_ref().map(|scripts| scripts.listener.invite)
    }

    pub fn audit(&mut self, kernel: &mut Kernel<World>, world: &World) -> io::Result<Verdict> {
        match (&mut self.driver, &mut self.scripts) {
            (Driver::Worker(links), _) => Ok(links.audit(world)),
            (driver, Some(scripts)) => scripts.audit(world, || {
                kernel.flush_tap(world);
                driver.turn();
            }),
            (_, None) => Ok(Verdict::default()),
        }
    }

    pub fn stop(mut self) -> io::Result<()> {
        let played = self
            .scripts
            .as_mut()
            .map(Loopback::stop_playing)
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
        setup: Setup,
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
