//! The files that a match reads and writes.

use std::path::Path;

use tickwright::{JournalConfig, Kernel, Save};

use crate::cli::Options;
use crate::failure::Failure;
use crate::game::{self, World};
use crate::map::Map;
use crate::{inspection, network};

/// Finds out now what would lose a file, or the match at its end.
pub(super) fn check_paths(options: &Options) -> Result<(), Failure> {
    let place_of = |path: &Path| {
        let folder = || {
            Ok(path
                .with_file_name(".")
                .canonicalize()?
                .join(path.file_name().unwrap_or_default()))
        };
        (path.canonicalize().or_else(|_| folder()))
            .map_err(|error| Failure::NoFolder(path.to_owned(), error))
    };
    let [load, save, record] = [&options.load, &options.save, &options.record]
        .map(|path| path.as_deref().map(place_of).transpose());
    let (stored, record) = ([load?, save?], record?);
    if let Some(journal) = record.clone().filter(|_| stored.contains(&record)) {
        return Err(Failure::SameFile(journal));
    }
    let game = &options.game;
    let inputs = game
        .table
        .iter()
        .chain(&game.map)
        .chain(&game.config)
        .chain(&options.save_config);
    let mut others = (inputs.map(|path| place_of(path).ok()))
        .chain(stored)
        .chain([record])
        .flatten();
    match game.inspection.trace.as_deref().map(place_of).transpose()? {
        Some(trace) if others.any(|other| inspection::is_taken_by_trace(&other, &trace)) => {
            Err(Failure::TraceOverAnother(trace))
        }
        _ => Ok(()),
    }
}

/// Finds what is wrong with a game's files, without starting it.
pub fn check_files(options: &Options) -> Result<(), Failure> {
    let mut kernel = Kernel::builder().build()?;
    game::declare(&mut kernel)?;
    load_map(options).and_then(|_| configure(&mut kernel, options))
}

pub(super) fn load_map(options: &Options) -> Result<Map, Failure> {
    match &options.game.map {
        Some(path) => Map::load(path).map_err(|error| Failure::Map(path.clone(), error)),
        None => Map::built_in().map_err(|error| Failure::Map("built-in".into(), error)),
    }
}

/// A bad file stops the run, since a match by other rules than those asked for is no use. The warnings
/// come as events.
pub(super) fn configure(kernel: &mut Kernel<World>, options: &Options) -> Result<(), Failure> {
    if let Some(path) = &options.game.config {
        kernel.watch_config(path)?;
    }
    for path in &options.game.table {
        kernel.watch_table(path)?;
    }
    if let Some(path) = &options.save_config {
        kernel.save_cvars(path)?;
    }
    Ok(())
}

/// Loads the save and starts the journal, if there are any.
pub(super) fn open(
    kernel: &mut Kernel<World>,
    world: &mut World,
    options: &Options,
) -> Result<(), Failure> {
    if let Some(path) = &options.load {
        // Only a fast run has this worker.
        kernel.add_obsolete(network::WORKER);
        (Save::read(path).and_then(|save| kernel.load(world, &save)))
            .map_err(Failure::about(path))?;
        if world.setup.rate.hertz != options.game.rate().hertz {
            return Err(Failure::OtherRate(path.clone(), world.setup.rate.hertz));
        }
        if world.terrain.health.len() != world.map.terrain.len() {
            return Err(Failure::MisfitBlocks(path.clone()));
        }
        // It may have been saved in a pause.
        kernel.resume();
        configure(kernel, options)?;
    }
    if let Some(path) = &options.record {
        let config = JournalConfig::default().note(crate::replay::NOTE);
        kernel
            .record(world, path, config)
            .map_err(Failure::about(path))?;
    }
    Ok(())
}

/// Writes the save and finishes the journal, if there are any.
pub(super) fn close(
    kernel: &mut Kernel<World>,
    world: &mut World,
    options: &Options,
) -> Result<(), Failure> {
    if let Some(path) = &options.save {
        (kernel
            .save_to(world, path)
            .and_then(|pending| pending.wait()))
        .map_err(Failure::about(path))?;
    }
    if let Some(path) = &options.record {
        kernel.stop_recording(world).map_err(Failure::about(path))?;
    }
    Ok(())
}
