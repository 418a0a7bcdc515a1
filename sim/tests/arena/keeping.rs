//! A run destroys no file of the user's.

use std::fs;

use crate::support::*;

const BRIEF: &str = "--fast --ticks 2 --clients 0";

#[test]
fn no_output_replaces_an_input_or_a_file_of_another_kind() {
    let (folder, [table, listed, map, config, identity, save, journal, notes]) = paths([
        "a.csv",
        "listed.toml",
        "a.png",
        "a.toml",
        "a.pem",
        "a.save",
        "a.journal",
        "notes.txt",
    ]);
    let own = env!("CARGO_MANIFEST_DIR");
    fs::copy(format!("{own}/tables/arena.csv"), &table).unwrap();
    fs::copy(format!("{own}/tests/tables/clean.toml"), &listed).unwrap();
    fs::copy(format!("{own}/maps/foundry.png"), &map).unwrap();
    fs::write(&config, "handlers.tables = ['listed.toml']").unwrap();
    fs::write(&notes, "Buy milk.").unwrap();
    let serve = format!(
        "serve --ticks 1 --table {table} --map {map} --config {config} --identity {identity}"
    );
    assert!(
        arena(&format!("{serve} --save {save} --record {journal}"))
            .status
            .success()
    );

    let before = files_in(&folder);
    for (flag, own_kind) in [
        ("--save", &save),
        ("--record", &journal),
        ("--save-config", &config),
        ("--trace", &String::new()),
    ] {
        for path in [
            &table, &listed, &map, &config, &identity, &save, &journal, &notes,
        ] {
            if path != own_kind {
                let said = refusal(&format!("{serve} {flag} {path}"));
                assert!(said.contains(path), "{flag}: {said}");
                assert!(files_in(&folder) == before, "{flag} {path}");
            }
        }
    }
}

#[test]
fn the_handlers_report_replaces_no_other_file() {
    let (_folder, [config, save, notes]) = paths(["a.toml", "a.save", "notes.md"]);
    fs::write(&notes, "Buy milk.").unwrap();
    for name in ["a.save", "a.toml", "notes.md"] {
        fs::write(&config, format!("handlers.report_at_shutdown = '{name}'")).unwrap();
        let said = refusal(&format!("run {BRIEF} --config {config} --save {save}"));
        assert!(said.contains(name), "{said}");
    }
    assert_eq!(fs::read_to_string(notes).unwrap(), "Buy milk.");
}

#[test]
fn a_new_match_keeps_the_earlier_files_and_one_that_goes_on_replaces_its_save() {
    let (folder, [save, journal, trace]) = paths(["m.save", "m.journal", "m.json"]);
    let run = |flags: &str| {
        report(&format!("{BRIEF} --save {save} {flags}"));
        files_in(&folder)
    };
    let others = format!("--record {journal} --trace {trace}");
    let (first, second) = (run(&others), run(&format!("--seed 2 {others}")));
    for kind in ["save", "journal", "json"] {
        let [name, kept] = ["m", "m.1"].map(|stem| format!("{stem}.{kind}"));
        assert!(
            second[&kept] == first[&name] && second[&name] != first[&name],
            "{kind}"
        );
    }
    let third = run(&format!("--load {save}"));
    assert!(third.keys().eq(second.keys()) && third["m.save"] != second["m.save"]);
}

#[test]
fn save_config_keeps_a_file_whose_values_it_would_reset() {
    let (folder, [rules]) = paths(["rules.toml"]);
    fs::write(&rules, "match.kills_to_win = 3\n").unwrap();
    for _ in 0..2 {
        report(&format!("{BRIEF} --save-config {rules}"));
        let files = files_in(&folder);
        assert!(files.keys().eq(["rules.1.toml", "rules.toml"]));
        assert_eq!(files["rules.1.toml"], b"match.kills_to_win = 3\n");
    }
}

#[test]
fn a_start_that_fails_changes_no_file() {
    let (folder, [save, journal, rules, third]) =
        paths(["m.save", "m.journal", "m.toml", "m.3.save"]);
    let flags = format!("{BRIEF} --save {save} --record {journal}");
    report(&format!("{flags} --matches 2"));
    report(&format!("{BRIEF} --record {journal} --save {save}"));
    fs::write(&rules, "bot.health = 7").unwrap();
    fs::create_dir(third).unwrap();
    let before = files_in(&folder);
    for cause in [
        "--matches 3",
        "--inspect 127.0.0.1",
        &format!("--trace {rules}/trace.json"),
        &format!("--load {save} --rate 30"),
    ] {
        refusal(&format!("run {flags} --save-config {rules} {cause}"));
        assert!(files_in(&folder) == before, "{cause}");
    }
}

#[test]
fn a_second_process_is_refused_the_files_of_a_running_match() {
    let (_folder, [save, journal]) = paths(["m.save", "m.journal"]);
    let mut server = Server::start(&format!("--save {save} --record {journal}"));
    server.await_message("invite ");
    for (flag, path) in [("--save", &save), ("--record", &journal)] {
        let said = refusal(&format!("run {BRIEF} {flag} {path}"));
        assert!(said.contains(path) && said.contains("another"), "{said}");
    }
    assert_eq!(quit(server)["hash"], replayed(&journal)["hash"]);
}

#[test]
fn each_slot_of_auto_save_has_its_own_file_and_keeps_an_earlier_runs() {
    let (folder, [table, save, journal]) = paths(["slots.csv", "m.save", "m.journal"]);
    let numbers = Vec::from_iter((0..12).map(|number| format!("slot.{number}")));
    let rows =
        String::from_iter((0..12).map(|number| format!("slot.{number},auto_save,{number}\n")));
    let rows = format!(
        "tag,handler,args\n{rows}all,sequence,{}\nodd,auto_save,../a b",
        numbers.join(" ")
    );
    fs::write(&table, rows).unwrap();
    for kills in [5, 6] {
        let mut server =
            Server::start(&format!("--table {table} --save {save} --record {journal}"));
        server.ask(&format!("match.kills_to_win {kills}"), "kills_to_win = ");
        server.ask("event.execute odd", "success");
        server.ask("event.execute all", "success");
        assert_eq!(quit(server)["hash"], replayed(&journal)["hash"]);
    }
    let in_slot = |name| kills_to_win_in(&save.replace("m.save", &format!("m.slot-{name}.save")));
    assert_eq!(
        ["0", "0.1", "9", "9.1", "%2E%2E%2Fa%20b"].map(in_slot),
        [6, 5, 6, 5, 6]
    );
    let files = files_in(&folder);
    assert_eq!(
        files.keys().filter(|name| name.contains("slot-")).count(),
        26
    );
}

#[test]
fn a_match_whose_save_is_missing_or_damaged_starts_anew_and_the_others_go_on() {
    let (folder, [save, second, third]) = paths(["m.save", "m.2.save", "m.3.save"]);
    let flags = format!("run --json {BRIEF} --matches 3 --load {save} --save {save}");
    assert!(refusal(&flags).contains("m.1.save"));
    report(&format!("{BRIEF} --matches 3 --bots 4 --save {save}"));
    fs::remove_file(second).unwrap();
    let damaged = fs::read(&third).unwrap()[..1000].to_vec();
    fs::write(third, &damaged).unwrap();

    let output = arena(&flags);
    let said = String::from_utf8(output.stderr).unwrap();
    assert!(
        said.contains("match 2: it starts anew") && said.contains("cut short"),
        "{said}"
    );
    let all = serde_json::from_slice(&output.stdout).unwrap();
    let bots = [0, 1, 2].map(|index| number(&all, &format!("/matches/{index}/bots/mean_alive")));
    assert!(output.status.success() && bots == [4, 0, 0]);
    assert!(files_in(&folder)["m.3.1.save"] == damaged);
}
