//! The bots' paths: asking for them, going from leg to leg, and showing them to a player who wants to see them.

use glam::Vec2;
use tickwright::{Error, Kernel, ObjectId, Reply, Tick, Ticks};

use super::announcements::{RouteShown, announce};
use super::{Cx, on_the_map};
use crate::workers::navigation::FindPath;
use crate::world::World;
use crate::world::body::{MIND, Who};
use crate::world::pilot::Stage;
use crate::world::routes::Route;
use crate::world::rules::REACH;

/// Beyond this, bots take turns at asking for paths. While they wait they head straight for their goals.
const MAX_ASKS_PER_SECOND: u32 = 240;
/// These four are in sixtieths of a second.
const ASK_PERIOD: u32 = 30;
const ASK_TIMEOUT: u32 = 120;
const LEAP_TIMEOUT: u32 = 240;
const SHOW_PERIOD: u32 = 10;
/// A goal that has moved less than this needs no new path.
const GOAL_SLACK: f32 = 3.0;
const MAX_SHOWN_ROUTES: usize = 32;
const MAX_SHOWN_LEGS: usize = 40;

pub(super) fn install(kernel: &mut Kernel<World>) -> Result<(), Error> {
    kernel.add_module("routes", |cx| {
        if cx.tick().0.is_multiple_of(cx.world.ticks(SHOW_PERIOD).0) {
            on_the_map(cx, show);
        }
    })
}

/// After each thought. `goal` is where the bot wants a path to.
pub(super) fn plan(cx: &mut Cx<'_>, id: ObjectId, goal: Option<Vec2>) {
    let (now, world) = (cx.tick(), &*cx.world);
    let bot = &world.bodies[id];
    let (who, from, mind) = (Who::from(bot), bot.position(), world.minds.get(id));
    let route = (mind.travel.stage != Stage::Free)
        .then(|| world.routes.by_bot.get(&id))
        .flatten();
    if route
        .is_some_and(|route| now > route.deadline || goal.is_none() && !mind.travel.is_leaping())
    {
        return forget(cx, id);
    }
    let is_new = |goal: &Vec2| route.is_none_or(|route| route.goal.distance(*goal) > GOAL_SLACK);
    let (Some(to), Some(worker)) = (goal.filter(is_new), world.navigation) else {
        return;
    };
    let asks = if world.routes.asks.0 == now {
        world.routes.asks.1
    } else {
        0
    };
    if mind.travel.is_leaping()
        || now < mind.next_ask
        || asks >= MAX_ASKS_PER_SECOND.div_ceil(world.setup.rate.hertz)
    {
        return;
    }
    cx.world.minds.get_mut(id).next_ask = now + cx.world.ticks(ASK_PERIOD);
    cx.world.routes.asks = (now, asks + 1);
    // The kernel counts a refusal, and the bot asks again.
    let _ = cx.ask(
        worker,
        FindPath { bot: who, from, to },
        cx.world.ticks(ASK_TIMEOUT),
    );
}

pub(super) fn adopt(cx: &mut Cx<'_>, reply: &Reply<FindPath>) {
    let FindPath { bot, to: goal, .. } = reply.request;
    let mind = cx.world.minds.get(bot.id);
    let is_wanted = cx.world.current(bot).is_some() && mind.has_goal && !mind.travel.is_leaping();
    if let Some(legs) = reply
        .outcome
        .as_ref()
        .ok()
        .filter(|legs| is_wanted && !legs.is_empty())
    {
        cx.world.tally.paths += 1;
        cx.world.routes.by_bot.insert(
            bot.id,
            Route {
                goal,
                legs: legs.iter().copied().collect(),
                deadline: Tick(0),
            },
        );
        begin_next_leg(cx, bot.id);
    }
}

/// Takes in how far physics has steered a bot.
pub(super) fn note_progress(cx: &mut Cx<'_>, id: ObjectId, (serial, stage): (u8, Stage)) {
    let travel = cx.world.minds.get(id).travel;
    if travel.serial != serial || travel.stage == Stage::Free {
        return;
    }
    cx.world.minds.get_mut(id).travel.stage = stage;
    if stage == Stage::Arrived {
        cx.world.tally.legs += 1;
        begin_next_leg(cx, id);
    } else if stage == Stage::Strayed {
        cx.world.tally.strayings += 1;
        forget(cx, id);
    }
}

fn begin_next_leg(cx: &mut Cx<'_>, id: ObjectId) {
    let (now, patience, world) = (cx.tick(), cx.world.ticks(LEAP_TIMEOUT), &mut *cx.world);
    let Some((leg, route)) = world
        .routes
        .by_bot
        .get_mut(&id)
        .and_then(|route| Some((route.legs.pop_front()?, route)))
    else {
        return forget(cx, id);
    };
    let bot = &world.bodies[id];
    let walk_seconds =
        (f32::from(leg.from.x) - bot.position().x).abs() / world.rules.walk_speed.max(1.0);
    route.deadline =
        now + patience + Ticks((walk_seconds / world.setup.rate.step_seconds()) as u64);
    world.minds.get_mut(id).travel.begin(Some(leg));
    cx.mark_dirty(id, MIND);
}

pub(super) fn forget(cx: &mut Cx<'_>, id: ObjectId) {
    if cx.world.minds.get(id).travel.stage != Stage::Free {
        cx.world.minds.get_mut(id).travel.begin(None);
        cx.world.routes.by_bot.remove(&id);
        cx.mark_dirty(id, MIND);
    }
}

fn show(cx: &mut Cx<'_>) {
    let (world, mut shown) = (&*cx.world, Vec::new());
    for (&client, player) in world
        .players
        .iter()
        .filter(|(_, player)| player.sees_routes)
    {
        let Some(centre) = world.bodies.get(player.body).map(|body| body.position()) else {
            continue;
        };
        let routes = world
            .routes
            .by_bot
            .iter()
            .map(|(bot, route)| (&world.bodies[*bot], route));
        let near = routes.filter(|(bot, _)| (bot.position() - centre).abs().cmple(REACH).all());
        shown.extend(near.take(MAX_SHOWN_ROUTES).map(|(bot, route)| {
            let present = world.minds.get(bot.id).travel.leg;
            let legs = std::iter::once(&present)
                .chain(&route.legs)
                .take(MAX_SHOWN_LEGS);
            (
                client,
                RouteShown {
                    bot: bot.id,
                    legs: legs.map(|leg| [leg.from.into(), leg.to.into()]).collect(),
                },
            )
        }));
    }
    shown
        .into_iter()
        .for_each(|(client, route)| announce(cx, client.into(), route));
}
