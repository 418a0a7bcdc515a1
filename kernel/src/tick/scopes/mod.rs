//! Scopes: buses with a lifetime.

mod ending;
mod owned;
mod table;

use std::fmt;
use std::marker::PhantomData;

pub(crate) use table::{ScopeCleanup, Scopes};

use crate::base::ids::ScopeId;

/// A bus with a lifetime, such as a module or a map, whose audience is `A`. This is its handle.
///
/// - **It hears** the events of the engine and of the lanes that are granted to `A`.
/// - **What it publishes** reaches its own listeners alone, and the outbox if it has a receiver.
/// - **It owns** the listeners, timers, requests and clean-ups that are added
///   [within](crate::Kernel::within) it, also by its own listeners and timers.
/// - **[Ending](crate::Kernel::end_scope) it** ends its children, delivers
///   [`ScopeEnding`](crate::events::ScopeEnding), runs the clean-ups, and drops the rest.
///
/// ```
/// use tickwright::{Audience, Event, Kernel};
///
/// enum Game {}
/// impl Audience for Game {
///     const NAME: &str = "game";
/// }
///
/// #[derive(Event)]
/// #[event(name = "door.opened", audiences(Game))]
/// struct Opened;
///
/// let (mut kernel, mut doors) = (Kernel::<u32>::builder().build()?, 0);
/// let map = kernel.open_scope::<Game>("map")?;
/// kernel.within(map)?.on(|cx, _: &Opened| *cx.world += 1);
///
/// for _ in 0..2 {
///     kernel.publish(Opened)?;
///     kernel.step(&mut doors, kernel.period());
///     kernel.end_scope(&mut doors, map);
/// }
/// assert_eq!(doors, 1);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Scope<A> {
    id: ScopeId,
    audience: PhantomData<fn(A)>,
}

impl<A> Scope<A> {
    pub(crate) fn new(id: ScopeId) -> Self {
        let audience = PhantomData;
        Self { id, audience }
    }

    /// The handle without its audience.
    pub fn id(self) -> ScopeId {
        self.id
    }
}

impl<A> Clone for Scope<A> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<A> Copy for Scope<A> {}

impl<A> PartialEq for Scope<A> {
    fn eq(&self, other: &Self) -> bool {
        self.id == other.id
    }
}

impl<A> Eq for Scope<A> {}

impl<A> fmt::Debug for Scope<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.id.fmt(f)
    }
}

impl<A> From<Scope<A>> for ScopeId {
    fn from(scope: Scope<A>) -> Self {
        scope.id
    }
}

/// A scope's name and place. A plain `&str` converts to one.
#[derive(Clone, Debug)]
#[must_use]
pub struct ScopeConfig {
    name: String,
    parent: Option<ScopeId>,
    is_loading: bool,
}

impl ScopeConfig {
    /// A scope with a name that has no `/`, and that none of its open siblings has.
    pub fn new(name: impl Into<String>) -> Self {
        let (name, parent) = (name.into(), None);
        Self {
            name,
            parent,
            is_loading: false,
        }
    }

    /// Holds the timers that are scheduled within it, or within a scope inside it, until it
    /// [begins](crate::InScope::begin). However long loading takes, they then have all their time.
    pub fn loading(mut self) -> Self {
        self.is_loading = true;
        self
    }

    /// The scope that holds it and ends it. By default that is the one it is opened from, if any.
    pub fn parent(mut self, parent: impl Into<ScopeId>) -> Self {
        self.parent = Some(parent.into());
        self
    }
}

impl From<&str> for ScopeConfig {
    fn from(name: &str) -> Self {
        Self::new(name)
    }
}

impl From<String> for ScopeConfig {
    fn from(name: String) -> Self {
        Self::new(name)
    }
}
