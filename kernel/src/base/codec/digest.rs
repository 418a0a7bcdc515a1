//! A number for a value, the same on every platform, with no bytes made on the way.
//!
//! A running hash digests a few words for each change, which is too little for XXH3 to get up to speed. Peers compare
//! these numbers, so the function is written out here, and depends on no other crate's version.

use std::cell::Cell;

use postcard::{Error, Result};
use serde::ser::{self, Serialize, Serializer};
use xxhash_rust::xxh3::xxh3_64;

use super::encoder::is_a_hash_table;

/// Digits of pi.
const START: u64 = 0x243f_6a88_85a3_08d3;
const MULTIPLIER: u64 = 0xa409_3822_299f_31d1;

/// How much of a value a digest may yet go through, in bytes as they are stored. It counts a number as one.
pub(crate) trait Room: Copy {
    #[inline(always)]
    fn spend(self, _bytes: usize) -> Result<()> {
        Ok(())
    }
}

/// No limit.
impl Room for () {}

impl Room for &Cell<usize> {
    #[inline(always)]
    fn spend(self, bytes: usize) -> Result<()> {
        self.set((self.get().checked_sub(bytes)).ok_or(Error::SerializeBufferFull)?);
        Ok(())
    }
}

/// It spends one multiplication on each two words.
#[derive(Clone, Copy)]
pub(crate) struct Digest<R = ()> {
    state: u64,
    /// The first word of a pair.
    waiting: Option<u64>,
    /// It has no word but its owner's. One multiplication is too nearly linear for a digest that will be summed.
    is_bare: bool,
    room: R,
}

/// The state is in both factors. So the same change to two owners' values moves their digests by unrelated amounts, and
/// digests can be summed.
#[inline(always)]
fn stir(state: u64, first: u64, second: u64) -> u64 {
    fold_product(first ^ state, second ^ state.rotate_left(32) ^ MULTIPLIER)
}

#[inline(always)]
fn fold_product(one: u64, other: u64) -> u64 {
    let product = u128::from(one) * u128::from(other);
    product as u64 ^ (product >> 64) as u64
}

impl Digest {
    #[inline(always)]
    pub(crate) fn new(first_word: u64) -> Self {
        Self::after(fold_product(first_word ^ START, MULTIPLIER))
    }

    /// Goes on from another digest's `finish`.
    #[inline(always)]
    pub(crate) fn after(state: u64) -> Self {
        Self {
            state,
            waiting: None,
            is_bare: true,
            room: (),
        }
    }

    /// Of a value that belongs to something, such as an object.
    #[inline(always)]
    pub(crate) fn of<T: Serialize + ?Sized>(owner: u64, value: &T) -> Result<u64> {
        Self::new(owner).with(value)
    }

    /// As `of` with no owner, and takes the value from `room_bytes`. It stops with `None` where that runs out.
    pub(crate) fn of_small<T: Serialize>(value: &T, room_bytes: &mut usize) -> Result<Option<u64>> {
        let room = Cell::new(*room_bytes);
        match Self::new(0).within(&room).with(value) {
            Err(Error::SerializeBufferFull) => Ok(None),
            digest => {
                *room_bytes = room.get();
                digest.map(Some)
            }
        }
    }

    #[inline(always)]
    fn within<R: Room>(self, room: R) -> Digest<R> {
        Digest {
            state: self.state,
            waiting: self.waiting,
            is_bare: self.is_bare,
            room,
        }
    }
}

impl<R: Room> Digest<R> {
    #[inline(always)]
    pub(crate) fn add(&mut self, word: u64) {
        self.is_bare = false;
        match self.waiting.take() {
            Some(first) => self.state = stir(self.state, first, word),
            None => self.waiting = Some(word),
        }
    }

    #[inline(always)]
    pub(crate) fn finish(self) -> u64 {
        let last = self.waiting.or(self.is_bare.then_some(MULTIPLIER));
        last.map_or(self.state, |last| stir(self.state, last, START))
    }

    /// For a table's entry. All of those start from one state, so their sum needs a second multiplication.
    #[inline(always)]
    fn finish_entry(self) -> u64 {
        Digest::after(self.finish()).finish()
    }

    /// Adds a value, and finishes.
    #[inline(always)]
    pub(crate) fn with<T: Serialize + ?Sized>(mut self, value: &T) -> Result<u64> {
        value.serialize(&mut self).map(|()| self.finish())
    }

    #[inline(always)]
    fn begin(&mut self, word: u64) -> Result<&mut Self> {
        self.room.spend(1)?;
        self.add(word);
        Ok(self)
    }

    #[inline(always)]
    fn begin_list(&mut self, len: Option<usize>) -> Result<&mut Self> {
        self.begin(len.ok_or(Error::SerializeSeqLengthUnknown)? as u64)
    }
}

macro_rules! one_word {
    ($($method:ident($value:ident: $type:ty) $word:expr;)*) => {$(
        #[inline(always)]
        fn $method(self, $value: $type) -> Result<()> {
            self.begin($word).map(drop)
        }
    )*};
}

impl<'d, R: Room> Serializer for &'d mut Digest<R> {
    type Ok = ();
    type Error = Error;
    type SerializeSeq = Self;
    type SerializeMap = MapEntries<'d, R>;
    type SerializeTuple = Self;
    type SerializeTupleStruct = Self;
    type SerializeTupleVariant = Self;
    type SerializeStruct = Self;
    type SerializeStructVariant = Self;

    one_word! {
        serialize_bool(value: bool) value.into();
        serialize_i8(value: i8) value as u64;
        serialize_i16(value: i16) value as u64;
        serialize_i32(value: i32) value as u64;
        serialize_i64(value: i64) value as u64;
        serialize_u8(value: u8) value.into();
        serialize_u16(value: u16) value.into();
        serialize_u32(value: u32) value.into();
        serialize_u64(value: u64) value;
        serialize_f32(value: f32) value.to_bits().into();
        serialize_f64(value: f64) value.to_bits();
        serialize_char(value: char) value.into();
    }

    #[inline(always)]
    fn serialize_str(self, value: &str) -> Result<()> {
        self.serialize_bytes(value.as_bytes())
    }

    #[inline(always)]
    fn serialize_bytes(self, value: &[u8]) -> Result<()> {
        self.room.spend(value.len())?;
        self.serialize_u64(xxh3_64(value))
    }

    #[inline]
    fn serialize_i128(self, value: i128) -> Result<()> {
        self.serialize_u128(value as u128)
    }

    #[inline]
    fn serialize_u128(self, value: u128) -> Result<()> {
        self.begin(value as u64)?.add((value >> 64) as u64);
        Ok(())
    }

    #[inline(always)]
    fn is_human_readable(&self) -> bool {
        false
    }

    #[inline]
    fn serialize_none(self) -> Result<()> {
        self.serialize_bool(false)
    }

    #[inline]
    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Result<()> {
        value.serialize(self.begin(1)?)
    }

    #[inline]
    fn serialize_unit(self) -> Result<()> {
        Ok(())
    }

    #[inline]
    fn serialize_unit_struct(self, _: &'static str) -> Result<()> {
        Ok(())
    }

    #[inline]
    fn serialize_unit_variant(self, _: &'static str, index: u32, _: &'static str) -> Result<()> {
        self.serialize_u32(index)
    }

    #[inline]
    fn serialize_newtype_struct<T: Serialize + ?Sized>(
        self,
        _: &'static str,
        value: &T,
    ) -> Result<()> {
        value.serialize(self)
    }

    #[inline]
    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        _: &'static str,
        index: u32,
        _: &'static str,
        value: &T,
    ) -> Result<()> {
        value.serialize(self.begin(index.into())?)
    }

    #[inline]
    fn serialize_tuple(self, _: usize) -> Result<Self> {
        Ok(self)
    }

    #[inline]
    fn serialize_tuple_struct(self, _: &'static str, _: usize) -> Result<Self> {
        Ok(self)
    }

    #[inline]
    fn serialize_tuple_variant(
        self,
        _: &'static str,
        index: u32,
        _: &'static str,
        _: usize,
    ) -> Result<Self> {
        self.begin(index.into())
    }

    #[inline]
    fn serialize_struct(self, _: &'static str, _: usize) -> Result<Self> {
        Ok(self)
    }

    #[inline]
    fn serialize_struct_variant(
        self,
        _: &'static str,
        index: u32,
        _: &'static str,
        _: usize,
    ) -> Result<Self> {
        self.begin(index.into())
    }

    #[inline]
    fn serialize_seq(self, len: Option<usize>) -> Result<Self> {
        self.begin_list(len)
    }

    /// A map that writes itself by hand does not show its type, and may be a hash table.
    #[inline]
    fn serialize_map(self, len: Option<usize>) -> Result<MapEntries<'d, R>> {
        Ok(MapEntries {
            entry: Digest::new(0).within(self.room),
            whole: self.begin_list(len)?,
            sum: 0,
        })
    }

    #[inline]
    fn collect_seq<I: IntoIterator<Item: Serialize>>(self, all: I) -> Result<()> {
        let mut all = all.into_iter();
        let (least, most) = all.size_hint();
        self.begin_list(most.filter(|&most| most == least))?;
        if !is_a_hash_table::<I>() {
            return all.try_for_each(|item| item.serialize(&mut *self));
        }
        let room = self.room;
        let add = |sum: u64, item: I::Item| {
            let mut entry = Digest::new(0).within(room);
            item.serialize(&mut entry)?;
            Ok(sum.wrapping_add(entry.finish_entry()))
        };
        all.try_fold(0, add).map(|sum| self.add(sum))
    }

    #[inline]
    fn collect_map<K: Serialize, V: Serialize, I: IntoIterator<Item = (K, V)>>(
        self,
        all: I,
    ) -> Result<()> {
        self.collect_seq(all)
    }
}

/// Sums its entries' digests, so that their order does not count.
pub(crate) struct MapEntries<'d, R> {
    whole: &'d mut Digest<R>,
    entry: Digest<R>,
    sum: u64,
}

impl<R: Room> ser::SerializeMap for MapEntries<'_, R> {
    type Ok = ();
    type Error = Error;

    fn serialize_key<T: Serialize + ?Sized>(&mut self, key: &T) -> Result<()> {
        self.entry = Digest::new(0).within(self.whole.room);
        key.serialize(&mut self.entry)
    }

    fn serialize_value<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<()> {
        value.serialize(&mut self.entry)?;
        self.sum = self.sum.wrapping_add(self.entry.finish_entry());
        Ok(())
    }

    fn end(self) -> Result<()> {
        self.whole.add(self.sum);
        Ok(())
    }
}

macro_rules! parts_in_order {
    ($($name:ident::$method:ident($($field_name:ty)?)),*) => {$(
        impl<R: Room> ser::$name for &mut Digest<R> {
            type Ok = ();
            type Error = Error;

            #[inline(always)]
            fn $method<T: Serialize + ?Sized>(&mut self, $(_: $field_name,)? value: &T) -> Result<()> {
                value.serialize(&mut **self)
            }

            #[inline(always)]
            fn end(self) -> Result<()> {
                Ok(())
            }
        }
    )*};
}

parts_in_order!(
    SerializeSeq::serialize_element(),
    SerializeTuple::serialize_element(),
    SerializeTupleStruct::serialize_field(),
    SerializeTupleVariant::serialize_field(),
    SerializeStruct::serialize_field(&'static str),
    SerializeStructVariant::serialize_field(&'static str)
);

#[cfg(test)]
mod tests {
    use std::collections::{HashMap, HashSet};

    use super::*;

    #[test]
    fn the_order_of_a_hash_table_does_not_count_and_that_of_a_list_does() {
        let pairs = || (0..100_u32).map(|key| (key, key * key));
        let [one, other] = [HashMap::<_, _>::from_iter(pairs()), pairs().rev().collect()];
        assert_eq!(Digest::of(0, &one), Digest::of(0, &other));
        assert_ne!(Digest::of(0, &vec![1, 2]), Digest::of(0, &vec![2, 1]));
    }

    #[test]
    fn a_value_has_its_digest_within_its_stored_size_and_none_in_less_room() {
        let value = (vec![1_u8; 9], HashMap::from([(2_u8, "three")]), Some(true));
        let bytes = postcard::to_extend(&value, Vec::new()).unwrap().len();
        let (mut enough, mut less) = (bytes, bytes - 1);
        let whole = Digest::of(0, &value).map(Some);
        assert_eq!(Digest::of_small(&value, &mut enough), whole);
        assert_eq!(Digest::of_small(&value, &mut less), Ok(None));
        assert_eq!((enough, less), (0, bytes - 1));
    }

    #[test]
    fn values_of_zeros_differ_by_their_forms() {
        let values: [Result<u64>; 4] = [
            Digest::of(0, &None::<u8>),
            Digest::of(0, &Ok::<u8, ()>(1)),
            Digest::of(0, &Err::<u8, ()>(())),
            Digest::of(0, &()),
        ];
        assert_eq!(HashSet::<_>::from_iter(values.map(Result::unwrap)).len(), 4);
    }

    #[test]
    fn no_two_small_tables_or_sets_of_owners_have_one_digest() {
        let pairs = || (0..600_u32).flat_map(|high| (0..high).map(move |low| (low, high)));
        let of_owner = |index: u32| Digest::of(1 << 32 | u64::from(index), &()).unwrap();
        let digests: [&dyn Fn((u32, u32)) -> u64; 3] = [
            &|(a, b)| Digest::of(0, &HashSet::from([a, b])).unwrap(),
            &|(a, b)| Digest::of(0, &HashMap::from([(14, a), (19, b)])).unwrap(),
            &|(a, b)| of_owner(a).wrapping_add(of_owner(b)),
        ];
        for digest in digests {
            let different = HashSet::<_>::from_iter(pairs().map(digest));
            assert_eq!(different.len(), pairs().count());
        }
    }

    #[test]
    fn small_changes_to_two_values_never_cancel_in_their_sum() {
        let mut sums = HashSet::new();
        for field in 0..4 {
            let digest = |owner: u64, number: u64| {
                let mut value = [0_u64; 4];
                value[field] = number;
                Digest::of(owner, &value).unwrap()
            };
            sums.extend((1..1 << 16).map(|n| digest(1, n >> 8).wrapping_add(digest(2, n & 255))));
        }
        assert_eq!(sums.len(), 4 * ((1 << 16) - 1));
    }
}
