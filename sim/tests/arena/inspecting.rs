//! `--inspect` and `--trace`. The page itself is tested in a browser.

use std::collections::BTreeSet;
use std::fs;
use std::io::Write;

use serde_json::Value;

use crate::support::*;

#[test]
fn a_match_is_the_same_when_inspected_and_traced_and_the_trace_has_its_threads() {
    let (_folder, [trace]) = paths(["trace.json"]);
    let flags = "--fast --ticks 30 --bots 20 --props 3000 --clients 1 --threads 1";
    let watched = report(&format!(
        "{flags} --inspect 0 --inspect-control --trace {trace}"
    ));
    assert_eq!(watched["hash"], report(flags)["hash"]);
    let events: Vec<Value> = serde_json::from_slice(&fs::read(&trace).unwrap()).unwrap();
    let tracks = events.iter().filter(|event| event["name"] == "thread_name");
    let names = BTreeSet::from_iter(tracks.filter_map(|track| track["args"]["name"].as_str()));
    assert!(
        names.is_superset(&["main", "ai", "physics", "pool-0"].into()),
        "{names:?}"
    );
}

#[test]
fn a_bad_address_token_or_trace_is_refused_with_the_cause() {
    let (_folder, [file]) = paths(["file"]);
    for (flags, cause) in [
        ("--inspect 127.0.0.1", "cannot listen on \"127.0.0.1\""),
        ("--inspect 0 --inspect-token abc", "token must be 16"),
        (&format!("--trace {file} --record {file}"), "uses that file"),
        (
            &format!("--trace {file}.json --save {file}-2.json"),
            "a numbered one",
        ),
        (&format!("--trace {file}/trace.json"), "trace.json"),
    ] {
        let output = arena(&format!("run --fast --ticks 1 --clients 0 {flags}"));
        let message = String::from_utf8_lossy(&output.stderr);
        assert!(
            !output.status.success() && message.contains(cause),
            "{flags}: {message}"
        );
    }
}

#[test]
fn a_server_that_quits_in_a_pause_replays_to_its_ticks() {
    let (_folder, [journal]) = paths(["journal"]);
    let mut server = Server::start(&format!("--bots 5 --record {journal}"));
    server.ask("pause", "paused at tick");
    server.ask("step", "one step");
    writeln!(server.0.stdin.as_ref().unwrap(), "quit").unwrap();
    let report: Value = serde_json::from_reader(server.0.stdout.take().unwrap()).unwrap();
    assert!(server.0.wait().unwrap().success());
    let replay = replayed(&journal);
    assert_eq!(
        (&replay["ticks"], &replay["hash"]),
        (&report["ticks"], &report["hash"])
    );
}
