//! Bits that were written once, to be copied into any number of packets.
//!
//! ```text
//! head    | 63 ... words ... 32 | has extras | is a handle | 29 ... bits ... 0 |
//! blob    | head | the bits | any extras |
//! extras  | 63 ... cuts ... 32 | 31 ... bytes of texts ... 0 | the interned texts, each after its length | the cuts |
//! handle  | head | the number of something large, which lies elsewhere |
//! ```

use super::BitWriter;

const HAS_EXTRAS: u64 = 1 << 31;
const IS_HANDLE: u64 = 1 << 30;
/// The most bits that a text takes beyond its bytes and its length.
const TEXT_OVERHEAD_BITS: usize = 16;
/// A list that is no longer is sent whole, so its cuts are not kept.
const MAX_WHOLE_LIST_BITS: usize = 8 * 64;

#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Blob<'a>(pub(crate) &'a [u64]);

impl<'a> Blob<'a> {
    pub(crate) const EMPTY: Self = Self(&[head(0, 1)]);

    /// Moves what was written to the end of `words`, unless it is long and over the limit. The error is its size.
    #[inline(always)]
    pub(crate) fn append(
        writer: &mut BitWriter,
        words: &mut Vec<u64>,
        limit_bytes: usize,
    ) -> Result<(), usize> {
        match writer.plain_words() {
            // Most are a word, which is not worth a call to `memcpy`.
            Some(&[word]) => words.extend_from_slice(&[head(writer.len_bits(), 2), word]),
            Some(bits) => {
                words.push(head(writer.len_bits(), 1 + bits.len()));
                bits.iter().for_each(|&word| words.push(word));
            }
            None => return Self::append_unusual(writer, words, limit_bytes),
        }
        writer.truncate(0);
        Ok(())
    }

    /// The same, for what is known to fit in a record.
    #[inline(always)]
    pub(crate) fn append_record(writer: &mut BitWriter, words: &mut Vec<u64>) {
        let _ = Self::append(writer, words, usize::MAX);
    }

    #[inline(never)]
    fn append_unusual(
        writer: &mut BitWriter,
        words: &mut Vec<u64>,
        limit_bytes: usize,
    ) -> Result<(), usize> {
        let (start, cost_bits) = (words.len(), cost_bits(writer.len_bits(), &writer.texts));
        if cost_bits.div_ceil(8) > limit_bytes {
            writer.clear();
            return Err(cost_bits.div_ceil(8));
        }
        if cost_bits <= MAX_WHOLE_LIST_BITS {
            writer.cuts.clear();
        }
        words.push(0);
        words.extend(writer.words());
        let has_extras = writer.texts.len() + writer.cuts.len() > 0;
        if has_extras {
            words.push((writer.cuts.len() as u64) << 32 | writer.texts.len() as u64);
            append_padded(&writer.texts, words);
            append_padded(bytemuck::cast_slice(&writer.cuts), words);
        }
        words[start] =
            head(writer.len_bits(), words.len() - start) | (u64::from(has_extras) * HAS_EXTRAS);
        writer.clear();
        Ok(())
    }

    #[inline(always)]
    pub(crate) fn append_bytes(bytes: &[u8], words: &mut Vec<u64>) {
        let (whole, rest) = bytes.as_chunks();
        words.push(head(8 * bytes.len(), 1 + bytes.len().div_ceil(8)));
        words.extend(whole.iter().map(|&word| u64::from_le_bytes(word)));
        if !rest.is_empty() {
            words.push((rest.iter()).rfold(0, |word, &byte| word << 8 | u64::from(byte)));
        }
    }

    pub(crate) fn handle_for(number: u64) -> [u64; 2] {
        [head(0, 2) | IS_HANDLE, number]
    }

    #[inline(always)]
    pub(crate) fn as_handle(self) -> Option<u64> {
        (self.0[0] & IS_HANDLE != 0).then(|| self.0[1])
    }

    /// The blob at the start of `words`.
    #[inline(always)]
    pub(crate) fn first_in(words: &'a [u64]) -> Self {
        Self(&words[..(words[0] >> 32) as usize])
    }

    /// Each of the blobs that lie one after another.
    #[inline(always)]
    pub(crate) fn all_in(mut words: &'a [u64]) -> impl Iterator<Item = Self> + Clone {
        std::iter::from_fn(move || words.split_off(..(words.first()? >> 32) as usize).map(Self))
    }

    #[inline(always)]
    pub(crate) fn len_bits(self) -> usize {
        (self.0[0] & (IS_HANDLE - 1)) as usize
    }

    /// Whether it is so many bits, and nothing else.
    #[inline(always)]
    pub(crate) fn is_just(self, len_bits: usize) -> bool {
        self.0[0] as u32 as usize == len_bits
    }

    /// The most that it takes in a packet, with its texts.
    #[inline(always)]
    pub(crate) fn cost_bits(self) -> usize {
        match self.has_extras() {
            true => cost_bits(self.len_bits(), self.text_bytes()),
            false => self.len_bits(),
        }
    }

    #[inline(always)]
    pub(crate) fn has_extras(self) -> bool {
        self.0[0] & HAS_EXTRAS != 0
    }

    #[inline(always)]
    pub(crate) fn bits(self) -> &'a [u64] {
        &self.0[1..][..self.len_bits().div_ceil(64)]
    }

    fn extras(self) -> (&'a [u8], &'a [u32]) {
        match self.0[1 + self.bits().len()..].split_first() {
            Some((&lens, rest)) if self.has_extras() => {
                let text_bytes = lens as u32 as usize;
                let (texts, cuts) = rest.split_at(text_bytes.div_ceil(8));
                (
                    &bytemuck::cast_slice(texts)[..text_bytes],
                    &bytemuck::cast_slice(cuts)[..(lens >> 32) as usize],
                )
            }
            _ => (&[], &[]),
        }
    }

    /// Each text after its length.
    pub(crate) fn text_bytes(self) -> &'a [u8] {
        self.extras().0
    }

    pub(crate) fn texts(self) -> impl Iterator<Item = &'a str> {
        texts_in(self.text_bytes())
    }

    /// The positions between the items of its lists, if those are long.
    pub(crate) fn cuts(self) -> &'a [u32] {
        self.extras().1
    }

    #[inline(always)]
    pub(crate) fn copy_to(self, writer: &mut BitWriter) {
        let (mut left, mut words) = (self.len_bits() as u32, self.0.iter().skip(1));
        while let Some(&word) = words.next().filter(|_| left > 0) {
            writer.put(word, left.min(64));
            left = left.saturating_sub(64);
        }
    }
}

#[inline(always)]
const fn head(len_bits: usize, len_words: usize) -> u64 {
    (len_words as u64) << 32 | len_bits as u64
}

fn cost_bits(len_bits: usize, texts: &[u8]) -> usize {
    len_bits + 8 * texts.len() + TEXT_OVERHEAD_BITS * texts_in(texts).count()
}

fn append_padded(bytes: &[u8], words: &mut Vec<u64>) {
    let start = words.len();
    words.resize(start + bytes.len().div_ceil(8), 0);
    bytemuck::cast_slice_mut(&mut words[start..])[..bytes.len()].copy_from_slice(bytes);
}

#[inline(always)]
pub(super) fn texts_in(mut bytes: &[u8]) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let len = *bytes.split_off_first()?;
        let text = bytes.split_off(..usize::from(len))?;
        Some(str::from_utf8(text).expect("it was a `str`"))
    })
}
