//! The log callback, and the ways to it from the kernel's events and its `tracing` output.

use std::ffi::{c_char, c_void};
use std::fmt::{Debug, Display, Write};

use tickwright::Kernel;
use tickwright::events::{LinePrinted, ReloadFailed, SaveFinished, TableChanged};
use tracing::span::{Attributes, Id, Record};
use tracing::{Dispatch, Level, Metadata, Subscriber};

use crate::boundary::{WeakData, c_text};

/// How severe a message is. The lower, the worse.
pub type tw_log_level = u32;
/// A fault, or a file that could not be reloaded or saved.
pub const TW_LOG_ERROR: tw_log_level = 1;
/// Something odd, such as a row that overrides another.
pub const TW_LOG_WARNING: tw_log_level = 2;
/// A printed line, or an execution if the config file asks for those.
pub const TW_LOG_INFO: tw_log_level = 3;
/// A detail from a Rust plugin.
pub const TW_LOG_DEBUG: tw_log_level = 4;

/// Gets one message, on the tick thread. It cannot use the kernel.
pub type tw_log_fn =
    Option<unsafe extern "C" fn(user: *mut c_void, level: tw_log_level, message: *const c_char)>;

#[derive(Clone)]
struct Sink {
    write: unsafe extern "C" fn(*mut c_void, tw_log_level, *const c_char),
    level: tw_log_level,
    user: WeakData,
}

impl Sink {
    fn write(&self, level: tw_log_level, message: impl Display) {
        if level <= self.level {
            let message = c_text(message.to_string());
            // SAFETY: the host's callback, with its own data.
            (self.user).lend(|user| unsafe { (self.write)(user, level, message.as_ptr()) });
        }
    }
}

pub(crate) struct Log {
    sink: Sink,
    dispatch: Dispatch,
}

impl Log {
    /// These events are raised whether or not anybody listens, so a log changes no hash.
    pub(crate) fn install(
        kernel: &mut Kernel<()>,
        write: tw_log_fn,
        level: tw_log_level,
        user: WeakData,
    ) -> Option<Self> {
        let sink = Sink {
            write: write?,
            level,
            user,
        };
        let [lines, tables, reloads, saves] = [(); 4].map(|()| sink.clone());
        kernel.on(move |_, printed: &LinePrinted| lines.write(TW_LOG_INFO, &printed.line));
        kernel.on(move |_, table: &TableChanged| {
            (table.warnings.iter()).for_each(|warning| tables.write(TW_LOG_WARNING, warning));
        });
        kernel.on(move |_, reload: &ReloadFailed| {
            (reload.problems.iter()).for_each(|problem| reloads.write(TW_LOG_ERROR, problem));
        });
        kernel.on(move |_, save: &SaveFinished| {
            (save.error.iter()).for_each(|error| saves.write(TW_LOG_ERROR, error));
        });
        let dispatch = Dispatch::new(sink.clone());
        Some(Self { sink, dispatch })
    }

    pub(crate) fn write(&self, level: tw_log_level, message: impl Display) {
        self.sink.write(level, message);
    }

    /// Takes this thread's `tracing` output for a while. The process's subscriber is left alone.
    pub(crate) fn listening<T>(&self, work: impl FnOnce() -> T) -> T {
        tracing::dispatcher::with_default(&self.dispatch, work)
    }
}

fn level_of(metadata: &Metadata<'_>) -> tw_log_level {
    match *metadata.level() {
        Level::ERROR => TW_LOG_ERROR,
        Level::WARN => TW_LOG_WARNING,
        Level::INFO => TW_LOG_INFO,
        _ => TW_LOG_DEBUG,
    }
}

/// Takes events, and no spans.
impl Subscriber for Sink {
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        metadata.is_event() && level_of(metadata) <= self.level
    }

    fn event(&self, event: &tracing::Event<'_>) {
        let (mut message, mut fields) = (String::new(), String::new());
        event.record(&mut |field: &tracing::field::Field, value: &dyn Debug| {
            let _ = match field.name() {
                "message" => write!(message, "{value:?}"),
                name => write!(fields, " {name}={value:?}"),
            };
        });
        self.write(level_of(event.metadata()), message + &fields);
    }

    fn new_span(&self, _: &Attributes<'_>) -> Id {
        Id::from_u64(1)
    }

    fn record(&self, _: &Id, _: &Record<'_>) {}

    fn record_follows_from(&self, _: &Id, _: &Id) {}

    fn enter(&self, _: &Id) {}

    fn exit(&self, _: &Id) {}
}
