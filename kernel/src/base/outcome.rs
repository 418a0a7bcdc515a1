//! How an execution went.

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use crate::base::execution::Status;
use crate::base::ids::TagId;

/// How an execution went, and why. One with a `&'static str` for its reason allocates nothing, and
/// nor does cloning.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Outcome {
    status: Status,
    note: Note,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
enum Note {
    #[default]
    None,
    Fixed(&'static str),
    Made(Arc<(String, Vec<(TagId, Outcome)>)>),
}

impl Outcome {
    /// The handler did its work.
    pub const SUCCESS: Self = Self {
        status: Status::Success,
        note: Note::None,
    };

    /// See [`Status::Partial`].
    pub fn partial(reason: impl Into<Cow<'static, str>>) -> Self {
        Self::new(Status::Partial, reason)
    }

    /// See [`Status::Failed`]. For a condition this means no.
    pub fn failed(reason: impl Into<Cow<'static, str>>) -> Self {
        Self::new(Status::Failed, reason)
    }

    /// See [`Status::Skipped`].
    pub fn skipped(reason: impl Into<Cow<'static, str>>) -> Self {
        Self::new(Status::Skipped, reason)
    }

    /// See [`Status::Blocked`].
    pub fn blocked(reason: impl Into<Cow<'static, str>>) -> Self {
        Self::new(Status::Blocked, reason)
    }

    /// How it went.
    #[inline]
    pub fn status(&self) -> Status {
        self.status
    }

    /// Whether it is [`Status::Success`].
    #[inline]
    pub fn is_success(&self) -> bool {
        self.status == Status::Success
    }

    /// Why it is no success.
    pub fn reason(&self) -> &str {
        match &self.note {
            Note::None => "",
            Note::Fixed(reason) => reason,
            Note::Made(made) => &made.0,
        }
    }

    /// For a `sequence`, each of its tags with how that went.
    pub fn steps(&self) -> &[(TagId, Outcome)] {
        match &self.note {
            Note::Made(made) => &made.1,
            Note::None | Note::Fixed(_) => &[],
        }
    }

    #[inline(always)]
    pub(crate) fn is_plain(&self) -> bool {
        matches!(
            self,
            Self {
                status: Status::Success,
                note: Note::None
            }
        )
    }

    pub(crate) fn new(status: Status, reason: impl Into<Cow<'static, str>>) -> Self {
        match reason.into() {
            Cow::Borrowed(reason) => Self {
                status,
                note: Note::Fixed(reason),
            },
            Cow::Owned(reason) => Self::of_steps(status, reason, Vec::new()),
        }
    }

    pub(crate) fn of_steps(status: Status, reason: String, steps: Vec<(TagId, Outcome)>) -> Self {
        Self {
            status,
            note: Note::Made(Arc::new((reason, steps))),
        }
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.reason() {
            "" => self.status.fmt(f),
            reason => write!(f, "{}: {reason}", self.status),
        }
    }
}
