//! Errors that a sanitizer must report, to show that it is at work.
#![expect(unsafe_code, reason = "the errors are planted")]

use std::hint::black_box;

#[test]
#[ignore = "undefined behaviour, for ThreadSanitizer"]
fn thread() {
    let mut value = 0_u64;
    let address = (&raw mut value).expose_provenance();
    // SAFETY: none. Two threads write it.
    let write = || unsafe { std::ptr::with_exposed_provenance_mut::<u64>(address).write(1) };
    std::thread::scope(|scope| {
        scope.spawn(write);
        write();
    });
}

#[test]
#[ignore = "undefined behaviour, for AddressSanitizer"]
fn address() {
    let freed = black_box(Box::new(0_u64)).as_ref() as *const u64;
    // SAFETY: none. The box is gone.
    black_box(unsafe { freed.read() });
}
