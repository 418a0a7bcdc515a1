//! Finding a type's [`Shape`].
//!
//! It is found by asking the type to deserialize itself once for each of its parts, steering it down
//! to that part, noting what it asks for there, and giving up. No value need ever be valid.

use std::any::type_name;
use std::cell::RefCell;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::mem;

use serde::de::value::{Error, StrDeserializer, U32Deserializer};
use serde::de::{self, DeserializeOwned, DeserializeSeed, Deserializer, Visitor};

use super::shape::{HIDDEN, Members, Shape};

/// The most parts that a shape spells out, and how deep a made-up value goes.
const MAX_PARTS: usize = 1 << 17;
const MAX_FILLER_DEPTH: usize = 32;

/// A made-up number, text and length of bytes.
pub(super) type Filler = (u8, &'static str, usize);

/// A type that checks itself may take one of these and not another.
pub(super) const FILLERS: [Filler; 4] = [
    (1, "a", 0),
    (0, "", 16),
    (1, "abcdefgh", 32),
    (100, "1970-01-01T00:00:00Z", 1),
];

/// Has a type deserialize itself from a probe.
type Ask = fn(Probe<'_>);

/// The shape of `T`.
pub(crate) fn shape_of<T: DeserializeOwned>() -> Shape {
    Explorer::new(|probe| _ = T::deserialize(probe)).explore().0
}

/// Whether any part of `T` is an [`ObjectId`](crate::ObjectId).
#[cfg(feature = "json")]
pub(crate) fn holds_objects<T: DeserializeOwned>() -> bool {
    let mut explorer = Explorer::new(|probe| _ = T::deserialize(probe));
    explorer.explore();
    explorer.has_met_an_object
}

enum Part {
    Word(&'static str),
    /// The same type as so many levels up.
    Again(usize),
    Option,
    List,
    Map,
    Tuple(usize),
    Struct(Names),
    Enum(Names),
}

/// That of a type, and those of its fields or variants with their aliases.
type Names = (&'static str, &'static [&'static str]);

/// The same for all the names of one field or variant.
type Identity = u64;

struct Explorer {
    ask: Ask,
    path: Vec<usize>,
    parts_left: usize,
    has_met_an_object: bool,
}

impl Explorer {
    fn new(ask: Ask) -> Self {
        Self {
            ask,
            path: Vec::new(),
            parts_left: MAX_PARTS,
            has_met_an_object: false,
        }
    }

    /// The shape of the part at the end of the path, and its identity if it has a name.
    fn explore(&mut self) -> (Shape, Option<Identity>) {
        self.parts_left = self.parts_left.saturating_sub(1);
        let Some((part, identity)) = (self.parts_left > 0).then(|| self.find()).flatten() else {
            return (Shape::Word(HIDDEN), None);
        };
        let shape = match part {
            Part::Word(word) => Shape::Word(word),
            Part::Again(levels) => Shape::Again(levels),
            Part::Option => Shape::Option(self.part(0).0.into()),
            Part::List => Shape::List(self.part(0).0.into()),
            Part::Map => Shape::Map([0, 1].map(|index| self.part(index).0).into()),
            Part::Tuple(len) => {
                let mut parts =
                    Vec::from_iter((0..len.min(MAX_PARTS)).map(|index| self.part(index).0));
                match len > 2 && parts.iter().all(|part| *part == parts[0]) {
                    true => Shape::Array(parts.swap_remove(0).into(), len),
                    false => Shape::Tuple(parts),
                }
            }
            Part::Struct(names) => Shape::Struct(self.members(names)),
            Part::Enum(names) => Shape::Enum(self.members(names)),
        };
        (shape, identity)
    }

    fn part(&mut self, index: usize) -> (Shape, Option<Identity>) {
        self.path.push(index);
        let part = self.explore();
        self.path.pop();
        part
    }

    /// Serde lists a member's aliases beside its name, as if they were members too.
    fn members(&mut self, (owner, names): Names) -> Members {
        let parts = Vec::from_iter((0..names.len()).map(|index| self.part(index)));
        let mut first = 0;
        let all = (parts.chunk_by(|a, b| a.1.is_some() && a.1 == b.1)).map(|aliases| {
            first += aliases.len();
            (&names[first - aliases.len()..first], aliases[0].0.clone())
        });
        Members {
            owner,
            all: all.collect(),
        }
    }

    fn find(&mut self) -> Option<(Part, Option<Identity>)> {
        // A struct that will not be steered by its fields' names may be by their order.
        let mut tries = (0..FILLERS.len()).flat_map(|filler| [(filler, true), (filler, false)]);
        tries.find_map(|(filler, by_name)| {
            let log = RefCell::new(Log {
                by_name,
                filler,
                ..Log::default()
            });
            (self.ask)(Probe {
                path: Some(&self.path),
                depth: 0,
                log: &log,
            });
            let log = log.into_inner();
            self.has_met_an_object |= log.has_met_an_object;
            Some((log.found?, log.identity))
        })
    }
}

/// Whether `T` is the enum in which serde's derive has a variant for each field or variant of a type.
fn is_a_derived_identifier<T>() -> bool {
    type_name::<T>().ends_with("::__Field")
}

#[derive(Default)]
struct Log {
    /// Of the last step of the path.
    identity: Option<Identity>,
    by_name: bool,
    filler: usize,
    /// The types on the way down.
    ancestors: Vec<&'static str>,
    found: Option<Part>,
    has_met_an_object: bool,
}

/// Follows `path` to a part. Without one it makes up a value, to get past a tuple's earlier fields.
#[derive(Clone, Copy)]
struct Probe<'a> {
    path: Option<&'a [usize]>,
    depth: usize,
    log: &'a RefCell<Log>,
}

fn give_up<T>() -> Result<T, Error> {
    Err(de::Error::custom(""))
}

impl<'a> Probe<'a> {
    /// Gives up at the end of the path. Otherwise returns a way through the parts of a `T`.
    fn enter<T>(self, part: Part, len: usize) -> Result<Parts<'a>, Error> {
        let (log, name) = (&mut *self.log.borrow_mut(), type_name::<T>());
        let steered = match self.path {
            None if self.depth > MAX_FILLER_DEPTH => return give_up(),
            None => None,
            Some([]) => {
                let again = (log
                    .ancestors
                    .iter()
                    .rev()
                    .position(|&ancestor| ancestor == name))
                .filter(|_| len > 0);
                log.found
                    .get_or_insert(again.map_or(part, |place| Part::Again(place + 1)));
                return give_up();
            }
            Some([index, rest @ ..]) => {
                log.ancestors.push(name);
                Some((*index, rest))
            }
        };
        Ok(Parts {
            parent: self,
            steered,
            next: 0,
            len,
            names: &[],
        })
    }
}

struct Parts<'a> {
    parent: Probe<'a>,
    steered: Option<(usize, &'a [usize])>,
    next: usize,
    len: usize,
    names: &'static [&'static str],
}

impl<'a> Parts<'a> {
    fn wanted(&self) -> usize {
        self.steered.map_or(0, |(index, _)| index)
    }

    fn part(&self, index: usize) -> Probe<'a> {
        let path = self
            .steered
            .and_then(|(wanted, rest)| (wanted == index).then_some(rest));
        Probe {
            path,
            depth: self.parent.depth + 1,
            ..self.parent
        }
    }

    /// Gives the name of the part that the path leads through.
    fn name<'de, S: DeserializeSeed<'de>>(&self, seed: S, name: &str) -> Result<S::Value, Error> {
        let identifier = seed.deserialize(StrDeserializer::new(name))?;
        if is_a_derived_identifier::<S::Value>() && matches!(self.steered, Some((_, []))) {
            let identity =
                BuildHasherDefault::<DefaultHasher>::new().hash_one(mem::discriminant(&identifier));
            self.parent.log.borrow_mut().identity = Some(identity);
        }
        Ok(identifier)
    }

    /// A list or a map is empty unless the path leads into it.
    fn optional(self) -> Self {
        Self {
            len: self.steered.map_or(0, |_| self.len),
            ..self
        }
    }
}

macro_rules! leaves {
    (|$given:pat_param| $($method:ident $word:literal $visit:ident($($filler:expr)?);)*) => {$(
        #[allow(unused_variables, reason = "each needs one filler at most")]
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
            let $given = FILLERS[self.log.borrow().filler];
            self.enter::<V::Value>(Part::Word($word), 0).and_then(|_| visitor.$visit($($filler)?))
        }
    )*};
}

impl<'de> Deserializer<'de> for Probe<'_> {
    type Error = Error;

    leaves! {
        |(number, text, len_bytes)|
        deserialize_bool "bool" visit_bool(false);
        deserialize_i8 "i8" visit_i8(number.cast_signed());
        deserialize_i16 "i16" visit_i16(number.into());
        deserialize_i32 "i32" visit_i32(number.into());
        deserialize_i64 "i64" visit_i64(number.into());
        deserialize_i128 "i128" visit_i128(number.into());
        deserialize_u8 "u8" visit_u8(number);
        deserialize_u16 "u16" visit_u16(number.into());
        deserialize_u32 "u32" visit_u32(number.into());
        deserialize_u64 "u64" visit_u64(number.into());
        deserialize_u128 "u128" visit_u128(number.into());
        deserialize_f32 "f32" visit_f32(number.into());
        deserialize_f64 "f64" visit_f64(number.into());
        deserialize_char "char" visit_char('a');
        deserialize_str "str" visit_str(text);
        deserialize_string "str" visit_str(text);
        deserialize_bytes "[u8]" visit_bytes(&vec![number; len_bytes]);
        deserialize_byte_buf "[u8]" visit_bytes(&vec![number; len_bytes]);
        deserialize_unit "()" visit_unit();
        deserialize_any "!" visit_unit();
        deserialize_identifier "!" visit_unit();
        deserialize_ignored_any "!" visit_unit();
    }

    fn is_human_readable(&self) -> bool {
        false
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match self.enter::<V::Value>(Part::Option, 1)?.optional() {
            Parts { len: 0, .. } => visitor.visit_none(),
            parts => visitor.visit_some(parts.part(0)),
        }
    }

    fn deserialize_unit_struct<V: Visitor<'de>>(
        self,
        _: &str,
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.deserialize_unit(visitor)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        name: &str,
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.log.borrow_mut().has_met_an_object |= name == "ObjectId";
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_seq(self.enter::<V::Value>(Part::List, 1)?.optional())
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_map(self.enter::<V::Value>(Part::Map, 2)?.optional())
    }

    fn deserialize_tuple<V: Visitor<'de>>(self, len: usize, visitor: V) -> Result<V::Value, Error> {
        // By its visitor, since an enum's variants all make the same type.
        visitor.visit_seq(self.enter::<V>(Part::Tuple(len), len)?)
    }

    fn deserialize_tuple_struct<V: Visitor<'de>>(
        self,
        _: &str,
        len: usize,
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.deserialize_tuple(len, visitor)
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        owner: &'static str,
        names: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        let parts = self.enter::<V>(Part::Struct((owner, names)), names.len())?;
        let by_name = self.log.borrow().by_name;
        match parts.steered {
            Some((next, _)) if by_name => visitor.visit_map(Parts {
                names,
                next,
                len: next + 1,
                ..parts
            }),
            _ => visitor.visit_seq(parts),
        }
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        owner: &'static str,
        names: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        let parts = self.enter::<V::Value>(Part::Enum((owner, names)), names.len())?;
        visitor.visit_enum(Parts { names, ..parts })
    }
}

impl<'de> de::SeqAccess<'de> for Parts<'_> {
    type Error = Error;

    fn next_element_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Error> {
        self.next += 1;
        (self.next <= self.len)
            .then(|| seed.deserialize(self.part(self.next - 1)))
            .transpose()
    }
}

impl<'de> de::MapAccess<'de> for Parts<'_> {
    type Error = Error;

    fn next_key_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Error> {
        match self.names.get(self.next).filter(|_| self.next < self.len) {
            Some(name) => self.name(seed, name).map(Some),
            None => de::SeqAccess::next_element_seed(self, seed),
        }
    }

    /// A map's value is reached with no key, since that might refuse every filler.
    fn next_entry_seed<K: DeserializeSeed<'de>, V: DeserializeSeed<'de>>(
        &mut self,
        key: K,
        value: V,
    ) -> Result<Option<(K::Value, V::Value)>, Error> {
        if self.names.is_empty() && self.wanted() == 1 {
            return value.deserialize(self.part(1)).and_then(|_| give_up());
        }
        let key = self.next_key_seed(key)?;
        key.map(|key| Ok((key, self.next_value_seed(value)?)))
            .transpose()
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Error> {
        de::SeqAccess::next_element_seed(self, seed)?.map_or_else(give_up, Ok)
    }
}

impl<'de, 'a> de::EnumAccess<'de> for Parts<'a> {
    type Error = Error;
    type Variant = Probe<'a>;

    fn variant_seed<S: DeserializeSeed<'de>>(
        self,
        seed: S,
    ) -> Result<(S::Value, Probe<'a>), Error> {
        let variant = match self.names.get(self.wanted()) {
            Some(name) if is_a_derived_identifier::<S::Value>() => self.name(seed, name)?,
            _ => seed.deserialize(U32Deserializer::new(self.wanted() as u32))?,
        };
        Ok((variant, self.part(self.wanted())))
    }
}

impl<'de> de::VariantAccess<'de> for Probe<'_> {
    type Error = Error;

    fn unit_variant(self) -> Result<(), Error> {
        de::Deserialize::deserialize(self)
    }

    fn newtype_variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<S::Value, Error> {
        seed.deserialize(self)
    }

    fn tuple_variant<V: Visitor<'de>>(self, len: usize, visitor: V) -> Result<V::Value, Error> {
        self.deserialize_tuple(len, visitor)
    }

    fn struct_variant<V: Visitor<'de>>(
        self,
        names: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.deserialize_struct("", names, visitor)
    }
}
