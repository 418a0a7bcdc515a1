//! The loop that takes records to their listeners.
//!
//! Two things make an ordered event slow. The call to its first listener is mispredicted, and costs the more the later
//! its address is known, so each is routed while the event before is delivered. And its target is a cache miss, so a
//! fetcher runs some events ahead.
//!
//! The loop is written once and compiled for each [`Form`] of record, without all that those cannot need.
#![allow(unsafe_code)]

use seq_macro::seq;

use super::Dispatcher;
use super::targets::{FETCH_AHEAD, Fetcher};
use super::thunks::ThunkLoop;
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
const ANY: usize = Form::Addressed as usize;

type Loop<W> =
    for<'r> fn(&Dispatcher<W>, &mut Context<'_, W>, &mut Reader<'r>, &mut Fetcher<'r>, u64) -> u64;

impl<W: 'static> Dispatcher<W> {
    const LOOPS: [Loop<W>; Form::ALL.len()] =
        seq!(FORM in 0..4 { [#(Self::take_turns::<FORM>,)*] });

    /// Delivers the reader's leading events, `limit` at most, and returns how many.
    pub(crate) fn deliver_up_to(
        &mut self,
        cx: &mut Context<'_, W>,
        reader: &mut Reader<'_>,
        limit: u64,
    ) -> u64 {
        let (mut left, mut fetcher, mut is_mixed) = (limit, Fetcher::new(reader, limit), false);
        while left > 0
            && !cx.core.halted
            && let Some(record) = reader.scout().next()
        {
            let event_type = self.types.get(record.kind(), record.raw_shape());
            let way = event_type.filter(|_| !is_mixed).map(|it| (it.way, it));
            let taken = match (record.form(), way) {
                (Some(Form::Bare), Some((Way::Chained, it)))
                    if reader.starts_with_streak(MIN_STREAK) && it.listeners.only().is_some() =>
                {
                    reader.lend_run(left.min(MAX_RUN), |run| self.take_run(cx, run))
                }
                (Some(Form::Bare), Some((Way::Gathered, _))) => {
                    self.gather(&cx.core.objects, reader, left)
                }
                (Some(Form::BareRaw), Some((Way::Thunks, _))) => {
                    let thunk_loop = cx.core.subscriptions.thunk_loop.as_ref();
                    let &ThunkLoop { run, host, .. } = thunk_loop.expect("a thunk has set it");
                    run(self, cx, reader, host, left)
                }
                (Some(form), Some((Way::Chained, _))) => {
                    Self::LOOPS[form as usize](self, cx, reader, &mut fetcher, left)
                }
                (Some(_), _) => self.take_turns::<ANY>(cx, reader, &mut fetcher, left),
                (None, _) => {
                    reader.open(|envelope, event| self.deliver_held(cx, envelope, event));
                    1
                }
            };
            left -= taken;
            is_mixed = !is_mixed && taken < MIN_STREAK;
            self.attend(cx);
        }
        cx.core.counts.events += limit - left;
        limit - left
    }

    /// Delivers a burst of leading events, `limit` at most, and returns how many. It stops when the core needs attention.
    /// Unless the form is `ANY`, it also stops at an event that owns anything or needs more than its chain.
    #[inline(never)]
    fn take_turns<'r, const FORM: usize>(
        &self,
        cx: &mut Context<'_, W>,
        reader: &mut Reader<'r>,
        kept_fetcher: &mut Fetcher<'r>,
        limit: u64,
    ) -> u64 {
        let cx = &mut Context::new(cx.world, cx.core);
        // Copies, which the compiler can keep in registers.
        let (mut fetcher, mut left, fetches) =
            (*kept_fetcher, limit.min(BURST), self.types.have_targets);
        if fetches {
            fetcher.get_ahead(&cx.core.objects, reader, limit);
        }
        reader.take_prepared(
            Form::ALL[FORM],
            #[inline(always)]
            // SAFETY: the record's event has not been handed over yet, and routing only looks at it.
            |record| self.route(&mut *unsafe { record.event() }, record.scope(), FORM != ANY),
            #[inline(always)]
            |route, envelope, event| {
                if fetches {
                    fetcher.keep_pace(&cx.core.objects);
                }
                left -= 1;
                // SAFETY: the route is that of this very record.
                unsafe {
                    if FORM != ANY
                        || envelope.receiver.is_none()
                            && matches!(route, Some((it, Some(_))) if it.way != Way::Whole)
                    {
                        self.take_turn::<true>(cx, route, envelope, event);
                    } else {
                        std::hint::cold_path();
                        self.take_turn::<false>(cx, route, envelope, event);
                    }
                }
                if FORM == ANY {
                    cx.core.dispose(event);
                }
                left > 0 && !cx.core.attention
            },
        );
        let taken = limit.min(BURST) - left;
        if fetches {
            fetcher.left = fetcher.left.saturating_sub(taken);
            *kept_fetcher = fetcher;
        }
        taken
    }

    /// Delivers the run until the kernel halts, and returns how many events that was. The caller counts them.
    pub(super) fn take_run(&mut self, cx: &mut Context<'_, W>, run: &mut Run<'_>) -> u64 {
        let len = run.len();
        let is_batched = (self.types.get(run.kind(), None)).is_some_and(|it| it.is_batched);
        let targets =
            (0..if is_batched { len } else { FETCH_AHEAD }).map_while(|nth| run.shown_target(nth));
        targets.for_each(|target| cx.core.objects.fetch(target));
        while run.len() > 0 && !cx.core.halted {
            match self.types.get(run.kind(), None).map(|it| (it.way, it)) {
                Some((Way::Chained, it)) => self.call_for_run(cx, it, run),
                Some((Way::Gathered, it)) => {
                    it.batch.borrow_mut().column.extend(run);
                    self.has_batches.set(true);
                }
                _ => {
                    if let Some(mut event) = run.pop() {
                        self.deliver_held(cx, &Envelope::NONE, &mut event);
                    }
                }
            }
            self.attend(cx);
        }
        (len - run.len()) as u64
    }

    /// Delivers some of the run's events, which are of that type, and stops when the core needs attention.
    fn call_for_run(&self, cx: &mut Context<'_, W>, event_type: &EventType<W>, run: &mut Run<'_>) {
        let (len, queued) = (run.len(), cx.core.queued);
        if let Some((link, call)) = event_type.listeners.only() {
            // SAFETY: the call was made with the link, and no link is running.
            unsafe { call(link, cx.world, cx.core, run) };
            event_type.count((len - run.len()) as u64);
            self.note_raising(cx.core, queued, event_type);
            return;
        }
        while (run.len() == len || !cx.core.attention)
            && let (later_target, Some(mut event)) = (run.shown_target(FETCH_AHEAD), run.pop())
        {
            if let Some(target) = later_target {
                cx.core.objects.fetch(target);
            }
            let route = Some((event_type, event_type.listeners.chain(None)));
            // SAFETY: `take_run` has found the type by the run's kind.
            unsafe { self.take_turn::<true>(cx, route, &Envelope::NONE, &mut event) };
        }
    }

    /// Moves leading batched events to their columns, and returns how many.
    ///
    /// Their targets load meanwhile. Listeners get whole slices, so this is the only work that can hide those misses.
    #[inline(never)]
    fn gather(&mut self, objects: &Objects, reader: &mut Reader<'_>, limit: u64) -> u64 {
        self.has_batches.set(true);
        let fetches = self.types.have_targets;
        let fetch = |target| {
            if fetches {
                objects.fetch(target);
            }
        };
        let column_of = Types::gathering_column;
        Column::gather(reader, limit, fetch, &mut self.types, column_of)
    }
}
