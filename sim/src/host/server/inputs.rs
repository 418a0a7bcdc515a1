//! The files that a match reads.

use tickwright::{Kernel, Save};

use crate::game;
use crate::host::failure::Failure;
use crate::host::links;
use crate::host::options::MatchOptions;
use crate::world::World;
use crate::world::map::Map;

/// Finds what is wrong with a game's files, without starting it.
pub fn check_files(options: &MatchOptions) -> Result<(), Failure> {
    let mut kernel = Kernel::builder().build()?;
    game::declare(&mut kernel)?;
    load_map(options).and_then(|_| configure(&mut kernel, options))
}

pub(super) fn load_map(options: &MatchOptions) -> Result<Map, Failure> {
    match &options.game.map {
        Some(path) => Map::load(path).map_err(|error| Failure::Map(path.clone(), error)),
        None => Map::built_in().map_err(|error| Failure::Map("built-in".into(), error)),
    }
}

/// A bad file stops the run, since a match by other rules than those asked for is no use. The warnings
/// come as events.
pub(super) fn configure(kernel: &mut Kernel<World>, options: &MatchOptions) -> Result<(), Failure> {
    if let Some(path) = &options.game.config {
        kernel.watch_config(path)?;
    }
    for path in &options.game.table {
        kernel.watch_table(path)?;
    }
    Ok(())
}

/// Goes on from the save that `--load` has named.
pub(super) fn load_save(
    kernel: &mut Kernel<World>,
    world: &mut World,
    save: Option<Save>,
    options: &MatchOptions,
) -> Result<(), Failure> {
    if let Some((path, save)) = options.load.as_ref().zip(save) {
        // Only a fast run has this worker.
        kernel.add_obsolete(links::WORKER);
        kernel.load(world, &save).map_err(Failure::about(path))?;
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
    Ok(())
}
