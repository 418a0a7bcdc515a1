//! Console variables: named, typed settings that any thread reads without a lock.

#[cfg(feature = "toml")]
pub(crate) mod file;
mod table;
mod value;

use std::any::TypeId;
use std::fmt;
use std::marker::PhantomData;
use std::ops::RangeInclusive;
use std::sync::Arc;

#[cfg(feature = "toml")]
pub use file::RefusedSetting;
pub(crate) use table::{Cvars, CvarsCopy};
pub use value::{CvarType, CvarValue};

use crate::event::catalogue::Member;
use value::Cell;

/// The handle of a console variable. Clone it for any thread that reads the variable.
///
/// ```
/// use tickwright::events::CvarChanged;
/// use tickwright::{CvarConfig, Kernel};
///
/// let mut kernel = Kernel::<String>::builder().build()?;
/// let config = CvarConfig::new("physics.gravity", 60.0_f32).range(0.0..=500.0);
/// let gravity = kernel.add_cvar(config.description("In blocks a second squared."))?;
/// kernel.on_member(&gravity, |cx, change: &CvarChanged| *cx.world = change.new.to_string());
///
/// kernel.set_cvar_text("physics.gravity", "9.8")?;
/// let refusal = kernel.set_cvar(&gravity, -1.0).unwrap_err();
/// assert_eq!(refusal.to_string(), "physics.gravity cannot be -1.0: it must be from 0.0 to 500.0");
/// assert_eq!(std::thread::spawn(move || gravity.get()).join().unwrap(), 9.8);
///
/// let mut heard = String::new();
/// kernel.step(&mut heard, kernel.period());
/// assert_eq!(heard, "9.8");
/// # Ok::<(), tickwright::Error>(())
/// ```
pub struct Cvar<T> {
    name: Member,
    cell: Arc<Cell>,
    of: PhantomData<fn(T) -> T>,
}

impl<T: CvarType> Cvar<T> {
    /// The value now. For a number or a `bool` this is one atomic load; for text it is lock-free.
    ///
    /// It stays the same throughout a lockstep job. Any other reader may see it change at any time.
    #[inline]
    pub fn get(&self) -> T::Read {
        T::read(&self.cell)
    }

    /// Its name.
    pub fn name(&self) -> &str {
        self.name.as_str()
    }
}

impl<T> Clone for Cvar<T> {
    fn clone(&self) -> Self {
        let (name, cell, of) = (self.name.clone(), self.cell.clone(), PhantomData);
        Self { name, cell, of }
    }
}

/// Its member of the family [`CvarChanged`](crate::events::CvarChanged).
impl<T> From<&Cvar<T>> for Member {
    fn from(cvar: &Cvar<T>) -> Self {
        cvar.name.clone()
    }
}

impl<T> fmt::Debug for Cvar<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Cvar").field(&self.name).finish()
    }
}

/// The declaration of a console variable; see [`Kernel::add_cvar`](crate::Kernel::add_cvar).
#[derive(Clone, Debug)]
#[must_use]
pub struct CvarConfig<T> {
    name: String,
    default: T,
    range: Option<(T, T)>,
    description: String,
}

impl<T: CvarType> CvarConfig<T> {
    /// A variable whose name is words of `a-z`, `0-9` and `_`, joined by dots.
    pub fn new(name: impl Into<String>, default: T) -> Self {
        Self {
            name: name.into(),
            default,
            range: None,
            description: String::new(),
        }
    }

    /// What it is for, and its unit.
    pub fn description(mut self, description: impl Into<String>) -> Self {
        self.description = description.into();
        self
    }

    /// The values that a number may take. By default those are all the finite ones of its type.
    pub fn range(mut self, range: RangeInclusive<T>) -> Self
    where
        T: std::ops::Sub,
    {
        self.range = Some(range.into_inner());
        self
    }
}

/// A console variable of any type, as a console or an inspector lists it.
#[derive(Clone)]
pub struct CvarInfo {
    name: Member,
    value: CvarValue,
    default: CvarValue,
    range: Option<RangeInclusive<CvarValue>>,
    /// Those of its type, which also keep out what is not finite.
    bounds: Option<RangeInclusive<CvarValue>>,
    description: String,
    type_id: TypeId,
    cell: Arc<Cell>,
}

impl CvarInfo {
    /// Its name.
    pub fn name(&self) -> &str {
        self.name.as_str()
    }

    /// Its value now.
    pub fn value(&self) -> &CvarValue {
        &self.value
    }

    /// The value that it started with.
    pub fn default(&self) -> &CvarValue {
        &self.default
    }

    /// The range that it was declared with.
    pub fn range(&self) -> Option<&RangeInclusive<CvarValue>> {
        self.range.as_ref()
    }

    /// What it is for.
    pub fn description(&self) -> &str {
        &self.description
    }
}

impl fmt::Debug for CvarInfo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "CvarInfo({} = {})", self.name, self.value)
    }
}
