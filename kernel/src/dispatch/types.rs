//! One kernel's event types, by dense id.
//!
//! With no global registry to ask, a type finds its id through a sparse array, at a place picked by
//! a constant that the compiler worked out from its name: one masked load and one comparison.

use std::alloc::Layout;
use std::any::{Any, TypeId, type_name};
use std::sync::Arc;

use super::listeners::{Listener, Listeners};
use super::route::{BatchRoute, OrderedRoute, RawRoute, Route};
use crate::erased::{Column, Kind};
use crate::event::{is_batched, is_valid_name};
use crate::{Error, Event, RawEventType};

/// The array has at least this many places per type, so that a type is nearly always at its first.
const PLACES_PER_TYPE: usize = 16;
const VACANT: u32 = u32::MAX;
const MAX_RAW_TYPES: u64 = 1 << 16;
const MAX_RAW_BYTES: u64 = 1 << 24;
const RAW: &str = "a run-time type";

pub(super) struct EventType<W> {
    type_id: TypeId,
    pub(super) route: Box<dyn Route<W>>,
    /// Where a batched type's events gather.
    pub(super) column: Option<Column>,
    pub(super) name: Arc<str>,
    rust_name: &'static str,
    key: Option<u64>,
}

pub(super) struct Types<W> {
    places: Vec<u32>,
    pub(super) all: Vec<EventType<W>>,
    /// The ids of the batched types.
    pub(super) batched: Vec<usize>,
    raw_types: u64,
}

impl<W: 'static> Types<W> {
    pub(super) fn new() -> Self {
        Self {
            places: vec![VACANT],
            all: Vec::new(),
            batched: Vec::new(),
            raw_types: 0,
        }
    }

    #[inline(always)]
    pub(super) fn find(&self, kind: &Kind) -> Option<usize> {
        let mut place = kind.key() as usize;
        loop {
            let id = self.places[place & (self.places.len() - 1)] as usize;
            if self.all.get(id)?.type_id == kind.type_id() {
                return Some(id);
            }
            std::hint::cold_path();
            place = place.wrapping_add(1);
        }
    }

    /// The column at the type's first place, which is nearly always its own if it has one.
    #[inline(always)]
    pub(super) fn likely_column(&mut self, kind: &Kind) -> Option<&mut Column> {
        let id = *self
            .places
            .get(kind.key() as usize & self.places.len().wrapping_sub(1))?;
        self.all.get_mut(id as usize)?.column.as_mut()
    }

    pub(super) fn check_name<E: Event>(&self) -> Result<(), Error> {
        self.check(E::NAME, type_name::<E>(), Some(TypeId::of::<E>()))
    }

    /// Returns the type's id. A new type is added even if its name is taken, and says so.
    pub(super) fn register<E: Event>(&mut self) -> (usize, Result<(), Error>) {
        if let Some(id) = self.find(Kind::of::<E>()) {
            return (id, Ok(()));
        }
        let (id, name_is_free) = (self.all.len(), self.check_name::<E>());
        let route: Box<dyn Route<W>> = if const { is_batched::<E>() } {
            self.batched.push(id);
            Box::new(BatchRoute::<W, E>::new())
        } else {
            Box::new(OrderedRoute::<W, E>::new())
        };
        self.all.push(EventType {
            type_id: TypeId::of::<E>(),
            route,
            column: is_batched::<E>().then(Column::new::<E>),
            name: E::NAME.into(),
            rust_name: type_name::<E>(),
            key: Some(Kind::of::<E>().key()),
        });
        self.place_newest();
        (id, name_is_free)
    }

    pub(super) fn register_raw(
        &mut self,
        name: &str,
        layout: Layout,
    ) -> Result<RawEventType, Error> {
        if !is_valid_name(name) {
            return Err(Error::InvalidName {
                name: name.to_owned(),
            });
        }
        Error::check("a raw event's size", layout.size(), 0, MAX_RAW_BYTES)?;
        Error::check("a raw event's alignment", layout.align(), 1, MAX_RAW_BYTES)?;
        self.check(name, RAW, None)?;
        if self.raw_types == MAX_RAW_TYPES {
            let (what, limit) = ("run-time event types", MAX_RAW_TYPES);
            return Err(Error::LimitReached { what, limit });
        }
        self.raw_types += 1;
        self.all.push(EventType {
            type_id: TypeId::of::<RawRoute<W>>(),
            route: Box::new(RawRoute::<W>::new(layout)),
            column: None,
            name: name.into(),
            rust_name: RAW,
            key: None,
        });
        Ok(RawEventType {
            index: self.all.len() as u32 - 1,
            size_bytes: layout.size() as u32,
        })
    }

    pub(super) fn raw_route(&mut self, id: u32) -> Option<&mut RawRoute<W>> {
        (&mut *self.all.get_mut(id as usize)?.route as &mut dyn Any).downcast_mut()
    }

    pub(super) fn add_listener<T: ?Sized + 'static>(
        &mut self,
        id: usize,
        listener: Listener<W, T>,
    ) {
        (self.all[id].route.listeners() as &mut dyn Any)
            .downcast_mut::<Listeners<W, T>>()
            .expect("a listener is made for its type's route")
            .insert(listener);
    }

    fn check(&self, name: &str, second: &'static str, own: Option<TypeId>) -> Result<(), Error> {
        match self.all.iter().find(|known| *known.name == *name) {
            Some(known) if Some(known.type_id) != own => Err(Error::NameTaken {
                name: name.to_owned(),
                first: known.rust_name.to_owned(),
                second: second.to_owned(),
            }),
            _ => Ok(()),
        }
    }

    fn place_newest(&mut self) {
        let mut first_unplaced = self.all.len() - 1;
        let places = (self.all.len() * PLACES_PER_TYPE).next_power_of_two();
        if places > self.places.len() {
            self.places = vec![VACANT; places];
            first_unplaced = 0;
        }
        for (id, known) in self.all.iter().enumerate().skip(first_unplaced) {
            let Some(key) = known.key else { continue };
            let mut place = key as usize % places;
            while self.places[place] != VACANT {
                place = (place + 1) % places;
            }
            self.places[place] = id as u32;
        }
    }
}
