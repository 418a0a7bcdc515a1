//! One connection's ghosts, on the sender's side.
//!
//! A change first sets a bit, its ghost's *mark*. If its ghost is *settled* and the budget ample, it goes straight into a
//! packet, which touches little else of the table. Otherwise the ghost *waits* with the parts that the peer lacks.
//!
//! Until a creation is delivered, each change goes as a whole creation again, so a new ghost does not
//! stand still for a round trip. An id is free only once its removal is delivered.
//!
//! While numbered records of a ghost are on their way, it is *held*. Its changes are then gated by the last of
//! those: the peer drops a change that overtakes it, and gets that change again when the hold ends.

use std::mem::{replace, take};
use std::time::Duration;

use super::flight::Flight;
use super::shipping::Shipments;
use super::updates::Updates;
use super::urgency::{Queue, Spot};
use crate::protocol::bits::{bits_for, ones};
use crate::protocol::ghosts::deltas::Odometer;
use crate::protocol::ghosts::{Class, look_ahead};
use crate::protocol::packet::{MAX_ID_BITS, RUN_LEN};
use crate::protocol::rpc::{GhostHolds, PartOf};

/// The id of all ones is no ghost's.
pub(crate) const MAX_GHOSTS: u32 = (1 << MAX_ID_BITS) - 1;
pub(super) const ALL_PARTS: u32 = u32::MAX;

/// What a peer may see of an object.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) struct Access {
    pub(crate) is_owned: bool,
    pub(crate) parts: u32,
}

/// A bit for each of 64 neighbouring ids. No ghost is more than one of settled, waiting and resting.
#[derive(Clone, Copy, Default)]
pub(super) struct Block {
    /// It lacks nothing, is in scope, confirmed and not held, and sees all public parts. Not all such are known to be.
    pub(super) settled: u64,
    /// It is in the queue, and may have something to send.
    pub(super) waiting: u64,
    /// It is far off, and its changes gather for a while.
    pub(super) resting: u64,
}

#[inline(always)]
pub(super) fn bit_of(id: u32) -> u64 {
    1 << (id as usize % RUN_LEN)
}

#[derive(Clone, Copy, Default)]
pub(super) struct GhostState {
    pub(super) access: Access,
    /// Those of its parts that an update can have.
    pub(super) updated: u32,
    /// The frame whose mark went with a numbered record.
    pub(super) caught_up_in: u32,
    pub(super) spot: Spot,
    /// Counts the times that it had to be sent whole again, so that an older creation proves nothing.
    pub(super) epoch: u16,
    pub(super) sees_all_public_parts: bool,
    pub(super) is_used: bool,
    pub(super) is_in_scope: bool,
    pub(super) is_confirmed: bool,
    pub(super) is_held: bool,
    /// A `ScopeChange` of it waits to be applied.
    pub(super) is_scope_changing: bool,
    /// The peer may have it, and no removal is queued.
    pub(super) was_sent: bool,
}

impl GhostState {
    pub(super) fn set_access(&mut self, access: Access, class: &Class) {
        self.access = access;
        self.updated = access.parts & class.updated;
        self.sees_all_public_parts = class.public & !access.parts == 0;
    }

    #[inline(always)]
    pub(super) fn is_usual(&self) -> bool {
        self.is_in_scope & self.is_confirmed & !self.is_held
    }
}

/// The numbered records of one ghost that the peer is not known to have acted on.
#[derive(Clone, Copy, Default)]
pub(super) struct Hold {
    pub(super) records: u32,
    pub(super) unsent: u32,
    /// The number of the last.
    pub(super) gate: u16,
    /// The parts that were sent since the last record.
    pub(super) gated_parts: u32,
}

/// What each frame touches of all tables comes first.
#[derive(Default)]
#[repr(C, align(64))]
pub(crate) struct GhostTable {
    /// A bit for each id: the newest frame has an update for it.
    pub(super) marks: Vec<u64>,
    /// While a frame sets them, only whether there are any.
    pub(super) mark_count: u32,
    /// Counts the frames, and is never zero.
    pub(super) frame: u32,
    /// The last frame in which any ghost caught up.
    pub(super) caught_up_in: u32,
    /// How many ghosts wait.
    pub(super) waiting: u32,
    pub(super) blocks: Vec<Block>,
    /// The next four are by id.
    pub(super) replicas: Vec<u32>,
    /// The parts that the peer lacks, and no packet in flight has.
    pub(super) lacking: Vec<u32>,
    pub(super) ghosts: Vec<GhostState>,
    pub(super) holds: Vec<Hold>,
    pub(super) free_ids: Vec<u32>,
    /// What the peer accepts.
    max_ghosts: u32,
    pub(super) flight: Flight,
    pub(super) queue: Queue,
    pub(super) shipments: Shipments,
}

impl GhostTable {
    pub(super) fn new(max_ghosts: u32, has_deltas: bool) -> Self {
        Self {
            max_ghosts: max_ghosts.min(MAX_GHOSTS),
            frame: 1,
            flight: Flight::new(has_deltas),
            ..Self::default()
        }
    }

    pub(crate) fn len(&self) -> usize {
        self.ghosts.len() - self.free_ids.len()
    }

    pub(crate) fn max_ghosts(&self) -> u32 {
        self.max_ghosts
    }

    /// How many may have something to send now. Some may count twice.
    #[inline]
    pub(crate) fn pending(&self) -> usize {
        (self.waiting + self.mark_count) as usize
    }

    /// When it may have something to send.
    #[inline]
    pub(crate) fn due(&self) -> Duration {
        match self.pending() {
            0 => self.queue.end_of_rest(),
            _ => Duration::ZERO,
        }
    }

    /// Starts loading what packing will read first.
    #[inline]
    pub(crate) fn look_ahead(&self) {
        (0..self.blocks.len().min(16))
            .step_by(2)
            .for_each(|block| look_ahead(&self.blocks, block));
        (0..self.replicas.len().min(1024))
            .step_by(16)
            .for_each(|id| look_ahead(&self.replicas, id));
    }

    pub(crate) fn id_bits(&self) -> u32 {
        bits_for(self.ghosts.len() as u64)
    }

    /// How many ghosts the packets without a verdict have carried.
    pub(crate) fn in_flight(&self) -> usize {
        self.flight.len()
    }

    pub(crate) fn is_in_scope(&self, id: u32) -> bool {
        self.ghosts[id as usize].is_in_scope
    }

    pub(super) fn watched(&self) -> impl Iterator<Item = u32> {
        let all = self.ghosts.iter().zip(&self.replicas);
        all.filter_map(|(ghost, &replica)| ghost.is_used.then_some(replica))
    }

    #[inline(always)]
    pub(super) fn block_of(&mut self, id: u32) -> &mut Block {
        &mut self.blocks[id as usize / RUN_LEN]
    }

    /// `None` at the limit.
    pub(super) fn add(
        &mut self,
        replica: u32,
        access: Access,
        class: &Class,
        odometer: Odometer,
    ) -> Option<u32> {
        if self.len() == self.max_ghosts as usize {
            return None;
        }
        let id = self.free_ids.pop().unwrap_or_else(|| {
            self.ghosts.push(GhostState::default());
            self.holds.push(Hold::default());
            self.replicas.push(replica);
            (self.blocks).resize(self.ghosts.len().div_ceil(RUN_LEN), Block::default());
            self.marks.resize(self.blocks.len(), 0);
            self.lacking.push(0);
            self.ghosts.len() as u32 - 1
        });
        let ghost = &mut self.ghosts[id as usize];
        *ghost = GhostState {
            spot: ghost.spot,
            is_used: true,
            is_in_scope: true,
            ..GhostState::default()
        };
        ghost.set_access(access, class);
        self.replicas[id as usize] = replica;
        self.flight.begin(id, odometer);
        self.mark_whole(id);
        Some(id)
    }

    #[inline]
    pub(super) fn begin_frame(&mut self, updates: &Updates) {
        self.take_marks(updates);
        self.frame = self.frame.wrapping_add(1).max(1);
    }

    #[inline(always)]
    pub(super) fn set_mark(&mut self, id: u32) {
        self.marks[id as usize / RUN_LEN] |= bit_of(id);
        self.mark_count = 1;
    }

    /// Adds to what it lacks, and makes it wait.
    #[inline]
    pub(super) fn mark(&mut self, id: u32, parts: u32) {
        self.lacking[id as usize] |= parts;
        self.make_wait(id as usize / RUN_LEN, bit_of(id));
    }

    #[inline(always)]
    pub(super) fn make_wait(&mut self, block: usize, ids: u64) {
        let bits = &mut self.blocks[block];
        let new = ids & !(bits.waiting | bits.resting);
        bits.settled &= !new;
        bits.waiting |= new;
        for bit in ones(new) {
            self.waiting += 1;
            self.queue.unweighed.push((RUN_LEN * block + bit) as u32);
        }
    }

    #[inline(always)]
    pub(super) fn settle_if_idle(&mut self, id: u32) {
        let ghost = &self.ghosts[id as usize];
        if ghost.is_usual()
            & ghost.sees_all_public_parts
            & (self.lacking[id as usize] & ghost.updated == 0)
        {
            let block = self.block_of(id);
            block.settled |= bit_of(id) & !(block.waiting | block.resting);
        }
    }

    pub(super) fn mark_if_seen(&mut self, id: u32, parts: u32) {
        if parts & self.ghosts[id as usize].updated != 0 {
            self.mark(id, parts);
        }
    }

    fn mark_whole(&mut self, id: u32) {
        self.reweigh(id);
        self.block_of(id).resting &= !bit_of(id);
        self.mark(id, ALL_PARTS);
    }

    /// Has it sent whole again, for another access or class.
    pub(super) fn renew(&mut self, id: u32) {
        let ghost = &mut self.ghosts[id as usize];
        ghost.is_confirmed = false;
        ghost.epoch = ghost.epoch.wrapping_add(1);
        self.mark_whole(id);
    }

    /// The parts that the peer may lack, which the caller now sends reliably. `marked` are those of this frame.
    pub(super) fn take_lacking(&mut self, id: u32, marked: u32) -> u32 {
        let is_first =
            replace(&mut self.ghosts[id as usize].caught_up_in, self.frame) != self.frame;
        self.caught_up_in = self.frame;
        take(&mut self.lacking[id as usize])
            | take(&mut self.holds[id as usize].gated_parts)
            | self.flight.take_parts(id)
            | if is_first { marked } else { 0 }
    }

    /// Returns its replica, if it is out of scope and the peer is known to be without it.
    pub(super) fn free_if_removed(&mut self, id: u32) -> Option<u32> {
        let ghost = &mut self.ghosts[id as usize];
        if ghost.is_in_scope || ghost.is_held {
            return None;
        }
        ghost.is_used = false;
        self.free_ids.push(id);
        self.marks[id as usize / RUN_LEN] &= !bit_of(id);
        Some(self.replicas[id as usize])
    }

    pub(super) fn let_go(&mut self, id: u32, was_late: bool) {
        let (hold, ghost) = (&mut self.holds[id as usize], &mut self.ghosts[id as usize]);
        hold.records -= 1;
        ghost.is_held = hold.records > 0;
        if !ghost.is_held {
            let parts = take(&mut hold.gated_parts);
            // No verdict confirms a gated creation.
            if parts != 0 && (was_late || !ghost.is_confirmed) {
                self.mark(id, parts);
            }
            self.settle_if_idle(id);
        }
    }

    pub(crate) fn confirm(&mut self, id: u32, epoch: u16) {
        let ghost = &mut self.ghosts[id as usize];
        ghost.is_confirmed |= ghost.epoch == epoch;
        self.settle_if_idle(id);
    }
}

impl GhostHolds for GhostTable {
    fn hold(&mut self, id: u32, order: u16) {
        let hold = &mut self.holds[id as usize];
        hold.records += 1;
        hold.unsent += 1;
        hold.gate = order;
        self.ghosts[id as usize].is_held = true;
        self.block_of(id).settled &= !bit_of(id);
    }

    fn note_begun(&mut self, id: u32) {
        let hold = &mut self.holds[id as usize];
        hold.unsent -= 1;
        if hold.unsent == 0 && self.lacking[id as usize] != 0 {
            self.mark(id, 0);
        }
    }

    fn note_edited(&mut self, part: PartOf) {
        self.shipments.note_edited(part);
        self.mark(part.ghost, 1 << part.part);
    }
}
