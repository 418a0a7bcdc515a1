//! A scripted player, on a small kernel of its own. It holds ghosts, and runs, jumps and fires by its dice.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use glam::Vec2;
use tickwright::{Context, Kernel, LaneConfig, Receiver, Side};
use tickwright_net::{
    Closed, ConnectionStats, Ending, Endpoint, EndpointBuilder, Ghost, GhostCreated, GhostRemoved,
    SetupError, Transport,
};

use super::audit::Audit;
use super::ghosts::{Fighter, Patch, Pickup, Projectile, Score};
use super::{Input, MapSent, Moves};
use crate::body::Heading;
use crate::game::announcements::{Killed, Welcomed};
use crate::map::Map;
use crate::rules::Rate;

const TURNS_PER_SECOND: f32 = 0.7;
const JUMPS_PER_SECOND: f32 = 1.5;

#[derive(Default)]
pub struct Script {
    /// The server's, once it has said so.
    pub rate: Option<Rate>,
    pub map: Option<Arc<Map>>,
    pub ghosts: usize,
    pub most_ghosts: usize,
    pub ending: Option<Ending>,
    /// It makes no more moves.
    pub is_resting: bool,
    heading: Heading,
    moves: Moves,
}

pub struct ScriptedClient<T> {
    pub script: Script,
    transport: T,
    endpoint: Endpoint,
    kernel: Kernel<Script>,
}

fn count<G: Ghost>(kernel: &mut Kernel<Script>) {
    kernel.on(|cx, _: &GhostCreated<G>| {
        cx.world.ghosts += 1;
        cx.world.most_ghosts = cx.world.most_ghosts.max(cx.world.ghosts);
    });
    kernel.on(|cx, _: &GhostRemoved<G>| cx.world.ghosts -= 1);
}

impl<T: Transport> ScriptedClient<T> {
    /// `transport` has started connecting.
    pub fn new(transport: T, builder: EndpointBuilder, seed: u64) -> Result<Self, SetupError> {
        let mut kernel = Kernel::<Script>::builder()
            .seed(seed)
            .max_objects(1)
            .build()?;
        let endpoint = builder
            .lane(LaneConfig::new(super::NAME).capacity_bytes(256 << 10))
            .client(&mut kernel)?;
        for count in [
            count::<Fighter>,
            count::<Projectile>,
            count::<Pickup>,
            count::<Score>,
            count::<Patch>,
        ] {
            count(&mut kernel);
        }
        kernel.on(|cx, welcome: &Welcomed| {
            cx.world.rate = Some(Rate {
                hertz: welcome.hertz.clamp(1, 1000),
            })
        });
        kernel.on(|cx, MapSent(map): &MapSent| cx.world.map = Some(map.clone()));
        kernel.on(|cx, closed: &Closed| cx.world.ending = Some(closed.reason.clone()));
        kernel.on(|cx, killed: &Killed| {
            if killed.victim.map(Side::Client) == Some(cx.side()) {
                cx.world.heading = Heading::Still;
            }
        });
        kernel.add_module("script", make_a_move)?;
        Ok(Self {
            script: Script::default(),
            transport,
            endpoint,
            kernel,
        })
    }

    /// Reads what has come, runs one step, and sends its move.
    ///
    /// # Errors
    /// The connection has ended.
    pub fn play(&mut self, now: Duration) -> io::Result<()> {
        self.endpoint.update(&mut self.transport, now)?;
        self.kernel.step(&mut self.script, self.kernel.period());
        self.endpoint.update(&mut self.transport, now)?;
        self.script
            .ending
            .clone()
            .map_or(Ok(()), |ending| Err(io::Error::other(ending)))
    }

    /// `None` unless it is connected.
    pub fn stats(&self) -> Option<ConnectionStats> {
        self.endpoint
            .peers()
            .next()
            .and_then(|server| self.endpoint.stats(server))
    }

    pub fn agrees_with(&self, audit: &Audit<'_>) -> bool {
        matches!(self.kernel.side(), Side::Client(id) if audit.agrees_with(id, &self.endpoint, &self.script))
    }
}

fn make_a_move(cx: &mut Context<'_, Script>) {
    let Some(seconds) = cx
        .world
        .rate
        .filter(|_| !cx.world.is_resting)
        .map(Rate::step_seconds)
    else {
        return;
    };
    if cx.world.heading == Heading::Still || cx.rng().chance(TURNS_PER_SECOND * seconds) {
        cx.world.heading = Heading::of(cx.rng().between(-1.0..1.0));
    }
    let (heading, jumps) = (
        cx.world.heading,
        cx.rng().chance(JUMPS_PER_SECOND * seconds),
    );
    let aim = Vec2::new(heading.sign(), cx.rng().between(-0.1..0.1));
    cx.world.moves.add(Input::new(heading, jumps, Some(aim)));
    // The next step repeats a move that found no room.
    let _ = cx.send(Receiver::Server, cx.world.moves);
}
