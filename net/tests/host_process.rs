//! What the sockets do to the process as a whole, which is why these tests have one to themselves.
#![cfg(target_os = "linux")]

#[expect(dead_code, reason = "the transports' tests use the rest")]
#[path = "transport/support.rs"]
mod support;

use std::collections::BTreeSet;
use std::ffi::c_int;
use std::sync::Mutex;

use support::*;
use tickwright_net::{Protocol, SocketConfig, TransportEvent};

static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());

#[expect(unsafe_code)]
fn leave_sigpipe_alone() {
    // SAFETY: it installs no handler. This is how a C program starts.
    unsafe { libc::signal(libc::SIGPIPE, libc::SIG_DFL) };
}

#[test]
fn writing_to_a_dead_tcp_peer_does_not_kill_a_host_that_leaves_sigpipe_alone() {
    let _turn = ONE_AT_A_TIME.lock();
    leave_sigpipe_alone();
    for survivor in 0..2 {
        let (server, transport) = Server::start(Protocol::Tcp, SocketConfig::default());
        let mut pair = [transport, server.client(Protocol::Tcp)].map(End::new);
        drive(&mut pair, all_have_events(1));
        pair.swap(0, survivor);
        let [mut end, other] = pair;
        drop(other);
        // A flush does not look for news. The first write draws a reset, and the later ones fail.
        for _ in 0..20 {
            let _ = end.transport.send_datagram(end.peer(), b"anybody?");
            end.transport.flush(ms(0)).unwrap();
            std::thread::sleep(ms(1));
        }
        let mut alone = [end];
        drive(&mut alone, all_have_events(2));
        assert!(matches!(alone[0].events[1], TransportEvent::Closed(..)));
    }
}

/// What has been added to any poll, as `/proc` names it.
static POLLED: Mutex<Vec<String>> = Mutex::new(Vec::new());

/// Takes the place of the C library's function in this program, since neither mio nor Linux objects to a move.
#[expect(unsafe_code)]
#[unsafe(no_mangle)]
unsafe extern "C" fn epoll_ctl(
    poll: c_int,
    operation: c_int,
    descriptor: c_int,
    event: *mut libc::epoll_event,
) -> c_int {
    if operation == libc::EPOLL_CTL_ADD {
        let target = std::fs::read_link(format!("/proc/self/fd/{descriptor}")).unwrap();
        POLLED.lock().unwrap().push(target.display().to_string());
    }
    // SAFETY: the caller's arguments go to the system as they came.
    unsafe { libc::syscall(libc::SYS_epoll_ctl, poll, operation, descriptor, event) as c_int }
}

/// mio leaves it unspecified what happens to a socket that joins a second poll.
#[test]
fn each_socket_of_a_dual_server_and_client_joins_one_poll_only() {
    let _turn = ONE_AT_A_TIME.lock();
    POLLED.lock().unwrap().clear();
    let (server, transport) = Server::start(None, SocketConfig::default());
    let mut ends = [End::new(transport), End::new(server.dual_client(ms(0)))];
    drive(&mut ends, all_have_events(1));
    let mut sockets = POLLED.lock().unwrap().clone();
    sockets.retain(|target| target.starts_with("socket:"));
    // Each side has one for UDP and at least one for TCP.
    assert!(sockets.len() >= 4, "{sockets:?}");
    let distinct = BTreeSet::from_iter(&sockets);
    assert_eq!(distinct.len(), sockets.len(), "{sockets:?}");
}

#[cfg(feature = "nats")]
mod broker {
    use std::io::{BufRead, BufReader, Write};
    use std::net::{Shutdown, TcpListener, TcpStream};

    use serde::{Deserialize, Serialize, Serializer};
    use tickwright::{Catalogue, Event, Kernel};
    use tickwright_net::{Broker, BrokerConfig};

    use super::*;

    /// The broker's end of the connection.
    static DOOMED: Mutex<Option<TcpStream>> = Mutex::new(None);

    #[derive(Event, Clone, Serialize, Deserialize)]
    #[event(name = "test.last_words", codec, brokered)]
    struct LastWords(#[serde(serialize_with = "kill_the_broker")] u8);

    /// The link's thread runs this just before it writes, so it cannot learn of the death first.
    fn kill_the_broker<S: Serializer>(value: &u8, serializer: S) -> Result<S::Ok, S::Error> {
        if let Some(stream) = DOOMED.lock().unwrap().take() {
            // An end and then a reset, after which the very next write is a broken pipe.
            stream.shutdown(Shutdown::Write).unwrap();
            let socket = socket2::SockRef::from(&stream);
            socket.set_linger(Some(ms(0))).unwrap();
        }
        value.serialize(serializer)
    }

    /// Plays a broker as far as the end of its handshake.
    fn welcome(listener: &TcpListener) -> TcpStream {
        let (mut stream, _) = listener.accept().unwrap();
        stream.set_read_timeout(Some(ms(60_000))).unwrap();
        stream
            .write_all(b"INFO {\"max_payload\":1024}\r\n")
            .unwrap();
        let mut lines = BufReader::new(&stream).lines().map(Result::unwrap);
        assert!(lines.any(|line| line == "PING"));
        (&stream).write_all(b"PONG\r\n").unwrap();
        assert!(lines.any(|line| line.starts_with("SUB")));
        stream
    }

    #[test]
    fn writing_to_a_dead_broker_does_not_kill_a_host_that_leaves_sigpipe_alone() {
        let _turn = ONE_AT_A_TIME.lock();
        leave_sigpipe_alone();
        let listener = TcpListener::bind(loopback()).unwrap();
        let url = format!("nats://{}", listener.local_addr().unwrap());
        let broker = Broker::start(BrokerConfig::new(url)).unwrap();
        let mut kernel = Kernel::<()>::builder().build().unwrap();
        kernel.register::<LastWords>().unwrap();
        let link = broker.attach(&mut kernel, &Catalogue::default()).unwrap();
        let stream = welcome(&listener);
        let is_connected = (0..60_000).any(|_| {
            std::thread::sleep(ms(1));
            link.stats().is_connected
        });
        assert!(is_connected);

        *DOOMED.lock().unwrap() = Some(stream);
        assert!(kernel.publish(LastWords(0)).is_ok());
        kernel.step(&mut (), kernel.period());
        // The link has noticed, and comes back.
        welcome(&listener);
    }
}
