//! Tables of handlers, and the config file.

use std::ffi::{c_char, c_void};

use tickwright::{Problem, Table};

use crate::boundary::tw_result::*;
use crate::boundary::*;

fn lines(warnings: &[Problem]) -> String {
    Vec::from_iter(warnings.iter().map(Problem::to_string)).join("\n")
}

/// Lays a table over the earlier ones, or in the place of the one with its name. `text` is CSV, TOML or
/// JSON, as a file would hold it. If it has any problem nothing changes, and the error lists them all.
///
/// `warnings` gets a line for each row that overrides another, and so on, unless it is null.
///
/// Threads: the tick thread, in a callback or not.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_table_add(
    kernel: *mut tw_kernel,
    name: *const c_char,
    text: *const c_void,
    size: usize,
    warnings: *mut *const c_char,
) -> tw_result {
    trust!(kernel, name, text, warnings);
    kernel.anywhere(|host, access| {
        let table = Table::parse(name.text()?, text.bytes(size)?)?;
        let found = operate!(access, |it| it.add_table(&table))?;
        host.answer_if_wanted(warnings, || lines(&found));
        Ok(())
    })
}

/// Like `tw_table_add`, from a file, whose path is its name. Blocks on the disk.
///
/// With `watch`, a thread reads the file whenever it changes, and the next step adopts it. A bad one
/// is logged and raises "host.reload_failed", and the old table serves on.
///
/// Threads: the tick thread, but not in a callback.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_table_load(
    kernel: *mut tw_kernel,
    path: *const c_char,
    watch: bool,
    warnings: *mut *const c_char,
) -> tw_result {
    trust!(kernel, path, warnings);
    kernel.between_steps(|host, kernel| {
        let found = match watch {
            true => kernel.watch_table(path.path()?),
            false => kernel.load_table(path.path()?),
        }?;
        host.answer_if_wanted(warnings, || lines(&found));
        Ok(())
    })
}

/// Removes a table, so that the rows which it hid serve again.
///
/// Threads: the tick thread, in a callback or not.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_table_remove(kernel: *mut tw_kernel, name: *const c_char) -> tw_result {
    trust!(kernel, name);
    kernel.anywhere(|_, access| {
        let name = name.text()?;
        (operate!(access, |it| it.remove_table(name)).then_some(())).ok_or_else(|| {
            Failure::new(
                TW_ERROR_UNKNOWN_NAME,
                format_args!("there is no table {name:?}"),
            )
        })
    })
}

/// Enables or disables the row that has this very tag, until its table is next loaded.
///
/// Threads: the tick thread, in a callback or not.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_table_set_row_enabled(
    kernel: *mut tw_kernel,
    tag: *const c_char,
    enabled: bool,
) -> tw_result {
    trust!(kernel, tag);
    kernel
        .anywhere(|_, access| Ok(operate!(access, |it| it.set_row_enabled(tag.text()?, enabled))?))
}

/// Like `tw_table_load`, for a TOML file of variables, of the handlers' settings, and of the tables
/// that it lists.
///
/// Threads: the tick thread, but not in a callback.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_config_load(
    kernel: *mut tw_kernel,
    path: *const c_char,
    watch: bool,
    warnings: *mut *const c_char,
) -> tw_result {
    trust!(kernel, path, warnings);
    kernel.between_steps(|host, kernel| {
        let found = match watch {
            true => kernel.watch_config(path.path()?),
            false => kernel.load_config(path.path()?),
        }?;
        host.answer_if_wanted(warnings, || lines(&found));
        Ok(())
    })
}
