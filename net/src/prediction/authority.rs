//! The server's side of an object that a client controls.

use std::collections::VecDeque;
use std::fmt;

use serde::{Deserialize, Serialize};
use tickwright::{Tick, Ticks};

use super::messages::{Checksum, Predicted};
use super::{Confirmation, Controlled, MAX_PENDING_MOVES, Moment, MoveNumber, Moves};

/// One step of a controlled object, for the server to run.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Move<I> {
    /// What the player does.
    pub input: I,
    /// `None` for an idle move, which stands in for a client that has fallen silent.
    pub number: Option<MoveNumber>,
    /// The moment at which the client says that it saw the other ghosts; see [`History`](crate::History).
    pub view: Moment,
}

/// The alarm for a move that both sides began in one state and ended in two, with no
/// [excuse](Authority::excuse). They do not run the same function, or the client has altered its state. It is
/// corrected like any wrong prediction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the client and the server came apart in move {}", .number.0)]
#[non_exhaustive]
pub struct Desync {
    /// That move.
    pub number: MoveNumber,
}

/// A checksum is comparable with its neighbour's only if no correction came between them.
type Timeline = u8;

/// Runs each of one client's moves once, in order and no faster than the clock, and says when the client must be
/// corrected. Keep it in the world: it can be saved and hashed. The [guide](crate#prediction) has the whole loop.
///
/// Each step earns one move of *credit*. Moves that come late are made up at once from that, and those that
/// come early wait. The server may change the state between moves as it likes.
#[derive(Clone, Serialize, Deserialize)]
#[serde(bound = "")]
pub struct Authority<C: Controlled> {
    credit: u64,
    max_credit: u64,
    ran: MoveNumber,
    /// What the client predicted of that move.
    claim: Option<(Checksum, Timeline)>,
    view: Moment,
    waiting: VecDeque<(Predicted<C::Input>, Timeline)>,
    excused_steps: u64,
}

impl<C: Controlled> Authority<C> {
    /// `max_credit` is the most steps that a client may make up at once. While it is further behind, the object
    /// makes idle moves, so that it does not hang in the air. Half a second suits most games.
    pub fn new(max_credit: Ticks) -> Self {
        let (ran, view, waiting) = Default::default();
        Self {
            credit: 0,
            max_credit: max_credit.0,
            ran,
            claim: None,
            view,
            waiting,
            excused_steps: 0,
        }
    }

    /// Queues those of the moves that are next. Beyond 256 it takes none, and the client repeats them.
    pub fn receive(&mut self, message: &Moves<C>) {
        // Only a server that has been rolled back is behind its own confirmations.
        if message.confirmed > self.ran {
            (self.ran, self.claim) = (message.confirmed, None);
            self.waiting.clear();
        }
        let first = message.confirmed.plus(usize::from(message.skipped) + 1);
        for (number, predicted) in (first.0..).zip(&message.moves) {
            match number
                .checked_sub(self.ran.0 + 1)
                .map(|place| place as usize)
            {
                Some(place) if place < self.waiting.len() => {
                    let (known, timeline) = &mut self.waiting[place];
                    (known.checksum, *timeline) = (predicted.checksum, message.timeline);
                }
                Some(place) if place == self.waiting.len() && place < MAX_PENDING_MOVES => {
                    self.waiting
                        .push_back((predicted.clone(), message.timeline));
                }
                _ => {}
            }
        }
    }

    /// Earns this step's credit, and has `step` run the moves that are due. Call it once in each step.
    /// Until the client's first move, which may follow a long load, it does nothing.
    pub fn run(
        &mut self,
        state: &mut C,
        mut step: impl FnMut(&mut C, &Move<C::Input>),
    ) -> Option<Desync> {
        if self.ran == MoveNumber(0) && self.waiting.is_empty() {
            return None;
        }
        let (is_excused, mut desync) = (self.excused_steps > 0, None);
        (self.credit, self.excused_steps) = (self.credit + 1, self.excused_steps.saturating_sub(1));
        while let Some((
            Predicted {
                input,
                view,
                checksum,
            },
            timeline,
        )) = self.waiting.pop_front_if(|_| self.credit > 0)
        {
            let began_alike = self.claim == Some((Checksum::of(state, self.ran), timeline));
            (self.credit, self.ran) = (self.credit - 1, self.ran.plus(1));
            (self.claim, self.view) = (Some((checksum, timeline)), view);
            step(
                state,
                &Move {
                    input,
                    number: Some(self.ran),
                    view,
                },
            );
            if began_alike && !is_excused && Checksum::of(state, self.ran) != checksum {
                desync.get_or_insert(Desync { number: self.ran });
            }
        }
        if self.credit > self.max_credit {
            (self.credit, self.claim) = (self.credit - 1, None);
            step(
                state,
                &Move {
                    input: C::Input::default(),
                    number: None,
                    view: self.view,
                },
            );
        }
        desync
    }

    /// What to send the client in this step, after [`run`](Self::run). It holds `state` only while the client's
    /// checksum differs.
    pub fn confirmation(&self, tick: Tick, state: &C) -> Confirmation<C> {
        let is_right = self
            .claim
            .is_some_and(|(checksum, _)| checksum == Checksum::of(state, self.ran));
        let credit = self.credit.min(i16::MAX as u64) as i16;
        Confirmation {
            tick,
            ran: self.ran,
            lead: self.waiting.len() as i16 - credit,
            state: (!is_right).then(|| state.clone()),
        }
    }

    /// Raises no [`Desync`] for that many steps. Call it when something outside the state that moves depend on
    /// has changed, such as the terrain, since the client hears of that late.
    pub fn excuse(&mut self, steps: Ticks) {
        self.excused_steps = self.excused_steps.max(steps.0);
    }
}

impl<C: Controlled> fmt::Debug for Authority<C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Authority")
            .field("ran", &self.ran)
            .field("waiting", &self.waiting.len())
            .field("credit", &self.credit)
            .finish_non_exhaustive()
    }
}
