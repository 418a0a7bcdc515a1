//! Why a command could not do its work.

use std::io;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use rayon::ThreadPoolBuildError;
use tickwright::Fault;

use crate::world::map::MapError;

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error("cannot use the map {0:?}: {1}")]
    Map(PathBuf, MapError),
    #[error("cannot use {0:?}: {1}")]
    Unusable(PathBuf, tickwright::Error),
    #[error("cannot use {0:?}: it was saved at {1} steps a second, so it needs --rate {1}")]
    OtherRate(PathBuf, u32),
    #[error(
        "cannot go on from {0:?}: {1}\nStart the build that wrote it and stop that cleanly, or give up the last steps with --go-back"
    )]
    OtherBuild(PathBuf, tickwright::Error),
    #[error("cannot use {0:?}: its blocks do not fit its map")]
    MisfitBlocks(PathBuf),
    #[error("cannot use {0:?}: it is the journal of another program")]
    OtherProgram(PathBuf),
    #[error("cannot write {0:?}: {1}")]
    Unwritable(PathBuf, io::Error),
    #[error("cannot keep the earlier {0:?} as {1:?}: {2}")]
    CannotKeep(PathBuf, PathBuf, io::Error),
    #[error("cannot write {role} to {path:?}: it is {other} too")]
    SameFile {
        path: PathBuf,
        role: &'static str,
        other: &'static str,
    },
    #[error(
        "cannot write the trace to {0:?}: the run uses that file, or a numbered one beside it, for something else"
    )]
    TraceOverAnother(PathBuf),
    #[error(transparent)]
    Inspector(#[from] tickwright_inspect::Error),
    #[error("cannot use the server's identity: {0}")]
    Identity(io::Error),
    #[error("cannot watch for signals: {0}")]
    Signals(io::Error),
    #[error("the network failed: {0}")]
    Network(io::Error),
    #[error("cannot play at {0}: {1}")]
    Join(SocketAddr, io::Error),
    #[error(transparent)]
    Endpoint(#[from] tickwright_net::SetupError),
    #[error(transparent)]
    Broker(#[from] tickwright_net::BrokerError),
    #[error("--clients {0} do not fit in --places {1}")]
    TooFewPlaces(u32, u32),
    #[error("there is no match {0}: they are numbered from 1 to {1}")]
    NoMatch(u32, u32),
    #[error("match {0}: {1}")]
    InMatch(u32, Box<Self>),
    #[error("it panicked: {0}")]
    Panic(String),
    #[error("it hangs in a step")]
    Hang,
    #[error("{0} of {1} matches failed")]
    Matches(usize, usize),
    #[error(
        "of the scripted clients, {dropped} lost their connection and {mismatched} ended unlike the server"
    )]
    Clients { dropped: usize, mismatched: usize },
    #[error("{}", Vec::from_iter(.0.iter().map(Self::to_string)).join("\n"))]
    Several(Vec<Self>),
    #[error("a fault has halted the match, and nothing more of it is saved")]
    Halted,
    #[error("cannot start the thread pool: {0}")]
    Pool(#[from] ThreadPoolBuildError),
    #[error(transparent)]
    Kernel(#[from] tickwright::Error),
    #[error("{}{}", .0, String::from_iter(.0.blackbox.iter().map(|execution| format!("\n{execution}"))))]
    Fault(Fault),
    #[error("cannot start a thread for the terminal: {0}")]
    Terminal(io::Error),
    #[error("cannot serve the page on port {0}: {1}")]
    Page(u16, io::Error),
    #[error("cannot start a thread: {0}")]
    Thread(io::Error),
    #[error("cannot write the report: {0}")]
    Output(io::Error),
}

impl Failure {
    /// One failure with a line for each, if there are any.
    pub fn of_all(failures: impl IntoIterator<Item = Self>) -> Result<(), Self> {
        match Vec::from_iter(failures) {
            none if none.is_empty() => Ok(()),
            some => Err(Self::Several(some)),
        }
    }

    pub fn in_match(number: u32) -> impl Fn(Self) -> Self {
        move |failure| Self::InMatch(number, failure.into())
    }

    pub fn writing(path: &Path) -> impl Fn(io::Error) -> Self {
        move |error| Self::Unwritable(path.to_owned(), error)
    }

    /// Names the file in an error that does not.
    pub fn about(path: &Path) -> impl Fn(tickwright::Error) -> Self {
        move |error| match error {
            tickwright::Error::File { .. } | tickwright::Error::BadFile { .. } => {
                Self::Kernel(error)
            }
            _ => Self::Unusable(path.to_owned(), error),
        }
    }
}
