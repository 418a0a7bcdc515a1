//! Bringing what was stored in an older shape up to date.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::bytes::{Damage, put};
use super::coder::read_whole;
use super::shape::{HIDDEN, RECURSIVE, UNREADABLE, shape_of};
use crate::Kernel;
use crate::names::quotable;

type Convert = Arc<dyn Fn(&[u8]) -> Result<Vec<u8>, Damage> + Send + Sync>;

struct Migration {
    name: String,
    from: String,
    to: String,
    convert: Convert,
}

#[derive(Default)]
pub(crate) struct Migrations(Vec<Migration>);

/// The conversions from one shape to another, in order.
#[derive(Clone, Default)]
pub(crate) struct Upgrade(Vec<Convert>);

impl Migrations {
    pub(crate) fn plan(&self, name: &str, stored: &str, wanted: &str) -> Result<Upgrade, Damage> {
        let (mut shape, mut steps) = (stored, Vec::new());
        while shape != wanted {
            let next = (self.0.iter()).find(|step| step.name == name && step.from == shape);
            let Some(step) = next.filter(|_| steps.len() < self.0.len()) else {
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
                return Err(Damage(format!(
                    "its layout was {stored} and is now {wanted}, and no migration leads there"
                )));
            };
            steps.push(step.convert.clone());
            shape = &step.to;
        }
        Ok(Upgrade(steps))
    }
}

impl Upgrade {
    #[inline]
    pub(crate) fn apply<'a>(&self, bytes: &'a [u8]) -> Result<Cow<'a, [u8]>, Damage> {
        (self.0.iter()).try_fold(Cow::from(bytes), |bytes, convert| {
            convert(&bytes).map(Cow::from)
        })
    }
}

/// Refuses to store what could not be read back.
pub(crate) fn readable(shape: &str) -> Result<&str, Damage> {
    if shape.contains(UNREADABLE) {
        return Err(
            "its type needs a format that describes itself, as `untagged` and `flatten` do".into(),
        );
    }
    match shape.contains(HIDDEN) {
        true => Err(Damage(format!(
            "a change to the part {HIDDEN} of {} would go unnoticed: put it in a struct with named fields",
            quotable(shape)
        ))),
        false => Ok(shape),
    }
}

/// Shapes that have been worked out, by the address of the function that does so.
#[derive(Default)]
pub(crate) struct Shapes(BTreeMap<usize, Arc<str>>);

impl Shapes {
    pub(crate) fn of(&mut self, shape: fn() -> String) -> Arc<str> {
        (self
            .0
            .entry(shape as usize)
            .or_insert_with(|| shape().into()))
        .clone()
    }
}

impl<W: 'static> Kernel<W> {
    /// Says how to read a section, a timer kind's payload or an event with this name that was stored
    /// when its type was like `Old`. Migrations chain, each from the shape that the last one gives.
    ///
    /// Two types are alike if serde sees the same fields and variants, by name, in the same order,
    /// and of the same types all the way down. What the types themselves are called does not matter.
    /// So to change only a field's meaning, rename it. An error of `migrate` refuses the load.
    pub fn add_migration<Old: DeserializeOwned, New: Serialize + DeserializeOwned>(
        &mut self,
        name: &str,
        migrate: impl Fn(Old) -> Result<New, String> + Send + Sync + 'static,
    ) {
        let from = shape_of::<Old>();
        let is_recursive = from.contains(RECURSIVE);
        self.keeper.migrations.0.push(Migration {
            name: name.to_owned(),
            from,
            to: shape_of::<New>(),
            convert: Arc::new(move |old| {
                let mut new = Vec::new();
                put(
                    &migrate(read_whole(old, is_recursive)?).map_err(Damage)?,
                    &mut new,
                )
                .map(|()| new)
            }),
        });
    }
}
