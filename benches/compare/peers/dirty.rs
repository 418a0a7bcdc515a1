//! A bitset and a list, to find what changed.

use crate::cases::dirty::Tracker;

/// For one thread only, with no masks and no check for stale handles.
#[derive(Default)]
pub struct BitsetVec {
    values: Vec<u64>,
    is_listed: Vec<u64>,
    listed: Vec<u32>,
}

impl BitsetVec {
    #[inline(always)]
    pub fn change(&mut self, index: u32) -> &mut u64 {
        let (word, bit) = (&mut self.is_listed[index as usize / 64], 1 << (index % 64));
        if *word & bit == 0 {
            *word |= bit;
            self.listed.push(index);
        }
        &mut self.values[index as usize]
    }

    pub fn sum_of_changed(&mut self) -> u64 {
        self.listed.drain(..).fold(0, |sum: u64, index| {
            self.is_listed[index as usize / 64] = 0;
            sum.wrapping_add(self.values[index as usize])
        })
    }
}

impl Tracker for BitsetVec {
    type Handle = u32;

    fn create(&mut self, objects: usize) -> Vec<u32> {
        (self.values, self.is_listed) = (vec![0; objects], vec![0; objects.div_ceil(64)]);
        (0..objects as u32).collect()
    }

    fn pass(&mut self, changes: &[(u32, u64)]) -> u64 {
        for &(index, amount) in changes {
            let value = self.change(index);
            *value = value.wrapping_add(amount);
        }
        self.sum_of_changed()
    }
}
