//! Running the binary.

use std::collections::BTreeMap;
use std::fs;
use std::io::{BufRead, BufReader, Lines, Write};
use std::path::Path;
use std::process::{Child, ChildStderr, Command, Output, Stdio};

use serde_json::Value;

const ARENA: &str = env!("CARGO_BIN_EXE_arena");

pub fn command() -> Command {
    in_own_folders(Command::new(ARENA))
}

/// The arena, after a shell has run `setup` in its process.
#[cfg(unix)]
pub fn command_after(setup: &str) -> Command {
    let mut shell = Command::new("sh");
    shell.args(["-c", &format!("{setup}; exec \"$0\" \"$@\""), ARENA]);
    in_own_folders(shell)
}

/// A disk that is full for any file of more than so many KiB.
#[cfg(unix)]
pub fn command_with_room(kibibytes: u32) -> Command {
    command_after(&format!("ulimit -f {}", 2 * kibibytes))
}

/// Under `nohup` or in a script's background, the tests ignore signals that they send, and so would the arena. A child
/// inherits no handler, so this has one do what the default does.
#[cfg(unix)]
fn pass_on_no_ignored_signal() {
    static HANDLERS: std::sync::Once = std::sync::Once::new();
    HANDLERS.call_once(|| {
        for signal in [libc::SIGHUP, libc::SIGINT] {
            let always = std::sync::Arc::new(true.into());
            signal_hook::flag::register_conditional_default(signal, always).unwrap();
        }
    });
}

fn in_own_folders(mut command: Command) -> Command {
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

/// What a command says that must exit with 1.
#[track_caller]
pub fn refusal(arguments: &str) -> String {
    let output = arena(arguments);
    assert_eq!(output.status.code(), Some(1), "{arguments}: {output:?}");
    String::from_utf8(output.stderr).unwrap()
}

/// The contents of each file, by name.
pub fn files_in(folder: impl AsRef<Path>) -> BTreeMap<String, Vec<u8>> {
    let entries = fs::read_dir(folder).unwrap().map(Result::unwrap);
    entries
        .filter_map(|entry| {
            Some((
                entry.file_name().into_string().unwrap(),
                fs::read(entry.path()).ok()?,
            ))
        })
        .collect()
}

/// The rule `match.kills_to_win` in a save, by which tests tell matches apart.
#[track_caller]
pub fn kills_to_win_in(save: &str) -> u32 {
    let (_folder, [rules]) = paths(["rules.toml"]);
    report(&format!(
        "--fast --ticks 1 --clients 0 --load {save} --save-config {rules}"
    ));
    let rules = fs::read_to_string(rules).unwrap();
    let value = rules
        .lines()
        .find_map(|line| line.strip_prefix("kills_to_win = "));
    value.unwrap().parse().unwrap()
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
        Self::spawn(command(), &format!("serve --json --ticks 7200 {flags}"))
    }

    pub fn spawn(mut command: Command, arguments: &str) -> Self {
        #[cfg(unix)]
        pass_on_no_ignored_signal();
        command.args(arguments.split_whitespace());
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
        let found = (self.1.by_ref().map(Result::unwrap)).find(|line| line.contains(part));
        found.unwrap_or_else(|| panic!("never said {part}"))
    }

    #[cfg(unix)]
    pub fn signal(&self, signal: rustix::process::Signal) {
        rustix::process::kill_process(rustix::process::Pid::from_child(&self.0), signal).unwrap();
    }

    /// Waits for its end. Returns its exit code, and the rest of its messages.
    pub fn end(mut self) -> (Option<i32>, String) {
        let messages = Vec::from_iter(self.1.map(Result::unwrap));
        (self.0.wait().unwrap().code(), messages.join("\n"))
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
pub fn quit(mut server: Server) -> Value {
    writeln!(server.0.stdin.as_ref().unwrap(), "quit").unwrap();
    let report = server.0.stdout.take().unwrap();
    let (code, said) = server.end();
    assert_eq!(code, Some(0), "{said}");
    serde_json::from_reader(report).unwrap()
}
