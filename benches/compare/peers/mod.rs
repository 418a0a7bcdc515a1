//! The peers, each used as its best users would.

#[cfg(has_entt)]
pub mod c_dispatch;
pub mod dirty;
pub mod dispatch;
pub mod handlers;
pub mod handoff;
pub mod periodic;
pub mod replicate;
pub mod step;
pub mod timers;
