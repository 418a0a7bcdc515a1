//! A peer's first message, before which a server or a switchboard keeps next to nothing for it.

use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tickwright::__private::net::decode;
use tickwright::{ClientId, Side};

use crate::protocol::connection::stream::{HELLO, Inflow, RESUME, out_of_turn};
use crate::protocol::connection::{Ending, MAX_TOKEN_BYTES, SessionKey};

/// Room for the numbers in any message of the handshake.
pub(super) const MAX_NUMBERS_BYTES: usize = 96;
pub(super) const MAX_HELLO_BYTES: usize = MAX_TOKEN_BYTES + MAX_NUMBERS_BYTES;

#[derive(Serialize, Deserialize)]
pub(crate) struct Hello {
    pub(super) schema_hash: u64,
    pub(super) max_ghosts: u32,
    pub(crate) token: Vec<u8>,
    /// The one that the server must have.
    pub(super) period: Option<Duration>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Resume {
    pub(super) client: ClientId,
    pub(super) key: SessionKey,
    pub(crate) line: Option<u64>,
    pub(super) bulk_read: u64,
}

pub(crate) enum Greeting {
    Hello(Hello),
    Resume(Resume),
}

pub(super) fn read<T: DeserializeOwned>(payload: &[u8]) -> Result<T, Ending> {
    decode(payload).map_err(|cause| Ending::Violation(format!("in the handshake, {cause}")))
}

/// A peer that has yet to greet.
pub(crate) struct Newcomer {
    pub(super) inflow: Inflow,
    /// All of its stream, for whoever takes it over to read again.
    pub(crate) bytes: Vec<u8>,
    pub(crate) deadline: Duration,
}

impl Newcomer {
    pub(crate) fn until(deadline: Duration) -> Self {
        Self {
            inflow: Inflow::default(),
            bytes: Vec::new(),
            deadline,
        }
    }

    /// Takes the next bytes of its stream. `None` until enough have come.
    pub(crate) fn hear(&mut self, bytes: &[u8]) -> Result<Option<Greeting>, Ending> {
        self.inflow.add(bytes);
        self.bytes.extend(bytes);
        let message = self.inflow.next(Side::Server, |sort| match sort {
            HELLO => Ok(MAX_HELLO_BYTES),
            RESUME => Ok(MAX_NUMBERS_BYTES),
            _ => Err(out_of_turn()),
        })?;
        let greeting = message.map(|(sort, payload)| match sort {
            HELLO => read(payload).map(Greeting::Hello),
            _ => read(payload).map(Greeting::Resume),
        });
        greeting.transpose()
    }
}
