//! A type's *shape*: its serde form all the way down, in words such as `{at:(f32,f32),by:?u32}`.
//!
//! The words have the names of fields and variants but not of types, and are part of the file formats.

use std::fmt::{self, Display, Write};

/// Stands for a part that only a format which describes itself could read back.
pub(super) const UNREADABLE: &str = "!";
/// Stands for a part that could not be reached, so that a change to it would go unnoticed.
pub(super) const HIDDEN: &str = "#";
/// Stands between the names of a field or a variant that has aliases.
pub(super) const OR: &str = "|";
/// The words of a section in the host's own format.
pub(crate) const RAW: &str = "raw";
/// What serde calls a tracked column, by which a shape shows one.
pub(crate) const COLUMN_NAME: &str = "tickwright::Tracked";

/// The words of an event that is so many plain bytes.
pub(crate) fn plain_bytes(len: usize) -> String {
    format!("{len} bytes")
}

/// Whether these are the words of something that serde does not describe.
pub(super) fn is_raw(words: &str) -> bool {
    words == RAW || words.ends_with(" bytes")
}

#[derive(Clone, PartialEq)]
pub(crate) enum Shape {
    Word(&'static str),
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
            Self::Word(_) | Self::Again(_) => Vec::new(),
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
}

impl Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Word(word) => f.write_str(word),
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
