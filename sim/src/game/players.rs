//! Players joining, moving and leaving.

use std::collections::VecDeque;

use tickwright::{Error, Kernel, ObjectId};

use super::{Cx, World, combat, lifecycle, round};
use crate::body::{Kind, MOTION};
use crate::network::{Input, Joined, Left, Played};
use crate::physics::movement;

/// How many steps' worth of late moves a player may make up at once, and how many may wait. A
/// player who is silent for longer is moved by no input.
const MAX_LATE_MOVES: usize = 16;

pub struct Player {
    pub(super) body: ObjectId,
    pub(super) kills: u32,
    pub(super) moves: VecDeque<Input>,
    /// Steps that have passed without a move. Each move spends one, so none outruns the clock.
    pub(super) credit: usize,
}

pub(super) fn install(kernel: &mut Kernel<World>) -> Result<(), Error> {
    kernel.on(join);
    kernel.on(queue_move);
    kernel.on(leave);
    let mut turns = Vec::new();
    kernel.add_module("players", move |cx| {
        for player in cx.world.players.values_mut() {
            player.credit += 1;
            while let Some(input) = player.next_move() {
                turns.push((player.body, input));
            }
        }
        turns
            .drain(..)
            .for_each(|(body, input)| play(cx, body, input));
    })
}

impl Player {
    fn next_move(&mut self) -> Option<Input> {
        let credit_left = self.credit.checked_sub(1)?;
        let idle = (self.credit > MAX_LATE_MOVES).then(Input::default);
        self.moves
            .pop_front()
            .or(idle)
            .inspect(|_| self.credit = credit_left)
    }
}

fn join(cx: &mut Cx<'_>, &Joined(peer): &Joined) {
    if let Some(body) = lifecycle::spawn(cx, Kind::Player) {
        let moves = VecDeque::with_capacity(MAX_LATE_MOVES);
        (cx.world.players).insert(
            peer,
            Player {
                body,
                kills: 0,
                moves,
                credit: 0,
            },
        );
    }
}

fn queue_move(cx: &mut Cx<'_>, &Played(peer, input): &Played) {
    let Some(player) = cx.world.players.get_mut(&peer) else {
        return;
    };
    if player.moves.len() == MAX_LATE_MOVES {
        player.moves.pop_front();
        cx.world.tally.moves_dropped += 1;
    }
    player.moves.push_back(input);
}

fn leave(cx: &mut Cx<'_>, Left(peer): &Left) {
    let Some(player) = cx.world.players.remove(peer) else {
        return;
    };
    lifecycle::remove(cx, player.body);
    if cx.world.players.is_empty() {
        round::rebuild(cx);
    }
}

fn play(cx: &mut Cx<'_>, id: ObjectId, input: Input) {
    let (now, world) = (cx.tick(), &mut *cx.world);
    let body = &mut world.bodies[id.index()];
    if !body.is_present {
        return;
    }
    let (before, elasticity, seconds) = (
        body.motion,
        body.elasticity(),
        world.setup.rate.step_seconds(),
    );
    movement::advance(
        &mut body.motion,
        input.intent(),
        elasticity,
        &world.terrain.solids,
        seconds,
    );
    let motion = body.motion;
    if motion != before {
        body.moved_to = now;
        cx.mark_dirty(id, MOTION);
    }
    if motion.is_lost {
        lifecycle::lose(cx, id);
    } else if let Some(aim) = input.aim() {
        combat::fire(cx, id, aim);
    }
}
