//! Connections coming, being read, and going.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

use tickwright::{Received, Side};

use super::greeting::{Greeting, Newcomer};
use super::{Endpoint, Shared};
use crate::protocol::connection::{Bucket, Closed, Connection, Ending};
use crate::protocol::ghosts::Mirror;
use crate::protocol::rpc::CallError;
use crate::protocol::transport::{CloseReason, PeerId, Transport, TransportEvent};

/// With this much waiting for the kernel's lane, nothing more is read, and so nothing acknowledged.
pub(super) const MAX_INBOX_BYTES: usize = 1 << 20;
/// The most that one update takes from the transport, so that a flood cannot keep it from sending.
const MAX_EVENTS_PER_UPDATE: usize = 1 << 14;
const BURST_SECONDS: f64 = 4.0;
/// A server has room for this many peers that have yet to greet, or for as many as it takes connections.
const MIN_NEWCOMERS: usize = 256;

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
                TransportEvent::Connected(peer) => self.meet(peer, transport),
                TransportEvent::Datagram(peer) => self.read(peer, |shared, connection| {
                    // It has overtaken the server's answer, and counts as lost.
                    if connection.outage.is_some() {
                        return Ok(());
                    }
                    connection.accept_packet(&bytes, shared.now, &mut shared.context.ghosting)?;
                    Ok(connection.read_packets(shared.now, false, &mut shared.context)?)
                }),
                TransportEvent::Stream(peer) if self.newcomers.contains_key(&peer) => {
                    if let Err(reason) = self.hear_newcomer(peer, &bytes, transport) {
                        self.turn_away(peer, reason, transport);
                    }
                }
                TransportEvent::Stream(peer) => self.read_stream(peer, &bytes),
                TransportEvent::Closed(peer, reason) => self.hear_closed(peer, reason),
            }
        }
        self.incoming = bytes;
        events == MAX_EVENTS_PER_UPDATE
    }

    fn read_stream(&mut self, peer: PeerId, bytes: &[u8]) {
        self.read(peer, |shared, connection| {
            connection.accept_stream(bytes, shared.now)?;
            shared.read_stream(connection)
        })
    }

    fn hear_closed(&mut self, peer: PeerId, reason: CloseReason) {
        let is_deliberate = matches!(reason, CloseReason::Local | CloseReason::Remote(_));
        let reason = Ending::of(reason);
        let number = self.numbers.get(&peer).copied();
        if let Some(connection) = number.and_then(|number| self.connections[number].as_ref()) {
            match connection.ending_after(reason) {
                reason if is_deliberate && reason != Ending::TimedOut => {
                    self.remove(connection.number, reason)
                }
                reason => self.lose_link(connection.number, reason),
            }
        } else if self.newcomers.remove(&peer).is_some()
            // A client's attempt has failed. Otherwise this is the echo of a closing here.
            || self.shared.side != Side::Server && !self.is_echo(peer)
        {
            self.shared.tell_closed(self.side_of(peer), reason, false);
        }
    }

    /// What the game is to call a peer that has no connection yet.
    fn side_of(&self, peer: PeerId) -> Side {
        match self.shared.side {
            Side::Server => self.numbering.give(peer).into(),
            Side::Client(_) => Side::Server,
        }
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

    pub(super) fn read(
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

    fn meet(&mut self, peer: PeerId, transport: &mut dyn Transport) {
        if self.shared.side == Side::Server {
            self.shared.line = transport.line_id();
            let Shared { settings, now, .. } = &self.shared;
            (self.newcomers).insert(peer, Newcomer::until(*now + settings.timeout));
            // The oldest goes, so that silent peers lock nobody out.
            if self.newcomers.len() > settings.max_connections.max(MIN_NEWCOMERS)
                && let Some((&oldest, _)) = self.newcomers.iter().min_by_key(|(_, it)| it.deadline)
            {
                self.newcomers.remove(&oldest);
                self.turn_away(oldest, Ending::TimedOut, transport);
            }
        } else if self.numbers.contains_key(&peer) {
            self.read(peer, |shared, connection| {
                shared.ask_to_resume(connection);
                Ok(())
            });
        } else if self.closed_here.contains(&peer) {
            // The attempt was given up as it succeeded.
        } else if self.numbers_by_side.is_empty() {
            self.add_connection(peer);
        } else {
            let reason = Ending::Refused("the client has a server already".to_owned());
            self.turn_away(peer, reason, transport);
        }
    }

    fn hear_newcomer(
        &mut self,
        peer: PeerId,
        bytes: &[u8],
        transport: &mut dyn Transport,
    ) -> Result<(), Ending> {
        let mut newcomer = self.newcomers.remove(&peer).expect("the caller has looked");
        match newcomer.hear(bytes)? {
            None => _ = self.newcomers.insert(peer, newcomer),
            Some(Greeting::Resume(resume)) => {
                self.take_back(peer, &resume, newcomer.inflow, transport)?
            }
            Some(Greeting::Hello(_)) => {
                if self.numbers_by_side.len() >= self.shared.settings.max_connections {
                    return Err(Ending::Refused("the server is full".to_owned()));
                }
                self.add_connection(peer);
                self.read_stream(peer, &newcomer.bytes);
            }
        }
        Ok(())
    }

    /// Returns when the next one's time is up.
    pub(super) fn expire_newcomers(&mut self, transport: &mut dyn Transport) -> Duration {
        let now = self.shared.now;
        let is_late = |_: &PeerId, newcomer: &mut Newcomer| newcomer.deadline <= now;
        for (peer, _) in Vec::from_iter(self.newcomers.extract_if(.., is_late)) {
            self.turn_away(peer, Ending::TimedOut, transport);
        }
        let deadlines = self.newcomers.values().map(|newcomer| newcomer.deadline);
        deadlines.min().unwrap_or(Duration::MAX)
    }

    /// Closes a peer that has no connection.
    fn turn_away(&mut self, peer: PeerId, reason: Ending, transport: &mut dyn Transport) {
        self.close_peer(transport, peer, &reason);
        self.shared.tell_closed(self.side_of(peer), reason, false);
    }

    fn add_connection(&mut self, peer: PeerId) {
        let (side, is_server) = (self.side_of(peer), self.shared.side == Side::Server);
        let shared = &mut self.shared;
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
            (mirror, schema.own.clone()),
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
            if is_orphaned {
                connection.close_soon(now, "it has shut down");
            }
            let (peer, (end, reason)) = (connection.peer, connection.end());
            let (failure, cause) = connection.link_failure(shared.settings.timeout);
            if let Some(reason) =
                (connection.doom.take()).or_else(|| (end <= now).then(|| reason(connection)))
            {
                self.close_link(transport, peer, &reason);
                self.remove(number, reason);
                continue;
            }
            if failure <= now {
                // Any other words would end the connection at the other side.
                let words = (connection.session).map_or_else(cause, |_| Ending::TimedOut);
                self.close_link(transport, peer, &words);
                self.lose_link(number, cause());
            }
            self.redial(number, transport);
        }
        self.go_onward(transport);
    }

    /// Closes a connection's link, if it has one.
    pub(super) fn close_link(
        &mut self,
        transport: &mut dyn Transport,
        peer: PeerId,
        reason: &Ending,
    ) {
        if self.numbers.contains_key(&peer) {
            self.close_peer(transport, peer, reason);
        }
    }

    fn close_peer(&mut self, transport: &mut dyn Transport, peer: PeerId, reason: &Ending) {
        transport.close(peer, &reason.to_words());
        self.closed_here
            .extend((self.shared.side != Side::Server).then_some(peer));
    }

    pub(super) fn remove(&mut self, number: usize, reason: Ending) {
        let (Some(mut connection), shared) = (self.connections[number].take(), &mut self.shared)
        else {
            return;
        };
        let (context, side) = (&mut shared.context, connection.side);
        self.numbers.remove(&connection.peer);
        self.numbers_by_side.remove(&side);
        self.agenda.stir(number);
        if connection.has_been_established {
            (self.ended_totals).add(&connection.stats(&context.ghosting.tables[number]));
        }
        context.ghosting.close(number);
        connection.mirror.remove_all(&mut context.reception(side));
        connection
            .calls
            .fail(Duration::MAX, &CallError::Closed, side, &mut context.inbox);
        // A client that has read a redirect follows it, however the link then ends.
        let onward = shared.onward.as_ref().map(|redirect| redirect.ending());
        let reason = onward.or(connection.doom.take()).unwrap_or(reason);
        shared.tell_closed(side, reason, connection.is_established());
    }
}

impl Shared {
    pub(super) fn tell_closed(&mut self, peer: Side, reason: Ending, was_established: bool) {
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
