//! Writing a series: beginning its files, and deleting those that its limits leave out.
//!
//! A file gets its name only when its first state is on the disk, and no other goes before then. So whenever the
//! process ends, the newest file holds the world.

use std::collections::VecDeque;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::PathBuf;

use super::series::{FolderLock, JournalSeries, SeriesFile};
use super::sink::{DiskFile, JournalSink};
use crate::base::error::Error;
use crate::base::files;

/// Until its first state is whole. One that a kill has left is written over.
const UNFINISHED_NAME: &str = "next.tmp";
/// A file has at most this share of a limit, since only whole files go.
const FILES_PER_LIMIT: u64 = 4;
/// Runs that end before their first step leave files that begin at the same step. So many of the first and of the last are kept.
const KEPT_OF_EQUALS: usize = 2;

pub(super) struct SeriesSink {
    folder: PathBuf,
    /// The files before the newest, from the oldest on.
    older: VecDeque<SeriesFile>,
    older_bytes: u64,
    newest: SeriesFile,
    output: DiskFile,
    /// The size of the newest file up to the end of its first state. Zero until it has its name.
    state_bytes: u64,
    /// Those of the earlier runs.
    steps_before: u64,
    keep_steps: Option<u64>,
    keep_bytes: Option<u64>,
}

impl SeriesSink {
    pub(super) fn open(
        series: JournalSeries,
        steps_before: u64,
        tick_rate_hz: u32,
    ) -> Result<(Self, FolderLock), Error> {
        let (folder, files) = (series.folder, series.files);
        let path = folder.join(UNFINISHED_NAME);
        let file = File::create(&path).map_err(files::failure(&path))?;
        let number = files.last().map_or(1, |last| last.number.saturating_add(1));
        let sink = Self {
            older_bytes: files.iter().map(|file| file.bytes).sum(),
            older: files.into(),
            newest: SeriesFile::new(&folder, number, steps_before),
            output: DiskFile::new(file, folder.clone()),
            state_bytes: 0,
            steps_before,
            keep_steps: (series.keep_time)
                .map(|time| (time.as_secs_f64() * f64::from(tick_rate_hz)) as u64),
            keep_bytes: series.keep_bytes,
            folder,
        };
        Ok((sink, series.lock))
    }

    fn has_a_limit(&self) -> bool {
        self.keep_steps.is_some() || self.keep_bytes.is_some()
    }

    fn delete(&mut self, place: usize) -> io::Result<()> {
        let Some(file) = self.older.remove(place) else {
            return Ok(());
        };
        self.older_bytes -= file.bytes;
        match fs::remove_file(&file.path) {
            // Somebody has moved it to an archive.
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            removed => removed.map_err(|error| {
                io::Error::other(format!("cannot delete {:?}: {error}", file.path))
            }),
        }
    }

    fn keep_within_bytes(&mut self) -> io::Result<()> {
        let limit = self.keep_bytes.unwrap_or(u64::MAX);
        while !self.older.is_empty() && self.older_bytes + self.newest.bytes > limit {
            self.delete(0)?;
        }
        Ok(())
    }

    fn keep_within_steps(&mut self) -> io::Result<()> {
        let limit = self.keep_steps.unwrap_or(u64::MAX);
        let now = self.newest.steps_before;
        while (self.older.get(1)).is_some_and(|next| now.saturating_sub(next.steps_before) >= limit)
        {
            self.delete(0)?;
        }
        Ok(())
    }

    /// Otherwise a server that fails at each start would fill the disk, or push its history out.
    fn thin_out_equals(&mut self) -> io::Result<()> {
        let is_equal = |file: &&SeriesFile| file.steps_before == self.newest.steps_before;
        let equals = self.older.iter().rev().take_while(is_equal).count();
        let place = self.older.len() - equals + KEPT_OF_EQUALS;
        (2 * KEPT_OF_EQUALS..equals).try_for_each(|_| self.delete(place))
    }
}

impl JournalSink for SeriesSink {
    fn output(&mut self) -> &mut dyn Write {
        self.output.output()
    }

    fn sync(&mut self) -> io::Result<()> {
        self.output.sync()
    }

    fn make_room(&mut self, bytes: u64, reserve_bytes: u64) -> io::Result<()> {
        self.newest.bytes += bytes;
        self.keep_within_bytes()?;
        loop {
            match self.output.make_room(bytes, reserve_bytes) {
                Err(_) if self.has_a_limit() && !self.older.is_empty() => self.delete(0)?,
                made => return made,
            }
        }
    }

    fn free_bytes(&self) -> u64 {
        self.output.free_bytes()
    }

    fn begin_file(&mut self, steps: u64) -> io::Result<()> {
        if self.state_bytes == 0 {
            return Ok(());
        }
        self.newest.bytes = self.output.len_bytes()?;
        let file = File::create(self.folder.join(UNFINISHED_NAME))?;
        self.output = DiskFile::new(file, self.folder.clone());
        self.state_bytes = 0;
        let number = self.newest.number.saturating_add(1);
        let next = SeriesFile::new(
            &self.folder,
            number,
            self.steps_before.saturating_add(steps),
        );
        self.older_bytes += self.newest.bytes;
        (self.older).push_back(std::mem::replace(&mut self.newest, next));
        Ok(())
    }

    fn commit_file(&mut self) -> io::Result<()> {
        self.output.sync()?;
        fs::rename(self.folder.join(UNFINISHED_NAME), &self.newest.path)?;
        self.output.commit_file()?;
        self.state_bytes = self.output.len_bytes()?;
        self.newest.bytes = self.state_bytes;
        if self.has_a_limit() {
            self.thin_out_equals()?;
        }
        self.keep_within_steps()?;
        self.keep_within_bytes()
    }

    fn is_full(&self, steps: u64) -> bool {
        let own_steps = self.steps_before.saturating_add(steps) - self.newest.steps_before;
        let steps_bytes = self.newest.bytes - self.state_bytes;
        // However small the limit, states take no more than half of what is written.
        let max_bytes = |limit: u64| (limit / FILES_PER_LIMIT).max(self.state_bytes);
        (self.keep_steps).is_some_and(|limit| own_steps >= limit.div_ceil(FILES_PER_LIMIT))
            || (self.keep_bytes).is_some_and(|limit| steps_bytes > max_bytes(limit))
    }
}
