//! Finding where two values of one shape differ, from their bytes alone.

use std::collections::BTreeMap;

use super::bytes::{Cursor, whole};
use super::repeated_keys::{Lineage, take_value};
use super::shape::Shape;
use crate::base::object_id::ObjectId;

/// A value that is nested deeper differs as a whole.
const MAX_DEPTH: usize = 64;

/// Takes whose value differs, a path such as `.items[2].count`, and the two values there in words. Returns whether to go on.
pub(crate) type Report<'a> = &'a mut dyn FnMut(Option<ObjectId>, &str, [Option<String>; 2]) -> bool;

/// A value inside another, after its label.
type Member<'a> = (String, &'a Shape, &'a [u8]);

/// Reports the innermost parts that differ.
pub(crate) fn compare(shape: &Shape, values: [&[u8]; 2], report: Report<'_>) {
    compare_within(shape, None, values.map(Some), &mut String::new(), 0, report);
}

/// The same for each object of two tracked columns. `None` if they cannot be read.
pub(crate) fn compare_columns(
    shape: &Shape,
    columns: [&[u8]; 2],
    report: Report<'_>,
) -> Option<()> {
    let chain =
        Vec::from_iter(std::iter::successors(Some(shape), |shape| shape.parts().pop()).take(5));
    let &[.., value] = chain.first_chunk::<5>()?;
    let mut by_object = BTreeMap::<_, [Option<&[u8]>; 2]>::new();
    for (side, bytes) in columns.into_iter().enumerate() {
        let mut cursor = Cursor::new(bytes);
        for index in 0..cursor.take().ok()? {
            if let Some(half) = cursor.take().ok()? {
                by_object.entry((index, half)).or_default()[side] =
                    Some(take_value(&mut cursor, value, None)?);
            }
        }
    }
    by_object
        .into_iter()
        .all(|((index, half), values): ((u32, u32), _)| {
            let object = Some(ObjectId::new(index, half << 1 | 1));
            compare_within(
                value,
                None,
                values,
                &mut String::new(),
                0,
                &mut |_, path, words| report(object, path, words),
            )
        });
    Some(())
}

fn compare_within(
    shape: &Shape,
    parent: Option<&Lineage<'_>>,
    values: [Option<&[u8]>; 2],
    path: &mut String,
    depth: usize,
    report: Report<'_>,
) -> bool {
    let here = &Lineage { shape, parent };
    if values[0] == values[1] {
        return true;
    } else if let Shape::Again(levels) = shape
        && let Some(ancestor) = here.ancestor(*levels)
    {
        return compare_within(ancestor.shape, ancestor.parent, values, path, depth, report);
    }
    let words = || values.map(|bytes| bytes.map(|bytes| in_words(shape, bytes)));
    let is_a_choice = matches!(shape, Shape::Option(_) | Shape::Enum(_));
    let members = values.map(|bytes| members_of(here, bytes?).filter(|_| depth < MAX_DEPTH));
    let ([Some(ones), Some(others)], false) = (members, is_a_choice && words()[0] != words()[1])
    else {
        return report(None, path, words());
    };
    let mut others_by_label =
        BTreeMap::from_iter(others.iter().map(|(label, _, bytes)| (label, *bytes)));
    let mut pairs = Vec::from_iter((ones.iter()).map(|(label, shape, bytes)| {
        (label, *shape, [Some(*bytes), others_by_label.remove(label)])
    }));
    let only_in_other = others
        .iter()
        .filter(|(label, ..)| others_by_label.contains_key(label));
    pairs.extend(only_in_other.map(|(label, shape, bytes)| (label, *shape, [None, Some(*bytes)])));
    pairs.into_iter().all(|(label, shape, values)| {
        path.push_str(label);
        let goes_on = compare_within(shape, Some(here), values, path, depth + 1, report);
        path.truncate(path.len() - label.len());
        goes_on
    })
}

/// `None` for a value that has none, or whose bytes cannot be followed.
fn members_of<'a>(here: &Lineage<'a>, bytes: &'a [u8]) -> Option<Vec<Member<'a>>> {
    let cursor = &mut Cursor::new(bytes);
    let take = |cursor: &mut Cursor<'a>, label, shape: &'a Shape| {
        Some((label, shape, take_value(cursor, shape, Some(here))?))
    };
    // No list of a real state has more items than its whole has bytes, unless they take none.
    let len = |cursor: &mut Cursor<'a>| {
        cursor
            .take::<usize>()
            .ok()
            .filter(|&len| len <= bytes.len())
    };
    match here.shape {
        Shape::Word(_) | Shape::Again(_) => None,
        Shape::Option(part) => (0..len(cursor)?)
            .map(|_| take(cursor, String::new(), part))
            .collect(),
        Shape::List(part) => (0..len(cursor)?)
            .map(|nth| take(cursor, format!("[{nth}]"), part))
            .collect(),
        Shape::Array(part, len) => (0..*len)
            .map(|nth| take(cursor, format!("[{nth}]"), part))
            .collect(),
        Shape::Tuple(parts) => (parts.iter().enumerate())
            .map(|(nth, part)| take(cursor, format!("[{nth}]"), part))
            .collect(),
        Shape::Struct(fields) => (fields.all.iter())
            .map(|(names, part)| take(cursor, format!(".{}", names.join("|")), part))
            .collect(),
        Shape::Map(parts) => {
            let entries = 0..len(cursor)?;
            let entry = |_| {
                let key = take_value(cursor, &parts[0], Some(here))?;
                let label = match parts[0] {
                    Shape::Word(_) => format!("[{}]", in_words(&parts[0], key)),
                    _ => format!("[{key:02x?}]"),
                };
                take(cursor, label, &parts[1])
            };
            entries.map(entry).collect()
        }
        Shape::Enum(variants) => {
            let (names, variant) = variants.all.get(cursor.take::<usize>().ok()?)?;
            Some(vec![take(
                cursor,
                format!(".{}", names.join("|")),
                variant,
            )?])
        }
    }
}

/// A number or a text, the name of a variant, or else `..`.
fn in_words(shape: &Shape, bytes: &[u8]) -> String {
    fn debug<T: serde::de::DeserializeOwned + std::fmt::Debug>(bytes: &[u8]) -> Option<String> {
        whole::<T>(bytes).ok().map(|value| format!("{value:?}"))
    }
    let first = || Cursor::new(bytes).take::<usize>().ok();
    let words = match shape {
        Shape::Word("bool") => debug::<bool>(bytes),
        Shape::Word("u8") => debug::<u8>(bytes),
        Shape::Word("i8") => debug::<i8>(bytes),
        Shape::Word("u16" | "u32" | "u64" | "u128") => debug::<u128>(bytes),
        Shape::Word("i16" | "i32" | "i64" | "i128") => debug::<i128>(bytes),
        Shape::Word("f32") => debug::<f32>(bytes),
        Shape::Word("f64") => debug::<f64>(bytes),
        Shape::Word("char" | "str") => debug::<String>(bytes),
        Shape::Option(_) => first().map(|tag| if tag == 0 { "None" } else { "Some" }.to_owned()),
        Shape::Enum(variants) => {
            first().and_then(|index| Some(variants.all.get(index)?.0.join("|")))
        }
        _ => None,
    };
    words.unwrap_or_else(|| "..".to_owned())
}
