//! Players joining, moving and leaving.

use glam::Vec2;
use serde::{Deserialize, Serialize};
use tickwright::{
    ClientId, Context, Error, Event, Kernel, ObjectId, Origin, Receiver, Scope, Side, Tick,
};
use tickwright_net::{Authority, Closed, DueMoves, Established, Focus, serve_moves};

use super::announcements::{Departed, Person, Welcomed, announce};
use super::combat::Launch;
use super::map_transfer::MapSent;
use super::send_rate::server_send_rate;
use super::{Cx, combat, lifecycle, on_the_map, roles, talk};
use crate::world::World;
use crate::world::avatar::Avatar;
use crate::world::body::{Heading, Kind};
use crate::world::player::Player;
use crate::world::player::Role;
use crate::world::rules::REACH;
use crate::world::scopes::ModuleScope;

/// These two are in sixtieths of a second. A player who is later than this is moved by no input.
const MAX_CREDIT: u32 = 30;
/// How long a change to the terrain or the rules may take to reach a client, and its moves to come back.
const NEWS_DELAY: u32 = 180;

/// A client has connected.
#[derive(Event, Clone, Copy, Serialize, Deserialize)]
#[event(name = "network.joined", audiences(ModuleScope), codec, internal)]
pub struct Joined(pub ClientId);

/// A client's connection has ended.
#[derive(Event, Clone, Copy, Serialize, Deserialize)]
#[event(name = "network.left", audiences(ModuleScope), codec, internal)]
pub struct Left(pub ClientId);

/// Whether a client wants to be shown the bots' paths.
#[derive(Event, Clone, Copy, Serialize, Deserialize)]
#[event(name = "player.debugs", audiences(ModuleScope), codec)]
pub struct Debugs(pub bool);

impl Player {
    pub(super) fn person(&self, client: ClientId) -> Person {
        Person {
            client,
            name: self.name.clone(),
        }
    }
}

pub(super) type ModuleCx<'a> = Context<'a, World, ModuleScope>;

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
    module.on(|cx, &Debugs(is_on): &Debugs| {
        _ = sender(cx).map(|(_, player)| player.sees_routes = is_on)
    });
    module.on(talk::take_name);
    module.on(leave);
    kernel.on(talk::relay);
    let mut launches = Vec::new();
    serve_moves(
        kernel,
        "players",
        |world| &mut world.players,
        move |cx, moves| on_the_map(cx, |cx| play(cx, moves, &mut launches)),
    )
}

/// The player that the present event has come from.
pub(super) fn sender<'a, A>(
    cx: &'a mut Context<'_, World, A>,
) -> Option<(ClientId, &'a mut Player)> {
    match cx.origin() {
        Origin::Network(Side::Client(client)) => Some((client, cx.world.players.get_mut(&client)?)),
        _ => None,
    }
}

/// The player who controls `body`.
pub(super) fn person_of(world: &World, body: ObjectId) -> Option<Person> {
    match world.roles.get(&body)? {
        &Role::Body(client) => Some(world.players.get(&client)?.person(client)),
        _ => None,
    }
}

/// Lets players mispredict for a while without a desync, since they hear of a change late. It covers the players near
/// `place`, or all of them.
pub(super) fn excuse(world: &mut World, place: Option<Vec2>) {
    let steps = world.ticks(NEWS_DELAY);
    for player in world.players.values_mut() {
        let is_near = |place: Vec2| {
            (world.bodies.get(player.body))
                .is_some_and(|body| (place - body.position()).abs().cmple(REACH).all())
        };
        if place.is_none_or(is_near) {
            player.authority.excuse(steps);
        }
    }
}

fn join(cx: &mut ModuleCx<'_>, &Joined(client): &Joined) {
    on_the_map(cx, |cx| {
        let Some(body) = lifecycle::spawn(cx, Kind::Player) else {
            return;
        };
        cx.world.roles.insert(body, Role::Body(client));
        let mut player = Player {
            body,
            score: roles::add(cx, Role::Score(client)).unwrap_or_default(),
            name: format!("player {}", client.0 % (1 << 32) + 1).into(),
            kills: 0,
            authority: Authority::new(cx.world.ticks(MAX_CREDIT)),
            is_introduced: false,
            sees_routes: false,
            quiet_from: Tick(0),
        };
        player.authority.excuse(cx.world.ticks(NEWS_DELAY));
        // A save may have been made just as somebody with this id was joining.
        if let Some(namesake) = cx.world.players.insert(client, player) {
            dismiss(cx, &namesake);
        }
        let (hertz, rules) = (cx.world.setup.rate.hertz, cx.world.rules);
        announce(cx, client.into(), Focus::on(body, REACH));
        announce(cx, client.into(), MapSent(cx.world.map.clone()));
        announce(cx, client.into(), Welcomed { body, hertz, rules });
        let rate = server_send_rate(cx.world.players.len());
        if rate != server_send_rate(1) {
            announce(cx, client.into(), rate);
        }
        share_packets(cx, cx.world.players.len() - 1);
    });
}

/// Adjusts the send rate after a player has come or gone.
fn share_packets(cx: &mut Cx<'_>, players_before: usize) {
    let players = cx.world.players.len();
    if server_send_rate(players) != server_send_rate(players_before) {
        announce(cx, Receiver::Everyone, server_send_rate(players));
    }
}

fn leave(cx: &mut ModuleCx<'_>, &Left(client): &Left) {
    let Some(player) = cx.world.players.remove(&client) else {
        return;
    };
    on_the_map(cx, |cx| {
        dismiss(cx, &player);
        announce(cx, Receiver::Everyone, Departed(player.person(client)));
        share_packets(cx, cx.world.players.len() + 1);
    });
    cx.world.is_over |= cx.world.players.is_empty();
}

/// The connections of an earlier run's players are long gone.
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

fn play(cx: &mut Cx<'_>, moves: DueMoves<'_, Avatar>, launches: &mut Vec<Launch>) {
    let (now, world) = (cx.tick(), &mut *cx.world);
    let Some(player) = world.players.get(&moves.client) else {
        return;
    };
    // A body goes if its respawn cannot be scheduled.
    let Some(body) = world.bodies.get(player.body) else {
        return;
    };
    let id = player.body;
    let (mut avatar, mut facing) = (Avatar::of(body), body.facing);
    let desync = moves.run(&mut avatar, |avatar, next| {
        world.tally.moves += u64::from(next.number.is_some());
        world.tally.idle_moves += u64::from(next.number.is_none());
        facing = Some(next.input.facing())
            .filter(|&facing| facing != Heading::Still)
            .unwrap_or(facing);
        let direction = avatar.step(
            next.input,
            &world.terrain.solids,
            &world.rules,
            world.setup.rate,
        );
        launches.extend(direction.map(|direction| Launch {
            position: avatar.motion.position,
            direction,
            cause: next.number.unwrap_or_default(),
            seen: next.view,
        }));
    });
    world.tally.desyncs += u64::from(desync.is_some());
    if avatar != Avatar::of(body) || facing != body.facing {
        let body = &mut world.bodies[id];
        body.motion = avatar.motion;
        body.reload_moves = avatar.reload_moves;
        body.facing = facing;
        body.moved_to = now;
    }
    launches
        .drain(..)
        .for_each(|launch| combat::launch(cx, id, launch));
    if avatar.is_present && avatar.motion.is_lost {
        lifecycle::lose(cx, id);
    }
}
