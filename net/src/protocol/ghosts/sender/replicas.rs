//! The sender's copy of each replicated object: its newest bits, and who watches it.

use std::mem::replace;

use foldhash::HashMap;
use smallvec::SmallVec;
use tickwright::ObjectId;

use crate::protocol::bits::{Blob, ones};
use crate::protocol::ghosts::deltas::Odometer;
use crate::protocol::ghosts::large::Versions;
use crate::protocol::ghosts::scope::{Audience, Cell, Place};
use crate::protocol::ghosts::{Class, look_ahead};
use crate::protocol::packet::MAX_ID_BITS;

pub(crate) const MAX_CONNECTIONS: usize = 1 << (u32::BITS - MAX_ID_BITS);
const NONE: u32 = u32::MAX;

/// A connection's number above its ghost's id.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Watcher(u32);

impl Watcher {
    pub(super) fn new(connection: usize, ghost: u32) -> Self {
        Self((connection as u32) << MAX_ID_BITS | ghost)
    }

    #[inline(always)]
    pub(crate) fn connection(self) -> usize {
        (self.0 >> MAX_ID_BITS) as usize
    }

    #[inline(always)]
    pub(crate) fn ghost(self) -> u32 {
        self.0 % (1 << MAX_ID_BITS)
    }
}

/// Copying its bits into a packet reads the first cache line only.
#[repr(C, align(64))]
pub(crate) struct Replica {
    /// A blob for each part.
    pub(super) state: SmallVec<[u64; 3]>,
    pub(super) odometer: Odometer,
    /// Those that are large or have interned texts, and so differ from connection to connection.
    pub(super) unusual_parts: u32,
    pub(crate) cell: Option<Cell>,
    pub(crate) class: u16,
    pub(crate) is_alive: bool,
    /// It has been taken from an owner, whose RPCs on it may still be on their way.
    pub(crate) has_changed_hands: bool,
    /// It has ended, and who may hear of its last step is not known.
    pub(super) is_withheld: bool,
    /// Whether it has a tie of that sort.
    pub(crate) is_confined: bool,
    pub(crate) is_shown_to_groups: bool,
    /// Sorted by connection.
    pub(crate) watchers: SmallVec<[Watcher; 4]>,
    pub(crate) object: ObjectId,
    pub(crate) audience: Audience,
    /// Where `FormerStates` has what it was before its last change.
    pub(super) former: u64,
}

const _: () = assert!(size_of::<Replica>() == 128);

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

    pub(crate) fn ghost_at(&self, connection: usize) -> Option<u32> {
        self.find(connection)
            .ok()
            .map(|place| self.watchers[place].ghost())
    }

    /// Replaces all the parts with the blobs at the start of `words`.
    pub(super) fn set(&mut self, class: &Class, words: &[u64], versions: &mut Versions) {
        self.clear(versions);
        for (part, blob) in (0..class.parts.len()).zip(Blob::all_in(words)) {
            let handle = (class.is_large(part, blob)).then(|| versions.keep(blob, None));
            self.unusual_parts |= u32::from(handle.is_some() || blob.has_extras()) << part;
            (self.state).extend_from_slice(handle.as_ref().map_or(blob.0, |handle| handle));
        }
    }

    fn clear(&mut self, versions: &mut Versions) {
        (self.blobs(self.unusual_parts)).for_each(|blob| versions.retire(blob));
        self.state.clear();
        self.unusual_parts = 0;
    }

    /// Replaces those parts with the blobs at the start of `words`, and returns the ones that differ.
    /// Their old blobs are added to `former`.
    #[inline(always)]
    pub(super) fn update(
        &mut self,
        parts: u32,
        words: &[u64],
        class: &Class,
        former: &mut Vec<u64>,
        versions: &mut Versions,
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
                _ => self.update_part((part, start), new, class, former, versions),
            };
            changed |= u32::from(is_changed) << part;
        }
        changed
    }

    /// Returns whether it differs.
    #[inline(never)]
    fn update_part(
        &mut self,
        (part, start): (usize, usize),
        new: Blob<'_>,
        class: &Class,
        former: &mut Vec<u64>,
        versions: &mut Versions,
    ) -> bool {
        let old = Blob::first_in(&self.state[start..]);
        old.0.iter().for_each(|&word| former.push(word));
        if old.0[0] == new.0[0] && !new.has_extras() {
            let words = self.state[start..].iter_mut().zip(new.0);
            return words.fold(false, |differs, (old, &new)| {
                differs | (replace(old, new) != new)
            });
        }
        let handle = (class.is_large(part, new)).then(|| versions.keep(new, old.as_handle()));
        let new = handle.as_ref().map_or(new, |handle| Blob(handle));
        if old == new {
            return false;
        }
        versions.retire(old);
        self.unusual_parts &= !(1 << part);
        self.unusual_parts |= u32::from(handle.is_some() || new.has_extras()) << part;
        self.state.drain(start..start + old.0.len());
        self.state.insert_from_slice(start, new.0);
        true
    }
}

/// A replica outlives its object until no ghost needs it, so it has a number of its own.
#[derive(Default)]
pub(crate) struct Replicas {
    pub(crate) all: Vec<Replica>,
    pub(super) versions: Versions,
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
    /// Returns the replica of the nearest.
    #[inline(always)]
    pub(super) fn look_ahead(&self, [far, middle, near]: [ObjectId; 3]) -> Option<u32> {
        look_ahead(&self.by_slot, far.index());
        if let Some(number) = self.in_slot_of(middle) {
            look_ahead(&self.all, number as usize);
        }
        self.in_slot_of(near).inspect(|&number| {
            let replica = &self.all[number as usize];
            look_ahead(&replica.watchers, 0);
            look_ahead(&replica.state, 0);
        })
    }

    #[inline(always)]
    pub(crate) fn look_ahead_at(&self, number: u32) {
        look_ahead(&self.all, number as usize);
    }

    /// Living or not.
    pub(crate) fn find(&self, object: ObjectId) -> Option<u32> {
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
                self.all.push(Replica {
                    state: SmallVec::new(),
                    odometer: Odometer::default(),
                    unusual_parts: 0,
                    cell: None,
                    class: 0,
                    is_alive: false,
                    has_changed_hands: false,
                    is_withheld: false,
                    is_confined: false,
                    is_shown_to_groups: false,
                    watchers: SmallVec::new(),
                    object,
                    audience: Place::EVERYWHERE.audience,
                    former: 0,
                });
                self.all.len() as u32 - 1
            });
        self.by_slot
            .resize(self.by_slot.len().max(object.index() + 1), NONE);
        self.by_slot[object.index()] = number;
        let replica = &mut self.all[number as usize];
        if replica.object != object {
            replica.audience = Place::EVERYWHERE.audience;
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
        let replica = &mut self.all[number as usize];
        if !replica.is_alive
            && replica.watchers.is_empty()
            && self.departed.remove(&replica.object).is_some()
        {
            replica.clear(&mut self.versions);
            self.free.push(number);
        }
    }
}
