//! Scopes: buses with a lifetime.

use std::ffi::{c_char, c_void};

use tickwright::{Context, Scope, ScopeConfig, TimeAway};

use crate::boundary::tw_result::*;
use crate::boundary::*;
use crate::kernel::tw_callback_fn;

/// Like [`operate`], for what only a scope can do.
macro_rules! inside {
    ($host:expr, $access:expr, $scope:expr, |$operator:ident| $work:expr) => {
        operate!($access, |outer| {
            let $operator = &mut outer.within($scope.of($host.owner)?)?;
            $work
        })
    };
}

/// Opens a scope, such as a map or a mod, inside `parent` unless that is null. A scope hears the
/// engine's and the lanes' events, alone hears what it publishes, and owns listeners and timers.
///
/// If it is `loading`, its timers stand still until `tw_scope_begin`.
///
/// Threads: the tick thread, in a callback or not.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_scope_open(
    kernel: *mut tw_kernel,
    parent: *const tw_scope,
    name: *const c_char,
    loading: bool,
    scope: *mut tw_scope,
) -> tw_result {
    trust!(kernel, parent, name, scope);
    kernel.anywhere(|host, access| {
        let (out, mut config) = (scope.out()?, ScopeConfig::new(name.text()?));
        if let Some(parent) = parent.of(host)? {
            config = config.parent(parent);
        }
        if loading {
            config = config.loading();
        }
        let opened = match access {
            Access::Kernel(kernel) => kernel.open_scope(config),
            Access::Callback(mut cx) => cx.unscoped().open_scope(config),
        };
        out.put(tw_scope::new(host.owner, opened?))
    })
}

/// The open scope with this path, such as "module/map".
///
/// Threads: the tick thread, in a callback or not.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_scope_find(
    kernel: *mut tw_kernel,
    path: *const c_char,
    scope: *mut tw_scope,
) -> tw_result {
    trust!(kernel, path, scope);
    kernel.anywhere(|host, access| {
        let path = path.text()?;
        let found = operate!(access, |it| it.find_scope(path)).ok_or_else(|| {
            Failure::new(
                TW_ERROR_UNKNOWN_NAME,
                format_args!("there is no scope {path:?}"),
            )
        })?;
        scope.out()?.put(tw_scope::new(host.owner, found))
    })
}

/// Ends a scope's loading, which starts its timers. It does nothing to one that is not loading.
///
/// Threads: the tick thread, in a callback or not.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_scope_begin(kernel: *mut tw_kernel, scope: tw_scope) -> tw_result {
    trust!(kernel);
    kernel.anywhere(|host, access| {
        inside!(host, access, scope, |it| it.begin());
        Ok(())
    })
}

/// Adds a clean-up, which runs once when the scope ends, before those added earlier.
///
/// Threads: the tick thread, in a callback or not.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_scope_on_end(
    kernel: *mut tw_kernel,
    scope: tw_scope,
    clean_up: tw_callback_fn,
    user: *mut c_void,
    destroy: tw_destroy_fn,
) -> tw_result {
    trust!(kernel);
    trust!(user with destroy);
    kernel.adopting(user, |host, user| {
        let clean_up = required(clean_up, "clean_up")?;
        let call = move |cx: &mut Context<'_, (), Guest>| {
            // SAFETY: the host's callback, with its own data.
            user.call(cx, |kernel, user| unsafe { clean_up(kernel, user) });
        };
        (host.gate).enter(|access| Ok(inside!(host, access, scope, |it| it.on_end(call))?))
    })
}

/// Ends a scope: first its children, then its clean-ups run, then its timers and listeners end. From a
/// callback, that happens as soon as the current event, timer or module is done, so its listeners may
/// still hear that event.
///
/// Threads: the tick thread, in a callback or not.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_scope_end(kernel: *mut tw_kernel, scope: tw_scope) -> tw_result {
    trust!(kernel);
    kernel.anywhere(|host, access| {
        let scope: Scope<Guest> = scope.of(host.owner)?;
        found(match access {
            Access::Kernel(kernel) => kernel.end_scope(&mut (), scope),
            Access::Callback(mut cx) => cx.end_scope(scope),
        })
    })
}

/// Takes a scope's timers out of it, and keeps them under a name, standing still, so that they outlive
/// it. Their handles stay valid, and saves keep the persistent ones.
///
/// Threads: the tick thread, in a callback or not.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_scope_park_timers(
    kernel: *mut tw_kernel,
    scope: tw_scope,
    name: *const c_char,
) -> tw_result {
    trust!(kernel, name);
    kernel.anywhere(|host, access| {
        inside!(host, access, scope, |it| it.park_timers(name.text()?))?;
        Ok(())
    })
}

/// Gives a scope the timers that were parked under a name. If `time_has_passed`, the time in between
/// counts for them.
///
/// Threads: the tick thread, in a callback or not.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_scope_restore_timers(
    kernel: *mut tw_kernel,
    scope: tw_scope,
    name: *const c_char,
    time_has_passed: bool,
) -> tw_result {
    trust!(kernel, name);
    let away = if time_has_passed {
        TimeAway::Counted
    } else {
        TimeAway::Ignored
    };
    kernel.anywhere(|host, access| {
        inside!(host, access, scope, |it| it
            .restore_timers(name.text()?, away))?;
        Ok(())
    })
}
