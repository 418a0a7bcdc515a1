//! Two servers and a real NATS server: `$NATS_SERVER`, or else `nats-server` on the path.
//!
//! ```sh
//! cargo test -p tickwright-sim --test fleet
//! ```

#[expect(dead_code, reason = "the arena's other tests use the rest")]
#[path = "arena/support.rs"]
mod support;

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use serde_json::Value;
use support::*;

struct Nats(Child);

impl Nats {
    /// Also returns its port. -1 is any.
    fn start(port: &str) -> (Self, String) {
        let mut command =
            Command::new(std::env::var_os("NATS_SERVER").unwrap_or("nats-server".into()));
        command.args([
            "--addr",
            "127.0.0.1",
            "--port",
            port,
            "--user",
            "ops",
            "--pass",
            "hunter2",
        ]);
        let mut process = command
            .stderr(Stdio::piped())
            .spawn()
            .expect("this test needs nats-server");
        let mut log = BufReader::new(process.stderr.take().unwrap())
            .lines()
            .map_while(Result::ok);
        let port = log.find_map(|line| {
            Some(
                line.split_once("client connections on 127.0.0.1:")?
                    .1
                    .to_owned(),
            )
        });
        thread::spawn(move || log.count());
        (Self(process), port.unwrap())
    }
}

/// With SIGKILL.
impl Drop for Nats {
    fn drop(&mut self) {
        let _ = self.0.kill().and(self.0.wait());
    }
}

/// Repeats a line until it is heard, since the hearer's subscription may be on its way. Returns the hearer's tick.
fn chat(speaker: &Server, hearer: &mut Server, text: &str) -> u64 {
    let (is_unheard, unheard) = mpsc::channel::<()>();
    let heard = thread::scope(|scope| {
        let mut console = speaker.0.stdin.as_ref().unwrap();
        scope.spawn(move || {
            while unheard.recv_timeout(Duration::from_millis(100))
                == Err(mpsc::RecvTimeoutError::Timeout)
            {
                std::io::Write::write_all(&mut console, format!("say {text}\n").as_bytes())
                    .unwrap();
            }
        });
        let _until_heard = is_unheard;
        message(hearer, text)
    });
    println!("{heard}");
    assert_eq!(
        (&heard["message"], &heard["speaker"]),
        (&"chat".into(), &"operator".into())
    );
    number(&heard, "/tick")
}

fn play(invite: &str, ticks: u32) -> Value {
    let output = arena(&format!("join {invite} --headless --ticks {ticks} --json"));
    serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{output:?}"))
}

#[test]
fn two_servers_share_events_and_tick_on_while_the_broker_is_killed_and_restarted() {
    let (nats, port) = Nats::start("-1");
    let (_folder, [secrets, journal, save]) = paths(["nats.toml", "east.journal", "east.save"]);
    std::fs::write(&secrets, "user = 'ops'\npassword = 'hunter2'\n").unwrap();
    let mut servers = [
        format!("--server-name east --nats nats://ops:hunter2@127.0.0.1:{port} --record {journal} --save {save}"),
        format!("--server-name west --nats 127.0.0.1:{port} --nats-config {secrets} --no-udp --matches 1"),
    ]
    .map(|flags| Server::start(&format!("--log json --bots 3 {flags}")));
    let invites = servers
        .each_mut()
        .map(|server| last_word(&message(server, "invite arena://")));
    let [mut east, mut west] = servers;
    let before = [
        chat(&west, &mut east, "line one"),
        chat(&east, &mut west, "line two"),
    ];

    drop(nats);
    [&mut east, &mut west]
        .into_iter()
        .for_each(|server| println!("{}", server.await_message("the broker is lost")));
    let [over_quic, over_tcp] = invites.map(|invite| play(&invite, 60));
    println!("with the broker down: {over_quic} {over_tcp}");
    assert!(
        over_tcp["transport"] == "tcp"
            && number(&over_tcp, "/ghosts") > 0
            && number(&over_quic, "/ghosts") > 0
    );

    let _nats = Nats::start(&port);
    let after = [
        chat(&west, &mut east, "three"),
        chat(&east, &mut west, "four"),
    ];
    assert!(after[0] > before[0] + 60 && after[1] > before[1] + 60);
    let [east, west] = [east, west].map(quit);
    for report in [&east, &west] {
        println!("{}", report["broker"]);
        assert_eq!(
            ["connections", "dropped", "rejected"]
                .map(|key| number(&report["broker"], &format!("/{key}"))),
            [2, 0, 0]
        );
    }
    assert_eq!(replayed(&journal)["hash"], east["hash"]);
    assert_eq!(
        report(&format!("--fast --ticks 1 --clients 0 --load {save}"))["ticks"],
        1
    );
}

#[test]
fn a_wrong_password_is_reported_and_not_repeated() {
    let (_nats, port) = Nats::start("-1");
    let mut server = Server::start(&format!(
        "--log json --bots 0 --nats nats://ops:hunter3@127.0.0.1:{port}"
    ));
    assert!(
        !server
            .await_message("authorization violation")
            .contains("hunter")
    );
    server.ask("say", "nothing to say");
    assert_eq!(quit(server)["broker"]["connections"], 0);
    let refused = arena("serve --ticks 1 --nats nats://ops:hunter/3@127.0.0.1");
    assert!(!refused.status.success() && !format!("{refused:?}").contains("hunter"));
}
