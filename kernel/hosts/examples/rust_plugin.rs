//! The Rust half of a mixed engine: a static library that holds the C interface and a plugin, which
//! adds a typed listener to the kernel of a C host. `rust_plugin.c` is such a host.
//!
//! ```sh
//! cargo build --release -p tickwright-hosts --features plugin --example rust_plugin
//! cc kernel/hosts/examples/rust_plugin.c -Ikernel/capi/include target/release/examples/librust_plugin.a -lm
//! ```
#![allow(unsafe_code)]

use serde::{Deserialize, Serialize};
use tickwright::Event;
use tickwright_capi::{tw_kernel, tw_result, with_kernel};

/// Loot to be shared out.
#[derive(Event, Clone, Serialize, Deserialize)]
#[event(name = "loot.found", codec)]
struct Found {
    coins: u32,
    finders: u32,
}

/// What each finder gets.
#[derive(Event, Clone, Serialize, Deserialize)]
#[event(name = "loot.shared", codec)]
struct Shared {
    coins: u32,
}

/// Its listener panics if there are no finders.
///
/// # Safety
/// As for [`with_kernel`].
#[unsafe(no_mangle)]
pub unsafe extern "C" fn loot_plugin_install(kernel: *mut tw_kernel) -> tw_result {
    // SAFETY: the caller vouches for the pointer and the thread, and the kernel stays where it is.
    unsafe {
        with_kernel(kernel, |kernel| {
            kernel.on(|cx, found: &Found| {
                let coins = found.coins / found.finders;
                // A full queue is counted in the step's report.
                let _ = cx.publish(Shared { coins });
            });
            kernel.register::<Shared>()
        })
    }
}
