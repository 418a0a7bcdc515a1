//! What a `tw_kernel` pointer points to.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::ffi::{CString, c_char};
use std::sync::Arc;

use tickwright::{Declaration, FixedStep, Kernel, Lanes, Marker, RawEventType, StatsReader};

use super::SharedData;
use super::gate::Gate;
use super::result::contain;
use super::tw_result::*;
use super::{Access, Arg, Attempt, Failure, Lent, Owner, UserData, c_text, tw_result};
use crate::layouts::Layouts;
use crate::log::Log;
use crate::objects::tw_change;
use crate::report::Report;
use crate::timer_kinds::TimerKinds;
use crate::variables::tw_variable;

/// A kernel, with all that it keeps for a C host.
pub struct tw_kernel {
    // Any thread reads these.
    pub(crate) owner: Owner,
    pub(crate) lanes: Lanes,
    pub(crate) marker: Marker,
    pub(crate) stats: StatsReader,

    // Only the tick thread touches these. No `RefCell` stays borrowed across a callback.
    pub(crate) gate: Gate,
    pub(crate) identity: u16,
    pub(crate) log: Option<Log>,
    pub(crate) fixed_step: RefCell<FixedStep>,
    /// For the payloads of executions.
    pub(crate) declarations: RefCell<HashMap<RawEventType, Arc<Declaration>>>,
    pub(crate) timer_kinds: RefCell<TimerKinds>,
    pub(crate) layouts: RefCell<Layouts>,
    /// The host has pointers to them.
    pub(crate) variables: RefCell<Vec<Arc<tw_variable>>>,
    /// The handlers' user data, which other threads use and must not be the last to drop.
    pub(crate) kept: RefCell<Vec<Arc<Lent>>>,
    /// User data whose destroy callback waits for the outermost call to end.
    retired: RefCell<Vec<UserData>>,
    has_retired: Cell<bool>,
    is_destroying_data: Cell<bool>,

    // What the host has been given pointers into.
    failure: RefCell<Failure>,
    text: RefCell<CString>,
    pub(crate) save: RefCell<Vec<u8>>,
    pub(crate) changes: RefCell<Vec<tw_change>>,
    pub(crate) report: RefCell<Report>,

    /// That of the config. Last, so that it is destroyed after all other.
    _user: SharedData,
}

impl tw_kernel {
    pub(crate) fn new(kernel: Kernel<()>, log: Option<Log>, user: SharedData) -> Self {
        Self {
            owner: Owner::new(),
            lanes: kernel.lanes(),
            marker: kernel.marker(),
            stats: kernel.stats_reader(),
            identity: kernel.identity(),
            log,
            fixed_step: FixedStep::new(&kernel).into(),
            gate: Gate::new(kernel),
            declarations: Default::default(),
            timer_kinds: Default::default(),
            layouts: Default::default(),
            variables: Default::default(),
            kept: Default::default(),
            retired: Default::default(),
            has_retired: Cell::new(false),
            is_destroying_data: Cell::new(false),
            failure: Failure::from(TW_OK).into(),
            text: Default::default(),
            save: Default::default(),
            changes: Default::default(),
            report: Default::default(),
            _user: user,
        }
    }

    pub(crate) fn last_message(&self) -> *const c_char {
        self.failure.borrow().message().as_ptr()
    }

    /// Keeps a function's answer until the next one.
    pub(crate) fn answer(&self, text: impl AsRef<str>) -> *const c_char {
        self.text.replace(c_text(text));
        self.text.borrow().as_ptr()
    }

    pub(crate) fn answer_if_wanted<T: AsRef<str>>(
        &self,
        out: Arg<*mut *const c_char>,
        text: impl FnOnce() -> T,
    ) {
        if !out.is_null() {
            out.put_if_wanted(self.answer(text()));
        }
    }

    /// Lends the kernel itself, which no callback can have.
    pub(crate) fn between_steps<T>(
        &self,
        work: impl FnOnce(&mut Kernel<()>) -> Attempt<T>,
    ) -> Attempt<T> {
        self.with_place(|place| work(place.as_mut().ok_or(TW_ERROR_SHUT_DOWN)?))
    }

    pub(crate) fn with_place<T>(
        &self,
        work: impl FnOnce(&mut Option<Kernel<()>>) -> Attempt<T>,
    ) -> Attempt<T> {
        self.gate.enter_idle(|place| self.logging(|| work(place)))
    }

    /// For work that may execute tags, which the kernel can log.
    pub(crate) fn logging<T>(&self, work: impl FnOnce() -> T) -> T {
        match &self.log {
            Some(log) => log.listening(work),
            None => work(),
        }
    }

    /// Drops the kernel and all user data, after which nothing refers to this.
    pub(crate) fn empty(&self) -> Attempt {
        if self.is_destroying_data.get() || !self.gate.is_idle() {
            return Err(TW_ERROR_IN_CALLBACK.into());
        }
        // A Rust plugin's destructor that panics has been reported by its panic hook.
        drop(contain(|| {
            self.with_place(|place| {
                drop(place.take());
                Ok(())
            })
        }));
        drop(self.kept.take());
        self.destroy_retired();
        Ok(())
    }

    pub(super) fn retire(&self, data: UserData) {
        self.retired.borrow_mut().push(data);
        self.has_retired.set(true);
    }

    /// Only once the gate is idle, so that a destroy callback may use the kernel.
    #[cold]
    #[inline(never)]
    fn destroy_retired(&self) {
        if !self.gate.is_idle() || self.is_destroying_data.replace(true) {
            return;
        }
        // The outer call's answer must outlast theirs.
        let text = self.text.take();
        while self.has_retired.take() {
            drop(self.retired.take());
        }
        self.text.replace(text);
        self.is_destroying_data.set(false);
    }

    #[cold]
    #[inline(never)]
    fn keep_failure(&self, failure: Failure) -> tw_result {
        let code = failure.code;
        self.failure.replace(failure);
        code
    }
}

/// Each is the body of a function of the tick thread.
impl Arg<*mut tw_kernel> {
    #[inline(always)]
    pub(crate) fn run(self, work: impl FnOnce(&tw_kernel) -> Attempt) -> tw_result {
        let Ok(host) = self.get() else {
            return TW_ERROR_NULL;
        };
        let attempt = contain(|| work(host));
        if host.has_retired.get() {
            host.destroy_retired();
        }
        attempt.map_or_else(|failure| host.keep_failure(failure), |()| TW_OK)
    }

    /// For one that callbacks may call too.
    #[inline(always)]
    pub(crate) fn anywhere(
        self,
        work: impl FnOnce(&tw_kernel, Access<'_>) -> Attempt,
    ) -> tw_result {
        self.run(|host| host.gate.enter(|access| work(host, access)))
    }

    pub(crate) fn between_steps(
        self,
        work: impl FnOnce(&tw_kernel, &mut Kernel<()>) -> Attempt,
    ) -> tw_result {
        self.run(|host| host.between_steps(|kernel| work(host, kernel)))
    }

    /// For one that takes user data, which is destroyed whether or not it succeeds.
    pub(crate) fn adopting(
        self,
        data: UserData,
        work: impl FnOnce(&tw_kernel, Lent) -> Attempt,
    ) -> tw_result {
        self.run(|host| work(host, Lent::new(host, data)))
    }
}
