//! Saying where two states differ.

use std::collections::BTreeSet;
use std::fmt;

use super::{Save, Section, StateSchema, name};
use crate::base::codec::bytes::whole;
use crate::base::codec::comparing::{Report, compare, compare_columns};
use crate::base::object_id::ObjectId;
use crate::tick::objects::StoredObjects;

const MAX_PER_SECTION: usize = 100;

/// One place in which two states differ; see [`Kernel::differences`](crate::Kernel::differences).
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct StateDifference {
    /// The section's name.
    pub section: String,
    /// Whose value it is, in a section that is kept by object. In `kernel.objects`, one that lives in only one state.
    pub object: Option<ObjectId>,
    /// The path within the value, such as `.items[2].count`. It is empty for all of it.
    pub field: String,
    /// What each state has there, unless it has nothing: a number, a text, a variant's name, or else `..`.
    pub values: [Option<String>; 2],
}

/// Like `bodies[ObjectId(7v1)].health: 70 and 71`.
impl fmt::Display for StateDifference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.section)?;
        self.object
            .iter()
            .try_for_each(|object| write!(f, "[{object:?}]"))?;
        let [one, other] = self
            .values
            .each_ref()
            .map(|value| value.as_deref().unwrap_or("nothing"));
        write!(f, "{}: {one} and {other}", self.field)
    }
}

impl<W> StateSchema<W> {
    pub(crate) fn differences(&self, saves: [&Save; 2]) -> Vec<StateDifference> {
        let names = BTreeSet::from_iter(
            saves
                .iter()
                .flat_map(|save| &save.0)
                .map(|section| &*section.name),
        );
        let is_unhashed = |name| {
            [name::RUN, name::LISTENERS].contains(&name)
                || self
                    .sections
                    .iter()
                    .any(|own| own.name == name && !own.is_hashed)
        };
        let mut all = Vec::new();
        for name in names.into_iter().filter(|&name| !is_unhashed(name)) {
            let sections = saves.map(|save| save.0.iter().find(|section| section.name == name));
            let limit = all.len() + MAX_PER_SECTION;
            let mut report = |object, field: &str, values| {
                let (section, field) = (name.to_owned(), field.to_owned());
                all.push(StateDifference {
                    section,
                    object,
                    field,
                    values,
                });
                all.len() < limit
            };
            if sections[0] != sections[1] && self.look_inside(sections, &mut report).is_none() {
                report(
                    None,
                    "",
                    sections.map(|section| section.map(|_| "..".to_owned())),
                );
            }
        }
        all
    }

    /// `None` if it can only say that they differ.
    fn look_inside(&self, sections: [Option<&Section>; 2], report: Report<'_>) -> Option<()> {
        let sections = [sections[0]?, sections[1]?];
        if sections[0].name == name::OBJECTS {
            let [one, other] =
                sections.map(|section| whole::<StoredObjects>(&section.bytes.0).ok());
            let living = [one?, other?].map(|objects| BTreeSet::from_iter(objects.living()));
            let in_words = |object| {
                living
                    .each_ref()
                    .map(|all| all.contains(object).then(|| "alive".to_owned()))
            };
            (living[0].symmetric_difference(&living[1]))
                .all(|object| report(Some(*object), "", in_words(object)));
            return (living[0] != living[1]).then_some(());
        }
        let own = self
            .sections
            .iter()
            .find(|own| own.name == sections[0].name)?;
        let layout = own.field.layout()?;
        let [one, other] = sections.map(|section| {
            let upgrade = self.migrations.plan(&own.name, &section.shape, layout);
            layout.sorted(&upgrade.ok()?.apply(&section.bytes.0).ok()?)
        });
        let values = [&*one?, &*other?];
        if own.by_object.is_some() {
            return compare_columns(&layout.shape, values, report);
        }
        compare(&layout.shape, values, report);
        Some(())
    }
}
