//! The values of console variables, and the Rust types that they can be read as.

use std::fmt;
use std::io::{Cursor, Write};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use arc_swap::ArcSwapOption;

/// The value of a console variable of any type.
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum CvarValue {
    /// Of a `bool`.
    Bool(bool),
    /// Of any integer type.
    Integer(i64),
    /// Of an `f32` or an `f64`. It is finite.
    Float(f64),
    /// Of a `String`, up to 4,096 bytes.
    Text(Arc<str>),
}

/// For people to read, with text in quotes.
impl fmt::Display for CvarValue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bool(value) => write!(f, "{value}"),
            Self::Integer(value) => write!(f, "{value}"),
            Self::Float(value) => write!(f, "{value:?}"),
            Self::Text(value) => write!(f, "{value:?}"),
        }
    }
}

impl CvarValue {
    /// Reads `text` as a value of the same sort as this one.
    pub(crate) fn parse_alike(&self, text: &str) -> Option<Self> {
        let word = text.trim().to_ascii_lowercase();
        match self {
            Self::Text(_) => Some(Self::Text(text.into())),
            Self::Bool(_) => match &*word {
                "true" | "yes" | "on" | "1" => Some(Self::Bool(true)),
                "false" | "no" | "off" | "0" => Some(Self::Bool(false)),
                _ => None,
            },
            _ => (word.parse().map(Self::Integer).ok())
                .or_else(|| word.parse().map(Self::Float).ok()),
        }
    }

    /// `value` as the same sort as this one, if nothing is lost by that.
    pub(super) fn convert_alike(&self, value: &Self) -> Option<Self> {
        /// Beyond this a float no longer tells neighbouring integers apart.
        const EXACT: f64 = (1_u64 << f64::MANTISSA_DIGITS) as f64;
        match (self, value) {
            (Self::Integer(_), &Self::Float(number))
                if number.fract() == 0.0 && number.abs() < EXACT =>
            {
                Some(Self::Integer(number as i64))
            }
            (Self::Float(_), &Self::Integer(number)) => Some(Self::Float(number as f64)),
            (Self::Bool(_), &Self::Integer(number @ (0 | 1))) => Some(Self::Bool(number == 1)),
            _ => (std::mem::discriminant(self) == std::mem::discriminant(value))
                .then(|| value.clone()),
        }
    }

    /// What a value of this sort is, for an error.
    pub(super) fn sort(&self) -> &'static str {
        match self {
            Self::Bool(_) => "true or false",
            Self::Integer(_) => "a whole number",
            Self::Float(_) => "a number",
            Self::Text(_) => "text",
        }
    }

    /// False for NaN.
    pub(super) fn is_between(&self, min: &Self, max: &Self) -> bool {
        match (self, min, max) {
            (Self::Integer(value), Self::Integer(min), Self::Integer(max)) => {
                (min..=max).contains(&value)
            }
            (Self::Float(value), Self::Float(min), Self::Float(max)) => {
                (min..=max).contains(&value)
            }
            _ => false,
        }
    }
}

/// Where all threads read a variable.
#[derive(Default)]
pub struct Cell {
    /// Relaxed: a value stands alone. A lockstep job's request orders it after earlier stores.
    bits: AtomicU64,
    text: ArcSwapOption<Arc<str>>,
}

impl Cell {
    pub(super) fn store(&self, value: &CvarValue) {
        match *value {
            CvarValue::Bool(value) => self.bits.store(value.into(), Relaxed),
            CvarValue::Integer(value) => self.bits.store(value as u64, Relaxed),
            CvarValue::Float(value) => self.bits.store(value.to_bits(), Relaxed),
            CvarValue::Text(ref value) => self.text.store(Some(Arc::new(value.clone()))),
        }
    }
}

/// A type that a console variable can have: `bool`, `u8`, `u16`, `u32`, `i32`, `i64`, `f32`, `f64`
/// or `String`.
pub trait CvarType: Sealed + 'static {
    /// What reading gives: the type itself, or for a `String` an `Arc<str>`.
    type Read;

    #[doc(hidden)]
    fn read(cell: &Cell) -> Self::Read;
}

pub trait Sealed: Sized {
    /// The least and the most of a number.
    const BOUNDS: Option<(Self, Self)> = None;

    fn into_value(self) -> CvarValue;
}

macro_rules! numbers {
    ($($ty:ty: $to_value:expr, $from_bits:expr;)*) => {$(
        impl Sealed for $ty {
            const BOUNDS: Option<(Self, Self)> = Some((Self::MIN, Self::MAX));

            fn into_value(self) -> CvarValue {
                $to_value(self.into())
            }
        }

        impl CvarType for $ty {
            type Read = Self;

            #[inline]
            fn read(cell: &Cell) -> Self {
                $from_bits(cell.bits.load(Relaxed)) as Self
            }
        }
    )*};
}

numbers! {
    u8: CvarValue::Integer, u64::cast_signed;
    u16: CvarValue::Integer, u64::cast_signed;
    u32: CvarValue::Integer, u64::cast_signed;
    i32: CvarValue::Integer, u64::cast_signed;
    i64: CvarValue::Integer, u64::cast_signed;
    f32: widen, f64::from_bits;
    f64: CvarValue::Float, f64::from_bits;
}

/// Keeps the digits: 0.1 stays 0.1, not 0.10000000149.
fn widen(narrow: f32) -> CvarValue {
    let mut digits = Cursor::new([0; 32]);
    let written = write!(digits, "{narrow:e}").ok();
    let text =
        written.and_then(|()| str::from_utf8(&digits.get_ref()[..digits.position() as usize]).ok());
    let wide = text.and_then(|text| text.parse::<f64>().ok());
    CvarValue::Float((wide.filter(|&wide| wide as f32 == narrow)).unwrap_or(narrow.into()))
}

impl Sealed for bool {
    fn into_value(self) -> CvarValue {
        CvarValue::Bool(self)
    }
}

impl CvarType for bool {
    type Read = Self;

    #[inline]
    fn read(cell: &Cell) -> Self {
        cell.bits.load(Relaxed) != 0
    }
}

impl Sealed for String {
    fn into_value(self) -> CvarValue {
        CvarValue::Text(self.into())
    }
}

impl CvarType for String {
    type Read = Arc<str>;

    fn read(cell: &Cell) -> Arc<str> {
        cell.text.load().as_deref().cloned().unwrap_or_default()
    }
}
