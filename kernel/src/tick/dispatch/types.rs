//! One kernel's event types, by dense id.
//!
//! With no global registry to ask, a type finds its id in a sparse array, at a place that the compiler worked out
//! from its name: one load and one comparison. A type whose place was taken is found in a map.

use std::any::TypeId;
use std::cell::{Cell, Ref, RefCell};
use std::sync::Arc;

use super::Map;
use super::batches::Batch;
use super::links::{OwnedLink, Subject};
use super::listeners::Listeners;
use super::members::{Members, Part};
use super::subscriptions::{ListenerEdit, Seat};
use super::thunks::TypeThunks;
use crate::base::ids::ListenerId;
use crate::erased::{Column, Kind, RawShape};
use crate::event::catalogue::Declaration;

const PLACES: usize = 4096;

/// What an event of one type needs if it has no envelope, so that a loop need test nothing else.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Way {
    /// Only the call to the type's chain.
    Chained,
    /// The same, and to be dropped.
    Owning,
    /// Only the call to the type's site, or to its chain if the event has an envelope.
    Thunks,
    /// Only to be moved to the type's column.
    Gathered,
    /// The whole turn.
    Whole,
}

/// What the loop reads comes first, in one cache line.
#[repr(C, align(64))]
pub(super) struct EventType<W> {
    /// How many events it has had.
    pub(super) events: Cell<u64>,
    pub(super) way: Way,
    pub(super) is_batched: bool,
    subject: Subject,
    /// Their links are of that subject or, for a batched type, take its column.
    pub(super) listeners: Listeners<W>,
    /// Only while any listener wants only part of a family.
    pub(super) members: Option<Box<Members<W>>>,
    /// Where a batched type's events gather. Every type has one, which spares a test.
    pub(super) batch: RefCell<Batch>,
    pub(super) id: usize,
    pub(super) name: Arc<str>,
}

impl<W: 'static> EventType<W> {
    #[inline(always)]
    pub(super) fn count(&self, events: u64) {
        self.events.update(|before| before + events);
    }

    #[inline(always)]
    pub(super) fn column(&mut self) -> &mut Column {
        &mut self.batch.get_mut().column
    }

    pub(super) fn is_heard(&self) -> bool {
        !self.listeners.is_empty() || self.members.is_some()
    }
}

/// Where one of a listener's links is.
pub(super) struct Listing {
    pub(super) type_id: usize,
    seat: Seat,
    pub(super) part: Option<Part>,
}

pub(super) struct Types<W> {
    /// The id of the first Rust type that took each place, or a number too large for an id. A run-time type's events
    /// carry its id.
    places: Box<[u32; PLACES]>,
    /// The Rust types whose places were taken.
    displaced: Map<TypeId, usize>,
    pub(super) all: Vec<EventType<W>>,
    /// By id, like `all`.
    pub(super) declarations: Vec<Declaration>,
    /// By id. Only for a type whose way is `Thunks`.
    pub(super) thunks: Vec<Option<TypeThunks>>,
    /// The ids of the batched types.
    pub(super) batched: Vec<usize>,
    /// Those of each listener, type by type.
    pub(super) listings: Map<ListenerId, Vec<Listing>>,
    /// Some type says where its target lies, so there is something to fetch ahead.
    pub(super) have_targets: bool,
    pub(super) has_bridges: bool,
    /// Only the whole turn can time a listener.
    pub(super) is_timing: bool,
}

impl<W: 'static> Types<W> {
    pub(super) fn new() -> Self {
        Self {
            places: Box::new([u32::MAX; PLACES]),
            displaced: Map::default(),
            all: Vec::new(),
            declarations: Vec::new(),
            thunks: Vec::new(),
            batched: Vec::new(),
            listings: Map::default(),
            have_targets: false,
            has_bridges: false,
            is_timing: false,
        }
    }

    /// It is nearly always the type's own id.
    #[inline(always)]
    pub(super) fn likely_id(&self, kind: &Kind) -> usize {
        self.places[kind.key() as usize % PLACES] as usize
    }

    #[inline(never)]
    pub(super) fn find(&self, kind: &Kind) -> Option<usize> {
        Some(self.get(kind, None)?.id)
    }

    /// `None` for a type that is neither registered nor listened to.
    #[inline(always)]
    pub(super) fn get(&self, kind: &Kind, raw_shape: Option<RawShape>) -> Option<&EventType<W>> {
        let id = raw_shape.map_or_else(|| self.likely_id(kind), RawShape::type_index);
        let likely = self.all.get(id)?;
        if likely.subject.covers(kind, raw_shape) {
            return Some(likely);
        }
        std::hint::cold_path();
        self.search(kind)
    }

    #[cold]
    #[inline(never)]
    fn search(&self, kind: &Kind) -> Option<&EventType<W>> {
        self.all.get(*self.displaced.get(&kind.type_id())?)
    }

    /// Those of the batched types.
    pub(super) fn columns(&self) -> impl Iterator<Item = Ref<'_, Column>> {
        (self.batched.iter()).map(|&id| Ref::map(self.all[id].batch.borrow(), |it| &it.column))
    }

    pub(super) fn events_in_columns(&self) -> u64 {
        self.columns().map(|column| column.len() as u64).sum()
    }

    /// The type's column, if its events are gathered there.
    #[inline(always)]
    pub(super) fn gathering_column(&mut self, kind: &Kind) -> Option<&mut Column> {
        let mut id = self.likely_id(kind);
        if !std::ptr::eq(self.all.get_mut(id)?.column().kind(), kind) {
            std::hint::cold_path();
            id = self.find(kind)?;
        }
        let event_type = &mut self.all[id];
        (event_type.way == Way::Gathered).then_some(event_type.column())
    }

    /// Adds a type that is not here yet, and returns its id. With a run-time type, the kind is the raw one.
    pub(super) fn add(&mut self, kind: &'static Kind, event: Declaration) -> usize {
        let id = self.all.len();
        match &mut self.places[kind.key() as usize % PLACES] {
            _ if event.raw_type().is_some() => {}
            vacant @ &mut u32::MAX => *vacant = id as u32,
            _ => _ = self.displaced.insert(kind.type_id(), id),
        }
        self.have_targets |= kind.shows_target();
        self.all.push(EventType {
            events: Cell::new(0),
            way: Way::Whole,
            subject: Subject::new(kind, event.raw_type()),
            listeners: Listeners::default(),
            members: None,
            is_batched: event.is_batched(),
            batch: Batch::new(kind).into(),
            id,
            name: event.name().into(),
        });
        self.batched.extend(event.is_batched().then_some(id));
        self.declarations.push(event);
        self.thunks.push(None);
        self.choose_way(id);
        id
    }

    pub(super) fn choose_ways(&mut self) {
        (0..self.all.len()).for_each(|id| self.choose_way(id));
    }

    fn choose_way(&mut self, id: usize) {
        let (event_type, declaration) = (&mut self.all[id], &self.declarations[id]);
        let may_cross = self.has_bridges && (declaration.is_bridged() || declaration.is_brokered());
        let thunks = TypeThunks::of(declaration, &event_type.listeners);
        let owns_data = event_type.column().kind().owns_data();
        event_type.way = match event_type.members {
            _ if may_cross => Way::Whole,
            _ if event_type.is_batched => Way::Gathered,
            Some(_) => Way::Whole,
            None if self.is_timing || event_type.listeners.is_empty() => Way::Whole,
            None if thunks.is_some() => Way::Thunks,
            None if owns_data => Way::Owning,
            None => Way::Chained,
        };
        self.thunks[id] = thunks.filter(|_| event_type.way == Way::Thunks);
        event_type.column().set_room(0);
    }

    /// The part counts only for a family.
    pub(super) fn add_listener(
        &mut self,
        type_id: usize,
        mut seat: Seat,
        part: Option<Part>,
        link: OwnedLink<W>,
    ) {
        let event_type = &mut self.all[type_id];
        let subject = match event_type.is_batched {
            true => Subject::new(Kind::of::<Column>(), None),
            false => event_type.subject,
        };
        assert!(link.subject == subject, "a link is made for its own type");
        seat.is_by_prefix |= matches!(part, Some(Part::Prefix(_)));
        let part =
            part.filter(|_| self.declarations[type_id].is_family() && !event_type.is_batched);
        match part.clone() {
            Some(part) => (event_type.members.get_or_insert_default()).insert(part, seat, link),
            None => event_type.listeners.insert(seat, link),
        }
        let listings = self.listings.entry(seat.id).or_default();
        listings.push(Listing {
            type_id,
            seat,
            part,
        });
        self.choose_way(type_id);
    }

    /// Takes out all of a listener's links, and returns what would add the last one again.
    pub(super) fn take_links(&mut self, id: ListenerId) -> Option<ListenerEdit<W>> {
        let mut addition = None;
        for listing in self.listings.remove(&id)? {
            let event_type = &mut self.all[listing.type_id];
            let link = match &listing.part {
                Some(part) => event_type.members.as_mut()?.remove(part, listing.seat)?,
                None => event_type.listeners.remove(listing.seat)?,
            };
            event_type.members.take_if(|members| members.is_empty());
            self.choose_way(listing.type_id);
            addition = Some(ListenerEdit::AddById(listing.type_id, listing.part, link));
        }
        addition
    }
}
