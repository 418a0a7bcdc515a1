//! Which of a scheduler's matches is stepped next, and when.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::schedule::Schedule;
use super::{DEFAULT_MAX_CATCH_UP, PaceReport, Turn};
use crate::base::time::Rate;

/// After this many steps in a row that each outlast a period, a match is *slow*.
const MAX_OVERRUNS: u32 = 4;
/// The longest that a slow match waits for other slow ones, which may never return.
const MAX_SLOW_WAIT: Duration = Duration::from_secs(1);

pub(super) struct ScheduledMatch<T> {
    pub(super) state: T,
    pub(super) paced: PaceReport,
    /// `None` if it is unpaced.
    schedule: Option<Schedule>,
    seat: u32,
    overruns: u32,
}

impl<T> ScheduledMatch<T> {
    pub(super) fn begin_step(&mut self, now: Duration) -> Turn {
        self.paced.steps += 1;
        (self.schedule.as_mut()).map_or(Turn::default(), |schedule| {
            schedule.begin_step(now, &mut self.paced)
        })
    }

    fn is_slow(&self) -> bool {
        self.overruns >= MAX_OVERRUNS
    }
}

/// By deadline and seat.
type Deadlines<T> = BTreeMap<(Duration, u32), Box<ScheduledMatch<T>>>;

pub(super) struct Agenda<T> {
    timely: Deadlines<T>,
    slow: Deadlines<T>,
    /// These two include the matches that are being stepped.
    len: u32,
    slow_len: u32,
    /// The seat of each step under way, and from when it counts as slow.
    running: Vec<(u32, Duration)>,
    threads: usize,
    free_seats: BTreeSet<u32>,
}

impl<T> Agenda<T> {
    pub(super) fn new(threads: usize) -> Self {
        let (timely, slow, len, slow_len, running, free_seats) = Default::default();
        Self {
            timely,
            slow,
            len,
            slow_len,
            running,
            threads,
            free_seats,
        }
    }

    pub(super) fn len(&self) -> usize {
        self.len as usize
    }

    pub(super) fn add(&mut self, state: T, rate: Option<Rate>, now: Duration) {
        let seat = self.free_seats.pop_first().unwrap_or(self.len);
        let schedule = rate.map(|rate| {
            // 0, 1/2, 1/4, 3/4, 1/8 and so on of a period, which is an even spread however many there are.
            let phase = rate
                .period()
                .mul_f64(f64::from(seat.reverse_bits()) / 2f64.powi(32));
            Schedule::new(
                rate,
                rate.length_of(rate.steps_in(now) + 1) + phase,
                DEFAULT_MAX_CATCH_UP,
            )
        });
        self.len += 1;
        self.queue(
            Box::new(ScheduledMatch {
                state,
                paced: PaceReport::default(),
                schedule,
                seat,
                overruns: 0,
            }),
            now,
        );
    }

    pub(super) fn take_due(&mut self, now: Duration) -> Option<Box<ScheduledMatch<T>>> {
        let first = |queue: &Deadlines<T>| queue.keys().next().map_or(Duration::MAX, |key| key.0);
        let (timely, slow) = (
            first(&self.timely),
            first(&self.slow).saturating_add(self.slow_wait(now)),
        );
        if timely.min(slow) > now {
            return None;
        }
        let queue = if slow < timely {
            &mut self.slow
        } else {
            &mut self.timely
        };
        let (_, entry) = queue.pop_first()?;
        let allowed = entry.schedule.as_ref().map_or(Duration::MAX, |schedule| {
            schedule.rate.period() * MAX_OVERRUNS.saturating_sub(entry.overruns)
        });
        self.running.push((entry.seat, now.saturating_add(allowed)));
        Some(entry)
    }

    /// When the next step falls due, leaving out the steps for which `is_covered` holds.
    pub(super) fn next_start(
        &self,
        now: Duration,
        is_covered: impl Fn(Duration) -> bool,
    ) -> Duration {
        let first = |queue: &Deadlines<T>, wait| {
            let mut starts = queue.keys().map(|key| key.0.saturating_add(wait));
            starts
                .find(|&start| !is_covered(start))
                .unwrap_or(Duration::MAX)
        };
        first(&self.timely, Duration::ZERO).min(first(&self.slow, self.slow_wait(now)))
    }

    pub(super) fn give_back(
        &mut self,
        mut entry: Box<ScheduledMatch<T>>,
        took: Duration,
        now: Duration,
    ) {
        self.end_step(&entry);
        let has_overrun =
            (entry.schedule.as_ref()).is_some_and(|schedule| took > schedule.rate.period());
        entry.overruns = if has_overrun {
            entry.overruns.saturating_add(1)
        } else {
            0
        };
        self.queue(entry, now);
    }

    pub(super) fn retire(&mut self, entry: &ScheduledMatch<T>) {
        self.end_step(entry);
        self.len -= 1;
        self.free_seats.insert(entry.seat);
    }

    fn end_step(&mut self, entry: &ScheduledMatch<T>) {
        self.running.retain(|&(seat, _)| seat != entry.seat);
        self.slow_len -= u32::from(entry.is_slow());
    }

    fn queue(&mut self, entry: Box<ScheduledMatch<T>>, now: Duration) {
        self.slow_len += u32::from(entry.is_slow());
        let deadline = entry.schedule.as_ref().map_or(now, Schedule::deadline);
        let queue = if entry.is_slow() {
            &mut self.slow
        } else {
            &mut self.timely
        };
        queue.insert((deadline, entry.seat), entry);
    }

    /// Slow matches leave the last thread to the others, if there are any.
    fn slow_wait(&self, now: Duration) -> Duration {
        let slow_running = self
            .running
            .iter()
            .filter(|&&(_, slow_from)| slow_from <= now)
            .count();
        match slow_running >= (self.threads - 1).max(1) && self.slow_len < self.len {
            true => MAX_SLOW_WAIT,
            false => Duration::ZERO,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MS: Duration = Duration::from_millis(1);

    fn agenda(threads: usize, matches: usize) -> Agenda<usize> {
        let mut agenda = Agenda::new(threads);
        (0..matches).for_each(|number| agenda.add(number, Some(Rate::new(125)), Duration::ZERO));
        agenda
    }

    #[test]
    fn deadlines_are_spread_over_the_period_and_a_free_seat_is_taken_again() {
        let mut agenda = agenda(1, 8);
        let starts =
            |agenda: &Agenda<_>| Vec::from_iter(agenda.timely.keys().map(|key| key.0.as_millis()));
        assert_eq!(starts(&agenda), Vec::from_iter(8..16));
        let first = agenda.take_due(8 * MS).unwrap();
        assert!(agenda.take_due(8 * MS).is_none());
        agenda.retire(&first);
        agenda.add(8, Some(Rate::new(125)), 8 * MS);
        assert_eq!(starts(&agenda), Vec::from_iter(9..17));
    }

    /// Runs two threads on simulated time, and returns how each match fared after the first second.
    fn simulate(matches: usize, step_ms: impl Fn(usize, u32) -> u32) -> Vec<PaceReport> {
        let (mut agenda, mut threads) = (agenda(2, matches), [None, None]);
        let mut reports = vec![PaceReport::default(); matches];
        for now in 0..11_000 {
            for thread in &mut threads {
                if let Some((entry, start, _)) = thread.take_if(|(_, _, end)| *end <= now) {
                    agenda.give_back(entry, (now - start) * MS, now * MS);
                }
                if thread.is_none()
                    && let Some(mut entry) = agenda.take_due(now * MS)
                {
                    let (turn, report) = (entry.begin_step(now * MS), &mut reports[entry.state]);
                    report.steps += u64::from(now >= 1000);
                    report.late_steps += u64::from(now >= 1000 && turn.lateness > 8 * MS);
                    let end = now + step_ms(entry.state, now);
                    *thread = Some((entry, now, end));
                }
            }
        }
        reports
    }

    #[test]
    fn slow_matches_share_all_threads_but_one() {
        let reports = simulate(6, |number, _| if number < 3 { 20 } else { 1 });
        assert!(
            reports[..3]
                .iter()
                .all(|slow| slow.steps.abs_diff(166) <= 1),
            "{reports:?}"
        );
        assert!(
            reports[3..]
                .iter()
                .all(|timely| (timely.steps, timely.late_steps) == (1250, 0)),
            "{reports:?}"
        );
    }

    #[test]
    fn a_match_that_hangs_at_once_counts_as_slow() {
        let reports = simulate(3, |number, _| [1_000_000, 20, 1][number]);
        assert!(
            reports[2].steps > 1200 && reports[2].late_steps < 40,
            "{reports:?}"
        );
    }

    #[test]
    fn a_slow_match_that_hangs_does_not_starve_one_that_recovers() {
        let reports = simulate(3, |number, now| match (number, now) {
            (0 | 1, ..500) => 20,
            (0, _) => 1_000_000,
            (1, ..3000) => 20,
            _ => 1,
        });
        assert!(
            reports[1].steps > 800 && reports[2].steps > 1200,
            "{reports:?}"
        );
    }
}
