//! Who may do what.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use subtle::ConstantTimeEq;

use crate::Error;
use crate::http::{ForeignSource, Request, Response, split_host};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Need {
    /// The page's files, which tell nothing of the kernel.
    Nothing,
    Reading,
    Control,
}

pub(crate) struct Access {
    is_loopback: bool,
    is_open_to_read: bool,
    has_control: bool,
    token: Option<String>,
    hosts: Vec<String>,
}

impl Access {
    pub(crate) fn new(
        listens_on: IpAddr,
        has_control: bool,
        token: Option<String>,
        hosts: Vec<String>,
    ) -> Result<Self, Error> {
        // A name means that a proxy brings requests from elsewhere.
        let is_loopback = listens_on.to_canonical().is_loopback() && hosts.is_empty();
        let is_open_to_read = is_loopback && token.is_none();
        let hosts = hosts
            .iter()
            .map(|host| split_host(host).0.to_owned())
            .collect();
        let token = match token {
            Some(token) => Some(checked(token.trim())?),
            None => (has_control || !is_loopback)
                .then(random_token)
                .transpose()?,
        };
        Ok(Self {
            is_loopback,
            is_open_to_read,
            has_control,
            token,
            hosts,
        })
    }

    pub(crate) fn token(&self) -> Option<&str> {
        self.token.as_deref()
    }

    pub(crate) fn check(&self, request: &Request, need: Need) -> Result<(), Response> {
        // On any port, since a tunnel has one of its own.
        let source = request.check_source(|name, _| self.answers_to(name));
        if source == Err(ForeignSource::Host) {
            return Err(Response::text(
                403,
                "The inspector does not answer to this host name. Use its address, or allow the name.",
            ));
        }
        // A browser sends no Origin for another site's image, script or link, which could still switch timing on.
        let is_embedded = need != Need::Nothing
            && request
                .header("sec-fetch-site")
                .is_some_and(|site| site != "same-origin" && site != "none")
            && (request.header("sec-fetch-dest") != Some("document") || request.query().is_some());
        if source.is_err() || is_embedded {
            return Err(Response::text(
                403,
                "Only the inspector's own page may ask.",
            ));
        }
        match need {
            Need::Nothing => Ok(()),
            Need::Reading if self.is_open_to_read => Ok(()),
            Need::Control if !self.has_control => Err(Response::text(
                403,
                "The inspector is read-only: the host has not switched control on.",
            )),
            _ => self.check_token(request),
        }
    }

    fn check_token(&self, request: &Request) -> Result<(), Response> {
        let shown = (request
            .header("authorization")
            .and_then(|value| value.split_once(' ')))
        .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
        let cause = match shown.zip(self.token()) {
            Some(((_, shown), token)) if shown.trim().as_bytes().ct_eq(token.as_bytes()).into() => {
                return Ok(());
            }
            Some(_) => "The token is wrong.",
            None => "This needs the token.",
        };
        Err(Response::text(401, cause).with_header("WWW-Authenticate", "Bearer"))
    }

    fn answers_to(&self, name: &str) -> bool {
        let ip = match name
            .strip_prefix('[')
            .and_then(|name| name.strip_suffix(']'))
        {
            Some(name) => name.parse::<Ipv6Addr>().map(IpAddr::from),
            None => name.parse::<Ipv4Addr>().map(IpAddr::from),
        };
        let mut names = self.hosts.iter().map(String::as_str).chain(["localhost"]);
        ip.is_ok_and(|ip| ip.to_canonical().is_loopback() || !self.is_loopback)
            || names.any(|known| known.eq_ignore_ascii_case(name))
    }
}

fn checked(token: &str) -> Result<String, Error> {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-._~+/=".contains(c);
    let is_good = (16..=256).contains(&token.len()) && token.chars().all(is_plain);
    is_good.then(|| token.to_owned()).ok_or(Error::BadToken)
}

fn random_token() -> Result<String, Error> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).map_err(|error| Error::System(io::Error::from(error)))?;
    Ok(format!("{:032x}", u128::from_ne_bytes(bytes)))
}

#[test]
fn beyond_loopback_reading_needs_the_token_and_names_must_be_allowed() {
    let access = Access::new(
        [0, 0, 0, 0].into(),
        false,
        None,
        vec!["Game.example:8080".to_owned()],
    )
    .unwrap();
    let bearer = format!("Bearer {}", access.token().unwrap());
    let status = |host: &str, token: &str, need| {
        let head = format!("GET / HTTP/1.1\r\nHost: {host}\r\nAuthorization: {token}\r\n\r\n");
        let request = Request::read(head.as_bytes()).unwrap().unwrap();
        access
            .check(&request, need)
            .map_or_else(|refusal| refusal.status(), |()| 200)
    };
    for host in [
        "192.0.2.1:80",
        "[2001:db8::1]:9",
        "[::1]",
        "game.example",
        "localhost:1",
    ] {
        assert_eq!(status(host, "", Need::Nothing), 200, "{host}");
        assert_eq!(status(host, "", Need::Reading), 401);
        assert_eq!(
            status(host, &bearer[..bearer.len() - 1], Need::Reading),
            401
        );
        assert_eq!(status(host, &bearer, Need::Reading), 200);
        assert_eq!(status(host, &bearer, Need::Control), 403);
    }
    for host in [
        "",
        "other.example",
        "localhost.other.example:80",
        "192.0.2.1.example",
    ] {
        assert_eq!(status(host, &bearer, Need::Reading), 403, "{host}");
    }
}
