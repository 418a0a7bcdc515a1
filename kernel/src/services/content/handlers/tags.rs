//! Tags: their rule, their dense ids, and which row serves each.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::Arc;

use super::{Handlers, Stack, TagSlot};
use crate::base::error::Error;
use crate::base::ids::TagId;
use crate::base::names;
use crate::event::catalogue::AnyEvent;

const MAX_TAGS: usize = 1 << 18;
/// Names from outside get ids only while there are fewer tags than this, so that rows always can.
const MAX_TAGS_FOR_STRANGERS: usize = MAX_TAGS / 2;
const MAX_TAG_BYTES: usize = 200;

pub(super) struct Tags {
    names: Vec<Arc<str>>,
    /// Never iterated, so its order does not matter.
    ids: HashMap<Arc<str>, TagId>,
}

impl Tags {
    pub(super) fn new() -> Self {
        Self {
            names: vec!["".into()],
            ids: HashMap::new(),
        }
    }

    pub(super) fn name(&self, tag: TagId) -> &Arc<str> {
        self.names.get(tag.index()).unwrap_or(&self.names[0])
    }

    pub(super) fn all(&self) -> impl Iterator<Item = TagId> + use<> {
        (1..self.names.len() as u32).map(TagId::at)
    }

    pub(super) fn sort_by_name(&self, tags: &mut [TagId]) {
        tags.sort_by_key(|&tag| self.name(tag));
    }

    pub(super) fn find(&self, normal: &str) -> Option<TagId> {
        self.ids.get(normal).copied()
    }
}

/// What a row's tag like `audio.*` serves: all that is below `audio`.
pub(crate) fn wildcard_of(tag: &str) -> Option<&str> {
    tag.strip_suffix(".*")
}

/// The tag in lower case, if it keeps the rule.
pub(crate) fn normal_tag(name: &str, may_be_wildcard: bool) -> Result<Cow<'_, str>, Error> {
    let name = names::lower(name.trim());
    Error::check(
        "a tag's length in bytes",
        name.len(),
        0,
        MAX_TAG_BYTES as u64,
    )?;
    names::check(
        wildcard_of(&name)
            .filter(|_| may_be_wildcard)
            .unwrap_or(&name),
    )?;
    Ok(name)
}

impl Handlers {
    pub(crate) fn intern(&mut self, normal: &str) -> Result<TagId, Error> {
        if let Some(tag) = self.tags.find(normal) {
            return Ok(tag);
        }
        Error::check_room("tags", self.seats.len() - 1, MAX_TAGS)?;
        let (tag, name) = (TagId::at(self.seats.len() as u32), Arc::<str>::from(normal));
        self.seats.push(TagSlot {
            server: self.server_of(normal),
            ..TagSlot::default()
        });
        self.stacks.push(Stack::default());
        self.cache.grow(self.seats.len());
        self.tags.names.push(name.clone());
        self.tags.ids.insert(name, tag);
        Ok(tag)
    }

    /// The tag itself if it has a row, or else the longest wildcard above it that has.
    pub(super) fn server_of(&self, normal: &str) -> TagId {
        let with_row = |name: &str| {
            self.tags
                .find(name)
                .filter(|tag| self.stacks[tag.index()].top().is_some())
        };
        let mut wildcards = normal
            .rmatch_indices('.')
            .map(|(dot, _)| format!("{}.*", &normal[..dot]));
        (with_row(normal).or_else(|| wildcards.find_map(|wildcard| with_row(&wildcard))))
            .unwrap_or_default()
    }

    /// The tag that an event triggers, if a row serves it: its member's name, or else its type's.
    pub(crate) fn served_tag_of(&mut self, event: AnyEvent<'_>) -> Option<TagId> {
        let member = (event.member()).and_then(|_| self.resolve(&event.to_string()));
        let tag = member.or_else(|| self.resolve(event.declaration().name()));
        tag.filter(|tag| self.seats[tag.index()].server != TagId::NONE)
    }

    /// For a name from outside, which takes up no id unless a row serves it.
    pub(crate) fn resolve(&mut self, name: &str) -> Option<TagId> {
        let normal = normal_tag(name, false).ok()?;
        if let Some(tag) = self.tags.find(&normal) {
            return Some(tag);
        }
        let server = Some(self.server_of(&normal)).filter(|&server| server != TagId::NONE)?;
        match self.seats.len() < MAX_TAGS_FOR_STRANGERS {
            true => self.intern(&normal).ok(),
            false => Some(server),
        }
    }
}
