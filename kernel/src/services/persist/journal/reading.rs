//! Finding a journal's frames, and reading them one at a time.

use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::format::{FRAME_HEADER_BYTES, FrameHeader, FrameKind, MAGIC, START_BYTES, VERSION};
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
    pub(crate) at: Mark,
    pub(crate) end: Mark,
    pub(crate) ending: JournalEnd,
    /// Where the frames with a whole state start.
    pub(crate) states: Vec<Mark>,
}

impl Frames {
    /// Reads every frame's header. A crash leaves a part of the last frame, or zeros in its place.
    pub(crate) fn open(source: Box<dyn JournalSource>, path: Option<&Path>) -> Result<Self, Error> {
        let start = Mark {
            offset: START_BYTES as u64,
            frames: 0,
            steps: 0,
        };
        let (source, path) = (BufReader::new(source), path.map(Path::to_owned));
        let mut frames = Self {
            source,
            path,
            at: start,
            end: start,
            ending: JournalEnd::CutShort,
            states: Vec::new(),
        };
        let mut first = Vec::new();
        let length = frames.io(|source| {
            let length = source.seek(SeekFrom::End(0))?;
            source.rewind()?;
            source
                .take(START_BYTES as u64)
                .read_to_end(&mut first)
                .map(|_| length)
        })?;
        check_start(&first, MAGIC, VERSION, "journal")
            .map_err(|problem| frames.problem(problem))?;
        let mut last = None;
        while frames.ending == JournalEnd::CutShort
            && length.saturating_sub(frames.end.offset) >= FRAME_HEADER_BYTES as u64
        {
            let bytes = frames.io(read_header)?;
            let Some(header) = FrameHeader::read(&bytes, frames.end.frames) else {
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
                FrameKind::Preface | FrameKind::Step | FrameKind::Check => {}
            }
            last = Some(frames.end);
            frames.end = frames.end.after(&header);
        }
        if frames.ending == JournalEnd::Finished && !frames.io(is_blank_to_the_end)? {
            frames.ending = JournalEnd::Corrupt;
        }
        if let Some(last) = last.filter(|_| frames.ending != JournalEnd::Corrupt) {
            let mut payload = Vec::new();
            frames.go_to(last)?;
            if frames.next(&mut payload).is_err() && payload.last() == Some(&0) {
                frames.end = last;
                frames.ending = JournalEnd::CutShort;
                frames.states.retain(|state| state.offset < last.offset);
            }
        }
        frames.go_to(start).map(|()| frames)
    }

    pub(crate) fn go_to(&mut self, mark: Mark) -> Result<(), Error> {
        self.io(|source| source.seek(SeekFrom::Start(mark.offset)))?;
        self.at = mark;
        Ok(())
    }

    /// Puts the next frame's payload in `payload`. `None` at the end.
    pub(crate) fn next(&mut self, payload: &mut Vec<u8>) -> Result<Option<FrameKind>, Error> {
        if self.at.offset >= self.end.offset {
            return match self.ending {
                JournalEnd::Corrupt => Err(self.corrupt("what follows is no frame")),
                JournalEnd::Finished | JournalEnd::CutShort => Ok(None),
            };
        }
        let header = FrameHeader::read(&self.io(read_header)?, self.at.frames);
        let header = header.ok_or_else(|| self.corrupt("it has changed since it was opened"))?;
        payload.clear();
        self.io(|source| source.take(header.length as u64).read_to_end(payload))?;
        if xxh3_64_with_seed(payload, self.at.frames) != header.checksum {
            self.go_to(self.at)?;
            return Err(self.corrupt("a checksum does not match"));
        }
        self.at = self.at.after(&header);
        Ok(Some(header.kind))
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
        work(&mut self.source).map_err(files::failure(
            self.path.as_deref().unwrap_or(Path::new("the journal")),
        ))
    }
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
