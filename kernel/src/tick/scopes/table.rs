//! Which scopes exist, and what each owns.

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};
use std::mem;
use std::sync::Arc;

use super::ScopeConfig;
use super::owned::Owned;
use crate::base::brand::Brand;
use crate::base::codec::Digest;
use crate::base::error::Error;
use crate::base::ids::{ListenerId, RequestId, ScopeId};
use crate::base::sorting::sort_by;
use crate::base::watched::Watched;
use crate::event::stored::ScopeTable;
use crate::tick::context::Context;

const MAX_SCOPES: usize = u16::MAX as usize;
const MAX_DEPTH: usize = 64;
const MAX_CLEANUPS: usize = 1 << 20;

type Run<W> = Box<dyn FnOnce(&mut Context<'_, W>) + Send>;

pub(crate) struct ScopeCleanup<W> {
    pub(crate) run: Run<W>,
    pub(crate) is_by_a_step: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum ScopeStage {
    Open,
    /// Waiting for its turn to end, or being told that it does.
    Doomed,
    CleaningUp,
}

pub(crate) struct ScopeEntry<W> {
    /// The names from the outermost scope to this one, joined by slashes.
    pub(crate) path: Arc<str>,
    /// `None` for the root.
    pub(crate) audience: Option<&'static str>,
    pub(crate) listeners: Owned<ListenerId>,
    pub(crate) requests: Owned<RequestId>,
    pub(crate) cleanups: Vec<ScopeCleanup<W>>,
    pub(super) stage: ScopeStage,
    parent: ScopeId,
    /// Its place in the order of opening.
    serial: u64,
    /// By their serials.
    pub(crate) children: BTreeMap<u64, ScopeId>,
    pub(crate) is_loading: bool,
    /// The id that its slot gives out next.
    successor: ScopeId,
}

impl<W> ScopeEntry<W> {
    fn new(path: Arc<str>, audience: Option<&'static str>, parent: ScopeId) -> Self {
        Self {
            path,
            audience,
            listeners: Owned::default(),
            requests: Owned::default(),
            cleanups: Vec::new(),
            stage: ScopeStage::Open,
            parent,
            serial: 0,
            children: BTreeMap::new(),
            is_loading: false,
            successor: ScopeId::NONE,
        }
    }
}

pub(crate) struct Scopes<W> {
    /// A free slot keeps the id that its next scope will have.
    slots: Vec<(ScopeId, Option<ScopeEntry<W>>)>,
    free: Vec<u16>,
    /// The open ones only, so that a name is free again as soon as its scope is doomed.
    pub(crate) by_path: Watched<BTreeMap<Arc<str>, ScopeId>>,
    /// The same, by their serials.
    in_order: BTreeMap<u64, ScopeId>,
    /// The ids that these paths get back, while a rollback has them opened. Their slots are not among the free.
    reserved: BTreeMap<Arc<str>, ScopeId>,
    /// The open scopes that are loading.
    loading: HashSet<ScopeId>,
    /// In the order in which they will end.
    pub(super) doomed: VecDeque<ScopeId>,
    opened: u64,
    /// The id that slot 0 would start with. The other slots count on from it.
    first_id: u64,
}

impl<W> Scopes<W> {
    pub(crate) fn new(brand: Brand) -> Self {
        let root = ScopeEntry::new("".into(), None, ScopeId::ROOT);
        Self {
            slots: vec![(ScopeId::ROOT, Some(root))],
            free: Vec::new(),
            by_path: Watched::default(),
            in_order: BTreeMap::new(),
            reserved: BTreeMap::new(),
            loading: HashSet::new(),
            doomed: VecDeque::new(),
            opened: 0,
            first_id: u64::from(brand.bits() >> 1) << u32::BITS,
        }
    }

    pub(crate) fn len(&self) -> usize {
        self.slots.len() - 1 - self.free.len() - self.reserved.len()
    }

    pub(crate) fn has_loading(&self) -> bool {
        !self.loading.is_empty()
    }

    /// Returns whether it was loading.
    pub(crate) fn set_loading(&mut self, id: ScopeId, is_loading: bool) -> bool {
        match is_loading && self.is_open(id) {
            true => self.loading.insert(id),
            false => self.loading.remove(&id),
        };
        (self.get_mut(id)).is_some_and(|entry| mem::replace(&mut entry.is_loading, is_loading))
    }

    pub(crate) fn has_doomed(&self) -> bool {
        !self.doomed.is_empty()
    }

    #[inline]
    pub(crate) fn get(&self, id: ScopeId) -> Option<&ScopeEntry<W>> {
        let (held, entry) = self.slots.get(usize::from(id.slot()))?;
        entry.as_ref().filter(|_| *held == id)
    }

    #[inline]
    pub(crate) fn get_mut(&mut self, id: ScopeId) -> Option<&mut ScopeEntry<W>> {
        let (held, entry) = self.slots.get_mut(usize::from(id.slot()))?;
        entry.as_mut().filter(|_| *held == id)
    }

    /// Its place in the order of opening. The root's is first, and that of one that has ended is last.
    pub(crate) fn serial_of(&self, id: ScopeId) -> u64 {
        self.get(id).map_or(u64::MAX, |entry| entry.serial)
    }

    pub(crate) fn is_open(&self, id: ScopeId) -> bool {
        self.get(id)
            .is_some_and(|entry| entry.stage == ScopeStage::Open)
    }

    pub(crate) fn is_ending(&self, id: ScopeId) -> bool {
        id != ScopeId::ROOT && self.get(id).is_some() && !self.is_open(id)
    }

    pub(crate) fn find(&self, path: &str, audience: &str) -> Option<ScopeId> {
        (self.by_path.get(path).copied()).filter(|&id| self.check(id, audience).is_ok())
    }

    /// The root's path is empty.
    pub(crate) fn by_path(&self, path: &str) -> Option<ScopeId> {
        (self.by_path.get(path).copied()).or(path.is_empty().then_some(ScopeId::ROOT))
    }

    /// Empty for the root, and for one that has ended.
    pub(crate) fn path_of(&self, id: ScopeId) -> Arc<str> {
        self.get(id)
            .map(|entry| entry.path.clone())
            .unwrap_or_default()
    }

    pub(crate) fn table(&self) -> ScopeTable {
        let row = |entry: &ScopeEntry<W>| {
            (
                entry.path.clone(),
                entry.audience.unwrap_or_default().to_owned(),
                entry.is_loading,
            )
        };
        ScopeTable {
            rows: Vec::from_iter((self.open_in_order()).filter_map(|id| self.get(id).map(row))),
            places: self.open_in_order().zip(1..).collect(),
        }
    }

    /// Of what `table` gives.
    pub(crate) fn digest(&self) -> postcard::Result<u64> {
        (self.open_in_order().filter_map(|id| self.get(id))).try_fold(0, |hash, entry| {
            Digest::of(hash, &(&entry.path, entry.audience, entry.is_loading))
        })
    }

    /// Without the root.
    pub(crate) fn open_in_order(&self) -> impl Iterator<Item = ScopeId> {
        self.in_order.values().copied()
    }

    /// Makes these scopes count as opened in that order, before all others, and says whether each is loading.
    pub(crate) fn arrange(&mut self, first: impl Iterator<Item = (ScopeId, bool)>) {
        let mut places = HashMap::new();
        for (place, (scope, is_loading)) in first.enumerate() {
            self.set_loading(scope, is_loading);
            places.insert(scope, place);
        }
        let mut open = Vec::from_iter(mem::take(&mut self.in_order).into_values());
        let place = |id: &ScopeId| places.get(id).copied().unwrap_or(usize::MAX);
        sort_by(&mut open, |a, b| place(a).cmp(&place(b)));
        for &id in [ScopeId::ROOT].iter().chain(&open) {
            self.get_mut(id)
                .into_iter()
                .for_each(|entry| entry.children.clear());
        }
        for id in open {
            self.enrol(id);
        }
    }

    /// Makes a scope the newest, also among its parent's children.
    fn enrol(&mut self, id: ScopeId) -> Option<()> {
        self.opened += 1;
        self.get_mut(id)?.serial = self.opened;
        let (serial, parent) = (self.opened, self.get(id)?.parent);
        self.in_order.insert(serial, id);
        self.get_mut(parent)?.children.insert(serial, id);
        Some(())
    }

    /// Whether the scope is loading, if it may still be given timers.
    #[inline]
    pub(crate) fn admits_timers(&self, id: ScopeId) -> Result<bool, Error> {
        let entry = self
            .get(id)
            .filter(|entry| entry.stage != ScopeStage::CleaningUp);
        match entry {
            Some(entry) => Ok(entry.is_loading),
            None => Err(Error::ScopeEnded),
        }
    }

    /// Forgets which requests the scopes own, since those ids are about to mean other requests.
    pub(crate) fn forget_requests(&mut self) {
        (self
            .slots
            .iter_mut()
            .filter_map(|(_, entry)| entry.as_mut()))
        .for_each(|entry| entry.requests.clear());
    }

    /// Whether code may run within the scope, as `audience`.
    pub(crate) fn check(&self, id: ScopeId, audience: &str) -> Result<(), Error> {
        match self.get(id) {
            Some(entry) if entry.audience == Some(audience) => Ok(()),
            Some(_) => Err(Error::Foreign { what: "scope" }),
            None if id.0.wrapping_sub(self.first_id) >> u16::BITS > self.opened => {
                Err(Error::Foreign { what: "scope" })
            }
            None => Err(Error::ScopeEnded),
        }
    }

    pub(crate) fn open(
        &mut self,
        config: ScopeConfig,
        here: ScopeId,
        audience: &'static str,
    ) -> Result<ScopeId, Error> {
        let (name, parent) = (config.name, config.parent.unwrap_or(here));
        let holder = self
            .get(parent)
            .filter(|entry| entry.stage == ScopeStage::Open);
        let is_loading = config.is_loading || holder.is_some_and(|holder| holder.is_loading);
        let path: Arc<str> = match &*holder.ok_or(Error::ScopeEnded)?.path {
            _ if name.is_empty() || name.contains('/') => {
                return Err(Error::InvalidScopeName { name });
            }
            "" => name.into(),
            above => format!("{above}/{name}").into(),
        };
        Error::check_room("levels of scopes", path.matches('/').count(), MAX_DEPTH)?;
        Error::check_room("scopes", self.len(), MAX_SCOPES)?;
        if self.by_path.contains_key(&path) {
            return Err(Error::name_taken(&path, "a scope"));
        }
        let id = self.reserved.remove(&path).unwrap_or_else(|| self.new_id());
        let (next, entry) = &mut self.slots[usize::from(id.slot())];
        *entry = Some(ScopeEntry {
            successor: if *next == id {
                id.next_generation()
            } else {
                *next
            },
            ..ScopeEntry::new(path.clone(), Some(audience), parent)
        });
        *next = id;
        self.set_loading(id, is_loading);
        self.by_path.insert(path, id);
        self.enrol(id);
        Ok(id)
    }

    fn new_id(&mut self) -> ScopeId {
        let slot = self.free.pop().map_or(self.slots.len(), usize::from);
        if slot == self.slots.len() {
            (self.slots).push((ScopeId(self.first_id + slot as u64), None));
        }
        self.slots[slot].0
    }

    /// Keeps the ids of scopes that have ended for their paths, where their slots are free. It gives up any earlier ones.
    pub(crate) fn reserve(&mut self, ended: impl Iterator<Item = (Arc<str>, ScopeId)>) {
        (self.free).extend(
            mem::take(&mut self.reserved)
                .into_values()
                .map(ScopeId::slot),
        );
        let is_free = |(_, id): &(_, ScopeId)| self.slots[usize::from(id.slot())].1.is_none();
        self.reserved = ended.filter(is_free).collect();
        let slots = HashSet::<_>::from_iter(self.reserved.values().map(|id| id.slot()));
        self.free.retain(|slot| !slots.contains(slot));
    }

    /// Opens a scope whose parent is open, if that can be done.
    pub(crate) fn open_path(&mut self, path: &str, audience: &'static str) -> Option<ScopeId> {
        let (above, name) = path.rsplit_once('/').unwrap_or(("", path));
        (self.open(name.into(), self.by_path(above)?, audience)).ok()
    }

    pub(crate) fn count_cleanups(&self, id: ScopeId) -> usize {
        self.get(id).map_or(0, |entry| entry.cleanups.len())
    }

    pub(crate) fn add_cleanup(
        &mut self,
        id: ScopeId,
        cleanup: ScopeCleanup<W>,
    ) -> Result<(), Error> {
        let entry = (self.get_mut(id)).filter(|entry| entry.stage != ScopeStage::CleaningUp);
        let cleanups = &mut entry.ok_or(Error::ScopeEnded)?.cleanups;
        Error::check_room("clean-ups in a scope", cleanups.len(), MAX_CLEANUPS)?;
        cleanups.push(cleanup);
        Ok(())
    }

    /// Lines a scope up to end, after its children, newest first. Returns whether it was open.
    pub(crate) fn doom(&mut self, id: ScopeId) -> bool {
        let entry = self
            .get_mut(id)
            .filter(|entry| entry.stage == ScopeStage::Open);
        let Some(entry) = entry.filter(|_| id != ScopeId::ROOT) else {
            return false;
        };
        entry.stage = ScopeStage::Doomed;
        let (path, serial) = (entry.path.clone(), entry.serial);
        self.by_path.remove(&path);
        self.in_order.remove(&serial);
        self.loading.remove(&id);
        self.doom_children(id);
        self.doomed.push_back(id);
        true
    }

    /// Lines up every scope, and lets no more open.
    pub(crate) fn doom_all(&mut self) {
        if let Some(root) = self.get_mut(ScopeId::ROOT) {
            root.stage = ScopeStage::Doomed;
        }
        self.doom_children(ScopeId::ROOT);
    }

    fn doom_children(&mut self, id: ScopeId) {
        let children = self.get_mut(id).map(|e| mem::take(&mut e.children));
        for child in children.unwrap_or_default().into_values().rev() {
            self.doom(child);
        }
    }

    pub(super) fn remove(&mut self, id: ScopeId) -> Option<ScopeEntry<W>> {
        let &ScopeEntry {
            parent,
            serial,
            successor,
            ..
        } = self.get(id)?;
        if let Some(holder) = self.get_mut(parent) {
            holder.children.remove(&serial);
        }
        let (next, entry) = &mut self.slots[usize::from(id.slot())];
        *next = successor;
        self.free.push(id.slot());
        entry.take()
    }
}
