//! Lag compensation: where the targets were.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};
use tickwright::{ObjectId, Tick, Ticks};

use super::{Blend, Moment};

#[derive(Clone, Debug, Serialize, Deserialize)]
struct RecordedTick<T> {
    tick: Tick,
    /// In the order of their slots.
    states: Vec<(ObjectId, T)>,
}

impl<T> RecordedTick<T> {
    fn get(&self, object: ObjectId) -> Option<&T> {
        let slot_of = |(object, _): &(ObjectId, T)| object.index();
        // Right whenever the targets' slots up to this one have no gap.
        let guess = object.index().wrapping_sub(slot_of(self.states.first()?));
        let place = match self.states.get(guess).map(slot_of) == Some(object.index()) {
            true => guess,
            false => (self.states.binary_search_by_key(&object.index(), slot_of)).ok()?,
        };
        let (found, state) = &self.states[place];
        (*found == object).then_some(state)
    }
}

/// The server's record of its targets' recent states, so that a shot can be tested against what was on the
/// shooter's screen: the states at its move's [`view`](crate::Move::view).
///
/// A client may claim any view, so none reaches further back than the greatest age. Once warm, it allocates
/// nothing.
///
/// ```
/// use tickwright::{ObjectId, Tick, Ticks};
/// use tickwright_net::{History, Moment};
///
/// let (mut history, runner) = (History::new(Ticks(30)), ObjectId::from_bits(1 << 32));
/// (1..=100).for_each(|tick| history.record(Tick(tick), [(runner, tick as f32)]));
/// let seen = [90.5, 3.0, 500.0].map(|ticks| history.at(runner, Moment::from_ticks(ticks)));
/// assert_eq!(seen, [Some(90.5), Some(70.0), Some(100.0)]);
/// ```
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct History<T> {
    max_age: Ticks,
    /// Oldest first.
    frames: VecDeque<RecordedTick<T>>,
}

impl<T: Blend> History<T> {
    /// An empty one, that will reach back `max_age` from the newest tick.
    pub fn new(max_age: Ticks) -> Self {
        Self {
            max_age,
            frames: VecDeque::new(),
        }
    }

    /// Adds the targets' states after that tick, as their ghosts show them, in place of any that are no older.
    /// Ticks may be skipped. It is fastest with the objects in the order of their slots.
    pub fn record(&mut self, tick: Tick, states: impl IntoIterator<Item = (ObjectId, T)>) {
        let mut spare = None;
        while let Some(frame) = self.frames.pop_back_if(|newest| newest.tick >= tick) {
            spare = Some(frame);
        }
        while self
            .frames
            .get(1)
            .is_some_and(|next| tick.since(next.tick) >= self.max_age)
        {
            spare = self.frames.pop_front();
        }
        let mut buffer = spare.map(|frame| frame.states).unwrap_or_default();
        buffer.clear();
        buffer.extend(states);
        buffer.sort_unstable_by_key(|(object, _)| object.index());
        self.frames.push_back(RecordedTick {
            tick,
            states: buffer,
        });
    }

    /// The nearest moment to `view` that is neither too old nor yet to come.
    pub fn limit(&self, view: Moment) -> Moment {
        let (oldest, newest) = (self.frames.front(), self.frames.back());
        oldest.zip(newest).map_or(view, |(oldest, newest)| {
            let newest = Moment::from(newest.tick);
            view.clamp((newest - self.max_age).max(oldest.tick.into()), newest)
        })
    }

    /// An object's state at the [limited](Self::limit) `view`. `None` if it was no target then.
    pub fn at(&self, object: ObjectId, view: Moment) -> Option<T> {
        let (view, place) = self.find(view)?;
        Some(self.blended(self.frames[place].get(object)?, object, view, place))
    }

    /// All that were targets then, with their states.
    pub fn all_at(&self, view: Moment) -> impl Iterator<Item = (ObjectId, T)> {
        self.find(view).into_iter().flat_map(move |(view, place)| {
            (self.frames[place].states.iter())
                .map(move |(object, state)| (*object, self.blended(state, *object, view, place)))
        })
    }

    /// The limited view, and the place of the last frame up to it.
    fn find(&self, view: Moment) -> Option<(Moment, usize)> {
        let view = self.limit(view);
        Some((
            view,
            self.frames
                .partition_point(|frame| frame.tick <= view.tick())
                .checked_sub(1)?,
        ))
    }

    fn blended(&self, state: &T, object: ObjectId, view: Moment, place: usize) -> T {
        match self
            .frames
            .get(place + 1)
            .and_then(|next| Some((next.tick, next.get(object)?)))
        {
            Some((next, later)) => {
                state.blend(later, view.share_between(self.frames[place].tick, next))
            }
            None => state.clone(),
        }
    }
}
