//! Each value and each RPC has a seal of its own, which can be found in a packet without knowing the wire format.

use serde::{Deserialize, Serialize};
use tickwright_net::Pack;

/// Wherever it starts, its low half fills a byte with alternating bits.
const MAGIC: u32 = 0xC3E1_5555;

/// The magic and a number, as bytes, which postcard and `Pack` both write as they are. The default is no seal.
#[derive(Pack, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Seal([u8; 8]);

impl Seal {
    pub fn new(number: usize) -> Self {
        Self(((number as u64) << 32 | u64::from(MAGIC)).to_le_bytes())
    }

    pub fn number(self) -> usize {
        (u64::from_le_bytes(self.0) >> 32) as usize
    }

    /// Those that start at any bit.
    pub fn all_in(bytes: &[u8]) -> Vec<Self> {
        let mut seals = Vec::new();
        for start in 0..bytes.len().saturating_sub(7) {
            if let 0x55 | 0xAA = bytes[start + 1] {
                let (mut window, len) = ([0; 16], (bytes.len() - start).min(9));
                window[..len].copy_from_slice(&bytes[start..][..len]);
                let words = (0..8).map(|shift| (u128::from_le_bytes(window) >> shift) as u64);
                let found = words.filter(|&word| word as u32 == MAGIC);
                seals.extend(found.map(|word| Self(word.to_le_bytes())));
            }
        }
        seals
    }
}

impl std::fmt::Debug for Seal {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "#{}", self.number())
    }
}

#[test]
fn a_seal_is_found_at_every_bit() {
    let seal = Seal::new(77);
    for shift in 0..=64 {
        let bytes = (u128::from(u64::from_le_bytes(seal.0)) << shift).to_le_bytes();
        assert_eq!(Seal::all_in(&bytes), [seal]);
    }
}
