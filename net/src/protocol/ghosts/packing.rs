//! Copying pending ghosts into a packet, the most urgent first when not all will fit.

use super::record::{StateRecord, put_parts};
use super::replicas::{Replica, Replicas};
use super::scope::Viewer;
use super::table::{ALL_PARTS, Carried, GhostState, Mark};
use super::{Class, GhostTable, look_ahead};
use crate::protocol::bits::{BitWriter, Blob};
use crate::protocol::packet::{Body, Content, Note, Sort};

/// How many of the most urgent are put in order. No round takes many more.
const MOST_SORTED: usize = 2048;
/// About as many as fit.
const MARKS_PER_PACKET: usize = 128;
/// How many pending ghosts ahead to prefetch the ghost, its replica and the replica's bits. Each load needs the one before.
const LOOK_AHEAD: [usize; 3] = [24, 16, 8];
/// How much faster than another a ghost grows urgent for its owner.
const OWNED_WEIGHT: f32 = 8.0;

/// What all connections read as they pack.
#[derive(Clone, Copy)]
pub(crate) struct Source<'a> {
    pub(super) classes: &'a [Class],
    pub(super) replicas: &'a Replicas,
    pub(super) viewers: &'a [Viewer],
    pub(super) updates: &'a [u64],
}

impl GhostTable {
    /// Makes each pending ghost more urgent, and moves the most urgent to where `fill` starts. Sending
    /// takes a ghost back to zero, so any that waits comes first in the end.
    pub(crate) fn prioritise(&mut self, source: Source<'_>, connection: usize) {
        self.take_marks();
        let ghosts = &mut self.ghosts;
        let pending = &mut self.order[..self.pending_end as usize];
        for &id in &*pending {
            let ghost = &mut ghosts[id as usize];
            let replica = &source.replicas.all[ghost.replica as usize];
            ghost.urgency += replica.place.priority
                * match ghost {
                    GhostState { is_owned: true, .. } => OWNED_WEIGHT,
                    _ => source.viewers[connection].weight_of(replica.cell),
                };
        }
        // Positive floats are in the order of their bits.
        let key = |&id: &u32| (ghosts[id as usize].urgency.to_bits(), id);
        let first = pending.len().saturating_sub(MOST_SORTED);
        if first > 0 {
            pending.select_nth_unstable_by_key(first, key);
        }
        pending[first..].sort_unstable_by_key(key);
        (0..)
            .zip(&*pending)
            .for_each(|(place, &id)| ghosts[id as usize].place = place);
    }

    /// Writes the marks, and then the pending ghosts, until one does not fit.
    pub(crate) fn fill(&mut self, source: Source<'_>, body: &mut Body<'_>) {
        if self.write_marks(source.updates, body) {
            self.write_pending(source, body);
        }
    }

    /// Returns whether all fitted.
    fn write_marks(&mut self, updates: &[u64], body: &mut Body<'_>) -> bool {
        let newest = match self.carried.as_slices() {
            (all, []) | (_, all) => all,
        };
        for (nth, mark) in self.marks.iter().rev().take(MARKS_PER_PACKET).enumerate() {
            look_ahead(newest, newest.len() + nth);
            look_ahead(updates, mark.update as usize);
            look_ahead(&self.is_settled, mark.ghost as usize);
            look_ahead(&self.last_carried, mark.ghost as usize);
        }
        while let Some(&Mark {
            ghost,
            parts,
            update,
        }) = self.marks.last()
        {
            if self.is_settled[ghost as usize] {
                let blob = Blob::first_in(&updates[update as usize..]);
                let start = body.bits.len_bits();
                if !body.fits(start, start + body.id_bits as usize + blob.len_bits()) {
                    return false;
                }
                body.bits.put(ghost.into(), body.id_bits);
                blob.copy_to(body.bits);
                self.note_carried(ghost, parts);
            } else {
                self.take_mark(ghost, parts);
            }
            self.marks.pop();
        }
        true
    }

    /// From the segment's end, which makes each idle with no move.
    fn write_pending(&mut self, source: Source<'_>, body: &mut Body<'_>) {
        while let Some(&id) = self.order[..self.pending_end as usize].last() {
            self.look_ahead(source.replicas);
            let ghost = &self.ghosts[id as usize];
            let replica = &source.replicas.all[ghost.replica as usize];
            let class = &source.classes[usize::from(replica.class)];
            let is_usual = ghost.is_in_scope & ghost.is_confirmed & !ghost.is_held;
            let fits = match is_usual & !replica.has_texts {
                true => self.write_update(id, replica, class, body),
                false => self.write_unusual(id, replica, source.classes, body),
            };
            if !fits {
                return;
            }
            self.pending_end -= 1;
            self.is_settled[id as usize] = is_usual;
        }
    }

    #[inline(always)]
    fn look_ahead(&self, replicas: &Replicas) {
        let [far, middle, near] = LOOK_AHEAD.map(|distance| {
            self.order[(self.pending_end as usize).saturating_sub(distance)] as usize
        });
        look_ahead(&self.ghosts, far);
        look_ahead(&replicas.all, self.ghosts[middle].replica as usize);
        look_ahead(&replicas.all[self.ghosts[near].replica as usize].state, 0);
    }

    /// Returns false if the packet is full, as `write_unusual` does.
    #[inline(always)]
    fn write_update(
        &mut self,
        id: u32,
        replica: &Replica,
        class: &Class,
        body: &mut Body<'_>,
    ) -> bool {
        let ghost = &mut self.ghosts[id as usize];
        let parts = ghost.dirty & class.updated[usize::from(ghost.is_owned)];
        let start = body.bits.len_bits();
        if parts == 0 {
            ghost.dirty = 0;
            return true;
        }
        put_update(id, parts, replica, class, body);
        if !body.fits(start, body.bits.len_bits()) {
            body.bits.truncate(start);
            return false;
        }
        self.note_sent(id, parts);
        true
    }

    #[inline(never)]
    fn write_unusual(
        &mut self,
        id: u32,
        replica: &Replica,
        classes: &[Class],
        body: &mut Body<'_>,
    ) -> bool {
        let (ghost, hold) = (&mut self.ghosts[id as usize], &mut self.holds[id as usize]);
        let record = StateRecord::new(
            ghost,
            ghost.dirty,
            replica.object,
            replica.class,
            classes,
            &replica.state,
        );
        let content = record.content;
        // A lost creation is sent whole again, even if the ghost has no parts.
        let parts = if content == Content::Creation {
            ALL_PARTS
        } else {
            record.parts
        };
        // Sending its last numbered record makes it pending again.
        if !ghost.is_in_scope || hold.unsent > 0 || ghost.dirty & parts == 0 {
            return true;
        }
        if !body.admit(record.blobs()) {
            return false;
        }
        if ghost.is_held {
            body.start(Sort::Gated);
            body.label(hold.gate, content, id, body.tick);
            put_length_of(&record, body.bits);
            hold.gated_parts |= parts;
        } else {
            if content == Content::Creation {
                body.start(Sort::Creation);
                body.notes.push_back(Note::Creation {
                    ghost: id,
                    epoch: ghost.epoch,
                });
            }
            body.bits.put(id.into(), body.id_bits);
        }
        record.put(body.bits);
        ghost.was_sent = true;
        self.note_sent(id, parts);
        true
    }

    #[inline(always)]
    fn note_sent(&mut self, id: u32, parts: u32) {
        let ghost = &mut self.ghosts[id as usize];
        ghost.dirty = 0;
        ghost.urgency = 0.0;
        self.note_carried(id, parts);
    }

    #[inline(always)]
    fn note_carried(&mut self, ghost: u32, parts: u32) {
        let serial = self.next_serial();
        let previous = std::mem::replace(&mut self.last_carried[ghost as usize], serial);
        self.carried.push_back(Carried {
            ghost,
            parts,
            previous,
        });
    }
}

#[inline(always)]
fn put_update(id: u32, parts: u32, replica: &Replica, class: &Class, body: &mut Body<'_>) {
    body.bits.put(id.into(), body.id_bits);
    put_parts(parts, replica.blobs(parts), class, body.bits);
}

fn put_length_of(record: &StateRecord<'_>, writer: &mut BitWriter) {
    let start = writer.len_bits();
    record.put(writer);
    let len_bits = writer.len_bits() - start;
    writer.truncate(start);
    writer.write_varint(len_bits as u64);
}
