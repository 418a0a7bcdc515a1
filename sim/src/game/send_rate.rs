//! How often the server sends to each player.

use tickwright_net::SendRate;

/// A server's rounds of packets, to all of its players together.
const ROUNDS_PER_SECOND: usize = 4096;
const SERVER_BYTES_PER_SECOND: u64 = 256 << 10;

/// To each of so many players. A crowd gets fewer and fuller packets, since each one costs system calls on both sides.
pub fn server_send_rate(players: usize) -> SendRate {
    let hertz = (ROUNDS_PER_SECOND / players.max(1)).clamp(40, 128);
    SendRate::new(hertz as u32, SERVER_BYTES_PER_SECOND)
}
