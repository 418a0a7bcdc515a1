//! Running the binary.

use std::io::{BufRead, BufReader, Lines, Write};
use std::process::{Child, ChildStderr, Command, Output, Stdio};

use serde_json::Value;

fn command() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_arena"));
    command.env(
        "ARENA_CACHE",
        concat!(env!("CARGO_TARGET_TMPDIR"), "/graphs"),
    );
    command.env(
        "ARENA_IDENTITY",
        concat!(env!("CARGO_TARGET_TMPDIR"), "/identity.pem"),
    );
    command
}

pub fn arena(arguments: &str) -> Output {
    let mut command = command();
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

/// Its own `--ticks` ends one that a test has lost.
pub struct Server(pub Child, Lines<BufReader<ChildStderr>>);

impl Server {
    pub fn start(flags: &str) -> Self {
        let mut command = command();
        command
            .args(["serve", "--json", "--ticks", "7200"])
            .args(flags.split_whitespace());
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let messages = BufReader::new(child.stderr.take().unwrap()).lines();
        Self(child, messages)
    }

    #[track_caller]
    pub fn await_message(&mut self, part: &str) -> String {
        let found = self
            .1
            .by_ref()
            .map(Result::unwrap)
            .find(|line| line.contains(part));
        found.unwrap_or_else(|| panic!("never said {part}"))
    }

    #[track_caller]
    pub fn ask(&mut self, command: &str, part_of_answer: &str) {
        writeln!(self.0.stdin.as_ref().unwrap(), "{command}").unwrap();
        self.await_message(part_of_answer);
    }
}

#[track_caller]
pub fn message(server: &mut Server, part: &str) -> Value {
    serde_json::from_str(&server.await_message(part)).unwrap()
}

pub fn last_word(line: &Value) -> String {
    line["message"]
        .as_str()
        .unwrap()
        .rsplit(' ')
        .next()
        .unwrap()
        .to_owned()
}

/// Returns its report.
pub fn quit(server: Server) -> Value {
    writeln!(server.0.stdin.as_ref().unwrap(), "quit").unwrap();
    let output = server.0.wait_with_output().unwrap();
    assert!(output.status.success());
    serde_json::from_slice(&output.stdout).unwrap()
}
