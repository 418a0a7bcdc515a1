//! The reliable stream, which carries the handshake and bulk; `docs/wire.md` has its layout.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use super::{Bucket, Ending};
use crate::protocol::transport::{PeerId, Transport};

const MAGIC: &[u8; 6] = b"TWNET\n";
const VERSION: u16 = 2;
const PREAMBLE_BYTES: usize = MAGIC.len() + 2;
const HEAD_BYTES: usize = 6;
/// A buffer that a large message has grown past this is given back.
const KEPT_BYTES: usize = 64 << 10;

pub(crate) const HELLO: u16 = 0;
pub(crate) const WELCOME: u16 = 1;
pub(crate) const MISMATCH: u16 = 2;
pub(crate) const GOODBYE: u16 = 3;
pub(crate) const MAX_GOODBYE_BYTES: usize = 240;
/// Bulk's sort is this plus its kind's number.
pub(crate) const FIRST_BULK: u16 = 16;

/// A message with its head, which many connections may share.
pub(crate) fn message(sort: u16, payload: &[u8]) -> Arc<Vec<u8>> {
    Arc::new(
        [
            &sort.to_le_bytes()[..],
            &(payload.len() as u32).to_le_bytes(),
            payload,
        ]
        .concat(),
    )
}

pub(crate) struct Outflow {
    waiting: VecDeque<Arc<Vec<u8>>>,
    /// How much of the first is gone.
    offset: usize,
    pub(crate) queued_bytes: usize,
    pub(super) has_had_bulk: bool,
    has_said_goodbye: bool,
    /// In bytes. It keeps a client within what its server allows.
    pub(crate) pace: Option<Bucket>,
}

impl Outflow {
    pub(super) fn new() -> Self {
        let preamble = Arc::new([&MAGIC[..], &VERSION.to_le_bytes()].concat());
        Self {
            waiting: [preamble].into(),
            offset: 0,
            queued_bytes: PREAMBLE_BYTES,
            has_had_bulk: false,
            has_said_goodbye: false,
            pace: None,
        }
    }

    pub(crate) fn add(&mut self, message: Arc<Vec<u8>>) {
        self.queued_bytes += message.len();
        self.waiting.push_back(message);
    }

    pub(crate) fn add_bulk(&mut self, message: Arc<Vec<u8>>) {
        self.has_had_bulk = true;
        self.add(message);
    }

    pub(super) fn say_goodbye(&mut self, words: &str) {
        if self.has_had_bulk && !std::mem::replace(&mut self.has_said_goodbye, true) {
            self.add(message(
                GOODBYE,
                &words.as_bytes()[..words.floor_char_boundary(MAX_GOODBYE_BYTES)],
            ));
        }
    }

    /// Returns how many bytes the transport took.
    pub(super) fn flush(
        &mut self,
        transport: &mut dyn Transport,
        peer: PeerId,
        now: Duration,
    ) -> usize {
        let before = self.queued_bytes;
        while let Some(first) = self.waiting.front() {
            let allowed = self.pace.as_mut().map_or(usize::MAX, |pace| {
                pace.refill(now);
                pace.level()
            });
            let rest = &first[self.offset..];
            let taken = transport
                .send_stream(peer, &rest[..rest.len().min(allowed)])
                .unwrap_or(0);
            self.pace.iter_mut().for_each(|pace| pace.spend(taken));
            self.offset += taken;
            self.queued_bytes -= taken;
            if self.offset < first.len() {
                break;
            }
            self.offset = 0;
            self.waiting.pop_front();
        }
        before - self.queued_bytes
    }
}

#[derive(Default)]
pub(crate) struct Inflow {
    bytes: Vec<u8>,
    /// How many of the bytes have been read.
    start: usize,
    has_preamble: bool,
}

impl Inflow {
    pub(crate) fn add(&mut self, bytes: &[u8]) {
        self.bytes.extend_from_slice(bytes);
    }

    /// The next whole message. One longer than `max_bytes` says for its sort is refused by its head.
    pub(crate) fn next(
        &mut self,
        max_bytes: impl FnOnce(u16) -> Result<usize, Ending>,
    ) -> Result<Option<(u16, &[u8])>, Ending> {
        if !self.has_preamble {
            let Some(preamble) = self.bytes.first_chunk::<PREAMBLE_BYTES>() else {
                return Ok(None);
            };
            match preamble
                .strip_prefix(MAGIC)
                .map(|version| u16::from_le_bytes([version[0], version[1]]))
            {
                Some(VERSION) => (self.start, self.has_preamble) = (PREAMBLE_BYTES, true),
                Some(other) => {
                    return Err(Ending::Mismatch(format!(
                        "one has version {VERSION} of the protocol, and one {other}"
                    )));
                }
                None => {
                    return Err(Ending::Mismatch(
                        "one does not speak this protocol".to_owned(),
                    ));
                }
            }
        }
        if let Some(&[sort_0, sort_1, ref len @ ..]) =
            self.bytes[self.start..].first_chunk::<HEAD_BYTES>()
        {
            let sort = u16::from_le_bytes([sort_0, sort_1]);
            let len_bytes = u32::from_le_bytes(*len) as usize;
            let (limit, start) = (max_bytes(sort)?, self.start + HEAD_BYTES);
            if len_bytes > limit {
                return Err(Ending::Violation(format!(
                    "a message has {len_bytes} bytes, and the limit is {limit}"
                )));
            }
            if start + len_bytes <= self.bytes.len() {
                self.start = start + len_bytes;
                return Ok(Some((sort, &self.bytes[start..self.start])));
            }
        }
        if self.start > 0 {
            self.bytes.drain(..std::mem::take(&mut self.start));
            self.bytes.shrink_to(KEPT_BYTES);
        }
        Ok(None)
    }
}
