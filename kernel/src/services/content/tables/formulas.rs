//! What a broken formula leaves in a cell, in any language.
//!
//! Spreadsheets translate these and add new ones, so they are told by their shape: a `#` and capitals.

use crate::services::content::handlers::normal_tag;

/// Nearly all end in `!` or `?`, or have a `/`. These are the words for `#N/A` that do not.
const PLAIN_WORDS: [&str; 6] = [
    "#NV",
    "#YOK",
    "#HIÁNYZIK",
    "#NEDOSTUPNÉ",
    "#NENÍ_K_DISPOZICI",
    "#GETTING_DATA",
];

/// For a cell where `#` may also start a comment. A switched-off `#A.B` has a dot, and a note a space
/// or small letters. Small letters of other alphabets are let by, as a wrong encoding may make them.
pub(super) fn may_be_broken(cell: &str) -> bool {
    cell.strip_prefix('#').is_some_and(|rest| {
        let is_note = rest.starts_with(|c: char| c.is_whitespace() || c == '#')
            || rest.contains(|c: char| c.is_ascii_lowercase());
        let is_tag = rest.contains('.') && normal_tag(rest, true).is_ok();
        rest.contains(char::is_alphabetic) && !is_note && !is_tag
    })
}

/// For a cell of free text, which may well be `#FF8800`.
pub(super) fn is_broken(cell: &str) -> bool {
    let is_marked = cell.ends_with(['!', '?']) || cell.contains('/') || PLAIN_WORDS.contains(&cell);
    let libre_office_code = cell.strip_prefix("Err:").and_then(|it| it.parse().ok());
    may_be_broken(cell) && is_marked && !cell.contains(' ')
        || matches!(libre_office_code, Some(500_u16..600))
}
