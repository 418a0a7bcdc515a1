//! The server's side of the way to a kernel. No step takes any of its locks.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tickwright::events::CommandEntered;
use tickwright::{CommandReply, Fault, Lane, Stats, StatsReader};

use crate::history::History;
use crate::probe::{Feed, Snapshot};

/// A snapshot is fresh for this long, or for so many times what it cost.
const FRESH_FOR: Duration = Duration::from_millis(200);
const FRESH_FOR_COSTS: u32 = 100;
/// After this the last snapshot is served, whose age shows that the tick is stuck.
const SNAPSHOT_PATIENCE: Duration = Duration::from_millis(500);
const COMMAND_PATIENCE: Duration = Duration::from_secs(5);
const TIMING_LEASE: Duration = Duration::from_secs(5);
const POLL_PERIOD: Duration = Duration::from_millis(2);
const MAX_MESSAGES_KEPT: usize = 64;

pub(crate) struct Link {
    inbox: Mutex<Inbox>,
    stats: StatsReader,
    /// Held until the command is answered, so that one is in flight.
    commands: Option<Mutex<Lane>>,
    budget: Duration,
    attached: Instant,
}

struct Inbox {
    feed: Feed,
    history: History,
    snapshot: Option<Arc<Snapshot>>,
    /// A snapshot that was taken before this is stale.
    changed: Option<Instant>,
    faults: VecDeque<Fault>,
    replies: VecDeque<CommandReply>,
    timing_until: Option<Instant>,
}

/// All that is known of the kernel.
pub(crate) struct Picture {
    pub(crate) stats: Stats,
    /// `None` until a step has been asked for one.
    pub(crate) snapshot: Option<Arc<Snapshot>>,
    pub(crate) history: History,
    pub(crate) faults: Vec<Fault>,
    pub(crate) steps_lost: u64,
    pub(crate) is_halted: bool,
    pub(crate) is_gone: bool,
    pub(crate) has_control: bool,
    pub(crate) budget: Duration,
    pub(crate) attached: Instant,
}

pub(crate) enum Unanswered {
    /// The kernel has halted or is gone, or its lane is full of commands that wait.
    Refused,
    Waiting,
}

impl Link {
    pub(crate) fn new(
        feed: Feed,
        stats: StatsReader,
        commands: Option<Lane>,
        budget: Duration,
    ) -> Self {
        let (history, snapshot, changed, faults, replies, timing_until) = Default::default();
        Self {
            inbox: Mutex::new(Inbox {
                feed,
                history,
                snapshot,
                changed,
                faults,
                replies,
                timing_until,
            }),
            stats,
            commands: commands.map(Mutex::new),
            budget,
            attached: Instant::now(),
        }
    }

    /// Empties the rings.
    pub(crate) fn collect(&self) {
        self.inbox.lock().collect(self.budget);
    }

    pub(crate) fn keep_timing(&self) {
        let mut inbox = self.inbox.lock();
        inbox.timing_until = Some(Instant::now() + TIMING_LEASE);
        inbox.collect(self.budget);
    }

    pub(crate) fn picture(&self) -> Picture {
        let asked = Instant::now();
        self.wait(SNAPSHOT_PATIENCE, |inbox| {
            let is_fresh = inbox.snapshot.as_ref().is_some_and(|snapshot| {
                let fresh_until = snapshot.taken + FRESH_FOR.max(snapshot.cost * FRESH_FOR_COSTS);
                asked < fresh_until && Some(snapshot.taken) >= inbox.changed
            });
            inbox.feed.signals.wants_snapshot.store(!is_fresh, Relaxed);
            is_fresh.then_some(())
        });
        let (stats, inbox) = (self.stats.read(), self.inbox.lock());
        Picture {
            stats,
            snapshot: inbox.snapshot.clone(),
            history: inbox.history.clone(),
            faults: inbox.faults.iter().cloned().collect(),
            steps_lost: inbox.feed.signals.steps_lost.load(Relaxed),
            is_halted: inbox.feed.signals.is_halted.load(Relaxed),
            is_gone: inbox.feed.steps.is_abandoned(),
            has_control: self.commands.is_some(),
            budget: self.budget,
            attached: self.attached,
        }
    }

    pub(crate) fn run_command(&self, line: &str) -> Result<Result<String, String>, Unanswered> {
        let lane = self
            .commands
            .as_ref()
            .and_then(|lane| lane.try_lock_for(COMMAND_PATIENCE));
        let mut lane = lane.ok_or(Unanswered::Refused)?;
        self.collect();
        self.inbox.lock().replies.clear();
        lane.push(CommandEntered::new(line))
            .map_err(|_| Unanswered::Refused)?;
        // The host's own consoles get replies too. A reply quotes its line, and cuts a long one short.
        let is_ours = |reply: &CommandReply| {
            reply.line == line
                || reply
                    .line
                    .strip_suffix('…')
                    .is_some_and(|start| line.starts_with(start))
        };
        let reply = self.wait(COMMAND_PATIENCE, |inbox| {
            let reply = inbox.replies.drain(..).find(is_ours)?;
            inbox.changed = Some(Instant::now());
            Some(reply.outcome)
        });
        reply.ok_or(Unanswered::Waiting)
    }

    fn wait<T>(
        &self,
        patience: Duration,
        mut find: impl FnMut(&mut Inbox) -> Option<T>,
    ) -> Option<T> {
        let deadline = Instant::now() + patience;
        loop {
            let mut inbox = self.inbox.lock();
            let is_gone = inbox.feed.steps.is_abandoned();
            inbox.collect(self.budget);
            let found = find(&mut inbox);
            if found.is_some() || is_gone || Instant::now() > deadline {
                return found;
            }
            drop(inbox);
            thread::sleep(POLL_PERIOD);
        }
    }
}

impl Inbox {
    fn collect(&mut self, budget: Duration) {
        let feed = &mut self.feed;
        for step in take(&mut feed.steps) {
            self.history.add(step, budget);
        }
        if let Ok(snapshot) = feed.snapshots.pop() {
            self.snapshot = Some(snapshot);
        }
        keep_last(&mut self.faults, take(&mut feed.faults));
        keep_last(&mut self.replies, take(&mut feed.replies));
        let wants_timing = self.timing_until > Some(Instant::now());
        feed.signals.wants_timing.store(wants_timing, Relaxed);
    }
}

/// What the ring holds now, so that a fast kernel cannot keep this going.
fn take<T>(ring: &mut rtrb::Consumer<T>) -> impl Iterator<Item = T> {
    (0..ring.slots()).map_while(|_| ring.pop().ok())
}

fn keep_last<T>(kept: &mut VecDeque<T>, new: impl Iterator<Item = T>) {
    kept.extend(new);
    kept.drain(..kept.len().saturating_sub(MAX_MESSAGES_KEPT));
}
