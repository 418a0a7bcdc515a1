//! The sender's side of all connections' ghosts: from a frame to the watchers' masks.

use std::collections::VecDeque;

use tickwright::{ObjectId, Side, Tick};

use super::former::FormerStates;
use super::frame::{Entry, NO_CLASS};
use super::place::{DefaultAudience, Place};
use super::record::put_parts;
use super::replicas::{Replica, Replicas, check_size};
use super::scope::Viewer;
use super::sequence::ScopeChange;
use super::table::{GhostState, Mark};
use super::viewer_index::ViewerIndex;
use super::{Class, Focus, Frame, GhostTable, Grid, Rule, Source, look_ahead};
use crate::protocol::bits::{BitWriter, Blob};
use crate::protocol::chains::Chains;
use crate::protocol::error::NetError;
use crate::protocol::packet::MAX_RECORD_BYTES;
use crate::protocol::rpc::Standing;

/// How many entries ahead each of a replica's three loads is prefetched.
const LOOK_AHEAD: [usize; 3] = [32, 16, 6];

/// The next cache line, long before a store has to wait for it.
const MARKS_AHEAD: usize = 8;

pub(crate) struct Ghosting {
    pub(super) classes: Vec<Class>,
    pub(super) replicas: Replicas,
    pub(super) grid: Grid,
    /// The living replicas that have any.
    pub(super) by_default_audience: Chains<DefaultAudience>,
    pub(super) rule: Option<Rule>,
    pub(super) viewer_index: ViewerIndex,
    /// `viewers` and `tables` are by connection.
    pub(super) viewers: Vec<Viewer>,
    pub(crate) tables: Vec<GhostTable>,
    /// The newest frame's updates, each a blob that lacks only an id.
    updates: Vec<u64>,
    pub(super) writer: BitWriter,
    pub(super) words: Vec<u64>,
    pub(super) scope_changes: VecDeque<ScopeChange>,
    pub(super) former: FormerStates,
    /// The tick of the newest frame, and then the tick of the states that `former` gives.
    pub(super) tick: Tick,
    pub(super) former_tick: Tick,
    pub(super) is_in_frame: bool,
    /// The replicas whose objects have ended in this frame.
    retired: Vec<u32>,
    pub(super) scratch: Vec<u32>,
    pub(super) concerned: Vec<u32>,
    pub(crate) errors: Vec<NetError>,
}

impl Ghosting {
    pub(crate) fn new(classes: Vec<Class>, grid: Grid, rule: Option<Rule>) -> Self {
        Self {
            classes,
            replicas: Default::default(),
            grid,
            by_default_audience: Chains::default(),
            rule,
            viewer_index: ViewerIndex::default(),
            viewers: Default::default(),
            tables: Default::default(),
            updates: Vec::new(),
            writer: BitWriter::new(),
            words: Vec::new(),
            scope_changes: VecDeque::new(),
            former: FormerStates::new(),
            tick: Tick(0),
            former_tick: Tick(0),
            is_in_frame: false,
            retired: Default::default(),
            scratch: Default::default(),
            concerned: Vec::new(),
            errors: Default::default(),
        }
    }

    pub(crate) fn for_packing(&mut self) -> (Source<'_>, &mut [GhostTable]) {
        (
            Source {
                classes: &self.classes,
                replicas: &self.replicas,
                viewers: &self.viewers,
                updates: &self.updates,
            },
            &mut self.tables,
        )
    }

    pub(crate) fn add_connection(&mut self) {
        self.viewers.push(Viewer::default());
        self.tables.push(GhostTable::default());
    }

    pub(crate) fn open(&mut self, connection: usize, side: Side, max_ghosts: u32) {
        self.set_viewer(connection, Viewer::of(side));
        self.tables[connection] = GhostTable::new(max_ghosts);
        if side == Side::Server {
            self.focus(connection, &Focus::everywhere());
        }
        self.welcome(connection, side);
    }

    pub(crate) fn close(&mut self, connection: usize) {
        self.set_viewer(connection, Viewer::default());
        let table = std::mem::take(&mut self.tables[connection]);
        table
            .replicas()
            .for_each(|number| self.replicas.unwatch(number, connection));
    }

    /// Gives ids that have come free to objects that found none.
    pub(crate) fn relieve_overflow(&mut self) {
        for connection in 0..self.viewers.len() {
            let table = &self.tables[connection];
            if table.len() < table.max_ghosts as usize
                && std::mem::take(&mut self.viewers[connection].is_overflowing)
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
        self.tables[connection].ghosts[id as usize]
            .is_in_scope
            .then_some(id)
    }

    pub(crate) fn standing(&self, object: ObjectId, connection: usize) -> Standing {
        let Some(id) = self.ghost_of(object, connection) else {
            return Standing::Unseen;
        };
        match self.tables[connection].ghosts[id as usize] {
            GhostState { is_owned: true, .. } => Standing::Entitled,
            GhostState { replica, .. } if self.replicas.all[replica as usize].has_changed_hands => {
                Standing::FormerOwner
            }
            _ => Standing::Watcher,
        }
    }

    /// Takes in a frame's changes. Its dead objects stay in scope until `bury`.
    pub(crate) fn apply(&mut self, frame: &Frame) {
        self.tables.iter_mut().for_each(GhostTable::begin_frame);
        // After a rollback the new tick is the earlier.
        self.former_tick = self.tick.min(frame.tick);
        self.tick = frame.tick;
        self.is_in_frame = true;
        self.updates.clear();
        let last = frame.entries.len().saturating_sub(1);
        for (place, entry) in frame.entries.iter().enumerate() {
            look_ahead(&frame.entries, place + 2 * LOOK_AHEAD[0]);
            self.replicas.look_ahead(
                LOOK_AHEAD.map(|distance| frame.entries[(place + distance).min(last)].object),
            );
            let words = &frame.words[entry.start..];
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
    }

    #[inline(always)]
    fn update(&mut self, number: u32, entry: &Entry, words: &[u64]) {
        let replica = &mut self.replicas.all[number as usize];
        let class = &self.classes[usize::from(entry.class)];
        let mut is_refused = false;
        self.former.begin(replica, entry.parts);
        let mut changed = replica.update(entry.parts, words, &mut self.former.words, |_| {
            is_refused = true
        });
        if is_refused {
            changed |= update_again(replica, entry, words, class, &mut self.errors);
        }
        let parts = changed & class.updated[1];
        if parts != 0 && !replica.watchers.is_empty() {
            let watchers = replica
                .watchers
                .iter()
                .map(|watcher| (watcher.connection(), watcher.ghost()));
            // Texts and an owner's parts differ from connection to connection.
            if replica.has_texts || parts & !class.updated[0] != 0 {
                watchers.for_each(|(connection, ghost)| self.tables[connection].mark(ghost, parts));
            } else {
                let update = self.updates.len() as u32;
                put_parts(parts, replica.blobs(parts), class, &mut self.writer);
                Blob::append(&mut self.writer, &mut self.updates);
                watchers.for_each(|(connection, ghost)| {
                    let marks = &mut self.tables[connection].marks;
                    marks.push(Mark {
                        ghost,
                        parts,
                        update,
                    });
                    look_ahead(marks, marks.len() + MARKS_AHEAD);
                });
            }
        }
        // Most moves stay within a cell, and so concern nobody.
        let is_in_place = replica.place.slide_to(&entry.place)
            && (replica.cell.zip(entry.place.position()))
                .is_none_or(|(cell, position)| self.grid.is_in(cell, position));
        if entry.is_new && parts != changed {
            self.renew_ghosts(number);
        }
        if !is_in_place {
            self.set_place(number, entry.place, false);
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
                self.set_place(old, Place::WITHDRAWN, false);
            }
            if entry.has_unknown_end && object == entry.object {
                // A private one may have changed hands. After a load, the id may be another object's.
                let replica = &mut self.replicas.all[old as usize];
                replica.is_withheld = replica.place.is_private || entry.is_new;
            }
            self.replicas.retire(old);
            self.retired.push(old);
        }
        // One that was too large from the start has no parts here to add some to.
        let Some(class) = self
            .classes
            .get(usize::from(entry.class))
            .filter(|class| entry.parts == class.created[1])
        else {
            return;
        };
        let blobs = Blob::all_in(words).take(class.parts.len());
        if let Err(cost_bits) = check_size(blobs.clone().map(Blob::cost_bits).sum()) {
            return self.errors.push(too_large(class, cost_bits));
        }
        let number = self.replicas.add(entry.object);
        let replica = &mut self.replicas.all[number as usize];
        if !replica.watchers.is_empty() {
            (self.former).keep_whole(replica, &self.classes, &mut self.words);
        }
        replica.set(entry.class, &words[..blobs.map(|blob| blob.0.len()).sum()]);
        let is_new = !std::mem::replace(&mut replica.is_alive, true);
        self.renew_ghosts(number);
        self.note_new_class(number);
        self.set_place(number, entry.place, is_new);
    }

    fn renew_ghosts(&mut self, number: u32) {
        for watcher in &self.replicas.all[number as usize].watchers {
            self.tables[watcher.connection()].renew(watcher.ghost());
        }
    }

    #[inline(never)]
    fn set_place(&mut self, number: u32, new: Place, is_new: bool) {
        let replica = &mut self.replicas.all[number as usize];
        let old = std::mem::replace(&mut replica.place, new);
        let to = new.position().map(|position| self.grid.cell_of(position));
        let from = std::mem::replace(&mut replica.cell, to);
        replica.has_changed_hands |= old.owner().is_some() && old.owner() != new.owner();
        self.grid.members.shift(from, to, number);
        let default_audience = old.default_audience().filter(|_| !is_new);
        self.by_default_audience
            .shift(default_audience, new.default_audience(), number);
        let is_other = is_new || !old.has_audience_of(&new);
        if is_other || from != to {
            self.follow(number, from, is_other);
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
            self.grid.members.shift(replica.cell.take(), None, number);
            (self.by_default_audience).shift(replica.place.default_audience(), None, number);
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
        self.former_tick = self.tick;
        self.is_in_frame = false;
        if cfg!(debug_assertions) {
            self.assert_invariants();
        }
    }
}

/// A later part may have shrunk, and so made room for one that was refused.
#[cold]
fn update_again(
    replica: &mut Replica,
    entry: &Entry,
    words: &[u64],
    class: &Class,
    errors: &mut Vec<NetError>,
) -> u32 {
    replica.update(entry.parts, words, &mut Vec::new(), |cost_bits| {
        errors.push(too_large(class, cost_bits))
    })
}

#[cold]
fn too_large(class: &Class, cost_bits: usize) -> NetError {
    NetError::TooLarge {
        name: class.name.into(),
        size_bytes: cost_bits.div_ceil(8),
        limit_bytes: MAX_RECORD_BYTES,
    }
}
