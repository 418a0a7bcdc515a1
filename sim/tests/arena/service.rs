//! `arena serve` as an operator runs it: behind a firewall, under a supervisor, and more than once.

use std::io::{Read, Write};
use std::net::TcpStream;

use serde_json::Value;

use crate::support::*;

#[test]
fn a_client_falls_back_to_tcp_and_the_certificate_survives_a_restart() {
    let (_folder, [identity]) = paths(["identity.pem"]);
    let fingerprints = [("--no-udp --clients 1", "tcp"), ("", "quic")].map(|(flags, transport)| {
        let mut server = Server::start(&format!(
            "--log json --bots 3 --identity {identity} {flags}"
        ));
        let invite = last_word(&message(&mut server, "invite arena://"));
        let joined = arena(&format!("join {invite} --headless --ticks 60 --json"));
        let report: Value =
            serde_json::from_slice(&joined.stdout).unwrap_or_else(|_| panic!("{joined:?}"));
        // A slow machine may lose the race to TCP even where there is UDP.
        assert!(
            report["transport"] == transport || flags.is_empty(),
            "{report}"
        );
        assert!(
            number(&report, "/ghosts") > 0 && report["map"].is_array(),
            "{report}"
        );
        quit(server);
        invite.rsplit('/').next().unwrap().to_owned()
    });
    assert_eq!(fingerprints[0], fingerprints[1]);
}

#[test]
fn a_bad_identity_stops_the_server_with_one_line_of_the_log() {
    let (_folder, [identity]) = paths(["identity.pem"]);
    std::fs::create_dir(&identity).unwrap();
    let output = arena(&format!("serve --ticks 1 --log json --identity {identity}"));
    let line: Value = serde_json::from_slice(&output.stderr).unwrap();
    assert!(output.status.code() == Some(1) && line["level"] == "ERROR");
    assert!(line["message"].as_str().unwrap().contains("identity.pem"));
}

fn status(url: &str, path: &str) -> u16 {
    let address = url.trim_start_matches("http://").trim_end_matches('/');
    let (mut stream, mut response) = (TcpStream::connect(address).unwrap(), String::new());
    write!(stream, "GET {path} HTTP/1.1\r\nHost: {address}\r\n\r\n").unwrap();
    stream.read_to_string(&mut response).unwrap();
    response[9..12].parse().unwrap()
}

#[cfg(unix)]
#[test]
fn sigterm_tells_the_clients_why_and_finishes_the_save_and_the_journal() {
    use rustix::process::Signal;

    let (_folder, [save, journal]) = paths(["match.save", "match.journal"]);
    let mut server = Server::start(&format!(
        "--log json --bots 3 --inspect 0 --save {save} --record {journal}"
    ));
    let inspector = last_word(&message(&mut server, "inspector at"));
    let invite = last_word(&message(&mut server, "invite arena://"));
    let client =
        std::thread::spawn(move || arena(&format!("join {invite} --headless --ticks 7200")));
    assert!(message(&mut server, "\"joined\"")["client"].is_u64());
    assert_eq!(
        ["/healthz", "/readyz"].map(|path| status(&inspector, path)),
        [200, 200]
    );

    server.signal(Signal::TERM);
    assert!(message(&mut server, "\"stopping\"")["tick"].is_u64());
    let told = String::from_utf8(client.join().unwrap().stderr).unwrap();
    assert!(told.contains("the server is shutting down"), "{told}");
    let output = server.0.wait_with_output().unwrap();
    assert_eq!(output.status.code(), Some(0));

    let (played, again) = (
        serde_json::from_slice::<Value>(&output.stdout).unwrap(),
        replayed(&journal),
    );
    assert!(
        again["hash"] == played["hash"] && again["cut_short"] == false,
        "{again}"
    );
    assert_eq!(
        report(&format!("--fast --ticks 1 --clients 0 --load {save}"))["ticks"],
        1
    );
}

#[test]
fn it_listens_on_a_port_alone_or_a_name_and_names_an_address_in_use() {
    for address in ["0", ":0", "localhost:0"] {
        let output = arena(&format!("serve --ticks 1 --listen {address}"));
        let said = String::from_utf8_lossy(&output.stdout);
        assert!(said.contains("invite arena://127.0.0.1:"), "{output:?}");
    }
    let taken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = taken.local_addr().unwrap();
    let said = refusal(&format!("serve --ticks 1 --listen {}", address.port()));
    assert!(
        said.contains(&format!("cannot bind {address} for TCP")),
        "{said}"
    );
}
