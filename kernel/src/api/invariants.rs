//! For property tests, which check after every action and in any build.

use crate::kernel::Kernel;

/// Panics unless the invariants of the timers and of the object table hold.
pub fn check_invariants<W: 'static>(kernel: &mut Kernel<W>) {
    kernel.core.timers.check_invariants();
    kernel.core.objects.unwatched().check_invariants();
}
