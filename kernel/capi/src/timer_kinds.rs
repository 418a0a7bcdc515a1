//! Kinds of timer. The kernel's have payloads of a Rust type, so each of C's gets the least of a few
//! arrays of words that holds its own.

use std::ffi::{c_char, c_void};
use std::ptr::{null, null_mut};
use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;
use tickwright::{
    EndReason, EndedTimer, Expiries, Expiry, Kernel, ObjectId, TimerConfig, TimerKind,
};

use crate::boundary::tw_result::*;
use crate::boundary::*;
use crate::clocks::no_clock;
use crate::events::TW_NO_OFFSET;

/// The largest payload of a timer.
pub const TW_MAX_TIMER_PAYLOAD: usize = 256;

/// What a timer's callback is told. Later versions may add fields at the end.
#[repr(C)]
pub struct tw_expiry {
    /// Its handle. A repeating timer can be cancelled with it; a one-shot has ended.
    pub timer: tw_timer,
    /// Its kind, for starting another.
    pub kind: tw_timer_kind,
    /// When it was due, on its clock.
    pub due_ns: u64,
    /// What its clock showed when this step's expiries began.
    pub now_ns: u64,
    /// For a coalescing timer, the later periods that have passed too.
    pub missed: u64,
    /// Its data, aligned to 8. A repeating timer keeps any change for its next expiry.
    pub payload: *mut c_void,
}

/// Is called as a timer expires, within the timer's scope.
pub type tw_expiry_fn = Option<
    unsafe extern "C" fn(kernel: *mut tw_kernel, user: *mut c_void, expiry: *const tw_expiry),
>;

/// One of the timers in `tw_expiries`. They lie in an array, so this never grows.
#[repr(C)]
pub struct tw_expired_timer {
    /// Its handle. A repeating timer can be cancelled with it; a one-shot has ended.
    pub timer: tw_timer,
    /// When it was due, on its clock.
    pub due_ns: u64,
    /// For a coalescing timer, the later periods that have passed too.
    pub missed: u64,
    /// Its data, aligned to 8. A repeating timer keeps any change for its next expiry.
    pub payload: *mut c_void,
}

// SAFETY: the pointer is followed only during the callback that it was made for.
unsafe impl Send for tw_expired_timer {}

/// What a batched kind's callback is told. Later versions may add fields at the end.
#[repr(C)]
pub struct tw_expiries {
    /// The timers' kind, for starting more.
    pub kind: tw_timer_kind,
    /// What their clock showed when this step's expiries began.
    pub now_ns: u64,
    /// The timers, by deadline and then by creation.
    pub timers: *const tw_expired_timer,
    /// At least one.
    pub count: usize,
}

/// Is called with a step's expiries of a batched kind, within their scope.
pub type tw_expiries_fn = Option<
    unsafe extern "C" fn(kernel: *mut tw_kernel, user: *mut c_void, expiries: *const tw_expiries),
>;

/// How a timer ended.
pub type tw_timer_end = u32;
/// It was a one-shot, and expired.
pub const TW_TIMER_FIRED: tw_timer_end = 0;
/// It came due after its object was destroyed.
pub const TW_TIMER_SKIPPED: tw_timer_end = 1;
/// It was cancelled.
pub const TW_TIMER_CANCELLED: tw_timer_end = 2;
/// Its scope ended.
pub const TW_TIMER_SCOPE_ENDED: tw_timer_end = 3;
/// The kernel was reset, loaded a save or shut down.
pub const TW_TIMER_RESET: tw_timer_end = 4;

/// Is called once for each timer, however it ends, unless the kernel halts or is merely destroyed.
pub type tw_timer_end_fn = Option<
    unsafe extern "C" fn(
        kernel: *mut tw_kernel,
        user: *mut c_void,
        timer: tw_timer,
        how: tw_timer_end,
        payload: *const c_void,
    ),
>;

/// The declaration of a kind of timer. Its timers hold plain bytes, never a pointer.
#[repr(C)]
pub struct tw_timer_kind_config {
    /// Set by the defaults function.
    pub struct_size: usize,
    /// What saves and journals know it by.
    pub name: *const c_char,
    /// The name of its clock, or by default null for the real one.
    pub clock: *const c_char,
    /// `sizeof` a payload, from 0 to `TW_MAX_TIMER_PAYLOAD`.
    pub payload_size: usize,
    /// `offsetof` a `tw_object` in the payload, or by default `TW_NO_OFFSET`. A timer whose object is
    /// gone when it is due ends without `on_expiry`.
    pub object_offset: u32,
    /// Saves keep its timers, as they do by default.
    pub persistent: bool,
    /// Must be set, but null for a batched kind.
    pub on_expiry: tw_expiry_fn,
    /// May be null.
    pub on_end: tw_timer_end_fn,
    /// For the callbacks.
    pub user: *mut c_void,
    /// Frees `user` when the kernel is destroyed.
    pub destroy: tw_destroy_fn,
}

// SAFETY: it is `repr(C)`, and starts with its size.
unsafe impl Config for tw_timer_kind_config {
    const DEFAULTS: Self = Self {
        struct_size: size_of::<Self>(),
        name: null(),
        clock: null(),
        payload_size: 0,
        object_offset: TW_NO_OFFSET,
        persistent: true,
        on_expiry: None,
        on_end: None,
        user: null_mut(),
        destroy: None,
    };
}

/// Fills in the defaults. `struct_size` is `sizeof *config`.
///
/// Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_timer_kind_config_defaults(
    config: *mut tw_timer_kind_config,
    struct_size: usize,
) -> tw_result {
    trust!(config);
    config.put_defaults(struct_size)
}

#[derive(Clone, Copy)]
pub(crate) enum AnyKind {
    Tiny(TimerKind<[u64; 1]>),
    Small(TimerKind<[u64; 2]>),
    Medium(TimerKind<[u64; 6]>),
    Large(TimerKind<[u64; 32]>),
}

/// Does the same for a kind of any size.
macro_rules! for_kind {
    ($any:expr, |$kind:ident| $work:expr) => {
        match $any {
            $crate::timer_kinds::AnyKind::Tiny($kind) => $work,
            $crate::timer_kinds::AnyKind::Small($kind) => $work,
            $crate::timer_kinds::AnyKind::Medium($kind) => $work,
            $crate::timer_kinds::AnyKind::Large($kind) => $work,
        }
    };
}
pub(crate) use for_kind;

/// Each with the real size of its payloads.
pub(crate) type TimerKinds = Vec<(AnyKind, usize)>;

impl tw_timer_kind {
    #[inline(always)]
    pub(crate) fn look_up(self, host: &tw_kernel) -> Attempt<(AnyKind, usize)> {
        let KindIndex(index) = self.of(host.owner)?;
        (host.timer_kinds.borrow().get(index as usize).copied()).ok_or(TW_ERROR_STALE.into())
    }
}

/// Declares a kind of timer.
///
/// Threads: the tick thread, but not in a callback.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_timer_kind_add(
    kernel: *mut tw_kernel,
    config: *const tw_timer_kind_config,
    kind: *mut tw_timer_kind,
) -> tw_result {
    trust!(kernel, config, kind);
    add_kind(kernel, config, kind, |config| {
        required(config.on_expiry, "on_expiry").map(ExpiryCallback::Each)
    })
}

/// Declares a kind of timer whose callback gets a step's expiries together, and so can fetch ahead what it
/// needs. It is started, saved and replayed like any other kind, and a save loads into either form.
///
/// Its timers take their turns under the cap like any others. The batched kinds are called after the step's
/// other expiries, in the order in which they were added. A timer that is cancelled or moved before that is left
/// out, and so is one whose object is gone. An array that the callback already holds does not change.
///
/// Each scope's timers come in a call of their own. A repeating timer is in an array only once, so one that is
/// behind comes again in the same step. `on_end` follows the call.
///
/// Threads: the tick thread, but not in a callback.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_timer_kind_add_batched(
    kernel: *mut tw_kernel,
    config: *const tw_timer_kind_config,
    on_expiries: tw_expiries_fn,
    kind: *mut tw_timer_kind,
) -> tw_result {
    trust!(kernel, config, kind);
    add_kind(kernel, config, kind, |config| match config.on_expiry {
        None => required(on_expiries, "on_expiries").map(ExpiryCallback::Batch),
        Some(_) => Err(Failure::new(
            TW_ERROR_ARGUMENT,
            "`on_expiry` is set, but a batched kind calls only `on_expiries`",
        )),
    })
}

enum ExpiryCallback {
    Each(unsafe extern "C" fn(*mut tw_kernel, *mut c_void, *const tw_expiry)),
    Batch(unsafe extern "C" fn(*mut tw_kernel, *mut c_void, *const tw_expiries)),
}

fn add_kind(
    kernel: Arg<*mut tw_kernel>,
    config: Arg<*const tw_timer_kind_config>,
    kind: Arg<*mut tw_timer_kind>,
    callback_of: impl FnOnce(&tw_timer_kind_config) -> Attempt<ExpiryCallback>,
) -> tw_result {
    let config = match config.config() {
        Ok(config) => config,
        Err(failure) => return kernel.run(|_| Err(failure)),
    };
    let tw_timer_kind_config {
        name,
        clock,
        payload_size,
        user,
        destroy,
        ..
    } = config;
    trust!(name, clock);
    trust!(user with destroy);
    kernel.adopting(user, |host, user| {
        let (out, name, clock) = (kind.out()?, name.text()?, clock.text_or_empty()?);
        let handle = tw_timer_kind::new(
            host.owner,
            KindIndex(host.timer_kinds.borrow().len() as u64),
        );
        let declared = Declared {
            config: &config,
            name,
            clock,
            handle,
            callback: callback_of(&config)?,
            user,
        };
        let added = host.between_steps(|kernel| match payload_size {
            0..=8 => declared.add_to(kernel).map(AnyKind::Tiny),
            9..=16 => declared.add_to(kernel).map(AnyKind::Small),
            17..=48 => declared.add_to(kernel).map(AnyKind::Medium),
            49..=TW_MAX_TIMER_PAYLOAD => declared.add_to(kernel).map(AnyKind::Large),
            _ => {
                let detail = format_args!(
                    "`payload_size` is {payload_size}, but at most {TW_MAX_TIMER_PAYLOAD}"
                );
                Err(Failure::new(TW_ERROR_ARGUMENT, detail))
            }
        })?;
        host.timer_kinds.borrow_mut().push((added, payload_size));
        if config.persistent {
            (host.layouts.borrow_mut().persistent_timers).insert(name.into(), payload_size as u64);
        }
        out.put(handle)
    })
}

struct Declared<'a> {
    config: &'a tw_timer_kind_config,
    name: &'a str,
    clock: &'a str,
    handle: tw_timer_kind,
    callback: ExpiryCallback,
    user: Lent,
}

impl Declared<'_> {
    fn add_to<const WORDS: usize>(self, kernel: &mut Kernel<()>) -> Attempt<TimerKind<[u64; WORDS]>>
    where
        [u64; WORDS]: Serialize + DeserializeOwned,
    {
        let (kind, user) = (self.handle, Arc::new(self.user));
        let mut config = TimerConfig::<(), [u64; WORDS]>::new(self.name).codec();
        if !self.clock.is_empty() {
            config = config.clock(
                kernel
                    .find_clock(self.clock)
                    .ok_or_else(|| no_clock(self.clock))?,
            );
        }
        config = match self.config.persistent {
            true => config.persistent(),
            false => config.transient(),
        };
        if let Some(range) = self.config.object_range()? {
            config = config.objects(move |payload| {
                let bytes = &bytemuck::cast_slice(payload)[range.clone()];
                [bytemuck::pod_read_unaligned::<ObjectId>(bytes)]
            });
        }
        if let Some(on_end) = self.config.on_end {
            let user = user.clone();
            config = config.cleanup(move |cx, ended: EndedTimer<[u64; WORDS]>| {
                let (timer, how) = (
                    tw_timer::new(user.host().identity, ended.id),
                    how(ended.reason),
                );
                // SAFETY: the host's callback, with its own data and a payload of its kind.
                user.call(cx, |kernel, user| unsafe {
                    on_end(kernel, user, timer, how, ended.payload.as_ptr().cast())
                });
            });
        }
        Ok(match self.callback {
            ExpiryCallback::Each(on_expiry) => kernel.add_timer_kind(config, move |cx, expiry| {
                let expiry = describe_expiry(user.host(), kind, expiry);
                // SAFETY: as above.
                user.call(cx, |kernel, user| unsafe {
                    on_expiry(kernel, user, &expiry)
                });
            }),
            ExpiryCallback::Batch(on_expiries) => {
                let mut timers = Vec::new();
                kernel.add_batched_timer_kind(config, move |cx, due| {
                    let expiries = describe_expiries(user.host(), kind, due, &mut timers);
                    // SAFETY: as above.
                    user.call(cx, |kernel, user| unsafe {
                        on_expiries(kernel, user, &expiries)
                    });
                })
            }
        }?)
    }
}

#[inline(always)]
fn describe_expiry<P>(host: &tw_kernel, kind: tw_timer_kind, expiry: Expiry<'_, P>) -> tw_expiry {
    tw_expiry {
        timer: tw_timer::new(host.identity, expiry.id),
        kind,
        due_ns: nanos(expiry.due.since_start()),
        now_ns: nanos(expiry.now.since_start()),
        missed: expiry.missed,
        payload: std::ptr::from_mut(expiry.payload).cast(),
    }
}

/// The result points into `timers`, and those into the slice of `due`.
fn describe_expiries<P>(
    host: &tw_kernel,
    kind: tw_timer_kind,
    due: Expiries<'_, P>,
    timers: &mut Vec<tw_expired_timer>,
) -> tw_expiries {
    timers.clear();
    timers.extend(due.timers.iter_mut().map(|timer| tw_expired_timer {
        timer: tw_timer::new(host.identity, timer.id),
        due_ns: nanos(timer.due.since_start()),
        missed: timer.missed,
        payload: (&raw mut timer.payload).cast(),
    }));
    tw_expiries {
        kind,
        now_ns: nanos(due.now.since_start()),
        timers: timers.as_ptr(),
        count: timers.len(),
    }
}

impl tw_timer_kind_config {
    fn object_range(&self) -> Attempt<Option<std::ops::Range<usize>>> {
        let start = self.object_offset as usize;
        match start.saturating_add(size_of::<tw_object>()) {
            _ if self.object_offset == TW_NO_OFFSET => Ok(None),
            end if end <= self.payload_size => Ok(Some(start..end)),
            _ => Err(Failure::new(
                TW_ERROR_ARGUMENT,
                "the object at `object_offset` ends beyond the payload",
            )),
        }
    }
}

fn how(reason: EndReason) -> tw_timer_end {
    match reason {
        EndReason::Fired => TW_TIMER_FIRED,
        EndReason::Skipped => TW_TIMER_SKIPPED,
        EndReason::ScopeEnded => TW_TIMER_SCOPE_ENDED,
        EndReason::Reset => TW_TIMER_RESET,
        _ => TW_TIMER_CANCELLED,
    }
}
