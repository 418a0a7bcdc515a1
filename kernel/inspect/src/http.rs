//! Just enough HTTP/1.1: one request for each connection, each on a thread, with every size and wait bounded.

use std::borrow::Cow;
use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use crate::routes::Routes;

const MAX_CONNECTIONS: usize = 64;
/// Browsers send every cookie of this host, whichever port set it.
const MAX_HEAD_BYTES: usize = 64 << 10;
/// The console's own limit.
const MAX_BODY_BYTES: usize = 64 << 10;
/// Each is for the whole. The first is short, so that idle connections cannot make a scrape time out.
const REQUEST_PATIENCE: Duration = Duration::from_secs(3);
const RESPONSE_PATIENCE: Duration = Duration::from_secs(10);
const LINGER: Duration = Duration::from_secs(1);
const TURN_PERIOD: Duration = Duration::from_millis(25);
const GUARDS: &str = "Content-Security-Policy: default-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'\r\n\
    Cross-Origin-Resource-Policy: same-origin\r\nX-Content-Type-Options: nosniff\r\nCache-Control: no-store\r\nConnection: close\r\n";

#[derive(Default)]
pub(crate) struct Request {
    pub(crate) method: String,
    pub(crate) target: String,
    pub(crate) headers: Vec<(String, String)>,
    pub(crate) body: Vec<u8>,
}

impl Request {
    pub(crate) fn header(&self, name: &str) -> Option<&str> {
        let found = self
            .headers
            .iter()
            .find(|(its_name, _)| its_name.eq_ignore_ascii_case(name));
        found.map(|(_, value)| value.as_str())
    }
}

pub(crate) struct Response {
    pub(crate) status: u16,
    pub(crate) content_type: &'static str,
    pub(crate) body: Cow<'static, str>,
}

impl Response {
    pub(crate) fn ok(content_type: &'static str, body: impl Into<Cow<'static, str>>) -> Self {
        Self {
            status: 200,
            content_type,
            body: body.into(),
        }
    }

    pub(crate) fn text(status: u16, text: &str) -> Self {
        Self {
            status,
            ..Self::ok("text/plain", format!("{text}\n"))
        }
    }
}

/// Dropping it closes the port. Connections that are open end by themselves.
pub(crate) struct Server(Option<(mpsc::Sender<()>, JoinHandle<()>)>);

impl Server {
    pub(crate) fn start(listener: TcpListener, routes: Arc<Routes>) -> io::Result<Self> {
        listener.set_nonblocking(true)?;
        let (alive, stopped) = mpsc::channel();
        let serve = move || {
            while stopped.recv_timeout(TURN_PERIOD) == Err(RecvTimeoutError::Timeout) {
                routes.link.collect();
                // Each connection's thread holds one count. Any more wait in the system's queue.
                let room = (MAX_CONNECTIONS + 1).saturating_sub(Arc::strong_count(&routes));
                for stream in listener.incoming().take(room).map_while(Result::ok) {
                    let routes = routes.clone();
                    // A connection that fails is only closed.
                    let _ = thread::Builder::new()
                        .name("inspector-http".into())
                        .spawn(move || attend(&stream, &routes));
                }
            }
        };
        let thread = thread::Builder::new()
            .name("inspector".into())
            .spawn(serve)?;
        Ok(Self(Some((alive, thread))))
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        if let Some((alive, thread)) = self.0.take() {
            drop(alive);
            let _ = thread.join();
        }
    }
}

/// A stream that gives up at a fixed time, however its peer drips.
struct Until<'a>(&'a TcpStream, Instant);

impl<'a> Until<'a> {
    fn after(stream: &'a TcpStream, patience: Duration) -> Self {
        Self(stream, Instant::now() + patience)
    }

    fn time_left(&self) -> io::Result<Option<Duration>> {
        let left = self.1.saturating_duration_since(Instant::now());
        (!left.is_zero())
            .then_some(Some(left))
            .ok_or(io::ErrorKind::TimedOut.into())
    }
}

impl Read for Until<'_> {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        self.0.set_read_timeout(self.time_left()?)?;
        self.0.read(bytes)
    }
}

impl Write for Until<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.set_write_timeout(self.time_left()?)?;
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn attend(stream: &TcpStream, routes: &Routes) -> io::Result<()> {
    // On some systems it takes after its listener.
    stream.set_nonblocking(false)?;
    stream.set_nodelay(true)?;
    let (response, has_body) = match read_request(&mut Until::after(stream, REQUEST_PATIENCE))? {
        Ok(request) => (routes.answer(&request), request.method != "HEAD"),
        Err(refusal) => (refusal, true),
    };
    let Response {
        status,
        content_type,
        body,
    } = response;
    let challenge = if status == 401 {
        "WWW-Authenticate: Bearer\r\n"
    } else {
        ""
    };
    let head = format!(
        "HTTP/1.1 {status} {}\r\nContent-Type: {content_type}; charset=utf-8\r\nContent-Length: {}\r\n{challenge}{GUARDS}\r\n",
        if status == 200 { "OK" } else { "Not Done" },
        body.len()
    );
    let mut output = Until::after(stream, RESPONSE_PATIENCE);
    output.write_all(head.as_bytes())?;
    output.write_all(if has_body { body.as_bytes() } else { &[] })?;
    // Closing with anything unread would reset the connection, and lose the response.
    stream.shutdown(Shutdown::Write)?;
    io::copy(&mut Until::after(stream, LINGER), &mut io::sink()).map(drop)
}

fn read_request(input: &mut impl Read) -> io::Result<Result<Request, Response>> {
    let (mut bytes, mut chunk) = (Vec::new(), [0; 4096]);
    let mut request = loop {
        match input.read(&mut chunk)? {
            0 => return Err(io::ErrorKind::UnexpectedEof.into()),
            len => bytes.extend(&chunk[..len]),
        }
        match parse(&bytes) {
            Ok(Some(request)) => break request,
            Ok(None) if bytes.len() <= MAX_HEAD_BYTES => {}
            Ok(None) | Err(httparse::Error::TooManyHeaders) => {
                return Ok(Err(Response::text(
                    431,
                    "The request's head is over 64 KiB or 64 headers.",
                )));
            }
            Err(error) => {
                return Ok(Err(Response::text(
                    400,
                    &format!("That is not HTTP: {error}."),
                )));
            }
        }
    };
    let len = match request.header("content-length").map_or(Ok(0), str::parse) {
        _ if request.header("transfer-encoding").is_some() => {
            return Ok(Err(Response::text(411, "A body needs a Content-Length.")));
        }
        Ok(len @ 0..=MAX_BODY_BYTES) => len,
        _ => {
            return Ok(Err(Response::text(
                413,
                "Content-Length must be a number up to 65536.",
            )));
        }
    };
    let received = request.body.len().min(len);
    request.body.resize(len, 0);
    input.read_exact(&mut request.body[received..])?;
    Ok(Ok(request))
}

/// `None` while the head is incomplete. The body is what has come of it so far.
fn parse(bytes: &[u8]) -> Result<Option<Request>, httparse::Error> {
    let mut headers = [httparse::EMPTY_HEADER; 64];
    let mut head = httparse::Request::new(&mut headers);
    let httparse::Status::Complete(head_len) = head.parse(bytes)? else {
        return Ok(None);
    };
    let headers = head.headers.iter().map(|header| {
        (
            header.name.to_owned(),
            String::from_utf8_lossy(header.value).into_owned(),
        )
    });
    Ok(Some(Request {
        method: head.method.unwrap_or_default().to_owned(),
        target: head.path.unwrap_or_default().to_owned(),
        headers: headers.collect(),
        body: bytes[head_len..].to_vec(),
    }))
}
