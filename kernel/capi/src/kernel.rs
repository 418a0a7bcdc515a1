//! Making, stepping and ending a kernel.

use std::ffi::{CStr, c_char, c_void};
use std::ptr::null_mut;
use std::time::Duration;

use tickwright::{FaultPolicy, Kernel, KernelBuilder};

use crate::boundary::tw_result::*;
use crate::boundary::*;
use crate::journal::tw_replay;
use crate::layouts;
use crate::log::{Log, TW_LOG_INFO, tw_log_fn, tw_log_level};
use crate::report::tw_step_report;
use crate::zones::{Hooks, tw_zone_begin_fn, tw_zone_end_fn};

/// This header's version: major × 1,000,000 + minor × 1,000 + patch.
pub const TW_VERSION: u32 = 1000;

const VERSION_TEXT: &CStr =
    match CStr::from_bytes_with_nul(concat!(env!("CARGO_PKG_VERSION"), "\0").as_bytes()) {
        Ok(text) => text,
        Err(_) => c"",
    };

/// The library's version, as `TW_VERSION` gives the header's. It must be no less than that.
///
/// Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn tw_version() -> u32 {
    TW_VERSION
}

/// The library's version as text, such as "1.2.3", which lasts for ever.
///
/// Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn tw_version_text() -> *const c_char {
    VERSION_TEXT.as_ptr()
}

/// What a kernel does after a callback has failed. It reports the fault in any case.
pub type tw_fault_policy = u32;
/// Go on with whatever it left half done, and call it again next time.
pub const TW_FAULT_CONTINUE: tw_fault_policy = 0;
/// Go on without it.
pub const TW_FAULT_DISABLE: tw_fault_policy = 1;
/// Close all lanes, call nothing more, and refuse to save.
pub const TW_FAULT_HALT: tw_fault_policy = 2;

/// A kernel's settings.
#[repr(C)]
pub struct tw_kernel_config {
    /// Set by the defaults function.
    pub struct_size: usize,
    /// The seed of all random streams.
    pub seed: u64,
    /// The most time that one step may pass; 250 ms by default. The rest is dropped and reported.
    pub max_elapsed_ns: u64,
    /// The size of lanes that do not state their own; 256 KiB by default.
    pub lane_capacity_bytes: usize,
    /// The most lanes at one time; 256 by default.
    pub max_lanes: usize,
    /// The limit on published events that wait for delivery; 16 MiB by default.
    pub max_queue_bytes: usize,
    /// Steps per second, from 1 to 1,000,000; 60 by default.
    pub tick_rate_hz: u32,
    /// The most timers that expire in one step; 500 by default.
    pub timer_cap: u32,
    /// The most events raised by callbacks that one step delivers; 100,000 by default.
    pub cascade_budget: u32,
    /// The most objects alive at one time; 1,048,576 by default.
    pub max_objects: u32,
    /// The most pending timers; 16,777,216 by default.
    pub max_timers: u32,
    /// `TW_FAULT_HALT` by default.
    pub fault_policy: tw_fault_policy,
    /// The least severe messages that `log` gets; `TW_LOG_INFO` by default.
    pub log_level: tw_log_level,
    /// Give kernels different ones, and each refuses the others' objects and timers. Those handles are
    /// state, so a save or a journal loads only under the identity that wrote it. 0 by default, or
    /// with `replay` that of the recording.
    pub identity: u16,
    /// If not null, the settings that a step's result depends on are those of this recording.
    pub replay: *mut tw_replay,
    /// Gets faults, warnings and printed lines. Without it nothing is written anywhere.
    pub log: tw_log_fn,
    /// Is told as a step, a phase or a module begins.
    pub zone_begin: tw_zone_begin_fn,
    /// Is told as that ends.
    pub zone_end: tw_zone_end_fn,
    /// For those three.
    pub user: *mut c_void,
    /// Frees `user`, last of all, inside `tw_kernel_destroy`. It must not use the kernel.
    pub destroy: tw_destroy_fn,
}

// SAFETY: it is `repr(C)`, and starts with its size.
unsafe impl Config for tw_kernel_config {
    const DEFAULTS: Self = Self {
        struct_size: size_of::<Self>(),
        seed: 0,
        max_elapsed_ns: 250_000_000,
        lane_capacity_bytes: 256 << 10,
        max_lanes: 256,
        max_queue_bytes: 16 << 20,
        tick_rate_hz: 60,
        timer_cap: 500,
        cascade_budget: 100_000,
        max_objects: 1 << 20,
        max_timers: 1 << 24,
        fault_policy: TW_FAULT_HALT,
        log_level: TW_LOG_INFO,
        identity: 0,
        replay: null_mut(),
        log: None,
        zone_begin: None,
        zone_end: None,
        user: null_mut(),
        destroy: None,
    };
}

impl tw_kernel_config {
    fn builder(&self, replay: Option<&tw_replay>) -> Attempt<KernelBuilder<()>> {
        let policy = match self.fault_policy {
            TW_FAULT_CONTINUE => FaultPolicy::Continue,
            TW_FAULT_DISABLE => FaultPolicy::Disable,
            TW_FAULT_HALT => FaultPolicy::Halt,
            other => {
                return Err(Failure::new(
                    TW_ERROR_ARGUMENT,
                    format_args!("{other} is no fault policy"),
                ));
            }
        };
        let builder = match replay {
            Some(replay) => replay.lend()?.builder(),
            None => (Kernel::builder().tick_rate(self.tick_rate_hz))
                .max_elapsed(Duration::from_nanos(self.max_elapsed_ns))
                .timer_cap(self.timer_cap)
                .cascade_budget(self.cascade_budget)
                .fault_policy(policy)
                .max_queue_bytes(self.max_queue_bytes)
                .max_objects(self.max_objects)
                .max_timers(self.max_timers),
        };
        let builder = match self.identity {
            0 => builder,
            identity => builder.identity(identity),
        };
        Ok((builder.seed(self.seed))
            .lane_capacity_bytes(self.lane_capacity_bytes)
            .max_lanes(self.max_lanes))
    }
}

/// Fills in the defaults. `struct_size` is `sizeof *config`.
///
/// Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_kernel_config_defaults(
    config: *mut tw_kernel_config,
    struct_size: usize,
) -> tw_result {
    trust!(config);
    config.put_defaults(struct_size)
}

/// Makes a kernel, with the defaults if `config` is null. It starts no thread.
///
/// Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_kernel_create(
    config: *const tw_kernel_config,
    kernel: *mut *mut tw_kernel,
    error: *mut tw_error,
) -> tw_result {
    trust!(config, kernel, error);
    reporting(error, || {
        let config = config.config_or_defaults()?;
        let tw_kernel_config {
            user,
            destroy,
            replay,
            ..
        } = config;
        trust!(user with destroy);
        trust!(replay);
        let (out, user) = (kernel.out()?, SharedData::new(user));
        let mut kernel = config.builder(replay.optional())?.build()?;
        Hooks::install(
            &kernel,
            config.zone_begin,
            config.zone_end,
            user.downgrade(),
        );
        let log = Log::install(&mut kernel, config.log, config.log_level, user.downgrade());
        let host = Box::into_raw(Box::new(tw_kernel::new(kernel, log, user)));
        // SAFETY: it was made just now, and nobody else has it yet.
        let made = unsafe { &*host };
        made.between_steps(|kernel| layouts::install(made, kernel))?;
        out.put(host)
    })
}

/// Closes the lanes for good, and delivers what they had accepted in a step in which no time passes, so
/// that a save which follows lacks nothing. Its results are those of `tw_kernel_step`.
///
/// Threads: the tick thread, but not in a callback.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_kernel_close_lanes(kernel: *mut tw_kernel) -> tw_result {
    trust!(kernel);
    kernel.run(|host| host.conclude(host.between_steps(|kernel| Ok(kernel.close_lanes(&mut ())))?))
}

/// Ends a kernel without losing what it has accepted: finishes any recording, closes the lanes and
/// delivers what they hold, and ends all scopes and timers with their callbacks. Its results are those
/// of `tw_kernel_step`. Blocks until saves are written.
///
/// Afterwards there are only its report and its statistics to read.
///
/// Threads: the tick thread, but not in a callback.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_kernel_shutdown(kernel: *mut tw_kernel) -> tw_result {
    trust!(kernel);
    kernel.run(|host| {
        let shutting_down =
            host.with_place(|place| Ok(place.take().ok_or(TW_ERROR_SHUT_DOWN)?.shutdown(&mut ())));
        host.conclude(shutting_down?)
    })
}

/// Frees a kernel, and calls nothing but destroy callbacks. Its lanes stay valid, and are closed.
/// Blocks until saves are written. A null kernel is no error.
///
/// No other thread may be passing `kernel` to a function, now or later.
///
/// Threads: the tick thread, but not in a callback.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_kernel_destroy(kernel: *mut tw_kernel) -> tw_result {
    trust!(kernel);
    match kernel.run(tw_kernel::empty) {
        TW_ERROR_IN_CALLBACK => TW_ERROR_IN_CALLBACK,
        _ => silently(|| kernel.destroy()),
    }
}

/// Why the latest function of the tick thread that failed on this kernel did so. The text is never
/// null, and lasts until the next failure.
///
/// Threads: the tick thread, in a callback or not.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_kernel_error(kernel: *mut tw_kernel) -> *const c_char {
    trust!(kernel);
    (kernel.get()).map_or(c"`kernel` is null".as_ptr(), tw_kernel::last_message)
}

/// Runs one step, in which `elapsed_ns` pass: delivers what was published and what the lanes hold,
/// expires timers, runs the modules, and collects what was marked. It takes no lock of its own, and once
/// warm allocates nothing, except to pass text to a callback.
///
/// `TW_ERROR_FAULT` means that the step has run and its report lists faults. After one has halted the
/// kernel, steps do nothing and give `TW_ERROR_SHUT_DOWN`.
///
/// Threads: the tick thread, but not in a callback.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_kernel_step(kernel: *mut tw_kernel, elapsed_ns: u64) -> tw_result {
    trust!(kernel);
    let elapsed = Duration::from_nanos(elapsed_ns);
    kernel
        .run(|host| host.conclude(host.between_steps(|kernel| Ok(kernel.step(&mut (), elapsed)))?))
}

/// What the last step did. It lasts until the next one ends.
///
/// Threads: the tick thread, in a callback or not.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_kernel_report(
    kernel: *mut tw_kernel,
    report: *mut *const tw_step_report,
) -> tw_result {
    trust!(kernel, report);
    kernel.run(|host| report.out()?.put(host.report.as_ptr().cast_const().cast()))
}

/// Adds a frame's time to an accumulator, and takes out the steps that are due, each of one period.
/// Nothing drifts. It gives 8 steps at most, and drops the time beyond that; `dropped_ns` may be null.
///
/// Threads: the tick thread, in a callback or not.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_kernel_steps_due(
    kernel: *mut tw_kernel,
    frame_ns: u64,
    steps: *mut u32,
    dropped_ns: *mut u64,
) -> tw_result {
    trust!(kernel, steps, dropped_ns);
    kernel.run(|host| {
        let steps = steps.out()?;
        let due = host
            .fixed_step
            .borrow_mut()
            .advance(Duration::from_nanos(frame_ns));
        dropped_ns.put_if_wanted(nanos(due.dropped_time));
        steps.put(due.steps)
    })
}

/// The length of one step at the tick rate. A delay of N periods is N such steps.
///
/// Threads: the tick thread, in a callback or not.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_kernel_period(
    kernel: *mut tw_kernel,
    period_ns: *mut u64,
) -> tw_result {
    trust!(kernel, period_ns);
    kernel.anywhere(|_, access| {
        period_ns
            .out()?
            .put(nanos(operate!(access, |it| it.period())))
    })
}

/// The number of the step that is running, or else of the last one. The first is 1.
///
/// Threads: the tick thread, in a callback or not.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_kernel_tick(kernel: *mut tw_kernel, tick: *mut u64) -> tw_result {
    trust!(kernel, tick);
    kernel.anywhere(|_, access| tick.out()?.put(operate!(access, |it| it.tick().0)))
}

/// The next number of a random stream that saves and replays keep. Each module has its own.
///
/// Threads: the tick thread, in a callback or not.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_kernel_random(kernel: *mut tw_kernel, number: *mut u64) -> tw_result {
    trust!(kernel, number);
    kernel.anywhere(|_, access| {
        number
            .out()?
            .put(operate!(access, |it| it.rng().next_u64()))
    })
}

/// While a kernel is paused, steps only deliver events: the tick and the clocks stand still.
///
/// Threads: the tick thread, in a callback or not.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_kernel_set_paused(kernel: *mut tw_kernel, paused: bool) -> tw_result {
    trust!(kernel);
    kernel.anywhere(|_, access| {
        operate!(access, |it| if paused { it.pause() } else { it.resume() });
        Ok(())
    })
}

/// Starts afresh, as for a new game: ends all timers and objects, drops undelivered events, and sets
/// the tick, the clocks and the random streams back. Listeners, scopes, tables and variables stay.
///
/// Threads: the tick thread, but not in a callback.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_kernel_reset(kernel: *mut tw_kernel) -> tw_result {
    trust!(kernel);
    kernel.between_steps(|_, kernel| {
        kernel.reset(&mut ());
        Ok(())
    })
}

/// A module, or a scope's clean-up.
pub type tw_callback_fn = Option<unsafe extern "C" fn(kernel: *mut tw_kernel, user: *mut c_void)>;

/// Adds a module: code that runs once in every step, after the timers and the modules added before it.
///
/// Threads: the tick thread, but not in a callback.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_module_add(
    kernel: *mut tw_kernel,
    name: *const c_char,
    run: tw_callback_fn,
    user: *mut c_void,
    destroy: tw_destroy_fn,
) -> tw_result {
    trust!(kernel, name);
    trust!(user with destroy);
    kernel.adopting(user, |host, user| {
        let (name, run) = (name.text()?, required(run, "run")?);
        // SAFETY: the host's callback, with its own data.
        let call = move |kernel, user| unsafe { run(kernel, user) };
        host.between_steps(|kernel| Ok(kernel.add_module(name, move |cx| user.call(cx, call).0)?))
    })
}

/// Has the running callback count as failed when it returns. That is a fault, just as a panic of Rust
/// code is: the step reports it, and the fault policy applies.
///
/// Threads: the tick thread, in a callback only.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_callback_fail(
    kernel: *mut tw_kernel,
    message: *const c_char,
) -> tw_result {
    trust!(kernel, message);
    kernel.run(|host| host.gate.fail(message.lossy_text()?))
}

/// Appends to the answer of the running command, or to the reason for the running handler's status.
///
/// Threads: the tick thread, in a callback only.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_callback_explain(
    kernel: *mut tw_kernel,
    text: *const c_char,
) -> tw_result {
    trust!(kernel, text);
    kernel.run(|host| host.gate.explain(&text.lossy_text()?))
}

#[cfg(test)]
mod tests {
    use std::sync::Mutex;
    use std::thread::{self, ThreadId};

    use super::*;

    #[test]
    fn the_defaults_are_those_of_rust_hosts() {
        let ours = tw_kernel_config::DEFAULTS.builder(None).ok();
        assert_eq!(
            format!("{ours:?}"),
            format!("{:?}", Some(Kernel::<()>::builder()))
        );
    }

    /// What the config's callbacks were called for, and on which thread.
    type Calls = Mutex<Vec<(&'static str, ThreadId)>>;

    fn note(calls: *mut c_void, call: &'static str) {
        // SAFETY: the test gives its list as the user data, and keeps it to the end.
        let calls = unsafe { &*calls.cast::<Calls>() };
        calls.lock().unwrap().push((call, thread::current().id()));
    }

    #[test]
    fn the_configs_data_is_destroyed_with_the_kernel_whoever_still_holds_its_log_or_profiler() {
        extern "C" fn log(calls: *mut c_void, _: tw_log_level, _: *const c_char) {
            note(calls, "log");
        }
        extern "C" fn zone_end(calls: *mut c_void, _: u64) {
            note(calls, "zone");
        }
        extern "C" fn destroy(calls: *mut c_void) {
            note(calls, "destroy");
        }
        let (calls, mut kernel, mut held) = (Calls::default(), null_mut(), None);
        let config = tw_kernel_config {
            log: Some(log),
            zone_end: Some(zone_end),
            user: (&raw const calls).cast_mut().cast(),
            destroy: Some(destroy),
            ..tw_kernel_config::DEFAULTS
        };
        let use_both = |(log, zones): &(tracing::Dispatch, tickwright::Zones)| {
            tracing::dispatcher::with_default(log, || tracing::warn!("a line"));
            drop(zones.enter("a zone"));
        };
        // SAFETY: each call is as the header demands, on one thread.
        unsafe {
            assert_eq!(tw_kernel_create(&config, &mut kernel, null_mut()), TW_OK);
            crate::with_kernel(kernel, |kernel| {
                let log = tracing::dispatcher::get_default(Clone::clone);
                use_both(held.insert((log, kernel.zones())));
                Ok(())
            });
            assert_eq!(tw_kernel_destroy(kernel), TW_OK);
        }
        let late = thread::spawn(move || use_both(&held.unwrap()));
        late.join().unwrap();
        let expected = ["log", "zone", "destroy"].map(|call| (call, thread::current().id()));
        assert_eq!(*calls.lock().unwrap(), expected);
    }

    #[test]
    fn the_version_is_the_package_s() {
        let parts = env!("CARGO_PKG_VERSION").split('.');
        let number = parts.fold(0, |number, part| {
            number * 1000 + part.parse::<u32>().unwrap()
        });
        assert_eq!(TW_VERSION, number);
    }
}
