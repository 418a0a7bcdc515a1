//! Acting on what the bots have thought and felt.

use tickwright::Ticks;

use super::{Cx, combat, routes};
use crate::workers::ai::Thought;
use crate::world::body::{Kind, MIND, Who};
use crate::world::mind::Mind;
use crate::world::rules::{Mood, Sense};
use crate::world::variables::Rules;

pub(super) fn act(cx: &mut Cx<'_>, thought: &Thought) {
    let Thought {
        id,
        life,
        gain,
        decision,
    } = *thought;
    let (now, period) = (cx.tick(), cx.world.ticks(cx.world.rules.thought_period));
    if cx.world.current(Who { id, life }).is_none() {
        return;
    }
    let world = &mut *cx.world;
    let mind = world.minds.get_mut(id);
    // Whole periods, so that the bots stay staggered even after the worker has fallen behind.
    let periods = now.since(mind.next_thought + Ticks(1)).0 / period.0 + 1;
    mind.next_thought = mind.next_thought + Ticks(periods * period.0);
    mind.adrenaline = mind.adrenaline.saturating_sub(1).saturating_add(gain);
    mind.heading = decision.heading.unwrap_or(mind.heading);
    world.bodies[id].facing = decision.facing.unwrap_or(mind.heading);
    mind.has_goal = decision.goal.is_some();
    mind.goal = decision.goal.unwrap_or_default();
    mind.has_touched = false;
    if decision.jumps {
        mind.jump_at = now;
    }
    cx.mark_dirty(id, MIND);
    routes::plan(cx, id, decision.goal.filter(|_| decision.travels));
    if let Some(aim) = decision.aim {
        combat::fire(cx, id, aim);
    }
}

/// A mood follows from the rules too, so new rules can change it. A player's ghost has one as well.
pub(super) fn show_new_moods(cx: &mut Cx<'_>, old: &Rules) {
    for id in cx
        .world
        .bodies_where(|body| matches!(body.kind, Kind::Bot | Kind::Player))
    {
        let mind = cx.world.minds.get(id);
        if mind.mood(old) != mind.mood(&cx.world.rules) {
            cx.mark_dirty(id, MIND);
        }
    }
}

pub(super) fn touch_wall(mind: &mut Mind, rules: &Rules) {
    if std::mem::replace(&mut mind.has_touched, true) {
        return;
    }
    if mind.mood(rules) == Mood::Wander {
        mind.heading = mind.heading.reversed();
    }
    mind.feel(Sense::Touch, rules);
}
