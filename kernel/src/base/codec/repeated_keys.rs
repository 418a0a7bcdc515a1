//! Finding a map that holds one key twice. A list of pairs has the shape of a map, so a later build can read it as one.

use std::collections::HashSet;

use serde::Deserialize;

use super::bytes::{Cursor, MAX_STACK_BYTES};
use super::shape::Shape;
use crate::base::platform::stack_position;

/// Whether any map in a value has a key twice, as far as the bytes can be followed.
pub(super) fn has_repeated_key(shape: &Shape, bytes: &[u8]) -> bool {
    let mut walk = Walk {
        cursor: Cursor::new(bytes),
        stack_start: stack_position(),
        has_found: false,
    };
    if shape.has(&|part| matches!(part, Shape::Map(_))) {
        walk.skip(shape, None);
    }
    walk.has_found
}

/// A shape, with those that it is a part of.
struct Lineage<'a> {
    shape: &'a Shape,
    parent: Option<&'a Lineage<'a>>,
}

/// Its methods return `None` where the bytes cannot be followed.
struct Walk<'a> {
    cursor: Cursor<'a>,
    stack_start: usize,
    has_found: bool,
}

impl<'a> Walk<'a> {
    fn skip(&mut self, shape: &Shape, parent: Option<&Lineage<'_>>) -> Option<()> {
        if stack_position().abs_diff(self.stack_start) > MAX_STACK_BYTES {
            return None;
        }
        let here = Some(&Lineage { shape, parent });
        match shape {
            Shape::Word(word) => self.skip_word(word),
            Shape::Bytes(_) => None,
            Shape::Again(levels) => {
                let ancestor = std::iter::successors(here, |it| it.parent).nth(*levels)?;
                self.skip(ancestor.shape, ancestor.parent)
            }
            // An option is written like a list of at most one.
            Shape::Option(part) | Shape::List(part) => {
                (0..self.take::<usize>()?).try_for_each(|_| self.skip(part, here))
            }
            Shape::Map(parts) => {
                let mut keys = HashSet::new();
                (0..self.take::<usize>()?).try_for_each(|_| {
                    let start = self.cursor.rest();
                    self.skip(&parts[0], here)?;
                    let key = &start[..start.len() - self.cursor.rest().len()];
                    self.has_found |= !keys.insert(key);
                    self.skip(&parts[1], here)
                })
            }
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
