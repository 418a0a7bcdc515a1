//! `arena replay`: a recording again, with no workers and no network.

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;
use std::time::Instant;

use indicatif::HumanCount;
use serde::Serialize;
use tickwright::{Error, Replay};

use crate::game;
use crate::host::failure::Failure;
use crate::host::listeners::FileSupport;
use crate::world::Setup;
use crate::world::map::Map;
use crate::world::rules::Rate;

#[derive(Serialize)]
pub struct ReplayReport {
    ticks: u64,
    hash: String,
    wall_s: f64,
    hashes_checked: u64,
    cut_short: bool,
    /// By tick, for those of `--hash-at` that the journal has.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    hashes_at: BTreeMap<u64, String>,
}

pub fn verify(path: &Path, hash_at: &[u64]) -> Result<ReplayReport, Failure> {
    let mut replay = Replay::open(path)?;
    let file_support = FileSupport::from_journal_note(replay.note())
        .ok_or_else(|| Failure::OtherProgram(path.to_owned()))?;
    // The journal replaces this map, and the setup too.
    let map = Map::built_in().map_err(|error| Failure::Map("built-in".into(), error))?;
    play(&mut replay, map, file_support, hash_at).map_err(Failure::about(path))
}

fn play(
    replay: &mut Replay,
    map: Map,
    file_support: FileSupport,
    hash_at: &[u64],
) -> Result<ReplayReport, Error> {
    let (start, mut kernel) = (Instant::now(), replay.builder().build()?);

    let setup = Setup {
        rate: Rate { hertz: 60 },
        fixed_bots: None,
        props: 0,
        free_for_all: false,
    };
    let variables = game::declare(&mut kernel)?;
    file_support.offer(&mut kernel);
    let mut world = game::install(&mut kernel, map.into(), setup, variables)?;
    let (mut ticks, mut hashes_at) = (0, BTreeMap::new());
    while let Some(step) = replay.step(&mut kernel, &mut world)? {
        ticks += u64::from(!step.paused);
        if !step.paused && hash_at.contains(&step.tick.0) {
            hashes_at.insert(step.tick.0, kernel.state_hash(&world)?.to_string());
        }
    }
    let replayed = replay.run(&mut kernel, &mut world)?;
    Ok(ReplayReport {
        ticks,
        hash: kernel.state_hash(&world)?.to_string(),
        wall_s: start.elapsed().as_millis() as f64 / 1000.0,
        hashes_checked: replayed.hashes_checked,
        cut_short: replayed.is_cut_short,
        hashes_at,
    })
}

impl fmt::Display for ReplayReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            hash,
            wall_s,
            hashes_checked,
            ..
        } = self;
        writeln!(
            f,
            "replay   {} ticks in {wall_s:.1} s; hash {hash}",
            HumanCount(self.ticks)
        )?;
        for (tick, hash) in &self.hashes_at {
            writeln!(f, "at tick  {tick}: hash {hash}")?;
        }
        write!(
            f,
            "checked  every step, and the whole state {hashes_checked} times"
        )?;
        match self.cut_short {
            true => write!(
                f,
                "\nwarning  the journal is cut short; this was its last whole step"
            ),
            false => Ok(()),
        }
    }
}
