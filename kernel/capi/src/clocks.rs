//! Clocks.

use std::ffi::c_char;
use std::time::Duration;

use tickwright::Speed;

use crate::boundary::tw_result::*;
use crate::boundary::*;

/// Adds a clock, at zero and at normal speed. There may be 64.
///
/// Threads: the tick thread, but not in a callback.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_clock_add(
    kernel: *mut tw_kernel,
    name: *const c_char,
    clock: *mut tw_clock,
) -> tw_result {
    trust!(kernel, name, clock);
    kernel.between_steps(|host, kernel| {
        clock
            .out()?
            .put(tw_clock::new(host.owner, kernel.add_clock(name.text()?)?))
    })
}

/// The clock with this name: "real", "game", "animation", or one that was added. The real one is the
/// sum of what the steps were given, and cannot be held, skipped or given a speed.
///
/// Threads: the tick thread, in a callback or not.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_clock_find(
    kernel: *mut tw_kernel,
    name: *const c_char,
    clock: *mut tw_clock,
) -> tw_result {
    trust!(kernel, name, clock);
    kernel.anywhere(|host, access| {
        let name = name.text()?;
        let found = operate!(access, |it| it.find_clock(name)).ok_or_else(|| no_clock(name))?;
        clock.out()?.put(tw_clock::new(host.owner, found))
    })
}

pub(crate) fn no_clock(name: &str) -> Failure {
    Failure::new(
        TW_ERROR_UNKNOWN_NAME,
        format_args!("there is no clock {name:?}"),
    )
}

/// What a clock shows, which is the same in all phases of a step.
///
/// Threads: the tick thread, in a callback or not.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_clock_time(
    kernel: *mut tw_kernel,
    clock: tw_clock,
    time_ns: *mut u64,
) -> tw_result {
    trust!(kernel, time_ns);
    kernel.anywhere(|host, access| {
        let time = operate!(access, |it| it.time(clock.of(host.owner)?));
        time_ns.out()?.put(nanos(time.since_start()))
    })
}

/// From the next step on, `passes` units of the clock's time go by in `per` units of real time.
///
/// Threads: the tick thread, in a callback or not.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_clock_set_speed(
    kernel: *mut tw_kernel,
    clock: tw_clock,
    passes: u32,
    per: u32,
) -> tw_result {
    trust!(kernel);
    kernel.anywhere(|host, access| {
        let (clock, speed) = (clock.of(host.owner)?, Speed::ratio(passes, per)?);
        Ok(operate!(access, |it| it.set_speed(clock, speed))?)
    })
}

/// Stops a clock and its timers at once, until each named hold is released as often as it was made.
///
/// Threads: the tick thread, in a callback or not.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_clock_hold(
    kernel: *mut tw_kernel,
    clock: tw_clock,
    name: *const c_char,
) -> tw_result {
    trust!(kernel, name);
    kernel.anywhere(|host, access| {
        Ok(operate!(access, |it| it.hold(clock.of(host.owner)?, name.text()?))?)
    })
}

/// Undoes one `tw_clock_hold`.
///
/// Threads: the tick thread, in a callback or not.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_clock_release(
    kernel: *mut tw_kernel,
    clock: tw_clock,
    name: *const c_char,
) -> tw_result {
    trust!(kernel, name);
    kernel.anywhere(|host, access| {
        Ok(operate!(access, |it| it.release(clock.of(host.owner)?, name.text()?))?)
    })
}

/// Moves a clock forward at once. The timers that this makes due expire in order, under the cap.
///
/// Threads: the tick thread, in a callback or not.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_clock_skip(
    kernel: *mut tw_kernel,
    clock: tw_clock,
    by_ns: u64,
) -> tw_result {
    trust!(kernel);
    let by = Duration::from_nanos(by_ns);
    kernel.anywhere(|host, access| Ok(operate!(access, |it| it.skip(clock.of(host.owner)?, by))?))
}
