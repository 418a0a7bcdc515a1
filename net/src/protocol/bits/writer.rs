//! Writing bits.

use std::fmt;
use std::ops::Range;

use super::blob::texts_in;
use super::{MAX_LARGE_BYTES, low_bits, word_at};

/// Room for a full packet and one record too many. A `u8` indexes it, so a write needs no check of bounds.
const WORDS: usize = 256;
const SPILL_BITS: usize = (WORDS - 2) * 64;
const MAX_KEPT_BITS: usize = 8 * (MAX_LARGE_BYTES + 1024);
/// Smaller items of a list are compared a few at a time.
const MIN_ITEM_BITS: usize = 24;
/// A longer text counts as a list, so that an edit of it goes by itself.
const MAX_PLAIN_TEXT_BYTES: usize = 256;

/// A stream of bits, lowest first, for one part of a ghost, one RPC or one packet.
///
/// Writing never fails. What turns out too long is refused afterwards, with
/// [`NetError::TooLarge`](crate::NetError::TooLarge).
pub struct BitWriter {
    /// Those in `words`.
    len_bits: usize,
    /// In the word that is being filled, the bits past the end are zero.
    words: [u64; WORDS],
    /// What came before `words`.
    spilled: Vec<u64>,
    spilled_bits: usize,
    /// Beyond this, bits are only counted.
    pub(crate) max_kept_bits: usize,
    /// The interned texts, each after its length.
    pub(crate) texts: Vec<u8>,
    /// The positions between the items of lists.
    pub(crate) cuts: Vec<u32>,
    /// By position, the width of the ranged or quantised number that starts there. Only a probe gives it any length.
    pub(crate) number_widths: Vec<u8>,
    has_clamped: bool,
}

impl BitWriter {
    pub(crate) fn new() -> Self {
        Self {
            len_bits: 0,
            words: [0; WORDS],
            spilled: Vec::new(),
            spilled_bits: 0,
            max_kept_bits: MAX_KEPT_BITS,
            texts: Vec::new(),
            cuts: Vec::new(),
            number_widths: Vec::new(),
            has_clamped: false,
        }
    }

    /// Writes the lowest `bits` bits of `value`, up to 64.
    #[inline(always)]
    pub fn write_bits(&mut self, value: u64, bits: u32) {
        self.put(value & low_bits(bits), bits.min(64));
    }

    /// Writes one bit.
    #[inline(always)]
    pub fn write_bool(&mut self, value: bool) {
        self.put(value.into(), 1);
    }

    /// Writes 6 bits for each 5 that `value` needs.
    #[inline]
    pub fn write_varint(&mut self, mut value: u64) {
        while value >= 32 {
            self.put(value & 31 | 32, 6);
            value >>= 5;
        }
        self.put(value, 6);
    }

    /// Writes their number, and then the bytes.
    pub fn write_bytes(&mut self, bytes: &[u8]) {
        self.write_varint(bytes.len() as u64);
        if bytes.len() > MAX_PLAIN_TEXT_BYTES {
            self.cut();
        }
        self.put_bytes(bytes);
    }

    /// Writes a text through the connection's string table: in full until the peer has it, and then
    /// as 11 bits. One of over 255 bytes is always written in full.
    pub fn write_interned(&mut self, text: &str) {
        let len = u8::try_from(text.len());
        self.write_bool(len.is_ok());
        match len {
            Ok(len) => {
                self.texts.push(len);
                self.texts.extend(text.as_bytes());
            }
            Err(_) => self.write_bytes(text.as_bytes()),
        }
    }

    /// Says that a value was out of its range, and the nearest was written in its place. The host hears
    /// of it as [`NetError::Clamped`](crate::NetError::Clamped).
    #[inline]
    pub fn report_clamped(&mut self) {
        self.has_clamped = true;
    }

    /// `value` must fit in `bits` bits.
    #[inline(always)]
    pub(crate) fn put(&mut self, value: u64, bits: u32) {
        if self.len_bits >= SPILL_BITS {
            self.spill();
        }
        self.overlay(self.len_bits, value);
        self.len_bits += bits as usize;
    }

    #[inline(always)]
    fn overlay(&mut self, position: usize, value: u64) {
        let (word, shift) = ((position / 64) as u8, position % 64);
        self.words[usize::from(word)] |= value << shift;
        self.words[usize::from(word.wrapping_add(1))] = value >> 1 >> (63 - shift);
    }

    #[cold]
    fn spill(&mut self) {
        let whole = self.len_bits / 64;
        if self.spilled_bits <= self.max_kept_bits {
            self.spilled.extend_from_slice(&self.words[..whole]);
        }
        self.spilled_bits += 64 * whole;
        self.words[0] = self.words[whole];
        self.len_bits %= 64;
    }

    /// Clears those of a packet's 64 bits from that position on.
    pub(crate) fn take_back(&mut self, position: usize, bits: u64) {
        let shifted = u128::from(bits) << (position % 64);
        self.words[position / 64] &= !(shifted as u64);
        self.words[position / 64 + 1] &= !((shifted >> 64) as u64);
    }

    /// A number that tends to change by little, and so can go as a delta.
    #[inline(always)]
    pub(super) fn put_number(&mut self, value: u64, bits: u32) {
        if let Some(width) = self.number_widths.get_mut(self.len_bits) {
            *width = bits as u8;
        }
        self.put(value, bits);
    }

    pub(crate) fn put_signed(&mut self, value: i64) {
        self.write_varint((value << 1 ^ value >> 63) as u64);
    }

    pub(crate) fn put_bytes(&mut self, bytes: &[u8]) {
        let (words, rest) = bytes.as_chunks();
        words
            .iter()
            .for_each(|&word| self.put(u64::from_le_bytes(word), 64));
        rest.iter().for_each(|&byte| self.put(byte.into(), 8));
    }

    pub(crate) fn put_range(&mut self, words: &[u64], bits: Range<usize>) {
        for position in bits.clone().step_by(64) {
            let len_bits = (bits.end - position).min(64);
            self.write_bits(word_at(words, position), len_bits as u32);
        }
    }

    pub(crate) fn cut(&mut self) {
        if self.len_bits() <= MAX_KEPT_BITS {
            self.cuts.push(self.len_bits() as u32);
        }
    }

    #[inline]
    pub(super) fn end_item(&mut self) {
        if self.len_bits() >= self.cuts.last().map_or(0, |&cut| cut as usize) + MIN_ITEM_BITS {
            self.cut();
        }
    }

    #[inline(always)]
    pub(crate) fn len_bits(&self) -> usize {
        self.spilled_bits + self.len_bits
    }

    /// For what is no longer than a packet and a record.
    #[inline(always)]
    pub(crate) fn truncate(&mut self, len_bits: usize) {
        self.len_bits = len_bits;
        self.words[len_bits / 64 % WORDS] &= low_bits(len_bits as u32 % 64);
    }

    pub(crate) fn clear(&mut self) {
        self.truncate(0);
        self.spilled.clear();
        self.spilled_bits = 0;
        self.texts.clear();
        self.cuts.clear();
    }

    #[inline]
    pub(crate) fn take_clamped(&mut self) -> bool {
        std::mem::take(&mut self.has_clamped)
    }

    /// `None` if it is long, or has texts or lists.
    #[inline(always)]
    pub(crate) fn plain_words(&self) -> Option<&[u64]> {
        let is_plain = self.spilled_bits | self.texts.len() | self.cuts.len() == 0;
        is_plain.then(|| self.last_words())
    }

    /// All of them, unless it is longer than a packet and a record.
    #[inline(always)]
    pub(crate) fn last_words(&self) -> &[u64] {
        &self.words[..self.len_bits.div_ceil(64)]
    }

    pub(crate) fn interned(&self) -> impl Iterator<Item = &str> {
        texts_in(&self.texts)
    }

    /// They are not whole if it is over `max_kept_bits`.
    pub(crate) fn words(&self) -> impl Iterator<Item = u64> {
        self.spilled.iter().chain(self.last_words()).copied()
    }

    /// Gives `read` all the words in one piece.
    pub(crate) fn with_words<R>(&self, read: impl FnOnce(&[u64]) -> R) -> R {
        match self.spilled_bits {
            0 => read(self.last_words()),
            _ => read(&Vec::from_iter(self.words())),
        }
    }

    /// Appends a packet, and returns how many bytes that was.
    pub(crate) fn finish_into(&mut self, bytes: &mut Vec<u8>) -> usize {
        let len_bytes = self.len_bits.div_ceil(8);
        let words = &mut self.words[..self.len_bits.div_ceil(64)];
        words.iter_mut().for_each(|word| *word = word.to_le());
        bytes.extend_from_slice(&bytemuck::cast_slice(words)[..len_bytes]);
        self.truncate(0);
        len_bytes
    }

    /// For many writes in a row to a packet.
    #[inline(always)]
    pub(crate) fn with_cursor<R>(&mut self, write: impl FnOnce(&mut Cursor<'_>) -> R) -> R {
        let mut cursor = Cursor {
            len_bits: self.len_bits,
            last: self.words[self.len_bits / 64 % WORDS],
            words: &mut self.words,
        };
        let result = write(&mut cursor);
        cursor.words[cursor.len_bits / 64 % WORDS] = cursor.last;
        self.len_bits = cursor.len_bits;
        result
    }
}

/// A writer's end, held in registers, so that no write waits for the store of the one before.
pub(crate) struct Cursor<'a> {
    pub(crate) len_bits: usize,
    last: u64,
    words: &'a mut [u64; WORDS],
}

impl Cursor<'_> {
    /// `value` must fit in `bits` bits.
    #[inline(always)]
    pub(crate) fn put(&mut self, value: u64, bits: u32) {
        let shift = self.len_bits % 64;
        let (low, high) = (self.last | value << shift, value >> 1 >> (63 - shift));
        self.words[self.len_bits / 64 % WORDS] = low;
        self.last = std::hint::select_unpredictable(shift + bits as usize >= 64, high, low);
        self.len_bits += bits as usize;
    }
}

impl fmt::Debug for BitWriter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "BitWriter({} bits)", self.len_bits())
    }
}
