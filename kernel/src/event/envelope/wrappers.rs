//! The wrappers that give an event an origin or a receiver.

use super::{Envelope, Origin, Receiver, Side, rewrap};
use crate::event::Event;
use crate::event::catalogue::Wire;

/// Makes `$wrapper<E>` an event that stands for the `E` in its field `$inner`. Apart from that and a receiver, it must
/// own nothing.
macro_rules! wrapper {
    ($wrapper:ident<E: $bound:ident>.$inner:ident, |$this:ident, $envelope:ident| $fill:expr, $rewrap:expr) => {
        impl<E: $bound> $crate::event::Event for $wrapper<E> {
            const NAME: &'static str = E::NAME;
            const FINGERPRINT: u64 = E::FINGERPRINT;
            #[allow(unsafe_code)]
            const DETAILS: $crate::event::catalogue::Details<Self> =
                $crate::event::catalogue::Details {
                    // SAFETY: the event and any receiver are the wrapper's own fields.
                    opener: Some(unsafe {
                        $crate::event::envelope::Opener::new(
                            #[inline(always)]
                            |$this| {
                                let mut opened = $crate::event::envelope::open(&$this.$inner);
                                let $envelope = &mut opened.envelope;
                                $fill;
                                opened
                            },
                            #[inline(always)]
                            |$this| $crate::event::envelope::release(&mut $this.$inner),
                            $rewrap,
                        )
                    }),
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

wrapper!(Sent<E: Wire>.event, |sent, envelope| envelope.receiver = Some(&sent.receiver), |mut envelope, event| {
    let receiver = envelope.receiver.take()?;
    Some(Self::to(receiver.clone(), rewrap::<E>(envelope, event)?))
});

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

// Of two senders, the inner one counts.
wrapper!(Received<E: Event>.event, |received, envelope| {
    if envelope.origin == Origin::Local {
        envelope.origin = Origin::Network(received.sender);
    }
}, |envelope, event| {
    let Origin::Network(sender) = envelope.origin else {
        return None;
    };
    let local = Envelope { origin: Origin::Local, ..envelope };
    // An inner `Received` needs the sender too.
    let event = rewrap(local, event).or_else(|| rewrap(envelope, event))?;
    Some(Self { sender, event })
});
