//! Going through a column on several threads.

use std::ops::{Deref, DerefMut};

use crossbeam_utils::CachePadded;
use rayon::ThreadPool;
use rayon::prelude::*;

use super::{ColumnSlot, HeldValue, Tracked, Writes};
use crate::base::fault::contain;
use crate::base::object_id::ObjectId;

/// The column is cut without regard to the number of threads.
const SLOTS_PER_PART: usize = 512;

/// One object's value in a [parallel module](crate::Kernel::add_parallel_module). Only borrowing it mutably counts as a write.
pub struct TrackedMut<'a, T> {
    object: ObjectId,
    held: &'a mut HeldValue<T>,
    writes: &'a mut Writes<T>,
}

impl<T> Deref for TrackedMut<'_, T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        &self.held.value
    }
}

impl<T: Clone> DerefMut for TrackedMut<'_, T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut T {
        self.writes.lend(self.object, self.held)
    }
}

impl<T: std::fmt::Debug> std::fmt::Debug for TrackedMut<'_, T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.held.value.fmt(f)
    }
}

/// What one thread at a time does to some slots.
pub(crate) struct ColumnPart<T, O> {
    writes: Writes<T>,
    panic: Option<String>,
    pub(crate) output: O,
}

impl<T: Send> Tracked<T> {
    /// Shows `visit` each value, with the output of its part. A panic ends only its own part, so the outcome is the same on
    /// any number of threads. The first in the order of the slots is returned.
    pub(crate) fn visit_in_parallel<O: Default + Send>(
        &mut self,
        parts: &mut Vec<CachePadded<ColumnPart<T, O>>>,
        pool: Option<&ThreadPool>,
        visit: impl Fn(&mut O, ObjectId, TrackedMut<'_, T>) + Sync,
    ) -> Result<(), String> {
        let new_part = || {
            ColumnPart {
                writes: Writes::new(),
                panic: None,
                output: O::default(),
            }
            .into()
        };
        parts.resize_with(self.slots.len().div_ceil(SLOTS_PER_PART), new_part);
        let (pass, keeps_formers) = (self.writes.pass, self.writes.keeps_formers);
        let run = |number: usize, slots: &mut [ColumnSlot<T>], part: &mut ColumnPart<T, O>| {
            let ColumnPart {
                writes,
                panic,
                output,
            } = part;
            writes.pass = pass;
            writes.keeps_formers = keeps_formers;
            let visited = contain(|| {
                for (index, slot) in (number * SLOTS_PER_PART..).zip(slots) {
                    if let ColumnSlot::Full(held) = slot
                        && let Some(object) = held.living_owner(index)
                    {
                        visit(
                            output,
                            object,
                            TrackedMut {
                                object,
                                held,
                                writes,
                            },
                        );
                    }
                }
            });
            *panic = visited.err();
        };
        if let [only] = &mut parts[..] {
            run(0, &mut self.slots, only);
        } else if !parts.is_empty() {
            let all = self
                .slots
                .par_chunks_mut(SLOTS_PER_PART)
                .zip(&mut *parts)
                .enumerate();
            let run_all = || all.for_each(|(number, (slots, part))| run(number, slots, part));
            match pool {
                Some(pool) => pool.install(run_all),
                None => run_all(),
            }
        }
        for part in parts.iter_mut() {
            self.writes.objects.append(&mut part.writes.objects);
            self.writes.formers.append(&mut part.writes.formers);
        }
        (parts.iter_mut().find_map(|part| part.panic.take())).map_or(Ok(()), Err)
    }
}
