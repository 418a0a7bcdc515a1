//! Any of serde's formats as an [`AnyDeserializer`]. This is compiled once for each format, whatever types are read.

use std::fmt;

use serde::de::{self, DeserializeSeed, Deserializer, Error as _, VariantAccess, Visitor};

use super::any_deserializer::{
    AnyDeserializer, AnyEnum, AnyMap, AnySeed, AnySeq, AnyVisitor, Given, MemberNames, Read,
    ReadError, TypeName, Wanted, out_of_turn,
};

pub(crate) struct FormatAdapter<D> {
    /// `None` once it has given its value.
    format: Option<D>,
    is_for_humans: bool,
}

impl<'de, D: Deserializer<'de>> FormatAdapter<D> {
    pub(crate) fn new(format: D) -> Self {
        Self {
            is_for_humans: format.is_human_readable(),
            format: Some(format),
        }
    }
}

impl<'de, D: Deserializer<'de>> AnyDeserializer<'de> for FormatAdapter<D> {
    fn give(&mut self, wanted: Wanted, visitor: &mut dyn AnyVisitor<'de>) -> Read {
        let format = self.format.take().ok_or_else(out_of_turn)?;
        let visitor = Relay(visitor);
        let read = match wanted {
            Wanted::Any => format.deserialize_any(visitor),
            Wanted::Bool => format.deserialize_bool(visitor),
            Wanted::I8 => format.deserialize_i8(visitor),
            Wanted::I16 => format.deserialize_i16(visitor),
            Wanted::I32 => format.deserialize_i32(visitor),
            Wanted::I64 => format.deserialize_i64(visitor),
            Wanted::I128 => format.deserialize_i128(visitor),
            Wanted::U8 => format.deserialize_u8(visitor),
            Wanted::U16 => format.deserialize_u16(visitor),
            Wanted::U32 => format.deserialize_u32(visitor),
            Wanted::U64 => format.deserialize_u64(visitor),
            Wanted::U128 => format.deserialize_u128(visitor),
            Wanted::F32 => format.deserialize_f32(visitor),
            Wanted::F64 => format.deserialize_f64(visitor),
            Wanted::Char => format.deserialize_char(visitor),
            Wanted::Str => format.deserialize_str(visitor),
            Wanted::String => format.deserialize_string(visitor),
            Wanted::Bytes => format.deserialize_bytes(visitor),
            Wanted::ByteBuf => format.deserialize_byte_buf(visitor),
            Wanted::Unit => format.deserialize_unit(visitor),
            Wanted::UnitStruct(name) => format.deserialize_unit_struct(name, visitor),
            Wanted::NewtypeStruct(_, name) => format.deserialize_newtype_struct(name, visitor),
            Wanted::IgnoredAny => format.deserialize_ignored_any(visitor),
            Wanted::Identifier(_) => format.deserialize_identifier(visitor),
            Wanted::Option(_) => format.deserialize_option(visitor),
            Wanted::Seq(_) => format.deserialize_seq(visitor),
            Wanted::Map(_) => format.deserialize_map(visitor),
            Wanted::Enum(_, name, variants) => format.deserialize_enum(name, variants, visitor),
            Wanted::Tuple(_, len) => format.deserialize_tuple(len, visitor),
            Wanted::TupleStruct(_, name, len) => {
                format.deserialize_tuple_struct(name, len, visitor)
            }
            Wanted::Struct(_, name, fields) => format.deserialize_struct(name, fields, visitor),
        };
        read.map_err(ReadError::custom)
    }

    fn is_for_humans(&self) -> bool {
        self.is_for_humans
    }
}

/// Passes what the format calls on to an [`AnyVisitor`] or an [`AnySeed`].
struct Relay<'a, T: ?Sized>(&'a mut T);

impl<'de> Relay<'_, dyn AnyVisitor<'de> + '_> {
    #[inline(never)]
    fn pass<E: de::Error>(self, given: Given<'_, 'de>) -> Result<(), E> {
        self.0.visit(given).map_err(E::custom)
    }
}

macro_rules! leaves {
    ($($method:ident $given:ident $(($value:ident: $type:ty))?;)*) => {$(
        fn $method<E: de::Error>(self $(, $value: $type)?) -> Result<(), E> {
            self.pass(Given::$given $(($value))?)
        }
    )*};
}

impl<'de> Visitor<'de> for Relay<'_, dyn AnyVisitor<'de> + '_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }

    leaves! {
        visit_bool Bool(value: bool);
        visit_i8 I8(value: i8);
        visit_i16 I16(value: i16);
        visit_i32 I32(value: i32);
        visit_i64 I64(value: i64);
        visit_i128 I128(value: i128);
        visit_u8 U8(value: u8);
        visit_u16 U16(value: u16);
        visit_u32 U32(value: u32);
        visit_u64 U64(value: u64);
        visit_u128 U128(value: u128);
        visit_f32 F32(value: f32);
        visit_f64 F64(value: f64);
        visit_char Char(value: char);
        visit_str Str(value: &str);
        visit_borrowed_str BorrowedStr(value: &'de str);
        visit_bytes Bytes(value: &[u8]);
        visit_borrowed_bytes BorrowedBytes(value: &'de [u8]);
        visit_unit Unit;
        visit_none None;
    }

    fn visit_some<D: Deserializer<'de>>(self, inner: D) -> Result<(), D::Error> {
        self.pass(Given::Some(&mut FormatAdapter::new(inner)))
    }

    fn visit_newtype_struct<D: Deserializer<'de>>(self, inner: D) -> Result<(), D::Error> {
        self.pass(Given::Newtype(&mut FormatAdapter::new(inner)))
    }

    fn visit_seq<A: de::SeqAccess<'de>>(self, seq: A) -> Result<(), A::Error> {
        self.pass(Given::Seq(&mut AccessAdapter(seq)))
    }

    fn visit_map<A: de::MapAccess<'de>>(self, map: A) -> Result<(), A::Error> {
        self.pass(Given::Map(&mut AccessAdapter(map)))
    }

    fn visit_enum<A: de::EnumAccess<'de>>(self, choice: A) -> Result<(), A::Error> {
        self.pass(Given::Enum(&mut EnumAdapter {
            choice: Some(choice),
            chosen: None,
        }))
    }
}

impl<'de> DeserializeSeed<'de> for Relay<'_, dyn AnySeed<'de> + '_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, format: D) -> Result<(), D::Error> {
        (self.0.read(&mut FormatAdapter::new(format))).map_err(D::Error::custom)
    }
}

struct AccessAdapter<A>(A);

fn relayed<T>(read: Result<T, impl fmt::Display>) -> Read {
    read.map(drop).map_err(ReadError::custom)
}

impl<'de, A: de::SeqAccess<'de>> AnySeq<'de> for AccessAdapter<A> {
    fn element(&mut self, seed: &mut dyn AnySeed<'de>) -> Read {
        relayed(self.0.next_element_seed(Relay(seed)))
    }

    fn elements_left(&self) -> Option<usize> {
        self.0.size_hint()
    }
}

impl<'de, A: de::MapAccess<'de>> AnyMap<'de> for AccessAdapter<A> {
    fn key(&mut self, seed: &mut dyn AnySeed<'de>) -> Read {
        relayed(self.0.next_key_seed(Relay(seed)))
    }

    fn value(&mut self, seed: &mut dyn AnySeed<'de>) -> Read {
        relayed(self.0.next_value_seed(Relay(seed)))
    }

    fn entry(&mut self, key: &mut dyn AnySeed<'de>, value: &mut dyn AnySeed<'de>) -> Read {
        relayed(self.0.next_entry_seed(Relay(key), Relay(value)))
    }
}

struct EnumAdapter<'de, A: de::EnumAccess<'de>> {
    choice: Option<A>,
    chosen: Option<A::Variant>,
}

impl<'de, A: de::EnumAccess<'de>> EnumAdapter<'de, A> {
    fn chosen(&mut self) -> Read<A::Variant> {
        self.chosen.take().ok_or_else(out_of_turn)
    }
}

impl<'de, A: de::EnumAccess<'de>> AnyEnum<'de> for EnumAdapter<'de, A> {
    fn variant(&mut self, seed: &mut dyn AnySeed<'de>) -> Read {
        let choice = self.choice.take().ok_or_else(out_of_turn)?;
        let ((), chosen) = (choice.variant_seed(Relay(seed))).map_err(ReadError::custom)?;
        self.chosen = Some(chosen);
        Ok(())
    }

    fn unit(&mut self) -> Read {
        relayed(self.chosen()?.unit_variant())
    }

    fn newtype(&mut self, seed: &mut dyn AnySeed<'de>) -> Read {
        relayed(self.chosen()?.newtype_variant_seed(Relay(seed)))
    }

    fn tuple(&mut self, _: TypeName, len: usize, visitor: &mut dyn AnyVisitor<'de>) -> Read {
        relayed(self.chosen()?.tuple_variant(len, Relay(visitor)))
    }

    fn fields(
        &mut self,
        _: TypeName,
        names: MemberNames,
        visitor: &mut dyn AnyVisitor<'de>,
    ) -> Read {
        relayed(self.chosen()?.struct_variant(names, Relay(visitor)))
    }
}
