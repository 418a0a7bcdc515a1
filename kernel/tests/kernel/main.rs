//! The kernel through its public interface, with a file for each subject.

mod allocation;
mod derive;
mod dirty;
mod dispatch;
mod faults;
mod lane_model;
mod lanes;
mod limits;
mod pacing;
mod stress;
mod support;
mod timer_model;
mod timers;
mod views;
mod workers;
