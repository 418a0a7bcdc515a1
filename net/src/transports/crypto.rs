//! The cryptography under all of this crate's TLS.

use std::sync::Arc;

use rustls::crypto::CryptoProvider;

/// Passed explicitly, so that the host's process-wide default is left alone.
#[allow(
    deprecated,
    reason = "ring has no post-quantum key exchange, but builds in seconds"
)]
pub(crate) fn provider() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}
