//! Questions about the rows and the cache.

use super::{CacheStats, HandlerSettings, Handlers, LayerName, normal_tag};
use crate::base::ids::TagId;
use crate::base::names;
use crate::base::sorting::sort_by;
use crate::services::content::tables::Row;

/// The most tags that are searched for the nearest to a wrong one.
const MAX_SUGGESTIONS: usize = 1024;
const MAX_TYPOS: usize = 3;

/// A row that serves; see [`Handlers::row`].
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct RowInfo<'a> {
    /// The row, with its names in lower case.
    pub row: &'a Row,
    /// The name of its table, or `code` if it was added by itself.
    pub table: &'a str,
    /// How many rows of earlier tables it hides.
    pub hides: usize,
}

impl Handlers {
    /// Whether a row serves the tag: its own, or a wildcard's. That may be disabled.
    pub fn is_served(&self, tag: &str) -> bool {
        self.server_by_name(tag) != TagId::NONE
    }

    /// The row that serves the tag.
    pub fn row(&self, tag: &str) -> Option<RowInfo<'_>> {
        self.row_of(self.server_by_name(tag))
    }

    /// Each row that is not hidden, in the order of their tags.
    pub fn rows(&self) -> Vec<RowInfo<'_>> {
        let mut rows = Vec::from_iter(self.tags.all().filter_map(|tag| self.row_of(tag)));
        sort_by(&mut rows, |a, b| a.row.tag.cmp(&b.row.tag));
        rows
    }

    /// The tags of those rows.
    pub fn tags(&self) -> Vec<&str> {
        self.rows().iter().map(|info| &*info.row.tag).collect()
    }

    /// The tags of those in a category.
    pub fn tags_in(&self, category: &str) -> Vec<&str> {
        let (category, rows) = (names::lower(category.trim()), self.rows().into_iter());
        rows.filter(|info| info.row.category == category)
            .map(|info| &*info.row.tag)
            .collect()
    }

    /// Their categories, in order, without the empty one.
    pub fn categories(&self) -> Vec<&str> {
        let mut all = Vec::from_iter(self.rows().iter().map(|info| &*info.row.category));
        all.retain(|category| !category.is_empty());
        sort_by(&mut all, Ord::cmp);
        all.dedup();
        all
    }

    /// The names of the tables, the earliest first.
    pub fn tables(&self) -> Vec<&str> {
        let mut tables =
            Vec::from_iter(self.layers.iter().filter_map(|(name, layer)| match name {
                LayerName::Table(name) => Some((layer.rank, &**name)),
                LayerName::Single(_) => None,
            }));
        sort_by(&mut tables, Ord::cmp);
        tables.into_iter().map(|(_, name)| name).collect()
    }

    /// The name of a tag, which is empty for another kernel's.
    pub fn tag_name(&self, tag: TagId) -> &str {
        self.tags.name(tag)
    }

    /// How the cache is doing.
    pub fn cache(&self) -> CacheStats {
        let (cache, entry) = (&self.cache, |tag| {
            (self.tags.name(tag).clone(), self.cache.hits_of(tag))
        });
        CacheStats {
            capacity: self.settings.cache_size,
            hits: cache.hits,
            misses: cache.misses,
            evictions: cache.evictions,
            entries: cache.oldest_first().into_iter().rev().map(entry).collect(),
        }
    }

    /// The settings in effect.
    pub fn settings(&self) -> &HandlerSettings {
        &self.settings
    }

    pub(super) fn server_by_name(&self, name: &str) -> TagId {
        normal_tag(name, true).map_or(TagId::NONE, |normal| self.server_of(&normal))
    }

    /// The tags of the rows, in no order.
    pub(crate) fn served(&self) -> impl Iterator<Item = &str> {
        self.tags
            .all()
            .filter_map(|tag| Some(&*self.row_of(tag)?.row.tag))
    }

    /// Says that no row serves a tag, and which of the `known` might be meant.
    pub(crate) fn unserved<'a>(
        &self,
        tag: &str,
        known: impl IntoIterator<Item = &'a str>,
    ) -> String {
        let near = known
            .into_iter()
            .take(MAX_SUGGESTIONS)
            .filter(|known| known.len().abs_diff(tag.len()) <= MAX_TYPOS);
        let nearest = near
            .map(|known| (strsim::osa_distance(tag, known), known))
            .min();
        let hint = match nearest.filter(|&(typos, _)| typos <= MAX_TYPOS) {
            _ if self.kinds.iter().any(|kind| *kind.name == *tag) => {
                "; that is a handler, which needs a row of its own".to_owned()
            }
            Some((_, nearest)) => format!("; did you mean {nearest:?}?"),
            None => String::new(),
        };
        format!(
            "there is no row for the tag {:?}{hint}",
            names::quotable(tag)
        )
    }

    fn row_of(&self, tag: TagId) -> Option<RowInfo<'_>> {
        let stack = &self.stacks[tag.index()];
        stack.top().map(|entry| RowInfo {
            row: &entry.row,
            table: &entry.table,
            hides: stack.rows.len().saturating_sub(1),
        })
    }
}
