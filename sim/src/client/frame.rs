//! One picture for the page. The step copies it into a view, and a worker turns that into JSON.

use std::sync::Arc;
use std::time::Duration;

use glam::{IVec2, Vec2};
use serde::Serialize;
use tickwright::{ClientId, Missing, ObjectId};

use super::graphics::News;
use super::screen::{Layer, Screen};
use super::{Scene, Seat, surroundings};
use crate::network::ghosts::Patch;
use crate::world::avatar::Avatar;
use crate::world::blocks::Block;
use crate::world::body::Heading;
use crate::world::map::Map;
use crate::world::rules::{Gun, Loot, Mood, REACH};

/// Screens do not refresh faster than this.
const MIN_FRAME_PERIOD: Duration = Duration::from_millis(6);

/// JavaScript's numbers cannot hold all of a handle, and this is enough to follow one from frame to frame.
fn key_of(object: ObjectId) -> u64 {
    object.to_bits() % (1 << 52)
}

#[derive(Serialize)]
struct OwnPlayer {
    client: Option<ClientId>,
    life: u8,
    /// Predicted.
    at: [f32; 2],
    /// The server's newest position.
    confirmed_at: [f32; 2],
    is_present: bool,
    gun: Gun,
    /// These two are pairs of the present value and the maximum.
    health: [u16; 2],
    shield: [u16; 2],
}

#[derive(Serialize)]
struct DrawnFighter {
    key: u64,
    life: u8,
    at: [f32; 2],
    /// From 0 to 1.
    health: f32,
    facing: Heading,
    gun: Gun,
    mood: Mood,
    client: Option<ClientId>,
}

#[derive(Serialize)]
struct DrawnProjectile {
    key: i64,
    at: [f32; 2],
    velocity: [f32; 2],
    gun: Gun,
    is_own: bool,
}

#[derive(Serialize)]
struct DrawnPickup {
    key: u64,
    at: [f32; 2],
    loot: Loot,
}

#[derive(Serialize)]
struct ScoreRow {
    client: Option<ClientId>,
    name: Arc<str>,
    kills: u32,
}

#[derive(Serialize)]
struct NewsItem {
    number: u64,
    age_ms: u128,
    #[serde(flatten)]
    news: News,
}

#[derive(Serialize)]
struct LinkFigures {
    round_trip_ms: Option<u128>,
    loss: f32,
    silence_ms: u128,
    delay_ms: u128,
    server_tick: Option<u64>,
    corrections: u64,
    pending_moves: usize,
    ghosts: usize,
    reach: Vec2,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "frame")]
struct Frame {
    period_ms: f32,
    /// The serial of the last controls that this frame reflects.
    input: u64,
    own: OwnPlayer,
    fighters: Vec<DrawnFighter>,
    projectiles: Vec<DrawnProjectile>,
    pickups: Vec<DrawnPickup>,
    scores: Vec<ScoreRow>,
    kills_to_win: u32,
    block_health: u8,
    news: Vec<NewsItem>,
    /// Each with its bot's key.
    routes: Vec<(u64, Vec<[[i16; 2]; 2]>)>,
    link: LinkFigures,
}

#[derive(Default)]
pub(super) struct FrameView {
    now: Duration,
    frame: Option<Frame>,
    map: Option<Arc<Map>>,
    patches: Vec<Patch>,
    terrain_changes: u64,
}

pub(super) fn fill(scene: &Scene, view: &mut FrameView, _: Missing<'_>) {
    view.now = scene.now;
    view.map = scene.map.clone();
    view.frame = scene
        .seat
        .as_ref()
        .zip(scene.prediction.predictor.state())
        .map(|(seat, avatar)| Frame::of(scene, seat, avatar));
    if view.terrain_changes != scene.surroundings.changes {
        view.terrain_changes = scene.surroundings.changes;
        view.patches.clear();
        view.patches.extend(
            scene
                .surroundings
                .patches
                .values()
                .map(|(_, patch)| patch.clone()),
        );
    }
}

impl Frame {
    fn of(scene: &Scene, seat: &Seat, avatar: &Avatar) -> Self {
        let Scene {
            picture,
            prediction,
            now,
            ..
        } = scene;
        let rules = &seat.rules;
        let fighters = picture
            .fighters
            .shown
            .iter()
            .map(|(object, fighter)| DrawnFighter {
                key: key_of(*object),
                life: fighter.life,
                at: fighter.position,
                health: f32::from(fighter.health)
                    / f32::from(
                        fighter
                            .player
                            .map_or(rules.bot_health, |_| rules.player_health),
                    ),
                facing: fighter.facing,
                gun: fighter.gun,
                mood: fighter.mood,
                client: fighter.player,
            });
        let others_shots = picture
            .projectiles
            .shown
            .iter()
            .map(|(object, shot)| DrawnProjectile {
                key: key_of(*object) as i64,
                at: shot.position,
                velocity: shot.velocity,
                gun: shot.gun,
                is_own: shot.shooter == seat.body,
            });
        let own_shots = prediction
            .shots
            .iter()
            .filter(|shot| shot.state.steps_left > 0)
            .map(|shot| DrawnProjectile {
                key: -(shot.cause.0 as i64),
                at: shot.state.position.into(),
                velocity: shot.state.velocity.into(),
                gun: shot.state.gun,
                is_own: true,
            });
        Self {
            period_ms: seat.rate.period().max(MIN_FRAME_PERIOD).as_secs_f32() * 1000.0,
            input: scene.input_state.serial_applied,
            own: OwnPlayer {
                client: picture.own.player,
                life: picture.own.life,
                at: prediction.smoothing.shown(avatar.motion.position),
                confirmed_at: picture.own.position,
                is_present: avatar.is_present,
                gun: avatar.gun,
                health: [picture.own.health, rules.player_health],
                shield: [picture.own.shield, rules.max_shield],
            },
            fighters: fighters.collect(),
            projectiles: others_shots.chain(own_shots).collect(),
            pickups: picture
                .pickups
                .shown
                .iter()
                .map(|(object, pickup)| DrawnPickup {
                    key: key_of(*object),
                    at: pickup.position,
                    loot: pickup.loot,
                })
                .collect(),
            scores: picture
                .scores
                .values()
                .map(|score| ScoreRow {
                    client: score.player,
                    name: score.name.clone(),
                    kills: score.kills,
                })
                .collect(),
            kills_to_win: rules.kills_to_win,
            block_health: rules.block_health,
            news: picture
                .news
                .iter()
                .map(|(number, time, news)| NewsItem {
                    number: *number,
                    age_ms: (*now - *time).as_millis(),
                    news: news.clone(),
                })
                .collect(),
            routes: picture
                .routes
                .values()
                .map(|(_, route)| (key_of(route.bot), route.legs.clone()))
                .collect(),
            link: LinkFigures {
                round_trip_ms: scene.stats.round_trip.map(|time| time.as_millis()),
                loss: scene.stats.loss,
                silence_ms: (*now - scene.last_confirmed).as_millis(),
                delay_ms: seat.clock.delay().as_millis(),
                server_tick: seat.clock.present(*now).map(|present| present.tick().0),
                corrections: prediction.predictor.corrections(),
                pending_moves: prediction.predictor.pending(),
                ghosts: scene.ghosts,
                reach: REACH,
            },
        }
    }
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum TerrainMessage {
    Map {
        size: IVec2,
        runs: Vec<(u32, Block)>,
    },
    /// The map's blocks in the patches that are in scope: x, y and health.
    Damage { blocks: Vec<(i32, i32, u8)> },
}

/// Sends the terrain only when it has changed.
pub(super) struct Painter {
    screen: Screen,
    map: Option<Arc<Map>>,
    terrain_changes: Option<u64>,
    next_frame: Duration,
}

impl Painter {
    pub(super) fn new(screen: Screen) -> Self {
        Self {
            screen,
            map: None,
            terrain_changes: None,
            next_frame: Duration::ZERO,
        }
    }

    pub(super) fn paint(&mut self, view: &FrameView) {
        let Some((frame, map)) = view
            .frame
            .as_ref()
            .zip(view.map.as_ref())
            .filter(|_| view.now >= self.next_frame)
        else {
            return;
        };
        self.next_frame = view.now + MIN_FRAME_PERIOD;
        if self
            .map
            .replace(map.clone())
            .is_none_or(|shown| !Arc::ptr_eq(&shown, map))
        {
            self.screen.show(
                Layer::Map,
                &TerrainMessage::Map {
                    size: map.size,
                    runs: map.terrain.runs().collect(),
                },
            );
        }
        if self.terrain_changes.replace(view.terrain_changes) != Some(view.terrain_changes) {
            let blocks = view
                .patches
                .iter()
                .flat_map(surroundings::blocks)
                .filter(|&(block, _)| map.colour_at(block).is_some());
            self.screen.show(
                Layer::Damage,
                &TerrainMessage::Damage {
                    blocks: blocks
                        .map(|(block, health)| (block.x, block.y, health))
                        .collect(),
                },
            );
        }
        self.screen.show(Layer::Frame, frame);
    }
}
