//! Players joining, moving and leaving.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};
use tickwright::{
    ClientId, Context, Error, Event, Kernel, ObjectId, Origin, Receiver, Scope, Side,
};
use tickwright_net::{Closed, Established, Focus};

use super::announcements::{Arrived, Departed, Welcomed, announce};
use super::{Cx, Role, World, combat, lifecycle, on_the_map, roles};
use crate::audiences::ModuleScope;
use crate::body::{Kind, MOTION};
use crate::network::{Input, MapSent, Moves, REACH};
use crate::physics::movement;

/// How many steps' worth of late moves a player may make up at once, and how many may wait. A
/// player who is silent for longer is moved by no input.
const MAX_LATE_MOVES: usize = 16;

/// A client has connected.
#[derive(Event, Clone, Copy, Serialize, Deserialize)]
#[event(name = "network.joined", audiences(ModuleScope), codec)]
pub struct Joined(pub ClientId);

/// A client's connection has ended.
#[derive(Event, Clone, Copy, Serialize, Deserialize)]
#[event(name = "network.left", audiences(ModuleScope), codec)]
pub struct Left(pub ClientId);

#[derive(Serialize, Deserialize)]
pub struct Player {
    pub body: ObjectId,
    /// The object that shows `kills` to everybody.
    pub(super) score: ObjectId,
    pub kills: u32,
    /// The number of the newest move that has come.
    pub(super) newest: u32,
    pub(super) moves: VecDeque<Input>,
    /// Steps that have passed without a move. Each move spends one, so none outruns the clock.
    pub(super) credit: usize,
}

type ModuleCx<'a> = Context<'a, World, ModuleScope>;

pub(super) fn install(kernel: &mut Kernel<World>, module: Scope<ModuleScope>) -> Result<(), Error> {
    let mut module = kernel.within(module)?;
    // The queue's limit is far off, and the kernel counts what it refuses.
    module.on(|cx, established: &Established| _ = cx.publish(Joined(established.client)));
    module.on(|cx, closed: &Closed| {
        if let Side::Client(client) = closed.peer {
            _ = cx.publish(Left(client));
        }
    });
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
            cx.world.roles.insert(body, Role::Body(client));
            let (score, moves) = (
                roles::add(cx, Role::Score(client)).unwrap_or_default(),
                VecDeque::with_capacity(MAX_LATE_MOVES),
            );
            let player = Player {
                body,
                score,
                kills: 0,
                newest: 0,
                moves,
                credit: 0,
            };
            // A save may have been made just as somebody with this id was joining.
            if let Some(namesake) = cx.world.players.insert(client, player) {
                dismiss(cx, &namesake);
            }
            announce(cx, client.into(), Focus::on(body, REACH));
            announce(cx, client.into(), MapSent(cx.world.map.clone()));
            announce(
                cx,
                client.into(),
                Welcomed {
                    body,
                    hertz: cx.world.setup.rate.hertz,
                },
            );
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
        dismiss(cx, &player);
        announce(cx, Receiver::Everyone, Departed(client));
    });
    cx.world.is_over |= cx.world.players.is_empty();
}

/// The connections of a save's players are long gone.
pub(super) fn dismiss_all(cx: &mut Cx<'_>) {
    for player in std::mem::take(&mut cx.world.players).into_values() {
        dismiss(cx, &player);
    }
}

fn dismiss(cx: &mut Cx<'_>, player: &Player) {
    lifecycle::remove(cx, player.body);
    [player.body, player.score]
        .into_iter()
        .for_each(|object| roles::remove(cx, object));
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
