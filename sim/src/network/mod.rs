//! The arena on the network: its schema, and the ways to join clients to a server.

mod appearance;
mod audit;
pub mod ghosts;
mod in_memory;
mod invite;
mod links;
mod loopback;
mod map_transfer;
mod scripted;
mod sockets;

use std::sync::Arc;
use std::time::Duration;

use glam::Vec2;
use rayon::ThreadPool;
use tickwright::{Kernel, LaneConfig, Rng, Ticks};
use tickwright_net::Direction::{ToClients, ToServer};
use tickwright_net::{
    Conditioned, Endpoint, EndpointBuilder, LinkConditions, Rpc, Schema, SendRate, SetupError,
    Transport,
};

pub use in_memory::WORKER;
pub use invite::Invite;
pub use links::{Door, Links};
pub use map_transfer::MapSent;
pub use scripted::ScriptedClient;
pub use sockets::{Listener, Sockets};

use crate::avatar::Avatar;
use crate::game::announcements::{
    Arrived, Departed, Fell, Killed, RouteShown, RulesChanged, Said, Scored, Started, Welcomed, Won,
};
use crate::game::talk::{Introduced, Spoke};
use crate::game::{Debugs, World};
use crate::rules::Rate;
use crate::stopping::Stopping;
use audit::Audit;
use ghosts::{Fighter, Patch, Pickup, Projectile, Score};
use in_memory::InMemory;
use loopback::Loopback;

/// The name of the network's lane and thread.
pub const NAME: &str = "network";
/// How far a player sees each way, in blocks: a screen, and a margin.
pub const REACH: Vec2 = Vec2::new(40.0, 24.0);
/// What a port takes at least, for each protocol.
pub const MIN_PEERS: usize = 1024;
const CELL_SIZE: f32 = 8.0;
const HYSTERESIS_CELLS: u8 = 1;
/// Room in the lane for about a quarter of a second of one client's moves at 128 Hz.
const LANE_BYTES_PER_CLIENT: usize = 16 << 10;
/// About a millisecond of the endpoint's work. One that still has that to do after a whole step is short of a core.
const MAX_CHANGES_BEHIND: usize = 8192;
/// Room for 32 moves a step at the highest rate.
const CLIENT_SEND_RATE: SendRate = SendRate::new(128, 512 << 10);
/// A server's rounds of packets, to all of its players together.
const ROUNDS_PER_SECOND: usize = 4096;
const SERVER_BYTES_PER_SECOND: u64 = 256 << 10;

/// To each of so many players. A crowd gets fewer and fuller packets, since each one costs system calls on both sides.
pub fn server_send_rate(players: usize) -> SendRate {
    let hertz = (ROUNDS_PER_SECOND / players.max(1)).clamp(40, 128);
    SendRate::new(hertz as u32, SERVER_BYTES_PER_SECOND)
}

fn builder() -> EndpointBuilder {
    let announcement = Rpc::ordered(ToClients);
    let schema = Schema::new()
        .ghost::<Fighter>(ToClients)
        .ghost::<Projectile>(ToClients)
        .ghost::<Pickup>(ToClients)
        .ghost::<Patch>(ToClients)
        .ghost::<Score>(ToClients)
        .controlled::<Avatar>()
        .rpc::<Introduced>(Rpc::ordered(ToServer))
        .rpc::<Spoke>(Rpc::ordered(ToServer))
        .rpc::<Debugs>(Rpc::ordered(ToServer))
        .rpc::<RouteShown>(Rpc::unguaranteed(ToClients))
        .rpc::<MapSent>(Rpc::bulk(ToClients, map_transfer::MAX_MAP_BYTES))
        .rpc::<Welcomed>(announcement)
        .rpc::<RulesChanged>(announcement)
        .rpc::<Said>(announcement)
        .rpc::<Fell>(announcement)
        .rpc::<Arrived>(announcement)
        .rpc::<Departed>(announcement)
        .rpc::<Killed>(announcement)
        .rpc::<Started>(announcement)
        .rpc::<Scored>(announcement)
        .rpc::<Won>(announcement);
    Endpoint::builder(schema).grid(CELL_SIZE, HYSTERESIS_CELLS)
}

pub fn client_builder() -> EndpointBuilder {
    // A client moves at the rate that it is welcomed with.
    builder().send_rate(CLIENT_SEND_RATE).any_tick_rate()
}

#[derive(Clone, Copy)]
pub struct Setup {
    pub clients: u32,
    pub places: u32,
    /// In lockstep: how often a scripted client is replaced, and until when.
    pub churn: Option<(Ticks, Ticks)>,
    pub link: LinkConditions,
    /// The link's longest, one way.
    pub delay: Duration,
    /// What its loss adds to the timeout.
    pub loss_allowance: Duration,
    pub rate: Rate,
    pub seed: u64,
}

impl Setup {
    pub fn endpoint(
        &self,
        kernel: &mut Kernel<World>,
        pool: Arc<ThreadPool>,
        stopping: Stopping,
    ) -> Result<Endpoint, SetupError> {
        let lane = LaneConfig::new(NAME)
            .capacity_bytes((self.clients as usize * LANE_BYTES_PER_CLIENT).max(1 << 20));
        // With fewer threads, packets built in parallel come no sooner, and physics waits behind them.
        let builder = match pool.current_num_threads() {
            ..=2 => builder(),
            _ => builder().pool(pool),
        };
        builder
            .timeout(self.timeout())
            .send_rate(server_send_rate(1))
            .max_changes_behind(MAX_CHANGES_BEHIND)
            .max_connections(self.places as usize)
            .admit(move |_| stopping.refusal())
            .repeatable_ids()
            .lane(lane)
            .server(kernel, |world, object, description| {
                appearance::draw(world, object, description)
            })
    }

    fn timeout(&self) -> Duration {
        Duration::from_secs(10) + 4 * self.delay + self.loss_allowance
    }

    pub fn server<T: Transport>(&self, transport: T) -> Conditioned<T> {
        Conditioned::new(transport, self.link, self.seed)
    }

    fn client<T: Transport>(
        &self,
        number: u32,
        transport: T,
        token: String,
    ) -> Result<ScriptedClient<Conditioned<T>>, SetupError> {
        let mut rng = Rng::new(self.seed).fork(number.into());
        ScriptedClient::new(
            Conditioned::new(transport, self.link, rng.next_u64()),
            client_builder().timeout(self.timeout()).token(token),
            &format!("script {}", number + 1),
            rng.next_u64(),
        )
    }
}

/// How the scripted clients stood at the end.
#[derive(Clone, Copy, Default, serde::Serialize)]
pub struct Verdict {
    /// Those whose connection ended during the match.
    pub dropped: usize,
    pub mismatched: usize,
    pub fewest_ghosts: usize,
    pub most_ghosts: usize,
    pub fewest_packets_per_s: Option<u64>,
    pub bytes_received: u64,
    pub corrections: u64,
    pub shots_matched: u64,
    pub shots_unmatched: u64,
    /// Of those on sockets.
    #[serde(skip)]
    pub processor_time: Duration,
}

/// Lets the links settle around a world that stands still, until each client agrees with it or there has
/// been ample time. `wait` lets the server work for a moment, and returns the time.
fn settle<T: Transport>(
    clients: &mut [ScriptedClient<T>],
    world: &World,
    setup: Setup,
    mut wait: impl FnMut() -> Duration,
) -> Verdict {
    let (audit, mut deadline) = (Audit::of(world), None);
    clients.iter_mut().for_each(|client| client.rest());
    while !clients.iter().all(|client| client.agrees_with(&audit)) {
        let now = wait();
        if now > *deadline.get_or_insert(now + Duration::from_secs(5) + 100 * setup.delay) {
            break;
        }
        // One that is closed meanwhile loses its ghosts, and so does not agree.
        clients.iter_mut().for_each(|client| drop(client.play(now)));
    }
    let scenes = || clients.iter().map(ScriptedClient::scene);
    Verdict {
        dropped: setup.clients as usize - clients.len(),
        mismatched: clients
            .iter()
            .filter(|client| !client.agrees_with(&audit))
            .count(),
        fewest_ghosts: scenes().map(|scene| scene.ghosts).min().unwrap_or(0),
        most_ghosts: scenes().map(|scene| scene.most_ghosts).max().unwrap_or(0),
        fewest_packets_per_s: scenes()
            .filter_map(|scene| scene.fewest_packets_per_s)
            .min(),
        corrections: scenes()
            .map(|scene| scene.prediction.predictor.corrections())
            .sum(),
        shots_matched: scenes().map(|scene| scene.prediction.shots_matched).sum(),
        shots_unmatched: scenes().map(|scene| scene.prediction.shots_unmatched).sum(),
        bytes_received: clients
            .iter()
            .filter_map(|client| client.stats())
            .map(|stats| stats.bytes_received)
            .sum(),
        processor_time: Duration::ZERO,
    }
}
