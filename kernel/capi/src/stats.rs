//! Statistics.

use std::ffi::c_char;

use crate::boundary::*;
use crate::report::{tw_counts, tw_phase_times};

/// A kernel as of the end of one step. It depends on wall time and on other threads, so simulation
/// code that reads it is no longer reproducible.
#[repr(C)]
pub struct tw_stats {
    /// That step.
    pub tick: u64,
    /// Its time on the real clock.
    pub now_ns: u64,
    /// Counters since the start.
    pub counts: tw_counts,
    /// Its phases.
    pub last_phases: tw_phase_times,
    /// All steps' phases.
    pub total_phases: tw_phase_times,
    /// Living objects.
    pub objects: u64,
    /// Listeners, the library's own too.
    pub listeners: u64,
    /// Open scopes.
    pub scopes: u64,
    /// Timers that have not ended.
    pub timers_pending: u64,
    /// Timers that the cap held back.
    pub timer_backlog: u64,
    /// Pushes refused by any lane there ever was, up to now.
    pub pushes_refused: u64,
}

/// One lane, now. For a shared one, the sums over its rings.
#[repr(C)]
pub struct tw_lane_stats {
    /// Its name, cut to fit.
    pub name: [c_char; 64],
    /// Its size.
    pub capacity_bytes: u64,
    /// What it holds.
    pub depth_bytes: u64,
    /// The most that it has held.
    pub high_water_bytes: u64,
    /// Events that steps have taken from it.
    pub events: u64,
    /// Pushes that it refused. A batch counts once.
    pub refused: u64,
    /// It takes no more pushes.
    pub closed: bool,
    /// Zero, so that the struct has no padding at its end.
    pub reserved: [u8; 7],
}

/// Reads the statistics. It allocates, and takes a lock that no step takes. `struct_size` is
/// `sizeof *stats`.
///
/// Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_stats_read(
    kernel: *mut tw_kernel,
    stats: *mut tw_stats,
    struct_size: usize,
) -> tw_result {
    trust!(kernel, stats);
    silently(|| {
        let read = kernel.get()?.stats.read();
        stats.sized_out(struct_size)?.put(tw_stats {
            tick: read.tick.0,
            now_ns: nanos(read.now.since_start()),
            counts: read.counts.into(),
            last_phases: read.last_phases.into(),
            total_phases: read.total_phases.into(),
            objects: read.objects as u64,
            listeners: read.listeners as u64,
            scopes: read.scopes as u64,
            timers_pending: read.timers_pending as u64,
            timer_backlog: read.timer_backlog as u64,
            pushes_refused: read.pushes_refused,
        })
    })
}

/// Likewise, for the lanes in use and the last 64 that finished, in the order of opening. It writes up
/// to `capacity` of them, and `count` gets how many there are. `struct_size` is `sizeof *lanes`.
///
/// Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_stats_read_lanes(
    kernel: *mut tw_kernel,
    lanes: *mut tw_lane_stats,
    struct_size: usize,
    capacity: usize,
    count: *mut usize,
) -> tw_result {
    trust!(kernel, lanes, count);
    silently(|| {
        let (count, read) = (count.out()?, kernel.get()?.stats.read().lanes);
        check_struct_size::<tw_lane_stats>(struct_size)?;
        let each = read.iter().map(|lane| tw_lane_stats {
            name: c_array(&lane.name),
            capacity_bytes: lane.capacity_bytes as u64,
            depth_bytes: lane.depth_bytes as u64,
            high_water_bytes: lane.high_water_bytes as u64,
            events: lane.events,
            refused: lane.refused,
            closed: lane.closed,
            reserved: [0; _],
        });
        lanes.put_all(each, capacity)?;
        count.put(read.len())
    })
}
