//! The contenders that `c_dispatch.cpp` holds.
#![allow(unsafe_code)]

use std::ffi::c_void;

// What the C++ calls.
use tickwright_capi as _;

use crate::cases::dispatch::{Bus, Counters, Planned};

unsafe extern "C" {
    pub safe fn bus_create_plain() -> CppBus;
    pub safe fn bus_create_wrapped() -> CppBus;
    pub safe fn bus_create_signals() -> CppBus;
    pub safe fn bus_create_trigger() -> CppBus;
    fn bus_destroy(bus: *mut c_void);
    fn bus_counters(bus: *mut c_void) -> *const c_void;
    fn bus_frame(bus: *mut c_void, events: *const c_void, count: usize);
}

#[repr(transparent)]
pub struct CppBus(*mut c_void);

// Rust promises no layout for a tuple, so this checks that it has the one that the C++ expects.
const _: () = assert!(size_of::<Planned>() == 24 && std::mem::offset_of!(Planned, 1) == 8);

impl Bus for CppBus {
    fn frame(&mut self, events: &[Planned]) {
        // SAFETY: the bus lives, and the events have its layout.
        unsafe { bus_frame(self.0, events.as_ptr().cast(), events.len()) };
    }

    fn counters(&self) -> &Counters {
        // SAFETY: they have the same layout, and change only in a frame.
        unsafe { &*bus_counters(self.0).cast() }
    }
}

impl Drop for CppBus {
    fn drop(&mut self) {
        // SAFETY: this is its only owner.
        unsafe { bus_destroy(self.0) };
    }
}
