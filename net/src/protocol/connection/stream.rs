//! The reliable stream, which carries the handshake and bulk; `docs/wire.md` has its layout.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;
use tickwright::__private::net::encode;
use tickwright::Side;

use super::{Bucket, Ending};
use crate::protocol::transport::{PeerId, Transport};

const MAGIC: &[u8; 6] = b"TWNET\n";
const VERSION: u16 = 3;
const PREAMBLE_BYTES: usize = MAGIC.len() + 2;
const HEAD_BYTES: usize = 6;
/// A buffer that a large message has grown past this is given back.
const KEPT_BYTES: usize = 64 << 10;

pub(crate) const HELLO: u16 = 0;
pub(crate) const WELCOME: u16 = 1;
pub(crate) const MISMATCH: u16 = 2;
pub(crate) const RECEIPT: u16 = 3;
pub(crate) const WAIT: u16 = 4;
pub(crate) const RESUME: u16 = 5;
pub(crate) const RESUMED: u16 = 6;
pub(crate) const REDIRECT: u16 = 7;
pub(crate) const SCHEMA: u16 = 8;
pub(crate) const RECEIPT_BYTES: usize = size_of::<u64>();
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

/// The same, of a value in postcard's format.
pub(crate) fn encoded(sort: u16, value: &impl Serialize) -> Arc<Vec<u8>> {
    let mut payload = Vec::new();
    encode(value, &mut payload).expect("it is numbers and bytes");
    message(sort, &payload)
}

pub(crate) fn out_of_turn() -> Ending {
    Ending::Violation("a message on the stream is out of turn".to_owned())
}

/// What is to go over the present link: the handshake first, then any receipt, then bulk.
#[derive(Default)]
pub(crate) struct Outflow {
    /// The message that is leaving, and how much of it is gone.
    current: Option<(Arc<Vec<u8>>, usize)>,
    handshake: VecDeque<Arc<Vec<u8>>>,
    /// Each stays until the peer's receipt, since the link may fail before that.
    bulk: VecDeque<Arc<Vec<u8>>>,
    bulk_bytes: usize,
    /// How many of those the present link has begun. `None` while it may take none.
    bulk_begun: Option<usize>,
    /// The messages of bulk that the peer has read, and those that this side has.
    bulk_arrived: u64,
    pub(crate) bulk_read: u64,
    owes_receipt: bool,
    /// What the present link has yet to take.
    pub(crate) queued_bytes: usize,
    /// In bytes. It keeps a client within what its server allows.
    pub(crate) pace: Option<Bucket>,
}

impl Outflow {
    pub(super) fn new() -> Self {
        let mut outflow = Self::default();
        outflow.restart();
        outflow.bulk_begun = Some(0);
        outflow
    }

    /// Forgets all that was for the present link, and holds the bulk back.
    pub(super) fn break_off(&mut self) {
        self.current = None;
        self.handshake.clear();
        self.bulk_begun = None;
        self.owes_receipt = false;
        self.queued_bytes = 0;
    }

    pub(super) fn restart(&mut self) {
        self.break_off();
        self.add(Arc::new([&MAGIC[..], &VERSION.to_le_bytes()].concat()));
    }

    /// Sends the bulk again, after the messages that the peer has read.
    pub(super) fn resume(&mut self, arrived: u64) -> Result<(), Ending> {
        self.bulk_begun = Some(self.bulk.len());
        self.take_receipt(arrived)?;
        self.bulk_begun = Some(0);
        self.queued_bytes += self.bulk_bytes;
        Ok(())
    }

    /// Adds a message of the handshake.
    pub(crate) fn add(&mut self, message: Arc<Vec<u8>>) {
        self.queued_bytes += message.len();
        self.handshake.push_back(message);
    }

    pub(crate) fn add_bulk(&mut self, message: Arc<Vec<u8>>) {
        self.queued_bytes += self.bulk_begun.map_or(0, |_| message.len());
        self.bulk_bytes += message.len();
        self.bulk.push_back(message);
    }

    /// What waits to be sent, or for its receipt.
    pub(crate) fn held_bytes(&self) -> usize {
        self.queued_bytes.max(self.bulk_bytes)
    }

    pub(crate) fn note_bulk_read(&mut self) {
        self.bulk_read += 1;
        if !std::mem::replace(&mut self.owes_receipt, true) {
            self.queued_bytes += HEAD_BYTES + RECEIPT_BYTES;
        }
    }

    /// The peer has read that many messages of bulk in all.
    pub(crate) fn take_receipt(&mut self, arrived: u64) -> Result<(), Ending> {
        let begun = self.bulk_begun.unwrap_or(0);
        let count = (arrived.checked_sub(self.bulk_arrived)).filter(|&count| count <= begun as u64);
        let count = count.ok_or_else(|| {
            Ending::Violation("a receipt is for bulk that is not under way".to_owned())
        })? as usize;
        let done = self.bulk.drain(..count);
        self.bulk_bytes -= done.map(|message| message.len()).sum::<usize>();
        self.bulk_begun = self.bulk_begun.map(|begun| begun - count);
        self.bulk_arrived = arrived;
        Ok(())
    }

    fn next_message(&mut self) -> Option<Arc<Vec<u8>>> {
        if let Some(message) = self.handshake.pop_front() {
            return Some(message);
        }
        if std::mem::take(&mut self.owes_receipt) {
            return Some(message(RECEIPT, &self.bulk_read.to_le_bytes()));
        }
        let begun = self.bulk_begun.as_mut()?;
        self.bulk.get(*begun).cloned().inspect(|_| *begun += 1)
    }

    /// Returns how many bytes the transport took.
    pub(super) fn flush(
        &mut self,
        transport: &mut dyn Transport,
        peer: PeerId,
        now: Duration,
    ) -> usize {
        let before = self.queued_bytes;
        while self.queued_bytes > 0
            && let Some((message, offset)) =
                (self.current.take()).or_else(|| Some((self.next_message()?, 0)))
        {
            let allowed = self.pace.as_mut().map_or(usize::MAX, |pace| {
                pace.refill(now);
                pace.level()
            });
            let rest = &message[offset..];
            let taken = transport
                .send_stream(peer, &rest[..rest.len().min(allowed)])
                .unwrap_or(0);
            self.pace.iter_mut().for_each(|pace| pace.spend(taken));
            self.queued_bytes -= taken;
            if taken < rest.len() {
                self.current = Some((message, offset + taken));
                break;
            }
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
        reader: Side,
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
                    let (server, client) = match reader {
                        Side::Server => (VERSION, other),
                        Side::Client(_) => (other, VERSION),
                    };
                    return Err(Ending::Mismatch(format!(
                        "the server has version {server} of the protocol, and the client version {client}"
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
