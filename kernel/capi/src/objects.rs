//! Objects and the dirty list.

use tickwright::DirtyMask;

use crate::boundary::*;

/// A living object, and all that was marked on it in one pass.
#[repr(C)]
pub struct tw_change {
    /// The object.
    pub object: tw_object,
    /// The union of its marks.
    pub mask: u32,
}

/// Makes an object. The kernel keeps only whether it lives and what is marked on it.
///
/// Threads: the tick thread, in a callback or not.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_object_create(
    kernel: *mut tw_kernel,
    object: *mut tw_object,
) -> tw_result {
    trust!(kernel, object);
    kernel.anywhere(|_, access| {
        object
            .out()?
            .put(operate!(access, |it| it.create_object())?.into())
    })
}

/// Ends an object, and forgets its unreported marks.
///
/// Threads: the tick thread, in a callback or not.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_object_destroy(kernel: *mut tw_kernel, object: tw_object) -> tw_result {
    trust!(kernel);
    kernel.anywhere(|_, access| {
        found(match access {
            Access::Kernel(kernel) => kernel.destroy_object(&(), object.id()?),
            Access::Callback(mut cx) => cx.destroy_object(object.id()?),
        })
    })
}

/// `TW_OK` if the object lives.
///
/// Threads: the tick thread, in a callback or not.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_object_check(kernel: *mut tw_kernel, object: tw_object) -> tw_result {
    trust!(kernel);
    kernel.anywhere(|_, access| found(operate!(access, |it| it.is_alive(object.id()?))))
}

/// Says which parts of an object have changed, as bits whose meaning is the host's. Wait-free.
///
/// Threads: the tick thread, in a callback or not.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_object_mark(
    kernel: *mut tw_kernel,
    object: tw_object,
    mask: u32,
) -> tw_result {
    trust!(kernel);
    kernel.anywhere(|_, access| {
        let object = object.id()?;
        operate!(access, |it| found(it.is_alive(object))
            .map(|()| it.mark_dirty(object, DirtyMask(mask))))
    })
}

/// Like `tw_object_mark`, but lock-free and dearer. The step that reports the mark also sees all that
/// this thread wrote before it.
///
/// Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_object_mark_atomic(
    kernel: *mut tw_kernel,
    object: tw_object,
    mask: u32,
) -> tw_result {
    trust!(kernel);
    silently(|| {
        found(
            kernel
                .get()?
                .marker
                .mark_dirty(object.id()?, DirtyMask(mask)),
        )
    })
}

/// The objects that the last step found marked, each once, in no particular order. The array lasts
/// until this is next called.
///
/// Threads: the tick thread, but not in a callback.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_object_changes(
    kernel: *mut tw_kernel,
    changes: *mut *const tw_change,
    count: *mut usize,
) -> tw_result {
    trust!(kernel, changes, count);
    kernel.between_steps(|host, kernel| {
        let (changes, count, mut copies) =
            (changes.out()?, count.out()?, host.changes.borrow_mut());
        copies.clear();
        copies.extend(kernel.changes().iter().map(|change| tw_change {
            object: change.object.into(),
            mask: change.mask.0,
        }));
        count.put(copies.len())?;
        changes.put(copies.as_ptr())
    })
}
