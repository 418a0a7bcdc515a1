//! Bit streams, and how values lie in them.

mod blob;
mod encodings;
mod pack;
mod reader;
mod writer;

pub(crate) use blob::Blob;
pub use encodings::{Each, Encoding, Interned, Quantised, Ranged, Varint};
pub use pack::Pack;
pub use reader::{BitReader, Malformed};
pub(crate) use reader::{Extras, words_from_bytes};
pub use writer::BitWriter;

/// How many bits hold the numbers up to `largest`.
#[inline(always)]
pub(crate) const fn bits_for(largest: u64) -> u32 {
    u64::BITS - largest.leading_zeros()
}

/// The lowest `bits` bits, up to 64.
#[inline(always)]
const fn low_bits(bits: u32) -> u64 {
    !u64::MAX.unbounded_shl(bits)
}

/// The places of a mask's ones, from the lowest.
#[inline(always)]
pub(crate) fn ones(mut mask: u32) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let place = (mask != 0).then(|| mask.trailing_zeros() as usize)?;
        mask &= mask - 1;
        Some(place)
    })
}
