//! Players joining, moving and leaving.

use std::collections::VecDeque;

use tickwright::{Context, Error, Kernel, ObjectId, Origin, Receiver, Scope, Side};

use super::announcements::{Arrived, Departed, Welcomed, announce};
use super::{Cx, World, combat, lifecycle, on_the_map};
use crate::audiences::ModuleScope;
use crate::body::{Kind, MOTION};
use crate::network::{Input, Joined, Left, Moves};
use crate::physics::movement;

/// How many steps' worth of late moves a player may make up at once, and how many may wait. A
/// player who is silent for longer is moved by no input.
const MAX_LATE_MOVES: usize = 16;

#[derive(serde::Serialize, serde::Deserialize)]
pub struct Player {
    pub(super) body: ObjectId,
    pub(super) kills: u32,
    /// The number of the newest move that has come.
    pub(super) newest: u32,
    pub(super) moves: VecDeque<Input>,
    /// Steps that have passed without a move. Each move spends one, so none outruns the clock.
    pub(super) credit: usize,
}

type ModuleCx<'a> = Context<'a, World, ModuleScope>;

pub(super) fn install(kernel: &mut Kernel<World>, module: Scope<ModuleScope>) -> Result<(), Error> {
    let mut module = kernel.within(module)?;
    module.on(join);
    module.on(queue_moves);
    module.on(leave);
    let mut turns = Vec::new();
    kernel.add_module("players", move |cx| {
        for player in cx.world.players.values_mut() {
            player.credit += 1;
            while let Some(input) = player.next_move() {
                turns.push((player.body, input));
            }
        }
        on_the_map(cx, |cx| {
            turns
                .drain(..)
                .for_each(|(body, input)| play(cx, body, input))
        });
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

fn join(cx: &mut ModuleCx<'_>, &Joined(client): &Joined) {
    on_the_map(cx, |cx| {
        if let Some(body) = lifecycle::spawn(cx, Kind::Player) {
            let moves = VecDeque::with_capacity(MAX_LATE_MOVES);
            let player = Player {
                body,
                kills: 0,
                newest: 0,
                moves,
                credit: 0,
            };
            // A save may have been made just as somebody with this id was joining.
            if let Some(namesake) = cx.world.players.insert(client, player) {
                lifecycle::remove(cx, namesake.body);
            }
            announce(cx, client.into(), Welcomed { client, body });
            announce(cx, Receiver::all_but([client]), Arrived(client));
        }
    });
}

fn queue_moves(cx: &mut ModuleCx<'_>, moves: &Moves) {
    let Origin::Network(Side::Client(client)) = cx.origin() else {
        return;
    };
    let Some(player) = cx.world.players.get_mut(&client) else {
        return;
    };
    for &input in moves.after(player.newest) {
        if player.moves.len() == MAX_LATE_MOVES {
            player.moves.pop_front();
            cx.world.tally.moves_dropped += 1;
        }
        player.moves.push_back(input);
    }
    player.newest = player.newest.max(moves.newest);
}

fn leave(cx: &mut ModuleCx<'_>, &Left(client): &Left) {
    let Some(player) = cx.world.players.remove(&client) else {
        return;
    };
    on_the_map(cx, |cx| {
        lifecycle::remove(cx, player.body);
        announce(cx, Receiver::Everyone, Departed(client));
    });
    cx.world.is_over |= cx.world.players.is_empty();
}

/// The connections of a save's players are long gone.
pub(super) fn dismiss_all(cx: &mut Cx<'_>) {
    for player in std::mem::take(&mut cx.world.players).into_values() {
        lifecycle::remove(cx, player.body);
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
        body.elasticity(&world.rules),
        world.setup.rate.step_seconds(),
    );
    movement::advance(
        &mut body.motion,
        input.intent(),
        elasticity,
        &world.terrain.solids,
        &world.rules,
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
