//! The host's answer to a client that wants to join, at once or later.

use std::fmt;
use std::sync::{Arc, OnceLock};
use std::task::Waker;

use tickwright::__private::net::{Doorbell, Flag};
use tickwright::ClientId;

use super::Endpoint;
use super::greeting::Hello;
use crate::protocol::connection::{Ending, Phase};
use crate::protocol::transport::PeerId;

const MAX_ACCOUNT_BYTES: usize = 64 << 10;

pub(super) type Admit = Box<dyn FnMut(&JoinRequest<'_>) -> Admission + Send>;

/// The account, or the reason to refuse.
type Verdict = Result<Vec<u8>, String>;

/// A client that wants to join, for the host to [admit](crate::EndpointBuilder::admit) or refuse.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct JoinRequest<'a> {
    /// Who it will be. A switchboard, which comes before any match, has only the number of its [`PeerId`].
    pub client: ClientId,
    /// Its [token](crate::EndpointBuilder::token), which reaches no journal or log.
    pub token: &'a [u8],
}

impl fmt::Debug for JoinRequest<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("JoinRequest")
            .field("client", &self.client)
            .finish_non_exhaustive()
    }
}

#[derive(Default)]
struct Slot {
    verdict: OnceLock<Verdict>,
    doorbell: Doorbell,
    is_unwanted: Flag,
}

/// What [`admit`](crate::EndpointBuilder::admit) returns. `Ok(())` converts to a grant with no account, and
/// `Err(reason)` to a refusal.
///
/// ```
/// # use std::sync::mpsc;
/// # use tickwright_net::{Admission, Endpoint, Schema, Ticket};
/// let (ask, questions) = mpsc::channel::<(Vec<u8>, Ticket)>();
/// std::thread::spawn(move || {
///     for (token, ticket) in questions {
///         match &token[..] {
///             b"sesame" => ticket.grant("Ali"),
///             _ => ticket.refuse("unknown account"),
///         }
///     }
/// });
/// let builder = Endpoint::builder(Schema::new()).admit(move |join| {
///     let (admission, ticket) = Admission::later();
///     // If the service has gone, the ticket is dropped, which refuses the client.
///     let _ = ask.send((join.token.to_vec(), ticket));
///     admission
/// });
/// ```
#[must_use]
pub struct Admission(Arc<Slot>);

impl Admission {
    /// Lets the client in. The game finds `account`, of up to 64 KiB, in [`Established`](crate::Established).
    pub fn grant(account: impl Into<Vec<u8>>) -> Self {
        let (admission, ticket) = Self::later();
        ticket.grant(account);
        admission
    }

    /// Turns the client away, and tells it about 240 bytes of `reason`.
    pub fn refuse(reason: impl Into<String>) -> Self {
        let (admission, ticket) = Self::later();
        ticket.refuse(reason);
        admission
    }

    /// Has the client wait for whoever holds the ticket, for at most the endpoint's
    /// [timeout](crate::EndpointBuilder::timeout).
    pub fn later() -> (Self, Ticket) {
        let slot = Arc::<Slot>::default();
        (Self(slot.clone()), Ticket(slot))
    }

    /// The account, once there is a verdict.
    pub(super) fn outcome(&self) -> Option<Result<Vec<u8>, Ending>> {
        Some(match self.0.verdict.get()? {
            Ok(account) if account.len() > MAX_ACCOUNT_BYTES => Err(Ending::Refused(format!(
                "the account has {} bytes, and the limit is {MAX_ACCOUNT_BYTES}",
                account.len()
            ))),
            verdict => verdict.clone().map_err(Ending::Refused),
        })
    }
}

impl From<Result<(), String>> for Admission {
    fn from(outcome: Result<(), String>) -> Self {
        outcome.map_or_else(Self::refuse, |()| Self::grant([]))
    }
}

impl Drop for Admission {
    fn drop(&mut self) {
        self.0.is_unwanted.raise();
    }
}

impl fmt::Debug for Admission {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Admission").finish_non_exhaustive()
    }
}

/// The right to answer one [`Admission::later`], from any thread. No answer waits for anybody, so a step may give it.
/// Dropping it refuses the client.
#[must_use = "dropping it refuses the client"]
pub struct Ticket(Arc<Slot>);

impl Ticket {
    /// As [`Admission::grant`].
    pub fn grant(self, account: impl Into<Vec<u8>>) {
        self.0.verdict.get_or_init(|| Ok(account.into()));
    }

    /// As [`Admission::refuse`].
    pub fn refuse(self, reason: impl Into<String>) {
        self.0.verdict.get_or_init(|| Err(reason.into()));
    }

    /// False once the client has left or the time is up. An answer then changes nothing.
    pub fn is_wanted(&self) -> bool {
        !self.0.is_unwanted.is_raised()
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        (self.0.verdict).get_or_init(|| Err("the admission was given up".to_owned()));
        self.0.doorbell.ring();
    }
}

impl fmt::Debug for Ticket {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Ticket").finish_non_exhaustive()
    }
}

/// A ticket that the host holds. It counts even after its client has left, or clients who come and go could fill
/// the host's queue.
pub(super) struct OpenTicket {
    pub(super) peer: PeerId,
    pub(super) hello: Hello,
    pub(super) admission: Admission,
}

impl Endpoint {
    /// Acts on the tickets that have been answered. The next answer calls `waker`.
    pub(super) fn take_answers(&mut self, waker: &Waker) {
        let mut tickets = std::mem::take(&mut self.shared.tickets);
        tickets.retain(|ticket| {
            let slot = &ticket.admission.0;
            slot.doorbell.was_rung_or_wakes(waker);
            let outcome = ticket.admission.outcome();
            let is_open = outcome.is_none();
            if !self.numbers.contains_key(&ticket.peer) {
                slot.is_unwanted.raise();
            } else if let Some(outcome) = outcome {
                self.read(ticket.peer, |shared, connection| match connection.phase {
                    Phase::Admitting(_) => shared.welcome(connection, &ticket.hello, outcome?),
                    _ => Ok(()),
                });
            }
            is_open
        });
        self.shared.tickets = tickets;
    }
}
