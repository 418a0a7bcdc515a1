//! Errors that a sanitizer must report, to show that it is at work.
#![expect(unsafe_code, reason = "the errors are planted")]

use std::hint::black_box;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

#[test]
#[ignore = "undefined behaviour, for ThreadSanitizer"]
fn thread() {
    let mut value = 0_u64;
    let address = (&raw mut value).expose_provenance();
    // SAFETY: none. Two threads write it.
    let write = || unsafe { std::ptr::with_exposed_provenance_mut::<u64>(address).write(1) };
    // The sanitizer can miss writes at the same instant, and one after the other thread has ended. So they take
    // turns, by a relaxed counter, which orders nothing.
    let writes = AtomicU8::new(0);
    let wait_for = |count| {
        while writes.load(Relaxed) < count {
            std::thread::yield_now();
        }
    };
    let take_turn = |turn| {
        wait_for(turn);
        write();
        writes.fetch_add(1, Relaxed);
        wait_for(2);
    };
    std::thread::scope(|scope| {
        scope.spawn(|| take_turn(0));
        take_turn(1);
    });
}

#[test]
#[ignore = "undefined behaviour, for AddressSanitizer"]
fn address() {
    let freed = black_box(Box::new(0_u64)).as_ref() as *const u64;
    // SAFETY: none. The box is gone.
    black_box(unsafe { freed.read() });
}
