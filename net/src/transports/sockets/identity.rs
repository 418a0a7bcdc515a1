//! Who a server is: a self-signed certificate that clients know by its hash.

use std::str::FromStr;
use std::sync::Arc;
use std::{fmt, io};

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{CryptoProvider, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::{CertificateError, DigitallySignedStruct, SignatureScheme};

use crate::transports::crypto::provider;

/// The name in every certificate. The pin alone tells servers apart.
pub(super) const SERVER_NAME: &str = "tickwright";
/// Names this transport and its version in the handshake.
const PROTOCOL: &[u8] = b"tickwright/1";

/// The SHA-256 hash of a certificate, written as 64 hexadecimal digits.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Fingerprint([u8; 32]);

impl Fingerprint {
    fn of(certificate: &CertificateDer<'_>) -> Self {
        let mut bytes = [0; 32];
        bytes.copy_from_slice(ring::digest::digest(&ring::digest::SHA256, certificate).as_ref());
        Self(bytes)
    }
}

impl fmt::Display for Fingerprint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|byte| write!(f, "{byte:02x}"))
    }
}

impl fmt::Debug for Fingerprint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Fingerprint({self})")
    }
}

/// Text that is no [`Fingerprint`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("a fingerprint is 64 hexadecimal digits")]
#[non_exhaustive]
pub struct InvalidFingerprint;

impl FromStr for Fingerprint {
    type Err = InvalidFingerprint;

    /// Takes either case, and ignores colons and white space.
    fn from_str(text: &str) -> Result<Self, InvalidFingerprint> {
        let mut digits =
            (text.chars().filter(|&c| c != ':' && !c.is_whitespace())).map(|c| c.to_digit(16));
        let mut bytes = [0; 32];
        for byte in &mut bytes {
            let mut digit = || digits.next().flatten().ok_or(InvalidFingerprint);
            *byte = (digit()? * 16 + digit()?) as u8;
        }
        digits
            .next()
            .map_or(Ok(Self(bytes)), |_| Err(InvalidFingerprint))
    }
}

/// A server's certificate and private key.
pub struct Identity {
    pub(super) certificate: CertificateDer<'static>,
    pub(super) key: PrivateKeyDer<'static>,
}

impl Identity {
    /// Makes a new key and a self-signed certificate.
    ///
    /// # Errors
    /// The system has no randomness to give.
    pub fn generate() -> io::Result<Self> {
        Self::from_pem(generate_pem()?.as_bytes())
    }

    /// What a client must be given to trust this server.
    pub fn fingerprint(&self) -> Fingerprint {
        Fingerprint::of(&self.certificate)
    }

    pub(super) fn server_tls(&self) -> io::Result<rustls::ServerConfig> {
        let (chain, key) = (vec![self.certificate.clone()], self.key.clone_key());
        let mut tls = rustls::ServerConfig::builder_with_provider(provider())
            .with_protocol_versions(&[&rustls::version::TLS13])
            .and_then(|builder| builder.with_no_client_auth().with_single_cert(chain, key))
            .map_err(io::Error::other)?;
        tls.alpn_protocols = vec![PROTOCOL.to_vec()];
        Ok(tls)
    }
}

/// Shows the fingerprint, and never the key.
impl fmt::Debug for Identity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Identity")
            .field(&self.fingerprint())
            .finish()
    }
}

pub(super) fn generate_pem() -> io::Result<String> {
    let made =
        rcgen::generate_simple_self_signed([SERVER_NAME.to_owned()]).map_err(io::Error::other)?;
    Ok(made.cert.pem() + &made.signing_key.serialize_pem())
}

pub(super) fn client_tls(pin: Fingerprint) -> io::Result<rustls::ClientConfig> {
    let mut tls = rustls::ClientConfig::builder_with_provider(provider())
        .with_protocol_versions(&[&rustls::version::TLS13])
        .map_err(io::Error::other)?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(Pinned(pin, provider())))
        .with_no_client_auth();
    tls.alpn_protocols = vec![PROTOCOL.to_vec()];
    Ok(tls)
}

/// Trusts one certificate. Rustls still checks that the server holds its key.
#[derive(Debug)]
struct Pinned(Fingerprint, Arc<CryptoProvider>);

impl ServerCertVerifier for Pinned {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        _intermediates: &[CertificateDer<'_>],
        _name: &ServerName<'_>,
        _ocsp: &[u8],
        _now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        match Fingerprint::of(certificate) == self.0 {
            true => Ok(ServerCertVerified::assertion()),
            false => Err(CertificateError::ApplicationVerificationFailure.into()),
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls12_signature(
            message,
            certificate,
            signature,
            &self.1.signature_verification_algorithms,
        )
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls13_signature(
            message,
            certificate,
            signature,
            &self.1.signature_verification_algorithms,
        )
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.1.signature_verification_algorithms.supported_schemes()
    }
}

#[cfg(test)]
mod tests {
    use rustls::sign::{CertifiedKey, SingleCertAndKey};

    use super::*;

    /// A certificate is public, so an impostor can show the pinned one.
    #[test]
    fn the_pinned_certificate_without_its_key_is_refused() {
        let (real, impostor) = (Identity::generate().unwrap(), Identity::generate().unwrap());
        let shakes_hands = |key: &Identity| {
            let key = provider()
                .key_provider
                .load_private_key(key.key.clone_key());
            let shown = CertifiedKey::new(vec![real.certificate.clone()], key.unwrap());
            let server = (rustls::ServerConfig::builder_with_provider(provider()))
                .with_safe_default_protocol_versions()
                .unwrap()
                .with_no_client_auth()
                .with_cert_resolver(Arc::new(SingleCertAndKey::from(shown)));
            let client = client_tls(real.fingerprint()).unwrap();
            let mut server = rustls::ServerConnection::new(server.into()).unwrap();
            let mut client =
                rustls::ClientConnection::new(client.into(), SERVER_NAME.try_into().unwrap())
                    .unwrap();
            let (mut hello, mut answer) = (Vec::new(), Vec::new());
            client.write_tls(&mut hello).unwrap();
            server.read_tls(&mut &hello[..]).unwrap();
            server.process_new_packets().unwrap();
            server.write_tls(&mut answer).unwrap();
            client.read_tls(&mut &answer[..]).unwrap();
            client.process_new_packets().is_ok() && !client.is_handshaking()
        };
        assert!(shakes_hands(&real) && !shakes_hands(&impostor));
    }
}
