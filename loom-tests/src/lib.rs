//! Loom models over the kernel's own lock-free source.
//!
//! `erased` and `lockfree` are the files that ship. Only `base::shim` differs: here it hands
//! them loom's atomics and cells.
#![cfg(test)]

#[path = "../../kernel/src/erased/mod.rs"]
#[expect(
    dead_code,
    unused_imports,
    reason = "the single-threaded parts need no model"
)]
mod erased;
#[path = "../../kernel/src/lockfree/mod.rs"]
#[expect(dead_code, reason = "the statistics and notes need no model")]
mod lockfree;
#[path = "../../kernel/src/base/name_key.rs"]
mod name_key;
#[path = "../../kernel/src/base/platform/prefetch.rs"]
mod platform;

mod atomics;
mod models;
mod shim;

use tickwright::{Event, Refusal};

/// What those files import, at the kernel's own paths.
mod base {
    pub(crate) use tickwright::{self as error, self as ids, self as object_id};

    pub(crate) mod fault {
        pub(crate) fn contain<R>(work: impl FnOnce() -> R) -> std::thread::Result<R> {
            std::panic::catch_unwind(std::panic::AssertUnwindSafe(work))
        }
    }
    pub(crate) mod name_key {
        pub(crate) use crate::name_key::*;
    }
    pub(crate) mod platform {
        pub(crate) use crate::platform::*;
    }
    pub(crate) mod shim {
        pub(crate) use crate::shim::*;
    }
}

mod event {
    pub(crate) use tickwright::{self as catalogue, Event};

    pub(crate) mod envelope {
        pub(crate) use tickwright::__private::tests::{Envelope, Role};
        pub(crate) use tickwright::{Origin, Receiver};
    }
}
