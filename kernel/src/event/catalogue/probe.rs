//! Lets the derive find out whether a type is `Clone` or `Copy`, without demanding either.
//!
//! A path such as `Probe::<T>::CLONE` means the inherent constant if its bound holds, and otherwise
//! the trait's.

use crate::base::object_id::ObjectId;
use std::marker::PhantomData;

/// Used by `#[derive(Event)]`.
pub struct Probe<T>(PhantomData<T>);

/// Can be made only for a `T` that is `Copy`, so unsafe code may rely on that.
pub struct IsCopy<T>(PhantomData<fn(T) -> T>);

impl<T: Clone> Probe<T> {
    /// Its `clone`.
    pub const CLONE: Option<fn(&T) -> T> = Some(T::clone);
}

impl<T: PartialEq> Probe<T> {
    /// Whether two differ.
    #[inline(always)]
    pub fn may_differ(one: &T, other: &T) -> bool {
        one != other
    }
}

impl<T: Copy> Probe<T> {
    /// The proof.
    pub const COPY: Option<IsCopy<T>> = Some(IsCopy(PhantomData));
}

/// The answers for a type that is neither.
pub trait Otherwise<T> {
    /// It is no `ObjectId`.
    const IS_OBJECT: bool = false;
    /// None.
    const CLONE: Option<fn(&T) -> T> = None;
    /// None.
    const COPY: Option<IsCopy<T>> = None;

    /// There is no telling.
    #[inline(always)]
    fn may_differ(_: &T, _: &T) -> bool {
        true
    }
}

impl<T> Otherwise<T> for Probe<T> {}

impl Probe<ObjectId> {
    /// It is an `ObjectId`.
    pub const IS_OBJECT: bool = true;
}
