//! The broker's settings in a TOML file. Any of its text may be a secret, so no error quotes it.

use std::collections::BTreeSet;
use std::ops::Range;
use std::path::Path;

use toml_edit::{Document, Item};

use super::config::read;
use super::{BrokerConfig, BrokerError};

const KEYS: [&str; 10] = [
    "prefix",
    "buffer_bytes",
    "user",
    "password",
    "token",
    "credentials_file",
    "require_tls",
    "root_certificates",
    "client_certificate",
    "client_key",
];

impl BrokerConfig {
    /// Lays a TOML file of up to 1 MiB over these settings. Its keys are `prefix`, `buffer_bytes`, `user`, `password`,
    /// `token`, `credentials_file`, `require_tls`, `root_certificates`, `client_certificate` and `client_key`. Its
    /// paths start from its own folder.
    ///
    /// # Errors
    /// [`BrokerError::File`], with the line.
    pub fn read(self, path: impl AsRef<Path>) -> Result<Self, BrokerError> {
        let path = path.as_ref();
        self.lay_over(&read(path)?, path)
            .map_err(|cause| BrokerError::File(path.to_owned(), cause))
    }

    fn lay_over(mut self, text: &str, path: &Path) -> Result<Self, String> {
        let at = |span: Option<Range<usize>>, cause: &str| {
            let before = &text.as_bytes()[..span.map_or(0, |span| span.start.min(text.len()))];
            format!(
                "line {}: {cause}",
                before.iter().filter(|&&byte| byte == b'\n').count() + 1
            )
        };
        let document = Document::parse(text).map_err(|error| {
            at(
                error.span(),
                "it is not valid TOML; text needs 'quotes', and a key may come once",
            )
        })?;
        let mut seen = BTreeSet::new();
        let mut user = None;
        let mut password = None;
        let mut certificate = None;
        let mut key = None;
        for (written, item) in document.iter() {
            let flaw = |cause: String| at(document.key(written).and_then(|key| key.span()), &cause);
            let name = written.to_ascii_lowercase().replace('-', "_");
            let must_be = |what| flaw(format!("{name} must be {what}"));
            let words = || Item::as_str(item).ok_or_else(|| must_be("text in quotes"));
            let file = || words().map(|file| path.with_file_name("").join(file));
            match &*name {
                "prefix" => self = self.prefix(words()?),
                "buffer_bytes" => {
                    let bytes = item.as_integer().and_then(|bytes| bytes.try_into().ok());
                    self = self.buffer_bytes(bytes.ok_or_else(|| must_be("a whole number"))?);
                }
                "user" => user = Some(words()?),
                "password" => password = Some(words()?),
                "token" => self = self.token(words()?),
                "credentials_file" => self = self.credentials_file(file()?),
                "require_tls" => {
                    self = self.require_tls(item.as_bool().ok_or_else(|| must_be("true or false"))?)
                }
                "root_certificates" => self = self.root_certificates(file()?),
                "client_certificate" => certificate = Some(file()?),
                "client_key" => key = Some(file()?),
                _ => return Err(flaw(format!("the keys are {}", KEYS.join(", ")))),
            }
            if !seen.insert(name.clone()) {
                return Err(flaw(format!("{name} is given twice")));
            }
        }
        if let Some((user, password)) = both(user, password, "user and password")? {
            self = self.user_and_password(user, password);
        }
        if let Some((certificate, key)) =
            both(certificate, key, "client_certificate and client_key")?
        {
            self = self.client_certificate(certificate, key);
        }
        Ok(self)
    }
}

fn both<T>(first: Option<T>, second: Option<T>, names: &str) -> Result<Option<(T, T)>, String> {
    match first.is_some() == second.is_some() {
        true => Ok(first.zip(second)),
        false => Err(format!("{names} go together")),
    }
}
