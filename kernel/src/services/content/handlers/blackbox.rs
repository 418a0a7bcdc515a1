//! The latest executions.

use super::Handlers;
use crate::base::execution::Execution;
use crate::base::ids::TagId;
use crate::base::outcome::Outcome;
use crate::base::time::Tick;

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
