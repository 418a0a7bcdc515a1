//! How a recording learns what the host has changed between two steps.
//!
//! Each part of the state is [`Watched`], so borrowing it mutably marks it, and the next step records the marked
//! parts whole. A new method is therefore recorded rightly without saying anything. The timers and the objects are
//! too large to record often, so a method can name its change to them as a [`Call`] instead.

use std::mem;
use std::ops::{Deref, DerefMut};

#[derive(Default)]
pub(crate) struct Watched<T> {
    value: T,
    pub(crate) is_marked: bool,
}

impl<T> Watched<T> {
    pub(crate) fn new(value: T) -> Self {
        Self {
            value,
            is_marked: false,
        }
    }

    /// For work that changes nothing which a journal holds, such as marking an object or filling a cache.
    #[inline(always)]
    pub(crate) fn unwatched(&mut self) -> &mut T {
        &mut self.value
    }

    pub(crate) fn mark(&mut self) {
        self.is_marked = true;
    }

    pub(crate) fn take_mark(&mut self) -> bool {
        mem::take(&mut self.is_marked)
    }
}

impl<T> Deref for Watched<T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        &self.value
    }
}

impl<T> DerefMut for Watched<T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut T {
        self.is_marked = true;
        &mut self.value
    }
}
