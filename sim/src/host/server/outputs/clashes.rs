//! Refusing an output that is one of the run's other files.

use std::io;
use std::path::{Path, PathBuf};

use tickwright::Handlers;

use crate::host::failure::Failure;
use crate::host::inspection;
use crate::host::options::MatchOptions;

const SAVE: &str = "the save";
const CONFIG: &str = "the config";

/// An output may be the input of its own role, which it brings up to date.
pub(super) fn check(options: &MatchOptions, handlers: &Handlers) -> Result<(), Failure> {
    let game = &options.game;
    let identity = (options.service.as_ref()).and_then(|service| service.identity.as_deref());
    let tables = handlers.tables().into_iter();
    let inputs = [
        (SAVE, options.load.as_deref()),
        (CONFIG, game.config.as_deref()),
        ("the map", game.map.as_deref()),
        ("the identity", identity),
    ]
    .into_iter()
    .chain(tables.map(|name| ("a table", Some(Path::new(name)))));
    let mut taken =
        Vec::from_iter(inputs.filter_map(|(role, path)| Some((role, place_of(path?).ok()?))));
    for (role, path) in [
        (SAVE, &options.save),
        (CONFIG, &options.save_config),
        ("the journal", &options.record),
        (
            "the handlers' report",
            &handlers.settings().report_at_shutdown,
        ),
    ] {
        let Some(path) = path else { continue };
        let place = place_of(path).map_err(Failure::writing(path))?;
        if let Some(&(other, _)) = taken
            .iter()
            .find(|(other, its_place)| *other != role && *its_place == place)
        {
            return Err(Failure::SameFile {
                path: path.clone(),
                role,
                other,
            });
        }
        taken.push((role, place));
    }
    if let Some(path) = &game.inspection.trace {
        let trace = place_of(path).map_err(Failure::writing(path))?;
        if taken
            .iter()
            .any(|(_, place)| inspection::is_taken_by_trace(place, &trace))
        {
            return Err(Failure::TraceOverAnother(trace));
        }
    }
    Ok(())
}

pub(super) fn is_same_file(path: &Path, other: Option<&Path>) -> bool {
    other.is_some_and(|other| matches!((place_of(path), place_of(other)), (Ok(a), Ok(b)) if a == b))
}

/// The one name of a file, which need not exist yet. Its folder must.
pub(super) fn place_of(path: &Path) -> io::Result<PathBuf> {
    path.canonicalize().or_else(|_| {
        let folder = path.with_file_name(".").canonicalize()?;
        Ok(folder.join(path.file_name().unwrap_or_default()))
    })
}
