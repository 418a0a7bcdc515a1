//! One deserializer for every reading that is not hot: probing a shape, reading an earlier one, JSON, and finding a flaw's field.
//!
//! A type's `Deserialize` is compiled anew for each deserializer that it meets. All of these hide behind
//! `dyn AnyDeserializer`, so it is compiled once for them together. Unlike with `erased-serde`, a visitor is compiled
//! only for the few answers that its question can get, and the format learns which type is asking.

use std::any::type_name;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::mem;

use serde::de::{self, DeserializeSeed, Deserializer, Expected, Visitor};

/// It holds only a message.
pub(crate) type ReadError = de::value::Error;

pub(crate) type Read<T = ()> = Result<T, ReadError>;

/// Tells one Rust type from another.
pub(crate) type TypeName = &'static str;

/// Those of a struct's fields, or of an enum's variants.
pub(crate) type MemberNames = &'static [&'static str];

/// What a type asks for: one for each method of [`Deserializer`], with its arguments.
#[derive(Clone, Copy)]
pub(crate) enum Wanted {
    Any,
    Bool,
    I8,
    I16,
    I32,
    I64,
    I128,
    U8,
    U16,
    U32,
    U64,
    U128,
    F32,
    F64,
    Char,
    Str,
    String,
    Bytes,
    ByteBuf,
    Unit,
    UnitStruct(&'static str),
    NewtypeStruct(TypeName, &'static str),
    IgnoredAny,
    /// These name the type that is made.
    Identifier(TypeName),
    Option(TypeName),
    Seq(TypeName),
    Map(TypeName),
    Enum(TypeName, &'static str, MemberNames),
    /// These name the visitor, since an enum's variants all make the same type.
    Tuple(TypeName, usize),
    TupleStruct(TypeName, &'static str, usize),
    Struct(TypeName, &'static str, MemberNames),
}

/// What the input holds: one for each method of [`Visitor`] that our formats call.
pub(crate) enum Given<'a, 'de> {
    Bool(bool),
    I8(i8),
    I16(i16),
    I32(i32),
    I64(i64),
    I128(i128),
    U8(u8),
    U16(u16),
    U32(u32),
    U64(u64),
    U128(u128),
    F32(f32),
    F64(f64),
    Char(char),
    Str(&'a str),
    BorrowedStr(&'de str),
    Bytes(&'a [u8]),
    BorrowedBytes(&'de [u8]),
    Unit,
    None,
    Some(&'a mut dyn AnyDeserializer<'de>),
    Newtype(&'a mut dyn AnyDeserializer<'de>),
    Seq(&'a mut dyn AnySeq<'de>),
    Map(&'a mut dyn AnyMap<'de>),
    Enum(&'a mut dyn AnyEnum<'de>),
}

/// A [`Deserializer`], which gives one value.
pub(crate) trait AnyDeserializer<'de> {
    fn give(&mut self, wanted: Wanted, visitor: &mut dyn AnyVisitor<'de>) -> Read;

    fn is_for_humans(&self) -> bool;

    /// After an identifier: where to write which one it was, if the format cares.
    fn identity(&mut self) -> Option<&mut dyn Hasher> {
        None
    }
}

/// A [`Visitor`], which keeps what it makes.
pub(crate) trait AnyVisitor<'de>: Expected {
    fn visit(&mut self, given: Given<'_, 'de>) -> Read;
}

/// A [`DeserializeSeed`], which keeps what it makes.
pub(crate) trait AnySeed<'de> {
    fn read(&mut self, input: &mut dyn AnyDeserializer<'de>) -> Read;
}

/// A [`de::SeqAccess`]. At the end it leaves the seed unused.
pub(crate) trait AnySeq<'de> {
    fn element(&mut self, seed: &mut dyn AnySeed<'de>) -> Read;

    fn elements_left(&self) -> Option<usize> {
        None
    }
}

/// A [`de::MapAccess`]. At the end it leaves the seeds unused.
pub(crate) trait AnyMap<'de> {
    fn key(&mut self, seed: &mut dyn AnySeed<'de>) -> Read;

    fn value(&mut self, seed: &mut dyn AnySeed<'de>) -> Read;

    fn entry(&mut self, key: &mut dyn AnySeed<'de>, value: &mut dyn AnySeed<'de>) -> Read;
}

/// A [`de::EnumAccess`]. After `variant`, one of the others reads what that holds.
pub(crate) trait AnyEnum<'de> {
    fn variant(&mut self, seed: &mut dyn AnySeed<'de>) -> Read;

    fn unit(&mut self) -> Read;

    fn newtype(&mut self, seed: &mut dyn AnySeed<'de>) -> Read;

    fn tuple(&mut self, of: TypeName, len: usize, visitor: &mut dyn AnyVisitor<'de>) -> Read;

    fn fields(
        &mut self,
        of: TypeName,
        names: MemberNames,
        visitor: &mut dyn AnyVisitor<'de>,
    ) -> Read;
}

/// For a format that breaks serde's order of calls.
#[cold]
#[inline(never)]
pub(super) fn out_of_turn() -> ReadError {
    de::Error::custom("a part of it was read twice, or not at all")
}

#[cold]
#[inline(never)]
fn unexpected(expected: &dyn Expected) -> ReadError {
    de::Error::invalid_type(de::Unexpected::Other("value"), expected)
}

struct Visiting<V, T, F> {
    visitor: Option<V>,
    value: Option<T>,
    visit: F,
}

impl<'de, V: Visitor<'de>, T, F> Expected for Visiting<V, T, F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.visitor {
            Some(visitor) => visitor.expecting(f),
            None => Ok(()),
        }
    }
}

impl<'de, V: Visitor<'de>, F> AnyVisitor<'de> for Visiting<V, V::Value, F>
where
    F: Fn(V, Given<'_, 'de>) -> Read<V::Value>,
{
    fn visit(&mut self, given: Given<'_, 'de>) -> Read {
        let Some(visitor) = self.visitor.take() else {
            return Err(out_of_turn());
        };
        self.value = Some((self.visit)(visitor, given)?);
        Ok(())
    }
}

struct Seeding<S, T> {
    seed: Option<S>,
    value: Option<T>,
}

impl<'de, S: DeserializeSeed<'de>> AnySeed<'de> for Seeding<S, S::Value> {
    fn read(&mut self, input: &mut dyn AnyDeserializer<'de>) -> Read {
        let Some(seed) = self.seed.take() else {
            return Err(out_of_turn());
        };
        self.value = Some(seed.deserialize(input)?);
        Ok(())
    }
}

/// Runs `$ask` with `$visitor` as an [`AnyVisitor`] that takes the answers listed, and returns what that made.
macro_rules! visit {
    ($visitor:ident, $ask:expr, $($given:ident $(($value:ident))? => $visit:ident),+) => {{
        let mut $visitor = Visiting {
            visitor: Some($visitor),
            value: None,
            #[allow(unreachable_patterns, reason = "some lists are complete, and some name an answer twice")]
            visit: |visitor: V, given: Given<'_, 'de>| match given {
                $(Given::$given $(($value))? => visitor.$visit($($value)?),)+
                _ => Err(unexpected(&visitor)),
            },
        };
        $ask?;
        $visitor.value.ok_or_else(out_of_turn)
    }};
}

/// Runs `$ask` with each seed as an [`AnySeed`].
macro_rules! seed {
    ($($seed:ident),+ => $ask:expr) => {
        $(let mut $seed = Seeding { seed: Some($seed), value: None };)+
        $ask?;
    };
}

/// Methods of [`Deserializer`], each with what it asks for and the answers that it can get.
macro_rules! methods {
    ($($method:ident($($argument:ident: $type:ty),*) $wanted:expr, [$($answers:tt)+];)+) => {$(
        fn $method<V: Visitor<'de>>(self, $($argument: $type,)* visitor: V) -> Read<V::Value> {
            visit!(visitor, self.give($wanted, &mut visitor), $($answers)+)
        }
    )+};
}

/// JSON gives any number as one of the three widest, and postcard gives a variant's index as a `u32` whatever is asked.
macro_rules! numbers {
    ($($method:ident $name:ident $visit:ident;)+) => {
        methods! {$(
            $method() Wanted::$name, [
                $name(n) => $visit, U32(n) => visit_u32, U64(n) => visit_u64, I64(n) => visit_i64, F64(n) => visit_f64
            ];
        )+}
    };
}

macro_rules! texts {
    ($($method:ident $name:ident $(, $more:ident => $visit:ident)?;)+) => {
        methods! {$(
            $method() Wanted::$name, [
                Str(text) => visit_str, BorrowedStr(text) => visit_borrowed_str, Bytes(bytes) => visit_bytes,
                BorrowedBytes(bytes) => visit_borrowed_bytes, U32(index) => visit_u32 $(, $more(it) => $visit)?
            ];
        )+}
    };
}

macro_rules! anything {
    ($($method:ident $name:ident;)+) => {
        methods! {$(
            $method() Wanted::$name, [
                Bool(it) => visit_bool, I8(n) => visit_i8, I16(n) => visit_i16, I32(n) => visit_i32, I64(n) => visit_i64,
                I128(n) => visit_i128, U8(n) => visit_u8, U16(n) => visit_u16, U32(n) => visit_u32, U64(n) => visit_u64,
                U128(n) => visit_u128, F32(n) => visit_f32, F64(n) => visit_f64, Char(it) => visit_char,
                Str(text) => visit_str, BorrowedStr(text) => visit_borrowed_str, Bytes(bytes) => visit_bytes,
                BorrowedBytes(bytes) => visit_borrowed_bytes, Unit => visit_unit, None => visit_none,
                Some(inner) => visit_some, Newtype(inner) => visit_newtype_struct, Seq(seq) => visit_seq,
                Map(map) => visit_map, Enum(choice) => visit_enum
            ];
        )+}
    };
}

impl<'de> Deserializer<'de> for &mut (dyn AnyDeserializer<'de> + '_) {
    type Error = ReadError;

    numbers! {
        deserialize_i8 I8 visit_i8;
        deserialize_i16 I16 visit_i16;
        deserialize_i32 I32 visit_i32;
        deserialize_i64 I64 visit_i64;
        deserialize_i128 I128 visit_i128;
        deserialize_u8 U8 visit_u8;
        deserialize_u16 U16 visit_u16;
        deserialize_u32 U32 visit_u32;
        deserialize_u64 U64 visit_u64;
        deserialize_u128 U128 visit_u128;
        deserialize_f32 F32 visit_f32;
        deserialize_f64 F64 visit_f64;
    }

    texts! {
        deserialize_char Char, Char => visit_char;
        deserialize_str Str;
        deserialize_string String;
        deserialize_bytes Bytes, Seq => visit_seq;
        deserialize_byte_buf ByteBuf, Seq => visit_seq;
    }

    anything! {
        deserialize_any Any;
        deserialize_ignored_any IgnoredAny;
    }

    methods! {
        deserialize_bool() Wanted::Bool, [Bool(it) => visit_bool];
        deserialize_unit() Wanted::Unit, [Unit => visit_unit];
        deserialize_unit_struct(name: &'static str) Wanted::UnitStruct(name), [Unit => visit_unit];
        deserialize_option() Wanted::Option(type_name::<V::Value>()), [None => visit_none, Some(inner) => visit_some];
        // serde_json's `RawValue` asks for a newtype, and gets a map.
        deserialize_newtype_struct(name: &'static str) Wanted::NewtypeStruct(type_name::<V::Value>(), name),
            [Newtype(inner) => visit_newtype_struct, Map(map) => visit_map];
        deserialize_seq() Wanted::Seq(type_name::<V::Value>()), [Seq(seq) => visit_seq];
        deserialize_tuple(len: usize) Wanted::Tuple(type_name::<V>(), len), [Seq(seq) => visit_seq];
        deserialize_tuple_struct(name: &'static str, len: usize) Wanted::TupleStruct(type_name::<V>(), name, len),
            [Seq(seq) => visit_seq];
        deserialize_map() Wanted::Map(type_name::<V::Value>()), [Map(map) => visit_map];
        deserialize_struct(name: &'static str, fields: MemberNames) Wanted::Struct(type_name::<V>(), name, fields),
            [Seq(seq) => visit_seq, Map(map) => visit_map];
        deserialize_enum(name: &'static str, variants: MemberNames) Wanted::Enum(type_name::<V::Value>(), name, variants),
            [Enum(choice) => visit_enum];
    }

    fn deserialize_identifier<V: Visitor<'de>>(self, visitor: V) -> Read<V::Value> {
        let identifier = visit!(
            visitor,
            self.give(Wanted::Identifier(type_name::<V::Value>()), &mut visitor),
            Str(name) => visit_str, BorrowedStr(name) => visit_borrowed_str, U32(index) => visit_u32
        )?;
        if let Some(mut hasher) = self.identity() {
            mem::discriminant(&identifier).hash(&mut hasher);
        }
        Ok(identifier)
    }

    fn is_human_readable(&self) -> bool {
        self.is_for_humans()
    }
}

impl<'de> de::SeqAccess<'de> for &mut (dyn AnySeq<'de> + '_) {
    type Error = ReadError;

    #[inline(never)]
    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Read<Option<S::Value>> {
        seed!(seed => self.element(&mut seed));
        Ok(seed.value)
    }

    fn size_hint(&self) -> Option<usize> {
        self.elements_left()
    }
}

impl<'de> de::MapAccess<'de> for &mut (dyn AnyMap<'de> + '_) {
    type Error = ReadError;

    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Read<Option<S::Value>> {
        seed!(seed => self.key(&mut seed));
        Ok(seed.value)
    }

    #[inline(never)]
    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Read<S::Value> {
        seed!(seed => self.value(&mut seed));
        seed.value.ok_or_else(out_of_turn)
    }

    fn next_entry_seed<K: DeserializeSeed<'de>, V: DeserializeSeed<'de>>(
        &mut self,
        key: K,
        value: V,
    ) -> Read<Option<(K::Value, V::Value)>> {
        seed!(key, value => self.entry(&mut key, &mut value));
        Ok(key.value.zip(value.value))
    }
}

impl<'de> de::EnumAccess<'de> for &mut (dyn AnyEnum<'de> + '_) {
    type Error = ReadError;
    type Variant = Self;

    fn variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Read<(S::Value, Self)> {
        seed!(seed => AnyEnum::variant(self, &mut seed));
        Ok((seed.value.ok_or_else(out_of_turn)?, self))
    }
}

impl<'de> de::VariantAccess<'de> for &mut (dyn AnyEnum<'de> + '_) {
    type Error = ReadError;

    fn unit_variant(self) -> Read {
        self.unit()
    }

    fn newtype_variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Read<S::Value> {
        seed!(seed => self.newtype(&mut seed));
        seed.value.ok_or_else(out_of_turn)
    }

    fn tuple_variant<V: Visitor<'de>>(self, len: usize, visitor: V) -> Read<V::Value> {
        visit!(visitor, self.tuple(type_name::<V>(), len, &mut visitor), Seq(seq) => visit_seq)
    }

    fn struct_variant<V: Visitor<'de>>(self, names: MemberNames, visitor: V) -> Read<V::Value> {
        visit!(visitor, self.fields(type_name::<V>(), names, &mut visitor), Seq(seq) => visit_seq, Map(map) => visit_map)
    }
}
