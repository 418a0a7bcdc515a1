//! Finding entries that a load would lose. A list has the shape of a set, and a list of pairs that of a map, so a later
//! build can read it as one.

use std::collections::HashSet;

use serde::Deserialize;

use super::bytes::{Cursor, MAX_STACK_BYTES, StateError};
use super::layout::{RoundTrip, kept_of};
use super::samples::samples;
use super::shape::Shape;
use crate::base::platform::stack_position;

/// For a type with a map or a set in it.
pub(super) struct KeyCheck {
    shape: Shape,
    /// Some list of the type drops a repeated element. Serde shows a set as it does a list.
    has_set: bool,
    round_trip: RoundTrip,
    max_stack_bytes: usize,
}

impl KeyCheck {
    pub(super) fn of(shape: &Shape, round_trip: RoundTrip, max_stack_bytes: usize) -> Option<Self> {
        let mut check = Self {
            shape: shape.clone(),
            has_set: true,
            round_trip,
            max_stack_bytes,
        };
        let mut doubled = samples(shape, 2).into_iter().flatten().flatten();
        check.has_set = shape.has(&|part| matches!(part, Shape::List(_)))
            && doubled.any(|sample| check.loses_entries(&sample));
        (check.has_set || shape.has(&|part| matches!(part, Shape::Map(_)))).then_some(check)
    }

    /// Refuses stored bytes of which the type would keep only some entries.
    pub(super) fn check(&self, bytes: &[u8]) -> Result<(), StateError> {
        if self.loses_entries(bytes) {
            return Err(
                "what is now a map or a set was stored with one key twice, and would lose entries: keep it a list, or \
                 wrap it in a struct with a named field and merge them in a migration"
                    .into(),
            );
        }
        Ok(())
    }

    fn loses_entries(&self, bytes: &[u8]) -> bool {
        let stored = self.count_repeats(bytes);
        stored > 0
            && kept_of(self.round_trip, bytes, self.max_stack_bytes)
                .is_some_and(|kept| kept.len() < bytes.len() && self.count_repeats(&kept) < stored)
    }

    /// How many keys come again in their map or list, as far as the bytes can be followed.
    fn count_repeats(&self, bytes: &[u8]) -> usize {
        let mut walk = Walk {
            cursor: Cursor::new(bytes),
            stack_start: stack_position(),
            counts_in_lists: self.has_set,
            repeats: 0,
        };
        walk.skip(&self.shape, None);
        walk.repeats
    }
}

/// The bytes of the next value, if they can be followed.
pub(super) fn take_value<'a>(
    cursor: &mut Cursor<'a>,
    shape: &Shape,
    parent: Option<&Lineage<'_>>,
) -> Option<&'a [u8]> {
    let bytes = cursor.rest();
    let mut walk = Walk {
        cursor: Cursor::new(bytes),
        stack_start: stack_position(),
        counts_in_lists: false,
        repeats: 0,
    };
    walk.skip(shape, parent)?;
    *cursor = walk.cursor;
    Some(&bytes[..bytes.len() - cursor.rest().len()])
}

/// A shape, with those that it is a part of.
pub(super) struct Lineage<'a> {
    pub(super) shape: &'a Shape,
    pub(super) parent: Option<&'a Lineage<'a>>,
}

impl Lineage<'_> {
    pub(super) fn ancestor(&self, levels: usize) -> Option<&Self> {
        std::iter::successors(Some(self), |it| it.parent).nth(levels)
    }
}

/// Its methods return `None` where the bytes cannot be followed.
struct Walk<'a> {
    cursor: Cursor<'a>,
    stack_start: usize,
    counts_in_lists: bool,
    repeats: usize,
}

impl<'a> Walk<'a> {
    fn skip(&mut self, shape: &Shape, parent: Option<&Lineage<'_>>) -> Option<()> {
        if stack_position().abs_diff(self.stack_start) > MAX_STACK_BYTES {
            return None;
        }
        let here = Some(&Lineage { shape, parent });
        match shape {
            Shape::Word(word) => self.skip_word(word),
            Shape::Again(levels) => {
                let ancestor = here?.ancestor(*levels)?;
                self.skip(ancestor.shape, ancestor.parent)
            }
            Shape::List(part) if self.counts_in_lists => self.skip_entries(part, None, here),
            // An option is written like a list of at most one.
            Shape::Option(part) | Shape::List(part) => {
                (0..self.take::<usize>()?).try_for_each(|_| self.skip(part, here))
            }
            Shape::Map(parts) => self.skip_entries(&parts[0], Some(&parts[1]), here),
            Shape::Array(part, len) => (0..*len).try_for_each(|_| self.skip(part, here)),
            Shape::Tuple(parts) => parts.iter().try_for_each(|part| self.skip(part, here)),
            Shape::Struct(fields) => {
                (fields.all.iter()).try_for_each(|(_, part)| self.skip(part, here))
            }
            Shape::Enum(variants) => {
                let (_, variant) = variants.all.get(self.take::<usize>()?)?;
                self.skip(variant, here)
            }
        }
    }

    fn skip_entries(
        &mut self,
        key: &Shape,
        value: Option<&Shape>,
        parent: Option<&Lineage<'_>>,
    ) -> Option<()> {
        let mut keys = HashSet::new();
        (0..self.take::<usize>()?).try_for_each(|_| {
            let start = self.cursor.rest();
            self.skip(key, parent)?;
            let key = &start[..start.len() - self.cursor.rest().len()];
            self.repeats += usize::from(!keys.insert(key));
            value.map_or(Some(()), |value| self.skip(value, parent))
        })
    }

    fn skip_word(&mut self, word: &str) -> Option<()> {
        match word {
            "()" => Some(()),
            "bool" | "u8" | "i8" => self.take::<u8>().map(drop),
            "u16" | "u32" | "u64" | "u128" | "i16" | "i32" | "i64" | "i128" => {
                self.take::<u128>().map(drop)
            }
            "f32" => self.take::<f32>().map(drop),
            "f64" => self.take::<f64>().map(drop),
            "char" | "str" | "[u8]" => self.take::<&[u8]>().map(drop),
            _ => None,
        }
    }

    fn take<T: Deserialize<'a>>(&mut self) -> Option<T> {
        self.cursor.take().ok()
    }
}
