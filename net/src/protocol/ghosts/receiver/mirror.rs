//! One peer's ghosts by id, and the records that make, change and remove them.

use std::any::Any;
use std::sync::Arc;

use foldhash::HashMap;
use tickwright::{ObjectId, Received, Tick};

use super::store::{Common, Contents, Held, News, read_large_parts};
use super::{PeersClass, Reception, Store, Typed};
use crate::protocol::bits::{BitReader, Malformed, ones};
use crate::protocol::ghosts::deltas::Width;
use crate::protocol::ghosts::{Class, Ghost, ReferenceResolved, look_ahead};
use crate::protocol::packet::Content;
use crate::protocol::rpc::{LARGE_BYTES_PER_MESSAGE, Label, PartOf};

pub(crate) struct Mirror {
    /// By id.
    held: Vec<Option<Held>>,
    /// Never iterated, so its order does not matter.
    ids: HashMap<ObjectId, u32>,
    /// By this build's class.
    stores: Vec<Box<dyn Store>>,
    /// By the peer's. `None` for one that this build lacks.
    pub(crate) peers_classes: Arc<[Option<PeersClass>]>,
    common: Common,
    holders: Vec<u32>,
    max_ghosts: u32,
}

impl Mirror {
    pub(crate) fn new(classes: &[Class], max_ghosts: u32) -> Self {
        Self {
            held: Vec::new(),
            ids: HashMap::default(),
            stores: classes
                .iter()
                .map(|class| (class.new_store)(class))
                .collect(),
            peers_classes: Arc::default(),
            common: Common::default(),
            holders: Vec::new(),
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
        self.state_of(self.held[*self.ids.get(&object)? as usize].as_ref()?)
    }

    pub(crate) fn all<G: Ghost>(&self) -> impl Iterator<Item = (ObjectId, &G)> {
        (self.held.iter().flatten()).filter_map(|held| Some((held.object, self.state_of(held)?)))
    }

    fn state_of<G: Ghost>(&self, held: &Held) -> Option<&G> {
        let store: &dyn Any = &*self.stores[usize::from(held.store)];
        Some(store.downcast_ref::<Typed<G>>()?.get(held))
    }

    /// When the sender's time has gone back, what it does not send anew is as it was, but no longer as of a tick that
    /// is yet to come. So each ghost is told again.
    pub(crate) fn begin_packet(&mut self, tick: Tick, to: &mut Reception<'_>) {
        if std::mem::replace(&mut self.common.tick, tick) > tick {
            to.messages += self.len() + self.common.shadows.size_bytes / LARGE_BYTES_PER_MESSAGE;
            for held in self.held.iter().flatten() {
                self.stores[usize::from(held.store)].tell_unchanged(News::Updated, held, tick, to);
            }
        }
    }

    /// Reads the updates of those ids, a bit for each from `first` on.
    pub(crate) fn read_updates(
        &mut self,
        (first, mut ids): (u32, u64),
        reader: &mut BitReader<'_>,
        to: &mut Reception<'_>,
    ) -> Result<(), Malformed> {
        let ghosts = self.held.get(first as usize..).unwrap_or_default();
        for bit in ones(ids) {
            look_ahead(ghosts, bit);
            to.messages += 1;
        }
        while ids != 0 {
            let (held, class) = find(ghosts, ids.trailing_zeros(), &self.peers_classes)?;
            let store = &mut self.stores[usize::from(held.store)];
            ids = (store.read_updates(
                (ghosts, ids),
                (held.class, class),
                reader,
                &mut self.common,
                to,
            ))
            .map_err(|flaw| flaw.within(class.name))?;
        }
        Ok(())
    }

    fn read_dated_update(
        &mut self,
        id: u32,
        reader: &mut BitReader<'_>,
        to: &mut Reception<'_>,
    ) -> Result<(), Malformed> {
        let (held, class) = find(&self.held, id, &self.peers_classes)?;
        let mut read = || {
            let contents = Contents {
                news: News::Updated,
                class,
                parts: held.read_parts(class, reader)?,
                large: read_large_parts(class, reader)?,
                width: Width::WHOLE,
            };
            self.stores[usize::from(held.store)].read(held, &contents, reader, &mut self.common, to)
        };
        read().map_err(|flaw| flaw.within(class.name))
    }

    fn check_id(&self, id: u32) -> Result<(), Malformed> {
        match id < self.max_ghosts {
            true => Ok(()),
            false => Err(Malformed::new(format!(
                "it sends more than {} ghosts",
                self.max_ghosts
            ))),
        }
    }

    /// A ghost is created again and again until the sender knows that it is here.
    pub(crate) fn read_creation(
        &mut self,
        id: u32,
        reader: &mut BitReader<'_>,
        to: &mut Reception<'_>,
    ) -> Result<(), Malformed> {
        let (number, object) = (reader.read_varint::<u16>()?, reader.take_object()?);
        self.check_id(id)?;
        self.held.resize(self.held.len().max(id as usize + 1), None);
        if self.ids.get(&object).copied() != self.held[id as usize].map(|_| id) {
            return Err(Malformed::new(
                "it gives one ghost's id or object to another",
            ));
        }
        if self.held[id as usize].is_some_and(|old| old.class != number) {
            self.remove(id, to);
        }
        let class = (self
            .peers_classes
            .get(usize::from(number))
            .and_then(Option::as_ref))
        .ok_or_else(|| Malformed::new("a ghost is of no known class"))?;
        if !class.direction.allows(to.sender) {
            return Err(Malformed::new(format!(
                "it may not send the ghost {}",
                class.name
            )));
        }
        let (is_owned, parts) = (
            reader.read_bool()?,
            reader.read_bits(class.part_count)? as u32,
        );
        if parts & !class.common != 0 {
            return Err(
                Malformed::new("a creation has parts that it cannot have").within(class.name)
            );
        }
        let (store, old) = (
            &mut self.stores[usize::from(class.own)],
            self.held[id as usize],
        );
        let held = Held {
            object,
            id,
            place: store.add(),
            parts,
            absent: store.absent_from(class, parts, is_owned),
            class: number,
            store: class.own,
            is_owned,
        };
        let contents = Contents {
            news: old.map_or(News::Created, |_| News::Updated),
            class,
            parts,
            large: read_large_parts(class, reader)?,
            width: Width::WHOLE,
        };
        self.common.references.forget(id, u32::MAX);
        (store.read(&held, &contents, reader, &mut self.common, to))
            .map_err(|flaw| flaw.within(class.name))?;
        self.held[id as usize] = Some(held);
        match old {
            Some(old) => store.free(old.place),
            None => self.note_arrival(&held, to),
        }
        Ok(())
    }

    fn note_arrival(&mut self, held: &Held, to: &mut Reception<'_>) {
        self.ids.insert(held.object, held.id);
        (self.common.references).list_holders(held.object, &mut self.holders);
        to.messages += self.holders.len();
        let holders = self.holders.iter().filter(|&&holder| holder != held.id);
        for from in holders.filter_map(|&holder| self.held[holder as usize]) {
            let resolved = ReferenceResolved {
                from: from.object,
                to: held.object,
            };
            to.inbox.push(Received::from(to.sender, resolved));
        }
    }

    /// Reads a numbered or a gated record of a ghost.
    pub(crate) fn read_dated(
        &mut self,
        label: &Label,
        reader: &mut BitReader<'_>,
        to: &mut Reception<'_>,
    ) -> Result<(), Malformed> {
        let (id, newest) = (label.subject, self.common.tick);
        // The sender's time may have gone back since.
        if label.content.is_of_ghost() {
            self.common.tick = label.tick.min(newest);
        }
        let outcome = match label.content {
            Content::Creation => self.read_creation(id, reader, to),
            Content::Update => self.read_dated_update(id, reader, to),
            Content::Edit => {
                let part = PartOf::from_subject(label.subject);
                self.check_id(part.ghost)?;
                (self.common.shadows).patch(part, reader, to.sender, |_| Ok(None))?;
                self.common.charge_for(part.ghost, to);
                Ok(())
            }
            _ => {
                self.common.shadows.forget(id);
                self.remove(id, to);
                Ok(())
            }
        };
        self.common.tick = newest;
        outcome
    }

    fn remove(&mut self, id: u32, to: &mut Reception<'_>) {
        if let Some(held) = self.held.get_mut(id as usize).and_then(Option::take) {
            self.ids.remove(&held.object);
            self.common.references.forget(id, u32::MAX);
            let store = &mut self.stores[usize::from(held.store)];
            store.tell_unchanged(News::Removed, &held, self.common.tick, to);
            store.free(held.place);
        }
    }

    pub(crate) fn remove_all(&mut self, to: &mut Reception<'_>) {
        (0..self.held.len() as u32).for_each(|id| self.remove(id, to));
    }
}

#[inline(always)]
fn find<'a>(
    ghosts: &'a [Option<Held>],
    place: u32,
    classes: &'a [Option<PeersClass>],
) -> Result<(&'a Held, &'a PeersClass), Malformed> {
    let held = ghosts.get(place as usize).and_then(Option::as_ref);
    (held.and_then(|held| Some((held, classes[usize::from(held.class)].as_ref()?))))
        .ok_or_else(|| Malformed::new("it updates a ghost that it has not created"))
}
