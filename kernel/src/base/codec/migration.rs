//! Bringing what was stored in an older shape up to date.

use std::borrow::Cow;
use std::sync::Arc;

use super::bytes::StateError;
use super::repeated_keys::KeyCheck;
use super::{Layout, Shape};
use crate::base::names::quotable;

type Convert = Arc<dyn Fn(&[u8]) -> Result<Vec<u8>, StateError> + Send + Sync>;

pub(crate) struct Migration {
    pub(crate) name: String,
    pub(crate) from: Shape,
    pub(crate) to: Shape,
    pub(crate) convert: Convert,
}

#[derive(Default)]
pub(crate) struct Migrations(pub(crate) Vec<Migration>);

/// The way of stored bytes to the type that is to read them.
#[derive(Clone, Default)]
pub(crate) struct Upgrade {
    steps: Vec<Convert>,
    key_check: Option<Arc<KeyCheck>>,
}

impl Migrations {
    pub(crate) fn plan(
        &self,
        name: &str,
        stored: &str,
        wanted: &Shape,
    ) -> Result<Upgrade, StateError> {
        let (mut shape, mut steps) = (stored.to_owned(), Vec::new());
        loop {
            let next = self
                .next(name, &shape)
                .filter(|_| steps.len() < self.0.len());
            // One that starts from these very words goes before an alias.
            if wanted.fits(&shape)
                && next.is_none_or(|step| {
                    step.from.to_string() != shape || wanted.to_string() == shape
                })
            {
                return Ok(Upgrade {
                    steps,
                    key_check: None,
                });
            }
            let Some(step) = next else {
                let wanted = &*wanted.to_string();
                let same = stored
                    .chars()
                    .zip(wanted.chars())
                    .take_while(|(a, b)| a == b)
                    .count();
                let [stored, wanted] = [stored, wanted].map(|shape| {
                    quotable(&String::from_iter(
                        shape.chars().skip(same.saturating_sub(100)),
                    ))
                });
                return Err(StateError(format!(
                    "its layout was {stored} and is now {wanted}, and no migration leads there: give `add_migration` one of that name"
                )));
            };
            steps.push(step.convert.clone());
            shape = step.to.to_string();
        }
    }

    fn next(&self, name: &str, stored: &str) -> Option<&Migration> {
        let fitting = (self.0.iter()).filter(|step| step.name == name && step.from.fits(stored));
        fitting.min_by_key(|step| step.from.to_string() != stored)
    }

    /// The name and the new shape of each.
    pub(crate) fn list(&self) -> Vec<(String, String)> {
        Vec::from_iter(
            self.0
                .iter()
                .map(|step| (step.name.clone(), step.to.to_string())),
        )
    }

    /// Refuses one that could never run. Nothing but its shape says how old a stored value is.
    pub(crate) fn admit(&self, name: &str, from: &Shape, to: &Shape) -> Result<(), &'static str> {
        let from = from.to_string();
        let starting_from = |words: &str| {
            (self.0.iter()).find(|step| step.name == name && step.from.to_string() == words)
        };
        let later = std::iter::successors(Some(to.to_string()), |words| {
            Some(starting_from(words)?.to.to_string())
        });
        if later.take(self.0.len() + 1).any(|words| words == from) {
            Err(
                "it leads back to the shape that it starts from, so no value could be told to be old: rename a \
                 field, or wrap the value in a struct with a named field",
            )
        } else if starting_from(&from).is_some() {
            Err("an earlier one starts from the same shape")
        } else {
            Ok(())
        }
    }
}

impl Upgrade {
    /// Has it refuse bytes of which that type would lose entries.
    pub(crate) fn check_keys_for(&mut self, layout: &Layout) {
        self.key_check = layout.key_check();
    }

    #[inline]
    pub(crate) fn apply<'a>(&self, bytes: &'a [u8]) -> Result<Cow<'a, [u8]>, StateError> {
        let bytes = (self.steps.iter()).try_fold(Cow::from(bytes), |bytes, convert| {
            convert(&bytes).map(Cow::from)
        })?;
        (self.key_check.iter()).try_for_each(|keys| keys.check(&bytes))?;
        Ok(bytes)
    }
}
