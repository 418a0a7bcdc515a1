//! The sender's copy of each replicated object: its newest bits, and who watches it.

use std::mem::replace;

use foldhash::HashMap;
use smallvec::SmallVec;
use tickwright::ObjectId;

use super::look_ahead;
use super::place::Place;
use super::scope::Cell;
use crate::protocol::bits::{Blob, ones};
use crate::protocol::packet::{MAX_ID_BITS, MAX_RECORD_BYTES};

pub(crate) const MAX_CONNECTIONS: usize = 1 << (u32::BITS - MAX_ID_BITS);
const NONE: u32 = u32::MAX;

/// A connection's number above its ghost's id.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Watcher(u32);

impl Watcher {
    pub(super) fn new(connection: usize, ghost: u32) -> Self {
        Self((connection as u32) << MAX_ID_BITS | ghost)
    }

    #[inline(always)]
    pub(super) fn connection(self) -> usize {
        (self.0 >> MAX_ID_BITS) as usize
    }

    #[inline(always)]
    pub(super) fn ghost(self) -> u32 {
        self.0 % (1 << MAX_ID_BITS)
    }
}

/// Packing reads the first cache line only.
#[repr(C, align(64))]
pub(super) struct Replica {
    /// A blob for each part.
    pub(super) state: SmallVec<[u64; 3]>,
    /// Sorted by connection.
    pub(super) watchers: SmallVec<[Watcher; 4]>,
    pub(super) class: u16,
    pub(super) has_texts: bool,
    pub(super) is_alive: bool,
    /// It has been taken from an owner, whose RPCs on it may still be on their way.
    pub(super) has_changed_hands: bool,
    /// It has ended, and who may hear of its last step is not known.
    pub(super) is_withheld: bool,
    pub(super) object: ObjectId,
    pub(super) place: Place,
    pub(super) cell: Option<Cell>,
    /// Where `FormerStates` has what it was before its last change.
    pub(super) former: u64,
}

/// The blobs of a state's `parts`.
#[inline(always)]
pub(super) fn blobs_of(state: &[u64], parts: u32) -> impl Iterator<Item = Blob<'_>> + Clone {
    let (mut left, mut all) = (parts, Blob::all_in(state));
    std::iter::from_fn(move || {
        while left != 0 {
            let (blob, is_wanted) = (all.next()?, left & 1 == 1);
            left >>= 1;
            if is_wanted {
                return Some(blob);
            }
        }
        None
    })
}

impl Replica {
    #[inline(always)]
    pub(super) fn blobs(&self, parts: u32) -> impl Iterator<Item = Blob<'_>> + Clone {
        blobs_of(&self.state, parts)
    }

    /// The place of that connection among the watchers, or where it would go.
    pub(super) fn find(&self, connection: usize) -> Result<usize, usize> {
        self.watchers
            .binary_search_by_key(&connection, |watcher| watcher.connection())
    }

    pub(super) fn ghost_at(&self, connection: usize) -> Option<u32> {
        self.find(connection)
            .ok()
            .map(|place| self.watchers[place].ghost())
    }

    /// Replaces all the parts.
    pub(super) fn set(&mut self, class: u16, blobs: &[u64]) {
        self.state.clear();
        self.state.extend_from_slice(blobs);
        self.class = class;
        self.has_texts = Blob::all_in(blobs).any(Blob::has_texts);
    }

    /// Replaces those parts with the blobs at the start of `words`, and returns the ones that differ.
    /// Their old blobs are added to `former`.
    /// A part that would make it too large stays as it was, and `too_large` gets the size in bits.
    #[inline(always)]
    pub(super) fn update(
        &mut self,
        parts: u32,
        words: &[u64],
        former: &mut Vec<u64>,
        mut too_large: impl FnMut(usize),
    ) -> u32 {
        let (mut changed, mut start, mut passed) = (0, 0, 0);
        for (part, new) in ones(parts).zip(Blob::all_in(words)) {
            let state = &mut self.state[..];
            for _ in passed..part {
                start += Blob::first_in(&state[start..]).0.len();
            }
            passed = part;
            let is_changed = match (&mut state[start..], new.0) {
                // Most parts are one word.
                ([head, old, ..], &[new_head, new]) if *head == new_head => {
                    former.extend_from_slice(&[new_head, *old]);
                    replace(old, new) != new
                }
                _ => (self.update_part(start, new, former)).map_err(&mut too_large) == Ok(true),
            };
            changed |= u32::from(is_changed) << part;
        }
        changed
    }

    /// Returns whether it differs, or else the size that it would come to.
    #[inline(never)]
    fn update_part(
        &mut self,
        start: usize,
        new: Blob<'_>,
        former: &mut Vec<u64>,
    ) -> Result<bool, usize> {
        let old = Blob::first_in(&self.state[start..]);
        former.extend_from_slice(old.0);
        if old.0[0] == new.0[0] {
            let words = self.state[start..].iter_mut().zip(new.0);
            return Ok(words.fold(false, |differs, (old, &new)| {
                differs | (replace(old, new) != new)
            }));
        }
        check_size(
            Blob::all_in(&self.state)
                .map(Blob::cost_bits)
                .sum::<usize>()
                - old.cost_bits()
                + new.cost_bits(),
        )?;
        self.state.drain(start..start + old.0.len());
        self.state.insert_from_slice(start, new.0);
        self.has_texts |= new.has_texts();
        Ok(true)
    }
}

pub(super) fn check_size(cost_bits: usize) -> Result<(), usize> {
    (cost_bits <= MAX_RECORD_BYTES * 8)
        .then_some(())
        .ok_or(cost_bits)
}

/// A replica outlives its object until no ghost needs it, so it has a number of its own.
#[derive(Default)]
pub(super) struct Replicas {
    pub(super) all: Vec<Replica>,
    free: Vec<u32>,
    /// The living ones, by the kernel's slot.
    by_slot: Vec<u32>,
    /// By slot, the bits of the latest generation that has had a replica.
    highest_ids: Vec<u64>,
    /// The replicas of objects that have ended. Never iterated, so its order does not matter.
    departed: HashMap<ObjectId, u32>,
}

impl Replicas {
    #[inline(always)]
    pub(super) fn in_slot_of(&self, object: ObjectId) -> Option<u32> {
        self.by_slot
            .get(object.index())
            .copied()
            .filter(|&number| number != NONE)
    }

    /// For three objects that are to be updated, the furthest off first. Each load needs the one before.
    #[inline(always)]
    pub(super) fn look_ahead(&self, [far, middle, near]: [ObjectId; 3]) {
        look_ahead(&self.by_slot, far.index());
        if let Some(number) = self.in_slot_of(middle) {
            look_ahead(&self.all, number as usize);
        }
        if let Some(number) = self.in_slot_of(near) {
            let replica = &self.all[number as usize];
            look_ahead(&replica.watchers, 0);
            look_ahead(&replica.state, 0);
        }
    }

    /// Living or not.
    pub(super) fn find(&self, object: ObjectId) -> Option<u32> {
        let living = self
            .in_slot_of(object)
            .filter(|&number| self.all[number as usize].object == object);
        living.or_else(|| self.departed.get(&object).copied())
    }

    /// Its slot is empty. An object that comes back gets the replica that it had, with any watchers. The caller
    /// makes it alive.
    pub(super) fn add(&mut self, object: ObjectId) -> u32 {
        let number = self
            .departed
            .remove(&object)
            .or_else(|| self.free.pop())
            .unwrap_or_else(|| {
                let state = SmallVec::new();
                let watchers = SmallVec::new();
                let place = Place::EVERYWHERE;
                self.all.push(Replica {
                    state,
                    watchers,
                    class: 0,
                    has_texts: false,
                    is_alive: false,
                    has_changed_hands: false,
                    is_withheld: false,
                    object,
                    place,
                    cell: None,
                    former: 0,
                });
                self.all.len() as u32 - 1
            });
        self.by_slot
            .resize(self.by_slot.len().max(object.index() + 1), NONE);
        self.by_slot[object.index()] = number;
        let replica = &mut self.all[number as usize];
        if replica.object != object {
            replica.place = Place::EVERYWHERE;
        }
        // An id that comes back, as after a load, may have had any owner.
        self.highest_ids.resize(self.by_slot.len(), 0);
        let highest = &mut self.highest_ids[object.index()];
        replica.has_changed_hands = object.to_bits() <= *highest;
        *highest = object.to_bits().max(*highest);
        replica.object = object;
        replica.is_withheld = false;
        number
    }

    /// Frees its slot. It stays alive to the end of the frame.
    pub(super) fn retire(&mut self, number: u32) {
        let replica = &self.all[number as usize];
        self.by_slot[replica.object.index()] = NONE;
        self.departed.insert(replica.object, number);
    }

    pub(super) fn unwatch(&mut self, number: u32, connection: usize) {
        let replica = &mut self.all[number as usize];
        if let Ok(place) = replica.find(connection) {
            replica.watchers.remove(place);
        }
        self.free_if_unneeded(number);
    }

    pub(super) fn free_if_unneeded(&mut self, number: u32) {
        let replica = &self.all[number as usize];
        if !replica.is_alive
            && replica.watchers.is_empty()
            && self.departed.remove(&replica.object).is_some()
        {
            self.free.push(number);
        }
    }
}
