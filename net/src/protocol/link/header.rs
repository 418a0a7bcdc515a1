//! A packet's header; `docs/wire.md` has its layout.

use std::time::Duration;

use super::WINDOW;
use crate::protocol::bits::{BitReader, BitWriter, Malformed};

/// The most milliseconds of delay that are told.
const MAX_DELAY_MS: u128 = (1 << 15) - 1;

/// Which packets were lost, by how far each lies before the newest acknowledged one.
#[derive(Default)]
pub(super) struct Losses {
    /// No packet further back was lost.
    len: usize,
    mask: [u64; WINDOW / 64],
}

impl Losses {
    /// A peer that keeps to the window needs no verdict from further back than that.
    pub(super) fn insert(&mut self, age: usize) {
        if let Some(word) = self.mask.get_mut(age / 64) {
            *word |= 1 << (age % 64);
            self.len = self.len.max(age + 1);
        }
    }

    pub(super) fn contains(&self, age: usize) -> bool {
        age < self.len && self.mask[age / 64] >> (age % 64) & 1 == 1
    }

    fn word_sizes(&self) -> impl Iterator<Item = u32> + use<> {
        let len = self.len;
        (0..len)
            .step_by(64)
            .map(move |start| (len - start).min(64) as u32)
    }
}

pub(crate) struct Header {
    pub(super) has_body: bool,
    /// Without a body, that of the last packet which had one.
    pub(super) number: u16,
    /// How many packets up to that one the sender has no verdict for.
    pub(super) unsettled: u16,
    pub(super) acknowledged: u16,
    /// Since that packet came.
    pub(super) delay: Duration,
    pub(super) losses: Losses,
}

impl Header {
    pub(crate) const MAX_BITS: usize = 1 + 16 + 18 + 16 + 18 + 18 + WINDOW;

    pub(super) fn write(&self, writer: &mut BitWriter) {
        writer.write_bool(self.has_body);
        writer.put(self.number.into(), 16);
        writer.write_varint(self.unsettled.into());
        writer.put(self.acknowledged.into(), 16);
        writer.write_varint(self.delay.as_millis().min(MAX_DELAY_MS) as u64);
        writer.write_varint(self.losses.len as u64);
        (self.losses.word_sizes().zip(self.losses.mask))
            .for_each(|(bits, word)| writer.put(word, bits));
    }

    pub(super) fn read(reader: &mut BitReader<'_>) -> Result<Self, Malformed> {
        let mut header = Self {
            has_body: reader.read_bool()?,
            number: reader.read_bits(16)? as u16,
            unsettled: reader.read_varint()?,
            acknowledged: reader.read_bits(16)? as u16,
            delay: Duration::from_millis(reader.read_varint::<u16>()?.into()),
            losses: Losses {
                len: reader.read_varint()?,
                ..Losses::default()
            },
        };
        if header.losses.len.max(header.unsettled.into()) > WINDOW
            || header.unsettled < header.has_body.into()
        {
            return Err(Malformed::new("a packet's header is outside the window"));
        }
        for (bits, word) in header.losses.word_sizes().zip(&mut header.losses.mask) {
            *word = reader.read_bits(bits)?;
        }
        Ok(header)
    }
}
