//! From encoded RPCs to the connections' queues. A frame's RPCs wait until all its scope is decided.

use std::ops::Range;

use tickwright::ObjectId;

use super::{Endpoint, Shared};
use crate::protocol::connection::{Connection, Ending};
use crate::protocol::rpc::{CallError, Outbound};

/// One RPC for one connection.
pub(super) struct Posted {
    pub(super) connection: usize,
    pub(super) kind: u16,
    pub(super) target: Option<ObjectId>,
    pub(super) form: Form,
    /// The number of the call that it opens.
    pub(super) call: Option<u64>,
}

/// The ranges are in `Shared::words`.
#[derive(Clone)]
pub(super) enum Form {
    Whole(Range<usize>),
    Pieces(Range<usize>),
    /// It is reliable and cannot be carried. The connection ends with these words, rather than go on without it.
    Gap(String),
}

impl Endpoint {
    /// Acts on the decisions about scope, and then queues the RPCs that wait.
    pub(super) fn post(&mut self) {
        let shared = &mut self.shared;
        while let Some(number) = shared.context.ghosting.next_scope_change() {
            let to = self.connections[number].as_mut();
            let to = to.expect("a connection's scope changes are applied before it can end");
            shared.context.ghosting.apply_scope_change(&mut to.rpcs);
        }
        let mut all = std::mem::take(&mut shared.posted);
        for posted in all.drain(..) {
            if let Some(to) = &mut self.connections[posted.connection]
                && !shared.queue(to, &posted)
                && let Some(call) = posted.call
            {
                (to.calls).fail_one(call, CallError::Unsent, to.side, &mut shared.context.inbox);
            }
        }
        shared.posted = all;
        shared.words.clear();
    }
}

impl Shared {
    /// Returns false if it is not for this peer.
    fn queue(&mut self, to: &mut Connection, posted: &Posted) -> bool {
        let (schema, ghosting) = (&self.context.schema, &mut self.context.ghosting);
        let ghost = (posted.target).map(|target| ghosting.ghost_of(target, to.number));
        if to.rpcs.has_gap || ghost == Some(None) {
            return false;
        }
        let (words, is_in_pieces) = match &posted.form {
            Form::Whole(words) => (words, false),
            Form::Pieces(words) => (words, true),
            Form::Gap(words) => {
                to.rpcs.has_gap = true;
                to.close_soon(self.now, words);
                return false;
            }
        };
        let rpc = Outbound {
            kind: posted.kind,
            guarantee: schema.kinds[usize::from(posted.kind)].manner.guarantee,
            ghost: ghost.flatten(),
            is_in_pieces,
            blobs: &self.words[words.clone()],
        };
        if to.rpcs.has_room_for(&rpc) {
            (rpc.ghost.into_iter()).for_each(|id| ghosting.catch_up(to.number, id, &mut to.rpcs));
            to.rpcs.add(&rpc, self.now, &mut ghosting.tables[to.number]);
        } else {
            to.rpcs.dropped += 1;
            if rpc.guarantee.is_reliable() {
                to.rpcs.has_gap = true;
                to.doom.get_or_insert_with(lagging);
            }
        }
        true
    }
}

pub(super) fn lagging() -> Ending {
    Ending::Lagging("too many reliable RPCs wait to be sent".to_owned())
}
