//! `--save`: the slots that `auto_save` asks for, and the save at the end.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use tickwright::{Error, Kernel, PendingSave, Save};

use super::clashes::place_of;
use super::keeping;
use super::reserve::Reserve;
use crate::host::failure::Failure;
use crate::host::options::{MatchOptions, labelled};
use crate::host::terminal::Printer;
use crate::world::World;

/// What each adds to a save, with its shots. A player's place includes a bot, since bots are added as players join.
const BYTES_PER_PROP: usize = 48;
const BYTES_PER_BOT: usize = 160;
const BYTES_PER_PLACE: usize = 768;
/// A slot's name is a table's text, and must not lead to another folder.
const ESCAPED_IN_SLOTS: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_');

pub(super) struct Saves {
    path: PathBuf,
    reserve: Option<Reserve>,
    /// The named slots whose files are this run's.
    own_slots: BTreeSet<Arc<str>>,
    /// Saves are written in order, so this one is the last to finish.
    newest: Option<PendingSave>,
}

impl Saves {
    pub(super) fn claim(path: &Path) -> Result<Self, Failure> {
        Save::check_path(path)?;
        let reserve = place_of(path).and_then(|place| Reserve::lock(&place));
        Ok(Self {
            path: path.to_owned(),
            reserve: reserve.map_err(Failure::writing(path))?,
            own_slots: BTreeSet::new(),
            newest: None,
        })
    }

    /// Reserves room for the match to grow, if the disk has enough. Fails if even the match as it starts does not fit.
    pub(super) fn make_room(
        &mut self,
        kernel: &mut Kernel<World>,
        world: &World,
        options: &MatchOptions,
    ) -> Result<(), Failure> {
        let save = kernel.save(world).map_err(Failure::about(&self.path))?;
        let mut needed_bytes = save.to_bytes().len();
        // A new match has no props or bots until its first step.
        if options.load.is_none() {
            needed_bytes += world.setup.props as usize * BYTES_PER_PROP
                + world.setup.fixed_bots.unwrap_or(0) as usize * BYTES_PER_BOT;
        }
        let ample_bytes = 2 * needed_bytes + options.places() as usize * BYTES_PER_PLACE;
        (self.reserve.iter_mut())
            .try_for_each(|reserve| {
                reserve
                    .fill(ample_bytes)
                    .or_else(|_| reserve.fill(needed_bytes))
            })
            .map_err(Failure::writing(&self.path))
    }

    /// A slot that finds too many saves being written waits for a later call.
    pub(super) fn start_requested(
        &mut self,
        kernel: &mut Kernel<World>,
        world: &mut World,
        printer: &Printer,
    ) {
        while let Some(slot) = world.host.slots_to_save.pop_first() {
            let started = self
                .path_of(&slot, printer)
                .map(|path| kernel.save_to(world, path));
            match started {
                Ok(Ok(pending)) => self.newest = Some(pending),
                Ok(Err(Error::LimitReached { .. })) if self.newest.is_some() => {
                    world.host.slots_to_save.insert(slot);
                    return;
                }
                Ok(Err(error)) => printer.warn(error),
                Err(failure) => printer.warn(failure),
            }
        }
    }

    /// The first use of a named slot keeps what an earlier run has left in it.
    fn path_of(&mut self, slot: &Arc<str>, printer: &Printer) -> Result<PathBuf, Failure> {
        if slot.is_empty() {
            return Ok(self.path.clone());
        }
        let name = utf8_percent_encode(slot, ESCAPED_IN_SLOTS);
        let path = labelled(&self.path, &format!("slot-{name}"));
        if !self.own_slots.contains(slot) {
            Save::check_path(&path)?;
            keeping::keep(&path, printer)?;
            self.own_slots.insert(slot.clone());
        }
        Ok(path)
    }

    /// Gives the reserve's room to the slots that still wait, and to the last save.
    pub(super) fn finish(
        mut self,
        kernel: &mut Kernel<World>,
        world: &mut World,
        printer: &Printer,
    ) -> Result<(), Failure> {
        // If this fails, there may be room anyway.
        let _ = self.reserve.as_mut().map(Reserve::release);
        while let Some(pending) = self.newest.take() {
            // `SaveFinished` tells of a failure.
            let _ = pending.wait();
            self.start_requested(kernel, world, printer);
        }
        (kernel
            .save_to(world, &self.path)
            .and_then(PendingSave::wait))
        .map_err(Failure::about(&self.path))
    }
}
