//! Many kernels on a few threads.

use std::collections::VecDeque;
use std::fmt;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex, MutexGuard};

use super::agenda::Agenda;
use super::{PaceReport, Turn};
use crate::base::error::Error;
use crate::base::fault::contain;
use crate::base::time::Rate;
use crate::services::threads::workers::Threads;

const MAX_THREADS: u64 = 1024;

/// Steps many independent matches on a fixed set of threads. A match is any `T`, such as a kernel with its world.
///
/// Their deadlines are staggered over the period, and each is kept as by a [`Pacer`](crate::Pacer). Whichever thread
/// is free takes the earliest, under a lock that is held between steps and never in one.
///
/// - A match that **panics** ends, alone.
/// - One that **hangs** holds one thread.
/// - Those that have **overrun** four periods in a row leave one thread to the others, until a step is short again.
///   So that none starves, a step of theirs that is a second overdue takes that thread too.
///
/// Nothing can interrupt a step, so the last two need two threads or more. Dropping it **blocks** until the steps
/// under way are done, and drops the matches.
///
/// ```
/// use std::ops::ControlFlow;
/// use std::time::Duration;
/// use tickwright::{Kernel, Scheduler, Tick};
///
/// let scheduler = Scheduler::new(2, |(kernel, world): &mut (Kernel<()>, ()), _| {
///     match kernel.step(world, kernel.period()).tick {
///         Tick(5) => ControlFlow::Break(()),
///         _ => ControlFlow::Continue(()),
///     }
/// })?;
/// for seed in 0..20 {
///     scheduler.add(128, (Kernel::builder().tick_rate(128).seed(seed).build()?, ()))?;
/// }
/// while let Some(ended) = scheduler.next_ended(Duration::MAX) {
///     assert_eq!((ended.paced.steps, ended.panic), (5, None));
/// }
/// # Ok::<(), tickwright::Error>(())
/// ```
pub struct Scheduler<T> {
    shared: Arc<SchedulerShared<T>>,
    /// Joined when dropped.
    threads: Threads,
}

/// A match that its [`Scheduler`] has let go of.
#[derive(Debug)]
#[non_exhaustive]
pub struct EndedMatch<T> {
    /// What was added. After a panic it may be in the middle of a change, so do not save it.
    pub state: T,
    /// How it kept time.
    pub paced: PaceReport,
    /// The message, if a panic ended it.
    pub panic: Option<String>,
}

struct SchedulerShared<T> {
    origin: Instant,
    state: Mutex<SchedulerState<T>>,
    replanned: Condvar,
    has_ended: Condvar,
}

struct SchedulerState<T> {
    agenda: Agenda<T>,
    /// When each sleeping thread wakes. Each picks another deadline, so a step wakes one thread.
    alarms: Vec<Duration>,
    ended: VecDeque<EndedMatch<T>>,
    is_closed: bool,
}

impl<T: Send + 'static> Scheduler<T> {
    /// Starts 1 to 1,024 threads, which call `step` for each match when it is due, until that breaks.
    ///
    /// # Errors
    /// [`Error::OutOfRange`] or [`Error::Spawn`].
    pub fn new(
        threads: usize,
        step: impl Fn(&mut T, Turn) -> ControlFlow<()> + Send + Sync + 'static,
    ) -> Result<Self, Error> {
        Error::check("threads", threads, 1, MAX_THREADS)?;
        let state = SchedulerState {
            agenda: Agenda::new(threads),
            alarms: Vec::new(),
            ended: VecDeque::new(),
            is_closed: false,
        };
        let shared = SchedulerShared {
            origin: Instant::now(),
            state: Mutex::new(state),
            replanned: Condvar::new(),
            has_ended: Condvar::new(),
        };
        let (mut scheduler, step) = (
            Self {
                shared: Arc::new(shared),
                threads: Threads::default(),
            },
            Arc::new(step),
        );
        for number in 0..threads {
            let (shared, step) = (scheduler.shared.clone(), step.clone());
            (scheduler.threads).spawn(&format!("tick-{number}"), move || shared.work(&*step))?;
        }
        Ok(scheduler)
    }

    /// Adds a match with 1 to 1,000,000 steps a second. Its first is due within two periods.
    ///
    /// # Errors
    /// [`Error::OutOfRange`].
    pub fn add(&self, tick_rate_hz: u32, state: T) -> Result<(), Error> {
        self.shared.add(state, Some(Rate::checked(tick_rate_hz)?));
        Ok(())
    }

    /// Adds a match that is due again as soon as it has been stepped.
    pub fn add_unpaced(&self, state: T) {
        self.shared.add(state, None);
    }

    /// How many matches have been added, and not yet returned by [`next_ended`](Self::next_ended).
    pub fn len(&self) -> usize {
        let state = self.shared.state.lock();
        state.agenda.len() + state.ended.len()
    }

    /// Whether that is none.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// **Blocks** until a match has ended, and returns it. `None` after `timeout`, or at once if there are none.
    pub fn next_ended(&self, timeout: Duration) -> Option<EndedMatch<T>> {
        let mut state = self.shared.state.lock();
        let is_waiting =
            |state: &mut SchedulerState<T>| state.ended.is_empty() && state.agenda.len() > 0;
        self.shared
            .has_ended
            .wait_while_for(&mut state, is_waiting, timeout);
        state.ended.pop_front()
    }
}

impl<T> SchedulerShared<T> {
    fn add(&self, state: T, rate: Option<Rate>) {
        self.state
            .lock()
            .agenda
            .add(state, rate, self.origin.elapsed());
        self.replanned.notify_all();
    }

    fn work(&self, step: &impl Fn(&mut T, Turn) -> ControlFlow<()>) {
        let mut state = self.state.lock();
        while !state.is_closed {
            let start = self.origin.elapsed();
            let due = state.agenda.take_due(start);
            let next = state
                .agenda
                .next_start(start, |start| state.alarms.contains(&start));
            let Some(mut entry) = due else {
                self.sleep(&mut state, next);
                continue;
            };
            if state.alarms.iter().any(|&alarm| alarm > next) {
                self.replanned.notify_all();
            }
            let turn = entry.begin_step(start);
            match MutexGuard::unlocked(&mut state, || contain(|| step(&mut entry.state, turn))) {
                Ok(ControlFlow::Continue(())) => {
                    let now = self.origin.elapsed();
                    state.agenda.give_back(entry, now - start, now);
                }
                outcome => {
                    state.agenda.retire(&entry);
                    state.ended.push_back(EndedMatch {
                        state: entry.state,
                        paced: entry.paced,
                        panic: outcome.err(),
                    });
                    self.has_ended.notify_all();
                }
            }
        }
    }

    fn sleep(&self, state: &mut MutexGuard<'_, SchedulerState<T>>, alarm: Duration) {
        state.alarms.push(alarm);
        match self.origin.checked_add(alarm) {
            Some(instant) => _ = self.replanned.wait_until(state, instant),
            None => self.replanned.wait(state),
        }
        let own = state.alarms.iter().position(|&other| other == alarm);
        state
            .alarms
            .swap_remove(own.expect("each thread removes only what it added"));
    }
}

impl<T> Drop for Scheduler<T> {
    fn drop(&mut self) {
        self.shared.state.lock().is_closed = true;
        self.shared.replanned.notify_all();
    }
}

impl<T> fmt::Debug for Scheduler<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Scheduler").finish_non_exhaustive()
    }
}
