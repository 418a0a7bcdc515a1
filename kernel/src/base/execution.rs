//! A handler's execution, as faults and events report it.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::base::outcome::Outcome;
use crate::base::time::Tick;

/// How an execution went, without the reason.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Status {
    /// The handler did its work.
    #[default]
    Success,
    /// It did some, and failed at the rest.
    Partial,
    /// It failed or panicked, or the payload was not the expected one.
    Failed,
    /// The row is disabled, a condition does not hold, or there was nothing to do.
    Skipped,
    /// No row serves the tag.
    NotFound,
    /// It was not let run: too deep, inside itself, or under a condition that could not be tested.
    Blocked,
}

impl Status {
    /// Whether something went wrong. Being skipped is no failure.
    #[inline]
    pub fn is_failure(self) -> bool {
        !matches!(self, Self::Success | Self::Skipped)
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Success => "success",
            Self::Partial => "partial",
            Self::Failed => "failed",
            Self::Skipped => "skipped",
            Self::NotFound => "not found",
            Self::Blocked => "blocked",
        })
    }
}

/// One execution, as the [blackbox](crate::Handlers::blackbox) has it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Execution {
    /// When it began, in wall time since the kernel was built.
    pub time: Duration,
    /// Its step.
    pub tick: Tick,
    /// The tag. It is empty for a name from outside that no row served, which the reason has.
    pub tag: Arc<str>,
    /// The name of the handler, if a row served it.
    pub handler: Option<Arc<str>>,
    /// 1 for an execution that is not inside another.
    pub depth: usize,
    /// How long it took.
    pub duration: Duration,
    /// How it went.
    pub outcome: Outcome,
}

/// One line.
impl fmt::Display for Execution {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            time,
            tick,
            tag,
            depth,
            duration,
            ..
        } = self;
        let (handler, outcome) = (
            self.handler.as_deref().unwrap_or("-"),
            self.outcome.to_string(),
        );
        let outcome = crate::base::names::inert(outcome.chars());
        write!(
            f,
            "{time:.3?}, tick {tick}, depth {depth}: {tag} by {handler} in {duration:.1?}: {outcome}"
        )
    }
}
