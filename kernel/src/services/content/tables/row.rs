//! One row of a table.

use std::fmt;

use serde::Serialize;

use crate::base::names::lower;

/// How long a row's instance, which holds its handler's state, lasts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Lifecycle {
    /// As long as its row. It is outside the cache, and its state is saved and hashed.
    Singleton,
    /// Until the cache needs its place for one that was used more recently.
    #[default]
    Cached,
    /// For one execution.
    Ephemeral,
}

impl fmt::Display for Lifecycle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Singleton => "singleton",
            Self::Cached => "cached",
            Self::Ephemeral => "ephemeral",
        })
    }
}

/// Maps a tag to its handler. It serializes as a row of a JSON table.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
#[must_use]
pub struct Row {
    /// What it serves. `audio.*` serves each tag below `audio` that has no nearer row.
    pub tag: String,
    /// The name of a built-in handler, or of one that was [added](crate::Kernel::add_handler).
    pub handler: String,
    /// Cached by default.
    pub lifecycle: Lifecycle,
    /// Any text, for lists and for the cache's budgets.
    pub category: String,
    /// A row that is not is skipped, and still hides those below it.
    pub enabled: bool,
    /// Tags that must all succeed first.
    pub conditions: Vec<String>,
    /// For the handler to parse.
    pub args: String,
    /// The name of the event that the payload must be, or empty for any or none.
    pub payload: String,
    /// For people.
    pub description: String,
}

macro_rules! setters {
    ($($field:ident),*) => {$(
        #[doc = concat!("Sets [`", stringify!($field), "`](#structfield.", stringify!($field), ").")]
        pub fn $field(self, $field: impl Into<String>) -> Self {
            Self { $field: $field.into(), ..self }
        }
    )*};
}

impl Row {
    /// An enabled, cached row with nothing else.
    pub fn new(tag: impl Into<String>, handler: impl Into<String>) -> Self {
        let (category, conditions, args, payload, description) = Default::default();
        Self {
            tag: tag.into(),
            handler: handler.into(),
            lifecycle: Lifecycle::Cached,
            category,
            enabled: true,
            conditions,
            args,
            payload,
            description,
        }
    }

    setters!(category, args, payload, description);

    /// Sets [`lifecycle`](#structfield.lifecycle).
    pub fn lifecycle(self, lifecycle: Lifecycle) -> Self {
        Self { lifecycle, ..self }
    }

    /// Sets [`enabled`](#structfield.enabled).
    pub fn enabled(self, enabled: bool) -> Self {
        Self { enabled, ..self }
    }

    /// Adds to the [`conditions`](#structfield.conditions).
    pub fn condition(mut self, tag: impl Into<String>) -> Self {
        self.conditions.push(tag.into());
        self
    }

    pub(super) fn tidied(mut self) -> Self {
        let names = [
            &mut self.tag,
            &mut self.handler,
            &mut self.category,
            &mut self.payload,
        ];
        for name in names.into_iter().chain(&mut self.conditions) {
            *name = lower(name.trim()).into_owned();
        }
        for text in [&mut self.args, &mut self.description] {
            *text = text.trim().to_owned();
        }
        self
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum TableColumn {
    Tag,
    Handler,
    Lifecycle,
    Category,
    Enabled,
    Conditions,
    Args,
    Payload,
    Description,
}

impl TableColumn {
    pub(crate) const ALL: [Self; 9] = [
        Self::Tag,
        Self::Handler,
        Self::Lifecycle,
        Self::Category,
        Self::Enabled,
        Self::Conditions,
        Self::Args,
        Self::Payload,
        Self::Description,
    ];

    pub(crate) fn name(self) -> &'static str {
        [
            "tag",
            "handler",
            "lifecycle",
            "category",
            "enabled",
            "conditions",
            "args",
            "payload",
            "description",
        ][self as usize]
    }
}
