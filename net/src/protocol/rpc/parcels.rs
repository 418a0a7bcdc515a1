//! What is too large for a record goes as a *parcel*: in pieces, with the room that records leave. A numbered record
//! then *names* the parcel, and has its turn once all the pieces are there.
//!
//! A parcel is *open* from its first piece until the peer has acted on that record. The peer holds all that are
//! open, so their sizes are bounded. The parcel of the oldest record may always open, since the others may wait for it.

use std::collections::VecDeque;
use std::sync::Arc;

use foldhash::HashMap;
use tickwright::Side;

use crate::protocol::bits::{BitReader, BitString, BitWriter, Malformed, max_large_bytes};
use crate::protocol::packet::{Body, Note, Sort};

/// Four fill a packet.
const PIECE_WORDS: usize = 32;
const PIECE_BITS: usize = 64 * PIECE_WORDS;
/// What a parcel counts for besides its bits.
const OVERHEAD_BYTES: usize = 1024;
/// Small parcels have a line of their own, so that a large one does not hold them up.
const MAX_SMALL_BYTES: usize = 64 << 10;
const MAX_OPEN_SMALL_BYTES: usize = 256 << 10;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct ParcelId(pub(crate) u64);

/// One part of one ghost.
#[derive(Clone, Copy)]
pub(crate) struct PartOf {
    pub(crate) ghost: u32,
    pub(crate) part: usize,
}

impl PartOf {
    const PART_BITS: u32 = 5;

    pub(super) fn to_subject(self) -> u32 {
        self.ghost << Self::PART_BITS | self.part as u32
    }

    pub(crate) fn from_subject(subject: u32) -> Self {
        Self {
            ghost: subject >> Self::PART_BITS,
            part: (subject % (1 << Self::PART_BITS)) as usize,
        }
    }
}

#[derive(Clone, Copy)]
pub(super) enum Purpose {
    Rpc { kind: u16, is_ordered: bool },
    Edit(PartOf),
}

struct Parcel {
    bits: Arc<BitString>,
    /// Less than all of them once it is discarded.
    len_bits: usize,
    purpose: Purpose,
    is_named: bool,
    /// Both count pieces.
    begun: usize,
    arrived: usize,
}

impl Parcel {
    fn pieces(&self) -> usize {
        self.len_bits.div_ceil(PIECE_BITS)
    }

    fn has_all_gone(&self) -> bool {
        self.begun == self.pieces()
    }

    fn size_bytes(&self) -> usize {
        self.bits.len_bytes() + OVERHEAD_BYTES
    }

    fn line(&self) -> usize {
        usize::from(self.bits.len_bytes() > MAX_SMALL_BYTES)
    }
}

#[derive(Default)]
pub(super) struct SentParcels {
    /// Never iterated, so its order does not matter.
    all: HashMap<ParcelId, Parcel>,
    made: u64,
    /// The small and the large that have pieces yet to be begun. Only the first of each is sure to be such.
    lines: [VecDeque<ParcelId>; 2],
    open_bytes: [usize; 2],
    /// In the order of their records.
    named: VecDeque<ParcelId>,
    lost: VecDeque<(ParcelId, usize)>,
    turn: usize,
    /// Of those that are RPCs or are named. The others are bounded by the ghosts.
    pub(super) queued_bytes: usize,
}

impl SentParcels {
    pub(super) fn add(&mut self, bits: Arc<BitString>, purpose: Purpose) -> ParcelId {
        let parcel = Parcel {
            len_bits: bits.len_bits,
            bits,
            purpose,
            is_named: false,
            begun: 0,
            arrived: 0,
        };
        let id = ParcelId(self.made);
        self.made += 1;
        self.lines[parcel.line()].push_back(id);
        if let Purpose::Rpc { .. } = purpose {
            self.queued_bytes += parcel.size_bytes();
        }
        self.all.insert(id, parcel);
        id
    }

    fn get_mut(&mut self, id: ParcelId) -> &mut Parcel {
        (self.all.get_mut(&id)).expect("a parcel is kept until it is closed")
    }

    pub(super) fn has_all_gone(&self, id: ParcelId) -> bool {
        self.all[&id].has_all_gone()
    }

    /// Writes the payload of the record that names it, which the caller queues next.
    pub(super) fn name(&mut self, id: ParcelId, writer: &mut BitWriter) -> Purpose {
        self.named.push_back(id);
        let parcel = self.get_mut(id);
        parcel.is_named = true;
        writer.write_varint(id.0);
        writer.write_varint(parcel.len_bits as u64);
        let (purpose, size_bytes) = (parcel.purpose, parcel.size_bytes());
        if let Purpose::Edit(_) = purpose {
            self.queued_bytes += size_bytes;
        }
        purpose
    }

    /// Ends an edit with the pieces that have gone. Returns whether there are any, and so it must yet be named.
    pub(super) fn cut_short(&mut self, id: ParcelId) -> bool {
        let parcel = self.get_mut(id);
        parcel.len_bits = parcel.len_bits.min(parcel.begun * PIECE_BITS);
        let is_open = parcel.begun > 0;
        if !is_open {
            self.all.remove(&id);
        }
        self.tidy_lines();
        is_open
    }

    fn tidy_lines(&mut self) {
        let is_done = |id: &mut ParcelId| (self.all.get(id)).is_none_or(Parcel::has_all_gone);
        for line in &mut self.lines {
            while line.pop_front_if(is_done).is_some() {}
        }
    }

    /// Forgets the parcel of the oldest record that names one, if all of it has arrived.
    pub(super) fn close_oldest(&mut self) -> bool {
        let is_whole = |id: &mut ParcelId| self.all[id].arrived == self.all[id].pieces();
        let closed = (self.named.pop_front_if(is_whole)).and_then(|id| self.all.remove(&id));
        if let Some(parcel) = &closed {
            self.open_bytes[parcel.line()] -= parcel.size_bytes();
            self.queued_bytes -= parcel.size_bytes();
        }
        closed.is_some()
    }

    #[inline]
    pub(super) fn has_work(&self, sender: Side) -> bool {
        !self.all.is_empty() && self.next_piece(sender).is_some()
    }

    fn next_piece(&self, sender: Side) -> Option<(ParcelId, usize)> {
        let limits = [MAX_OPEN_SMALL_BYTES, max_parcel_bytes(sender)];
        let first_of = |line: usize| {
            self.lines[line].front().filter(|id| {
                let parcel = &self.all[id];
                parcel.begun > 0 || self.open_bytes[line] + parcel.size_bytes() <= limits[line]
            })
        };
        let awaited = (self.named.front()).filter(|id| !self.all[id].has_all_gone());
        let candidates = [awaited, first_of(0), first_of(1)];
        let fresh = (0..3).find_map(|later| candidates[(self.turn + later) % 3]);
        (self.lost.front().copied()).or(fresh.map(|&id| (id, self.all[&id].begun)))
    }

    /// Writes pieces while they fit. It stops early to return a parcel that has all gone, and is yet to be named.
    pub(super) fn fill(
        &mut self,
        body: &mut Body<'_>,
        sender: Side,
    ) -> Option<(ParcelId, Purpose)> {
        while let Some((id, index)) = self.next_piece(sender) {
            let parcel = (self.all.get_mut(&id)).expect("a parcel is kept until it is closed");
            let bits = index * PIECE_BITS..parcel.len_bits.min((index + 1) * PIECE_BITS);
            if !body.has_room_for(bits.len()) {
                break;
            }
            body.start(Sort::Piece);
            for number in [id.0, index as u64, bits.len().div_ceil(64) as u64 - 1] {
                body.bits.write_varint(number);
            }
            let end = bits.end.next_multiple_of(64);
            body.bits.put_range(&parcel.bits.words, bits.start..end);
            body.notes.push_back(Note::Piece {
                parcel: id.0,
                index: index as u32,
            });
            if self.lost.pop_front().is_some() {
                continue;
            }
            if parcel.begun == 0 {
                self.open_bytes[parcel.line()] += parcel.size_bytes();
            }
            parcel.begun += 1;
            self.turn = (self.turn + 1) % 3;
            let is_to_be_named = parcel.has_all_gone() && !parcel.is_named;
            let purpose = parcel.purpose;
            self.tidy_lines();
            if is_to_be_named {
                return Some((id, purpose));
            }
        }
        None
    }

    pub(super) fn settle(&mut self, id: ParcelId, index: usize, is_delivered: bool) {
        match is_delivered {
            true => self.get_mut(id).arrived += 1,
            false => self.lost.push_back((id, index)),
        }
    }
}

/// With a little for a patch's or a flat value's head.
fn max_parcel_bytes(sender: Side) -> usize {
    max_large_bytes(sender) + 2 * OVERHEAD_BYTES
}

#[derive(Default)]
struct Pieces {
    words: Vec<u64>,
    /// How many words have come, which is all only if each piece came once.
    received: usize,
}

#[derive(Default)]
pub(super) struct ReceivedParcels {
    /// Never iterated, so its order does not matter.
    open: HashMap<ParcelId, Pieces>,
    words: usize,
}

impl ReceivedParcels {
    pub(super) fn read_piece(
        &mut self,
        reader: &mut BitReader<'_>,
        sender: Side,
    ) -> Result<(), Malformed> {
        let parcel = self
            .open
            .entry(ParcelId(reader.read_varint()?))
            .or_default();
        let start = usize::from(reader.read_varint::<u16>()?) * PIECE_WORDS;
        let end = start + usize::from(reader.read_varint::<u8>()?) + 1;
        self.words += end.saturating_sub(parcel.words.len());
        let held_bytes = 8 * self.words + OVERHEAD_BYTES / 2 * usize::from(parcel.received == 0);
        if 8 * end > max_parcel_bytes(sender) {
            return Err(Malformed::new("a parcel is too large"));
        }
        if held_bytes > 2 * max_parcel_bytes(sender) + MAX_OPEN_SMALL_BYTES {
            return Err(Malformed::new("too much of its parcels is unfinished"));
        }
        self.words = held_bytes / 8;
        parcel.words.resize(parcel.words.len().max(end), 0);
        parcel.received += end - start;
        reader.take_words(64 * (end - start), &mut parcel.words[start..])
    }

    /// Reads the payload of a record that names a parcel. Returns `None` until all of that has come.
    pub(super) fn take(
        &mut self,
        reader: &mut BitReader<'_>,
    ) -> Result<Option<BitString>, Malformed> {
        let id = ParcelId(reader.read_varint()?);
        let len_bits = reader.read_varint::<u32>()? as usize;
        if (self.open.get(&id)).is_none_or(|parcel| parcel.received < len_bits.div_ceil(64)) {
            return Ok(None);
        }
        let words = self.open.remove(&id).unwrap_or_default().words;
        self.words -= words.len() + OVERHEAD_BYTES / 16;
        match words.len() == len_bits.div_ceil(64) {
            true => Ok(Some(BitString { words, len_bits })),
            false => Err(Malformed::new("a parcel is not of its stated size")),
        }
    }
}
