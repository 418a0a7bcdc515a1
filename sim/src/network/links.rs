//! The ways in which a server takes clients.

use std::io;
use std::net::SocketAddr;

use tickwright::Kernel;
use tickwright_net::{Endpoint, MemoryAddress, MemoryTransport, NetworkThread};

use super::{InMemory, Invite, Loopback, Setup, Sockets, Verdict};
use crate::game::World;
use crate::run::Failure;

#[derive(Clone, Copy)]
pub enum Door {
    /// Scripted clients alone, in memory and in lockstep.
    Lockstep,
    /// QUIC and TCP.
    Sockets,
    /// Those, at this address, and a player in this process.
    SocketsAndLocal(SocketAddr),
    /// Only that player, with no socket.
    Local,
}

pub enum Links {
    InMemory(InMemory),
    Loopback(Box<Loopback>),
    Local(NetworkThread, MemoryAddress),
}

impl Links {
    pub fn open(
        door: Door,
        sockets: Sockets,
        kernel: &mut Kernel<World>,
        endpoint: Endpoint,
        setup: Setup,
    ) -> Result<Self, Failure> {
        let (sockets, has_local) = match door {
            Door::Lockstep => return Ok(Self::InMemory(InMemory::start(kernel, endpoint, setup)?)),
            Door::Local => {
                let transport = MemoryTransport::new();
                let address = transport.address();
                return Ok(Self::Local(
                    endpoint
                        .spawn(setup.server(transport))
                        .map_err(Failure::Network)?,
                    address,
                ));
            }
            Door::Sockets => (sockets, false),
            Door::SocketsAndLocal(address) => (Sockets { address, ..sockets }, true),
        };
        Ok(Self::Loopback(
            Loopback::start(endpoint, setup, sockets, has_local)
                .map_err(Failure::Network)?
                .into(),
        ))
    }

    pub fn invite(&self) -> Option<Invite> {
        match self {
            Self::Loopback(links) => Some(links.invite),
            _ => None,
        }
    }

    pub fn local_address(&self) -> Option<&MemoryAddress> {
        match self {
            Self::InMemory(_) => None,
            Self::Loopback(links) => links.local.as_ref(),
            Self::Local(_, address) => Some(address),
        }
    }

    pub fn audit(&mut self, kernel: &mut Kernel<World>, world: &World) -> io::Result<Verdict> {
        match self {
            Self::InMemory(links) => Ok(links.audit(world)),
            Self::Loopback(links) => links.audit(kernel, world),
            Self::Local(..) => Ok(Verdict::default()),
        }
    }

    pub fn stop(self) -> io::Result<()> {
        match self {
            Self::InMemory(_) => Ok(()),
            Self::Loopback(links) => links.stop(),
            Self::Local(thread, _) => thread.stop().map(drop),
        }
    }
}
