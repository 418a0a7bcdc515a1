//! The catalogue: what each event declares, the lists that follow from that, and events by name.

mod any_event;
mod by_name;
mod codec;
mod declaration;
#[cfg(feature = "json")]
mod json;
mod member;
mod probe;
mod reference;
mod set;

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use foldhash::fast::FixedState;

pub use any_event::AnyEvent;
pub use by_name::{Decoded, EventKey};
pub use codec::{Codec, Derived, Wire, decode, encode};
pub(crate) use declaration::Form;
pub use declaration::{Declaration, Details, Field, field};
pub use member::{Family, Member};
pub use probe::{IsCopy, Otherwise, Probe};
pub use set::{EventSet, Visitor};

use super::Event;
use super::audience::Audience;
use crate::base::codec::bytes::StateError;
use crate::base::error::Error;
use crate::base::ids::Opcode;
use crate::base::names::{below, unknown};

/// A set of event [`Declaration`]s, no two with one name or opcode. Any thread may hold one.
///
/// A kernel's [own](crate::Kernel::catalogue) has every type that it knows. A transport should
/// [decode](Self::decode_bytes) with a smaller one, of just what its peers may send.
///
/// ```
/// use tickwright::{Audience, Catalogue, Event};
///
/// enum Game {}
/// impl Audience for Game {
///     const NAME: &str = "game";
/// }
///
/// /// A door has opened.
/// #[derive(Event)]
/// #[event(name = "door.opened", audiences(Game))]
/// struct Opened;
///
/// /// The frame is on the screen.
/// #[derive(Event)]
/// #[event(name = "video.presented")]
/// struct Presented;
///
/// let all = Catalogue::of::<(Opened, Presented)>()?;
/// let heard = all.granted_to::<Game>();
/// assert_eq!(Vec::from_iter(heard.iter().map(|event| event.name())), ["door.opened"]);
/// # Ok::<(), tickwright::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Catalogue {
    declarations: Vec<Declaration>,
    in_order: BTreeMap<Arc<str>, usize>,
    /// The order of neither map is ever used.
    by_name: HashMap<Arc<str>, usize, FixedState>,
    by_opcode: HashMap<Opcode, usize, FixedState>,
}

impl Catalogue {
    /// The catalogue of a set of events.
    ///
    /// # Errors
    /// As for [`add`](Self::add).
    pub fn of<S: EventSet>() -> Result<Self, Error> {
        let mut catalogue = Self::default();
        catalogue.add::<S>().map(|()| catalogue)
    }

    /// Adds a set of events. One that is here already is passed over.
    ///
    /// # Errors
    /// [`Error::NameTaken`] or [`Error::OpcodeTaken`], naming both types; [`Error::CannotStore`] for a
    /// codec that would read a value back as another. Nothing is then added.
    pub fn add<S: EventSet>(&mut self) -> Result<(), Error> {
        let before = self.declarations.len();
        S::each(self).inspect_err(|_| {
            self.declarations.truncate(before);
            self.in_order.retain(|_, index| *index < before);
            self.by_name.retain(|_, index| *index < before);
            self.by_opcode.retain(|_, index| *index < before);
        })
    }

    /// The declarations, in the order of their names.
    pub fn iter(&self) -> impl Iterator<Item = &Declaration> {
        self.in_order
            .values()
            .map(|&index| &self.declarations[index])
    }

    /// The declaration with this name or opcode. A member's name gives its family's.
    ///
    /// # Errors
    /// [`Error::UnknownName`], with the nearest, or [`Error::UnknownOpcode`].
    pub fn get<'k>(&self, key: impl Into<EventKey<'k>>) -> Result<&Declaration, Error> {
        self.resolve(key.into()).map(|(declaration, _)| declaration)
    }

    /// The events that scopes of an audience hear.
    #[must_use]
    pub fn granted_to<A: Audience>(&self) -> Self {
        self.only(|declaration| declaration.is_granted_to(Some(A::NAME)))
    }

    /// The events that bridges forward.
    #[must_use]
    pub fn bridged(&self) -> Self {
        self.only(Declaration::is_bridged)
    }

    /// Those that a message broker carries.
    #[must_use]
    pub fn brokered(&self) -> Self {
        self.only(Declaration::is_brokered)
    }

    #[cfg(feature = "watch")]
    pub(crate) fn len(&self) -> usize {
        self.declarations.len()
    }

    pub(crate) fn insert(&mut self, declaration: &Declaration) -> Result<(), Error> {
        if let Some(declaration) = self.admit(declaration)? {
            if let Ok(codec) = Codec::find(&declaration)
                && let Some(misfit) = (codec.layout)().misfit()
            {
                return Err(Error::cannot_store(
                    StateError::from(misfit).of("event", declaration.name()),
                ));
            }
            self.push(&declaration);
        }
        Ok(())
    }

    /// For the kernel's own events. To check them again for each kernel would take longer than making it.
    pub(crate) fn unchecked<S: EventSet>() -> Self {
        struct Unchecked(Catalogue);
        impl Visitor for Unchecked {
            fn visit<E: Event>(&mut self) -> Result<(), Error> {
                self.0.push(Declaration::of::<E>());
                Ok(())
            }
        }
        let mut all = Unchecked(Self::default());
        S::each(&mut all).expect("visiting never fails");
        all.0
    }

    /// The declaration as it would be added, unless it is here already.
    pub(crate) fn admit(&self, declaration: &Declaration) -> Result<Option<Declaration>, Error> {
        let name = declaration.name();
        let rival = self.lookup(name).map(|(rival, _)| rival).or_else(|| {
            let mut members = self.iter_below(name).filter(|_| declaration.is_family());
            members.next()
        });
        match rival {
            Some(rival) if rival.is_same_type(declaration) => return Ok(None),
            Some(rival) => {
                return Err(Error::NameTaken {
                    name: name.max(rival.name()).to_owned(),
                    first: rival.rust_name().to_owned(),
                    second: declaration.rust_name().to_owned(),
                });
            }
            None => {}
        }
        let mut declaration = declaration.clone();
        if let Some(opcode) = declaration.opcode
            && let Some(&rival) = self.by_opcode.get(&opcode)
        {
            // A run-time type has no way to choose another.
            if let Form::Typed(_) = declaration.form {
                return Err(Error::OpcodeTaken {
                    opcode,
                    first: self.declarations[rival].name().to_owned(),
                    second: name.to_owned(),
                });
            }
            declaration.opcode = None;
        }
        Ok(Some(declaration))
    }

    /// The declaration, and the member if the key names one.
    fn resolve<'k>(&self, key: EventKey<'k>) -> Result<(&Declaration, Option<&'k str>), Error> {
        match key {
            EventKey::Opcode(opcode) => (self.by_opcode.get(&opcode))
                .map(|&index| (&self.declarations[index], None))
                .ok_or(Error::UnknownOpcode { opcode }),
            EventKey::Name(name) => (self.lookup(name))
                .ok_or_else(|| unknown("event", name, self.iter().map(Declaration::name))),
        }
    }

    pub(crate) fn lookup<'k>(&self, name: &'k str) -> Option<(&Declaration, Option<&'k str>)> {
        let exact = |name| Some(&self.declarations[*self.by_name.get(name)?]);
        exact(name).map(|found| (found, None)).or_else(|| {
            name.match_indices('.').find_map(|(dot, _)| {
                let family = exact(&name[..dot]).filter(|found| found.is_family())?;
                Some((family, Some(below(name, family.name())?)))
            })
        })
    }

    fn iter_below(&self, name: &str) -> impl Iterator<Item = &Declaration> {
        // A slash is the next character after a dot.
        let (start, end): (Arc<str>, Arc<str>) =
            (format!("{name}.").into(), format!("{name}/").into());
        (self.in_order.range(start..end)).map(|(_, &index)| &self.declarations[index])
    }

    fn push(&mut self, declaration: &Declaration) {
        let index = self.declarations.len();
        let name = Arc::<str>::from(declaration.name());
        self.in_order.insert(name.clone(), index);
        self.by_name.insert(name, index);
        (self.by_opcode).extend(declaration.opcode.map(|opcode| (opcode, index)));
        self.declarations.push(declaration.clone());
    }

    fn only(&self, keep: impl Fn(&Declaration) -> bool) -> Self {
        let mut kept = Self::default();
        (self.iter().filter(|declaration| keep(declaration)))
            .for_each(|declaration| kept.push(declaration));
        kept
    }
}

impl Visitor for Catalogue {
    fn visit<E: Event>(&mut self) -> Result<(), Error> {
        self.insert(Declaration::of::<E>())
    }
}
