//! Calling C's listeners for the kernel's loop over thunks: one frame serves a whole run of them.

use std::ffi::c_void;

use tickwright::__private::capi::{Caller, set_scope, without_audience};
use tickwright::{Context, ScopeId};

use super::gate::Frame;
use super::{Lent, tw_kernel};

type Listen = unsafe extern "C" fn(*mut tw_kernel, *mut c_void, *const c_void);

/// A frame that the gate points to. Between two calls no host code runs, so the kernel has it to itself.
#[derive(Clone, Copy)]
pub(crate) struct Session(*mut Frame<'static>);

impl Session {
    pub(crate) fn thunk(listen: Listen, user: Lent) -> (usize, [usize; 2], Lent) {
        let host = std::ptr::from_ref(user.host()).expose_provenance();
        (
            host,
            [listen as usize, user.pointer().expose_provenance()],
            user,
        )
    }

    #[inline(always)]
    fn frame(&mut self) -> &mut Frame<'static> {
        // SAFETY: `open` lends a session only while its frame lives, and no callback is running.
        unsafe { &mut *self.0 }
    }
}

impl Caller<()> for Session {
    #[inline(always)]
    fn open<T>(host: usize, cx: &mut Context<'_, ()>, work: impl FnOnce(Self) -> T) -> T {
        // SAFETY: the kernel gives back only what `thunk` made, so this is its own host.
        let host = unsafe { &*(host as *const tw_kernel) };
        (host.gate)
            .with_frame(host, cx, |frame| work(Self(frame)))
            .0
    }

    #[inline(always)]
    fn cx(&mut self) -> Context<'_, ()> {
        without_audience(&mut self.frame().cx)
    }

    #[inline(always)]
    fn enter(&mut self, scope: ScopeId) {
        set_scope(&mut self.frame().cx, scope);
    }

    #[inline(always)]
    fn call(&mut self, &[listen, user]: &[usize; 2], bytes: &[u8]) {
        let host = self.frame().host;
        // SAFETY: the kernel gives back only what `thunk` made, while it holds the user data, and with
        // an event of the listener's type.
        unsafe {
            let listen = std::mem::transmute::<*const (), Listen>(listen as *const ());
            listen(host, user as *mut c_void, bytes.as_ptr().cast());
        }
    }

    fn take_fault(&mut self) -> Option<String> {
        self.frame().said.take()?.fault
    }
}
