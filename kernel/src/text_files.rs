//! Reading text however it was saved.

use std::fs::File;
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

/// The file's text, with `\n` at the end of each line.
pub(crate) fn read_text(path: &Path, max_bytes: usize) -> io::Result<String> {
    let mut bytes = Vec::new();
    File::open(path)?
        .take(max_bytes as u64 + 1)
        .read_to_end(&mut bytes)?;
    check_size(bytes.len(), max_bytes)?;
    let (encoding, mark_bytes) = Encoding::for_bom(&bytes).unwrap_or(match bytes[..] {
        [1..=255, 0, ..] => (UTF_16LE, 0),
        [0, 1..=255, ..] => (UTF_16BE, 0),
        _ if str::from_utf8(&bytes).is_ok() => (UTF_8, 0),
        _ => (WINDOWS_1252, 0),
    });
    let text = encoding.decode_without_bom_handling_and_without_replacement(&bytes[mark_bytes..]);
    let text = text.ok_or_else(|| invalid(format!("it is not valid {}", encoding.name())))?;
    // Old Windows tools end a file with Ctrl-Z.
    Ok((text.trim_end_matches('\x1a').replace("\r\n", "\n")).replace('\r', "\n"))
}
