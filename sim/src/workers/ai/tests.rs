use tickwright::Tick;

use super::*;
use crate::world::Shot;
use crate::world::body::Motion;
use crate::world::terrain::Terrain;
use crate::world::variables::DEFAULT_RULES as RULES;

const WANDER: u32 = 99;
const HUNT: u32 = 100;
const PANIC: u32 = 1500;

fn body(number: u64, kind: Kind, x: f32) -> Body {
    Body {
        id: ObjectId::from_bits(number),
        kind,
        is_present: true,
        motion: Motion {
            position: Vec2::new(x, 0.5),
            ..Motion::default()
        },
        ..Body::default()
    }
}

/// A hundred thoughts of a bot at x = 10.5, in a corridor with a wall at x = 2.
fn thoughts(
    adrenaline: u32,
    other: Option<(Kind, f32)>,
    shot_x: Option<f32>,
    free_for_all: bool,
) -> Vec<Thought> {
    let (bot, mut view) = (body(1, Kind::Bot, 10.5), View::default());
    Terrain::drawn(&[&format!("S.#{}", ".".repeat(80))]).update(&mut view.terrain);
    view.set(0, &bot);
    view.minds.get_mut(bot.id).adrenaline = adrenaline;
    let bot = Bot::of(&bot, &view);
    other
        .iter()
        .for_each(|&(kind, x)| view.set(1, &body(2, kind, x)));
    let shot = |x, shooter| Shot {
        tick: Tick(0),
        position: Vec2::new(x, 0.5),
        shooter,
    };
    view.shots.push(shot(10.5, bot.id));
    view.shots.extend(shot_x.map(|x| shot(x, ObjectId::NULL)));
    view.free_for_all = free_for_all;
    let (mut senses, mut rng) = (Senses::new(), Rng::new(1));
    senses.rebuild(&view);
    let (seen, heard) = (
        senses.see(&bot, &view.terrain.solids, &RULES),
        senses.hear(&bot, &RULES),
    );
    Vec::from_iter((0..100).map(|_| think(&bot, seen, heard, &RULES, &mut rng)))
}

fn gains(other: Option<(Kind, f32)>, shot_x: Option<f32>, free_for_all: bool) -> [u32; 3] {
    [WANDER, HUNT, PANIC]
        .map(|adrenaline| thoughts(adrenaline, other, shot_x, free_for_all)[0].gain)
}

#[test]
fn sight_counts_players_and_in_a_panic_or_free_for_all_bots_too() {
    assert_eq!(gains(Some((Kind::Player, 20.0)), None, false), [80, 20, 10]);
    assert_eq!(gains(Some((Kind::Bot, 20.0)), None, false), [0, 0, 10]);
    assert_eq!(gains(Some((Kind::Bot, 20.0)), None, true), [80, 20, 10]);
    assert_eq!(gains(Some((Kind::Player, 40.0)), None, false), [0; 3]);
    assert_eq!(gains(Some((Kind::Loot, 20.0)), None, true), [0; 3]);
}

#[test]
fn terrain_blocks_sight_but_not_sound() {
    assert_eq!(gains(Some((Kind::Player, 1.5)), None, false), [0; 3]);
    assert_eq!(gains(None, Some(1.5), false), [41, 11, 1]);
}

#[test]
fn hearing_fades_with_distance_and_is_never_negative() {
    assert_eq!(gains(None, Some(40.5), false), [20, 0, 0]);
    assert_eq!(gains(None, Some(70.5), false), [0; 3]);
}

#[test]
fn a_wanderer_paces_and_looks_toward_a_shot_without_firing() {
    for Thought { decision, .. } in thoughts(WANDER, Some((Kind::Player, 20.0)), Some(5.0), false) {
        assert_eq!((decision.facing, decision.aim), (Some(Heading::Left), None));
        assert_ne!(decision.heading, None);
    }
}

#[test]
fn a_hunter_fires_at_what_it_sees_and_goes_to_what_it_hears() {
    let aims = thoughts(HUNT, Some((Kind::Player, 20.0)), None, false);
    let aims = Vec::from_iter(aims.iter().filter_map(|thought| thought.decision.aim));
    assert!(aims.len() > 40 && aims.iter().all(|aim| aim.distance(Vec2::X) < 0.1));
    for Thought { decision, .. } in thoughts(HUNT, None, Some(5.0), false) {
        assert_eq!(
            (decision.heading, decision.aim),
            (Some(Heading::Left), None)
        );
    }
}

#[test]
fn a_bot_in_a_panic_runs_from_gunfire_and_fires_every_way() {
    let thoughts = thoughts(PANIC, None, Some(5.0), false);
    assert!(
        thoughts
            .iter()
            .all(|thought| thought.decision.heading == Some(Heading::Right))
    );
    let aims = || thoughts.iter().filter_map(|thought| thought.decision.aim);
    assert!(aims().any(|aim| aim.x < 0.0) && aims().any(|aim| aim.x > 0.0));
}
