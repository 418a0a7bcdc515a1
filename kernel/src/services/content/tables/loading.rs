//! Giving a kernel the tables and the config of files.

use std::sync::Arc;

use super::config::Config;
use crate::services::content::handlers::{HandlerSettings, LayerRank};

/// What a kernel remembers of its files.
#[derive(Default)]
pub(crate) struct ContentFiles {
    pub(crate) adopted: Adopted,
    #[cfg(feature = "watch")]
    pub(crate) watch: Option<super::watching::FileWatches>,
}

/// What of the files is in effect. A rollback puts it back, so that later edits are adopted again.
#[derive(Clone, Default)]
pub(crate) struct Adopted {
    /// The config, the rank of its tables, and the settings from before there was any.
    pub(crate) config: Option<(Arc<Config>, LayerRank, HandlerSettings)>,
    /// The number of the watcher's last reading.
    #[cfg(feature = "watch")]
    pub(crate) reading: u64,
}
