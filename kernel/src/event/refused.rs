//! An event that is handed back.

use std::fmt;

use crate::base::error::Refusal;

/// An event that was not accepted, handed back.
#[derive(Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Refused<E> {
    /// Why.
    pub reason: Refusal,
    /// The event, untouched.
    pub event: E,
}

impl<E> Refused<E> {
    #[inline]
    pub(crate) fn map<T>(self, unwrap: impl FnOnce(E) -> T) -> Refused<T> {
        let (reason, event) = (self.reason, unwrap(self.event));
        Refused { reason, event }
    }
}

impl<E> fmt::Debug for Refused<E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (f.debug_struct("Refused").field("reason", &self.reason)).finish_non_exhaustive()
    }
}

impl<E: crate::event::Event> fmt::Display for Refused<E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} was refused: {}", E::NAME, self.reason)
    }
}

impl<E: crate::event::Event> std::error::Error for Refused<E> {}
