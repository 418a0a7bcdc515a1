//! Lanes and batches: the way in for the host's other threads.

use std::cell::UnsafeCell;
use std::ffi::{c_char, c_void};
use std::ptr::null;

use tickwright::events::{CommandEntered, Trigger};
use tickwright::{Batch, Event, Lane, LaneConfig, LaneId, Lanes, Sender};

use crate::boundary::tw_result::*;
use crate::boundary::*;

/// A bounded ring from other threads to the tick thread. Its producer is one thread at a time, or for a
/// shared lane any number at once. It may outlive its kernel.
pub struct tw_lane {
    owner: Owner,
    id: LaneId,
    lanes: Lanes,
    producer: Producer,
}

enum Producer {
    Single(UnsafeCell<Lane>),
    Shared(Sender),
}

/// Does the same to either sort of producer.
macro_rules! produce {
    ($lane:expr, |$producer:ident| $work:expr) => {
        match &$lane.producer {
            Producer::Single(lane) => {
                // SAFETY: it has one producer at a time, and a push calls nothing back.
                let $producer = unsafe { &mut *lane.get() };
                $work
            }
            Producer::Shared($producer) => $work,
        }
    };
}

/// A lane's declaration.
#[repr(C)]
pub struct tw_lane_config {
    /// Set by the defaults function.
    pub struct_size: usize,
    /// For the statistics. It need not be unique.
    pub name: *const c_char,
    /// From 64 bytes to 512 MiB, rounded up to a power of two; by default 0, for the kernel's setting.
    /// An event takes its own size, rounded up to 8 bytes, plus 16.
    pub capacity_bytes: usize,
    /// By default 0, for one producer. From 1 to 64, any threads share the lane, which has that many
    /// rings of that capacity: give it as many as threads push at one instant. A push then takes 24
    /// bytes more, and one that returns before another begins is delivered first.
    pub shared_rings: u32,
    /// Zero, so that the struct has no padding at its end.
    pub reserved: u32,
}

// SAFETY: it is `repr(C)`, and starts with its size.
unsafe impl Config for tw_lane_config {
    const DEFAULTS: Self = Self {
        struct_size: size_of::<Self>(),
        name: null(),
        capacity_bytes: 0,
        shared_rings: 0,
        reserved: 0,
    };
}

/// Fills in the defaults. `struct_size` is `sizeof *config`.
///
/// Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_lane_config_defaults(
    config: *mut tw_lane_config,
    struct_size: usize,
) -> tw_result {
    trust!(config);
    config.put_defaults(struct_size)
}

/// Opens a lane, also while a step runs. Steps drain lanes in the order of opening.
///
/// Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_lane_open(
    kernel: *mut tw_kernel,
    config: *const tw_lane_config,
    lane: *mut *mut tw_lane,
    error: *mut tw_error,
) -> tw_result {
    trust!(kernel, config, lane, error);
    reporting(error, || {
        let (host, out) = (kernel.get()?, lane.out()?);
        let tw_lane_config {
            name,
            capacity_bytes,
            shared_rings,
            ..
        } = config.config()?;
        trust!(name);
        let mut config = LaneConfig::new(name.text()?);
        if capacity_bytes != 0 {
            config = config.capacity_bytes(capacity_bytes);
        }
        let (owner, lanes) = (host.owner, host.lanes.clone());
        let (id, producer) = match shared_rings {
            0 => lanes
                .open(config)
                .map(|lane| (lane.id(), Producer::Single(lane.into()))),
            rings => (lanes.open_sender(config, rings as usize))
                .map(|sender| (sender.id(), Producer::Shared(sender))),
        }?;
        out.put(Box::into_raw(Box::new(tw_lane {
            owner,
            id,
            lanes,
            producer,
        })))
    })
}

/// Refuses further pushes, and wakes the producers that wait. What was accepted is still delivered.
///
/// Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_lane_close(lane: *mut tw_lane) -> tw_result {
    trust!(lane);
    silently(|| lane.get().map(|lane| _ = lane.lanes.close(lane.id)))
}

/// Closes and frees a lane that no other thread is using. A null lane is no error.
///
/// Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_lane_destroy(lane: *mut tw_lane) -> tw_result {
    trust!(lane);
    silently(|| lane.destroy())
}

/// Pushes a copy of an event, which the next step to reach the lane delivers. It is wait-free, and
/// allocates nothing. The statistics count each `TW_ERROR_FULL`, `BUSY`, `CLOSED` and `TOO_LARGE`.
///
/// Threads: the lane's producer.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_lane_push(
    lane: *mut tw_lane,
    event_type: tw_event_type,
    event: *const c_void,
    size: usize,
) -> tw_result {
    trust!(lane, event);
    silently(|| {
        let lane = lane.get()?;
        let event_type = event_type.of(lane.owner)?;
        let bytes = event.payload(size, event_type.size_bytes())?;
        Ok(produce!(lane, |it| it.push_raw(event_type, bytes))?)
    })
}

/// Like `tw_lane_push`, but blocks until there is room or the lane is closed. Only a step makes room,
/// so the tick thread gets `TW_ERROR_TICK_THREAD`: at once inside a step, and else after 5 s without a step
/// on another thread. Before the first step, the tick thread is the one that made the kernel.
///
/// Threads: the lane's producer.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_lane_push_blocking(
    lane: *mut tw_lane,
    event_type: tw_event_type,
    event: *const c_void,
    size: usize,
) -> tw_result {
    trust!(lane, event);
    silently(|| {
        let lane = lane.get()?;
        let event_type = event_type.of(lane.owner)?;
        let bytes = event.payload(size, event_type.size_bytes())?;
        Ok(produce!(lane, |it| it.push_raw_blocking(event_type, bytes))?)
    })
}

/// Pushes a line for the console, whose reply is in the report of the step that runs it. Allocates.
///
/// Threads: the lane's producer.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_lane_push_command(
    lane: *mut tw_lane,
    line: *const c_char,
) -> tw_result {
    trust!(lane, line);
    silently(|| lane.get()?.push(CommandEntered::new(line.text()?)))
}

/// Pushes a tag to execute. Either object may be all zero. Allocates.
///
/// Threads: the lane's producer.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_lane_push_trigger(
    lane: *mut tw_lane,
    tag: *const c_char,
    instigator: tw_object,
    target: tw_object,
) -> tw_result {
    trust!(lane, tag);
    silently(|| {
        lane.get()?.push(
            Trigger::new(tag.text()?)
                .by(instigator.or_null())
                .at(target.or_null()),
        )
    })
}

impl tw_lane {
    fn push(&self, event: impl Event) -> Attempt {
        produce!(self, |it| it.push(event)).map_err(|refused| refused.reason.into())
    }
}

/// Events of any types that become visible whole, in one step. It keeps its buffer when emptied.
#[derive(Default)]
pub struct tw_batch {
    /// That of its events, if it has any.
    owner: Option<Owner>,
    events: Batch,
}

/// Makes an empty batch.
///
/// Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_batch_create(batch: *mut *mut tw_batch) -> tw_result {
    trust!(batch);
    silently(|| batch.out()?.put(Box::into_raw(Box::default())))
}

/// Frees a batch with its events. A null batch is no error.
///
/// Threads: any, one at a time.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_batch_destroy(batch: *mut tw_batch) -> tw_result {
    trust!(batch);
    silently(|| batch.destroy())
}

/// Adds a copy of an event.
///
/// Threads: any, one at a time.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_batch_add(
    batch: *mut tw_batch,
    event_type: tw_event_type,
    event: *const c_void,
    size: usize,
) -> tw_result {
    trust!(batch, event);
    silently(|| {
        let mut batch = batch;
        let batch = batch.get_mut()?;
        let owner = batch.owner.map_or_else(|| event_type.owner(), Ok)?;
        let event_type = event_type.of(owner)?;
        batch
            .events
            .push_raw(event_type, event.payload(size, event_type.size_bytes())?)?;
        batch.owner = Some(owner);
        Ok(())
    })
}

/// The room that a batch needs in a lane. It is pushed whole, so keep it within the lane's capacity.
///
/// Threads: any, one at a time.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_batch_size(batch: *mut tw_batch, size_bytes: *mut usize) -> tw_result {
    trust!(batch, size_bytes);
    silently(|| size_bytes.out()?.put(batch.get()?.events.size_bytes()))
}

/// Drops a batch's events.
///
/// Threads: any, one at a time.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_batch_clear(batch: *mut tw_batch) -> tw_result {
    trust!(batch);
    silently(|| {
        let mut batch = batch;
        let batch = batch.get_mut()?;
        batch.events.clear();
        batch.owner = None;
        Ok(())
    })
}

/// Pushes all of a batch's events and empties it, or else leaves it whole. It is wait-free unless
/// `blocking`, with which it waits as `tw_lane_push_blocking` does.
///
/// Threads: the lane's producer.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_lane_push_batch(
    lane: *mut tw_lane,
    batch: *mut tw_batch,
    blocking: bool,
) -> tw_result {
    trust!(lane, batch);
    silently(|| {
        let mut batch = batch;
        let (lane, batch) = (lane.get()?, batch.get_mut()?);
        if batch.owner.is_some_and(|owner| owner != lane.owner) {
            return Err(TW_ERROR_FOREIGN.into());
        }
        produce!(lane, |it| match blocking {
            true => it.push_batch_blocking(&mut batch.events),
            false => it.push_batch(&mut batch.events),
        })?;
        batch.owner = None;
        Ok(())
    })
}
