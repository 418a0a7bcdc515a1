//! The tick's side of one worker: gather its result, and land it.

use std::mem;
use std::ops::Range;
use std::sync::{Arc, Weak};

use serde::{Deserialize, Serialize};

use super::mail::MailSender;
use super::meter::WorkerMeter;
use super::task::SharedRunner;
use crate::base::ids::{RequestId, Worker};
use crate::base::time::{Tick, Ticks};
use crate::erased::Queue;
use crate::lockfree::baton::{Baton, Progress};
use crate::lockfree::ring::Consumer;
use crate::services::threads::notice::Notice;
use crate::tick::context::Context;
use crate::tick::core::Core;
use crate::tick::dispatch::Dispatcher;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum JobState {
    Idle,
    /// On the view with this stamp.
    Requested(u64),
    /// The same, but the kernel has since been given another state, so the result is of no use.
    Outdated(u64),
    /// It is about to be dropped.
    Exited,
}

/// How a job ended, apart from its events.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct JobEnding {
    view_tick: Tick,
    /// If it failed: why, and the requests that it was given.
    failure: Option<(String, Range<RequestId>)>,
    exits: bool,
}

pub(super) struct WorkerLink {
    pub(super) consumer: Consumer,
    /// A result that was taken in early to be saved, or that was loaded.
    pub(super) kept: Option<JobEnding>,
    /// Its events.
    pub(super) kept_events: Queue,
    pub(super) baton: Arc<Baton>,
    /// Leads nowhere if the worker has a thread of its own.
    pub(super) runner: Weak<SharedRunner>,
    pub(super) views_index: usize,
    pub(super) state: JobState,
    pub(super) is_announced: bool,
    pub(super) mail_sender: MailSender,
    pub(super) meter: Arc<WorkerMeter>,
}

impl WorkerLink {
    pub(super) fn progress(&self) -> Option<Progress> {
        match self.state {
            JobState::Requested(stamp) | JobState::Outdated(stamp) => {
                Some(self.baton.progress(stamp))
            }
            JobState::Idle | JobState::Exited => None,
        }
    }

    pub(super) fn is_idle_on(&self, views_index: usize) -> bool {
        self.views_index == views_index && self.state == JobState::Idle
    }

    /// Makes the result of a job that has ended the kept events.
    fn take_result(&mut self) {
        self.kept_events.clear();
        (self.kept_events).push_unlimited(&mut self.consumer.reader().front(usize::MAX));
        self.consumer.release();
        if let Some(result) = &mut self.mail_sender.large_result {
            self.kept_events.push_unlimited(result);
        }
    }

    /// Takes in a result that is done, to land it later.
    pub(super) fn keep_result<W>(&mut self, core: &mut Core<W>) {
        if let (JobState::Requested(_), Some(Progress::Done(stamp))) = (self.state, self.progress())
        {
            self.kept = Some(self.conclude(core, stamp));
            self.take_result();
        }
    }

    /// Delivers the result if all of it has come. Returns how many events it had.
    pub(super) fn land<W: 'static>(
        &mut self,
        cx: &mut Context<'_, W>,
        dispatcher: &mut Dispatcher<W>,
    ) -> u64 {
        if !mem::replace(&mut self.is_announced, true) {
            dispatcher.notice(cx, Notice::Started(self.worker(), self.meter.name.clone()));
        }
        let mut events = 0;
        if let Some(outcome) = self.kept.take() {
            events = self.finish(cx, dispatcher, outcome, |link, cx, dispatcher| {
                dispatcher.deliver(cx, &mut link.kept_events.reader())
            });
            self.kept_events.clear();
        }
        let (JobState::Requested(requested) | JobState::Outdated(requested), Some(progress)) =
            (self.state, self.progress())
        else {
            return events;
        };
        let grace = u64::from(progress != Progress::Working);
        self.meter
            .set_behind(Ticks(cx.core.stamp().saturating_sub(requested + grace)));
        match progress {
            Progress::Working => {}
            Progress::Gone => {
                let message = "its task was dropped or its lane closed".to_owned();
                dispatcher.notice(
                    cx,
                    Notice::Failed(self.worker(), self.meter.name.clone(), message),
                );
                self.exit(cx, dispatcher);
            }
            Progress::Done(stamp) => {
                let is_outdated = matches!(self.state, JobState::Outdated(_));
                let outcome = self.conclude(cx.core, stamp);
                if !is_outdated {
                    return self.finish(cx, dispatcher, outcome, Self::deliver);
                }
                self.take_result();
                self.kept_events.clear();
                if outcome.exits {
                    self.exit(cx, dispatcher);
                }
            }
        }
        events
    }

    fn worker(&self) -> Worker {
        self.meter.id.into()
    }

    fn conclude<W>(&mut self, core: &mut Core<W>, stamp: u64) -> JobEnding {
        self.state = JobState::Idle;
        self.consumer.refresh();
        let receipt = self.mail_sender.collect();
        core.counts.events_unheard += receipt.unread;
        JobEnding {
            view_tick: core.tick_of(stamp),
            failure: (receipt.failure)
                .map(|message| (message, self.mail_sender.handed_over.clone())),
            exits: receipt.exits,
        }
    }

    fn deliver<W: 'static>(
        &mut self,
        cx: &mut Context<'_, W>,
        dispatcher: &mut Dispatcher<W>,
    ) -> u64 {
        let mut events = dispatcher.deliver(cx, &mut self.consumer.reader());
        if let Some(result) = &mut self.mail_sender.large_result {
            events += dispatcher.deliver(cx, &mut result.reader());
            result.clear();
        }
        self.consumer.release();
        events
    }

    fn finish<W: 'static>(
        &mut self,
        cx: &mut Context<'_, W>,
        dispatcher: &mut Dispatcher<W>,
        outcome: JobEnding,
        deliver: impl FnOnce(&mut Self, &mut Context<'_, W>, &mut Dispatcher<W>) -> u64,
    ) -> u64 {
        let (mut events, mut exits) = (0, outcome.exits);
        if let Some((message, requests)) = outcome.failure {
            exits |= dispatcher.notice(
                cx,
                Notice::Failed(self.worker(), self.meter.name.clone(), message),
            );
            if !exits {
                dispatcher.notice(cx, Notice::Lost(self.worker(), requests));
            }
        } else {
            dispatcher.notice(cx, Notice::Landing(self.meter.id, outcome.view_tick));
            events = deliver(self, cx, dispatcher);
            self.meter.count_result();
        }
        if exits {
            self.exit(cx, dispatcher);
        }
        events
    }

    fn exit<W: 'static>(&mut self, cx: &mut Context<'_, W>, dispatcher: &mut Dispatcher<W>) {
        self.state = JobState::Exited;
        if let Some(mut unread) = cx.core.services.mailboxes[self.meter.id.0].take() {
            cx.core.counts.events_unsent += unread.discard_counting();
        }
        dispatcher.notice(cx, Notice::Exited(self.worker(), self.meter.name.clone()));
    }
}

impl Drop for WorkerLink {
    fn drop(&mut self) {
        self.baton.dismiss();
    }
}
