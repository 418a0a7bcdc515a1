//! `arena serve`, with its console.

use std::fs;
use std::io::Write;

use serde_json::Value;

use crate::support::*;

#[test]
fn editing_the_table_of_a_running_server_changes_the_drops_and_the_recording_replays() {
    let (_folder, [table, journal]) = paths(["arena.csv", "run.journal"]);
    let shipped = include_str!("../../tables/arena.csv");
    let dropping = |loot: &str| {
        shipped.replace(
            "loot.health=55 loot.shield=25 loot.fast_gun=10 loot.heavy_gun=10",
            loot,
        )
    };
    let kill = r#"event.execute bot.died combat.death {"position": [20, 20]}"#;
    fs::write(&table, dropping("loot.shield")).unwrap();
    let mut server = Server::start(&format!(
        "--bots 0 --clients 1 --table {table} --record {journal}"
    ));
    server.await_message("invite arena://127.0.0.1:");
    server.ask(kill, "success");

    fs::write(&table, dropping("loot.shield=lots")).unwrap();
    server.await_message("line 2, column 7");
    server.ask(kill, "success");
    fs::write(&table, dropping("loot.fast_gun")).unwrap();
    server.await_message("12 rows from");
    server.ask(kill, "success");
    server.ask("event.execute reward.score", "skipped");
    server.ask("match.kills_to_win 0", "error: ");
    server.ask("help", "quit: ends the run");
    writeln!(server.0.stdin.as_ref().unwrap(), "quit").unwrap();

    let report: Value =
        serde_json::from_slice(&server.0.wait_with_output().unwrap().stdout).unwrap();
    let counts = [
        "/drops/shield",
        "/drops/fast_gun",
        "/drops/health",
        "/reloads/refused",
    ]
    .map(|pointer| number(&report, pointer));
    assert!(
        counts == [2, 1, 0, 1] && number(&report, "/ticks") < 7200,
        "{report}"
    );
    assert_eq!(replayed(&journal)["hash"], report["hash"]);
}

#[test]
fn a_server_with_no_input_runs_on_and_logs_what_the_config_asks_for() {
    let (_folder, [config]) = paths(["config.toml"]);
    fs::write(
        &config,
        "handlers.log_executions = true\nhandlers.log_cache_misses = true",
    )
    .unwrap();
    let output = arena(&format!(
        "serve --json --ticks 300 --rate 120 --bots 300 --free-for-all --config {config}"
    ));
    let (report, log) = (
        serde_json::from_slice::<Value>(&output.stdout).unwrap(),
        String::from_utf8(output.stderr).unwrap(),
    );
    assert!(
        report["ticks"] == 300
            && log.contains("cache miss")
            && log.contains("handler=\"pick_one\""),
        "{log}"
    );
}
