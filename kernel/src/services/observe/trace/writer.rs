//! A trace's thread, which streams spans to a file or keeps the last of them for an overrun.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, BufWriter};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::chrome::{HEAD, Timeline};
use super::{EndedZone, TraceConfig, TraceSummary};
use crate::base::files;
use crate::base::zones::ZoneKind;
use crate::lockfree::flag::Flag;
use crate::lockfree::parker::Parker;
use crate::lockfree::pool::Merger;

const DRAIN_PERIOD: Duration = Duration::from_millis(10);
/// Lets the jobs that were running during an overrun end, so that its file has them.
const AFTERMATH: Duration = Duration::from_millis(100);
const MAX_SPANS_KEPT: usize = 1 << 20;
const MAX_FILES: usize = 16;

pub(super) enum TraceSink {
    Stream(PathBuf, Timeline<BufWriter<File>>),
    Recorder(Recorder),
}

impl TraceSink {
    pub(super) fn open(path: &Path, config: &TraceConfig) -> io::Result<Self> {
        let Some(window) = config.window else {
            let timeline = Timeline::new(BufWriter::new(create_anew(path)?), config.max_bytes)?;
            return Ok(Self::Stream(path.to_owned(), timeline));
        };
        files::check_replaceable(path)?;
        (1..=MAX_FILES).try_for_each(|number| {
            files::check_sort_at(&numbered(path, number), HEAD.as_bytes(), "trace")
        })?;
        Ok(Self::Recorder(Recorder {
            path: path.to_owned(),
            window,
            spans: VecDeque::new(),
            overrun: None,
            last_written: None,
            files_written: 0,
        }))
    }
}

pub(super) fn run(
    mut merger: Merger,
    stop: &Flag,
    mut parker: Parker,
    mut sink: TraceSink,
    config: &TraceConfig,
) -> io::Result<TraceSummary> {
    let (mut summary, mut spans, mut failure) = (TraceSummary::default(), Vec::new(), None);
    let is_overrun = |span: &EndedZone| {
        let length = Duration::from_nanos(span.end_nanos - span.start_nanos);
        span.zone.kind() == ZoneKind::Step && Some(length) > config.budget
    };
    loop {
        // Before the drain, so that the last turn finds each zone that ended before the stop.
        let is_last_turn = stop.is_raised();
        merger.drain(|reader| spans.extend(std::iter::from_fn(|| reader.take::<EndedZone>())));
        for span in spans.drain(..) {
            let is_overrun = is_overrun(&span);
            summary.overruns += u64::from(is_overrun);
            match &mut sink {
                TraceSink::Stream(_, timeline) => {
                    summary.zones_dropped += u64::from(!timeline.add(&span, is_overrun)?)
                }
                TraceSink::Recorder(recorder) => recorder.keep(span, is_overrun),
            }
        }
        match &mut sink {
            // A process that is killed leaves all but its last moment.
            TraceSink::Stream(_, timeline) => timeline.flush()?,
            TraceSink::Recorder(recorder) if recorder.is_due(is_last_turn) => {
                if let Err(error) = recorder.write(config.max_bytes, &mut summary) {
                    tracing::warn!(%error, "a step overran, and the flight recorder could not write its trace");
                    failure = Some(error);
                }
            }
            TraceSink::Recorder(_) => {}
        }
        if is_last_turn {
            break;
        }
        parker.park_timeout(DRAIN_PERIOD);
    }
    if let TraceSink::Stream(path, timeline) = sink {
        timeline.finish()?;
        summary.files.push(path);
    }
    failure.map_or(Ok(summary), Err)
}

pub(super) struct Recorder {
    path: PathBuf,
    window: Duration,
    /// In the order of their ends, each with whether it is an overrun.
    spans: VecDeque<(EndedZone, bool)>,
    /// When the first overrun that has no file yet was noticed.
    overrun: Option<Instant>,
    last_written: Option<Instant>,
    files_written: usize,
}

impl Recorder {
    fn keep(&mut self, span: EndedZone, is_overrun: bool) {
        // Time does not push out what leads up to an overrun that has yet to be written.
        let window = match self.overrun {
            None => u64::try_from(self.window.as_nanos()).unwrap_or(u64::MAX),
            Some(_) => u64::MAX,
        };
        let oldest_nanos = span.start_nanos.saturating_sub(window);
        while self.spans.len() >= MAX_SPANS_KEPT
            || (self.spans.front()).is_some_and(|(old, _)| old.end_nanos < oldest_nanos)
        {
            self.spans.pop_front();
        }
        self.spans.push_back((span, is_overrun));
        self.overrun = self.overrun.or_else(|| is_overrun.then(Instant::now));
    }

    fn is_due(&self, is_last_turn: bool) -> bool {
        let has_rested = (self.last_written).is_none_or(|then| then.elapsed() >= self.window / 2);
        self.overrun.is_some_and(|noticed| {
            let is_filling_up = self.spans.len() >= MAX_SPANS_KEPT / 2;
            is_last_turn || has_rested && (is_filling_up || noticed.elapsed() >= AFTERMATH)
        })
    }

    fn write(&mut self, max_bytes: u64, summary: &mut TraceSummary) -> io::Result<()> {
        self.overrun = None;
        self.last_written = Some(Instant::now());
        let mut timeline = Timeline::new(Vec::new(), max_bytes)?;
        // The newest first, which a limit then spares. The format allows any order.
        for (span, is_overrun) in self.spans.iter().rev() {
            summary.zones_dropped += u64::from(!timeline.add(span, *is_overrun)?);
        }
        let path = numbered(&self.path, self.files_written % MAX_FILES + 1);
        // On the first round, what is there is an earlier run's.
        if self.files_written < MAX_FILES && path.is_file() {
            create_anew(&path)?;
        }
        files::replace(&path, &timeline.finish()?)?;
        tracing::info!(
            ?path,
            "a step overran, and the flight recorder has written its trace"
        );
        summary
            .files
            .extend((self.files_written < MAX_FILES).then_some(path));

        self.files_written += 1;
        Ok(())
    }
}

fn create_anew(path: &Path) -> io::Result<File> {
    files::create_anew(path, HEAD.as_bytes(), "trace")
}

fn numbered(path: &Path, number: usize) -> PathBuf {
    if number == 1 {
        return path.to_owned();
    }
    let mut name = path.file_stem().unwrap_or_default().to_owned();
    name.push(format!("-{number}"));
    (path.with_file_name(name)).with_added_extension(path.extension().unwrap_or_default())
}
