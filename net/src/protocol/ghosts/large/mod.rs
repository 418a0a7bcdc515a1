//! A *large* part is a long list, or anything too long for its share of a record. Both sides keep its bits, and a
//! change goes as a patch of those, reliably and in order.

mod patch;
mod shadows;
mod versions;

pub(super) use patch::{UNCHANGED_BITS, put_unchanged};
pub(super) use shadows::Shadows;
pub(super) use versions::{Version, Versions};
