//! Where the broker is, and how to be let in.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use async_nats::{ConnectOptions, ServerAddr};
use percent_encoding::percent_decode_str;
use tickwright::read_text;

use super::credentials::Credentials;
use super::tls::{self, CertificateTrust};
use super::{BrokerError, subjects};

const MAX_FILE_BYTES: usize = 1 << 20;
/// The client gives a broker up after three of these without an answer.
const PING_PERIOD: Duration = Duration::from_secs(2);
/// What the client holds is beyond our counting, so it holds little.
const CLIENT_QUEUE_MESSAGES: usize = 32;

/// A [`Broker`](crate::Broker)'s settings, which [`start`](crate::Broker::start) checks. Its `Debug` shows no
/// credential.
#[derive(Clone)]
#[must_use]
pub struct BrokerConfig {
    urls: String,
    pub(super) prefix: String,
    pub(super) buffer_bytes: usize,
    user_and_password: Option<(String, String)>,
    token: Option<String>,
    credentials_file: Option<PathBuf>,
    pub(super) requires_tls: bool,
    pub(super) root_certificates: Option<PathBuf>,
    pub(super) client_certificate: Option<(PathBuf, PathBuf)>,
}

impl BrokerConfig {
    /// One or more URLs with commas between them, each `nats://HOST:PORT` or `tls://HOST:PORT`. A percent-encoded
    /// `USER:PASSWORD@` or `TOKEN@` may come before the host.
    pub fn new(urls: impl Into<String>) -> Self {
        Self {
            urls: urls.into(),
            prefix: "tickwright".to_owned(),
            buffer_bytes: 4 << 20,
            user_and_password: None,
            token: None,
            credentials_file: None,
            requires_tls: false,
            root_certificates: None,
            client_certificate: None,
        }
    }

    /// The first words of each subject, which keep fleets apart. The default is `tickwright`.
    pub fn prefix(mut self, prefix: impl Into<String>) -> Self {
        self.prefix = prefix.into();
        self
    }

    /// What may wait for the broker, and again for the kernel, in each link: 1 KiB to 1 GiB, and 4 MiB by default.
    pub fn buffer_bytes(mut self, bytes: usize) -> Self {
        self.buffer_bytes = bytes;
        self
    }

    /// Logs in with these.
    pub fn user_and_password(
        mut self,
        user: impl Into<String>,
        password: impl Into<String>,
    ) -> Self {
        self.user_and_password = Some((user.into(), password.into()));
        self
    }

    /// Logs in with this.
    pub fn token(mut self, token: impl Into<String>) -> Self {
        self.token = Some(token.into());
        self
    }

    /// Logs in with a `.creds` file, which holds a JWT and its key.
    pub fn credentials_file(mut self, path: impl Into<PathBuf>) -> Self {
        self.credentials_file = Some(path.into());
        self
    }

    /// Refuses a broker without TLS, as a `tls://` URL or any certificate here does too.
    pub fn require_tls(mut self, is_required: bool) -> Self {
        self.requires_tls = is_required;
        self
    }

    /// Trusts the authorities in this PEM file, in place of the system's.
    pub fn root_certificates(mut self, path: impl Into<PathBuf>) -> Self {
        self.root_certificates = Some(path.into());
        self
    }

    /// Shows the broker this certificate. Both are PEM files.
    pub fn client_certificate(
        mut self,
        certificate: impl Into<PathBuf>,
        key: impl Into<PathBuf>,
    ) -> Self {
        self.client_certificate = Some((certificate.into(), key.into()));
        self
    }
}

impl fmt::Debug for BrokerConfig {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("BrokerConfig")
            .field("prefix", &self.prefix)
            .finish_non_exhaustive()
    }
}

/// A config that has been checked.
pub(super) struct CheckedConfig {
    pub(super) config: BrokerConfig,
    /// Without credentials, since the client logs them.
    pub(super) servers: Vec<ServerAddr>,
    credentials: Option<Credentials>,
}

impl CheckedConfig {
    pub(super) fn check(mut config: BrokerConfig) -> Result<Self, BrokerError> {
        let flaw = |cause: &str| BrokerError::Setting(cause.to_owned());
        if !subjects::is_prefix(&config.prefix) {
            return Err(flaw(
                "the prefix must be up to 128 letters, digits, `_` and `-`, in words with dots between them",
            ));
        }
        if !(1 << 10..=1 << 30).contains(&config.buffer_bytes) {
            return Err(flaw("the buffer must be from 1,024 to 1,073,741,824 bytes"));
        }
        let urls = std::mem::take(&mut config.urls);
        let servers = urls
            .split(',')
            .map(|url| take_credentials(url.trim(), &mut config))
            .collect::<Option<_>>();
        let servers = servers.ok_or_else(|| flaw("a URL must be nats://HOST:PORT or tls://HOST:PORT, with any password in it percent-encoded"))?;
        tls::check_files(&config)?;
        config.requires_tls |=
            config.root_certificates.is_some() || config.client_certificate.is_some();
        let credentials = config
            .credentials_file
            .as_deref()
            .map(read_credentials)
            .transpose()?;
        Ok(Self {
            config,
            servers,
            credentials,
        })
    }

    pub(super) fn options(&self, trust: &Arc<CertificateTrust>) -> ConnectOptions {
        let config = self.config.clone();
        let mut options = (self.credentials.as_ref())
            .map_or_else(ConnectOptions::new, Credentials::options)
            .no_echo()
            .max_reconnects(None)
            .reconnect_delay_callback(|attempt| delay_after(attempt.saturating_sub(1)))
            .ping_interval(PING_PERIOD)
            .client_capacity(CLIENT_QUEUE_MESSAGES)
            .tls_client_config(trust.client_config());
        options = match config.requires_tls {
            true => options.require_tls(true),
            false => options.tls_optional(),
        };
        if let Some((user, password)) = config.user_and_password {
            options = options.user_and_password(user, password);
        }
        (config.token.into_iter()).fold(options, ConnectOptions::token)
    }
}

pub(super) fn delay_after(failures: usize) -> Duration {
    Duration::from_millis(100) * failures.min(20) as u32
}

pub(super) fn read(path: &Path) -> Result<String, BrokerError> {
    read_text(path, MAX_FILE_BYTES)
        .map_err(|error| BrokerError::File(path.to_owned(), error.to_string()))
}

fn read_credentials(path: &Path) -> Result<Credentials, BrokerError> {
    Credentials::parse(&read(path)?).ok_or_else(|| {
        BrokerError::File(
            path.to_owned(),
            "it does not hold a user's JWT and key".to_owned(),
        )
    })
}

/// Moves the URL's credentials to the config, unless that has its own.
fn take_credentials(url: &str, config: &mut BrokerConfig) -> Option<ServerAddr> {
    let mut url = url.parse::<ServerAddr>().ok()?.into_inner();
    // An unescaped password can look like a host and a path.
    let is_bare = matches!(url.path(), "" | "/") && url.query().or(url.fragment()).is_none();
    if !(is_bare && matches!(url.scheme(), "nats" | "tls") && url.has_host()) {
        return None;
    }
    let decoded = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
    if config.user_and_password.is_none() && config.token.is_none() {
        match (url.username(), url.password()) {
            ("", None) => {}
            (token, None) => config.token = Some(decoded(token)),
            (user, Some(password)) => {
                config.user_and_password = Some((decoded(user), decoded(password)))
            }
        }
    }
    url.set_password(None).and(url.set_username("")).ok()?;
    config.requires_tls |= url.scheme() == "tls";
    ServerAddr::from_url(url).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_urls_credentials_leave_it_and_show_in_no_message() {
        let config = BrokerConfig::new("nats://ops:hunter%402@127.0.0.1:1, tls://127.0.0.1:2");
        assert!(!format!("{config:?}").contains("hunter"));
        let settings = CheckedConfig::check(config).unwrap();
        assert_eq!(
            settings.config.user_and_password,
            Some(("ops".into(), "hunter@2".into()))
        );
        assert!(
            settings.servers.len() == 2 && !format!("{:?}", settings.servers).contains("hunter")
        );
        for bad in [
            "nats://ops:hunter/2@host",
            "nats://ops:1/hunter@host",
            "hunter://host",
            "ws://hunter@host",
            "",
        ] {
            let error = CheckedConfig::check(BrokerConfig::new(bad)).err().unwrap();
            assert!(!format!("{error} {error:?}").contains("hunter"), "{error}");
        }
    }

    fn from_file(bytes: &[u8]) -> Result<BrokerConfig, String> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, bytes).unwrap();
        BrokerConfig::new("")
            .read(&file)
            .map_err(|error| error.to_string())
    }

    #[test]
    fn a_file_reads_however_it_was_saved() {
        let text = "# Ours\r\nUser = 'ops'\r\npassword = \"pässword\"\r\nrequire-tls = true\r\nbuffer_bytes = 2_048\r\nroot_certificates = 'ca.pem'";
        let wide = Vec::from_iter(
            format!("\u{feff}{text}")
                .encode_utf16()
                .flat_map(u16::to_le_bytes),
        );
        for config in [text.as_bytes(), &wide].map(from_file).map(Result::unwrap) {
            assert_eq!(
                config.user_and_password,
                Some(("ops".into(), "pässword".into()))
            );
            assert_eq!((config.requires_tls, config.buffer_bytes), (true, 2048));
            assert_eq!(
                config.root_certificates,
                Some(std::env::temp_dir().join("ca.pem"))
            );
        }
    }

    #[test]
    fn a_bad_file_is_refused_by_line_and_never_quoted() {
        for (text, cause) in [
            (
                "user = 'a'\npassword = hunter2",
                "line 2: it is not valid TOML",
            ),
            ("\n\nhunter2 = 1", "line 3: the keys are"),
            ("token = ['hunter2']", "line 1: token must be text"),
            (
                "token = 'hunter2'\nTOKEN = 'b'",
                "line 2: token is given twice",
            ),
            ("password = 'hunter2'", "user and password go together"),
        ] {
            let error = from_file(text.as_bytes()).unwrap_err();
            assert!(
                error.contains(cause) && !error.contains("hunter"),
                "{error}"
            );
        }
    }
}
