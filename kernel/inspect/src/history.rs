//! Step times: a histogram of all, and the latest for the chart and its percentiles.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use tickwright::{PhaseTimes, Tick};

use crate::probe::Step;

const COLUMN_WIDTH: Duration = Duration::from_millis(100);
const MAX_COLUMNS: usize = 300;
const MAX_RECENT_STEPS: usize = 8192;

/// The histogram's upper bounds. Among them are the periods of 128, 64, 60 and 30 Hz.
pub(crate) const BOUNDS_MICROS: [u64; 17] = [
    10, 25, 50, 100, 250, 500, 1000, 2000, 4000, 7813, 15_625, 16_667, 33_334, 50_000, 100_000,
    250_000, 1_000_000,
];

/// A tenth of a second, shown by its slowest step so that no spike is averaged away.
#[derive(Clone)]
pub(crate) struct Column {
    began: Instant,
    pub(crate) steps: usize,
    pub(crate) tick: Tick,
    pub(crate) phases: PhaseTimes,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Histogram {
    /// Not cumulative. The last is for what is beyond all bounds.
    pub(crate) buckets: [u64; BOUNDS_MICROS.len() + 1],
    pub(crate) sum: Duration,
    pub(crate) overruns: u64,
}

impl Histogram {
    pub(crate) fn steps(&self) -> u64 {
        self.buckets.iter().sum()
    }
}

#[derive(Clone, Default)]
pub(crate) struct History {
    pub(crate) histogram: Histogram,
    pub(crate) columns: VecDeque<Column>,
    /// The steps of those columns, or the last of them.
    pub(crate) recent: VecDeque<PhaseTimes>,
    steps_in_columns: usize,
}

impl History {
    pub(crate) fn add(
        &mut self,
        Step {
            tick,
            ended,
            phases,
        }: Step,
        budget: Duration,
    ) {
        let (histogram, total) = (&mut self.histogram, phases.total());
        histogram.buckets
            [BOUNDS_MICROS.partition_point(|&bound| Duration::from_micros(bound) < total)] += 1;
        histogram.sum += total;
        histogram.overruns += u64::from(total > budget);

        match (self.columns.back_mut()).filter(|column| ended - column.began < COLUMN_WIDTH) {
            Some(column) => {
                column.steps += 1;
                if total > column.phases.total() {
                    (column.tick, column.phases) = (tick, phases);
                }
            }
            None => self.columns.push_back(Column {
                began: ended,
                steps: 1,
                tick,
                phases,
            }),
        }
        self.steps_in_columns += 1;
        if self.columns.len() > MAX_COLUMNS {
            self.steps_in_columns -= self.columns.pop_front().map_or(0, |column| column.steps);
        }
        self.recent.push_back(phases);
        let kept = self.steps_in_columns.min(MAX_RECENT_STEPS);
        self.recent.drain(..self.recent.len().saturating_sub(kept));
    }

    /// The 50th, 90th and 99th percentiles and the maximum of something about the recent steps.
    pub(crate) fn percentiles(&self, time_of: impl Fn(&PhaseTimes) -> Duration) -> [Duration; 4] {
        let mut times = Vec::from_iter(self.recent.iter().map(time_of));
        times.sort_unstable();
        [50, 90, 99, 100].map(|percent| {
            let rank = (times.len() * percent).div_ceil(100);
            times
                .get(rank.saturating_sub(1))
                .copied()
                .unwrap_or_default()
        })
    }
}

#[test]
fn a_spike_shows_in_its_column_and_the_histogram_and_leaves_the_percentiles_with_its_column() {
    let (mut history, start) = (History::default(), Instant::now());
    let add = |history: &mut History, tick: u64, micros| {
        let mut phases = PhaseTimes::default();
        phases.events = Duration::from_micros(micros);
        let ended = start + Duration::from_millis(10 * tick);
        history.add(
            Step {
                tick: Tick(tick),
                ended,
                phases,
            },
            Duration::from_millis(10),
        );
    };
    let percentiles = |history: &History| {
        history
            .percentiles(PhaseTimes::total)
            .map(|time| time.as_micros())
    };
    (0..100).for_each(|tick| {
        add(
            &mut history,
            tick,
            if tick == 42 { 20_000 } else { tick + 1 },
        )
    });
    assert_eq!(percentiles(&history), [51, 91, 100, 20_000]);
    assert_eq!(
        (history.columns.len(), history.columns[4].tick),
        (10, Tick(42))
    );
    assert_eq!(history.histogram.buckets[..4], [10, 15, 24, 50]);
    assert_eq!(
        (history.histogram.buckets[12], history.histogram.overruns),
        (1, 1)
    );

    (100..3100).for_each(|tick| add(&mut history, tick, 7));
    assert_eq!(
        (percentiles(&history), history.recent.len()),
        ([7; 4], 3000)
    );
    assert_eq!(history.histogram.steps(), 3100);
}
