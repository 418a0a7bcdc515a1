//! Error numbers and their messages, and the net under every call.

use std::any::Any;
use std::ffi::{CStr, CString, c_char};
use std::fmt::Display;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

use tickwright::{Error, Refusal};

use super::Arg;
use tw_result::*;

/// How a call went. No number ever changes its meaning, and later versions may add more.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(i32)]
#[non_exhaustive]
pub enum tw_result {
    /// The call did its work.
    TW_OK = 0,
    /// A pointer or a handle is null.
    TW_ERROR_NULL = 1,
    /// An argument or a setting is out of its range, or is not UTF-8.
    TW_ERROR_ARGUMENT = 2,
    /// A struct's `struct_size` is none that this library knows.
    TW_ERROR_STRUCT_SIZE = 3,
    /// The handle is of something that has ended, or is another kernel's object or timer.
    TW_ERROR_STALE = 4,
    /// The handle belongs to another kernel.
    TW_ERROR_FOREIGN = 5,
    /// The payload is not of the size that its type was given.
    TW_ERROR_PAYLOAD_SIZE = 6,
    /// This cannot be called from inside that callback.
    TW_ERROR_IN_CALLBACK = 7,
    /// This can be called only from inside a callback.
    TW_ERROR_NO_CALLBACK = 8,
    /// There is no room until the next step.
    TW_ERROR_FULL = 9,
    /// Other threads are using all the rings of a shared lane that have room.
    TW_ERROR_BUSY = 10,
    /// The lane is closed, or its kernel has halted or is gone.
    TW_ERROR_CLOSED = 11,
    /// It would not fit even an empty lane or queue.
    TW_ERROR_TOO_LARGE = 12,
    /// One of the kernel's limits is reached.
    TW_ERROR_LIMIT = 13,
    /// The name breaks the rule for its sort.
    TW_ERROR_INVALID_NAME = 14,
    /// Something else has that name.
    TW_ERROR_NAME_TAKEN = 15,
    /// Nothing has that name.
    TW_ERROR_UNKNOWN_NAME = 16,
    /// A scope may not hear that event.
    TW_ERROR_NOT_GRANTED = 17,
    /// A file could not be read or written.
    TW_ERROR_FILE = 18,
    /// A table, a config file, a payload or a value is wrong.
    TW_ERROR_CONTENT = 19,
    /// A command of the console did not do its work.
    TW_ERROR_COMMAND = 20,
    /// It is no good save or journal.
    TW_ERROR_DAMAGED = 21,
    /// Some of the state could not be saved or recorded.
    TW_ERROR_CANNOT_STORE = 22,
    /// The stored state does not fit this kernel.
    TW_ERROR_CANNOT_LOAD = 23,
    /// The replay did not do what was recorded.
    TW_ERROR_DIVERGED = 24,
    /// The step ran, and a callback failed or panicked in it or before it.
    TW_ERROR_FAULT = 25,
    /// The kernel has halted or shut down.
    TW_ERROR_SHUT_DOWN = 26,
    /// The system refused something, such as a thread.
    TW_ERROR_SYSTEM = 27,
    /// The library panicked, which is a bug in it or in a Rust plugin.
    TW_ERROR_PANIC = 28,
    /// The tick thread cannot wait for room, since only its own steps make any.
    TW_ERROR_TICK_THREAD = 29,
}

/// By number.
const MESSAGES: [&CStr; TW_ERROR_TICK_THREAD as usize + 1] = [
    c"the call did its work",
    c"a pointer or a handle is null",
    c"an argument or a setting is out of its range, or is not UTF-8",
    c"a struct's struct_size is none that this library knows",
    c"the handle is of something that has ended, or is another kernel's object or timer",
    c"the handle belongs to another kernel",
    c"the payload is not of the size that its type was given",
    c"this cannot be called from inside that callback",
    c"this can be called only from inside a callback",
    c"there is no room until the next step",
    c"other threads are using all the rings of a shared lane that have room",
    c"the lane is closed, or its kernel has halted or is gone",
    c"it would not fit even an empty lane or queue",
    c"one of the kernel's limits is reached",
    c"the name breaks the rule for its sort",
    c"something else has that name",
    c"nothing has that name",
    c"a scope may not hear that event",
    c"a file could not be read or written",
    c"a table, a config file, a payload or a value is wrong",
    c"a command of the console did not do its work",
    c"it is no good save or journal",
    c"some of the state could not be saved or recorded",
    c"the stored state does not fit this kernel",
    c"the replay did not do what was recorded",
    c"the step ran, and a callback failed or panicked in it or before it",
    c"the kernel has halted or shut down",
    c"the system refused something, such as a thread",
    c"the library panicked, which is a bug in it or in a Rust plugin",
    c"the tick thread cannot wait for room, since only its own steps make any",
];

/// Room for the message of a failure that has no tick thread to keep it; see `tw_kernel_error`.
#[repr(C)]
pub struct tw_error {
    /// UTF-8 up to a zero, cut to fit.
    pub message: [c_char; 512],
}

/// What a `tw_result` means in general. The text is never null, and lasts for ever.
///
/// Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn tw_result_message(result: i32) -> *const c_char {
    let message = usize::try_from(result).ok().and_then(|at| MESSAGES.get(at));
    message.unwrap_or(&c"an unknown result").as_ptr()
}

pub(crate) type Attempt<T = ()> = Result<T, Failure>;

/// One that its number says all about allocates nothing.
pub(crate) struct Failure {
    pub(crate) code: tw_result,
    detail: Option<CString>,
}

impl Failure {
    #[cold]
    pub(crate) fn new(code: tw_result, detail: impl Display) -> Self {
        let detail = Some(c_text(detail.to_string()));
        Self { code, detail }
    }

    pub(crate) fn message(&self) -> &CStr {
        (self.detail.as_deref()).unwrap_or(MESSAGES[self.code as usize])
    }
}

impl From<tw_result> for Failure {
    #[inline(always)]
    fn from(code: tw_result) -> Self {
        Self { code, detail: None }
    }
}

impl From<Refusal> for Failure {
    #[inline]
    fn from(refusal: Refusal) -> Self {
        Self::from(match refusal {
            Refusal::Full => TW_ERROR_FULL,
            Refusal::Busy => TW_ERROR_BUSY,
            Refusal::Foreign => TW_ERROR_FOREIGN,
            Refusal::TickThread => TW_ERROR_TICK_THREAD,
            Refusal::TooLarge => TW_ERROR_TOO_LARGE,
            Refusal::WrongSize => TW_ERROR_PAYLOAD_SIZE,
            _ => TW_ERROR_CLOSED,
        })
    }
}

impl From<Error> for Failure {
    #[cold]
    fn from(error: Error) -> Self {
        let code = match error {
            Error::LimitReached { .. } => TW_ERROR_LIMIT,
            Error::NameTaken { .. } | Error::OpcodeTaken { .. } => TW_ERROR_NAME_TAKEN,
            Error::InvalidName { .. } | Error::InvalidScopeName { .. } => TW_ERROR_INVALID_NAME,
            Error::UnknownName { .. } | Error::UnknownOpcode { .. } => TW_ERROR_UNKNOWN_NAME,
            Error::NoCodec { .. } | Error::BadPayload { .. } => TW_ERROR_CONTENT,
            Error::BadValue { .. } | Error::BadContent { .. } => TW_ERROR_CONTENT,
            Error::NotGranted { .. } => TW_ERROR_NOT_GRANTED,
            Error::ScopeEnded => TW_ERROR_STALE,
            Error::Foreign { .. } => TW_ERROR_FOREIGN,
            Error::File { .. } => TW_ERROR_FILE,
            Error::CommandFailed { .. } => TW_ERROR_COMMAND,
            Error::BadFile { .. } => TW_ERROR_DAMAGED,
            Error::CannotStore { .. } | Error::Recording { .. } => TW_ERROR_CANNOT_STORE,
            Error::CannotLoad { .. } => TW_ERROR_CANNOT_LOAD,
            Error::Diverged(_) => TW_ERROR_DIVERGED,
            Error::ShutDown => TW_ERROR_SHUT_DOWN,
            Error::Spawn(_) => TW_ERROR_SYSTEM,
            _ => TW_ERROR_ARGUMENT,
        };
        Self::new(code, error)
    }
}

impl tw_error {
    /// Has a callback that may refuse say why.
    pub(crate) fn ask(callback: impl FnOnce(*mut tw_error) -> bool) -> Result<(), String> {
        let mut error = Self { message: [0; _] };
        if callback(&raw mut error) {
            return Ok(());
        }
        let bytes: &[u8] = bytemuck::cast_slice(&error.message);
        match bytes.split(|&byte| byte == 0).next().unwrap_or_default() {
            [] => Err("its callback has refused".into()),
            text => Err(String::from_utf8_lossy(text).into()),
        }
    }
}

/// As much of `text` as fits before a zero, in whole characters.
pub(crate) fn c_array<const BYTES: usize>(text: &str) -> [c_char; BYTES] {
    let (mut array, end) = ([0; BYTES], text.floor_char_boundary(BYTES - 1));
    array[..end].copy_from_slice(bytemuck::cast_slice(&text.as_bytes()[..end]));
    array
}

/// Zeros are spelt out, so that C sees all of it.
pub(crate) fn c_text(text: impl AsRef<str>) -> CString {
    CString::new(text.as_ref().replace('\0', "\\0")).unwrap_or_default()
}

pub(crate) fn nanos(duration: Duration) -> u64 {
    duration.as_nanos().try_into().unwrap_or(u64::MAX)
}

/// Turns a panic into a failure. Free when nothing panics.
#[inline(always)]
pub(super) fn contain(work: impl FnOnce() -> Attempt) -> Attempt {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|payload| Err(panicked(payload)))
}

#[cold]
#[inline(never)]
fn panicked(payload: Box<dyn Any + Send>) -> Failure {
    let message = (payload.downcast_ref::<String>().map(String::as_str))
        .or_else(|| payload.downcast_ref::<&str>().copied());
    let failure = Failure::new(
        TW_ERROR_PANIC,
        message.unwrap_or("a panic without a message"),
    );
    // Any other payload's destructor could panic again.
    if message.is_none() {
        std::mem::forget(payload);
    }
    failure
}

/// The body of a function whose result says all.
#[inline(always)]
pub(crate) fn silently(work: impl FnOnce() -> Attempt) -> tw_result {
    contain(work).map_or_else(|failure| failure.code, |()| TW_OK)
}

/// The body of a function that takes a `tw_error`.
pub(crate) fn reporting(error: Arg<*mut tw_error>, work: impl FnOnce() -> Attempt) -> tw_result {
    let Err(failure) = contain(work) else {
        return TW_OK;
    };
    let message = c_array(&failure.message().to_string_lossy());
    error.put_if_wanted(tw_error { message });
    failure.code
}
