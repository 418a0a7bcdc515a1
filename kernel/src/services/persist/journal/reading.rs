//! Finding a journal's frames, and reading them one at a time.

use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::format::{
    FRAME_HEADER_BYTES, FrameHeader, FrameKind, MAGIC, START_BYTES, VERSION, seed,
};
use super::packing::Unpacker;
use crate::base::error::Error;
use crate::base::files;
use crate::base::files::problem::{FileProblem, check_start};

pub(crate) trait JournalSource: Read + Seek + Send {}

impl<T: Read + Seek + Send> JournalSource for T {}

/// A place between two frames.
#[derive(Clone, Copy)]
pub(crate) struct Mark {
    offset: u64,
    frames: u64,
    pub(crate) steps: u64,
}

/// How a journal's frames come to an end.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum JournalEnd {
    Finished,
    CutShort,
    /// At a header that is damaged, or bytes after the finish.
    Corrupt,
}

pub(crate) struct Frames {
    source: BufReader<Box<dyn JournalSource>>,
    path: Option<PathBuf>,
    version: u32,
    /// The last frame's payload as the file has it.
    stored: Vec<u8>,
    unpacker: Unpacker,
    pub(crate) at: Mark,
    pub(crate) end: Mark,
    pub(crate) ending: JournalEnd,
    /// Where the frames with a whole state start.
    pub(crate) states: Vec<Mark>,
    /// Where the first frame starts by whose end a fault had halted the kernel.
    pub(crate) halt: Option<Mark>,
}

impl Frames {
    /// Reads every frame's header. A crash leaves a part of the last frame, or zeros in its place.
    pub(crate) fn open(source: Box<dyn JournalSource>, path: Option<&Path>) -> Result<Self, Error> {
        let start = Mark {
            offset: START_BYTES as u64,
            frames: 0,
            steps: 0,
        };
        let mut frames = Self {
            source: BufReader::new(source),
            path: path.map(Path::to_owned),
            version: VERSION,
            stored: Vec::new(),
            unpacker: Unpacker::new().map_err(failure(path))?,
            halt: None,
            at: start,
            end: start,
            ending: JournalEnd::CutShort,
            states: Vec::new(),
        };
        let length = frames.io(|source| source.seek(SeekFrom::End(0)))?;
        frames.version = frames.read_version()?;
        let mut last = None;
        while frames.ending == JournalEnd::CutShort
            && length.saturating_sub(frames.end.offset) >= FRAME_HEADER_BYTES as u64
        {
            let bytes = frames.io(read_header)?;
            let Some(header) = FrameHeader::read(&bytes, seed(frames.version, frames.end.frames))
            else {
                let is_blank = bytes.last() == Some(&0) && frames.io(is_blank_to_the_end)?;
                frames.ending = if is_blank {
                    JournalEnd::CutShort
                } else {
                    JournalEnd::Corrupt
                };
                break;
            };
            if frames.end.after(&header).offset > length {
                break;
            }
            frames.io(|source| source.seek_relative(header.length as i64))?;
            match header.kind {
                FrameKind::Checkpoint | FrameKind::Jump => frames.states.push(frames.end),
                FrameKind::Finish => frames.ending = JournalEnd::Finished,
                FrameKind::Preface | FrameKind::Step | FrameKind::Check | FrameKind::Extra => {}
            }
            if header.is_after_a_halt {
                frames.halt.get_or_insert(frames.end);
            }
            last = Some(frames.end);
            frames.end = frames.end.after(&header);
        }
        if frames.ending == JournalEnd::Finished && !frames.io(is_blank_to_the_end)? {
            frames.ending = JournalEnd::Corrupt;
        }
        if let Some(last) = last.filter(|_| frames.ending != JournalEnd::Corrupt) {
            frames.go_to(last)?;
            if frames.next_stored().is_err() && frames.stored.last() == Some(&0) {
                frames.end_at(last);
            }
        }
        frames.go_to(start).map(|()| frames)
    }

    fn read_version(&mut self) -> Result<u32, Error> {
        let mut first = Vec::new();
        self.io(|source| {
            source.rewind()?;
            source.take(START_BYTES as u64).read_to_end(&mut first)
        })?;
        if let Err(problem) = check_start(&first, MAGIC, VERSION, "journal") {
            while first.pop_if(|byte| *byte == 0).is_some() {}
            let is_blank = MAGIC.starts_with(&first) && self.io(is_blank_to_the_end)?;
            return Err(self.problem(match is_blank {
                true => FileProblem::Truncated,
                false => problem,
            }));
        }
        Ok(first
            .last_chunk()
            .map_or(VERSION, |bytes| u32::from_le_bytes(*bytes)))
    }

    pub(crate) fn has_step_hashes(&self) -> bool {
        self.version > 1
    }

    fn end_at(&mut self, end: Mark) {
        self.end = end;
        self.ending = JournalEnd::CutShort;
        self.states.retain(|state| state.offset < end.offset);
    }

    /// Leaves out the frames from a halt on, and those from the first damage after the last state that is sound. Returns
    /// that damage.
    pub(crate) fn keep_what_is_sound(&mut self) -> Result<Option<Error>, Error> {
        if let Some(halt) = self.halt {
            self.end_at(halt);
        }
        let mut damage = None;
        while let Some(&state) = self.states.last() {
            self.go_to(state)?;
            loop {
                match self.next_stored() {
                    Ok(Some(_)) => {}
                    Ok(None) => return Ok(damage),
                    Err(error @ Error::BadFile { .. }) => break damage = Some(error),
                    Err(error) => return Err(error),
                }
            }
            self.end_at(self.at);
        }
        Err(damage.unwrap_or_else(|| self.corrupt("it has no beginning")))
    }

    pub(crate) fn go_to(&mut self, mark: Mark) -> Result<(), Error> {
        self.io(|source| source.seek(SeekFrom::Start(mark.offset)))?;
        self.at = mark;
        Ok(())
    }

    /// Puts the next frame's payload in `payload`. `None` at the end.
    pub(crate) fn next(&mut self, payload: &mut Vec<u8>) -> Result<Option<FrameKind>, Error> {
        loop {
            let start = self.at;
            let header = match self.next_stored()? {
                None => return Ok(None),
                Some(header) if header.kind == FrameKind::Extra => continue,
                Some(header) => header,
            };
            if let Err(cause) = self.unpack(&header, payload) {
                self.go_to(start)?;
                return Err(self.corrupt(&format!("a frame cannot be unpacked: {cause}")));
            }
            return Ok(Some(header.kind));
        }
    }

    fn unpack(&mut self, header: &FrameHeader, payload: &mut Vec<u8>) -> io::Result<()> {
        if header.kind.stands_alone() {
            self.unpacker.begin_anew()?;
        }
        match header.is_packed {
            true => self.unpacker.unpack(&self.stored, payload)?,
            false => std::mem::swap(&mut self.stored, payload),
        }
        match header.kind.stands_alone() {
            true => self.unpacker.begin_anew(),
            false => Ok(()),
        }
    }

    /// Reads the next frame into `stored`, and checks it.
    fn next_stored(&mut self) -> Result<Option<FrameHeader>, Error> {
        if self.at.offset >= self.end.offset {
            return match self.ending {
                JournalEnd::Corrupt => Err(self.corrupt("what follows is no frame")),
                JournalEnd::Finished | JournalEnd::CutShort => Ok(None),
            };
        }
        let seed = seed(self.version, self.at.frames);
        let header = FrameHeader::read(&self.io(read_header)?, seed);
        let header = header.ok_or_else(|| self.corrupt("it has changed since it was opened"))?;
        self.stored.clear();
        let mut payload = (&mut self.source).take(header.length as u64);
        (payload.read_to_end(&mut self.stored)).map_err(failure(self.path.as_deref()))?;
        if xxh3_64_with_seed(&self.stored, seed) != header.checksum {
            self.go_to(self.at)?;
            return Err(self.corrupt("a checksum does not match"));
        }
        self.at = self.at.after(&header);
        Ok(Some(header))
    }

    pub(crate) fn corrupt(&self, cause: &str) -> Error {
        self.problem(FileProblem::Corrupt(format!(
            "{cause}, after {} steps",
            self.at.steps
        )))
    }

    pub(crate) fn problem(&self, problem: FileProblem) -> Error {
        problem.at(self.path.as_deref())
    }

    fn io<T>(
        &mut self,
        work: impl FnOnce(&mut BufReader<Box<dyn JournalSource>>) -> io::Result<T>,
    ) -> Result<T, Error> {
        work(&mut self.source).map_err(failure(self.path.as_deref()))
    }
}

fn failure(path: Option<&Path>) -> impl FnOnce(io::Error) -> Error {
    files::failure(path.unwrap_or(Path::new("the journal")))
}

impl Mark {
    fn after(self, header: &FrameHeader) -> Self {
        Self {
            offset: self.offset + (FRAME_HEADER_BYTES + header.length) as u64,
            frames: self.frames + 1,
            steps: self.steps + u64::from(header.kind == FrameKind::Step),
        }
    }
}

fn read_header(source: &mut impl Read) -> io::Result<[u8; FRAME_HEADER_BYTES]> {
    let mut header = [0; FRAME_HEADER_BYTES];
    source.read_exact(&mut header).map(|()| header)
}

fn is_blank_to_the_end(source: &mut impl BufRead) -> io::Result<bool> {
    let mut bytes = source.bytes().skip_while(|byte| matches!(byte, Ok(0)));
    Ok(bytes.next().transpose()?.is_none())
}
