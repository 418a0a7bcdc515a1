//! A journal's inputs as differences, which compress better: much of what a step is told about an object is nearly what
//! the last step was.
//!
//! A payload's *precedent* is the last one of its type and length that began with the same four bytes, which are often an
//! object's handle. The rest of the payload is stored less the rest of its precedent, each taken as one little-endian number.
//! So fields that are unchanged become zeros, and a steady motion becomes the same bytes in each step.

const KEY_BYTES: usize = 4;
/// Longer payloads stay as they are.
const MAX_BYTES: usize = 56;
const SLOT_BITS: u32 = 12;
/// 2⁶⁴ divided by the golden ratio.
const MULTIPLIER: u64 = 0x9e37_79b9_7f4a_7c15;

#[derive(Clone, Copy)]
#[repr(align(64))]
struct Precedent {
    /// `| 63 type's number 40 | 39 length 32 | 31 first bytes 0 |`, or zero.
    key: u64,
    payload: [u8; MAX_BYTES],
}

/// Each key has one slot, and takes it from any other. A writer and its reader fill theirs alike, so all of this is a part of
/// the format.
#[derive(Default)]
pub(crate) struct Precedents(Vec<Precedent>);

impl Precedents {
    /// If the payload has no precedent, it becomes the next one's.
    #[inline]
    fn find(&mut self, type_number: u64, payload: &[u8]) -> Option<&mut [u8]> {
        let len = Some(payload.len()).filter(|len| (KEY_BYTES + 1..=MAX_BYTES).contains(len))?;
        let first_bytes = u32::from_le_bytes(*payload.first_chunk()?);
        let key = type_number << 40 | (len as u64) << 32 | u64::from(first_bytes);
        if self.0.is_empty() {
            let payload = [0; MAX_BYTES];
            self.0 = vec![Precedent { key: 0, payload }; 1 << SLOT_BITS];
        }
        let slot = &mut self.0[(key.wrapping_mul(MULTIPLIER) >> (u64::BITS - SLOT_BITS)) as usize];
        if std::mem::replace(&mut slot.key, key) == key {
            return Some(&mut slot.payload[..len]);
        }
        slot.payload[..len].copy_from_slice(payload);
        None
    }

    /// Turns a payload into what is stored.
    #[inline]
    pub(super) fn subtract(&mut self, type_number: u64, payload: &mut [u8]) {
        let Some(precedent) = self.find(type_number, payload) else {
            return;
        };
        let mut carry = 0;
        for (byte, former) in payload.iter_mut().zip(precedent).skip(KEY_BYTES) {
            let difference = i32::from(*byte) - i32::from(*former) + carry;
            *former = *byte;
            *byte = difference as u8;
            carry = difference >> 8;
        }
    }

    /// The inverse.
    pub(super) fn add<'a>(&'a mut self, type_number: u64, stored: &'a [u8]) -> &'a [u8] {
        let Some(precedent) = self.find(type_number, stored) else {
            return stored;
        };
        let mut carry = 0;
        for (byte, former) in stored.iter().zip(&mut *precedent).skip(KEY_BYTES) {
            let sum = u32::from(*byte) + u32::from(*former) + carry;
            *former = sum as u8;
            carry = sum >> 8;
        }
        precedent
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::rng::Rng;

    #[test]
    fn any_payload_comes_back_though_keys_share_slots() {
        let (mut writer, mut reader) = (Precedents::default(), Precedents::default());
        let (mut rng, mut changed) = (Rng::new(1), 0);
        for _ in 0..if cfg!(miri) { 300 } else { 50_000 } {
            let (number, key) = (rng.below(2).into(), rng.below(30).to_le_bytes());
            let rest = Vec::from_iter((0..60).map(|_| [0, 1, 128, 255][rng.below(4) as usize]));
            let payload = &[&key[..], &rest].concat()[..rng.below(64) as usize];
            let mut stored = payload.to_vec();
            writer.subtract(number, &mut stored);
            changed += u32::from(stored != payload);
            assert_eq!(reader.add(number, &stored), payload);
        }
        assert!(changed > 0);
    }

    #[test]
    fn a_steady_motion_is_stored_as_the_same_bytes() {
        let mut writer = Precedents::default();
        let stored = [250_u32, 510, 770].map(|place| {
            let mut payload = [7, place, 99].map(u32::to_le_bytes).concat();
            writer.subtract(0, &mut payload);
            payload
        });
        let expected = [[7, 250, 99], [7, 260, 0], [7, 260, 0]];
        assert_eq!(stored, expected.map(|it| it.map(u32::to_le_bytes).concat()));
    }
}
