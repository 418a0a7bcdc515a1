//! Reading a request, and checking where it comes from.

use std::io::{self, Read};

use super::response::Response;

/// Browsers send every cookie of this host, whichever port set it.
const MAX_HEAD_BYTES: usize = 64 << 10;
/// The console's own limit.
const MAX_BODY_BYTES: usize = 64 << 10;

/// A whole request.
#[derive(Debug)]
pub struct Request {
    method: String,
    target: String,
    headers: Vec<(String, String)>,
    body: Vec<u8>,
}

/// Why a request may have been made by a stranger's page.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ForeignSource {
    /// The site does not answer to its `Host`.
    Host,
    /// Its `Origin` is not the page at its `Host`.
    Origin,
}

impl Request {
    /// Reads one request. One that is malformed or too large gives the response that refuses it.
    ///
    /// # Errors
    /// `input` fails, or ends before the request does.
    pub fn read(mut input: impl Read) -> io::Result<Result<Self, Response>> {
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

    /// Such as `GET`.
    pub fn method(&self) -> &str {
        &self.method
    }

    /// The target, up to any `?`.
    pub fn path(&self) -> &str {
        self.target
            .split_once('?')
            .map_or(&self.target, |(path, _)| path)
    }

    /// What follows the target's `?`, if it has one.
    pub fn query(&self) -> Option<&str> {
        self.target.split_once('?').map(|(_, query)| query)
    }

    /// The value of the first header with this name, in any case.
    pub fn header(&self, name: &str) -> Option<&str> {
        let found = self
            .headers
            .iter()
            .find(|(its_name, _)| its_name.eq_ignore_ascii_case(name));
        found.map(|(_, value)| value.as_str())
    }

    /// At most 64 KiB.
    pub fn body(&self) -> &[u8] {
        &self.body
    }

    /// Keeps out the pages of other sites. `answers_to` is given the name and the port in the `Host` header.
    ///
    /// It should accept only known names, since a stranger can point any name here and so make their page the same
    /// origin. A request with neither `Host` nor `Origin` is from no browser, and passes.
    ///
    /// # Errors
    /// The header that is at fault.
    pub fn check_source(
        &self,
        answers_to: impl FnOnce(&str, Option<u16>) -> bool,
    ) -> Result<(), ForeignSource> {
        let host = self.header("host");
        if host
            .map(split_host)
            .is_some_and(|(name, port)| !answers_to(name, port))
        {
            return Err(ForeignSource::Host);
        }
        let is_own = |origin: &str| {
            let its_host = (origin.strip_prefix("http://")).or(origin.strip_prefix("https://"));
            (its_host.zip(host)).is_some_and(|(its_host, host)| its_host.eq_ignore_ascii_case(host))
        };
        match self.header("origin").is_none_or(is_own) {
            true => Ok(()),
            false => Err(ForeignSource::Origin),
        }
    }
}

/// The name, and the port if there is a valid one.
pub(crate) fn split_host(host: &str) -> (&str, Option<u16>) {
    host.rsplit_once(':')
        .and_then(|(name, port)| Some((name, Some(port.parse().ok()?))))
        .unwrap_or((host, None))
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
