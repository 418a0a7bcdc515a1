//! The messages on a connection's stream: the handshake, and after it bulk.

use std::fmt;
use std::time::Duration;

use tickwright::__private::net::{decode, encode};
use tickwright::{ClientId, Received, Side};

use super::Shared;
use crate::protocol::connection::stream::{
    FIRST_BULK, GOODBYE, HELLO, Inflow, MAX_GOODBYE_BYTES, MISMATCH, WELCOME, message,
};
use crate::protocol::connection::{
    BYTES_PER_MESSAGE, Bucket, Connection, Ending, Established, Phase,
};
use crate::protocol::rpc::Delivery;

pub(super) const MAX_TOKEN_BYTES: usize = 4096;
const MAX_NUMBERS_BYTES: usize = 32;
const MAX_HELLO_BYTES: usize = MAX_TOKEN_BYTES + MAX_NUMBERS_BYTES;
const MAX_SCHEMA_BYTES: usize = 4 << 20;

pub(super) type Admit = Box<dyn FnMut(&JoinRequest<'_>) -> Result<(), String> + Send>;

/// A client that wants to join, for the host to [admit](crate::EndpointBuilder::admit) or refuse.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct JoinRequest<'a> {
    /// Who it will be. A switchboard, which comes before any match, has only the number of its [`PeerId`](crate::PeerId).
    pub client: ClientId,
    /// Its [token](crate::EndpointBuilder::token), which reaches no journal or log.
    pub token: &'a [u8],
}

impl fmt::Debug for JoinRequest<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("JoinRequest")
            .field("client", &self.client)
            .finish_non_exhaustive()
    }
}

fn say(connection: &mut Connection, sort: u16, value: &impl serde::Serialize) {
    let mut payload = Vec::new();
    encode(value, &mut payload).expect("it is numbers and bytes");
    connection.outflow.add(message(sort, &payload));
}

fn in_handshake(cause: String) -> Ending {
    Ending::Violation(format!("in the handshake, {cause}"))
}

fn out_of_turn() -> Ending {
    Ending::Violation("a message on the stream is out of turn".to_owned())
}

/// The schema's hash, the limit of ghosts, the token, and any period that the server must have.
fn read_hello(payload: &[u8]) -> Result<(u64, u32, Vec<u8>, Option<Duration>), Ending> {
    decode(payload).map_err(in_handshake)
}

/// From the start of a client's stream. `None` until enough of that has come.
pub(crate) fn read_token(inflow: &mut Inflow) -> Result<Option<Vec<u8>>, Ending> {
    let hello = inflow.next(|sort| {
        (sort == HELLO)
            .then_some(MAX_HELLO_BYTES)
            .ok_or_else(out_of_turn)
    })?;
    hello
        .map(|(_, payload)| Ok(read_hello(payload)?.2))
        .transpose()
}

impl Shared {
    pub(super) fn say_hello(&self, connection: &mut Connection) {
        say(
            connection,
            HELLO,
            &(
                self.context.schema.hash,
                self.settings.max_ghosts,
                &self.settings.token,
                self.settings.period,
            ),
        );
    }

    pub(super) fn read_stream(&mut self, connection: &mut Connection) -> Result<(), Ending> {
        let mut inflow = std::mem::take(&mut connection.inflow);
        while let Some((sort, payload)) = inflow.next(|sort| self.max_bytes(connection, sort))? {
            match sort {
                HELLO => self.hear_hello(connection, payload)?,
                WELCOME => {
                    let (client, max_ghosts, messages_per_second) =
                        decode(payload).map_err(in_handshake)?;
                    connection.outflow.pace = Some(self.pace_of_bulk(messages_per_second));
                    self.establish(connection, client, max_ghosts);
                }
                GOODBYE => {
                    return Err(Ending::ByPeer(
                        String::from_utf8_lossy(payload).into_owned(),
                    ));
                }
                MISMATCH => {
                    return Err(Ending::Mismatch(
                        self.context
                            .schema
                            .differences(&String::from_utf8_lossy(payload)),
                    ));
                }
                _ => connection.read_bulk(sort - FIRST_BULK, payload, &mut self.context)?,
            }
        }
        connection.inflow = inflow;
        Ok(())
    }

    /// Half of what the server allows, which leaves the rest for packets.
    fn pace_of_bulk(&self, messages_per_second: u32) -> Bucket {
        let per_second = f64::from(messages_per_second.max(2) / 2) * BYTES_PER_MESSAGE as f64;
        Bucket::full(
            per_second,
            self.context.schema.max_bulk_bytes(self.side) as f64 + per_second,
            self.now,
        )
    }

    /// Refuses a message that is not this peer's to send now.
    fn max_bytes(&self, connection: &Connection, sort: u16) -> Result<usize, Ending> {
        match (&connection.phase, connection.side, sort) {
            (Phase::Greeting(_), Side::Client(_), HELLO) => Ok(MAX_HELLO_BYTES),
            (Phase::Greeting(_), Side::Server, WELCOME) => Ok(MAX_NUMBERS_BYTES),
            (Phase::Greeting(_), Side::Server, MISMATCH) => Ok(MAX_SCHEMA_BYTES),
            (Phase::Open | Phase::Closing(..), _, GOODBYE) => Ok(MAX_GOODBYE_BYTES),
            (Phase::Open | Phase::Closing(..), sender, FIRST_BULK..) => {
                Ok(
                    Delivery::vet(&self.context.schema.kinds, sort - FIRST_BULK, sender, true)?
                        .manner
                        .max_bytes,
                )
            }
            _ => Err(out_of_turn()),
        }
    }

    fn hear_hello(&mut self, connection: &mut Connection, payload: &[u8]) -> Result<(), Ending> {
        let (hash, max_ghosts, token, period) = read_hello(payload)?;
        let (Side::Client(client), schema) = (connection.side, &self.context.schema) else {
            return Err(out_of_turn());
        };
        if hash != schema.hash {
            // The client works out what differs, and closes with that as its reason.
            let text = &schema.text[..schema.text.floor_char_boundary(MAX_SCHEMA_BYTES)];
            connection.outflow.add(message(MISMATCH, text.as_bytes()));
            connection.phase = connection.phase.mismatched();
            return Ok(());
        }
        if let Some((own, theirs)) = self.settings.period.zip(period)
            && own != theirs
        {
            let [own, theirs] = [own, theirs].map(|period| period.as_secs_f64().recip());
            return Err(Ending::Mismatch(format!(
                "the server steps at {own:.0} Hz and the client at {theirs:.0} Hz, but prediction needs one tick rate"
            )));
        }
        if let Some(admit) = &mut self.settings.admit {
            admit(&JoinRequest {
                client,
                token: &token,
            })
            .map_err(Ending::Refused)?;
        }
        say(
            connection,
            WELCOME,
            &(
                client,
                self.settings.max_ghosts,
                self.settings.max_messages_per_second,
            ),
        );
        self.establish(connection, client, max_ghosts);
        Ok(())
    }

    fn establish(&mut self, connection: &mut Connection, client: ClientId, max_ghosts: u32) {
        connection.phase = Phase::Open;
        self.context
            .inbox
            .push(Received::from(connection.side, Established { client }));
        self.context
            .ghosting
            .open(connection.number, connection.side, max_ghosts);
    }
}
