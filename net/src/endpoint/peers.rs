//! Connections coming, being read, and going.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

use tickwright::{Received, Side};

use super::{Endpoint, Shared};
use crate::protocol::connection::{Bucket, Closed, Connection, Ending, Phase};
use crate::protocol::ghosts::Mirror;
use crate::protocol::rpc::CallError;
use crate::protocol::transport::{PeerId, Transport, TransportEvent};

/// With this much waiting for the kernel's lane, nothing more is read, and so nothing acknowledged.
pub(super) const MAX_INBOX_BYTES: usize = 1 << 20;
/// The most that one update takes from the transport, so that a flood cannot keep it from sending.
const MAX_EVENTS_PER_UPDATE: usize = 1 << 14;
const BURST_SECONDS: f64 = 4.0;

/// Runs something that reads a peer's bytes, and with them the host's code. Whatever goes wrong, a panic
/// included, costs that one connection.
fn guard(connection: &mut Connection, read: impl FnOnce(&mut Connection) -> Result<(), Ending>) {
    if connection.doom.is_none() {
        let read = catch_unwind(AssertUnwindSafe(|| read(connection)));
        connection.doom = read
            .unwrap_or_else(|_| Err(Ending::Violation("reading it caused a panic".to_owned())))
            .err();
    }
}

impl Endpoint {
    /// Returns whether the transport may have more.
    pub(super) fn receive(&mut self, transport: &mut dyn Transport) -> bool {
        let (mut bytes, mut events) = (std::mem::take(&mut self.incoming), 0);
        while events < MAX_EVENTS_PER_UPDATE
            && self.has_inbox_room()
            && let Some(event) = transport.receive(&mut bytes)
        {
            events += 1;
            match event {
                TransportEvent::Connected(peer) => self.greet(peer, transport),
                TransportEvent::Datagram(peer) => self.read(peer, |shared, connection| {
                    connection.accept_packet(&bytes, shared.now, &mut shared.context.ghosting)?;
                    Ok(connection.read_packets(shared.now, false, &mut shared.context)?)
                }),
                TransportEvent::Stream(peer) => self.read(peer, |shared, connection| {
                    connection.accept_stream(&bytes, shared.now)?;
                    shared.read_stream(connection)
                }),
                TransportEvent::Closed(peer, reason) => match self.numbers.get(&peer).copied() {
                    Some(number) => self.remove(number, Ending::of(reason)),
                    // A client's attempt has failed. Otherwise this is the echo of a closing here.
                    None if self.shared.side != Side::Server && !self.is_echo(peer) => self
                        .shared
                        .tell_closed(Side::Server, Ending::of(reason), false),
                    None => {}
                },
            }
        }
        self.incoming = bytes;
        events == MAX_EVENTS_PER_UPDATE
    }

    fn is_echo(&mut self, peer: PeerId) -> bool {
        self.closed_here
            .extract_if(.., |closed| *closed == peer)
            .count()
            > 0
    }

    fn has_inbox_room(&mut self) -> bool {
        if self.shared.context.inbox.size_bytes() >= MAX_INBOX_BYTES {
            self.flush_inbox();
        }
        self.shared.context.inbox.size_bytes() < MAX_INBOX_BYTES
    }

    fn read(
        &mut self,
        peer: PeerId,
        read: impl FnOnce(&mut Shared, &mut Connection) -> Result<(), Ending>,
    ) {
        if let Some(connection) = self
            .numbers
            .get(&peer)
            .and_then(|&number| self.connections[number].as_mut())
        {
            self.agenda.stir(connection.number);
            guard(connection, |connection| read(&mut self.shared, connection));
        }
    }

    fn greet(&mut self, peer: PeerId, transport: &mut dyn Transport) {
        let (is_server, shared) = (self.shared.side == Side::Server, &mut self.shared);
        let (side, limit) = if is_server {
            (
                self.numbering.give(peer).into(),
                shared.settings.max_connections,
            )
        } else {
            (Side::Server, 1)
        };
        if self.numbers.len() >= limit {
            let reason = Ending::Refused(
                if is_server {
                    "the server is full"
                } else {
                    "the client has a server already"
                }
                .to_owned(),
            );
            self.close_at(transport, peer, &reason);
            return self.shared.tell_closed(side, reason, false);
        }
        let number = self
            .connections
            .iter()
            .position(Option::is_none)
            .unwrap_or_else(|| {
                shared.context.ghosting.add_connection();
                self.connections.push(None);
                self.connections.len() - 1
            });
        let (settings, schema) = (&shared.settings, &shared.context.schema);
        let per_second = f64::from(settings.max_messages_per_second);
        let allowance = is_server.then(|| {
            Bucket::full(
                per_second,
                per_second * BURST_SECONDS + (schema.max_bulk_bytes(side) >> 10) as f64,
                shared.now,
            )
        });
        let mirror = Mirror::new(&schema.classes, settings.max_ghosts);
        let mut connection = Connection::new(
            (number, peer, side),
            mirror,
            settings.send_rate,
            allowance,
            shared.now,
            settings.timeout,
        );
        if !is_server {
            shared.say_hello(&mut connection);
        }
        self.connections[number] = Some(connection);
        self.numbers.insert(peer, number);
        self.numbers_by_side.insert(side, number);
        self.agenda.stir(number);
    }

    /// Does what time has made due, and closes the connections that are to end.
    pub(super) fn tend(&mut self, transport: &mut dyn Transport) {
        let (now, is_orphaned) = (self.shared.now, self.frames.is_finished());
        if is_orphaned {
            self.agenda.stir_all();
        }
        for number in 0..self.connections.len() {
            if !self.agenda.is_due(number, now) {
                continue;
            }
            let (Some(connection), shared) = (&mut self.connections[number], &mut self.shared)
            else {
                continue;
            };
            guard(connection, |connection| {
                Ok(connection.read_packets(now, true, &mut shared.context)?)
            });
            connection.calls.fail(
                now,
                &CallError::TimedOut,
                connection.side,
                &mut shared.context.inbox,
            );
            if is_orphaned && !matches!(connection.phase, Phase::Closing(..)) {
                connection.close_soon(now, "it has shut down");
            }
            let (deadline, reason) = connection.deadline(shared.settings.timeout);
            if let Some(reason) = connection
                .doom
                .take()
                .or_else(|| (deadline <= now).then(|| reason(connection)))
            {
                let peer = connection.peer;
                self.close_at(transport, peer, &reason);
                self.remove(number, reason);
            }
        }
    }

    fn close_at(&mut self, transport: &mut dyn Transport, peer: PeerId, reason: &Ending) {
        transport.close(peer, &reason.to_words());
        self.closed_here
            .extend((self.shared.side != Side::Server).then_some(peer));
    }

    fn remove(&mut self, number: usize, reason: Ending) {
        let (Some(mut connection), shared) = (self.connections[number].take(), &mut self.shared)
        else {
            return;
        };
        let (context, side) = (&mut shared.context, connection.side);
        self.numbers.remove(&connection.peer);
        self.numbers_by_side.remove(&side);
        self.agenda.stir(number);
        context.ghosting.close(number);
        connection.mirror.remove_all(&mut context.reception(side));
        connection
            .calls
            .fail(Duration::MAX, &CallError::Closed, side, &mut context.inbox);
        // The peer's closing may be its answer to a goodbye.
        let own = connection
            .own_ending()
            .filter(|_| matches!(reason, Ending::ByPeer(_)));
        shared.tell_closed(
            side,
            connection.doom.take().or(own).unwrap_or(reason),
            connection.is_established(),
        );
    }
}

impl Shared {
    fn tell_closed(&mut self, peer: Side, reason: Ending, was_established: bool) {
        self.context.inbox.push(Received::from(
            peer,
            Closed {
                peer,
                reason,
                was_established,
            },
        ));
    }
}
