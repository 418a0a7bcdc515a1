//! Services for what designers and operators write: handlers, tables, variables, commands and data.

pub(crate) mod console;
pub(crate) mod cvars;
pub(crate) mod events;
pub(crate) mod handlers;
pub(crate) mod registry;
pub(crate) mod tables;
