//! Writing the host's values. postcard makes the bytes, and this adds what it leaves unchecked.

use std::any::type_name;

use postcard::{Error, Result};
use serde::ser::{self, Serialize, Serializer};

use super::bytes::{Output, StateError};
use super::layout::Places;

pub(crate) struct Encoder<'a> {
    postcard: postcard::Serializer<Output<'a>>,
    /// For a hash, which must not depend on the order of a hash table.
    sorts: bool,
    pub(super) has_sorted: bool,
    places: Option<&'a Places>,
    /// Why it refused, since postcard's errors hold no text.
    flaw: Option<String>,
}

/// Appends a value.
#[inline]
pub(crate) fn put_value(
    bytes: &mut Vec<u8>,
    write: impl FnOnce(&mut Encoder<'_>) -> Result<()>,
) -> std::result::Result<(), StateError> {
    Encoder::new(false, bytes).put(write)
}

/// The same, with the entries of hash tables in order.
pub(crate) fn put_for_hash(
    bytes: &mut Vec<u8>,
    write: impl FnOnce(&mut Encoder<'_>) -> Result<()>,
) -> std::result::Result<(), StateError> {
    Encoder::new(true, bytes).put(write)
}

/// Never inlined, so that a type's writing is compiled once, whoever asks for it.
#[inline(never)]
pub(crate) fn write<T: Serialize>(value: &T, encoder: &mut Encoder<'_>) -> Result<()> {
    value.serialize(encoder)
}

impl<'a> Encoder<'a> {
    #[inline]
    pub(super) fn new(sorts: bool, bytes: &'a mut Vec<u8>) -> Self {
        Self {
            postcard: postcard::Serializer {
                output: Output(bytes),
            },
            sorts,
            has_sorted: false,
            places: None,
            flaw: None,
        }
    }

    /// Runs `write`, and explains a refusal.
    #[inline]
    pub(super) fn put(
        &mut self,
        write: impl FnOnce(&mut Self) -> Result<()>,
    ) -> std::result::Result<(), StateError> {
        write(self).map_err(|error| self.explain(error))
    }

    /// One that refuses a field or a variant which would be read from another place.
    pub(super) fn holding_to(places: Option<&'a Places>, bytes: &'a mut Vec<u8>) -> Self {
        Self {
            places,
            ..Self::new(false, bytes)
        }
    }

    pub(super) fn into_flaw(self) -> Option<String> {
        self.flaw
    }

    #[cold]
    pub(super) fn explain(&mut self, error: Error) -> StateError {
        self.flaw.take().map_or_else(|| error.into(), StateError)
    }

    #[cold]
    fn refuse(&mut self, flaw: String) -> Result<()> {
        self.flaw = Some(flaw);
        Err(Error::SerdeSerCustom)
    }

    #[inline(always)]
    fn begin_variant(&mut self, owner: &'static str, index: u32, name: &'static str) -> Result<()> {
        if self.places.is_some() {
            self.check_variant(owner, index, name)?;
        }
        self.postcard.serialize_unit_variant(owner, index, name)
    }

    #[cold]
    fn check_variant(&mut self, owner: &str, index: u32, name: &'static str) -> Result<()> {
        match self.places.is_none_or(|places| places.agree(owner, name, index) != Some(false)) {
            true => Ok(()),
            false => self.refuse(format!(
                "`{owner}::{name}` would be read as another variant: put those with `serde(skip)` last"
            )),
        }
    }

    #[cold]
    fn check_field(&mut self, owner: &str, place: u32, name: &'static str) -> Result<()> {
        match self.places.is_none_or(|places| places.agree(owner, name, place) == Some(true)) {
            true => Ok(()),
            false => self.refuse(format!(
                "the field `{name}` of `{owner}` would be read as another, or not at all: use `serde(skip)`, not \
                 `skip_serializing` or `skip_deserializing`; or if it is renamed for writing, give it that name as an `alias`"
            )),
        }
    }

    #[inline(always)]
    fn items(&mut self, len: Option<usize>, is_unordered: bool) -> Result<Items<'_, 'a>> {
        self.postcard.serialize_seq(len)?;
        Ok(Items {
            starts: is_unordered.then(Vec::new),
            encoder: self,
        })
    }
}

/// Serde shows a `HashSet` as it does a `Vec`, so only the type's name tells them apart.
pub(super) fn is_a_hash_table<T>() -> bool {
    let name = type_name::<T>();
    if name.starts_with("&alloc::") || name.starts_with("&[") {
        return false;
    }
    let is_hashy = |path: &str| path.contains("hash") || path.contains("Hash");
    let is_an_iterator = |path: &str| {
        ["::Iter", "::Keys", "::Values"]
            .iter()
            .any(|end| path.ends_with(end))
    };
    // It may lie inside an adapter.
    let mut paths = name.split('<');
    paths.next().is_some_and(is_hashy) || paths.any(|path| is_hashy(path) && is_an_iterator(path))
}

macro_rules! plain {
    ($($method:ident($($value:ident: $type:ty)?);)*) => {$(
        #[inline(always)]
        fn $method(self $(, $value: $type)?) -> Result<()> {
            self.postcard.$method($($value)?)
        }
    )*};
}

impl<'e, 'a> Serializer for &'e mut Encoder<'a> {
    type Ok = ();
    type Error = Error;
    type SerializeSeq = Items<'e, 'a>;
    type SerializeMap = Items<'e, 'a>;
    type SerializeTuple = Self;
    type SerializeTupleStruct = Self;
    type SerializeTupleVariant = Self;
    type SerializeStruct = Fields<'e, 'a>;
    type SerializeStructVariant = Fields<'e, 'a>;

    plain! {
        serialize_bool(value: bool);
        serialize_i8(value: i8);
        serialize_i16(value: i16);
        serialize_i32(value: i32);
        serialize_i64(value: i64);
        serialize_i128(value: i128);
        serialize_u8(value: u8);
        serialize_u16(value: u16);
        serialize_u32(value: u32);
        serialize_u64(value: u64);
        serialize_u128(value: u128);
        serialize_f32(value: f32);
        serialize_f64(value: f64);
        serialize_char(value: char);
        serialize_str(value: &str);
        serialize_bytes(value: &[u8]);
        serialize_none();
        serialize_unit();
        serialize_unit_struct(name: &'static str);
    }

    #[inline(always)]
    fn is_human_readable(&self) -> bool {
        false
    }

    #[inline]
    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Result<()> {
        self.postcard.serialize_some(&())?;
        value.serialize(self)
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
    fn serialize_unit_variant(
        self,
        owner: &'static str,
        index: u32,
        name: &'static str,
    ) -> Result<()> {
        self.begin_variant(owner, index, name)
    }

    #[inline]
    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        owner: &'static str,
        index: u32,
        name: &'static str,
        value: &T,
    ) -> Result<()> {
        self.begin_variant(owner, index, name)?;
        value.serialize(self)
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
        owner: &'static str,
        index: u32,
        name: &'static str,
        _: usize,
    ) -> Result<Self> {
        self.begin_variant(owner, index, name).map(|()| self)
    }

    #[inline]
    fn serialize_struct(self, owner: &'static str, _: usize) -> Result<Fields<'e, 'a>> {
        Ok(Fields {
            encoder: self,
            owner,
            place: 0,
        })
    }

    #[inline]
    fn serialize_struct_variant(
        self,
        owner: &'static str,
        index: u32,
        name: &'static str,
        len: usize,
    ) -> Result<Fields<'e, 'a>> {
        self.begin_variant(owner, index, name)?;
        self.serialize_struct(name, len)
    }

    #[inline]
    fn serialize_seq(self, len: Option<usize>) -> Result<Items<'e, 'a>> {
        self.items(len, false)
    }

    /// A map that writes itself by hand does not show its type, and may be a hash table.
    #[inline]
    fn serialize_map(self, len: Option<usize>) -> Result<Items<'e, 'a>> {
        self.items(len, self.sorts)
    }

    #[inline]
    fn collect_seq<I: IntoIterator<Item: Serialize>>(self, all: I) -> Result<()> {
        let mut all = all.into_iter();
        let len = Some(all.size_hint().0).filter(|&len| all.size_hint().1 == Some(len));
        if self.sorts && is_a_hash_table::<I>() {
            let mut items = self.items(len, true)?;
            all.try_for_each(|item| items.add(&item))?;
            return items.finish();
        }
        self.postcard.serialize_seq(len)?;
        all.try_for_each(|item| item.serialize(&mut *self))
    }

    /// postcard writes a map as a list of pairs.
    #[inline]
    fn collect_map<K: Serialize, V: Serialize, I: IntoIterator<Item = (K, V)>>(
        self,
        all: I,
    ) -> Result<()> {
        self.collect_seq(all)
    }
}

/// The items of a list or a map.
pub(crate) struct Items<'e, 'a> {
    encoder: &'e mut Encoder<'a>,
    /// Where each begins, if they are to be sorted.
    starts: Option<Vec<usize>>,
}

impl Items<'_, '_> {
    #[inline]
    fn add<T: Serialize + ?Sized>(&mut self, item: &T) -> Result<()> {
        if let Some(starts) = &mut self.starts {
            starts.push(self.encoder.postcard.output.0.len());
        }
        item.serialize(&mut *self.encoder)
    }

    #[inline]
    fn finish(self) -> Result<()> {
        if let Some(starts) = self.starts.filter(|starts| starts.len() > 1) {
            sort(self.encoder.postcard.output.0, &starts);
            self.encoder.has_sorted = true;
        }
        Ok(())
    }
}

fn sort(bytes: &mut [u8], starts: &[usize]) {
    let ends = starts[1..].iter().copied().chain([bytes.len()]);
    let mut items = Vec::from_iter(
        starts
            .iter()
            .zip(ends)
            .map(|(&start, end)| &bytes[start..end]),
    );
    items.sort_unstable();
    let sorted = items.concat();
    bytes[starts[0]..].copy_from_slice(&sorted);
}

impl ser::SerializeSeq for Items<'_, '_> {
    type Ok = ();
    type Error = Error;

    #[inline]
    fn serialize_element<T: Serialize + ?Sized>(&mut self, item: &T) -> Result<()> {
        self.add(item)
    }

    #[inline]
    fn end(self) -> Result<()> {
        self.finish()
    }
}

impl ser::SerializeMap for Items<'_, '_> {
    type Ok = ();
    type Error = Error;

    #[inline]
    fn serialize_key<T: Serialize + ?Sized>(&mut self, key: &T) -> Result<()> {
        self.add(key)
    }

    #[inline]
    fn serialize_value<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<()> {
        value.serialize(&mut *self.encoder)
    }

    #[inline]
    fn end(self) -> Result<()> {
        self.finish()
    }
}

macro_rules! unnamed_fields {
    ($($name:ident::$method:ident),*) => {$(
        impl ser::$name for &mut Encoder<'_> {
            type Ok = ();
            type Error = Error;

            #[inline]
            fn $method<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<()> {
                value.serialize(&mut **self)
            }

            #[inline]
            fn end(self) -> Result<()> {
                Ok(())
            }
        }
    )*};
}

unnamed_fields!(
    SerializeTuple::serialize_element,
    SerializeTupleStruct::serialize_field,
    SerializeTupleVariant::serialize_field
);

/// The fields of a struct or a variant.
pub(crate) struct Fields<'e, 'a> {
    encoder: &'e mut Encoder<'a>,
    owner: &'static str,
    place: u32,
}

macro_rules! named_fields {
    ($($name:ident),*) => {$(
        impl ser::$name for Fields<'_, '_> {
            type Ok = ();
            type Error = Error;

            #[inline(always)]
            fn serialize_field<T: Serialize + ?Sized>(&mut self, name: &'static str, value: &T) -> Result<()> {
                if self.encoder.places.is_some() {
                    self.encoder.check_field(self.owner, self.place, name)?;
                }
                self.place += 1;
                value.serialize(&mut *self.encoder)
            }

            fn skip_field(&mut self, name: &'static str) -> Result<()> {
                self.encoder.refuse(format!(
                    "the field `{name}` of `{}` is left out by `skip_serializing_if`, and nothing could tell a reader so",
                    self.owner
                ))
            }

            #[inline]
            fn end(self) -> Result<()> {
                Ok(())
            }
        }
    )*};
}

named_fields!(SerializeStruct, SerializeStructVariant);
