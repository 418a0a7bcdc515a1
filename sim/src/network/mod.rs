//! The arena on the network: its schema, its ghosts, and the ports on which a server takes clients.

pub mod appearance;
pub mod ghosts;
mod invite;
mod password;
mod sockets;

use std::sync::Arc;
use std::time::Duration;

use rayon::ThreadPool;
use tickwright::{Kernel, LaneConfig, Ticks};
use tickwright_net::Direction::{ToClients, ToServer};
use tickwright_net::{
    Conditioned, Endpoint, EndpointBuilder, LinkConditions, Rpc, Schema, SetupError, Transport,
};

pub use invite::Invite;
pub use password::Password;
pub use sockets::{OpenPort, Sockets};

use crate::game::Debugs;
use crate::game::announcements::{
    Arrived, Departed, Fell, Killed, RouteShown, RulesChanged, Said, Scored, Started, Welcomed, Won,
};
use crate::game::map_transfer::{MAX_MAP_BYTES, MapSent};
use crate::game::send_rate::{client_send_rate, server_send_rate};
use crate::game::talk::{Introduced, Spoke};
use crate::world::World;
use crate::world::avatar::Avatar;
use crate::world::rules::Rate;
use ghosts::{Fighter, Patch, Pickup, Projectile, Score};

/// The name of the network's lane and thread.
pub const NAME: &str = "network";
/// The fewest peers that a port has room for, over each protocol.
pub const MIN_PEERS: usize = 1024;
pub const CELL_SIZE: f32 = 8.0;
pub const HYSTERESIS_CELLS: u8 = 1;
/// Room in the lane for about a quarter of a second of one client's moves at 128 Hz.
const LANE_BYTES_PER_CLIENT: usize = 16 << 10;
/// About a millisecond of the endpoint's work. An endpoint with more than this left after a whole step lacks a core.
const MAX_CHANGES_BEHIND: usize = 8192;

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
        .rpc::<MapSent>(Rpc::bulk(ToClients, MAX_MAP_BYTES))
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

/// With fewer threads, what the network does in parallel comes no sooner, and physics waits behind it.
pub fn useful(pool: Arc<ThreadPool>) -> Option<Arc<ThreadPool>> {
    (pool.current_num_threads() > 2).then_some(pool)
}

pub fn client_builder() -> EndpointBuilder {
    // A client moves at the rate that it is welcomed with.
    builder().send_rate(client_send_rate(1)).any_tick_rate()
}

#[derive(Clone, Copy)]
pub struct NetworkSetup {
    /// Scripted ones.
    pub clients: u32,
    pub places: u32,
    pub password: Password,
    /// How long a player whose link has failed is kept.
    pub grace: Duration,
    /// In lockstep: how often a scripted client is replaced, and until when.
    pub churn: Option<(Ticks, Ticks)>,
    pub link: LinkConditions,
    /// The link's longest delay, one way.
    pub delay: Duration,
    /// What its loss adds to the timeout.
    pub loss_allowance: Duration,
    pub rate: Rate,
    pub seed: u64,
}

impl NetworkSetup {
    pub fn endpoint(
        &self,
        kernel: &mut Kernel<World>,
        pool: Arc<ThreadPool>,
        admit: impl Fn() -> Result<(), String> + Send + 'static,
    ) -> Result<Endpoint, SetupError> {
        let lane = LaneConfig::new(NAME)
            .capacity_bytes((self.clients as usize * LANE_BYTES_PER_CLIENT).max(1 << 20));
        let password = self.password;
        (useful(pool)
            .into_iter()
            .fold(builder(), EndpointBuilder::pool))
        .grace(self.grace)
        .timeout(self.timeout())
        .send_rate(server_send_rate(1))
        .max_changes_behind(MAX_CHANGES_BEHIND)
        .max_connections(self.places as usize)
        .admit(move |join| password.check(join.token).and_then(|_| admit()))
        .repeatable_ids()
        .lane(lane)
        .server(kernel, |world, object, description| {
            appearance::draw(world, object, description)
        })
    }

    pub fn timeout(&self) -> Duration {
        Duration::from_secs(10) + 4 * self.delay + self.loss_allowance
    }

    pub fn server<T: Transport>(&self, transport: T) -> Conditioned<T> {
        Conditioned::new(transport, self.link, self.seed)
    }
}
