//! Whose turn it is at the kernel.
//!
//! C has one pointer, which it uses both between steps and from callbacks. Rust has two ways in, the
//! kernel and a callback's context, and each excludes the other. The gate knows which is open:
//!
//! ```text
//! idle ──a call──▶ busy ──a callback──▶ its frame ──a call──▶ busy ──▶ ...
//! ```
//!
//! A call takes what is open and leaves it busy until it returns, so no two borrows ever overlap. Host
//! code that runs with no context, such as a log callback, finds it so and is refused.

use std::cell::{Cell, UnsafeCell};
use std::panic::resume_unwind;

use tickwright::__private::capi::{Publisher, ask_for_attention, without_audience};
use tickwright::{Audience, Context, Kernel, RawEventType};

use super::tw_result::*;
use super::{Attempt, Failure, tw_kernel, tw_result};

/// The audience of the scopes that C opens.
pub(crate) enum Guest {}

impl Audience for Guest {
    const NAME: &str = "c";
}

pub(crate) enum Access<'a> {
    Kernel(&'a mut Kernel<()>),
    Callback(Context<'a, ()>),
}

/// Does the same to the kernel or a callback's context, which have no trait in common.
macro_rules! operate {
    ($access:expr, |$operator:ident| $work:expr) => {
        match $access {
            $crate::boundary::Access::Kernel($operator) => $work,
            $crate::boundary::Access::Callback(mut cx) => {
                let $operator = &mut cx;
                $work
            }
        }
    };
}
pub(crate) use operate;

/// Like [`operate`], within a scope, or with `None` outside all of them.
macro_rules! operate_in {
    ($access:expr, $scope:expr, |$operator:ident| $work:expr) => {
        match ($access, $scope) {
            ($crate::boundary::Access::Kernel($operator), None) => $work,
            ($crate::boundary::Access::Kernel(kernel), Some(scope)) => {
                let $operator = &mut kernel.within(scope)?;
                $work
            }
            ($crate::boundary::Access::Callback(mut cx), None) => {
                let $operator = &mut cx.unscoped();
                $work
            }
            ($crate::boundary::Access::Callback(mut cx), Some(scope)) => {
                let $operator = &mut cx.within(scope)?;
                $work
            }
        }
    };
}
pub(crate) use operate_in;

/// What a callback has said, other than by its result.
#[derive(Default)]
pub(super) struct Said {
    explanation: String,
    pub(super) fault: Option<String>,
}

/// A running callback.
pub(super) struct Frame<'a> {
    pub(super) host: *mut tw_kernel,
    pub(super) cx: Context<'a, ()>,
    pub(super) said: Option<Box<Said>>,
}

/// One word, since every call sets it twice: [`Turn::IDLE`], [`Turn::BUSY`], or a frame on
/// the stack below, which is untouched there until its callback returns.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Turn(*mut Frame<'static>);

impl Turn {
    const IDLE: Self = Self(std::ptr::without_provenance_mut(1));
    const BUSY: Self = Self(std::ptr::null_mut());
}

pub(crate) struct Gate {
    turn: Cell<Turn>,
    /// `None` once it has shut down.
    kernel: UnsafeCell<Option<Kernel<()>>>,
}

/// Gives the turn back, also in a panic.
struct Taken<'a>(&'a Cell<Turn>, Turn);

impl Drop for Taken<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        self.0.set(self.1);
    }
}

impl Gate {
    pub(super) fn new(kernel: Kernel<()>) -> Self {
        Self {
            turn: Cell::new(Turn::IDLE),
            kernel: UnsafeCell::new(Some(kernel)),
        }
    }

    pub(super) fn is_idle(&self) -> bool {
        self.turn.get() == Turn::IDLE
    }

    #[inline(always)]
    fn take_turn(&self) -> Taken<'_> {
        Taken(&self.turn, self.turn.replace(Turn::BUSY))
    }

    /// Lends whichever way in is open.
    #[inline(always)]
    pub(crate) fn enter<T>(&self, work: impl FnOnce(Access<'_>) -> Attempt<T>) -> Attempt<T> {
        let taken = self.take_turn();
        // SAFETY: this call has the turn until `work` has returned.
        work(unsafe { self.way_in(taken.1) }?)
    }

    /// If this returns false, it has done nothing.
    #[inline(always)]
    pub(crate) fn try_publish(&self, event_type: RawEventType, bytes: &[u8]) -> bool {
        // SAFETY: nothing below runs the host's code, so nobody could ask for the turn.
        let publisher = match unsafe { self.way_in(self.turn.get()) } {
            Ok(Access::Kernel(kernel)) => Some(Publisher::of_kernel(kernel)),
            Ok(Access::Callback(cx)) => Publisher::of_context(cx),
            Err(_) => None,
        };
        publisher.is_some_and(|publisher| publisher.publish(event_type, bytes))
    }

    /// # Safety
    /// The gate has just shown `turn`, and no other call gets it while the result is in use.
    #[inline(always)]
    unsafe fn way_in(&self, turn: Turn) -> Result<Access<'_>, tw_result> {
        match turn {
            Turn::IDLE => {
                // SAFETY: nothing borrows the kernel while the gate is idle.
                let place = unsafe { &mut *self.kernel.get() };
                place.as_mut().map(Access::Kernel).ok_or(TW_ERROR_SHUT_DOWN)
            }
            Turn::BUSY => Err(TW_ERROR_IN_CALLBACK),
            Turn(frame) => {
                // SAFETY: the frame is alive, and nothing borrows it while the gate points to it.
                let frame = unsafe { &mut *frame };
                Ok(Access::Callback(without_audience(&mut frame.cx)))
            }
        }
    }

    /// Lends the place where the kernel is kept.
    pub(crate) fn enter_idle<T>(
        &self,
        work: impl FnOnce(&mut Option<Kernel<()>>) -> Attempt<T>,
    ) -> Attempt<T> {
        let taken = self.take_turn();
        match taken.1 {
            // SAFETY: nothing borrows the kernel while the gate is idle.
            Turn::IDLE => work(unsafe { &mut *self.kernel.get() }),
            _ => Err(Failure::new(
                TW_ERROR_IN_CALLBACK,
                "this can be called only between steps, and not from a callback",
            )),
        }
    }

    /// Has `cx` be the way in for the callbacks that `work` calls, and returns what they said.
    #[inline(always)]
    pub(super) fn with_frame<A, T>(
        &self,
        host: &tw_kernel,
        cx: &mut Context<'_, (), A>,
        work: impl FnOnce(*mut Frame<'static>) -> T,
    ) -> (T, Option<Box<Said>>) {
        let mut frame = Frame {
            host: std::ptr::from_ref(host).cast_mut(),
            cx: without_audience(cx),
            said: None,
        };
        let pointer = (&raw mut frame).cast();
        let taken = Taken(&self.turn, self.turn.replace(Turn(pointer)));
        let result = work(pointer);
        drop(taken);
        (result, frame.said)
    }

    /// Runs one callback, and returns its result and its explanation. If it has reported a fault, this
    /// unwinds to the kernel, which treats that as a panic of Rust code.
    #[inline(always)]
    pub(super) fn call<A, T>(
        &self,
        host: &tw_kernel,
        cx: &mut Context<'_, (), A>,
        callback: impl FnOnce() -> T,
    ) -> (T, String) {
        let (result, said) = self.with_frame(host, cx, |_| callback());
        match said.map(|said| *said).unwrap_or_default() {
            // Unlike `panic!`, this prints nothing.
            Said {
                fault: Some(fault), ..
            } => resume_unwind(Box::new(fault)),
            Said { explanation, .. } => (result, explanation),
        }
    }

    pub(crate) fn explain(&self, text: &str) -> Attempt {
        self.say(|said| said.explanation.push_str(text))
    }

    /// The first fault stands.
    pub(crate) fn fail(&self, message: String) -> Attempt {
        self.say(|said| _ = said.fault.get_or_insert(message))
    }

    fn say(&self, say: impl FnOnce(&mut Said)) -> Attempt {
        match self.turn.get() {
            Turn::IDLE | Turn::BUSY => Err(TW_ERROR_NO_CALLBACK.into()),
            Turn(frame) => {
                // SAFETY: the frame is alive, no call is using it, and `say` calls nothing back.
                let frame = unsafe { &mut *frame };
                say(frame.said.get_or_insert_default());
                ask_for_attention(&mut frame.cx);
                Ok(())
            }
        }
    }
}
