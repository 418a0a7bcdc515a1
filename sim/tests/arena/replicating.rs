//! What the clients hold at the end, and `arena join`.

use std::io::Write;

use serde_json::Value;

use crate::support::*;

fn clients(report: &Value) -> [u64; 3] {
    ["connected", "mismatched", "fewest_ghosts"]
        .map(|key| number(report, &format!("/clients/{key}")))
}

#[test]
fn on_a_bad_link_every_client_ends_equal_to_the_server_unless_a_fault_is_planted() {
    let flags = "--clients 6 --bots 60 --props 100 --loss 20 --latency 100 --jitter 30 --ticks 240";
    for (more, mismatched) in [("", 0), ("--fast", 0), ("--fast --plant-fault", 6)] {
        let output = arena(&format!("run --json {flags} {more}"));
        assert_eq!(output.status.success(), mismatched == 0, "{output:?}");
        let report: Value = serde_json::from_slice(&output.stdout).unwrap();
        // Six of the ghosts are scores.
        assert!(
            matches!(clients(&report), [6, found, (10..)] if found == mismatched),
            "{report}"
        );
    }
}

#[test]
fn clients_follow_the_world_through_its_rebuilding() {
    let (_folder, [config]) = paths(["short.toml"]);
    std::fs::write(&config, "match.kills_to_win = 1\nbot.health = 10").unwrap();
    let report = report(&format!("--fast --loss 30 --latency 50 --config {config}"));
    assert!(
        number(&report, "/wins") > 1 && matches!(clients(&report), [8, 0, _]),
        "{report}"
    );
}

#[test]
fn a_client_in_another_process_gets_the_map_and_ghosts_and_a_wrong_invite_says_why() {
    let mut server = Server::start("--bots 100 --rate 120");
    let invite = server.await_message("invite ").replace("invite ", "");
    let joined = arena(&format!("join {invite} --headless --ticks 120 --json"));
    let joined: Value = serde_json::from_slice(&joined.stdout).unwrap();
    assert!(
        joined["ticks"] == 120
            && number(&joined, "/ghosts") > 2
            && joined["map"] == serde_json::json!([256, 96]),
        "{joined}"
    );

    let forged = format!(
        "{}{}",
        &invite[..invite.len() - 1],
        if invite.ends_with('0') { 1 } else { 0 }
    );
    for (invite, code, cause) in [
        (&*forged, 1, "fingerprint"),
        (&invite[..invite.len() - 1], 2, "fingerprint"),
        ("127.0.0.1:1", 2, "expected arena://"),
    ] {
        let output = arena(&format!("join {invite} --headless"));
        let message = String::from_utf8(output.stderr).unwrap();
        assert!(
            output.status.code() == Some(code) && message.contains(cause),
            "{message}"
        );
    }
    writeln!(server.0.stdin.as_ref().unwrap(), "quit").unwrap();
    let served: Value =
        serde_json::from_slice(&server.0.wait_with_output().unwrap().stdout).unwrap();
    assert!(number(&served, "/events/network") > 50, "{served}");
}

#[test]
fn with_no_outside_force_no_prediction_is_corrected_and_every_shot_is_matched() {
    let (_folder, [harmless]) = paths(["harmless.toml"]);
    std::fs::write(&harmless, "gun.basic.damage = 0").unwrap();
    let counts = |flags: &str| {
        let report = report(&format!("--fast --clients 8 --ticks 900 {flags}"));
        assert!(
            number(&report, "/clients/moves") > 6000
                && number(&report, "/clients/shots_matched") > 200,
            "{report}"
        );
        ["corrections", "desyncs", "idle_moves", "shots_unmatched"]
            .map(|key| number(&report, &format!("/clients/{key}")))
    };
    assert_eq!(counts(&format!("--bots 0 --config {harmless}")), [0; 4]);
    assert_eq!(
        counts(&format!(
            "--bots 0 --config {harmless} --latency 150 --loss 5"
        ))[..3],
        [0; 3]
    );
    // Deaths, guns and destroyed floors are outside forces, and no desyncs.
    let fought = counts("--bots 200 --latency 150 --jitter 20 --loss 5");
    assert!(matches!(fought, [1..=200, 0, 0, _]), "{fought:?}");
}

#[test]
fn at_the_highest_rate_the_repeated_moves_fit_the_link() {
    let (_folder, [harmless]) = paths(["harmless.toml"]);
    std::fs::write(&harmless, "gun.basic.damage = 0").unwrap();
    let report = report(&format!(
        "--fast --rate 1000 --latency 60 --ticks 3000 --clients 1 --bots 0 --config {harmless}"
    ));
    assert!(
        number(&report, "/clients/moves") > 2500 && number(&report, "/clients/corrections") == 0,
        "{report}"
    );
}

#[test]
fn clients_that_come_and_go_leave_nothing_behind() {
    let report = report("--fast --rate 20 --bots 0 --clients 2 --churn 50 --ticks 420");
    let counts = ["connected", "mismatched"].map(|key| number(&report, &format!("/clients/{key}")));
    assert_eq!((counts, number(&report, "/refused")), ([2, 0], 0));
    assert!(
        number(&report, "/clients/idle_moves") > 100,
        "nobody fell silent"
    );
    assert!(
        (15..=25).contains(&number(&report, "/clients/fewest_packets_per_s")),
        "{report}"
    );
}

#[test]
fn a_server_with_a_password_takes_only_those_who_give_it() {
    for matches in ["", "--matches 2"] {
        let flags = format!("--bots 0 --clients 1 --grace 5 --password sésame {matches}");
        let mut server = Server::start(&flags);
        let invite = server
            .await_message("invite arena://")
            .replace("invite ", "");
        assert!(!invite.contains("sésame"));
        for (flag, refusal) in [
            ("", Some("this server needs a password")),
            ("--password sésam", Some("the password is wrong")),
            (
                &format!("--password {}", "x".repeat(129)),
                Some("up to 128 bytes"),
            ),
            ("--password sésame", None),
        ] {
            let output = arena(&format!("join {invite} --headless --ticks 2 {flag}"));
            let message = String::from_utf8(output.stderr).unwrap();
            assert_eq!(output.status.success(), refusal.is_none(), "{message}");
            assert!(message.contains(refusal.unwrap_or_default()), "{message}");
        }
        writeln!(server.0.stdin.as_ref().unwrap(), "quit").unwrap();
        assert!(server.0.wait_with_output().unwrap().status.success());
    }
}

#[test]
fn a_throng_gets_fewer_packets_and_still_agrees() {
    let report = report("--fast --clients 130 --bots 0 --rate 40 --ticks 130");
    let packets = number(&report, "/clients/fewest_packets_per_s");
    assert!((28..=34).contains(&packets), "{report}");
    assert_eq!(report["clients"]["mismatched"], 0);
}
