//! A type's own way into a bit stream.

use std::sync::Arc;
use std::time::Duration;

use tickwright::{ClientId, ObjectId, Tick, Ticks, Time};

use super::{BitReader, BitWriter, Encoding, Extras, Malformed, Varint};

const NANOS_BITS: u32 = 30;

/// A type that can be a field of a [`Ghost`](crate::Ghost), or a [packed](crate::Schema::packed_rpc) RPC.
/// Derive it, or write it by hand. It must not contain itself.
///
/// Numbers, texts, ids, times, tuples and the standard collections have it, and with the feature `glam` that crate's
/// vectors and quaternions. A hash table is written in the order of its keys.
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
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be packed for the network",
    note = "for a type of your own, write `#[derive(Pack)]` above it",
    note = "for glam's types, turn on the feature `glam` of tickwright-net, and use one version of glam",
    note = "for another crate's type, implement `Encoding<{Self}>` and name it in `#[ghost(with = ..)]` or `#[pack(with = ..)]`",
    note = "for a `usize`, write `with = Varint`; to leave a ghost's field out, write `#[ghost(skip)]`"
)]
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
    Ticks, "ticks", |value, writer| writer.write_varint(value.0), |reader| reader.read_varint().map(Self);
    char, "char", |value, writer| writer.write_varint((*value).into()), |reader| reader.take_char();
    Duration, "duration", |value, writer| writer.put_duration(*value), |reader| reader.take_duration();
    Time, "time", |value, writer| writer.put_duration(value.since_start()), |reader| reader.take_duration().map(|since| Self::on_day(0, since));
    ObjectId, "object", |value, writer| writer.put_object(*value), |reader| reader.take_reference();
}

impl BitWriter {
    /// Writes `value`, and makes it what a peer would read. One that no peer could read stays as it is.
    pub(crate) fn rounding<T: Pack>(value: &mut T) -> Self {
        let (mut writer, mut extras) = (Self::new(), Extras::default());
        value.pack(&mut writer);
        extras.texts.extend(writer.interned().map(Arc::from));
        let read = |words: &[u64]| {
            let len_bits = writer.len_bits().min(64 * words.len());
            T::unpack(&mut BitReader::new(words, 0..len_bits, &mut extras))
        };
        if let Ok(rounded) = writer.with_words(read) {
            *value = rounded;
        }
        writer
    }

    fn put_duration(&mut self, duration: Duration) {
        self.write_varint(duration.as_secs());
        self.put(duration.subsec_nanos().into(), NANOS_BITS);
    }

    pub(crate) fn put_object(&mut self, object: ObjectId) {
        self.write_varint(object.index() as u64);
        self.write_varint(object.to_bits() >> 32);
    }
}

impl BitReader<'_> {
    fn take_char(&mut self) -> Result<char, Malformed> {
        char::from_u32(self.read_varint()?)
            .ok_or_else(|| Malformed::new("a number is no character"))
    }

    fn take_duration(&mut self) -> Result<Duration, Malformed> {
        match (self.read_varint()?, self.read_bits(NANOS_BITS)? as u32) {
            (seconds, nanos @ ..1_000_000_000) => Ok(Duration::new(seconds, nanos)),
            _ => Err(Malformed::new("a second has too many nanoseconds")),
        }
    }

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

macro_rules! tuples {
    ($(($($type:ident $place:tt)*))*) => {$(
        impl<$($type: Pack),*> Pack for ($($type,)*) {
            #[inline]
            fn pack(&self, _writer: &mut BitWriter) {
                $(self.$place.pack(_writer);)*
            }

            #[inline]
            fn unpack(_reader: &mut BitReader<'_>) -> Result<Self, Malformed> {
                Ok(($($type::unpack(_reader)?,)*))
            }

            fn describe() -> String {
                format!("({})", <[String]>::join(&[$($type::describe()),*], ", "))
            }
        }
    )*};
}

tuples! {
    ()
    (A 0)
    (A 0 B 1)
    (A 0 B 1 C 2)
    (A 0 B 1 C 2 D 3)
    (A 0 B 1 C 2 D 3 E 4)
    (A 0 B 1 C 2 D 3 E 4 F 5)
    (A 0 B 1 C 2 D 3 E 4 F 5 G 6)
    (A 0 B 1 C 2 D 3 E 4 F 5 G 6 H 7)
}

/// Each event of a ghost has a clone of it, so a large field is best kept in one of these.
impl<T: Pack> Pack for Arc<T> {
    fn pack(&self, writer: &mut BitWriter) {
        T::pack(self, writer);
    }

    fn unpack(reader: &mut BitReader<'_>) -> Result<Self, Malformed> {
        reader.allow_for::<T>()?;
        T::unpack(reader).map(Self::new)
    }

    fn describe() -> String {
        T::describe()
    }
}
