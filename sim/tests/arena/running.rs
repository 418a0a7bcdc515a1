//! `arena run`.

use serde_json::json;

use crate::support::*;

#[test]
fn a_paced_match_over_quic_hears_from_all_three_threads() {
    let report = report("--ticks 120 --bots 100 --clients 4 --loss 10 --latency 20 --jitter 10");
    for pointer in [
        "/events/network",
        "/events/ai",
        "/events/physics",
        "/dirty",
        "/step_us/p99",
    ] {
        assert!(number(&report, pointer) > 0, "{pointer}");
    }
    let facts =
        ["/ticks", "/clients/connected", "/refused"].map(|pointer| number(&report, pointer));
    assert_eq!(facts, [120, 4, 0]);
}

#[test]
fn the_default_match_has_kills_and_timers_in_a_readable_report() {
    let report = report("--fast");
    assert!(number(&report, "/kills") > 10 && number(&report, "/timers/expired") > 10);
    let text = String::from_utf8(arena("--fast").stdout).unwrap();
    let kills = format!("{} kills", report["kills"]);
    for expected in [
        report["hash"].as_str().unwrap(),
        &kills,
        "8 connected",
        "0 pushes refused",
    ] {
        assert!(text.contains(expected), "{expected} is not in\n{text}");
    }
}

#[test]
fn a_fast_match_has_one_hash_at_any_thread_count_and_another_for_another_seed() {
    let hash = |seed, threads| {
        let lineup =
            "--bots 500 --clients 8 --props 700 --free-for-all --loss 20 --latency 50 --jitter 30";
        report(&format!(
            "--fast --seed {seed} --threads {threads} --ticks 400 {lineup}"
        ))["hash"]
            .clone()
    };
    let single = hash(7, 1);
    assert_eq!([&hash(7, 2), &hash(7, 8)], [&single; 2]);
    assert_ne!(hash(8, 1), single);
}

#[test]
fn a_bad_link_holds_back_the_clients_moves() {
    let moves = |link| {
        let output = arena(&format!("run --json --fast --clients 1 --ticks 200 {link}"));
        number(
            &serde_json::from_slice(&output.stdout).unwrap(),
            "/clients/moves",
        )
    };
    // The handshake takes a round trip, and the first move a second.
    let counts = ["", "--latency 250", "--loss 100"].map(moves);
    assert!(matches!(counts, [190..=200, 130..=155, 0]), "{counts:?}");
}

#[test]
fn the_bots_graph_is_cached_and_a_match_is_the_same_with_it_or_without() {
    let (_folder, [cache, file]) = paths(["graphs", "file"]);
    let run = |cache: &str| report(&format!("--fast --ticks 300 --cache {cache}"));
    let built = run(&cache);
    assert!(
        number(&built, "/bots/legs") > 50 && std::fs::read_dir(&cache).unwrap().count() == 1,
        "{built}"
    );
    std::fs::write(&file, "no folder").unwrap();
    assert_eq!(
        [&run(&cache)["hash"], &run(&file)["hash"]],
        [&built["hash"]; 2]
    );
}

#[test]
fn every_way_to_save_a_map_gives_the_same_match() {
    let play = |path: &str| report(&format!("--fast --ticks 20 --map {path}"));
    let original = play("maps/foundry.png");
    assert_eq!(
        original["map"],
        json!({"width": 256, "height": 96, "terrain": 6664, "spawns": 24})
    );
    for ending in [
        "-grey16.png",
        "-palette.png",
        "-png-inside.jpg",
        "-progressive.JPEG",
        "-transparent.png",
        ".jpg",
    ] {
        let copy = play(&format!("tests/maps/foundry{ending}"));
        assert_eq!(
            (&copy["map"], &copy["hash"]),
            (&original["map"], &original["hash"])
        );
    }
    assert_eq!(
        play("maps/sprawl.png")["map"],
        json!({"width": 1024, "height": 384, "terrain": 93_024, "spawns": 400})
    );
}

#[test]
fn a_bad_map_is_refused_with_its_name_and_the_cause() {
    let cases = [
        ("tests/maps/bad-no-spawn.png", "no spawn point"),
        ("tests/maps/bad-truncated.png", "truncated"),
        ("tests/maps/absent.png", "os error"),
        ("Cargo.toml", "not a PNG or JPEG"),
    ];
    for (path, cause) in cases {
        let output = arena(&format!("run --json --map {path}"));
        let message = String::from_utf8(output.stderr).unwrap();
        assert_eq!((output.status.code(), output.stdout.len()), (Some(1), 0));
        assert!(
            message.contains(path) && message.split(path).last().unwrap().contains(cause),
            "{message}"
        );
    }
}

#[test]
fn a_bad_flag_is_refused_by_name() {
    for flag in [
        "--rate 0",
        "--ticks 0",
        "--threads 0",
        "--loss 101",
        "--loss NaN",
        "--bots -1",
        "--clients 9999",
    ] {
        let output = arena(&format!("run {flag}"));
        assert_eq!(output.status.code(), Some(2));
        assert!(
            String::from_utf8(output.stderr)
                .unwrap()
                .contains(flag.split(' ').next().unwrap())
        );
    }
}

#[test]
fn a_config_changes_the_rules_and_a_saved_one_gives_the_same_match() {
    let folder = tempfile::tempdir().unwrap();
    let [short, saved] = ["short.toml", "saved.toml"].map(|name| folder.path().join(name));
    std::fs::write(&short, "[match]\nkills_to_win = 1\n[bot]\nhealth = 10\n").unwrap();
    let (short, saved) = (short.display(), saved.display());
    let first = report(&format!("--fast --config {short} --save-config {saved}"));
    assert!(
        number(&first, "/wins") > 1
            && number(&first, "/sent") > 0
            && number(&first, "/unsent") == 0
    );
    assert_eq!(
        report(&format!("--fast --config {saved}"))["hash"],
        first["hash"]
    );
}

#[test]
fn a_bad_config_is_refused_with_its_name_and_every_cause() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("bad.toml");
    std::fs::write(&path, "[physics]\ngravty = 1\njumps = 0\n").unwrap();
    let output = arena(&format!("run --config {}", path.display()));
    let message = String::from_utf8(output.stderr).unwrap();
    assert_eq!(output.status.code(), Some(1));
    for part in [
        "bad.toml",
        "line 2",
        "\"physics.gravity\"",
        "line 3",
        "from 1 to 10",
    ] {
        assert!(message.contains(part), "{message}");
    }
}
