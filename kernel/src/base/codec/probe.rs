//! Finding a type's [`Shape`].
//!
//! It is found by asking the type to deserialize itself once for each of its parts, steering it down
//! to that part, noting what it asks for there, and giving up. No value need ever be valid.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hasher};

use serde::de::value::{StrDeserializer, U32Deserializer};
use serde::de::{self, DeserializeOwned};

use super::any_deserializer::{
    AnyDeserializer, AnyEnum, AnyMap, AnySeed, AnySeq, AnyVisitor, Given, MemberNames, Read,
    ReadError, TypeName, Wanted,
};
use super::format_adapter::FormatAdapter;
use super::shape::{HIDDEN, Members, Shape, UNREADABLE};

/// The most parts that a shape spells out, and how deep a made-up value goes.
pub(super) const MAX_PARTS: usize = 1 << 17;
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

/// Has a type deserialize itself, for the sake of what it asks for.
pub(crate) type Ask = fn(&mut dyn AnyDeserializer<'_>);

/// The [`Ask`] of a `T`.
pub(crate) fn ask<T: DeserializeOwned>(input: &mut dyn AnyDeserializer<'_>) {
    let _ = T::deserialize(input);
}

pub(super) fn find_shape(ask: Ask) -> Shape {
    Explorer::new(ask).explore().0
}

/// By the path to each part.
pub(super) type TypeNames = BTreeMap<Vec<usize>, PartNames>;

#[derive(Default)]
pub(super) struct PartNames {
    /// What serde calls the types that lie there, from the outermost newtype in.
    pub(super) types: Vec<&'static str>,
    /// The newtypes among those, as Rust tells them from their namesakes.
    pub(super) newtypes: Vec<TypeName>,
}

pub(super) fn find_shape_and_names(ask: Ask) -> (Shape, TypeNames) {
    let mut explorer = Explorer::new(ask);
    explorer.type_names = Some(TypeNames::new());
    let shape = explorer.explore().0;
    (shape, explorer.type_names.unwrap_or_default())
}

/// Answers the visitor of a part, in place of the probe.
type Answer<'a> = &'a dyn Fn(&mut dyn AnyVisitor<'_>) -> Read;

/// Steers a type to the part at the end of a path, and returns what came of the answer. `None` if it cannot be reached.
pub(super) fn visit_part(ask: Ask, path: &[usize], answer: Answer<'_>) -> Option<Read> {
    steerings().find_map(|log| {
        let log = RefCell::new(log);
        ask(&mut ShapeProbe {
            answer: Some(answer),
            ..ShapeProbe::new(Some(path), &log)
        });
        log.into_inner().answered
    })
}

/// Gives a value that is made up of one of the [`FILLERS`].
pub(super) fn give_filler(filler: usize, seed: &mut dyn AnySeed<'_>) -> Read {
    let log = Log {
        filler,
        ..Log::default()
    };
    seed.read(&mut ShapeProbe::new(None, &RefCell::new(log)))
}

/// The ways to get to a part. A struct that will not be steered by its fields' names may be by their order.
fn steerings() -> impl Iterator<Item = Log> {
    (0..FILLERS.len()).flat_map(|filler| {
        [true, false].map(|by_name| Log {
            by_name,
            filler,
            ..Log::default()
        })
    })
}

/// Whether any part of the type is an [`ObjectId`](crate::ObjectId).
#[cfg(feature = "json")]
pub(crate) fn holds_objects(ask: Ask) -> bool {
    let mut explorer = Explorer::new(ask);
    explorer.explore();
    explorer.has_met_an_object
}

enum ShapePart {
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
type Names = (&'static str, MemberNames);

/// The same for all the names of one field or variant.
type MemberIdentity = u64;

struct Explorer {
    ask: Ask,
    path: Vec<usize>,
    parts_left: usize,
    /// `None` unless they are wanted.
    type_names: Option<TypeNames>,
    has_met_an_object: bool,
}

impl Explorer {
    fn new(ask: Ask) -> Self {
        Self {
            ask,
            path: Vec::new(),
            parts_left: MAX_PARTS,
            type_names: None,
            has_met_an_object: false,
        }
    }

    /// The shape of the part at the end of the path, and its identity if it has a name.
    fn explore(&mut self) -> (Shape, Option<MemberIdentity>) {
        self.parts_left = self.parts_left.saturating_sub(1);
        let Some((part, identity)) = (self.parts_left > 0).then(|| self.find()).flatten() else {
            return (Shape::Word(HIDDEN), None);
        };
        let shape = match part {
            ShapePart::Word(word) => Shape::Word(word),
            ShapePart::Again(levels) => Shape::Again(levels),
            ShapePart::Option => Shape::Option(self.part(0).0.into()),
            ShapePart::List => Shape::List(self.part(0).0.into()),
            ShapePart::Map => Shape::Map([0, 1].map(|index| self.part(index).0).into()),
            ShapePart::Tuple(len) => {
                let mut parts =
                    Vec::from_iter((0..len.min(MAX_PARTS)).map(|index| self.part(index).0));
                match len > 2 && parts.iter().all(|part| *part == parts[0]) {
                    true => Shape::Array(parts.swap_remove(0).into(), len),
                    false => Shape::Tuple(parts),
                }
            }
            ShapePart::Struct(names) => Shape::Struct(self.members(names)),
            ShapePart::Enum(names) => Shape::Enum(self.members(names)),
        };
        (shape, identity)
    }

    fn part(&mut self, index: usize) -> (Shape, Option<MemberIdentity>) {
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

    fn find(&mut self) -> Option<(ShapePart, Option<MemberIdentity>)> {
        steerings().find_map(|log| {
            let log = RefCell::new(log);
            (self.ask)(&mut ShapeProbe::new(Some(&self.path), &log));
            let log = log.into_inner();
            self.has_met_an_object |= log.has_met_an_object;
            let found = log.found?;
            if let Some(names) = &mut self.type_names
                && !log.type_names.types.is_empty()
            {
                names.insert(self.path.clone(), log.type_names);
            }
            Some((found, log.identity))
        })
    }
}

#[derive(Default)]
struct Log {
    /// Of the last step of the path.
    identity: Option<MemberIdentity>,
    by_name: bool,
    filler: usize,
    /// The types on the way down.
    ancestors: Vec<&'static str>,
    found: Option<ShapePart>,
    /// Of the part at the end of the path.
    type_names: PartNames,
    answered: Option<Read>,
    has_met_an_object: bool,
}

/// Follows `path` to a part. Without one it makes up a value, to get past a tuple's earlier fields.
#[derive(Clone, Copy)]
struct ShapeProbe<'a> {
    path: Option<&'a [usize]>,
    depth: usize,
    log: &'a RefCell<Log>,
    answer: Option<Answer<'a>>,
}

fn give_up<T>() -> Read<T> {
    Err(de::Error::custom(""))
}

impl<'a> ShapeProbe<'a> {
    fn new(path: Option<&'a [usize]>, log: &'a RefCell<Log>) -> Self {
        Self {
            path,
            depth: 0,
            log,
            answer: None,
        }
    }

    /// Notes what a type at the end of the path is called, and has it answered if that is asked for.
    fn arrive(&self, wanted: Wanted, visitor: &mut dyn AnyVisitor<'_>) -> Read {
        if let Wanted::NewtypeStruct(_, name)
        | Wanted::UnitStruct(name)
        | Wanted::TupleStruct(_, name, _)
        | Wanted::Struct(_, name, _)
        | Wanted::Enum(_, name, _) = wanted
            && !name.is_empty()
        {
            self.log.borrow_mut().type_names.types.push(name);
        }
        if let Wanted::NewtypeStruct(of, _) = wanted {
            self.log.borrow_mut().type_names.newtypes.push(of);
        }
        match self.answer {
            Some(answer) if !matches!(wanted, Wanted::NewtypeStruct(..)) => {
                let answered = answer(visitor);
                self.log.borrow_mut().answered = Some(answered);
                give_up()
            }
            _ => Ok(()),
        }
    }

    /// Gives up at the end of the path. Otherwise returns a way through the parts of the type `name`.
    fn enter(self, name: TypeName, part: ShapePart, len: usize) -> Read<ShapeParts<'a>> {
        let log = &mut *self.log.borrow_mut();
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
                    .get_or_insert(again.map_or(part, |place| ShapePart::Again(place + 1)));
                return give_up();
            }
            Some([index, rest @ ..]) => {
                log.ancestors.push(name);
                Some((*index, rest))
            }
        };
        Ok(ShapeParts {
            parent: self,
            steered,
            next: 0,
            len,
            names: &[],
        })
    }
}

struct ShapeParts<'a> {
    parent: ShapeProbe<'a>,
    steered: Option<(usize, &'a [usize])>,
    next: usize,
    len: usize,
    names: MemberNames,
}

impl<'a> ShapeParts<'a> {
    fn wanted(&self) -> usize {
        self.steered.map_or(0, |(index, _)| index)
    }

    fn part(&self, index: usize) -> ShapeProbe<'a> {
        let path = self
            .steered
            .and_then(|(wanted, rest)| (wanted == index).then_some(rest));
        ShapeProbe {
            path,
            depth: self.parent.depth + 1,
            ..self.parent
        }
    }

    /// Gives the name of the part that the path leads through, or else its index.
    fn identify(
        &self,
        seed: &mut dyn AnySeed<'_>,
        name: Option<&'static str>,
        index: Option<u32>,
    ) -> Read {
        let mut identifier = Identifier {
            name,
            index,
            identity: None,
        };
        seed.read(&mut identifier)?;
        if let (Some(identity), Some((_, []))) = (identifier.identity, self.steered) {
            self.parent.log.borrow_mut().identity = Some(identity.finish());
        }
        Ok(())
    }

    /// A list or a map is empty unless the path leads into it.
    fn optional(self) -> Self {
        Self {
            len: self.steered.map_or(0, |_| self.len),
            ..self
        }
    }

    /// Returns whether there was one.
    fn next_part(&mut self, seed: &mut dyn AnySeed<'_>) -> Read<bool> {
        self.next += 1;
        match self.next <= self.len {
            true => seed.read(&mut self.part(self.next - 1)).map(|()| true),
            false => Ok(false),
        }
    }

    /// Returns whether there was one.
    fn next_key(&mut self, seed: &mut dyn AnySeed<'_>) -> Read<bool> {
        match self.names.get(self.next).filter(|_| self.next < self.len) {
            Some(name) => self.identify(seed, Some(name), None).map(|()| true),
            None => self.next_part(seed),
        }
    }
}

/// Names one field or variant. A variant has an index too, which is what a type gets unless serde's derive made it.
struct Identifier {
    name: Option<&'static str>,
    index: Option<u32>,
    /// There if serde's derive made the type.
    identity: Option<DefaultHasher>,
}

impl<'de> AnyDeserializer<'de> for Identifier {
    fn give(&mut self, wanted: Wanted, visitor: &mut dyn AnyVisitor<'de>) -> Read {
        // The derive has an enum of this name, with a variant for each field or variant of a type.
        let is_derived = matches!(wanted, Wanted::Identifier(of) if of.ends_with("::__Field"));
        match (self.name, self.index) {
            (Some(name), index) if is_derived || index.is_none() => {
                self.identity = is_derived.then(DefaultHasher::new);
                FormatAdapter::new(StrDeserializer::<ReadError>::new(name)).give(wanted, visitor)
            }
            (_, index) => {
                let index = U32Deserializer::<ReadError>::new(index.unwrap_or_default());
                FormatAdapter::new(index).give(wanted, visitor)
            }
        }
    }

    fn is_for_humans(&self) -> bool {
        true
    }

    fn identity(&mut self) -> Option<&mut dyn Hasher> {
        Some(self.identity.as_mut()?)
    }
}

impl<'de> AnyDeserializer<'de> for ShapeProbe<'_> {
    fn give(&mut self, wanted: Wanted, visitor: &mut dyn AnyVisitor<'de>) -> Read {
        if let Some([]) = self.path {
            self.arrive(wanted, visitor)?;
        }
        let (number, text, len_bytes) = FILLERS[self.log.borrow().filler];
        let mut leaf = |word, filler: Given<'_, 'de>| {
            self.enter(word, ShapePart::Word(word), 0)?;
            visitor.visit(filler)
        };
        match wanted {
            Wanted::Bool => leaf("bool", Given::Bool(false)),
            Wanted::I8 => leaf("i8", Given::I8(number.cast_signed())),
            Wanted::I16 => leaf("i16", Given::I16(number.into())),
            Wanted::I32 => leaf("i32", Given::I32(number.into())),
            Wanted::I64 => leaf("i64", Given::I64(number.into())),
            Wanted::I128 => leaf("i128", Given::I128(number.into())),
            Wanted::U8 => leaf("u8", Given::U8(number)),
            Wanted::U16 => leaf("u16", Given::U16(number.into())),
            Wanted::U32 => leaf("u32", Given::U32(number.into())),
            Wanted::U64 => leaf("u64", Given::U64(number.into())),
            Wanted::U128 => leaf("u128", Given::U128(number.into())),
            Wanted::F32 => leaf("f32", Given::F32(number.into())),
            Wanted::F64 => leaf("f64", Given::F64(number.into())),
            Wanted::Char => leaf("char", Given::Char('a')),
            Wanted::Str | Wanted::String => leaf("str", Given::Str(text)),
            Wanted::Bytes | Wanted::ByteBuf => leaf("[u8]", Given::Bytes(&vec![number; len_bytes])),
            Wanted::Unit | Wanted::UnitStruct(_) => leaf("()", Given::Unit),
            Wanted::Any | Wanted::Identifier(_) | Wanted::IgnoredAny => {
                leaf(UNREADABLE, Given::Unit)
            }
            Wanted::NewtypeStruct(_, name) => {
                self.log.borrow_mut().has_met_an_object |= name == "ObjectId";
                visitor.visit(Given::Newtype(self))
            }
            Wanted::Option(of) => match self.enter(of, ShapePart::Option, 1)?.optional() {
                ShapeParts { len: 0, .. } => visitor.visit(Given::None),
                parts => visitor.visit(Given::Some(&mut parts.part(0))),
            },
            Wanted::Seq(of) => visitor.visit(Given::Seq(
                &mut self.enter(of, ShapePart::List, 1)?.optional(),
            )),
            Wanted::Map(of) => visitor.visit(Given::Map(
                &mut self.enter(of, ShapePart::Map, 2)?.optional(),
            )),
            Wanted::Tuple(of, len) | Wanted::TupleStruct(of, _, len) => visitor.visit(Given::Seq(
                &mut self.enter(of, ShapePart::Tuple(len), len)?,
            )),
            Wanted::Struct(of, owner, names) => {
                let mut parts = self.enter(of, ShapePart::Struct((owner, names)), names.len())?;
                let by_name = self.log.borrow().by_name;
                match parts.steered {
                    Some((next, _)) if by_name => visitor.visit(Given::Map(&mut ShapeParts {
                        names,
                        next,
                        len: next + 1,
                        ..parts
                    })),
                    _ => visitor.visit(Given::Seq(&mut parts)),
                }
            }
            Wanted::Enum(of, owner, names) => {
                let parts = self.enter(of, ShapePart::Enum((owner, names)), names.len())?;
                visitor.visit(Given::Enum(&mut ShapeParts { names, ..parts }))
            }
        }
    }

    fn is_for_humans(&self) -> bool {
        false
    }
}

impl<'de> AnySeq<'de> for ShapeParts<'_> {
    fn element(&mut self, seed: &mut dyn AnySeed<'de>) -> Read {
        self.next_part(seed).map(drop)
    }
}

impl<'de> AnyMap<'de> for ShapeParts<'_> {
    fn key(&mut self, seed: &mut dyn AnySeed<'de>) -> Read {
        self.next_key(seed).map(drop)
    }

    fn value(&mut self, seed: &mut dyn AnySeed<'de>) -> Read {
        self.element(seed)
    }

    /// A map's value is reached with no key, since that might refuse every filler.
    fn entry(&mut self, key: &mut dyn AnySeed<'de>, value: &mut dyn AnySeed<'de>) -> Read {
        if self.names.is_empty() && self.wanted() == 1 {
            return value.read(&mut self.part(1)).and_then(|()| give_up());
        }
        if self.next_key(key)? && !self.next_part(value)? {
            return give_up();
        }
        Ok(())
    }
}

impl<'de> AnyEnum<'de> for ShapeParts<'_> {
    fn variant(&mut self, seed: &mut dyn AnySeed<'de>) -> Read {
        let name = self.names.get(self.wanted()).copied();
        self.identify(seed, name, Some(self.wanted() as u32))
    }

    fn unit(&mut self) -> Read {
        (self
            .part(self.wanted())
            .enter("()", ShapePart::Word("()"), 0))
        .map(drop)
    }

    fn newtype(&mut self, seed: &mut dyn AnySeed<'de>) -> Read {
        seed.read(&mut self.part(self.wanted()))
    }

    fn tuple(&mut self, of: TypeName, len: usize, visitor: &mut dyn AnyVisitor<'de>) -> Read {
        self.part(self.wanted())
            .give(Wanted::Tuple(of, len), visitor)
    }

    fn fields(
        &mut self,
        of: TypeName,
        names: MemberNames,
        visitor: &mut dyn AnyVisitor<'de>,
    ) -> Read {
        self.part(self.wanted())
            .give(Wanted::Struct(of, "", names), visitor)
    }
}
