//! Replacing the contents of a file that cannot be renamed over, such as one that is mounted into a
//! container.
//!
//! A spare copy beside it would vanish with the container, so the spare is in the file itself. While
//! the work goes on, the file ends in a pointer to the copy that is whole. Each line below is on the
//! disk before the next begins:
//!
//! ```text
//! | old |     |     | to old |
//! | old |     | new | to old |
//! | old |     | new | to new |
//! | new     | | new | to new |
//! | new     |
//! ```

use std::fs::{File, TryLockError};
use std::io::{self, Read, Seek, SeekFrom, Take, Write};
use std::ops::Range;
use std::path::Path;
use std::thread;
use std::time::{Duration, Instant};

/// No text has these bytes.
const MARK: [u8; 16] = *b"\xff\0tickwright\0at\xff";
/// The mark, a start and an end. It lies at a multiple of its size, so in one sector of the disk.
const POINTER_BYTES: u64 = 32;
const LOCK_PATIENCE: Duration = Duration::from_secs(5);

/// The file's contents, even if their replacement was cut short.
pub(crate) fn open(path: &Path) -> io::Result<Take<File>> {
    let mut file = File::open(path)?;
    if !file.metadata()?.is_file() {
        return Ok(file.take(u64::MAX));
    }
    // A lock that lasts is some other program's. On Windows ours would make an editor's save fail.
    if cfg!(unix) {
        let _ = lock_patiently(|| file.try_lock_shared());
    }
    let whole = whole_copy(&mut file)?.unwrap_or(0..u64::MAX);
    file.seek(SeekFrom::Start(whole.start))?;
    Ok(file.take(whole.end - whole.start))
}

pub(super) fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let mut file = File::options().read(true).write(true).open(path)?;
    lock_patiently(|| file.try_lock())?;
    replace_on(&mut file, bytes)
}

/// Contents that end in a pointer would be read as something else.
pub(super) fn check_unambiguous(bytes: &[u8]) -> io::Result<()> {
    match whole_copy(&mut io::Cursor::new(bytes))? {
        Some(_) => Err(io::Error::other(
            "the data ends in the mark of an unfinished file",
        )),
        None => Ok(()),
    }
}

/// Where there are no locks, it goes on without.
fn lock_patiently(try_lock: impl Fn() -> Result<(), TryLockError>) -> io::Result<()> {
    let start = Instant::now();
    while let Err(TryLockError::WouldBlock) = try_lock() {
        if start.elapsed() > LOCK_PATIENCE {
            return Err(io::Error::other("another program keeps it locked"));
        }
        thread::sleep(Duration::from_millis(2));
    }
    Ok(())
}

/// A file, or in tests one that fails at a chosen byte. Each change is on the disk when it returns.
trait Disk: Read + Seek {
    fn put(&mut self, offset: u64, bytes: &[u8]) -> io::Result<()>;
    fn cut(&mut self, len_bytes: u64) -> io::Result<()>;
}

impl Disk for File {
    fn put(&mut self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        self.seek(SeekFrom::Start(offset))?;
        self.write_all(bytes).and_then(|()| self.sync_all())
    }

    fn cut(&mut self, len_bytes: u64) -> io::Result<()> {
        self.set_len(len_bytes).and_then(|()| self.sync_all())
    }
}

fn replace_on(disk: &mut impl Disk, bytes: &[u8]) -> io::Result<()> {
    keep_only_whole_copy(disk)?;
    let (old_len, new_len) = (disk.seek(SeekFrom::End(0))?, bytes.len() as u64);
    let spare_start = old_len.max(new_len);
    let spare = spare_start..spare_start + new_len;
    let pointer_start = spare.end.next_multiple_of(POINTER_BYTES);
    (disk.put(pointer_start, &pointer_to(0..old_len)))
        .and_then(|()| disk.put(spare.start, bytes))
        .inspect_err(|_| _ = disk.cut(old_len))?;
    disk.put(pointer_start, &pointer_to(spare))?;
    keep_only_whole_copy(disk)
}

/// Finishes or undoes a replacement.
fn keep_only_whole_copy(disk: &mut impl Disk) -> io::Result<()> {
    let Some(whole) = whole_copy(disk)? else {
        return Ok(());
    };
    let len_bytes = whole.end - whole.start;
    if whole.start > 0 {
        let mut bytes = Vec::new();
        disk.seek(SeekFrom::Start(whole.start))?;
        disk.by_ref().take(len_bytes).read_to_end(&mut bytes)?;
        disk.put(0, &bytes)?;
    }
    disk.cut(len_bytes)
}

fn pointer_to(copy: Range<u64>) -> Vec<u8> {
    [
        &MARK[..],
        &copy.start.to_le_bytes(),
        &copy.end.to_le_bytes(),
    ]
    .concat()
}

/// Where the file's pointer points, if it has one.
fn whole_copy(file: &mut (impl Read + Seek)) -> io::Result<Option<Range<u64>>> {
    // Some files of the system cannot tell their length.
    let len_bytes = file.seek(SeekFrom::End(0)).unwrap_or(0);
    if len_bytes == 0 || !len_bytes.is_multiple_of(POINTER_BYTES) {
        return Ok(None);
    }
    let pointer_start = file.seek(SeekFrom::Start(len_bytes - POINTER_BYTES))?;
    let (mut mark, mut ends) = ([0; MARK.len()], [[0; 8]; 2]);
    match (file.read_exact(&mut mark)).and_then(|()| file.read_exact(ends.as_flattened_mut())) {
        // An editor has just emptied it.
        Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => return Ok(None),
        read => read?,
    }
    let [start, end] = ends.map(u64::from_le_bytes);
    Ok((mark == MARK && start <= end && end <= pointer_start).then_some(start..end))
}

#[cfg(test)]
mod tests {
    use std::io::Cursor;

    use super::*;

    /// Its process is killed after so many changes, of which each byte is one.
    struct Doomed {
        bytes: Cursor<Vec<u8>>,
        changes_left: usize,
    }

    impl Doomed {
        fn spend(&mut self) -> io::Result<()> {
            let left = self.changes_left.checked_sub(1);
            self.changes_left = left.ok_or(io::ErrorKind::BrokenPipe)?;
            Ok(())
        }
    }

    impl Read for Doomed {
        fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
            self.bytes.read(buffer)
        }
    }

    impl Seek for Doomed {
        fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
            self.bytes.seek(to)
        }
    }

    impl Disk for Doomed {
        fn put(&mut self, offset: u64, bytes: &[u8]) -> io::Result<()> {
            self.bytes.set_position(offset);
            let is_one_sector = bytes.starts_with(&MARK);
            (bytes.chunks(if is_one_sector { bytes.len() } else { 1 }))
                .try_for_each(|piece| self.spend().and_then(|()| self.bytes.write_all(piece)))
        }

        fn cut(&mut self, len_bytes: u64) -> io::Result<()> {
            (self.spend()).map(|()| self.bytes.get_mut().truncate(len_bytes as usize))
        }
    }

    /// What the file holds after a kill at each moment, and last after none.
    fn outcomes(file: &[u8], new: &[u8]) -> Vec<Vec<u8>> {
        let mut files = Vec::new();
        loop {
            let mut disk = Doomed {
                bytes: Cursor::new(file.to_vec()),
                changes_left: files.len(),
            };
            let is_done = replace_on(&mut disk, new).is_ok();
            files.push(disk.bytes.into_inner());
            if is_done {
                return files;
            }
        }
    }

    fn contents(file: &[u8]) -> &[u8] {
        let whole = whole_copy(&mut Cursor::new(file)).unwrap();
        whole.map_or(file, |it| &file[it.start as usize..it.end as usize])
    }

    #[test]
    fn two_kills_at_any_bytes_leave_one_of_the_versions_whole() {
        let lengths = [0, 5, 32, 45];
        for (first, second) in lengths.into_iter().flat_map(|a| lengths.map(|b| (a, b))) {
            let (first, second, third) = (vec![1; first], vec![2; second], vec![3; 20]);
            for file in outcomes(&first, &second) {
                let before = contents(&file);
                assert!(before == first || before == second);
                let files = outcomes(&file, &third);
                let is_whole = |file: &Vec<u8>| [before, &third].contains(&contents(file));
                assert!(files.iter().all(is_whole));
                assert_eq!(files.last(), Some(&third));
            }
        }
    }

    #[test]
    fn an_interrupted_file_opens_as_its_whole_copy() {
        let file = tempfile::NamedTempFile::new().unwrap();
        for bytes in outcomes(b"the old", b"and the new") {
            std::fs::write(&file, &bytes).unwrap();
            let text = io::read_to_string(open(file.path()).unwrap()).unwrap();
            assert!(text == "the old" || text == "and the new", "{text}");
        }
    }

    #[test]
    fn data_that_imitates_an_interrupted_file_is_refused() {
        let imitation = [vec![7; 64], pointer_to(3..9)].concat();
        assert!(check_unambiguous(&imitation).is_err());
        assert!(check_unambiguous(&imitation[1..]).is_ok());
    }
}
