//! Tables in JSON: an array of objects, by itself or under the key `rows`.

use std::fmt;

use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::cells::{PlaceFinder, Sheet};
use super::{TableColumn, unreal};
use crate::base::names::quotable;

/// An object's members in their order, with any that are there twice.
struct JsonMembers<'a>(Vec<(String, &'a RawValue)>);

impl<'a> Deserialize<'a> for JsonMembers<'a> {
    fn deserialize<D: Deserializer<'a>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self(Vec::new()))
    }
}

impl<'a> Visitor<'a> for JsonMembers<'a> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<M: MapAccess<'a>>(mut self, mut map: M) -> Result<Self, M::Error> {
        while let Some(member) = map.next_entry()? {
            self.0.push(member);
        }
        Ok(self)
    }
}

fn parsed<'a, T: Deserialize<'a>>(value: &'a RawValue) -> Option<T> {
    serde_json::from_str(value.get()).ok()
}

pub(super) fn read(text: &str, sheet: &mut Sheet<'_>) {
    let mut ruler = PlaceFinder::new(text);
    let whole = match serde_json::from_str::<&RawValue>(text) {
        Ok(whole) => whole,
        Err(error) => {
            let line_start: usize = text
                .split_inclusive('\n')
                .take(error.line().saturating_sub(1))
                .map(str::len)
                .sum();
            let (place, cause) = (
                ruler.place_of(line_start + error.column().saturating_sub(1)),
                error.to_string(),
            );
            let cause = cause
                .rsplit_once(" at line ")
                .map_or(&*cause, |(cause, _)| cause);
            return sheet.refuse(place, format_args!("it is not JSON: {}", quotable(cause)));
        }
    };
    let mut place_of =
        |value: &RawValue| ruler.place_of(value.get().as_ptr().addr() - text.as_ptr().addr());
    let rows = match parsed::<JsonMembers<'_>>(whole)
        .as_ref()
        .map(|members| &members.0[..])
    {
        Some([(key, rows)])
            if ["row", "rows"]
                .iter()
                .any(|name| key.eq_ignore_ascii_case(name)) =>
        {
            *rows
        }
        _ => whole,
    };
    let Some(rows) = parsed::<Vec<&RawValue>>(rows) else {
        return sheet.refuse(
            place_of(rows),
            "it must be an array of rows, or an object with only \"rows\"",
        );
    };
    for row in rows {
        let (start, mut cells) = (place_of(row), Vec::new());
        if sheet.is_overfull() {
            return;
        }
        let Some(JsonMembers(members)) = parsed(row) else {
            sheet.refuse(start, "a row must be an object");
            continue;
        };
        for (key, value) in members {
            let place = place_of(value);
            let Some(column) = sheet.column(&key, place) else {
                continue;
            };
            match text_of(
                value,
                matches!(column, TableColumn::Conditions | TableColumn::Args),
            ) {
                Some(text) => cells.push((column, place, text)),
                None => sheet.refuse(place, format_args!("{}: it must be text", column.name())),
            }
        }
        sheet.add_row(start, cells);
    }
}

/// A number is taken as it is written.
fn text_of(value: &RawValue, may_be_list: bool) -> Option<String> {
    match value.get().chars().next()? {
        '"' => parsed(value),
        '[' if may_be_list => Some(
            parsed::<Vec<&RawValue>>(value)?
                .into_iter()
                .map(|item| text_of(item, false))
                .collect::<Option<Vec<_>>>()?
                .join(" "),
        ),
        '[' => None,
        '{' => unreal_tags(parsed(value)?, may_be_list),
        'n' => Some(String::new()),
        _ => Some(value.get().to_owned()),
    }
}

/// Of `{"TagName": "A.B"}`, or of a container of those.
fn unreal_tags(JsonMembers(mut members): JsonMembers<'_>, may_be_list: bool) -> Option<String> {
    members.retain(|(key, _)| !key.eq_ignore_ascii_case(unreal::PARENTS_FIELD));
    let [(key, value)] = &members[..] else {
        return None;
    };
    if key.eq_ignore_ascii_case(unreal::TAG_FIELD) {
        parsed(value).map(|tag: String| {
            if tag == unreal::NONE {
                String::new()
            } else {
                tag
            }
        })
    } else if key.eq_ignore_ascii_case(unreal::TAGS_FIELD)
        && may_be_list
        && value.get().starts_with('[')
    {
        text_of(value, true)
    } else {
        None
    }
}
