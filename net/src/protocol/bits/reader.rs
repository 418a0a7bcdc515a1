//! Reading bits that nobody vouches for.

use std::borrow::Cow;
use std::collections::VecDeque;
use std::fmt;
use std::sync::Arc;

use smallvec::SmallVec;
use tickwright::ObjectId;

use super::low_bits;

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
    pub(crate) fn new(
        words: &'a [u64],
        bits: std::ops::Range<usize>,
        extras: &'a mut Extras,
    ) -> Self {
        Self {
            words,
            position: bits.start,
            end: bits.end,
            extras,
        }
    }

    /// Reads up to 64 bits.
    #[inline]
    pub fn read_bits(&mut self, bits: u32) -> Result<u64, Malformed> {
        let (bits, word, shift) = (bits.min(64), self.position / 64, self.position % 64);
        self.check_room(bits as usize)?;
        self.position += bits as usize;
        let [low, high] = [word, word + 1].map(|word| self.words.get(word).copied().unwrap_or(0));
        Ok((low >> shift | high << 1 << (63 - shift)) & low_bits(bits))
    }

    /// Reads one bit.
    #[inline]
    pub fn read_bool(&mut self) -> Result<bool, Malformed> {
        Ok(self.read_bits(1)? == 1)
    }

    /// Reads a number of variable length, which must fit in a `T`.
    #[inline]
    pub fn read_varint<T: TryFrom<u64>>(&mut self) -> Result<T, Malformed> {
        let mut value = 0_u128;
        for shift in (0..64).step_by(5) {
            let group = self.read_bits(6)?;
            value |= u128::from(group & 31) << shift;
            if group < 32 {
                match u64::try_from(value)
                    .ok()
                    .and_then(|value| value.try_into().ok())
                {
                    Some(value) => return Ok(value),
                    None => break,
                }
            }
        }
        Err(Malformed::new("a number is too large"))
    }

    /// Reads a length, and then that many bytes.
    pub fn read_bytes(&mut self) -> Result<Vec<u8>, Malformed> {
        let (len_bytes, mut bytes) = (self.read_varint::<u16>()?, Vec::new());
        self.take_bytes(len_bytes.into(), &mut bytes)
            .map(|()| bytes)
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

    /// Replaces `bytes`.
    pub(crate) fn take_bytes(
        &mut self,
        len_bytes: usize,
        bytes: &mut Vec<u8>,
    ) -> Result<(), Malformed> {
        self.check_room(len_bytes * 8)?;
        bytes.clear();
        while bytes.len() < len_bytes {
            let some = (len_bytes - bytes.len()).min(8);
            bytes.extend_from_slice(&self.read_bits(some as u32 * 8)?.to_le_bytes()[..some]);
        }
        Ok(())
    }

    /// Replaces `words`.
    pub(crate) fn take_words(
        &mut self,
        len_bits: usize,
        words: &mut Vec<u64>,
    ) -> Result<(), Malformed> {
        self.check_room(len_bits)?;
        words.clear();
        for taken in (0..len_bits).step_by(64) {
            words.push(self.read_bits((len_bits - taken).min(64) as u32)?);
        }
        Ok(())
    }

    pub(crate) fn position(&self) -> usize {
        self.position
    }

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

impl fmt::Debug for BitReader<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "BitReader({} bits left)", self.bits_left())
    }
}
