//! Declaring the host's own part of the state, and its migrations.

use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::base::codec::any_deserializer::AnyDeserializer;
use crate::base::codec::bytes::StateError;
use crate::base::codec::evolution::Migration;
use crate::base::codec::{COLUMN_NAME, Coder, Layout, ask, put_value, write};
use crate::base::error::Error;
use crate::base::names;
use crate::kernel::Kernel;
use crate::services::persist::history::cause;
use crate::services::persist::name;
use crate::services::persist::native::Copier;
use crate::services::persist::sections::{
    FieldOf, Get, GetMut, HostSection, OwnFormat, SectionField,
};

/// A world whose fields are saved, restored and hashed, each as a section of its own. Implement it
/// with `#[derive(Sections)]`, and call [`Kernel::add_sections`].
///
/// ```
/// # use tickwright::{Kernel, Sections};
/// #[derive(Sections)]
/// struct World {
///     gold: u32,
///     #[section(skip)]
///     frames_drawn: u64,
/// }
///
/// let mut kernel = Kernel::<World>::builder().build()?;
/// kernel.add_sections()?;
/// let save = kernel.save(&World { gold: 7, frames_drawn: 100 })?;
///
/// let mut world = World { gold: 0, frames_drawn: 0 };
/// kernel.load(&mut world, &save)?;
/// assert_eq!((world.gold, world.frames_drawn), (7, 0));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub trait Sections: Sized + 'static {
    /// Adds each section.
    ///
    /// # Errors
    /// As for [`Kernel::add_section`].
    fn add_to(kernel: &mut Kernel<Self>) -> Result<(), Error>;
}

impl<W: 'static> Kernel<W> {
    /// Adds the sections that the world's type declares.
    ///
    /// # Errors
    /// As for [`add_section`](Self::add_section).
    pub fn add_sections(&mut self) -> Result<(), Error>
    where
        W: Sections,
    {
        W::add_to(self)
    }

    /// Makes a part of the world a part of saves, snapshots, journals and the state's hash.
    ///
    /// # Errors
    /// [`Error::InvalidName`]; [`Error::NameTaken`], as all that start with `kernel.` are;
    /// [`Error::CannotStore`] for a type that would not load as it was saved, which it names.
    pub fn add_section<T: Serialize + DeserializeOwned + 'static>(
        &mut self,
        name: &str,
        get: impl Fn(&W) -> &T + Send + 'static,
        get_mut: impl Fn(&mut W) -> &mut T + Send + Sync + 'static,
    ) -> Result<(), Error> {
        self.add_field(name, Box::new(get), Arc::new(get_mut), None, None)
    }

    /// Like [`add_section`](Self::add_section), for one that older saves lack. Loading such a save
    /// gives it its default.
    ///
    /// # Errors
    /// As there.
    pub fn add_optional_section<T: Serialize + DeserializeOwned + Default + 'static>(
        &mut self,
        name: &str,
        get: impl Fn(&W) -> &T + Send + 'static,
        get_mut: impl Fn(&mut W) -> &mut T + Send + Sync + 'static,
    ) -> Result<(), Error> {
        self.add_field(
            name,
            Box::new(get),
            Arc::new(get_mut),
            Some(T::default),
            None,
        )
    }

    /// Like [`add_section`](Self::add_section), in a format of the host's own, which should carry its
    /// own version.
    ///
    /// `write` fills an empty buffer. `read` checks stored bytes, or `None` for a state that lacks the
    /// section, and returns what puts them into the world once all else has been checked. An error of
    /// either refuses the whole save or load.
    ///
    /// # Errors
    /// [`Error::InvalidName`] or [`Error::NameTaken`].
    pub fn add_raw_section<Put: FnOnce(&mut W) + 'static>(
        &mut self,
        name: &str,
        write: impl Fn(&W, &mut Vec<u8>) -> Result<(), String> + Send + 'static,
        read: impl Fn(Option<&[u8]>) -> Result<Put, String> + Send + 'static,
    ) -> Result<(), Error> {
        self.insert_section(name, Box::new(OwnFormat(write, read)), None)
    }

    /// Says that the host keeps its world by its own means. Without this, a kernel that has no sections
    /// refuses to save, snapshot, hash or record, since the world would be in none of those.
    pub fn leave_world_out(&mut self) {
        self.schema.leaves_world_out = true;
    }

    /// Keeps a section out of the state's hash. It is still stored and restored.
    ///
    /// # Errors
    /// [`Error::UnknownName`].
    pub fn leave_unhashed(&mut self, name: &str) -> Result<(), Error> {
        let sections = &mut self.schema.sections;
        let Some(place) = sections.iter().position(|section| section.name == name) else {
            return Err(names::unknown(
                "section",
                name,
                sections.iter().map(|section| &*section.name),
            ));
        };
        sections[place].is_hashed = false;
        Ok(())
    }

    /// Lets saves load that hold a section, a clock, a persistent timer kind, an event or a worker
    /// which this build no longer has. What they hold under that name is dropped. Without this, they are refused.
    pub fn add_obsolete(&mut self, name: &str) {
        self.schema.obsolete.insert(name.to_owned());
        (self.core.unwatched().services.moving.obsolete).insert(name.to_owned());
    }

    pub(crate) fn add_field<T: Serialize + DeserializeOwned + 'static>(
        &mut self,
        name: &str,
        get: Get<W, T>,
        get_mut: GetMut<W, T>,
        default: Option<fn() -> T>,
        copier: Option<Copier<T>>,
    ) -> Result<(), Error> {
        let coder = Coder::new("section", name);
        self.insert_section(
            name,
            Box::new(FieldOf {
                get,
                get_mut,
                default,
                coder,
                copier,
            }),
            None,
        )
    }

    pub(crate) fn insert_section(
        &mut self,
        name: &str,
        field: Box<dyn SectionField<W>>,
        by_object: Option<usize>,
    ) -> Result<(), Error> {
        if let Some(layout) = field.layout() {
            layout.check_at_set_up()?;
            if by_object.is_none() && layout.shape.has_struct(COLUMN_NAME) {
                let cause = "it holds a `Tracked`, whose writes would go unseen: make that a section of its own, with `add_tracked`";
                return Err(Error::cannot_store(
                    StateError::from(cause).of("section", name),
                ));
            }
        }
        names::check(name)?;
        let sections = &mut self.schema.sections;
        let place = sections
            .binary_search_by(|section| (*section.name).cmp(name))
            .err();
        let place = place.filter(|_| !name::is_the_kernels(name));
        let place = place.ok_or_else(|| Error::name_taken(name, "a section"))?;
        sections.insert(
            place,
            HostSection {
                name: name.to_owned(),
                is_hashed: true,
                by_object,
                field,
            },
        );
        self.state().forget_history(cause::SECTION_ADDED);
        Ok(())
    }

    /// Says how to read values that were stored when their type was like `Old`.
    ///
    /// `name` is what serde calls a struct or an enum of this build, and the migration then runs wherever that type
    /// lies. Or it is the name of a section, a timer kind, an event, a handler or a data type, for its whole value.
    ///
    /// None is needed to add a field that has a default or a variant, to reorder them, or to widen an integer. What
    /// was stored may differ from `Old` in those ways too, and so may `New` from the present type. Migrations of one
    /// name chain; add the oldest first. An error of `migrate` refuses the load.
    ///
    /// Only its shape says how old a value is. Two types are alike if serde sees the same fields and variants, in the
    /// same order and of the same types all the way down, whatever the types are called. So to change only a field's
    /// meaning, rename it.
    ///
    /// ```
    /// # use serde::{Deserialize, Serialize};
    /// # use tickwright::Kernel;
    /// #[derive(Serialize, Deserialize)]
    /// struct OldPrice {
    ///     gold: u32,
    /// }
    ///
    /// #[derive(Serialize, Deserialize)]
    /// struct Price {
    ///     copper: u64,
    /// }
    ///
    /// let mut old = Kernel::<Vec<OldPrice>>::builder().build()?;
    /// old.add_section("shop", |shop| shop, |shop| shop)?;
    /// let save = old.save(&vec![OldPrice { gold: 3 }])?;
    ///
    /// let (mut new, mut shop) = (Kernel::<Vec<Price>>::builder().build()?, Vec::new());
    /// new.add_section("shop", |shop| shop, |shop| shop)?;
    /// new.add_migration("Price", |old: OldPrice| Ok(Price { copper: u64::from(old.gold) * 100 }))?;
    /// new.load(&mut shop, &save)?;
    /// assert_eq!(shop[0].copper, 300);
    /// # Ok::<(), tickwright::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`Error::BadMigration`] for one that could never run, such as between types that are alike;
    /// [`Error::CannotStore`] for a `New` that could not be stored.
    pub fn add_migration<Old: DeserializeOwned, New: Serialize + DeserializeOwned>(
        &mut self,
        name: &str,
        migrate: impl Fn(Old) -> Result<New, String> + Send + Sync + 'static,
    ) -> Result<(), Error> {
        let new = Layout::of::<New>("the migration of", name);
        new.check_at_set_up()?;
        let convert = move |old: &mut dyn AnyDeserializer<'_>, bytes: &mut Vec<u8>| {
            let value = migrate(Old::deserialize(old)?).map_err(StateError)?;
            put_value(bytes, |encoder| write(&value, encoder))
        };
        let migration = Migration::new(name, ask::<Old>, &new, Box::new(convert));
        (self.schema.migrations.add(migration)).map_err(|cause| Error::BadMigration {
            name: name.to_owned(),
            cause,
        })?;
        self.core.unwatched().services.moving.migrations = self.schema.migrations.share();
        Ok(())
    }
}
