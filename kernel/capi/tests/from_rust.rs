//! What takes Rust to test: panics, and counting allocations.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_char, c_void};
use std::ptr::{null, null_mut};

use tickwright::events::Ready;
use tickwright_capi::tw_result::{self, *};
use tickwright_capi::with_kernel;

#[derive(Clone, Copy, Default)]
#[repr(C)]
struct Handle(u64, u64);

type Pointer = *mut c_void;
type Listen = unsafe extern "C" fn(Pointer, Pointer, *const c_void);

unsafe extern "C" {
    fn tw_kernel_create(config: *const c_void, kernel: &mut Pointer, error: Pointer) -> tw_result;
    fn tw_kernel_step(kernel: Pointer, elapsed_ns: u64) -> tw_result;
    fn tw_kernel_error(kernel: Pointer) -> *const c_char;
    fn tw_kernel_destroy(kernel: Pointer) -> tw_result;
    fn tw_event_find(
        kernel: Pointer,
        name: *const c_char,
        size: usize,
        found: &mut Handle,
    ) -> tw_result;
    fn tw_event_publish(
        kernel: Pointer,
        event_type: Handle,
        event: *const u32,
        size: usize,
    ) -> tw_result;
    fn tw_listener_add(
        kernel: Pointer,
        scope: Pointer,
        event_type: Handle,
        priority: i32,
        listen: Listen,
        user: Pointer,
        destroy: Pointer,
        listener: Pointer,
    ) -> tw_result;
}

#[test]
fn a_panic_is_an_error_and_one_in_a_step_halts_the_kernel() {
    // SAFETY: each call is as the header demands, on one thread.
    unsafe {
        let mut kernel = null_mut();
        assert_eq!(tw_kernel_create(null(), &mut kernel, null_mut()), TW_OK);
        let message = || CStr::from_ptr(tw_kernel_error(kernel)).to_string_lossy();
        let added = with_kernel(kernel.cast(), |kernel| {
            kernel.on(|_, _: &Ready| panic!("in a listener"));
            panic!("in the set-up");
        });
        assert_eq!((added, &*message()), (TW_ERROR_PANIC, "in the set-up"));
        assert_eq!(tw_kernel_step(kernel, 1), TW_ERROR_FAULT);
        assert!(message().contains("in a listener"), "{}", message());
        assert_eq!(tw_kernel_step(kernel, 1), TW_ERROR_SHUT_DOWN);
        assert_eq!(tw_kernel_destroy(kernel), TW_OK);
    }
}

unsafe extern "C" fn add(_: Pointer, sum: Pointer, event: *const c_void) {
    // SAFETY: both are numbers.
    unsafe { *sum.cast::<u32>() += *event.cast::<u32>() };
}

#[test]
fn once_warm_publishing_and_stepping_allocate_nothing() {
    let config = tickwright::RawEventConfig::new("test.number", std::alloc::Layout::new::<u32>());
    let (mut kernel, mut number, mut sum) = (null_mut(), Handle::default(), 0_u32);
    // SAFETY: each call is as the header demands, on one thread.
    unsafe {
        assert_eq!(tw_kernel_create(null(), &mut kernel, null_mut()), TW_OK);
        with_kernel(kernel.cast(), |kernel| {
            kernel.register_raw(config).map(drop)
        });
        tw_event_find(kernel, c"test.number".as_ptr(), 4, &mut number);
        tw_listener_add(
            kernel,
            null_mut(),
            number,
            0,
            add,
            (&raw mut sum).cast(),
            null_mut(),
            null_mut(),
        );
        let round = || {
            (0..100).for_each(|_| _ = tw_event_publish(kernel, number, &1, 4));
            tw_kernel_step(kernel, 1);
        };
        round();
        assert_eq!(allocation_counter::measure(round).count_total, 0);
        tw_kernel_destroy(kernel);
    }
    assert_eq!(sum, 200);
}
