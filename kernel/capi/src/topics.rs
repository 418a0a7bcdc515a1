//! Events by name: the way to the kernel's own, and to those of Rust plugins.

use std::ffi::{c_char, c_void};
use std::fmt::Write;
use std::ptr::null;

use serde_json::Value;
use tickwright::{AnyEvent, Context, ObjectId, Topics};

use crate::boundary::tw_result::*;
use crate::boundary::*;

pub(crate) const SOURCE_FILE: &str = file!();

/// An event of any type. It lasts for the call that gets it.
#[repr(C)]
pub struct tw_any_event {
    /// Its full name, such as "cvar.changed.physics.gravity".
    pub name: *const c_char,
    /// The fields of a Rust type that has a codec, as a JSON object. Otherwise null.
    pub json: *const c_char,
    /// The bytes of a type that C has registered. Otherwise null.
    pub data: *const c_void,
    /// How many of those there are.
    pub size: usize,
}

/// Gets one event of any type.
pub type tw_topic_fn = Option<
    unsafe extern "C" fn(kernel: *mut tw_kernel, user: *mut c_void, event: *const tw_any_event),
>;

/// Like `tw_listener_add`, for the events whose names start with the whole words of `prefix`, such as
/// "state.save_finished" or "combat". It comes after the other listeners, and allocates for each event
/// that it gives as JSON.
///
/// Threads: the tick thread, in a callback or not.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_topic_listen(
    kernel: *mut tw_kernel,
    scope: *const tw_scope,
    prefix: *const c_char,
    listen: tw_topic_fn,
    user: *mut c_void,
    destroy: tw_destroy_fn,
    listener: *mut tw_listener,
) -> tw_result {
    trust!(kernel, scope, prefix, listener);
    trust!(user with destroy);
    kernel.adopting(user, |host, user| {
        let (topics, listen) = (Topics::prefix(prefix.text()?), required(listen, "listen")?);
        let added = host.gate.enter(|access| {
            Ok(operate_in!(access, scope.of(host)?, |it| it
                .on_topics(topics, calling(listen, user)))?)
        });
        listener.put_if_wanted(tw_listener::new(host.owner, added?));
        Ok(())
    })
}

fn calling<A>(
    listen: unsafe extern "C" fn(*mut tw_kernel, *mut c_void, *const tw_any_event),
    user: Lent,
) -> impl FnMut(&mut Context<'_, (), A>, AnyEvent<'_>) + Send + 'static {
    let mut name = String::new();
    move |cx, event| {
        name.clear();
        // A member is shown escaped, so this is the only zero.
        write!(name, "{event}\0").expect("a string takes any text");
        let bytes = event.raw_bytes();
        let json = bytes
            .is_none()
            .then(|| event.to_json().map(c_text).ok())
            .flatten();
        let event = tw_any_event {
            name: name.as_ptr().cast(),
            json: json.as_ref().map_or(null(), |json| json.as_ptr()),
            data: bytes.map_or(null(), |bytes| bytes.as_ptr().cast()),
            size: bytes.map_or(0, <[u8]>::len),
        };
        // SAFETY: the host's callback, with its own data.
        user.call(cx, |kernel, user| unsafe { listen(kernel, user, &event) });
    }
}

/// Publishes an event of a Rust type, such as "host.loading_started", to everybody. Null `json` stands
/// for no fields.
///
/// Threads: the tick thread, in a callback or not.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_topic_publish(
    kernel: *mut tw_kernel,
    name: *const c_char,
    json: *const c_char,
) -> tw_result {
    trust!(kernel, name, json);
    kernel.anywhere(|_, access| {
        let (name, json) = (name.text()?, json.text_or_empty()?);
        let published = match access {
            Access::Kernel(kernel) => kernel.publish(kernel.catalogue().decode_json(name, json)?),
            Access::Callback(mut cx) => {
                let event = cx.catalogue().decode_json(name, json)?;
                cx.unscoped().publish(event)
            }
        };
        published.map_err(|refused| refused.reason.into())
    })
}

/// One field of an event's `json`: a string without its quotes, and anything else as JSON.
///
/// Threads: the tick thread, in a callback or not.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_topic_field(
    kernel: *mut tw_kernel,
    json: *const c_char,
    field: *const c_char,
    text: *mut *const c_char,
) -> tw_result {
    trust!(kernel, json, field, text);
    kernel.run(|host| {
        text.out()?
            .put(match field_of(json.text()?, field.text()?)? {
                Value::String(text) => host.answer(text),
                other => host.answer(other.to_string()),
            })
    })
}

/// One field of an event's `json` that is an object's handle.
///
/// Threads: the tick thread, in a callback or not.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_topic_object(
    kernel: *mut tw_kernel,
    json: *const c_char,
    field: *const c_char,
    object: *mut tw_object,
) -> tw_result {
    trust!(kernel, json, field, object);
    kernel.run(|_| {
        let value = field_of(json.text()?, field.text()?)?;
        let bits = (value.as_u64())
            .ok_or_else(|| Failure::new(TW_ERROR_CONTENT, format_args!("{value} is no object")))?;
        object.out()?.put(ObjectId::from_bits(bits).into())
    })
}

fn field_of(json: &str, field: &str) -> Attempt<Value> {
    let mut event: Value =
        serde_json::from_str(json).map_err(|error| Failure::new(TW_ERROR_CONTENT, error))?;
    (event.get_mut(field).map(Value::take)).ok_or_else(|| {
        Failure::new(
            TW_ERROR_UNKNOWN_NAME,
            format_args!("there is no field {field:?}"),
        )
    })
}
