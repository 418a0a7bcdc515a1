//! The C interface of [Tickwright](tickwright). Its reference is the header, `include/tickwright.h`,
//! which cbindgen makes from this source.
//!
//! Rust code needs this crate only to share a kernel with a C or C++ host; see [`with_kernel`].
//!
//! # Why it is sound
//!
//! The header asks three things of its caller, and all the unsafe code here rests on them:
//!
//! 1. A pointer is null, or valid for the use that its function describes.
//! 2. Each function is called on the threads that it names.
//! 3. A callback returns: it does not throw or `longjmp`.
//!
//! `boundary/` turns those into safe types, once. The other files are one subject each, and their
//! own unsafe blocks are calls of the host's callbacks, and uses of what it lends to them.
#![allow(unsafe_code)]
// Each exported item has the name that it has in the header.
#![allow(non_camel_case_types)]

#[cfg(panic = "abort")]
compile_error!("panics must unwind, so that they can be returned as errors");

mod boundary;
mod layouts;
mod log;
mod report;
mod zones;

// In the order of the header.
mod kernel;

mod events;
mod topics;

mod scopes;

mod lanes;

mod clocks;
mod timer_kinds;
mod timers;

mod objects;

mod handlers;
mod tables;

mod console;
mod variables;

mod sections;

mod saves;

mod journal;
mod stats;

pub use boundary::{tw_kernel, tw_result};

/// Lends the kernel behind a C host's pointer to Rust code, which can so add typed listeners,
/// workers, replication or the inspector. An error or a panic of `work` is returned as that of any
/// function of the header is, and so is a call from inside a callback.
///
/// ```
/// use tickwright::events::Ready;
/// use tickwright_capi::{tw_kernel, tw_result, with_kernel};
///
/// #[unsafe(no_mangle)]
/// unsafe extern "C" fn my_plugin_install(kernel: *mut tw_kernel) -> tw_result {
///     // SAFETY: the host calls this on the tick thread, and the kernel stays where it is.
///     unsafe {
///         with_kernel(kernel, |kernel| {
///             kernel.on(|_, _: &Ready| println!("ready"));
///             Ok(())
///         })
///     }
/// }
/// ```
///
/// # Safety
/// `kernel` is null or from `tw_kernel_create` of this very copy of the library, this is its tick
/// thread, and `work` neither moves the kernel out nor sends it to another thread.
pub unsafe fn with_kernel(
    kernel: *mut tw_kernel,
    work: impl FnOnce(&mut tickwright::Kernel<()>) -> Result<(), tickwright::Error>,
) -> tw_result {
    boundary::trust!(kernel);
    kernel.between_steps(|_, kernel| Ok(work(kernel)?))
}
