//! Taking connections, and attending to each.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use super::request::Request;
use super::response::Response;

const MAX_CONNECTIONS: usize = 64;
/// For the whole of a response.
const RESPONSE_PATIENCE: Duration = Duration::from_secs(10);
const LINGER: Duration = Duration::from_secs(1);
const TURN_PERIOD: Duration = Duration::from_millis(25);

/// What a [`Server`] serves.
pub trait Site: Send + Sync + 'static {
    /// Runs on the connection's own thread, so it may block.
    fn answer(&self, request: &Request) -> Response;

    /// Has the connection after a [`Response::upgrade`], with no timeouts. The connection closes when this returns.
    ///
    /// # Errors
    /// Any error only closes the connection.
    fn take_over(&self, _stream: &TcpStream) -> io::Result<()> {
        Ok(())
    }

    /// Runs on the server's thread every 25 ms.
    fn poll(&self) {}
}

/// Serves up to 64 connections at once. Dropping it closes the port, and connections that are open end by themselves.
#[derive(Debug)]
pub struct Server(Option<(mpsc::Sender<()>, JoinHandle<()>)>);

impl Server {
    /// Starts a thread called `name`. A client has `request_patience` to send the whole of its request.
    ///
    /// # Errors
    /// The system refuses the thread, or to make the listener non-blocking.
    pub fn start(
        listener: TcpListener,
        name: &'static str,
        request_patience: Duration,
        site: impl Site,
    ) -> io::Result<Self> {
        let site: Arc<dyn Site> = Arc::new(site);
        listener.set_nonblocking(true)?;
        let (alive, stopped) = mpsc::channel();
        let serve = move || {
            while stopped.recv_timeout(TURN_PERIOD) == Err(RecvTimeoutError::Timeout) {
                site.poll();
                // Each connection's thread holds one count. Any more wait in the system's queue.
                let room = (MAX_CONNECTIONS + 1).saturating_sub(Arc::strong_count(&site));
                for stream in listener.incoming().take(room).map_while(Result::ok) {
                    let site = site.clone();
                    // A connection that fails is only closed.
                    let _ = thread::Builder::new()
                        .name(format!("{name}-http"))
                        .spawn(move || attend(&stream, request_patience, &*site));
                }
            }
        };
        let thread = thread::Builder::new().name(name.into()).spawn(serve)?;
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

fn attend(stream: &TcpStream, request_patience: Duration, site: &dyn Site) -> io::Result<()> {
    // On some systems a stream is non-blocking if its listener is.
    stream.set_nonblocking(false)?;
    stream.set_nodelay(true)?;
    let (response, has_body) = match Request::read(Until::after(stream, request_patience))? {
        Ok(request) => (site.answer(&request), request.method() != "HEAD"),
        Err(refusal) => (refusal, true),
    };
    let mut output = Until::after(stream, RESPONSE_PATIENCE);
    output.write_all(response.head().as_bytes())?;
    if response.status() == Response::SWITCHING_PROTOCOLS {
        stream.set_read_timeout(None)?;
        stream.set_write_timeout(None)?;
        return site.take_over(stream);
    }
    if has_body {
        output.write_all(response.body().as_bytes())?;
    }
    // Closing with anything unread would reset the connection, and lose the response.
    stream.shutdown(Shutdown::Write)?;
    io::copy(&mut Until::after(stream, LINGER), &mut io::sink()).map(drop)
}
