//! RPCs as they arrive: checked, put in order, and made into events.

use std::collections::VecDeque;
use std::mem;

use tickwright::{Batch, Event, ObjectId, Received, Side};

use super::{Codec, Guarantee, ORDER_BITS, OpenCalls, RpcKind, WINDOW, WINDOW_WORDS};
use crate::bits::Extras;
use crate::{BitReader, MAX_RECORD_BYTES, Malformed};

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
    pub(crate) kinds: &'a [RpcKind],
    pub(crate) sender: Side,
    pub(crate) inbox: &'a mut Batch,
    pub(crate) calls: &'a mut OpenCalls,
    pub(crate) standing: &'a dyn Fn(ObjectId) -> Standing,
    pub(crate) dropped: &'a mut u64,
    /// That of the RPC which is being read.
    pub(crate) kind: u16,
}

impl Delivery<'_> {
    /// Checks that there is such a kind, that the peer may send it, and by which way.
    pub(crate) fn vet(
        kinds: &[RpcKind],
        kind: u16,
        sender: Side,
        is_bulk: bool,
    ) -> Result<&RpcKind, Malformed> {
        let known = kinds
            .get(usize::from(kind))
            .filter(|kind| is_bulk == (kind.manner.guarantee == Guarantee::Bulk));
        let kind = known.ok_or_else(|| Malformed::new("an RPC is of no known kind"))?;
        match kind.manner.direction.allows(sender) {
            true => Ok(kind),
            false => Err(Malformed::new(format!("it may not send {}", kind.name()))),
        }
    }

    pub(crate) fn read_bytes(&mut self, kind: u16, bytes: &[u8]) -> Result<(), Malformed> {
        let RpcKind {
            codec: Codec::Bytes { read, .. },
            declaration,
            ..
        } = self.kinds[usize::from(kind)]
        else {
            unreachable!("the schema refuses packed bulk");
        };
        self.kind = kind;
        read(bytes, self).map_err(|flaw| flaw.within(declaration.name()))
    }

    pub(super) fn deliver(&mut self, event: impl Event) -> Result<(), Malformed> {
        let manner = self.kinds[usize::from(self.kind)].manner;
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

/// An RPC outside its packet.
#[derive(Default)]
struct Payload {
    kind: u16,
    len_bits: usize,
    words: Vec<u64>,
    extras: Extras,
}

impl Payload {
    /// As the sender counts it, or less.
    fn len_words(&self) -> usize {
        self.words.len()
            + self
                .extras
                .texts
                .iter()
                .map(|text| text.len() + 1)
                .sum::<usize>()
                / 8
    }

    fn deliver(
        &mut self,
        bytes: &mut Vec<u8>,
        delivery: &mut Delivery<'_>,
    ) -> Result<(), Malformed> {
        let kind = &delivery.kinds[usize::from(self.kind)];
        self.extras.references.clear();
        let mut reader = BitReader::new(&self.words, 0..self.len_bits, &mut self.extras);
        match kind.codec {
            Codec::Bits { read, .. } => {
                delivery.kind = self.kind;
                read(&mut reader, delivery).map_err(|flaw| flaw.within(kind.name()))
            }
            Codec::Bytes { .. } => {
                reader.take_bytes(self.len_bits.div_ceil(8), bytes)?;
                delivery.read_bytes(self.kind, bytes)
            }
        }
    }
}

#[derive(Default)]
pub(crate) struct RpcReceiver {
    next_order: u16,
    /// Ordered ones from that number on, which wait for an earlier one.
    early: VecDeque<Option<Payload>>,
    early_words: usize,
    spare: Vec<Payload>,
}

impl RpcReceiver {
    pub(crate) fn read(
        &mut self,
        reader: &mut BitReader<'_>,
        bytes: &mut Vec<u8>,
        delivery: &mut Delivery<'_>,
    ) -> Result<(), Malformed> {
        let mut payload = self.spare.pop().unwrap_or_default();
        payload.kind = reader.read_varint()?;
        let kind = Delivery::vet(delivery.kinds, payload.kind, delivery.sender, false)?;
        let order = (kind.manner.guarantee == Guarantee::Ordered)
            .then(|| reader.read_bits(ORDER_BITS))
            .transpose()?;
        payload.len_bits = reader.read_varint::<u16>()?.into();
        reader.take_words(payload.len_bits, &mut payload.words)?;
        mem::swap(&mut payload.extras.texts, &mut reader.extras.texts);
        if payload.len_words() > MAX_RECORD_BYTES.div_ceil(8) {
            return Err(Malformed::new("it is too large").within(kind.name()));
        }
        let Some(order) = order else {
            return self.deliver(payload, bytes, delivery);
        };
        let place = usize::from((order as u16).wrapping_sub(self.next_order)) % (1 << ORDER_BITS);
        if place >= WINDOW
            || self.early_words > 2 * WINDOW_WORDS
            || self.early.get(place).is_some_and(Option::is_some)
        {
            return Err(Malformed::new("an ordered RPC is outside the window"));
        }
        self.early
            .resize_with(self.early.len().max(place + 1), || None);
        self.early_words += payload.len_words();
        self.early[place] = Some(payload);
        while let Some(payload) = self.early.pop_front_if(|next| next.is_some()).flatten() {
            (self.next_order, self.early_words) = (
                self.next_order.wrapping_add(1),
                self.early_words - payload.len_words(),
            );
            self.deliver(payload, bytes, delivery)?;
        }
        Ok(())
    }

    fn deliver(
        &mut self,
        mut payload: Payload,
        bytes: &mut Vec<u8>,
        delivery: &mut Delivery<'_>,
    ) -> Result<(), Malformed> {
        payload.deliver(bytes, delivery)?;
        payload.extras.texts.clear();
        self.spare.push(payload);
        Ok(())
    }
}
