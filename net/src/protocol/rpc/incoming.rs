//! RPCs as they arrive: checked, put in order, and made into events.

use std::collections::VecDeque;
use std::mem;

use tickwright::{Batch, Event, ObjectId, Received, Side, Tick};

use super::{Codec, Guarantee, OpenCalls, RpcKind, WINDOW, WINDOW_WORDS, pieces};
use crate::protocol::bits::{BitReader, Extras, Malformed};
use crate::protocol::packet::{CREATION_HEAD_BITS, Content, MAX_RECORD_BYTES, ORDER_BITS, Sort};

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
    /// The kind of the RPC that is being read.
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

/// A record outside its packet.
#[derive(Default)]
pub(crate) struct Payload {
    pub(crate) content: Content,
    /// A ghost's id, or an RPC's kind.
    pub(crate) subject: u32,
    pub(crate) tick: Tick,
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

    pub(crate) fn reader(&mut self) -> BitReader<'_> {
        self.extras.references.clear();
        BitReader::new(&self.words, 0..self.len_bits, &mut self.extras)
    }

    /// Reads all that comes before the length, and returns the record's number if it has one.
    fn read_label(
        &mut self,
        sort: Sort,
        reader: &mut BitReader<'_>,
        tick: Tick,
        kinds: &[RpcKind],
        sender: Side,
    ) -> Result<Option<u64>, Malformed> {
        let mut order = None;
        self.content = Content::Rpc;
        if sort != Sort::Rpc {
            order = Some(reader.read_bits(ORDER_BITS)?);
            self.content = Content::read(reader)?;
        }
        if self.content.is_of_ghost() {
            self.subject = reader.read_varint()?;
            self.tick = Tick(tick.0.wrapping_sub(reader.read_varint()?));
            return Ok(order);
        }
        if sort == Sort::Gated {
            return Err(Malformed::new("a gated record is not of a ghost"));
        }
        let kind = reader.read_varint()?;
        self.subject = u32::from(kind);
        let guarantee = Delivery::vet(kinds, kind, sender, false)?.manner.guarantee;
        if sort == Sort::Rpc && guarantee == Guarantee::Ordered {
            order = Some(reader.read_bits(ORDER_BITS)?);
        }
        Ok(order)
    }
}

#[derive(Default)]
pub(crate) struct RpcReceiver {
    next_order: u16,
    /// Numbered records from that number on, which wait for an earlier one.
    early: VecDeque<Option<Payload>>,
    early_words: usize,
    /// One that waits for none.
    unnumbered: Option<Payload>,
    /// The pieces of a large RPC, so far.
    pieces: Vec<u8>,
    spare: Vec<Payload>,
}

impl RpcReceiver {
    /// Takes in a record of a packet of that tick. It may make some due.
    pub(crate) fn read(
        &mut self,
        sort: Sort,
        reader: &mut BitReader<'_>,
        tick: Tick,
        kinds: &[RpcKind],
        sender: Side,
    ) -> Result<(), Malformed> {
        let mut payload = self.spare.pop().unwrap_or_default();
        let order = payload.read_label(sort, reader, tick, kinds, sender)?;
        payload.len_bits = reader.read_varint::<u16>()?.into();
        reader.take_words(payload.len_bits, &mut payload.words)?;
        mem::swap(&mut payload.extras.texts, &mut reader.extras.texts);
        let head_bits = usize::from(payload.content.is_of_ghost()) * CREATION_HEAD_BITS;
        if payload.len_words() > (MAX_RECORD_BYTES * 8 + head_bits).div_ceil(64) {
            return Err(Malformed::new("a record is too large"));
        }
        let place = order
            .map(|order| usize::from((order as u16).wrapping_sub(self.next_order)))
            .map(|place| place % (1 << ORDER_BITS));
        match (sort, place) {
            // The sender learns that its gate was late, and sends the state again.
            (Sort::Gated, Some(..WINDOW)) => self.recycle(payload),
            (Sort::Gated, _) | (_, None) => self.unnumbered = Some(payload),
            (_, Some(place)) => self.keep(payload, place)?,
        }
        Ok(())
    }

    fn keep(&mut self, payload: Payload, place: usize) -> Result<(), Malformed> {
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
        Ok(())
    }

    pub(crate) fn next_due(&mut self) -> Option<Payload> {
        self.unnumbered.take().or_else(|| {
            let payload = self.early.pop_front_if(|next| next.is_some())??;
            self.next_order = self.next_order.wrapping_add(1);
            self.early_words -= payload.len_words();
            Some(payload)
        })
    }

    /// For one that is not of a ghost.
    pub(crate) fn deliver(
        &mut self,
        payload: &mut Payload,
        bytes: &mut Vec<u8>,
        delivery: &mut Delivery<'_>,
    ) -> Result<(), Malformed> {
        let (number, len_bytes) = (payload.subject as u16, payload.len_bits.div_ceil(8));
        let kind = &delivery.kinds[usize::from(number)];
        let within = |flaw: Malformed| flaw.within(kind.name());
        if payload.content == Content::Nothing {
            return Ok(());
        }
        let is_whole = payload.content == Content::Rpc;
        if !is_whole || matches!(kind.codec, Codec::Bytes { .. }) {
            payload.reader().take_bytes(len_bytes, bytes)?;
        }
        if !is_whole {
            self.pieces.append(bytes);
            if self.pieces.len() > kind.limit_bytes(delivery.sender) + pieces::LENGTH_BYTES {
                return Err(within(Malformed::new("it is too large")));
            }
            if payload.content == Content::Piece {
                return Ok(());
            }
            bytes.append(&mut self.pieces);
        }
        let Codec::Bits { read, .. } = kind.codec else {
            return delivery.read_bytes(number, bytes);
        };
        if !is_whole {
            payload.len_bits = pieces::unflatten(bytes, &mut payload.words, &mut payload.extras)
                .map_err(within)?;
        }
        delivery.kind = number;
        read(&mut payload.reader(), delivery).map_err(within)
    }

    pub(crate) fn recycle(&mut self, mut payload: Payload) {
        payload.extras.texts.clear();
        self.spare.push(payload);
    }
}
