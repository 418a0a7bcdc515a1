//! The three steps of a move. Each is a listener, so a journal holds its cause and a replay repeats it.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::importing::OtherHandles;
use super::ledger::{Receipt, Shipment, Verdict};
use crate::base::error::Error;
use crate::base::fault::Culprit;
use crate::base::ids::ScopeId;
use crate::base::names;
use crate::base::object_id::ObjectId;
use crate::erased::WORD_BYTES;
use crate::event::Event;
use crate::event::envelope::Origin;
use crate::services::events::{MoveFailed, ObjectArrived, ObjectDelivered};
use crate::tick::context::Context;
use crate::tick::core::Core;
use crate::tick::dispatch::Dispatcher;
use crate::tick::timers::EndReason;

const MAX_UNDER_WAY: usize = 4096;

/// Asks for a move. Batches with earlier events for the object may still wait when this is delivered.
#[derive(Event, Clone, Serialize, Deserialize)]
#[event(name = "tickwright.departure", codec, internal)]
pub(crate) struct Departure {
    object: ObjectId,
    to: Arc<str>,
}

/// Follows a [`Departure`] once the phase's events have landed. The object leaves in its listener, where no callback holds one of
/// its timers.
#[derive(Event, Clone, Serialize, Deserialize)]
#[event(name = "tickwright.leaving", codec, internal)]
pub(crate) struct Leaving(Departure);

impl<W: 'static> Dispatcher<W> {
    #[cold]
    pub(crate) fn let_objects_leave(&mut self, cx: &mut Context<'_, W>) {
        for departure in std::mem::take(&mut cx.core.services.moving.departures) {
            self.tell(cx, || Leaving(departure));
        }
    }
}

impl<W: 'static> Core<W> {
    pub(crate) fn move_object(&mut self, object: ObjectId, to: &str) -> Result<(), Error> {
        let zone = self
            .services
            .moving
            .zone
            .as_ref()
            .ok_or_else(|| Error::Undeclared {
                what: "which zone this kernel is".to_owned(),
                remedy: "call `enable_moves`",
            })?;
        let to =
            (zone.neighbours.iter().find(|name| ***name == *to).cloned()).ok_or_else(|| {
                names::unknown("neighbour", to, zone.neighbours.iter().map(|name| &**name))
            })?;
        self.check_alive(object)?;
        (self.publish_in(ScopeId::ROOT, Departure { object, to })).map_err(|_| {
            Error::LimitReached {
                what: "bytes of queued events",
                limit: (self.max_queue_words * WORD_BYTES) as u64,
            }
        })
    }
}

impl<W: 'static> Context<'_, W> {
    fn zone_name(&self) -> Arc<str> {
        let zone = self.core.services.moving.zone.as_ref();
        zone.map(|zone| zone.name.clone()).unwrap_or_default()
    }

    pub(crate) fn depart(&mut self, &Leaving(Departure { object, ref to }): &Leaving) {
        let under_way = self.core.services.moving.ledger.shipments.len();
        let exported = Error::check_room("objects under way", under_way, MAX_UNDER_WAY)
            .and_then(|()| self.core.export_object(self.world, object));
        let exported = match exported {
            Ok(exported) => Arc::new(exported),
            // It has been destroyed or has left, since the call.
            Err(_) if !self.is_alive(object) => return,
            Err(error) => return self.fail_move([object; 2], to, error.to_string()),
        };
        let timers = Vec::from_iter(exported.timers.iter().map(|timer| timer.id));
        let from = self.zone_name();
        self.core.end_timers(timers, EndReason::Moved);
        self.destroy_object(object);
        let moving = &mut self.core.services.moving;
        moving
            .change_ledger()
            .add_shipment(from, to.clone(), exported);
        (moving.sections.iter()).for_each(|section| section.clear(self.world, object));
    }

    pub(crate) fn receive_shipment(&mut self, shipment: &Shipment) {
        let (from, former) = (shipment.from.clone(), shipment.object.former);
        if shipment.to != self.zone_name() {
            // Its own zone may have it already, so it must not go back either.
            let message = format!(
                "that zone has sent an object for {:?} to {:?}",
                shipment.to,
                self.zone_name()
            );
            return self.core.report(Culprit::Move { zone: from }, message);
        }
        let verdict = self.core.services.moving.ledger.verdict_on(shipment);
        let verdict = verdict.unwrap_or_else(|| {
            let verdict =
                match self
                    .core
                    .import_object(self.world, &shipment.object, OtherHandles::Kept)
                {
                    Ok(object) => {
                        self.core.announce(ObjectArrived {
                            object,
                            former,
                            from,
                        });
                        Verdict::Imported(object)
                    }
                    Err(error) => Verdict::Refused(error.to_string()),
                };
            (self.core.services.moving.change_ledger()).keep_verdict(shipment, verdict.clone());
            verdict
        });
        // A bridge of an earlier run is not the one that has its id now.
        if let (Origin::Bridge(bridge), false) = (self.origin(), self.is_repeat()) {
            let id = shipment.id;
            (self.core.services.moving.sending).add_receipt(bridge, Receipt { id, verdict });
        }
    }

    pub(crate) fn settle_move(&mut self, receipt: &Receipt) {
        let Some(shipment) = self
            .core
            .services
            .moving
            .ledger
            .shipment(receipt.id)
            .cloned()
        else {
            return;
        };
        let (former, to) = (shipment.object.former, shipment.to);
        match receipt.verdict {
            Verdict::Imported(there) => self.core.announce(ObjectDelivered { former, there, to }),
            Verdict::Refused(ref cause) => {
                match self
                    .core
                    .import_object(self.world, &shipment.object, OtherHandles::Kept)
                {
                    Ok(object) => self.fail_move([former, object], &to, cause.clone()),
                    // The shipment stays, and the next receipt tries again.
                    Err(error) => {
                        let message = format!(
                            "that zone has refused {former:?}, which cannot come back yet: {error}"
                        );
                        return self.core.report(Culprit::Move { zone: to }, message);
                    }
                }
            }
            Verdict::Forgotten(number) => {
                let ledger = self.core.services.moving.change_ledger();
                ledger.shipments.remove(&receipt.id.number);
                ledger.skip_numbers_below(number);
                return ledger.add_shipment(shipment.from, to, shipment.object);
            }
        }
        (self.core.services.moving.change_ledger().shipments).remove(&receipt.id.number);
    }

    fn fail_move(&mut self, [former, object]: [ObjectId; 2], to: &Arc<str>, cause: String) {
        let to = to.clone();
        let message = format!("{former:?} has not moved there: {cause}");
        (self.core).report(Culprit::Move { zone: to.clone() }, message);
        self.core.announce(MoveFailed {
            object,
            former,
            to,
            cause,
        });
    }
}
