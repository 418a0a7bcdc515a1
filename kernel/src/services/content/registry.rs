//! The data registry: typed values by tag, which any thread reads without a lock.

use std::any::{Any, TypeId};
use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use arc_swap::ArcSwap;
use rpds::{HashTrieMapSync, RedBlackTreeMapSync, RedBlackTreeSetSync};
use serde::{Deserialize, Serialize};

use super::events::DataChanged;
use super::handlers::{LayerName, normal_tag};
use super::tables::Table;
use crate::base::codec::bytes::{Blob, Cursor, StateError, put};
use crate::base::codec::{Coder, Layout, Values};
use crate::base::error::Error;
use crate::base::names;
use crate::base::names::lower;
use crate::event::stored::ReadingAids;
use crate::tick::core::Core;
use serde::de::DeserializeOwned;

const MAX_VALUES: usize = 1 << 20;

/// A value of any type in the [`Registry`].
pub type Data = Arc<dyn Any + Send + Sync>;

/// What happened to a value in the [`Registry`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum DataChange {
    /// Its tag had none.
    Added,
    /// It took another's place.
    Replaced,
    /// Its tag has none now.
    Removed,
}

/// Typed values by tag, and their tags by category. Each read is lock-free and sees the registry at
/// one moment. Tags and categories are in any letter case.
///
/// ```
/// struct Weapon { damage: u32 }
///
/// let mut kernel = tickwright::Kernel::<()>::builder().build()?;
/// kernel.add_data("weapon.axe", "weapons", Weapon { damage: 12 })?;
///
/// let registry = kernel.registry().clone();
/// let axe = std::thread::spawn(move || registry.get::<Weapon>("weapon.axe")).join().unwrap();
/// assert_eq!(axe.unwrap().damage, 12);
/// # Ok::<(), tickwright::Error>(())
/// ```
#[derive(Clone, Default)]
pub struct Registry(Arc<ArcSwap<DataIndex>>);

/// Persistent maps, so that a change copies only the path to it.
#[derive(Clone, Default)]
pub(crate) struct DataIndex {
    /// Each with its category.
    values: HashTrieMapSync<Arc<str>, (Arc<str>, Data)>,
    categories: RedBlackTreeMapSync<Arc<str>, RedBlackTreeSetSync<Arc<str>>>,
}

impl Registry {
    /// The tag's value, if that is a `T`. It takes one hash, and four or five steps at the limit.
    pub fn get<T: Send + Sync + 'static>(&self, tag: &str) -> Option<Arc<T>> {
        self.0
            .load()
            .values
            .get(&*lower(tag.trim()))?
            .1
            .clone()
            .downcast()
            .ok()
    }

    /// Whether the tag has a value of any type.
    pub fn contains(&self, tag: &str) -> bool {
        self.0.load().values.contains_key(&*lower(tag.trim()))
    }

    /// The values in a category that are `T`s, in the order of their tags.
    pub fn in_category<T: Send + Sync + 'static>(&self, category: &str) -> Vec<(Arc<str>, Arc<T>)> {
        let index = self.0.load();
        let typed = |tag: &Arc<str>| {
            Some((
                tag.clone(),
                index.values.get(tag)?.1.clone().downcast().ok()?,
            ))
        };
        index
            .categories
            .get(&*lower(category.trim()))
            .into_iter()
            .flatten()
            .filter_map(typed)
            .collect()
    }

    /// The tags in a category, in order.
    pub fn tags_in(&self, category: &str) -> Vec<Arc<str>> {
        self.0
            .load()
            .categories
            .get(&*lower(category.trim()))
            .into_iter()
            .flatten()
            .cloned()
            .collect()
    }

    /// The categories that have any values, in order.
    pub fn categories(&self) -> Vec<Arc<str>> {
        self.0.load().categories.keys().cloned().collect()
    }
}

impl fmt::Debug for Registry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Registry({} values)", self.0.load().values.size())
    }
}

impl DataIndex {
    fn insert(&mut self, tag: Arc<str>, category: Arc<str>, value: Data) {
        let tags = self.categories.get(&category).cloned().unwrap_or_default();
        self.categories
            .insert_mut(category.clone(), tags.insert(tag.clone()));
        self.values.insert_mut(tag, (category, value));
    }

    fn remove(&mut self, tag: &str) -> Option<(Arc<str>, Data)> {
        let (category, value) = self.values.get(tag)?.clone();
        self.values.remove_mut(tag);
        match self.categories.get(&category)?.remove(tag) {
            rest if rest.is_empty() => _ = self.categories.remove_mut(&category),
            rest => self.categories.insert_mut(category.clone(), rest),
        }
        Some((category, value))
    }
}

trait DataCoder: Send + Sync {
    fn layout(&self) -> &Layout;

    fn store(&self, value: &Data, values: &mut Values) -> Result<Blob, StateError>;

    fn load(&self, bytes: &[u8]) -> Result<Data, StateError>;
}

impl<T: Send + Sync + 'static> DataCoder for Coder<T> {
    fn layout(&self) -> &Layout {
        &self.layout
    }

    fn store(&self, value: &Data, values: &mut Values) -> Result<Blob, StateError> {
        let mut bytes = Vec::new();
        self.encode(
            value.downcast_ref().ok_or("its codec is another type's")?,
            values,
            &mut bytes,
        )
        .map(|()| Blob(bytes))
    }

    fn load(&self, bytes: &[u8]) -> Result<Data, StateError> {
        Ok(Arc::new(self.decode(bytes)?))
    }
}

/// A type's name and shape, and its values with their tags and categories.
type StoredDataType = (String, String, Vec<(Arc<str>, Arc<str>, Blob)>);

/// The tick's side of the registry.
#[derive(Default)]
pub(crate) struct DataStore {
    pub(crate) registry: Registry,
    /// The types that journals hold, by name.
    types: BTreeMap<String, (TypeId, Arc<dyn DataCoder>)>,
}

impl DataStore {
    pub(crate) fn add_type<T: Serialize + DeserializeOwned + Send + Sync + 'static>(
        &mut self,
        name: &str,
    ) -> Result<(), Error> {
        names::check(name)?;
        let id = TypeId::of::<T>();
        if self.types.contains_key(name) || self.types.values().any(|(known, _)| *known == id) {
            return Err(Error::name_taken(name, "a type of data"));
        }
        let coder = Coder::<T>::new("data type", name);
        coder.layout.check_at_set_up()?;
        self.types.insert(name.to_owned(), (id, Arc::new(coder)));
        Ok(())
    }
    pub(crate) fn current(&self) -> Arc<DataIndex> {
        self.registry.0.load_full()
    }

    /// Returns the index that it replaces.
    pub(crate) fn install(&mut self, index: Arc<DataIndex>) -> Arc<DataIndex> {
        self.registry.0.swap(index)
    }

    /// The present values, for another thread to write. `None` if it would write nothing.
    pub(crate) fn frozen(&self) -> Option<Self> {
        (!self.types.is_empty()).then(|| Self {
            registry: Registry(Arc::new(ArcSwap::new(self.current()))),
            types: self.types.clone(),
        })
    }

    /// Writes nothing if no type has a codec.
    pub(crate) fn write(
        &self,
        written: &mut Values,
        bytes: &mut Vec<u8>,
    ) -> Result<(), StateError> {
        let (index, mut stored) = (self.current(), Vec::<StoredDataType>::new());
        for (name, (type_id, coder)) in &self.types {
            let all = index
                .categories
                .values()
                .flatten()
                .filter_map(|tag| index.values.get_key_value(tag));
            let values = all.filter(|(_, (_, value))| (**value).type_id() == *type_id);
            let values = values.map(|(tag, (category, value))| {
                Ok((tag.clone(), category.clone(), coder.store(value, written)?))
            });
            let values = values
                .collect::<Result<_, StateError>>()
                .map_err(|error| error.of("data type", name))?;
            stored.push((name.clone(), coder.layout().to_string(), values));
        }
        if stored.is_empty() {
            Ok(())
        } else {
            put(&stored, bytes)
        }
    }

    /// The present values, except that each stored type's values replace all of that type.
    pub(crate) fn read(
        &self,
        cursor: &mut Cursor<'_>,
        aids: &ReadingAids<'_>,
    ) -> Result<Arc<DataIndex>, StateError> {
        let (old, mut index) = (self.current(), (*self.current()).clone());
        for (name, shape, values) in cursor.take::<Vec<StoredDataType>>()? {
            let read = || {
                let (type_id, coder) = self
                    .types
                    .get(&name)
                    .ok_or("this build has none of that name")?;
                let upgrade = aids.plan(&name, &shape, coder.layout())?;
                let is_stale = |index: &DataIndex, tag| {
                    index
                        .values
                        .get(tag)
                        .is_some_and(|(_, value)| (**value).type_id() == *type_id)
                };
                for tag in old.values.keys() {
                    is_stale(&index, tag).then(|| index.remove(tag));
                }
                for (tag, category, bytes) in values {
                    index.remove(&tag);
                    index.insert(tag, category, coder.load(&upgrade.apply(&bytes.0)?)?);
                }
                Ok(())
            };
            read().map_err(|error: StateError| error.of("data type", &name))?;
        }
        Ok(Arc::new(index))
    }
}

impl<W: 'static> Core<W> {
    /// Returns the value that the tag had.
    pub(crate) fn change_data(
        &mut self,
        tag: &str,
        new: Option<(&str, Data)>,
    ) -> Result<Option<Data>, Error> {
        let (tag, mut index) = (
            Arc::<str>::from(normal_tag(tag, false)?),
            (*self.services.data.current()).clone(),
        );
        let (old, new) = (
            index.remove(&tag),
            new.map(|(category, value)| (Arc::<str>::from(lower(category.trim())), value)),
        );
        Error::check_room("values in the registry", index.values.size(), MAX_VALUES)?;
        let (category, change) = match (&old, &new) {
            (None, None) => return Ok(None),
            (None, Some((category, _))) => (category.clone(), DataChange::Added),
            (Some(_), Some((category, _))) => (category.clone(), DataChange::Replaced),
            (Some((category, _)), None) => (category.clone(), DataChange::Removed),
        };
        let layer = format!("data:{tag}");
        match new
            .as_ref()
            .and_then(|(_, value)| value.downcast_ref::<Table>())
        {
            Some(table) => _ = self.add_table(&table.renamed(&layer))?,
            None => _ = self.remove_layer(LayerName::Table(layer.into())),
        }
        new.into_iter()
            .for_each(|(category, value)| index.insert(tag.clone(), category, value));
        self.services.data.install(Arc::new(index));
        self.announce(DataChanged {
            tag: tag.into(),
            category,
            change,
        });
        Ok(old.map(|(_, value)| value))
    }
}
