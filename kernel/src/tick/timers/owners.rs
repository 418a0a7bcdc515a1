//! Which scope owns which timers.
//!
//! A scope holds *entries* of the store, not timers, and keeps an entry when the timer in it ends. So ending a timer
//! costs its scope nothing. Nor does starting one, unless the entry's last timer was another scope's.

mod history;

use super::{TimerId, Timers};
use crate::base::ids::ScopeId;
use crate::erased::PAGE_ENTRIES;

const PAGE_LEN: usize = PAGE_ENTRIES as usize;
const ROOT_SLOT: u16 = 0;

/// The owners of one page of the store.
#[derive(Clone)]
struct OwnerPage {
    /// The slot of a scope that holds some of the entries, and how many. If that is all, the table need not be read,
    /// which saves a large scope two cache misses for each timer.
    holder: u16,
    held: u16,
    /// None while all entries have been the root's.
    table: Option<Box<OwnerTable>>,
}

#[derive(Clone)]
struct OwnerTable {
    /// Each entry's scope, by its slot. These are read most, so they lie apart from the places.
    slots: [u16; PAGE_LEN],
    /// Each entry's place among those of its scope.
    places: [u32; PAGE_LEN],
}

impl OwnerPage {
    const OF_ROOT: Self = Self {
        holder: ROOT_SLOT,
        held: PAGE_LEN as u16,
        table: None,
    };

    #[inline(always)]
    fn table(&mut self) -> &mut OwnerTable {
        self.table.get_or_insert_with(|| {
            let (slots, places) = ([ROOT_SLOT; PAGE_LEN], [0; PAGE_LEN]);
            Box::new(OwnerTable { slots, places })
        })
    }

    #[inline]
    fn set_slot(&mut self, index: u32, slot: u16) {
        let old = std::mem::replace(&mut self.table().slots[index as usize % PAGE_LEN], slot);
        self.held += u16::from(slot == self.holder);
        self.held -= u16::from(old == self.holder);
        if self.held == 0 {
            self.holder = slot;
            self.held = self.table().slots.iter().filter(|&&it| it == slot).count() as u16;
        }
    }
}

#[derive(Clone)]
struct Holding {
    scope: ScopeId,
    entries: Vec<u32>,
}

/// An entry that no scope holds is the root's, which keeps no list.
#[derive(Default)]
pub(crate) struct Owners {
    pages: Vec<OwnerPage>,
    /// By the scope's slot.
    holdings: Vec<Holding>,
    /// There while changes are logged.
    history: Option<Box<history::OwnerHistory>>,
}

impl Owners {
    #[inline(always)]
    fn slot_of(&self, index: u32) -> u16 {
        match self.pages.get(index as usize / PAGE_LEN) {
            Some(page) if usize::from(page.held) == PAGE_LEN => page.holder,
            Some(OwnerPage {
                table: Some(table), ..
            }) => table.slots[index as usize % PAGE_LEN],
            _ => ROOT_SLOT,
        }
    }

    #[inline(always)]
    pub(super) fn scope_of(&self, index: u32) -> ScopeId {
        (self.holdings.get(usize::from(self.slot_of(index))))
            .map_or(ScopeId::ROOT, |holding| holding.scope)
    }

    /// The scope must not have ended.
    #[inline(always)]
    pub(super) fn give(&mut self, index: u32, scope: ScopeId) {
        if self.slot_of(index) != scope.slot() {
            self.hand_over(index, scope);
        }
    }

    #[inline(never)]
    fn hand_over(&mut self, index: u32, scope: ScopeId) {
        let former = self.scope_of(index);
        if let Some(history) = &mut self.history {
            history.log.push((index, former));
        }
        let (old, new) = (self.slot_of(index), scope.slot());
        if old != ROOT_SLOT {
            let place = *self.place_of(index);
            let entries = &mut self.holdings[usize::from(old)].entries;
            entries.swap_remove(place as usize);
            if let Some(&moved) = entries.get(place as usize) {
                *self.place_of(moved) = place;
            }
        }
        self.page_of(index).set_slot(index, new);
        if scope != ScopeId::ROOT {
            let holding = grown_to(&mut self.holdings, new.into(), || Holding {
                scope: ScopeId::ROOT,
                entries: Vec::new(),
            });
            let place = holding.entries.len() as u32;
            holding.scope = scope;
            holding.entries.push(index);
            *self.place_of(index) = place;
        }
    }

    #[inline(always)]
    fn page_of(&mut self, index: u32) -> &mut OwnerPage {
        grown_to(&mut self.pages, index as usize / PAGE_LEN, || {
            OwnerPage::OF_ROOT
        })
    }

    #[inline(always)]
    fn place_of(&mut self, index: u32) -> &mut u32 {
        &mut self.page_of(index).table().places[index as usize % PAGE_LEN]
    }

    fn entries_of(&self, scope: ScopeId) -> &[u32] {
        let holding = self.holdings.get(usize::from(scope.slot()));
        (holding.filter(|holding| holding.scope == scope)).map_or(&[], |holding| &holding.entries)
    }

    /// Gives the entries of a scope that ends to the root, so that its slot can be used again.
    pub(crate) fn forget(&mut self, scope: ScopeId) {
        let holding = self.holdings.get_mut(usize::from(scope.slot()));
        let entries = holding.map(|holding| std::mem::take(&mut holding.entries));
        for index in entries.unwrap_or_default() {
            if let Some(history) = &mut self.history {
                history.log.push((index, scope));
            }
            self.page_of(index).set_slot(index, ROOT_SLOT);
        }
    }

    /// Without the history.
    pub(super) fn copy(&self) -> Self {
        Self {
            pages: self.pages.clone(),
            holdings: self.holdings.clone(),
            history: None,
        }
    }

    /// How many entries `check_invariants` visits.
    pub(super) fn check_cost(&self) -> usize {
        self.pages.len() * PAGE_LEN + self.holdings.len()
    }

    /// Panics unless each scope lists just the entries that name it.
    pub(super) fn check_invariants(&self) {
        let mut held = 0;
        for (number, page) in self.pages.iter().enumerate() {
            let owners = (page.table.iter()).flat_map(|it| it.slots.iter().zip(&it.places));
            for (index, (&slot, &place)) in (number * PAGE_LEN..).zip(owners) {
                assert_eq!(
                    self.slot_of(index as u32),
                    slot,
                    "a page of timers is not all one scope's"
                );
                if slot != ROOT_SLOT {
                    let listed = self.holdings[usize::from(slot)].entries.get(place as usize);
                    assert_eq!(listed, Some(&(index as u32)), "a scope has lost a timer");
                    held += 1;
                }
            }
        }
        let listed: usize = self.holdings.iter().map(|it| it.entries.len()).sum();
        assert_eq!(listed, held, "a scope lists another's timer");
    }
}

#[inline(always)]
fn grown_to<T>(items: &mut Vec<T>, index: usize, blank: impl FnMut() -> T) -> &mut T {
    if items.len() <= index {
        std::hint::cold_path();
        items.resize_with(index + 1, blank);
    }
    &mut items[index]
}

impl Timers {
    /// A scope's timers, in no order that may matter. Some may have ended.
    pub(crate) fn all_in(&self, scope: ScopeId) -> Vec<TimerId> {
        let entries = self.owners.entries_of(scope).iter();
        let used = entries.filter_map(|&index| self.store.inspect(index)?.1);
        used.map(|(key, _)| TimerId(key)).collect()
    }
}
