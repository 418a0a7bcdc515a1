//! Copying pending ghosts into a packet, the most urgent first when not all will fit.

use super::replicas::{Replica, Replicas};
use super::scope::Viewer;
use super::table::{ALL_PARTS, Carried, GhostState};
use super::{Class, GhostTable};
use crate::packet::{Body, Note, Sort};

/// How many of the most urgent are put in order. No round takes many more.
const MOST_SORTED: usize = 2048;
/// How much faster than another a ghost grows urgent for its owner, and when it is to be removed.
const OWNED_WEIGHT: f32 = 8.0;
const REMOVAL_WEIGHT: f32 = 4.0;

/// What all connections read as they pack.
#[derive(Clone, Copy)]
pub(crate) struct Source<'a> {
    pub(super) classes: &'a [Class],
    pub(super) replicas: &'a Replicas,
    pub(super) viewers: &'a [Viewer],
}

impl GhostTable {
    /// Makes each pending ghost more urgent, and moves the most urgent to where `fill` starts. Sending
    /// takes a ghost back to zero, so any that waits comes first in the end.
    pub(crate) fn prioritise(&mut self, source: Source<'_>, connection: usize) {
        let (ghosts, pending) = (
            &mut self.ghosts,
            &mut self.order[..self.pending_end as usize],
        );
        for &id in &*pending {
            let ghost = &mut ghosts[id as usize];
            let replica = &source.replicas.all[ghost.replica as usize];
            ghost.urgency += replica.place.priority
                * match ghost {
                    GhostState { is_owned: true, .. } => OWNED_WEIGHT,
                    GhostState {
                        is_in_scope: false, ..
                    } => REMOVAL_WEIGHT,
                    _ => source.viewers[connection].weight_of(replica.cell),
                };
        }
        // Positive floats are in the order of their bits.
        let (key, first) = (
            |&id: &u32| (ghosts[id as usize].urgency.to_bits(), id),
            pending.len().saturating_sub(MOST_SORTED),
        );
        if first > 0 {
            pending.select_nth_unstable_by_key(first, key);
        }
        pending[first..].sort_unstable_by_key(key);
        (0..)
            .zip(&*pending)
            .for_each(|(place, &id)| ghosts[id as usize].place = place);
    }

    /// Writes pending ghosts from the segment's end, which makes each idle with no move, until one does
    /// not fit.
    pub(crate) fn fill(&mut self, source: Source<'_>, body: &mut Body<'_>) {
        while let Some(&id) = self.order[..self.pending_end as usize].last() {
            let ghost = &self.ghosts[id as usize];
            let replica = &source.replicas.all[ghost.replica as usize];
            let class = &source.classes[usize::from(replica.class)];
            let fits = match ghost.is_in_scope
                & ghost.is_confirmed
                & !ghost.is_being_removed
                & !replica.has_texts
            {
                true => self.write_update(id, replica, class, body),
                false => self.write_unusual(id, replica, class, body),
            };
            if !fits {
                return;
            }
            self.pending_end -= 1;
        }
    }

    /// Like the next, returns whether the ghost is dealt with.
    #[inline(always)]
    fn write_update(
        &mut self,
        id: u32,
        replica: &Replica,
        class: &Class,
        body: &mut Body<'_>,
    ) -> bool {
        let ghost = &mut self.ghosts[id as usize];
        let (parts, start) = (
            ghost.dirty & class.updated[usize::from(ghost.is_owned)],
            body.bits.len_bits(),
        );
        if parts == 0 {
            ghost.dirty = 0;
            return true;
        }
        put_update(id, parts, replica, class, body);
        if !body.fits(start, body.bits.len_bits()) {
            body.bits.truncate(start);
            return false;
        }
        self.note_carried(id, parts);
        true
    }

    #[inline(never)]
    fn write_unusual(
        &mut self,
        id: u32,
        replica: &Replica,
        class: &Class,
        body: &mut Body<'_>,
    ) -> bool {
        let ghost = &mut self.ghosts[id as usize];
        let updated = ghost.dirty & class.updated[usize::from(ghost.is_owned)];
        if ghost.is_being_removed {
            true
        } else if !ghost.is_in_scope && ghost.holds == 0 {
            ghost.is_being_removed = write_removal(id, body);
            ghost.is_being_removed
        } else if !ghost.is_confirmed && ghost.dirty != 0 {
            write_creation(id, ghost, replica, class, body)
                .then(|| self.note_carried(id, ALL_PARTS))
                .is_some()
        } else if ghost.is_in_scope && updated != 0 {
            let fits = body.admit(replica.blobs(updated));
            if fits {
                put_update(id, updated, replica, class, body);
                self.note_carried(id, updated);
            }
            fits
        } else {
            true
        }
    }

    #[inline(always)]
    fn note_carried(&mut self, id: u32, parts: u32) {
        let serial = self.next_serial();
        let ghost = &mut self.ghosts[id as usize];
        self.carried.push_back(Carried {
            ghost: id,
            parts,
            previous: ghost.last_carried,
        });
        (ghost.last_carried, ghost.dirty, ghost.urgency) = (serial, 0, 0.0);
    }
}

#[inline(always)]
fn put_update(id: u32, parts: u32, replica: &Replica, class: &Class, body: &mut Body<'_>) {
    let mask = if class.mask_bits == 0 {
        0
    } else {
        u64::from(parts)
    };
    body.bits.put(
        u64::from(id) | mask << body.id_bits,
        body.id_bits + class.mask_bits,
    );
    replica
        .blobs(parts)
        .for_each(|blob| blob.copy_to(body.bits));
}

fn write_creation(
    id: u32,
    ghost: &mut GhostState,
    replica: &Replica,
    class: &Class,
    body: &mut Body<'_>,
) -> bool {
    let blobs = replica.blobs(class.created[usize::from(ghost.is_owned)]);
    let fits = body.admit(blobs.clone());
    if fits {
        body.start(Sort::Creation);
        body.bits.put(id.into(), body.id_bits);
        body.bits.write_varint(replica.class.into());
        body.bits.put_object(replica.object);
        body.bits.write_bool(ghost.is_owned);
        blobs.for_each(|blob| blob.copy_to(body.bits));
        body.notes.push_back(Note::Creation {
            ghost: id,
            epoch: ghost.epoch,
        });
        ghost.was_sent = true;
    }
    fits
}

fn write_removal(id: u32, body: &mut Body<'_>) -> bool {
    let fits = body.admit(std::iter::empty());
    if fits {
        body.start(Sort::Removal);
        body.bits.put(id.into(), body.id_bits);
        body.notes.push_back(Note::Removal { ghost: id });
    }
    fits
}
