//! The client's side of an object that it controls.

use std::collections::VecDeque;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::messages::{Checksum, MOVES_PER_MESSAGE, Predicted};
use super::{Confirmation, Controlled, MAX_PENDING_MOVES, Moment, Move, MoveNumber, Moves};
use crate::protocol::bits::BitWriter;

/// Applies a client's moves at once, keeps them until the server has run them, and replays them when the
/// server's state turns out to be another. The [guide](crate#prediction) has the whole loop.
///
/// It has no state until the server's first [`Confirmation`]. Make a new one for each connection.
///
/// ```
/// # use serde::{Deserialize, Serialize};
/// # use tickwright::{Tick, Ticks};
/// # use tickwright_net::{Authority, Controlled, Moment, Move, Pack, Predictor};
/// # #[derive(Pack, Clone, Serialize, Deserialize)]
/// # struct Runner { x: i32 }
/// # impl Controlled for Runner { const NAME: &str = "runner"; type Input = i8; }
/// // `Runner` is the example of `Controlled`, and `from_the_server(x)` a `Confirmation` that puts it at `x`.
/// let step = |runner: &mut Runner, next: &Move<i8>| runner.x += i32::from(next.input);
/// # let server = Authority::new(Ticks(30));
/// # let from_the_server = |x| server.confirmation(Tick(0), &Runner { x });
/// let mut predictor = Predictor::new();
/// predictor.confirm(&from_the_server(0), step);
///
/// // Moves show at once.
/// predictor.apply(2, Moment::default(), step);
/// predictor.apply(3, Moment::default(), step);
/// assert_eq!((predictor.state().unwrap().x, predictor.pending()), (5, 2));
///
/// // The server has run neither yet, and has put the runner elsewhere. Both are replayed from there.
/// let before = predictor.confirm(&from_the_server(100), step);
/// assert_eq!((before.unwrap().x, predictor.state().unwrap().x), (5, 105));
/// ```
#[derive(Clone, Serialize, Deserialize)]
#[serde(bound = "")]
pub struct Predictor<C: Controlled> {
    state: Option<C>,
    /// The last move that the server has run, and what this side had after it.
    confirmed: MoveNumber,
    confirmed_checksum: Option<Checksum>,
    pending: VecDeque<Predicted<C::Input>>,
    /// The move after which it last took the server's state.
    basis: MoveNumber,
    /// The last of the older moves that has been repeated.
    repeated: MoveNumber,
    /// Smoothed, in moves.
    lead: f32,
    corrections: u64,
    /// The last confirmation was of earlier moves than the one before, and the next will tell again.
    #[serde(skip)]
    has_server_gone_back: bool,
}

impl<C: Controlled> Predictor<C> {
    /// One that waits for the server.
    pub fn new() -> Self {
        Self {
            state: None,
            confirmed: Default::default(),
            confirmed_checksum: None,
            pending: Default::default(),
            basis: Default::default(),
            repeated: Default::default(),
            lead: 0.0,
            corrections: 0,
            has_server_gone_back: false,
        }
    }

    /// The state after all moves so far.
    pub fn state(&self) -> Option<&C> {
        self.state.as_ref()
    }

    /// Whether it can take a move: it has a state, and fewer than 256 moves are unconfirmed.
    pub fn is_ready(&self) -> bool {
        self.state.is_some() && self.pending.len() < MAX_PENDING_MOVES
    }

    /// Makes this step's move. `view` is the moment at which the player sees the other ghosts, and `step` the
    /// function that the server runs too. Returns the move's number, and what `step` did. `None` unless it
    /// [is ready](Self::is_ready).
    pub fn apply<R>(
        &mut self,
        mut input: C::Input,
        view: Moment,
        step: impl FnOnce(&mut C, &Move<C::Input>) -> R,
    ) -> Option<(MoveNumber, R)> {
        let (is_ready, number) = (self.is_ready(), self.confirmed.plus(self.pending.len() + 1));
        let state = self.state.as_mut().filter(|_| is_ready)?;
        BitWriter::rounding(&mut input);
        let next = Move::new(input, number, view);
        let (effect, input) = (step(state, &next), next.input);
        self.pending.push_back(Predicted {
            input,
            view,
            checksum: Checksum::rounding(state, number),
        });
        Some((number, effect))
    }

    /// What to send the server in this step: the newest 16 unconfirmed moves, and of any older ones the next 16 in
    /// turn. So each is repeated until it is confirmed, and a long round trip or an outage costs no more bytes.
    pub fn moves(&mut self) -> impl Iterator<Item = Moves<C>> {
        let older = self.pending.len().saturating_sub(MOVES_PER_MESSAGE);
        let turn = Some(self.repeated.0.saturating_sub(self.confirmed.0) as usize)
            .filter(|&turn| turn < older)
            .unwrap_or(0);
        let ranges = [
            turn..older.min(turn + MOVES_PER_MESSAGE),
            older..self.pending.len(),
        ];
        self.repeated = self.confirmed.plus(if ranges[0].end < older {
            ranges[0].end
        } else {
            0
        });
        // A server that has gone back must hear how far the moves have got, even if none is new.
        let reminder = (self.has_server_gone_back && self.pending.is_empty()).then_some(0..0);
        ranges
            .into_iter()
            .filter(|range| !range.is_empty())
            .chain(reminder)
            .map(|range| Moves {
                confirmed: self.confirmed,
                skipped: range.start as u8,
                basis: self.basis,
                timeline: self.corrections as u8,
                moves: self.pending.range(range).cloned().collect(),
            })
    }

    /// Forgets the moves that the server has run. If it came to another state, this takes that, replays the
    /// other moves on it by `step`, whose results it drops, and returns the state that it had, for a
    /// [`Smoothing`](crate::Smoothing).
    ///
    /// A confirmation of moves that were never made holds all the same, and the next move follows those.
    pub fn confirm<R>(
        &mut self,
        confirmation: &Confirmation<C>,
        mut step: impl FnMut(&mut C, &Move<C::Input>) -> R,
    ) -> Option<C> {
        self.has_server_gone_back = confirmation.ran < self.confirmed;
        let ran = usize::try_from(confirmation.ran.0.checked_sub(self.confirmed.0)?)
            .unwrap_or(usize::MAX);
        if ran > 0 {
            self.confirmed_checksum = self.pending.get(ran - 1).map(|last| last.checksum);
            self.pending.drain(..ran.min(self.pending.len()));
        }
        self.confirmed = confirmation.ran;
        self.lead += (f32::from(confirmation.lead) - self.lead) / 8.0;

        let truth = confirmation.state.as_ref()?;
        let checksum = Checksum::of(truth, self.confirmed);
        // For a round trip after a correction, the server still runs moves with the old checksums.
        if self.confirmed_checksum.replace(checksum) == Some(checksum) {
            return None;
        }
        let mut state = truth.clone();
        for (place, pending) in (1..).zip(&mut self.pending) {
            let number = self.confirmed.plus(place);
            step(
                &mut state,
                &Move::new(pending.input.clone(), number, pending.view),
            );
            pending.checksum = Checksum::rounding(&mut state, number);
        }
        self.basis = self.confirmed;
        self.state.replace(state).inspect(|_| self.corrections += 1)
    }

    /// What to multiply the server's period by, for the time between two moves: from 0.9 to 2, and near 1 while
    /// all is well. It keeps moves from queueing at the server, and the server from running out of them.
    pub fn period_factor(&self) -> f32 {
        // The longer a change takes to show, the gentler it must be.
        let round_trip_moves = (self.pending.len() as f32 - self.lead).max(0.0);
        (1.0 + self.lead / (40.0 + 2.0 * round_trip_moves)).clamp(0.9, 2.0)
    }

    /// The last move that the server is known to have run.
    pub fn confirmed(&self) -> MoveNumber {
        self.confirmed
    }

    /// How many moves follow that one.
    pub fn pending(&self) -> usize {
        self.pending.len()
    }

    /// How often a prediction has been wrong.
    pub fn corrections(&self) -> u64 {
        self.corrections
    }
}

impl<C: Controlled> Default for Predictor<C> {
    fn default() -> Self {
        Self::new()
    }
}

impl<C: Controlled> fmt::Debug for Predictor<C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Predictor")
            .field("confirmed", &self.confirmed)
            .field("pending", &self.pending.len())
            .finish_non_exhaustive()
    }
}
