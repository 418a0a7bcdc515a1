//! Saves and journals.

use serde_json::json;

use crate::support::*;

#[test]
fn a_paced_match_with_free_running_threads_and_quic_clients_replays_to_the_same_hash() {
    let (_folder, [journal]) = paths(["run.journal"]);
    let lineup = "--rate 240 --ticks 700 --bots 60 --clients 3 --free-for-all --loss 10";
    let (run, replay) = (
        report(&format!("{lineup} --record {journal}")),
        replayed(&journal),
    );
    assert!(number(&run, "/events/network") > 0 && number(&run, "/shots") > 0);
    assert_eq!(
        (&replay["hash"], &replay["ticks"]),
        (&run["hash"], &json!(700))
    );
    assert_eq!(
        (&replay["hashes_checked"], &replay["cut_short"]),
        (&json!(2), &json!(false))
    );

    let bytes = std::fs::read(&journal).unwrap();
    std::fs::write(&journal, &bytes[..bytes.len() * 3 / 4]).unwrap();
    let cut = replayed(&journal);
    assert!(cut["cut_short"] == true && (1..700).contains(&number(&cut, "/ticks")));
}

#[test]
fn the_default_match_writes_at_most_2800_bytes_a_tick() {
    let (_folder, [half, journal]) = paths(["half.save", "run.journal"]);
    // It writes more once the bots have found each other.
    for flags in [format!("--save {half}"), format!("--load {half}")] {
        let run = report(&format!("--fast --record {journal} {flags}"));
        let (ticks, file) = (number(&run, "/ticks"), std::fs::metadata(&journal));
        let bytes = file.unwrap().len();
        assert!(bytes <= 2800 * ticks, "{bytes} bytes in {ticks} ticks");
    }
}

/// Both are in version 2. The journal goes on from the save, with two players.
#[test]
fn a_save_and_a_journal_whose_bodies_are_a_column_go_on_as_they_did() {
    let run = report("--fast --clients 0 --ticks 300 --load tests/fixtures/version-2.save");
    let figures = ["/kills", "/shots", "/events/ai", "/events/physics"];
    assert_eq!(figures.map(|name| number(&run, name)), [22, 328, 555, 6534]);
    let replay = replayed("tests/fixtures/version-2.journal");
    let figures = ["/ticks", "/hashes_checked"];
    assert_eq!(figures.map(|name| number(&replay, name)), [100, 1]);
}

#[test]
fn a_match_that_is_saved_and_loaded_ends_as_one_that_was_not() {
    let (_folder, [save]) = paths(["half.save"]);
    for lineup in ["", "--bots 300 --props 50 --seed 9"] {
        let run = |flags: &str| {
            report(&format!(
                "--fast --clients 0 --free-for-all {lineup} {flags}"
            ))
        };
        let (whole, half) = (
            run("--ticks 600"),
            run(&format!("--ticks 300 --save {save}")),
        );
        assert_ne!(half["hash"], whole["hash"]);
        // The save brings the lineup and the seed.
        let rest = report(&format!("--fast --clients 0 --ticks 300 --load {save}"));
        assert_eq!(
            (&rest["hash"], &rest["kills"], &rest["ticks"]),
            (&whole["hash"], &whole["kills"], &json!(300))
        );
    }
}

#[test]
fn a_fast_matchs_save_goes_on_with_new_clients_paced_and_recorded() {
    let (_folder, [save, journal]) = paths(["a.save", "b.journal"]);
    report(&format!("--fast --ticks 100 --save {save}"));
    let run = report(&format!(
        "--ticks 30 --clients 2 --load {save} --record {journal}"
    ));
    assert_eq!(
        (
            number(&run, "/clients/connected"),
            &replayed(&journal)["hash"]
        ),
        (2, &run["hash"])
    );
}

/// The figures are those of the release that wrote the save.
#[test]
fn a_save_whose_bodies_are_a_list_goes_on_as_it_did() {
    let run = report("--fast --clients 0 --ticks 300 --load tests/fixtures/listed-bodies.save");
    let figures = ["/kills", "/shots", "/events/ai", "/events/physics"];
    assert_eq!(figures.map(|name| number(&run, name)), [6, 98, 109, 1520]);
}

/// It goes on from that save, and cancels timers, whose handles its hash holds.
#[test]
fn a_journal_whose_bodies_are_a_list_replays_with_its_checks() {
    let replay = replayed("tests/fixtures/listed-bodies.journal");
    let figures = ["/ticks", "/hashes_checked"];
    assert_eq!(figures.map(|name| number(&replay, name)), [150, 1]);
}

/// A save of the default map with one block too few, and a checksum to match.
fn without_a_block(mut save: Vec<u8>) -> Vec<u8> {
    // The section's length and the number of its blocks, as varints; then each less one.
    let (whole, short) = (b"\x83\xc0\x01\x80\xc0\x01", b"\x82\xc0\x01\xff\xbf\x01");
    let start = save.windows(6).position(|bytes| bytes == whole).unwrap();
    save.splice(start..start + 7, *short);
    let (header, body) = save.split_at_mut(28);
    let checks = [
        body.len() as u64,
        xxhash_rust::xxh3::xxh3_64_with_seed(body, 1),
    ];
    header[12..].copy_from_slice(checks.map(u64::to_le_bytes).as_flattened());
    save
}

#[test]
fn a_bad_save_or_journal_is_refused_with_its_name_and_the_cause() {
    let (_folder, [save, journal, cut, misfit, absent]) = paths([
        "a.save",
        "a.journal",
        "cut.save",
        "misfit.save",
        "no/a.save",
    ]);
    report(&format!(
        "--fast --ticks 5 --save {save} --record {journal}"
    ));
    std::fs::write(&cut, &std::fs::read(&save).unwrap()[..1000]).unwrap();
    std::fs::write(&misfit, without_a_block(std::fs::read(&save).unwrap())).unwrap();
    for (command, path, cause) in [
        ("run --fast --load", &journal, "not a Tickwright save"),
        ("run --fast --load", &cut, "cut short"),
        ("run --fast --load", &misfit, "do not fit its map"),
        ("run --fast --rate 30 --load", &save, "--rate 60"),
        ("run --fast --ticks 1 --save", &absent, "os error"),
        ("run --fast --ticks 1 --record", &absent, "os error"),
        (
            &format!("run --load {save} --record"),
            &save,
            "the save too",
        ),
        ("replay", &save, "not a Tickwright journal"),
    ] {
        let output = arena(&format!("{command} {path}"));
        let message = String::from_utf8(output.stderr).unwrap();
        assert!(
            output.status.code() == Some(1) && message.contains(path) && message.contains(cause),
            "{message}"
        );
    }
}
