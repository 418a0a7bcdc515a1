//! What a step does with its bridges.

use std::sync::Arc;
use std::{mem, thread};

use crate::base::fault::{Culprit, Fault};
use crate::base::ids::{BridgeId, RequestId, Worker};
use crate::base::stats::Counts;
use crate::erased::{Held, Kind, hold};
use crate::event::Event;
use crate::event::catalogue::Declaration;
use crate::event::envelope::{Envelope, Origin};
use crate::services::threads::notice::Notice;
use crate::tick::context::Context;
use crate::tick::core::Core;
use crate::tick::dispatch::Dispatcher;
use crate::tick::lanes::inlets::BridgeInlet;
use crate::tick::lanes::{Intake, Outlet};
use crate::tick::warnings::{Loss, Warnings};

/// Tells the other kernel of a fault in this one. It is small enough for any lane.
#[derive(Event)]
#[event(name = "tickwright.trouble")]
pub(crate) struct Trouble(pub(crate) String);

/// Says that the listener which was to answer a request has panicked.
#[derive(Event)]
#[event(name = "tickwright.unanswered")]
pub(crate) struct Unanswered(pub(crate) RequestId);

/// Says that a request has reached nobody.
#[derive(Event)]
#[event(name = "tickwright.unheard")]
pub(crate) struct Unheard(pub(crate) RequestId);

/// Tells of messages that a broker's link has dropped.
#[derive(Event)]
#[event(name = "tickwright.dropped")]
pub(crate) struct Dropped(pub(crate) String);

/// Whether a bridge carries events of this type.
pub(crate) type Carries = fn(&Declaration) -> bool;

/// The outgoing half of a bridge.
pub(crate) struct BridgeOutlet {
    pub(crate) id: BridgeId,
    pub(crate) name: Arc<str>,
    pub(crate) outlet: Outlet,
    pub(crate) carries: Carries,
    pub(crate) max_backlog_bytes: usize,
}

impl BridgeOutlet {
    fn is_full(&self) -> bool {
        self.outlet.backlog_bytes() >= self.max_backlog_bytes
    }

    /// A stalled kernel must not stop this one's own listeners, so the publisher is never refused.
    fn add(
        &mut self,
        envelope: &Envelope<'_>,
        held: &mut Held<'_>,
        may_move: bool,
        counts: &mut Counts,
        warnings: &mut Warnings,
    ) {
        if self.is_full() {
            counts.events_unsent += 1;
            warnings.add_loss(held.kind().name(), Loss::BridgeFull(self.name.clone()));
        } else {
            self.outlet.add(envelope, held, may_move, counts);
        }
    }
}

impl<W> Core<W> {
    /// Gives an event to every bridge that carries its type.
    pub(crate) fn forward_over_bridges(&mut self, held: &mut Held<'_>, may_move: bool) {
        let event = held.kind().declaration();
        let mut bridges = (self.services.bridges.outlets.iter_mut())
            .filter(|bridge| event.is_some_and(bridge.carries))
            .peekable();
        while let Some(bridge) = bridges.next() {
            let may_move = may_move && bridges.peek().is_none();
            bridge.add(
                &Envelope::NONE,
                held,
                may_move,
                &mut self.counts,
                &mut self.warnings,
            );
        }
    }

    /// Gives an event to one bridge.
    pub(crate) fn post_over(&mut self, id: BridgeId, envelope: &Envelope<'_>, held: &mut Held<'_>) {
        match self.services.bridges.place_of(id) {
            Some(place) => self.services.bridges.outlets[place].add(
                envelope,
                held,
                true,
                &mut self.counts,
                &mut self.warnings,
            ),
            None => self.counts.events_unsent += 1,
        }
    }
}

/// The outgoing halves, by rising id.
#[derive(Default)]
pub(crate) struct Bridges {
    outlets: Vec<BridgeOutlet>,
    /// Those that end at the next flush.
    closing: Vec<BridgeId>,
    opened: u64,
}

impl Bridges {
    #[inline]
    pub(crate) fn carry(&self, event: &Declaration) -> bool {
        self.outlets.iter().any(|bridge| (bridge.carries)(event))
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.outlets.is_empty()
    }

    pub(crate) fn is_open(&self, id: BridgeId) -> bool {
        self.place_of(id).is_some()
    }

    /// Whether it is open, and would drop no event.
    pub(crate) fn has_room(&self, id: BridgeId) -> bool {
        (self.place_of(id)).is_some_and(|place| !self.outlets[place].is_full())
    }

    /// Among those of that name that carry an `E`.
    pub(crate) fn newest_to<E: Event>(&self, name: &str) -> Option<BridgeId> {
        let newest = self.carrying::<E>().rfind(|bridge| *bridge.name == *name);
        newest.map(|bridge| bridge.id)
    }

    pub(crate) fn carrying<E: Event>(&self) -> impl DoubleEndedIterator<Item = &BridgeOutlet> {
        (self.outlets.iter()).filter(|it| Kind::of::<E>().declaration().is_some_and(it.carries))
    }

    pub(crate) fn next_id(&self) -> BridgeId {
        BridgeId(self.opened)
    }

    pub(crate) fn add(&mut self, bridge: BridgeOutlet) {
        self.opened += 1;
        self.outlets.push(bridge);
    }

    pub(crate) fn close_soon(&mut self, id: BridgeId) -> bool {
        let is_new = self.is_open(id) && !self.closing.contains(&id);
        self.closing.extend(is_new.then_some(id));
        is_new
    }

    fn close(&mut self, id: BridgeId, counts: &mut Counts) {
        if let Some(place) = self.place_of(id) {
            self.outlets.remove(place).outlet.flush(counts);
        }
    }

    /// Tells every other kernel of a fault in this one.
    pub(crate) fn report(&mut self, fault: &Fault, counts: &mut Counts) {
        for bridge in self.outlets.iter_mut().filter(|bridge| !bridge.is_full()) {
            hold(Trouble(fault.to_string()), |trouble| {
                bridge.outlet.add(&Envelope::NONE, trouble, true, counts)
            });
        }
    }

    pub(crate) fn flush(&mut self, counts: &mut Counts) {
        while let Some(id) = self.closing.pop() {
            self.close(id, counts);
        }
        self.outlets
            .iter_mut()
            .for_each(|bridge| bridge.outlet.flush(counts));
    }

    pub(crate) fn backlog_bytes(&self) -> usize {
        self.outlets
            .iter()
            .map(|bridge| bridge.outlet.backlog_bytes())
            .sum()
    }

    fn place_of(&self, id: BridgeId) -> Option<usize> {
        self.outlets
            .binary_search_by_key(&id, |bridge| bridge.id)
            .ok()
    }
}

impl Drop for Bridges {
    fn drop(&mut self) {
        for bridge in self.outlets.iter_mut().filter(|_| thread::panicking()) {
            bridge
                .outlet
                .add_note(Trouble("the kernel's thread panicked".to_owned()));
        }
    }
}

impl BridgeInlet {
    pub(crate) fn new(id: BridgeId, name: Arc<str>, intake: Intake) -> Self {
        Self {
            intake,
            id,
            name,
            is_announced: false,
        }
    }

    /// Delivers what has come. Returns how many events that was, and whether it was the last.
    pub(crate) fn deliver_arrivals<W: 'static>(
        &mut self,
        cx: &mut Context<'_, W>,
        dispatcher: &mut Dispatcher<W>,
    ) -> (u64, bool) {
        let (id, worker, name) = (self.id, Worker::Kernel(self.id), || self.name.clone());
        if !mem::replace(&mut self.is_announced, true) {
            dispatcher.notice(cx, Notice::Started(worker, name()));
        }
        let (mut events, is_halted) = (0, cx.core.halted);
        let mut deliver = |envelope: &Envelope<'_>, event: &mut Held<'_>| {
            let requests = &cx.core.services.requests;
            if let Some(Trouble(message)) = event.take() {
                dispatcher.notice(cx, Notice::Failed(worker, name(), message));
            } else if let Some(Unanswered(request)) = event.take() {
                if let Some(id) = requests.id_of(request) {
                    dispatcher.notice(cx, Notice::Lost(worker, id..id.next()));
                }
            } else if let Some(Unheard(request)) = event.take() {
                if let Some(id) = requests.id_of(request) {
                    dispatcher.notice(cx, Notice::Unheard(worker, id));
                }
            } else if let Some(Dropped(message)) = event.take() {
                (cx.core.warnings).add(Culprit::Worker { name: name() }, message);
            } else {
                let origin = match envelope.origin {
                    Origin::Local => Origin::Bridge(id),
                    wrapped => wrapped,
                };
                dispatcher.deliver_input(
                    cx,
                    &Envelope {
                        origin,
                        ..*envelope
                    },
                    event,
                );
                events += 1;
            }
            !cx.core.halted
        };
        let is_finished = !is_halted && self.intake.drain(&mut deliver);
        if is_finished {
            cx.core.services.bridges.close(id, &mut cx.core.counts);
            dispatcher.notice(cx, Notice::Exited(worker, name()));
        }
        (events, is_finished)
    }
}
