//! Reading bits that nobody vouches for.

use std::borrow::Cow;
use std::collections::VecDeque;
use std::fmt;
use std::sync::Arc;

use smallvec::SmallVec;
use tickwright::ObjectId;

use super::{low_bits, word_at};

/// What the lists of one value may take in memory. An item of one bit can be of any size there.
const MAX_UNPACKED_BYTES: usize = 32 << 20;

/// What is wrong with something that a peer sent. It costs the peer its connection.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Malformed(Box<Cow<'static, str>>);

impl Malformed {
    /// With its cause, such as "a colour is out of range".
    #[cold]
    pub fn new(cause: impl Into<Cow<'static, str>>) -> Self {
        Self(Box::new(cause.into()))
    }

    #[cold]
    pub(crate) fn within(self, name: &str) -> Self {
        Self::new(format!("in {name}, {self}"))
    }
}

/// What goes with the bits of a record.
#[derive(Default)]
pub(crate) struct Extras {
    /// The interned texts that the reader has yet to read.
    pub(crate) texts: VecDeque<Arc<str>>,
    /// The object ids that the reader has read.
    pub(crate) references: SmallVec<[ObjectId; 8]>,
}

/// Reads what a [`BitWriter`](crate::BitWriter) wrote. Each method fails if the bits end too soon.
pub struct BitReader<'a> {
    words: &'a [u64],
    position: usize,
    end: usize,
    pub(crate) unpacked_bytes: usize,
    pub(crate) extras: &'a mut Extras,
}

/// Replaces `words`.
pub(crate) fn words_from_bytes(bytes: &[u8], words: &mut Vec<u64>) {
    words.clear();
    words.resize(bytes.len().div_ceil(8), 0);
    bytemuck::cast_slice_mut(words)[..bytes.len()].copy_from_slice(bytes);
    words
        .iter_mut()
        .for_each(|word| *word = u64::from_le(*word));
}

impl<'a> BitReader<'a> {
    #[inline(always)]
    pub(crate) fn new(
        words: &'a [u64],
        bits: std::ops::Range<usize>,
        extras: &'a mut Extras,
    ) -> Self {
        Self {
            words,
            position: bits.start,
            end: bits.end,
            unpacked_bytes: 0,
            extras,
        }
    }

    /// Reads up to 64 bits.
    #[inline(always)]
    pub fn read_bits(&mut self, bits: u32) -> Result<u64, Malformed> {
        let (bits, word) = (bits.min(64), self.peek());
        self.skip(bits as usize)?;
        Ok(word & low_bits(bits))
    }

    /// The next 64 bits. Those beyond the end are anything.
    #[inline(always)]
    pub(crate) fn peek(&self) -> u64 {
        word_at(self.words, self.position)
    }

    #[inline(always)]
    pub(crate) fn skip(&mut self, bits: usize) -> Result<(), Malformed> {
        self.check_room(bits)?;
        self.position += bits;
        Ok(())
    }

    /// Skips so many bits, and returns a reader of those.
    #[inline(always)]
    pub(crate) fn split_off(&mut self, bits: usize) -> Result<BitReader<'_>, Malformed> {
        let start = self.position;
        self.skip(bits)?;
        Ok(BitReader::new(
            self.words,
            start..self.position,
            self.extras,
        ))
    }

    /// All that it reads from, also before its position.
    #[inline(always)]
    pub(crate) fn words(&self) -> &'a [u64] {
        self.words
    }

    /// What has been unpacked so far no longer counts against what follows.
    #[inline(always)]
    pub(crate) fn for_next_value(&mut self) -> &mut Self {
        self.unpacked_bytes = 0;
        self
    }

    /// Counts one more of these toward the memory that a value may take.
    #[inline]
    pub(super) fn allow_for<T>(&mut self) -> Result<(), Malformed> {
        self.unpacked_bytes += size_of::<T>();
        match self.unpacked_bytes <= MAX_UNPACKED_BYTES {
            true => Ok(()),
            false => Err(Malformed::new("its lists would take over 32 MiB of memory")),
        }
    }

    /// Reads one bit.
    #[inline]
    pub fn read_bool(&mut self) -> Result<bool, Malformed> {
        Ok(self.read_bits(1)? == 1)
    }

    /// Reads a number of variable length, which must fit in a `T`.
    #[inline(always)]
    pub fn read_varint<T: TryFrom<u64>>(&mut self) -> Result<T, Malformed> {
        let value = match self.peek() {
            word if word & 1 << 5 == 0 => self.skip(6).map(|()| word & 31),
            word if word & 1 << 11 == 0 => self.skip(12).map(|()| word & 31 | word >> 1 & 31 << 5),
            _ => self.take_long_varint(),
        };
        value?.try_into().map_err(|_| too_large())
    }

    fn take_long_varint(&mut self) -> Result<u64, Malformed> {
        let mut value = 0_u128;
        for shift in (0..64).step_by(5) {
            let group = self.read_bits(6)?;
            value |= u128::from(group & 31) << shift;
            if group < 32 {
                return value.try_into().map_err(|_| too_large());
            }
        }
        Err(too_large())
    }

    pub(crate) fn take_signed(&mut self) -> Result<i64, Malformed> {
        let zigzag: u64 = self.read_varint()?;
        Ok((zigzag >> 1) as i64 ^ -((zigzag & 1) as i64))
    }

    /// Reads a length, and then that many bytes.
    pub fn read_bytes(&mut self) -> Result<Vec<u8>, Malformed> {
        let (len_bytes, mut bytes) = (self.read_varint()?, Vec::new());
        self.take_bytes(len_bytes, &mut bytes).map(|()| bytes)
    }

    /// Reads a text from the string table, with no allocation once it is there.
    pub fn read_interned(&mut self) -> Result<Arc<str>, Malformed> {
        match self.read_bool()? {
            true => {
                (self.extras.texts.pop_front()).ok_or_else(|| Malformed::new("a text is missing"))
            }
            false => self.read_string().map(Arc::from),
        }
    }

    pub(crate) fn read_string(&mut self) -> Result<String, Malformed> {
        String::from_utf8(self.read_bytes()?).map_err(|_| Malformed::new("a text is not UTF-8"))
    }

    /// Reads a length in 8 bits, and a text of that many bytes.
    pub(crate) fn take_short_text<'b>(
        &mut self,
        bytes: &'b mut Vec<u8>,
    ) -> Result<&'b str, Malformed> {
        let len_bytes = self.read_bits(8)? as usize;
        self.take_bytes(len_bytes, bytes)?;
        str::from_utf8(bytes).map_err(|_| Malformed::new("a text is not UTF-8"))
    }

    /// Replaces `bytes`.
    #[inline]
    pub(crate) fn take_bytes(
        &mut self,
        len_bytes: usize,
        bytes: &mut Vec<u8>,
    ) -> Result<(), Malformed> {
        let start = self.position;
        self.skip(len_bytes.saturating_mul(8))?;
        bytes.clear();
        bytes.reserve(len_bytes.next_multiple_of(8));
        for position in (start..self.position).step_by(64) {
            bytes.extend_from_slice(&word_at(self.words, position).to_le_bytes());
        }
        bytes.truncate(len_bytes);
        Ok(())
    }

    /// Fills `words` with the next bits, and zeros after `len_bits`.
    pub(crate) fn take_words(
        &mut self,
        len_bits: usize,
        words: &mut [u64],
    ) -> Result<(), Malformed> {
        for (taken, word) in (0..len_bits).step_by(64).zip(words) {
            *word = self.read_bits((len_bits - taken).min(64) as u32)?;
        }
        Ok(())
    }

    #[inline(always)]
    pub(crate) fn position(&self) -> usize {
        self.position
    }

    #[inline(always)]
    pub(crate) fn bits_left(&self) -> usize {
        self.end - self.position
    }

    #[inline]
    fn check_room(&self, bits: usize) -> Result<(), Malformed> {
        match bits <= self.bits_left() {
            true => Ok(()),
            false => Err(Malformed::new("the bits end too soon")),
        }
    }
}

#[cold]
fn too_large() -> Malformed {
    Malformed::new("a number is too large")
}

impl fmt::Debug for BitReader<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "BitReader({} bits left)", self.bits_left())
    }
}
