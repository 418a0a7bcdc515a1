//! From a frame to the watchers of what has changed.

use std::cell::Cell;
use std::collections::VecDeque;
use std::sync::Arc;

use tickwright::{ObjectId, Side, Tick};

use super::former::FormerStates;
use super::record::State;
use super::replicas::{Replicas, Watcher};
use super::sequence::ScopeChange;
use super::updates::Updates;
use super::{Access, GhostTable, Packer, Source};
use crate::protocol::bits::{Blob, ones};
use crate::protocol::error::NetError;
use crate::protocol::ghosts::frame::{Entry, NO_CLASS};
use crate::protocol::ghosts::scope::{Place, Scopes};
use crate::protocol::ghosts::{Class, Frame, Grid, Rule, look_ahead};
use crate::protocol::rpc::Standing;

/// How many entries ahead each of a replica's three loads is prefetched.
const LOOK_AHEAD: [usize; 3] = [32, 16, 6];

pub(crate) struct Ghosting {
    pub(in super::super) classes: Vec<Class>,
    pub(in super::super) replicas: Replicas,
    pub(in super::super) scopes: Scopes,
    /// By connection.
    pub(crate) tables: Vec<GhostTable>,
    pub(super) updates: Updates,
    /// One for each thread that packs. The first is this thread's.
    pub(super) packers: Vec<Packer>,
    /// A state as it was before the frame.
    pub(super) former_words: Vec<u64>,
    pub(super) scope_changes: VecDeque<ScopeChange>,
    pub(super) former: FormerStates,
    /// The tick of the newest frame, and then the tick of the states that `former` gives.
    pub(super) tick: Tick,
    pub(super) former_tick: Tick,
    pub(super) is_in_frame: bool,
    /// The replicas whose objects have ended in this frame.
    retired: Vec<u32>,
    pub(super) counts_traffic: Cell<bool>,
    pub(crate) errors: Vec<NetError>,
}

impl Ghosting {
    pub(crate) fn new(classes: Vec<Class>, grid: Grid, rule: Option<Rule>) -> Self {
        Self {
            classes,
            replicas: Replicas::default(),
            scopes: Scopes::new(grid, rule),
            tables: Vec::new(),
            updates: Updates::default(),
            packers: vec![Packer::new()],
            former_words: Vec::new(),
            scope_changes: VecDeque::new(),
            former: FormerStates::new(),
            tick: Tick(0),
            former_tick: Tick(0),
            is_in_frame: false,
            retired: Vec::new(),
            counts_traffic: Cell::new(false),
            errors: Vec::new(),
        }
    }

    pub(crate) fn for_packing(
        &mut self,
        threads: usize,
    ) -> (Source<'_>, &mut [GhostTable], &mut [Packer]) {
        (self.packers).resize_with(self.packers.len().max(threads), Packer::new);
        let source = Source {
            classes: &self.classes,
            replicas: &self.replicas,
            viewers: &self.scopes.viewers,
            updates: &self.updates,
            tick: self.tick,
            counts_traffic: self.counts_traffic.get(),
        };
        (source, &mut self.tables, &mut self.packers)
    }

    pub(crate) fn add_connection(&mut self) {
        self.scopes.viewers.push(Default::default());
        self.tables.push(GhostTable::default());
    }

    /// `known_parts` are by class: those that the peer's build has, unless it lacks the class.
    pub(crate) fn open(
        &mut self,
        connection: usize,
        side: Side,
        max_ghosts: u32,
        known_parts: Arc<[Option<u32>]>,
    ) {
        let has_deltas = self.classes.iter().any(|class| class.numeric != 0);
        self.tables[connection] = GhostTable::new(max_ghosts, has_deltas);
        self.welcome(connection, side, known_parts);
    }

    pub(crate) fn close(&mut self, connection: usize) {
        self.see_off(connection);
        let table = std::mem::take(&mut self.tables[connection]);
        table
            .watched()
            .for_each(|number| self.replicas.unwatch(number, connection));
    }

    /// Returns false if the connection has no id left.
    pub(in super::super) fn watch(
        &mut self,
        number: u32,
        connection: usize,
        access: Access,
    ) -> bool {
        let replica = &mut self.replicas.all[number as usize];
        let class = &self.classes[usize::from(replica.class)];
        let id = self.tables[connection].add(number, access, class, replica.odometer);
        if let (Some(id), Err(place)) = (id, replica.find(connection)) {
            replica.watchers.insert(place, Watcher::new(connection, id));
        }
        id.is_some()
    }

    /// Gives ids that have come free to objects that found none.
    pub(crate) fn relieve_overflow(&mut self) {
        for connection in 0..self.tables.len() {
            let table = &self.tables[connection];
            if table.len() < table.max_ghosts() as usize
                && std::mem::take(&mut self.scopes.viewers[connection].is_overflowing)
            {
                self.rescope(connection, None);
            }
        }
    }

    pub(crate) fn knows(&self, object: ObjectId) -> bool {
        (self.replicas.find(object))
            .is_some_and(|number| !self.replicas.all[number as usize].is_withheld)
    }

    /// The id of the object's ghost, if that is in the connection's scope.
    pub(crate) fn ghost_of(&self, object: ObjectId, connection: usize) -> Option<u32> {
        let id = self.replicas.all[self.replicas.find(object)? as usize].ghost_at(connection)?;
        self.tables[connection].is_in_scope(id).then_some(id)
    }

    pub(crate) fn standing(&self, object: ObjectId, connection: usize) -> Standing {
        let Some(id) = self.ghost_of(object, connection) else {
            return Standing::Unseen;
        };
        let table = &self.tables[connection];
        match table.ghosts[id as usize].access.is_owned {
            true => Standing::Entitled,
            false if self.replicas.all[table.replicas[id as usize] as usize].has_changed_hands => {
                Standing::FormerOwner
            }
            false => Standing::Watcher,
        }
    }

    /// Takes in a frame's changes. Its dead objects stay in scope until `bury`.
    #[inline(never)]
    pub(crate) fn apply(&mut self, frame: &Frame) {
        (self.tables.iter_mut()).for_each(|table| table.begin_frame(&self.updates));
        // After a rollback the new tick is the earlier.
        self.former_tick = self.tick.min(frame.tick);
        self.tick = frame.tick;
        self.is_in_frame = true;
        self.updates.clear();
        (self.packers.iter_mut()).for_each(|packer| packer.deltas.clear());
        let last = frame.entries.len().saturating_sub(1);
        for (place, entry) in frame.entries.iter().enumerate() {
            look_ahead(&frame.entries, place + 2 * LOOK_AHEAD[0]);
            let later =
                LOOK_AHEAD.map(|distance| frame.entries[(place + distance).min(last)].object);
            (self.replicas.look_ahead(later).into_iter())
                .for_each(|number| self.updates.look_ahead(number));
            let words = &frame.words[entry.start as usize..];
            let number = self.replicas.in_slot_of(entry.object);
            let is_same = |&number: &u32| {
                let replica = &self.replicas.all[number as usize];
                replica.object == entry.object && replica.class == entry.class
            };
            match number.filter(is_same) {
                Some(number) => self.update(number, entry, words),
                None => self.replace(number, entry, words),
            }
        }
        self.tables.iter_mut().for_each(GhostTable::count_marks);
    }

    #[inline(always)]
    fn update(&mut self, number: u32, entry: &Entry, words: &[u64]) {
        let replica = &mut self.replicas.all[number as usize];
        let (class, former) = (&self.classes[usize::from(entry.class)], &mut self.former);
        let is_first = !former.has(replica);
        former.begin(replica, entry.parts);
        look_ahead(&former.words, former.words.len() + 48);
        let (start, versions) = (former.words.len(), &mut self.replicas.versions);
        let changed = replica.update(entry.parts, words, class, &mut former.words, versions);
        if changed & class.numeric != 0 {
            let blobs = Blob::all_in(&former.words[start..]).zip(Blob::all_in(words));
            let distances = (ones(entry.parts).zip(blobs))
                .filter(|(part, _)| (changed & class.numeric) >> part & 1 == 1)
                .map(|(part, (old, new))| class.numbers[part].distance(old, new));
            if replica.odometer.advance(distances.fold(0, u32::max)) {
                for watcher in &replica.watchers {
                    (self.tables[watcher.connection()].flight)
                        .keep_near(watcher.ghost(), replica.odometer);
                }
            }
        }
        let parts = changed & class.updated;
        // Other parts differ from connection to connection.
        let shared = if is_first {
            parts & class.public & !replica.unusual_parts
        } else {
            0
        };
        if shared != 0 {
            let (state, tables) = (State::of(replica, class), &mut self.tables[..]);
            (self.updates).add(number, shared, state, &mut self.packers[0].writer);
            for watcher in &replica.watchers {
                tables[watcher.connection()].set_mark(watcher.ghost());
            }
        }
        if parts != shared {
            for watcher in &replica.watchers {
                self.tables[watcher.connection()].mark_if_seen(watcher.ghost(), parts & !shared);
            }
        }
        // Most moves stay within a cell, and so concern nobody.
        let is_in_place = replica.audience == entry.place.audience
            && match (replica.cell, entry.place.position) {
                (Some(cell), Some(position)) => self.scopes.grid.is_in(cell, position),
                (cell, position) => cell.is_none() && position.is_none(),
            };
        if entry.is_new && parts != changed {
            self.renew_ghosts(number);
        }
        let count = entry.place.audience.tie_count;
        if !is_in_place || count > 0 && !self.scopes.has_ties(number, count, ties_in(entry, words))
        {
            self.set_place(number, &entry.place, ties_in(entry, words), false);
        }
    }

    #[inline(never)]
    fn replace(&mut self, old: Option<u32>, entry: &Entry, words: &[u64]) {
        if let Some(old) = old {
            let object = self.replicas.all[old as usize].object;
            let is_withdrawn = object == entry.object && entry.class == NO_CLASS && !entry.is_gone;
            let is_rolled_back = entry.object.to_bits() < object.to_bits();
            // Unlike one that is destroyed, it is out of sight for this frame's RPCs.
            if is_withdrawn || is_rolled_back {
                self.set_place(old, &Place::WITHDRAWN, &[], false);
            }
            if entry.has_unknown_end && object == entry.object {
                // One that is not public may have changed hands. After a load, the id may be another object's.
                let replica = &mut self.replicas.all[old as usize];
                replica.is_withheld =
                    replica.audience.is_private || replica.is_confined || entry.is_new;
            }
            self.replicas.retire(old);
            self.retired.push(old);
        }
        let Some(class) = self.classes.get(usize::from(entry.class)) else {
            return;
        };
        let number = self.replicas.add(entry.object);
        let replica = &mut self.replicas.all[number as usize];
        if !replica.watchers.is_empty() {
            (self.former).keep_whole(replica, &self.classes, &mut self.former_words);
        }
        replica.class = entry.class;
        replica.set(class, words, &mut self.replicas.versions);
        let is_new = !std::mem::replace(&mut replica.is_alive, true);
        self.renew_ghosts(number);
        self.note_new_class(number);
        self.set_place(number, &entry.place, ties_in(entry, words), is_new);
        // Which parts a peer may see, and whether it has the class at all, goes by the class.
        let replica = &self.replicas.all[number as usize];
        if !is_new {
            self.follow(number, replica.cell, true);
        }
    }

    fn renew_ghosts(&mut self, number: u32) {
        for watcher in &self.replicas.all[number as usize].watchers {
            self.tables[watcher.connection()].renew(watcher.ghost());
        }
    }

    /// Takes the frame's dead objects out of scope.
    pub(crate) fn bury(&mut self) {
        for place in 0..self.retired.len() {
            let number = self.retired[place];
            let object = self.replicas.all[number as usize].object;
            let has_returned = self.replicas.in_slot_of(object) == Some(number);
            let replica = &mut self.replicas.all[number as usize];
            if has_returned || !std::mem::take(&mut replica.is_alive) {
                continue;
            }
            self.scopes.unlist(number, replica);
            for place in (0..self.replicas.all[number as usize].watchers.len()).rev() {
                self.reconsider(
                    number,
                    self.replicas.all[number as usize].watchers[place].connection(),
                );
            }
            self.replicas.free_if_unneeded(number);
        }
        self.retired.clear();
    }

    /// Call it once the scope changes that `bury` has left are applied.
    pub(crate) fn end_frame(&mut self) {
        self.former.forget();
        self.replicas.versions.end_frame();
        self.former_tick = self.tick;
        self.is_in_frame = false;
        if cfg!(debug_assertions) {
            self.assert_invariants();
        }
    }
}

/// What follows the entry's blobs.
fn ties_in<'a>(entry: &Entry, words: &'a [u64]) -> &'a [u64] {
    let blobs = ones(entry.parts).zip(Blob::all_in(words));
    &words[blobs.map(|(_, blob)| blob.0.len()).sum()..]
}
