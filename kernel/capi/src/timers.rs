//! Starting and ending timers.

use std::ffi::c_void;
use std::time::Duration;

use crate::boundary::tw_result::*;
use crate::boundary::*;
use crate::timer_kinds::for_kind;

#[inline(always)]
fn words<const WORDS: usize>(bytes: &[u8]) -> [u64; WORDS]
where
    [u64; WORDS]: bytemuck::Pod,
{
    // A copy of a known size needs no call.
    if let Ok(words) = bytemuck::try_pod_read_unaligned(bytes) {
        return words;
    }
    let mut words = [0; WORDS];
    bytemuck::cast_slice_mut(&mut words)[..bytes.len()].copy_from_slice(bytes);
    words
}

/// Starts a timer with a copy of `payload`, in constant time. It expires in the first step in which its
/// clock is `delay_ns` or more from now, but never in the expiry phase that starts it.
///
/// It ends with `scope`, unless that is null. `timer` may be null.
///
/// Threads: the tick thread, in a callback or not.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_timer_start(
    kernel: *mut tw_kernel,
    scope: *const tw_scope,
    kind: tw_timer_kind,
    delay_ns: u64,
    payload: *const c_void,
    size: usize,
    timer: *mut tw_timer,
) -> tw_result {
    trust!(kernel, scope, payload, timer);
    // Inlined, and with each `?` at its call, so that no result is copied through memory.
    kernel.anywhere(
        #[inline(always)]
        |host, access| {
            let (kind, due_size) = kind.look_up(host)?;
            let (delay, bytes) = (
                Duration::from_nanos(delay_ns),
                payload.payload(size, due_size)?,
            );
            let started = operate_in!(access, scope.of(host)?, |it| {
                for_kind!(kind, |kind| it.schedule(kind, delay, words(bytes))?)
            });
            timer.put_if_wanted(tw_timer::new(host.identity, started));
            Ok(())
        },
    )
}

/// Like `tw_timer_start`, and then again every `period_ns`, without drift, until it is cancelled. If it
/// falls behind it expires once for each period, or if `coalescing` once, with the number that it missed.
///
/// Threads: the tick thread, in a callback or not.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_timer_start_repeating(
    kernel: *mut tw_kernel,
    scope: *const tw_scope,
    kind: tw_timer_kind,
    delay_ns: u64,
    period_ns: u64,
    coalescing: bool,
    payload: *const c_void,
    size: usize,
    timer: *mut tw_timer,
) -> tw_result {
    trust!(kernel, scope, payload, timer);
    let [first, period] = [delay_ns, period_ns].map(Duration::from_nanos);
    kernel.anywhere(|host, access| {
        let (kind, due_size) = kind.look_up(host)?;
        let bytes = payload.payload(size, due_size)?;
        let started = operate_in!(access, scope.of(host)?, |it| {
            for_kind!(kind, |kind| match coalescing {
                true => it.schedule_coalescing(kind, first, period, words(bytes)),
                false => it.schedule_repeating(kind, first, period, words(bytes)),
            })
        });
        timer.put_if_wanted(tw_timer::new(host.identity, started?));
        Ok(())
    })
}

/// How much of its clock's time a timer has to go, which is zero if it is overdue.
///
/// Threads: the tick thread, in a callback or not.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_timer_remaining(
    kernel: *mut tw_kernel,
    timer: tw_timer,
    remaining_ns: *mut u64,
) -> tw_result {
    trust!(kernel, remaining_ns);
    kernel.anywhere(|host, access| {
        let remaining = operate!(access, |it| it.remaining(timer.of(host.identity)?));
        remaining_ns
            .out()?
            .put(nanos(remaining.ok_or(TW_ERROR_STALE)?))
    })
}

/// Moves a timer's next expiry to `delay_ns` from now. It keeps its handle, payload and period.
///
/// Threads: the tick thread, in a callback or not.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_timer_reschedule(
    kernel: *mut tw_kernel,
    timer: tw_timer,
    delay_ns: u64,
) -> tw_result {
    trust!(kernel);
    let delay = Duration::from_nanos(delay_ns);
    kernel.anywhere(|host, access| {
        found(operate!(access, |it| it.reschedule(timer.of(host.identity)?, delay)))
    })
}

/// Ends a timer, even one that is already due, in constant time.
///
/// Threads: the tick thread, in a callback or not.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_timer_cancel(kernel: *mut tw_kernel, timer: tw_timer) -> tw_result {
    trust!(kernel);
    kernel
        .anywhere(|host, access| found(operate!(access, |it| it.cancel(timer.of(host.identity)?))))
}

/// Starts to load a timer into the processor's cache, and changes nothing. Among very many timers, a callback that
/// knows which it will cancel or move next can so overlap their cache misses. The timer may have ended.
///
/// Threads: the tick thread, in a callback or not.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_timer_prefetch(kernel: *mut tw_kernel, timer: tw_timer) -> tw_result {
    trust!(kernel);
    kernel.anywhere(|host, access| {
        operate!(access, |it| it.prefetch_timer(timer.of(host.identity)?));
        Ok(())
    })
}

/// Cancels all timers of a kind, and tells how many unless `count` is null. It visits each timer.
///
/// Threads: the tick thread, in a callback or not.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_timer_cancel_kind(
    kernel: *mut tw_kernel,
    kind: tw_timer_kind,
    count: *mut usize,
) -> tw_result {
    trust!(kernel, count);
    kernel.anywhere(|host, access| {
        let (kind, _) = kind.look_up(host)?;
        count.put_if_wanted(operate!(access, |it| for_kind!(kind, |kind| it.cancel_kind(kind))));
        Ok(())
    })
}

/// Likewise, for all timers that have this object at their `object_offset`, even if it is gone.
///
/// Threads: the tick thread, in a callback or not.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_timer_cancel_for_object(
    kernel: *mut tw_kernel,
    object: tw_object,
    count: *mut usize,
) -> tw_result {
    trust!(kernel, count);
    kernel.anywhere(|_, access| {
        count.put_if_wanted(operate!(access, |it| it.cancel_for_object(object.id()?)));
        Ok(())
    })
}
