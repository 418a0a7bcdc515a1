//! The two ways to refer to an entry of a [slab](super::slab).

use bytemuck::{Pod, Zeroable};

/// Refers to an entry for as long as that lasts.
///
/// `| 63 ... generation ... 32 | 31 ... index ... 0 |`, as one number so that it moves as one.
#[derive(
    Clone, Copy, Default, PartialEq, Eq, Hash, Pod, Zeroable, serde::Serialize, serde::Deserialize,
)]
#[repr(C, packed(4))]
pub(crate) struct Key(pub(super) u64);

impl Key {
    pub(crate) const NULL: Self = Self(0);

    #[inline(always)]
    pub(crate) fn new(index: u32, generation: u32) -> Self {
        Self(u64::from(generation) << 32 | u64::from(index))
    }

    #[inline(always)]
    pub(crate) fn index(self) -> u32 {
        self.0 as u32
    }

    #[inline(always)]
    pub(crate) fn generation(self) -> u32 {
        (self.0 >> 32) as u32
    }

    /// The spot that its entry starts with.
    #[inline(always)]
    pub(crate) fn first_spot(self) -> Spot {
        Spot(self)
    }
}

/// Refers to an entry until that is removed or its spot is renewed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Spot(pub(super) Key);

impl Spot {
    pub(crate) const NULL: Self = Self(Key::NULL);

    #[inline(always)]
    pub(crate) fn index(self) -> u32 {
        self.0.index()
    }
}

impl std::fmt::Debug for Key {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}v{}", self.index(), self.generation())
    }
}
