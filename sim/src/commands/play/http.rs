//! The page's server: a few embedded files and one WebSocket, on loopback, for its own origin alone.

use std::io;
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::sync::mpsc::SyncSender;
use std::time::Duration;

use tickwright_inspect::http::{ForeignSource, Request, Response, Server, Site};
use tungstenite::handshake::derive_accept_key;

use super::messages::Order;
use super::socket;
use crate::client::screen::Screen;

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

struct Page {
    port: u16,
    screen: Screen,
    orders: SyncSender<Order>,
}

/// Serves the page until the server is dropped.
pub fn serve(
    port: u16,
    screen: Screen,
    orders: SyncSender<Order>,
) -> io::Result<(Server, SocketAddr)> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))?;
    let address = listener.local_addr()?;
    let page = Page {
        port: address.port(),
        screen,
        orders,
    };
    Ok((Server::start(listener, "page", TIMEOUT, page)?, address))
}

impl Site for Page {
    fn answer(&self, request: &Request) -> Response {
        answer(request, self.port)
    }

    fn take_over(&self, stream: &TcpStream) -> io::Result<()> {
        stream.set_write_timeout(Some(TIMEOUT))?;
        socket::converse(stream, &self.screen, &self.orders)
    }
}

fn answer(request: &Request, port: u16) -> Response {
    let source = request.check_source(|name, its_port| {
        matches!(name, "127.0.0.1" | "localhost") && its_port.unwrap_or(80) == port
    });
    if source == Err(ForeignSource::Host) || request.header("host").is_none() {
        return Response::text(403, "This page is served only as 127.0.0.1 or localhost.");
    }
    // No proxy stands before this page, so its origin is never HTTPS.
    let has_fit_origin = match request.header("origin") {
        Some(origin) => origin.starts_with("http://"),
        None => request.path() != "/socket",
    };
    if source.is_err() || !has_fit_origin {
        return Response::text(403, "Only the game's own page may connect.");
    }
    match (request.method(), request.path()) {
        ("GET", "/socket") => match request.header("sec-websocket-key") {
            Some(key) => Response::upgrade("websocket")
                .with_header("Sec-WebSocket-Accept", &derive_accept_key(key.as_bytes())),
            None => Response::text(400, "This is a WebSocket."),
        },
        ("GET", path) => match FILES.iter().find(|(name, ..)| *name == path) {
            Some(&(_, content_type, body)) => Response::ok(content_type, body),
            None => Response::text(404, "There is no such file."),
        },
        _ => Response::text(405, "Only GET is served."),
    }
}

#[test]
fn only_the_pages_own_host_and_origin_are_served() {
    let status = |line: &str, host: &str, origin: Option<&str>| {
        let origin = origin
            .map(|origin| format!("Origin: {origin}\r\n"))
            .unwrap_or_default();
        let head =
            format!("{line} HTTP/1.1\r\nHost: {host}\r\n{origin}Sec-WebSocket-Key: a\r\n\r\n");
        assert!(Request::read(&head.as_bytes()[..head.len() - 2]).is_err());
        answer(&Request::read(head.as_bytes()).unwrap().unwrap(), 8000).status()
    };
    for (line, host, origin, expected) in [
        ("GET /?a", "127.0.0.1:8000", None, 200),
        (
            "GET /socket",
            "localhost:8000",
            Some("http://localhost:8000"),
            101,
        ),
        ("GET /socket", "127.0.0.1:8000", None, 403),
        ("GET /socket", "127.0.0.1:8000", Some("null"), 403),
        (
            "GET /socket",
            "127.0.0.1:8000",
            Some("http://127.0.0.1:8001"),
            403,
        ),
        (
            "GET /socket",
            "game.example:8000",
            Some("http://game.example:8000"),
            403,
        ),
        (
            "GET /socket",
            "localhost:8000",
            Some("https://localhost:8000"),
            403,
        ),
        ("GET /", "127.0.0.1:8001", None, 403),
        ("GET /", "127.0.0.1:80000", None, 403),
        ("GET /../Cargo.toml", "127.0.0.1:8000", None, 404),
        ("POST /", "127.0.0.1:8000", None, 405),
    ] {
        assert_eq!(
            status(line, host, origin),
            expected,
            "{line} {host} {origin:?}"
        );
    }
}
