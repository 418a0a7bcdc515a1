//! The thread that encodes a recording and writes it.

use std::future::poll_fn;
use std::io::{self, Write};
use std::sync::{Arc, OnceLock};

use super::JournalSummary;
use super::format::{
    ENTRY, FrameHeader, FrameKind, JournalEntry, MAGIC, MAX_FRAME_BYTES, Preface, SetUp, VERSION,
};
use super::tape::TapeChunk;
use crate::base::codec::Layouts;
use crate::base::codec::bytes::{StateError, put};
use crate::base::codec::purpose::Purpose;
use crate::erased::{One, Queue};
use crate::event::Event;
use crate::event::envelope::Opened;
use crate::event::stored::EventWriter;
use crate::lockfree::parker::Parker;
use crate::lockfree::ring::Producer;
use crate::services::persist::read_back;
use crate::tick::lanes::Intake;

/// A chunk's queue, emptied, and the bytes that it stood for.
#[derive(Event)]
#[event(name = "tickwright.spent")]
pub(super) struct Spent(pub(super) Queue, pub(super) usize);

/// Where a journal goes.
pub(super) trait JournalSink: Write + Send {
    /// Flushes, and syncs if it is a file.
    fn finish(&mut self) -> io::Result<()> {
        self.flush()
    }
}

pub(super) struct JournalWriter {
    sink: Box<dyn JournalSink>,
    events: EventWriter<'static>,
    layouts: Layouts,
    payload: Vec<u8>,
    frames: u64,
    summary: JournalSummary,
}

impl From<io::Error> for StateError {
    fn from(error: io::Error) -> Self {
        Self(error.to_string())
    }
}

impl JournalWriter {
    pub(super) fn new(sink: Box<dyn JournalSink>) -> Self {
        let (layouts, payload, frames, summary) = Default::default();
        Self {
            sink,
            events: EventWriter::new(Purpose::Journal, None),
            layouts,
            payload,
            frames,
            summary,
        }
    }

    /// Writes until the tape is gone. If that fails, it says why before it lets go of the ring.
    pub(super) fn run(
        mut self,
        preface: &(Preface, SetUp),
        mut chunks: Intake,
        mut spent: Producer,
        failure: &Arc<OnceLock<String>>,
    ) -> Result<JournalSummary, String> {
        let (mut outcome, mut parker, mut is_finished) =
            (self.begin(preface), Parker::default(), false);
        while outcome.is_ok() && !is_finished {
            parker.block_on(poll_fn(|cx| chunks.poll_arrival(cx)));
            is_finished = chunks.drain(|_, chunk| {
                if let Some(TapeChunk(mut queue, bytes)) = chunk.take() {
                    outcome = self.write_reel(&mut queue);
                    queue.clear();
                    // The ring has room for every chunk, so only a tape that is gone refuses.
                    let _ = spent.push(&mut One::new(Spent(queue, bytes)));
                }
                outcome.is_ok()
            });
            // So that a crash of the process loses only the steps that were still on their way.
            outcome = outcome.and_then(|()| Ok(self.sink.flush()?));
        }
        if let Err(StateError(cause)) = outcome.and(self.sink.finish().map_err(StateError::from)) {
            return Err(failure.get_or_init(|| cause).clone());
        }
        Ok(self.summary)
    }

    fn begin(&mut self, preface: &(Preface, SetUp)) -> Result<(), StateError> {
        self.write(&[&MAGIC[..], &VERSION.to_le_bytes()].concat())?;
        put(preface, &mut self.payload)?;
        self.end_frame(FrameKind::Preface)
    }

    fn write_reel(&mut self, queue: &mut Queue) -> Result<(), StateError> {
        let mut reader = queue.reader();
        while let Some(outcome) = reader.open(|&envelope, event| match event.take() {
            Some(entry) => Some(self.write_entry(entry)),
            None => event.view(|event| {
                let Opened { envelope, event } = event.opened(envelope);
                (self.events).write(envelope, event, &mut self.layouts, &mut self.payload)
            }),
        }) {
            outcome.transpose()?;
        }
        Ok(())
    }

    fn write_entry(&mut self, mut entry: JournalEntry) -> Result<(), StateError> {
        if let JournalEntry::Patch(sections) | JournalEntry::State(sections, _) = &mut entry {
            read_back(sections)?;
        }
        put(&(ENTRY, &entry), &mut self.payload)?;
        match entry {
            JournalEntry::End(..) => self
                .end_frame(FrameKind::Step)
                .map(|()| self.summary.steps += 1),
            JournalEntry::Check(_) => self.end_frame(FrameKind::Check),
            JournalEntry::Finish(_) => self.end_frame(FrameKind::Finish),
            JournalEntry::State(_, is_jump) => {
                self.events = EventWriter::new(Purpose::Journal, None);
                self.end_frame(if is_jump {
                    FrameKind::Jump
                } else {
                    FrameKind::Checkpoint
                })
            }
            _ => Ok(()),
        }
    }

    fn end_frame(&mut self, kind: FrameKind) -> Result<(), StateError> {
        if self.payload.len() > MAX_FRAME_BYTES {
            return Err("a step or a snapshot is larger than 2 GiB".into());
        }
        let mut payload = std::mem::take(&mut self.payload);
        self.write(&FrameHeader::write(kind, &payload, self.frames))?;
        self.write(&payload)?;
        payload.clear();
        self.payload = payload;
        self.frames += 1;
        Ok(())
    }

    fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.summary.bytes += bytes.len() as u64;
        self.sink.write_all(bytes)
    }
}
