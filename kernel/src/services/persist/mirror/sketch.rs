//! A few numbers for a step's changes, from which a replay finds objects that it has changed otherwise.
//!
//! A *cell* has two sums over some slots, modulo a prime: of the changes to their digests, and of those times the slot's number.
//! If two runs differ in just one slot of a cell, the quotient of the sums' differences is that slot's number.
//!
//! A *table* puts half of the slots in its first cell, a quarter in its second, and so on. So however many differ, some
//! cell is likely to have just one of them, and a step with `n` changes fills only about `log₂ n` cells. One table always
//! finds a slot that differs alone, and at worst misses two with a chance of a third. There are three.

use std::array;

use serde::{Deserialize, Serialize};

use crate::base::codec::Digest;

const PRIME: u64 = (1 << 32) - 5;
const TABLES: usize = 3;
const CELLS_PER_TABLE: usize = u64::BITS as usize / TABLES;
const CELLS: usize = TABLES * CELLS_PER_TABLE;

#[inline]
fn cells_of(index: u32) -> [usize; TABLES] {
    let bits = Digest::new(Digest::new(index.into()).finish()).finish();
    array::from_fn(|table| {
        let first = table * CELLS_PER_TABLE;
        first + (bits >> first | 1 << (CELLS_PER_TABLE - 1)).trailing_zeros() as usize
    })
}

/// Its sums are reduced only when it is taken.
pub(crate) struct Sketch([[u128; 2]; CELLS]);

impl Default for Sketch {
    fn default() -> Self {
        Self([[0; 2]; CELLS])
    }
}

impl Sketch {
    #[inline]
    pub(super) fn add(&mut self, index: usize, digest_before: u64, digest_after: u64) {
        let change = u128::from((digest_after >> 32) + 2 * PRIME - (digest_before >> 32));
        let weighted = change * (index as u128 + 1);
        for cell in cells_of(index as u32) {
            self.0[cell][0] += change;
            self.0[cell][1] += weighted;
        }
    }

    /// Starts anew. Only sketches with the same `sections_key` can be compared.
    pub(super) fn take(&mut self, sections_key: u64) -> StoredSketch {
        let reduced = |sum: u128| ((sum % u128::from(PRIME)) as u32).to_le_bytes();
        let cells = (0..).zip(std::mem::take(self).0);
        let cells = cells.map(|(cell, sums)| (cell, sums.map(reduced)));
        StoredSketch {
            sections_key: (sections_key as u32).to_le_bytes(),
            cells: cells.filter(|(_, sums)| *sums != [[0; 4]; 2]).collect(),
        }
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct StoredSketch {
    sections_key: [u8; 4],
    /// Those that are not zero, by their numbers.
    cells: Vec<(u8, [[u8; 4]; 2])>,
}

impl StoredSketch {
    fn sums_of(&self, cell: usize) -> [u64; 2] {
        let found = (self.cells.iter()).find(|(number, _)| usize::from(*number) == cell);
        found.map_or([0; 2], |(_, sums)| {
            sums.map(|sum| u64::from(u32::from_le_bytes(sum)) % PRIME)
        })
    }

    /// In order. A cell in which several differ gives a random number, which the caller will find to be no slot in use.
    pub(super) fn slots_that_differ(&self, other: &Self) -> Vec<u32> {
        let lone_slot = |cell| {
            let (one, other) = (self.sums_of(cell), other.sums_of(cell));
            let [change, weighted] = [0, 1].map(|sum| (one[sum] + PRIME - other[sum]) % PRIME);
            let index = (weighted * inverse(change) % PRIME).checked_sub(1)? as u32;
            cells_of(index).contains(&cell).then_some(index)
        };
        let comparable = (0..CELLS).filter(|_| self.sections_key == other.sections_key);
        let mut slots = Vec::from_iter(comparable.filter_map(lone_slot));
        slots.sort_unstable();
        slots.dedup();
        slots
    }
}

/// By Fermat's little theorem. Zero gives zero.
fn inverse(number: u64) -> u64 {
    (0..u32::BITS).rev().fold(1, |power, bit| {
        let factor = if (PRIME - 2) >> bit & 1 == 1 {
            number
        } else {
            1
        };
        power * power % PRIME * factor % PRIME
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::rng::Rng;

    /// In how many of 1,000 steps with 300 changes each, of which some differ, a slot is found.
    fn found_among(differing: usize) -> usize {
        const SLOTS: u32 = 10_000;
        let mut rng = Rng::new(differing as u64);
        let is_found = |_: &usize| {
            let [mut one, mut other] = [Sketch::default(), Sketch::default()];
            let slots = Vec::from_iter((0..300).map(|_| rng.below(SLOTS)));
            for (nth, &slot) in slots.iter().enumerate() {
                let [before, after, wrong] = array::from_fn(|_| rng.next_u64());
                one.add(slot as usize, before, after);
                let others = if nth < differing { wrong } else { after };
                other.add(slot as usize, before, others);
            }
            let mut found = one.take(0).slots_that_differ(&other.take(0));
            found.retain(|&slot| slot < SLOTS);
            assert!(found.iter().all(|slot| slots[..differing].contains(slot)));
            !found.is_empty()
        };
        (0..1000).filter(is_found).count()
    }

    #[test]
    fn a_slot_that_differs_alone_is_always_found_and_one_of_several_nearly_always() {
        assert_eq!((found_among(0), found_among(1)), (0, 1000));
        for differing in [2, 3, 20, 300] {
            assert!(found_among(differing) >= 950, "{differing}");
        }
    }
}
