//! One type's listeners, in calling order.
//!
//! They live in a tree, so that adding or removing one is cheap however many there are. An event gets them as a flat
//! chain, which is copied from the tree when the first event follows a change.
//!
//! A chain borrows its links from the tree. So each change empties the chains that it touches.

use std::cell::{Cell, OnceCell};
use std::collections::{BTreeMap, BTreeSet};

use super::Map;
use super::chain::Chain;
use super::links::{Call, CallForRun, Link, OwnedLink};
use super::subscriptions::Seat;
use super::thunks::Thunk;
use crate::base::ids::ScopeId;

#[derive(Default)]
#[repr(C)]
struct Lazy<V> {
    links: OnceCell<V>,
    /// While `links` is unset, this has room for them, so that delivery does not allocate.
    spare: Cell<V>,
}

/// The first link's call is at hand, so that a loop knows it a load sooner.
type LazyChain<W> = Lazy<(Vec<Link<W>>, Option<Call<W>>)>;

impl<W> LazyChain<W> {
    fn reset(&mut self, len: usize) {
        let mut spare = self.links.take().unwrap_or_else(|| self.spare.take());
        spare.0.clear();
        spare.0.reserve(len);
        self.spare.set(spare);
    }

    #[inline(always)]
    fn get_or_fill(&self, fill: impl FnOnce(&mut Vec<Link<W>>)) -> Option<Chain<'_, W>> {
        let (links, first_call) = self.links.get_or_init(|| {
            let (mut links, _) = self.spare.take();
            fill(&mut links);
            let first_call = links.first().map(|link| link.call);
            (links, first_call)
        });
        first_call.map(|first_call| Chain { first_call, links })
    }
}

/// What the loop reads comes first.
#[repr(C)]
pub(super) struct Listeners<W> {
    chain: LazyChain<W>,
    /// If set, they are all in the scope with this slot, which spares its events a look-up.
    only_scope: Option<u16>,
    all: BTreeMap<Seat, OwnedLink<W>>,
    /// Only scopes that have listeners, by their slots, which are not reused before those end.
    by_scope: Map<u16, (BTreeSet<Seat>, LazyChain<W>)>,
}

impl<W> Default for Listeners<W> {
    fn default() -> Self {
        Self {
            chain: LazyChain::default(),
            only_scope: None,
            all: BTreeMap::new(),
            by_scope: Map::default(),
        }
    }
}

impl<W> Listeners<W> {
    #[inline(always)]
    pub(super) fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    pub(super) fn insert(&mut self, seat: Seat, mut link: OwnedLink<W>) {
        link.link.id = seat.id;
        self.chain.reset(self.all.len() + 1);
        let (seats, chain) = self.by_scope.entry(seat.scope.slot()).or_default();
        seats.insert(seat);
        chain.reset(seats.len());
        self.only_scope = (self.by_scope.len() == 1).then_some(seat.scope.slot());
        self.all.insert(seat, link);
    }

    pub(super) fn remove(&mut self, seat: Seat) -> Option<OwnedLink<W>> {
        self.chain.reset(self.all.len());
        if let Some((seats, chain)) = self.by_scope.get_mut(&seat.scope.slot()) {
            seats.remove(&seat);
            chain.reset(seats.len());
            if seats.is_empty() {
                self.by_scope.remove(&seat.scope.slot());
            }
        }
        self.all.remove(&seat)
    }

    /// The links of one living scope, or with no scope all of them. `None` if there are none.
    #[inline(always)]
    pub(super) fn chain(&self, scope: Option<ScopeId>) -> Option<Chain<'_, W>> {
        let copy = |owned: &OwnedLink<W>| Link { ..owned.link };
        let Some(scope) = scope.filter(|scope| self.only_scope != Some(scope.slot())) else {
            return (self.chain).get_or_fill(|links| links.extend(self.all.values().map(copy)));
        };
        let (seats, chain) = self.by_scope.get(&scope.slot())?;
        chain.get_or_fill(|links| links.extend(seats.iter().map(|seat| copy(&self.all[seat]))))
    }

    #[inline(always)]
    pub(super) fn links(&self, scope: Option<ScopeId>) -> &[Link<W>] {
        self.chain(scope).map_or(&[], |chain| chain.links)
    }

    /// Each listener's thunk, in calling order.
    pub(super) fn thunks(&self) -> impl ExactSizeIterator<Item = Option<Thunk>> {
        self.all.values().map(|link| link.thunk)
    }

    /// The only listener, if it can take a run in a loop of its own.
    #[inline(always)]
    pub(super) fn only(&self) -> Option<(&Link<W>, CallForRun<W>)> {
        let only = Some(self.links(None)).filter(|it| it.len() == 1)?.first()?;
        Some((only, only.call_for_run?))
    }
}
