//! The messages on a connection's stream: the handshake, and after it bulk.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tickwright::{ClientId, Received, Side};

use super::admission::OpenTicket;
use super::greeting::{Hello, MAX_HELLO_BYTES, MAX_NUMBERS_BYTES, read};
use super::{JoinRequest, Shared};
use crate::protocol::connection::stream::{
    FIRST_BULK, HELLO, MISMATCH, RECEIPT, RECEIPT_BYTES, REDIRECT, RESUMED, SCHEMA, WAIT, WELCOME,
    encoded, message, out_of_turn,
};
use crate::protocol::connection::{
    BYTES_PER_MESSAGE, Bucket, Connection, Ending, Established, Phase, Redirect, Session,
    SessionKey,
};
use crate::protocol::dialect::Dialect;
use crate::protocol::rpc::Delivery;

const MAX_SCHEMA_BYTES: usize = 4 << 20;
/// A client's schema may be twice as long as the server's, and this much more.
const MAX_ADDED_SCHEMA_BYTES: usize = 16 << 10;

#[derive(Serialize, Deserialize)]
struct Welcome {
    client: ClientId,
    max_ghosts: u32,
    max_messages_per_second: u32,
    session: Option<Session>,
}

impl Shared {
    pub(super) fn say_hello(&self, connection: &mut Connection) {
        let hello = Hello {
            schema_hash: self.context.schema.own.hash,
            max_ghosts: self.settings.max_ghosts,
            token: self.settings.token.clone(),
            period: self.settings.period,
        };
        connection.outflow.add(encoded(HELLO, &hello));
    }

    pub(super) fn read_stream(&mut self, connection: &mut Connection) -> Result<(), Ending> {
        let mut inflow = std::mem::take(&mut connection.inflow);
        while let Some((sort, payload)) =
            inflow.next(self.side, |sort| self.max_bytes(connection, sort))?
        {
            match sort {
                HELLO => self.hear_hello(connection, read(payload)?)?,
                // The server gives up first, and says why.
                WAIT => connection.phase = Phase::Admitting(self.now + 2 * self.settings.timeout),
                WELCOME => self.hear_welcome(connection, read(payload)?),
                MISMATCH | SCHEMA => {
                    self.hear_schema(connection, &String::from_utf8_lossy(payload))?
                }
                RESUMED => self.resume(connection, read(payload)?)?,
                RECEIPT => (connection.outflow).take_receipt(u64::from_le_bytes(read(payload)?))?,
                REDIRECT => {
                    let redirect: Redirect = read(payload)?;
                    (redirect.check(Side::Server))
                        .map_err(|error| Ending::Violation(error.to_string()))?;
                    connection.outflow.note_bulk_read();
                    if connection.phase == Phase::Open {
                        connection.end_soon(self.now, redirect.ending());
                        self.onward = Some(redirect);
                    }
                }
                _ => {
                    connection.read_bulk(sort - FIRST_BULK, payload, &mut self.context)?;
                    connection.outflow.note_bulk_read();
                }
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
        let (is_linked, own) = (connection.is_linked(), &self.context.schema.own);
        let is_first_schema = Arc::ptr_eq(&connection.dialect, own);
        match (&connection.phase, connection.side, sort) {
            (Phase::Greeting(_), Side::Client(_), HELLO) => Ok(MAX_HELLO_BYTES),
            (Phase::Greeting(_), Side::Server, WAIT) => Ok(0),
            (Phase::Greeting(_) | Phase::Admitting(_), Side::Server, WELCOME) => {
                Ok(MAX_NUMBERS_BYTES)
            }
            (Phase::Greeting(_), Side::Server, MISMATCH) if is_first_schema => Ok(MAX_SCHEMA_BYTES),
            (Phase::Mismatched(_), Side::Client(_), SCHEMA) if is_first_schema => {
                Ok(2 * own.text.len() + MAX_ADDED_SCHEMA_BYTES)
            }
            (_, Side::Server, RESUMED) if connection.outage.is_some() => Ok(MAX_NUMBERS_BYTES),
            (_, _, RECEIPT) if is_linked => Ok(RECEIPT_BYTES),
            (_, Side::Server, REDIRECT) if is_linked => Ok(Redirect::MAX_BYTES),
            (_, sender, FIRST_BULK..) if is_linked => {
                let kinds = &connection.dialect.kinds;
                let kind = Delivery::vet(kinds, sort - FIRST_BULK, sender, true)?;
                Ok(kind.manner.max_bytes)
            }
            _ => Err(out_of_turn()),
        }
    }

    /// A client that can talk to the server's build sends its own schema, and greets again.
    fn hear_schema(&mut self, connection: &mut Connection, text: &str) -> Result<(), Ending> {
        let (schema, is_server) = (&self.context.schema, self.side == Side::Server);
        connection.dialect = match self.last_dialect.clone().filter(|last| last.text == text) {
            Some(known) => known,
            None => Arc::new(
                Dialect::of(text, (&schema.classes, &schema.kinds), is_server)
                    .map_err(Ending::Mismatch)?,
            ),
        };
        self.last_dialect = Some(connection.dialect.clone());
        if let Phase::Mismatched(deadline) = connection.phase {
            connection.phase = Phase::Greeting(deadline);
        } else {
            connection
                .outflow
                .add(message(SCHEMA, schema.own.text.as_bytes()));
            self.say_hello(connection);
        }
        Ok(())
    }

    fn hear_hello(&mut self, connection: &mut Connection, hello: Hello) -> Result<(), Ending> {
        if hello.schema_hash != connection.dialect.hash {
            let text = &self.context.schema.own.text;
            let text = &text[..text.floor_char_boundary(MAX_SCHEMA_BYTES)];
            connection.outflow.add(message(MISMATCH, text.as_bytes()));
            connection.phase = connection.phase.mismatched();
            return Ok(());
        }
        if let Some((own, theirs)) = self.settings.period.zip(hello.period)
            && own != theirs
        {
            let [own, theirs] = [own, theirs].map(|period| period.as_secs_f64().recip());
            return Err(Ending::Mismatch(format!(
                "the server steps at {own:.0} Hz and the client at {theirs:.0} Hz, but prediction needs one tick rate"
            )));
        }
        self.ask_the_host(connection, hello)
    }

    fn ask_the_host(&mut self, connection: &mut Connection, hello: Hello) -> Result<(), Ending> {
        let (Side::Client(client), Some(admit)) = (connection.side, &mut self.settings.admit)
        else {
            return self.welcome(connection, &hello, Vec::new());
        };
        if self.tickets.len() >= self.settings.max_connections {
            return Err(Ending::Refused(
                "too many joins wait for admission".to_owned(),
            ));
        }
        let token = &hello.token;
        let admission = admit(&JoinRequest { client, token });
        if let Some(outcome) = admission.outcome() {
            return self.welcome(connection, &hello, outcome?);
        }
        connection.phase = Phase::Admitting(self.now + self.settings.timeout);
        connection.outflow.add(message(WAIT, &[]));
        self.tickets.push(OpenTicket {
            peer: connection.peer,
            hello,
            admission,
        });
        Ok(())
    }

    pub(super) fn welcome(
        &mut self,
        connection: &mut Connection,
        hello: &Hello,
        account: Vec<u8>,
    ) -> Result<(), Ending> {
        let Side::Client(client) = connection.side else {
            return Err(out_of_turn());
        };
        if !self.settings.grace.is_zero() {
            let key = SessionKey::random().map_err(|error| {
                Ending::Refused(format!("the server has no randomness for a key: {error}"))
            })?;
            connection.session = Some(Session {
                key,
                grace_ms: self.settings.grace.as_millis() as u32,
                line: self.line.map(|line| line.0),
            });
        }
        let welcome = Welcome {
            client,
            max_ghosts: self.settings.max_ghosts,
            max_messages_per_second: self.settings.max_messages_per_second,
            session: connection.session,
        };
        connection.outflow.add(encoded(WELCOME, &welcome));
        self.establish(
            connection,
            Established { client, account },
            hello.max_ghosts,
        );
        Ok(())
    }

    fn hear_welcome(&mut self, connection: &mut Connection, welcome: Welcome) {
        connection.outflow.pace = Some(self.pace_of_bulk(welcome.max_messages_per_second));
        connection.session = welcome.session;
        self.side = welcome.client.into();
        let established = Established {
            client: welcome.client,
            account: Vec::new(),
        };
        self.establish(connection, established, welcome.max_ghosts);
    }

    fn establish(&mut self, connection: &mut Connection, event: Established, max_ghosts: u32) {
        connection.phase = Phase::Open;
        connection.has_been_established = true;
        // The peer had nothing to say while it waited for admission.
        connection.last_heard = self.now;
        let context = &mut self.context;
        context.inbox.push(Received::from(connection.side, event));
        connection.mirror.peers_classes = connection.dialect.classes.clone();
        let known_parts = connection.dialect.known_parts.clone();
        (context.ghosting).open(connection.number, connection.side, max_ghosts, known_parts);
    }
}
