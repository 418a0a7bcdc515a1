//! Looking into a running kernel without changing its course.

pub(crate) mod census;
pub(crate) mod stats_reader;
pub(crate) mod trace;
