//! Every handshake between threads lives in `lockfree/`, where loom and `.ci/weaken` reach it.

use std::fs;
use std::path::{Path, PathBuf};

const LIBRARIES: [&str; 4] = ["src", "capi/src", "inspect/src", "../net/src"];
const EXEMPT: [&str; 2] = ["src/lockfree", "src/base/shim.rs"];

const NAMES: [&str; 6] = [
    "Acquire",
    "Release",
    "AcqRel",
    "SeqCst",
    "AtomicWaker",
    "AtomicCell",
];
const CALLS: [&str; 3] = ["fence(", "thread::park", "unpark("];

fn has_handshake(line: &str) -> bool {
    let code = line.split("//").next().unwrap_or_default();
    let mut words = code.split(|letter: char| !letter.is_alphanumeric() && letter != '_');
    words.any(|word| NAMES.contains(&word)) || CALLS.iter().any(|call| code.contains(call))
}

/// The files and line numbers of all handshakes under `path`.
fn handshakes(path: &Path) -> Vec<(PathBuf, usize)> {
    if path.is_dir() {
        let entries = fs::read_dir(path).unwrap();
        return entries
            .flat_map(|entry| handshakes(&entry.unwrap().path()))
            .collect();
    }
    if path.extension().is_some_and(|extension| extension != "rs") {
        return Vec::new();
    }
    let text = fs::read_to_string(path).unwrap();
    let found = (1..)
        .zip(text.lines())
        .filter(|(_, line)| has_handshake(line));
    found.map(|(number, _)| (path.to_owned(), number)).collect()
}

#[test]
fn outside_lockfree_no_atomic_orders_anything_and_no_thread_parks() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let (inside, outside): (Vec<_>, Vec<_>) = (LIBRARIES.iter())
        .flat_map(|library| handshakes(&root.join(library)))
        .partition(|(file, _)| {
            EXEMPT
                .iter()
                .any(|exempt| file.starts_with(root.join(exempt)))
        });
    assert!(!inside.is_empty(), "the search finds nothing");
    assert!(
        outside.is_empty(),
        "these belong in lockfree/, with a loom model: {outside:#?}"
    );
}

#[test]
fn the_search_knows_a_handshake_from_a_counter() {
    assert!(has_handshake("done.store(true, Ordering::Release);"));
    assert!(has_handshake("atomic::compiler_fence(order);"));
    assert!(has_handshake("writer.thread().unpark();"));
    assert!(!has_handshake(
        "count.fetch_add(1, Relaxed); // No Release is needed."
    ));
    assert!(!has_handshake("let fence = ring.release(Released);"));
}
