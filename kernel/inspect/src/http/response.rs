//! A response, and how it is written.

use std::borrow::Cow;

const GUARDS: &str = "Content-Security-Policy: default-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'\r\n\
    Cross-Origin-Resource-Policy: same-origin\r\nX-Content-Type-Options: nosniff\r\nCache-Control: no-store\r\nConnection: close\r\n";

/// A response in UTF-8. Its headers keep other sites from embedding it, and browsers from caching it.
#[derive(Debug)]
pub struct Response {
    status: u16,
    /// Whole lines.
    headers: String,
    body: Cow<'static, str>,
}

impl Response {
    pub(super) const SWITCHING_PROTOCOLS: u16 = 101;

    /// A 200. `content_type` is without the charset.
    pub fn ok(content_type: &str, body: impl Into<Cow<'static, str>>) -> Self {
        let body = body.into();
        let headers = format!("Content-Length: {}\r\n{GUARDS}", body.len());
        Self {
            status: 200,
            headers,
            body,
        }
        .with_header("Content-Type", &format!("{content_type}; charset=utf-8"))
    }

    /// One line of plain text.
    pub fn text(status: u16, text: &str) -> Self {
        Self {
            status,
            ..Self::ok("text/plain", format!("{text}\n"))
        }
    }

    /// A 101, after which the connection goes to [`Site::take_over`](super::Site::take_over).
    pub fn upgrade(protocol: &str) -> Self {
        Self {
            status: Self::SWITCHING_PROTOCOLS,
            headers: "Connection: Upgrade\r\n".to_owned(),
            body: Cow::default(),
        }
        .with_header("Upgrade", protocol)
    }

    /// Adds a header. Control characters are left out of `value`, so it cannot start another.
    #[must_use]
    pub fn with_header(mut self, name: &'static str, value: &str) -> Self {
        self.headers += &format!("{name}: {}\r\n", value.replace(char::is_control, ""));
        self
    }

    /// Such as 200.
    pub fn status(&self) -> u16 {
        self.status
    }

    pub(super) fn head(&self) -> String {
        let reason = match self.status {
            Self::SWITCHING_PROTOCOLS => "Switching Protocols",
            200 => "OK",
            _ => "Not Done",
        };
        format!("HTTP/1.1 {} {reason}\r\n{}\r\n", self.status, self.headers)
    }

    pub(super) fn body(&self) -> &str {
        &self.body
    }
}

#[test]
fn a_headers_value_cannot_start_another_line() {
    let head = Response::upgrade("a\r\nb: c").head();
    assert!(head.ends_with("\r\nUpgrade: ab: c\r\n\r\n"), "{head}");
}
