//! Generational objects, and the changes made to them since the last step.

mod history;
mod invariants;
mod marker;
mod mirroring;
mod pending;
mod records;
mod slots;
mod stored;

use std::{mem, ops};

use bytemuck::{Pod, Zeroable};

pub(crate) use history::UndoneLives;
pub use marker::Marker;
use mirroring::SlotChange;
pub(crate) use mirroring::{ObjectChanges, ObjectMirror};
pub(crate) use records::{MAX_RECORD_ARRAYS, RecordArray};
pub(crate) use stored::{ObjectsCopy, StoredObjects};

use crate::base::check_pace::CheckPace;
use crate::base::error::Error;
use crate::base::object_id::ObjectId;
use crate::base::recycler::Recycler;
use marker::SharedMarks;
use pending::{DistinctMarks, PendingChanges};
use slots::{ObjectSlots, is_living};

/// Which parts of an object changed: 32 bits whose meaning is the host's.
///
/// ```
/// # use tickwright::{DirtyMask, Kernel};
/// const POSITION: DirtyMask = DirtyMask(1 << 0);
/// const HEALTH: DirtyMask = DirtyMask(1 << 1);
///
/// let mut kernel = Kernel::<()>::builder().build()?;
/// let orc = kernel.create_object()?;
/// kernel.step(&mut (), kernel.period());
///
/// kernel.mark_dirty(orc, POSITION);
/// kernel.mark_dirty(orc, HEALTH);
/// kernel.step(&mut (), kernel.period());
/// assert_eq!(kernel.changes()[0].mask, POSITION | HEALTH);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    Hash,
    Pod,
    Zeroable,
    serde::Serialize,
    serde::Deserialize,
)]
#[repr(transparent)]
pub struct DirtyMask(pub u32);

impl DirtyMask {
    /// Every bit.
    pub const ALL: Self = Self(u32::MAX);

    /// The last bit. It marks a write to a [`Tracked`](crate::Tracked) value that [`Marks`](crate::Marks) has no other bit for.
    pub const OTHER: Self = Self(1 << 31);

    /// Whether any bit of `other` is set here.
    #[inline]
    pub const fn intersects(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }
}

impl ops::BitOr for DirtyMask {
    type Output = Self;

    #[inline]
    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

/// A living object and everything that was marked on it in one pass.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Change {
    /// The object.
    pub object: ObjectId,
    /// The union of its marks.
    pub mask: DirtyMask,
}

const NO_SLOT: u32 = u32::MAX;
const IDENTITY_SHIFT: u32 = 15;
const MIN_RENEWALS_KEPT: usize = 4096;

/// The tick thread's side of the object table.
pub(crate) struct Objects {
    slots: ObjectSlots,
    /// The generation of a slot before its first object.
    first_generation: u32,
    /// Slots that have ever been used.
    used: u32,
    /// The highest that `used` was before a restore lowered it.
    once_used: u32,
    alive: u32,
    /// The head of the free list, which runs through the notes of free slots.
    free: u32,
    pending: PendingChanges,
    has_news_for_tap: bool,
    has_news_for_recording: bool,
    reported: Vec<Change>,
    /// Slots that changed owner since they were last asked for; `None` while nobody asks.
    renewed: Option<Vec<u32>>,
    check_pace: CheckPace,
    /// There while births and deaths are logged.
    history: Option<Box<history::ObjectHistory>>,
    /// The births and deaths that a mirror has yet to be told of; `None` while there is none.
    unmirrored: Option<Vec<SlotChange>>,
    spare_copies: Recycler<StoredObjects>,
    /// Where the host's records were when this step began.
    pub(crate) record_arrays: [RecordArray; MAX_RECORD_ARRAYS],
}

/// Nobody reads the list during a pause, in which the same few slots may change hands for ever.
#[cold]
fn forget_repeats(renewed: &mut Vec<u32>, used_slots: u32) {
    if renewed.len() > MIN_RENEWALS_KEPT.max(2 * used_slots as usize) {
        renewed.sort_unstable();
        renewed.dedup();
    }
}

impl Objects {
    pub(crate) fn new(max_objects: u32, identity: u16) -> Self {
        Self {
            first_generation: u32::from(identity) << IDENTITY_SHIFT,
            slots: ObjectSlots::new(max_objects),
            used: 0,
            once_used: 0,
            alive: 0,
            free: NO_SLOT,
            pending: PendingChanges::new(),
            has_news_for_tap: false,
            has_news_for_recording: false,
            reported: Vec::new(),
            renewed: None,
            check_pace: CheckPace::default(),
            history: None,
            unmirrored: None,
            spare_copies: Recycler::default(),
            record_arrays: [RecordArray::NONE; _],
        }
    }

    pub(crate) fn identity(&self) -> u16 {
        (self.first_generation >> IDENTITY_SHIFT) as u16
    }

    /// Affects only the slots that have yet to be used.
    pub(crate) fn set_identity(&mut self, identity: u16) {
        self.first_generation = u32::from(identity) << IDENTITY_SHIFT;
    }

    pub(crate) fn marker(&self) -> Marker {
        self.slots.share(self.most_slots())
    }

    pub(crate) fn alive(&self) -> usize {
        self.alive as usize
    }

    pub(crate) fn used_slots(&self) -> usize {
        self.used as usize
    }

    #[inline(always)]
    pub(crate) fn is_alive(&self, object: ObjectId) -> bool {
        is_living(&self.slots, object)
    }

    /// Starts to load an object's slot and the host's records of it. Any handle will do.
    #[inline(always)]
    pub(crate) fn fetch(&self, object: ObjectId) {
        self.slots.fetch(object.index());
        // Most hosts have one array at most, and so need no loop.
        let [first, others @ ..] = &self.record_arrays;
        first.fetch(object.index());
        if others[0].is_some() {
            others.iter().for_each(|array| array.fetch(object.index()));
        }
    }

    /// Like `fetch`, with as few instructions as can be between two fetches.
    #[inline(never)]
    pub(crate) fn fetch_all(&self, objects: &[ObjectId]) {
        (objects.iter()).for_each(|object| self.slots.fetch(object.index()));
        for array in self
            .record_arrays
            .iter()
            .take_while(|array| array.is_some())
        {
            (objects.iter()).for_each(|object| array.fetch(object.index()));
        }
    }

    #[inline]
    pub(crate) fn owner_of(&self, index: usize) -> Option<ObjectId> {
        let generation = self.slots.get(index)?.generation();
        let index = index as u32;
        Some(ObjectId::new(index, generation)).filter(|object| object.is_real())
    }

    /// One more than the last slot that has an object.
    pub(crate) fn living_slots(&self) -> usize {
        let last = (0..self.used_slots()).rfind(|&index| self.owner_of(index).is_some());
        last.map_or(0, |index| index + 1)
    }

    pub(crate) fn create(&mut self) -> Result<ObjectId, Error> {
        // A mark made with the new handle before it existed must not count.
        self.check_marks();
        let slots = &self.slots;
        let index = if self.free != NO_SLOT {
            let next = slots[self.free as usize].note();
            mem::replace(&mut self.free, next)
        } else if self.used_slots() < slots.len() {
            self.slots.grow(self.used_slots()..self.used_slots() + 1);
            slots[self.used_slots()].set_generation(self.first_generation);
            self.used += 1;
            self.used - 1
        } else {
            let (what, limit) = ("objects", slots.len() as u64);
            return Err(Error::LimitReached { what, limit });
        };
        self.alive += 1;
        let object = self.renew(index);
        if let Some(history) = &mut self.history {
            history.note(object, Some(self.free));
        }
        Ok(object)
    }

    pub(crate) fn destroy(&mut self, object: ObjectId) -> bool {
        if !self.is_alive(object) {
            return false;
        }
        // A tap asks for the object's marks, which checks them. Checking always keeps the changes in the same
        // order without a tap.
        self.check_marks();
        self.pending.remove(&self.slots, object);
        self.alive -= 1;
        if let Some(history) = &mut self.history {
            history.note(object, None);
        }
        let slot = self.renew(object.index() as u32);
        // A slot whose generations are used up is retired, so no handle ever comes back to life.
        if slot.generation() != 0 {
            self.slots[object.index()].set_note(self.free);
            self.free = object.index() as u32;
        }
        true
    }

    fn renew(&mut self, index: u32) -> ObjectId {
        let generation = self.slots[index as usize].generation().wrapping_add(1);
        self.note_for_mirror(SlotChange::Renewed(ObjectId::new(index, generation)));
        self.renew_to(index, generation)
    }

    fn renew_to(&mut self, index: u32, generation: u32) -> ObjectId {
        self.slots[index as usize].set_generation(generation);
        self.pending.has_news = true;
        if let Some(renewed) = &mut self.renewed {
            if renewed.len() == renewed.capacity() {
                forget_repeats(renewed, self.used);
            }
            renewed.push(index);
        }
        ObjectId::new(index, generation)
    }

    #[inline(always)]
    pub(crate) fn mark(&mut self, object: ObjectId, mask: DirtyMask) {
        if mask.0 != 0 {
            self.pending.mark(&self.slots, Change { object, mask });
        }
    }

    pub(crate) fn distinct_marks<'a>(&'a mut self, destroyed: &'a [ObjectId]) -> DistinctMarks<'a> {
        self.pending.distinct_marks(&self.slots, destroyed)
    }

    #[inline]
    pub(crate) fn check_marks(&mut self) {
        self.pending.check_marks(&self.slots);
    }

    /// Adds what other threads have logged to the pending marks.
    fn take_logged_marks(&mut self) {
        if let Some(shared) = self.slots.shared() {
            shared.take_logged(|mark| self.pending.mark(&self.slots, mark));
        }
    }

    /// What has been marked on the object in this pass, unless it is gone.
    pub(crate) fn marks_of(&mut self, object: ObjectId) -> Option<DirtyMask> {
        self.take_logged_marks();
        self.check_marks();
        self.is_alive(object).then(|| {
            let pending = self.pending.find(&self.slots, object);
            let pending = pending.map_or(0, |index| self.pending.changes[index].mask.0);
            let listed = (self.slots.shared()).map_or(0, |shared| {
                shared.list.marks(object.index(), object.generation())
            });
            DirtyMask(pending | listed)
        })
    }

    /// Whether anything has been marked, created or destroyed since the tap last asked.
    pub(crate) fn take_news(&mut self) -> bool {
        self.spread_news();
        mem::take(&mut self.has_news_for_tap)
    }

    /// The same for a recording. The marks of other threads count until they are gathered.
    pub(crate) fn take_news_for_recording(&mut self) -> bool {
        self.spread_news();
        mem::take(&mut self.has_news_for_recording)
            || self.slots.shared().is_some_and(SharedMarks::has_marks)
    }

    fn spread_news(&mut self) {
        self.check_marks();
        let has_news = mem::take(&mut self.pending.has_news);
        self.has_news_for_tap |= has_news;
        self.has_news_for_recording |= has_news;
    }

    /// The tick thread's marks of this pass, up to `take_news`, and perhaps some of other threads.
    pub(crate) fn pending(&self) -> &[Change] {
        &self.pending.changes
    }

    #[inline]
    pub(crate) fn has_marks(&self) -> bool {
        !self.pending.is_empty() || self.slots.shared().is_some_and(SharedMarks::has_marks)
    }

    /// Makes all marks so far `pending`, also those of other threads.
    #[inline]
    pub(crate) fn gather_marks(&mut self) {
        if let Some(shared) = self.slots.shared() {
            shared.take_listed(|mark| self.pending.mark(&self.slots, mark));
            self.take_logged_marks();
        }
        self.check_marks();
    }

    /// Ends a pass: reports the tick thread's marks, and those of other threads that have been gathered.
    pub(crate) fn collapse(&mut self) {
        self.check_marks();
        if self.check_pace.is_due(self.most_slots()) {
            self.check_invariants();
        }
        self.pending.end_pass(&mut self.reported);
    }

    pub(crate) fn forget_changes(&mut self) {
        self.reported.clear();
    }

    pub(crate) fn changes(&self) -> &[Change] {
        &self.reported
    }

    /// The slots that changed owner since `forget_renewed`.
    pub(crate) fn renewed(&self) -> &[u32] {
        self.renewed.as_deref().unwrap_or_default()
    }

    pub(crate) fn track_renewed(&mut self) {
        self.renewed.get_or_insert_default();
    }

    pub(crate) fn forget_renewed(&mut self) {
        self.renewed.iter_mut().for_each(Vec::clear);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::shim::MARKS_IN_LOG;

    #[test]
    fn a_slot_is_retired_when_its_generations_run_out() {
        let mut objects = Objects::new(2, 0);
        let first = objects.create().unwrap();
        objects.destroy(first);
        objects.slots[0].set_generation(u32::MAX - 1);
        let last = objects.create().unwrap();
        assert_eq!((last.index(), last.generation()), (0, u32::MAX));
        assert!(objects.destroy(last));
        assert_eq!(objects.create().unwrap().index(), 1);
        assert!(objects.create().is_err());
        assert!(!objects.is_alive(first) && !objects.is_alive(ObjectId::NULL));
    }

    #[test]
    fn an_objects_marks_include_those_in_a_log_and_on_the_list() {
        let mut objects = Objects::new(1, 0);
        let (object, marker) = (objects.create().unwrap(), objects.marker());
        objects.mark(object, DirtyMask(1));
        (0..MARKS_IN_LOG).for_each(|_| _ = marker.mark_dirty(object, DirtyMask(2)));
        marker.mark_dirty(object, DirtyMask(4));
        assert_eq!(objects.marks_of(object), Some(DirtyMask(7)));
        objects.gather_marks();
        objects.collapse();
        let mask = DirtyMask(7);
        assert_eq!(objects.changes(), [Change { object, mask }]);
    }

    #[test]
    fn distinct_marks_have_the_outcome_of_a_mark_for_each() {
        let changes = |is_distinct: bool, others: usize| {
            let mut objects = Objects::new(40_000, 0);
            let all: Vec<_> = (0..40_000).map(|_| objects.create().unwrap()).collect();
            let every = |step| all.iter().copied().step_by(step);
            (every(3).take(others)).for_each(|id| objects.mark(id, DirtyMask(1)));
            let destroyed: Vec<_> = every(5).take(others).collect();
            destroyed
                .iter()
                .for_each(|&id| assert!(objects.destroy(id)));
            for (step, mask) in [(7, DirtyMask(2)), (11, DirtyMask(4))] {
                let written = every(step);
                if is_distinct {
                    (objects.distinct_marks(&destroyed)).extend(written.map(|id| (id, mask)));
                } else {
                    written.for_each(|id| objects.mark(id, mask));
                }
            }
            objects.collapse();
            objects.changes().to_vec()
        };
        for others in [0, 100, 5_000] {
            assert_eq!(changes(true, others), changes(false, others));
        }
    }

    #[test]
    fn marks_merge_across_the_wrap_of_the_note_counter() {
        let mut objects = Objects::new(8, 0);
        objects.pending.base = u32::MAX - 2;
        let all: Vec<_> = (0..8).map(|_| objects.create().unwrap()).collect();
        for _pass in 0..3 {
            for bit in [1, 2] {
                all.iter().for_each(|&id| objects.mark(id, DirtyMask(bit)));
            }
            objects.collapse();
            let masks: Vec<_> = objects.changes().iter().map(|c| c.mask.0).collect();
            assert_eq!(masks, [3; 8]);
        }
    }
}
