//! A failure is found early, is told, and shows in the exit code.

use std::fs;

use crate::support::*;

#[test]
fn a_save_that_cannot_be_written_is_refused_before_the_match() {
    let (_folder, [folder]) = paths(["folder"]);
    fs::create_dir(&folder).unwrap();
    // Not even root can make a file in the second.
    let closed = cfg!(target_os = "linux").then_some("/proc/match.save");
    for path in [&*folder].into_iter().chain(closed) {
        let output = arena(&format!("serve --ticks 1 --save {path}"));
        let said = String::from_utf8_lossy(&output.stderr);
        assert!(
            output.status.code() == Some(1) && said.contains(path),
            "{output:?}"
        );
        assert!(output.stdout.is_empty(), "it printed an invite");
    }
}

#[cfg(unix)]
#[test]
fn a_disk_with_no_room_for_the_save_is_refused_before_the_match() {
    let (folder, [save]) = paths(["m.save"]);
    let arguments = format!("serve --json --ticks 1 --save {save}");
    let (code, said) = Server::spawn(command_with_room(16), &arguments).end();
    assert!(
        code == Some(1) && said.contains(&save) && !said.contains("invite"),
        "{said}"
    );
    assert!(files_in(&folder).is_empty());
}

#[test]
fn room_for_the_last_save_is_held_while_the_match_runs() {
    let (folder, [save, reserve]) = paths(["m.save", "m.save.arena-reserve"]);
    let mut server = Server::start(&format!("--bots 300 --props 5000 --save {save}"));
    server.ask("get bot.health", "bot.health = ");
    let held_bytes = fs::metadata(reserve).map(|file| file.len() as usize);
    quit(server);
    let files = files_in(&folder);
    assert!(files.keys().eq(["m.save"]) && held_bytes.unwrap() > files["m.save"].len());
}

#[cfg(unix)]
#[test]
fn a_journal_that_outgrows_the_disk_is_logged_at_once_and_the_match_is_still_saved() {
    let (_folder, [save, journal]) = paths(["m.save", "m.journal"]);
    let arguments =
        format!("serve --json --ticks 7200 --log json --bots 100 --save {save} --record {journal}");
    let mut server = Server::spawn(command_with_room(200), &arguments);
    assert_eq!(message(&mut server, "the journal failed")["level"], "WARN");
    server.ask("match.kills_to_win 77", "kills_to_win = 77");
    server.ask("quit", &journal);
    assert_eq!((server.end().0, kills_to_win_in(&save)), (Some(1), 77));
    assert_eq!(replayed(&journal)["cut_short"], true);
}

#[test]
fn a_client_whose_server_is_killed_fails_though_it_has_played_its_ticks() {
    let mut server = Server::start("--bots 0");
    let invite = server.await_message("invite ").replace("invite ", "");
    let client =
        std::thread::spawn(move || refusal(&format!("join {invite} --headless --ticks 300")));
    server.await_message("joined");
    // By the answer, the welcome has left too.
    for _ in 0..10 {
        server.ask("get bot.health", "bot.health = ");
    }
    server.0.kill().unwrap();
    server.end();
    assert!(client.join().unwrap().contains("cannot play at 127.0.0.1"));
}

#[test]
fn a_run_whose_clients_are_lost_prints_its_report_and_fails() {
    for (flags, dropped) in [("", 2), ("--matches 2", 4)] {
        let output = arena(&format!(
            "run --json --fast --rate 10 --ticks 150 --bots 0 --clients 2 --loss 100 {flags}"
        ));
        let said = String::from_utf8_lossy(&output.stderr);
        assert!(
            output.status.code() == Some(1) && said.contains("2 lost their connection"),
            "{output:?}"
        );
        let report = serde_json::from_slice(&output.stdout).unwrap();
        assert_eq!(number(&report, "/clients/dropped"), dropped);
    }
}

#[cfg(target_os = "linux")]
#[test]
fn no_command_panics_when_its_messages_cannot_be_written() {
    let (_folder, [table]) = paths(["warns.csv"]);
    fs::write(&table, "tag,handler,args\nall,sequence,no.such.tag").unwrap();
    for (arguments, code) in [
        ("check nope.csv", 1),
        (&format!("check {table}"), 0),
        ("replay nope.journal", 1),
        ("run --map nope.png", 1),
        ("play --no-open --map nope.png", 1),
        ("serve --ticks 9 --clients 1 --log json", 0),
        ("serve --log json --map nope.png", 1),
    ] {
        let ended = Server::spawn(command_after("exec 2>/dev/full"), arguments).end();
        assert_eq!(ended.0, Some(code), "{arguments}");
    }
}
