//! A callback's kernel, apart from its world.

use std::fmt;
use std::marker::PhantomData;

use crate::base::error::Error;
use crate::base::ids::ScopeId;
use crate::event::audience::{Audience, Engine};
use crate::tick::core::Core;
use crate::tick::scopes::Scope;

/// All that a [`Context`](crate::Context) can do without the world, so that the world can stay
/// borrowed meanwhile; see [`Context::split`](crate::Context::split).
pub struct Controls<'a, W, A = Engine> {
    pub(crate) core: &'a mut Core<W>,
    pub(crate) scope: ScopeId,
    audience: PhantomData<fn(A)>,
}

impl<'a, W, A> Controls<'a, W, A> {
    #[inline(always)]
    pub(crate) fn new(core: &'a mut Core<W>, scope: ScopeId) -> Self {
        Self {
            core,
            scope,
            audience: PhantomData,
        }
    }

    /// The same kernel, from inside `scope`.
    ///
    /// # Errors
    /// [`Error::ScopeEnded`], or [`Error::Foreign`].
    pub fn within<B: Audience>(&mut self, scope: Scope<B>) -> Result<Controls<'_, W, B>, Error> {
        self.core.scopes.check(scope.id(), B::NAME)?;
        Ok(Controls::new(self.core, scope.id()))
    }
}

impl<W, A> fmt::Debug for Controls<'_, W, A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (f.debug_struct("Controls").field("tick", &self.core.tick)).finish_non_exhaustive()
    }
}
