//! Event types, listeners and publishing.

use std::alloc::Layout;
use std::ffi::{c_char, c_void};
use std::ptr::null;

use tickwright::{Priority, RawEventConfig};

use crate::boundary::tw_result::*;
use crate::boundary::*;

/// For a payload that holds no object.
pub const TW_NO_OFFSET: u32 = 0xffff_ffff;

/// An event type's declaration. Its events are plain bytes, which are copied.
#[repr(C)]
pub struct tw_event_config {
    /// Set by the defaults function.
    pub struct_size: usize,
    /// Words of a-z, 0-9 and _, joined by dots. Saves and journals know the type by it.
    pub name: *const c_char,
    /// `sizeof` an event, from 0 to 16 MiB.
    pub size: usize,
    /// What listeners get it aligned to; 8 by default. Up to that, they read it where it lies.
    pub alignment: usize,
    /// `offsetof` the `tw_object` that it is aimed at, or by default `TW_NO_OFFSET`. No listener is
    /// called once that object is gone.
    pub target_offset: u32,
    /// Scopes may not listen to it.
    pub engine_only: bool,
    /// Zero, so that the struct has no padding at its end.
    pub reserved: [u8; 3],
}

// SAFETY: it is `repr(C)`, and starts with its size.
unsafe impl Config for tw_event_config {
    const DEFAULTS: Self = Self {
        struct_size: size_of::<Self>(),
        name: null(),
        size: 0,
        alignment: 8,
        target_offset: TW_NO_OFFSET,
        engine_only: false,
        reserved: [0; _],
    };
}

/// Fills in the defaults. `struct_size` is `sizeof *config`.
///
/// Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_event_config_defaults(
    config: *mut tw_event_config,
    struct_size: usize,
) -> tw_result {
    trust!(config);
    config.put_defaults(struct_size)
}

/// Registers an event type.
///
/// Threads: the tick thread, but not in a callback.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_event_register(
    kernel: *mut tw_kernel,
    config: *const tw_event_config,
    event_type: *mut tw_event_type,
) -> tw_result {
    trust!(kernel, config, event_type);
    kernel.between_steps(|host, kernel| {
        let (config, out) = (config.config()?, event_type.out()?);
        let tw_event_config {
            name,
            size,
            alignment,
            ..
        } = config;
        trust!(name);
        let layout = Layout::from_size_align(size, alignment).map_err(|_| {
            let detail = format_args!("no type has the size {size} and the alignment {alignment}");
            Failure::new(TW_ERROR_ARGUMENT, detail)
        })?;
        let mut declared = RawEventConfig::new(name.text()?, layout);
        if config.target_offset != TW_NO_OFFSET {
            declared = declared.target_at(config.target_offset as usize);
        }
        if !config.engine_only {
            declared = declared.granted_to_all();
        }
        let registered = kernel.register_raw(declared)?;
        let declaration = kernel.catalogue().get(name.text()?)?.clone();
        (host.declarations.borrow_mut()).insert(registered, declaration.into());
        out.put(tw_event_type::new(host.owner, registered))
    })
}

/// The type that was registered under a name, if its events have `size` bytes.
///
/// Threads: the tick thread, in a callback or not.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_event_find(
    kernel: *mut tw_kernel,
    name: *const c_char,
    size: usize,
    event_type: *mut tw_event_type,
) -> tw_result {
    trust!(kernel, name, event_type);
    kernel.anywhere(|host, access| {
        let name = name.text()?;
        let found =
            operate!(access, |it| it.catalogue().get(name)?.raw_type()).ok_or_else(|| {
                Failure::new(
                    TW_ERROR_ARGUMENT,
                    format_args!("{name} is a Rust type: use `tw_topic_listen`"),
                )
            })?;
        check_payload_size(size, found.size_bytes())?;
        event_type.out()?.put(tw_event_type::new(host.owner, found))
    })
}

/// Queues a copy of an event. From a callback it is delivered before the phase ends, and otherwise in
/// the next step, ahead of the lanes' events. From a scope's callback only that scope hears it.
///
/// Threads: the tick thread, in a callback or not.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_event_publish(
    kernel: *mut tw_kernel,
    event_type: tw_event_type,
    event: *const c_void,
    size: usize,
) -> tw_result {
    let (host, bytes) = (kernel, event);
    trust!(host, bytes);
    if let Some(host) = host.optional()
        && let Some(event_type) = event_type.if_of(host.owner)
        && size == event_type.size_bytes()
        && let Some(bytes) = bytes.bytes_unless_null(size)
        && host.gate.try_publish(event_type, bytes)
    {
        return TW_OK;
    }
    std::hint::cold_path();
    // SAFETY: these are the caller's own arguments.
    unsafe { publish_in_full(kernel, event_type, event, size) }
}

/// With the same signature, so that the way here is one jump.
#[inline(never)]
unsafe extern "C" fn publish_in_full(
    kernel: *mut tw_kernel,
    event_type: tw_event_type,
    event: *const c_void,
    size: usize,
) -> tw_result {
    trust!(kernel, event);
    kernel.anywhere(|host, access| {
        let event_type = event_type.of(host.owner)?;
        let bytes = event.payload(size, event_type.size_bytes())?;
        Ok(operate!(access, |it| it.publish_raw(event_type, bytes))?)
    })
}

/// Like `tw_event_publish`, for the listeners of one scope, or with null for everybody.
///
/// Threads: the tick thread, in a callback or not.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_event_publish_in(
    kernel: *mut tw_kernel,
    scope: *const tw_scope,
    event_type: tw_event_type,
    event: *const c_void,
    size: usize,
) -> tw_result {
    trust!(kernel, scope, event);
    kernel.anywhere(|host, access| {
        let event_type = event_type.of(host.owner)?;
        let bytes = event.payload(size, event_type.size_bytes())?;
        Ok(operate_in!(access, scope.of(host)?, |it| it
            .publish_raw(event_type, bytes))?)
    })
}

/// Keeps the current event from its remaining listeners. It does nothing in any other callback.
///
/// Threads: the tick thread, in a callback only.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_event_stop(kernel: *mut tw_kernel) -> tw_result {
    trust!(kernel);
    kernel.anywhere(|_, access| {
        let Access::Callback(mut cx) = access else {
            return Err(TW_ERROR_NO_CALLBACK.into());
        };
        cx.stop_event();
        Ok(())
    })
}

/// Gets one event, which lasts for this call.
pub type tw_listener_fn =
    Option<unsafe extern "C" fn(kernel: *mut tw_kernel, user: *mut c_void, event: *const c_void)>;

/// Adds a listener, from the next event on. Higher priorities are called first, and equal ones in the
/// order of adding. It runs within `scope` and ends with it, unless that is null. `listener` may be null.
///
/// Threads: the tick thread, in a callback or not.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_listener_add(
    kernel: *mut tw_kernel,
    scope: *const tw_scope,
    event_type: tw_event_type,
    priority: i32,
    listen: tw_listener_fn,
    user: *mut c_void,
    destroy: tw_destroy_fn,
    listener: *mut tw_listener,
) -> tw_result {
    trust!(kernel, scope, listener);
    trust!(user with destroy);
    kernel.adopting(user, |host, user| {
        let (event_type, listen) = (event_type.of(host.owner)?, required(listen, "listen")?);
        let thunk = Session::thunk(listen, user);
        let added = host.gate.enter(|access| {
            Ok(operate_in!(access, scope.of(host)?, |it| {
                it.on_thunk::<Session>(event_type, Priority(priority), thunk)
            })?)
        });
        listener.put_if_wanted(tw_listener::new(host.owner, added?));
        Ok(())
    })
}

/// Removes a listener, which is not called again even for the current event.
///
/// Threads: the tick thread, in a callback or not.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_listener_remove(
    kernel: *mut tw_kernel,
    listener: tw_listener,
) -> tw_result {
    trust!(kernel);
    kernel.anywhere(|host, access| found(operate!(access, |it| it.off(listener.of(host.owner)?))))
}
