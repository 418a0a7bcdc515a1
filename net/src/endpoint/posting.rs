//! From encoded RPCs to the connections' queues. A frame's RPCs wait until all its scope is decided.

use std::ops::Range;
use std::sync::Arc;

use tickwright::ObjectId;

use super::{Endpoint, Shared};
use crate::protocol::bits::{BitString, Blob};
use crate::protocol::connection::{Connection, Ending};
use crate::protocol::rpc::{CallError, Outbound, Payload};

/// One RPC for one connection.
#[derive(Clone, Copy)]
pub(super) struct Posted {
    pub(super) connection: usize,
    pub(super) kind: u16,
    pub(super) target: Option<ObjectId>,
    /// The number of the call that it opens.
    pub(super) call: Option<u64>,
}

#[derive(Clone)]
pub(super) enum Form {
    /// A blob in `Shared::words`.
    Record(Range<usize>),
    Parcel(Arc<BitString>),
    /// It is reliable and cannot be carried. The connection ends with these words, rather than go on without it.
    Gap(Arc<str>),
}

impl Endpoint {
    /// Acts on the decisions about scope, and then queues the RPCs that wait.
    pub(super) fn post(&mut self) {
        let shared = &mut self.shared;
        while let Some(number) = shared.context.ghosting.next_scope_change() {
            let to = self.connections[number].as_mut();
            let to = to.expect("a connection's scope changes are applied before it can end");
            self.agenda.stir(number);
            shared.context.ghosting.apply_scope_change(&mut to.rpcs);
        }
        let mut all = std::mem::take(&mut shared.posted);
        for (posted, form) in all.drain(..) {
            (self.connections[posted.connection].iter_mut())
                .for_each(|to| shared.hand_over(to, &posted, &form));
        }
        shared.posted = all;
        shared.words.clear();
    }
}

impl Shared {
    /// One that is on no ghost and follows nothing has no need to wait.
    #[inline(always)]
    pub(super) fn post_to(&mut self, to: &mut Connection, posted: Posted, form: &Form) {
        let follows_any =
            !self.posted.is_empty() || self.context.ghosting.next_scope_change().is_some();
        match follows_any || posted.target.is_some() {
            true => self.posted.push((posted, form.clone())),
            false => self.hand_over(to, &posted, form),
        }
    }

    #[inline(always)]
    fn hand_over(&mut self, to: &mut Connection, posted: &Posted, form: &Form) {
        if let (false, Some(call)) = (self.queue(to, posted, form), posted.call) {
            (to.calls).fail_one(call, CallError::Unsent, to.side, &mut self.context.inbox);
        }
    }

    /// Returns false if it is not for this peer.
    #[inline(always)]
    fn queue(&mut self, to: &mut Connection, posted: &Posted, form: &Form) -> bool {
        let (schema, ghosting) = (&self.context.schema, &mut self.context.ghosting);
        let ghost = (posted.target).map(|target| ghosting.ghost_of(target, to.number));
        if to.rpcs.has_gap || ghost == Some(None) {
            return false;
        }
        let payload = match form {
            Form::Record(words) => Payload::Record(Blob(&self.words[words.clone()])),
            Form::Parcel(bits) => Payload::Parcel(bits),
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
            payload,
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
