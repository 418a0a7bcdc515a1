//! A packet's body: records of ghosts and RPCs, in any order. `docs/wire.md` has their layouts.
//!
//! Each record starts with a ghost's id, and is then an update. The id of all ones, which no ghost
//! has, announces any other sort, so the commonest record spends no bit on saying what it is.

mod strings;

use std::collections::VecDeque;

pub(crate) use strings::{ReceivedStrings, SentStrings};
use tickwright::Tick;

use crate::protocol::bits::{BitReader, BitWriter, Blob, Malformed, low_bits};
use crate::protocol::link::Header;
use crate::protocol::transport::MAX_DATAGRAM_BYTES;

/// The most that an unguaranteed RPC may take, and that of anything else goes in one piece. An interned text counts as
/// 3 bytes more than its own.
pub const MAX_RECORD_BYTES: usize = 900;

pub(crate) const MAX_ID_BITS: u32 = 20;
pub(crate) const ID_WIDTH_BITS: u32 = 5;
pub(crate) const ORDER_BITS: u32 = 13;
/// How many ids a run covers.
pub(crate) const RUN_LEN: usize = 64;
pub(crate) const SORT_BITS: u32 = 3;
const CONTENT_BITS: u32 = 3;
/// The most that a ghost's state has before its parts.
pub(crate) const STATE_HEAD_BITS: usize = 168;
/// The most that comes before a record's own bits, with the start of its texts.
const RECORD_OVERHEAD_BITS: usize = 200;
const END_BITS: usize = (MAX_ID_BITS + SORT_BITS) as usize;
const TICK_BITS: usize = 78;

const _: () = assert!(
    Header::MAX_BITS
        + TICK_BITS
        + ID_WIDTH_BITS as usize
        + RECORD_OVERHEAD_BITS
        + STATE_HEAD_BITS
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
    /// Updates of neighbouring ids, with a bit for each id.
    Run,
    /// A piece of a parcel.
    Piece,
}

impl Sort {
    #[inline(always)]
    pub(crate) fn read(reader: &mut BitReader<'_>) -> Result<Self, Malformed> {
        use Sort::*;
        let all = [End, Creation, Numbered, Rpc, Texts, Gated, Run, Piece];
        Ok(all[reader.read_bits(SORT_BITS)? as usize])
    }
}

/// What a numbered or a gated record holds.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Content {
    /// It keeps the number of an unguaranteed RPC that was lost.
    #[default]
    Nothing,
    Rpc,
    Creation,
    Update,
    Removal,
    /// This and the next two name a parcel, and wait for it.
    LargeRpc,
    /// A patch of a large part of a ghost, which the next state shows.
    Edit,
    /// The parcel is no longer wanted.
    Discard,
}

impl Content {
    pub(crate) fn read(reader: &mut BitReader<'_>) -> Result<Self, Malformed> {
        use Content::*;
        let all = [
            Nothing, Rpc, Creation, Update, Removal, LargeRpc, Edit, Discard,
        ];
        Ok(all[reader.read_bits(CONTENT_BITS)? as usize])
    }

    pub(crate) fn has_parcel(self) -> bool {
        matches!(self, Self::LargeRpc | Self::Edit | Self::Discard)
    }

    /// Whether it is a ghost's state or removal, and so has a tick.
    pub(crate) fn is_of_ghost(self) -> bool {
        matches!(self, Self::Creation | Self::Update | Self::Removal)
    }
}

/// Something in a packet that must hear the verdict either way.
#[derive(Clone, Copy)]
pub(crate) enum Note {
    Creation {
        ghost: u32,
        epoch: u16,
    },
    /// So many reliable messages, from that serial on.
    Rpcs {
        serial: u64,
        count: u32,
    },
    Piece {
        parcel: u64,
        index: u32,
    },
    Text {
        slot: u16,
        generation: u32,
    },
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

    pub(crate) fn is_empty(&self) -> bool {
        self.bits.len_bits() == self.start_bits
    }

    /// Where the next record must end.
    #[inline(always)]
    pub(crate) fn limit_bits(&self) -> usize {
        self.limit_bits
    }

    /// Whether there is room for a record of so many bits, besides what any record may need.
    #[inline(always)]
    pub(crate) fn has_room_for(&self, len_bits: usize) -> bool {
        let start = self.bits.len_bits();
        self.fits(start, start + RECORD_OVERHEAD_BITS + len_bits)
    }

    /// Whether there is room for a record of a head and these blobs. If so, this has written their texts.
    #[inline(always)]
    pub(crate) fn admit<'b>(
        &mut self,
        head_bits: usize,
        blobs: impl Iterator<Item = Blob<'b>> + Clone,
    ) -> bool {
        let len_bits = head_bits + blobs.clone().map(Blob::cost_bits).sum::<usize>();
        let fits = self.has_room_for(len_bits);
        if fits && blobs.clone().any(Blob::has_extras) {
            // The record must follow its texts, even if they make it the second and it goes beyond the budget.
            self.limit_bits = self
                .limit_bits
                .max(self.bits.len_bits() + RECORD_OVERHEAD_BITS + len_bits);
            self.start(Sort::Texts);
            self.bits
                .write_varint(blobs.clone().flat_map(Blob::texts).count() as u64);
            (blobs.flat_map(Blob::texts))
                .for_each(|text| self.strings.write(text, self.bits, self.notes));
        }
        fits
    }

    #[inline(always)]
    pub(crate) fn start(&mut self, sort: Sort) {
        let (code, bits) = self.code_of(sort);
        self.bits.put(code, bits);
    }

    /// What a record of that sort starts with, and its length.
    #[inline(always)]
    pub(crate) fn code_of(&self, sort: Sort) -> (u64, u32) {
        let code = (sort as u64) << self.id_bits | low_bits(self.id_bits);
        (code, self.id_bits + SORT_BITS)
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
        let has_records = !self.is_empty();
        self.start(Sort::End);
        has_records
    }
}
