//! The commonest case: a settled ghost has changed, and the budget is ample. Its update is copied straight into a packet.
//! If enough of 64 neighbouring ids have changed, they go as a *run*, with one bit for each id.

use std::mem::take;

use super::flight::Carried;
use super::updates::{Update, Updates};
use super::{GhostTable, Packer, Source};
use crate::protocol::bits::{Cursor, low_bits, ones};
use crate::protocol::ghosts::look_ahead;
use crate::protocol::packet::{Body, RUN_LEN, SORT_BITS, Sort};

/// About as many updates as fit in a packet.
const LOOK_AHEAD: usize = 256;

impl GhostTable {
    /// Each update is three loads away, of which each needs the one before. In a loop of their own, many overlap.
    #[inline(always)]
    fn look_ahead_at_updates(&self, updates: &Updates) {
        let (numbers, updates) = updates.lists();
        let blocks = (self.marks.iter().zip(self.replicas.chunks(RUN_LEN)))
            .filter(|(marked, _)| **marked != 0);
        for (_, replicas) in blocks.clone().take(LOOK_AHEAD / 16) {
            (0..RUN_LEN)
                .step_by(16)
                .for_each(|place| look_ahead(replicas, place));
        }
        let mut count = 0;
        for (&marked, replicas) in blocks {
            for bit in ones(marked) {
                look_ahead(updates, numbers[replicas[bit] as usize] as usize);
                count += 1;
            }
            if count >= LOOK_AHEAD {
                break;
            }
        }
        self.flight.look_ahead(count);
    }

    /// Returns whether all the marks fitted, or were left to wait.
    #[inline(never)]
    pub(super) fn write_marks(
        &mut self,
        source: Source<'_>,
        packer: &mut Packer,
        body: &mut Body<'_>,
    ) -> bool {
        if self.mark_count == 0 {
            return true;
        }
        self.look_ahead_at_updates(source.updates);
        for block in 0..self.blocks.len() {
            let (marked, settled) = (self.marks[block], self.blocks[block].settled);
            if marked == 0 {
                continue;
            }
            if marked & !settled != 0 {
                self.take_block(block, marked & !settled, source.updates);
            }
            let left = self.write_block(block, marked & settled, source, packer, body);
            self.marks[block] = left;
            if left != 0 {
                // A packet's first record may go beyond the budget, which only a waiting ghost's does.
                if body.is_empty() {
                    self.take_marks(source.updates);
                }
                self.count_marks();
                return self.mark_count == 0;
            }
        }
        self.mark_count = 0;
        true
    }

    /// Returns those of `ids` that did not fit.
    #[inline(always)]
    fn write_block(
        &mut self,
        block: usize,
        ids: u64,
        source: Source<'_>,
        packer: &mut Packer,
        body: &mut Body<'_>,
    ) -> u64 {
        let (start, id_bits, limit_bits) = (body.bits.len_bits(), body.id_bits, body.limit_bits());
        let block_bits = id_bits.saturating_sub(RUN_LEN.ilog2());
        let is_run = ids.count_ones() * id_bits > id_bits + SORT_BITS + block_bits + RUN_LEN as u32;
        if is_run {
            body.start(Sort::Run);
            body.bits.put(block as u64, block_bits);
            body.bits.put(ids, RUN_LEN as u32);
        }
        let (mask_end, first_carried) = (body.bits.len_bits(), self.flight.len());
        let left = body.bits.with_cursor(|cursor| match is_run {
            true => self.copy_updates((block, ids), 0, limit_bits, &source, packer, cursor),
            false => self.copy_updates((block, ids), id_bits, limit_bits, &source, packer, cursor),
        });
        if left == ids {
            body.bits.truncate(start);
        } else if is_run && left != 0 {
            body.bits.take_back(mask_end - RUN_LEN, left);
        }
        if source.counts_traffic {
            for carried in self.flight.carried.range(first_carried..) {
                let state = source.state_of(self.replicas[carried.ghost as usize]);
                let width = || self.flight.width_for(carried.ghost, carried.odometer);
                packer.traffic.count(state, carried.parts, width);
            }
        }
        left
    }

    /// Each after `id_bits` bits of its id.
    #[inline(always)]
    fn copy_updates(
        &mut self,
        (block, ids): (usize, u64),
        id_bits: u32,
        limit_bits: usize,
        source: &Source<'_>,
        packer: &mut Packer,
        cursor: &mut Cursor<'_>,
    ) -> u64 {
        let (replicas, (numbers, updates)) = (&self.replicas[..], source.updates.lists());
        for bit in ones(ids) {
            let ghost = (RUN_LEN * block + bit) as u32;
            let replica = replicas[ghost as usize];
            let number = numbers[replica as usize];
            let &Update {
                mut encoded,
                parts,
                odometer,
            } = &updates[number as usize];
            let is_numeric = encoded.is_numeric();
            if is_numeric {
                let width = self.flight.width_for(ghost, odometer);
                encoded = packer
                    .deltas
                    .get((replica, number), width, source, &mut packer.writer);
            }
            if cursor.len_bits + (id_bits + encoded.len_bits()) as usize > limit_bits {
                return ids & !low_bits(bit as u32);
            }
            if id_bits > 0 {
                cursor.put(ghost.into(), id_bits);
            }
            match (encoded.len_bits(), is_numeric) {
                (len_bits @ ..=64, _) => cursor.put(encoded.first_word, len_bits),
                (_, true) => encoded.copy_to(&packer.deltas.words, cursor),
                (_, false) => encoded.copy_to(&source.updates.words, cursor),
            }
            self.flight.carried.push_back(Carried {
                ghost,
                parts,
                odometer,
            });
        }
        0
    }

    /// Call it when a frame has set its marks.
    #[inline]
    pub(super) fn count_marks(&mut self) {
        if self.mark_count > 0 {
            self.mark_count = self.marks.iter().map(|marked| marked.count_ones()).sum();
        }
    }

    /// Makes the marked ghosts wait.
    #[inline]
    pub(super) fn take_marks(&mut self, updates: &Updates) {
        if take(&mut self.mark_count) == 0 {
            return;
        }
        for block in 0..self.blocks.len() {
            let marked = take(&mut self.marks[block]);
            self.take_block(block, marked, updates);
        }
    }

    #[inline(always)]
    fn take_block(&mut self, block: usize, mut ids: u64, updates: &Updates) {
        if self.caught_up_in == self.frame {
            let has_caught_up =
                |&bit: &usize| self.ghosts[RUN_LEN * block + bit].caught_up_in == self.frame;
            ids = ones(ids)
                .filter(has_caught_up)
                .fold(ids, |ids, bit| ids ^ 1 << bit);
        }
        let (numbers, updates) = updates.lists();
        for id in ones(ids).map(|bit| RUN_LEN * block + bit) {
            self.lacking[id] |= updates[numbers[self.replicas[id] as usize] as usize].parts;
        }
        self.make_wait(block, ids);
    }
}
