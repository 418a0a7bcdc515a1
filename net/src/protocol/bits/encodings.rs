//! Smaller ways to write a value than its own.

use std::sync::Arc;

use super::{BitReader, BitWriter, Malformed, bits_for};

/// A way to write a `T`, chosen field by field with `with = ..`. One of your own can also serve a type
/// of another crate, which you cannot give a [`Pack`](crate::Pack).
#[diagnostic::on_unimplemented(
    message = "`{Self}` is no encoding of `{T}`",
    note = "`Ranged` and `Varint` are for integers, `Quantised` for floats, and `Interned` for texts",
    note = "for an array, a list, a map, an `Option` or a vector of glam's, write `with = Each(..)` around it"
)]
pub trait Encoding<T> {
    /// Writes `value`.
    fn pack(&self, value: &T, writer: &mut BitWriter);

    /// Reads what [`pack`](Self::pack) wrote.
    ///
    /// # Errors
    /// The bits, which are a peer's, are no such value.
    fn unpack(&self, reader: &mut BitReader<'_>) -> Result<T, Malformed>;

    /// Its layout in words, for the schema.
    fn describe(&self) -> String;
}

/// An integer in as few bits as its range needs. One outside it is
/// [clamped](crate::NetError::Clamped). In a ghost, a small change takes fewer bits still.
#[derive(Clone, Copy, Debug)]
pub struct Ranged {
    min: i64,
    max: i64,
}

impl Ranged {
    /// From `min` to `max`, both included.
    ///
    /// # Panics
    /// If they are the wrong way round, which in a derive is an error at compile time. Making an endpoint panics if the
    /// field's type has no value in the range.
    pub const fn new(min: i64, max: i64) -> Self {
        assert!(min <= max, "a range's minimum is above its maximum");
        Self { min, max }
    }

    #[inline]
    const fn bits(self) -> u32 {
        bits_for(self.max.abs_diff(self.min))
    }
}

/// A float as a whole number of steps from a minimum. One outside the range is
/// [clamped](crate::NetError::Clamped), and NaN to the minimum. In a ghost, a small change takes fewer bits.
#[derive(Clone, Copy, Debug)]
pub struct Quantised {
    min: f64,
    max: f64,
    step: f64,
    /// The most that may be written.
    steps: u64,
    /// The number of the step that ends at `max`, and may be short. It is less than `steps` by a rounding error at most.
    last: u64,
    /// In steps: the range's width, and the point from which `max` is the nearest.
    width: f64,
    last_from: f64,
}

impl Quantised {
    /// From `min` to `max`, to within half a `step` and never beyond them. Both arrive exactly, and so does zero
    /// if `min` is a multiple of a step that is a power of two.
    ///
    /// # Panics
    /// Unless the range has from 1 to 2³² steps, which in a derive is an error at compile time.
    pub const fn new(min: f64, max: f64, step: f64) -> Self {
        let width = (max - min) / step;
        let (steps, last) = (width.ceil(), (width - 1e-6).ceil().max(1.0));
        assert!(
            step >= f64::MIN_POSITIVE && steps >= 1.0 && steps <= (1_u64 << 32) as f64,
            "a range needs from 1 to 2^32 steps"
        );
        Self {
            min,
            max,
            step,
            steps: steps as u64,
            last: last as u64,
            width,
            last_from: (last - 1.0 + width) / 2.0,
        }
    }
}

/// An integer of any size, in 6 bits for each 5 that it needs. A sign takes one of those.
#[derive(Clone, Copy, Debug)]
pub struct Varint;

/// A text through the [string table](BitWriter::write_interned), for those that recur.
#[derive(Clone, Copy, Debug)]
pub struct Interned;

#[cold]
fn out_of_range() -> Malformed {
    Malformed::new("a number is out of its range")
}

macro_rules! encodings {
    ($($encoding:ty => $type:ty, |$this:ident, $value:ident, $writer:ident| $pack:expr, |$reader:ident| $unpack:expr, $words:expr;)*) => {$(
        impl Encoding<$type> for $encoding {
            #[inline]
            fn pack(&self, $value: &$type, $writer: &mut BitWriter) {
                let $this = self;
                $pack
            }

            #[inline]
            fn unpack(&self, $reader: &mut BitReader<'_>) -> Result<$type, Malformed> {
                let $this = self;
                $unpack
            }

            fn describe(&self) -> String {
                let $this = self;
                $words
            }
        }
    )*};
}

impl Ranged {
    #[inline]
    fn write(self, value: i128, writer: &mut BitWriter) {
        let clamped = value.clamp(self.min.into(), self.max.into());
        if clamped != value {
            writer.report_clamped();
        }
        writer.put_number((clamped as i64).abs_diff(self.min), self.bits());
    }

    #[inline]
    fn read<T: TryFrom<i64>>(self, reader: &mut BitReader<'_>) -> Result<T, Malformed> {
        let value = self
            .min
            .checked_add_unsigned(reader.read_bits(self.bits())?);
        (value
            .filter(|&value| value <= self.max)
            .and_then(|value| value.try_into().ok()))
        .ok_or_else(out_of_range)
    }
}

impl Quantised {
    #[inline]
    fn write(self, value: f64, writer: &mut BitWriter) {
        let rounded = (value - self.min) * self.step.recip() + 0.5;
        let steps = if (0.0..self.last_from + 0.5).contains(&rounded) {
            rounded as i64 as u64
        } else {
            std::hint::cold_path();
            if !(0.0..self.width + 1.0).contains(&rounded) {
                writer.report_clamped();
            }
            if rounded > 0.0 { self.last } else { 0 }
        };
        writer.put_number(steps, bits_for(self.steps));
    }

    #[inline]
    fn read(self, reader: &mut BitReader<'_>) -> Result<f64, Malformed> {
        let steps = reader.read_bits(bits_for(self.steps))?;
        if steps < self.last {
            return Ok(self.min + steps as f64 * self.step);
        }
        (steps <= self.steps)
            .then_some(self.max)
            .ok_or_else(out_of_range)
    }
}

macro_rules! numbers {
    (ranged $($type:ty)*) => {
        encodings!($(Ranged => $type,
            |this, value, writer| this.write(*value as i128, writer),
            |reader| this.read(reader),
            {
                let Self { min, max } = *this;
                let holds_any = <$type>::try_from(0_i64.clamp(min, max)).is_ok();
                assert!(holds_any, "no {} is from {min} to {max}", stringify!($type));
                format!("{min} to {max}")
            };
        )*);
    };
    (unsigned $($type:ty)*) => {
        encodings!($(Varint => $type,
            |_this, value, writer| writer.write_varint(*value as u64),
            |reader| reader.read_varint(),
            concat!("varint ", stringify!($type)).to_owned();
        )*);
    };
    (signed $($type:ty)*) => {
        encodings!($(Varint => $type,
            |_this, value, writer| writer.put_signed((*value).into()),
            |reader| reader.take_signed()?.try_into().map_err(|_| out_of_range()),
            concat!("varint ", stringify!($type)).to_owned();
        )*);
    };
    (float $($type:ty)*) => {
        encodings!($(Quantised => $type,
            |this, value, writer| this.write((*value).into(), writer),
            |reader| this.read(reader).map(|value| match this.min.abs().max(this.max.abs()) as $type {
                // The range is a constant, so one that the type can hold costs no clamp.
                <$type>::INFINITY => (value as $type).clamp(<$type>::MIN, <$type>::MAX),
                _ => value as $type,
            }),
            format!("{} steps of {} from {} to {}", this.steps, this.step, this.min, this.max);
        )*);
    };
}

numbers!(ranged u8 u16 u32 u64 usize i8 i16 i32 i64);
numbers!(unsigned u8 u16 u32 u64 usize);
numbers!(signed i8 i16 i32 i64);
numbers!(float f32 f64);

encodings! {
    Interned => Arc<str>, |_this, text, writer| writer.write_interned(text), |reader| reader.read_interned(), "interned".to_owned();
    Interned => String, |_this, text, writer| writer.write_interned(text), |reader| reader.read_interned().map(|text| (*text).to_owned()), "interned".to_owned();
}
