//! A number that has changed by little goes as its low bits, and the peer takes the value with those bits that is
//! nearest to the one it has.
//!
//! Each object has an *odometer*, which adds up how far its numbers have moved. The reading at the last state that a
//! peer has acknowledged is that peer's *baseline*. Whatever the peer has got since then lies on the same path, so it is
//! no further from the newest value than the odometer has run. Bits that cover that distance therefore give the exact
//! value, whichever packets were lost. They do not depend on what the peer has, so peers share them.

use crate::protocol::bits::{BitReader, BitWriter, Blob, Malformed, bits_for, low_bits, word_at};

/// A narrower number has nothing to gain.
const MIN_NUMBER_BITS: u8 = 8;
const MAX_DELTA_BITS: u32 = 16;
/// No delta covers this.
const FAR: u32 = 1 << MAX_DELTA_BITS;

#[derive(Clone, Copy, Default)]
pub(super) struct Odometer(u32);

impl Odometer {
    /// Returns whether baselines must now be [kept near](Self::kept_near), before the reading wraps around to them.
    #[inline(always)]
    pub(super) fn advance(&mut self, distance: u32) -> bool {
        let before = std::mem::replace(self, Self(self.0.wrapping_add(distance)));
        (before.0 ^ self.0) >> 30 != 0
    }

    pub(super) fn kept_near(self, now: Self) -> Self {
        Self(now.0.wrapping_sub(now.0.wrapping_sub(self.0).min(FAR)))
    }

    #[inline(always)]
    pub(super) fn width_since(self, baseline: Self) -> Width {
        match bits_for(u64::from(self.0.wrapping_sub(baseline.0) | 1)) {
            bits @ ..MAX_DELTA_BITS => Width(bits as u8),
            _ => Width::WHOLE,
        }
    }
}

/// How many low bits of each number an update has: one more than this, or with zero all.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Width(u8);

impl Width {
    pub(super) const WHOLE: Self = Self(0);
    const BITS: u32 = 4;

    #[inline(always)]
    pub(super) fn write(self, writer: &mut BitWriter) {
        writer.put(self.0.into(), Self::BITS);
    }

    #[inline(always)]
    pub(super) fn read(reader: &mut BitReader<'_>) -> Result<Self, Malformed> {
        Ok(Self(reader.read_bits(Self::BITS)? as u8))
    }

    #[inline(always)]
    fn of(self, lane: &Lane) -> u32 {
        match lane.is_number && self != Self::WHOLE {
            true => lane.bits.min(self.0 + 1).into(),
            false => lane.bits.into(),
        }
    }
}

/// Up to 64 bits of a part.
#[derive(Clone, Copy)]
struct Lane {
    position: u16,
    bits: u8,
    is_number: bool,
}

impl Lane {
    /// With any that follow it.
    #[inline(always)]
    fn bits_in(self, words: &[u64]) -> u64 {
        match words {
            [word] => word >> (self.position % 64),
            _ => word_at(words, self.position.into()),
        }
    }
}

/// Where a part's numbers lie while it is as long as its default. At any other length it goes whole. A lane that is
/// then something else, as in another variant of an enum, still arrives exactly.
#[derive(Clone, Default)]
pub(super) struct Numbers {
    pub(super) len_bits: usize,
    /// They cover the part.
    lanes: Vec<Lane>,
}

impl Numbers {
    /// `widths` are a probe's, of a part that fits in a record. `None` if it has no number that could gain.
    pub(super) fn of(widths: &[u8]) -> Option<Self> {
        let (mut lanes, mut position) = (Vec::new(), 0);
        while let rest @ [first, ..] = &widths[position..] {
            let is_number = *first >= MIN_NUMBER_BITS;
            let others = rest.iter().take_while(|&&width| width < MIN_NUMBER_BITS);
            let bits = if is_number {
                *first
            } else {
                others.take(64).count() as u8
            };
            lanes.push(Lane {
                position: position as u16,
                bits,
                is_number,
            });
            position += usize::from(bits);
        }
        let len_bits = widths.len();
        (lanes.iter().any(|lane| lane.is_number)).then_some(Self { len_bits, lanes })
    }

    /// For the schema, since two builds with different defaults may differ in it.
    pub(super) fn describe(&self) -> String {
        let numbers = self.lanes.iter().filter(|lane| lane.is_number);
        let numbers = numbers.map(|lane| format!("{}+{}", lane.position, lane.bits));
        format!("{} of {}", Vec::from_iter(numbers).join(" "), self.len_bits)
    }

    /// How far the number that has moved most has gone, by the shorter way around its width.
    #[inline(always)]
    pub(super) fn distance(&self, old: Blob<'_>, new: Blob<'_>) -> u32 {
        if !(old.is_just(self.len_bits) & new.is_just(self.len_bits)) {
            return FAR;
        }
        let numbers = self.lanes.iter().filter(|lane| lane.is_number);
        let distances = numbers.map(|lane| {
            let [old, new] = [old, new].map(|blob| lane.bits_in(&blob.0[1..]));
            signed(new.wrapping_sub(old), lane.bits.into()).unsigned_abs()
        });
        distances.fold(0, u64::max).min(FAR.into()) as u32
    }

    pub(super) fn len_bits_at(&self, width: Width) -> usize {
        self.lanes.iter().map(|lane| width.of(lane) as usize).sum()
    }

    #[inline(always)]
    pub(super) fn write(&self, blob: Blob<'_>, width: Width, writer: &mut BitWriter) {
        for lane in &self.lanes {
            writer.write_bits(lane.bits_in(&blob.0[1..]), width.of(lane));
        }
    }

    /// What the width and `write` would give, with its length, if the part is of its usual length and that fits.
    #[inline(always)]
    pub(super) fn in_one_word(&self, blob: Blob<'_>, width: Width) -> Option<(u64, u32)> {
        let (mut word, mut len_bits) = (u64::from(width.0), Width::BITS);
        for lane in &self.lanes {
            word |= (lane.bits_in(&blob.0[1..]) & low_bits(width.of(lane))).wrapping_shl(len_bits);
            len_bits += width.of(lane);
        }
        (blob.is_just(self.len_bits) && len_bits <= 64).then_some((word, len_bits))
    }

    pub(super) fn len_words(&self) -> usize {
        self.len_bits.div_ceil(64)
    }

    /// Reads what `write` wrote into `held`, the part as the receiver had it.
    #[inline(always)]
    pub(super) fn read(
        &self,
        reader: &mut BitReader<'_>,
        width: Width,
        held: &mut [u64],
    ) -> Result<(), Malformed> {
        for lane in &self.lanes {
            let (position, bits) = (usize::from(lane.position), width.of(lane));
            let old = lane.bits_in(held);
            let change = signed(reader.read_bits(bits)?.wrapping_sub(old), bits);
            let flips = (old ^ old.wrapping_add_signed(change)) & low_bits(lane.bits.into());
            held[position / 64] ^= flips << (position % 64);
            if let Some(next) = held.get_mut(position / 64 + 1) {
                *next ^= flips >> 1 >> (63 - position % 64);
            }
        }
        Ok(())
    }
}

/// The low `bits` bits as a signed number.
#[inline(always)]
fn signed(value: u64, bits: u32) -> i64 {
    (value as i64) << (64 - bits) >> (64 - bits)
}

#[test]
fn a_baseline_that_is_kept_near_is_never_passed_again() {
    let (mut odometer, mut baseline) = (Odometer(u32::MAX - 5), Odometer(u32::MAX - 9));
    assert!(odometer.width_since(baseline) == Width(3));
    for _ in 0..3 << 16 {
        if odometer.advance(FAR) {
            baseline = baseline.kept_near(odometer);
        }
        assert!(odometer.width_since(baseline) == Width::WHOLE);
    }
}
