//! A signal ends a match in good order.

use rustix::process::Signal;

use crate::support::*;

#[test]
fn each_signal_that_would_end_the_process_saves_the_match_first() {
    for (command_line, signal, name) in [
        ("serve", Signal::HUP, "m.save"),
        ("serve", Signal::USR1, "m.save"),
        ("serve --matches 2", Signal::HUP, "m.2.save"),
        ("run", Signal::INT, "m.save"),
        ("run --fast", Signal::TERM, "m.save"),
        ("run --fast --matches 2", Signal::INT, "m.2.save"),
    ] {
        let (_folder, [config, save, saved]) = paths(["rules.toml", "m.save", name]);
        std::fs::write(&config, "match.kills_to_win = 77").unwrap();
        let flags = format!("--json --ticks 100000 --clients 0 --config {config} --save {save}");
        let mut server = Server::spawn(command(), &format!("{command_line} {flags}"));
        server.await_message("settings from");
        // As `timeout` and a closing terminal send it.
        server.signal(signal);
        server.signal(signal);
        let (code, said) = server.end();
        assert!(
            code == Some(0) && said.contains("stopping"),
            "{command_line}: {code:?} {said}"
        );
        assert_eq!(kills_to_win_in(&saved), 77);
    }
}

#[test]
fn a_server_under_nohup_outlasts_its_terminal() {
    let mut server = Server::spawn(command_after("trap '' HUP"), "serve --json --ticks 7200");
    server.await_message("invite ");
    server.signal(Signal::HUP);
    for _ in 0..10 {
        server.ask("get bot.health", "bot.health = ");
    }
    quit(server);
}

#[test]
fn a_process_that_cannot_finish_ends_at_a_later_signal() {
    let (_folder, [journal]) = paths(["pipe"]);
    // Nobody opens its other end.
    let command = command_after(&format!("mkfifo {journal}"));
    let mut server = Server::spawn(command, &format!("serve --inspect 0 --record {journal}"));
    server.await_message("inspector at");
    for _ in 0..600 {
        if server.0.try_wait().unwrap().is_none() {
            server.signal(Signal::TERM);
            std::thread::sleep(std::time::Duration::from_millis(100));
        }
    }
    let status = server.0.try_wait().unwrap();
    server.0.kill().unwrap();
    assert!(status.is_some_and(|status| status.code().is_none()));
}
