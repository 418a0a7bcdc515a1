//! A set of object slots whose cost depends on its members, and hardly on how many slots there are.

use fixedbitset::{FixedBitSet, Ones};

const WORD_BITS: usize = u64::BITS as usize;

#[derive(Clone, Default)]
pub(super) struct SlotSet {
    words: Vec<u64>,
    /// The words that are not zero.
    used: FixedBitSet,
}

impl SlotSet {
    /// Makes room for the slots below `slots`.
    pub(super) fn grow(&mut self, slots: usize) {
        if self.words.len() * WORD_BITS < slots {
            self.words
                .resize(slots.div_ceil(WORD_BITS).next_power_of_two(), 0);
            self.used.grow(self.words.len());
        }
    }

    #[inline]
    pub(super) fn insert(&mut self, slot: usize) {
        self.words[slot / WORD_BITS] |= 1 << (slot % WORD_BITS);
        self.used.insert(slot / WORD_BITS);
    }

    pub(super) fn insert_all_below(&mut self, slots: usize) {
        self.grow(slots);
        (0..slots).for_each(|slot| self.insert(slot));
    }

    pub(super) fn clear(&mut self) {
        self.used.ones().for_each(|word| self.words[word] = 0);
        self.used.clear();
    }

    pub(super) fn iter(&self) -> Slots<'_> {
        Slots {
            words: &self.words,
            used: self.used.ones(),
            word: 0,
            bits_left: 0,
        }
    }
}

/// In rising order.
pub(super) struct Slots<'a> {
    words: &'a [u64],
    used: Ones<'a>,
    word: usize,
    bits_left: u64,
}

impl Iterator for Slots<'_> {
    type Item = usize;

    #[inline]
    fn next(&mut self) -> Option<usize> {
        if self.bits_left == 0 {
            self.word = self.used.next()?;
            self.bits_left = self.words[self.word];
        }
        let bit = self.bits_left.trailing_zeros() as usize;
        self.bits_left &= self.bits_left - 1;
        Some(self.word * WORD_BITS + bit)
    }
}
