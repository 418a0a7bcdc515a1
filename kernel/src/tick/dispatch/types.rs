//! One kernel's event types, by dense id.

use std::cell::Cell;
use std::mem;
use std::sync::Arc;

use super::batch_route::{BatchListener, BatchRoute, SkipTheGone, skip_the_gone};
use super::family_route::FamilyRoute;
use super::links::{Chain, NewLink, Subject};
use super::listeners::{Fate, Listeners};
use super::places::TypeIndex;
use super::seating::Seat;
use super::thunks::Thunks;
use crate::base::brand::Brand;
use crate::base::error::Error;
use crate::base::fault::contain;
use crate::base::ids::ListenerId;
use crate::erased::{Column, Form, Kind, RawShape, Sighting};
use crate::event::catalogue::{Catalogue, Declaration, Member};
use crate::event::envelope::is_wrapper;
use crate::event::raw::{RawEventConfig, RawEventType};
use crate::event::{Event, is_batched};
use crate::tick::core::Core;

const MAX_RAW_TYPES: usize = 1 << 16;

/// What the loop does with an event of one type, so that it need test nothing else.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Way {
    /// It calls the type's links.
    Chained,
    /// The same, but for an event with no envelope it calls the type's site.
    Thunks,
    /// It moves the event to the type's column.
    Gathered,
    /// It works out the event's course.
    ByCourse,
}

/// Where a type has listeners, beside the plain ordered ones.
pub(super) enum Route<W> {
    Ordered,
    Batched(Box<BatchRoute<W>>),
    Family(Box<FamilyRoute<W>>),
}

/// A listener on its way to its type.
pub(super) enum NewListener<W> {
    /// Of an ordered type, or of one of its members.
    Link(Option<Member>, NewLink<W>),
    Batch(BatchListener<W>),
}

/// What the loop reads comes first, in one cache line.
#[repr(C, align(64))]
pub(super) struct EventType<W> {
    /// How many events it has had.
    events: Cell<u64>,
    pub(super) listeners: Listeners<W>,
    pub(super) way: Way,
    /// Where a batched type's events gather. Every type has one, which spares a test.
    pub(super) column: Column,
    pub(super) route: Route<W>,
    pub(super) id: usize,
    pub(super) name: Arc<str>,
}

impl<W> EventType<W> {
    #[inline(always)]
    pub(super) fn count(&self, events: u64) {
        self.events.update(|before| before + events);
    }

    pub(super) fn events(&self) -> u64 {
        self.events.get()
    }

    #[inline(always)]
    pub(super) fn count_fate(&self, fate: Fate, core: &mut Core<W>) {
        fate.count(&self.name, core);
    }

    #[inline(always)]
    pub(super) fn is_batched(&self) -> bool {
        matches!(self.route, Route::Batched(_))
    }

    #[inline(always)]
    pub(super) fn takes_runs(&self) -> bool {
        self.listeners.links.takes_runs()
    }
}

impl<W: 'static> EventType<W> {
    pub(super) fn is_heard(&self) -> bool {
        !self.listeners.is_empty()
            || match &self.route {
                Route::Ordered => false,
                Route::Batched(batch) => batch.is_heard(),
                Route::Family(family) => family.is_heard(),
            }
    }
}

/// All that it takes to add a Rust type, for code that is the same for all types.
pub(super) struct NewType<W> {
    pub(super) kind: &'static Kind,
    skip_the_gone: Option<SkipTheGone<W>>,
}

impl<W: 'static> NewType<W> {
    #[inline(always)]
    pub(super) fn of<E: Event>() -> Self {
        const {
            assert!(!is_wrapper::<E>(), "name the event inside, not its wrapper");
        }
        Self {
            kind: Kind::of::<E>(),
            skip_the_gone: const {
                match is_batched::<E>() && E::DETAILS.anatomy.may_have_target() {
                    true => Some(skip_the_gone::<W, E> as SkipTheGone<W>),
                    false => None,
                }
            },
        }
    }

    pub(super) fn declaration(&self) -> &'static Declaration {
        self.kind.declaration().expect("a Rust type has one")
    }
}

pub(super) struct Types<W> {
    /// The Rust types. A run-time type's events carry its id.
    index: TypeIndex,
    pub(super) all: Vec<EventType<W>>,
    /// By id, like `all`.
    pub(super) declarations: Vec<Declaration>,
    pub(super) thunks: Thunks<W>,
    /// The ids of the batched types.
    pub(super) batched: Vec<usize>,
    /// Some type says where its target lies, so there is something to fetch ahead.
    pub(super) have_targets: bool,
    raw_types: usize,
    has_bridges: bool,
    is_timing: bool,
}

impl<W: 'static> Types<W> {
    pub(super) fn new() -> Self {
        Self {
            index: TypeIndex::new(),
            all: Vec::new(),
            declarations: Vec::new(),
            thunks: Thunks::new(),
            batched: Vec::new(),
            have_targets: false,
            raw_types: 0,
            has_bridges: false,
            is_timing: false,
        }
    }

    #[inline(never)]
    pub(super) fn find(&self, kind: &Kind) -> Option<usize> {
        self.find_any(kind, None)
    }

    #[inline(always)]
    pub(super) fn find_record(&self, record: Sighting<'_>) -> Option<usize> {
        self.find_any(record.kind(), record.raw_shape())
    }

    #[inline(always)]
    pub(super) fn find_any(&self, kind: &Kind, raw_shape: Option<RawShape>) -> Option<usize> {
        let id = self.likely(kind, raw_shape);
        let subject = self.all.get(id)?.listeners.links.subject();
        match subject.covers(kind, raw_shape) {
            true => Some(id),
            false => self.search(kind),
        }
    }

    /// The record's type and all its links, if the loop for its form is to call them.
    #[inline(always)]
    pub(super) fn find_chain(
        &self,
        form: Form,
        record: Sighting<'_>,
    ) -> Option<(&EventType<W>, Chain<'_, W>)> {
        if form == Form::Bare {
            let chain_at = |id| {
                let event_type: &EventType<W> = self.all.get(id)?;
                Some((
                    event_type,
                    event_type.listeners.links.plain_chain_for(record.kind())?,
                ))
            };
            return chain_at(self.index.likely(record.kind().key())).or_else(|| {
                std::hint::cold_path();
                chain_at(self.find(record.kind())?)
            });
        }
        let event_type = &self.all[self.find_record(record)?];
        let chain = event_type.listeners.links.chain_for(record)?;
        let is_chained = event_type.way == Way::Chained
            || event_type.way == Way::Thunks && record.has_envelope();
        is_chained.then_some((event_type, chain))
    }

    #[inline(always)]
    fn likely(&self, kind: &Kind, raw_shape: Option<RawShape>) -> usize {
        raw_shape.map_or_else(|| self.index.likely(kind.key()), RawShape::type_index)
    }

    #[cold]
    #[inline(never)]
    fn search(&self, kind: &Kind) -> Option<usize> {
        let is_it = |&id: &usize| self.all[id].listeners.links.subject().covers(kind, None);
        self.index.search(kind.key()).find(is_it)
    }

    /// The column at the type's likely place. It is nearly always the type's own.
    #[inline(always)]
    pub(super) fn likely_column(&mut self, kind: &Kind) -> Option<&mut Column> {
        Some(&mut self.all.get_mut(self.index.likely(kind.key()))?.column)
    }

    /// The same, if events are gathered there.
    #[inline(always)]
    pub(super) fn likely_gathering_column(&mut self, kind: &Kind) -> Option<&mut Column> {
        self.gathering_column(self.index.likely(kind.key()))
    }

    #[inline(always)]
    pub(super) fn gathering_column(&mut self, id: usize) -> Option<&mut Column> {
        let event_type = self.all.get_mut(id)?;
        (event_type.way == Way::Gathered).then_some(&mut event_type.column)
    }

    /// Adds a type that is not here yet, and returns its id.
    pub(super) fn add(&mut self, new: &NewType<W>) -> usize {
        let (kind, declaration, id) = (new.kind, new.declaration(), self.all.len());
        let route = if declaration.is_batched() {
            self.batched.push(id);
            Route::Batched(Box::new(BatchRoute::new(kind, new.skip_the_gone)))
        } else if declaration.is_family() {
            Route::Family(Box::new(FamilyRoute::new()))
        } else {
            Route::Ordered
        };
        self.have_targets |= kind.shows_target();
        self.index.insert(kind.key(), id);
        self.push(Subject::typed(kind), declaration.clone(), route);
        id
    }

    pub(super) fn add_raw(
        &mut self,
        catalogue: &mut Catalogue,
        config: &RawEventConfig,
        brand: Brand,
    ) -> Result<RawEventType, Error> {
        config.check()?;
        Error::check_room("run-time event types", self.raw_types, MAX_RAW_TYPES)?;
        let event_type = RawEventType {
            index: self.all.len() as u32,
            size_bytes: config.layout.size() as u32,
            brand,
        };
        catalogue.insert(&Declaration::raw(config, event_type))?;
        let declaration = catalogue.get(&config.name)?.clone();
        self.raw_types += 1;
        self.push(Subject::raw(event_type), declaration, Route::Ordered);
        Ok(event_type)
    }

    fn push(&mut self, subject: Subject, declaration: Declaration, route: Route<W>) {
        let id = self.all.len();
        self.all.push(EventType {
            events: Cell::new(0),
            way: Way::ByCourse,
            listeners: Listeners::new(subject),
            column: Column::new(subject.kind),
            route,
            id,
            name: declaration.name().into(),
        });
        self.declarations.push(declaration);
        self.choose_way(id);
    }

    pub(super) fn expect_bridges(&mut self) {
        if !mem::replace(&mut self.has_bridges, true) {
            (0..self.all.len()).for_each(|id| self.choose_way(id));
        }
    }

    pub(super) fn expect_timing(&mut self, is_timing: bool) {
        if mem::replace(&mut self.is_timing, is_timing) != is_timing {
            (0..self.all.len()).for_each(|id| self.choose_way(id));
        }
    }

    fn choose_way(&mut self, id: usize) {
        let (event_type, declaration) = (&mut self.all[id], &self.declarations[id]);
        let listeners = &event_type.listeners;
        let may_cross = self.has_bridges && (declaration.is_bridged() || declaration.is_brokered());
        event_type.way = match &event_type.route {
            _ if may_cross => Way::ByCourse,
            Route::Batched(_) => Way::Gathered,
            Route::Family(family) if family.is_heard() => Way::ByCourse,
            _ if self.is_timing || listeners.is_empty() || listeners.is_crowd() => Way::ByCourse,
            Route::Ordered | Route::Family(_) => Way::Chained,
        };
        event_type.column.set_room(0);
        let is_chained = event_type.way == Way::Chained;
        if self.thunks.follow(id, declaration, listeners, is_chained) {
            event_type.way = Way::Thunks;
        }
        event_type.listeners.links.offer_plain_chain(is_chained);
    }

    pub(super) fn add_listener(&mut self, id: usize, seat: Seat, listener: NewListener<W>) {
        let event_type = &mut self.all[id];
        match (&mut event_type.route, listener) {
            (Route::Batched(batch), NewListener::Batch(listener)) => batch.insert(seat, listener),
            (Route::Family(family), NewListener::Link(Some(member), link)) => {
                family.insert(member, seat, link);
            }
            (_, NewListener::Link(_, link)) => event_type.listeners.insert(seat, link),
            (_, NewListener::Batch(_)) => unreachable!("only a batched type has such listeners"),
        }
        self.choose_way(id);
    }

    /// Has a watcher hear the members of a family that start with any of the prefixes.
    pub(super) fn add_prefixes(&mut self, id: usize, seat: Seat, prefixes: Vec<String>) {
        if let Route::Family(family) = &mut self.all[id].route {
            family.prefixes.insert(seat, prefixes);
        }
        self.choose_way(id);
    }

    /// Returns the message of a panic, since what the listener captured is dropped.
    pub(super) fn remove_listener(
        &mut self,
        id: usize,
        listener: ListenerId,
    ) -> Result<(), String> {
        let event_type = &mut self.all[id];
        let outcome = contain(|| {
            match &mut event_type.route {
                Route::Ordered => {}
                Route::Batched(batch) => batch.remove(listener),
                Route::Family(family) => family.remove(listener),
            }
            event_type.listeners.remove(listener);
        });
        self.thunks.remove(listener);
        self.choose_way(id);
        outcome
    }
}
