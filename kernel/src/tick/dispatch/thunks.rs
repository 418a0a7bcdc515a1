//! Calling listeners that are bare function pointers, as those from C are.
//!
//! No compiler makes a link's code for each of them, so they would share one call site, and each call would be
//! mispredicted. Such a listener is therefore also a *thunk*: its pointers as plain words, which only a [`Caller`] can read.
//! A type with no other listeners gets a *site* of its own, a copy of the code that calls its thunks.

use std::any::TypeId;
use std::cell::Cell;
use std::collections::HashMap;

use seq_macro::seq;

use super::Dispatcher;
use super::listeners::{Fate, Listeners};
use super::targets::is_target_gone;
use super::types::Types;
use crate::base::ids::{ListenerId, ScopeId};
use crate::erased::{Form, Reader, WORD_BYTES};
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
    pub(super) id: ListenerId,
}

impl Thunk {
    #[inline(always)]
    pub(super) fn call<W>(&self, caller: &mut impl Caller<W>, bytes: &[u8]) {
        caller.enter(self.scope);
        caller.call(&self.words, bytes);
    }

    #[inline]
    pub(super) fn report_any_fault<W: 'static>(&self, mut caller: impl Caller<W>, event: &str) {
        if let Some(message) = caller.take_fault() {
            (caller.cx().core).report_listener(self.id, None, event, message);
        }
    }
}

/// The loop over thunks, as compiled for one `Caller`.
pub(super) struct ThunkLoop<W> {
    caller: TypeId,
    host: usize,
    run: fn(&mut Dispatcher<W>, &mut Context<'_, W>, &mut Reader<'_>, u64) -> u64,
}

impl<W: 'static> ThunkLoop<W> {
    pub(super) fn of<C: Caller<W>>(host: usize) -> Self {
        Self {
            caller: TypeId::of::<C>(),
            host,
            run: Dispatcher::call_thunks::<C>,
        }
    }
}

/// All of a kernel's thunks.
pub(super) struct Thunks<W> {
    /// That of the first thunk.
    thunk_loop: Option<ThunkLoop<W>>,
    /// Its order is never used.
    by_listener: HashMap<ListenerId, Thunk>,
    /// By the id of a type, as far as any has had thunks.
    by_type: Vec<TypeThunks>,
}

impl<W> Thunks<W> {
    pub(super) fn new() -> Self {
        Self {
            thunk_loop: None,
            by_listener: HashMap::new(),
            by_type: Vec::new(),
        }
    }

    /// A thunk for another loop than the first stays an ordinary listener.
    pub(super) fn add(&mut self, thunk: Thunk, new: ThunkLoop<W>) {
        let (caller, host) = (new.caller, new.host);
        let own = self.thunk_loop.get_or_insert(new);
        if (own.caller, own.host) == (caller, host) {
            self.by_listener.insert(thunk.id, thunk);
        }
    }

    pub(super) fn remove(&mut self, id: ListenerId) {
        self.by_listener.remove(&id);
    }

    /// Gives a type a site, and returns true, if it `is_chained` and its listeners are all thunks.
    pub(super) fn follow(
        &mut self,
        id: usize,
        event: &Declaration,
        listeners: &Listeners<W>,
        is_chained: bool,
    ) -> bool {
        let raw_type = event
            .raw_type()
            .filter(|_| is_chained && event.align_bytes <= WORD_BYTES);
        let all = raw_type.and_then(|_| {
            listeners
                .ids()
                .map(|id| self.by_listener.get(&id).copied())
                .collect()
        });
        if let Some((all, raw_type)) = Option::zip(all, raw_type) {
            self.by_type
                .resize_with(self.by_type.len().max(id + 1), TypeThunks::none);
            self.by_type[id] = TypeThunks::new(id, all, raw_type.size_bytes, event.target_offset);
            return true;
        } else if let Some(thunks) = self.by_type.get_mut(id) {
            *thunks = TypeThunks::none();
        }
        false
    }
}

/// One type's thunks, in calling order.
#[repr(C, align(64))]
struct TypeThunks {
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
                std::hint::cold_path();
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
    fn none() -> Self {
        Self {
            site: u32::MAX,
            ..Self::new(0, Box::default(), 0, None)
        }
    }

    fn new(id: usize, all: Box<[Thunk]>, size_bytes: u32, target_offset: Option<usize>) -> Self {
        let scope = all.first().map_or(ScopeId::ROOT, |first| first.scope);
        let are_few = all.len() <= FEW && all.iter().all(|thunk| thunk.scope == scope);
        Self {
            few: std::array::from_fn(|nth| all.get(nth).map_or([0; 2], |thunk| thunk.words)),
            scope,
            site: (id % COPIES * (FEW + 1) + if are_few { all.len() } else { 0 }) as u32,
            size_bytes,
            target_offset,
            called: Cell::new(None),
            all,
        }
    }

    #[inline(always)]
    fn is_gone<W>(&self, caller: &mut impl Caller<W>, bytes: &[u8]) -> bool {
        self.target_offset.is_some()
            && is_target_gone(caller.cx().core, target_in(bytes, self.target_offset))
    }

    /// Goes on after a site has stopped, and checks everything before each call.
    #[cold]
    #[inline(never)]
    fn carry_on<W: 'static>(&self, mut caller: impl Caller<W>, bytes: &[u8], event: &str) {
        let called = self
            .called
            .take()
            .map_or(self.all.len(), |called| called as usize);
        self.all[called - 1].report_any_fault(caller, event);
        for thunk in &self.all[called..] {
            let core = caller.cx().core;
            if !core.event_stopped && core.may_call(thunk.id) && !self.is_gone(&mut caller, bytes) {
                thunk.call(&mut caller, bytes);
                thunk.report_any_fault(caller, event);
            }
        }
    }
}

impl<W: 'static> Dispatcher<W> {
    /// Delivers the reader's leading events whose types have sites, `limit` at most, and returns how many. It stops
    /// when the core needs attention.
    pub(super) fn deliver_to_thunks(
        &mut self,
        cx: &mut Context<'_, W>,
        reader: &mut Reader<'_>,
        limit: u64,
    ) -> u64 {
        let run = self.types.thunks.thunk_loop.as_ref().map(|it| it.run);
        // A destroyed object then stops a site, which so need not check the target between its calls.
        cx.core.attends_to_destruction = true;
        let taken = run.map_or(0, |run| run(self, cx, reader, limit));
        cx.core.attends_to_destruction = false;
        taken
    }

    fn call_thunks<C: Caller<W>>(
        &mut self,
        cx: &mut Context<'_, W>,
        reader: &mut Reader<'_>,
        limit: u64,
    ) -> u64 {
        let Types { all, thunks, .. } = &self.types;
        let (by_type, all) = (&thunks.by_type[..], &all[..]);
        let (host, mut left) = (thunks.thunk_loop.as_ref().map_or(0, |it| it.host), limit);
        let mut queued = cx.core.queued;
        C::open(host, cx, |mut caller| {
            reader.take_prepared(
                Form::BareRaw,
                #[inline(always)]
                |record| {
                    let shape = record.raw_shape()?;
                    let thunks = by_type
                        .get(shape.type_index())
                        .filter(|it| it.size_bytes as usize == shape.size_bytes())?;
                    Some((*sites::<W, C>().get(thunks.site as usize)?, thunks))
                },
                #[inline(always)]
                |(site, thunks), _, event| {
                    let Some(event) = event.as_raw() else {
                        return false;
                    };
                    let event_type = &all[event.type_index()];
                    event_type.count(1);
                    left -= 1;
                    if thunks.is_gone(&mut caller, event.bytes()) {
                        event_type.count_fate(Fate::Skipped, caller.cx().core);
                        return left > 0;
                    }
                    site(caller, thunks, event.bytes());
                    let needs_attention = caller.cx().core.attention;
                    if needs_attention {
                        thunks.carry_on(caller, event.bytes(), &event_type.name);
                    }
                    if caller.cx().core.queued != queued {
                        std::hint::cold_path();
                        queued = caller.cx().core.queued;
                        self.last_raiser = Some(event_type.id);
                    }
                    left > 0 && !needs_attention
                },
            );
        });
        limit - left
    }
}
