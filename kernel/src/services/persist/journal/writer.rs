//! The thread that encodes a recording, compresses it and writes it.

use std::io;
use std::sync::{Arc, OnceLock};
use std::task::Context;
use std::time::{Duration, Instant};

use super::format::{
    ENTRY, FRAME_HEADER_BYTES, FrameHeader, FrameKind, JournalEntry, MAGIC, MAX_FRAME_BYTES,
    VERSION, seed,
};
use super::packing::Packer;
use super::sink::{self, JournalSink};
use super::tape::TapeChunk;
use super::tasks::{SpentUpdates, WritersMirror};
use super::{JournalConfig, JournalSummary};
use crate::base::codec::Layouts;
use crate::base::codec::bytes::{StateError, put};
use crate::base::codec::purpose::Purpose;
use crate::erased::{Held, One, Queue};
use crate::event::Event;
use crate::event::envelope::{Envelope, Opened};
use crate::event::stored::EventWriter;
use crate::lockfree::parker::Parker;
use crate::lockfree::ring::Producer;
use crate::services::persist::read_back;
use crate::tick::lanes::Intake;

/// Room for two of the largest saves.
const AMPLE_BYTES: u64 = 2 * MAX_FRAME_BYTES as u64;

/// A chunk that has been written.
#[derive(Event)]
#[event(name = "tickwright.spent")]
pub(super) struct Spent {
    /// Emptied.
    pub(super) queue: Queue,
    pub(super) updates: SpentUpdates,
    /// What it stood for.
    pub(super) bytes: usize,
    /// A series needs a state, to begin its next file with.
    pub(super) wants_a_state: bool,
    /// The disk is running short, so the state's present size matters.
    pub(super) wants_a_size: bool,
    pub(super) synced_ticket: u64,
}

pub(super) struct JournalWriter {
    sink: Box<dyn JournalSink>,
    /// Why nothing more is written.
    failure: Arc<OnceLock<String>>,
    mirror: WritersMirror,
    packer: Packer,
    /// The payload of each file's first frame.
    preface: Vec<u8>,
    events: EventWriter<'static>,
    layouts: Layouts,
    payload: Vec<u8>,
    /// In the present file.
    frames: u64,
    has_asked_for_a_state: bool,
    is_after_a_halt: bool,
    /// Steps go uncompressed meanwhile, so that compressing never costs the recording.
    is_behind: bool,
    sync_every: Duration,
    /// When the oldest bytes that a power cut could lose were written.
    unsynced_since: Option<Instant>,
    synced_ticket: u64,
    min_free_bytes: u64,
    /// The largest so far, uncompressed.
    state_bytes: u64,
    /// It asks for the state's size when the disk has less than this to spare.
    measure_below_bytes: u64,
    summary: JournalSummary,
}

impl From<io::Error> for StateError {
    fn from(error: io::Error) -> Self {
        Self(error.to_string())
    }
}

impl JournalWriter {
    pub(super) fn new(
        sink: Box<dyn JournalSink>,
        preface: Vec<u8>,
        config: &JournalConfig,
        failure: Arc<OnceLock<String>>,
    ) -> io::Result<Self> {
        Ok(Self {
            sink,
            failure,
            mirror: WritersMirror::new(),
            packer: Packer::new()?,
            preface,
            events: EventWriter::new(Purpose::Journal, None),
            layouts: Layouts::default(),
            payload: Vec::new(),
            frames: 0,
            has_asked_for_a_state: false,
            is_after_a_halt: false,
            is_behind: false,
            sync_every: config.sync_every,
            unsynced_since: None,
            synced_ticket: 0,
            min_free_bytes: config.min_free_bytes,
            state_bytes: 0,
            measure_below_bytes: AMPLE_BYTES,
            summary: JournalSummary::default(),
        })
    }

    /// Runs until the tape is gone. After a failure it still finishes the saves that were on their way.
    pub(super) fn run(
        mut self,
        mut chunks: Intake,
        mut spent: Producer,
    ) -> Result<JournalSummary, String> {
        let (mut parker, mut is_finished) = (Parker::default(), false);
        while !is_finished {
            self.wait(&mut chunks, &mut parker);
            is_finished = chunks.drain(|_, chunk| {
                if let Some(chunk) = chunk.take() {
                    self.write_chunk(chunk, &mut spent);
                }
                true
            });
            self.attempt(|writer| Ok(writer.sync_if_due()?));
        }
        self.attempt(|writer| Ok(writer.sink.sync()?));
        (self.failure.get().cloned()).map_or(Ok(self.summary), Err)
    }

    /// Does nothing once the journal has failed.
    fn attempt(&mut self, work: impl FnOnce(&mut Self) -> Result<(), StateError>) {
        if self.failure.get().is_none()
            && let Err(StateError(cause)) = work(self)
        {
            // What has been written is kept as far as it can be, and the first cause is the one to tell.
            let _ = self.sink.sync();
            self.sink = sink::stream(Box::new(io::sink()));
            self.unsynced_since = None;
            self.failure.get_or_init(|| cause);
        }
    }

    /// Until a chunk has come, or a sync is due.
    fn wait(&self, chunks: &mut Intake, parker: &mut Parker) {
        while (chunks.poll_arrival(&mut Context::from_waker(parker.waker()))).is_pending() {
            match self.time_until_sync() {
                None => parker.park(),
                Some(Duration::ZERO) => return,
                Some(time) => parker.park_timeout(time),
            }
        }
    }

    fn time_until_sync(&self) -> Option<Duration> {
        (self.unsynced_since).map(|since| self.sync_every.saturating_sub(since.elapsed()))
    }

    fn sync_if_due(&mut self) -> io::Result<()> {
        match self.time_until_sync() {
            Some(Duration::ZERO) => self.sync(),
            _ => Ok(()),
        }
    }

    fn sync(&mut self) -> io::Result<()> {
        self.unsynced_since = None;
        self.sink.sync()
    }

    fn write_chunk(&mut self, chunk: TapeChunk, spent: &mut Producer) {
        let TapeChunk {
            mut queue,
            bytes,
            is_behind,
            sync_ticket,
        } = chunk;
        self.is_behind = is_behind;
        self.write_reel(&mut queue);
        queue.clear();
        if sync_ticket > self.synced_ticket {
            self.attempt(|writer| {
                writer.sync()?;
                writer.synced_ticket = sync_ticket;
                Ok(())
            });
        }
        let wants_a_state = !self.has_asked_for_a_state && self.sink.is_full(self.summary.steps);
        self.has_asked_for_a_state |= wants_a_state;
        let spare_bytes = self.sink.free_bytes().saturating_sub(self.min_free_bytes);
        let wants_a_size = spare_bytes < self.measure_below_bytes;
        if wants_a_size {
            self.measure_below_bytes = spare_bytes / 4 * 3;
        }
        // The ring has room for every chunk, so only a tape that is gone refuses.
        let _ = spent.push(&mut One::new(Spent {
            queue,
            updates: std::mem::take(&mut self.mirror.spent),
            bytes,
            wants_a_state,
            wants_a_size,
            synced_ticket: self.synced_ticket,
        }));
        // So that a crash of the process loses only the steps that were still on their way.
        self.attempt(|writer| Ok(writer.sink.output().flush()?));
    }

    fn write_reel(&mut self, queue: &mut Queue) {
        let mut reader = queue.reader();
        while (reader.open(|&envelope, record| self.write_record(envelope, record))).is_some() {}
    }

    fn write_record(&mut self, envelope: Envelope<'_>, record: &mut Held<'_>) {
        if let Some(entry) = record.take() {
            self.attempt(|writer| writer.write_entry(entry));
        } else if let Some(task) = record.take() {
            let entry = self.mirror.run(task, self.failure.get().is_some());
            self.attempt(|writer| entry?.map_or(Ok(()), |entry| writer.write_entry(entry)));
        } else {
            self.attempt(|writer| {
                let written = record.view(|event| {
                    let Opened { envelope, event } = event.opened(envelope);
                    (writer.events).write(envelope, event, &mut writer.layouts, &mut writer.payload)
                });
                written.unwrap_or(Ok(()))
            });
        }
    }

    fn write_entry(&mut self, mut entry: JournalEntry) -> Result<(), StateError> {
        match &mut entry {
            JournalEntry::Patch(sections)
            | JournalEntry::Writes(sections)
            | JournalEntry::State(sections, _) => read_back(sections)?,
            JournalEntry::Begin(..) if self.events.precedents.is_none() => {
                self.events.precedents = Some(Default::default());
                self.write_entry(JournalEntry::InputsAsDifferences)?
            }
            JournalEntry::Halted => {
                self.is_after_a_halt = true;
                return Ok(());
            }
            _ => {}
        }
        put(&(ENTRY, &entry), &mut self.payload)?;
        match entry {
            JournalEntry::End(..) => self.end_frame(FrameKind::Step),
            JournalEntry::Check(_) => self.end_frame(FrameKind::Check),
            JournalEntry::Finish(_) => self.end_frame(FrameKind::Finish),
            JournalEntry::State(_, true) => self.end_frame(FrameKind::Jump),
            JournalEntry::State(_, false) => self.end_frame(FrameKind::Checkpoint),
            _ => Ok(()),
        }
    }

    /// A frame after a `Finish` begins the next file of a series.
    fn end_frame(&mut self, kind: FrameKind) -> Result<(), StateError> {
        let mut payload = std::mem::take(&mut self.payload);
        if kind.is_a_state() {
            self.events = EventWriter::new(Purpose::Journal, None);
            self.state_bytes = self.state_bytes.max(payload.len() as u64);
        }
        match self.frames {
            0 => self.begin_file(kind, &payload)?,
            _ => self.write_frame(kind, &payload)?,
        }
        payload.clear();
        self.payload = payload;
        self.summary.steps += u64::from(kind == FrameKind::Step);
        if kind == FrameKind::Finish {
            self.frames = 0;
            self.sink.sync()?;
        }
        Ok(self.sync_if_due()?)
    }

    fn begin_file(&mut self, kind: FrameKind, state: &[u8]) -> Result<(), StateError> {
        self.sink.begin_file(self.summary.steps)?;
        self.has_asked_for_a_state = false;
        let start = [&MAGIC[..], &VERSION.to_le_bytes()].concat();
        self.sink.output().write_all(&start)?;
        self.summary.bytes += start.len() as u64;
        self.write_frame(FrameKind::Preface, &self.preface.clone())?;
        self.write_frame(kind, state)?;
        Ok(self.sink.commit_file()?)
    }

    fn write_frame(&mut self, kind: FrameKind, payload: &[u8]) -> Result<(), StateError> {
        let is_packed = kind.stands_alone() || !self.is_behind;
        let stored = match is_packed && payload.len() <= MAX_FRAME_BYTES {
            true => self.packer.pack(kind, payload)?,
            false => payload,
        };
        if stored.len() > MAX_FRAME_BYTES {
            return Err("a step or a snapshot is larger than 2 GiB".into());
        }
        let bytes = (FRAME_HEADER_BYTES + stored.len()) as u64;
        // A file's first state may use the reserve, so that a host can store its world by recording anew.
        if self.frames > 1 && kind != FrameKind::Finish {
            let state_bytes = self.state_bytes.max(self.mirror.measured_bytes);
            let reserve_bytes = self.min_free_bytes.saturating_add(2 * state_bytes);
            self.sink.make_room(bytes, reserve_bytes)?;
        }
        let seed = seed(VERSION, self.frames);
        let header = FrameHeader::write(kind, is_packed, self.is_after_a_halt, stored, seed);
        self.sink.output().write_all(&header)?;
        self.sink.output().write_all(stored)?;
        self.unsynced_since.get_or_insert_with(Instant::now);
        self.summary.bytes += bytes;
        self.frames += 1;
        Ok(())
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use std::sync::mpsc;

    use super::super::tape::Tape;
    use super::*;
    use crate::erased::Kind;
    use crate::lockfree::ring::ring;
    use crate::tick::lanes::conduit;

    /// Tells how many bytes it has had at each sync.
    struct Syncs(Vec<u8>, mpsc::Sender<usize>);

    impl JournalSink for Syncs {
        fn output(&mut self) -> &mut dyn io::Write {
            &mut self.0
        }

        fn sync(&mut self) -> io::Result<()> {
            self.1.send(self.0.len()).map_err(io::Error::other)
        }
    }

    /// Records a state, and has `meanwhile` look at the syncs while no step follows. Returns the later ones.
    fn syncs_after(sync_every: Duration, meanwhile: fn(&mpsc::Receiver<usize>)) -> usize {
        let (config, failure) = (
            JournalConfig::default().sync_every(sync_every),
            Arc::default(),
        );
        let (told, syncs) = mpsc::channel();
        let sink = Box::new(Syncs(vec![], told));
        let writer = JournalWriter::new(sink, vec![], &config, Arc::clone(&failure)).unwrap();
        let (chunks, arriving) = conduit(4 * Kind::of::<TapeChunk>().record_words());
        let (returning, spent) = ring(16 * Kind::of::<Spent>().record_words());
        let mut tape = Tape::new(config, chunks, spent, failure);
        let thread = std::thread::spawn(move || writer.run(arriving, returning));
        tape.add(JournalEntry::State(Vec::new(), true));
        tape.hand_over();
        meanwhile(&syncs);
        drop(tape);
        thread.join().unwrap().unwrap();
        syncs.iter().count()
    }

    #[test]
    fn what_is_written_is_synced_once_when_that_is_due_though_nothing_follows() {
        let is_synced = |syncs: &mpsc::Receiver<usize>| {
            assert!(syncs.recv_timeout(Duration::from_secs(120)).unwrap() > 0)
        };
        // The end has a sync of its own.
        assert_eq!(syncs_after(Duration::from_millis(5), is_synced), 1);
        assert_eq!(syncs_after(Duration::MAX, |_| {}), 1);
    }
}
