//! The thread that notices changed files, and reads and checks them.
//!
//! It watches folders and not files, since many editors save by renaming another file into place.
//! The system's notifications are only hints: what counts is the contents, which it also compares
//! every second, for links, network drives and folders that come and go.

use std::collections::HashSet;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use arc_swap::ArcSwap;
use notify::event::{AccessKind, AccessMode};
use notify::{EventKind, RecommendedWatcher, RecursiveMode, Watcher as _};

use super::Table;
use super::config::Config;
use super::reading::{FileReader, MAX_FILE_BYTES, Outline, Seen, Vocabulary};
use super::settling::{SETTLING_TIME, Wholeness, Writers};
use crate::base::files::text;
use crate::base::problem::Problem;

const POLLING_PERIOD: Duration = Duration::from_secs(1);
/// The most messages that are taken between two looks at the files, so that a busy folder cannot put a look
/// off.
const MAX_MESSAGES: usize = 1 << 14;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum FileRole {
    Table,
    Config,
}

pub(crate) enum Content {
    Table(Table),
    Config(Arc<Config>),
}

type FileOutcome = Result<Content, Vec<Problem>>;

pub(crate) struct FileReading {
    pub(crate) number: u64,
    pub(crate) watch: u64,
    pub(crate) role: FileRole,
    pub(crate) name: Arc<str>,
    pub(crate) content: FileOutcome,
}

pub(crate) struct WatcherShared {
    /// The last good reading of each file and any bad one after it, oldest first. Only the thread stores.
    pub(crate) readings: ArcSwap<Vec<Arc<FileReading>>>,
    /// Only the tick stores.
    pub(crate) vocabulary: ArcSwap<Vocabulary>,
}

struct WatchedFile {
    role: FileRole,
    /// Tells it from an earlier watch of the same file.
    watch: u64,
    path: PathBuf,
    /// The current folder when the watch was added.
    folder: PathBuf,
    /// Its files at the last good reading, at the last of any kind, and at the last look.
    good: Vec<Seen>,
    read: Vec<Seen>,
    seen: Vec<Seen>,
    /// Since when they have been as they were last seen.
    unchanged_since: Instant,
    /// The host has been told that their writer has stalled.
    is_stalled: bool,
    /// The reading before the last good one, so that its rows are freed here and not on the tick.
    outgoing: Vec<Arc<FileReading>>,
}

enum Message {
    Add(WatchedFile),
    Touched(notify::Event),
    Stop,
}

pub(crate) struct FileWatcher {
    pub(crate) shared: Arc<WatcherShared>,
    messages: Sender<Message>,
    thread: Option<JoinHandle<()>>,
}

impl FileWatcher {
    pub(crate) fn start(vocabulary: Arc<Vocabulary>) -> io::Result<Self> {
        let shared = Arc::new(WatcherShared {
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

    pub(crate) fn add(&self, role: FileRole, watch: u64, path: &Path, seen: Vec<Seen>) {
        let (path, folder) = (path.to_owned(), std::env::current_dir().unwrap_or_default());
        // The thread lives until this is dropped.
        let _ = self.messages.send(Message::Add(WatchedFile {
            role,
            watch,
            path,
            folder,
            good: seen.clone(),
            read: seen.clone(),
            seen,
            unchanged_since: Instant::now(),
            is_stalled: false,
            outgoing: Vec::new(),
        }));
    }
}

impl Drop for FileWatcher {
    fn drop(&mut self) {
        let _ = self.messages.send(Message::Stop);
        let _ = self.thread.take().map(JoinHandle::join);
    }
}

/// The system's notifications. Without them, as at its limit of watches, the polling is left.
struct Notifier {
    watcher: Option<RecommendedWatcher>,
    folders: HashSet<PathBuf>,
}

impl Notifier {
    fn new(hints: Sender<Message>) -> Self {
        let tells_of_a_change = |event: &notify::Event| {
            !event.kind.is_access()
                || event.kind == EventKind::Access(AccessKind::Close(AccessMode::Write))
        };
        let watcher = notify::recommended_watcher(move |event: notify::Result<notify::Event>| {
            if let Some(event) = event.ok().filter(tells_of_a_change) {
                let _ = hints.send(Message::Touched(event));
            }
        });
        Self {
            watcher: watcher.ok(),
            folders: HashSet::new(),
        }
    }

    /// Watches the file's folder, and if it is a link that of its target.
    fn cover(&mut self, file: &Path) {
        let own = file.parent().and_then(|folder| folder.canonicalize().ok());
        let targets = (file.canonicalize().ok()).and_then(|real| Some(real.parent()?.to_owned()));
        for folder in own.into_iter().chain(targets) {
            if !self.folders.contains(&folder)
                && let Some(watcher) = &mut self.watcher
                && watcher.watch(&folder, RecursiveMode::NonRecursive).is_ok()
            {
                self.folders.insert(folder);
            }
        }
    }
}

fn run(shared: &WatcherShared, inbox: &Receiver<Message>, hints: Sender<Message>) {
    let (mut notifier, mut writers) = (Notifier::new(hints), Writers::default());
    let mut sources = Vec::<WatchedFile>::new();
    let (mut next_look, mut readings) = (Instant::now() + POLLING_PERIOD, 0);
    loop {
        let first = inbox.recv_timeout(next_look.saturating_duration_since(Instant::now()));
        // A verdict needs all that has been told so far.
        for message in first.into_iter().chain(inbox.try_iter().take(MAX_MESSAGES)) {
            match message {
                Message::Stop => return,
                Message::Add(new) => {
                    sources.retain(|old| {
                        old.role != new.role || old.role == FileRole::Table && old.path != new.path
                    });
                    sources.push(new);
                    next_look = Instant::now();
                }
                Message::Touched(event) => {
                    writers.note(&event);
                    let is_touched = |(file, _): &Seen| {
                        (event.paths.iter()).any(|path| path.file_name() == file.file_name())
                    };
                    let is_ours = sources.iter().flat_map(|it| &it.seen).any(is_touched);
                    if is_ours && !sources.iter().any(WatchedFile::is_settling) {
                        next_look = Instant::now();
                    }
                }
            }
        }
        if Instant::now() < next_look {
            continue;
        }
        for source in &mut sources {
            (source.seen.iter()).for_each(|(file, _)| notifier.cover(file));
            if let Some(content) = source.look(shared, &mut writers) {
                readings += 1;
                source.publish(shared, readings, content);
            }
        }
        next_look = Instant::now()
            + match sources.iter().any(WatchedFile::is_settling) {
                true => SETTLING_TIME,
                false => POLLING_PERIOD,
            };
    }
}

fn outline_of(file: &Path) -> Option<Outline> {
    let bytes = (file.is_file()).then(|| text::read_bytes(file, MAX_FILE_BYTES).ok())?;
    bytes.as_deref().map(Outline::of)
}

impl WatchedFile {
    fn is_settling(&self) -> bool {
        self.seen != self.read && !self.is_stalled
    }

    /// Returns whether that is news.
    fn see(&mut self, files: Vec<Seen>) -> bool {
        let is_news = files != self.seen;
        if is_news {
            self.seen = files;
            self.unchanged_since = Instant::now();
            self.is_stalled = false;
        }
        is_news
    }

    /// Returns what the host is to be given, if the files have changed and are whole.
    fn look(&mut self, shared: &WatcherShared, writers: &mut Writers) -> Option<FileOutcome> {
        let now = (self.seen.iter()).map(|(file, _)| (file.clone(), outline_of(file)));
        self.see(now.collect());
        if self.seen == self.read {
            return None;
        }
        let changed = self.seen.iter().filter(|seen| !self.read.contains(seen));
        let verdicts = changed.map(|(file, now)| {
            let good = self.good.iter().find(|(good, _)| good == file);
            let (good, time) = (good.and_then(|it| it.1), self.unchanged_since.elapsed());
            (writers.judge(file, good, *now, time), file)
        });
        match verdicts.max() {
            Some((Wholeness::TooEarly, _)) => None,
            Some((Wholeness::Stalled, file)) => {
                let cause = "it seems half written, and will be read when its writer closes it";
                let problem = Problem::of(&file.to_string_lossy().into(), cause);
                (!std::mem::replace(&mut self.is_stalled, true)).then(|| Err(vec![problem]))
            }
            Some((Wholeness::Whole, _)) | None => {
                let (outcome, files) = self.read_files(shared);
                // One has just changed again, or a config lists one that has not been judged.
                if self.see(files) {
                    return None;
                }
                (self.seen.iter()).for_each(|(file, _)| writers.forget_finished(file));
                self.read = self.seen.clone();
                if outcome.is_ok() {
                    self.good = self.seen.clone();
                }
                Some(outcome)
            }
        }
    }

    fn read_files(&self, shared: &WatcherShared) -> (FileOutcome, Vec<Seen>) {
        let vocabulary = shared.vocabulary.load_full();
        let mut reader = FileReader::new(&vocabulary, &self.folder);
        let content = match self.role {
            FileRole::Table => reader
                .table(&self.path)
                .map(|(table, _)| Content::Table(table)),
            FileRole::Config => reader
                .config(&self.path)
                .map(|config| Content::Config(Arc::new(config))),
        };
        // An editor that has truncated a file and then failed must not undo every setting.
        let is_empty = reader
            .seen
            .first()
            .is_some_and(|&(_, outline)| outline == Some(Outline::of(&[])));
        let content = if is_empty && self.role == FileRole::Config {
            Err(io::Error::other("it is empty"))
        } else {
            content
        };
        let (content, problems) = (
            reader.or_problem(&self.path, content),
            reader.problems.sorted(),
        );
        let outcome = content.filter(|_| problems.is_empty()).ok_or(problems);
        (outcome, reader.seen)
    }

    fn publish(&mut self, shared: &WatcherShared, number: u64, content: FileOutcome) {
        let reading = FileReading {
            number,
            watch: self.watch,
            role: self.role,
            name: self.path.to_string_lossy().into(),
            content,
        };
        let is_outdated = |old: &Arc<FileReading>| {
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
        readings.push(Arc::new(reading));
        shared.readings.store(Arc::new(readings));
    }
}
