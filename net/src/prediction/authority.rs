//! The server's side of an object that a client controls.

use std::collections::VecDeque;
use std::fmt;

use serde::{Deserialize, Serialize};
use tickwright::{Tick, Ticks};

use super::messages::{Checksum, Predicted};
use super::{Confirmation, Controlled, MAX_PENDING_MOVES, Moment, Move, MoveNumber, Moves};

/// The alarm for a client that has gone from a true state to a wrong one, though the server had not touched the
/// object and there was no [excuse](Authority::excuse). The two do not run the same function, or the client has
/// altered its state. It is corrected like any wrong prediction, and if it lasts is raised again each round trip.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the client and the server came apart in move {}", .number.0)]
#[non_exhaustive]
pub struct Desync {
    /// The first move that is known to be wrong, which is the client's count of its ticks.
    pub number: MoveNumber,
}

/// What the client predicted of one move, and from which correction.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
struct Claim {
    checksum: Checksum,
    basis: MoveNumber,
    timeline: u8,
}

#[derive(Clone, Serialize, Deserialize)]
struct Waiting<I> {
    input: I,
    view: Moment,
    claim: Claim,
}

/// Runs each of one client's moves once, in order and no faster than the clock, and says when the client must be
/// corrected. Keep it in the world: it can be saved and hashed. [`serve_moves`](crate::serve_moves) drives one for each client.
///
/// Each step earns one move of *credit*. Moves that come late are made up at once from that, and those that
/// come early wait. The server may change the state between moves as it likes.
///
/// ```
/// # use serde::{Deserialize, Serialize};
/// # use tickwright::{Tick, Ticks};
/// # use tickwright_net::{Authority, Controlled, Moment, Move, Pack, Predictor};
/// # #[derive(Pack, Clone, Serialize, Deserialize)]
/// # struct Runner { x: i32 }
/// # impl Controlled for Runner { const NAME: &str = "runner"; type Input = i8; }
/// // `Runner` is the example of `Controlled`.
/// let step = |runner: &mut Runner, next: &Move<i8>| runner.x += i32::from(next.input);
/// let (mut runner, mut authority) = (Runner { x: 0 }, Authority::new(Ticks(30)));
/// # let mut client = Predictor::new();
/// # client.confirm(&authority.confirmation(Tick(0), &runner), step);
/// # (0..3).for_each(|_| _ = client.apply(10, Moment::default(), step));
/// # let three_moves_of_ten = client.moves().next().unwrap();
///
/// // A client that sends its `Moves` early, and twice, gets no further for it.
/// authority.receive(&three_moves_of_ten);
/// authority.receive(&three_moves_of_ten);
/// let desync = authority.run(&mut runner, step);
/// assert_eq!((runner.x, authority.waiting(), desync), (10, 2, None));
///
/// let for_the_client = authority.confirmation(Tick(1), &runner);
/// assert_eq!(for_the_client.ran, authority.ran());
/// ```
#[derive(Clone, Serialize, Deserialize)]
#[serde(bound = "")]
pub struct Authority<C: Controlled> {
    credit: u64,
    max_credit: u64,
    ran: MoveNumber,
    /// What the client predicted of the last move that was run.
    claim: Option<Claim>,
    /// The state as the last step left it.
    left: Option<Checksum>,
    /// A client that has taken the state after this move, or a later one, has had no reason to go wrong.
    calm_from: MoveNumber,
    view: Moment,
    waiting: VecDeque<Waiting<C::Input>>,
    excused_steps: u64,
}

impl<C: Controlled> Authority<C> {
    /// `max_credit` is the most steps that a client may make up at once. While it is further behind, the object
    /// makes idle moves, so that it does not hang in the air. Half a second suits most games.
    pub fn new(max_credit: Ticks) -> Self {
        Self {
            credit: 0,
            max_credit: max_credit.0,
            ran: Default::default(),
            claim: None,
            left: Default::default(),
            calm_from: Default::default(),
            view: Default::default(),
            waiting: Default::default(),
            excused_steps: 0,
        }
    }

    /// Queues those of the moves that are next. Beyond 256 it takes none, and the client repeats them.
    pub fn receive(&mut self, message: &Moves<C>) {
        if message.is_rollback_notice() {
            return self.note_rollback();
        }
        // Only a server that has been rolled back is behind its own confirmations.
        if message.confirmed > self.ran {
            self.ran = message.confirmed;
            self.claim = None;
            self.note_rollback();
            self.waiting.clear();
        }
        let first = message.confirmed.plus(usize::from(message.skipped) + 1);
        for (
            number,
            Predicted {
                input,
                view,
                checksum,
            },
        ) in (first.0..).zip(&message.moves)
        {
            let claim = Claim {
                checksum: *checksum,
                basis: message.basis,
                timeline: message.timeline,
            };
            match number
                .checked_sub(self.ran.0 + 1)
                .and_then(|place| usize::try_from(place).ok())
            {
                Some(place) if place < self.waiting.len() => self.waiting[place].claim = claim,
                Some(place) if place == self.waiting.len() && place < MAX_PENDING_MOVES => {
                    self.waiting.push_back(Waiting {
                        input: input.clone(),
                        view: *view,
                        claim,
                    });
                }
                _ => {}
            }
        }
    }

    /// Corrections from before it may be on their way, for any move that the client has made.
    fn note_rollback(&mut self) {
        self.calm_from = self.ran.plus(MAX_PENDING_MOVES + 1);
    }

    /// Earns this step's credit, and has `step` run the moves that are due. Call it once in each step. Until the
    /// client's first move, which may follow a long load, it runs nothing.
    #[must_use = "a desync is a bug in the game, or a cheat"]
    pub fn run<R>(
        &mut self,
        state: &mut C,
        mut step: impl FnMut(&mut C, &Move<C::Input>) -> R,
    ) -> Option<Desync> {
        let mut checksum = Checksum::rounding(state, self.ran);
        let mut desync = None;
        let is_excused = self.excused_steps > 0;
        if self.left.is_some_and(|left| left != checksum) {
            self.calm_from = self.calm_from.max(self.ran.plus(1));
        }
        self.credit += u64::from(self.ran > MoveNumber(0) || !self.waiting.is_empty());
        while let Some(Waiting { input, view, claim }) =
            self.waiting.pop_front_if(|_| self.credit > 0)
        {
            let was_right = self.claim.is_some_and(|last| last.checksum == checksum);
            let began_alike = self.claim.replace(claim) == Some(Claim { checksum, ..claim });
            self.credit -= 1;
            self.ran = self.ran.plus(1);
            self.view = view;
            step(state, &Move::new(input, self.ran, view));
            checksum = Checksum::rounding(state, self.ran);
            if checksum != claim.checksum
                && !is_excused
                && (began_alike || claim.basis >= self.calm_from)
            {
                // Only a correction from a time that was undone can put a client wrong that was right.
                if was_right && !began_alike {
                    self.note_rollback();
                } else {
                    desync.get_or_insert(Desync { number: self.ran });
                    self.calm_from = self.calm_from.max(self.ran);
                }
            }
        }
        let idles = self.credit > self.max_credit;
        if idles {
            self.credit -= 1;
            self.claim = None;
            step(
                state,
                &Move {
                    input: C::Input::default(),
                    number: None,
                    view: self.view,
                },
            );
            checksum = Checksum::rounding(state, self.ran);
        }
        if idles || is_excused {
            self.calm_from = self.calm_from.max(self.ran.plus(1));
        }
        self.left = Some(checksum);
        self.excused_steps = self.excused_steps.saturating_sub(1);
        desync
    }

    /// What to send the client in this step, after [`run`](Self::run). It holds `state` only while the client's
    /// checksum differs.
    pub fn confirmation(&self, tick: Tick, state: &C) -> Confirmation<C> {
        let is_right = self
            .claim
            .is_some_and(|claim| claim.checksum == Checksum::of(state, self.ran));
        let credit = self.credit.min(i16::MAX as u64) as i16;
        Confirmation {
            tick,
            ran: self.ran,
            lead: self.waiting.len() as i16 - credit,
            state: (!is_right).then(|| state.clone()),
        }
    }

    /// The last move that has been run.
    pub fn ran(&self) -> MoveNumber {
        self.ran
    }

    /// How many have come early.
    pub fn waiting(&self) -> usize {
        self.waiting.len()
    }

    /// Raises no [`Desync`] for that many steps. Call it when something outside the state that moves depend on
    /// has changed, such as the terrain, since the client hears of that late.
    pub fn excuse(&mut self, steps: Ticks) {
        self.excused_steps = self.excused_steps.max(steps.0);
    }

    pub(super) fn excused_steps(&self) -> Ticks {
        Ticks(self.excused_steps)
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
