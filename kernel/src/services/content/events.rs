//! The events of handlers, tables, the registry and the console.

use std::sync::Arc;

use super::cvars::CvarValue;
use super::handlers::CacheChange;
use super::registry::DataChange;
use crate::base::execution::Status;
use crate::base::object_id::ObjectId;
use crate::event::catalogue::Member;
use crate::event::kernel_events;

kernel_events! {
    /// Settings have been read. It follows the changes that they made.
    #[event(name = "host.config_loaded", internal)]
    pub struct ConfigLoaded {
        /// Where from, such as a file's path.
        pub source: String,
    }

    /// A file that is watched has changed, and is bad or missing. What it held before stays in effect.
    #[event(name = "host.reload_failed", internal)]
    pub struct ReloadFailed {
        /// Its path.
        pub name: Arc<str>,
        /// Each with its file, line, column and cause.
        pub problems: Vec<String>,
    }

    /// The handler `flush_config` asks the host to write its settings.
    #[event(name = "host.config_flush_requested")]
    pub struct ConfigFlushRequested;

    /// The handler `audio_cue` asks for a sound.
    #[event(name = "handler.audio_cue")]
    pub struct AudioCue {
        /// The row's args, or else the tag.
        pub cue: Arc<str>,
        /// That of the execution.
        pub instigator: ObjectId,
        /// That of the execution.
        pub target: ObjectId,
    }

    /// Executes a tag. Any thread may push it.
    #[event(name = "handler.trigger")]
    pub struct Trigger {
        /// In any letter case.
        pub tag: Arc<str>,
        /// Who caused it.
        #[serde(default)]
        pub instigator: ObjectId,
        /// Whom it is about.
        #[serde(default)]
        pub target: ObjectId,
    }

    /// A tag that has a row was executed, whatever came of that.
    #[event(name = "handler.executed", internal)]
    pub struct HandlerExecuted {
        /// Which.
        pub tag: Arc<str>,
        /// The name of its handler.
        pub handler: Arc<str>,
        /// 1 if it was not inside another.
        pub depth: u32,
        /// How it went.
        pub status: Status,
    }

    /// A tag that no row serves was executed.
    #[event(name = "handler.not_found", internal)]
    pub struct HandlerNotFound {
        /// Which.
        pub tag: Arc<str>,
    }

    /// An instance has entered or left the cache.
    #[event(name = "handler.cache_changed", internal)]
    pub struct CacheChanged {
        /// That of its row.
        pub tag: Arc<str>,
        /// Which of the two, and why.
        pub change: CacheChange,
    }

    /// A table of handlers was added, replaced or removed.
    #[event(name = "handler.table_changed", internal)]
    pub struct TableChanged {
        /// Its name.
        pub name: Arc<str>,
        /// How many it has, unless it was removed.
        pub rows: Option<u32>,
        /// Such as each row that overrides another.
        pub warnings: Vec<String>,
    }

    /// A value in the data registry was added, replaced or removed.
    #[event(name = "registry.changed", internal)]
    pub struct DataChanged {
        /// Which one.
        #[event(member)]
        pub tag: Member,
        /// Its category.
        pub category: Arc<str>,
        /// Which of the three.
        pub change: DataChange,
    }

    /// A line was typed at the console. Any thread may push it.
    #[event(name = "console.command_entered")]
    pub struct CommandEntered {
        /// The line.
        pub line: String,
    }

    /// A line was printed to the console.
    #[event(name = "console.line_printed")]
    pub struct LinePrinted {
        /// The text, without control characters.
        pub line: String,
    }

    /// A console variable was registered.
    #[event(name = "console.variable_registered", internal)]
    pub struct VariableRegistered {
        /// Its name.
        pub name: Member,
    }

    /// A console variable has a new value.
    #[event(name = "cvar.changed", internal)]
    pub struct CvarChanged {
        /// Which one.
        #[event(member)]
        pub name: Member,
        /// What it was.
        pub old: CvarValue,
        /// What it became.
        pub new: CvarValue,
    }
}

impl ConfigLoaded {
    /// For settings that the host has read itself.
    pub fn new(source: impl Into<String>) -> Self {
        let source = source.into();
        Self { source }
    }
}

impl Trigger {
    /// With no instigator or target. A clone allocates nothing.
    pub fn new(tag: impl Into<Arc<str>>) -> Self {
        Self {
            tag: tag.into(),
            instigator: ObjectId::NULL,
            target: ObjectId::NULL,
        }
    }

    /// With this instigator.
    #[must_use]
    pub fn by(self, instigator: ObjectId) -> Self {
        Self { instigator, ..self }
    }

    /// With this target.
    #[must_use]
    pub fn at(self, target: ObjectId) -> Self {
        Self { target, ..self }
    }
}

impl CommandEntered {
    /// For [the console](crate::Kernel::enable_console) to run.
    pub fn new(line: impl Into<String>) -> Self {
        Self { line: line.into() }
    }
}
