//! How a recording learns what the host has changed between two steps.
//!
//! Each part of the state is [`Watched`], so borrowing it mutably marks it, and the next step records the marked
//! parts whole. A new method is therefore recorded rightly without saying anything. The timers and the objects are
//! too large to record often, so a method can name its change to them as a [`Call`] instead.

use std::mem;
use std::ops::{Deref, DerefMut};

use super::Call;
use crate::Kernel;
use crate::core_state::Core;
use crate::state::{Damage, Parts};

#[derive(Default)]
pub(crate) struct Watched<T> {
    value: T,
    is_marked: bool,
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

impl<W> Core<W> {
    /// Does `work`. Between steps, a journal holds what that did to the timers and the objects as the call that
    /// `describe` gives. `None` says that it did nothing to them.
    #[inline(always)]
    pub(crate) fn as_call<T>(
        &mut self,
        work: impl FnOnce(&mut Self) -> T,
        describe: impl FnOnce(&Self, &T) -> Result<Option<Call>, Damage>,
    ) -> T {
        let marks = (self.timers.is_marked, self.objects.is_marked);
        let outcome = work(self);
        if self.tape.as_ref().is_some_and(|tape| !tape.is_stepping) {
            std::hint::cold_path();
            (self.timers.is_marked, self.objects.is_marked) = marks;
            self.add_call(describe(self, &outcome));
        }
        outcome
    }

    #[inline(never)]
    fn add_call(&mut self, call: Result<Option<Call>, Damage>) {
        match (&mut self.tape, call) {
            (Some(tape), Ok(call)) => tape.calls.extend(call),
            (Some(tape), Err(Damage(cause))) => tape.fail(cause),
            (None, _) => {}
        }
    }
}

impl<W: 'static> Kernel<W> {
    /// What has been marked since this was last called.
    pub(crate) fn take_marks(&mut self) -> Option<Parts> {
        let is_small_marked = self.core.take_mark() | self.modules.take_mark();
        let core = self.core.unwatched();
        let marks = [
            // Publishing is too frequent to mark the core, and shows in the queue's length.
            (Parts::Events, self.dispatcher.has_news(core)),
            (Parts::Small, is_small_marked),
            (Parts::Cvars, core.cvars.take_mark()),
            (
                Parts::Content,
                core.handlers.take_mark() | core.data.take_mark(),
            ),
            (Parts::Timers, core.timers.take_mark()),
            // A replay opens and ends scopes by the host's callbacks, which may change anything.
            (
                Parts::All,
                core.objects.take_mark()
                    | core.scopes.by_path.take_mark()
                    | self.keeper.sections.take_mark(),
            ),
        ];
        (marks.into_iter())
            .filter_map(|(parts, is_marked)| is_marked.then_some(parts))
            .max()
    }
}
