//! The host's pointers, which its callbacks get back.

use std::ffi::c_void;
use std::ptr::NonNull;

use tickwright::Context;

use super::tw_kernel;

/// Frees user data. It is called exactly once, even if the call that was given it fails, unless that
/// could not read its config.
///
/// It runs on the tick thread, just before the outermost function returns, and may call any that
/// can be called between steps, other than `tw_kernel_destroy`.
pub type tw_destroy_fn = Option<unsafe extern "C" fn(user: *mut c_void)>;

/// Dropping it destroys it.
pub(crate) struct UserData {
    pointer: *mut c_void,
    destroy: tw_destroy_fn,
}

// SAFETY: we only hand the pointer back, on the threads that the header names for each callback.
unsafe impl Send for UserData {}
// SAFETY: as above.
unsafe impl Sync for UserData {}

impl UserData {
    /// # Safety
    /// `destroy` may be called once with `pointer`.
    pub(crate) unsafe fn new(pointer: *mut c_void, destroy: tw_destroy_fn) -> Self {
        Self { pointer, destroy }
    }

    pub(crate) fn pointer(&self) -> *mut c_void {
        self.pointer
    }
}

impl Drop for UserData {
    fn drop(&mut self) {
        if let Some(destroy) = self.destroy {
            // SAFETY: this is the one call.
            unsafe { destroy(self.pointer) };
        }
    }
}

/// How a closure in the kernel finds the `tw_kernel` that holds it.
pub(crate) struct HostRef(NonNull<tw_kernel>);

// SAFETY: it is followed only by the kernel's callbacks and destructors, and so on the tick thread.
unsafe impl Send for HostRef {}
// SAFETY: as above.
unsafe impl Sync for HostRef {}

impl HostRef {
    /// The result must go into that host's kernel, or be dropped by the call that made it.
    pub(crate) fn new(host: &tw_kernel) -> Self {
        Self(host.into())
    }

    #[inline(always)]
    pub(crate) fn get(&self) -> &tw_kernel {
        // SAFETY: a host never moves, and drops its kernel before anything else.
        unsafe { self.0.as_ref() }
    }
}

/// User data in a kernel. Dropping it has it destroyed once the kernel is free.
pub(crate) struct Lent {
    host: HostRef,
    data: UserData,
}

impl Lent {
    pub(super) fn new(host: &tw_kernel, data: UserData) -> Self {
        Self {
            host: HostRef::new(host),
            data,
        }
    }

    #[inline(always)]
    pub(crate) fn host(&self) -> &tw_kernel {
        self.host.get()
    }

    pub(crate) fn pointer(&self) -> *mut c_void {
        self.data.pointer
    }

    /// Runs a callback that may use the kernel, and returns its result and its explanation.
    #[inline(always)]
    pub(crate) fn call<A, T>(
        &self,
        cx: &mut Context<'_, (), A>,
        callback: impl FnOnce(*mut tw_kernel, *mut c_void) -> T,
    ) -> (T, String) {
        (self.host().gate).call(self.host(), cx, || {
            callback(self.host.0.as_ptr(), self.data.pointer)
        })
    }
}

impl Drop for Lent {
    fn drop(&mut self) {
        if let Some(destroy) = self.data.destroy.take() {
            self.host().retire(UserData {
                pointer: self.data.pointer,
                destroy: Some(destroy),
            });
        }
    }
}
