//! A reliable RPC that is too large for one record goes in pieces, which are numbered like ordered RPCs.

use std::sync::Arc;

use crate::protocol::bits::{BitWriter, Blob, Extras, Malformed, words_from_bytes};
use crate::protocol::packet::MAX_RECORD_BYTES;

/// What `flatten` adds.
pub(super) const LENGTH_BYTES: usize = size_of::<u16>();

/// Appends a blob for each piece.
pub(crate) fn split(bytes: &[u8], writer: &mut BitWriter, words: &mut Vec<u64>) {
    for piece in bytes.chunks(MAX_RECORD_BYTES) {
        writer.put_bytes(piece);
        Blob::append(writer, words);
    }
}

/// Appends a packed RPC as bytes: its length in bits, the bits, and its interned texts.
pub(crate) fn flatten(blob: Blob<'_>, bytes: &mut Vec<u8>) {
    bytes.extend((blob.len_bits() as u16).to_le_bytes());
    let bits = blob.bits().iter().flat_map(|word| word.to_le_bytes());
    bytes.extend(bits.take(blob.len_bits().div_ceil(8)));
    bytes.extend_from_slice(blob.text_bytes());
}

/// The inverse of `flatten`. Returns the number of bits.
pub(super) fn unflatten(
    bytes: &[u8],
    words: &mut Vec<u64>,
    extras: &mut Extras,
) -> Result<usize, Malformed> {
    let cut_short = || Malformed::new("its pieces end too soon");
    let (&len_bits, mut rest) = bytes.split_first_chunk().ok_or_else(cut_short)?;
    let len_bits = usize::from(u16::from_le_bytes(len_bits));
    let bits = rest.split_off(..len_bits.div_ceil(8));
    words_from_bytes(bits.ok_or_else(cut_short)?, words);
    while let Some(&len_bytes) = rest.split_off_first() {
        let text = rest.split_off(..len_bytes.into()).ok_or_else(cut_short)?;
        let text = str::from_utf8(text).map_err(|_| Malformed::new("a text is not UTF-8"))?;
        extras.texts.push_back(Arc::from(text));
    }
    Ok(len_bits)
}
