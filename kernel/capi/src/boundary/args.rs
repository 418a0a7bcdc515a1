//! The pointers that C passes in.

use std::ffi::{CStr, c_char, c_void};
use std::path::Path;

use super::tw_result::*;
use super::{Attempt, Failure, silently, tw_result};

/// Wraps an exported function's pointers, or those in its config, in [`Arg`]s of the same names,
/// or takes over its user data.
macro_rules! trust {
    ($user:ident with $destroy:ident) => {
        // SAFETY: the header says that `destroy` will be called once with this pointer.
        let $user = unsafe { $crate::boundary::UserData::new($user, $destroy) };
    };
    ($($pointer:ident),*) => {$(
        // SAFETY: the header demands that each pointer is null or valid for its function's use.
        let $pointer = unsafe { $crate::boundary::Arg::new($pointer, stringify!($pointer)) };
    )*};
}
pub(crate) use trust;

/// A pointer that is null or valid.
#[derive(Clone, Copy)]
pub(crate) struct Arg<P> {
    pointer: P,
    name: &'static str,
}

/// Where a result goes.
pub(crate) struct Out<T>(*mut T);

impl<T> Out<T> {
    #[inline(always)]
    pub(crate) fn put(self, value: T) -> Attempt {
        // SAFETY: `Arg::out` found it not null. No reference to it is held across a callback.
        unsafe { self.0.write(value) };
        Ok(())
    }
}

/// A struct whose first field is its size.
///
/// # Safety
/// It is `repr(C)`, and that field is a `usize`.
pub(crate) unsafe trait Config: Sized {
    const DEFAULTS: Self;
}

impl<P> Arg<P> {
    /// # Safety
    /// While this lives, `pointer` is null or valid for the methods that are called on it.
    #[inline(always)]
    pub(crate) unsafe fn new(pointer: P, name: &'static str) -> Self {
        Self { pointer, name }
    }

    #[inline(always)]
    fn null(&self) -> Failure {
        Failure::null(self.name)
    }
}

impl Failure {
    #[cold]
    #[inline(never)]
    pub(crate) fn null(name: &str) -> Self {
        Self::new(TW_ERROR_NULL, format_args!("`{name}` is null"))
    }
}

/// A callback that must be there.
pub(crate) fn required<F>(callback: Option<F>, name: &str) -> Attempt<F> {
    callback.ok_or_else(|| Failure::null(name))
}

impl<T> Arg<*const T> {
    pub(crate) fn is_null(&self) -> bool {
        self.pointer.is_null()
    }

    #[inline(always)]
    pub(crate) fn optional(&self) -> Option<&T> {
        // SAFETY: it is null or valid.
        unsafe { self.pointer.as_ref() }
    }

    #[inline(always)]
    pub(crate) fn get(&self) -> Attempt<&T> {
        self.optional().ok_or_else(|| self.null())
    }
}

impl<T> Arg<*mut T> {
    pub(crate) fn is_null(&self) -> bool {
        self.pointer.is_null()
    }

    /// An opaque object, all of whose changing parts are cells.
    #[inline(always)]
    pub(crate) fn optional(&self) -> Option<&T> {
        // SAFETY: it is null or valid.
        unsafe { self.pointer.as_ref() }
    }

    #[inline(always)]
    pub(crate) fn get(&self) -> Attempt<&T> {
        self.optional().ok_or_else(|| self.null())
    }

    /// An opaque object that one thread uses at a time, in a function that calls nothing back.
    #[inline(always)]
    pub(crate) fn get_mut(&mut self) -> Attempt<&mut T> {
        // SAFETY: it is null or valid, and nobody else is using it.
        unsafe { self.pointer.as_mut() }.ok_or_else(|| self.null())
    }

    /// Ask for this before doing anything, so that a call which cannot answer has no effect.
    #[inline(always)]
    pub(crate) fn out(self) -> Attempt<Out<T>> {
        (!self.pointer.is_null())
            .then_some(Out(self.pointer))
            .ok_or_else(|| self.null())
    }

    #[inline(always)]
    pub(crate) fn put_if_wanted(self, value: T) {
        if !self.pointer.is_null() {
            drop(Out(self.pointer).put(value));
        }
    }

    /// For a struct that the caller has room for `struct_size` bytes of.
    pub(crate) fn sized_out(self, struct_size: usize) -> Attempt<Out<T>> {
        check_struct_size::<T>(struct_size)?;
        self.out()
    }

    /// Fills as much of an array as there are values and room for.
    pub(crate) fn put_all(self, values: impl Iterator<Item = T>, capacity: usize) -> Attempt {
        for (index, value) in values.take(capacity).enumerate() {
            let Out(first) = self.out()?;
            Out(first.wrapping_add(index)).put(value)?;
        }
        Ok(())
    }

    /// Frees an opaque object.
    pub(crate) fn destroy(self) -> Attempt {
        if !self.pointer.is_null() {
            // SAFETY: it came from `Box::into_raw`, and the caller gives it up.
            drop(unsafe { Box::from_raw(self.pointer) });
        }
        Ok(())
    }
}

impl Arg<*const c_void> {
    #[inline(always)]
    pub(crate) fn bytes_unless_null(&self, size: usize) -> Option<&[u8]> {
        let is_possible = !self.pointer.is_null() && size <= isize::MAX as usize;
        // SAFETY: it is valid for the size that came with it.
        is_possible.then(|| unsafe { std::slice::from_raw_parts(self.pointer.cast(), size) })
    }

    /// No bytes need no pointer.
    #[inline(always)]
    pub(crate) fn bytes(&self, size: usize) -> Attempt<&[u8]> {
        match self.bytes_unless_null(size) {
            Some(bytes) => Ok(bytes),
            None if size == 0 => Ok(&[]),
            None if self.is_null() => Err(self.null()),
            None => Err(TW_ERROR_TOO_LARGE.into()),
        }
    }

    /// Bytes that must be of their type's size. Any others are not looked at.
    #[inline(always)]
    pub(crate) fn payload(&self, size: usize, due_size: usize) -> Attempt<&[u8]> {
        check_payload_size(size, due_size)?;
        self.bytes(size)
    }
}

#[inline(always)]
pub(crate) fn check_payload_size(size: usize, due_size: usize) -> Attempt {
    match size == due_size {
        true => Ok(()),
        false => Err(wrong_size(size, due_size)),
    }
}

#[cold]
#[inline(never)]
fn wrong_size(size: usize, due_size: usize) -> Failure {
    let detail = format_args!("the payload has {size} bytes, and its type {due_size}");
    Failure::new(TW_ERROR_PAYLOAD_SIZE, detail)
}

impl Arg<*const c_char> {
    fn c_str(&self) -> Attempt<&CStr> {
        self.get()?;
        // SAFETY: it is text that ends in a zero.
        Ok(unsafe { CStr::from_ptr(self.pointer) })
    }

    pub(crate) fn text(&self) -> Attempt<&str> {
        (self.c_str()?.to_str()).map_err(|_| {
            Failure::new(
                TW_ERROR_ARGUMENT,
                format_args!("`{}` is not UTF-8", self.name),
            )
        })
    }

    pub(crate) fn text_or_empty(&self) -> Attempt<&str> {
        self.optional().map_or(Ok(""), |_| self.text())
    }

    /// For a message, which is better garbled than lost.
    pub(crate) fn lossy_text(&self) -> Attempt<String> {
        Ok(self.c_str()?.to_string_lossy().into())
    }

    #[cfg(unix)]
    pub(crate) fn path(&self) -> Attempt<&Path> {
        use std::os::unix::ffi::OsStrExt;
        Ok(std::ffi::OsStr::from_bytes(self.c_str()?.to_bytes()).as_ref())
    }

    #[cfg(not(unix))]
    pub(crate) fn path(&self) -> Attempt<&Path> {
        self.text().map(Path::new)
    }
}

/// A struct that grows must go on taking each size that it has had, with defaults for the rest.
pub(crate) fn check_struct_size<C>(struct_size: usize) -> Attempt {
    if struct_size == size_of::<C>() {
        return Ok(());
    }
    let detail = format_args!(
        "`struct_size` is {struct_size}, not {}: start from the defaults function, with a header no newer than the library",
        size_of::<C>()
    );
    Err(Failure::new(TW_ERROR_STRUCT_SIZE, detail))
}

impl<C: Config> Arg<*const C> {
    pub(crate) fn config(&self) -> Attempt<C> {
        if self.pointer.is_null() {
            return Err(self.null());
        }
        // SAFETY: every version starts with its size, and the rest is read only if that is ours.
        unsafe {
            check_struct_size::<C>(self.pointer.cast::<usize>().read())?;
            Ok(self.pointer.read())
        }
    }

    pub(crate) fn config_or_defaults(&self) -> Attempt<C> {
        match self.pointer.is_null() {
            true => Ok(C::DEFAULTS),
            false => self.config(),
        }
    }
}

impl<C: Config> Arg<*mut C> {
    pub(crate) fn put_defaults(self, struct_size: usize) -> tw_result {
        silently(|| self.sized_out(struct_size)?.put(C::DEFAULTS))
    }
}
