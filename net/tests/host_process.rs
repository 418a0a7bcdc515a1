//! What the sockets do to the process as a whole, which is why these tests have one to themselves.
#![cfg(target_os = "linux")]

#[expect(dead_code, reason = "the transports' tests use the rest")]
#[path = "transport/support.rs"]
mod support;

use std::sync::Mutex;

use support::*;
use tickwright_net::{Protocol, SocketConfig, TransportEvent};

static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());

#[test]
#[expect(unsafe_code)]
fn writing_to_a_dead_tcp_peer_does_not_kill_a_host_that_leaves_sigpipe_alone() {
    let _turn = ONE_AT_A_TIME.lock();
    // SAFETY: it installs no handler. This is how a C program starts.
    unsafe { libc::signal(libc::SIGPIPE, libc::SIG_DFL) };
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

#[test]
fn both_protocols_share_one_poll_from_the_start() {
    let _turn = ONE_AT_A_TIME.lock();
    let polls = || {
        let descriptors = std::fs::read_dir("/proc/self/fd").unwrap();
        let targets = descriptors.filter_map(|entry| entry.ok()?.path().read_link().ok());
        (targets.filter(|target| target.as_os_str() == "anon_inode:[eventpoll]")).count()
    };
    let (server, _transport) = Server::start(None, SocketConfig::default());
    assert_eq!(polls(), 1);
    let _client = server.dual_client(ms(1000));
    assert_eq!(polls(), 2);
}
