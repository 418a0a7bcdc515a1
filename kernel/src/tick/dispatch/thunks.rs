//! Calling listeners that are bare function pointers, as those from C are.
//!
//! No compiler makes a link's code for each of them, so they would share one call site, and each call would be
//! mispredicted. Such a listener is therefore also a *thunk*: its pointers as plain words, which only a [`Caller`] can read.
//! A type with no other listeners gets a *site* of its own, a copy of the code that calls its thunks.
#![allow(unsafe_code)]

use std::any::TypeId;
use std::cell::Cell;
use std::hint::cold_path;

use seq_macro::seq;

use super::Dispatcher;
use super::chain::carry_on;
use super::listeners::Listeners;
use super::targets::is_target_gone;
use super::types::EventType;
use crate::base::ids::ScopeId;
use crate::erased::{Form, Held, Reader, WORD_BYTES};
use crate::event::catalogue::Declaration;
use crate::event::raw::target_in;
use crate::tick::context::Context;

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
}

impl Thunk {
    #[inline(always)]
    pub(super) fn call<W>(&self, caller: &mut impl Caller<W>, bytes: &[u8]) {
        caller.enter(self.scope);
        caller.call(&self.words, bytes);
    }
}

/// The loop over thunks, as compiled for one `Caller`.
pub(super) struct ThunkLoop<W> {
    caller: TypeId,
    pub(super) host: usize,
    pub(super) run: fn(&Dispatcher<W>, &mut Context<'_, W>, &mut Reader<'_>, usize, u64) -> u64,
}

impl<W: 'static> ThunkLoop<W> {
    /// Whether a kernel's one loop can call such thunks. The first ones decide what it is.
    pub(super) fn serves<C: Caller<W>>(own: &mut Option<Self>, host: usize) -> bool {
        let (caller, run) = (TypeId::of::<C>(), Dispatcher::call_thunks::<C> as _);
        let own = own.get_or_insert(Self { caller, host, run });
        (own.caller, own.host) == (caller, host)
    }
}

/// One type's thunks, in calling order.
#[repr(C, align(64))]
pub(super) struct TypeThunks {
    /// A copy of their words and their scope, if there are at most `FEW` and all have one scope.
    few: [[usize; 2]; FEW],
    scope: ScopeId,
    /// Its place among the sites.
    site: u32,
    size_bytes: u32,
    target_offset: Option<usize>,
    /// Where a site stopped early, how many it had called.
    called: Cell<Option<u32>>,
    all: Box<[Thunk]>,
}

/// Calls a type's thunks, and stops if the core needs attention.
type Site<C> = fn(C, &TypeThunks, &[u8]);

/// Types beyond this many share sites.
const COPIES: usize = 128;
/// Up to this many thunks are called with no loop, and the last of them by a jump.
const FEW: usize = 4;
/// A type with more has no site, since each change copies them all.
const MAX_THUNKS: usize = 128;

/// A site for exactly `COUNT` thunks, or with zero for any number.
#[inline(never)]
fn site<W: 'static, C: Caller<W>, const COUNT: usize, const COPY: usize>(
    mut caller: C,
    thunks: &TypeThunks,
    bytes: &[u8],
) {
    // The constant keeps the compiler from merging the copies. A site for more thunks has it on a colder path.
    if COUNT == 1 {
        std::hint::black_box(COPY);
    }
    let mut called = 0;
    if COUNT > 0 {
        caller.enter(thunks.scope);
    }
    macro_rules! call_next {
        () => {
            match COUNT {
                0 if called < thunks.all.len() => thunks.all[called].call(&mut caller, bytes),
                0 => return,
                _ if called + 1 < COUNT => caller.call(&thunks.few[called], bytes),
                _ => return caller.call(&thunks.few[COUNT - 1], bytes),
            }
            called += 1;
            if caller.cx().core.attention {
                cold_path();
                std::hint::black_box(COPY);
                return thunks.called.set(Some(called as u32));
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

impl TypeThunks {
    /// `None` unless the type's listeners are all thunks, and can be given its events where they lie.
    pub(super) fn of<W>(event: &Declaration, listeners: &Listeners<W>) -> Option<Self> {
        let raw_type = event
            .raw_type()
            .filter(|_| event.align_bytes <= WORD_BYTES)?;
        let all = Some(listeners.thunks()).filter(|all| all.len() <= MAX_THUNKS)?;
        let all: Box<[Thunk]> = all.collect::<Option<_>>()?;
        let scope = all.first()?.scope;
        let are_few = all.len() <= FEW && all.iter().all(|thunk| thunk.scope == scope);
        let copy = raw_type.index as usize % COPIES;
        Some(Self {
            few: std::array::from_fn(|nth| all.get(nth).map_or([0; 2], |thunk| thunk.words)),
            scope,
            site: (copy * (FEW + 1) + if are_few { all.len() } else { 0 }) as u32,
            size_bytes: raw_type.size_bytes,
            target_offset: event.target_offset,
            called: Cell::new(None),
            all,
        })
    }

    /// Reports the last call's fault, and has the type's links take over from a site that has stopped.
    ///
    /// # Safety
    /// The event is of that type.
    #[cold]
    #[inline(never)]
    unsafe fn hand_over<W: 'static>(
        &self,
        mut caller: impl Caller<W>,
        event_type: &EventType<W>,
        event: &mut Held<'_>,
    ) {
        let called = (self.called.take()).map_or(self.all.len(), |called| called as usize);
        let (fault, cx) = (caller.take_fault(), caller.cx());
        if let (links, Some(event)) = (event_type.listeners.links(None), event.address()) {
            if let Some(message) = fault {
                (cx.core).report_listener(links[called - 1].id, None, &event_type.name, message);
            }
            // SAFETY: they are the links of the event's type, and the event is held.
            unsafe { carry_on(links, cx.world, cx.core, event, called) };
        }
    }
}

impl<W: 'static> Dispatcher<W> {
    /// Delivers the reader's leading events whose types have sites, `limit` at most, and returns how many. It stops
    /// when the core needs attention.
    fn call_thunks<C: Caller<W>>(
        &self,
        cx: &mut Context<'_, W>,
        reader: &mut Reader<'_>,
        host: usize,
        limit: u64,
    ) -> u64 {
        let (by_type, all, mut left) = (&self.types.thunks[..], &self.types.all[..], limit);
        // A destroyed object then stops a site, which so need not check the target between its calls.
        cx.core.attends_to_destruction = true;
        C::open(host, cx, |mut caller| {
            reader.take_prepared(
                Form::BareRaw,
                #[inline(always)]
                |record| {
                    if let Some(shape) = record.raw_shape()
                        && let Some(Some(thunks)) = by_type.get(shape.type_index())
                        && thunks.size_bytes as usize == shape.size_bytes()
                        && let Some(&site) = sites::<W, C>().get(thunks.site as usize)
                    {
                        return Some((site, thunks));
                    }
                    cold_path();
                    None
                },
                #[inline(always)]
                |prepared, _, event| {
                    left -= 1;
                    let (Some((site, thunks)), Some(raw)) = (prepared, event.as_raw()) else {
                        return false;
                    };
                    let (event_type, core) = (&all[raw.type_index()], caller.cx().core);
                    event_type.count(1);
                    if thunks.target_offset.is_some() {
                        // Not that they are rare, but the others then take no jump.
                        cold_path();
                        if is_target_gone(core, target_in(raw.bytes(), thunks.target_offset)) {
                            core.count_skipped(&event_type.name, 1);
                            return left > 0;
                        }
                    }
                    let queued = core.queued;
                    site(caller, thunks, raw.bytes());
                    let core = caller.cx().core;
                    if !core.attention && core.queued == queued {
                        return left > 0;
                    }
                    cold_path();
                    let needs_attention = core.attention;
                    if needs_attention {
                        // SAFETY: the event has the type's index and size.
                        event.reborrow(|event| unsafe {
                            thunks.hand_over(caller, event_type, event)
                        });
                    }
                    self.note_raising(caller.cx().core, queued, event_type);
                    left > 0 && !needs_attention
                },
            );
        });
        cx.core.attends_to_destruction = false;
        limit - left
    }
}
