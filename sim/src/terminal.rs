//! Standard input and output, each on a thread of its own so that no step waits for them.

use std::io::{self, BufRead, Read, Write};
use std::sync::mpsc::{self, SyncSender};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use tickwright::Lane;
use tickwright::events::CommandEntered;

const MAX_WAITING_MESSAGES: usize = 4096;
/// Just over the console's own limit, so that it refuses such a line by name.
const MAX_LINE_BYTES: u64 = (64 << 10) + 1;

enum Message {
    Answer(String),
    Notice(String),
    Warning(String),
    /// Writes a line of the log.
    Log(Box<dyn FnOnce() + Send>),
    End,
}

/// Messages beyond what a stalled terminal has room for are dropped.
#[derive(Clone)]
pub struct Printer(SyncSender<Message>);

impl Printer {
    /// To standard output, unless that is kept for JSON.
    pub fn answer(&self, text: String) {
        let _ = self.0.try_send(Message::Answer(text));
    }

    /// To standard error.
    pub fn notice(&self, text: impl std::fmt::Display) {
        let _ = self.0.try_send(Message::Notice(text.to_string()));
    }

    /// A notice that something has gone wrong, and the game goes on.
    pub fn warn(&self, text: impl std::fmt::Display) {
        let _ = self.0.try_send(Message::Warning(text.to_string()));
    }

    /// For `tracing`, which blocks.
    pub fn log(&self, write: impl FnOnce() + Send + 'static) {
        let _ = self.0.try_send(Message::Log(Box::new(write)));
    }
}

/// Dropping it prints what is waiting.
pub struct Output {
    pub printer: Printer,
    thread: Option<JoinHandle<()>>,
}

impl Output {
    pub fn start(is_json: bool, logs_json: bool) -> io::Result<Self> {
        let (messages, inbox) = mpsc::sync_channel(MAX_WAITING_MESSAGES);
        let print = move || {
            for message in inbox {
                // A match goes on though nobody reads.
                let _ = match message {
                    Message::Answer(text) if !is_json => writeln!(io::stdout(), "{text}"),
                    Message::Answer(text) | Message::Notice(text) if logs_json => {
                        tracing::info!("{text}");
                        continue;
                    }
                    Message::Warning(text) if logs_json => {
                        tracing::warn!("{text}");
                        continue;
                    }
                    Message::Answer(text) => writeln!(io::stderr(), "{text}"),
                    Message::Notice(text) | Message::Warning(text) => {
                        writeln!(io::stderr(), "arena: {text}")
                    }
                    Message::Log(write) => {
                        write();
                        continue;
                    }
                    Message::End => return,
                };
            }
        };
        Ok(Self {
            printer: Printer(messages),
            thread: Some(thread::Builder::new().name("output".into()).spawn(print)?),
        })
    }
}

impl Drop for Output {
    fn drop(&mut self) {
        let _ = self.printer.0.send(Message::End);
        let _ = self.thread.take().map(JoinHandle::join);
    }
}

/// Pushes each line of standard input as a command, until that or the kernel ends. Nothing can
/// interrupt a read, so the thread is not joined.
pub fn read_commands(mut lane: Lane) -> io::Result<()> {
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
        if lane
            .push_blocking(CommandEntered::new(String::from_utf8_lossy(&line)))
            .is_err()
        {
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
