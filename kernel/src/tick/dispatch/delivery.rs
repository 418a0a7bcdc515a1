//! The loop that takes records to their listeners.
//!
//! Two things make an ordered event slow. The call to its first listener is mispredicted, and costs the more the later
//! its address is known, so each is looked up while the event before is delivered. And its target is a cache miss, so a
//! fetcher runs some events ahead.
//!
//! The loop is written once and compiled twice. The copy for bare records leaves out all that those cannot need.

use super::Dispatcher;
use super::targets::{FETCH_AHEAD, Fetcher};
use super::types::{EventType, Types, Way};
use crate::erased::{Column, Form, Reader, Run};
use crate::event::envelope::Envelope;
use crate::tick::context::Context;
use crate::tick::objects::Objects;

/// With fewer events in a row than this, a loop of their own does not pay.
const MIN_STREAK: u64 = 8;
/// After so many events, the loop looks whether a quicker one could take what follows.
const BURST: u64 = 256;
/// A run is counted before it is delivered, and should still be in the cache by then.
const MAX_RUN: u64 = 512;

impl<W: 'static> Dispatcher<W> {
    /// Delivers the reader's leading events, `limit` at most, and returns how many.
    pub(crate) fn deliver_up_to(
        &mut self,
        cx: &mut Context<'_, W>,
        reader: &mut Reader<'_>,
        limit: u64,
    ) -> u64 {
        let (mut left, mut fetcher, mut is_mixed) = (limit, Fetcher::new(reader), false);
        while left > 0
            && !cx.core.halted
            && let Some(record) = reader.scout().next()
        {
            let event_type = self
                .types
                .get(record.kind(), record.raw_shape())
                .filter(|_| !is_mixed);
            let taken = match (record.form(), event_type.map(|it| (it.way, it))) {
                (Some(Form::Bare), Some((Way::Chained, it))) => {
                    match reader.starts_with_streak(MIN_STREAK) && it.listeners.take_runs() {
                        true => self.deliver_leading_runs(cx, reader, left),
                        false => self.take_turns::<true>(cx, reader, &mut fetcher, left),
                    }
                }
                (Some(Form::Bare), Some((Way::Gathered, &EventType { id, .. }))) => {
                    self.gather(&cx.core.objects, reader, id, left)
                }
                (Some(Form::BareRaw), Some((Way::Thunks, _))) => {
                    self.deliver_to_thunks(cx, reader, left)
                }
                (Some(_), _) => self.take_turns::<false>(cx, reader, &mut fetcher, left),
                (None, _) => {
                    reader.open(|envelope, event| self.deliver_held(cx, envelope, event));
                    1
                }
            };
            left -= taken;
            is_mixed = !is_mixed && taken < MIN_STREAK;
            fetcher.catch_up(reader, taken);
            self.attend(cx);
        }
        cx.core.counts.events += limit - left;
        limit - left
    }

    /// Delivers a burst of leading events, `limit` at most, and returns how many. It stops when the core needs attention.
    /// With `BARE` it also stops at an event that has an envelope, owns anything or has no chain to call.
    #[inline(never)]
    #[allow(unsafe_code)]
    fn take_turns<'r, const BARE: bool>(
        &self,
        cx: &mut Context<'_, W>,
        reader: &mut Reader<'r>,
        kept_fetcher: &mut Fetcher<'r>,
        limit: u64,
    ) -> u64 {
        let (cx, types) = (&mut Context::new(cx.world, cx.core), &self.types);
        // Copies, which the compiler can keep in registers.
        let (mut fetcher, mut left, fetches) =
            (*kept_fetcher, limit.min(BURST), types.have_targets);
        if fetches {
            fetcher.get_ahead(&cx.core.objects, limit);
        }
        reader.take_prepared(
            (if BARE { Form::Bare } else { Form::Addressed }, !BARE),
            #[inline(always)]
            |record| {
                let event_type = types.get(record.kind(), record.raw_shape())?;
                let is_chained = match event_type.way {
                    Way::Chained => true,
                    Way::Owning | Way::Thunks => !BARE,
                    Way::Gathered | Way::ByCourse => false,
                };
                if is_chained
                    && !record.has_receiver()
                    && let Some(chain) = event_type.listeners.chain(record.scope())
                {
                    return Some((event_type, chain));
                }
                std::hint::cold_path();
                None
            },
            #[inline(always)]
            |prepared, envelope, event| {
                if fetches {
                    fetcher.keep_pace(&cx.core.objects);
                }
                left -= 1;
                let (Some((event_type, chain)), Some(address), false) =
                    (prepared, event.address(), cx.core.has_ended(envelope.scope))
                else {
                    let (cx, envelope) = (&mut Context::new(cx.world, cx.core), *envelope);
                    event.reborrow(|event| self.follow_course(cx, &envelope, event));
                    return left > 0 && !cx.core.attention;
                };
                // SAFETY: the chain is that of this very record's type, and the event is held.
                let (hearing, queued) = (unsafe { chain.with(address) }, cx.core.queued);
                let fate =
                    cx.hear_from(envelope.origin, event.kind(), |cx| hearing.call_unwary(cx));
                fate.count(&event_type.name, cx.core);
                event_type.count(1);
                if cx.core.queued != queued {
                    std::hint::cold_path();
                    self.last_raiser.set(Some(event_type.id));
                }
                if !BARE {
                    cx.core.dispose(event);
                }
                left > 0 && !cx.core.attention
            },
        );
        let taken = limit.min(BURST) - left;
        *kept_fetcher = fetcher.credited_with(if fetches { taken } else { 0 });
        taken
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
                        self.last_raiser.set(id);
                    }
                }
                Some(event_type) if event_type.way == Way::Gathered => {
                    event_type.column.get_mut().extend(run);
                    self.has_batches.set(true);
                }
                _ => {
                    if let Some(mut event) = run.pop() {
                        self.deliver_held(cx, &Envelope::NONE, &mut event);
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
        self.has_batches.set(true);
        let fetches = self.types.have_targets;
        let fetch = |target| {
            if fetches {
                objects.fetch(target);
            }
        };
        // The second `gather` looks for a type only at its likely place, so the first takes this event by its id.
        let column = self.types.all[id].column.get_mut();
        let first = Column::gather(reader, 1, fetch, column, |column, _| Some(column));
        let column_of = Types::likely_gathering_column;
        first + Column::gather(reader, limit - first, fetch, &mut self.types, column_of)
    }
}

impl<W: 'static> EventType<W> {
    /// Delivers some of the run's events, and stops when the core needs attention.
    fn call_for_run(&self, cx: &mut Context<'_, W>, run: &mut Run<'_>) {
        let len = run.len();
        self.listeners.call_for_run(cx, run);
        // After an interrupted loop of the only link's, this takes nothing.
        while (run.len() == len || !cx.core.attention)
            && let (later_target, Some(mut event)) = (run.shown_target(FETCH_AHEAD), run.pop())
        {
            if let Some(target) = later_target {
                cx.core.objects.fetch(target);
            }
            let fate = self.listeners.notify(cx, &mut event, None);
            fate.count(&self.name, cx.core);
        }
        self.count((len - run.len()) as u64);
    }
}
