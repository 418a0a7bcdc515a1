//! How the scripted clients stand at the end of a match.

use std::time::Duration;

use tickwright_net::Transport;

use super::audit::Audit;
use crate::client::scripted::ScriptedClient;
use crate::network::NetworkSetup;
use crate::world::World;

/// How the scripted clients stood at the end.
#[derive(Clone, Copy, Default, serde::Serialize)]
pub struct ClientResults {
    /// Clients whose connection ended during the match.
    pub dropped: usize,
    pub mismatched: usize,
    pub fewest_ghosts: usize,
    pub most_ghosts: usize,
    pub fewest_packets_per_s: Option<u64>,
    pub bytes_received: u64,
    pub corrections: u64,
    pub shots_matched: u64,
    pub shots_unmatched: u64,
    /// Counted only for clients on sockets.
    #[serde(skip)]
    pub processor_time: Duration,
}

/// Lets the links settle around a world that stands still, until each client agrees with it or there has
/// been ample time. `wait` lets the server work for a moment, and returns the time.
pub(super) fn settle<T: Transport>(
    clients: &mut [ScriptedClient<T>],
    world: &World,
    setup: NetworkSetup,
    mut wait: impl FnMut() -> Duration,
) -> ClientResults {
    let (audit, mut deadline) = (Audit::of(world), None);
    clients.iter_mut().for_each(|client| client.rest());
    while !clients.iter().all(|client| audit.agrees_with(client)) {
        let now = wait();
        if now > *deadline.get_or_insert(now + Duration::from_secs(5) + 100 * setup.delay) {
            break;
        }
        // A client that is closed meanwhile loses its ghosts, and so does not agree.
        clients.iter_mut().for_each(|client| drop(client.play(now)));
    }
    let scenes = || clients.iter().map(ScriptedClient::scene);
    ClientResults {
        dropped: setup.clients as usize - clients.len(),
        mismatched: clients
            .iter()
            .filter(|client| !audit.agrees_with(client))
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
