//! The handle of an object.

use std::fmt;

use bytemuck::{Pod, Zeroable};

/// The handle of an object. It stays distinct from those of all later owners of its slot.
///
/// The kernel stores nothing about an object but whether it lives and what is dirty. Keep its data
/// wherever suits you, for example in arrays indexed by [`index`](Self::index).
///
/// ```
/// # use tickwright::Kernel;
/// let mut kernel = Kernel::<()>::builder().build()?;
/// let goblin = kernel.create_object()?;
/// kernel.destroy_object(&(), goblin);
/// kernel.step(&mut (), kernel.period());
///
/// let orc = kernel.create_object()?;
/// assert_eq!(orc.index(), goblin.index());
/// assert!(kernel.is_alive(orc) && !kernel.is_alive(goblin));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(
    Clone,
    Copy,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Pod,
    Zeroable,
    serde::Serialize,
    serde::Deserialize,
)]
// One number, so that it moves and compares as one; aligned like its halves, so that it needs no
// padding beside a `u32`.
#[repr(C, packed(4))]
pub struct ObjectId(u64);

impl ObjectId {
    /// The handle of no object: all zero, and never alive.
    pub const NULL: Self = Self::from_bits(0);

    /// The object's slot. Slots are dense from zero and are reused, newest freed first.
    #[inline(always)]
    pub const fn index(self) -> usize {
        self.0 as u32 as usize
    }

    /// The handle as one number: the generation above the index, 32 bits each.
    #[inline]
    pub const fn to_bits(self) -> u64 {
        self.0
    }

    /// The inverse of [`to_bits`](Self::to_bits). Any number is safe to use.
    #[inline]
    pub const fn from_bits(bits: u64) -> Self {
        Self(bits)
    }

    #[inline(always)]
    pub(crate) fn new(index: u32, generation: u32) -> Self {
        Self(u64::from(generation) << 32 | u64::from(index))
    }

    /// Odd in every real handle; a free slot's generation is even.
    #[inline(always)]
    pub(crate) fn generation(self) -> u32 {
        (self.0 >> 32) as u32
    }

    #[inline(always)]
    pub(crate) fn is_real(self) -> bool {
        self.generation() % 2 == 1
    }
}

impl fmt::Debug for ObjectId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "ObjectId({}v{})", self.index(), self.generation())
    }
}
