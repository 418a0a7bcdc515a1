//! Seeded random streams.
//!
//! The generator is SplitMix64, written out here because recorded runs depend on every bit of it:
//! it must not change with a dependency's version.

use std::ops::Range;

use crate::base::name_key::name_key;

const GOLDEN_GAMMA: u64 = 0x9e37_79b9_7f4a_7c15;

/// Combines two numbers into one that looks unrelated to either.
pub(crate) const fn mix(state: u64, salt: u64) -> u64 {
    scramble(state ^ scramble(salt.wrapping_add(GOLDEN_GAMMA)))
}

#[inline]
const fn scramble(mut bits: u64) -> u64 {
    bits = (bits ^ (bits >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    bits ^ (bits >> 31)
}

/// A stream of random numbers that is the same on every platform. Not for secrets.
#[derive(Clone, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub struct Rng(u64);

impl Rng {
    /// The stream for `seed`.
    #[inline]
    pub const fn new(seed: u64) -> Self {
        Self(seed)
    }

    /// An independent stream, told apart from its siblings by `salt`. This one does not advance.
    #[must_use]
    pub const fn fork(&self, salt: u64) -> Self {
        Self(mix(self.0, salt))
    }

    pub(crate) fn fork_named(&self, role: &str, name: &str) -> Self {
        self.fork(name_key(role)).fork(name_key(name))
    }

    /// The next 64 bits.
    #[inline]
    pub fn next_u64(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(GOLDEN_GAMMA);
        scramble(self.0)
    }

    /// A number below `bound`, or zero if `bound` is zero. The bias is under 2⁻³².
    #[inline]
    pub fn below(&mut self, bound: u32) -> u32 {
        ((u128::from(self.next_u64()) * u128::from(bound)) >> 64) as u32
    }

    /// A number from the start of `range` to its end.
    #[inline]
    pub fn between(&mut self, range: Range<f32>) -> f32 {
        let unit = (self.next_u64() >> 40) as f32 / (1 << 24) as f32;
        range.start + unit * (range.end - range.start)
    }

    /// True with the given probability, from 0 for never to 1 for always.
    #[inline]
    pub fn chance(&mut self, probability: f32) -> bool {
        self.between(0.0..1.0) < probability
    }
}
