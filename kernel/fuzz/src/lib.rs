//! Fuzz targets for the parsers, on the games of the ordinary tests. `kernel/fuzz/run` runs them.
//!
//! Each accepts any bytes. It fails if our code panics, even where the kernel would contain that.

mod evolving;
mod files;
mod network;
mod text;

#[path = "../../../net/tests/replication/game.rs"]
#[expect(dead_code, reason = "the tests use the rest")]
mod game;
#[path = "../../tests/kernel/handling.rs"]
#[expect(dead_code, reason = "the tests use the rest")]
mod handling;
#[path = "../../../net/tests/replication/rig.rs"]
#[expect(dead_code, reason = "the tests use the rest")]
mod rig;
#[path = "../../tests/kernel/stateful.rs"]
#[expect(dead_code, reason = "the tests use the rest")]
mod stateful;
#[path = "../../tests/kernel/support.rs"]
#[expect(dead_code, reason = "the tests use the rest")]
mod support;
#[path = "../../../net/tests/replication/wire.rs"]
mod wire;
#[path = "../../tests/kernel/zones.rs"]
mod zones;

use std::panic;
use std::sync::Once;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

pub use evolving::shape;
pub use files::{journal, object, recovery, save, zone};
pub use network::packet;
pub use text::{console, table};

/// A binary for cargo-fuzz. Built without that, it runs the files that it is given.
#[macro_export]
macro_rules! target {
    ($target:ident) => {
        $crate::main!(|bytes: &[u8]| $crate::run($crate::$target, bytes));
    };
}

#[cfg(fuzzing)]
pub use libfuzzer_sys::fuzz_target as main;

/// Stands in for libFuzzer.
#[cfg(not(fuzzing))]
#[macro_export]
macro_rules! main {
    ($run:expr) => {
        fn main() -> std::io::Result<()> {
            std::env::args_os()
                .skip(1)
                .try_for_each(|path| std::fs::read(path).map(|bytes| $run(&bytes)))
        }
    };
}

/// Runs a target. The games' own panics are ignored, since a damaged state may well upset them.
///
/// # Panics
/// Anything else did.
pub fn run(target: fn(&[u8]), bytes: &[u8]) {
    // Relaxed: a target joins its threads.
    static HAS_PANICKED: AtomicBool = AtomicBool::new(false);
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        panic::set_hook(Box::new(|panic| {
            if !panic
                .location()
                .is_some_and(|place| place.file().contains("/tests/"))
            {
                eprintln!("{panic}");
                HAS_PANICKED.store(true, Relaxed);
            }
        }))
    });
    target(bytes);
    assert!(!HAS_PANICKED.swap(false, Relaxed), "a panic was contained");
}

#[test]
fn the_seeds_and_all_that_the_fuzzer_has_found_pass() {
    let targets = [
        ("console", console as fn(&[u8])),
        ("journal", journal),
        ("object", object),
        ("packet", packet),
        ("recovery", recovery),
        ("save", save),
        ("shape", shape),
        ("table", table),
        ("zone", zone),
    ];
    run(save, include_bytes!("../../tests/fixtures/version-1.save"));
    run(save, include_bytes!("../../tests/fixtures/version-2.save"));
    run(
        object,
        include_bytes!("../../tests/fixtures/version-1.object"),
    );
    for fixture in [
        &include_bytes!("../../tests/fixtures/version-1.journal")[..],
        include_bytes!("../../tests/fixtures/version-2.journal"),
    ] {
        run(journal, fixture);
        run(recovery, fixture);
    }
    for (name, target) in targets {
        let folder = std::path::Path::new(env!("CARGO_MANIFEST_DIR"))
            .join("inputs")
            .join(name);
        for file in folder
            .read_dir()
            .unwrap()
            .map(|entry| entry.unwrap().path())
        {
            println!("{file:?}");
            run(target, &std::fs::read(file).unwrap());
        }
    }
}
