//! Asking a type whether it has defaults for fields that were not stored, with no stored value at hand.
//!
//! The type is given made-up values for the other fields, and serde says what it misses. A field that refuses them all
//! leaves the question open, and then the first real value answers it.

use std::cell::Cell;

use super::outline::{Member, NodeId, Outline};
use super::reader::Identifier;
use crate::base::codec::any_deserializer::{AnyMap, AnySeed, AnySeq, Given, Read};
use crate::base::codec::probe::{FILLERS, give_filler, visit_part};
use crate::base::codec::shape::OR;
use crate::base::fault::contain;

/// The first new field of a struct that is known to have no default. `is_stored` is by field.
pub(super) fn field_without_default(
    outline: &Outline,
    node: NodeId,
    fields: &[Member],
    is_stored: &[bool],
) -> Option<String> {
    // Serde misses fields in their order, so those after the last new one need not be made up.
    let last_new = is_stored.iter().rposition(|is_stored| !is_stored)?;
    let given = (0..last_new).filter(|&place| is_stored[place]);
    let names = Vec::from_iter(given.map(|place| fields[place].key));
    let complaint = complaint(outline, node, &names, true)?;
    let name = complaint
        .strip_prefix("missing field `")?
        .strip_suffix('`')?;
    let is_named = |field: &Member| field.label.split(OR).any(|it| it == name);
    (fields[..=last_new].iter().any(is_named)).then(|| name.to_owned())
}

/// Whether a tuple is known to need more than so many parts.
pub(super) fn tuple_lacks_defaults(outline: &Outline, node: NodeId, len: usize) -> bool {
    complaint(outline, node, &vec![""; len], false)
        .is_some_and(|it| it.starts_with("invalid length"))
}

/// What the part says when it is given only these fields, if it takes each of them.
fn complaint(
    outline: &Outline,
    node: NodeId,
    names: &[&'static str],
    by_name: bool,
) -> Option<String> {
    let (ask, path) = (outline.ask?, &outline.probe_path(node));
    let mut fillers = vec![0; names.len()];
    loop {
        let refused = Cell::new(None);
        let visit = || {
            visit_part(ask, path, &|visitor| {
                let fields = &mut MadeUpFields {
                    names,
                    fillers: &fillers,
                    next: 0,
                    refused: &refused,
                };
                match by_name {
                    true => visitor.visit(Given::Map(fields)),
                    false => visitor.visit(Given::Seq(fields)),
                }
            })
        };
        let error = contain(visit).ok()??.err()?;
        match refused.get() {
            None => return Some(error.to_string()),
            Some(field) if fillers[field] + 1 < FILLERS.len() => fillers[field] += 1,
            Some(_) => return None,
        }
    }
}

struct MadeUpFields<'a> {
    names: &'a [&'static str],
    /// For each, its place among [`FILLERS`].
    fillers: &'a [usize],
    next: usize,
    /// The one that would not take its filler.
    refused: &'a Cell<Option<usize>>,
}

impl<'de> AnySeq<'de> for MadeUpFields<'_> {
    fn element(&mut self, seed: &mut dyn AnySeed<'de>) -> Read {
        let Some(&filler) = self.fillers.get(self.next) else {
            return Ok(());
        };
        self.next += 1;
        give_filler(filler, seed).inspect_err(|_| self.refused.set(Some(self.next - 1)))
    }
}

impl<'de> AnyMap<'de> for MadeUpFields<'_> {
    fn key(&mut self, seed: &mut dyn AnySeed<'de>) -> Read {
        (self.names.get(self.next)).map_or(Ok(()), |name| seed.read(&mut Identifier::Field(name)))
    }

    fn value(&mut self, seed: &mut dyn AnySeed<'de>) -> Read {
        self.element(seed)
    }

    fn entry(&mut self, key: &mut dyn AnySeed<'de>, value: &mut dyn AnySeed<'de>) -> Read {
        self.key(key).and_then(|()| self.value(value))
    }
}
