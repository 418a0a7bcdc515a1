//! One kernel's event types, by dense id.

use std::any::TypeId;
use std::mem;
use std::sync::Arc;

use super::batch_route::BatchRoute;
use super::family_route::FamilyRoute;
use super::listeners::AnyClosure;
use super::places::TypeIndex;
use super::raw_route::RawRoute;
use super::route::{OrderedRoute, Route};
use super::seating::{Common, Seat};
use super::thunks::Thunks;
use crate::base::brand::Brand;
use crate::base::error::Error;
use crate::erased::{Column, Kind};
use crate::event::catalogue::{Catalogue, Declaration, Member};
use crate::event::raw::{RawEventConfig, RawEventType};
use crate::event::{Event, is_batched};

const MAX_RAW_TYPES: usize = 1 << 16;

pub(super) struct EventType<W> {
    type_id: TypeId,
    pub(super) route: Box<dyn Route<W>>,
    /// Where a batched type's events gather.
    pub(super) column: Option<Column>,
    /// The route holds further events of the batch, which have envelopes.
    pub(super) has_apart: bool,
    pub(super) common: Common,
    pub(super) name: Arc<str>,
    /// How many events it has had. Those in the column are counted when it is delivered.
    pub(super) events: u64,
}

type RouteAndColumn<W> = (Box<dyn Route<W>>, Option<Column>);

/// All that it takes to add a Rust type, for code that is the same for all types.
pub(super) struct NewType<W> {
    pub(super) kind: &'static Kind,
    route: fn() -> RouteAndColumn<W>,
}

impl<W: 'static> NewType<W> {
    #[inline(always)]
    pub(super) fn of<E: Event>() -> Self {
        const {
            let is_wrapper = E::DETAILS.opener.is_some();
            assert!(!is_wrapper, "name the event inside, not its wrapper");
        }
        Self {
            kind: Kind::of::<E>(),
            route: Self::route::<E>,
        }
    }

    fn route<E: Event>() -> RouteAndColumn<W> {
        if const { is_batched::<E>() } {
            (
                Box::new(BatchRoute::<W, E>::new()),
                Some(Column::new::<E>()),
            )
        } else if const { E::DETAILS.member.is_some() } {
            (Box::new(FamilyRoute::<W, E>::new()), None)
        } else {
            (Box::new(OrderedRoute::<W, E>::new()), None)
        }
    }

    pub(super) fn declaration(&self) -> &'static Declaration {
        self.kind.declaration().expect("a Rust type has one")
    }
}

pub(super) struct Types<W> {
    /// The types that the fast loop delivers. Families are left out, and bridged types once there
    /// is a bridge, and ordered ones while listeners are timed, so that it needs no test for any of that.
    direct: TypeIndex,
    pub(super) all: Vec<EventType<W>>,
    /// By id, like `all`.
    pub(super) thunks: Vec<Thunks>,
    every: TypeIndex,
    pub(super) declarations: Vec<Declaration>,
    /// The ids of the batched types.
    pub(super) batched: Vec<usize>,
    /// Some ordered type says where its target lies, so there is something to fetch ahead.
    pub(super) have_targets: bool,
    raw_types: usize,
    has_bridges: bool,
    is_timing: bool,
}

impl<W: 'static> Types<W> {
    pub(super) fn new() -> Self {
        Self {
            direct: TypeIndex::new(),
            all: Vec::new(),
            thunks: Vec::new(),
            every: TypeIndex::new(),
            declarations: Vec::new(),
            batched: Vec::new(),
            have_targets: false,
            raw_types: 0,
            has_bridges: false,
            is_timing: false,
        }
    }

    #[inline(always)]
    pub(super) fn find_direct(&self, kind: &Kind) -> Option<usize> {
        self.find_in(&self.direct, kind.key(), kind.type_id())
    }

    /// Like `find_direct`, and it looks through a heading.
    #[inline(always)]
    pub(super) fn find_content(&self, kind: &Kind) -> Option<usize> {
        let (key, type_id) = kind.content();
        self.find_in(&self.direct, key, type_id)
    }

    #[inline(always)]
    pub(super) fn find_ordered(&self, kind: &Kind) -> Option<usize> {
        (self.find_content(kind)).filter(|&id| self.all[id].column.is_none())
    }

    #[inline]
    pub(super) fn find(&self, kind: &Kind) -> Option<usize> {
        self.find_in(&self.every, kind.key(), kind.type_id())
    }

    #[inline(always)]
    fn find_in(&self, places: &TypeIndex, key: u64, type_id: TypeId) -> Option<usize> {
        let id = places.likely(key);
        match self.all.get(id)?.type_id == type_id {
            true => Some(id),
            false => self.search(places, key, type_id),
        }
    }

    #[cold]
    #[inline(never)]
    fn search(&self, places: &TypeIndex, key: u64, type_id: TypeId) -> Option<usize> {
        (places.search(key)).find(|&id| self.all[id].type_id == type_id)
    }

    /// The column at the type's likely place. It is nearly always the type's own, if it has one.
    #[inline(always)]
    pub(super) fn likely_column(&mut self, kind: &Kind) -> Option<&mut Column> {
        let id = self.direct.likely(kind.key());
        self.all.get_mut(id)?.column.as_mut()
    }

    /// Adds a type that is not here yet, and returns its id.
    pub(super) fn add(&mut self, new: &NewType<W>) -> usize {
        let (kind, declaration) = (new.kind, new.declaration());
        let (route, column) = (new.route)();
        let id = self.all.len();
        self.batched.extend(column.is_some().then_some(id));
        self.have_targets |= column.is_none() && kind.shows_target();
        self.every.insert(kind.key(), id);
        self.push(kind.type_id(), declaration.clone(), route, column);
        if self.is_direct(id) {
            self.direct.insert(kind.key(), id);
        }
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
        let route = Box::new(RawRoute::<W>::new(config));
        self.push(TypeId::of::<RawRoute<W>>(), declaration, route, None);
        Ok(event_type)
    }

    fn push(
        &mut self,
        type_id: TypeId,
        declaration: Declaration,
        route: Box<dyn Route<W>>,
        column: Option<Column>,
    ) {
        let name = declaration.name().into();
        self.all.push(EventType {
            type_id,
            route,
            column,
            has_apart: false,
            common: Common::default(),
            name,
            events: 0,
        });
        self.declarations.push(declaration);
        self.thunks.push(Thunks::new(self.thunks.len()));
    }

    pub(super) fn divert_bridged(&mut self) {
        if !mem::replace(&mut self.has_bridges, true) {
            self.direct = self.every.only(|id| self.is_direct(id));
        }
    }

    pub(super) fn divert_ordered(&mut self, is_timing: bool) {
        if mem::replace(&mut self.is_timing, is_timing) != is_timing {
            self.direct = self.every.only(|id| self.is_direct(id));
        }
    }

    fn is_direct(&self, id: usize) -> bool {
        let declaration = &self.declarations[id];
        !(declaration.is_family()
            || self.has_bridges && (declaration.is_bridged() || declaration.is_brokered())
            || self.is_timing && self.all[id].column.is_none())
    }

    pub(super) fn add_listener(
        &mut self,
        id: usize,
        member: Option<Member>,
        seat: Seat,
        closure: AnyClosure,
    ) {
        self.all[id].route.add(member, seat, closure);
        self.follow_listeners(id);
    }

    /// For after each change to a type's listeners.
    pub(super) fn follow_listeners(&mut self, id: usize) {
        let event_type = &mut self.all[id];
        event_type.common = event_type.route.common();
        event_type.route.describe_thunks(&mut self.thunks[id]);
    }
}
