//! Bits that were written once, to be copied into any number of packets.
//!
//! ```text
//! head  | 63 ... words ... 48 | 47 ... cost in bits ... 32 | 31 ... bytes of texts ... 16 | 15 ... bits ... 0 |
//! blob  | head | the bits | the interned texts, each after its length |
//! ```

use super::BitWriter;

/// The most bits that a text takes beyond its bytes and its length.
const TEXT_OVERHEAD_BITS: usize = 16;

#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Blob<'a>(pub(crate) &'a [u64]);

impl<'a> Blob<'a> {
    pub(crate) const EMPTY: Self = Self(&[1 << 48]);

    /// Moves what was written to the end of `words`, and returns its cost. Of one that is far too
    /// large only that is kept.
    #[inline(always)]
    pub(crate) fn append(writer: &mut BitWriter, words: &mut Vec<u64>) -> usize {
        let (len_bits, text_bytes) = (writer.len_bits(), writer.texts.len());
        let cost_bits =
            len_bits + 8 * text_bytes + TEXT_OVERHEAD_BITS * texts_in(&writer.texts).count();
        match writer.words().filter(|_| cost_bits < usize::from(u16::MAX)) {
            Some(bits) => {
                let len_words = 1 + bits.len() + text_bytes.div_ceil(8);
                words.push(head([len_bits, text_bytes, cost_bits, len_words]));
                // Most are a word or two, which are not worth a call to `memcpy`.
                bits.iter().for_each(|&word| words.push(word));
                if text_bytes > 0 {
                    let start = words.len();
                    words.resize(start + text_bytes.div_ceil(8), 0);
                    bytemuck::cast_slice_mut(&mut words[start..])[..text_bytes]
                        .copy_from_slice(&writer.texts);
                }
            }
            None => words.push(head([0, 0, cost_bits.min(u16::MAX.into()), 1])),
        }
        writer.clear();
        cost_bits
    }

    /// The blob at the start of `words`.
    #[inline(always)]
    pub(crate) fn first_in(words: &'a [u64]) -> Self {
        Self(&words[..(words[0] >> 48) as usize])
    }

    /// Each of the blobs that lie one after another.
    #[inline(always)]
    pub(crate) fn all_in(mut words: &'a [u64]) -> impl Iterator<Item = Self> + Clone {
        std::iter::from_fn(move || words.split_off(..(words.first()? >> 48) as usize).map(Self))
    }

    #[inline(always)]
    pub(crate) fn len_bits(self) -> usize {
        self.field(0)
    }

    /// The most that it takes in a packet, with its texts.
    #[inline(always)]
    pub(crate) fn cost_bits(self) -> usize {
        self.field(2)
    }

    #[inline(always)]
    pub(crate) fn has_texts(self) -> bool {
        self.field(1) > 0
    }

    pub(crate) fn bits(self) -> &'a [u64] {
        &self.0[1..][..self.len_bits().div_ceil(64)]
    }

    /// Each text after its length.
    pub(crate) fn text_bytes(self) -> &'a [u8] {
        &bytemuck::cast_slice(&self.0[1 + self.bits().len()..])[..self.field(1)]
    }

    pub(crate) fn texts(self) -> impl Iterator<Item = &'a str> {
        texts_in(self.text_bytes()).map(|text| str::from_utf8(text).expect("it was a `str`"))
    }

    #[inline(always)]
    pub(crate) fn copy_to(self, writer: &mut BitWriter) {
        let (mut left, mut words) = (self.len_bits() as u32, self.0.iter().skip(1));
        while let Some(&word) = words.next().filter(|_| left > 0) {
            writer.put(word, left.min(64));
            left = left.saturating_sub(64);
        }
    }

    #[inline(always)]
    fn field(self, place: u32) -> usize {
        usize::from((self.0[0] >> (16 * place)) as u16)
    }
}

#[inline(always)]
fn head(fields: [usize; 4]) -> u64 {
    fields
        .iter()
        .rev()
        .fold(0, |head, &field| head << 16 | field as u64)
}

#[inline(always)]
pub(super) fn texts_in(mut bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let len = *bytes.split_off_first()?;
        bytes.split_off(..usize::from(len))
    })
}
