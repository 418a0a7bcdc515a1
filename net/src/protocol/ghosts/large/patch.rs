//! How to make one string of bits from another. Comparing goes by the items of lists, and then trims each difference
//! to its bits. The time is linear, whatever has changed.

use std::hash::{BuildHasher, Hasher};
use std::ops::Range;

use foldhash::HashMap;
use foldhash::fast::FixedState;

use crate::protocol::bits::{BitReader, BitString, BitWriter, Malformed, low_bits, word_at};

const STEP_BITS: u32 = 2;
/// Then 1 bit for whether the rest of the old bits follows.
const END: u64 = 0;
/// So many of the old bits.
const COPY: u64 = 1;
/// So many new bits, in place of as many old ones.
const WRITE: u64 = 2;
/// Moves the position in the old bits.
const SEEK: u64 = 3;

pub(crate) const UNCHANGED_BITS: usize = STEP_BITS as usize + 1;

pub(crate) fn put_unchanged(writer: &mut BitWriter) {
    put_end(true, writer);
}

fn put_end(has_rest: bool, writer: &mut BitWriter) {
    writer.put(END, STEP_BITS);
    writer.write_bool(has_rest);
}

#[derive(Default)]
pub(super) struct Items {
    pub(super) bits: BitString,
    /// Where each item ends. The last ends with the bits.
    pub(super) ends: Vec<u32>,
}

impl Items {
    /// Empty beyond the last.
    fn item(&self, index: usize) -> Range<usize> {
        let end_of =
            |index: usize| (self.ends.get(index)).map_or(self.bits.len_bits, |&end| end as usize);
        index.checked_sub(1).map_or(0, end_of)..end_of(index)
    }

    /// An item and the next, since one alone often recurs.
    fn pair(&self, index: usize) -> Range<usize> {
        self.item(index).start..self.item(index + 1).end
    }

    fn chunk(&self, position: usize, end: usize) -> u64 {
        word_at(&self.bits.words, position) & low_bits((end - position).min(64) as u32)
    }

    fn hash(&self, bits: Range<usize>) -> u64 {
        let mut hasher = FixedState::default().build_hasher();
        hasher.write_usize(bits.len());
        (bits.clone().step_by(64))
            .for_each(|position| hasher.write_u64(self.chunk(position, bits.end)));
        hasher.finish()
    }
}

/// Bits that the old and the new have in common.
#[derive(Clone, Copy, Default)]
struct Match {
    old: usize,
    new: usize,
    len: usize,
}

struct Comparison<'a> {
    old: &'a Items,
    new: &'a Items,
}

impl Comparison<'_> {
    /// How many bits are alike from those positions on, up to `most`.
    fn alike_from(&self, old: usize, new: usize, most: usize) -> usize {
        for done in (0..most).step_by(64) {
            let differing =
                self.old.chunk(old + done, old + most) ^ self.new.chunk(new + done, new + most);
            if differing != 0 {
                return done + differing.trailing_zeros() as usize;
            }
        }
        most
    }

    fn alike_before(&self, old: usize, new: usize, most: usize) -> usize {
        for done in (0..most).step_by(64) {
            let (len, [old, new]) = ((most - done).min(64), [old - done, new - done]);
            let differing = self.old.chunk(old - len, old) ^ self.new.chunk(new - len, new);
            if differing != 0 {
                return done + differing.leading_zeros() as usize - (64 - len);
            }
        }
        most
    }

    fn are_equal(&self, old: Range<usize>, new: Range<usize>) -> bool {
        old.len() == new.len() && self.alike_from(old.start, new.start, new.len()) == new.len()
    }

    /// Whole items, in the new order, between an empty match at each end.
    fn matches(&self) -> Vec<Match> {
        let (old, new) = (self.old, self.new);
        let (mut matches, mut expected, mut by_pair) = (vec![Match::default()], 0, None);
        for index in 0..new.ends.len() {
            let is_expected = self.are_equal(old.item(expected), new.item(index));
            let is_replaced = || self.are_equal(old.item(expected + 1), new.item(index + 1));
            let found = match is_expected || is_replaced() {
                true => is_expected.then_some(expected),
                false => {
                    let pairs = (0..old.ends.len())
                        .rev()
                        .map(|index| (old.hash(old.pair(index)), index));
                    let by_pair = by_pair.get_or_insert_with(|| HashMap::from_iter(pairs));
                    let found = by_pair.get(&new.hash(new.pair(index))).copied();
                    found.filter(|&found| self.are_equal(old.item(found), new.item(index)))
                }
            };
            expected = found.unwrap_or(expected) + 1;
            let Some([from, to]) = found.map(|found| [old.item(found), new.item(index)]) else {
                continue;
            };
            match matches.last_mut() {
                Some(last)
                    if [last.old + last.len, last.new + last.len] == [from.start, to.start] =>
                {
                    last.len += to.len();
                }
                _ => matches.push(Match {
                    old: from.start,
                    new: to.start,
                    len: to.len(),
                }),
            }
        }
        matches.push(Match {
            old: old.bits.len_bits,
            new: new.bits.len_bits,
            len: 0,
        });
        matches
    }

    /// Grows two matches toward each other, bit by bit.
    fn close_in(&self, before: &mut Match, after: &mut Match) {
        let (old, new) = (before.old + before.len, before.new + before.len);
        before.len += self.alike_from(
            old,
            new,
            (after.new - new).min(self.old.bits.len_bits - old),
        );
        let most = (after.new - before.new - before.len).min(after.old);
        let alike = self.alike_before(after.old, after.new, most);
        after.old -= alike;
        after.new -= alike;
        after.len += alike;
    }
}

/// It is never much longer than `new`.
pub(super) fn between(old: &Items, new: &Items) -> BitString {
    let comparison = Comparison { old, new };
    let mut matches = comparison.matches();
    for place in 1..matches.len() {
        let (before, after) = matches.split_at_mut(place);
        comparison.close_in(&mut before[place - 1], &mut after[0]);
    }
    let patch = write(&matches, old, new);
    match patch.len_bits <= new.bits.len_bits {
        true => patch,
        false => write(&[], old, new),
    }
}

fn write(matches: &[Match], old: &Items, new: &Items) -> BitString {
    let put_new = |bits: Range<usize>, writer: &mut BitWriter| {
        if !bits.is_empty() {
            writer.put(WRITE, STEP_BITS);
            writer.write_varint(bits.len() as u64);
            writer.put_range(&new.bits.words, bits);
        }
    };
    BitString::written_by(|writer| {
        let (mut position, mut written) = (0, 0);
        for found in matches.iter().filter(|found| found.len > 0) {
            put_new(written..found.new, writer);
            position += found.new - written;
            if found.old != position {
                writer.put(SEEK, STEP_BITS);
                writer.put_signed(found.old as i64 - position as i64);
            }
            position = found.old + found.len;
            written = found.new + found.len;
            if [position, written] == [old.bits.len_bits, new.bits.len_bits] {
                return put_end(true, writer);
            }
            writer.put(COPY, STEP_BITS);
            writer.write_varint(found.len as u64);
        }
        put_new(written..new.bits.len_bits, writer);
        put_end(false, writer);
    })
}

pub(super) fn apply(
    old: &BitString,
    patch: &mut BitReader<'_>,
    max_bits: usize,
) -> Result<BitString, Malformed> {
    let (mut new, mut position) = (BitWriter::new(), 0_usize);
    let beyond = || Malformed::new("a patch reaches beyond its part");
    loop {
        let step = patch.read_bits(STEP_BITS)?;
        let len = match step {
            SEEK => {
                let distance = patch.take_signed()?.try_into().map_err(|_| beyond())?;
                position = position.checked_add_signed(distance).ok_or_else(beyond)?;
                continue;
            }
            END if patch.read_bool()? => old.len_bits.checked_sub(position).ok_or_else(beyond)?,
            END => 0,
            _ => patch.read_varint()?,
        };
        if len > max_bits - new.len_bits() {
            return Err(Malformed::new("a part is too large"));
        }
        let end = position.checked_add(len).ok_or_else(beyond)?;
        if step == WRITE {
            patch.skip(len)?;
            new.put_range(patch.words(), patch.position() - len..patch.position());
        } else if len == 0 || end <= old.len_bits {
            new.put_range(&old.words, position..end);
        } else {
            return Err(beyond());
        }
        position = end;
        if step == END {
            return Ok(BitString::of(&new));
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::protocol::bits::Extras;

    fn items(values: &[(u64, u32)]) -> Items {
        let mut ends = Vec::new();
        let bits = BitString::written_by(|writer| {
            for &(value, bits) in values {
                writer.write_bits(value, bits);
                ends.push(writer.len_bits() as u32);
            }
        });
        Items { bits, ends }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn a_patch_gives_the_new_bits_and_is_short_for_few_edits(
            old in prop::collection::vec((any::<u64>(), 0..=64_u32), 0..200),
            edits in prop::collection::vec((0..4, any::<prop::sample::Index>(), (any::<u64>(), 0..=64_u32)), 0..6),
        ) {
            let mut new = old.clone();
            for &(sort, place, item) in &edits {
                let place = place.index(new.len() + 1);
                match sort {
                    0 if place < new.len() => new[place] = item,
                    1 if place < new.len() => _ = new.remove(place),
                    2 => new.rotate_left(place),
                    _ => new.insert(place, item),
                }
            }
            let (old, new) = (items(&old), items(&new));
            let patch = between(&old, &new);
            let made = apply(&old.bits, &mut patch.reader(&mut Extras::default()), 1 << 20);
            prop_assert!(made.unwrap() == new.bits);
            prop_assert!(patch.len_bits <= 3 + 320 * edits.len());
        }
    }
}
