//! How often the server and its players send to each other.

use tickwright_net::SendRate;

/// A server's rounds of packets, to all of its players together.
const ROUNDS_PER_SECOND: usize = 4096;
const MAX_HERTZ: u32 = 128;
const MIN_HERTZ: u32 = 40;
/// With more players than this, packets go each way at `THRONG_HERTZ`.
const THRONG: usize = 128;
const THRONG_HERTZ: u32 = 32;
const SERVER_BYTES_PER_SECOND: u64 = 256 << 10;
/// Room for 32 moves a step at the highest rate.
const CLIENT_BYTES_PER_SECOND: u64 = 512 << 10;

/// The rate of both directions in a match of so many players, if they are a throng.
pub fn throng_hertz(players: usize) -> Option<u32> {
    (players > THRONG).then_some(THRONG_HERTZ)
}

/// To each of so many players. A crowd gets fewer and fuller packets, since each one costs system calls on both sides.
pub fn server_send_rate(players: usize) -> SendRate {
    let share = ((ROUNDS_PER_SECOND / players.max(1)) as u32).clamp(MIN_HERTZ, MAX_HERTZ);
    SendRate::new(
        throng_hertz(players).unwrap_or(share),
        SERVER_BYTES_PER_SECOND,
    )
}

/// From each of so many players.
pub fn client_send_rate(players: usize) -> SendRate {
    SendRate::new(
        throng_hertz(players).unwrap_or(MAX_HERTZ),
        CLIENT_BYTES_PER_SECOND,
    )
}
