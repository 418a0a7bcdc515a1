//! Lets `#[derive(Sections)]` tell tracked columns and plain data from other fields, whatever their types are called.
//!
//! A method call means the inherent method if its bounds hold, and otherwise the trait's.

use std::marker::PhantomData;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::tracking::TrackedConfig;
use crate::base::codec::bytes::StateError;
use crate::base::error::Error;
use crate::kernel::Kernel;
use crate::services::persist::native::Copier;
use crate::tick::tracked::{Marks, MarksFn, Tracked};

/// For a field of type `F`.
pub struct SectionProbe<F>(pub PhantomData<F>);

/// A field of a `W`.
pub struct WorldField<W, F> {
    /// The section's.
    pub name: &'static str,
    /// Gives it.
    pub get: fn(&W) -> &F,
    /// Gives it to be changed.
    pub get_mut: fn(&mut W) -> &mut F,
    /// Makes it for a save that lacks it.
    pub default: Option<fn() -> F>,
    /// Copies it, if it is plain data.
    pub copier: Option<Copier<F>>,
}

impl<F: Copy + Serialize + Send + 'static> SectionProbe<F> {
    /// For a `Copy` type.
    pub fn copier(&self) -> Option<Copier<F>> {
        Some(Copier::new(size_of_val))
    }
}

impl<T: Copy + Serialize + Send + 'static> SectionProbe<Vec<T>> {
    /// For a list of one.
    pub fn list_copier(&self) -> Option<Copier<Vec<T>>> {
        Some(Copier::new(|list: &Vec<T>| size_of_val(&list[..])))
    }
}

impl<T: Marks> SectionProbe<Tracked<T>> {
    /// How its values are compared.
    pub fn marks(&self) -> Option<MarksFn<T>> {
        Some(T::marks_since)
    }
}

impl<T> SectionProbe<Tracked<T>> {
    /// For a field that is to be skipped.
    ///
    /// # Errors
    /// Always.
    pub fn skip(&self, name: &str) -> Result<(), Error> {
        let cause = "it is a `Tracked`, whose writes would go unseen: take `#[section(skip)]` off";
        Err(Error::cannot_store(
            StateError::from(cause).of("field", name),
        ))
    }

    /// Adds it as a column.
    ///
    /// # Errors
    /// As for [`Kernel::add_tracked`].
    pub fn add<W: 'static>(
        &self,
        kernel: &mut Kernel<W>,
        field: WorldField<W, Tracked<T>>,
        marks: Option<MarksFn<T>>,
    ) -> Result<(), Error>
    where
        T: Clone + Serialize + DeserializeOwned + Send + 'static,
    {
        let mut config = TrackedConfig::new(field.name);
        config.marks = marks;
        config.is_optional = field.default.is_some();
        kernel.add_tracked(config, field.get, field.get_mut)
    }
}

/// The answers for any other field.
pub trait PlainSection<F> {
    /// None.
    fn marks<M>(&self) -> Option<M> {
        None
    }

    /// None.
    fn copier(&self) -> Option<Copier<F>> {
        None
    }

    /// None.
    fn list_copier(&self) -> Option<Copier<F>> {
        None
    }

    /// Does nothing.
    ///
    /// # Errors
    /// Never.
    fn skip(&self, _name: &str) -> Result<(), Error> {
        Ok(())
    }

    /// Adds it as a plain section.
    ///
    /// # Errors
    /// As for [`Kernel::add_section`].
    fn add<W: 'static>(
        &self,
        kernel: &mut Kernel<W>,
        field: WorldField<W, F>,
        _: Option<()>,
    ) -> Result<(), Error>
    where
        F: Serialize + DeserializeOwned + 'static,
    {
        kernel.add_field(
            field.name,
            Box::new(field.get),
            std::sync::Arc::new(field.get_mut),
            field.default,
            field.copier,
        )
    }
}

impl<F> PlainSection<F> for SectionProbe<F> {}
