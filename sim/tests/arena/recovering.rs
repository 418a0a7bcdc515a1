//! `--state`: one command line for the first start, a restart and a crash.

use std::fs;
use std::thread;
use std::time::{Duration, Instant};

use rustix::process::Signal;
use tickwright::Rng;

use crate::support::*;

const KILLS: u32 = 200;
const KILLS_WITH_PLAYERS: u32 = 25;

/// The tick, the cause and the hash with which a server says that it goes on.
#[track_caller]
fn going_on(server: &mut Server) -> (u64, String, String) {
    let line = server.await_message("going on after");
    let between = |start: &str, end: &str| {
        let rest = line.split_once(start).unwrap().1;
        rest.split_once(end).map_or(rest, |(it, _)| it).to_owned()
    };
    let tick = between("tick ", ":").parse().unwrap();
    (tick, between("after ", ";"), between("hash ", "\""))
}

fn journals_in(folder: &str) -> Vec<String> {
    let names = files_in(folder).into_keys();
    Vec::from_iter(names.filter(|name| name.ends_with(".journal")))
}

/// The limit only keeps a broken server from hanging the test.
fn until(mut is_done: impl FnMut() -> bool) {
    assert!((0..120_000).any(|_| {
        thread::sleep(Duration::from_millis(1));
        is_done()
    }));
}

/// Waits until the disk has a step that the server has run after this call.
fn await_a_recorded_step(server: &mut Server, folder: &str) {
    server.ask("get bot.health", "bot.health = ");
    let size = || {
        let newest = journals_in(folder).pop();
        newest.and_then(|name| Some((fs::metadata(format!("{folder}/{name}")).ok()?.len(), name)))
    };
    for _ in 0..5 {
        let before = size();
        until(|| size() != before);
    }
}

fn kill(server: Server) {
    server.signal(Signal::KILL);
    let (code, said) = server.end();
    assert_eq!(code, None, "{said}");
}

fn start(arguments: &str) -> Server {
    let mut command = command();
    command.current_dir(env!("CARGO_MANIFEST_DIR"));
    Server::spawn(command, arguments)
}

/// Checks the hash at each of those ticks. Returns how many clients that run has had.
#[track_caller]
fn as_the_uninterrupted_run(lineup: &str, recoveries: &[(u64, String)]) -> u64 {
    let (_folder, [journal]) = paths(["whole.journal"]);
    let ticks = || recoveries.iter().map(|(tick, _)| tick);
    let end = ticks().max().unwrap() + 1;
    let run = report(&format!("{lineup} --ticks {end} --record {journal}"));
    let flags = String::from_iter(ticks().map(|tick| format!(" --hash-at {tick}")));
    let whole = replayed(&format!("{journal}{flags}"));
    for (tick, hash) in recoveries {
        assert_eq!(whole["hashes_at"][tick.to_string()], *hash, "tick {tick}");
    }
    run["clients"]["connected"].as_u64().unwrap_or(0)
}

#[test]
fn a_server_that_is_killed_at_200_random_moments_goes_on_as_the_uninterrupted_run() {
    let (_folder, [state]) = paths(["state"]);
    let lineup = "--fast --clients 0 --bots 12 --free-for-all --map tests/maps/hall.png";
    // So that it begins a file every 15 steps, and deletes one.
    let arguments = format!("run --json {lineup} --ticks 1000000 --state {state} --keep-seconds 1");
    let (mut rng, mut recoveries) = (Rng::new(24), Vec::new());
    let mut time_to_start = Duration::ZERO;
    let start = || start(&arguments);
    let first = start();
    let folder = format!("{state}/match-1");
    until(|| fs::exists(&folder).unwrap() && journals_in(&folder).len() > 1);
    kill(first);
    for _ in 0..KILLS {
        let (began, mut server) = (Instant::now(), start());
        if rng.below(4) > 0 {
            recoveries.push(going_on(&mut server));
            time_to_start = began.elapsed();
            thread::sleep(Duration::from_micros(rng.below(40_000).into()));
        } else {
            // While it recovers.
            thread::sleep(time_to_start * rng.below(100) / 100);
        }
        kill(server);
    }
    let mut last = start();
    recoveries.push(going_on(&mut last));
    kill(last);

    let recoveries = Vec::from_iter(recoveries.into_iter().map(|(tick, _, hash)| (tick, hash)));
    let ticks = Vec::from_iter(recoveries.iter().map(|recovery| recovery.0));
    assert!(
        ticks.is_sorted() && ticks.last() > ticks.first(),
        "{ticks:?}"
    );
    as_the_uninterrupted_run(lineup, &recoveries);
}

/// A recovery sends the players away, so each kill has a match of its own, and the hash is that of the recovered file.
#[test]
fn a_server_with_players_that_is_killed_recovers_a_step_of_the_uninterrupted_run() {
    let lineup = "--fast --clients 3 --bots 12 --map tests/maps/hall.png";
    let mut rng = Rng::new(25);
    let recoveries = Vec::from_iter((0..KILLS_WITH_PLAYERS).map(|_| {
        let (_folder, [state, copy]) = paths(["state", "newest.journal"]);
        let run = format!("run --json {lineup} --ticks 1000000 --state {state} --keep-seconds 1");
        let (first, folder) = (start(&run), format!("{state}/match-1"));
        until(|| fs::exists(&folder).unwrap() && journals_in(&folder).len() > 1);
        thread::sleep(Duration::from_micros(rng.below(100_000).into()));
        kill(first);
        let newest = journals_in(&folder).pop().unwrap();
        fs::copy(format!("{folder}/{newest}"), &copy).unwrap();
        let mut second = start(&run);
        let (tick, cause, _) = going_on(&mut second);
        kill(second);
        assert_eq!(cause, "a crash");
        (tick, replayed(&copy)["hash"].as_str().unwrap().to_owned())
    }));
    assert_eq!(as_the_uninterrupted_run(lineup, &recoveries), 3);
}

#[test]
fn one_command_line_starts_restarts_and_recovers_a_server_whose_players_then_join_anew() {
    let (_folder, [state]) = paths(["state"]);
    let (flags, folder) = (
        format!("--bots 10 --clients 2 --state {state}"),
        format!("{state}/match-1"),
    );
    let mut first = Server::start(&flags);
    first.ask("match.kills_to_win 77", "kills_to_win = 77");
    let refused = refusal(&format!("serve {flags}"));
    assert!(refused.contains("another recording"), "{refused}");
    quit(first);

    let mut second = Server::start(&flags);
    let (stopped_at, cause, _) = going_on(&mut second);
    assert_eq!(cause, "a clean stop");
    second.ask("get match.kills_to_win", "kills_to_win = 77");
    await_a_recorded_step(&mut second, &folder);
    kill(second);

    let mut third = Server::start(&flags);
    let (killed_at, cause, _) = going_on(&mut third);
    assert!(cause == "a crash" && killed_at > stopped_at);
    third.ask("get match.kills_to_win", "kills_to_win = 77");
    await_a_recorded_step(&mut third, &folder);
    let report = quit(third);
    let clients = ["connected", "mismatched"].map(|it| number(&report, &format!("/clients/{it}")));
    assert_eq!(clients, [2, 0]);
    for name in journals_in(&folder) {
        replayed(&format!("{folder}/{name}"));
    }
    let refused = refusal(&format!("serve {flags} --rate 30 --go-back"));
    assert!(refused.contains("needs --rate 60"), "{refused}");
}

#[test]
fn each_of_many_matches_goes_on_from_its_own_folder() {
    let (_folder, [state]) = paths(["state"]);
    let flags = format!("--bots 10 --matches 2 --state {state}");
    let folders = [1, 2].map(|number| format!("{state}/match-{number}"));
    let mut first = Server::start(&flags);
    first.await_message("invite");
    (folders.iter()).for_each(|folder| await_a_recorded_step(&mut first, folder));
    kill(first);
    let hashes = (folders.iter()).map(|folder| {
        let newest = journals_in(folder).pop().unwrap();
        replayed(&format!("{folder}/{newest}"))["hash"].clone()
    });
    let hashes = Vec::from_iter(hashes);
    assert_ne!(hashes[0], hashes[1]);

    let mut second = Server::start(&flags);
    for hash in hashes {
        assert_eq!(hash, going_on(&mut second).2);
    }
    quit(second);
}

#[test]
fn a_save_is_only_for_the_first_start_and_a_table_only_while_it_is_given() {
    let (_folder, [state, save, table]) = paths(["state", "seed.save", "rows.csv"]);
    let lineup = "--fast --clients 0 --bots 20 --free-for-all";
    report(&format!("{lineup} --ticks 20 --save {save}"));
    let run = || {
        report(&format!(
            "{lineup} --ticks 20 --load {save} --state {state}"
        ))
    };
    let whole = report(&format!("{lineup} --ticks 60"));
    assert_eq!([run(), run()][1]["hash"], whole["hash"]);

    fs::write(&table, "tag,handler\nfinish,end_match").unwrap();
    for (flags, answer) in [
        (format!("--table {table}"), "names the winner"),
        (String::new(), "no row"),
    ] {
        let mut server = Server::start(&format!("--state {state} {flags}"));
        server.await_message("invite");
        server.ask("event.execute finish", answer);
        quit(server);
    }
}

#[test]
fn a_recording_that_fails_is_begun_anew_and_the_match_is_kept_at_the_end() {
    let (_folder, [state]) = paths(["state"]);
    let lineup = "--fast --clients 0 --bots 20 --free-for-all --rate 10";
    let run = format!("run --json {lineup} --ticks 900 --state {state}");
    let (code, said) = Server::spawn(command_with_room(48), &run).end();
    assert_eq!(code, Some(0), "{said}");
    assert!(
        said.contains("it has stopped") && said.contains("recording again"),
        "{said}"
    );
    assert_eq!(
        report(&format!("{lineup} --ticks 5 --state {state}"))["hash"],
        report(&format!("{lineup} --ticks 905"))["hash"]
    );
}
