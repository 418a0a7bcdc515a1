//! Events as JSON, read more strictly than serde would by itself.

use std::borrow::Cow;

use serde_json::Value;
use serde_path_to_error::Track;

use super::codec::{Codec, Flaw, check_size};
use super::{Declaration, Decoded};
use crate::base::codec::FormatAdapter;

/// Fills in what a person may leave out: the member that the name gave, or an empty payload.
pub(super) fn decode(
    declaration: &Declaration,
    codec: &Codec,
    member: Option<&str>,
    text: &str,
) -> Result<Decoded, Flaw> {
    check_size(text.len())?;
    let mut text = Cow::from(match text.trim_start_matches('\u{feff}').trim() {
        "" => "{}",
        text => text,
    });
    let mut tree: Value = serde_json::from_str(&text)
        .map_err(|error| Flaw::whole(format_args!("it is not JSON: {error}")))?;
    let is_empty = tree.as_object().is_some_and(|fields| fields.is_empty());
    if let Some((field, member)) = declaration.member_field.zip(member) {
        let member = Value::from(member);
        if is_empty && field == "0" {
            (text, tree) = (member.to_string().into(), member);
        } else if let Some(fields) = tree.as_object_mut().filter(|f| !f.contains_key(field)) {
            // In the text, not from the tree, which has lost any field that was given twice.
            let comma = if is_empty { "" } else { "," };
            text = format!("{}{comma}\"{field}\":{member}}}", &text[..text.len() - 1]).into();
            fields.insert(field.to_owned(), member);
        }
    } else if is_empty && let Ok(unit) = read(codec, "null", &Value::Null) {
        return Ok(unit);
    }
    read(codec, &text, &tree)
}

/// `tree` is `text`, parsed.
fn read(codec: &Codec, text: &str, tree: &Value) -> Result<Decoded, Flaw> {
    let (mut input, mut stray) = (serde_json::Deserializer::from_str(text), None);
    let mut note =
        |path: serde_ignored::Path<'_>| _ = stray.get_or_insert_with(|| path.to_string());
    let mut track = Track::new();
    let strict = serde_ignored::Deserializer::new(&mut input, &mut note);
    let read = (codec.read)(&mut FormatAdapter::new(
        serde_path_to_error::Deserializer::new(strict, &mut track),
    ));
    // First, since a misspelt field is also a missing one.
    if let Some(field) = stray {
        return Err(at(field.replace(".?", ""), "the event has no such field"));
    }
    let decoded = read.map_err(|error| {
        let (path, cause) = (track.path().to_string(), error.to_string());
        let cause = cause
            .rsplit_once(" at line ")
            .map_or(&*cause, |(cause, _)| cause);
        let named = |words| cause.strip_prefix(words)?.strip_suffix('`');
        match (named("missing field `"), named("duplicate field `")) {
            (Some(field), _) => at(format!("{path}.{field}"), "it is missing"),
            (_, Some(field)) => at(format!("{path}.{field}"), "it is given twice"),
            _ => at(path, cause),
        }
    })?;
    let kept = || serde_json::from_str(&decoded.event().to_json().ok()?).ok();
    match overflow(tree, kept) {
        Some(field) => Err(at(field, "the number is too large for an f32")),
        None => Ok(decoded),
    }
}

fn at(path: String, cause: &str) -> Flaw {
    let field = Some(path.trim_matches('.').to_owned()).filter(|field| !field.is_empty());
    let cause = cause.to_owned();
    Flaw { field, cause }
}

/// The path of a number that serde made infinite, which it writes back as null.
fn overflow(given: &Value, kept: impl FnOnce() -> Option<Value>) -> Option<String> {
    fn is_huge(value: &Value) -> bool {
        match value {
            Value::Array(items) => items.iter().any(is_huge),
            Value::Object(fields) => fields.values().any(is_huge),
            _ => (value.as_f64()).is_some_and(|number| (number as f32).is_infinite()),
        }
    }
    fn find(given: &Value, kept: &Value) -> Option<String> {
        match given {
            Value::Array(items) => (items.iter().enumerate())
                .find_map(|(n, item)| Some(format!("{n}.{}", find(item, kept.get(n)?)?))),
            Value::Object(fields) => (fields.iter())
                .find_map(|(name, item)| Some(format!("{name}.{}", find(item, kept.get(name)?)?))),
            _ => (is_huge(given) && kept.is_null()).then(String::new),
        }
    }
    is_huge(given).then(|| find(given, &kept()?))?
}
