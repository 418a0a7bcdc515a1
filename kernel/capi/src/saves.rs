//! Saves, snapshots and the state's hash.

use std::ffi::{c_char, c_void};
use std::rc::Rc;

use tickwright::{Save, Snapshot};

use crate::boundary::*;

/// Saves the clocks, the persistent timers, the objects, the random streams, the variables, the
/// handlers' instances, the undelivered events and the sections. The old file stays whole until the new
/// one is.
///
/// With `wait` it blocks on the disk. Without, a thread writes the file, and "state.save_finished" tells
/// how that went.
///
/// Threads: the tick thread, but not in a callback.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_save_write(
    kernel: *mut tw_kernel,
    path: *const c_char,
    wait: bool,
) -> tw_result {
    trust!(kernel, path);
    kernel.between_steps(|_, kernel| {
        let pending = kernel.save_to(&(), path.path()?)?;
        Ok(if wait { pending.wait() } else { Ok(()) }?)
    })
}

/// Reads and checks a whole save, and only then puts it in the place of the present state.
///
/// Listeners, kinds, handlers and sections are code, which the host sets up as the saving run did.
/// "scope.needed" asks it to open each saved scope that is not open, and "state.restored" follows.
///
/// Threads: the tick thread, but not in a callback.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_save_load(kernel: *mut tw_kernel, path: *const c_char) -> tw_result {
    trust!(kernel, path);
    kernel.between_steps(|_, kernel| Ok(kernel.load(&mut (), &Save::read(path.path()?)?)?))
}

/// What `tw_save_write` would write, for a host with its own storage. The bytes last until this is next
/// called.
///
/// Threads: the tick thread, but not in a callback.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_save_to_bytes(
    kernel: *mut tw_kernel,
    data: *mut *const c_void,
    size: *mut usize,
) -> tw_result {
    trust!(kernel, data, size);
    kernel.between_steps(|host, kernel| {
        let (data, size) = (data.out()?, size.out()?);
        host.save.replace(kernel.save(&())?.to_bytes());
        size.put(host.save.borrow().len())?;
        data.put(host.save.borrow().as_ptr().cast())
    })
}

/// Like `tw_save_load`, from a save's bytes.
///
/// Threads: the tick thread, but not in a callback.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_save_load_bytes(
    kernel: *mut tw_kernel,
    data: *const c_void,
    size: usize,
) -> tw_result {
    trust!(kernel, data);
    kernel
        .between_steps(|_, kernel| Ok(kernel.load(&mut (), &Save::from_bytes(data.bytes(size)?)?)?))
}

/// All of a kernel's state, in memory, to roll back to any number of times. One thread uses it at a time.
// Shared, so that a callback may destroy it while it is being restored.
pub struct tw_snapshot(Rc<Snapshot>);

/// Takes a snapshot. Unlike a save, it has every timer and the tables.
///
/// Threads: the tick thread, but not in a callback.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_snapshot_take(
    kernel: *mut tw_kernel,
    snapshot: *mut *mut tw_snapshot,
) -> tw_result {
    trust!(kernel, snapshot);
    kernel.between_steps(|_, kernel| {
        snapshot.out()?.put(Box::into_raw(Box::new(tw_snapshot(
            kernel.snapshot(&())?.into(),
        ))))
    })
}

/// Rolls back to a snapshot. Scopes that it lacks are ended, and later timers vanish without `on_end`.
///
/// Threads: the tick thread, but not in a callback.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_snapshot_restore(
    kernel: *mut tw_kernel,
    snapshot: *const tw_snapshot,
) -> tw_result {
    trust!(kernel, snapshot);
    kernel.between_steps(|_, kernel| Ok(kernel.restore(&mut (), &snapshot.get()?.0.clone())?))
}

/// Frees a snapshot. A null one is no error.
///
/// Threads: any, one at a time.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_snapshot_destroy(snapshot: *mut tw_snapshot) -> tw_result {
    trust!(snapshot);
    silently(|| snapshot.destroy())
}

/// A hash of the state, which the same inputs make the same in every run. It takes time in proportion
/// to the state.
///
/// Threads: the tick thread, but not in a callback.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_state_hash(kernel: *mut tw_kernel, hash: *mut u64) -> tw_result {
    trust!(kernel, hash);
    kernel.between_steps(|_, kernel| hash.out()?.put(kernel.state_hash(&())?.value()))
}
