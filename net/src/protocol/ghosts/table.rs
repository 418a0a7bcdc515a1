//! One connection's ghosts, on the sender's side, and what the verdicts on its packets do to them.
//!
//! ```text
//! order  | pending: may have something to send | idle | free |
//! ```
//!
//! A change first joins a list of *marks*. If the ghost is idle and a packet has room before the next frame, the
//! change goes straight into that and the ghost stays idle, which touches five bytes of the table. Otherwise the
//! ghost becomes pending.
//!
//! Until a creation is delivered, each change goes as a whole creation again, so a new ghost does not
//! stand still for a round trip. An id is free only once its removal is delivered.
//!
//! While numbered records of a ghost are on their way, it is *held*. Its changes are then gated by the last of
//! those: the peer drops a change that overtakes it, and gets that change again when the hold ends.

use std::collections::VecDeque;
use std::mem::{replace, take};

use crate::protocol::bits::bits_for;
use crate::protocol::packet::MAX_ID_BITS;
use crate::protocol::rpc::GhostHolds;

/// The id of all ones is no ghost's.
pub(crate) const MAX_GHOSTS: u32 = (1 << MAX_ID_BITS) - 1;
pub(super) const ALL_PARTS: u32 = u32::MAX;

#[derive(Clone, Copy, Default)]
pub(super) struct GhostState {
    pub(super) replica: u32,
    /// The parts that the peer lacks, and no packet in flight has.
    pub(super) dirty: u32,
    /// In `order`.
    pub(super) place: u32,
    pub(super) urgency: f32,
    /// The frame whose mark went with a numbered record.
    caught_up_in: u32,
    /// Counts the times that it had to be sent whole again, so that an older creation proves nothing.
    pub(super) epoch: u16,
    pub(super) is_in_scope: bool,
    pub(super) is_confirmed: bool,
    pub(super) is_held: bool,
    /// A `ScopeChange` of it waits to be applied.
    pub(super) is_scope_changing: bool,
    pub(super) is_owned: bool,
    /// The peer may have it, and no removal is queued.
    pub(super) was_sent: bool,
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

/// What a packet in flight has of one ghost.
#[derive(Clone, Copy)]
pub(super) struct Carried {
    pub(super) ghost: u32,
    pub(super) parts: u32,
    /// The serial of the one before, for that ghost.
    pub(super) previous: u32,
}

/// A change of the newest frame.
#[derive(Clone, Copy)]
pub(super) struct Mark {
    pub(super) ghost: u32,
    pub(super) parts: u32,
    /// Where its blob starts among the frame's updates.
    pub(super) update: u32,
}

#[derive(Default)]
pub(crate) struct GhostTable {
    pub(super) marks: Vec<Mark>,
    /// By id: it is idle, in scope and confirmed. Not all such are known to be.
    pub(super) is_settled: Vec<bool>,
    /// By id, the serial of its newest `Carried`.
    pub(super) last_carried: Vec<u32>,
    /// By id.
    pub(super) ghosts: Vec<GhostState>,
    pub(super) holds: Vec<Hold>,
    /// Counts the frames, and is never zero.
    pub(super) frame: u32,
    pub(super) order: Vec<u32>,
    pub(super) pending_end: u32,
    idle_end: u32,
    /// What the peer accepts.
    pub(super) max_ghosts: u32,
    /// Oldest first. A serial counts them from the start, and wraps.
    pub(super) carried: VecDeque<Carried>,
    first_serial: u32,
}

impl GhostTable {
    pub(super) fn new(max_ghosts: u32) -> Self {
        Self {
            max_ghosts: max_ghosts.min(MAX_GHOSTS),
            frame: 1,
            ..Self::default()
        }
    }

    pub(crate) fn len(&self) -> usize {
        self.idle_end as usize
    }

    /// With the marked ones, some of which may count twice.
    pub(crate) fn pending(&self) -> usize {
        (self.pending_end as usize + self.marks.len()).min(self.len())
    }

    pub(crate) fn id_bits(&self) -> u32 {
        bits_for(self.ghosts.len() as u64)
    }

    #[inline(always)]
    pub(crate) fn next_serial(&self) -> u32 {
        self.first_serial.wrapping_add(self.carried.len() as u32)
    }

    pub(super) fn replicas(&self) -> impl Iterator<Item = u32> {
        self.order[..self.len()]
            .iter()
            .map(|&id| self.ghosts[id as usize].replica)
    }

    /// `None` at the limit.
    pub(super) fn add(&mut self, replica: u32, is_owned: bool) -> Option<u32> {
        if self.idle_end == self.max_ghosts {
            return None;
        }
        if self.len() == self.order.len() {
            self.order.push(self.idle_end);
            self.ghosts.push(GhostState::default());
            self.holds.push(Hold::default());
            self.is_settled.push(false);
            self.last_carried.push(0);
        }
        let (id, place) = (self.order[self.len()], self.idle_end);
        self.ghosts[id as usize] = GhostState {
            replica,
            place,
            is_in_scope: true,
            is_owned,
            ..GhostState::default()
        };
        self.idle_end += 1;
        self.mark(id, ALL_PARTS);
        Some(id)
    }

    pub(super) fn begin_frame(&mut self) {
        self.take_marks();
        self.frame = self.frame.wrapping_add(1).max(1);
    }

    /// Makes the marked ghosts pending.
    pub(super) fn take_marks(&mut self) {
        while let Some(Mark { ghost, parts, .. }) = self.marks.pop() {
            self.take_mark(ghost, parts);
        }
    }

    #[inline(always)]
    pub(super) fn take_mark(&mut self, id: u32, parts: u32) {
        if self.ghosts[id as usize].caught_up_in != self.frame {
            self.mark(id, parts);
        }
    }

    /// Adds to what it lacks, and makes it pending.
    #[inline(always)]
    pub(super) fn mark(&mut self, id: u32, parts: u32) {
        let ghost = &mut self.ghosts[id as usize];
        ghost.dirty |= parts;
        self.is_settled[id as usize] = false;
        if ghost.place >= self.pending_end {
            self.move_to(id, self.pending_end);
            self.pending_end += 1;
        }
    }

    #[inline(always)]
    fn move_to(&mut self, id: u32, place: u32) {
        let left = replace(&mut self.ghosts[id as usize].place, place);
        let other = replace(&mut self.order[place as usize], id);
        self.order[left as usize] = other;
        self.ghosts[other as usize].place = left;
    }

    /// Has it sent whole again, for another owner or class.
    pub(super) fn renew(&mut self, id: u32) {
        let ghost = &mut self.ghosts[id as usize];
        ghost.is_confirmed = false;
        ghost.epoch = ghost.epoch.wrapping_add(1);
        self.mark(id, ALL_PARTS);
    }

    /// The parts that the peer may lack, which the caller now sends reliably. `marked` are those of this frame.
    pub(super) fn take_lacking(&mut self, id: u32, marked: u32) -> u32 {
        let ghost = &mut self.ghosts[id as usize];
        let mut parts = take(&mut ghost.dirty) | take(&mut self.holds[id as usize].gated_parts);
        if replace(&mut ghost.caught_up_in, self.frame) != self.frame {
            parts |= marked;
        }
        let mut serial = self.last_carried[id as usize];
        while let Some(carried) = (self.carried)
            .get_mut(serial.wrapping_sub(self.first_serial) as usize)
            .filter(|carried| carried.ghost == id && carried.parts != 0)
        {
            parts |= take(&mut carried.parts);
            serial = carried.previous;
        }
        parts
    }

    pub(super) fn note_removed(&mut self, id: u32) {
        let ghost = &mut self.ghosts[id as usize];
        ghost.was_sent = false;
        ghost.is_confirmed = false;
    }

    /// Returns its replica, if it is out of scope and the peer is known to be without it.
    pub(super) fn free_if_removed(&mut self, id: u32) -> Option<u32> {
        let ghost = self.ghosts[id as usize];
        if ghost.is_in_scope || ghost.is_held {
            return None;
        }
        self.take_marks();
        if self.ghosts[id as usize].place < self.pending_end {
            self.pending_end -= 1;
            self.move_to(id, self.pending_end);
        }
        self.idle_end -= 1;
        self.move_to(id, self.idle_end);
        Some(ghost.replica)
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
        }
    }

    /// Takes the verdict on the oldest packet, which carried that many ghosts.
    pub(crate) fn settle(&mut self, count: usize, is_delivered: bool) {
        for index in 0..if is_delivered { 0 } else { count } {
            let Carried {
                ghost, mut parts, ..
            } = self.carried[index];
            let mut later =
                self.last_carried[ghost as usize].wrapping_sub(self.first_serial) as usize;
            while later != index && parts != 0 {
                parts &= !self.carried[later].parts;
                later = self.carried[later].previous.wrapping_sub(self.first_serial) as usize;
            }
            if parts != 0 {
                self.mark(ghost, parts);
            }
        }
        self.carried.drain(..count);
        self.first_serial = self.first_serial.wrapping_add(count as u32);
    }

    pub(crate) fn confirm(&mut self, id: u32, epoch: u16) {
        let ghost = &mut self.ghosts[id as usize];
        ghost.is_confirmed |= ghost.epoch == epoch;
    }
}

impl GhostHolds for GhostTable {
    fn hold(&mut self, id: u32, order: u16) {
        let hold = &mut self.holds[id as usize];
        hold.records += 1;
        hold.unsent += 1;
        hold.gate = order;
        self.ghosts[id as usize].is_held = true;
        self.is_settled[id as usize] = false;
    }

    fn note_begun(&mut self, id: u32) {
        let hold = &mut self.holds[id as usize];
        hold.unsent -= 1;
        if hold.unsent == 0 && self.ghosts[id as usize].dirty != 0 {
            self.mark(id, 0);
        }
    }
}
