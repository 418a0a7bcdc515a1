//! One kernel's event types, by dense id.

use std::cell::{Cell, Ref, RefCell};
use std::mem;
use std::sync::Arc;

use super::batch_route::{BatchRoute, SkipTheGone, skip_the_gone};
use super::family_route::FamilyRoute;
use super::links::{OwnedLink, Subject};
use super::listeners::Listeners;
use super::places::TypeIndex;
use super::subscriptions::Seat;
use super::thunks::TypeThunks;
use crate::base::brand::Brand;
use crate::base::error::Error;
use crate::base::fault::contain;
use crate::erased::{Column, Kind, RawShape};
use crate::event::catalogue::{Catalogue, Declaration, Member};
use crate::event::envelope::is_wrapper;
use crate::event::raw::{RawEventConfig, RawEventType};
use crate::event::{Event, is_batched};

const MAX_RAW_TYPES: usize = 1 << 16;

/// What the loop does with an event of one type, so that it need test nothing else.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Way {
    /// It calls the type's chain.
    Chained,
    /// The same, and then it drops the event.
    Owning,
    /// It calls the type's site, or its chain for an event with an envelope.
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

/// What the loop reads comes first, in one cache line.
#[repr(C, align(64))]
pub(super) struct EventType<W> {
    /// How many events it has had.
    events: Cell<u64>,
    pub(super) way: Way,
    pub(super) listeners: Listeners<W>,
    /// Where a batched type's events gather. Every type has one, which spares a test.
    pub(super) column: RefCell<Column>,
    pub(super) route: Route<W>,
    pub(super) id: usize,
    pub(super) name: Arc<str>,
}

impl<W: 'static> EventType<W> {
    #[inline(always)]
    pub(super) fn count(&self, events: u64) {
        self.events.update(|before| before + events);
    }

    pub(super) fn events(&self) -> u64 {
        self.events.get()
    }

    #[inline(always)]
    pub(super) fn is_batched(&self) -> bool {
        matches!(self.route, Route::Batched(_))
    }

    pub(super) fn is_heard(&self) -> bool {
        !self.listeners.is_empty()
            || match &self.route {
                Route::Ordered => false,
                Route::Batched(batch) => !batch.listeners.is_empty(),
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
    /// By id, as far as any type has had a site.
    pub(super) thunks: Vec<Option<TypeThunks>>,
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
            thunks: Vec::new(),
            batched: Vec::new(),
            have_targets: false,
            raw_types: 0,
            has_bridges: false,
            is_timing: false,
        }
    }

    #[inline(never)]
    pub(super) fn find(&self, kind: &Kind) -> Option<usize> {
        Some(self.get(kind, None)?.id)
    }

    /// `None` for a type that is neither registered nor listened to.
    #[inline(always)]
    pub(super) fn get(&self, kind: &Kind, raw_shape: Option<RawShape>) -> Option<&EventType<W>> {
        let id = raw_shape.map_or_else(|| self.index.likely(kind.key()), RawShape::type_index);
        let likely = self.all.get(id)?;
        if likely.listeners.are_for(kind, raw_shape) {
            return Some(likely);
        }
        std::hint::cold_path();
        self.search(kind)
    }

    #[cold]
    #[inline(never)]
    fn search(&self, kind: &Kind) -> Option<&EventType<W>> {
        let mut alike = self.index.search(kind.key()).map(|id| &self.all[id]);
        alike.find(|it| it.listeners.are_for(kind, None))
    }

    /// Those of the batched types.
    pub(super) fn columns(&self) -> impl Iterator<Item = Ref<'_, Column>> {
        self.batched.iter().map(|&id| self.all[id].column.borrow())
    }

    pub(super) fn events_in_columns(&self) -> u64 {
        self.columns().map(|column| column.len() as u64).sum()
    }

    /// The column at the type's likely place. It is nearly always the type's own.
    #[inline(always)]
    pub(super) fn likely_column(&mut self, kind: &Kind) -> Option<&mut Column> {
        Some(
            self.all
                .get_mut(self.index.likely(kind.key()))?
                .column
                .get_mut(),
        )
    }

    /// The same, if events are gathered there.
    #[inline(always)]
    pub(super) fn likely_gathering_column(&mut self, kind: &Kind) -> Option<&mut Column> {
        self.gathering_column(self.index.likely(kind.key()))
    }

    #[inline(always)]
    pub(super) fn gathering_column(&mut self, id: usize) -> Option<&mut Column> {
        let event_type = self.all.get_mut(id)?;
        (event_type.way == Way::Gathered).then_some(event_type.column.get_mut())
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
        self.push(kind, declaration.clone(), route);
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
        self.push(Kind::RAW, declaration, Route::Ordered);
        Ok(event_type)
    }

    fn push(&mut self, kind: &'static Kind, declaration: Declaration, route: Route<W>) {
        let (id, subject) = (self.all.len(), Subject::new(kind, declaration.raw_type()));
        self.all.push(EventType {
            events: Cell::new(0),
            way: Way::ByCourse,
            listeners: Listeners::new(subject),
            column: Column::new(kind).into(),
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

    pub(super) fn choose_way(&mut self, id: usize) {
        let (event_type, declaration) = (&mut self.all[id], &self.declarations[id]);
        let may_cross = self.has_bridges && (declaration.is_bridged() || declaration.is_brokered());
        let thunks = TypeThunks::of(declaration, &event_type.listeners);
        event_type.way = match &event_type.route {
            _ if may_cross => Way::ByCourse,
            Route::Batched(_) => Way::Gathered,
            Route::Family(family) if family.is_heard() => Way::ByCourse,
            _ if self.is_timing || event_type.listeners.is_empty() => Way::ByCourse,
            _ if thunks.is_some() => Way::Thunks,
            _ if event_type.column.get_mut().kind().owns_data() => Way::Owning,
            Route::Ordered | Route::Family(_) => Way::Chained,
        };
        if id < self.thunks.len() || thunks.is_some() {
            self.thunks
                .resize_with(self.thunks.len().max(id + 1), || None);
            self.thunks[id] = thunks.filter(|_| event_type.way == Way::Thunks);
        }
        event_type.column.get_mut().set_room(0);
    }

    pub(super) fn add_listener(
        &mut self,
        id: usize,
        seat: Seat,
        member: Option<Member>,
        link: OwnedLink<W>,
    ) {
        let event_type = &mut self.all[id];
        match (&mut event_type.route, member) {
            (Route::Batched(batch), _) => batch.listeners.insert(seat, link),
            (Route::Family(family), Some(member)) => family.insert(member, seat, link),
            _ => event_type.listeners.insert(seat, link),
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
    pub(super) fn remove_listener(&mut self, id: usize, seat: Seat) -> Result<(), String> {
        let event_type = &mut self.all[id];
        let outcome = contain(|| {
            match &mut event_type.route {
                Route::Ordered => {}
                Route::Batched(batch) => batch.listeners.remove(seat),
                Route::Family(family) => family.remove(seat),
            }
            event_type.listeners.remove(seat);
        });
        self.choose_way(id);
        outcome
    }
}
