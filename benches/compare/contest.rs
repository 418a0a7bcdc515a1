//! The rules: contenders take turns, and must agree on a checksum after every round.

use std::time::{Duration, Instant};

/// Measured rounds, after one for warming up.
const ROUNDS: usize = 9;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scale {
    Full,
    Tiny,
}

impl Scale {
    pub fn pick<T>(self, full: T, tiny: T) -> T {
        if self == Scale::Full { full } else { tiny }
    }
}

pub struct Round {
    pub samples: Vec<f64>,
    pub checksum: u64,
}

impl Round {
    /// A round whose one sample is the time per item, in nanoseconds.
    pub fn nanos_each(time: Duration, items: usize, checksum: u64) -> Self {
        let samples = vec![time.as_secs_f64() * 1e9 / items as f64];
        Self { samples, checksum }
    }

    /// A round whose one sample is the time per item, in microseconds.
    pub fn micros_each(time: Duration, items: usize, checksum: u64) -> Self {
        Self::nanos_each(time, items * 1000, checksum)
    }
}

pub struct Contender {
    name: &'static str,
    /// Runs a round, told whether it is the warm-up.
    round: Box<dyn FnMut(bool) -> Round>,
}

impl Contender {
    pub fn new(name: &'static str, round: impl FnMut(bool) -> Round + 'static) -> Self {
        let round = Box::new(round);
        Self { name, round }
    }
}

/// How the samples of all rounds become one value.
#[derive(Clone, Copy)]
pub enum Summary {
    Median,
    Percentile999,
    Worst,
    Mean,
}

impl Summary {
    fn of(self, mut samples: Vec<f64>) -> f64 {
        samples.sort_by(f64::total_cmp);
        let count = samples.len();
        match self {
            Self::Median => samples[count / 2],
            Self::Percentile999 => samples[count * 999 / 1000],
            Self::Worst => samples[count - 1],
            Self::Mean => samples.iter().sum::<f64>() / count as f64,
        }
    }
}

pub struct Outcome {
    pub ours: f64,
    pub peers: Vec<(&'static str, f64)>,
}

/// Runs the contenders, of which ours is the first.
pub fn run(
    mut contenders: Vec<Contender>,
    summary: Summary,
    scale: Scale,
) -> Result<Outcome, String> {
    let mut samples = vec![Vec::new(); contenders.len()];
    for number in 0..=scale.pick(ROUNDS, 1) {
        let mut ours = None;
        for (contender, samples) in contenders.iter_mut().zip(&mut samples) {
            let round = (contender.round)(number == 0);
            let (name, theirs, ours) = (
                contender.name,
                round.checksum,
                *ours.get_or_insert(round.checksum),
            );
            if theirs != ours || ours == 0 {
                return Err(format!(
                    "round {number}: {name}'s checksum is {theirs:x}, ours {ours:x}"
                ));
            }
            if number > 0 {
                samples.extend(round.samples);
            }
        }
    }
    let names = contenders.iter().map(|contender| contender.name);
    let mut values = names.zip(samples.into_iter().map(|samples| summary.of(samples)));
    let (_, ours) = values.next().ok_or("no contenders")?;
    let peers = values.collect();
    Ok(Outcome { ours, peers })
}

#[inline]
pub fn timed(work: impl FnOnce()) -> Duration {
    let start = Instant::now();
    work();
    start.elapsed()
}
