//! The thread that notices changed files, and reads and checks them.
//!
//! It watches folders and not files, since many editors save by renaming another file into place.
//! The system's notifications are only hints: what counts is the contents, which it also compares
//! every second, for links, network drives and folders that come and go.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use arc_swap::ArcSwap;
use notify::{RecursiveMode, Watcher as _};
use xxhash_rust::xxh3::xxh3_64;

use super::config::Config;
use super::reading::{FileReader, MAX_FILE_BYTES, Seen, Vocabulary};
use super::{Problem, Table};
use crate::text_files;

/// A file that is still being written may be valid as far as it goes.
const SETTLING_TIME: Duration = Duration::from_millis(50);
const POLLING_PERIOD: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    Table,
    Config,
}

pub(super) enum Content {
    Table(Table),
    Config(Arc<Config>),
}

pub(super) struct Reading {
    pub(super) number: u64,
    pub(super) watch: u64,
    pub(super) role: Role,
    pub(super) name: Arc<str>,
    pub(super) content: Result<Content, Vec<Problem>>,
}

pub(super) struct Shared {
    /// The last good reading of each file and any bad one after it, oldest first. Only the thread stores.
    pub(super) readings: ArcSwap<Vec<Arc<Reading>>>,
    /// Only the tick stores.
    pub(super) vocabulary: ArcSwap<Vocabulary>,
}

struct Source {
    role: Role,
    /// Tells it from an earlier watch of the same file.
    watch: u64,
    path: PathBuf,
    /// The current one when it was added.
    folder: PathBuf,
    seen: Vec<Seen>,
    /// What its files held at the last look, if that was not what was read.
    changing: Option<Vec<Option<u64>>>,
    /// The reading before the last good one, so that its rows are freed here and not on the tick.
    outgoing: Vec<Arc<Reading>>,
}

enum Message {
    Add(Source),
    Touched(Vec<PathBuf>),
    Stop,
}

pub(super) struct Watcher {
    pub(super) shared: Arc<Shared>,
    messages: Sender<Message>,
    thread: Option<JoinHandle<()>>,
}

impl Watcher {
    pub(super) fn start(vocabulary: Arc<Vocabulary>) -> io::Result<Self> {
        let shared = Arc::new(Shared {
            readings: ArcSwap::default(),
            vocabulary: ArcSwap::new(vocabulary),
        });
        let (messages, inbox) = mpsc::channel();
        let (theirs, hints) = (shared.clone(), messages.clone());
        let thread = thread::Builder::new()
            .name("reload".into())
            .spawn(move || run(&theirs, &inbox, hints))?;
        Ok(Self {
            shared,
            messages,
            thread: Some(thread),
        })
    }

    pub(super) fn add(&self, role: Role, watch: u64, path: &Path, seen: Vec<Seen>) {
        let (path, folder) = (path.to_owned(), std::env::current_dir().unwrap_or_default());
        // The thread lives until this is dropped.
        let _ = self.messages.send(Message::Add(Source {
            role,
            watch,
            path,
            folder,
            seen,
            changing: None,
            outgoing: Vec::new(),
        }));
    }
}

impl Drop for Watcher {
    fn drop(&mut self) {
        let _ = self.messages.send(Message::Stop);
        let _ = self.thread.take().map(JoinHandle::join);
    }
}

fn run(shared: &Shared, inbox: &Receiver<Message>, hints: Sender<Message>) {
    // Without notifications, as at the system's limit of watches, the polling is left.
    let mut notifier = notify::recommended_watcher(move |event: notify::Result<notify::Event>| {
        if let Some(event) = event.ok().filter(|event| !event.kind.is_access()) {
            let _ = hints.send(Message::Touched(event.paths));
        }
    })
    .ok();
    let (mut sources, mut folders) = (Vec::<Source>::new(), BTreeSet::new());
    let (mut next_look, mut readings) = (Instant::now() + POLLING_PERIOD, 0);
    loop {
        let soon = Instant::now() + SETTLING_TIME;
        match inbox.recv_timeout(next_look.saturating_duration_since(Instant::now())) {
            Ok(Message::Stop) | Err(RecvTimeoutError::Disconnected) => return,
            Ok(Message::Add(new)) => {
                sources.retain(|old| {
                    old.role != new.role || old.role == Role::Table && old.path != new.path
                });
                sources.push(new);
                next_look = next_look.min(soon);
            }
            Ok(Message::Touched(paths)) => {
                let mut watched = sources.iter().flat_map(|source| &source.seen);
                let is_ours = watched.any(|(file, _)| {
                    paths
                        .iter()
                        .any(|path| path.file_name() == file.file_name())
                });
                if is_ours && sources.iter().all(|source| source.changing.is_none()) {
                    next_look = Instant::now();
                }
            }
            Err(RecvTimeoutError::Timeout) => {}
        }
        if Instant::now() < next_look {
            continue;
        }
        for source in &mut sources {
            for folder in source.seen.iter().filter_map(|(file, _)| file.parent()) {
                if !folders.contains(folder)
                    && notifier.as_mut().is_some_and(|notifier| {
                        notifier.watch(folder, RecursiveMode::NonRecursive).is_ok()
                    })
                {
                    folders.insert(folder.to_owned());
                }
            }
            if source.has_settled_anew() {
                readings += 1;
                source.read(shared, readings);
            }
        }
        let is_changing = sources.iter().any(|source| source.changing.is_some());
        next_look = Instant::now()
            + if is_changing {
                SETTLING_TIME
            } else {
                POLLING_PERIOD
            };
    }
}

impl Source {
    /// Whether the files differ from what was read, and are as they were at the last look.
    fn has_settled_anew(&mut self) -> bool {
        let hash_of = |file: &Path| {
            file.is_file()
                .then(|| text_files::read_bytes(file, MAX_FILE_BYTES).ok())?
                .map(|bytes| xxh3_64(&bytes))
        };
        let now = Vec::from_iter(self.seen.iter().map(|(file, _)| hash_of(file)));
        let has_settled = self.changing.take().is_some_and(|before| before == now);
        if !has_settled && !now.iter().eq(self.seen.iter().map(|(_, hash)| hash)) {
            self.changing = Some(now);
        }
        has_settled
    }

    fn read(&mut self, shared: &Shared, number: u64) {
        let vocabulary = shared.vocabulary.load_full();
        let mut reader = FileReader::new(&vocabulary, &self.folder);
        let content = match self.role {
            Role::Table => reader
                .table(&self.path)
                .map(|(table, _)| Content::Table(table)),
            Role::Config => reader
                .config(&self.path)
                .map(|config| Content::Config(Arc::new(config))),
        };
        // An editor that has truncated a file and then stalls must not undo every setting.
        let is_empty = reader
            .seen
            .first()
            .is_some_and(|&(_, hash)| hash == Some(xxh3_64(&[])));
        let content = if is_empty && self.role == Role::Config {
            Err(io::Error::other("it is empty"))
        } else {
            content
        };
        let (content, problems) = (
            reader.or_problem(&self.path, content),
            reader.problems.sorted(),
        );
        let content = content.filter(|_| problems.is_empty()).ok_or(problems);
        let reading = Reading {
            number,
            watch: self.watch,
            role: self.role,
            name: self.path.to_string_lossy().into(),
            content,
        };
        let is_outdated = |old: &Arc<Reading>| {
            (old.role, &old.name) == (reading.role, &reading.name)
                && (reading.content.is_ok() || old.content.is_err())
        };
        let (outdated, mut readings): (Vec<_>, Vec<_>) = shared
            .readings
            .load()
            .iter()
            .cloned()
            .partition(is_outdated);
        if reading.content.is_ok() {
            self.outgoing = outdated;
        }
        self.seen = reader.seen;
        readings.push(Arc::new(reading));
        shared.readings.store(Arc::new(readings));
    }
}
