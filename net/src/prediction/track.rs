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

macro_rules! floats {
    ($($type:ty)*) => {$(
        /// It is exact at both ends, and never beyond them. To or from a number that is not finite is a teleport.
        impl Blend for $type {
            #[inline]
            fn blend(&self, later: &Self, share: f32) -> Self {
                let (from, to, share) = (*self, *later, Self::from(share));
                if share >= 1.0 {
                    to
                } else if share > 0.0 && from.is_finite() && to.is_finite() {
                    // The whole way may be longer than the largest number.
                    let half = (to / 2.0 - from / 2.0) * share;
                    let mixed = if (2.0 * half).is_finite() { from + 2.0 * half } else { from + half + half };
                    mixed.clamp(from.min(to), from.max(to))
                } else {
                    from
                }
            }
        }
    )*};
}

floats!(f32 f64);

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
    /// The last that it was advanced to.
    view: Moment,
    /// It has been shown, or the server has gone back since its first state. So no view is too early for it.
    has_begun: bool,
}

impl<T: Blend> Track<T> {
    /// A ghost at rest gets no updates, so a change after a longer gap than `max_gap` is taken to have begun
    /// only that long before. Make it a few times the usual gap between updates.
    pub fn new(max_gap: Ticks) -> Self {
        Self {
            samples: VecDeque::new(),
            max_gap: max_gap.max(Ticks(1)),
            end: None,
            view: Moment::default(),
            has_begun: false,
        }
    }

    /// Adds the state after that tick, in place of any that are no older. It undoes an [`end`](Self::end).
    pub fn push(&mut self, tick: Tick, state: T) {
        self.has_begun |=
            self.end.is_none() && (self.samples.back()).is_some_and(|(newest, _)| *newest > tick);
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

    /// Whether the view is past its end, or has gone back to before that with the server. It can then be dropped.
    pub fn has_ended(&self, view: Moment) -> bool {
        self.end
            .is_some_and(|end| end <= view.tick() || view < self.view)
    }

    /// The state at `view`, forgetting those before it. After the newest it stays as that is. `None` before the
    /// ghost's creation and from the end on.
    pub fn advance(&mut self, view: Moment) -> Option<T> {
        if self.has_ended(view) {
            self.end = Some(Tick(0));
            self.has_begun = false;
            self.samples.clear();
        }
        self.view = view;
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
            .filter(|(tick, _)| self.has_begun || *tick <= view.tick())?;
        self.has_begun = true;
        Some(match self.samples.get(1) {
            Some((next, later)) => state.blend(later, view.share_between(*tick, *next)),
            None => state.clone(),
        })
    }
}
