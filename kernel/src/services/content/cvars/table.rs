//! A kernel's variables, and the one way in which they change.

use std::any::TypeId;
use std::collections::BTreeMap;
use std::marker::PhantomData;
use std::ops::Bound;
use std::sync::Arc;

use super::{Cvar, CvarConfig, CvarInfo, CvarType, CvarValue};
use crate::base::codec::bytes::{Cursor, StateError};
use crate::base::error::Error;
use crate::base::names;
use crate::event::catalogue::Member;
use crate::services::content::events::{CvarChanged, VariableRegistered};
use crate::tick::core::Core;

const MAX_CVARS: usize = 1 << 16;
const MAX_TEXT_BYTES: usize = 4096;

#[derive(Clone, Default)]
pub(crate) struct Cvars {
    variables: BTreeMap<Box<str>, CvarInfo>,
}

/// Values by their variables' names, in order.
pub(crate) type CvarsCopy = Vec<(Member, CvarValue)>;

/// Values that have been read and checked, and the names of those that this kernel has no place for.
type LoadedCvars = (CvarsCopy, Vec<String>);

impl Cvars {
    pub(crate) fn is_empty(&self) -> bool {
        self.variables.is_empty()
    }

    #[cfg(feature = "watch")]
    pub(crate) fn len(&self) -> usize {
        self.variables.len()
    }

    #[cfg(feature = "tables")]
    pub(crate) fn get(&self, name: &str) -> Option<&CvarInfo> {
        self.variables.get(name)
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &CvarInfo> {
        self.variables.values()
    }

    pub(crate) fn find<T: CvarType>(&self, name: &str) -> Result<Cvar<T>, Error> {
        let is_typed = |info: &&CvarInfo| info.type_id == TypeId::of::<T>();
        (self
            .variables
            .get(name)
            .filter(is_typed)
            .map(CvarInfo::handle))
        .ok_or_else(|| {
            let known = self.iter().filter(is_typed).map(CvarInfo::name);
            names::unknown("console variable of that type", name, known)
        })
    }

    pub(crate) fn read(&self, cursor: &mut Cursor<'_>) -> Result<LoadedCvars, StateError> {
        let (mut values, mut lost) = (Vec::new(), Vec::new());
        for (name, value) in cursor.take::<Vec<(String, CvarValue)>>()? {
            match (self.variables.get(&*name)).map(|info| (&info.name, info.check(&value))) {
                Some((name, Ok(value))) => values.push((name.clone(), value)),
                _ => lost.push(name),
            }
        }
        values.sort_by(|a, b| a.0.as_str().cmp(b.0.as_str()));
        Ok((values, lost))
    }

    pub(crate) fn copy_to(&self, copy: &mut CvarsCopy) {
        copy.clear();
        copy.extend((self.iter()).map(|info| (info.name.clone(), info.value.clone())));
    }

    /// For a copy of this kernel's own.
    pub(crate) fn has_values(&self, copy: &CvarsCopy) -> bool {
        self.variables.len() == copy.len()
            && (self.iter().zip(copy)).all(|(info, (_, value))| is_identical(&info.value, value))
    }

    /// A variable with no value here gets its default.
    pub(crate) fn install(&mut self, values: &CvarsCopy) {
        for (name, info) in &mut self.variables {
            let place = values.binary_search_by_key(&&**name, |(name, _)| name.as_str());
            let value = place.map_or(&info.default, |place| &values[place].1);
            if !is_identical(&info.value, value) {
                info.cell.store(value);
                info.value = value.clone();
            }
        }
    }

    fn check_new(&self, info: &CvarInfo) -> Result<(), Error> {
        names::check(info.name())?;
        Error::check_room("console variables", self.variables.len(), MAX_CVARS)?;
        if let Some(rival) = self.rival_of(info.name()) {
            return Err(Error::NameTaken {
                first: format!("the variable {rival}"),
                second: "another variable".to_owned(),
                name: info.name().to_owned(),
            });
        }
        Ok(())
    }

    fn store(&mut self, name: &str, value: CvarValue) {
        if let Some(info) = self.variables.get_mut(name) {
            info.cell.store(&value);
            info.value = value;
        }
    }

    /// The variable that a person means by `name`, whatever its case.
    pub(super) fn typed_as(&self, name: &str) -> Result<&CvarInfo, Error> {
        (self.variables.get(&*name.trim().to_ascii_lowercase())).ok_or_else(|| {
            names::unknown("console variable", name, self.iter().map(CvarInfo::name))
        })
    }

    /// A variable that could not share a file with `name`: it has that name, or one name is a prefix of the
    /// other.
    fn rival_of(&self, name: &str) -> Option<&str> {
        let mut above = name.match_indices('.').map(|(dot, _)| &name[..dot]);
        let from_here = self
            .variables
            .range::<str, _>((Bound::Included(name), Bound::Unbounded));
        // A dot sorts before every letter of a name, so any that lies below comes first.
        let next = from_here.map(|(next, _)| &**next).next();
        (next.filter(|next| names::is_within(next, name)))
            .or_else(|| above.find_map(|table| self.variables.get(table).map(CvarInfo::name)))
    }
}

/// Unlike `==`, it tells the two signs of zero apart.
fn is_identical(one: &CvarValue, other: &CvarValue) -> bool {
    match (one, other) {
        (CvarValue::Float(one), CvarValue::Float(other)) => one.to_bits() == other.to_bits(),
        _ => one == other,
    }
}

impl CvarInfo {
    fn handle<T>(&self) -> Cvar<T> {
        let (name, cell, of) = (self.name.clone(), self.cell.clone(), PhantomData);
        Cvar { name, cell, of }
    }

    pub(super) fn refusal(&self, value: &dyn ToString, cause: impl ToString) -> Error {
        Error::BadValue {
            name: self.name.to_string(),
            value: names::quotable(&value.to_string()),
            cause: cause.to_string(),
        }
    }

    pub(super) fn wrong_sort(&self, value: &dyn ToString) -> Error {
        self.refusal(value, format_args!("it must be {}", self.default.sort()))
    }

    pub(super) fn parse(&self, text: &str) -> Result<CvarValue, Error> {
        (self.default.parse_alike(text)).ok_or_else(|| self.wrong_sort(&format_args!("{text:?}")))
    }

    pub(crate) fn check(&self, given: &CvarValue) -> Result<CvarValue, Error> {
        let value = (self.default.convert_alike(given)).ok_or_else(|| self.wrong_sort(given))?;
        if matches!(&value, CvarValue::Text(text) if text.len() > MAX_TEXT_BYTES) {
            return Err(self.refusal(given, format_args!("it is over {MAX_TEXT_BYTES} bytes")));
        }
        let mut ranges = self
            .range
            .iter()
            .chain(&self.bounds)
            .map(|range| (range.start(), range.end()));
        match ranges.find(|(min, max)| !value.is_between(min, max)) {
            Some((min, max)) => {
                Err(self.refusal(given, format_args!("it must be from {min} to {max}")))
            }
            None => Ok(value),
        }
    }
}

impl<W> Core<W> {
    pub(crate) fn add_cvar<T: CvarType>(
        &mut self,
        config: CvarConfig<T>,
    ) -> Result<Cvar<T>, Error> {
        let to_range = |(min, max): (T, T)| min.into_value()..=max.into_value();
        let default = config.default.into_value();
        let info = CvarInfo {
            name: config.name.as_str().into(),
            value: default.clone(),
            default,
            range: config.range.map(to_range),
            bounds: T::BOUNDS.map(to_range),
            description: config.description,
            type_id: TypeId::of::<T>(),
            cell: Arc::default(),
        };
        let handle = info.handle();
        self.admit_cvar(info).map(|()| handle)
    }

    /// Apart, so that it is not compiled for each type of variable.
    #[inline(never)]
    fn admit_cvar(&mut self, info: CvarInfo) -> Result<(), Error> {
        self.services.cvars.check_new(&info)?;
        info.cell.store(&info.check(&info.default)?);
        let name = info.name.clone();
        self.services
            .cvars
            .variables
            .insert(name.as_str().into(), info);
        self.announce(VariableRegistered { name });
        Ok(())
    }

    pub(crate) fn set_cvar<T: CvarType>(&mut self, cvar: &Cvar<T>, value: T) -> Result<(), Error> {
        match self.services.cvars.variables.get(cvar.name()) {
            Some(info) if Arc::ptr_eq(&info.cell, &cvar.cell) => {
                self.change_cvar(cvar.name(), &value.into_value())
            }
            _ => Err(Error::Foreign {
                what: "console variable",
            }),
        }
    }

    pub(crate) fn set_cvar_text(&mut self, name: &str, text: &str) -> Result<(), Error> {
        let info = self.services.cvars.typed_as(name)?;
        let (name, value) = (info.name.clone(), info.parse(text)?);
        self.change_cvar(name.as_str(), &value)
    }

    /// The event goes first, so that no value changes untold.
    pub(crate) fn change_cvar(&mut self, name: &str, value: &CvarValue) -> Result<(), Error> {
        let info = &self.services.cvars.variables[name];
        let (old, new) = (info.value.clone(), info.check(value)?);
        if old == new {
            return Ok(());
        }
        let change = CvarChanged {
            name: info.name.clone(),
            old,
            new: new.clone(),
        };
        if let Err(refused) = self.publish(change) {
            let cause = format!("its event was refused: {}", refused.reason);
            return Err(self.services.cvars.variables[name].refusal(value, cause));
        }
        self.services.cvars.store(name, new);
        Ok(())
    }
}
