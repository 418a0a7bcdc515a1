//! The Prometheus text format.

use std::collections::BTreeMap;

use tickwright::{Census, Stats};

use crate::config::Exhibit;
use crate::history::BOUNDS_MICROS;
use crate::link::Picture;

#[derive(Default)]
pub(crate) struct Exposition(String);

impl Exposition {
    fn head(&mut self, name: &str, sort: &str, help: &str) {
        self.0 += &format!("# HELP tickwright_{name} {help}\n# TYPE tickwright_{name} {sort}\n");
    }

    fn line(&mut self, name: &str, labels: &[(&str, &str)], value: f64) {
        let pairs = labels.iter().map(|(label, text)| {
            let text = text
                .replace('\\', r"\\")
                .replace('"', r#"\""#)
                .replace('\n', r"\n");
            format!("{label}=\"{text}\"")
        });
        let labels = match Vec::from_iter(pairs).join(",") {
            none if none.is_empty() => none,
            pairs => format!("{{{pairs}}}"),
        };
        self.0 += &format!("tickwright_{name}{labels} {value}\n");
    }

    /// A counter if its name says so, and otherwise a gauge.
    pub(crate) fn single(&mut self, name: &str, help: &str, value: f64) {
        self.head(name, sort_of(name), help);
        self.line(name, &[], value);
    }

    /// Values with the same label, such as those of lanes with one name, are added up.
    pub(crate) fn labelled<'a>(
        &mut self,
        name: &str,
        help: &str,
        label: &str,
        values: impl IntoIterator<Item = (&'a str, f64)>,
    ) {
        let values = values.into_iter().map(|(text, value)| ([text], value));
        self.family(name, help, [label], values);
    }

    /// The same, with several labels.
    pub(crate) fn family<'a, const N: usize>(
        &mut self,
        name: &str,
        help: &str,
        labels: [&str; N],
        values: impl IntoIterator<Item = ([&'a str; N], f64)>,
    ) {
        let mut sums = BTreeMap::<_, f64>::new();
        values
            .into_iter()
            .for_each(|(texts, value)| *sums.entry(texts).or_default() += value);
        if !sums.is_empty() {
            self.head(name, sort_of(name), help);
        }
        for (texts, sum) in sums {
            self.line(name, &Vec::from_iter(labels.into_iter().zip(texts)), sum);
        }
    }
}

fn sort_of(name: &str) -> &'static str {
    if name.ends_with("_total") {
        "counter"
    } else {
        "gauge"
    }
}

/// One family for each line, with a series for each of `$items`.
macro_rules! families {
    ($out:ident, $label:literal, for $item:ident in $items:expr, named $text:expr;
        $($name:literal, $help:literal, $value:expr;)*) => {
        $($out.labelled($name, $help, $label, $items.iter().map(|$item| (&*$text, $value as f64)));)*
    };
}

pub(crate) fn render(picture: &Picture, network: Option<&dyn Exhibit>) -> String {
    let mut out = Exposition::default();
    steps(&mut out, picture);
    totals(&mut out, &picture.stats);
    if let Some(snapshot) = &picture.snapshot {
        out.single(
            "census_age_seconds",
            "How old the figures by event, timer kind, clock and tag are.",
            snapshot.taken.elapsed().as_secs_f64(),
        );
        census(&mut out, &snapshot.census);
    }
    network.iter().for_each(|it| it.metrics(&mut out));
    out.0
}

fn steps(out: &mut Exposition, picture: &Picture) {
    let (histogram, mut steps) = (picture.history.histogram, 0);
    out.head(
        "step_duration_seconds",
        "histogram",
        "The time of each step that was not paused.",
    );
    let bounds = BOUNDS_MICROS.map(|micros| (micros as f64 / 1e6).to_string());
    for (bound, count) in (bounds.iter().map(String::as_str).chain(["+Inf"])).zip(histogram.buckets)
    {
        steps += count;
        out.line(
            "step_duration_seconds_bucket",
            &[("le", bound)],
            steps as f64,
        );
    }
    out.line(
        "step_duration_seconds_sum",
        &[],
        histogram.sum.as_secs_f64(),
    );
    out.line("step_duration_seconds_count", &[], steps as f64);
    out.single(
        "step_budget_seconds",
        "The longest step that is no overrun.",
        picture.budget.as_secs_f64(),
    );
    out.single(
        "step_overruns_total",
        "Steps that took longer than their budget.",
        histogram.overruns as f64,
    );
    out.single(
        "steps_unmeasured_total",
        "Steps that came too fast for the histogram.",
        picture.steps_lost as f64,
    );
    out.single(
        "halted",
        "1 once a fault has halted the kernel.",
        u8::from(picture.is_halted).into(),
    );
    let phases = picture
        .stats
        .total_phases
        .iter()
        .map(|(name, time)| (name, time.as_secs_f64()));
    out.labelled(
        "phase_seconds_total",
        "Time in each phase of the step.",
        "phase",
        phases,
    );
}

fn totals(out: &mut Exposition, stats: &Stats) {
    let counts = &stats.counts;
    for (name, help, value) in [
        ("tick", "The number of the last step.", stats.tick.0),
        (
            "events_total",
            "Events, including the skipped and the unheard.",
            counts.events,
        ),
        (
            "events_skipped_total",
            "Events whose target or scope was gone.",
            counts.events_skipped,
        ),
        (
            "events_unheard_total",
            "Events that had no listener.",
            counts.events_unheard,
        ),
        (
            "events_sent_total",
            "Events accepted for the outbox, a bridge or a worker.",
            counts.events_sent,
        ),
        (
            "events_unsent_total",
            "Events for those that were dropped.",
            counts.events_unsent,
        ),
        (
            "publishes_refused_total",
            "Events that found the queue full.",
            counts.publishes_refused,
        ),
        (
            "pushes_refused_total",
            "Pushes that any lane refused.",
            stats.pushes_refused,
        ),
        (
            "answers_late_total",
            "Answers to requests that had ended.",
            counts.answers_late,
        ),
        (
            "requests_refused_total",
            "Requests that could not be made.",
            counts.requests_refused,
        ),
        (
            "timers_expired_total",
            "Expiries of timers, including the skipped.",
            counts.timers_expired,
        ),
        (
            "timers_skipped_total",
            "Timers whose objects were gone.",
            counts.timers_skipped,
        ),
        (
            "timers_refused_total",
            "Timers that could not be scheduled.",
            counts.timers_refused,
        ),
        (
            "objects_changed_total",
            "Objects that the dirty list reported.",
            counts.objects_changed,
        ),
        (
            "objects_refused_total",
            "Objects that could not be created.",
            counts.objects_refused,
        ),
        ("faults_total", "Contained faults.", counts.faults),
        ("objects", "Living objects.", stats.objects as u64),
        (
            "listeners",
            "Listeners in all scopes.",
            stats.listeners as u64,
        ),
        ("scopes", "Open scopes.", stats.scopes as u64),
        (
            "requests_open",
            "Requests that have not ended.",
            stats.requests_open as u64,
        ),
        (
            "timers_pending",
            "Timers that have not ended.",
            stats.timers_pending as u64,
        ),
        (
            "timer_backlog",
            "Timers that the cap held back.",
            stats.timer_backlog as u64,
        ),
        (
            "outbound_backlog_bytes",
            "What waits for the outbox or a bridge.",
            stats.outbound_backlog_bytes as u64,
        ),
    ] {
        out.single(name, help, value as f64);
    }
    families! { out, "lane", for lane in stats.lanes, named lane.name;
        "lane_capacity_bytes", "Its size.", lane.capacity_bytes;
        "lane_depth_bytes", "What it holds.", lane.depth_bytes;
        "lane_high_water_bytes", "The most that it has held.", lane.high_water_bytes;
    }
    families! { out, "lane", for lanes in stats.lane_totals, named lanes.0.as_str();
        "lane_events_total", "Events that steps took from lanes of this name.", lanes.1.events;
        "lane_refused_total", "Pushes that they refused.", lanes.1.refused;
    }
    families! { out, "worker", for worker in stats.workers, named worker.name;
        "worker_results_total", "Results that have landed.", worker.results;
        "worker_ticks_behind", "Steps that have gone without its latest result.", worker.ticks_behind.0;
    }
}

fn census(out: &mut Exposition, census: &Census) {
    out.single(
        "paused",
        "1 while the kernel is paused.",
        u8::from(census.paused).into(),
    );
    families! { out, "event", for event in census.events, named event.name;
        "event_type_events_total", "Events of a type.", event.events;
        "event_type_unheard_total", "Those that had no listener.", event.unheard;
        "event_type_skipped_total", "Those whose target or scope was gone.", event.skipped;
    }
    families! { out, "clock", for clock in census.clocks, named clock.name;
        "clock_seconds", "What a clock shows.", clock.time.since_start().as_secs_f64();
        "clock_holds", "The names that hold it.", clock.holds.len();
    }
    families! { out, "kind", for kind in census.timer_kinds, named kind.name;
        "timer_kind_pending", "Timers of a kind that have not ended.", kind.pending;
        "timer_kind_backlog", "Those that the cap held back.", kind.backlog;
        "timer_kind_expired_total", "Its expiries.", kind.expired;
    }
    families! { out, "tag", for tag in census.handlers.telemetry, named tag.tag;
        "handler_executions_total", "Executions of a tag.", tag.executions;
        "handler_failures_total", "Those that failed.", tag.failures;
        "handler_seconds_total", "Their time, with their conditions and sub-tags.", tag.total.as_secs_f64();
    }
}
