//! Running the binary.

use std::process::{Command, Output};

use serde_json::Value;

pub fn arena(arguments: &str) -> Output {
    let mut command = Command::new(env!("CARGO_BIN_EXE_arena"));
    command.current_dir(env!("CARGO_MANIFEST_DIR"));
    command.args(arguments.split_whitespace()).output().unwrap()
}

pub fn report(arguments: &str) -> Value {
    let output = arena(&format!("run --json {arguments}"));
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    serde_json::from_slice(&output.stdout).unwrap()
}

pub fn number(report: &Value, pointer: &str) -> u64 {
    report
        .pointer(pointer)
        .and_then(Value::as_u64)
        .unwrap_or_else(|| panic!("no {pointer}"))
}

pub fn replayed(path: &str) -> Value {
    let output = arena(&format!("replay --json {path}"));
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    serde_json::from_slice(&output.stdout).unwrap()
}

pub fn paths<const N: usize>(names: [&str; N]) -> (tempfile::TempDir, [String; N]) {
    let folder = tempfile::tempdir().unwrap();
    let paths = names.map(|name| folder.path().join(name).display().to_string());
    (folder, paths)
}
