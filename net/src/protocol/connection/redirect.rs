//! Sending a client on to another server.

use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tickwright::{Event, Side};

use super::stream::{REDIRECT, encoded};
use super::{Connection, Ending, MAX_TOKEN_BYTES, Phase};
use crate::protocol::error::NetError;

const MAX_ADDRESS_BYTES: usize = 240;

/// Sends its receivers on to another server. A server sends it like an RPC.
///
/// Each client first gets all reliable RPCs that were sent before. Both sides then hear [`Ending::Redirected`], and the
/// client's endpoint joins the other server by itself.
///
/// ```
/// # use tickwright::{ClientId, Kernel};
/// # use tickwright_net::{Endpoint, Identity, Redirect, Schema};
/// # let mut kernel = Kernel::<()>::builder().build()?;
/// # let endpoint = Endpoint::builder(Schema::new()).server(&mut kernel, |_, _, _| {})?;
/// # let (client, fingerprint) = (ClientId(0), Identity::generate()?.fingerprint());
/// let dungeon = Redirect::to("127.0.0.1:4001".parse()?, fingerprint).token("pass 17");
/// kernel.send(client, dungeon).unwrap();
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Event, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[event(name = "net.redirect", codec)]
#[must_use]
pub struct Redirect {
    pub(crate) address: String,
    pub(crate) token: Option<Vec<u8>>,
}

impl Redirect {
    /// As a message.
    pub(crate) const MAX_BYTES: usize = MAX_ADDRESS_BYTES + MAX_TOKEN_BYTES + 8;

    /// To an address of up to 240 bytes that the client's transport can [dial](crate::Transport::dial).
    pub fn to_address(address: impl Into<String>) -> Self {
        Self {
            address: address.into(),
            token: None,
        }
    }

    /// What the client shows there from then on, of up to 4 KiB. Without this it keeps its own
    /// [token](crate::EndpointBuilder::token).
    pub fn token(mut self, token: impl Into<Vec<u8>>) -> Self {
        self.token = Some(token.into());
        self
    }

    pub(crate) fn ending(&self) -> Ending {
        Ending::Redirected(self.address.clone())
    }

    /// Whether `sender` may send it.
    pub(crate) fn check(&self, sender: Side) -> Result<(), NetError> {
        let token_bytes = self.token.as_ref().map_or(0, Vec::len);
        let (name, size_bytes, limit_bytes) = match self.address.len() {
            _ if sender != Side::Server => {
                let name = "net.redirect".into();
                return Err(NetError::Undeclared { name });
            }
            len if len > MAX_ADDRESS_BYTES => ("a redirect's address", len, MAX_ADDRESS_BYTES),
            _ if token_bytes > MAX_TOKEN_BYTES => {
                ("a redirect's token", token_bytes, MAX_TOKEN_BYTES)
            }
            _ => return Ok(()),
        };
        Err(NetError::TooLarge {
            name: name.into(),
            size_bytes,
            limit_bytes,
        })
    }
}

/// The token may be a secret.
impl fmt::Debug for Redirect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Redirect")
            .field("address", &self.address)
            .finish_non_exhaustive()
    }
}

impl Connection {
    /// It has `timeout` and any grace time to arrive.
    pub(crate) fn redirect(&mut self, redirect: &Redirect, now: Duration, timeout: Duration) {
        let grace_ms = self.session.map_or(0, |session| session.grace_ms);
        let deadline = now + timeout + Duration::from_millis(grace_ms.into());
        self.phase = Phase::Closing(deadline, redirect.ending());
        self.unsent_redirect = Some(encoded(REDIRECT, redirect));
    }

    /// A redirect follows the last RPC, and has a receipt as bulk does.
    pub(super) fn send_redirect_if_due(&mut self) {
        let is_due = self.rpcs.queued_bytes() == 0;
        if let Some(message) = self.unsent_redirect.take_if(|_| is_due) {
            self.outflow.add_bulk(message);
        }
    }
}
