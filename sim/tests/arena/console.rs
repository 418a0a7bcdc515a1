//! Nothing that is typed at a server's console brings it down, or is answered with a false success.

use std::fs;

use tickwright::Rng;

use crate::support::*;

#[test]
fn the_events_that_the_game_trusts_cannot_be_forged() {
    let mut server = Server::start("--bots 5 --clients 1");
    server.await_message("joined");
    for event in [
        r#"scope.ended {"path": "arena/map"}"#,
        r#"state.restored {"is_from_a_save": true, "lost_cvars": []}"#,
        r#"host.shut_down"#,
        r#"net.established {"client": 18446744073709551615}"#,
        r#"network.joined 18446744073709551615"#,
        r#"network.left 0"#,
        r#"fleet.result {"server": "east", "winner": "me", "kills": 1}"#,
    ] {
        server.ask(&format!("event.publish {event}"), "is internal");
    }
    assert_eq!(number(&quit(server), "/clients/connected"), 1);
}

#[test]
fn any_rules_at_the_ends_of_their_ranges_and_any_rows_leave_the_server_running() {
    let (_folder, [rules, journal]) = paths(["rules.toml", "m.journal"]);
    let mut server = Server::start(&format!(
        "--rate 240 --bots 30 --props 30 --clients 1 --free-for-all --save-config {rules} --record {journal}"
    ));
    server.await_message("invite ");
    let (mut lines, mut table, mut ends) = (Vec::new(), "", ("", ""));
    let rules = fs::read_to_string(rules).unwrap();
    for line in rules.lines() {
        if let Some(name) = line.strip_prefix('[') {
            table = name.trim_end_matches(']');
        } else if let Some((_, range)) = line
            .rsplit_once(", from ")
            .filter(|_| line.contains("Default"))
        {
            ends = range.trim_end_matches('.').split_once(" to ").unwrap();
        } else if let Some((key, _)) = line.split_once(" = ") {
            lines.extend([ends.0, ends.1].map(|value| format!("{table}.{key} {value}")));
        }
    }
    assert!(lines.len() > 90);
    let scored = r#"match.scored {"scorer": 0, "kills": 4294967295}"#;
    for row in include_str!("../../tables/arena.csv").lines().skip(1) {
        let payloads = [
            "",
            scored,
            r#"combat.death {"position": [0, 0]}"#,
            r#"combat.death {"position": [-1e38, 1e38]}"#,
        ];
        let tag = row.split(',').next().unwrap();
        lines.extend(payloads.map(|payload| format!("event.execute {tag} {payload}")));
    }
    lines.extend(
        [
            &format!("event.publish {scored}"),
            "pause",
            "step",
            "resume",
            "event.cache.clear",
        ]
        .map(str::to_owned),
    );

    let mut rng = Rng::new(1);
    for round in 0..300 {
        let typed = [(); 5]
            .map(|()| &*lines[rng.below(lines.len() as u32) as usize])
            .join("\n");
        server.ask(&format!("{typed}\nhelp quit"), "quit: ends the run");
        if round % 10 == 0 {
            server.ask("resume", "resumed");
        }
    }
    assert_eq!(quit(server)["hash"], replayed(&journal)["hash"]);
}

#[test]
fn auto_save_and_flush_config_fail_without_their_files_and_do_so_in_the_replay_too() {
    let (_folder, [table, journal]) = paths(["a.csv", "m.journal"]);
    let rows =
        "save,auto_save,\nflush,flush_config,\nthen_drop,sequence,stop_on_failure save loot.health";
    fs::write(&table, format!("tag,handler,args\n{rows}")).unwrap();
    let mut server = Server::start(&format!("--bots 0 --table {table} --record {journal}"));
    server.ask("event.execute flush", "failed: this run writes no settings");
    server.ask(
        r#"event.execute then_drop combat.death {"position": [20, 20]}"#,
        "save failed: this run keeps no saves",
    );
    assert_eq!(quit(server)["hash"], replayed(&journal)["hash"]);
}
