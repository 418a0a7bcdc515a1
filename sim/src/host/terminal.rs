//! Standard input and output, each on a thread of its own so that no step waits for them.

use std::io::{self, BufRead, Read, Write};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{self, SyncSender};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use tickwright::events::CommandEntered;

const MAX_WAITING_MESSAGES: usize = 4096;
/// Just over the console's own limit, so that it refuses such a line by name.
const MAX_LINE_BYTES: u64 = (64 << 10) + 1;

enum Message {
    Answer(String),
    Notice(String),
    Warning(String),
    Error(String),
    /// Writes a line of the log.
    Log(Box<dyn FnOnce(Option<u32>) + Send>),
    End,
}

/// Messages beyond what a stalled terminal has room for are dropped.
#[derive(Clone)]
pub struct Printer {
    messages: SyncSender<(Option<u32>, Message)>,
    /// Relaxed: it stands alone.
    dropped: Arc<AtomicU64>,
    /// The match that the messages are about, if the process has many.
    r#match: Option<u32>,
}

impl Printer {
    pub fn of_match(&self, r#match: Option<u32>) -> Self {
        Self {
            r#match,
            ..self.clone()
        }
    }

    /// To standard output, unless that is kept for JSON.
    pub fn answer(&self, text: String) {
        self.send(Message::Answer(text));
    }

    /// To standard error.
    pub fn notice(&self, text: impl std::fmt::Display) {
        self.send(Message::Notice(text.to_string()));
    }

    /// A notice that something has gone wrong, and the game goes on.
    pub fn warn(&self, text: impl std::fmt::Display) {
        self.send(Message::Warning(text.to_string()));
    }

    /// A notice of what has ended a match.
    pub fn fail(&self, text: impl std::fmt::Display) {
        self.send(Message::Error(text.to_string()));
    }

    /// For `tracing`, which blocks. `write` is given the match.
    pub fn log(&self, write: impl FnOnce(Option<u32>) + Send + 'static) {
        self.send(Message::Log(Box::new(write)));
    }

    fn send(&self, message: Message) {
        if self.messages.try_send((self.r#match, message)).is_err() {
            self.dropped.fetch_add(1, Relaxed);
        }
    }
}

/// Dropping it prints what is waiting.
pub struct PrinterThread {
    pub printer: Printer,
    thread: Option<JoinHandle<()>>,
}

impl PrinterThread {
    pub fn start(is_json: bool, logs_json: bool) -> io::Result<Self> {
        let (messages, inbox) = mpsc::sync_channel(MAX_WAITING_MESSAGES);
        let dropped = Arc::new(AtomicU64::new(0));
        let printer = Printer {
            messages,
            dropped: dropped.clone(),
            r#match: None,
        };
        let print = move || {
            for (r#match, message) in inbox {
                let label = Option::map(r#match, |number: u32| format!("match {number}: "))
                    .unwrap_or_default();
                if let count @ 1.. = dropped.swap(0, Relaxed) {
                    tracing::warn!(count, "messages came too fast, and were dropped");
                }
                // A match goes on though nobody reads.
                match message {
                    Message::Answer(text) if !is_json => {
                        _ = writeln!(io::stdout(), "{label}{text}")
                    }
                    Message::Answer(text) | Message::Notice(text) if logs_json => {
                        tracing::info!(r#match, "{text}")
                    }
                    Message::Warning(text) if logs_json => tracing::warn!(r#match, "{text}"),
                    Message::Error(text) if logs_json => tracing::error!(r#match, "{text}"),
                    Message::Answer(text) => say(format_args!("{label}{text}")),
                    Message::Notice(text) | Message::Warning(text) | Message::Error(text) => {
                        say(format_args!("arena: {label}{text}"));
                    }
                    Message::Log(write) => write(r#match),
                    Message::End => return,
                }
            }
        };
        Ok(Self {
            printer,
            thread: Some(thread::Builder::new().name("output".into()).spawn(print)?),
        })
    }
}

impl Drop for PrinterThread {
    fn drop(&mut self) {
        let _ = self.printer.messages.send((None, Message::End));
        let _ = self.thread.take().map(JoinHandle::join);
    }
}

/// A line to standard error, at once. A command goes on though nobody reads.
pub fn say(line: impl std::fmt::Display) {
    let _ = writeln!(io::stderr(), "{line}");
}

/// Gives `take` each line of standard input as a command, until that ends or `take` says no more. Nothing can
/// interrupt a read, so the thread is not joined.
pub fn read_commands(
    mut take: impl FnMut(CommandEntered) -> bool + Send + 'static,
) -> io::Result<()> {
    let read = move || loop {
        while is_in_the_background() {
            thread::sleep(Duration::from_millis(200));
        }
        let (mut input, mut line) = (io::stdin().lock(), Vec::new());
        if !matches!(
            (&mut input)
                .take(MAX_LINE_BYTES)
                .read_until(b'\n', &mut line),
            Ok(1..)
        ) {
            return;
        }
        if line.pop_if(|last| *last == b'\n').is_none() && line.len() as u64 == MAX_LINE_BYTES {
            let _ = input.skip_until(b'\n');
        }
        if !take(CommandEntered::new(String::from_utf8_lossy(&line))) {
            return;
        }
    };
    thread::Builder::new()
        .name("console".into())
        .spawn(read)
        .map(drop)
}

/// A shell stops a job in the background that reads its terminal.
fn is_in_the_background() -> bool {
    #[cfg(unix)]
    return rustix::termios::tcgetpgrp(io::stdin())
        .is_ok_and(|owner| owner != rustix::process::getpgrp());
    #[cfg(not(unix))]
    return false;
}
