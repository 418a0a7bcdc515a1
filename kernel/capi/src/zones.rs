//! The profiler's callbacks.

use std::ffi::{c_char, c_void};
use std::sync::Arc;

use tickwright::{Kernel, Profiler, Zone};

use crate::boundary::{WeakData, c_array};

/// Is told as a zone begins, and returns any number, such as the profiler's own handle. `name` is
/// "step", a phase's or a module's, cut to 63 bytes, and lasts for this call.
///
/// It runs on the tick thread, or on that of a Rust plugin's worker, and cannot use the kernel.
pub type tw_zone_begin_fn =
    Option<unsafe extern "C" fn(user: *mut c_void, name: *const c_char, tick: u64) -> u64>;

/// Is told as a zone ends, with the number that its beginning gave. A thread's zones nest.
pub type tw_zone_end_fn = Option<unsafe extern "C" fn(user: *mut c_void, begun: u64)>;

pub(crate) struct Hooks {
    begin: tw_zone_begin_fn,
    end: tw_zone_end_fn,
    user: WeakData,
}

impl Hooks {
    pub(crate) fn install(
        kernel: &Kernel<()>,
        begin: tw_zone_begin_fn,
        end: tw_zone_end_fn,
        user: WeakData,
    ) {
        if begin.is_some() || end.is_some() {
            kernel
                .zones()
                .set_profiler(Some(Arc::new(Self { begin, end, user })));
        }
    }
}

impl Profiler for Hooks {
    fn begin(&self, zone: &Zone) -> u64 {
        let (name, tick) = (c_array::<64>(zone.name()), zone.tick().unwrap_or_default());
        let begun = self.begin.and_then(|begin| {
            // SAFETY: the host's callback, with its own data.
            (self.user).lend(|user| unsafe { begin(user, name.as_ptr(), tick.0) })
        });
        begun.unwrap_or(0)
    }

    fn end(&self, _: &Zone, begun: u64) {
        if let Some(end) = self.end {
            // SAFETY: as above.
            self.user.lend(|user| unsafe { end(user, begun) });
        }
    }
}
