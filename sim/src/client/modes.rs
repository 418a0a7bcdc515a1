//! The two kinds of client, each a list of modules. A module adds its listeners, steps and workers to a kernel.

use tickwright::{Error, Kernel};

use super::screen::Screen;
use super::{Scene, graphics, input, network, physics, script};

pub type ClientModule = fn(&mut Kernel<Scene>, &Screen) -> Result<(), Error>;

pub const CLIENT: &[ClientModule] = &[
    network::install,
    input::install,
    physics::install,
    graphics::install,
];
/// Dice take the place of the player, and nobody looks.
pub const SCRIPTED_CLIENT: &[ClientModule] = &[network::install, script::install, physics::install];
