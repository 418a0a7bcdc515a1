//! `arena join --headless`: one scripted client, against a server in another process.

use std::time::{Duration, Instant};
use std::{fmt, io, thread};

use serde::Serialize;
use tickwright_net::{DualClient, Ending, Protocol, SocketConfig};

use super::cli::JoinOptions;
use crate::client::scripted::ScriptedClient;
use crate::host::failure::Failure;
use crate::network;
use crate::world::rules::Rate;

const POLL_PERIOD: Duration = Duration::from_millis(2);

#[derive(Serialize)]
pub struct JoinReport {
    ticks: u64,
    /// The most that it held at once.
    ghosts: usize,
    /// `None` if that had yet to arrive.
    map: Option<[i32; 2]>,
    transport: &'static str,
    round_trip_ms: Option<f64>,
    loss: f32,
    bytes_received: u64,
    corrections: u64,
}

pub fn play(options: &JoinOptions) -> Result<JoinReport, Failure> {
    let failure = |error: io::Error| Failure::Join(options.invite.address, error);
    let transport = options
        .invite
        .connect(SocketConfig::default())
        .map_err(failure)?;
    let mut client = ScriptedClient::new(
        transport,
        network::client_builder().token(options.password.get().token(options.invite.r#match)),
        &options.page.name,
        options.seed,
    )?;
    let (start, mut due, mut ticks) = (Instant::now(), Duration::ZERO, 0);
    // Ticks count from the welcome, which tells the server's rate.
    while ticks < options.ticks {
        thread::sleep(due.saturating_sub(start.elapsed()));
        client.play(start.elapsed()).map_err(failure)?;
        let rate = client.scene().seat.as_ref().map(|seat| seat.rate);
        let period = rate.map_or(POLL_PERIOD, Rate::period);
        due = (due + period).max(start.elapsed().saturating_sub(period));
        ticks += u64::from(rate.is_some());
    }
    let stats = client.stats().unwrap_or_default();
    let report = JoinReport {
        ticks,
        ghosts: client.scene().most_ghosts,
        map: client.scene().map.as_ref().map(|map| map.size.into()),
        transport: match client.transport().protocol() {
            Some(Protocol::Tcp) => "tcp",
            _ => "quic",
        },
        round_trip_ms: stats
            .round_trip
            .map(|time| time.as_micros() as f64 / 1000.0),
        loss: stats.loss,
        bytes_received: stats.bytes_received,
        corrections: client.scene().prediction.predictor.corrections(),
    };
    await_sign_of_life(&mut client, start).map_err(failure)?;
    Ok(report)
}

/// A client steps on by itself, so its last ticks may have had no server. One that is gone times out.
fn await_sign_of_life(client: &mut ScriptedClient<DualClient>, start: Instant) -> io::Result<()> {
    let packets = |client: &ScriptedClient<_>| client.stats().map(|stats| stats.packets_received);
    let before = packets(client);
    client.rest();
    // A connection that has ended has no figures.
    while packets(client) <= before {
        thread::sleep(POLL_PERIOD);
        match client.play(start.elapsed()) {
            Err(_) if matches!(client.scene().ending, Some(Ending::ByPeer(_))) => break,
            played => played?,
        }
    }
    Ok(())
}

impl fmt::Display for JoinReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(
            f,
            "played   {} ticks, with at most {} ghosts and {} corrections",
            self.ticks, self.ghosts, self.corrections
        )?;
        write!(
            f,
            "link     {}, {} bytes received, {:.0}% loss",
            self.transport,
            indicatif::HumanCount(self.bytes_received),
            self.loss * 100.0
        )?;
        self.round_trip_ms
            .map_or(Ok(()), |millis| write!(f, ", round trip {millis:.1} ms"))
    }
}
