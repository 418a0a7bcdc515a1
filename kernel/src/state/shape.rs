//! A type's *shape*: its serde form in words, all the way down, such as `{at:(f32,f32),by:?u32}`.
//!
//! postcard's bytes say nothing about their type, so files hold the shape beside them. It has the
//! names of fields and variants but not of types, and is part of the file formats.
//!
//! It is found by asking the type to deserialize itself once for each of its parts, steering it down
//! to that part, noting what it asks for there, and giving up. No value need ever be valid.

use std::any::type_name;
use std::cell::RefCell;

use serde::de::value::{Error, StrDeserializer, U32Deserializer};
use serde::de::{self, DeserializeOwned, DeserializeSeed, Deserializer, Visitor};

/// The most parts that a shape spells out, and how deep a made-up value goes.
const MAX_PARTS: usize = 1 << 14;
const MAX_FILLER_DEPTH: usize = 32;

/// Stands for a part that only a format which describes itself could read back.
pub(crate) const UNREADABLE: char = '!';

pub(crate) fn shape_of<T: DeserializeOwned>() -> String {
    let find = |path: &[usize]| {
        // A struct that will not be steered by its fields' names may be by their order.
        [true, false].into_iter().find_map(|by_name| {
            let log = RefCell::new(Log {
                by_name,
                ..Log::default()
            });
            let _ = T::deserialize(Probe {
                path: Some(path),
                depth: 0,
                log: &log,
            });
            log.into_inner().found
        })
    };
    let (mut shape, mut budget) = (String::new(), MAX_PARTS);
    spell(&find, &mut Vec::new(), &mut shape, &mut budget);
    shape
}

enum Part {
    Word(&'static str),
    /// The same type as so many levels up.
    Again(usize),
    /// An opening, a closing, and how many parts lie between.
    List(&'static str, &'static str, usize),
    Named(&'static str, &'static str, &'static [&'static str]),
}

fn spell(
    find: &dyn Fn(&[usize]) -> Option<Part>,
    path: &mut Vec<usize>,
    shape: &mut String,
    budget: &mut usize,
) {
    *budget = budget.saturating_sub(1);
    let (open, close, len, names) = match (*budget > 0).then(|| find(path)).flatten() {
        None => return shape.push('_'),
        Some(Part::Word(word)) => return shape.push_str(word),
        Some(Part::Again(levels)) => return shape.push_str(&format!("^{levels}")),
        Some(Part::List(open, close, len)) => (open, close, len, &[][..]),
        Some(Part::Named(open, close, names)) => (open, close, names.len(), names),
    };
    *shape += open;
    for index in 0..len.min(MAX_PARTS) {
        *shape += if index > 0 { "," } else { "" };
        shape.extend(names.get(index).into_iter().flat_map(|&name| [name, ":"]));
        path.push(index);
        spell(find, path, shape, budget);
        path.pop();
    }
    *shape += close;
}

#[derive(Default)]
struct Log {
    by_name: bool,
    /// The types on the way down.
    ancestors: Vec<&'static str>,
    found: Option<Part>,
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

    /// A list or a map is empty unless the path leads into it.
    fn optional(self) -> Self {
        Self {
            len: self.steered.map_or(0, |_| self.len),
            ..self
        }
    }
}

macro_rules! leaves {
    ($($method:ident $word:literal $visit:ident($($filler:expr)?);)*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
            self.enter::<V::Value>(Part::Word($word), 0).and_then(|_| visitor.$visit($($filler)?))
        }
    )*};
}

impl<'de> Deserializer<'de> for Probe<'_> {
    type Error = Error;

    leaves! {
        deserialize_bool "bool" visit_bool(false);
        deserialize_i8 "i8" visit_i8(1);
        deserialize_i16 "i16" visit_i16(1);
        deserialize_i32 "i32" visit_i32(1);
        deserialize_i64 "i64" visit_i64(1);
        deserialize_i128 "i128" visit_i128(1);
        deserialize_u8 "u8" visit_u8(1);
        deserialize_u16 "u16" visit_u16(1);
        deserialize_u32 "u32" visit_u32(1);
        deserialize_u64 "u64" visit_u64(1);
        deserialize_u128 "u128" visit_u128(1);
        deserialize_f32 "f32" visit_f32(1.0);
        deserialize_f64 "f64" visit_f64(1.0);
        deserialize_char "char" visit_char('a');
        deserialize_str "str" visit_str("a");
        deserialize_string "str" visit_str("a");
        deserialize_bytes "[u8]" visit_bytes(&[]);
        deserialize_byte_buf "[u8]" visit_bytes(&[]);
        deserialize_unit "()" visit_unit();
        deserialize_any "!" visit_unit();
        deserialize_identifier "!" visit_unit();
        deserialize_ignored_any "!" visit_unit();
    }

    fn is_human_readable(&self) -> bool {
        false
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match self
            .enter::<V::Value>(Part::List("?", "", 1), 1)?
            .optional()
        {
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
        _: &str,
        visitor: V,
    ) -> Result<V::Value, Error> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_seq(
            self.enter::<V::Value>(Part::List("[", "]", 1), 1)?
                .optional(),
        )
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_map(
            self.enter::<V::Value>(Part::List("[(", ")]", 2), 2)?
                .optional(),
        )
    }

    fn deserialize_tuple<V: Visitor<'de>>(self, len: usize, visitor: V) -> Result<V::Value, Error> {
        // By its visitor, since an enum's variants all make the same type.
        visitor.visit_seq(self.enter::<V>(Part::List("(", ")", len), len)?)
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
        _: &str,
        names: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        let parts = self.enter::<V>(Part::Named("{", "}", names), names.len())?;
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
        _: &str,
        names: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        visitor.visit_enum(self.enter::<V::Value>(Part::Named("<", ">", names), names.len())?)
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
            Some(name) => seed.deserialize(StrDeserializer::new(name)).map(Some),
            None => de::SeqAccess::next_element_seed(self, seed),
        }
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
        let variant = seed.deserialize(U32Deserializer::new(self.wanted() as u32))?;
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

#[cfg(test)]
#[expect(dead_code, reason = "only the types matter")]
mod tests {
    use std::collections::BTreeMap;
    use std::num::NonZeroU8;
    use std::time::Duration;

    use serde::Deserialize;

    use super::*;

    #[derive(Deserialize)]
    enum Tree {
        Leaf,
        Pair(u8, Box<Tree>),
        Node {
            children: Vec<Tree>,
            tag: Option<char>,
        },
    }

    #[derive(Deserialize)]
    #[serde(try_from = "u16")]
    struct Picky;

    impl TryFrom<u16> for Picky {
        type Error = &'static str;

        fn try_from(_: u16) -> Result<Self, Self::Error> {
            Err("never")
        }
    }

    #[derive(Deserialize)]
    struct Nested<T> {
        first: T,
        #[serde(skip)]
        cache: u64,
        #[serde(rename = "then")]
        second: (NonZeroU8, String, f32),
    }

    #[derive(Deserialize)]
    #[serde(untagged)]
    enum Loose {
        Number(u8),
    }

    #[derive(Deserialize)]
    struct Chain(Vec<Chain>);

    /// Files hold these words, so they must never change.
    #[test]
    fn a_shape_spells_out_every_part() {
        for (shape, expected) in [
            (
                shape_of::<Tree>(),
                "<Leaf:(),Pair:(u8,^2),Node:{children:[^3],tag:?char}>",
            ),
            (shape_of::<Nested<Picky>>(), "{first:u16,then:(u8,str,f32)}"),
            (
                shape_of::<Nested<Nested<i8>>>(),
                "{first:{first:i8,then:(u8,str,f32)},then:(u8,str,f32)}",
            ),
            (
                shape_of::<BTreeMap<String, [bool; 2]>>(),
                "[(str,(bool,bool))]",
            ),
            (
                shape_of::<(Duration, Result<u8, ()>)>(),
                "({secs:u64,nanos:u32},<Ok:u8,Err:()>)",
            ),
            (shape_of::<Vec<Vec<Option<Option<u8>>>>>(), "[[??u8]]"),
            (shape_of::<Chain>(), "[^1]"),
            (shape_of::<(Picky, u8)>(), "(u16,_)"),
            (shape_of::<Vec<Loose>>(), "[!]"),
        ] {
            assert_eq!(shape, expected);
        }
    }
}
