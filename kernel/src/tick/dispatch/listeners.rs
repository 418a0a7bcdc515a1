//! One type's listeners, in calling order.
//!
//! They live in a tree, so that adding or removing one is cheap however many there are. An event gets them as a flat
//! chain, which is copied from the tree when the first event follows a change.
//!
//! A chain borrows its links from the tree. So each change empties the chains that it touches before it drops anything.
#![allow(unsafe_code)]

use std::cell::{Cell, OnceCell};
use std::collections::{BTreeMap, BTreeSet, HashMap};

use foldhash::fast::FixedState;

use super::hearing::{Chain, Fate, Hearing};
use super::links::{Link, OwnedLink, Subject};
use super::subscriptions::Seat;
use super::thunks::Thunk;
use crate::base::ids::{ListenerId, ScopeId};
use crate::erased::{Column, Held, Kind, RawShape, Run};
use crate::tick::context::Context;
use crate::tick::core::Core;

#[repr(C)]
struct LazyChain<W> {
    links: OnceCell<Vec<Link<W>>>,
    /// While `links` is unset, this has room for them, so that delivery does not allocate.
    spare: Cell<Vec<Link<W>>>,
}

impl<W> Default for LazyChain<W> {
    fn default() -> Self {
        let (links, spare) = Default::default();
        Self { links, spare }
    }
}

impl<W> LazyChain<W> {
    fn reset(&mut self, len: usize) {
        let mut spare = self.links.take().unwrap_or_else(|| self.spare.take());
        spare.clear();
        spare.reserve(len);
        self.spare.set(spare);
    }

    #[inline(always)]
    fn get_or_fill(&self, fill: impl FnOnce(&mut Vec<Link<W>>)) -> &Vec<Link<W>> {
        self.links.get_or_init(|| {
            let mut links = self.spare.take();
            fill(&mut links);
            links
        })
    }
}

/// What the loop reads comes first.
#[repr(C)]
pub(super) struct Listeners<W> {
    subject: Subject,
    chain: LazyChain<W>,
    /// If set, they are all in the scope with this slot, which spares its events a look-up.
    only_scope: Option<u16>,
    all: BTreeMap<Seat, OwnedLink<W>>,
    /// Only scopes that have listeners, by their slots. The map's order is never used.
    by_scope: HashMap<u16, (BTreeSet<Seat>, LazyChain<W>), FixedState>,
}

impl<W> Listeners<W> {
    pub(super) fn new(subject: Subject) -> Self {
        Self {
            subject,
            chain: LazyChain::default(),
            only_scope: None,
            all: BTreeMap::new(),
            by_scope: HashMap::default(),
        }
    }

    #[inline(always)]
    pub(super) fn are_for(&self, kind: &Kind, raw_shape: Option<RawShape>) -> bool {
        self.subject.covers(kind, raw_shape)
    }

    #[inline(always)]
    pub(super) fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    pub(super) fn insert(&mut self, seat: Seat, link: OwnedLink<W>) {
        assert!(
            link.subject() == self.subject,
            "a listener is made for its own type"
        );
        self.chain.reset(self.all.len() + 1);
        let (seats, chain) = self.by_scope.entry(seat.scope_slot).or_default();
        seats.insert(seat);
        chain.reset(seats.len());
        self.only_scope = (self.by_scope.len() == 1).then_some(seat.scope_slot);
        self.all.insert(seat, link);
    }

    /// Dropping what the listener captured may panic, so that comes last.
    pub(super) fn remove(&mut self, seat: Seat) {
        self.chain.reset(self.all.len());
        if let Some((seats, chain)) = self.by_scope.get_mut(&seat.scope_slot) {
            seats.remove(&seat);
            chain.reset(seats.len());
            if seats.is_empty() {
                self.by_scope.remove(&seat.scope_slot);
            }
        }
        self.all.remove(&seat);
    }

    pub(super) fn move_seats(&mut self, moved: &dyn Fn(Seat) -> Seat) {
        self.chain.reset(self.all.len());
        self.by_scope.clear();
        for (seat, link) in std::mem::take(&mut self.all) {
            self.insert(moved(seat), link);
        }
    }

    /// The links of one living scope, or with `None` all of them.
    #[inline(always)]
    fn links(&self, scope: Option<ScopeId>) -> Option<&Vec<Link<W>>> {
        let Some(scope) = scope.filter(|scope| self.only_scope != Some(scope.slot())) else {
            let all = || self.all.iter().map(|(seat, owned)| owned.link(seat.id));
            return Some(self.chain.get_or_fill(|links| links.extend(all())));
        };
        let (seats, chain) = self.by_scope.get(&scope.slot())?;
        let own = || seats.iter().map(|seat| self.all[seat].link(seat.id));
        Some(chain.get_or_fill(|links| links.extend(own())))
    }

    /// `None` if nobody in the scope listens.
    #[inline(always)]
    pub(super) fn chain(&self, scope: Option<ScopeId>) -> Option<Chain<'_, W>> {
        // SAFETY: they are all of one subject, and the borrow keeps their owners alive.
        unsafe { Chain::new(self.links(scope)?) }
    }

    /// The same, with an event. `None` also if that is of another type, or has gone.
    #[inline(always)]
    pub(super) fn hearing<'a>(
        &'a self,
        scope: Option<ScopeId>,
        event: &'a mut Held<'_>,
    ) -> Option<Hearing<'a, W>> {
        let is_alike = self.are_for(event.kind(), event.raw_shape());
        let (chain, event) = (self.chain(scope)?, event.address().filter(|_| is_alike)?);
        // SAFETY: the event is alive, borrowed, and of the chain's subject.
        Some(unsafe { chain.with(event) })
    }

    /// Calls each of a batched type's listeners in the scope, if `prepare` then returns true.
    #[inline(always)]
    pub(super) fn call_with_slice(
        &self,
        cx: &mut Context<'_, W>,
        events: &mut Column,
        scope: Option<ScopeId>,
        mut prepare: impl FnMut(&mut Core<W>, ListenerId, &mut Column) -> bool,
    ) {
        let links = (self.links(scope)).filter(|_| self.are_for(Kind::of::<Column>(), None));
        for link in links.into_iter().flatten() {
            if prepare(cx.core, link.id, events) {
                let events = std::ptr::from_mut(events).cast();
                // SAFETY: the link's owner is borrowed, and so is the column, which is of its subject.
                cx.call_timed(link.id, |cx| unsafe {
                    (link.call)(link, cx.world, cx.core, events, 1) == 0
                });
            }
        }
    }

    /// Calls each listener in the scope, while the event's target lives and nobody stops it.
    #[inline]
    pub(super) fn notify(
        &self,
        cx: &mut Context<'_, W>,
        event: &mut Held<'_>,
        scope: Option<ScopeId>,
    ) -> Fate {
        (self.hearing(scope, event)).map_or(Fate::Unheard, |hearing| hearing.call_all(cx))
    }

    /// Each listener's thunk, in calling order.
    pub(super) fn thunks(&self) -> impl ExactSizeIterator<Item = Option<Thunk>> {
        self.all.values().map(|link| link.thunk)
    }

    #[inline(always)]
    fn only(&self) -> Option<&Link<W>> {
        self.links(None).filter(|links| links.len() == 1)?.first()
    }

    /// Whether there is one listener, and it can take a run in a loop of its own.
    #[inline]
    pub(super) fn take_runs(&self) -> bool {
        self.only().is_some_and(|only| only.call_for_run.is_some())
    }

    /// Does nothing unless they `take_runs`, and the run is of their subject.
    #[inline]
    pub(super) fn call_for_run(&self, cx: &mut Context<'_, W>, run: &mut Run<'_>) {
        if let Some(only) = self.only()
            && let Some(call) = only.call_for_run
        {
            // SAFETY: the call was made with the link, and no link is running.
            unsafe { call(only, cx.world, cx.core, run) };
        }
    }
}
