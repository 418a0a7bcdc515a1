//! What every exported function goes through: its pointers, its handles, its turn at the kernel, and
//! its result.

mod result;

mod args;
mod gate;
mod handles;
mod host;
mod session;
mod shared_data;
mod user_data;

pub(crate) use args::{Arg, Config, check_payload_size, check_struct_size, required, trust};
pub(crate) use gate::{Access, Guest, operate, operate_in};
pub(crate) use handles::*;
pub use host::tw_kernel;
pub use result::tw_result;
pub(crate) use result::{Attempt, Failure, c_array, c_text, nanos, reporting, silently, tw_error};
pub(crate) use session::Session;
pub(crate) use shared_data::{SharedData, WeakData};
pub(crate) use user_data::{HostRef, Lent, UserData, tw_destroy_fn};
