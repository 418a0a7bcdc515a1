//! Loading and saving console variables.

use std::io;
use std::path::Path;

use toml_edit::DocumentMut;

use crate::base::error::Error;
use crate::base::files;
use crate::base::files::text;
use crate::kernel::Kernel;
use crate::services::content::cvars::file::{MAX_FILE_BYTES, RefusedSetting, add, read, rewrite};
use crate::services::content::events::ConfigLoaded;

/// These need the feature `toml`.
impl<W: 'static> Kernel<W> {
    /// Sets the variables that a TOML file names, and raises [`ConfigLoaded`]. Returns the settings
    /// that were refused, whose variables keep their values. **Blocks** on the disk, and as
    /// [`set_cvar`](Self::set_cvar) does.
    ///
    /// `bot.health` may be a dotted key, or `health` in a table `[bot]`, in any letter case. The file
    /// may be Unicode or in a national encoding, with any line endings, and up to 1 MiB. An encoding that had
    /// to be detected is named in an [`Alert`](crate::events::Alert).
    ///
    /// # Errors
    /// [`Error::File`] if it cannot be read, is not TOML, or has over 100 unknown names.
    pub fn load_cvars(&mut self, path: impl AsRef<Path>) -> Result<Vec<RefusedSetting>, Error> {
        let path = path.as_ref();
        let read = text::read_decoded(path, MAX_FILE_BYTES).map_err(files::failure(path))?;
        let source = path.to_string_lossy();
        let refused = self.load_cvars_text(&source, &read.text)?;
        if let Some(guess) = read.guess {
            self.core.warnings.add_alert(format!("{source}: {guess}"));
        }
        Ok(refused)
    }

    /// Like [`load_cvars`](Self::load_cvars), for text that came from `source`.
    ///
    /// # Errors
    /// As there.
    pub fn load_cvars_text(
        &mut self,
        source: &str,
        text: &str,
    ) -> Result<Vec<RefusedSetting>, Error> {
        let settings =
            read(&self.core.services.cvars, text).map_err(files::failure(source.as_ref()))?;
        self.workers.wait_for_lockstep();
        let mut refused = Vec::new();
        for (line, setting) in settings {
            let outcome = setting.and_then(|(name, value)| self.core.change_cvar(&name, &value));
            refused.extend(outcome.err().map(|error| RefusedSetting { line, error }));
        }
        self.core.announce(ConfigLoaded::new(source));
        Ok(refused)
    }

    /// All variables as TOML, each under a comment with its description, default and range.
    pub fn cvars_to_toml(&self) -> String {
        let mut document = DocumentMut::new();
        self.cvars()
            .for_each(|info| _ = add(document.as_table_mut(), info));
        document.to_string().trim_start().to_owned()
    }

    /// Writes all variables to a TOML file. One that exists keeps its comments, its order and the
    /// keys that are no variable's, and is replaced whole or not at all. **Blocks** on the disk.
    ///
    /// # Errors
    /// [`Error::File`] if it cannot be written, or exists and could not be loaded.
    pub fn save_cvars(&self, path: impl AsRef<Path>) -> Result<(), Error> {
        let path = path.as_ref();
        let text = match text::read_text(path, MAX_FILE_BYTES) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(self.cvars_to_toml()),
            old => old.and_then(|old| rewrite(&self.core.services.cvars, &old)),
        };
        (text.and_then(|text| files::replace(path, text.as_bytes()))).map_err(files::failure(path))
    }
}
