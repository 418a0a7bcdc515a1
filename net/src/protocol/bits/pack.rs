//! A type's own way into a bit stream.

use std::sync::Arc;

use tickwright::{ClientId, ObjectId, Tick};

use super::blob::texts_in;
use super::{BitReader, BitWriter, Each, Encoding, Extras, Malformed, Varint};

/// A type that can be a field of a [`Ghost`](crate::Ghost), or a [packed](crate::Schema::packed_rpc) RPC.
/// Derive it, or write it by hand. It must not contain itself.
///
/// Numbers go whole; an [`Encoding`] makes them smaller. An [`ObjectId`] is a *reference*, whose holder
/// hears when that object's ghost [arrives](crate::ReferenceResolved).
///
/// ```
/// # use tickwright_net::{Ghost, Pack, Ranged};
/// #[derive(Pack, Clone, Default)]
/// struct Weapon {
///     is_drawn: bool,
///     #[pack(with = Ranged::new(0, 30))]
///     rounds: u8,
/// }
///
/// #[derive(Ghost, Clone, Default)]
/// #[ghost(name = "soldier")]
/// struct Soldier { weapon: Weapon }
/// ```
pub trait Pack: Sized {
    /// Writes it.
    fn pack(&self, writer: &mut BitWriter);

    /// Reads what [`pack`](Self::pack) wrote.
    ///
    /// # Errors
    /// The bits, which are a peer's, are no such value.
    fn unpack(reader: &mut BitReader<'_>) -> Result<Self, Malformed>;

    /// Its layout in words, for the schema. Two builds connect only if theirs are equal.
    fn describe() -> String;
}

macro_rules! packs {
    ($($type:ty, $words:expr, |$value:ident, $writer:ident| $pack:expr, |$reader:ident| $unpack:expr;)*) => {$(
        impl Pack for $type {
            #[inline]
            fn pack(&self, $writer: &mut BitWriter) {
                let $value = self;
                $pack
            }

            #[inline]
            fn unpack($reader: &mut BitReader<'_>) -> Result<Self, Malformed> {
                $unpack
            }

            fn describe() -> String {
                $words.to_owned()
            }
        }
    )*};
}

macro_rules! integers {
    ($($type:ty)*) => {
        packs!($(
            $type, stringify!($type),
            |value, writer| writer.write_bits(*value as u64, Self::BITS),
            |reader| reader.read_bits(Self::BITS).map(|bits| bits as Self);
        )*);
    };
}

integers!(u8 u16 u32 u64 i8 i16 i32 i64);

packs! {
    bool, "bool", |value, writer| writer.write_bool(*value), |reader| reader.read_bool();
    f32, "f32", |value, writer| value.to_bits().pack(writer), |reader| Pack::unpack(reader).map(Self::from_bits);
    f64, "f64", |value, writer| value.to_bits().pack(writer), |reader| Pack::unpack(reader).map(Self::from_bits);
    String, "text", |value, writer| writer.write_bytes(value.as_bytes()), |reader| reader.read_string();
    Arc<str>, "text", |value, writer| writer.write_bytes(value.as_bytes()), |reader| reader.read_string().map(Self::from);
    ClientId, "client", |value, writer| writer.write_varint(value.0), |reader| reader.read_varint().map(Self);
    Tick, "tick", |value, writer| writer.write_varint(value.0), |reader| reader.read_varint().map(Self);
    ObjectId, "object", |value, writer| writer.put_object(*value), |reader| reader.take_reference();
}

impl BitWriter {
    /// Writes `value`, and makes it what a peer would read. One that no peer could read stays as it is.
    pub(crate) fn rounding<T: Pack>(value: &mut T) -> Self {
        let (mut writer, mut extras) = (Self::new(), Extras::default());
        value.pack(&mut writer);
        let texts = texts_in(&writer.texts).map(String::from_utf8_lossy);
        extras.texts.extend(texts.map(Arc::from));
        let read = |words| {
            T::unpack(&mut BitReader::new(
                words,
                0..writer.len_bits(),
                &mut extras,
            ))
        };
        if let Some(Ok(rounded)) = writer.words().map(read) {
            *value = rounded;
        }
        writer
    }

    pub(crate) fn put_object(&mut self, object: ObjectId) {
        self.write_varint(object.index() as u64);
        self.write_varint(object.to_bits() >> 32);
    }
}

impl BitReader<'_> {
    pub(crate) fn take_object(&mut self) -> Result<ObjectId, Malformed> {
        let [index, generation]: [u32; 2] = [Varint.unpack(self)?, Varint.unpack(self)?];
        Ok(ObjectId::from_bits(
            u64::from(generation) << 32 | u64::from(index),
        ))
    }

    fn take_reference(&mut self) -> Result<ObjectId, Malformed> {
        let object = self.take_object()?;
        self.extras
            .references
            .extend((object != ObjectId::NULL).then_some(object));
        Ok(object)
    }
}

/// The encoding that is the type's own.
struct Plain;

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

macro_rules! containers {
    ($($type:ty $(, $len:ident)?;)*) => {$(
        impl<T: Pack $(, const $len: usize)?> Pack for $type {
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
    )*};
}

containers! {
    Option<T>;
    Vec<T>;
    [T; N], N;
}
