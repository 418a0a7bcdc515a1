//! From an event's type to its dense id.
//!
//! With no global registry to ask, a type finds its id through a sparse array, at a place picked by
//! a constant that the compiler worked out from its name: one masked load and one comparison.

/// The array has at least this many places per type, so that a type is nearly always at its first.
const PLACES_PER_TYPE: usize = 16;
const VACANT: u32 = u32::MAX;

pub(super) struct Places {
    ids: Vec<u32>,
    /// Each id with its key, for placing them anew.
    placed: Vec<(u64, u32)>,
}

impl Places {
    pub(super) fn new() -> Self {
        let (ids, placed) = (vec![VACANT], Vec::new());
        Self { ids, placed }
    }

    /// The id at a place, which is out of every array's range if the place is vacant.
    #[inline(always)]
    pub(super) fn at(&self, place: usize) -> Option<usize> {
        (self.ids.get(place & self.ids.len().wrapping_sub(1))).map(|&id| id as usize)
    }

    pub(super) fn insert(&mut self, key: u64, id: usize) {
        self.placed.push((key, id as u32));
        match self.placed.len() * PLACES_PER_TYPE > self.ids.len() {
            true => self.place_all(),
            false => self.place(key, id as u32),
        }
    }

    pub(super) fn only(&self, keep: impl Fn(usize) -> bool) -> Self {
        let placed = self.placed.iter().filter(|&&(_, id)| keep(id as usize));
        let (ids, placed) = (Vec::new(), placed.copied().collect());
        let mut kept = Self { ids, placed };
        kept.place_all();
        kept
    }

    fn place_all(&mut self) {
        self.ids = vec![VACANT; (self.placed.len() * PLACES_PER_TYPE).next_power_of_two()];
        for index in 0..self.placed.len() {
            self.place(self.placed[index].0, self.placed[index].1);
        }
    }

    fn place(&mut self, key: u64, id: u32) {
        let mut place = key as usize % self.ids.len();
        while self.ids[place] != VACANT {
            place = (place + 1) % self.ids.len();
        }
        self.ids[place] = id;
    }
}
