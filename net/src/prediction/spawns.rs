//! What a client's moves create, before the server has.

use tickwright::{ObjectId, Ticks};

use super::MoveNumber;

/// One thing that a move is predicted to create.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Spawn<T> {
    /// The move that made it.
    pub cause: MoveNumber,
    /// The server's object, once its ghost has come.
    pub ghost: Option<ObjectId>,
    /// The client's own copy.
    pub state: T,
    /// Its place among that move's, from 0.
    pub nth: usize,
    has_siblings: bool,
}

/// A client's predicted objects, such as its projectiles, each of which is matched to the server's.
///
/// The server puts the [number](crate::Move::number) of the move into the ghost that it creates, and if a move
/// creates several, which of them it is. The client then shows one of the two, and drops its own when the ghost goes or never comes.
///
/// ```
/// use tickwright::{ObjectId, Ticks};
/// use tickwright_net::{MoveNumber, Spawns};
///
/// let (mut shots, ghost) = (Spawns::new(Ticks(10)), ObjectId::from_bits(1 << 32));
/// shots.predict(MoveNumber(5), "fired");
/// shots.predict(MoveNumber(6), "refused");
/// assert!(shots.match_ghost(MoveNumber(5), ghost).is_some());
///
/// assert_eq!(shots.expire(MoveNumber(15)).count(), 0);
/// assert_eq!(Vec::from_iter(shots.expire(MoveNumber(16))), ["refused"]);
/// assert_eq!(shots.remove(ghost), Some("fired"));
/// ```
#[derive(Clone, Debug)]
pub struct Spawns<T> {
    all: Vec<Spawn<T>>,
    patience: Ticks,
}

impl<T> Spawns<T> {
    /// A ghost may come later than its move's confirmation, by up to `patience` confirmed moves.
    pub fn new(patience: Ticks) -> Self {
        Self {
            all: Vec::new(),
            patience,
        }
    }

    /// Adds what a move has just created. Do not call it again when that move is replayed.
    pub fn predict(&mut self, cause: MoveNumber, state: T) {
        let sibling = self.all.iter_mut().rfind(|spawn| spawn.cause == cause);
        let nth = sibling.map_or(0, |sibling| {
            sibling.has_siblings = true;
            sibling.nth + 1
        });
        self.all.push(Spawn {
            nth,
            has_siblings: nth > 0,
            cause,
            ghost: None,
            state,
        });
    }

    /// Gives a new ghost to that move's only spawn. `None` if it was not predicted, or if the move has several. Ghosts
    /// come in any order, so those need [`match_nth_ghost`](Self::match_nth_ghost).
    pub fn match_ghost(&mut self, cause: MoveNumber, ghost: ObjectId) -> Option<&mut T> {
        self.give(ghost, |spawn| spawn.cause == cause && !spawn.has_siblings)
    }

    /// Gives a new ghost to one of that move's spawns, counted from 0 in the order in which they were predicted. `None`
    /// if that one was not.
    pub fn match_nth_ghost(
        &mut self,
        cause: MoveNumber,
        nth: usize,
        ghost: ObjectId,
    ) -> Option<&mut T> {
        self.give(ghost, |spawn| (spawn.cause, spawn.nth) == (cause, nth))
    }

    fn give(&mut self, ghost: ObjectId, is_it: impl Fn(&Spawn<T>) -> bool) -> Option<&mut T> {
        let spawn = (self.all.iter_mut()).find(|spawn| spawn.ghost.is_none() && is_it(spawn))?;
        spawn.ghost = Some(ghost);
        Some(&mut spawn.state)
    }

    /// Whether a ghost has been matched.
    pub fn has_ghost(&self, ghost: ObjectId) -> bool {
        self.all.iter().any(|spawn| spawn.ghost == Some(ghost))
    }

    /// Takes out the one whose ghost has been removed.
    pub fn remove(&mut self, ghost: ObjectId) -> Option<T> {
        let place = self
            .all
            .iter()
            .position(|spawn| spawn.ghost == Some(ghost))?;
        Some(self.all.remove(place).state)
    }

    /// Takes out, as it is iterated, those that the server has not created after all. `confirmed` is the
    /// [predictor's](crate::Predictor::confirmed).
    pub fn expire(&mut self, confirmed: MoveNumber) -> impl Iterator<Item = T> {
        let patience = self.patience.0;
        let is_overdue = move |spawn: &mut Spawn<T>| {
            spawn.ghost.is_none() && spawn.cause.0.saturating_add(patience) <= confirmed.0
        };
        self.all.extract_if(.., is_overdue).map(|spawn| spawn.state)
    }

    /// Keeps only those that pass a test, such as none when a match ends.
    pub fn retain(&mut self, keeps: impl FnMut(&Spawn<T>) -> bool) {
        self.all.retain(keeps);
    }

    /// All of them, oldest first.
    pub fn iter(&self) -> impl Iterator<Item = &Spawn<T>> {
        self.all.iter()
    }

    /// Their states, to move them on.
    pub fn states_mut(&mut self) -> impl Iterator<Item = &mut T> {
        self.all.iter_mut().map(|spawn| &mut spawn.state)
    }
}
