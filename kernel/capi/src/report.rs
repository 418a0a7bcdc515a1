//! A step's report, in C's terms.

use std::ffi::{CString, c_char};
use std::ptr::null;

use tickwright::{Counts, Culprit, Fault, PhaseTimes, StepReport};

use crate::boundary::tw_result::*;
use crate::boundary::*;
use crate::log::TW_LOG_ERROR;

/// Counters, for one step or for all.
#[derive(Default)]
#[repr(C)]
pub struct tw_counts {
    /// Events taken from lanes or published, including the skipped and the unheard.
    pub events: u64,
    /// Events whose target or scope was gone.
    pub events_skipped: u64,
    /// Events that had no listener.
    pub events_unheard: u64,
    /// Events for a Rust plugin's workers or network, and replies of the console, that were dropped.
    pub events_unsent: u64,
    /// Events that the queue had no room for.
    pub publishes_refused: u64,
    /// Expiries of timers, including the skipped.
    pub timers_expired: u64,
    /// Timers that came due after their object was destroyed.
    pub timers_skipped: u64,
    /// Timers that could not be started.
    pub timers_refused: u64,
    /// Objects reported as changed.
    pub objects_changed: u64,
    /// Objects that could not be created.
    pub objects_refused: u64,
    /// Callbacks that failed.
    pub faults: u64,
    /// For later versions.
    pub reserved: [u64; 13],
}

/// Wall time by phase, for one step or for all.
#[derive(Default)]
#[repr(C)]
pub struct tw_phase_times {
    /// All phases, those of Rust plugins too.
    pub total_ns: u64,
    /// Adopting files that have changed.
    pub reloads_ns: u64,
    /// Draining lanes and dispatching.
    pub events_ns: u64,
    /// Expiring timers, with the events they raise.
    pub timers_ns: u64,
    /// Running modules, with the events they raise.
    pub modules_ns: u64,
    /// Collecting what was marked.
    pub collapse_ns: u64,
    /// Recording.
    pub journal_ns: u64,
    /// For later versions.
    pub reserved: [u64; 9],
}

/// What the console has to say to a line that came through a lane.
#[repr(C)]
pub struct tw_reply {
    /// The line, or its first 200 characters.
    pub line: *const c_char,
    /// The answer or the error.
    pub text: *const c_char,
    /// Which of the two.
    pub succeeded: bool,
}

/// What one step did. Later versions may add fields at the end.
#[repr(C)]
pub struct tw_step_report {
    /// The step's number.
    pub tick: u64,
    /// What happened in it, and in the host's calls since the step before.
    pub counts: tw_counts,
    /// How long its phases took.
    pub phases: tw_phase_times,
    /// Timers that the cap held back.
    pub timer_backlog: u64,
    /// Events that the cascade budget held back.
    pub events_deferred: u64,
    /// The part of the elapsed time beyond `max_elapsed_ns`.
    pub dropped_ns: u64,
    /// The first 64 faults, each with its culprit and its message.
    pub faults: *const *const c_char,
    /// How many of those there are.
    pub fault_count: usize,
    /// The console's replies, up to 1,024.
    pub replies: *const tw_reply,
    /// How many of those there are.
    pub reply_count: usize,
    /// Whether a fault has halted the kernel, in this step or before.
    pub halted: bool,
    /// Whether the step was paused.
    pub paused: bool,
}

impl From<Counts> for tw_counts {
    fn from(counts: Counts) -> Self {
        Self {
            events: counts.events,
            events_skipped: counts.events_skipped,
            events_unheard: counts.events_unheard,
            events_unsent: counts.events_unsent,
            publishes_refused: counts.publishes_refused,
            timers_expired: counts.timers_expired,
            timers_skipped: counts.timers_skipped,
            timers_refused: counts.timers_refused,
            objects_changed: counts.objects_changed,
            objects_refused: counts.objects_refused,
            faults: counts.faults,
            reserved: Default::default(),
        }
    }
}

impl From<PhaseTimes> for tw_phase_times {
    fn from(phases: PhaseTimes) -> Self {
        Self {
            total_ns: nanos(phases.total()),
            reloads_ns: nanos(phases.reloads),
            events_ns: nanos(phases.events),
            timers_ns: nanos(phases.timers),
            modules_ns: nanos(phases.modules),
            collapse_ns: nanos(phases.collapse),
            journal_ns: nanos(phases.journal),
            reserved: Default::default(),
        }
    }
}

/// A report with all that it points to. A pointer to this is one to the report.
#[repr(C)]
pub(crate) struct Report {
    summary: tw_step_report,
    faults: Vec<*const c_char>,
    replies: Vec<tw_reply>,
    texts: Vec<CString>,
}

impl Report {
    /// Allocates only for faults and replies.
    fn new(report: &StepReport) -> Self {
        let mut texts = Vec::new();
        let mut keep = |text: &str| texts.push_mut(c_text(text)).as_ptr();
        let faults = Vec::from_iter(report.faults.iter().map(|fault| keep(&describe(fault))));
        let replies = Vec::from_iter(report.replies.iter().map(|reply| tw_reply {
            line: keep(&reply.line),
            text: keep(reply.outcome.as_ref().unwrap_or_else(|error| error)),
            succeeded: reply.outcome.is_ok(),
        }));
        let summary = tw_step_report {
            tick: report.tick.0,
            counts: report.counts.into(),
            phases: report.phases.into(),
            timer_backlog: report.timer_backlog as u64,
            events_deferred: report
                .deferred
                .as_ref()
                .map_or(0, |deferred| deferred.events),
            dropped_ns: nanos(report.dropped_time),
            faults: if faults.is_empty() {
                null()
            } else {
                faults.as_ptr()
            },
            fault_count: faults.len(),
            replies: if replies.is_empty() {
                null()
            } else {
                replies.as_ptr()
            },
            reply_count: replies.len(),
            halted: report.halted,
            paused: report.paused,
        };
        Self {
            summary,
            faults,
            replies,
            texts,
        }
    }
}

/// Without the place where a listener by topic was added, which is in this library.
fn describe(fault: &Fault) -> String {
    let mut fault = fault.clone();
    if let Culprit::Listener { location, .. } = &mut fault.culprit {
        location.take_if(|it| it.file() == crate::topics::SOURCE_FILE);
    }
    fault.to_string()
}

impl Default for Report {
    fn default() -> Self {
        Self::new(&StepReport::default())
    }
}

impl tw_kernel {
    /// Keeps and logs a step's report, and gives the step's result.
    pub(crate) fn conclude(&self, report: StepReport) -> Attempt {
        self.keep_report(&report)?;
        match &*report.faults {
            [] if report.halted => Err(Failure::new(
                TW_ERROR_SHUT_DOWN,
                "a fault has halted the kernel",
            )),
            [] => Ok(()),
            [only] => Err(Failure::new(TW_ERROR_FAULT, describe(only))),
            [first, ..] => {
                let more = report.counts.faults.saturating_sub(1);
                Err(Failure::new(
                    TW_ERROR_FAULT,
                    format_args!("{}, and {more} more", describe(first)),
                ))
            }
        }
    }

    pub(crate) fn keep_report(&self, report: &StepReport) -> Attempt {
        self.report.replace(Report::new(report));
        let Some(log) = self.log.as_ref().filter(|_| !report.faults.is_empty()) else {
            return Ok(());
        };
        // With the turn taken, so that the callback cannot destroy the kernel.
        self.gate.enter_idle(|_| {
            report
                .faults
                .iter()
                .for_each(|fault| log.write(TW_LOG_ERROR, describe(fault)));
            Ok(())
        })
    }
}
