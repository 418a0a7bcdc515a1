//! Why a call was refused.

use crate::base::codec::bytes::StateError;
use crate::base::divergence::Divergence;
use crate::base::files::problem::FileProblem;
use crate::base::ids::Opcode;
use crate::base::problem::Problem;

/// Why the kernel refused a call.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A setting is outside its range.
    #[error("{setting} is {value}, but must be from {min} to {max}")]
    #[non_exhaustive]
    OutOfRange {
        /// The setting's name.
        setting: &'static str,
        /// What was asked for.
        value: u64,
        /// The least allowed.
        min: u64,
        /// The most allowed.
        max: u64,
    },
    /// A table is full.
    #[error("the limit of {limit} {what} is reached")]
    #[non_exhaustive]
    LimitReached {
        /// What there are too many of.
        what: &'static str,
        /// How many there may be.
        limit: u64,
    },
    /// Two things of one sort have the same name.
    #[error("the name {name:?} is wanted for {second}, but belongs to {first}")]
    #[non_exhaustive]
    NameTaken {
        /// The name.
        name: String,
        /// What has it.
        first: String,
        /// What asked for it.
        second: String,
    },
    /// A name or a tag breaks the rule.
    #[error("{name:?} is no valid name: use words of a-z, 0-9 and _, joined by dots")]
    #[non_exhaustive]
    InvalidName {
        /// The name.
        name: String,
    },
    /// A scope's name is empty or has a slash.
    #[error("{name:?} is no name for a scope: it must not be empty or have a slash")]
    #[non_exhaustive]
    InvalidScopeName {
        /// The name.
        name: String,
    },
    /// Two events have the same opcode.
    #[error("{first} and {second} both have the opcode {opcode}: declare another for one")]
    #[non_exhaustive]
    OpcodeTaken {
        /// The opcode.
        opcode: Opcode,
        /// The event that has it.
        first: String,
        /// The event that asked for it.
        second: String,
    },
    /// Nothing has this name.
    #[error("there is no {what} {name:?}{}", aside("; did you mean ", .nearest, "?"))]
    #[non_exhaustive]
    UnknownName {
        /// What was looked for.
        what: &'static str,
        /// The name, or its first 200 characters.
        name: String,
        /// The most similar name that there is.
        nearest: Option<String>,
    },
    /// No event has this opcode.
    #[error("there is no event with the opcode {opcode}")]
    #[non_exhaustive]
    UnknownOpcode {
        /// The opcode.
        opcode: Opcode,
    },
    /// The event cannot be turned into or made from a payload of that form.
    #[error("{event} has no codec for that; an event is given one with `#[event(codec)]`")]
    #[non_exhaustive]
    NoCodec {
        /// Its name.
        event: String,
    },
    /// A payload does not fit its event's declaration.
    #[error("bad payload for {event}{}: {cause}", aside(", in field ", .field, ""))]
    #[non_exhaustive]
    BadPayload {
        /// The event's name.
        event: String,
        /// The path of the field, unless the payload is wrong as a whole.
        field: Option<String>,
        /// What is wrong.
        cause: String,
    },
    /// A scope asked for events that its audience may not hear.
    #[error("{name:?} is not granted to the audience {audience:?}")]
    #[non_exhaustive]
    NotGranted {
        /// The name or the prefix.
        name: String,
        /// The scope's audience.
        audience: &'static str,
    },
    /// A request was to cross a bridge, and is not declared to.
    #[error("{event} is not declared `bridged` or `brokered`")]
    #[non_exhaustive]
    NotBridged {
        /// Its name.
        event: &'static str,
    },
    /// The scope has ended, or is too far into ending.
    #[error("the scope has ended")]
    ScopeEnded,
    /// A console variable did not take a value, and keeps the one it had.
    #[error("{name} cannot be {value}: {cause}")]
    #[non_exhaustive]
    BadValue {
        /// The variable.
        name: String,
        /// The value.
        value: String,
        /// Why not.
        cause: String,
    },
    /// A file could not be read, understood or written. Nothing has changed.
    #[error("{path:?}: {source}")]
    #[non_exhaustive]
    File {
        /// Its path.
        path: std::path::PathBuf,
        /// Why not. Bad contents are of the kind `InvalidData`.
        source: std::io::Error,
    },
    /// A table or a config file is wrong. Nothing has changed.
    #[error("{}", Vec::from_iter(.problems.iter().map(Problem::to_string)).join("\n"))]
    #[non_exhaustive]
    BadContent {
        /// Each problem, up to a hundred.
        problems: Vec<Problem>,
    },
    /// A command of the console did not do its work.
    #[error("{command}: {cause}")]
    #[non_exhaustive]
    CommandFailed {
        /// Its name.
        command: String,
        /// Why not.
        cause: String,
    },
    /// A file is no good save or journal. Nothing has changed, but by the steps before the damage.
    #[error("{}{problem}", .path.as_ref().map_or_else(String::new, |path| format!("{path:?}: ")))]
    #[non_exhaustive]
    BadFile {
        /// Its path, if it came from one.
        path: Option<std::path::PathBuf>,
        /// What is wrong with it.
        problem: FileProblem,
    },
    /// Some of the state cannot be written.
    #[error("cannot store {cause}")]
    #[non_exhaustive]
    CannotStore {
        /// What, by name, and why.
        cause: String,
    },
    /// The host has yet to make a choice for which any default could lose data.
    #[error("nothing says {what}: {remedy}")]
    #[non_exhaustive]
    Undeclared {
        /// The choice.
        what: String,
        /// How to make it.
        remedy: &'static str,
    },
    /// A migration could never run.
    #[error("the migration of {name:?} could never run: {cause}")]
    #[non_exhaustive]
    BadMigration {
        /// What it was to migrate.
        name: String,
        /// Why not.
        cause: &'static str,
    },
    /// Stored state does not fit this kernel.
    #[error("cannot load the state: {cause}")]
    #[non_exhaustive]
    CannotLoad {
        /// What, by name, and why.
        cause: String,
    },
    /// The kernel can no longer roll back to a checkpoint.
    #[error("the checkpoint of tick {tick} is gone, since {cause}")]
    #[non_exhaustive]
    CheckpointGone {
        /// When it was taken.
        tick: crate::base::time::Tick,
        /// Why. For one that has long been gone, this may be why a later one went.
        cause: &'static str,
    },
    /// A recording did not reach its end. Its journal holds the steps before that.
    #[error("the recording failed: {cause}")]
    #[non_exhaustive]
    Recording {
        /// Why.
        cause: String,
    },
    /// A replay did not do what was recorded.
    #[error("the replay differs from the recording {0}")]
    Diverged(Divergence),
    /// Real time cannot be held, skipped or given a speed.
    #[error("the real clock always runs")]
    RealClock,
    /// A handle was made by another kernel.
    #[error("this {what} belongs to another kernel")]
    #[non_exhaustive]
    Foreign {
        /// What it is a handle of.
        what: &'static str,
    },
    /// Two kernels were to be joined that cannot tell their objects apart.
    #[error(
        "the other kernel's object handles could name objects here: give each kernel an `identity` of its own"
    )]
    SameIdentity,
    /// The kernel is gone, halted or shutting down.
    #[error("the kernel has shut down, or a fault has halted it")]
    ShutDown,
    /// The system would not start a thread. A worker then counts as one whose task was dropped.
    #[error("could not start a thread: {0}")]
    Spawn(#[source] std::io::Error),
}

fn aside(before: &str, text: &Option<String>, after: &str) -> String {
    (text.as_ref()).map_or_else(String::new, |text| format!("{before}{text:?}{after}"))
}

impl Error {
    pub(crate) fn cannot_store(StateError(cause): StateError) -> Self {
        Self::CannotStore { cause }
    }

    pub(crate) fn cannot_load(StateError(cause): StateError) -> Self {
        Self::CannotLoad { cause }
    }

    /// Whether a table that holds `len` things may take another.
    pub(crate) fn check_room(what: &'static str, len: usize, limit: usize) -> Result<(), Self> {
        match len < limit {
            true => Ok(()),
            false => Err(Self::LimitReached {
                what,
                limit: limit as u64,
            }),
        }
    }

    pub(crate) fn name_taken(name: &str, sort: &'static str) -> Self {
        Error::NameTaken {
            name: name.to_owned(),
            first: "an earlier one".to_owned(),
            second: sort.to_owned(),
        }
    }

    /// Passes on `value` if it is from `min` to `max`.
    pub(crate) fn check<T: Copy + TryInto<u64>>(
        setting: &'static str,
        value: T,
        min: u64,
        max: u64,
    ) -> Result<T, Error> {
        match value.try_into().unwrap_or(u64::MAX) {
            number if (min..=max).contains(&number) => Ok(value),
            value => Err(Error::OutOfRange {
                setting,
                value,
                min,
                max,
            }),
        }
    }
}

/// Why events were not accepted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Refusal {
    /// There is no room now. A step makes some.
    #[error("there is no room until the next step")]
    Full,
    /// No free lane of a [`Sender`](crate::Sender) has room, and another thread is using one at
    /// this instant. Trying again at once may succeed.
    #[error("all of the sender's lanes are in use")]
    Busy,
    /// The lane was closed, or the kernel is halted or gone.
    #[error("the lane is closed, or its kernel has halted or is gone")]
    Closed,
    /// It would not fit even an empty lane or queue.
    #[error("it is larger than the whole lane or queue")]
    TooLarge,
    /// The bytes are not of the size that their [`RawEventType`](crate::RawEventType) was given.
    #[error("the bytes are not of their event type's size")]
    WrongSize,
    /// Their [`RawEventType`](crate::RawEventType) is another kernel's.
    #[error("the event type belongs to another kernel")]
    Foreign,
    /// A blocking push found no room on the tick thread, where it would wait for ever. Publish there instead.
    ///
    /// Inside a step it is refused at once. Between steps, the tick thread is the one that ran the latest step, or
    /// else built the kernel. The kernel may have moved since, so the push first waits 5 s for a step elsewhere.
    #[error("the tick thread cannot wait for room, since only its own steps make any")]
    TickThread,
}
