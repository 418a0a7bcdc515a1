//! The wrappers that give an event an origin, a receiver or a scope.

use super::{Envelope, Origin, Receiver, Side};
use crate::base::ids::ScopeId;
use crate::event::Event;
use crate::event::anatomy::Anatomy;
use crate::event::catalogue::Wire;

/// Makes `$wrapper<E>` an event that stands for the `E` in its field `$inner`.
macro_rules! wrapper {
    ($wrapper:ident<E: $bound:ident>.$inner:ident, $(as $anatomy:expr,)? |$this:ident, $envelope:ident| $fill:expr) => {
        impl<E: $bound> $crate::event::Event for $wrapper<E> {
            const NAME: &'static str = E::NAME;
            const FINGERPRINT: u64 = E::FINGERPRINT;
            const DETAILS: $crate::event::catalogue::Details<Self> =
                $crate::event::catalogue::Details {
                    opener: Some($crate::event::envelope::Opener {
                        open: |$this, mut $envelope, sink| {
                            $fill;
                            $crate::event::envelope::pass($this.$inner, $envelope, sink);
                        },
                        look: |$this, $envelope, look| {
                            $fill;
                            $crate::event::envelope::look_at(&$this.$inner, $envelope, look);
                        },
                    }),
                    $(anatomy: $anatomy,)?
                    ..$crate::event::catalogue::Details::NONE
                };
            type Delivery = E::Delivery;
        }
    };
}
pub(crate) use wrapper;

/// An event with a receiver, for a lane, a batch or a job to carry; see
/// [`Context::send`](crate::Context::send). Listeners get the event inside.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Sent<E> {
    /// Whom it is for.
    pub receiver: Receiver,
    /// The event.
    pub event: E,
}

impl<E: Wire> Sent<E> {
    /// Addresses `event`.
    pub fn to(receiver: impl Into<Receiver>, event: E) -> Self {
        let receiver = receiver.into();
        Self { receiver, event }
    }
}

wrapper!(Sent<E: Wire>.event, |sent, envelope| envelope.receiver = Some(sent.receiver.clone()));

/// An event that came from the network, for a transport to push. Listeners get the event inside,
/// and learn the sender from [`Context::origin`](crate::Context::origin).
///
/// It never goes to the outbox, even if it has a receiver. To relay it, a listener sends a copy.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Received<E> {
    /// Who sent it.
    pub sender: Side,
    /// The event.
    pub event: E,
}

impl<E: Event> Received<E> {
    /// Marks `event` as coming from `sender`.
    pub fn from(sender: impl Into<Side>, event: E) -> Self {
        let sender = sender.into();
        Self { sender, event }
    }
}

wrapper!(Received<E: Event>.event, as Anatomy::RECEIVED, |received, envelope| {
    envelope.origin = Origin::Network(received.sender)
});

/// An event for the listeners of one scope alone.
pub(crate) struct Scoped<E> {
    pub(crate) scope: ScopeId,
    pub(crate) event: E,
}

wrapper!(Scoped<E: Event>.event, as Anatomy::SCOPED, |scoped, envelope| {
    envelope.scope = Some(scoped.scope)
});

/// An event that was opened, with the envelope that it had.
pub(crate) struct Resealed<E> {
    pub(crate) envelope: Envelope,
    pub(crate) event: E,
}

wrapper!(Resealed<E: Event>.event, |resealed, envelope| envelope.clone_from(&resealed.envelope));
