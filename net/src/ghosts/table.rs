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

use std::collections::VecDeque;

use crate::bits::bits_for;
use crate::packet::MAX_ID_BITS;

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
    /// RPCs on it that must arrive before its removal.
    pub(super) holds: u16,
    /// Counts the times that it had to be sent whole again, so that an older creation proves nothing.
    pub(super) epoch: u16,
    pub(super) is_in_scope: bool,
    pub(super) is_confirmed: bool,
    /// Its removal is in flight, and nothing else is sent until the verdict.
    pub(super) is_being_removed: bool,
    pub(super) is_owned: bool,
    pub(super) was_sent: bool,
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

    /// Makes the marked ghosts pending.
    pub(super) fn take_marks(&mut self) {
        while let Some(Mark { ghost, parts, .. }) = self.marks.pop() {
            self.mark(ghost, parts);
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
        let left = std::mem::replace(&mut self.ghosts[id as usize].place, place);
        let other = std::mem::replace(&mut self.order[place as usize], id);
        (self.order[left as usize], self.ghosts[other as usize].place) = (other, left);
    }

    /// Has it sent whole again, for another owner or class.
    pub(super) fn renew(&mut self, id: u32, is_owned: bool) {
        let ghost = &mut self.ghosts[id as usize];
        (ghost.is_owned, ghost.is_confirmed, ghost.epoch) =
            (is_owned, false, ghost.epoch.wrapping_add(1));
        self.mark(id, ALL_PARTS);
    }

    /// Returns whether that has freed it, as one that the peer never heard of.
    #[must_use]
    pub(super) fn set_in_scope(&mut self, id: u32, is_in_scope: bool) -> bool {
        let ghost = &mut self.ghosts[id as usize];
        ghost.is_in_scope = is_in_scope;
        let is_needless =
            !(is_in_scope || ghost.was_sent || ghost.is_being_removed) && ghost.holds == 0;
        if is_needless {
            self.free(id)
        } else {
            self.mark(id, 0)
        }
        is_needless
    }

    fn free(&mut self, id: u32) {
        self.take_marks();
        if self.ghosts[id as usize].place < self.pending_end {
            self.pending_end -= 1;
            self.move_to(id, self.pending_end);
        }
        self.idle_end -= 1;
        self.move_to(id, self.idle_end);
    }

    /// The queues of RPCs are too short for the count to overflow.
    pub(crate) fn hold(&mut self, id: u32) {
        self.ghosts[id as usize].holds += 1;
    }

    pub(crate) fn let_go(&mut self, id: u32) {
        let ghost = &mut self.ghosts[id as usize];
        ghost.holds -= 1;
        if ghost.holds == 0 && !ghost.is_in_scope {
            self.mark(id, 0);
        }
    }

    /// Whether the peer will have it on reading this far in the packet that began at `first_serial`.
    pub(crate) fn is_there(&self, id: u32, first_serial: u32) -> bool {
        let ghost = &self.ghosts[id as usize];
        let is_in_this_packet = self.last_carried[id as usize].wrapping_sub(first_serial)
            < self.next_serial().wrapping_sub(first_serial);
        !ghost.is_being_removed && (ghost.is_confirmed || ghost.was_sent && is_in_this_packet)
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

    /// Returns its replica, if that has freed it.
    pub(super) fn settle_removal(&mut self, id: u32, is_delivered: bool) -> Option<u32> {
        let ghost = &mut self.ghosts[id as usize];
        ghost.is_being_removed = false;
        if is_delivered && !ghost.is_in_scope && ghost.holds == 0 {
            let replica = ghost.replica;
            self.free(id);
            return Some(replica);
        }
        if is_delivered {
            (ghost.is_confirmed, ghost.was_sent, ghost.dirty) = (false, false, ALL_PARTS);
        }
        self.mark(id, 0);
        None
    }
}
