//! The console's commands.

use std::ffi::{c_char, c_void};

use crate::boundary::*;

/// Adds the built-in commands, and has the lines that lanes bring run. Adding or running a command
/// between steps does this too.
///
/// Threads: the tick thread, but not in a callback.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_console_enable(kernel: *mut tw_kernel) -> tw_result {
    trust!(kernel);
    kernel.between_steps(|_, kernel| Ok(kernel.enable_console()?))
}

/// Gets the rest of a command's line, and returns whether it did its work. `tw_callback_explain` gives
/// the answer or the error.
pub type tw_command_fn = Option<
    unsafe extern "C" fn(kernel: *mut tw_kernel, user: *mut c_void, args: *const c_char) -> bool,
>;

/// Adds a command. `help` is its line in the list that "help" gives.
///
/// Threads: the tick thread, but not in a callback.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_console_add_command(
    kernel: *mut tw_kernel,
    name: *const c_char,
    help: *const c_char,
    run: tw_command_fn,
    user: *mut c_void,
    destroy: tw_destroy_fn,
) -> tw_result {
    trust!(kernel, name, help);
    trust!(user with destroy);
    kernel.adopting(user, |host, user| {
        let (name, help, run) = (name.text()?, help.text_or_empty()?, required(run, "run")?);
        host.between_steps(|kernel| {
            Ok(kernel.add_command(name, help, move |cx, args| {
                let args = c_text(args);
                // SAFETY: the host's callback, with its own data.
                match user.call(cx, |kernel, user| unsafe {
                    run(kernel, user, args.as_ptr())
                }) {
                    (true, answer) => Ok(answer),
                    (false, error) if error.is_empty() => Err("it gave no reason".into()),
                    (false, error) => Err(error.into()),
                }
            })?)
        })
    })
}

/// Runs a line now, and gives its answer unless `answer` is null. Its first word is a command or a
/// variable.
///
/// Between steps this has a recording store the whole state, which `tw_lane_push_command` does not.
///
/// Threads: the tick thread, in a callback or not.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_console_run(
    kernel: *mut tw_kernel,
    line: *const c_char,
    answer: *mut *const c_char,
) -> tw_result {
    trust!(kernel, line, answer);
    kernel.anywhere(|host, access| {
        // It may be the last answer, which the command could replace.
        let line = line.text()?.to_owned();
        let text = match access {
            Access::Kernel(kernel) => host.logging(|| kernel.run_command(&mut (), &line)),
            Access::Callback(mut cx) => cx.unscoped().run_command(&line),
        }?;
        host.answer_if_wanted(answer, || text);
        Ok(())
    })
}

/// Raises "console.line_printed" for each line of `text`, which the log gets too.
///
/// Threads: the tick thread, in a callback or not.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_console_print(
    kernel: *mut tw_kernel,
    text: *const c_char,
) -> tw_result {
    trust!(kernel, text);
    kernel.anywhere(|_, access| {
        operate!(access, |it| it.print(text.lossy_text()?));
        Ok(())
    })
}
