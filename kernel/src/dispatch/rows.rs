//! A sorted map that is walked like an array, and in which a change shifts only one short row.

const MAX_ROW_LEN: usize = 128;

/// How far a walk has come. It holds until the map changes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Cursor {
    row: usize,
    pub(super) index: usize,
}

impl Cursor {
    pub(super) const START: Self = Self::at(0);

    /// In the first row, or in a plain array.
    pub(super) const fn at(index: usize) -> Self {
        Self { row: 0, index }
    }
}

/// No row is empty.
pub(super) struct Rows<K, V>(Vec<Vec<(K, V)>>);

impl<K: Copy + Ord, V> Rows<K, V> {
    pub(super) fn new() -> Self {
        Self(Vec::new())
    }

    /// Where `key` is, or would go.
    pub(super) fn seek(&self, key: K) -> Cursor {
        let later = self.0.get(1..).unwrap_or_default();
        let row = later.partition_point(|items| items[0].0 <= key);
        let index = (self.0.get(row)).map_or(0, |items| items.partition_point(|item| item.0 < key));
        Cursor { row, index }
    }

    /// Returns the item at the cursor, and moves that past it.
    #[inline(always)]
    pub(super) fn next(&mut self, cursor: &mut Cursor) -> Option<(K, &mut V)> {
        if cursor.index == self.0.get(cursor.row)?.len() {
            (cursor.row, cursor.index) = (cursor.row + 1, 0);
        }
        let (key, value) = self.0.get_mut(cursor.row)?.get_mut(cursor.index)?;
        cursor.index += 1;
        Some((*key, value))
    }

    /// Goes through all until `is_last` holds, and returns the cursor past that one. It is quicker than `next`.
    #[inline(always)]
    pub(super) fn visit_until(
        &mut self,
        mut is_last: impl FnMut(&mut V) -> bool,
    ) -> Option<Cursor> {
        self.0.iter_mut().enumerate().find_map(|(row, items)| {
            let index = items.iter_mut().position(|(_, value)| is_last(value))? + 1;
            Some(Cursor { row, index })
        })
    }

    /// `key` is not in the map.
    pub(super) fn insert(&mut self, key: K, value: V) {
        let Cursor { row, index } = self.seek(key);
        let Some(items) = self.0.get_mut(row) else {
            return self.0.push(vec![(key, value)]);
        };
        items.insert(index, (key, value));
        if items.len() == MAX_ROW_LEN {
            let upper = items.split_off(MAX_ROW_LEN / 2);
            self.0.insert(row + 1, upper);
        }
    }

    /// `key` is in the map.
    pub(super) fn remove(&mut self, key: K) -> V {
        let Cursor { row, index } = self.seek(key);
        let (_, value) = self.0[row].remove(index);
        if self.0[row].is_empty() {
            self.0.remove(row);
        }
        value
    }

    pub(super) fn into_values(self) -> impl Iterator<Item = V> {
        self.0.into_iter().flatten().map(|(_, value)| value)
    }
}
