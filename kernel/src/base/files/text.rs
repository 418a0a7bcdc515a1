//! Reading text however it was saved.

use std::io::{self, Read};
use std::path::Path;

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};

use crate::base::files;
use crate::base::names::quotable;

/// What a file says.
pub(crate) struct DecodedText {
    /// With `\n` at the end of each line.
    pub(crate) text: String,
    /// If its encoding is a guess: that, with a word by which its author can tell a wrong one.
    pub(crate) guess: Option<String>,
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

/// At most one byte more than the limit is read.
pub(crate) fn read_bytes(path: &Path, max_bytes: usize) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    files::open(path)?
        .take(max_bytes as u64 + 1)
        .read_to_end(&mut bytes)?;
    check_size(bytes.len(), max_bytes).map(|()| bytes)
}

/// Reads a text file as the kernel reads its own settings: in any usual encoding, with any line ending.
///
/// # Errors
/// The file cannot be read, is over `max_bytes`, or is not text.
pub fn read_text(path: &Path, max_bytes: usize) -> io::Result<String> {
    let DecodedText { text, guess } = read_decoded(path, max_bytes)?;
    if let Some(guess) = guess {
        tracing::warn!("{path:?}: {guess}");
    }
    Ok(text)
}

pub(crate) fn read_decoded(path: &Path, max_bytes: usize) -> io::Result<DecodedText> {
    decode(&read_bytes(path, max_bytes)?)
}

pub(crate) fn decode(bytes: &[u8]) -> io::Result<DecodedText> {
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(bytes, true);
    // A byte order mark overrules the detector.
    let (text, encoding, is_damaged) = detector.guess(None, Utf8Detection::Allow).decode(bytes);
    // Old Windows tools end a file with Ctrl-Z.
    let text = (text.trim_end_matches('\x1a').replace("\r\n", "\n")).replace('\r', "\n");
    let line_with = |is_wanted: fn(char) -> bool| {
        (text.lines().zip(1..)).find(|(line, _)| line.contains(is_wanted))
    };
    let name = encoding.name();
    if text.contains('\0') {
        return Err(invalid(
            "it is not text, or is in a form of Unicode that cannot be read; save it as UTF-8"
                .into(),
        ));
    }
    if is_damaged {
        let line = line_with(|c| c == char::REPLACEMENT_CHARACTER).map_or(1, |(_, line)| line);
        return Err(invalid(format!(
            "line {line} is not valid {name}; save all of it in one encoding"
        )));
    }
    let is_unicode = encoding.output_encoding() == encoding_rs::UTF_8;
    let guess = (line_with(|c| !c.is_ascii()).filter(|_| !is_unicode)).map(|(text, line)| {
        let mut words = text.split(|c: char| c.is_ascii() && !c.is_alphanumeric());
        let word = quotable(words.find(|word| !word.is_ascii()).unwrap_or(text));
        format!(
            "it is read as {name}, so line {line} has {word:?}; if it should not, save it as UTF-8"
        )
    });
    Ok(DecodedText { text, guess })
}
