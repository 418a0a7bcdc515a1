//! Acting for a scope between steps.

use std::fmt;

use crate::kernel::Kernel;
use crate::tick::scopes::Scope;

/// A kernel between steps, seen from inside one of its scopes; see [`Kernel::within`]. The scope
/// owns what is added through it.
pub struct InScope<'a, W, A> {
    pub(crate) kernel: &'a mut Kernel<W>,
    pub(crate) scope: Scope<A>,
}

impl<W, A> fmt::Debug for InScope<'_, W, A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("InScope").field(&self.scope).finish()
    }
}
