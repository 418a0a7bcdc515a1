//! Declaring a kind of timer, and what its callbacks are told.

use std::fmt;
use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::clocks::ClockId;
use super::digests::ShelfSums;
use super::payloads::PayloadObjects;
use super::{Repeat, TimerId, TimerKind};
use crate::base::codec::Coder;
use crate::base::codec::bytes::StateError;
use crate::base::error::Error;
use crate::base::object_id::ObjectId;
use crate::base::time::Time;
use crate::erased::Key;
use crate::tick::context::Context;

pub(super) type ObjectFinder<P> = Arc<dyn PayloadObjects<P>>;
pub(super) type TimerCleanup<W, P> = Box<dyn FnMut(&mut Context<'_, W>, EndedTimer<P>) + Send>;

/// The declaration of a [`TimerKind`] whose payload is a `P`, for a world `W`. It must say whether
/// it is [`persistent`](Self::persistent) or [`transient`](Self::transient). A plain `&str` converts to a
/// persistent kind on the real clock.
///
/// ```
/// use tickwright::{ClockId, Context, EndedTimer, Kernel, ObjectId, Ticks, TimerConfig};
///
/// let mut kernel = Kernel::<Vec<String>>::builder().build()?;
/// let config = TimerConfig::new("poison")
///     .clock(ClockId::GAME)
///     .persistent()
///     .objects(|&victim: &ObjectId| [victim])
///     .cleanup(|cx: &mut Context<Vec<String>>, ended: EndedTimer<_>| {
///         cx.world.push(format!("{:?}", ended.reason));
///     });
/// let poison = kernel.add_timer_kind(config, |cx, _| cx.world.push("ouch".into()))?;
///
/// let (victim, mut log) = (kernel.create_object()?, Vec::new());
/// kernel.schedule(poison, Ticks(1), victim)?;
/// kernel.destroy_object(&log, victim);
/// kernel.step(&mut log, kernel.period());
/// assert_eq!(log, ["Skipped"]);
/// # Ok::<(), tickwright::Error>(())
/// ```
#[must_use]
pub struct TimerConfig<W, P> {
    pub(super) name: String,
    pub(super) clock: ClockId,
    pub(super) is_persistent: Option<bool>,
    pub(super) coder: Option<Coder<P>>,
    pub(super) sums: Option<ShelfSums<P>>,
    pub(super) objects: Option<ObjectFinder<P>>,
    pub(super) cleanup: Option<TimerCleanup<W, P>>,
}

impl<W, P> TimerConfig<W, P> {
    /// A kind with a name that no other of its kernel has. Saves know it by that name.
    pub fn new(name: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            clock: ClockId::REAL,
            is_persistent: None,
            coder: None,
            sums: None,
            objects: None,
            cleanup: None,
        }
    }

    /// The clock that its delays are measured on.
    pub fn clock(mut self, clock: ClockId) -> Self {
        self.clock = clock;
        self
    }

    /// Its timers are kept in saves. This implies a [`codec`](Self::codec).
    pub fn persistent(mut self) -> Self
    where
        P: Serialize + DeserializeOwned,
    {
        self.is_persistent = Some(true);
        self.codec()
    }

    /// Saves leave its timers out, so a load ends them for good. Its payloads need no serde.
    pub fn transient(mut self) -> Self {
        self.is_persistent = Some(false);
        self
    }

    /// Its payloads can be written to a journal, and count in the state's hash. A kernel that records
    /// needs this for each transient kind.
    pub fn codec(mut self) -> Self
    where
        P: Serialize + DeserializeOwned,
    {
        self.coder = Some(Coder::new("timer kind", &self.name));
        self.sums = Some(ShelfSums::with_payloads());
        self
    }

    /// The objects that a payload refers to. If one of them is gone when the timer is due, the timer
    /// ends without its expiry callback. [`ObjectId::NULL`] counts as none. The answer may change
    /// only when the expiry callback changes the payload.
    ///
    /// In a large world, the [host's records](crate::Kernel::add_record_array) of those objects are fetched
    /// before the callback runs.
    pub fn objects<I: IntoIterator<Item = ObjectId>>(
        mut self,
        objects: impl Fn(&P) -> I + Send + Sync + 'static,
    ) -> Self
    where
        P: 'static,
    {
        self.objects = Some(Arc::new(objects));
        self
    }

    /// A callback that runs exactly once for each timer, however that ends, and gets its payload.
    ///
    /// It runs as soon as the callback that ended the timer has returned; for one that is cancelled
    /// between steps, at the start of the next. A kernel that halts or is dropped calls nothing.
    pub fn cleanup(
        mut self,
        cleanup: impl FnMut(&mut Context<'_, W>, EndedTimer<P>) + Send + 'static,
    ) -> Self {
        self.cleanup = Some(Box::new(cleanup));
        self
    }

    /// Refuses a kind whose timers would be lost when the state is stored.
    pub(crate) fn check(&self, needs_codec: bool) -> Result<(), Error> {
        match &self.coder {
            _ if self.is_persistent.is_none() => Err(Error::Undeclared {
                what: format!("whether saves keep timer kind {:?}", self.name),
                remedy: "call `persistent` or `transient` on its `TimerConfig`",
            }),
            Some(coder) => coder.layout.check_at_set_up(),
            None if needs_codec => Err(Error::cannot_store(
                StateError::from("it has no codec").of("timer kind", &self.name),
            )),
            None => Ok(()),
        }
    }
}

impl<W, P: Serialize + DeserializeOwned> From<&str> for TimerConfig<W, P> {
    fn from(name: &str) -> Self {
        Self::new(name).persistent()
    }
}

impl<W, P> fmt::Debug for TimerConfig<W, P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (f.debug_struct("TimerConfig").field("name", &self.name)).finish_non_exhaustive()
    }
}

/// What a timer's expiry callback is told.
#[derive(Debug)]
#[non_exhaustive]
pub struct Expiry<'a, P> {
    /// The timer's handle. A repeating timer can be cancelled with it; a one-shot has ended.
    pub id: TimerId,
    /// The timer's kind, for scheduling another.
    pub kind: TimerKind<P>,
    /// When it was due, on its clock.
    pub due: Time,
    /// What its clock showed when this step's expiries began. After a skip that is long after `due`.
    pub now: Time,
    /// For a [coalescing](Context::schedule_coalescing) timer, the later periods that have passed too.
    pub missed: u64,
    /// Its data. A repeating timer keeps any change for its next expiry.
    pub payload: &'a mut P,
}

/// What a [batched kind's](crate::Kernel::add_batched_timer_kind) callback is told.
#[derive(Debug)]
#[non_exhaustive]
pub struct Expiries<'a, P> {
    /// The timers' kind, for scheduling more.
    pub kind: TimerKind<P>,
    /// What their clock showed when this step's expiries began.
    pub now: Time,
    /// The timers, by deadline and then by creation. There is at least one.
    pub timers: &'a mut [ExpiredTimer<P>],
}

/// One of the [`Expiries`] of a batched kind.
pub struct ExpiredTimer<P> {
    /// Its handle. A repeating timer can be cancelled with it; a one-shot has ended.
    pub id: TimerId,
    /// When it was due, on its clock.
    pub due: Time,
    /// For a [coalescing](Context::schedule_coalescing) timer, the later periods that have passed too.
    pub missed: u64,
    /// Its data. A repeating timer keeps any change for its next expiry.
    pub payload: P,
    pub(super) repeat: Repeat,
    /// Its entry, which the host cannot change as it can `id`, and whether that wants the payload back.
    pub(super) key: Key,
    pub(super) is_lent: bool,
}

impl<P: fmt::Debug> fmt::Debug for ExpiredTimer<P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ExpiredTimer")
            .field("id", &self.id)
            .field("due", &self.due)
            .field("missed", &self.missed)
            .field("payload", &self.payload)
            .finish_non_exhaustive()
    }
}

/// What a timer's [cleanup](TimerConfig::cleanup) callback is told.
#[derive(Debug)]
#[non_exhaustive]
pub struct EndedTimer<P> {
    /// The handle that it had.
    pub id: TimerId,
    /// How it ended.
    pub reason: EndReason,
    /// Its data.
    pub payload: P,
}

/// How a timer ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum EndReason {
    /// It was a one-shot, and expired.
    Fired,
    /// It came due after one of its objects was destroyed.
    Skipped,
    /// It was cancelled.
    Cancelled,
    /// Its scope ended.
    ScopeEnded,
    /// The kernel was reset, loaded a save or shut down.
    Reset,
    /// Its object has [moved](crate::Kernel::move_object) to another kernel, where the timer goes on and has its cleanup too.
    Moved,
}
