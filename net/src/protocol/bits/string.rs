//! Bits that stand alone, as what is too large for a record does. They need no string table: a *flat* value starts
//! with its interned texts.

use std::sync::Arc;

use super::{BitReader, BitWriter, Blob, Extras, Malformed};

#[derive(Default, PartialEq)]
pub(crate) struct BitString {
    pub(crate) words: Vec<u64>,
    pub(crate) len_bits: usize,
}

impl BitString {
    pub(crate) fn written_by(write: impl FnOnce(&mut BitWriter)) -> Self {
        let mut writer = BitWriter::new();
        write(&mut writer);
        Self::of(&writer)
    }

    pub(crate) fn of(writer: &BitWriter) -> Self {
        Self {
            words: writer.words().collect(),
            len_bits: writer.len_bits(),
        }
    }

    pub(crate) fn len_bytes(&self) -> usize {
        self.len_bits.div_ceil(8)
    }

    pub(crate) fn reader<'a>(&'a self, extras: &'a mut Extras) -> BitReader<'a> {
        BitReader::new(&self.words, 0..self.len_bits, extras)
    }
}

impl BitWriter {
    /// The texts are cut apart like the blob's own items.
    pub(crate) fn put_flat(&mut self, blob: Blob<'_>) {
        self.write_varint(blob.texts().count() as u64);
        self.cut();
        for text in blob.texts() {
            self.put(text.len() as u64, 8);
            self.put_bytes(text.as_bytes());
            self.cut();
        }
        let start = self.len_bits() as u32;
        (self.cuts).extend(blob.cuts().iter().map(|cut| start + cut));
        blob.copy_to(self);
    }
}

impl BitReader<'_> {
    /// Reads the start of a flat value, and keeps its texts for the rest.
    pub(crate) fn open_flat(&mut self) -> Result<(), Malformed> {
        let mut bytes = Vec::new();
        for _ in 0..self.read_varint::<u32>()? {
            self.allow_for::<[Arc<str>; 2]>()?;
            let text = self.take_short_text(&mut bytes)?.into();
            self.extras.texts.push_back(text);
        }
        Ok(())
    }
}
