//! Which cached rows have an instance: the most recently used, overall and in each budgeted category.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::base::ids::TagId;

/// What happened to a cached row's instance.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum CacheChange {
    /// It was made.
    Added,
    /// It had to make room.
    Evicted,
    /// The host removed it, or its row changed.
    Removed,
}

/// How the cache of handlers is doing. Singletons are no part of it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct CacheStats {
    /// The most instances that it holds.
    pub capacity: usize,
    /// The executions that found theirs.
    pub hits: u64,
    /// Those that did not.
    pub misses: u64,
    /// The instances that had to make room.
    pub evictions: u64,
    /// Each instance's row with its hits, the most recently used first.
    pub entries: Vec<(Arc<str>, u64)>,
}

impl CacheStats {
    /// The instances that it holds.
    pub fn size(&self) -> usize {
        self.entries.len()
    }

    /// The share of hits, from 0 to 1.
    pub fn hit_rate(&self) -> f64 {
        self.hits as f64 / (self.hits + self.misses).max(1) as f64
    }
}

#[derive(Clone, Copy, Default)]
struct CacheLink {
    newer: u32,
    older: u32,
}

/// Circular lists of tags. The first links are the lists' own heads, so that no change needs a branch.
#[derive(Default)]
struct Rings {
    links: Vec<CacheLink>,
    /// By ring, how many more it may take.
    room: Vec<usize>,
}

impl Rings {
    fn new(room: Vec<usize>) -> Self {
        let heads = (0..room.len() as u32).map(|head| CacheLink {
            newer: head,
            older: head,
        });
        Self {
            links: heads.collect(),
            room,
        }
    }

    #[inline(always)]
    fn add(&mut self, ring: usize, tag: TagId) {
        let (place, older) = (tag.0 + self.room.len() as u32, self.links[ring].older);
        self.links[place as usize] = CacheLink {
            newer: ring as u32,
            older,
        };
        self.links[older as usize].newer = place;
        self.links[ring].older = place;
        self.room[ring] -= 1;
    }

    #[inline(always)]
    fn remove(&mut self, ring: usize, tag: TagId) {
        let CacheLink { newer, older } = self.links[tag.index() + self.room.len()];
        self.links[newer as usize].older = older;
        self.links[older as usize].newer = newer;
        self.room[ring] += 1;
    }

    #[inline(always)]
    fn oldest_first(&self, ring: usize) -> impl Iterator<Item = TagId> {
        let places = std::iter::successors(Some(ring as u32), |&place| {
            Some(self.links.get(place as usize)?.newer)
        });
        places
            .skip(1)
            .map_while(|place| place.checked_sub(self.room.len() as u32).map(TagId::at))
    }
}

#[derive(Clone, Copy, Default)]
struct CachedTag {
    hits: u64,
    is_cached: bool,
    /// Its category's place among the budgets.
    budget: Option<u16>,
}

pub(super) enum CacheUse {
    Hit,
    /// With the one that had to go for it.
    Added(Option<TagId>),
    /// There is no room for any.
    Passed,
}

#[derive(Default)]
pub(super) struct Cache {
    members: Vec<CachedTag>,
    all: Rings,
    budgets: Rings,
    pub(super) hits: u64,
    pub(super) misses: u64,
    pub(super) evictions: u64,
}

impl Cache {
    /// Empties it, and gives it new limits.
    pub(super) fn restart(&mut self, capacity: usize, budgets: Vec<usize>, tags: usize) {
        self.all = Rings::new(vec![capacity]);
        self.budgets = Rings::new(budgets);
        self.members
            .iter_mut()
            .for_each(|member| member.is_cached = false);
        self.grow(tags);
    }

    pub(super) fn grow(&mut self, tags: usize) {
        self.members.resize(tags, CachedTag::default());
        for rings in [&mut self.all, &mut self.budgets] {
            rings
                .links
                .resize(rings.room.len() + tags, CacheLink::default());
        }
    }

    /// The tag must not be cached.
    pub(super) fn set_budget(&mut self, tag: TagId, budget: Option<u16>) {
        self.members[tag.index()].budget = budget;
    }

    #[inline(always)]
    pub(super) fn contains(&self, tag: TagId) -> bool {
        self.members
            .get(tag.index())
            .is_some_and(|member| member.is_cached)
    }

    #[inline(always)]
    pub(super) fn touch(&mut self, tag: TagId) -> CacheUse {
        let member = &mut self.members[tag.index()];
        if !member.is_cached {
            member.hits = 0;
            self.misses += 1;
            return self.admit(tag);
        }
        member.hits += 1;
        self.hits += 1;
        self.remove(tag);
        self.add(tag);
        CacheUse::Hit
    }

    /// A category that is at its budget makes room among its own.
    #[inline(always)]
    pub(super) fn admit(&mut self, tag: TagId) -> CacheUse {
        let budget = self.members[tag.index()].budget.map(usize::from);
        let victim = match budget.filter(|&ring| self.budgets.room[ring] == 0) {
            Some(ring) => self.budgets.oldest_first(ring).next(),
            None if self.all.room[0] == 0 => self.all.oldest_first(0).next(),
            None => {
                self.add(tag);
                return CacheUse::Added(None);
            }
        };
        let Some(victim) = victim else {
            return CacheUse::Passed;
        };
        self.evictions += 1;
        self.remove(victim);
        self.add(tag);
        CacheUse::Added(Some(victim))
    }

    /// The tag must be cached.
    #[inline(always)]
    pub(super) fn remove(&mut self, tag: TagId) {
        let member = &mut self.members[tag.index()];
        member.is_cached = false;
        self.all.remove(0, tag);
        if let Some(ring) = member.budget {
            self.budgets.remove(ring.into(), tag);
        }
    }

    pub(super) fn oldest_first(&self) -> Vec<TagId> {
        self.tags().collect()
    }

    /// From the oldest on.
    pub(super) fn tags(&self) -> impl Iterator<Item = TagId> {
        (self.all.oldest_first(0)).take_while(|&tag| self.contains(tag))
    }

    pub(super) fn hits_of(&self, tag: TagId) -> u64 {
        self.members[tag.index()].hits
    }

    pub(super) fn reset_counts(&mut self) {
        self.hits = 0;
        self.misses = 0;
        self.evictions = 0;
        self.members.iter_mut().for_each(|member| member.hits = 0);
    }

    #[inline(always)]
    fn add(&mut self, tag: TagId) {
        let member = &mut self.members[tag.index()];
        member.is_cached = true;
        self.all.add(0, tag);
        if let Some(ring) = member.budget {
            self.budgets.add(ring.into(), tag);
        }
    }
}
