//! One number for the whole state of the match.

use bytemuck::{bytes_of, cast_slice};
use tickwright::Kernel;
use xxhash_rust::xxh3::Xxh3Default;

use super::World;
use super::lifecycle::Timers;

/// Covers every body with its mood, every block, every player, every rule and every timer.
pub fn hash(kernel: &Kernel<World>, world: &World) -> u64 {
    let mut hasher = Xxh3Default::new();
    hasher.update(bytes_of(&kernel.tick()));
    hasher.update(cast_slice(&world.bodies));
    hasher.update(&world.terrain.health);
    (kernel.cvars()).for_each(|rule| hasher.update(format!("{};", rule.value()).as_bytes()));
    for shot in &world.shots {
        [
            bytes_of(&shot.tick),
            bytes_of(&shot.position),
            bytes_of(&shot.shooter),
        ]
        .into_iter()
        .for_each(|bytes| hasher.update(bytes));
    }
    for (peer, player) in &world.players {
        hasher.update(bytes_of(&[
            peer.0,
            player.body.to_bits(),
            player.kills.into(),
            player.newest.into(),
            player.credit as u64,
            player.moves.len() as u64,
        ]));
        player
            .moves
            .iter()
            .for_each(|input| hasher.update(bytes_of(input)));
    }
    let Timers {
        respawn,
        loot_expiry,
        projectile_lifetime,
        reinforcement,
    } = world.timers;
    for (number, kind) in (0..).zip([respawn, loot_expiry, projectile_lifetime, reinforcement]) {
        for timer in kernel.pending_timers(kind) {
            [
                &[number],
                bytes_of(&timer.id),
                bytes_of(&timer.due),
                bytes_of(timer.payload),
            ]
            .into_iter()
            .for_each(|bytes| hasher.update(bytes));
        }
    }
    hasher.digest()
}
