//! A ghost's states over time, and those between them.

use std::collections::VecDeque;

use tickwright::{Tick, Ticks};

use super::Moment;

/// Half a second's delay at 1,000 Hz. It matters only to a track that is never advanced.
const MAX_SAMPLES: usize = 512;

/// A value that has others between any two. Implement it for your ghost, and blend another crate's vectors there, or as
/// arrays.
pub trait Blend: Clone {
    /// The one that is `share`, from 0 to 1, of the way to `later`. What cannot change by degrees, or has
    /// teleported, stays as it is in `self`.
    fn blend(&self, later: &Self, share: f32) -> Self;
}

impl Blend for f32 {
    fn blend(&self, later: &Self, share: f32) -> Self {
        self + (later - self) * share
    }
}

impl Blend for f64 {
    fn blend(&self, later: &Self, share: f32) -> Self {
        self + (later - self) * Self::from(share)
    }
}

impl<T: Blend, const N: usize> Blend for [T; N] {
    fn blend(&self, later: &Self, share: f32) -> Self {
        std::array::from_fn(|axis| self[axis].blend(&later[axis], share))
    }
}

/// The states that have come for one ghost, to be shown at a [`ServerClock`](crate::ServerClock)'s view.
///
/// ```
/// use tickwright::{Tick, Ticks};
/// use tickwright_net::{Moment, Track};
///
/// let mut height = Track::new(Ticks(6));
/// height.push(Tick(10), 1.0_f32);
/// height.push(Tick(12), 2.0);
/// height.end(Tick(14));
/// let shown = [9.0, 11.5, 13.0, 14.0].map(|ticks| height.advance(Moment::from_ticks(ticks)));
/// assert_eq!(shown, [None, Some(1.75), Some(2.0), None]);
/// ```
#[derive(Clone, Debug)]
pub struct Track<T> {
    samples: VecDeque<(Tick, T)>,
    max_gap: Ticks,
    end: Option<Tick>,
}

impl<T: Blend> Track<T> {
    /// A ghost at rest gets no updates, so a change after a longer gap than `max_gap` is taken to have begun
    /// only that long before. Make it a few times the usual gap between updates.
    pub fn new(max_gap: Ticks) -> Self {
        Self {
            samples: VecDeque::new(),
            max_gap: max_gap.max(Ticks(1)),
            end: None,
        }
    }

    /// Adds the state after that tick, in place of any that are no older. It undoes an [`end`](Self::end).
    pub fn push(&mut self, tick: Tick, state: T) {
        while self
            .samples
            .pop_back_if(|(newest, _)| *newest >= tick)
            .is_some()
        {}
        let start = Tick(tick.0.saturating_sub(self.max_gap.0));
        let rest = self
            .samples
            .back()
            .filter(|(newest, _)| *newest < start)
            .map(|(_, state)| (start, state.clone()));
        self.samples.extend(rest.into_iter().chain([(tick, state)]));
        self.samples
            .drain(..self.samples.len().saturating_sub(MAX_SAMPLES));
        self.end = None;
    }

    /// Says that the ghost was removed in that tick. It is shown until the view gets there.
    pub fn end(&mut self, tick: Tick) {
        self.end = Some(tick);
    }

    /// Whether the view is past its end, so that it can be dropped.
    pub fn has_ended(&self, view: Moment) -> bool {
        self.end.is_some_and(|end| end <= view.tick())
    }

    /// The state at `view`, forgetting those before it. After the newest it stays as that is. `None` before the
    /// first and from the end on.
    pub fn advance(&mut self, view: Moment) -> Option<T> {
        while self
            .samples
            .get(1)
            .is_some_and(|(next, _)| *next <= view.tick())
        {
            self.samples.pop_front();
        }
        let (tick, state) = self
            .samples
            .front()
            .filter(|(tick, _)| *tick <= view.tick() && !self.has_ended(view))?;
        Some(match self.samples.get(1) {
            Some((next, later)) => state.blend(later, view.share_between(*tick, *next)),
            None => state.clone(),
        })
    }
}
