//! Records as they arrive, and putting the numbered ones in order.

use std::collections::VecDeque;
use std::mem;

use tickwright::{Side, Tick};

use super::parcels::ReceivedParcels;
use super::{Delivery, Guarantee, RpcKind, WINDOW, WINDOW_WORDS};
use crate::protocol::bits::{BitReader, BitString, Extras, Malformed};
use crate::protocol::packet::{Content, MAX_RECORD_BYTES, ORDER_BITS, STATE_HEAD_BITS, Sort};

/// All of a record that comes before its payload.
#[derive(Clone, Copy, Default)]
pub(crate) struct Label {
    pub(crate) content: Content,
    /// An RPC's kind, a ghost's id, or a part of a ghost.
    pub(crate) subject: u32,
    pub(crate) tick: Tick,
    order: Option<u16>,
    pub(crate) len_bits: usize,
}

impl Label {
    /// `tick` is the packet's.
    #[inline(always)]
    pub(crate) fn read(
        sort: Sort,
        reader: &mut BitReader<'_>,
        tick: Tick,
        kinds: &[Option<RpcKind>],
        sender: Side,
    ) -> Result<Self, Malformed> {
        let mut label = Self {
            content: Content::Rpc,
            ..Self::default()
        };
        if sort != Sort::Rpc {
            label.order = Some(reader.read_bits(ORDER_BITS)? as u16);
            label.content = Content::read(reader)?;
        }
        label.subject = reader.read_varint()?;
        if label.content.is_of_ghost() {
            label.tick = Tick(tick.0.wrapping_sub(reader.read_varint()?));
        } else if sort == Sort::Gated {
            return Err(Malformed::new("a gated record is not of a ghost"));
        } else if matches!(label.content, Content::Rpc | Content::LargeRpc) {
            let kind = label.subject.try_into().unwrap_or(u16::MAX);
            let guarantee = Delivery::vet(kinds, kind, sender, false)?.manner.guarantee;
            if sort == Sort::Rpc && guarantee == Guarantee::Ordered {
                label.order = Some(reader.read_bits(ORDER_BITS)? as u16);
            }
            if label.content == Content::LargeRpc && !guarantee.is_reliable() {
                return Err(Malformed::new("an unguaranteed RPC is too large"));
            }
        }
        label.len_bits = reader.read_varint::<u16>()?.into();
        Ok(label)
    }
}

/// A record that has had to wait.
#[derive(Default)]
pub(crate) struct Kept {
    pub(crate) label: Label,
    /// Once it is due, those of any parcel that it names.
    pub(crate) bits: BitString,
    pub(crate) extras: Extras,
}

impl Kept {
    /// With room for a usual record, since any may come to lie in it.
    fn with_room() -> Self {
        let mut kept = Self::default();
        kept.bits.words.reserve(8);
        kept.extras.texts.reserve(2);
        kept
    }

    /// As the sender counts it, or less.
    fn len_words(&self) -> usize {
        let texts = self.extras.texts.iter();
        self.bits.words.len() + texts.map(|text| text.len() + 1).sum::<usize>() / 8
    }
}

#[derive(Default)]
pub(crate) struct RpcReceiver {
    next_order: u16,
    /// Numbered records from that number on, which wait for an earlier one or for a parcel.
    early: VecDeque<Option<Kept>>,
    early_words: usize,
    parcels: ReceivedParcels,
    spare: Vec<Kept>,
}

impl RpcReceiver {
    /// Returns whether the caller is to act on the record now. Otherwise this has read its payload.
    #[inline(always)]
    pub(crate) fn admit(
        &mut self,
        sort: Sort,
        label: &Label,
        reader: &mut BitReader<'_>,
    ) -> Result<bool, Malformed> {
        let Some(order) = label.order else {
            return Ok(true);
        };
        let place = usize::from(order.wrapping_sub(self.next_order)) % (1 << ORDER_BITS);
        match (sort, place) {
            // The sender learns that its gate was late, and sends the state again.
            (Sort::Gated, ..WINDOW) => reader.skip(label.len_bits).map(|()| false),
            (Sort::Gated, _) => Ok(true),
            (_, 0) if self.early.is_empty() && !label.content.has_parcel() => {
                self.next_order = self.next_order.wrapping_add(1);
                Ok(true)
            }
            _ => self.keep(*label, place, reader).map(|()| false),
        }
    }

    fn keep(
        &mut self,
        label: Label,
        place: usize,
        reader: &mut BitReader<'_>,
    ) -> Result<(), Malformed> {
        let mut kept = self.spare.pop().unwrap_or_else(Kept::with_room);
        kept.label = label;
        kept.bits.len_bits = label.len_bits;
        kept.bits.words.resize(label.len_bits.div_ceil(64), 0);
        reader.take_words(label.len_bits, &mut kept.bits.words)?;
        mem::swap(&mut kept.extras.texts, &mut reader.extras.texts);
        if kept.len_words() > (MAX_RECORD_BYTES * 8 + STATE_HEAD_BITS).div_ceil(64) {
            return Err(Malformed::new("a record is too large"));
        }
        if place >= WINDOW
            || self.early_words > 2 * WINDOW_WORDS
            || self.early.get(place).is_some_and(Option::is_some)
        {
            return Err(Malformed::new("an ordered RPC is outside the window"));
        }
        self.early
            .resize_with(self.early.len().max(place + 1), || None);
        self.early_words += kept.len_words();
        self.early[place] = Some(kept);
        Ok(())
    }

    pub(crate) fn read_piece(
        &mut self,
        reader: &mut BitReader<'_>,
        sender: Side,
    ) -> Result<(), Malformed> {
        self.parcels.read_piece(reader, sender)
    }

    pub(crate) fn next_due(&mut self) -> Result<Option<Kept>, Malformed> {
        let Some(Some(next)) = self.early.front_mut() else {
            return Ok(None);
        };
        let len_words = next.len_words();
        if next.label.content.has_parcel() {
            match self.parcels.take(&mut next.bits.reader(&mut next.extras))? {
                Some(parcel) => next.bits = parcel,
                None => return Ok(None),
            }
        }
        self.next_order = self.next_order.wrapping_add(1);
        self.early_words -= len_words;
        Ok(self.early.pop_front().flatten())
    }

    pub(crate) fn recycle(&mut self, mut kept: Kept) {
        if !kept.label.content.has_parcel() {
            kept.extras.texts.clear();
            self.spare.push(kept);
        }
    }
}
