//! The outbox: where events with a receiver leave the kernel for a transport.

use std::any::TypeId;
use std::collections::HashSet;
use std::fmt;
use std::future::poll_fn;
use std::task::{Context, Poll};

use foldhash::fast::FixedState;

use super::backpressure::Exit;
use super::client_ids::KernelLife;
use crate::base::error::Error;
use crate::base::stats::Counts;
use crate::erased::{Held, Kind, Queue, Records, WORD_BYTES};
use crate::event::catalogue::{AnyEvent, Catalogue};
use crate::event::envelope::{Envelope, Receiver};
use crate::lockfree::parker::Parker;
use crate::tick::core::Core;
use crate::tick::lanes::{Intake, Outlet};
use crate::tick::warnings::Loss;

/// The far end of a kernel's outbound lane, for the thread that owns the transport; see
/// [`Kernel::open_outbox`](crate::Kernel::open_outbox). Dropping it drops the events in the lane, uncounted.
///
/// ```
/// use tickwright::{ClientId, Event, Kernel, Receiver};
///
/// #[derive(Event, Clone, serde::Serialize, serde::Deserialize)]
/// #[event(name = "chat.line", codec)]
/// struct Line(String);
///
/// let mut kernel = Kernel::<()>::builder().build()?;
/// let mut outbox = kernel.open_outbox("network")?;
/// kernel.send(Receiver::all_but([ClientId(2)]), Line("hello".into()))?;
/// kernel.step(&mut (), kernel.period());
///
/// let mut wire = Vec::new();
/// outbox.drain(|receiver, event| {
///     assert!(receiver.includes(ClientId(1)));
///     event.encode(&mut wire).unwrap();
/// });
/// assert_eq!(wire, b"\x05hello");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Outbox {
    intake: Intake,
    is_finished: bool,
    parker: Parker,
}

impl Outbox {
    pub(crate) fn new(intake: Intake) -> Self {
        Self {
            intake,
            is_finished: false,
            parker: Parker::default(),
        }
    }
    /// Shows `each` the events that have come, in the order of their delivery, and drops them.
    /// Returns how many. Wait-free.
    pub fn drain(&mut self, mut each: impl FnMut(&Receiver, AnyEvent<'_>)) -> usize {
        let mut events = 0;
        self.is_finished = self.intake.drain(|envelope, event| {
            events += 1;
            show_sent(envelope, event, &mut each);
            true
        });
        events
    }

    /// Whether the kernel has halted or gone, and the last [`drain`](Self::drain) took the rest.
    pub fn is_finished(&self) -> bool {
        self.is_finished
    }

    /// Ready when a [`drain`](Self::drain) would find events or the end. Otherwise the step that
    /// brings either calls the waker, which therefore should not block.
    pub fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        self.intake.poll_arrival(cx)
    }

    /// **Blocks** until [`poll_ready`](Self::poll_ready) is ready.
    pub fn wait(&mut self) {
        (self.parker).block_on(poll_fn(|cx| self.intake.poll_arrival(cx)));
    }
}

#[inline]
pub(super) fn show_sent(
    envelope: &Envelope<'_>,
    event: &mut Held<'_>,
    each: &mut impl FnMut(&Receiver, AnyEvent<'_>),
) {
    if let Some(receiver) = envelope.receiver {
        event.view(|event| each(receiver, event));
    }
}

impl fmt::Debug for Outbox {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Outbox").finish_non_exhaustive()
    }
}

impl<W> Core<W> {
    pub(crate) fn open_outbound(&mut self, destination: Destination) -> Result<(), Error> {
        let is_open = match &self.services.outbound.destination {
            Destination::None => false,
            Destination::Lane(outlet) => !outlet.is_closed(),
            Destination::Tap { .. } => true,
        };
        Error::check_room("outbox", usize::from(is_open), 1)?;
        if self.halted {
            return Err(Error::ShutDown);
        }
        self.services.outbound.close(&mut self.counts);
        self.services.outbound.destination = destination;
        self.services.outbound.run.go_online();
        Ok(())
    }

    /// Runs the host's `clone` unless `may_move`.
    pub(crate) fn send_out(&mut self, receiver: &Receiver, held: &mut Held<'_>, may_move: bool) {
        let envelope = &Envelope {
            receiver: Some(receiver),
            ..Envelope::NONE
        };
        let (counts, name) = (&mut self.counts, held.kind().name());
        let has_room = !(self.services.backpressure.is_draining
            && self.services.backpressure.is_full(Exit::Outbox));
        match &mut self.services.outbound.destination {
            Destination::Lane(outlet) if outlet.is_closed() => {
                self.warnings.add_loss(name, Loss::OutboxGone);
                self.services.outbound.close(counts);
            }
            Destination::Lane(outlet) if has_room => {
                return outlet.add(envelope, held, may_move, counts);
            }
            Destination::Tap { sent, .. } if has_room => {
                held.send_to(sent, envelope, may_move);
                counts.events_sent += 1;
                return;
            }
            Destination::Lane(_) => self.warnings.add_loss(name, Loss::OutboxFull),
            Destination::Tap { dropped, .. } => {
                *dropped += 1;
                self.warnings.add_loss(name, Loss::OutboxFull);
            }
            // There is no other side, as in a replay or a game for one.
            Destination::None => {}
        }
        counts.events_unsent += 1;
    }
}

#[derive(Default)]
pub(crate) enum Destination {
    #[default]
    None,
    Lane(Outlet),
    Tap {
        sent: Queue,
        dropped: u64,
    },
}

/// The kernel's end of the outbox, if it has one.
#[derive(Default)]
pub(crate) struct Outbound {
    pub(crate) destination: Destination,
    pub(crate) run: KernelLife,
    /// The types that have been sent, which need not be registered.
    sent: Catalogue,
    sent_ids: HashSet<TypeId, FixedState>,
}

impl Outbound {
    /// Refuses a type whose name or opcode the other side would take for another's.
    #[inline(always)]
    pub(crate) fn vet(&mut self, kind: &Kind, registered: &Catalogue) -> Result<(), Error> {
        match self.sent_ids.contains(&kind.type_id()) {
            true => Ok(()),
            false => self.vet_new(kind, registered),
        }
    }

    #[cold]
    fn vet_new(&mut self, kind: &Kind, registered: &Catalogue) -> Result<(), Error> {
        if let Some(declaration) = kind.declaration() {
            registered.admit(declaration)?;
            self.sent.insert(declaration)?;
            self.sent_ids.insert(kind.type_id());
        }
        Ok(())
    }

    pub(crate) fn flush(&mut self, counts: &mut Counts) {
        if let Destination::Lane(outlet) = &mut self.destination {
            outlet.flush(counts);
        }
    }

    /// Closes the outbox or the tap, and counts the events that will never be read.
    pub(crate) fn close(&mut self, counts: &mut Counts) {
        self.flush(counts);
        if let Destination::Tap { mut sent, .. } = std::mem::take(&mut self.destination) {
            counts.events_unsent += sent.discard_counting();
        }
    }

    pub(crate) fn backlog_bytes(&self) -> usize {
        match &self.destination {
            Destination::None => 0,
            Destination::Lane(outlet) => outlet.backlog_bytes(),
            Destination::Tap { sent, .. } => sent.words() * WORD_BYTES,
        }
    }
}
