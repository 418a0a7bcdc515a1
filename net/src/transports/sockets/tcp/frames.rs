//! What a TCP connection carries inside TLS.
//!
//! ```text
//! frame | kind: u8 | length: u16, little-endian | bytes |
//! ```

use crate::protocol::transport::MAX_DATAGRAM_BYTES;

pub(super) const HEADER_BYTES: usize = 3;
/// Small, since a datagram has to wait for the piece that is being sent.
pub(super) const MAX_PIECE_BYTES: usize = 4096;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum FrameKind {
    /// Asks a silent peer for a `Pong`.
    Ping,
    Datagram,
    /// The next piece of the stream.
    Piece,
    /// The reason for closing, and the last frame.
    Close,
    Pong,
}

pub(super) fn header(kind: FrameKind, len: usize) -> [u8; HEADER_BYTES] {
    let [low, high] = (len as u16).to_le_bytes();
    [kind as u8, low, high]
}

/// The first frame, if all of it is there.
pub(super) fn parse(bytes: &[u8]) -> Result<Option<(FrameKind, &[u8])>, &'static str> {
    let Some((&[kind, low, high], rest)) = bytes.split_first_chunk() else {
        return Ok(None);
    };
    let (kind, max_len) = match kind {
        0 => (FrameKind::Ping, 0),
        1 => (FrameKind::Datagram, MAX_DATAGRAM_BYTES),
        2 => (FrameKind::Piece, MAX_PIECE_BYTES),
        3 => (
            FrameKind::Close,
            crate::protocol::transport::MAX_REASON_BYTES,
        ),
        4 => (FrameKind::Pong, 0),
        _ => return Err("a frame is of no known kind"),
    };
    match usize::from(u16::from_le_bytes([low, high])) {
        len if len > max_len => Err("a frame is too long for its kind"),
        len => Ok(rest.get(..len).map(|body| (kind, body))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_frame_is_read_once_whole_and_refused_by_its_header() {
        let frame = [&header(FrameKind::Datagram, 2)[..], &[7, 8, 9]].concat();
        assert!((0..5).all(|len| parse(&frame[..len]) == Ok(None)));
        assert!(parse(&frame) == Ok(Some((FrameKind::Datagram, &[7, 8]))));
        assert!(parse(&header(FrameKind::Datagram, MAX_DATAGRAM_BYTES + 1)).is_err());
        assert!(parse(&header(FrameKind::Ping, 1)).is_err() && parse(&[5, 0, 0]).is_err());
    }
}
