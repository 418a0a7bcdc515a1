//! `--state`: a series of journals, from which the next start goes on.

use std::path::{Path, PathBuf};
use std::time::Duration;

use tickwright::{Error, JournalConfig, JournalSeries, Kernel, Replay, RunEnding};

use crate::host::failure::Failure;
use crate::host::options::MatchOptions;
use crate::host::options::state::StateOptions;
use crate::host::terminal::Printer;
use crate::world::World;
use crate::world::host_data::HostData;

/// A recording that has failed is begun anew after so long, since the disk may have room again.
const RETRY_SECONDS: u32 = 30;

pub(super) struct StateFolder {
    folder: PathBuf,
    options: StateOptions,
    config: JournalConfig,
    hertz: u32,
    /// Until the recording has it.
    series: Option<JournalSeries>,
    steps_unrecorded: u32,
}

impl StateFolder {
    pub(super) fn claim(root: &Path, options: &MatchOptions, note: &str) -> Result<Self, Failure> {
        let sync_every = Duration::from_millis(options.state.sync_every);
        let mut state = Self {
            folder: root.join(format!("match-{}", options.number.unwrap_or(1))),
            options: options.state.clone(),
            config: JournalConfig::default().note(note).sync_every(sync_every),
            hertz: options.game.rate().hertz,
            series: None,
            steps_unrecorded: 0,
        };
        state.series = Some(state.open_series()?);
        Ok(state)
    }

    fn open_series(&self) -> Result<JournalSeries, Error> {
        Ok(JournalSeries::open(&self.folder)?
            .keep_time(Duration::from_secs(self.options.keep_seconds))
            .keep_bytes(self.options.keep_bytes.unwrap_or(u64::MAX))
            .writes_are_noted()
            .go_back_on_divergence(self.options.go_back))
    }

    pub(super) fn has_a_match(&self) -> bool {
        (self.series.iter()).any(|series| series.files().len() > 0)
    }

    /// Goes on from the folder's match, if it has one.
    pub(super) fn recover(
        &mut self,
        kernel: &mut Kernel<World>,
        world: &mut World,
        printer: &Printer,
    ) -> Result<(), Failure> {
        let Some(series) = self.series.take_if(|series| series.files().len() > 0) else {
            return Ok(());
        };
        self.check_rate(&series)?;
        let own_tables = tables_of(kernel);
        let recovery = kernel.recover(world, series, self.config.clone());
        let recovery = recovery.map_err(|error| match error {
            Error::Diverged(_) => Failure::OtherBuild(self.folder.clone(), error),
            _ => Failure::about(&self.folder)(error),
        })?;
        let cause = match recovery.map(|recovery| recovery.ending) {
            Some(RunEnding::Stopped) => "a clean stop",
            Some(RunEnding::Halted) => "a panic, whose step is left out",
            _ => "a crash",
        };
        let (tick, hash) = (kernel.tick(), kernel.state_hash(world)?);
        printer.notice(format_args!(
            "tick {tick}: going on after {cause}; hash {hash}"
        ));
        // Those of a `--table` that is no longer given.
        for table in tables_of(kernel) {
            if !own_tables.contains(&table) {
                kernel.remove_table(&table);
            }
        }
        // The repeated steps have asked for saves that were written then.
        world.host = HostData {
            name: world.host.name.clone(),
            ..HostData::default()
        };
        kernel.resume();
        Ok(())
    }

    /// First, so that `--go-back` gives up no step for a wrong flag.
    fn check_rate(&self, series: &JournalSeries) -> Result<(), Failure> {
        // The recovery reports a file that cannot be read.
        let newest = series
            .files()
            .rev()
            .find_map(|path| Replay::open(path).ok());
        match newest.map(|replay| replay.tick_rate()) {
            Some(hertz) if hertz != self.hertz => {
                Err(Failure::OtherRate(self.folder.clone(), hertz))
            }
            _ => Ok(()),
        }
    }

    /// Begins the series of a new match.
    pub(super) fn open(
        &mut self,
        kernel: &mut Kernel<World>,
        world: &World,
    ) -> Result<(), Failure> {
        let begin = |series| kernel.record_series(world, series, self.config.clone());
        (self.series.take().map_or(Ok(()), begin)).map_err(Failure::about(&self.folder))
    }

    pub(super) fn after_step(
        &mut self,
        kernel: &mut Kernel<World>,
        world: &World,
        printer: &Printer,
    ) {
        self.steps_unrecorded += u32::from(!kernel.is_recording());
        if self.steps_unrecorded >= RETRY_SECONDS * self.hertz {
            self.steps_unrecorded = 0;
            // A fault has said why it failed.
            let _ = kernel.stop_recording(world);
            match self.record_anew(kernel, world) {
                Ok(()) => printer.notice(format_args!("tick {}: recording again", kernel.tick())),
                Err(error) => printer.warn(error),
            }
        }
    }

    /// A recording that has failed has left room for the last state.
    pub(super) fn finish(self, kernel: &mut Kernel<World>, world: &World) -> Result<(), Failure> {
        let stopped = kernel.stop_recording(world).or_else(|_| {
            self.record_anew(kernel, world)?;
            kernel.stop_recording(world)
        });
        stopped.map(drop).map_err(Failure::about(&self.folder))
    }

    fn record_anew(&self, kernel: &mut Kernel<World>, world: &World) -> Result<(), Error> {
        kernel.record_series(world, self.open_series()?, self.config.clone())
    }
}

fn tables_of(kernel: &Kernel<World>) -> Vec<String> {
    Vec::from_iter(kernel.handlers().tables().into_iter().map(str::to_owned))
}
