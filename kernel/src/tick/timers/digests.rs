//! What a kind's timers add to the running hash.

use serde::Serialize;

use super::history::PathOf;
use super::owners::Owners;
use super::payloads::{ONE_SHOT, Once, Period, REPEATING, SCOPED, SHELVES_PER_KIND, TimerData};
use super::table::Repeat;
use super::timing::{Store, TimerHeader};
use crate::base::codec::Digest;
use crate::base::ids::ScopeId;
use crate::base::name_key::name_key;
use crate::erased::{EntryView, ShelfView};

type Shelf<'a, R, P> = ShelfView<'a, TimerHeader, TimerData<R, P>>;
type SumOf<R, P> = fn(&Summing<'_>, Shelf<'_, R, P>, u32) -> postcard::Result<u64>;

/// The loops over a kind's shelves. They are made where a payload is known to have serde, so that its digest is part of them.
pub(super) struct ShelfSums<P> {
    once: SumOf<Once, P>,
    repeating: SumOf<Repeat, P>,
}

impl<P> ShelfSums<P> {
    pub(super) fn with_payloads() -> Self
    where
        P: Serialize,
    {
        Self {
            once: |summing, shelf, form| summing.shelf(shelf, form, Digest::with),
            repeating: |summing, shelf, form| summing.shelf(shelf, form, Digest::with),
        }
    }

    pub(super) fn without_payloads() -> Self {
        Self {
            once: |summing, shelf, form| summing.shelf(shelf, form, |it, _| Ok(it.finish())),
            repeating: |summing, shelf, form| summing.shelf(shelf, form, |it, _| Ok(it.finish())),
        }
    }

    /// Runs the host's code.
    pub(super) fn sum(&self, summing: &Summing<'_>) -> postcard::Result<u64>
    where
        P: 'static,
    {
        let (store, first) = (summing.store, summing.kind * SHELVES_PER_KIND);
        let once = (self.once)(summing, store.view(first + ONE_SHOT), ONE_SHOT)?;
        [REPEATING, SCOPED].into_iter().try_fold(once, |sum, form| {
            Ok(sum.wrapping_add((self.repeating)(summing, store.view(first + form), form)?))
        })
    }
}

pub(super) struct Summing<'a> {
    pub(super) store: &'a Store,
    pub(super) owners: &'a Owners,
    pub(super) scope_keys: &'a [(ScopeId, u64)],
    pub(super) path_of: PathOf<'a>,
    pub(super) kind: u32,
    pub(super) kind_key: u64,
    /// Otherwise it is only what this pass has changed.
    pub(super) is_afresh: bool,
}

impl Summing<'_> {
    fn shelf<R: Period, P>(
        &self,
        shelf: Shelf<'_, R, P>,
        form: u32,
        finish: impl Fn(Digest, &P) -> postcard::Result<u64>,
    ) -> postcard::Result<u64> {
        let mut sum = 0_u64;
        if self.is_afresh {
            for timer in shelf.entries() {
                let digest = self.up_to_payload(&timer, form, false);
                sum = sum.wrapping_add(finish(digest, &timer.value.payload)?);
            }
            return Ok(sum);
        }
        shelf.each_change(
            #[inline(always)]
            |timer, is_former| {
                let digest = finish(
                    self.up_to_payload(&timer, form, is_former),
                    &timer.value.payload,
                )?;
                sum = if is_former {
                    sum.wrapping_sub(digest)
                } else {
                    sum.wrapping_add(digest)
                };
                Ok(())
            },
        )?;
        Ok(sum)
    }

    #[inline(always)]
    fn up_to_payload<R: Period, P>(
        &self,
        timer: &EntryView<'_, TimerHeader, TimerData<R, P>>,
        form: u32,
        is_former: bool,
    ) -> Digest {
        let mut digest = Digest::after(self.kind_key);
        digest.add(bytemuck::cast(timer.key));
        digest.add(timer.meta.deadline);
        if R::MAY_REPEAT {
            digest.add(Repeat::bits(timer.value.repeat.get()));
        }
        if R::MAY_REPEAT && form == SCOPED {
            digest.add(self.scope_key(timer.key.index(), is_former));
        }
        // The spot's generation decides the entry's next key. It shares a word with bits that seldom change.
        digest.add(timer.meta.order_and_stage() ^ u64::from(timer.generation).rotate_right(32));
        digest
    }

    fn scope_key(&self, index: u32, is_former: bool) -> u64 {
        let former = is_former
            .then(|| self.owners.former_scope_of(index))
            .flatten();
        let scope = former.unwrap_or_else(|| self.owners.scope_of(index));
        match self.scope_keys.get(usize::from(scope.slot())) {
            Some(&(known, key)) if known == scope => key,
            _ => name_key(&(self.path_of)(scope)),
        }
    }
}
