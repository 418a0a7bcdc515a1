//! The host's migrations, and the plans that have been made with them.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::Arc;

use super::outline::Outline;
use super::upgrade::{Conversion, Upgrade};
use crate::base::codec::Layout;
use crate::base::codec::any_deserializer::AnyDeserializer;
use crate::base::codec::bytes::StateError;
use crate::base::codec::probe::{Ask, find_shape};

/// More are forgotten, so that files cannot fill the memory with their shapes.
const MAX_CONVERSIONS: usize = 256;

/// Reads an old value, and appends the new one.
type Convert =
    dyn Fn(&mut dyn AnyDeserializer<'_>, &mut Vec<u8>) -> Result<(), StateError> + Send + Sync;

pub(crate) struct Migration {
    /// That of a type, or the one under which a whole value is stored.
    pub(super) name: String,
    pub(super) old: Outline,
    pub(super) new: Arc<Outline>,
    old_words: String,
    new_words: Arc<str>,
    pub(super) convert: Box<Convert>,
}

impl Migration {
    pub(crate) fn new(name: &str, old: Ask, new: &Layout, convert: Box<Convert>) -> Self {
        Self {
            name: name.to_owned(),
            old: Outline::of(old),
            new: new.outline().clone(),
            old_words: find_shape(old).to_string(),
            new_words: new.words.clone(),
            convert,
        }
    }
}

/// A layout's subject and words.
type LayoutKey = ((&'static str, Arc<str>), Arc<str>);

/// The address of the wanted type's outline, the name, and the stored words.
type ConversionKey = (usize, String, String);

/// With the outline, so that no other gets its address.
type KnownConversion = (Arc<Outline>, Result<Option<Arc<Conversion>>, String>);

#[derive(Default)]
pub(crate) struct Migrations {
    all: Vec<Arc<Migration>>,
    /// A file repeats a shape for each of a handler's instances, and a journal for each timer that the host starts.
    conversions: RefCell<BTreeMap<ConversionKey, KnownConversion>>,
    /// While a journal is replayed: for each layout that it has had values of, whether their bytes needed no change.
    replayed: RefCell<Option<BTreeMap<LayoutKey, bool>>>,
}

impl Migrations {
    /// Refuses one that could never run.
    pub(crate) fn add(&mut self, migration: Migration) -> Result<(), &'static str> {
        let starting_from = |words: &str| {
            (self.all.iter()).find(|step| step.name == migration.name && step.old_words == words)
        };
        let later = std::iter::successors(Some(&*migration.new_words), |words| {
            Some(&*starting_from(words)?.new_words)
        });
        if (later.take(self.all.len() + 1)).any(|words| words == migration.old_words) {
            return Err(
                "it leads back to the shape that it starts from, so no value could be told to be old: rename a \
                 field, or wrap the value in a struct with a named field",
            );
        } else if starting_from(&migration.old_words).is_some() {
            return Err("an earlier one starts from the same shape");
        }
        self.all.push(migration.into());
        self.conversions.get_mut().clear();
        Ok(())
    }

    /// The same migrations, with no plan made.
    pub(crate) fn share(&self) -> Self {
        Self {
            all: self.all.clone(),
            ..Self::default()
        }
    }

    /// How values that were stored with this name and these words become those of a layout.
    pub(crate) fn plan(
        &self,
        name: &str,
        stored: &str,
        wanted: &Layout,
    ) -> Result<Upgrade, StateError> {
        let conversion = self.conversion(name, stored, wanted)?;
        if let Some(replayed) = &mut *self.replayed.borrow_mut() {
            *replayed.entry(key_of(wanted)).or_insert(true) &= conversion.is_none();
        }
        Ok(Upgrade::new(conversion))
    }

    /// Whether values that were stored with these words have the bytes that the layout would give them.
    pub(crate) fn keeps_bytes(&self, stored: &str, wanted: &Layout) -> bool {
        matches!(self.conversion(wanted.name(), stored, wanted), Ok(None))
    }

    fn conversion(
        &self,
        name: &str,
        stored: &str,
        wanted: &Layout,
    ) -> Result<Option<Arc<Conversion>>, StateError> {
        if stored == &*wanted.words {
            return Ok(None);
        }
        let outline = wanted.outline();
        let key = (Arc::as_ptr(outline).addr(), name.into(), stored.into());
        let conversions = &mut *self.conversions.borrow_mut();
        if conversions.len() >= MAX_CONVERSIONS {
            conversions.clear();
        }
        let (_, conversion) = conversions.entry(key).or_insert_with(|| {
            let conversion = Conversion::plan(&self.all, name, stored, wanted);
            (outline.clone(), conversion.map(|it| it.map(Arc::new)))
        });
        conversion.clone().map_err(StateError)
    }

    /// Whether a migration has the name of the layout, or of a type in it.
    pub(crate) fn has_one_for(&self, layout: &Layout) -> bool {
        let types = (layout.outline().nodes.iter()).flat_map(|node| &node.type_names);
        (types.copied().chain([layout.name()]))
            .any(|name| self.all.iter().any(|migration| migration.name == name))
    }

    /// Starts to note the shapes of a journal, and forgets those of any other.
    pub(crate) fn begin_replay(&mut self) {
        *self.replayed.get_mut() = Some(BTreeMap::new());
    }

    /// Whether the journal's values of a layout had the bytes that they would have now. `None` if it has had none.
    pub(crate) fn kept_bytes_in_replay(&self, layout: &Layout) -> Option<bool> {
        (self.replayed.borrow().as_ref()?.get(&key_of(layout))).copied()
    }
}

fn key_of(layout: &Layout) -> LayoutKey {
    (layout.subject.clone(), layout.words.clone())
}
