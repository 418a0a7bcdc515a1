//! Writing bits.

use std::fmt;

use super::low_bits;

/// Room for a full packet and one record too many. A `u8` indexes it, so a write needs no check: one
/// past the end garbles the start, and the length tells.
const WORDS: usize = 256;

/// A stream of bits, lowest first, for one part of a ghost, one RPC or one packet.
///
/// Writing never fails. What turns out too long is refused afterwards, with
/// [`NetError::TooLarge`](crate::NetError::TooLarge).
pub struct BitWriter {
    len_bits: usize,
    /// In the word that is being filled, the bits past the end are zero.
    words: [u64; WORDS],
    /// The interned texts, each after its length.
    pub(crate) texts: Vec<u8>,
    has_clamped: bool,
}

impl BitWriter {
    pub(crate) fn new() -> Self {
        Self {
            len_bits: 0,
            words: [0; WORDS],
            texts: Vec::new(),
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
        let (word, shift) = ((self.len_bits / 64) as u8, self.len_bits % 64);
        self.words[usize::from(word)] |= value << shift;
        self.words[usize::from(word.wrapping_add(1))] = value >> 1 >> (63 - shift);
        self.len_bits += bits as usize;
    }

    pub(crate) fn put_bytes(&mut self, bytes: &[u8]) {
        let (words, rest) = bytes.as_chunks();
        words
            .iter()
            .for_each(|&word| self.put(u64::from_le_bytes(word), 64));
        rest.iter().for_each(|&byte| self.put(byte.into(), 8));
    }

    #[inline(always)]
    pub(crate) fn len_bits(&self) -> usize {
        self.len_bits
    }

    #[inline(always)]
    pub(crate) fn truncate(&mut self, len_bits: usize) {
        self.len_bits = len_bits;
        self.words[len_bits / 64 % WORDS] &= low_bits(len_bits as u32 % 64);
    }

    #[inline(always)]
    pub(crate) fn clear(&mut self) {
        self.truncate(0);
        self.texts.clear();
    }

    #[inline]
    pub(crate) fn take_clamped(&mut self) -> bool {
        std::mem::take(&mut self.has_clamped)
    }

    /// `None` if it has overflowed.
    #[inline(always)]
    pub(crate) fn words(&self) -> Option<&[u64]> {
        self.words[..WORDS - 1].get(..self.len_bits.div_ceil(64))
    }

    /// Appends what was written, which is less than the room, and returns how many bytes that was.
    pub(crate) fn finish_into(&mut self, bytes: &mut Vec<u8>) -> usize {
        let len_bytes = self.len_bits.div_ceil(8);
        let words = &mut self.words[..self.len_bits.div_ceil(64)];
        words.iter_mut().for_each(|word| *word = word.to_le());
        bytes.extend_from_slice(&bytemuck::cast_slice(words)[..len_bytes]);
        self.clear();
        len_bytes
    }
}

impl fmt::Debug for BitWriter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "BitWriter({} bits)", self.len_bits)
    }
}
