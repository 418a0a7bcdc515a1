//! The ghosts that a peer has sent.

use std::any::Any;

use foldhash::HashMap;
use tickwright::{Batch, DirtyMask, ObjectId, Received, Side, Tick};

use super::references::References;
use super::{Class, Ghost, GhostCreated, GhostRemoved, GhostUpdated, ReferenceResolved};
use crate::protocol::bits::{BitReader, Malformed, ones};
use crate::protocol::packet::Content;

/// Where a packet's ghosts come from, and where their events go.
pub(crate) struct Reception<'a> {
    pub(crate) classes: &'a [Class],
    pub(crate) sender: Side,
    pub(crate) inbox: &'a mut Batch,
}

#[derive(Clone, Copy)]
pub(super) struct Held {
    object: ObjectId,
    class: u16,
    is_owned: bool,
    /// In its class's store.
    place: u32,
}

#[derive(Clone, Copy)]
pub(super) enum News {
    Created,
    Updated,
    Removed,
}

/// The states of one class.
pub(super) trait Store: Any + Send {
    /// A place with the default state.
    fn add(&mut self) -> u32;

    fn free(&mut self, place: u32);

    fn unpack(
        &mut self,
        place: u32,
        part: usize,
        reader: &mut BitReader<'_>,
    ) -> Result<(), Malformed>;

    fn tell(&self, news: News, held: Held, parts: u32, tick: Tick, to: &mut Reception<'_>);
}

#[derive(Default)]
pub(super) struct Typed<G> {
    states: Vec<G>,
    free: Vec<u32>,
}

impl<G: Ghost> Store for Typed<G> {
    fn add(&mut self) -> u32 {
        self.free.pop().unwrap_or_else(|| {
            self.states.push(G::default());
            self.states.len() as u32 - 1
        })
    }

    fn free(&mut self, place: u32) {
        self.states[place as usize] = G::default();
        self.free.push(place);
    }

    fn unpack(
        &mut self,
        place: u32,
        part: usize,
        reader: &mut BitReader<'_>,
    ) -> Result<(), Malformed> {
        self.states[place as usize].unpack_part(part, reader)
    }

    fn tell(
        &self,
        news: News,
        Held {
            object,
            is_owned,
            place,
            ..
        }: Held,
        parts: u32,
        tick: Tick,
        to: &mut Reception<'_>,
    ) {
        let changed = ones(parts).fold(DirtyMask(0), |mask, part| mask | G::PARTS[part].mask);
        let (state, sender) = (self.states[place as usize].clone(), to.sender);
        match news {
            News::Created => to.inbox.push(Received::from(
                sender,
                GhostCreated {
                    object,
                    tick,
                    is_owned,
                    changed,
                    state,
                },
            )),
            News::Updated => to.inbox.push(Received::from(
                sender,
                GhostUpdated {
                    object,
                    tick,
                    is_owned,
                    changed,
                    state,
                },
            )),
            News::Removed => to.inbox.push(Received::from(
                sender,
                GhostRemoved {
                    object,
                    tick,
                    is_owned,
                    changed,
                    state,
                },
            )),
        }
    }
}

pub(crate) struct Mirror {
    /// The tick of the last packet.
    pub(crate) tick: Tick,
    /// By id.
    held: Vec<Option<Held>>,
    /// Never iterated, so its order does not matter.
    ids: HashMap<ObjectId, u32>,
    /// By class.
    stores: Vec<Box<dyn Store>>,
    references: References,
    holders: Vec<u32>,
    max_ghosts: u32,
}

impl Mirror {
    pub(crate) fn new(classes: &[Class], max_ghosts: u32) -> Self {
        Self {
            tick: Default::default(),
            held: Default::default(),
            ids: Default::default(),
            stores: classes.iter().map(|class| (class.new_store)()).collect(),
            references: Default::default(),
            holders: Default::default(),
            max_ghosts,
        }
    }

    pub(crate) fn len(&self) -> usize {
        self.ids.len()
    }

    pub(crate) fn contains(&self, object: ObjectId) -> bool {
        self.ids.contains_key(&object)
    }

    pub(crate) fn get<G: Ghost>(&self, object: ObjectId) -> Option<&G> {
        self.state_of(self.held[*self.ids.get(&object)? as usize]?)
    }

    pub(crate) fn all<G: Ghost>(&self) -> impl Iterator<Item = (ObjectId, &G)> {
        self.held
            .iter()
            .flatten()
            .filter_map(|&held| Some((held.object, self.state_of(held)?)))
    }

    fn state_of<G: Ghost>(&self, held: Held) -> Option<&G> {
        let store: &dyn Any = &*self.stores[usize::from(held.class)];
        store
            .downcast_ref::<Typed<G>>()?
            .states
            .get(held.place as usize)
    }

    pub(crate) fn read_update(
        &mut self,
        id: u32,
        reader: &mut BitReader<'_>,
        to: &mut Reception<'_>,
    ) -> Result<(), Malformed> {
        let held = self
            .held
            .get(id as usize)
            .copied()
            .flatten()
            .ok_or_else(|| Malformed::new("it updates a ghost that it has not created"))?;
        let class = &to.classes[usize::from(held.class)];
        let allowed = class.updated[usize::from(held.is_owned)];
        let parts = if class.mask_bits == 0 {
            allowed
        } else {
            reader.read_bits(class.mask_bits)? as u32
        };
        if parts == 0 || parts & !allowed != 0 {
            return Err(
                Malformed::new("an update has parts that it cannot have").within(class.name)
            );
        }
        self.references.forget(id, parts);
        self.unpack(id, held, parts, reader)
            .map_err(|flaw| flaw.within(class.name))?;
        self.stores[usize::from(held.class)].tell(News::Updated, held, parts, self.tick, to);
        Ok(())
    }

    /// A ghost is created again and again until the sender knows that it is here. Returns how many
    /// references it resolves.
    pub(crate) fn read_creation(
        &mut self,
        id: u32,
        reader: &mut BitReader<'_>,
        to: &mut Reception<'_>,
    ) -> Result<usize, Malformed> {
        let number = reader.read_varint::<u16>()?;
        let object = reader.take_object()?;
        let is_owned = reader.read_bool()?;
        let class = to
            .classes
            .get(usize::from(number))
            .ok_or_else(|| Malformed::new("a ghost is of no known class"))?;
        if !class.direction.allows(to.sender) {
            return Err(Malformed::new(format!(
                "it may not send the ghost {}",
                class.name
            )));
        }
        if id >= self.max_ghosts {
            return Err(Malformed::new(format!(
                "it sends more than {} ghosts",
                self.max_ghosts
            )));
        }
        self.held.resize(self.held.len().max(id as usize + 1), None);
        if self.ids.get(&object).copied() != self.held[id as usize].map(|_| id) {
            return Err(Malformed::new(
                "it gives one ghost's id or object to another",
            ));
        }
        if self.held[id as usize].is_some_and(|old| old.class != number) {
            self.remove(id, to);
        }
        let (parts, store) = (class.created[usize::from(is_owned)], usize::from(number));
        let held = Held {
            object,
            class: number,
            is_owned,
            place: self.stores[store].add(),
        };
        self.references.forget(id, u32::MAX);
        self.unpack(id, held, parts, reader)
            .map_err(|flaw| flaw.within(class.name))?;
        if let Some(old) = self.held[id as usize].replace(held) {
            self.stores[store].free(old.place);
            self.stores[store].tell(News::Updated, held, parts, self.tick, to);
            return Ok(0);
        }
        self.ids.insert(object, id);
        self.stores[store].tell(News::Created, held, parts, self.tick, to);
        self.references.list_holders(object, &mut self.holders);
        for from in self
            .holders
            .iter()
            .filter(|&&holder| holder != id)
            .filter_map(|&holder| self.held[holder as usize])
        {
            to.inbox.push(Received::from(
                to.sender,
                ReferenceResolved {
                    from: from.object,
                    to: object,
                },
            ));
        }
        Ok(self.holders.len())
    }

    /// Reads a record that has a tick of its own. Returns how many references it resolves.
    pub(crate) fn read_dated(
        &mut self,
        content: Content,
        id: u32,
        tick: Tick,
        reader: &mut BitReader<'_>,
        to: &mut Reception<'_>,
    ) -> Result<usize, Malformed> {
        // The sender's time may have gone back since.
        let newest = self.tick;
        self.tick = tick.min(newest);
        let resolved = match content {
            Content::Creation => self.read_creation(id, reader, to),
            Content::Update => self.read_update(id, reader, to).map(|()| 0),
            _ => {
                self.remove(id, to);
                Ok(0)
            }
        };
        self.tick = newest;
        resolved
    }

    fn unpack(
        &mut self,
        id: u32,
        held: Held,
        parts: u32,
        reader: &mut BitReader<'_>,
    ) -> Result<(), Malformed> {
        for part in ones(parts) {
            reader.extras.references.clear();
            self.stores[usize::from(held.class)].unpack(held.place, part, reader)?;
            (reader.extras.references.iter())
                .for_each(|&target| self.references.add(id, part, target));
        }
        Ok(())
    }

    fn remove(&mut self, id: u32, to: &mut Reception<'_>) {
        if let Some(held) = self.held.get_mut(id as usize).and_then(Option::take) {
            self.ids.remove(&held.object);
            self.references.forget(id, u32::MAX);
            let store = &mut self.stores[usize::from(held.class)];
            store.tell(News::Removed, held, 0, self.tick, to);
            store.free(held.place);
        }
    }

    /// After the sender's time has gone back. What it does not send anew is as it was, but no longer as of a tick that
    /// is yet to come.
    #[cold]
    pub(crate) fn tell_all_again(&self, to: &mut Reception<'_>) {
        for &held in self.held.iter().flatten() {
            self.stores[usize::from(held.class)].tell(News::Updated, held, 0, self.tick, to);
        }
    }

    pub(crate) fn remove_all(&mut self, to: &mut Reception<'_>) {
        (0..self.held.len() as u32).for_each(|id| self.remove(id, to));
    }
}
