//! Reading text however it was saved.

use std::io::{self, Read};
use std::path::Path;

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};

pub(crate) fn invalid(cause: String) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, cause)
}

pub(crate) fn check_size(len_bytes: usize, max_bytes: usize) -> io::Result<()> {
    match len_bytes <= max_bytes {
        true => Ok(()),
        false => Err(invalid(format!("it is larger than {max_bytes} bytes"))),
    }
}

/// At most one byte more than the limit is read.
pub(crate) fn read_bytes(path: &Path, max_bytes: usize) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    crate::files::open(path)?
        .take(max_bytes as u64 + 1)
        .read_to_end(&mut bytes)?;
    check_size(bytes.len(), max_bytes).map(|()| bytes)
}

/// A file of up to `max_bytes`, in any usual encoding.
pub fn read_text(path: &Path, max_bytes: usize) -> io::Result<String> {
    decode(&read_bytes(path, max_bytes)?)
}

/// The text, with `\n` at the end of each line.
pub(crate) fn decode(bytes: &[u8]) -> io::Result<String> {
    let (encoding, mark_bytes) = Encoding::for_bom(bytes).unwrap_or(match bytes[..] {
        [1..=255, 0, ..] => (UTF_16LE, 0),
        [0, 1..=255, ..] => (UTF_16BE, 0),
        _ if is_meant_as_utf8(bytes) => (UTF_8, 0),
        _ => (WINDOWS_1252, 0),
    });
    let text = encoding.decode_without_bom_handling_and_without_replacement(&bytes[mark_bytes..]);
    let text = text.ok_or_else(|| {
        let good = bytes.utf8_chunks().next().filter(|_| encoding == UTF_8);
        let line =
            good.map(|good| format!(" from line {} on", good.valid().matches('\n').count() + 1));
        invalid(format!(
            "it is not valid {}{}; save all of it in one encoding",
            encoding.name(),
            line.unwrap_or_default()
        ))
    })?;
    // Old Windows tools end a file with Ctrl-Z.
    Ok((text.trim_end_matches('\x1a').replace("\r\n", "\n")).replace('\r', "\n"))
}

/// True for a mixture too, which is then refused. Windows-1252 hardly ever has a valid sequence, but
/// for a word that ends in `ß` and a quote or an ellipsis, which reads as a letter of N'Ko.
fn is_meant_as_utf8(bytes: &[u8]) -> bool {
    let (mut valid, mut invalid, mut is_certain) = (0, 0, false);
    for chunk in bytes.utf8_chunks() {
        let mut previous = ' ';
        for c in chunk.valid().chars() {
            match c {
                '\u{7c0}'..='\u{7ff}' if previous.is_ascii_alphabetic() => invalid += 1,
                '\u{a0}'..='\u{ff}' | '\u{2000}'..='\u{20ff}' => is_certain = true,
                _ => valid += usize::from(!c.is_ascii()),
            }
            previous = c;
        }
        invalid += chunk.invalid().len();
    }
    is_certain || valid >= invalid
}
