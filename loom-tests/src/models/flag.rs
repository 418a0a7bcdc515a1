use std::sync::Arc;

use loom::thread;

use super::exhaustively;
use crate::lockfree::flag::Flag;
use crate::shim::AtomicU64;
use crate::shim::Ordering::Relaxed;

#[test]
fn whoever_finds_it_raised_sees_what_came_before() {
    for is_raised in [Flag::is_raised, Flag::take] {
        exhaustively(move || {
            let shared = Arc::new((Flag::default(), AtomicU64::new(0)));
            let (flag, value) = &*shared;
            let raiser = shared.clone();
            let raising = thread::spawn(move || {
                let (flag, value) = &*raiser;
                value.store(1, Relaxed);
                flag.raise();
            });
            let was_seen = is_raised(flag);
            assert!(!was_seen || value.load(Relaxed) == 1);
            raising.join().unwrap();
            assert!(was_seen || is_raised(flag));
        });
    }
}
