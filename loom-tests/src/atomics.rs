//! Loom's atomics, with three changes: one ordering can be weakened, a failed exchange can be stale, and
//! a store to a boolean comes after the exchanges that did not see it.

use std::panic::Location;
use std::sync::LazyLock;

use loom::sync::atomic::Ordering::{self, AcqRel, Acquire, Relaxed, Release};

/// `WEAKEN=ring.rs:57:Acquire` takes that half away from the ordering on that line; see `.ci/weaken`.
static WEAKEN: LazyLock<Option<(String, u32, Ordering)>> = LazyLock::new(|| {
    let place = std::env::var("WEAKEN").ok()?;
    let [file, line, half] = Vec::from_iter(place.split(':'))[..] else {
        panic!("WEAKEN must be FILE:LINE:HALF");
    };
    let half = [("Acquire", Acquire), ("Release", Release)]
        .into_iter()
        .find(|(name, _)| *name == half);
    Some((
        format!("lockfree/{file}"),
        line.parse().expect("a line"),
        half.expect("Acquire or Release").1,
    ))
});

#[track_caller]
fn weakened(ordering: Ordering) -> Ordering {
    let caller = Location::caller();
    match (&*WEAKEN, ordering) {
        (Some((file, line, _)), _) if caller.line() != *line || !caller.file().ends_with(file) => {
            ordering
        }
        (Some((.., Acquire)), AcqRel) => Release,
        (Some((.., Release)), AcqRel) => Acquire,
        (Some((.., half)), _) if *half == ordering => Relaxed,
        _ => ordering,
    }
}

macro_rules! atomic {
    ($name:ident($value:ty): $($method:ident)*) => {
        #[derive(Debug, Default)]
        pub(crate) struct $name(loom::sync::atomic::$name);

        impl $name {
            pub(crate) fn new(value: $value) -> Self {
                Self(loom::sync::atomic::$name::new(value))
            }

            #[track_caller]
            pub(crate) fn load(&self, ordering: Ordering) -> $value {
                self.0.load(weakened(ordering))
            }

            $(atomic!(@method $method $value);)*
        }
    };
    (@method store $value:ty) => {
        #[track_caller]
        pub(crate) fn store(&self, value: $value, ordering: Ordering) {
            self.0.store(value, weakened(ordering));
        }
    };
    (@method compare_exchange $value:ty) => {
        /// One that fails is a plain load, which may be stale. Loom's own always reads the newest value.
        #[track_caller]
        pub(crate) fn compare_exchange(&self, old: $value, new: $value, success: Ordering, failure: Ordering) -> Result<$value, $value> {
            match self.load(failure) {
                seen if seen != old => Err(seen),
                _ => self.0.compare_exchange(old, new, weakened(success), weakened(failure)),
            }
        }
    };
    (@method $method:ident $value:ty) => {
        #[track_caller]
        pub(crate) fn $method(&self, value: $value, ordering: Ordering) -> $value {
            self.0.$method(value, weakened(ordering))
        }
    };
}

atomic!(AtomicBool(bool): swap);
atomic!(AtomicU32(u32): store swap compare_exchange);
atomic!(AtomicU64(u64): store swap fetch_add fetch_or compare_exchange);

impl AtomicBool {
    /// Loom leaves a store unordered with an exchange that did not see it. A seat that was given back
    /// during another's failed claim could then seem taken for ever, which no real atomic allows.
    #[track_caller]
    pub(crate) fn store(&self, value: bool, ordering: Ordering) {
        self.swap(value, ordering);
    }
}
