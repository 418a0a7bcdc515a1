//! An identity that survives restarts: one PEM file with the certificate and its key.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read};
use std::path::Path;

use rustls::pki_types::pem::{self, PemObject};
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tickwright::__private::net::create_private;

use super::identity::generate_pem;
use crate::transports::Identity;

const MAX_FILE_BYTES: u64 = 1 << 20;

impl Identity {
    /// Reads a certificate and its key from a PEM file. If there is no such file it makes one, with its
    /// folder, that only its owner can read. **Blocks** on the disk.
    ///
    /// Processes that start together on one path all get the same identity.
    ///
    /// # Errors
    /// The file cannot be read or made; it is over 1 MiB, or holds no matching certificate and key; or, on
    /// Unix, users beyond its owner and its group have access to it. A file that is there is never replaced.
    pub fn load_or_create(path: impl AsRef<Path>) -> io::Result<Self> {
        let path = path.as_ref();
        let loaded = match load(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => {
                create_private(path, generate_pem()?.as_bytes()).and_then(|()| load(path))
            }
            loaded => loaded,
        };
        loaded.map_err(|error| io::Error::new(error.kind(), format!("{path:?}: {error}")))
    }

    pub(super) fn from_pem(bytes: &[u8]) -> io::Result<Self> {
        // PEM is ASCII, so this is all that it takes to read a byte order mark or UTF-16.
        let text = Vec::from_iter(
            bytes
                .iter()
                .copied()
                .filter(|byte| (1..0x80).contains(byte)),
        );
        // The parser's own errors can quote the key.
        let lacks = |what| {
            move |error| match error {
                pem::Error::NoItemsFound => invalid(format!(
                    "it has no {what} in PEM, starting on a line of its own and without a password"
                )),
                _ => invalid("its PEM is damaged, or has a password".into()),
            }
        };
        let identity = Self {
            certificate: CertificateDer::from_pem_slice(&text).map_err(lacks("certificate"))?,
            key: PrivateKeyDer::from_pem_slice(&text).map_err(lacks("private key"))?,
        };
        match identity.server_tls() {
            Ok(_) => Ok(identity),
            Err(error) => Err(invalid(format!(
                "it needs an RSA, P-256, P-384 or Ed25519 key, and first the X.509 v3 certificate of that key: {error}"
            ))),
        }
    }
}

fn invalid(cause: String) -> io::Error {
    io::Error::new(ErrorKind::InvalidData, cause)
}

fn load(path: &Path) -> io::Result<Identity> {
    // First, since opening a pipe would wait.
    if !fs::metadata(path)?.is_file() {
        return Err(invalid("it is no regular file".into()));
    }
    let (file, mut bytes) = (File::open(path)?, Vec::new());
    // Its group may have access, as Kubernetes and systemd give a secret to a service.
    #[cfg(unix)]
    if std::os::unix::fs::MetadataExt::mode(&file.metadata()?) & 0o007 != 0 {
        let cause = "every user has access to it, and it holds a private key: use `chmod 600`, or mount it with mode 0440";
        return Err(io::Error::new(ErrorKind::PermissionDenied, cause));
    }
    match file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)? as u64 {
        ..=MAX_FILE_BYTES => Identity::from_pem(&bytes),
        _ => Err(invalid("it is over 1 MiB".into())),
    }
}
