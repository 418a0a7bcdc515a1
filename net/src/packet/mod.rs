//! A packet's body: records of ghosts and RPCs, in any order. `docs/wire.md` has their layouts.
//!
//! Each record starts with a ghost's id, and is then an update. The id of all ones, which no ghost
//! has, announces any other sort, so the commonest record spends no bit on saying what it is.

mod strings;

use std::collections::VecDeque;

pub(crate) use strings::{ReceivedStrings, SentStrings};

use crate::bits::Blob;
use crate::link::Header;
use crate::{BitReader, BitWriter, MAX_DATAGRAM_BYTES, Malformed};

/// The most that one RPC or the whole state of one ghost may take. An interned text counts as 3 bytes
/// more than its own.
pub const MAX_RECORD_BYTES: usize = 900;

pub(crate) const MAX_ID_BITS: u32 = 20;
pub(crate) const ID_WIDTH_BITS: u32 = 5;
const SORT_BITS: u32 = 3;
/// The most that comes before a record's own bits, with the start of its texts.
const RECORD_OVERHEAD_BITS: usize = 200;
const END_BITS: usize = (MAX_ID_BITS + SORT_BITS) as usize;
const TICK_BITS: usize = 78;

const _: () = assert!(
    Header::MAX_BITS
        + TICK_BITS
        + ID_WIDTH_BITS as usize
        + RECORD_OVERHEAD_BITS
        + MAX_RECORD_BYTES * 8
        + END_BITS
        <= MAX_DATAGRAM_BYTES * 8,
    "any one record must fit in a packet"
);

#[derive(Clone, Copy)]
pub(crate) enum Sort {
    End,
    Creation,
    Removal,
    Rpc,
    /// Those of the next record.
    Texts,
}

impl Sort {
    pub(crate) fn read(reader: &mut BitReader<'_>) -> Result<Self, Malformed> {
        let all = [
            Self::End,
            Self::Creation,
            Self::Removal,
            Self::Rpc,
            Self::Texts,
        ];
        (all.get(reader.read_bits(SORT_BITS)? as usize).copied())
            .ok_or_else(|| Malformed::new("a record is of no known sort"))
    }
}

/// Something in a packet that must hear the verdict either way.
#[derive(Clone, Copy)]
pub(crate) enum Note {
    Creation { ghost: u32, epoch: u16 },
    Removal { ghost: u32 },
    Rpc { serial: u64 },
    Text { slot: u16, generation: u32 },
}

/// The body that is being written.
pub(crate) struct Body<'a> {
    pub(crate) bits: &'a mut BitWriter,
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
        id_bits: u32,
        budget_bytes: usize,
        notes: &'a mut VecDeque<Note>,
        strings: &'a mut SentStrings,
    ) -> Self {
        bits.put(id_bits.into(), ID_WIDTH_BITS);
        let (start_bits, limit_bits) = (
            bits.len_bits(),
            (budget_bytes.min(MAX_DATAGRAM_BYTES) * 8).saturating_sub(END_BITS),
        );
        Self {
            bits,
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
        let (start, cost) = (
            self.bits.len_bits(),
            blobs.clone().map(Blob::cost_bits).sum::<usize>(),
        );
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

    /// Returns whether it has any record.
    pub(crate) fn end(mut self) -> bool {
        let has_records = self.bits.len_bits() > self.start_bits;
        self.start(Sort::End);
        has_records
    }
}
