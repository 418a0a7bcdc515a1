//! The loop that takes records to their listeners.
//!
//! Two things make an ordered event slow. The call to its first listener is mispredicted, and costs the more the later
//! its address is known, so each is looked up while the event before is delivered. And its target is a cache miss, so a
//! fetcher runs some events ahead.

use super::Dispatcher;
use super::listeners::Fate;
use super::targets::{FETCH_AHEAD, Fetcher};
use super::types::{EventType, Types, Way};
use crate::erased::{Column, Form, Held, Reader, Run, Sighting};
use crate::event::envelope::{Envelope, Origin};
use crate::tick::context::Context;
use crate::tick::objects::Objects;

/// After so many events of one type, the rest are likely to be a run.
const STREAK_OF_A_RUN: u32 = 8;
/// A run is counted before it is delivered, and should still be in the cache by then.
const MAX_RUN: u64 = 512;

/// Why a loop over chains ended.
#[derive(PartialEq)]
enum Pause {
    RunAhead,
    Other,
}

impl<W: 'static> Dispatcher<W> {
    /// Delivers the reader's leading events, `limit` at most, and returns how many.
    pub(crate) fn deliver_up_to(
        &mut self,
        cx: &mut Context<'_, W>,
        reader: &mut Reader<'_>,
        limit: u64,
    ) -> u64 {
        let (mut left, mut fetcher) = (limit, Fetcher::new(reader));
        while left > 0
            && !cx.core.halted
            && let Some(record) = reader.scout().next()
        {
            let id = self.types.find_record(record);
            let mut taken = 0;
            match id.map(|id| (id, self.types.all[id].way)) {
                Some((_, Way::Thunks)) if !record.has_envelope() => {
                    taken = self.deliver_to_thunks(cx, reader, left);
                }
                Some((_, Way::Chained | Way::Thunks)) if !record.has_errand() => {
                    let pause = match record.is_bare() && !record.kind().owns_data() {
                        true => self.call_chains::<true>(cx, reader, &mut fetcher, &mut left),
                        false => self.call_chains::<false>(cx, reader, &mut fetcher, &mut left),
                    };
                    if pause == Pause::RunAhead && !self.attend(cx) {
                        taken = self.deliver_leading_runs(cx, reader, left);
                    }
                }
                Some((id, Way::Gathered)) if record.is_bare() => {
                    taken = self.gather(&cx.core.objects, reader, id, left);
                }
                _ => {
                    reader.open(|envelope, event| self.deliver_known(cx, id, envelope, event));
                    taken = 1;
                }
            }
            left -= taken;
            fetcher.fall_behind(reader, taken);
            self.attend(cx);
        }
        cx.core.counts.events += limit - left;
        limit - left
    }

    /// Delivers leading events whose listeners are a chain, and counts them off `left`, which is not zero. It stops when
    /// the core needs attention. With `PLAIN` it takes only events that have no envelope and own nothing.
    #[inline(never)]
    #[allow(unsafe_code)]
    fn call_chains<'r, const PLAIN: bool>(
        &mut self,
        cx: &mut Context<'_, W>,
        reader: &mut Reader<'r>,
        kept_fetcher: &mut Fetcher<'r>,
        kept_left: &mut u64,
    ) -> Pause {
        // Copies, which the compiler can keep in registers.
        let (mut fetcher, mut left) = (*kept_fetcher, *kept_left);
        let (cx, types) = (&mut Context::new(cx.world, cx.core), &self.types);
        let (form, fetches) = (
            if PLAIN {
                Form::Bare
            } else {
                Form::WithoutErrand
            },
            types.have_targets,
        );
        let (mut last_type, mut streak, mut pause) = (std::ptr::null(), 0, Pause::Other);
        let mut queued = cx.core.queued;
        if fetches {
            fetcher.get_ahead(&cx.core.objects, left);
        }
        reader.take_prepared(
            form,
            #[inline(always)]
            |record| {
                let (event_type, chain) = types.find_chain(form, record)?;
                let is_repeat = std::ptr::eq(last_type, event_type);
                streak = std::hint::select_unpredictable(is_repeat, streak + 1, 0);
                last_type = event_type;
                if streak == STREAK_OF_A_RUN && record.is_bare() && event_type.takes_runs() {
                    std::hint::cold_path();
                    pause = Pause::RunAhead;
                    return None;
                }
                Some((event_type, chain))
            },
            #[inline(always)]
            |(event_type, chain), record, event| {
                if fetches {
                    fetcher.keep_pace(&cx.core.objects);
                }
                // SAFETY: the chain was found for this very record.
                let call = |cx: &mut Context<'_, W>, event: &mut Held<'_>| unsafe {
                    chain.call(cx, event)
                };
                match record.has_envelope() {
                    false => event_type.finish_chain(call(cx, event), cx, event),
                    true => event_type.call_from_source(cx, record, event, call),
                }
                if !PLAIN {
                    cx.core.dispose(event);
                }
                event_type.count(1);
                if cx.core.queued != queued {
                    queued = cx.core.queued;
                    self.last_raiser = Some(event_type.id);
                }
                left -= 1;
                left > 0 && !cx.core.attention
            },
        );
        *kept_fetcher = fetcher;
        *kept_left = left;
        pause
    }

    /// Returns how many events it took.
    fn deliver_leading_runs(
        &mut self,
        cx: &mut Context<'_, W>,
        reader: &mut Reader<'_>,
        limit: u64,
    ) -> u64 {
        let mut taken = 0;
        loop {
            let mut in_run = 0;
            reader.lend_run((limit - taken).min(MAX_RUN) as usize, |run| {
                in_run = self.take_run(cx, run);
            });
            taken += in_run;
            if in_run < MAX_RUN {
                return taken;
            }
        }
    }

    /// Delivers the run until the kernel halts, and returns how many events that was. The caller counts them.
    pub(super) fn take_run(&mut self, cx: &mut Context<'_, W>, run: &mut Run<'_>) -> u64 {
        let len = run.len();
        let mut id = self.types.find(run.kind());
        let is_batched = id.is_some_and(|id| self.types.all[id].is_batched());
        let targets =
            (0..if is_batched { len } else { FETCH_AHEAD }).map_while(|nth| run.shown_target(nth));
        targets.for_each(|target| cx.core.objects.fetch(target));
        while run.len() > 0 && !cx.core.halted {
            match id.map(|id| &mut self.types.all[id]) {
                Some(event_type) if event_type.way == Way::Chained => {
                    let queued = cx.core.queued;
                    event_type.call_for_run(cx, run);
                    if cx.core.queued != queued {
                        self.last_raiser = id;
                    }
                }
                Some(event_type) if event_type.way == Way::Gathered => {
                    event_type.column.extend(run);
                    self.has_batches = true;
                }
                _ => {
                    if let Some(mut event) = run.pop() {
                        self.deliver_known(cx, id, &Envelope::NONE, &mut event);
                    }
                }
            }
            if cx.core.attention {
                self.attend(cx);
                id = self.types.find(run.kind());
            }
        }
        (len - run.len()) as u64
    }

    /// Moves leading batched events to their columns, and returns how many. The first is of the type `id`.
    ///
    /// Their targets load meanwhile. Listeners get whole slices, so this is the only work that can hide those misses.
    #[inline(never)]
    fn gather(&mut self, objects: &Objects, reader: &mut Reader<'_>, id: usize, limit: u64) -> u64 {
        self.has_batches = true;
        let fetches = self.types.have_targets;
        let fetch = |target| {
            if fetches {
                objects.fetch(target);
            }
        };
        // The second `gather` looks for a type only at its likely place, so the first takes this event by its id.
        let column = &mut self.types.all[id].column;
        let first = Column::gather(reader, 1, fetch, column, |column, _| Some(column));
        let column_of = Types::likely_gathering_column;
        first + Column::gather(reader, limit - first, fetch, &mut self.types, column_of)
    }
}

impl<W> EventType<W> {
    /// Goes on after a chain of all its links has left so many uncalled.
    #[inline(always)]
    fn finish_chain(&self, left: usize, cx: &mut Context<'_, W>, event: &mut Held<'_>) {
        if left > 0 {
            std::hint::cold_path();
            let cx = &mut Context::new(cx.world, cx.core);
            event.reborrow(|event| {
                self.count_fate(self.listeners.carry_on(cx, event, left), cx.core)
            });
        }
    }

    /// For an event with an origin or a scope. `call_chain` calls all the links.
    #[inline(always)]
    fn call_from_source(
        &self,
        cx: &mut Context<'_, W>,
        record: Sighting<'_>,
        event: &mut Held<'_>,
        call_chain: impl FnOnce(&mut Context<'_, W>, &mut Held<'_>) -> usize,
    ) {
        let scope = record.scope();
        if let Some(origin) = record.origin() {
            cx.core.origin = origin;
            cx.core.loops.hearing = Some(record.kind().key());
        }
        if scope.is_some_and(|scope| cx.core.scopes.get(scope).is_none()) {
            self.count_fate(Fate::Skipped, cx.core);
        } else if self.listeners.all_hear(scope) {
            self.finish_chain(call_chain(cx, event), cx, event);
        } else {
            let cx = &mut Context::new(cx.world, cx.core);
            event.reborrow(|event| {
                let fate = self.listeners.notify(cx, event, scope);
                self.count_fate(fate.or_skipped(cx.core, event), cx.core);
            });
        }
        cx.core.origin = Origin::Local;
        cx.core.loops.hearing = None;
    }

    /// Delivers some of the run's events, and stops when the core needs attention.
    fn call_for_run(&self, cx: &mut Context<'_, W>, run: &mut Run<'_>) {
        let (links, len) = (&self.listeners.links, run.len());
        links.call_for_run(cx, run);
        // After an interrupted loop of the only link's, this takes nothing.
        while (run.len() == len || !cx.core.attention)
            && let (later_target, Some(mut event)) = (run.shown_target(FETCH_AHEAD), run.pop())
        {
            if let Some(target) = later_target {
                cx.core.objects.fetch(target);
            }
            self.finish_chain(links.call(0, links.len(), cx, &mut event), cx, &mut event);
        }
        self.count((len - run.len()) as u64);
    }
}
