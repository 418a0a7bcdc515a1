//! The host's own part of the state.

use std::any::type_name;
use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Coder, Damage, Layout, Shape, Values, name};
use crate::{Error, Kernel, names};

/// The shape of a section in the host's own format.
const RAW: &str = "raw";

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

/// Puts a value that has been read into the world.
pub(super) type Install<W> = Box<dyn FnOnce(&mut W)>;

pub(super) trait Field<W>: Send {
    /// `None` for the host's own format.
    fn layout(&self) -> Option<&Layout>;
    fn encode(&self, world: &W, values: &mut Values, bytes: &mut Vec<u8>) -> Result<(), Damage>;
    /// `None` is for a file that lacks the section.
    fn decode(&self, bytes: Option<&[u8]>) -> Result<Install<W>, Damage>;
}

type Get<W, T> = Box<dyn Fn(&W) -> &T + Send>;
type GetMut<W, T> = Arc<dyn Fn(&mut W) -> &mut T + Send + Sync>;

struct FieldOf<W, T> {
    get: Get<W, T>,
    get_mut: GetMut<W, T>,
    default: Option<fn() -> T>,
    coder: Coder<T>,
}

impl<W: 'static, T: 'static> Field<W> for FieldOf<W, T> {
    fn layout(&self) -> Option<&Layout> {
        Some(&self.coder.layout)
    }

    fn encode(&self, world: &W, values: &mut Values, bytes: &mut Vec<u8>) -> Result<(), Damage> {
        values.be_the_whole_section();
        self.coder.encode((self.get)(world), values, bytes)
    }

    fn decode(&self, bytes: Option<&[u8]>) -> Result<Install<W>, Damage> {
        let value = match bytes {
            Some(bytes) => self.coder.decode(bytes)?,
            None => self
                .default
                .ok_or("it was not stored: mark it `#[section(default)]`, or add it with `add_optional_section`")?(),
        };
        let get_mut = self.get_mut.clone();
        Ok(Box::new(move |world| *get_mut(world) = value))
    }
}

/// A section in the host's own format.
struct OwnFormat<Write, Read>(Write, Read);

impl<W, Write, Read, Put> Field<W> for OwnFormat<Write, Read>
where
    Write: Fn(&W, &mut Vec<u8>) -> Result<(), String> + Send,
    Read: Fn(Option<&[u8]>) -> Result<Put, String> + Send,
    Put: FnOnce(&mut W) + 'static,
{
    fn layout(&self) -> Option<&Layout> {
        None
    }

    fn encode(&self, world: &W, _: &mut Values, bytes: &mut Vec<u8>) -> Result<(), Damage> {
        self.0(world, bytes).map_err(Damage)
    }

    fn decode(&self, bytes: Option<&[u8]>) -> Result<Install<W>, Damage> {
        Ok(Box::new(self.1(bytes).map_err(Damage)?))
    }
}

pub(crate) struct HostSection<W> {
    pub(super) name: String,
    pub(super) is_hashed: bool,
    pub(super) field: Box<dyn Field<W>>,
}

impl<W> HostSection<W> {
    pub(super) fn shape(&self) -> &Shape {
        (self.field.layout()).map_or(&Shape::Word(RAW), |layout| &layout.shape)
    }

    /// Its shape, as files hold it.
    pub(super) fn words(&self) -> &str {
        self.field.layout().map_or(RAW, |layout| &layout.words)
    }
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
        self.add_field(name, Box::new(get), Arc::new(get_mut), None)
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
        self.add_field(name, Box::new(get), Arc::new(get_mut), Some(T::default))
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
        self.insert_section(name, Box::new(OwnFormat(write, read)))
    }

    /// Says that the host keeps its world by its own means. Without this, a kernel that has no sections
    /// refuses to save, snapshot, hash or record, since the world would be in none of those.
    pub fn leave_world_out(&mut self) {
        self.keeper.leaves_world_out = true;
    }

    pub(crate) fn check_sections(&self) -> Result<(), Error> {
        if self.keeper.sections.is_empty() && size_of::<W>() > 0 && !self.keeper.leaves_world_out {
            return Err(Error::Undeclared {
                what: format!(
                    "which parts of the world, a `{}`, are state",
                    type_name::<W>()
                ),
                remedy: "call `add_sections` or `add_section`, or else `leave_world_out`",
            });
        }
        Ok(())
    }

    /// Keeps a section out of the state's hash. It is still stored and restored.
    ///
    /// # Errors
    /// [`Error::UnknownName`].
    pub fn leave_unhashed(&mut self, name: &str) -> Result<(), Error> {
        let sections = &mut self.keeper.sections;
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
        self.keeper.obsolete.insert(name.to_owned());
    }

    fn add_field<T: Serialize + DeserializeOwned + 'static>(
        &mut self,
        name: &str,
        get: Get<W, T>,
        get_mut: GetMut<W, T>,
        default: Option<fn() -> T>,
    ) -> Result<(), Error> {
        let coder = Coder::new("section", name);
        coder.layout.check_at_set_up()?;
        self.insert_section(
            name,
            Box::new(FieldOf {
                get,
                get_mut,
                default,
                coder,
            }),
        )
    }

    fn insert_section(&mut self, name: &str, field: Box<dyn Field<W>>) -> Result<(), Error> {
        names::check(name)?;
        let sections = &mut self.keeper.sections;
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
                field,
            },
        );
        Ok(())
    }
}
