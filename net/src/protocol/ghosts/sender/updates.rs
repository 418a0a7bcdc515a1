//! A frame's changes of public parts, each encoded once for all peers, or once for each width of deltas that one needs.

use super::Source;
use super::record::State;
use crate::protocol::bits::{BitWriter, Blob, Cursor, low_bits};
use crate::protocol::ghosts::deltas::{Odometer, Width};
use crate::protocol::ghosts::look_ahead;

const NONE: u32 = u32::MAX;

/// All of an update but its id. As two words it stays in registers, where three fields would go through the stack.
#[derive(Clone, Copy)]
pub(super) struct Encoded {
    pub(super) first_word: u64,
    /// Where any other words lie, above the length in bits.
    extent: u64,
}

impl Encoded {
    /// It has no bits until a peer's baseline is known.
    const NUMERIC: Self = Self::of_word(0, NONE);

    const fn of_word(first_word: u64, len_bits: u32) -> Self {
        let extent = len_bits as u64;
        Self { first_word, extent }
    }

    #[inline(always)]
    pub(super) fn len_bits(self) -> u32 {
        self.extent as u32
    }

    #[inline(always)]
    pub(super) fn is_numeric(self) -> bool {
        self.len_bits() == NONE
    }

    /// Of one part of one word, as most are, if that leaves room for its mask. `bits` gives the rest.
    #[inline(always)]
    fn of_one_word(
        parts: u32,
        state: State<'_>,
        bits: impl FnOnce(Blob<'_>) -> Option<(u64, u32)>,
    ) -> Option<Self> {
        let blob = state
            .blobs(parts)
            .next()
            .filter(|blob| blob.0.len() == 2 && parts & (parts - 1) == 0)?;
        let ((word, len_bits), mask_bits) = (bits(blob)?, state.class.mask_bits);
        let word = word << mask_bits | u64::from(parts) & low_bits(mask_bits);
        (len_bits + mask_bits <= 64).then_some(Self::of_word(word, len_bits + mask_bits))
    }

    #[inline(never)]
    fn of_any(
        parts: u32,
        state: State<'_>,
        width: Width,
        writer: &mut BitWriter,
        words: &mut Vec<u64>,
    ) -> Self {
        state.put_update(parts, || width, writer);
        let extent = (words.len() as u64) << 32 | writer.len_bits() as u64;
        let (&first_word, rest) = writer.last_words().split_first().unwrap_or((&0, &[]));
        rest.iter().for_each(|&word| words.push(word));
        writer.truncate(0);
        Self { first_word, extent }
    }

    /// For one of over a word.
    #[inline(always)]
    pub(super) fn copy_to(self, words: &[u64], cursor: &mut Cursor<'_>) {
        cursor.put(self.first_word, 64);
        let (mut done, mut place) = (64, (self.extent >> 32) as usize);
        while done < self.len_bits() {
            cursor.put(words[place], (self.len_bits() - done).min(64));
            done += 64;
            place += 1;
        }
    }
}

pub(super) struct Update {
    pub(super) encoded: Encoded,
    pub(super) parts: u32,
    pub(super) odometer: Odometer,
}

#[derive(Default)]
pub(crate) struct Updates {
    all: Vec<Update>,
    /// By replica, the number of its update. It means nothing for one that has none.
    numbers: Vec<u32>,
    pub(super) words: Vec<u64>,
}

impl Updates {
    pub(super) fn clear(&mut self) {
        self.all.clear();
        self.words.clear();
    }

    #[inline(always)]
    pub(super) fn lists(&self) -> (&[u32], &[Update]) {
        (&self.numbers, &self.all)
    }

    #[inline(always)]
    pub(super) fn look_ahead(&self, replica: u32) {
        look_ahead(&self.numbers, replica as usize);
    }

    /// At most once a frame for each replica.
    #[inline(always)]
    pub(super) fn add(
        &mut self,
        replica: u32,
        parts: u32,
        state: State<'_>,
        writer: &mut BitWriter,
    ) {
        let encoded = match parts & state.class.numeric {
            0 => Encoded::of_one_word(parts, state, |blob| {
                Some((blob.0[1], blob.len_bits() as u32))
            })
            .unwrap_or_else(|| {
                Encoded::of_any(parts, state, Width::WHOLE, writer, &mut self.words)
            }),
            _ => Encoded::NUMERIC,
        };
        if self.numbers.len() <= replica as usize {
            self.numbers.resize(replica as usize + 1, 0);
        }
        self.numbers[replica as usize] = self.all.len() as u32;
        look_ahead(&self.all, self.all.len() + 16);
        self.all.push(Update {
            encoded,
            parts,
            odometer: state.replica.odometer,
        });
    }
}

#[derive(Clone, Copy)]
struct Delta {
    encoded: Encoded,
    width: Option<Width>,
    /// Another of the same update.
    next: u32,
}

/// The numeric updates at the widths that one thread's connections have needed in this frame.
#[derive(Default)]
pub(super) struct Deltas {
    /// First one for each update, by its number.
    all: Vec<Delta>,
    pub(super) words: Vec<u64>,
}

impl Deltas {
    pub(super) fn clear(&mut self) {
        self.all.clear();
        self.words.clear();
    }

    #[inline(always)]
    pub(super) fn get(
        &mut self,
        (replica, number): (u32, u32),
        width: Width,
        source: &Source<'_>,
        writer: &mut BitWriter,
    ) -> Encoded {
        let mut next = number;
        while let Some(delta) = self.all.get(next as usize) {
            if delta.width == Some(width) {
                return delta.encoded;
            }
            next = delta.next;
        }
        self.add((replica, number as usize), width, source, writer)
    }

    #[inline(never)]
    fn add(
        &mut self,
        (replica, number): (u32, usize),
        width: Width,
        source: &Source<'_>,
        writer: &mut BitWriter,
    ) -> Encoded {
        let (state, parts) = (source.state_of(replica), source.updates.all[number].parts);
        let narrow = |blob: Blob<'_>| {
            state.class.numbers[parts.trailing_zeros() as usize].in_one_word(blob, width)
        };
        let encoded = Encoded::of_one_word(parts, state, narrow)
            .unwrap_or_else(|| Encoded::of_any(parts, state, width, writer, &mut self.words));
        let mut delta = Delta {
            encoded,
            width: None,
            next: NONE,
        };
        if self.all.is_empty() {
            self.all.resize(source.updates.all.len(), delta);
        }
        delta.width = Some(width);
        if self.all[number].width.is_some() {
            delta.next = self.all.len() as u32;
            self.all.push(self.all[number]);
        }
        self.all[number] = delta;
        encoded
    }
}
