//! A sorted map that is walked like an array, and in which a change shifts only one short row.

const MAX_ROW_LEN: usize = 128;

/// How far a walk has come. It holds until the map changes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct RowCursor {
    row: usize,
    pub(super) index: usize,
}

impl RowCursor {
    pub(super) const START: Self = Self::at(0);

    /// In the first row, or in a plain array.
    pub(super) const fn at(index: usize) -> Self {
        Self { row: 0, index }
    }
}

/// Keys and values lie apart, so that a search or a walk loads only what it needs.
struct SortedRow<K, V> {
    keys: Vec<K>,
    values: Vec<V>,
}

pub(super) struct Rows<K, V> {
    /// None is empty.
    rows: Vec<SortedRow<K, V>>,
    /// A key between each two rows. It is greater than all keys before it, and no greater than any after
    /// it.
    fences: Vec<K>,
}

impl<K: Copy + Ord, V> Rows<K, V> {
    pub(super) fn new() -> Self {
        let (rows, fences) = Default::default();
        Self { rows, fences }
    }

    /// Where `key` is, or would go.
    pub(super) fn seek(&self, key: K) -> RowCursor {
        let row = self.fences.partition_point(|&fence| fence <= key);
        let keys = self.rows.get(row).map_or(&[][..], |row| &row.keys);
        let index = keys.partition_point(|&other| other < key);
        RowCursor { row, index }
    }

    /// Returns the item at the cursor, and moves that past it.
    #[inline(always)]
    pub(super) fn next(&self, cursor: &mut RowCursor) -> Option<(K, &V)> {
        if cursor.index == self.rows.get(cursor.row)?.keys.len() {
            cursor.row += 1;
            cursor.index = 0;
        }
        let (SortedRow { keys, values }, index) = (self.rows.get(cursor.row)?, cursor.index);
        cursor.index += 1;
        Some((*keys.get(index)?, values.get(index)?))
    }

    /// `key` is in the map.
    pub(super) fn get_mut(&mut self, key: K) -> &mut V {
        let RowCursor { row, index } = self.seek(key);
        &mut self.rows[row].values[index]
    }

    /// Visits items until `is_last` holds, and returns the cursor past that item. It is quicker than
    /// `next`.
    #[inline(always)]
    pub(super) fn visit_until(&self, mut is_last: impl FnMut(&V) -> bool) -> Option<RowCursor> {
        for (row, SortedRow { keys, values }) in self.rows.iter().enumerate() {
            let mut rest = values.iter();
            if rest.any(&mut is_last) {
                let index = keys.len() - rest.len();
                return Some(RowCursor { row, index });
            }
        }
        None
    }

    /// `key` is not in the map.
    pub(super) fn insert(&mut self, key: K, value: V) {
        let RowCursor { row, index } = self.seek(key);
        let Some(SortedRow { keys, values }) = self.rows.get_mut(row) else {
            let (keys, values) = (vec![key], vec![value]);
            return self.rows.push(SortedRow { keys, values });
        };
        keys.insert(index, key);
        values.insert(index, value);
        if keys.len() == MAX_ROW_LEN {
            let half = MAX_ROW_LEN / 2;
            let (keys, values) = (keys.split_off(half), values.split_off(half));
            self.fences.insert(row, keys[0]);
            self.rows.insert(row + 1, SortedRow { keys, values });
        }
    }

    /// `key` is in the map.
    pub(super) fn remove(&mut self, key: K) -> V {
        let RowCursor { row, index } = self.seek(key);
        let SortedRow { keys, values } = &mut self.rows[row];
        keys.remove(index);
        let value = values.remove(index);
        if keys.is_empty() {
            self.rows.remove(row);
            if !self.fences.is_empty() {
                self.fences.remove(row.saturating_sub(1));
            }
        }
        value
    }

    pub(super) fn into_values(self) -> impl Iterator<Item = V> {
        self.rows.into_iter().flat_map(|row| row.values)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;
    use crate::base::rng::Rng;

    #[test]
    fn it_agrees_with_a_tree_as_rows_split_and_empty() {
        let (mut rows, mut tree, mut rng) = (Rows::new(), BTreeMap::new(), Rng::new(1));
        for turn in 0..400 {
            // In runs, which empty whole rows.
            let (start, adds) = (rng.below(1000), rng.chance(0.5));
            for key in (start..start + 300).map(|key| key % 1000) {
                if !adds && let Some(value) = tree.remove(&key) {
                    assert_eq!(rows.remove(key), value);
                } else if adds && !tree.contains_key(&key) {
                    tree.insert(key, turn);
                    rows.insert(key, turn);
                }
            }
            let from = rng.below(1000);
            let mut cursor = rows.seek(from);
            for (&key, value) in tree.range(from..) {
                assert_eq!(rows.next(&mut cursor), Some((key, value)));
            }
            assert_eq!(rows.next(&mut cursor), None);
        }
        assert!(rows.into_values().eq(tree.into_values()));
    }
}
