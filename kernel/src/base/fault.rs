//! What goes wrong inside a step, and what the kernel does about it.

use std::any::Any;
use std::fmt;
use std::panic::{AssertUnwindSafe, Location, catch_unwind};
use std::sync::Arc;

use crate::base::execution::Execution;
use crate::base::ids::Subscription;
use crate::base::time::Tick;

/// What the kernel does after a [`Fault`]. It reports the fault in any case.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[non_exhaustive]
pub enum FaultPolicy {
    /// Go on with whatever the culprit left half done, and call it again next time.
    Continue,
    /// Go on without the culprit. A timer kind's timers still expire, but call nothing. A handler's
    /// row is blocked until it changes.
    Disable,
    /// Call nothing more but the listeners of [`Crash`](crate::events::Crash), and close all lanes.
    /// What they hold is never delivered, and shows as their depth. Workers are dismissed and their
    /// results dropped. What that step has sent still reaches the outbox or the tap.
    ///
    /// The world may be half changed, so it can no longer be saved.
    #[default]
    Halt,
}

/// A panic or other failure that the kernel contained.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Fault {
    /// The step in which it was noticed.
    pub tick: Tick,
    /// Who failed.
    pub culprit: Culprit,
    /// The panic's message, or what else went wrong.
    pub message: String,
    /// For a handler, the executions that led up to it, with its own last.
    pub blackbox: Vec<Execution>,
}

/// The part of the host's code that failed.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Culprit {
    /// A listener.
    #[non_exhaustive]
    Listener {
        /// The name of the event that it listens to.
        event: Arc<str>,
        /// Its handle.
        subscription: Subscription,
        /// Where it was subscribed, if that was in Rust source.
        location: Option<&'static Location<'static>>,
    },
    /// An event type: a destructor panicked, another type has its name, some were dropped, it loops, or it tells
    /// of a failure and nobody listens.
    #[non_exhaustive]
    Event {
        /// Its name.
        name: Arc<str>,
    },
    /// A timer kind's callback or cleanup, or the kind that is most to blame for a growing backlog.
    #[non_exhaustive]
    Timer {
        /// Its name.
        name: Arc<str>,
    },
    /// A module.
    #[non_exhaustive]
    Module {
        /// Its name.
        name: Arc<str>,
    },
    /// A worker, or a broker's link that has dropped messages, to which no policy applies.
    #[non_exhaustive]
    Worker {
        /// Its name.
        name: Arc<str>,
    },
    /// A scope's clean-up, or the destructor of something that the scope owned. Also a scope that a rollback has opened again
    /// without all that it had, to which no policy applies.
    #[non_exhaustive]
    Scope {
        /// Its name, after those of its parents, joined by slashes.
        path: Arc<str>,
    },
    /// A handler, the destructor of one or of its state, or a row that loops.
    #[non_exhaustive]
    Handler {
        /// The tag of its row.
        tag: Arc<str>,
    },
    /// A command of the console.
    #[non_exhaustive]
    Command {
        /// Its name.
        name: Arc<str>,
    },
    /// The host's code for a section, such as the destructor of what a load has replaced. Also a
    /// [record](crate::Kernel::add_records) that has changed with no mark, to which no policy applies.
    #[non_exhaustive]
    Section {
        /// Its name.
        name: Arc<str>,
    },
    /// A [move](crate::Kernel::move_object) to or from another zone. No policy applies.
    #[non_exhaustive]
    Move {
        /// The other zone's name.
        zone: Arc<str>,
    },
    /// The handlers' report, which could not be written at shutdown. No policy applies.
    Report,
    /// A save that failed with nobody to tell, or a last one that lacks events which
    /// [`shutdown`](crate::Kernel::shutdown) has delivered. No policy applies.
    Save,
    /// The recording, which has stopped. No policy applies.
    Journal,
    /// An [observer](crate::Kernel::observe), which has been dropped. No policy applies.
    Observer,
    /// The [tap](crate::Kernel::open_tap), and so the function that describes objects for replication.
    Tap,
    /// The reader of the outbox or the tap, which has fallen behind. No policy applies.
    Outbox,
    /// The function that fills a type of view.
    #[non_exhaustive]
    View {
        /// Its name.
        name: Arc<str>,
    },
}

impl Culprit {
    pub(crate) fn event(name: &str) -> Self {
        Self::Event { name: name.into() }
    }
}

impl fmt::Display for Culprit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Listener {
                event, location, ..
            } => {
                write!(f, "the listener of {event:?}")?;
                location.map_or(Ok(()), |location| write!(f, " at {location}"))
            }
            Self::Event { name } => write!(f, "event {name:?}"),
            Self::Timer { name } => write!(f, "timer kind {name:?}"),
            Self::Module { name } => write!(f, "module {name:?}"),
            Self::Worker { name } => write!(f, "worker {name:?}"),
            Self::Scope { path } => write!(f, "the ending of scope {path:?}"),
            Self::Handler { tag } => write!(f, "the handler of {tag:?}"),
            Self::Command { name } => write!(f, "command {name:?}"),
            Self::Section { name } => write!(f, "section {name:?}"),
            Self::Move { zone } => write!(f, "a move between here and zone {zone:?}"),
            Self::Report => write!(f, "the handlers' report"),
            Self::Save => write!(f, "a save"),
            Self::Journal => write!(f, "the journal"),
            Self::Observer => write!(f, "an observer"),
            Self::Tap => write!(f, "the tap"),
            Self::Outbox => write!(f, "the outbox"),
            Self::View { name } => write!(f, "view {name:?}"),
        }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (culprit, tick) = (&self.culprit, self.tick);
        write!(f, "{culprit} failed at tick {tick}: \"")?;
        // It stays on one line, and the names that it quotes stay readable.
        self.message.chars().try_for_each(|letter| match letter {
            '"' | '\'' | '\\' => write!(f, "{letter}"),
            _ => write!(f, "{}", letter.escape_debug()),
        })?;
        write!(f, "\"")
    }
}

impl std::error::Error for Fault {}

/// Runs the host's code and turns a panic into its message. Free when nothing panics.
///
/// The kernel's own state is whole at every call into the host, which is why unwinding is safe.
#[inline(always)]
pub(crate) fn contain<R>(host_code: impl FnOnce() -> R) -> Result<R, String> {
    catch_unwind(AssertUnwindSafe(host_code)).map_err(message_of)
}

#[cold]
#[inline(never)]
fn message_of(payload: Box<dyn Any + Send>) -> String {
    let message = (payload.downcast_ref::<String>().map(String::as_str))
        .or_else(|| payload.downcast_ref::<&str>().copied())
        .unwrap_or("a panic without a message")
        .to_owned();
    // Even the payload's destructor may panic.
    if let Err(second) = catch_unwind(AssertUnwindSafe(|| drop(payload))) {
        std::mem::forget(second);
    }
    message
}
