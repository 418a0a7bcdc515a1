//! What a callback is given.

use std::marker::PhantomData;

use crate::core_state::Core;
use crate::{Audience, Engine, Error, Origin, Scope, ScopeId};

/// The world and the kernel, as a listener, a timer's callback or a module sees them.
///
/// A callback that a [`Scope`] owns runs within that scope, which owns what the callback adds and
/// alone hears what it publishes. A scope's listeners and clean-ups know its audience as `A`.
///
/// ```
/// # use tickwright::{Event, Kernel};
/// #[derive(Event)]
/// #[event(name = "fuse.burnt")]
/// struct Burnt;
///
/// #[derive(Event)]
/// #[event(name = "bomb.exploded")]
/// struct Exploded { damage: u32 }
///
/// let (mut kernel, mut health) = (Kernel::<u32>::builder().build()?, 100);
/// kernel.on(|cx, _: &Burnt| assert!(cx.publish(Exploded { damage: 30 }).is_ok()));
/// kernel.on(|cx, blast: &Exploded| *cx.world -= blast.damage);
///
/// kernel.publish(Burnt)?;
/// kernel.step(&mut health, kernel.period());
/// assert_eq!(health, 70);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Context<'a, W, A = Engine> {
    /// The host's own data, as passed to [`Kernel::step`](crate::Kernel::step).
    pub world: &'a mut W,
    pub(crate) core: &'a mut Core<W>,
    pub(crate) scope: ScopeId,
    audience: PhantomData<fn(A)>,
}

impl<W: 'static, A> Context<'_, W, A> {
    /// Keeps the current event from its remaining listeners, the outbox and the bridges. Does nothing
    /// to a batched event, or outside a listener.
    #[inline]
    pub fn stop_event(&mut self) {
        (self.core.event_stopped, self.core.attention) = (true, true);
    }

    /// Where the current event, or all of the current slice, came from.
    #[inline]
    pub fn origin(&self) -> Origin {
        self.core.origin
    }

    /// The same world and kernel, from inside `scope`.
    ///
    /// # Errors
    /// [`Error::ScopeEnded`], or [`Error::Foreign`].
    pub fn within<B: Audience>(&mut self, scope: Scope<B>) -> Result<Context<'_, W, B>, Error> {
        self.core.scopes.check(scope.id(), B::NAME)?;
        Ok(self.enter(scope.id()))
    }

    /// Does what [`Kernel::end_scope`](crate::Kernel::end_scope) does, as soon as the current event,
    /// batch, timer or module is done. That is before any event that waits in the queue, so build
    /// what replaces the scope from one of those, such as [`ScopeEnded`](crate::events::ScopeEnded).
    ///
    /// Returns false if the scope has ended or is about to.
    pub fn end_scope(&mut self, scope: impl Into<ScopeId>) -> bool {
        self.core.attention = true;
        self.core.scopes.doom(scope.into())
    }
}

impl<W, A> Context<'_, W, A> {
    #[inline(always)]
    pub(crate) fn enter<B>(&mut self, scope: ScopeId) -> Context<'_, W, B> {
        Context {
            world: self.world,
            core: self.core,
            scope,
            audience: PhantomData,
        }
    }
}

impl<'a, W> Context<'a, W> {
    #[inline(always)]
    pub(crate) fn new(world: &'a mut W, core: &'a mut Core<W>) -> Self {
        Self {
            world,
            core,
            scope: ScopeId::ROOT,
            audience: PhantomData,
        }
    }

    /// The scope that this callback runs within. Only a timer's callback can have one: the scope
    /// that scheduled the timer.
    pub fn scope_id(&self) -> Option<ScopeId> {
        self.scope.unless_root()
    }

    /// The same world and kernel, from outside every scope: for the callback of a scope's timer to
    /// publish to the whole engine, say.
    pub fn unscoped(&mut self) -> Context<'_, W> {
        self.enter(ScopeId::ROOT)
    }
}

impl<W, A> std::fmt::Debug for Context<'_, W, A> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        (f.debug_struct("Context").field("tick", &self.core.tick)).finish_non_exhaustive()
    }
}
