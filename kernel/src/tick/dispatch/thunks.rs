//! The loop for listeners that are bare function pointers, as those from C are.
//!
//! Behind a closure they would all share one call site, and each call would be mispredicted. So such a
//! listener is a *thunk*: its pointers as plain words, which only a [`Caller`] can read. A type that has
//! no other listeners is delivered by this loop, which leaves one misprediction an event, and a short one:
//!
//! - Each type gets a *site* of its own, a copy of the code that calls its thunks, as a Rust type has.
//! - The sites of a few events are looked up together, so the jump to each waits for no chain of loads.

use std::cell::Cell;
use std::sync::Arc;

use seq_macro::seq;

use super::Dispatcher;
use super::listeners::Listen;
use super::route::is_target_gone;
use crate::base::ids::{ListenerId, ScopeId};
use crate::erased::Reader;
use crate::event::catalogue::Declaration;
use crate::event::envelope::Origin;
use crate::event::raw::target_in;
use crate::tick::context::Context;
use crate::tick::core::Core;

/// Has the context for a while, and calls listeners with it. Nothing here unwinds. Its copies are used
/// one at a time, and only inside `open`.
pub trait Caller<W>: Copy + 'static {
    /// `host` is what came with the thunks.
    fn open<T>(host: usize, cx: &mut Context<'_, W>, work: impl FnOnce(Self) -> T) -> T;

    /// The context, between two calls.
    fn cx(&mut self) -> Context<'_, W>;

    /// [Sets](crate::__private::capi::set_scope) the scope of the calls that follow.
    fn enter(&mut self, scope: ScopeId);

    /// A fault must [ask for attention](crate::__private::capi::ask_for_attention).
    fn call(&mut self, words: &[usize; 2], bytes: &[u8]);

    /// The message of the last call's fault.
    fn take_fault(&mut self) -> Option<String>;
}

/// One listener.
#[derive(Clone, Copy)]
pub(super) struct Thunk {
    pub(super) words: [usize; 2],
    pub(super) scope: ScopeId,
    pub(super) id: ListenerId,
}

impl Thunk {
    #[inline(always)]
    fn call<W>(&self, caller: &mut impl Caller<W>, bytes: &[u8]) {
        caller.enter(self.scope);
        caller.call(&self.words, bytes);
    }
}

/// One type's thunks in calling order, or none if its events must take the general way.
pub(super) struct Thunks {
    id: usize,
    all: Box<[Thunk]>,
    /// A copy of their words, with their scope, if there are at most `FEW` and all have one scope.
    few: ([[usize; 2]; FEW], ScopeId),
    size_bytes: usize,
    target_offset: Option<usize>,
    /// Its place among the sites.
    site: usize,
    /// How many events this loop has delivered.
    pub(super) events: Cell<u64>,
}

/// The loop, as compiled for the first `Caller` that a kernel has met.
pub(super) struct ThunkLoop<W> {
    pub(super) caller: (std::any::TypeId, usize),
    pub(super) run: fn(&mut Dispatcher<W>, &mut Context<'_, W>, &mut Reader<'_>, u64) -> u64,
}

/// Calls a type's thunks. Returns zero, or if the core needs attention, how many it has called so far.
type Site<C> = fn(C, &Thunks, &[u8]) -> usize;

/// Types beyond this many share sites.
const COPIES: usize = 128;
/// Up to this many thunks are called with no loop.
const FEW: usize = 4;
const NO_SITE: usize = usize::MAX;

/// A call site for exactly `COUNT` thunks, or with zero for any number.
#[inline(never)]
fn site<W: 'static, C: Caller<W>, const COUNT: usize, const COPY: usize>(
    mut caller: C,
    thunks: &Thunks,
    bytes: &[u8],
) -> usize {
    let mut called = 0;
    if COUNT > 0 {
        caller.enter(thunks.few.1);
    }
    macro_rules! call_next {
        () => {
            match COUNT {
                0 if called < thunks.all.len() => thunks.all[called].call(&mut caller, bytes),
                _ if called < COUNT => caller.call(&thunks.few.0[called], bytes),
                _ => return 0,
            }
            called += 1;
            if caller.cx().core.attention {
                std::hint::cold_path();
                // Or else the compiler would merge the copies.
                std::hint::black_box(COPY);
                return called;
            }
        };
    }
    loop {
        call_next!();
        call_next!();
        call_next!();
        call_next!();
    }
}

#[inline(always)]
fn sites<W: 'static, C: Caller<W>>() -> &'static [Site<C>] {
    seq!(COPY in 0..128 {
        let sites: &[[Site<C>; FEW + 1]; COPIES] = const {
            &[#([
                site::<W, C, 0, COPY>, site::<W, C, 1, COPY>, site::<W, C, 2, COPY>,
                site::<W, C, 3, COPY>, site::<W, C, 4, COPY>,
            ],)*]
        };
    });
    sites.as_flattened()
}

impl Thunks {
    pub(super) fn new(id: usize) -> Self {
        Self {
            id,
            all: Box::default(),
            few: (Default::default(), ScopeId::ROOT),
            size_bytes: 0,
            target_offset: None,
            site: NO_SITE,
            events: Cell::new(0),
        }
    }

    pub(super) fn set(
        &mut self,
        all: Box<[Thunk]>,
        size_bytes: usize,
        target_offset: Option<usize>,
    ) {
        let first = self.id % COPIES * (FEW + 1);
        self.site = match &*all {
            [] => NO_SITE,
            [one, ..] if all.len() <= FEW && all.iter().all(|it| it.scope == one.scope) => {
                self.few = (
                    std::array::from_fn(|nth| all.get(nth).unwrap_or(one).words),
                    one.scope,
                );
                first + all.len()
            }
            _ => first,
        };
        self.all = all;
        self.size_bytes = size_bytes;
        self.target_offset = target_offset;
    }

    #[inline(always)]
    fn is_gone<W>(&self, core: &Core<W>, bytes: &[u8]) -> bool {
        // This loop takes only events with no envelope.
        is_target_gone(core, target_in(bytes, self.target_offset), Origin::Local)
    }

    /// Goes on after a site has stopped, and checks everything before each call.
    #[cold]
    #[inline(never)]
    fn carry_on<W: 'static>(
        &self,
        mut caller: impl Caller<W>,
        called: usize,
        bytes: &[u8],
        declarations: &[Declaration],
    ) {
        let event = declarations[self.id].name();
        report_any_fault(caller, &self.all[called - 1], event);
        for thunk in &self.all[called..] {
            let core = caller.cx().core;
            if !core.event_stopped && !self.is_gone(core, bytes) && core.may_call(thunk.id) {
                thunk.call(&mut caller, bytes);
                report_any_fault(caller, thunk, event);
            }
        }
    }
}

impl<W: 'static> Dispatcher<W> {
    /// Delivers the reader's leading events whose types have thunks, `limit` at most, and returns how
    /// many. It stops early when the core needs attention.
    pub(super) fn deliver_by_thunks<C: Caller<W>>(
        &mut self,
        cx: &mut Context<'_, W>,
        reader: &mut Reader<'_>,
        limit: u64,
    ) -> u64 {
        let host = self.thunk_loop.as_ref().map_or(0, |it| it.caller.1);
        let (by_id, mut queued) = (&self.types.thunks[..], cx.core.queued);
        // A destroyed object then stops the loop, so each target can be checked once, ahead of its turn.
        cx.core.attends_to_destruction = true;
        let taken = C::open(host, cx, |mut caller| {
            let mut reading = caller;
            reader.take_raw_run(
                limit,
                #[inline(always)]
                |id, bytes| {
                    let thunks = by_id.get(id).filter(|it| it.size_bytes == bytes.len())?;
                    let site = *sites::<W, C>().get(thunks.site)?;
                    let is_gone =
                        thunks.target_offset.is_some() && thunks.is_gone(reading.cx().core, bytes);
                    (!is_gone).then_some((site, thunks))
                },
                #[inline(always)]
                |(site, thunks), bytes| {
                    thunks.events.update(|events| events + 1);
                    let called = site(caller, thunks, bytes);
                    if called > 0 {
                        thunks.carry_on(caller, called, bytes, &self.types.declarations);
                    }
                    if caller.cx().core.queued != queued {
                        std::hint::cold_path();
                        queued = caller.cx().core.queued;
                        self.last_raiser = Some(thunks.id);
                    }
                    called == 0
                },
            )
        });
        cx.core.attends_to_destruction = false;
        taken
    }
}

fn report_any_fault<W: 'static>(mut caller: impl Caller<W>, thunk: &Thunk, event: &str) {
    if let Some(message) = caller.take_fault() {
        (caller.cx().core).report_listener(thunk.id, None, event, message);
    }
}

/// A thunk as an ordinary listener, for the general way.
pub(super) struct ThunkCall<C, Owned> {
    pub(super) host: usize,
    pub(super) thunk: Thunk,
    /// The kernel's thunk loop was compiled for this listener's `Caller` and host.
    pub(super) fits_the_loop: bool,
    pub(super) event: Arc<str>,
    pub(super) _owned: (Owned, std::marker::PhantomData<fn(C)>),
}

impl<W: 'static, C: Caller<W>, Owned: Send> Listen<W, [u8]> for ThunkCall<C, Owned> {
    fn call(&mut self, cx: &mut Context<'_, W>, bytes: &[u8]) {
        C::open(self.host, cx, |mut caller| {
            self.thunk.call(&mut caller, bytes);
            report_any_fault(caller, &self.thunk, &self.event);
        });
    }

    fn thunk(&self) -> Option<Thunk> {
        self.fits_the_loop.then_some(self.thunk)
    }
}
