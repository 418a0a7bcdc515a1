//! Options, arrays, lists, sets and maps. The writer is told where their items end, so that a long one can be
//! replicated by the item.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet, VecDeque};
use std::hash::{BuildHasher, Hash};
use std::sync::Arc;

use super::{BitReader, BitWriter, Encoding, Malformed, Pack};

/// A longer array counts as a list.
const MAX_PLAIN_ARRAY_LEN: usize = 32;

/// An encoding for each item of an array, a list or a set, for each value of a map, or for what an `Option` holds.
#[derive(Clone, Copy, Debug)]
pub struct Each<E>(pub E);

/// The encoding that is the type's own.
pub(super) struct Plain;

impl<T: Pack> Encoding<T> for Plain {
    #[inline]
    fn pack(&self, value: &T, writer: &mut BitWriter) {
        value.pack(writer);
    }

    #[inline]
    fn unpack(&self, reader: &mut BitReader<'_>) -> Result<T, Malformed> {
        T::unpack(reader)
    }

    fn describe(&self) -> String {
        T::describe()
    }
}

impl<T, E: Encoding<T>> Encoding<Option<T>> for Each<E> {
    #[inline]
    fn pack(&self, value: &Option<T>, writer: &mut BitWriter) {
        writer.write_bool(value.is_some());
        value.iter().for_each(|value| self.0.pack(value, writer));
    }

    #[inline]
    fn unpack(&self, reader: &mut BitReader<'_>) -> Result<Option<T>, Malformed> {
        reader
            .read_bool()?
            .then(|| self.0.unpack(reader))
            .transpose()
    }

    fn describe(&self) -> String {
        format!("optional {}", self.0.describe())
    }
}

impl<T, E: Encoding<T>, const N: usize> Encoding<[T; N]> for Each<E> {
    #[inline]
    fn pack(&self, items: &[T; N], writer: &mut BitWriter) {
        for item in items {
            self.0.pack(item, writer);
            if N > MAX_PLAIN_ARRAY_LEN {
                writer.end_item();
            }
        }
    }

    // Only inlined does it see that the encoding is a constant.
    #[inline(always)]
    fn unpack(&self, reader: &mut BitReader<'_>) -> Result<[T; N], Malformed> {
        let mut items = [const { None }; N];
        for item in &mut items {
            *item = Some(self.0.unpack(reader)?);
        }
        Ok(items.map(|item| item.expect("each was just read")))
    }

    fn describe(&self) -> String {
        format!("[{}; {N}]", self.0.describe())
    }
}

/// Each item takes a bit at least, so that the size of what came bounds the length of a list.
fn pack_items<T>(
    items: impl ExactSizeIterator<Item = T>,
    writer: &mut BitWriter,
    pack: impl Fn(T, &mut BitWriter),
) {
    writer.write_varint(items.len() as u64);
    writer.cut();
    for item in items {
        let before = writer.len_bits();
        pack(item, writer);
        writer.put(0, u32::from(writer.len_bits() == before));
        writer.end_item();
    }
}

fn unpack_items<T, C: FromIterator<T>>(
    reader: &mut BitReader<'_>,
    unpack: impl Fn(&mut BitReader<'_>) -> Result<T, Malformed>,
) -> Result<C, Malformed> {
    let items = (0..reader.read_varint::<usize>()?).map(|_| {
        let before = reader.position();
        reader.allow_for::<T>()?;
        let item = unpack(reader)?;
        reader.read_bits(u32::from(reader.position() == before))?;
        Ok(item)
    });
    items.collect()
}

/// The order of a hash table says nothing, and must not look like a change.
fn sorted<T, K: Ord>(
    items: impl Iterator<Item = T>,
    key: impl FnMut(&T) -> K,
) -> std::vec::IntoIter<T> {
    let mut items = Vec::from_iter(items);
    items.sort_unstable_by_key(key);
    items.into_iter()
}

macro_rules! lists {
    ($([$($generics:tt)*] $type:ty, |$list:ident| $items:expr;)*) => {$(
        impl<E: Encoding<T>, $($generics)*> Encoding<$type> for Each<E> {
            fn pack(&self, $list: &$type, writer: &mut BitWriter) {
                pack_items($items, writer, |item, writer| self.0.pack(item, writer));
            }

            fn unpack(&self, reader: &mut BitReader<'_>) -> Result<$type, Malformed> {
                unpack_items(reader, |reader| self.0.unpack(reader))
            }

            fn describe(&self) -> String {
                format!("[{}]", self.0.describe())
            }
        }

        pack_plainly!([$($generics)*] $type, T);
    )*};
}

macro_rules! maps {
    ($([$($generics:tt)*] $type:ty, |$map:ident| $entries:expr;)*) => {$(
        impl<E: Encoding<T>, $($generics)*> Encoding<$type> for Each<E> {
            fn pack(&self, $map: &$type, writer: &mut BitWriter) {
                pack_items($entries, writer, |(key, value), writer| {
                    key.pack(writer);
                    self.0.pack(value, writer);
                });
            }

            fn unpack(&self, reader: &mut BitReader<'_>) -> Result<$type, Malformed> {
                unpack_items(reader, |reader| Ok((K::unpack(reader)?, self.0.unpack(reader)?)))
            }

            fn describe(&self) -> String {
                format!("[{} to {}]", K::describe(), self.0.describe())
            }
        }

        pack_plainly!([$($generics)*] $type, T);
    )*};
}

/// Gives a container the `Pack` that packs each item by its own.
macro_rules! pack_plainly {
    ([$($generics:tt)*] $type:ty $(, $item:ident)?) => {
        impl<$($generics)*> Pack for $type
        where
            $($item: Pack,)?
        {
            #[inline]
            fn pack(&self, writer: &mut BitWriter) {
                Each(Plain).pack(self, writer);
            }

            #[inline]
            fn unpack(reader: &mut BitReader<'_>) -> Result<Self, Malformed> {
                Each(Plain).unpack(reader)
            }

            fn describe() -> String {
                Encoding::<Self>::describe(&Each(Plain))
            }
        }
    };
}

#[cfg(feature = "glam")]
pub(super) use pack_plainly;

pack_plainly!([T] Option<T>, T);
pack_plainly!([T, const N: usize] [T; N], T);

lists! {
    [T] Vec<T>, |list| list.iter();
    [T] VecDeque<T>, |list| list.iter();
    [T] Box<[T]>, |list| list.iter();
    [T] Arc<[T]>, |list| list.iter();
    [T: Ord] BTreeSet<T>, |set| set.iter();
    [T: Ord + Hash, S: BuildHasher + Default] HashSet<T, S>, |set| sorted(set.iter(), |&item| item);
}

maps! {
    [K: Pack + Ord, T] BTreeMap<K, T>, |map| map.iter();
    [K: Pack + Ord + Hash, T, S: BuildHasher + Default] HashMap<K, T, S>, |map| sorted(map.iter(), |&(key, _)| key);
}
