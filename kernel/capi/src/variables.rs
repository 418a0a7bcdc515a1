//! Console variables.

use std::ffi::c_char;
use std::sync::Arc;

use tickwright::{Cvar, CvarConfig, CvarType};

use crate::boundary::tw_result::*;
use crate::boundary::*;

/// A named setting that saves keep, and that any thread reads without a lock. It lasts as long as its
/// kernel. A change raises "cvar.changed." with its name.
pub struct tw_variable(Value);

enum Value {
    Bool(Cvar<bool>),
    Integer(Cvar<i64>),
    Number(Cvar<f64>),
    Text(Cvar<String>),
}

fn add<T: CvarType>(
    host: &tw_kernel,
    access: Access<'_>,
    config: CvarConfig<T>,
    wrap: fn(Cvar<T>) -> Value,
    variable: Arg<*mut *const tw_variable>,
) -> Attempt {
    let out = variable.out()?;
    let added = Arc::new(tw_variable(wrap(
        operate!(access, |it| it.add_cvar(config))?
    )));
    out.put(Arc::as_ptr(host.variables.borrow_mut().push_mut(added)))
}

/// Adds a variable that is true or false. `description` may be null.
///
/// Threads: the tick thread, in a callback or not.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_variable_add_bool(
    kernel: *mut tw_kernel,
    name: *const c_char,
    description: *const c_char,
    value: bool,
    variable: *mut *const tw_variable,
) -> tw_result {
    trust!(kernel, name, description, variable);
    kernel.anywhere(|host, access| {
        let config = CvarConfig::new(name.text()?, value);
        add(
            host,
            access,
            config.description(description.text_or_empty()?),
            Value::Bool,
            variable,
        )
    })
}

/// Adds one that is a whole number from `min` to `max`.
///
/// Threads: the tick thread, in a callback or not.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_variable_add_integer(
    kernel: *mut tw_kernel,
    name: *const c_char,
    description: *const c_char,
    value: i64,
    min: i64,
    max: i64,
    variable: *mut *const tw_variable,
) -> tw_result {
    trust!(kernel, name, description, variable);
    kernel.anywhere(|host, access| {
        let config = CvarConfig::new(name.text()?, value).range(min..=max);
        add(
            host,
            access,
            config.description(description.text_or_empty()?),
            Value::Integer,
            variable,
        )
    })
}

/// Adds one that is a finite number from `min` to `max`.
///
/// Threads: the tick thread, in a callback or not.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_variable_add_number(
    kernel: *mut tw_kernel,
    name: *const c_char,
    description: *const c_char,
    value: f64,
    min: f64,
    max: f64,
    variable: *mut *const tw_variable,
) -> tw_result {
    trust!(kernel, name, description, variable);
    kernel.anywhere(|host, access| {
        let config = CvarConfig::new(name.text()?, value).range(min..=max);
        add(
            host,
            access,
            config.description(description.text_or_empty()?),
            Value::Number,
            variable,
        )
    })
}

/// Adds one that is text, of up to 4,096 bytes.
///
/// Threads: the tick thread, in a callback or not.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_variable_add_text(
    kernel: *mut tw_kernel,
    name: *const c_char,
    description: *const c_char,
    value: *const c_char,
    variable: *mut *const tw_variable,
) -> tw_result {
    trust!(kernel, name, description, variable, value);
    kernel.anywhere(|host, access| {
        let config = CvarConfig::new(name.text()?, value.text()?.to_owned());
        add(
            host,
            access,
            config.description(description.text_or_empty()?),
            Value::Text,
            variable,
        )
    })
}

/// A variable's value, in one atomic load. One of another type gives `TW_ERROR_ARGUMENT`.
///
/// Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_variable_get_bool(
    variable: *const tw_variable,
    value: *mut bool,
) -> tw_result {
    trust!(variable, value);
    silently(|| match &variable.get()?.0 {
        Value::Bool(cvar) => value.out()?.put(cvar.get()),
        _ => Err(TW_ERROR_ARGUMENT.into()),
    })
}

/// Likewise.
///
/// Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_variable_get_integer(
    variable: *const tw_variable,
    value: *mut i64,
) -> tw_result {
    trust!(variable, value);
    silently(|| match &variable.get()?.0 {
        Value::Integer(cvar) => value.out()?.put(cvar.get()),
        _ => Err(TW_ERROR_ARGUMENT.into()),
    })
}

/// Likewise.
///
/// Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_variable_get_number(
    variable: *const tw_variable,
    value: *mut f64,
) -> tw_result {
    trust!(variable, value);
    silently(|| match &variable.get()?.0 {
        Value::Number(cvar) => value.out()?.put(cvar.get()),
        _ => Err(TW_ERROR_ARGUMENT.into()),
    })
}

/// Likewise, but lock-free. It copies the text and a zero, or gives `TW_ERROR_TOO_LARGE`.
///
/// Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_variable_get_text(
    variable: *const tw_variable,
    text: *mut c_char,
    capacity: usize,
) -> tw_result {
    trust!(variable, text);
    silently(|| match &variable.get()?.0 {
        Value::Text(cvar) => {
            let value = cvar.get();
            (value.len() < capacity)
                .then_some(())
                .ok_or(TW_ERROR_TOO_LARGE)?;
            text.put_all(
                value.bytes().chain([0]).map(|byte| byte as c_char),
                capacity,
            )
        }
        _ => Err(TW_ERROR_ARGUMENT.into()),
    })
}

/// Gives a variable a value as typed at the console. If that is refused, the old one stays.
///
/// Threads: the tick thread, in a callback or not.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_variable_set(
    kernel: *mut tw_kernel,
    name: *const c_char,
    value: *const c_char,
) -> tw_result {
    trust!(kernel, name, value);
    kernel.anywhere(|_, access| {
        Ok(operate!(access, |it| it.set_cvar_text(name.text()?, value.text()?))?)
    })
}
