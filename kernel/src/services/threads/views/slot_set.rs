//! A set of object slots whose cost depends on its members, and hardly on how many slots there are.

use fixedbitset::{FixedBitSet, Ones};

const WORD_BITS: usize = u64::BITS as usize;

/// One or more slots that share a word.
#[derive(Clone, Copy)]
pub(super) struct Group {
    word: usize,
    bits: u64,
}

/// Joins neighbours, which a worker's results mostly are, so that each set takes them in one store.
#[inline]
pub(super) fn gather(slots: impl Iterator<Item = usize>, mut each: impl FnMut(Group)) {
    let mut group = Group { word: 0, bits: 0 };
    for slot in slots {
        let word = slot / WORD_BITS;
        if word != group.word && group.bits != 0 {
            each(group);
            group.bits = 0;
        }
        group.word = word;
        group.bits |= 1 << (slot % WORD_BITS);
    }
    if group.bits != 0 {
        each(group);
    }
}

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
    pub(super) fn insert(&mut self, Group { word, bits }: Group) {
        self.words[word] |= bits;
        self.used.insert(word);
    }

    pub(super) fn insert_all_below(&mut self, slots: usize) {
        self.grow(slots);
        gather(0..slots, |group| self.insert(group));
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
#[derive(Clone)]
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
