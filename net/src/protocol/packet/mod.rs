//! A packet's body: records of ghosts and RPCs, in any order. `docs/wire.md` has their layouts.
//!
//! Each record starts with a ghost's id, and is then an update. The id of all ones, which no ghost
//! has, announces any other sort, so the commonest record spends no bit on saying what it is.

mod strings;

use std::collections::VecDeque;

pub(crate) use strings::{ReceivedStrings, SentStrings};
use tickwright::Tick;

use crate::protocol::bits::{BitReader, BitWriter, Blob, Malformed};
use crate::protocol::link::Header;
use crate::protocol::transport::MAX_DATAGRAM_BYTES;

/// The most that an unguaranteed RPC or the whole state of one ghost may take. An interned text counts as
/// 3 bytes more than its own.
pub const MAX_RECORD_BYTES: usize = 900;

pub(crate) const MAX_ID_BITS: u32 = 20;
pub(crate) const ID_WIDTH_BITS: u32 = 5;
pub(crate) const ORDER_BITS: u32 = 13;
const SORT_BITS: u32 = 3;
const CONTENT_BITS: u32 = 3;
/// The most that a creation has before its parts.
pub(crate) const CREATION_HEAD_BITS: usize = 103;
/// The most that comes before a record's own bits, with the start of its texts.
const RECORD_OVERHEAD_BITS: usize = 232;
const END_BITS: usize = (MAX_ID_BITS + SORT_BITS) as usize;
const TICK_BITS: usize = 78;

const _: () = assert!(
    Header::MAX_BITS
        + TICK_BITS
        + ID_WIDTH_BITS as usize
        + RECORD_OVERHEAD_BITS
        + CREATION_HEAD_BITS
        + MAX_RECORD_BYTES * 8
        + END_BITS
        <= MAX_DATAGRAM_BYTES * 8,
    "any one record must fit in a packet"
);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Sort {
    End,
    Creation,
    /// It takes its turn among the ordered RPCs.
    Numbered,
    Rpc,
    /// The interned texts of the next record.
    Texts,
    /// A ghost's state that counts only if the record of that number has had its turn.
    Gated,
}

impl Sort {
    pub(crate) fn read(reader: &mut BitReader<'_>) -> Result<Self, Malformed> {
        let all = [
            Self::End,
            Self::Creation,
            Self::Numbered,
            Self::Rpc,
            Self::Texts,
            Self::Gated,
        ];
        (all.get(reader.read_bits(SORT_BITS)? as usize).copied())
            .ok_or_else(|| Malformed::new("a record is of no known sort"))
    }
}

/// What a numbered or a gated record holds.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Content {
    /// It keeps the number of an unguaranteed RPC that was lost.
    #[default]
    Nothing,
    Rpc,
    Piece,
    LastPiece,
    Creation,
    Update,
    Removal,
}

impl Content {
    pub(crate) fn read(reader: &mut BitReader<'_>) -> Result<Self, Malformed> {
        let all = [
            Self::Nothing,
            Self::Rpc,
            Self::Piece,
            Self::LastPiece,
            Self::Creation,
            Self::Update,
            Self::Removal,
        ];
        (all.get(reader.read_bits(CONTENT_BITS)? as usize).copied())
            .ok_or_else(|| Malformed::new("a record has no known content"))
    }

    pub(crate) fn is_of_ghost(self) -> bool {
        matches!(self, Self::Creation | Self::Update | Self::Removal)
    }
}

/// Something in a packet that must hear the verdict either way.
#[derive(Clone, Copy)]
pub(crate) enum Note {
    Creation { ghost: u32, epoch: u16 },
    Rpc { serial: u64 },
    Text { slot: u16, generation: u32 },
}

/// The body that is being written.
pub(crate) struct Body<'a> {
    pub(crate) bits: &'a mut BitWriter,
    pub(crate) tick: Tick,
    pub(crate) id_bits: u32,
    pub(crate) notes: &'a mut VecDeque<Note>,
    strings: &'a mut SentStrings,
    start_bits: usize,
    limit_bits: usize,
}

impl<'a> Body<'a> {
    /// The packet stays within `budget_bytes`, but for its first record.
    pub(crate) fn begin(
        bits: &'a mut BitWriter,
        tick: Tick,
        id_bits: u32,
        budget_bytes: usize,
        notes: &'a mut VecDeque<Note>,
        strings: &'a mut SentStrings,
    ) -> Self {
        bits.put(id_bits.into(), ID_WIDTH_BITS);
        let start_bits = bits.len_bits();
        let limit_bits = (budget_bytes.min(MAX_DATAGRAM_BYTES) * 8).saturating_sub(END_BITS);
        Self {
            bits,
            tick,
            id_bits,
            notes,
            strings,
            start_bits,
            limit_bits,
        }
    }

    /// Whether a record may lie between these two places.
    #[inline(always)]
    pub(crate) fn fits(&self, start_bits: usize, end_bits: usize) -> bool {
        end_bits <= self.limit_bits || start_bits == self.start_bits
    }

    /// Whether there is room for a record of these blobs. If so, this has written their texts.
    pub(crate) fn admit<'b>(&mut self, blobs: impl Iterator<Item = Blob<'b>> + Clone) -> bool {
        let start = self.bits.len_bits();
        let cost = blobs.clone().map(Blob::cost_bits).sum::<usize>();
        let fits = self.fits(start, start + RECORD_OVERHEAD_BITS + cost);
        if fits && blobs.clone().any(Blob::has_texts) {
            self.start(Sort::Texts);
            self.bits
                .write_varint(blobs.clone().flat_map(Blob::texts).count() as u64);
            (blobs.flat_map(Blob::texts))
                .for_each(|text| self.strings.write(text, self.bits, self.notes));
        }
        fits
    }

    pub(crate) fn start(&mut self, sort: Sort) {
        self.bits.write_bits(u64::MAX, self.id_bits);
        self.bits.put(sort as u64, SORT_BITS);
    }

    /// Follows `start` in a numbered or a gated record. The subject is a ghost's id, or an RPC's kind.
    pub(crate) fn label(&mut self, order: u16, content: Content, subject: u32, tick: Tick) {
        self.bits.write_bits(order.into(), ORDER_BITS);
        self.bits.put(content as u64, CONTENT_BITS);
        self.bits.write_varint(subject.into());
        if content.is_of_ghost() {
            self.bits.write_varint(self.tick.0.wrapping_sub(tick.0));
        }
    }

    /// Returns whether it has any record.
    pub(crate) fn end(mut self) -> bool {
        let has_records = self.bits.len_bits() > self.start_bits;
        self.start(Sort::End);
        has_records
    }
}
