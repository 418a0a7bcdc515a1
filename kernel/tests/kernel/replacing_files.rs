//! What a save does to the file that it replaces, and to that file's folder.
#![cfg(unix)]

use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs, thread};

use tickwright::{Kernel, Save};

/// Tells a test that it is the child of itself, and where to work.
const FOLDER_VARIABLE: &str = "TICKWRIGHT_TEST_FOLDER";

fn save_of(len_bytes: usize) -> Save {
    let mut kernel = Kernel::<String>::builder().build().unwrap();
    kernel.add_section("text", |it| it, |it| it).unwrap();
    kernel.save(&"x".repeat(len_bytes)).unwrap()
}

fn names_in(folder: &Path) -> Vec<String> {
    let entries = fs::read_dir(folder).unwrap();
    let mut names =
        Vec::from_iter(entries.map(|it| it.unwrap().file_name().into_string().unwrap()));
    names.sort();
    names
}

fn holds(path: &Path, save: &Save) -> bool {
    Save::read(path).unwrap().to_bytes() == save.to_bytes()
}

/// Runs the current test in a child, as `"$@"` of a shell script.
fn as_child(mut shell: Command, script: &str, folder: &Path) -> Command {
    shell.args(["-ec", script, "sh"]);
    shell.arg(env::current_exe().unwrap());
    shell.args(["--exact", "--nocapture", thread::current().name().unwrap()]);
    shell.env(FOLDER_VARIABLE, folder).current_dir(folder);
    shell.stdout(Stdio::null());
    shell
}

fn folder_of_child() -> Option<PathBuf> {
    env::var_os(FOLDER_VARIABLE).map(PathBuf::from)
}

#[test]
fn what_killed_saves_leave_is_cleared_by_the_next_and_nothing_else_is() {
    if let Some(folder) = folder_of_child() {
        return save_of(1 << 20).write(folder.join("match.save")).unwrap();
    }
    let (folder, old) = (tempfile::tempdir().unwrap(), save_of(10));
    let folder = folder.path();
    old.write(folder.join("match.save")).unwrap();
    for own in ["match.save.tmp", "tickwright-notes.tmp"] {
        fs::write(folder.join(own), "mine").unwrap();
    }
    for _ in 0..3 {
        // The limit on a file's size kills it in mid-write.
        let script = "ulimit -c 0; ulimit -f 64; exec \"$@\"";
        let status = as_child(Command::new("sh"), script, folder).status();
        assert_eq!(status.unwrap().code(), None);
        assert!(holds(&folder.join("match.save"), &old));
        assert_eq!(names_in(folder).len(), 4);
    }
    old.write(folder.join("other.save")).unwrap();
    assert_eq!(
        names_in(folder),
        [
            "match.save",
            "match.save.tmp",
            "other.save",
            "tickwright-notes.tmp"
        ]
    );
}

/// Each thread writes its own save again and again, and must always read somebody's.
fn race_to_write(path: &Path) {
    let saves = [10, 3_000, 70_000, 200_000].map(save_of);
    let versions = &saves.each_ref().map(Save::to_bytes);
    thread::scope(|scope| {
        for save in &saves {
            scope.spawn(move || {
                for _ in 0..15 {
                    save.write(path).unwrap();
                    assert!(versions.contains(&Save::read(path).unwrap().to_bytes()));
                }
            });
        }
    });
}

#[test]
fn writers_in_one_folder_do_not_clear_each_others_files() {
    let folder = tempfile::tempdir().unwrap();
    race_to_write(&folder.path().join("match.save"));
    assert_eq!(names_in(folder.path()), ["match.save"]);
}

#[test]
#[cfg(target_os = "linux")]
fn a_file_that_is_mounted_by_itself_is_saved_to_and_outlasts_a_full_disk() {
    if let Some(folder) = folder_of_child() {
        for name in ["open", "closed"] {
            let (path, last) = (folder.join(name).join("match.save"), save_of(500));
            race_to_write(&path);
            last.write(&path).unwrap();
            let error = save_of(2 << 20).write(&path).unwrap_err().to_string();
            assert!(error.contains("No space"), "{error}");
            assert!(fs::read(folder.join("host/match.save")).unwrap() == last.to_bytes());
            assert_eq!(names_in(&folder.join(name)), ["match.save"]);
        }
        return;
    }
    let folder = tempfile::tempdir().unwrap();
    let with_own_mounts = |script: &str| {
        let mut shell = Command::new("unshare");
        shell.args(["--map-root-user", "--mount", "sh"]);
        let status = as_child(shell, script, folder.path()).status();
        status.is_ok_and(|status| status.success())
    };
    if !with_own_mounts("mkdir host open closed; mount -t tmpfs none host") {
        return eprintln!("skipped: this system gives a user no mounts of their own");
    }
    assert!(with_own_mounts(
        "mount -t tmpfs -o size=1m none host
        mount -t tmpfs none closed
        touch host/match.save open/match.save closed/match.save
        mount -o remount,bind,ro closed
        mount --bind host/match.save open/match.save
        mount --bind host/match.save closed/match.save
        exec \"$@\""
    ));
}

#[test]
fn a_link_stays_a_link_though_its_file_is_new_and_a_file_keeps_its_mode() {
    let (folder, save) = (tempfile::tempdir().unwrap(), save_of(10));
    let longest_name = "n".repeat(255);
    let [link, file] = ["link", &longest_name].map(|name| folder.path().join(name));
    symlink(&longest_name, &link).unwrap();
    save.write(&link).unwrap();
    fs::set_permissions(&file, fs::Permissions::from_mode(0o640)).unwrap();
    save.write(&link).unwrap();
    assert!(link.is_symlink() && holds(&file, &save));
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o640);
}
