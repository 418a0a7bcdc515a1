//! The heart: lanes, the dispatcher, timers, objects with their dirty list, scopes and modules.

pub(crate) mod calls;
pub(crate) mod census;
pub(crate) mod context;
pub(crate) mod controls;
pub(crate) mod core;
pub(crate) mod dispatch;
pub(crate) mod events;
pub(crate) mod hooks;
pub(crate) mod lanes;
pub(crate) mod meters;
pub(crate) mod modules;
pub(crate) mod objects;
pub(crate) mod passage;
pub(crate) mod scopes;
pub(crate) mod timers;
pub(crate) mod tracked;
pub(crate) mod warnings;
