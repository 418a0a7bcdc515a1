//! The peers that build quickly, each used as its best users would.

#[cfg(has_entt)]
pub mod c_dispatch;
pub mod dirty;
pub mod handlers;
pub mod handoff;
pub mod rollback;
pub mod step;
pub mod timers;
