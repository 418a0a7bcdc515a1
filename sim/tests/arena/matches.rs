//! `--matches`.

use serde_json::Value;

use crate::support::*;

fn each(report: &Value, pointer: &str) -> Vec<Value> {
    let matches = report["matches"].as_array().unwrap().iter();
    matches
        .map(|one| one.pointer(pointer).cloned().unwrap_or_default())
        .collect()
}

#[test]
fn each_match_is_the_one_that_its_seed_gives_alone_and_has_files_of_its_own() {
    let (folder, [journal]) = paths(["match.journal"]);
    let flags = "--fast --bots 5 --clients 1 --ticks 40";
    let all = report(&format!("{flags} --matches 3 --seed 7 --record {journal}"));
    let alone = report(&format!("{flags} --seed 8"));
    let hashes = each(&all, "/hash");
    assert!(hashes[1] == alone["hash"] && hashes[0] != hashes[1] && hashes[2] != hashes[1]);
    assert_eq!(
        replayed(folder.path().join("match.3.journal").to_str().unwrap())["hash"],
        hashes[2]
    );
    assert_eq!(
        ["/ticks", "/clients/connected", "/failed"].map(|key| number(&all, key)),
        [40, 3, 0]
    );
}

#[test]
fn matches_that_panic_and_overrun_leave_the_others_to_finish() {
    let output = arena(
        "run --json --matches 4 --bots 2 --clients 1 --ticks 30 --plant-panic 2 --plant-overrun 3",
    );
    let all: Value =
        serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{output:?}"));
    assert_eq!(output.status.code(), Some(1));
    assert!(
        String::from_utf8_lossy(&output.stderr).contains("match 2: it panicked: --plant-panic")
    );
    assert_eq!(
        each(&all, "/ticks"),
        [30.into(), Value::Null, 30.into(), 30.into()]
    );
    assert_eq!(
        ["/clients/connected", "/clients/mismatched", "/failed"].map(|key| number(&all, key)),
        [3, 0, 1]
    );
    assert!(
        number(&all, "/matches/2/late_ticks") > 20 && number(&all, "/clients/fewest_ghosts") > 0
    );
}

#[test]
fn one_port_takes_joins_for_all_matches() {
    let mut server = Server::start("--log json --bots 0 --matches 2 --places 1");
    let invite = last_word(&message(&mut server, "invite arena://"));
    let join = |end: &str| {
        let command = format!("join {invite}{end} --headless --ticks 7200");
        std::thread::spawn(move || String::from_utf8(arena(&command).stderr).unwrap())
    };
    let first = join("/1");
    assert_eq!(message(&mut server, "\"joined\"")["match"], 1);
    for (end, reason) in [
        ("/1", "the server is full"),
        ("/3", "there is no such match"),
    ] {
        let told = join(end).join().unwrap();
        assert!(told.contains(reason), "{told}");
    }
    let second = join("");
    assert_eq!(message(&mut server, "\"joined\"")["match"], 2);

    server.ask("@3 quit", "from 1 to 2");
    server.ask("@1 quit", "\"left\"");
    assert!(first.join().unwrap().contains("shutting down") && !second.is_finished());
    let ticks = each(&quit(server), "/ticks");
    assert!(
        ticks[0].as_u64() < ticks[1].as_u64() && second.join().unwrap().contains("shutting down")
    );
}
