//! The latest executions.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use super::Handlers;
use crate::{Outcome, TagId, Tick};

/// One execution, as the [blackbox](Handlers::blackbox) has it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Execution {
    /// When it began, in wall time since the kernel was built.
    pub time: Duration,
    /// Its step.
    pub tick: Tick,
    /// The tag. It is empty for a name from outside that no row served, which the reason has.
    pub tag: Arc<str>,
    /// The name of the handler, if a row served it.
    pub handler: Option<Arc<str>>,
    /// 1 for an execution that is not inside another.
    pub depth: usize,
    /// How long it took.
    pub duration: Duration,
    /// How it went.
    pub outcome: Outcome,
}

/// One line.
impl fmt::Display for Execution {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            time,
            tick,
            tag,
            depth,
            duration,
            ..
        } = self;
        let (handler, outcome) = (
            self.handler.as_deref().unwrap_or("-"),
            self.outcome.to_string(),
        );
        let outcome = crate::names::inert(outcome.chars());
        write!(
            f,
            "{time:.3?}, tick {tick}, depth {depth}: {tag} by {handler} in {duration:.1?}: {outcome}"
        )
    }
}

#[derive(Clone, Default)]
pub(super) struct Record {
    pub(super) started: u64,
    pub(super) cycles: u64,
    pub(super) tick: Tick,
    pub(super) tag: TagId,
    pub(super) kind: Option<u16>,
    /// Zero for a place that has not been used.
    pub(super) depth: u8,
    /// It was a success with nothing to say, and `outcome` is stale.
    pub(super) is_plain: bool,
    pub(super) outcome: Outcome,
}

#[derive(Default)]
pub(super) struct Blackbox {
    records: Box<[Record]>,
    next: usize,
}

impl Blackbox {
    /// The oldest record, to be overwritten.
    #[inline(always)]
    pub(super) fn next_place(&mut self) -> Option<&mut Record> {
        let place = self.next;
        self.next = if place + 1 < self.records.len() {
            place + 1
        } else {
            0
        };
        self.records.get_mut(place)
    }

    /// Keeps the newest.
    pub(super) fn resize(&mut self, len: usize) {
        let old = std::mem::replace(
            self,
            Self {
                records: vec![Record::default(); len].into(),
                next: 0,
            },
        );
        for record in old.oldest_first() {
            self.next_place()
                .into_iter()
                .for_each(|place| place.clone_from(record));
        }
    }

    fn oldest_first(&self) -> impl Iterator<Item = &Record> {
        let (newer, older) = self.records.split_at(self.next);
        older.iter().chain(newer).filter(|record| record.depth > 0)
    }
}

impl Handlers {
    /// The latest executions, in the order in which they ended, so each comes after its sub-tags.
    pub fn blackbox(&self) -> Vec<Execution> {
        let time_of = self.clock.converter();
        let describe = |record: &Record| Execution {
            time: time_of(self.clock.since_start(record.started)),
            tick: record.tick,
            tag: self.tags.name(record.tag).clone(),
            handler: record
                .kind
                .map(|kind| self.kinds[usize::from(kind)].name.clone()),
            depth: record.depth.into(),
            duration: time_of(record.cycles),
            outcome: if record.is_plain {
                Outcome::SUCCESS
            } else {
                record.outcome.clone()
            },
        };
        self.blackbox.oldest_first().map(describe).collect()
    }
}
