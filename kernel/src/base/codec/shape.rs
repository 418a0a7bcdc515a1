//! A type's *shape*: its serde form all the way down, in words such as `{at:(f32,f32),by:?u32}`.
//!
//! The words have the names of fields and variants but not of types, and are part of the file formats.

use std::fmt::{self, Display, Write};

/// Stands for a part that only a format which describes itself could read back.
pub(super) const UNREADABLE: &str = "!";
/// Stands for a part that could not be reached, so that a change to it would go unnoticed.
pub(super) const HIDDEN: &str = "#";
/// Stands between the names of a field or a variant that has aliases.
const OR: &str = "|";

#[derive(Clone, PartialEq)]
pub(crate) enum Shape {
    Word(&'static str),
    /// Plain bytes, so many.
    Bytes(usize),
    /// The same type as so many levels up.
    Again(usize),
    Option(Box<Shape>),
    List(Box<Shape>),
    Map(Box<[Shape; 2]>),
    Tuple(Vec<Shape>),
    /// A tuple of more than two equal parts.
    Array(Box<Shape>, usize),
    Struct(Members),
    Enum(Members),
}

/// The fields of a struct, or the variants of an enum.
#[derive(Clone, PartialEq)]
pub(crate) struct Members {
    /// What serde calls the type. It is empty for the fields of a variant.
    pub(super) owner: &'static str,
    /// Each one's name is among its aliases.
    pub(super) all: Vec<(&'static [&'static str], Shape)>,
}

impl Shape {
    pub(super) fn parts(&self) -> Vec<&Shape> {
        match self {
            Self::Word(_) | Self::Bytes(_) | Self::Again(_) => Vec::new(),
            Self::Option(part) | Self::List(part) | Self::Array(part, _) => vec![part],
            Self::Map(parts) => parts.iter().collect(),
            Self::Tuple(parts) => parts.iter().collect(),
            Self::Struct(members) | Self::Enum(members) => {
                members.all.iter().map(|(_, part)| part).collect()
            }
        }
    }

    /// Whether it or any part of it passes a test.
    pub(super) fn has(&self, test: &impl Fn(&Shape) -> bool) -> bool {
        test(self) || self.parts().iter().any(|part| part.has(test))
    }

    /// Whether it or any part of it is a struct that serde calls so.
    pub(crate) fn has_struct(&self, name: &str) -> bool {
        self.has(&|part| matches!(part, Self::Struct(fields) if fields.owner == name))
    }

    /// Whether input could lead it deeper than any value goes.
    pub(super) fn may_recurse(&self) -> bool {
        self.has(&|part| matches!(part, Self::Again(_) | Self::Word(HIDDEN)))
    }

    /// Whether bytes that were stored under these words can be read as this shape. The two differ at most in
    /// their aliases.
    pub(crate) fn fits(&self, stored: &str) -> bool {
        self.strip(stored) == Some("")
    }

    /// What follows this shape at the start of `words`.
    fn strip<'a>(&self, words: &'a str) -> Option<&'a str> {
        match self {
            Self::Word(_) | Self::Bytes(_) | Self::Again(_) => {
                words.strip_prefix(&self.to_string())
            }
            Self::Option(part) => part.strip(words.strip_prefix('?')?),
            Self::List(part) => part.strip(words.strip_prefix('[')?)?.strip_prefix(']'),
            Self::Map(parts) => {
                strip_tuple(parts.iter(), words.strip_prefix('[')?)?.strip_prefix(']')
            }
            Self::Tuple(parts) => strip_tuple(parts.iter(), words),
            Self::Array(part, len) => strip_tuple(std::iter::repeat_n(&**part, *len), words),
            Self::Struct(fields) => fields
                .strip(words.strip_prefix('{')?, true)?
                .strip_prefix('}'),
            Self::Enum(variants) => variants
                .strip(words.strip_prefix('<')?, false)?
                .strip_prefix('>'),
        }
    }
}

fn strip_each<'a, T>(
    items: impl IntoIterator<Item = T>,
    words: &'a str,
    strip: impl Fn(T, &'a str) -> Option<&'a str>,
) -> Option<&'a str> {
    (items.into_iter().enumerate()).try_fold(words, |rest, (index, item)| {
        strip(item, rest.strip_prefix(if index == 0 { "" } else { "," })?)
    })
}

fn strip_tuple<'a, 's>(
    mut parts: impl ExactSizeIterator<Item = &'s Shape> + Clone,
    words: &'a str,
) -> Option<&'a str> {
    let words = words.strip_prefix('(')?;
    let repeated = (parts.clone().next()).and_then(|first| {
        first
            .strip(words)?
            .strip_prefix(&format!("*{})", parts.len()))
            .zip(Some(first))
    });
    match repeated {
        Some((rest, first)) => (parts
            .all(|part| std::ptr::eq(part, first) || part.strip(words).is_some()))
        .then_some(rest),
        None => strip_each(parts, words, Shape::strip)?.strip_prefix(')'),
    }
}

impl Members {
    fn strip<'a>(&self, words: &'a str, are_fields: bool) -> Option<&'a str> {
        strip_each(&self.all, words, |(names, part), words| {
            let named = |name: &&str, words: &'a str| {
                part.strip(words.strip_prefix(name)?.strip_prefix(':')?)
            };
            if words.starts_with(&format!("{}:", names.join(OR))) {
                return named(&&*names.join(OR), words);
            }
            // Some files spell each alias of a field as a field of its own. Variants that were merged look the same, and
            // would shift those after them.
            let one_by_one = are_fields
                .then(|| strip_each(*names, words, named))
                .flatten();
            one_by_one.or_else(|| {
                let (label, rest) = words.split_once(':')?;
                let is_known = label.split(OR).any(|name| names.contains(&name));
                part.strip(is_known.then_some(rest)?)
            })
        })
    }
}

impl Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Word(word) => f.write_str(word),
            Self::Bytes(len) => write!(f, "{len} bytes"),
            Self::Again(levels) => write!(f, "^{levels}"),
            Self::Option(part) => write!(f, "?{part}"),
            Self::List(part) => write!(f, "[{part}]"),
            Self::Map(parts) => write!(f, "[({},{})]", parts[0], parts[1]),
            Self::Array(part, len) => write!(f, "({part}*{len})"),
            Self::Tuple(parts) => {
                let words = Vec::from_iter(parts.iter().map(Self::to_string));
                match words.len() > 2 && words.iter().all(|word| *word == words[0]) {
                    true => write!(f, "({}*{})", words[0], words.len()),
                    false => write!(f, "({})", words.join(",")),
                }
            }
            Self::Struct(fields) => write!(f, "{{{fields}}}"),
            Self::Enum(variants) => write!(f, "<{variants}>"),
        }
    }
}

impl Display for Members {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, (names, part)) in self.all.iter().enumerate() {
            if index > 0 {
                f.write_char(',')?;
            }
            write!(f, "{}:{part}", names.join(OR))?;
        }
        Ok(())
    }
}
