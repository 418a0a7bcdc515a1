//! Dotted names: their rule, their prefixes, and what to say about one that is unknown.

use std::borrow::Cow;

use crate::base::error::Error;

/// The most characters of somebody's text that an error repeats or a suggestion looks at.
const QUOTED_CHARS: usize = 200;

const fn is_valid(name: &str) -> bool {
    let (mut rest, mut is_in_a_word) = (name.as_bytes(), false);
    while let [byte, later @ ..] = rest {
        if !(matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_') || *byte == b'.' && is_in_a_word) {
            return false;
        }
        rest = later;
        is_in_a_word = *byte != b'.';
    }
    is_in_a_word
}

/// Used by `#[derive(Event)]`.
pub const fn checked(name: &str) -> &str {
    assert!(
        is_valid(name),
        "an event's name is words of a-z, 0-9 and _, joined by dots"
    );
    name
}

pub(crate) fn check(name: &str) -> Result<(), Error> {
    match is_valid(name) {
        true => Ok(()),
        false => Err(Error::InvalidName {
            name: quotable(name),
        }),
    }
}

pub(crate) fn lower(text: &str) -> Cow<'_, str> {
    match text.chars().any(char::is_uppercase) {
        true => text.to_lowercase().into(),
        false => text.into(),
    }
}

/// What follows `prefix` and a dot in `name`, if anything does.
pub(crate) fn below<'a>(name: &'a str, prefix: &str) -> Option<&'a str> {
    (name.strip_prefix(prefix)?.strip_prefix('.')).filter(|rest| !rest.is_empty())
}

/// Whether `name` is `prefix` or lies below it. Everything lies below the empty prefix.
pub(crate) fn is_within(name: &str, prefix: &str) -> bool {
    prefix.is_empty() || name == prefix || below(name, prefix).is_some()
}

/// The error for a `name` that is none of the `known`.
#[cold]
pub(crate) fn unknown<'a>(
    what: &'static str,
    name: &str,
    mut known: impl Iterator<Item = &'a str>,
) -> Error {
    unknown_among(what, name, &mut known)
}

/// Apart, so that it is compiled once.
fn unknown_among(what: &'static str, name: &str, known: &mut dyn Iterator<Item = &str>) -> Error {
    let name = quotable(name);
    let wanted = name.to_lowercase();
    let distance = |known: &&str| {
        // A name that lacks its first words, or has some more, is nearer than its length suggests.
        let last_words = known.match_indices('.').map(|(dot, _)| &known[dot + 1..]);
        let first_words = wanted.match_indices('.').map(|(dot, _)| &wanted[..dot]);
        let in_part = (last_words.map(|end| (&*wanted, end)))
            .chain(first_words.take(8).map(|start| (start, *known)))
            .map(|(a, b)| strsim::osa_distance(a, b) + 2);
        in_part.fold(strsim::osa_distance(&wanted, known), usize::min)
    };
    let nearest = known.min_by_key(distance).map(str::to_owned);
    Error::UnknownName {
        what,
        name,
        nearest,
    }
}

/// Somebody's text, cut short and with nothing that a terminal or a log would act on.
pub(crate) fn quotable(text: &str) -> String {
    let mut quoted = inert(text.chars().take(QUOTED_CHARS));
    quoted.extend(text.chars().nth(QUOTED_CHARS).map(|_| '…'));
    quoted
}

/// The same as `inert`, but for the ends of lines.
pub(crate) fn inert_lines(text: &str) -> String {
    Vec::from_iter(text.lines().map(|line| inert(line.chars()))).join("\n")
}

/// The characters, with the control characters among them spelt out.
pub(crate) fn inert(text: impl Iterator<Item = char>) -> String {
    text.fold(String::new(), |mut inert, c| {
        match c.is_control() && c != '\t' {
            true => inert.extend(c.escape_default()),
            false => inert.push(c),
        }
        inert
    })
}
