//! The files that a match writes: its save, its journal or its state, and its rules.
//!
//! A start has two halves. The first finds out what would fail, and changes no file of the user's. The second
//! writes, and keeps whatever it would replace.

mod clashes;
mod keeping;
mod reserve;
mod saves;
mod state;

use std::path::{Path, PathBuf};
use std::{fs, mem};

use tickwright::{JournalConfig, Kernel, Trace};

use clashes::is_same_file;
use saves::Saves;
use state::StateFolder;

use crate::host::failure::Failure;
use crate::host::inspection;
use crate::host::listeners::FileSupport;
use crate::host::options::MatchOptions;
use crate::host::terminal::Printer;
use crate::world::World;

pub(super) struct Outputs {
    saves: Option<Saves>,
    rules: Option<PathBuf>,
    journal: Option<PathBuf>,
    state: Option<StateFolder>,
    trace: Option<Trace>,
    printer: Printer,
}

impl Outputs {
    /// Comes before the match is loaded, so that no other process can write a newer save meanwhile.
    pub(super) fn claim(options: &MatchOptions, printer: Printer) -> Result<Self, Failure> {
        let mut outputs = Self {
            saves: options.save.as_deref().map(Saves::claim).transpose()?,
            rules: options.save_config.clone(),
            journal: options.record.clone(),
            state: None,
            trace: None,
            printer,
        };
        if let Some(root) = &options.state.state {
            let note = outputs.file_support().journal_note();
            outputs.state = Some(StateFolder::claim(root, options, note)?);
        }
        Ok(outputs)
    }

    /// Whether `--state` has a match to go on from.
    pub(super) fn can_recover(&self) -> bool {
        self.state.as_ref().is_some_and(StateFolder::has_a_match)
    }

    /// It belongs to the first half, though it adds a file to the state: that file holds the match as it was.
    pub(super) fn recover(
        &mut self,
        kernel: &mut Kernel<World>,
        world: &mut World,
    ) -> Result<(), Failure> {
        (self.state.iter_mut()).try_for_each(|state| state.recover(kernel, world, &self.printer))
    }

    pub(super) fn file_support(&self) -> FileSupport {
        FileSupport {
            saves: self.saves.is_some(),
            writes_rules: self.rules.is_some(),
        }
    }

    /// The rest of the first half, for a match that is set up.
    pub(super) fn prepare(
        &mut self,
        kernel: &mut Kernel<World>,
        world: &World,
        options: &MatchOptions,
    ) -> Result<(), Failure> {
        clashes::check(options, kernel.handlers())?;
        (self.saves.iter_mut()).try_for_each(|saves| saves.make_room(kernel, world, options))
    }

    /// The second half. The journal is last, so that a start that fails leaves the old one in its place.
    pub(super) fn open(
        &mut self,
        kernel: &mut Kernel<World>,
        world: &World,
        options: &MatchOptions,
    ) -> Result<(), Failure> {
        match &self.rules {
            // The kernel has that file's values, so none is lost.
            Some(path) if is_same_file(path, options.game.config.as_deref()) => {
                kernel.save_cvars(path)?
            }
            Some(path) => self.replace_rules(kernel, path)?,
            None => {}
        }
        if let Some(path) = options
            .save
            .as_ref()
            .filter(|path| !is_same_file(path, options.load.as_deref()))
        {
            keeping::keep(path, &self.printer)?;
        }
        self.trace = inspection::start_trace(kernel, &options.game.inspection)?;
        if let Some(path) = &self.journal {
            let config = JournalConfig::default().note(self.file_support().journal_note());
            kernel
                .record(world, path, config)
                .map_err(Failure::about(path))?;
        }
        (self.state.iter_mut()).try_for_each(|state| state.open(kernel, world))
    }

    /// The copy stays only if the file has changed.
    fn replace_rules(&self, kernel: &Kernel<World>, path: &Path) -> Result<(), Failure> {
        let copy = keeping::copy_beside(path)?;
        let written = kernel.save_cvars(path);
        match copy {
            Some(copy) if copy.is_new && keeping::is_equal(path, &copy.path) => {
                _ = fs::remove_file(copy.path)
            }
            Some(copy) => copy.announce(path, &self.printer),
            None => {}
        }
        Ok(written?)
    }

    /// Between two steps, writes what the game has asked for.
    pub(super) fn write_requested(&mut self, kernel: &mut Kernel<World>, world: &mut World) {
        if let Some(saves) = &mut self.saves {
            saves.start_requested(kernel, world, &self.printer);
        }
        if let Some(state) = &mut self.state {
            state.after_step(kernel, world, &self.printer);
        }
        if let Some(path) = &self.rules
            && mem::take(&mut world.host.write_config)
            && let Err(error) = kernel.save_cvars(path)
        {
            self.printer.warn(error);
        }
    }

    /// Finishes each file, also if another fails.
    pub(super) fn close(
        &mut self,
        kernel: &mut Kernel<World>,
        world: &mut World,
    ) -> Result<(), Failure> {
        let saved = (self.saves.take()).map(|saves| saves.finish(kernel, world, &self.printer));
        let recorded = self
            .journal
            .as_ref()
            .map(|path| (kernel.stop_recording(world).map(drop)).map_err(Failure::about(path)));
        let kept = self.state.take().map(|state| state.finish(kernel, world));
        let traced =
            (self.trace.take()).map(|trace| inspection::finish_trace(trace, &self.printer));
        Failure::of_all(
            [saved, recorded, kept, traced]
                .into_iter()
                .flatten()
                .filter_map(Result::err),
        )
    }
}
