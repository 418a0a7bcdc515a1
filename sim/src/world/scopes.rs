//! The arena's two kinds of scope.

use tickwright::Audience;

/// What lasts from match to match.
pub enum ModuleScope {}

impl Audience for ModuleScope {
    const NAME: &str = "module";
}

/// What lasts for one match.
pub enum MapScope {}

impl Audience for MapScope {
    const NAME: &str = "map";
}
