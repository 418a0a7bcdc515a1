//! Loom models over the kernel's own lock-free source.
//!
//! `erased`, `lockfree` and `platform` are the files that ship. Only `shim` differs: here it hands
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
#[path = "../../kernel/src/platform/prefetch.rs"]
mod platform;

mod atomics;
mod models;
mod shim;

use tickwright::{Declaration, Event, Refusal};
