//! What a callback is given.

use std::marker::PhantomData;

use crate::base::error::Error;
use crate::base::ids::ScopeId;
use crate::event::audience::{Audience, Engine};
use crate::tick::controls::Controls;
use crate::tick::core::Core;
use crate::tick::scopes::Scope;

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
    /// The host's own data, as passed to [`Kernel::step`](crate::Kernel::step). To keep it borrowed
    /// across calls on the kernel, use [`split`](Self::split).
    pub world: &'a mut W,
    pub(crate) core: &'a mut Core<W>,
    pub(crate) scope: ScopeId,
    audience: PhantomData<fn(A)>,
}

impl<W: 'static, A> Context<'_, W, A> {
    /// The world and the kernel apart, to go through the one while using the other.
    ///
    /// ```
    /// # use tickwright::{DirtyMask, Kernel, ObjectId};
    /// let mut kernel = Kernel::<Vec<(ObjectId, u32)>>::builder().build()?;
    /// kernel.add_module("wandering", |cx| {
    ///     let (sheep, mut kernel) = cx.split();
    ///     for (object, place) in sheep {
    ///         *place += kernel.rng().below(3);
    ///         kernel.mark_dirty(*object, DirtyMask(1));
    ///     }
    /// })?;
    ///
    /// let mut sheep = vec![(kernel.create_object()?, 0), (kernel.create_object()?, 0)];
    /// kernel.step(&mut sheep, kernel.period());
    /// assert_eq!(kernel.changes().len(), 2);
    /// # Ok::<(), tickwright::Error>(())
    /// ```
    #[inline(always)]
    pub fn split(&mut self) -> (&mut W, Controls<'_, W, A>) {
        (self.world, Controls::new(self.core, self.scope))
    }

    /// The same world and kernel, from inside `scope`.
    ///
    /// # Errors
    /// [`Error::ScopeEnded`], or [`Error::Foreign`].
    pub fn within<B: Audience>(&mut self, scope: Scope<B>) -> Result<Context<'_, W, B>, Error> {
        self.core.scopes.check(scope.id(), B::NAME)?;
        Ok(self.enter(scope.id()))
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
