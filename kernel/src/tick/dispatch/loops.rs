//! Keeping loops of events from flooding the clients.
//!
//! A cascade is delivered in *rounds*, each of what the one before has raised. The cascade budget is enough
//! for a loop that stays in this kernel. One that sends in each round would fill every connection within a step.
//!
//! Nothing here outlasts its cascade, so it is no part of the state.

use std::hash::{DefaultHasher, Hash, Hasher};

use super::Map;
use crate::base::fault::{Culprit, contain};
use crate::erased::Held;
use crate::event::catalogue::AnyEvent;
use crate::event::envelope::{Origin, Receiver, Role};
use crate::tick::core::Core;

/// Ordinary cascades end within so many rounds, and pay for no counting.
const UNWATCHED_ROUNDS: u32 = 4;
/// An actor that raises events in no more rounds than this is fanning out, however many it raises.
const FAN_OUT_ROUNDS: u32 = 4;
/// An actor that raises events in more rounds than this is looping.
const MAX_ROUNDS: u32 = 256;
/// An actor also loops if it multiplies: it has repeated this often, and `MAX_ROUNDS` times as often as it
/// ran in its first watched round.
const MAX_REPEATS: u64 = 4096;

/// What can keep a loop going, by raising events.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Actor {
    /// Something that a service runs, by the service's own number for it.
    Numbered(u32),
    /// The listeners here of an event that also leaves.
    Sent(&'static str),
    /// The listeners of the batched type with this id. They are never stopped, but tell on its events that leave.
    Batch(usize),
}

#[derive(Default)]
struct Streak {
    last_round: u32,
    rounds: u32,
    in_first_round: u64,
    repeats: u64,
}

impl Streak {
    fn is_a_loop(&self) -> bool {
        let multiplies =
            self.repeats >= MAX_REPEATS.max(self.in_first_round * u64::from(MAX_ROUNDS));
        self.rounds > MAX_ROUNDS || multiplies && self.rounds > FAN_OUT_ROUNDS
    }
}

#[derive(Default)]
pub(crate) struct Loops {
    /// Zero outside a cascade.
    pub(crate) round: u32,
    /// The key of the type that is being heard, if the event has come from another side or is going to one.
    pub(crate) hearing: Option<u64>,
    /// The index of the listener that is running.
    pub(crate) listener: u32,
    streaks: Map<Actor, Streak>,
    /// The digests of what the current event's listeners have sent of its own type.
    resent: Vec<u64>,
    /// By digest, how many copies of events that have already left are in the queue.
    echoes: Map<u64, u32>,
    scratch: Vec<u8>,
}

impl Loops {
    #[inline(always)]
    pub(crate) fn is_watching(&self) -> bool {
        self.round > UNWATCHED_ROUNDS
    }

    #[inline]
    pub(crate) fn has_stopped(&self, actor: Actor) -> bool {
        self.is_watching() && self.streaks.get(&actor).is_some_and(Streak::is_a_loop)
    }

    /// Whether an event of this type is being heard that has come from another side, or is going to one.
    #[inline(always)]
    pub(crate) fn is_hearing(&self, event: AnyEvent<'_>) -> bool {
        (event.content().typed()).is_some_and(|event| self.hearing == Some(event.kind().key()))
    }

    #[inline]
    pub(crate) fn end_cascade(&mut self) {
        self.streaks.clear();
        self.echoes.clear();
        self.round = 0;
    }

    /// Whether the event is a copy of one that has left for the same receiver. It then counts as dropped.
    #[inline(always)]
    pub(super) fn take_echo(&mut self, receiver: &Receiver, held: &mut Held<'_>) -> bool {
        !self.echoes.is_empty()
            && (held.view(|event| self.digest(receiver, event)).flatten())
                .and_then(|digest| self.echoes.get_mut(&digest))
                .is_some_and(|left| left.checked_sub(1).map(|fewer| *left = fewer).is_some())
    }

    #[cold]
    fn count_repeat(&mut self, actor: Actor) -> bool {
        let streak = self.streaks.entry(actor).or_default();
        let was_a_loop = streak.is_a_loop();
        streak.rounds += u32::from(streak.last_round != self.round);
        streak.last_round = self.round;
        match streak.rounds {
            1 => streak.in_first_round += 1,
            _ => streak.repeats += 1,
        }
        streak.is_a_loop() && !was_a_loop
    }

    /// `None` if the event cannot be encoded, which its reader will say.
    #[cold]
    fn digest(&mut self, receiver: &Receiver, event: AnyEvent<'_>) -> Option<u64> {
        self.scratch.clear();
        contain(|| event.store(&mut self.scratch)).ok()?.ok()?;
        let mut hasher = DefaultHasher::new();
        (receiver, event.declaration().name(), &self.scratch).hash(&mut hasher);
        Some(hasher.finish())
    }
}

impl<W> Core<W> {
    /// Notes that `actor` has raised events in this round. Returns whether that has just made it a loop.
    #[inline]
    pub(crate) fn note_raiser(&mut self, actor: Actor) -> bool {
        self.loops.is_watching() && self.loops.count_repeat(actor)
    }

    #[cold]
    pub(crate) fn warn_of_loop(&mut self, culprit: Culprit, remedy: &str) {
        let message =
            format!("it keeps leading back to itself through events, so {remedy} until they end");
        self.warnings.add(culprit, message);
    }

    /// Runs after the listeners of an event that is to leave, whose type has that id. Unless they have stopped it, each
    /// copy that they sent to the same receiver is an echo, to be dropped.
    #[inline(always)]
    pub(super) fn look_for_loop(
        &mut self,
        id: usize,
        has_raised: bool,
        to: &Receiver,
        held: &mut Held<'_>,
    ) {
        let name = held.kind().name();
        // A batch's listeners run later, so a batched type is judged by what its earlier batches raised.
        if (has_raised || self.loops.streaks.contains_key(&Actor::Batch(id)))
            && self.note_raiser(Actor::Sent(name))
        {
            self.warn_of_loop(Culprit::event(name), "it is sent and no longer heard here");
        }
        let loops = &mut self.loops;
        if !loops.resent.is_empty() {
            let digest = held.view(|event| loops.digest(to, event)).flatten();
            let is_echo = |sent: &u64| Some(*sent) == digest && !self.event_stopped;
            for echo in loops.resent.drain(..).filter(is_echo) {
                *loops.echoes.entry(echo).or_default() += 1;
            }
        }
    }

    /// For an event that leaves, of the type that is being heard. Returns its role.
    #[inline(never)]
    pub(crate) fn note_resending(&mut self, receiver: &Receiver, event: AnyEvent<'_>) -> Role {
        if self.origin != Origin::Local {
            return Role::Relays(self.loops.listener);
        }
        let digest = self.loops.digest(receiver, event);
        self.loops.resent.extend(digest);
        Role::None
    }
}
