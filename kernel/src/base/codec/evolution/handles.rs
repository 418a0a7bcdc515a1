//! Replacing the handles in a value's bytes, wherever they lie.

use std::any::type_name;

use crate::base::codec::Layout;
use crate::base::codec::bytes::{Cursor, StateError, put};

/// The bytes of a value in which each `H` is what `map` makes of its bits. Serde must write an `H` as a newtype of a `u64`.
///
/// The bytes have been read back, if with other handles. That has bounded the depth of the walk.
pub(crate) fn map_handles<H>(
    layout: &Layout,
    bytes: &[u8],
    map: &mut dyn FnMut(u64) -> u64,
) -> Result<Vec<u8>, StateError> {
    let (outline, mut mapped, mut uncopied) = (layout.outline(), Vec::new(), bytes);
    outline.walk(bytes, &mut |node, rest| {
        if outline.nodes[node].newtypes.contains(&type_name::<H>()) {
            let mut cursor = Cursor::new(rest);
            mapped.extend_from_slice(&uncopied[..uncopied.len() - rest.len()]);
            put(&map(cursor.take().ok()?), &mut mapped).ok()?;
            uncopied = cursor.rest();
        }
        Some(())
    })?;
    mapped.extend_from_slice(uncopied);
    // Two keys of a map may have become one.
    (layout.key_check().iter()).try_for_each(|keys| keys.check(&mapped))?;
    Ok(mapped)
}
