//! Which of a connection's waiting ghosts goes first.
//!
//! A ghost's urgency is its weight times the rounds that it has waited, so any that waits comes first in the end. Ghosts
//! of about one weight stand in one *line*, in the order in which they came. The most urgent is then at the front of a
//! line, and a round costs what it sends, however many wait.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};
use std::time::Duration;

use super::table::bit_of;
use super::{GhostTable, Source};
use crate::protocol::bits::ones;
use crate::protocol::ghosts::look_ahead;
use crate::protocol::ghosts::scope::Viewer;

/// How much faster than another a ghost grows urgent for its owner.
const OWNED_WEIGHT: f32 = 8.0;
const LEAST_WEIGHT: f32 = 1.0 / 64.0;
/// A line is the top bits of a weight, so there are four to each doubling, and 61 in all.
const WEIGHT_SHIFT: u32 = 21;
/// How many ghosts ahead to prefetch the ghost and its replica. The second load needs the first.
pub(super) const LOOK_AHEAD: [usize; 2] = [12, 6];

/// Where a ghost stands.
#[derive(Clone, Copy, Default)]
pub(super) struct Spot {
    /// Tells its present entry from any that it has left behind.
    pub(super) ticket: u16,
    pub(super) line: Option<u8>,
}

#[derive(Clone, Copy)]
pub(super) struct Entry {
    pub(super) id: u32,
    pub(super) ticket: u16,
    pub(super) round: u32,
}

#[derive(Default)]
pub(super) struct Queue {
    resting: BinaryHeap<Reverse<(Duration, u32, u16)>>,
    /// Those that are yet to be put in a line.
    pub(super) unweighed: Vec<u32>,
    pub(super) lines: Vec<VecDeque<Entry>>,
    /// A bit for each that may have entries.
    used_lines: u64,
    pub(super) round: u32,
}

impl Queue {
    #[inline]
    pub(super) fn end_of_rest(&self) -> Duration {
        (self.resting.peek()).map_or(Duration::MAX, |&Reverse((end, ..))| end)
    }

    /// The line with the most urgent front, and the round in which that came.
    pub(super) fn most_urgent(&mut self) -> Option<(usize, u32)> {
        let mut best = (0.0, None);
        for line in ones(self.used_lines) {
            let Some(front) = self.lines[line].front() else {
                self.used_lines ^= 1 << line;
                continue;
            };
            let weight = f32::from_bits(LEAST_WEIGHT.to_bits() + ((line as u32) << WEIGHT_SHIFT));
            let urgency = weight * (self.round.wrapping_sub(front.round) as f32 + 1.0);
            if urgency >= best.0 {
                best = (urgency, Some((line, front.round)));
            }
        }
        best.1
    }

    #[inline(always)]
    fn add(&mut self, id: u32, weight: f32, spot: &mut Spot) {
        let line = ((weight.to_bits() - LEAST_WEIGHT.to_bits()) >> WEIGHT_SHIFT) as u8;
        if Some(line) > spot.line {
            spot.line = Some(line);
            spot.ticket = spot.ticket.wrapping_add(1);
            if self.lines.len() <= line.into() {
                self.lines.resize_with(usize::from(line) + 1, VecDeque::new);
            }
            let (ticket, round) = (spot.ticket, self.round);
            self.lines[usize::from(line)].push_back(Entry { id, ticket, round });
            self.used_lines |= 1 << line;
        }
    }
}

impl GhostTable {
    /// Moves a waiting ghost to a faster line, if its weight has grown.
    pub(crate) fn reweigh(&mut self, id: u32) {
        let is_waiting = self.block_of(id).waiting & bit_of(id) != 0;
        if is_waiting && self.queue.unweighed.len() < 2 * self.ghosts.len() {
            self.queue.unweighed.push(id);
        }
    }

    /// Puts each ghost that has begun to wait in its line, or to rest, and those that have rested in theirs.
    pub(super) fn weigh(&mut self, source: Source<'_>, viewer: &Viewer, now: Duration) {
        let (mut unweighed, slows_any) = (
            std::mem::take(&mut self.queue.unweighed),
            viewer.slows_any(),
        );
        for (place, &id) in unweighed.iter().enumerate() {
            let [far, near] =
                LOOK_AHEAD.map(|distance| *unweighed.get(place + distance).unwrap_or(&id));
            look_ahead(&self.ghosts, far as usize);
            (source.replicas).look_ahead_at(self.replicas[near as usize]);
            let is_waiting = self.block_of(id).waiting & bit_of(id) != 0;
            if is_waiting && !(slows_any && self.rest_if_far(id, source, viewer, now)) {
                self.line_up(id, source, viewer);
            }
        }
        unweighed.clear();
        self.queue.unweighed = unweighed;
        while self.queue.end_of_rest() <= now
            && let Some(Reverse((_, id, ticket))) = self.queue.resting.pop()
        {
            let is_its_rest = self.ghosts[id as usize].spot.ticket == ticket;
            let block = self.block_of(id);
            if is_its_rest && block.resting & bit_of(id) != 0 {
                block.resting ^= bit_of(id);
                block.waiting |= bit_of(id);
                self.waiting += 1;
                self.line_up(id, source, viewer);
            }
        }
    }

    #[inline(always)]
    fn line_up(&mut self, id: u32, source: Source<'_>, viewer: &Viewer) {
        let ghost = &mut self.ghosts[id as usize];
        let replica = &source.replicas.all[self.replicas[id as usize] as usize];
        let nearness = match ghost.access.is_owned {
            true => OWNED_WEIGHT,
            false => viewer.weight_of(replica.cell),
        };
        (self.queue).add(id, replica.audience.priority * nearness, &mut ghost.spot);
    }

    fn rest_if_far(&mut self, id: u32, source: Source<'_>, viewer: &Viewer, now: Duration) -> bool {
        let ghost = &mut self.ghosts[id as usize];
        let may_rest = ghost.is_confirmed && !ghost.access.is_owned && ghost.spot.line.is_none();
        let cell = source.replicas.all[self.replicas[id as usize] as usize]
            .cell
            .filter(|_| may_rest);
        let patience = cell.map_or(Duration::ZERO, |cell| viewer.patience_for(cell));
        if !patience.is_zero() {
            self.waiting -= 1;
            ghost.spot.ticket = ghost.spot.ticket.wrapping_add(1);
            let rest = (now.saturating_add(patience), id, ghost.spot.ticket);
            self.queue.resting.push(Reverse(rest));
            self.block_of(id).waiting ^= bit_of(id);
            self.block_of(id).resting |= bit_of(id);
        }
        !patience.is_zero()
    }
}
