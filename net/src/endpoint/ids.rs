//! The clients' ids, none of which a world may know as somebody else's.

use std::time::SystemTime;

use tickwright::{ClientId, ClientIds, Side};

use super::Endpoint;
use crate::protocol::connection::{Ending, Phase};
use crate::protocol::transport::PeerId;

/// An id is a peer's number, which its transport gives only once, plus an offset.
pub(super) struct Numbering {
    ids: ClientIds,
    offset: u64,
    /// As of the last look.
    first_uninherited: ClientId,
    is_repeatable: bool,
}

impl Numbering {
    pub(super) fn new(ids: ClientIds, is_repeatable: bool) -> Self {
        let mut numbering = Self {
            first_uninherited: ids.first_uninherited(),
            ids,
            offset: 0,
            is_repeatable,
        };
        numbering.pass_used_ids();
        numbering
    }

    /// A save cannot know the ids that were given after it, in its own run or in another that went on from it. No run
    /// gives one in each microsecond, so the date is beyond those.
    fn pass_used_ids(&mut self) {
        self.offset = self.ids.first_unused().0;
        if self.offset > 0 && !self.is_repeatable {
            let date = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
            self.offset = self.offset.max(date.as_micros() as u64);
        }
    }

    pub(super) fn give(&self, peer: PeerId) -> ClientId {
        let client = ClientId(self.offset.wrapping_add(peer.0));
        self.ids.note_given(client);
        client
    }
}

impl Endpoint {
    /// After another run's save has been loaded, ends the connections whose ids it may have for others. The world
    /// hears of each as of an attempt with a new id, since it must not think that one of its own clients has left.
    pub(super) fn follow_loads(&mut self) {
        let numbering = &mut self.numbering;
        let first = numbering.ids.first_uninherited();
        if std::mem::replace(&mut numbering.first_uninherited, first) == first {
            return;
        }
        numbering.pass_used_ids();
        for connection in self.connections.iter_mut().flatten() {
            if !matches!(connection.side, Side::Client(client) if client < first) {
                continue;
            }
            self.numbers_by_side.remove(&connection.side);
            connection.side = numbering.give(connection.peer).into();
            (self.numbers_by_side).insert(connection.side, connection.number);
            // The host has been told the old id of one that waits for admission.
            if connection.is_established() || matches!(connection.phase, Phase::Admitting(_)) {
                let cause = "the server has loaded another run's game; join again";
                connection.doom = Some(Ending::Refused(cause.to_owned()));
                connection.phase = Phase::Greeting(self.shared.now);
                self.agenda.stir(connection.number);
            }
        }
    }
}
