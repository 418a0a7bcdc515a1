//! Reading text however it was saved, and replacing a file without risking the old one.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::process;

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};

use crate::Error;

pub(crate) fn failure(path: &Path) -> impl FnOnce(io::Error) -> Error {
    |source| Error::File {
        path: path.to_owned(),
        source,
    }
}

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

/// Writes beside the file and renames, so that a failure or a kill leaves the old one whole.
pub(crate) fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    // A link stays a link.
    let path = fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
    let old = fs::metadata(&path).ok();
    if old.as_ref().is_some_and(|old| !old.is_file()) {
        return Err(io::Error::other("it is not a regular file"));
    }
    let (temporary, mut file) = create_beside(&path)?;
    let written = (old.map_or(Ok(()), |old| file.set_permissions(old.permissions())))
        .and_then(|()| file.write_all(bytes))
        .and_then(|()| file.sync_all());
    drop(file);
    (written.and_then(|()| fs::rename(&temporary, &path)))
        .inspect_err(|_| _ = fs::remove_file(&temporary))
}

fn create_beside(path: &Path) -> io::Result<(PathBuf, File)> {
    let mut attempt = 0;
    loop {
        let temporary = path.with_added_extension(format!("{}-{attempt}.tmp", process::id()));
        match File::create_new(&temporary) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists && attempt < 100 => {
                attempt += 1
            }
            created => return Ok((temporary, created?)),
        }
    }
}
