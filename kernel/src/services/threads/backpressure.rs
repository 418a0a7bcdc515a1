//! Refusing `send`, `tell` and `ask` while their reader is too far behind.
//!
//! How far that is depends on another thread, and game code sees the refusal. So the backlogs are looked at
//! only as a step begins and ends, and a journal holds what was full at each beginning. In between, whatever is
//! accepted is kept, even if that takes a backlog past its limit.

use std::mem;

use serde::{Deserialize, Serialize};

use super::notice::Notice;
use crate::base::error::Refusal;
use crate::base::fault::Culprit;
use crate::base::ids::{Worker, WorkerId};
use crate::erased::{Records, WORD_BYTES};
use crate::tick::core::Core;
use crate::tick::hooks::Hooks;

/// A way out of the kernel that refuses events while it is full.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) enum Exit {
    /// Or the tap.
    Outbox,
    Mail(WorkerId),
}

#[derive(Default)]
pub(crate) struct Backpressure {
    pub(crate) full: Vec<Exit>,
    /// By worker, the mail since the last look. Unlike a mailbox's size, it is the same in a replay.
    told_words: Vec<usize>,
    /// The events that are being delivered come from lanes, where nothing could refuse them.
    pub(crate) is_draining: bool,
}

impl Backpressure {
    #[inline]
    pub(crate) fn is_full(&self, exit: Exit) -> bool {
        self.full.contains(&exit)
    }

    /// Sets which exits are full, until the next look at the backlogs.
    #[inline]
    pub(crate) fn begin(&mut self, full: Vec<Exit>) {
        self.told_words.clear();
        self.full = full;
    }
}

impl<W> Core<W> {
    #[inline]
    pub(crate) fn look_at_backlogs(&mut self) {
        self.services.backpressure.told_words.clear();
        if !self.services.backpressure.full.is_empty()
            || (self.backlogs()).any(|(_, words)| words >= self.max_queue_words)
        {
            self.find_full_exits();
        }
    }

    /// Tells a journal which exits are full as a step begins.
    #[inline]
    pub(crate) fn record_full_exits(&mut self) {
        if self.keeps_inputs() && !self.services.backpressure.full.is_empty() {
            let full = self.services.backpressure.full.clone();
            self.keep_notice(|| Notice::Full(full));
        }
    }

    /// Why a worker cannot be given so many more words of mail, if it cannot.
    pub(crate) fn check_mail(&self, worker: WorkerId, words: usize) -> Result<(), Refusal> {
        let told_words = self
            .services
            .backpressure
            .told_words
            .get(worker.0)
            .unwrap_or(&0);
        if !self.services.roster.present.contains(&worker.into()) {
            Err(Refusal::Closed)
        } else if told_words + words > self.max_queue_words
            || self.services.backpressure.is_full(Exit::Mail(worker))
        {
            Err(self.refusal(words))
        } else {
            Ok(())
        }
    }

    pub(crate) fn count_mail(&mut self, worker: WorkerId, words: usize) {
        let told_words = &mut self.services.backpressure.told_words;
        told_words.resize(told_words.len().max(worker.0 + 1), 0);
        told_words[worker.0] += words;
    }

    #[inline]
    fn backlogs(&self) -> impl Iterator<Item = (Exit, usize)> {
        let mail = self
            .services
            .roster
            .present
            .iter()
            .filter_map(|&worker| match worker {
                Worker::Job(id) => Some((
                    Exit::Mail(id),
                    self.services.mailboxes.get(id.0)?.as_ref()?.words(),
                )),
                Worker::Kernel(_) => None,
            });
        let outbox = (
            Exit::Outbox,
            self.services.outbound.backlog_bytes() / WORD_BYTES,
        );
        [outbox].into_iter().chain(mail)
    }

    /// What is full stays so until half of it has gone, so that a slow reader does not make it flicker.
    #[cold]
    fn find_full_exits(&mut self) {
        let (mut full, limit) = (
            mem::take(&mut self.services.backpressure.full),
            self.max_queue_words,
        );
        full.retain(|&full| {
            (self.backlogs()).any(|(exit, words)| exit == full && words >= limit / 2)
        });
        let was_outbox_full = full.contains(&Exit::Outbox);
        for (exit, words) in self.backlogs() {
            if words >= limit && !self.halted && !full.contains(&exit) {
                full.push(exit);
            }
        }
        if full.contains(&Exit::Outbox) && !was_outbox_full {
            let message = "its reader is max_queue_bytes behind, so `send` refuses for now";
            self.warnings.add(Culprit::Outbox, message.to_owned());
        }
        self.services.backpressure.full = full;
    }
}
