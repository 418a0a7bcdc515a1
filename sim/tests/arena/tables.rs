//! `arena check` and `--table`.

use std::fs;

use serde_json::{Value, json};

use crate::support::*;

fn rows(path: &str) -> Value {
    let output = arena(&format!("check {path} --json"));
    assert!(output.status.success(), "{output:?}");
    let warnings = String::from_utf8_lossy(&output.stderr);
    match path.ends_with("1252.csv") {
        true => assert!(warnings.contains("as windows-1252, so line 4 has \"café\"")),
        false => assert_eq!(warnings, ""),
    }
    serde_json::from_slice(&output.stdout).unwrap()
}

#[test]
fn every_way_to_save_a_table_gives_the_same_rows_and_those_are_a_table() {
    let clean = rows("tests/tables/clean.csv");
    let columns = |row: usize| {
        [
            "tag",
            "handler",
            "lifecycle",
            "category",
            "enabled",
            "description",
        ]
        .map(|key| &clean[row][key])
    };
    assert_eq!(
        json!(columns(2)),
        json!([
            "audio.victory",
            "audio_cue",
            "ephemeral",
            "audio",
            true,
            "Fanfare, then the café theme"
        ])
    );
    assert_eq!(
        json!(columns(4)),
        json!([
            "config.flush",
            "flush_config",
            "cached",
            "system",
            false,
            "Off until needed"
        ])
    );
    for name in [
        "clean.toml",
        "excel-semicolons.csv",
        "excel-windows-1252.csv",
        "titled.csv",
        "unicode-text.txt",
    ] {
        assert_eq!(rows(&format!("tests/tables/{name}")), clean, "{name}");
    }
    let (_folder, [again]) = paths(["again.json"]);
    fs::write(&again, clean.to_string()).unwrap();
    assert_eq!(
        (rows(&again), rows("tables/arena.csv")[0]["tag"].clone()),
        (clean, json!("bot.died"))
    );
}

#[test]
fn a_bad_table_is_refused_by_check_and_by_run_with_the_file_and_the_cause() {
    for (name, parts) in [
        (
            "bad-lifecycle.csv",
            &[
                "line 3, column 3",
                "forever",
                "singleton, cached or ephemeral",
            ][..],
        ),
        (
            "bad-handler.csv",
            &["line 3, column 2", "audio_que", "\"audio_cue\"?"],
        ),
        ("bad-duplicate.csv", &["state.not_loading", "lines 2 and 4"]),
        ("absent.csv", &["os error"]),
    ] {
        for command in ["check", "run --table"] {
            let output = arena(&format!("{command} tests/tables/{name}"));
            let message = String::from_utf8(output.stderr).unwrap();
            assert!(output.status.code() == Some(1) && output.stdout.is_empty());
            assert!(
                parts
                    .iter()
                    .chain([&name])
                    .all(|part| message.contains(part)),
                "{message}"
            );
        }
    }
}

#[test]
fn tables_change_the_drops_the_rewards_and_what_a_win_sets_off() {
    let (_folder, [table, config, save, handlers]) =
        paths(["pack.csv", "config.toml", "auto.save", "handlers.md"]);
    let play = |flags: &str| {
        report(&format!(
            "--fast --ticks 400 --bots 300 --free-for-all {flags}"
        ))
    };
    let plain = play("");
    assert!(
        number(&plain, "/drops/health") > number(&plain, "/drops/heavy_gun") && plain["wins"] == 0
    );

    fs::write(&table, "tag,handler,args\nbot.died,pick_one,loot.heavy_gun = 3 nothing=1\nreward.score,add_score,20\nreward.bonus,give,shield").unwrap();
    fs::write(
        &config,
        "[handlers]\ntables = ['pack.csv']\nreport_at_shutdown = true",
    )
    .unwrap();
    let changed = play(&format!(
        "--config {config} --table tests/tables/clean.csv --save {save}"
    ));
    assert!(
        changed["drops"]["health"] == 0
            && number(&changed, "/drops/heavy_gun") > 0
            && number(&changed, "/wins") > 0
    );
    assert!(
        fs::read_to_string(handlers)
            .unwrap()
            .contains(&format!("| match.autosave | {} |", changed["wins"]))
    );
}
