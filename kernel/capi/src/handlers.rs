//! Handlers, and executing tags.

use std::ffi::{CString, c_char, c_void};
use std::marker::PhantomData;
use std::ptr::{null, null_mut};
use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;
use tickwright::{AnyEvent, Args, Call, Context, Handler, Outcome, Status, Topics};

use crate::boundary::tw_result::*;
use crate::boundary::*;

/// The largest state of a handler's instance.
pub const TW_MAX_HANDLER_STATE: usize = 65536;

/// How an execution went.
pub type tw_status = u32;
/// The handler did its work.
pub const TW_STATUS_SUCCESS: tw_status = 0;
/// It did some, and failed at the rest.
pub const TW_STATUS_PARTIAL: tw_status = 1;
/// It failed. For a condition this means no.
pub const TW_STATUS_FAILED: tw_status = 2;
/// The row is disabled, a condition does not hold, or there was nothing to do.
pub const TW_STATUS_SKIPPED: tw_status = 3;
/// It was not let run, such as too deep or inside itself.
pub const TW_STATUS_BLOCKED: tw_status = 4;
/// No row serves the tag. No handler returns this.
pub const TW_STATUS_NOT_FOUND: tw_status = 5;

/// A tag to execute. All but the tag may be zero. This struct will never grow.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct tw_call {
    /// The tag that is asked for, also where a wildcard's row serves it.
    pub tag: tw_tag,
    /// Who caused it.
    pub instigator: tw_object,
    /// Whom it is about.
    pub target: tw_object,
    /// The type of the payload.
    pub payload_type: tw_event_type,
    /// An event, which is borrowed and not published. A handler is not shown one of a Rust type.
    pub payload: *const c_void,
    /// Its size.
    pub payload_size: usize,
}

/// Does a row's work, outside any scope. `args` is the row's, and `state` the instance's: null if it has
/// none, and otherwise aligned to 8 and zero at first. `tw_callback_explain` gives a reason.
pub type tw_handler_fn = Option<
    unsafe extern "C" fn(
        kernel: *mut tw_kernel,
        user: *mut c_void,
        call: *const tw_call,
        args: *const c_char,
        state: *mut c_void,
    ) -> tw_status,
>;

/// Says whether a row's args are good, and if not may say why in `error`. It cannot use the kernel,
/// and runs on the thread that watches files too, at any time.
pub type tw_check_args_fn = Option<
    unsafe extern "C" fn(user: *mut c_void, args: *const c_char, error: *mut tw_error) -> bool,
>;

/// The declaration of a handler.
#[repr(C)]
pub struct tw_handler_config {
    /// Set by the defaults function.
    pub struct_size: usize,
    /// What rows call it: words of a-z, 0-9 and _, joined by dots.
    pub name: *const c_char,
    /// The plain bytes that an instance remembers, for as long as its row's lifecycle says, from 0 to
    /// `TW_MAX_HANDLER_STATE`. Saves keep them. Making an instance that has any allocates.
    pub state_size: usize,
    /// Must be set.
    pub run: tw_handler_fn,
    /// If null, any args are good.
    pub check_args: tw_check_args_fn,
    /// For the callbacks.
    pub user: *mut c_void,
    /// Frees `user` when the kernel is destroyed.
    pub destroy: tw_destroy_fn,
}

// SAFETY: it is `repr(C)`, and starts with its size.
unsafe impl Config for tw_handler_config {
    const DEFAULTS: Self = Self {
        struct_size: size_of::<Self>(),
        name: null(),
        state_size: 0,
        run: None,
        check_args: None,
        user: null_mut(),
        destroy: None,
    };
}

/// Fills in the defaults. `struct_size` is `sizeof *config`.
///
/// Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_handler_config_defaults(
    config: *mut tw_handler_config,
    struct_size: usize,
) -> tw_result {
    trust!(config);
    config.put_defaults(struct_size)
}

/// Adds a handler, for rows to name.
///
/// Threads: the tick thread, but not in a callback.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_handler_add(
    kernel: *mut tw_kernel,
    config: *const tw_handler_config,
) -> tw_result {
    trust!(kernel, config);
    let tw_handler_config {
        name,
        state_size,
        run,
        check_args,
        user,
        destroy,
        ..
    } = match config.config() {
        Ok(config) => config,
        Err(failure) => return kernel.run(|_| Err(failure)),
    };
    trust!(name);
    trust!(user with destroy);
    kernel.adopting(user, |host, user| {
        let (name, run, user) = (name.text()?, required(run, "run")?, Arc::new(user));
        let code = Code {
            run,
            check_args,
            state_words: state_size.div_ceil(8),
            user: user.clone(),
        };
        host.between_steps(|kernel| match state_size {
            0 => Ok(kernel.add_handler(name, move |args| code.with::<()>(args))?),
            1..=TW_MAX_HANDLER_STATE => {
                Ok(kernel.add_handler(name, move |args| code.with::<Vec<u64>>(args))?)
            }
            _ => {
                let detail = format_args!(
                    "`state_size` is {state_size}, but at most {TW_MAX_HANDLER_STATE}"
                );
                Err(Failure::new(TW_ERROR_ARGUMENT, detail))
            }
        })?;
        host.kept.borrow_mut().push(user);
        (host.layouts.borrow_mut().handlers).insert(name.into(), state_size as u64);
        Ok(())
    })
}

#[derive(Clone)]
struct Code {
    run: unsafe extern "C" fn(
        *mut tw_kernel,
        *mut c_void,
        *const tw_call,
        *const c_char,
        *mut c_void,
    ) -> tw_status,
    check_args: tw_check_args_fn,
    state_words: usize,
    user: Arc<Lent>,
}

impl Code {
    fn with<S>(&self, args: &Args<'_>) -> Result<RowHandler<S>, String> {
        let args = c_text(args.text());
        if let Some(check) = self.check_args {
            // SAFETY: the host's callback, with its own data.
            tw_error::ask(|error| unsafe { check(self.user.pointer(), args.as_ptr(), error) })?;
        }
        Ok(RowHandler {
            code: self.clone(),
            args,
            state: PhantomData,
        })
    }
}

trait State: Default + Serialize + DeserializeOwned + Send + 'static {
    fn room(&mut self, words: usize) -> *mut c_void;
}

impl State for () {
    fn room(&mut self, _: usize) -> *mut c_void {
        null_mut()
    }
}

impl State for Vec<u64> {
    fn room(&mut self, words: usize) -> *mut c_void {
        self.resize(words, 0);
        self.as_mut_ptr().cast()
    }
}

struct RowHandler<S> {
    code: Code,
    args: CString,
    state: PhantomData<fn(S)>,
}

impl<S: State> Handler<()> for RowHandler<S> {
    type State = S;

    fn run(&self, state: &mut S, cx: &mut Context<'_, ()>, call: &Call<'_>) -> Outcome {
        let Code {
            run,
            state_words,
            user,
            ..
        } = &self.code;
        let (call, state) = (
            tw_call::new(user.host().owner, call),
            state.room(*state_words),
        );
        // SAFETY: the host's callback, with its own data and a state of its size.
        let (status, reason) = user.call(cx, |kernel, user| unsafe {
            run(kernel, user, &call, self.args.as_ptr(), state)
        });
        let reason = || match reason.is_empty() {
            true => "its handler gave no reason".into(),
            false => std::borrow::Cow::from(reason),
        };
        match status {
            TW_STATUS_SUCCESS => Outcome::SUCCESS,
            TW_STATUS_PARTIAL => Outcome::partial(reason()),
            TW_STATUS_FAILED => Outcome::failed(reason()),
            TW_STATUS_SKIPPED => Outcome::skipped(reason()),
            TW_STATUS_BLOCKED => Outcome::blocked(reason()),
            other => Outcome::failed(format!("its handler returned {other}, which none may")),
        }
    }
}

impl tw_call {
    fn new(owner: Owner, call: &Call<'_>) -> Self {
        let raw =
            (call.payload).and_then(|event| event.declaration().raw_type().zip(event.raw_bytes()));
        Self {
            tag: tw_tag::new(owner, call.tag),
            instigator: call.instigator.into(),
            target: call.target.into(),
            payload_type: raw.map_or(tw_event_type::NULL, |(raw, _)| {
                tw_event_type::new(owner, raw)
            }),
            payload: raw.map_or(null(), |(_, bytes)| bytes.as_ptr().cast()),
            payload_size: raw.map_or(0, |(_, bytes)| bytes.len()),
        }
    }
}

/// The handle of a tag, whether or not a row serves it yet. It lasts through every reload.
///
/// Threads: the tick thread, in a callback or not.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_tag_get(
    kernel: *mut tw_kernel,
    name: *const c_char,
    tag: *mut tw_tag,
) -> tw_result {
    trust!(kernel, name, tag);
    kernel.anywhere(|host, access| {
        tag.out()?.put(tw_tag::new(
            host.owner,
            operate!(access, |it| it.tag(name.text()?))?,
        ))
    })
}

/// A tag's name.
///
/// Threads: the tick thread, in a callback or not.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_tag_name(
    kernel: *mut tw_kernel,
    tag: tw_tag,
    name: *mut *const c_char,
) -> tw_result {
    trust!(kernel, name);
    kernel.anywhere(|host, access| {
        name.out()?.put(operate!(access, |it| host
            .answer(it.handlers().tag_name(tag.of(host.owner)?))))
    })
}

/// Executes a tag now. `TW_OK` means that it was tried: `status` says how that went, and `reason` why,
/// unless it is null.
///
/// Between steps this has a recording store the whole state, which `tw_lane_push_trigger` does not.
///
/// Threads: the tick thread, in a callback or not.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_tag_execute(
    kernel: *mut tw_kernel,
    call: *const tw_call,
    status: *mut tw_status,
    reason: *mut *const c_char,
) -> tw_result {
    trust!(kernel, call, status, reason);
    kernel.run(|host| {
        let (
            status,
            &tw_call {
                tag,
                instigator,
                target,
                payload_type,
                payload,
                payload_size,
            },
        ) = (status.out()?, call.get()?);
        trust!(payload);
        let mut call = Call::new(tag.of(host.owner)?)
            .by(instigator.or_null())
            .at(target.or_null());
        let declaration;
        if payload_type.owner != 0 || !payload.is_null() {
            let event_type = payload_type.of(host.owner)?;
            declaration =
                (host.declarations.borrow().get(&event_type).cloned()).ok_or(TW_ERROR_FOREIGN)?;
            call.payload = AnyEvent::of_raw(
                &declaration,
                payload.payload(payload_size, event_type.size_bytes())?,
            );
        }
        let outcome = host.gate.enter(|access| match access {
            Access::Kernel(kernel) => Ok(host.logging(|| kernel.execute(&mut (), call))),
            Access::Callback(mut cx) => Ok(cx.execute(call)),
        })?;
        host.answer_if_wanted(reason, || outcome.reason());
        status.put(match outcome.status() {
            Status::Success => TW_STATUS_SUCCESS,
            Status::Partial => TW_STATUS_PARTIAL,
            Status::Skipped => TW_STATUS_SKIPPED,
            Status::Blocked => TW_STATUS_BLOCKED,
            Status::NotFound => TW_STATUS_NOT_FOUND,
            _ => TW_STATUS_FAILED,
        })
    })
}

/// Has each event whose name starts with the words of `prefix` execute the tag of its own name, if a row
/// serves that, with itself as the payload. `listener` may be null.
///
/// Threads: the tick thread, but not in a callback.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_tag_trigger_on(
    kernel: *mut tw_kernel,
    prefix: *const c_char,
    listener: *mut tw_listener,
) -> tw_result {
    trust!(kernel, prefix, listener);
    kernel.between_steps(|host, kernel| {
        let added = kernel.trigger_on_topics(Topics::prefix(prefix.text()?))?;
        listener.put_if_wanted(tw_listener::new(host.owner, added));
        Ok(())
    })
}
