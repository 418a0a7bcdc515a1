//! The bytes of made-up values, which between them reach every part of a shape.

use super::bytes::put;
use super::probe::{FILLERS, Filler};
use super::shape::Shape;

/// More would make setting up slow. A type that needs them has its real values checked instead.
const MAX_PATHS: usize = 4096;

/// For the whole, and for each variant and each part that may be absent, some values that have it. A type
/// that checks itself may refuse them. `None` if there would be too many.
///
/// A list whose element is the part in question has that so many times.
pub(super) fn samples(shape: &Shape, repeats: u8) -> Option<impl Iterator<Item = Vec<Vec<u8>>>> {
    let mut paths = vec![Vec::new()];
    find_paths(shape, &mut Vec::new(), &mut paths);
    (paths.len() <= MAX_PATHS).then(|| {
        paths.into_iter().map(move |path| {
            Vec::from_iter(FILLERS.into_iter().filter_map(|filler| {
                let mut sample = SampleBytes {
                    filler,
                    repeats,
                    bytes: Vec::new(),
                    ancestors: Vec::new(),
                    has_recursed: false,
                };
                sample.write(shape, &path).map(|()| sample.bytes)
            }))
        })
    })
}

fn find_paths(shape: &Shape, path: &mut Vec<usize>, paths: &mut Vec<Vec<usize>>) {
    let is_a_choice = matches!(
        shape,
        Shape::Option(_) | Shape::List(_) | Shape::Map(_) | Shape::Enum(_)
    );
    for (index, part) in shape.parts().into_iter().enumerate() {
        path.push(index);
        paths.extend(is_a_choice.then(|| path.clone()));
        find_paths(part, path, paths);
        path.pop();
    }
}

struct SampleBytes<'a> {
    filler: Filler,
    repeats: u8,
    bytes: Vec<u8>,
    ancestors: Vec<&'a Shape>,
    has_recursed: bool,
}

impl<'a> SampleBytes<'a> {
    /// Appends the smallest value that has the part at the end of `path`.
    fn write(&mut self, shape: &'a Shape, path: &[usize]) -> Option<()> {
        self.ancestors.push(shape);
        let written = self.write_parts(shape, path);
        self.ancestors.pop();
        written
    }

    fn write_parts(&mut self, shape: &'a Shape, path: &[usize]) -> Option<()> {
        let (wanted, rest) = path.split_first().unzip();
        let rest = rest.unwrap_or_default();
        match shape {
            Shape::Word(word) => return self.write_word(word),
            Shape::Again(levels) => {
                let ancestor = *self
                    .ancestors
                    .iter()
                    .rev()
                    .nth(*levels)
                    .filter(|_| !self.has_recursed)?;
                self.has_recursed = true;
                let written = self.write(ancestor, &[]);
                self.has_recursed = false;
                return written;
            }
            Shape::Enum(variants) => {
                let start = self.bytes.len();
                let mut choices = (variants.all.iter().enumerate())
                    .filter(|(index, _)| wanted.is_none_or(|wanted| wanted == index));
                return choices.find_map(|(index, (_, variant))| {
                    self.bytes.truncate(start);
                    put(&index, &mut self.bytes).ok()?;
                    self.write(variant, rest)
                });
            }
            Shape::Array(part, len) => {
                return (0..*len)
                    .try_for_each(|index| self.write(part, if index == 0 { rest } else { &[] }));
            }
            Shape::List(part) if wanted.is_some() && rest.is_empty() => {
                self.bytes.push(self.repeats);
                return (0..self.repeats).try_for_each(|_| self.write(part, &[]));
            }
            Shape::Option(_) | Shape::List(_) | Shape::Map(_) => {
                self.bytes.push(wanted.is_some().into());
                if wanted.is_none() {
                    return Some(());
                }
            }
            Shape::Tuple(_) | Shape::Struct(_) => {}
        }
        (shape.parts().into_iter().enumerate()).try_for_each(|(index, part)| {
            self.write(part, if wanted == Some(&index) { rest } else { &[] })
        })
    }

    fn write_word(&mut self, word: &str) -> Option<()> {
        let ((number, text, len_bytes), bytes) = (self.filler, &mut self.bytes);
        let written = match word {
            "()" => Ok(()),
            "bool" => put(&(number > 0), bytes),
            "u8" | "i8" | "u16" | "u32" | "u64" | "u128" => put(&number, bytes),
            "i16" | "i32" | "i64" | "i128" => put(&i16::from(number), bytes),
            "f32" => put(&f32::from(number), bytes),
            "f64" => put(&f64::from(number), bytes),
            "char" => put(&'a', bytes),
            "str" => put(text, bytes),
            "[u8]" => put(&vec![number; len_bytes], bytes),
            _ => return None,
        };
        written.ok()
    }
}
