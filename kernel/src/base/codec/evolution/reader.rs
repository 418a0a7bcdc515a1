//! Following a plan through a value's bytes, as a deserializer for the type that is wanted.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::BTreeMap;

use serde::Deserialize;
use serde::de::Error as _;

use super::migration::Migration;
use super::outline::{NodeId, Outline};
use super::plan::{Action, Integer, Step, StepId, Variant};
use crate::base::codec::any_deserializer::{
    AnyDeserializer, AnyEnum, AnyMap, AnySeed, AnySeq, AnyVisitor, Given, MemberNames, Read,
    ReadError, TypeName, Wanted, out_of_turn,
};
use crate::base::codec::bytes::{Cursor, StateError, TOO_DEEP};
use crate::base::codec::layout::Transcribe;
use crate::base::platform::stack_position;

/// How many more elements that take no bytes a value may have than it has bytes. Nothing else bounds their count.
const MAX_EMPTY_ELEMENTS: usize = 4096;

/// What lasts for the whole of one value.
pub(super) struct Reading<'a> {
    steps: &'a [Step],
    /// The first refusal, which is the innermost and so knows its field. Serde's errors only unwind from it.
    refusal: OnceCell<String>,
    /// How many entries each list or map of the wanted type has been given.
    entries: RefCell<BTreeMap<NodeId, usize>>,
    empty_elements_left: Cell<usize>,
    stack_start: usize,
    max_stack_bytes: usize,
}

impl<'a> Reading<'a> {
    pub(super) fn new(steps: &'a [Step], len_bytes: usize, max_stack_bytes: usize) -> Self {
        Self {
            steps,
            refusal: OnceCell::new(),
            entries: RefCell::default(),
            empty_elements_left: Cell::new(MAX_EMPTY_ELEMENTS + len_bytes),
            stack_start: stack_position(),
            max_stack_bytes,
        }
    }

    /// What the migration of a step makes of all the bytes.
    pub(super) fn migrate_whole(
        &self,
        step: StepId,
        bytes: &[u8],
        outline: &Outline,
    ) -> Result<Vec<u8>, StateError> {
        self.read_all(step, bytes, outline, &|reader| match reader.action() {
            Action::Migrate {
                migration, before, ..
            } => reader.migrate(migration, *before),
            _ => Err(out_of_turn()),
        })
    }

    /// The bytes as the wanted type writes them, and how many entries each of its lists was given.
    pub(super) fn transcribe(
        self,
        step: StepId,
        bytes: &[u8],
        outline: &Outline,
        transcribe: Transcribe,
    ) -> Result<(Vec<u8>, BTreeMap<NodeId, usize>), StateError> {
        let written = self.read_all(step, bytes, outline, &|mut reader| {
            let mut written = Vec::with_capacity(bytes.len());
            (transcribe(&mut reader, &mut written)).map_err(|error| reader.blame(&error.0))?;
            Ok(written)
        })?;
        Ok((written, self.entries.into_inner()))
    }

    fn read_all(
        &self,
        step: StepId,
        bytes: &[u8],
        outline: &Outline,
        read: &dyn Fn(Reader<'_>) -> Read<Vec<u8>>,
    ) -> Result<Vec<u8>, StateError> {
        let position = &Cell::new(0);
        let written = read(Reader {
            reading: self,
            bytes,
            position,
            outline,
            counts_entries: true,
            step,
        });
        // A type may have swallowed the error, and gone on from the wrong place.
        if let Some(refusal) = self.refusal.get() {
            return Err(StateError(refusal.clone()));
        }
        let written = written?;
        Cursor::new(&bytes[position.get()..]).finish()?;
        Ok(written)
    }

    #[cold]
    fn refuse(&self, refusal: impl FnOnce() -> String) -> ReadError {
        self.refusal.get_or_init(refusal);
        ReadError::custom("")
    }
}

/// Gives the part that one step reads.
#[derive(Clone, Copy)]
struct Reader<'a> {
    reading: &'a Reading<'a>,
    bytes: &'a [u8],
    position: &'a Cell<usize>,
    /// Of the type that is being made, which may be one that a migration takes.
    outline: &'a Outline,
    counts_entries: bool,
    step: StepId,
}

impl<'a> Reader<'a> {
    fn at(self, step: StepId) -> Self {
        Self { step, ..self }
    }

    fn action(&self) -> &'a Action {
        &self.reading.steps[self.step].action
    }

    fn node(&self) -> NodeId {
        self.reading.steps[self.step].node
    }

    /// Refuses the value because of this part.
    #[cold]
    fn blame(&self, cause: &dyn std::fmt::Display) -> ReadError {
        (self.reading).refuse(|| match &*self.outline.name_of(self.node(), None) {
            "it" => cause.to_string(),
            name => format!("{name}: {cause}"),
        })
    }

    fn take<T: Deserialize<'a>>(&self) -> Read<T> {
        let mut cursor = Cursor::new(&self.bytes[self.position.get()..]);
        let value = cursor.take().map_err(|error| self.blame(&error.0))?;
        self.position.set(self.bytes.len() - cursor.rest().len());
        Ok(value)
    }

    fn take_as_stored<'de>(&self, wanted: Wanted) -> Read<Given<'a, 'de>> {
        Ok(match wanted {
            Wanted::Bool => Given::Bool(self.take()?),
            Wanted::I8 => Given::I8(self.take()?),
            Wanted::I16 => Given::I16(self.take()?),
            Wanted::I32 => Given::I32(self.take()?),
            Wanted::I64 => Given::I64(self.take()?),
            Wanted::I128 => Given::I128(self.take()?),
            Wanted::U8 => Given::U8(self.take()?),
            Wanted::U16 => Given::U16(self.take()?),
            Wanted::U32 => Given::U32(self.take()?),
            Wanted::U64 => Given::U64(self.take()?),
            Wanted::U128 => Given::U128(self.take()?),
            Wanted::F32 => Given::F32(self.take()?),
            Wanted::F64 => Given::F64(self.take()?),
            Wanted::Char => Given::Char(self.take()?),
            Wanted::Str | Wanted::String => Given::Str(self.take()?),
            Wanted::Bytes | Wanted::ByteBuf => Given::Bytes(self.take()?),
            Wanted::Unit | Wanted::UnitStruct(_) => Given::Unit,
            _ => return Err(out_of_turn()),
        })
    }

    /// No cast loses anything, since `wanted` holds every value of `stored`.
    fn take_widened<'de>(&self, stored: Integer, wanted: Integer) -> Read<Given<'a, 'de>> {
        let number: i128 = match (stored.is_signed, stored.bits) {
            (false, 8) => self.take::<u8>()?.into(),
            (false, 16) => self.take::<u16>()?.into(),
            (false, 32) => self.take::<u32>()?.into(),
            (false, _) => self.take::<u64>()?.into(),
            (true, 8) => self.take::<i8>()?.into(),
            (true, 16) => self.take::<i16>()?.into(),
            (true, 32) => self.take::<i32>()?.into(),
            (true, _) => self.take::<i64>()?.into(),
        };
        Ok(match (wanted.is_signed, wanted.bits) {
            (false, 16) => Given::U16(number as u16),
            (false, 32) => Given::U32(number as u32),
            (false, 64) => Given::U64(number as u64),
            (false, _) => Given::U128(number as u128),
            (true, 16) => Given::I16(number as i16),
            (true, 32) => Given::I32(number as i32),
            (true, 64) => Given::I64(number as i64),
            (true, _) => Given::I128(number),
        })
    }

    fn migrate(self, migration: &'a Migration, before: StepId) -> Read<Vec<u8>> {
        let mut old = Self {
            outline: &migration.old,
            counts_entries: false,
            ..self.at(before)
        };
        let mut new = Vec::new();
        (migration.convert)(&mut old, &mut new).map_err(|error| self.blame(&error.0))?;
        Ok(new)
    }

    fn parts(self, steps: PartSteps<'a>, len: usize) -> Parts<'a> {
        Parts {
            whole: self,
            steps,
            next: 0,
            len,
        }
    }

    fn follow<'de>(mut self, wanted: Wanted, visitor: &mut dyn AnyVisitor<'de>) -> Read {
        match (self.action(), wanted) {
            (&Action::Forward(step), _) => self.at(step).give(wanted, visitor),
            (
                Action::Migrate {
                    migration,
                    before,
                    after,
                },
                _,
            ) => {
                let (bytes, position) = (&self.migrate(migration, *before)?, &Cell::new(0));
                let mut new = Reader {
                    bytes,
                    position,
                    ..self.at(*after)
                };
                new.give(wanted, visitor)
            }
            (_, Wanted::NewtypeStruct(..)) => visitor.visit(Given::Newtype(&mut self)),
            (Action::AsStored, Wanted::Tuple(_, 0) | Wanted::TupleStruct(_, _, 0)) => {
                visitor.visit(Given::Seq(&mut self.parts(PartSteps::Each(&[]), 0)))
            }
            (Action::AsStored, _) | (Action::List(_), Wanted::Bytes | Wanted::ByteBuf) => {
                visitor.visit(self.take_as_stored(wanted)?)
            }
            (&Action::Widen { stored, wanted }, _) => {
                visitor.visit(self.take_widened(stored, wanted)?)
            }
            (&Action::Option(step), _) => match self.take()? {
                true => visitor.visit(Given::Some(&mut self.at(step))),
                false => visitor.visit(Given::None),
            },
            (&Action::List(step), _) => {
                let entries = &mut self.parts(PartSteps::Repeated(step), self.take()?);
                if self.counts_entries && entries.len > 0 {
                    let mut counts = self.reading.entries.borrow_mut();
                    let count = counts.entry(self.node()).or_default();
                    *count = count.saturating_add(entries.len);
                }
                match wanted {
                    Wanted::Map(_) => visitor.visit(Given::Map(entries)),
                    _ => visitor.visit(Given::Seq(entries)),
                }
            }
            (Action::Tuple { parts, .. }, _) => {
                let parts = &mut self.parts(PartSteps::Each(parts), parts.len());
                visitor.visit(Given::Seq(parts))
            }
            (Action::Struct { fields, is_whole }, _) => {
                let fields = &mut self.parts(PartSteps::Named(fields), fields.len());
                match is_whole {
                    true => visitor.visit(Given::Seq(fields)),
                    false => visitor.visit(Given::Map(fields)),
                }
            }
            (Action::Enum(variants), _) => match variants.get(self.take::<u32>()? as usize) {
                Some(&Variant::Kept { index, step }) => {
                    let content = self.at(step);
                    visitor.visit(Given::Enum(&mut Choice { index, content }))
                }
                Some(Variant::Gone(label)) => Err(self.reading.refuse(|| {
                    (self.outline).refusal(self.node(), Some(label), "is in use and is gone")
                })),
                None => Err(self.blame(&"the bytes are no value of its type")),
            },
        }
    }
}

impl<'de> AnyDeserializer<'de> for Reader<'_> {
    fn give(&mut self, wanted: Wanted, visitor: &mut dyn AnyVisitor<'de>) -> Read {
        if stack_position().abs_diff(self.reading.stack_start) > self.reading.max_stack_bytes {
            return Err(self.reading.refuse(|| TOO_DEEP.to_owned()));
        }
        (self.follow(wanted, visitor)).map_err(|error| self.blame(&error))
    }

    fn is_for_humans(&self) -> bool {
        false
    }
}

#[derive(Clone, Copy)]
enum PartSteps<'a> {
    Repeated(StepId),
    Each(&'a [StepId]),
    Named(&'a [(&'static str, StepId)]),
}

/// The elements of a list, the entries of a map, or the fields of a tuple or a struct.
struct Parts<'a> {
    whole: Reader<'a>,
    steps: PartSteps<'a>,
    next: usize,
    len: usize,
}

impl Parts<'_> {
    fn read(&self, step: StepId, seed: &mut dyn AnySeed<'_>) -> Read {
        let mut part = self.whole.at(step);
        let start = part.position.get();
        // A type that checks itself refuses after it has been given its part.
        seed.read(&mut part).map_err(|error| part.blame(&error))?;
        if matches!(self.steps, PartSteps::Repeated(_)) && part.position.get() == start {
            let left = &part.reading.empty_elements_left;
            let too_many = || (self.whole).blame(&"it has too many elements that take no bytes");
            left.set(left.get().checked_sub(1).ok_or_else(too_many)?);
        }
        Ok(())
    }

    /// The step of a map's key, or with 1 that of its value.
    fn half_of_entry(&self, entry: StepId, half: usize) -> Read<StepId> {
        match self.whole.at(entry).action() {
            Action::Tuple { parts, .. } if parts.len() == 2 => Ok(parts[half]),
            _ => Err(out_of_turn()),
        }
    }
}

impl<'de> AnySeq<'de> for Parts<'_> {
    fn element(&mut self, seed: &mut dyn AnySeed<'de>) -> Read {
        if self.next == self.len {
            return Ok(());
        }
        let step = match self.steps {
            PartSteps::Repeated(step) => step,
            PartSteps::Each(steps) => steps[self.next],
            PartSteps::Named(fields) => fields[self.next].1,
        };
        self.next += 1;
        self.read(step, seed)
    }

    fn elements_left(&self) -> Option<usize> {
        let bytes_left = self.whole.bytes.len() - self.whole.position.get();
        Some(self.len - self.next).filter(|&left| left <= bytes_left)
    }
}

impl<'de> AnyMap<'de> for Parts<'_> {
    fn key(&mut self, seed: &mut dyn AnySeed<'de>) -> Read {
        match self.steps {
            _ if self.next == self.len => Ok(()),
            PartSteps::Repeated(entry) => self.read(self.half_of_entry(entry, 0)?, seed),
            PartSteps::Named(fields) => seed.read(&mut Identifier::Field(fields[self.next].0)),
            PartSteps::Each(_) => Err(out_of_turn()),
        }
    }

    fn value(&mut self, seed: &mut dyn AnySeed<'de>) -> Read {
        match self.steps {
            PartSteps::Repeated(entry) if self.next < self.len => {
                self.next += 1;
                let mut value = self.whole.at(self.half_of_entry(entry, 1)?);
                seed.read(&mut value).map_err(|error| value.blame(&error))
            }
            _ => self.element(seed),
        }
    }

    fn entry(&mut self, key: &mut dyn AnySeed<'de>, value: &mut dyn AnySeed<'de>) -> Read {
        self.key(key).and_then(|()| self.value(value))
    }
}

/// Says which field or variant comes next.
pub(super) enum Identifier {
    Field(&'static str),
    Variant(u32),
}

impl<'de> AnyDeserializer<'de> for Identifier {
    fn give(&mut self, _: Wanted, visitor: &mut dyn AnyVisitor<'de>) -> Read {
        visitor.visit(match *self {
            Self::Field(name) => Given::BorrowedStr(name),
            Self::Variant(index) => Given::U32(index),
        })
    }

    fn is_for_humans(&self) -> bool {
        false
    }
}

/// A variant, by the index that it has now.
struct Choice<'a> {
    index: u32,
    content: Reader<'a>,
}

impl<'de> AnyEnum<'de> for Choice<'_> {
    fn variant(&mut self, seed: &mut dyn AnySeed<'de>) -> Read {
        seed.read(&mut Identifier::Variant(self.index))
    }

    fn unit(&mut self) -> Read {
        Ok(())
    }

    fn newtype(&mut self, seed: &mut dyn AnySeed<'de>) -> Read {
        (seed.read(&mut self.content)).map_err(|error| self.content.blame(&error))
    }

    fn tuple(&mut self, of: TypeName, len: usize, visitor: &mut dyn AnyVisitor<'de>) -> Read {
        self.content.give(Wanted::Tuple(of, len), visitor)
    }

    fn fields(
        &mut self,
        of: TypeName,
        names: MemberNames,
        visitor: &mut dyn AnyVisitor<'de>,
    ) -> Read {
        self.content.give(Wanted::Struct(of, "", names), visitor)
    }
}
