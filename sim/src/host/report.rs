//! What a match is measured by, and the two ways to print it.

use std::fmt;
use std::time::Duration;

use hdrhistogram::Histogram;
use indicatif::HumanCount;
use serde::Serialize;
use tickwright::{Kernel, StateHash, Stats, StepReport};
use tickwright_net::BrokerStats;

use super::failure::Failure;
use super::links::settling::ClientResults;
use crate::world::World;
use crate::world::body::Kind;

/// Gathers what the kernel's totals do not tell.
pub struct StepMeter {
    step_nanos: Histogram<u64>,
    /// Of AI and physics.
    view_ages: [Histogram<u64>; 2],
    max_expired: u64,
    max_backlog: usize,
    bot_ticks: u64,
    longest_reload: Duration,
    pub steps: u64,
    pub late_steps: u64,
}

impl StepMeter {
    pub fn new() -> Self {
        Self {
            step_nanos: Histogram::new_with_max(60_000_000_000, 3).expect("valid bounds"),
            view_ages: [(); 2].map(|()| Histogram::new_with_max(1 << 20, 2).expect("valid bounds")),
            max_expired: 0,
            max_backlog: 0,
            bot_ticks: 0,
            longest_reload: Duration::ZERO,
            steps: 0,
            late_steps: 0,
        }
    }

    pub fn record(&mut self, kernel: &Kernel<World>, world: &World, report: &StepReport) {
        for (ages, worker) in self.view_ages.iter_mut().zip(["ai", "physics"]) {
            let view = kernel
                .find_worker(worker)
                .and_then(|worker| kernel.view_tick(worker));
            ages.saturating_record(view.map_or(self.steps, |view| report.tick.since(view).0));
        }
        let busy = report.phases.total() - report.phases.lockstep_wait;
        self.step_nanos.saturating_record(busy.as_nanos() as u64);
        self.max_expired = self.max_expired.max(report.counts.timers_expired);
        self.max_backlog = self.max_backlog.max(report.timer_backlog);
        self.longest_reload = self.longest_reload.max(report.phases.reloads);
        self.steps += 1;
        self.bot_ticks += u64::from(world.tally.bots_present);
    }
}

#[derive(Serialize)]
pub struct MatchReport {
    ticks: u64,
    late_ticks: u64,
    wall_s: f64,
    #[serde(skip)]
    pub game_s: f64,
    hash: String,
    kills: u64,
    falls: u64,
    shots: u64,
    wins: u64,
    drops: LootCounts,
    reloads: Reloads,
    map: MapFacts,
    events: ByThread,
    refused: u64,
    sent: u64,
    unsent: u64,
    timers: TimerCounts,
    dirty: u64,
    step_us: StepMicros,
    clients: Clients,
    bots: Bots,
    max_ticks_behind: ByWorker,
    p99_view_age: ByWorker,
    #[serde(skip_serializing_if = "Option::is_none")]
    broker: Option<BrokerStats>,
}

#[derive(Serialize)]
struct LootCounts {
    health: u64,
    shield: u64,
    fast_gun: u64,
    heavy_gun: u64,
}

#[derive(Serialize)]
struct Reloads {
    tables: u64,
    refused: u64,
    max_us: u64,
}

#[derive(Serialize)]
struct MapFacts {
    width: i32,
    height: i32,
    terrain: u64,
    spawns: u64,
}

#[derive(Serialize)]
struct ByThread {
    network: u64,
    ai: u64,
    physics: u64,
}

#[derive(Serialize)]
struct TimerCounts {
    expired: u64,
    max_per_step: u64,
    pending: u64,
    backlog: u64,
    max_backlog: u64,
}

#[derive(Serialize)]
struct StepMicros {
    p50: u64,
    p99: u64,
    max: u64,
}

#[derive(Serialize)]
struct Clients {
    connected: usize,
    moves: u64,
    idle_moves: u64,
    desyncs: u64,
    most_ghosts_waiting: usize,
    #[serde(flatten)]
    results: ClientResults,
}

#[derive(Default, Serialize)]
struct Bots {
    mean_alive: u64,
    wandering: u64,
    hunting: u64,
    panicking: u64,
    paths: u64,
    legs: u64,
    strayings: u64,
}

#[derive(Serialize)]
struct ByWorker {
    ai: u64,
    physics: u64,
}

impl MatchReport {
    pub fn with_client_results(mut self, results: ClientResults) -> Self {
        self.clients.results = results;
        self
    }

    /// A run has failed if its own clients could not follow it.
    pub fn verdict(&self) -> Result<(), Failure> {
        match self.clients.results {
            ClientResults {
                dropped: 0,
                mismatched: 0,
                ..
            } => Ok(()),
            ClientResults {
                dropped,
                mismatched,
                ..
            } => Err(Failure::Clients {
                dropped,
                mismatched,
            }),
        }
    }

    pub fn scripts_time(&self) -> Duration {
        self.clients.results.processor_time
    }

    pub fn in_one_line(&self) -> String {
        let Self {
            ticks,
            late_ticks,
            hash,
            kills,
            clients,
            step_us,
            ..
        } = self;
        format!(
            "{ticks} ticks, {late_ticks} late; {} clients, {} mismatched; {kills} kills; {} µs a step; hash {hash}",
            clients.connected, clients.results.mismatched, step_us.p50
        )
    }

    pub fn new(
        kernel: &Kernel<World>,
        hash: StateHash,
        world: &World,
        meter: &StepMeter,
        broker: Option<BrokerStats>,
        wall: Duration,
    ) -> Self {
        let (stats, tally) = (kernel.stats(), world.tally);
        let [health, shield, fast_gun, heavy_gun] = tally.drops;
        let micros = |quantile| meter.step_nanos.value_at_quantile(quantile).div_ceil(1000);
        Self {
            ticks: meter.steps,
            late_ticks: meter.late_steps,
            broker,
            game_s: meter.steps as f64 * kernel.period().as_secs_f64(),
            wall_s: wall.as_millis() as f64 / 1000.0,
            hash: hash.to_string(),
            kills: tally.kills,
            falls: tally.falls,
            shots: tally.shots,
            wins: tally.wins,
            drops: LootCounts {
                health,
                shield,
                fast_gun,
                heavy_gun,
            },
            reloads: Reloads {
                tables: world.host.tables_loaded,
                refused: world.host.reloads_refused,
                max_us: meter.longest_reload.as_micros() as u64,
            },
            map: MapFacts {
                width: world.map.size.x,
                height: world.map.size.y,
                terrain: world.map.terrain.solid_spans().flatten().count() as u64,
                spawns: world.map.spawns.len() as u64,
            },
            events: ByThread {
                network: events_of(&stats, crate::network::NAME),
                ai: events_of(&stats, "ai"),
                physics: events_of(&stats, "physics"),
            },
            refused: stats.pushes_refused,
            sent: stats.counts.events_sent,
            unsent: stats.counts.events_unsent,
            timers: TimerCounts {
                expired: stats.counts.timers_expired,
                max_per_step: meter.max_expired,
                pending: stats.timers_pending as u64,
                backlog: stats.timer_backlog as u64,
                max_backlog: meter.max_backlog as u64,
            },
            dirty: stats.counts.objects_changed,
            step_us: StepMicros {
                p50: micros(0.5),
                p99: micros(0.99),
                max: micros(1.0),
            },
            clients: Clients {
                connected: world.players.len(),
                moves: tally.moves,
                idle_moves: tally.idle_moves,
                desyncs: tally.desyncs,
                most_ghosts_waiting: world.host.most_ghosts_waiting,
                results: ClientResults::default(),
            },
            bots: census(world, meter.bot_ticks / meter.steps.max(1)),
            p99_view_age: ByWorker {
                ai: meter.view_ages[0].value_at_quantile(0.99),
                physics: meter.view_ages[1].value_at_quantile(0.99),
            },
            max_ticks_behind: ByWorker {
                ai: most_behind(&stats, "ai"),
                physics: most_behind(&stats, "physics"),
            },
        }
    }
}

fn events_of(stats: &Stats, lane: &str) -> u64 {
    stats.lane_totals.get(lane).map_or(0, |sums| sums.events)
}

fn most_behind(stats: &Stats, worker: &str) -> u64 {
    let stats = stats.workers.iter().find(|stats| stats.name == worker);
    stats.map_or(0, |stats| stats.max_ticks_behind.0)
}

fn census(world: &World, mean_alive: u64) -> Bots {
    let mut moods = [0; 3];
    for bot in world.bodies_where(|body| body.kind == Kind::Bot && body.is_present) {
        moods[world.minds.get(bot).mood(&world.rules) as usize] += 1;
    }
    let [wandering, hunting, panicking] = moods;
    Bots {
        mean_alive,
        wandering,
        hunting,
        panicking,
        paths: world.tally.paths,
        legs: world.tally.legs,
        strayings: world.tally.strayings,
    }
}

impl fmt::Display for MatchReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            map,
            events,
            timers,
            step_us,
            bots,
            max_ticks_behind: behind,
            ..
        } = self;
        let n = HumanCount;
        writeln!(
            f,
            "match    {} ticks in {:.1} s, {} late; hash {}",
            n(self.ticks),
            self.wall_s,
            n(self.late_ticks),
            self.hash
        )?;
        writeln!(
            f,
            "map      {} × {}, {} terrain blocks, {} spawn points",
            map.width,
            map.height,
            n(map.terrain),
            n(map.spawns)
        )?;
        writeln!(
            f,
            "clients  {} connected, {} mismatched; each with up to {} ghosts; {} events sent, {} dropped",
            self.clients.connected,
            self.clients.results.mismatched,
            n(self.clients.results.most_ghosts as u64),
            n(self.sent),
            n(self.unsent)
        )?;
        if let Some(packets) = self.clients.results.fewest_packets_per_s {
            writeln!(
                f,
                "packets  at least {packets} a second to each, with at most {} ghosts left waiting",
                self.clients.most_ghosts_waiting
            )?;
        }
        writeln!(
            f,
            "moves    {} run, {} corrections, {} desyncs",
            n(self.clients.moves),
            n(self.clients.results.corrections),
            n(self.clients.desyncs)
        )?;
        writeln!(
            f,
            "bots     {} alive on average, {} paths found; at the end {} wander, {} hunt, {} panic",
            n(bots.mean_alive),
            n(bots.paths),
            n(bots.wandering),
            n(bots.hunting),
            n(bots.panicking)
        )?;
        writeln!(
            f,
            "combat   {} kills, {} shots, {} falls, {} wins",
            n(self.kills),
            n(self.shots),
            n(self.falls),
            n(self.wins)
        )?;
        let LootCounts {
            health,
            shield,
            fast_gun,
            heavy_gun,
        } = self.drops;
        writeln!(
            f,
            "drops    {} health, {} shields, {} fast guns, {} heavy guns",
            n(health),
            n(shield),
            n(fast_gun),
            n(heavy_gun)
        )?;
        writeln!(
            f,
            "events   {} network, {} AI, {} physics; {} pushes refused",
            n(events.network),
            n(events.ai),
            n(events.physics),
            n(self.refused)
        )?;
        writeln!(
            f,
            "workers  AI's view {} ticks old at the 99th percentile, physics' {}; at most {} and {} ticks behind",
            self.p99_view_age.ai, self.p99_view_age.physics, behind.ai, behind.physics
        )?;
        writeln!(
            f,
            "timers   {} expired, at most {} in a step; largest backlog {}",
            n(timers.expired),
            n(timers.max_per_step),
            n(timers.max_backlog)
        )?;
        if let Some(BrokerStats {
            published,
            received,
            dropped,
            in_doubt,
            rejected,
            ..
        }) = self.broker
        {
            writeln!(
                f,
                "broker   {published} published, {received} received; {dropped} dropped, {in_doubt} in doubt, {rejected} rejected"
            )?;
        }
        writeln!(f, "dirty    {} objects reported", n(self.dirty))?;
        write!(
            f,
            "step     {} µs median, {} µs at the 99th percentile, {} µs at most",
            n(step_us.p50),
            n(step_us.p99),
            n(step_us.max)
        )
    }
}
