//! An RPC whose turn has come: checked, and made into an event.

use tickwright::{Batch, Event, ObjectId, Received, Side};

use super::{Codec, Guarantee, OpenCalls, RpcKind};
use crate::protocol::bits::{BitReader, Malformed};

/// What an object is to the sender of an RPC on it.
#[derive(Clone, Copy)]
pub(crate) enum Standing {
    /// It owns the object, or is the server and this side has the ghost.
    Entitled,
    /// The object has changed hands, and it may be an owner that had not heard yet.
    FormerOwner,
    Watcher,
    /// The object is out of scope or gone, which a client may not have heard yet either.
    Unseen,
}

/// Where an RPC comes from, and where it goes.
pub(crate) struct Delivery<'a> {
    pub(crate) kind: &'a RpcKind,
    pub(crate) sender: Side,
    pub(crate) inbox: &'a mut Batch,
    pub(crate) calls: &'a mut OpenCalls,
    pub(crate) standing: &'a dyn Fn(ObjectId) -> Standing,
    pub(crate) dropped: &'a mut u64,
}

impl Delivery<'_> {
    /// Checks that there is such a kind, that the peer may send it, and by which way.
    #[inline(always)]
    pub(crate) fn vet(
        kinds: &[Option<RpcKind>],
        kind: u16,
        sender: Side,
        is_bulk: bool,
    ) -> Result<&RpcKind, Malformed> {
        let known = kinds
            .get(usize::from(kind))
            .and_then(Option::as_ref)
            .filter(|kind| is_bulk == (kind.manner.guarantee == Guarantee::Bulk));
        let kind = known.ok_or_else(|| Malformed::new("an RPC is of no known kind"))?;
        match kind.manner.direction.allows(sender) {
            true => Ok(kind),
            false => Err(Malformed::new(format!("it may not send {}", kind.name()))),
        }
    }

    /// The reader has one RPC's payload, and no more.
    #[inline]
    pub(crate) fn read(
        &mut self,
        reader: &mut BitReader<'_>,
        bytes: &mut Vec<u8>,
    ) -> Result<(), Malformed> {
        let Codec::Bits { read, .. } = self.kind.codec else {
            reader.take_bytes(reader.bits_left().div_ceil(8), bytes)?;
            return self.read_bytes(bytes);
        };
        let outcome = read(reader, self);
        // Only a ghost's references are resolved.
        reader.extras.references.clear();
        outcome.map_err(|flaw| flaw.within(self.kind.name()))
    }

    #[inline]
    pub(crate) fn read_bytes(&mut self, bytes: &[u8]) -> Result<(), Malformed> {
        let Codec::Bytes { read, .. } = self.kind.codec else {
            unreachable!("the schema refuses packed bulk");
        };
        let outcome = match &self.kind.adapter {
            None => read(bytes, self),
            Some(adapter) => {
                (adapter.apply(bytes).map_err(Malformed::new)).and_then(|bytes| read(&bytes, self))
            }
        };
        outcome.map_err(|flaw| flaw.within(self.kind.name()))
    }

    #[inline(always)]
    pub(super) fn deliver(&mut self, event: impl Event) -> Result<(), Malformed> {
        let manner = self.kind.manner;
        let is_unchecked = manner.guarantee == Guarantee::Bulk && self.sender == Side::Server;
        match event
            .target()
            .filter(|_| !is_unchecked)
            .map_or(Standing::Entitled, self.standing)
        {
            Standing::Watcher if !manner.is_for_any_watcher => {
                return Err(Malformed::new("it aims at an object that it does not own"));
            }
            Standing::FormerOwner if !manner.is_for_any_watcher => return self.drop_it(),
            Standing::Unseen => return self.drop_it(),
            _ => self.inbox.push(Received::from(self.sender, event)),
        }
        Ok(())
    }

    pub(super) fn drop_it(&mut self) -> Result<(), Malformed> {
        *self.dropped += 1;
        Ok(())
    }
}
