//! The string table: 1,024 texts each way, of which the oldest makes room for a new one.
//!
//! A text goes with its slot's number until a packet that had both is delivered. Packets are read in
//! order, so a slot can be given away at any time.

use std::collections::VecDeque;
use std::sync::Arc;

use foldhash::HashMap;

use super::{MAX_RECORD_BYTES, Note};
use crate::protocol::bits::{BitReader, BitWriter, Malformed};

const SLOT_BITS: u32 = 10;
const SLOTS: usize = 1 << SLOT_BITS;

#[derive(Default)]
struct Slot {
    text: Arc<str>,
    /// Tells its texts apart, so that the delivery of an earlier one proves nothing.
    generation: u32,
    is_known: bool,
}

#[derive(Default)]
pub(crate) struct SentStrings {
    slots: Vec<Slot>,
    by_text: HashMap<Arc<str>, u16>,
    added: usize,
}

impl SentStrings {
    pub(super) fn write(&mut self, text: &str, writer: &mut BitWriter, notes: &mut VecDeque<Note>) {
        let slot = self
            .by_text
            .get(text)
            .copied()
            .unwrap_or_else(|| self.add(text));
        let Slot {
            generation,
            is_known,
            ..
        } = self.slots[usize::from(slot)];
        writer.put(slot.into(), SLOT_BITS);
        writer.write_bool(!is_known);
        if !is_known {
            writer.put(text.len() as u64, 8);
            writer.put_bytes(text.as_bytes());
            notes.push_back(Note::Text { slot, generation });
        }
    }

    fn add(&mut self, text: &str) -> u16 {
        let place = self.added % SLOTS;
        match self.slots.get(place) {
            Some(old) => _ = self.by_text.remove(&old.text),
            None => self.slots.push(Slot::default()),
        }
        self.slots[place] = Slot {
            text: text.into(),
            generation: (self.added / SLOTS) as u32,
            is_known: false,
        };
        self.by_text
            .insert(self.slots[place].text.clone(), place as u16);
        self.added += 1;
        place as u16
    }

    pub(crate) fn confirm(&mut self, slot: u16, generation: u32) {
        let slot = &mut self.slots[usize::from(slot)];
        slot.is_known |= slot.generation == generation;
    }
}

#[derive(Default)]
pub(crate) struct ReceivedStrings(Vec<Option<Arc<str>>>);

impl ReceivedStrings {
    /// Reads a record of texts, and leaves them with the reader.
    pub(crate) fn read(
        &mut self,
        reader: &mut BitReader<'_>,
        bytes: &mut Vec<u8>,
    ) -> Result<(), Malformed> {
        self.0.resize(SLOTS, None);
        reader.extras.texts.clear();
        let mut total_bytes = 0;
        for _ in 0..reader.read_varint::<u16>()? {
            let slot = &mut self.0[reader.read_bits(SLOT_BITS)? as usize];
            if reader.read_bool()? {
                let text = reader.take_short_text(bytes)?;
                if slot.as_deref() != Some(text) {
                    *slot = Some(text.into());
                }
            }
            let text = slot
                .clone()
                .ok_or_else(|| Malformed::new("a text was never sent"))?;
            total_bytes += text.len();
            if total_bytes > MAX_RECORD_BYTES {
                return Err(Malformed::new("a record's texts are too large"));
            }
            reader.extras.texts.push_back(text);
        }
        Ok(())
    }
}
