//! Files that change under a running kernel.

use std::fs;
use std::io::{Cursor, Write};
use std::path::Path;
use std::time::Duration;

use tickwright::events::{Alert, ReloadFailed, TableChanged, Trigger};
use tickwright::{CvarConfig, JournalConfig, Kernel, KernelBuilder, Replay};

use crate::handling::*;
use crate::journal::Shared;
use crate::support::*;

fn listening(builder: KernelBuilder<Words>) -> Kernel<Words> {
    let mut kernel = bare(builder);
    let speed = kernel.add_cvar(CvarConfig::new("speed", 1)).unwrap();
    kernel
        .on(move |cx, _: &TableChanged| cx.world.push(format!("changed at speed {}", speed.get())));
    kernel.on(|cx, failed: &ReloadFailed| cx.world.push(failed.problems.join("\n")));
    kernel
}

fn table(word: &str) -> String {
    format!(
        "tag,handler,lifecycle,args\nkept,count,singleton,kept\nedited,count,singleton,{word}\n"
    )
}

fn rename_into_place(path: &Path, text: &str) {
    fs::write(path.with_extension("new"), text).unwrap();
    fs::rename(path.with_extension("new"), path).unwrap();
}

/// Steps until something is said that has `part` in it.
fn await_word(kernel: &mut Kernel<Words>, words: &mut Words, part: &str) {
    let before = words.len();
    until(|| {
        std::thread::sleep(Duration::from_millis(2));
        assert_eq!(step(kernel, words).faults, []);
        words[before..].iter().any(|word| word.contains(part))
    });
}

fn both(kernel: &mut Kernel<Words>, words: &mut Words) -> String {
    ["kept", "edited"]
        .into_iter()
        .for_each(|tag| kernel.publish(Trigger::new(tag)).unwrap());
    step(kernel, words);
    words[words.len() - 2..].join(" ")
}

#[test]
fn the_old_table_serves_through_a_deleted_and_a_broken_file_until_a_good_one_and_all_that_replays()
{
    let (folder, file) = (tempfile::tempdir().unwrap(), Shared::default());
    let (path, mut kernel, words) = (
        folder.path().join("t.csv"),
        listening(Kernel::builder()),
        &mut Words::new(),
    );
    fs::write(&path, table("first")).unwrap();
    kernel.watch_table(&path).unwrap();
    kernel
        .record_into(words, file.clone(), JournalConfig::default())
        .unwrap();
    assert_eq!(both(&mut kernel, words), "kept1 first1");

    fs::remove_file(&path).unwrap();
    await_word(&mut kernel, words, "os error 2");
    assert_eq!(both(&mut kernel, words), "kept2 first2");
    fs::write(&path, table("second").replace("count", "cont")).unwrap();
    await_word(&mut kernel, words, "line 3, column 2");
    assert_eq!(both(&mut kernel, words), "kept3 first3");
    for (word, expected) in [("third", "kept4 third1"), ("fourth", "kept5 fourth1")] {
        rename_into_place(&path, &table(word));
        await_word(&mut kernel, words, "changed");
        assert_eq!(both(&mut kernel, words), expected);
    }
    kernel.stop_recording(words).unwrap();

    drop(folder);
    let (mut replay, mut again) = (
        Replay::from_reader(Cursor::new(file.bytes())).unwrap(),
        Words::new(),
    );
    replay
        .run(&mut listening(replay.builder()), &mut again)
        .unwrap();
    assert_eq!(again, *words);
}

#[test]
fn a_config_and_the_tables_that_it_lists_are_watched_and_that_replays() {
    let (folder, file) = (tempfile::tempdir().unwrap(), Shared::default());
    let ([config, listed], mut kernel, words) = (
        ["c.toml", "later/t.csv"].map(|name| folder.path().join(name)),
        listening(Kernel::builder()),
        &mut Words::new(),
    );
    fs::write(&config, "speed = 2").unwrap();
    kernel.watch_config(&config).unwrap();
    kernel
        .record_into(words, file.clone(), JournalConfig::default())
        .unwrap();

    rename_into_place(&config, "speed = 3\nhandlers.tables = ['later/t.csv']");
    await_word(&mut kernel, words, "t.csv: ");
    fs::create_dir(folder.path().join("later")).unwrap();
    for (word, expected) in [("first", "kept1 first1"), ("second", "kept2 second1")] {
        rename_into_place(&listed, &table(word));
        await_word(&mut kernel, words, "changed at speed 3");
        assert_eq!(both(&mut kernel, words), expected);
    }
    kernel.stop_recording(words).unwrap();
    let (mut replay, mut again) = (
        Replay::from_reader(Cursor::new(file.bytes())).unwrap(),
        Words::new(),
    );
    replay
        .run(&mut listening(replay.builder()), &mut again)
        .unwrap();
    assert_eq!(again, *words);
}

#[test]
fn a_removed_table_stays_away_and_a_handler_that_is_added_later_can_be_named() {
    let (folder, mut kernel, words) = (
        tempfile::tempdir().unwrap(),
        listening(Kernel::builder()),
        &mut Words::new(),
    );
    let [gone, kept] = ["gone.csv", "kept.csv"].map(|name| folder.path().join(name));
    for path in [&gone, &kept] {
        fs::write(path, "tag,handler").unwrap();
        kernel.watch_table(path).unwrap();
    }
    kernel.remove_table(&gone.to_string_lossy());
    kernel
        .add_handler_fn("late", |_, _| tickwright::Outcome::SUCCESS)
        .unwrap();
    step(&mut kernel, words);
    rename_into_place(&gone, "tag,handler\ngone,late");
    rename_into_place(&kept, "tag,handler\nkept,late");
    await_word(&mut kernel, words, "changed");
    assert_eq!(kernel.handlers().tags(), ["kept"]);
}

#[test]
fn an_edit_outlasts_a_rollback_and_an_old_reading_never_replaces_a_newer_load() {
    let folder = tempfile::tempdir().unwrap();
    let (path, mut kernel, words) = (
        folder.path().join("t.csv"),
        listening(Kernel::builder()),
        &mut Words::new(),
    );
    fs::write(&path, table("old")).unwrap();
    kernel.watch_table(&path).unwrap();
    step(&mut kernel, words);
    let snapshot = kernel.snapshot(words).unwrap();
    rename_into_place(&path, &table("new"));
    await_word(&mut kernel, words, "changed");
    kernel.restore(words, &snapshot).unwrap();
    step(&mut kernel, words);
    assert_eq!(both(&mut kernel, words), "kept1 new1");

    kernel.restore(words, &snapshot).unwrap();
    rename_into_place(&path, &table("newest"));
    kernel.watch_table(&path).unwrap();
    step(&mut kernel, words);
    assert_eq!(both(&mut kernel, words), "kept1 newest1");
}

#[test]
fn an_edit_to_one_of_a_configs_tables_leaves_the_hosts_changes() {
    let (folder, mut kernel, words) = (
        tempfile::tempdir().unwrap(),
        listening(Kernel::builder()),
        &mut Words::new(),
    );
    let [config, first, second] = ["c.toml", "1.csv", "2.csv"].map(|name| folder.path().join(name));
    fs::write(&config, "[handlers]\ntables = ['1.csv', '2.csv']").unwrap();
    fs::write(&first, table("old")).unwrap();
    fs::write(&second, table("pack")).unwrap();
    kernel.watch_config(&config).unwrap();
    let pack = kernel.handlers().tables()[1].to_owned();
    kernel.remove_table(&pack);
    set(&mut kernel, |settings| settings.max_depth = 20);
    step(&mut kernel, words);
    rename_into_place(&first, &table("new"));
    await_word(&mut kernel, words, "changed");
    assert_eq!(both(&mut kernel, words), "kept1 new1");
    assert_eq!(kernel.handlers().settings().max_depth, 20);
}

/// A kernel whose watcher has been seen to work, with the first rows of a table and the last.
fn watching_two_rows(path: &Path, words: &mut Words) -> (Kernel<Words>, [String; 2]) {
    let mut kernel = listening(Kernel::builder());
    fs::write(path, table("first")).unwrap();
    kernel.watch_table(path).unwrap();
    step(&mut kernel, words);
    fs::write(path, table("old")).unwrap();
    await_word(&mut kernel, words, "changed");
    let new = table("new");
    let halves = new.split_at(new.find("edited").unwrap());
    (kernel, [halves.0, halves.1].map(str::to_owned))
}

#[test]
fn a_table_whose_writer_pauses_is_adopted_only_when_it_is_whole() {
    let (folder, words) = (tempfile::tempdir().unwrap(), &mut Words::new());
    let path = folder.path().join("t.csv");
    let (mut kernel, [start, end]) = watching_two_rows(&path, words);
    for is_closed_meanwhile in [false, true] {
        let mut file = Some(fs::File::create(&path).unwrap());
        file.as_ref().unwrap().write_all(start.as_bytes()).unwrap();
        file.take_if(|_| is_closed_meanwhile);
        std::thread::sleep(Duration::from_millis(500));
        step(&mut kernel, words);
        assert_eq!(kernel.handlers().tags(), ["edited", "kept"]);

        let mut file =
            file.unwrap_or_else(|| fs::File::options().append(true).open(&path).unwrap());
        writeln!(file, "{end}# {is_closed_meanwhile}").unwrap();
        drop(file);
        await_word(&mut kernel, words, "changed");
        assert!(both(&mut kernel, words).contains("new"));
    }
    fs::write(&path, start).unwrap();
    await_word(&mut kernel, words, "changed");
    assert_eq!(kernel.handlers().tags(), ["kept"]);
}

#[test]
#[cfg(target_os = "linux")]
fn a_writer_that_stalls_is_named_and_waited_for_also_behind_a_link() {
    let (folders, words) = (
        [(); 2].map(|()| tempfile::tempdir().unwrap()),
        &mut Words::new(),
    );
    let [link, real] = folders.each_ref().map(|folder| folder.path().join("t.csv"));
    std::os::unix::fs::symlink(&real, &link).unwrap();
    let (mut kernel, [start, end]) = watching_two_rows(&link, words);
    let mut file = fs::File::create(&real).unwrap();
    file.write_all(start.as_bytes()).unwrap();
    await_word(&mut kernel, words, "t.csv: it seems half written");
    assert_eq!(both(&mut kernel, words), "kept1 old1");

    // An editor may keep a whole file open.
    file.write_all(end.as_bytes()).unwrap();
    await_word(&mut kernel, words, "changed");
    assert_eq!(both(&mut kernel, words), "kept2 new1");
}

#[test]
fn settings_whose_encoding_is_a_guess_raise_an_alert_where_no_call_returns_warnings() {
    const MAC_ROMAN: &[u8] = b"motd = 'The caf\x8e theme'\n";
    let folder = tempfile::tempdir().unwrap();
    let (path, words) = (folder.path().join("config.toml"), &mut Words::new());
    let mut kernel = listening(Kernel::builder());
    (kernel.add_cvar(CvarConfig::new("motd", String::new()))).unwrap();
    kernel.on(|cx, alert: &Alert| cx.world.push(alert.message.clone()));

    fs::write(&path, MAC_ROMAN).unwrap();
    kernel.load_cvars(&path).unwrap();
    let alert = said(&mut kernel);
    assert!(
        alert.contains("config.toml") && alert.contains("save it as UTF-8"),
        "{alert}"
    );

    fs::write(&path, "motd = 'plain'\n").unwrap();
    kernel.watch_config(&path).unwrap();
    assert_eq!(said(&mut kernel), "");
    fs::write(&path, MAC_ROMAN).unwrap();
    await_word(&mut kernel, words, "save it as UTF-8");
}
