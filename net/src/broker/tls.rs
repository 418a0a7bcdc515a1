//! Whom a link trusts, and what it shows of itself.
//!
//! The client's own set-up would ask for rustls's process-wide provider, which panics if the host's other
//! dependencies have enabled a second one. Each handshake reads the files anew, so renewed ones need no restart.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use async_nats::ServerAddr;
use parking_lot::Mutex;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{ResolvesClientCert, WebPkiServerVerifier};
use rustls::crypto::{CryptoProvider, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::sign::CertifiedKey;
use rustls::{ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};

use super::config::{CheckedConfig, read};
use super::{BrokerConfig, BrokerError};
use crate::transports::crypto::provider;

const MAX_UNPROVEN_HOSTS: usize = 1024;

#[derive(Debug)]
pub(super) struct CertificateTrust {
    provider: Arc<CryptoProvider>,
    root_certificates: Option<PathBuf>,
    client_certificate: Option<(PathBuf, PathBuf)>,
    configured: Vec<ServerName<'static>>,
    /// Hosts whose certificate must be valid for a configured one. None leaves, since it may be being dialled.
    unproven: Mutex<HashSet<ServerName<'static>>>,
}

impl CertificateTrust {
    pub(super) fn new(settings: &CheckedConfig) -> Self {
        Self {
            provider: provider(),
            root_certificates: settings.config.root_certificates.clone(),
            client_certificate: settings.config.client_certificate.clone(),
            configured: settings.servers.iter().filter_map(name_of).collect(),
            unproven: Mutex::default(),
        }
    }

    pub(super) fn client_config(self: &Arc<Self>) -> ClientConfig {
        ClientConfig::builder_with_provider(self.provider.clone())
            .with_safe_default_protocol_versions()
            .expect("ring has the default versions")
            .dangerous()
            .with_custom_certificate_verifier(self.clone())
            .with_client_cert_resolver(self.clone())
    }

    /// Returns whether it may be dialled now.
    pub(super) fn add_unproven(&self, server: &ServerAddr) -> bool {
        let mut unproven = self.unproven.lock();
        name_of(server).is_some_and(|name| {
            self.configured.contains(&name)
                || unproven.contains(&name)
                || unproven.len() < MAX_UNPROVEN_HOSTS && unproven.insert(name)
        })
    }

    fn verifier(&self) -> Result<Arc<WebPkiServerVerifier>, Box<dyn std::error::Error>> {
        let roots = match &self.root_certificates {
            Some(path) => read_roots(path)?,
            None => system_roots(),
        };
        Ok(
            WebPkiServerVerifier::builder_with_provider(roots.into(), self.provider.clone())
                .build()?,
        )
    }
}

impl ServerCertVerifier for CertificateTrust {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        let verifier =
            (self.verifier()).map_err(|error| rustls::Error::General(error.to_string()))?;
        let verify =
            |name| verifier.verify_server_cert(certificate, intermediates, name, ocsp, now);
        match self.unproven.lock().contains(&name.to_owned()) {
            true => (self.configured.iter().map(verify).reduce(Result::or))
                .unwrap_or(Err(rustls::CertificateError::NotValidForName.into())),
            false => verify(name),
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        let algorithms = &self.provider.signature_verification_algorithms;
        verify_tls12_signature(message, certificate, signature, algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        let algorithms = &self.provider.signature_verification_algorithms;
        verify_tls13_signature(message, certificate, signature, algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        (self.provider.signature_verification_algorithms).supported_schemes()
    }
}

impl ResolvesClientCert for CertificateTrust {
    fn resolve(&self, _: &[&[u8]], _: &[SignatureScheme]) -> Option<Arc<CertifiedKey>> {
        let (certificate, key) = self.client_certificate.as_ref()?;
        let own = read_own(certificate, key).inspect_err(|error| tracing::warn!("{error}"));
        own.ok().map(Arc::new)
    }

    fn has_certs(&self) -> bool {
        self.client_certificate.is_some()
    }
}

/// Reads them as a handshake will.
pub(super) fn check_files(config: &BrokerConfig) -> Result<(), BrokerError> {
    if let Some(path) = &config.root_certificates {
        read_roots(path)?;
    }
    if let Some((certificate, key)) = &config.client_certificate {
        read_own(certificate, key)?;
    }
    Ok(())
}

fn name_of(server: &ServerAddr) -> Option<ServerName<'static>> {
    server.host().to_owned().try_into().ok()
}

fn flaw(path: &Path, cause: impl Into<String>) -> BrokerError {
    BrokerError::File(path.to_owned(), cause.into())
}

fn system_roots() -> RootCertStore {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    roots
}

fn read_roots(path: &Path) -> Result<RootCertStore, BrokerError> {
    let mut roots = RootCertStore::empty();
    for certificate in read_certificates(path)? {
        (roots.add(certificate))
            .map_err(|error| flaw(path, format!("a certificate is not valid: {error}")))?;
    }
    Ok(roots)
}

/// The parser's own errors can quote a key.
fn read_certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>, BrokerError> {
    match CertificateDer::pem_slice_iter(read(path)?.as_bytes()).collect::<Result<Vec<_>, _>>() {
        Ok(all) if all.is_empty() => Err(flaw(path, "it has no certificate in PEM")),
        Ok(all) => Ok(all),
        Err(_) => Err(flaw(path, "its PEM is damaged")),
    }
}

fn read_own(certificate: &Path, key: &Path) -> Result<CertifiedKey, BrokerError> {
    let chain = read_certificates(certificate)?;
    let secret = PrivateKeyDer::from_pem_slice(read(key)?.as_bytes())
        .map_err(|_| flaw(key, "it has no private key in PEM, without a password"))?;
    CertifiedKey::from_der(chain, secret, &provider()).map_err(|error| {
        flaw(
            key,
            format!("it is not the key of {certificate:?}, or cannot be used: {error}"),
        )
    })
}
