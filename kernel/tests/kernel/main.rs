//! The kernel through its public interface, with a file for each subject.

mod allocation;
mod bridges;
mod by_name;
mod catalogue;
mod cvar_files;
mod cvars;
mod derive;
mod dirty;
mod dispatch;
mod faults;
mod lane_model;
mod lanes;
mod lifecycle;
mod limits;
mod outbox;
mod pacing;
mod requests;
mod scopes;
mod stress;
mod support;
mod timer_model;
mod timers;
mod topics;
mod views;
mod workers;
