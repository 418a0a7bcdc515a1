//! The state of a match, and what it is made of. Nothing here listens, steps or sends.

pub mod avatar;
pub mod blocks;
pub mod body;
pub mod by_slot;
pub mod former_body;
pub mod host_data;
pub mod map;
pub mod mind;
pub mod movement;
pub mod pilot;
pub mod player;
pub mod routes;
pub mod rules;
pub mod scopes;
pub mod terrain;
pub mod variables;

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use glam::Vec2;
use serde::{Deserialize, Serialize};
use tickwright::{
    ClientId, ObjectId, Scope, Sections, TagId, Tick, Ticks, TimerKind, Tracked, WorkerId,
};

use body::{Body, Who};
use host_data::HostData;
use map::Map;
use mind::Minds;
use player::{Player, Role};
use routes::Routes;
use rules::{Rate, Sixtieths};
use scopes::MapScope;
use terrain::Terrain;
use variables::Rules;

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Setup {
    pub rate: Rate,
    /// `None` adds bots over time, and does not bring the dead ones back.
    pub fixed_bots: Option<u32>,
    pub props: u32,
    pub free_for_all: bool,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Tally {
    /// Fighters shot dead.
    pub kills: u64,
    /// Fighters that left the map.
    pub falls: u64,
    pub shots: u64,
    pub wins: u64,
    /// By kind of loot.
    pub drops: [u64; 4],
    /// Players' moves that were run, and those that stood in for late ones.
    pub moves: u64,
    pub idle_moves: u64,
    pub desyncs: u64,
    /// Paths that bots set out on, legs of those that they finished, and times that they came down elsewhere.
    pub paths: u64,
    pub legs: u64,
    pub strayings: u64,
    pub bots_present: u32,
}

#[derive(Sections)]
pub struct World {
    pub setup: Setup,
    /// From the console variables.
    #[section(skip)]
    pub rules: Rules,
    /// Its colours differ between ways to save one picture, and change nothing in the match.
    #[section(unhashed)]
    pub map: Arc<Map>,
    /// The health of its blocks is a section, and the rest follows from that.
    #[section(skip)]
    pub terrain: Terrain,
    pub bodies: Tracked<Body>,
    /// Whoever changes a mind, a score or a patch marks its object.
    pub minds: Minds,
    pub players: BTreeMap<ClientId, Player>,
    pub roles: BTreeMap<ObjectId, Role>,
    /// By their first blocks.
    pub patches: BTreeMap<[i32; 2], ObjectId>,
    pub routes: Routes,
    /// Oldest first.
    pub shots: VecDeque<Shot>,
    pub tally: Tally,
    #[section(skip)]
    pub timers: Timers,
    #[section(skip)]
    pub tags: Tags,
    #[section(skip)]
    pub host: HostData,
    #[section(skip)]
    pub physics: Option<WorkerId>,
    #[section(skip)]
    pub navigation: Option<WorkerId>,
    #[section(skip)]
    pub map_scope: Scope<MapScope>,
    /// The match is to start again at the end of this step.
    pub is_over: bool,
}

impl World {
    pub fn ticks(&self, sixtieths: u32) -> Ticks {
        self.setup.rate.ticks(Sixtieths(sixtieths))
    }

    /// Their objects, in the order of the slots.
    pub fn bodies_where(&self, is_wanted: impl Fn(&Body) -> bool) -> Vec<ObjectId> {
        let wanted = self.bodies.iter().filter(|(_, body)| is_wanted(body));
        wanted.map(|(id, _)| id).collect()
    }

    /// The body, unless it has died or respawned since a worker saw it.
    pub fn current(&self, who: Who) -> Option<&Body> {
        (self.bodies.get(who.id)).filter(|body| body.life == who.life && body.is_present)
    }

    #[inline]
    pub fn current_mut(&mut self, who: Who) -> Option<&mut Body> {
        self.current(who)?;
        self.bodies.get_mut(who.id)
    }
}

/// A gun going off, which bots can hear.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Shot {
    pub tick: Tick,
    pub position: Vec2,
    pub shooter: ObjectId,
}

/// The game's kinds of timer.
#[derive(Clone, Copy)]
pub struct Timers {
    pub respawn: TimerKind<ObjectId>,
    pub loot_expiry: TimerKind<ObjectId>,
    pub projectile_lifetime: TimerKind<ObjectId>,
    pub reinforcement: TimerKind<ObjectId>,
}

/// The tags that the game executes.
#[derive(Clone, Copy)]
pub struct Tags {
    pub bot_died: TagId,
    pub made_kill: TagId,
    pub scored: TagId,
}
