//! Cells as Unreal Engine exports them from a data table.

use std::borrow::Cow;

use super::TableColumn;

/// The header of the column of rows' names.
pub(super) const ROW_NAMES: &str = "---";
pub(super) const TAG_FIELD: &str = "TagName";
pub(super) const TAGS_FIELD: &str = "GameplayTags";
/// What a container's tags imply. They are not among its tags.
pub(super) const PARENTS_FIELD: &str = "ParentTags";
/// An unset name, class or struct.
pub(super) const NONE: &str = "None";

/// What the cell would be if a person had typed it. Any other text is left as it is.
pub(super) fn plain(column: TableColumn, cell: &str) -> Cow<'_, str> {
    let plain = match column {
        TableColumn::Tag | TableColumn::Conditions => tags(cell),
        TableColumn::Category if cell == "()" || cell.contains(TAG_FIELD) => tags(cell),
        TableColumn::Category | TableColumn::Enabled => None,
        TableColumn::Payload if cell == NONE => Some(String::new()),
        TableColumn::Handler | TableColumn::Payload => class_name(cell).map(str::to_owned),
        TableColumn::Lifecycle => cell.split_once("::").map(|(_, value)| value.to_owned()),
        TableColumn::Args | TableColumn::Description => source_text(cell),
    };
    plain.map_or(cell.into(), Cow::Owned)
}

/// Of `(TagName="A")`, `(GameplayTags=((TagName="A"),(TagName="B")))` or `("A","B")`. A field that is
/// none of these stays among the words, and is refused as a tag.
fn tags(cell: &str) -> Option<String> {
    let fields = cell.strip_prefix('(')?.strip_suffix(')')?;
    let (mut tags, mut is_in_parents) = (Vec::new(), false);
    for piece in fields.split(['(', ')', ',']) {
        let (field, value) = piece.split_once('=').unwrap_or((TAG_FIELD, piece));
        match (field.trim(), value.trim().trim_matches('"')) {
            (field @ (TAGS_FIELD | PARENTS_FIELD), "") => is_in_parents = field == PARENTS_FIELD,
            (TAG_FIELD, tag) if is_in_parents || tag.is_empty() || tag == NONE => {}
            (TAG_FIELD, tag) => tags.push(tag),
            _ => tags.push(piece),
        }
    }
    Some(tags.join(" "))
}

/// `Heal`, of `/Script/CoreUObject.Class'/Script/Game.Heal'` or the Blueprint `/Game/Heal.Heal_C`.
fn class_name(cell: &str) -> Option<&str> {
    let path = cell.split('\'').nth(1).unwrap_or(cell).trim_matches('"');
    let (package, name) = path.strip_prefix('/')?.rsplit_once('.')?;
    let blueprint = (name.strip_suffix("_C")).filter(|_| !package.starts_with("Script/"));
    Some(blueprint.unwrap_or(name))
}

/// The last argument of `NSLOCTEXT("space", "key", "text")` or `INVTEXT("text")`.
fn source_text(cell: &str) -> Option<String> {
    let (name, arguments) = cell.strip_suffix(')')?.split_once('(')?;
    ["NSLOCTEXT", "LOCTEXT", "INVTEXT"]
        .contains(&name)
        .then_some(())?;
    // Its escapes are JSON's, and one for the apostrophe.
    let pieces = arguments
        .split(r"\\")
        .map(|piece| piece.replace(r"\'", "'"));
    let list = format!("[{}]", Vec::from_iter(pieces).join(r"\\"));
    serde_json::from_str::<Vec<String>>(&list).ok()?.pop()
}
