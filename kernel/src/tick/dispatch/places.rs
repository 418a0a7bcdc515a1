//! From an event's type to its dense id.
//!
//! With no global registry to ask, a type finds its id in a sparse array, at a place that the compiler worked out
//! from its name: one load and one comparison. A type whose place was taken is found by a binary search.

const PLACES: usize = 4096;
const VACANT: u32 = u32::MAX;

pub(super) struct TypeIndex {
    first: Box<[u32; PLACES]>,
    /// Each key with its id, in order.
    all: Vec<(u64, u32)>,
}

impl TypeIndex {
    pub(super) fn new() -> Self {
        let (first, all) = (Box::new([VACANT; PLACES]), Vec::new());
        Self { first, all }
    }

    /// The id of the first type that took the key's place. If no type has, the id is too large for any
    /// array.
    #[inline(always)]
    pub(super) fn likely(&self, key: u64) -> usize {
        self.first[key as usize % PLACES] as usize
    }

    /// All the ids with that key.
    pub(super) fn search(&self, key: u64) -> impl Iterator<Item = usize> {
        let from = &self.all[self.all.partition_point(|&(other, _)| other < key)..];
        from.iter()
            .take_while(move |&&(other, _)| other == key)
            .map(|&(_, id)| id as usize)
    }

    pub(super) fn insert(&mut self, key: u64, id: usize) {
        let (entry, first) = ((key, id as u32), &mut self.first[key as usize % PLACES]);
        *first = entry.1.min(*first);
        self.all
            .insert(self.all.partition_point(|&other| other < entry), entry);
    }
}
