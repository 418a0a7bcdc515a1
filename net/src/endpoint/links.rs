//! Giving a connection a new link after its own has failed, and following a redirect.

use std::io::ErrorKind;
use std::time::Duration;

use tickwright::{Received, Side};

use super::greeting::Resume;
use super::{Endpoint, Shared};
use crate::protocol::connection::stream::{Inflow, RESUME, RESUMED, encoded};
use crate::protocol::connection::{Attempt, Connection, Ending, Interrupted, Resumed};
use crate::protocol::transport::{Destination, PeerId, Transport};

/// Between a client's failed attempt and its next.
const REDIAL_PAUSE: Duration = Duration::from_millis(500);

impl Endpoint {
    /// The connection's link is gone, or that of an attempt to resume it. One that cannot be resumed ends.
    pub(super) fn lose_link(&mut self, number: usize, cause: Ending) {
        let (Some(connection), shared) = (&mut self.connections[number], &mut self.shared) else {
            return;
        };
        let (peer, is_new) = (connection.side, connection.outage.is_none());
        let Some(outage) = connection.interrupt(&cause, shared.now) else {
            return self.remove(number, cause);
        };
        let pause = if is_new { Duration::ZERO } else { REDIAL_PAUSE };
        outage.attempt = (peer == Side::Server).then_some(Attempt::DueAt(shared.now + pause));
        self.numbers.remove(&connection.peer);
        self.agenda.stir(number);
        if is_new {
            let event = Interrupted {
                peer,
                reason: cause,
            };
            shared.context.inbox.push(Received::from(peer, event));
        }
    }

    /// Starts a client's next attempt at a link, if that is due.
    pub(super) fn redial(&mut self, number: usize, transport: &mut dyn Transport) {
        let now = self.shared.now;
        let Some(connection) = &mut self.connections[number] else {
            return;
        };
        let attempt = connection.outage.as_mut().map(|outage| &mut outage.attempt);
        let Some(attempt) =
            attempt.filter(|attempt| matches!(attempt, Some(Attempt::DueAt(due)) if *due <= now))
        else {
            return;
        };
        match transport.dial(Destination::Last) {
            Ok(peer) => {
                *attempt = Some(Attempt::UnderWay);
                connection.peer = peer;
                connection.last_heard = now;
                self.numbers.insert(peer, number);
            }
            Err(error) if error.kind() == ErrorKind::Unsupported => {
                self.remove(number, Ending::Transport(error.to_string()))
            }
            Err(_) => *attempt = Some(Attempt::DueAt(now + REDIAL_PAUSE)),
        }
    }

    /// Moves a client's connection to the link over which it has asked for that.
    pub(super) fn take_back(
        &mut self,
        peer: PeerId,
        resume: &Resume,
        inflow: Inflow,
        transport: &mut dyn Transport,
    ) -> Result<(), Ending> {
        let connection = self.connection(resume.client.into()).filter(|connection| {
            connection.doom.is_none()
                && (connection.session).is_some_and(|session| session.key.is(&resume.key))
        });
        let &Connection {
            number, peer: old, ..
        } = connection.ok_or_else(|| Ending::Refused("the session has ended".to_owned()))?;
        // The client may know of the failure first.
        self.close_link(transport, old, &Ending::TimedOut);
        self.lose_link(number, Ending::TimedOut);
        self.numbers.insert(peer, number);
        self.read(peer, |shared, connection| {
            connection.peer = peer;
            connection.restart_streams(inflow, shared.now);
            let resumed = encoded(RESUMED, &connection.outflow.bulk_read);
            connection.outflow.add(resumed);
            shared.resume(connection, resume.bulk_read)?;
            shared.read_stream(connection)
        });
        Ok(())
    }

    /// Starts connecting to the server that the last one has named.
    pub(super) fn go_onward(&mut self, transport: &mut dyn Transport) {
        let is_free = self.numbers_by_side.is_empty() && !self.frames.is_finished();
        let Some(redirect) = self.shared.onward.take_if(|_| is_free) else {
            return;
        };
        if let Some(token) = redirect.token {
            self.shared.settings.token = token;
        }
        if let Err(error) = transport.dial(Destination::Address(&redirect.address)) {
            let reason = Ending::Transport(error.to_string());
            self.shared.tell_closed(Side::Server, reason, false);
        }
    }
}

impl Shared {
    /// A client's new link is up.
    pub(super) fn ask_to_resume(&self, connection: &mut Connection) {
        if let (Side::Client(client), Some(session)) = (self.side, connection.session) {
            connection.restart_streams(Inflow::default(), self.now);
            let resume = Resume {
                client,
                key: session.key,
                line: session.line,
                bulk_read: connection.outflow.bulk_read,
            };
            connection.outflow.add(encoded(RESUME, &resume));
        }
    }

    pub(super) fn resume(
        &mut self,
        connection: &mut Connection,
        bulk_read: u64,
    ) -> Result<(), Ending> {
        connection.resume(bulk_read, self.now)?;
        let peer = connection.side;
        (self.context.inbox).push(Received::from(peer, Resumed { peer }));
        Ok(())
    }
}
