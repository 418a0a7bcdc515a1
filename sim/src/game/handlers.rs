//! What the rows of the arena's table can do. A designer or the console may give any of these any call.

use glam::Vec2;
use serde::{Deserialize, Serialize};
use tickwright::{
    Args, Call, Context, Error, Event, Handler, Kernel, Outcome, Receiver, Table, TagId,
};

use super::announcements::{Scored, Won, announce};
use super::fleet_events::Decided;
use super::{combat, on_the_map};
use crate::world::Tags;
use crate::world::World;
use crate::world::body::VITALS;
use crate::world::rules::Loot;

/// The name of the table that is built in.
pub const SHIPPED: &str = "the built-in table";

type HandlerCx<'a> = Context<'a, World>;

/// The payload of `bot.died` and `player.made_kill`.
#[derive(Event, Clone, Serialize, Deserialize)]
#[event(name = "combat.death", codec)]
pub struct Death {
    /// Where the victim was.
    pub position: Vec2,
}

impl Tags {
    pub(super) fn of(kernel: &mut Kernel<World>) -> Result<Self, Error> {
        Ok(Self {
            bot_died: kernel.tag("bot.died")?,
            made_kill: kernel.tag("player.made_kill")?,
            scored: kernel.tag("match.scored")?,
        })
    }
}

pub(super) fn install(kernel: &mut Kernel<World>) -> Result<(), Error> {
    kernel.add_handler("pick_one", PickOne::parse)?;
    kernel.add_handler("drop_loot", |args| args.parse().map(DropLoot))?;
    kernel.add_handler("give", |args| args.parse().map(Give))?;
    kernel.add_handler("add_score", |args| args.parse().map(AddScore))?;
    kernel.add_handler_fn("has_enough_kills", has_enough_kills)?;
    kernel.add_handler_fn("end_match", end_match)?;
    kernel
        .add_table(&Table::parse(
            SHIPPED,
            include_bytes!("../../tables/arena.csv"),
        )?)
        .map(drop)
}

/// Each tag with its weight. `None` is the chance of nothing.
struct PickOne(Vec<(Option<TagId>, u16)>);

impl PickOne {
    fn parse(args: &mut Args<'_>) -> Result<Self, String> {
        let text = Vec::from_iter(args.text().split('=').map(str::trim)).join("=");
        let words = text
            .split([' ', '\t', '\n', ',', ';'])
            .filter(|word| !word.is_empty());
        let choices = words.map(|word| {
            let (name, weight) = word.split_once('=').unwrap_or((word, "1"));
            let weight = weight.trim_end_matches('%').parse().map_err(|_| {
                format!("in {word:?}, the weight must be a whole number up to 65535")
            })?;
            let tag = (!name.eq_ignore_ascii_case("nothing"))
                .then(|| args.tag(name))
                .transpose()?;
            Ok((tag, weight))
        });
        let choices = choices.collect::<Result<Vec<_>, String>>()?;
        match choices.iter().any(|&(_, weight)| weight > 0) {
            true => Ok(Self(choices)),
            false => Err("it needs tags with weights, such as loot.health=3 nothing=1".to_owned()),
        }
    }
}

impl Handler<World> for PickOne {
    type State = ();

    fn run(&self, (): &mut (), cx: &mut HandlerCx<'_>, call: &Call<'_>) -> Outcome {
        match crate::world::rules::draw(
            self.0.iter().map(|&(tag, weight)| (tag, weight.into())),
            cx.rng(),
        )
        .flatten()
        {
            Some(tag) => cx.execute(call.to(tag)),
            None => Outcome::skipped("it drew nothing"),
        }
    }
}

struct DropLoot(Loot);

impl Handler<World> for DropLoot {
    type State = ();

    fn run(&self, (): &mut (), cx: &mut HandlerCx<'_>, call: &Call<'_>) -> Outcome {
        let Some(death) = call
            .payload::<Death>()
            .filter(|death| cx.world.terrain.solids.contains(death.position))
        else {
            return Outcome::failed("it needs a combat.death on the map");
        };
        on_the_map(cx, |cx| combat::drop_loot(cx, self.0, death.position));
        Outcome::SUCCESS
    }
}

struct Give(Loot);

impl Handler<World> for Give {
    type State = ();

    fn run(&self, (): &mut (), cx: &mut HandlerCx<'_>, call: &Call<'_>) -> Outcome {
        if !(cx.world.bodies.get(call.instigator)).is_some_and(|body| body.is_fighter()) {
            return Outcome::skipped("the instigator is not in play");
        }
        on_the_map(cx, |cx| combat::give(cx, call.instigator, self.0));
        Outcome::SUCCESS
    }
}

struct AddScore(u16);

impl Handler<World> for AddScore {
    type State = ();

    fn run(&self, (): &mut (), cx: &mut HandlerCx<'_>, call: &Call<'_>) -> Outcome {
        let Some((&scorer, player)) = cx
            .world
            .players
            .iter_mut()
            .find(|(_, player)| player.body == call.instigator)
        else {
            return Outcome::skipped("the instigator is no player");
        };
        player.kills = player.kills.saturating_add(self.0.into());
        let (kills, score) = (player.kills, player.score);
        cx.mark_dirty(score, VITALS);
        on_the_map(cx, |cx| {
            announce(cx, Receiver::Everyone, Scored { scorer, kills })
        });
        Outcome::SUCCESS
    }
}

fn has_enough_kills(cx: &mut HandlerCx<'_>, call: &Call<'_>) -> Outcome {
    match call
        .payload::<Scored>()
        .is_some_and(|scored| scored.kills >= cx.world.rules.kills_to_win)
    {
        true => Outcome::SUCCESS,
        false => Outcome::skipped("not yet"),
    }
}

fn end_match(cx: &mut HandlerCx<'_>, call: &Call<'_>) -> Outcome {
    let Some(&Scored { scorer, kills }) = call.payload() else {
        return Outcome::failed("it needs a match.scored, which names the winner");
    };
    let Some(winner) = cx
        .world
        .players
        .get(&scorer)
        .map(|player| player.person(scorer))
    else {
        return Outcome::failed("the scorer is no player");
    };
    if std::mem::replace(&mut cx.world.is_over, true) {
        return Outcome::failed("the match is over already");
    }
    cx.world.tally.wins += 1;
    // The queue's limit is far off.
    let _ = cx.publish(Decided {
        server: cx.world.host.name.clone(),
        winner: winner.name.clone(),
        kills,
    });
    on_the_map(cx, |cx| announce(cx, Receiver::Everyone, Won(winner)));
    Outcome::SUCCESS
}
