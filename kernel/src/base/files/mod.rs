//! Writing a file whole or not at all, and reading what was written.

mod in_place;
pub(crate) mod problem;
pub(crate) mod setting_aside;
mod temporary;
#[cfg(feature = "toml")]
pub(crate) mod text;

use std::fs::{self, File, OpenOptions};
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};

pub(crate) use in_place::open;
pub(crate) use setting_aside::{create_anew, open_locked};

use crate::base::error::Error;
use temporary::Access;

/// As in Linux.
const MAX_LINKS: usize = 40;

pub(crate) fn failure(path: &Path) -> impl FnOnce(io::Error) -> Error {
    |source| Error::File {
        path: path.to_owned(),
        source,
    }
}

/// Whatever fails, and whenever the process is killed, [`open`] gives the old contents or the new.
pub(crate) fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    in_place::check_unambiguous(bytes)?;
    let path = &behind_links(path);
    let old = old_file(path)?;
    let access = old.as_ref().map_or(Access::Usual, Access::Like);
    match temporary::write(folder_of(path), access, bytes, |new| fs::rename(new, path)) {
        Err(error) if old.is_some() && is_name_fixed(&error) => in_place::replace(path, bytes),
        written => written.map(|()| sync_folder(folder_of(path))),
    }
}

/// Makes a file that only its owner can read, with its folders, unless there is one. It appears whole
/// or not at all.
pub fn create_private(path: &Path, bytes: &[u8]) -> io::Result<()> {
    create_and_sync(path, bytes, sync_folder)
}

/// `sync` is given each folder that has gained a name.
fn create_and_sync(path: &Path, bytes: &[u8], mut sync: impl FnMut(&Path)) -> io::Result<()> {
    let path = &std::path::absolute(behind_links(path))?;
    let folder = folder_of(path);
    create_and_sync_folder(folder, &mut sync)?;
    temporary::write(
        folder,
        Access::Owner,
        bytes,
        |new| match tempfile::TempPath::try_from_path(new)?.persist_noclobber(path) {
            Err(failure) if failure.error.kind() != ErrorKind::AlreadyExists => Err(failure.error),
            _ => Ok(()),
        },
    )?;
    sync(folder);
    Ok(())
}

/// Makes what is missing of an absolute path, so that it lasts through a power cut.
pub(crate) fn create_folder(folder: &Path) -> io::Result<()> {
    create_and_sync_folder(folder, sync_folder)
}

fn create_and_sync_folder(folder: &Path, sync: impl FnMut(&Path)) -> io::Result<()> {
    let new_folders = folder.ancestors().take_while(|it| !it.exists()).count();
    fs::create_dir_all(folder)?;
    (folder.ancestors().skip(1).take(new_folders)).for_each(sync);
    Ok(())
}

/// Finds out now whether `replace` will be able to.
pub(crate) fn check_replaceable(path: &Path) -> io::Result<()> {
    let path = &behind_links(path);
    let in_place = old_file(path)?.map(|_| OpenOptions::new().write(true).open(path).map(drop));
    match (temporary::check_creatable(folder_of(path)), in_place) {
        // The file may be mounted by itself, in a folder that can be written.
        (_, Some(Err(error))) if error.kind() == ErrorKind::ReadOnlyFilesystem => Err(error),
        (Err(error), Some(in_place)) if is_name_fixed(&error) => in_place,
        (beside, _) => beside,
    }
}

/// Whether no other file can take this one's name: it is mounted by itself, as in a container, or its
/// folder cannot be changed.
fn is_name_fixed(error: &io::Error) -> bool {
    matches!(
        error.kind(),
        ErrorKind::ResourceBusy
            | ErrorKind::CrossesDevices
            | ErrorKind::ReadOnlyFilesystem
            | ErrorKind::PermissionDenied
    )
}

/// A link stays a link, also one to a file that is yet to be made.
fn behind_links(path: &Path) -> PathBuf {
    let target = |link: &PathBuf| Some(folder_of(link).join(fs::read_link(link).ok()?));
    let chain = std::iter::successors(Some(path.to_owned()), target);
    chain.take(MAX_LINKS + 1).last().unwrap_or_default()
}

pub(crate) fn folder_of(path: &Path) -> &Path {
    let folder = path.parent().filter(|it| !it.as_os_str().is_empty());
    folder.unwrap_or(Path::new("."))
}

/// What is there to be replaced, if anything.
fn old_file(path: &Path) -> io::Result<Option<fs::Metadata>> {
    match fs::metadata(path) {
        Ok(old) if !old.is_file() => Err(io::Error::other("it is not a regular file")),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        old => old.map(Some),
    }
}

/// Makes the folder's names last through a power cut, on systems where a folder can be opened.
pub(crate) fn sync_folder(folder: &Path) {
    let _ = File::open(folder).and_then(|folder| folder.sync_all());
}

/// [`check_sort`] for whatever is at `path`, if that is a file.
pub(crate) fn check_sort_at(path: &Path, magic: &[u8], sort: &str) -> io::Result<()> {
    match path.is_file() {
        true => check_sort(open(path)?, magic, sort),
        false => Ok(()),
    }
}

/// Refuses a file of some other sort than the one that is about to take its place, such as a key. One that a
/// crash has left empty or blank is of any sort.
fn check_sort(old: impl Read, magic: &[u8], sort: &str) -> io::Result<()> {
    let (mut bytes, mut start) = (io::BufReader::new(old), Vec::new());
    bytes
        .by_ref()
        .take(magic.len() as u64)
        .read_to_end(&mut start)?;
    let mut unblank = (start.chain(bytes).bytes()).filter(|byte| !matches!(byte, Ok(0)));
    match magic.starts_with(&start) || unblank.next().transpose()?.is_none() {
        true => Ok(()),
        false => Err(io::Error::new(
            ErrorKind::AlreadyExists,
            format!("it holds something other than a {sort}, and is left as it is"),
        )),
    }
}

#[test]
fn each_folder_is_synced_once_it_has_gained_a_name() {
    let root = tempfile::tempdir().unwrap();
    let synced_for = |name| {
        let (path, mut synced) = (root.path().join(name), Vec::new());
        let sync = |folder: &Path| {
            assert!(fs::read_dir(folder).unwrap().next().is_some());
            synced.push(folder.strip_prefix(root.path()).unwrap().to_owned());
        };
        create_and_sync(&path, b"secret", sync).unwrap();
        synced
    };
    assert_eq!(synced_for("a/b/key"), ["a", "", "a/b"].map(PathBuf::from));
    assert_eq!(synced_for("a/key"), [PathBuf::from("a")]);
}
