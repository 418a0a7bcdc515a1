//! A C host does not ignore SIGPIPE as a Rust one does. That is process-wide, so this test stands alone.
#![cfg(unix)]

use std::io::{Read, Write};
use std::net::TcpStream;

use tickwright::Kernel;
use tickwright_inspect::{Inspector, InspectorConfig};

#[test]
#[expect(unsafe_code)]
fn a_visitor_who_hangs_up_does_not_kill_the_host() {
    // SAFETY: it installs no handler. This is how a C program starts.
    unsafe { libc::signal(libc::SIGPIPE, libc::SIG_DFL) };
    let mut kernel = Kernel::<()>::builder().build().unwrap();
    let inspector = Inspector::attach(&mut kernel, InspectorConfig::default()).unwrap();
    let ask = || {
        let mut stream = TcpStream::connect(inspector.address()).unwrap();
        let request = format!("GET / HTTP/1.1\r\nHost: {}\r\n\r\n", inspector.address());
        stream.write_all(request.as_bytes()).unwrap();
        stream
    };
    for _ in 0..20 {
        // The answer's head draws a reset, and writing its body fails.
        drop(ask());
        let mut answer = String::new();
        ask().read_to_string(&mut answer).unwrap();
        assert!(answer.starts_with("HTTP/1.1 200"), "{answer}");
    }
}
