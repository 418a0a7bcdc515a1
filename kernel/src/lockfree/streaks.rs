//! A ring whose events lose their headers while they are all of one type. It is wait-free, as the ring is.
//!
//! Handing events to another core costs what their bytes do, and a header is a third of a small event's. So once one type
//! has come often enough in a row, the producer begins a *streak* of it, which lasts until anything else is pushed. A
//! second ring carries the *bounds*: the positions at which streaks begin and end.
//!
//! ```text
//! events  | header A | header A | A | A | A | A | header B | header A |
//! bounds                        ^ A             ^ records
//! ```
//!
//! A bound is pushed before the events behind it, and the consumer looks at the events first. So it knows of every bound
//! among the events that it sees.

use std::ptr;

use super::ring::{Consumer, Producer, Remote, ring};
use crate::base::error::Refusal;
use crate::base::shim::{CHECKS_INVARIANTS, REPEATS_BEFORE_STREAK};
use crate::erased::{Alike, Bound, Kind, One, Reader, Records, Run};

/// How many bounds can wait. Beyond that, events keep their headers.
const MAX_BOUNDS: usize = 64;

pub(crate) fn streaking_ring(capacity_words: usize) -> (StreakProducer, StreakConsumer) {
    let bounds_words = MAX_BOUNDS * Kind::of::<Bound>().record_words();
    let (events, bounds) = (ring(capacity_words), ring(bounds_words.min(capacity_words)));
    let producer = StreakProducer {
        events: events.0,
        streak: None,
        last: Kind::RAW,
        repeats: 0,
        bounds: bounds.0,
    };
    let consumer = StreakConsumer {
        events: events.1,
        bounds: bounds.1,
        streak: None,
    };
    (producer, consumer)
}

/// The writing end.
pub(crate) struct StreakProducer {
    events: Producer,
    /// While this is set, `bounds` has room for the streak's end.
    streak: Option<&'static Kind>,
    /// The type that might begin a streak, and how often it has come again. The count wraps, and so tries anew.
    last: &'static Kind,
    repeats: u8,
    bounds: Producer,
}

impl StreakProducer {
    /// The ring, for pushing records. This ends any streak.
    #[inline(always)]
    pub(crate) fn for_records(&mut self) -> &mut Producer {
        self.last = Kind::RAW;
        self.end_any_streak()
    }

    /// Pushes one event as it is.
    #[inline(always)]
    pub(crate) fn push_one<R: Records + Alike>(&mut self, one: &mut R) -> Result<(), Refusal> {
        let Some(kind) = R::KIND else {
            return self.for_records().push(one);
        };
        if self.is_in_streak(kind) {
            // SAFETY: a bound has announced this kind, and the event is disowned once it is pushed.
            self.events.push(&mut unsafe { one.headless() })?;
            one.disown();
            return Ok(());
        }
        self.end_any_streak().push(one)?;
        let is_repeat = ptr::eq(self.last, kind);
        self.repeats = std::hint::select_unpredictable(is_repeat, self.repeats.wrapping_add(1), 0);
        self.last = kind;
        if self.repeats == REPEATS_BEFORE_STREAK {
            self.begin_streak(kind);
        }
        Ok(())
    }

    /// Pushes copies of the events as part of a streak. Returns `None` if they must go as records.
    #[inline]
    pub(crate) fn push_copies<E: Copy>(&mut self, events: &[E]) -> Option<Result<(), Refusal>>
    where
        [E]: Alike,
    {
        let kind = <[E]>::KIND?;
        // What is too large as records is always refused, not just while there is no room for bounds.
        if events.len() > self.events.capacity_words() / kind.record_words() {
            return None;
        }
        if !self.is_in_streak(kind) && events.len() >= REPEATS_BEFORE_STREAK.into() {
            self.for_records();
            self.begin_streak(kind);
        }
        // SAFETY: a bound has announced this kind, and the events are `Copy`.
        (self.is_in_streak(kind)).then(|| self.events.push(&mut unsafe { events.headless() }))
    }

    #[inline(always)]
    fn is_in_streak(&self, kind: &Kind) -> bool {
        self.streak.is_some_and(|streak| ptr::eq(streak, kind))
    }

    #[inline(always)]
    fn end_any_streak(&mut self) -> &mut Producer {
        if self.streak.is_some() {
            self.push_bound(None);
        }
        &mut self.events
    }

    /// Does nothing unless there is room for its end too.
    #[cold]
    #[inline(never)]
    fn begin_streak(&mut self, kind: &'static Kind) {
        if self.bounds.room_words() >= 2 * Kind::of::<Bound>().record_words() {
            self.push_bound(Some(kind));
        }
    }

    #[cold]
    #[inline(never)]
    fn push_bound(&mut self, kind: Option<&'static Kind>) {
        let position = self.events.tail();
        // There is room, so it is refused only once the consumer has read its last.
        let _ = self.bounds.push(&mut One::new(Bound { position, kind }));
        self.streak = kind;
    }
}

/// Some of what a ring holds.
pub(crate) enum Portion<'r, 'a> {
    Records(&'r mut Reader<'a>),
    Run(&'r mut Run<'a>),
}

/// The reading end. Dropping it closes the ring and drops what is queued.
pub(crate) struct StreakConsumer {
    /// It holds more than records, so it is never asked for a plain `refresh` or `reader`.
    events: Consumer,
    bounds: Consumer,
    /// What lies at the head of `events`, by the last bound that was passed.
    streak: Option<&'static Kind>,
}

impl StreakConsumer {
    pub(crate) fn remote(&self) -> Remote {
        self.events.remote()
    }

    pub(crate) fn is_finished(&self) -> bool {
        self.events.is_finished()
    }

    #[inline]
    pub(crate) fn has_news(&self) -> bool {
        self.events.has_news()
    }

    /// Lends what has been pushed so far to `deliver`, in order. If that leaves anything, nothing more is taken.
    #[inline]
    pub(crate) fn drain(&mut self, deliver: &mut impl FnMut(Portion<'_, '_>)) {
        // SAFETY: only `read` reads them, and it goes by the bounds.
        unsafe { self.events.refresh_unchecked() };
        if self.events.head() != self.events.end() {
            self.read(deliver);
            self.bounds.release();
            self.events.release();
        }
    }

    fn read(&mut self, deliver: &mut dyn FnMut(Portion<'_, '_>)) {
        self.bounds.refresh();
        loop {
            let (head, mut end) = (self.events.head(), self.events.end());
            match self.bounds.reader().peek_copy::<Bound>() {
                Some(bound) if bound.position == head => {
                    self.streak = bound.kind;
                    self.bounds.reader().discard();
                    continue;
                }
                Some(bound) => end = end.min(bound.position),
                None => {}
            }
            // SAFETY: the events up to `end` have been taken in, and no bound lies among them.
            if head == end || !unsafe { self.lend_up_to(end, deliver) } {
                return;
            }
        }
    }

    /// Lends a portion that starts at the head. Returns whether all of it was taken.
    ///
    /// # Safety
    /// `end` was a tail that has been taken in, and `streak` says what lies before it.
    unsafe fn lend_up_to(&mut self, end: u64, deliver: &mut dyn FnMut(Portion<'_, '_>)) -> bool {
        let head = self.events.head();
        if let Some(kind) = self.streak {
            // SAFETY: a streak of that kind lies there.
            return unsafe {
                (self.events).lend_headless(kind, end, |run| deliver(Portion::Run(run)))
            };
        }
        // SAFETY: whole records lie there.
        unsafe {
            if CHECKS_INVARIANTS {
                self.events.check_records(head, end);
            }
            deliver(Portion::Records(
                &mut self.events.reader_of((end - head) as usize),
            ));
        }
        self.events.head() == end
    }
}

impl Drop for StreakConsumer {
    fn drop(&mut self) {
        /// The ring's own drop would take a streak for records, so it must find nothing, even after a panic.
        struct ForgetTheRest<'a>(&'a mut StreakConsumer);

        impl Drop for ForgetTheRest<'_> {
            fn drop(&mut self) {
                self.0.events.forget_all();
            }
        }

        let this = ForgetTheRest(self);
        this.0.events.close_and_refresh();
        this.0.read(&mut |portion| match portion {
            Portion::Records(reader) => reader.discard_all(),
            Portion::Run(run) => while run.pop().is_some() {},
        });
    }
}
