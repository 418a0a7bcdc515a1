//! The page's server: a few embedded files and one WebSocket, on loopback, for its own origin alone.

use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::mpsc::SyncSender;
use std::thread;
use std::time::{Duration, Instant};

use tungstenite::handshake::derive_accept_key;

use super::messages::Order;
use super::socket;
use crate::client::screen::Screen;

const MAX_CONNECTIONS: usize = 64;
/// Browsers send every cookie of this host, whichever port set it.
const MAX_HEAD_BYTES: usize = 64 << 10;
const TIMEOUT: Duration = Duration::from_secs(10);
const SCRIPT: &str = "text/javascript";
const FILES: [(&str, &str, &str); 8] = [
    ("/", "text/html", include_str!("../../../web/index.html")),
    (
        "/style.css",
        "text/css",
        include_str!("../../../web/style.css"),
    ),
    ("/main.js", SCRIPT, include_str!("../../../web/main.js")),
    (
        "/controls.js",
        SCRIPT,
        include_str!("../../../web/controls.js"),
    ),
    ("/hud.js", SCRIPT, include_str!("../../../web/hud.js")),
    ("/scene.js", SCRIPT, include_str!("../../../web/scene.js")),
    (
        "/sprites.js",
        SCRIPT,
        include_str!("../../../web/sprites.js"),
    ),
    (
        "/terrain.js",
        SCRIPT,
        include_str!("../../../web/terrain.js"),
    ),
];
const GUARDS: &str = "Content-Security-Policy: default-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'\r\n\
    Cross-Origin-Resource-Policy: same-origin\r\nX-Content-Type-Options: nosniff\r\nCache-Control: no-store\r\nConnection: close\r\n";

#[derive(Debug, PartialEq)]
enum Answer {
    /// Its type and its text.
    File(&'static str, &'static str),
    /// With the key that accepts it.
    Socket(String),
    /// The status, and the cause.
    Refusal(&'static str, &'static str),
}

/// Its threads last as long as the process.
pub fn serve(port: u16, screen: Screen, orders: SyncSender<Order>) -> io::Result<SocketAddr> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))?;
    let (address, shared) = (listener.local_addr()?, Arc::new((screen, orders)));
    let accept = move || loop {
        match listener.accept() {
            // Each connection's thread holds one count.
            Ok((stream, _)) if Arc::strong_count(&shared) <= MAX_CONNECTIONS => {
                let shared = shared.clone();
                // A connection that fails is only closed, and the page says so.
                let _ = thread::Builder::new()
                    .name("page".into())
                    .spawn(move || attend(stream, address.port(), &shared.0, &shared.1));
            }
            _ => thread::sleep(Duration::from_millis(10)),
        }
    };
    thread::Builder::new()
        .name("pages".into())
        .spawn(accept)
        .map(|_| address)
}

fn attend(
    mut stream: TcpStream,
    port: u16,
    screen: &Screen,
    orders: &SyncSender<Order>,
) -> io::Result<()> {
    stream.set_nodelay(true)?;
    stream.set_read_timeout(Some(TIMEOUT))?;
    stream.set_write_timeout(Some(TIMEOUT))?;
    let (start, mut head, mut chunk) = (Instant::now(), Vec::new(), [0; 4096]);
    let answer = loop {
        match stream.read(&mut chunk)? {
            len if len == 0 || start.elapsed() > TIMEOUT => return Ok(()),
            len => head.extend(&chunk[..len]),
        }
        if let Some(answer) = answer(&head, port) {
            break answer;
        }
    };
    let (status, content_type, body) = match answer {
        Answer::File(content_type, body) => ("200 OK", content_type, body),
        Answer::Refusal(status, cause) => (status, "text/plain", cause),
        Answer::Socket(key) => {
            let head = format!(
                "HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\nConnection: Upgrade\r\nSec-WebSocket-Accept: {key}\r\n\r\n"
            );
            stream.write_all(head.as_bytes())?;
            stream.set_read_timeout(None)?;
            return socket::converse(&stream, screen, orders);
        }
    };
    let response = format!(
        "HTTP/1.1 {status}\r\nContent-Type: {content_type}; charset=utf-8\r\nContent-Length: {}\r\n{GUARDS}\r\n{body}",
        body.len()
    );
    stream.write_all(response.as_bytes())
}

/// `None` while the request's head is incomplete.
fn answer(head: &[u8], port: u16) -> Option<Answer> {
    let mut headers = [httparse::EMPTY_HEADER; 64];
    let mut request = httparse::Request::new(&mut headers);
    match request.parse(head) {
        _ if head.len() > MAX_HEAD_BYTES => {
            return Some(Answer::Refusal(
                "431 Request Header Fields Too Large",
                "The request is over 64 KiB.",
            ));
        }
        Ok(httparse::Status::Partial) => return None,
        Ok(httparse::Status::Complete(_)) => {}
        Err(_) => return Some(Answer::Refusal("400 Bad Request", "That is not HTTP.")),
    }
    let header = |name: &str| {
        let header = request
            .headers
            .iter()
            .find(|header| header.name.eq_ignore_ascii_case(name))?;
        Some(str::from_utf8(header.value).unwrap_or_default())
    };
    // Another name that resolves to loopback would make a stranger's page the same origin as this.
    let is_ours = |host: &&str| {
        let (name, its_port) = host.split_once(':').unwrap_or((host, "80"));
        matches!(name, "127.0.0.1" | "localhost") && its_port.parse() == Ok(port)
    };
    let Some(host) = header("host").filter(is_ours) else {
        return Some(Answer::Refusal(
            "403 Forbidden",
            "This page is served only as 127.0.0.1 or localhost.",
        ));
    };
    let is_own_origin = header("origin").map(|origin| origin.strip_prefix("http://") == Some(host));
    let path = request.path?.split('?').next()?;
    Some(match (request.method?, path, is_own_origin) {
        (_, _, Some(false)) | (_, "/socket", None) => {
            Answer::Refusal("403 Forbidden", "Only the game's own page may connect.")
        }
        ("GET", "/socket", _) => match header("sec-websocket-key") {
            Some(key) => Answer::Socket(derive_accept_key(key.as_bytes())),
            None => Answer::Refusal("400 Bad Request", "This is a WebSocket."),
        },
        ("GET", ..) => match FILES.iter().find(|(name, ..)| *name == path) {
            Some(&(_, content_type, body)) => Answer::File(content_type, body),
            None => Answer::Refusal("404 Not Found", "There is no such file."),
        },
        _ => Answer::Refusal("405 Method Not Allowed", "Only GET is served."),
    })
}

#[test]
fn only_the_pages_own_host_and_origin_are_served() {
    let status = |line: &str, host: &str, origin: Option<&str>| {
        let origin = origin
            .map(|origin| format!("Origin: {origin}\r\n"))
            .unwrap_or_default();
        let head =
            format!("{line} HTTP/1.1\r\nHost: {host}\r\n{origin}Sec-WebSocket-Key: a\r\n\r\n");
        assert_eq!(answer(&head.as_bytes()[..head.len() - 2], 8000), None);
        match answer(head.as_bytes(), 8000).unwrap() {
            Answer::File(..) => "200",
            Answer::Socket(_) => "101",
            Answer::Refusal(status, _) => &status[..3],
        }
    };
    for (line, host, origin, expected) in [
        ("GET /?a", "127.0.0.1:8000", None, "200"),
        (
            "GET /socket",
            "localhost:8000",
            Some("http://localhost:8000"),
            "101",
        ),
        ("GET /socket", "127.0.0.1:8000", None, "403"),
        ("GET /socket", "127.0.0.1:8000", Some("null"), "403"),
        (
            "GET /socket",
            "127.0.0.1:8000",
            Some("http://127.0.0.1:8001"),
            "403",
        ),
        (
            "GET /socket",
            "game.example:8000",
            Some("http://game.example:8000"),
            "403",
        ),
        ("GET /", "127.0.0.1:80000", None, "403"),
        ("GET /../Cargo.toml", "127.0.0.1:8000", None, "404"),
        ("POST /", "127.0.0.1:8000", None, "405"),
    ] {
        assert_eq!(
            status(line, host, origin),
            expected,
            "{line} {host} {origin:?}"
        );
    }
}
