//! Bit streams, and how values lie in them.

mod blob;
mod collections;
mod encodings;
#[cfg(feature = "glam")]
mod glam;
mod pack;
mod reader;
mod string;
mod writer;

pub(crate) use blob::Blob;
pub use collections::Each;
pub use encodings::{Encoding, Interned, Quantised, Ranged, Varint};
pub use pack::Pack;
pub use reader::{BitReader, Malformed};
pub(crate) use reader::{Extras, words_from_bytes};
pub(crate) use string::BitString;
use tickwright::Side;
pub use writer::BitWriter;
pub(crate) use writer::Cursor;

/// The most that a server may send as one reliable RPC or one part of a ghost. A client may send half as much, so
/// that the server can add to what it relays.
pub const MAX_LARGE_BYTES: usize = 2 << 20;

pub(crate) const fn max_large_bytes(sender: Side) -> usize {
    match sender {
        Side::Server => MAX_LARGE_BYTES,
        Side::Client(_) => MAX_LARGE_BYTES / 2,
    }
}

/// How many bits hold the numbers up to `largest`.
#[inline(always)]
pub(crate) const fn bits_for(largest: u64) -> u32 {
    u64::BITS - largest.leading_zeros()
}

/// The lowest `bits` bits, up to 64.
#[inline(always)]
pub(crate) const fn low_bits(bits: u32) -> u64 {
    !u64::MAX.unbounded_shl(bits)
}

/// The varint of a number below 2¹⁵, and its length.
#[inline(always)]
pub(crate) fn short_varint(value: u16) -> (u64, u32) {
    let (value, [has_second, has_third]) = (u64::from(value), [value >= 1 << 5, value >= 1 << 10]);
    let groups = value & 31 | (value >> 5 & 31) << 6 | value >> 10 << 12;
    let more = u64::from(has_second) << 5 | u64::from(has_third) << 11;
    (
        groups | more,
        6 * (1 + u32::from(has_second) + u32::from(has_third)),
    )
}

/// The 64 bits from that position on, with zeros beyond the end.
#[inline(always)]
pub(crate) fn word_at(words: &[u64], position: usize) -> u64 {
    let (word, shift) = (position / 64, position % 64);
    let [low, high] = [word, word + 1].map(|word| words.get(word).copied().unwrap_or(0));
    ((u128::from(high) << 64 | u128::from(low)) >> shift) as u64
}

/// The places of a mask's ones, from the lowest.
#[inline(always)]
pub(crate) fn ones(mask: impl Into<u64>) -> impl Iterator<Item = usize> + Clone {
    let mut mask = mask.into();
    std::iter::from_fn(move || {
        let place = (mask != 0).then(|| mask.trailing_zeros() as usize)?;
        mask &= mask - 1;
        Some(place)
    })
}
