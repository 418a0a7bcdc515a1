//! The host's values to and from bytes, so that what is written reads back as it was.
//!
//! The bytes are postcard's, and say nothing about their type. Three things guard them:
//!
//! - At set-up, a type's [`Layout`] is worked out, and made-up values of it are written and read back.
//! - Files hold its [`Shape`] beside the bytes, which are read only as a type that can hold all of them; see [`evolution`].
//! - [`Values`] remembers what was written, for whichever thread writes the file to read back first.

pub(crate) mod any_deserializer;
pub(crate) mod bytes;
mod coder;
pub(crate) mod comparing;
mod digest;
mod encoder;
pub(crate) mod evolution;
mod format_adapter;
mod layout;
mod probe;
pub(crate) mod purpose;
mod repeated_keys;
mod samples;
mod shape;
#[cfg(test)]
mod shape_tests;
mod values;

pub(crate) use coder::Coder;
pub(crate) use digest::Digest;
pub(crate) use encoder::{Encoder, put_for_hash, put_value, write};
pub(crate) use format_adapter::FormatAdapter;
pub use layout::Layout;
pub(crate) use layout::{Layouts, read_untrusted};
#[cfg(feature = "json")]
pub(crate) use probe::holds_objects;
pub(crate) use probe::{Ask, ask};
pub(crate) use shape::{COLUMN_NAME, RAW, Shape, plain_bytes};
pub(crate) use values::{Checking, READ_BACK_STACK_BYTES, Values};
