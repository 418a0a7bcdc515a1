//! What a kernel knows of its moves, and what it tells the other kernel.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::ExportedObject;
use crate::base::object_id::ObjectId;
use crate::event::Event;

/// Tells one of a zone's moves from all others.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct MoveId {
    pub(super) number: u64,
    /// A zone that starts afresh or goes back uses its numbers again, so each run draws this at random. No hash covers it.
    epoch: u64,
}

#[derive(Event, Clone, Serialize, Deserialize)]
#[event(name = "tickwright.shipment", bridged, codec, internal)]
pub(crate) struct Shipment {
    pub(super) id: MoveId,
    pub(super) from: Arc<str>,
    pub(super) to: Arc<str>,
    /// The sender has had receipts for its lower numbers to this zone, so their verdicts may be forgotten.
    settled_below: u64,
    pub(super) object: Arc<ExportedObject>,
}

#[derive(Event, Clone, Serialize, Deserialize)]
#[event(name = "tickwright.receipt", bridged, codec, internal)]
pub(crate) struct Receipt {
    pub(super) id: MoveId,
    pub(super) verdict: Verdict,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) enum Verdict {
    Imported(ObjectId),
    Refused(String),
    /// The receiver has forgotten the numbers below this one, and takes none of them. It is a late copy of a shipment that is
    /// settled, or its sender has started afresh.
    Forgotten(u64),
}

#[derive(Default, Serialize, Deserialize)]
pub(in crate::services::persist) struct Ledger {
    epoch: u64,
    last_number: u64,
    /// The objects that have left and have no receipt, by number.
    pub(super) shipments: BTreeMap<u64, Shipment>,
    /// By sender.
    arrivals: BTreeMap<Arc<str>, Arrivals>,
}

#[derive(Default, Serialize, Deserialize)]
struct Arrivals {
    settled_below: u64,
    verdicts: BTreeMap<MoveId, Verdict>,
}

impl Ledger {
    pub(in crate::services::persist) fn in_a_new_epoch(self) -> Self {
        let epoch = RandomState::new().hash_one(());
        Self { epoch, ..self }
    }

    pub(in crate::services::persist) fn is_unused(&self) -> bool {
        self.last_number == 0 && self.arrivals.is_empty()
    }

    /// The former handle and the destination of each object that is under way.
    pub(in crate::services::persist) fn under_way(
        &self,
    ) -> impl ExactSizeIterator<Item = (ObjectId, &str)> {
        (self.shipments.values()).map(|shipment| (shipment.object.former, &*shipment.to))
    }

    /// What a hash covers. It leaves out the shipments' bytes, which follow the order of each hash table in them.
    pub(in crate::services::persist) fn hashed(&self) -> impl Serialize {
        let arrivals =
            (self.arrivals.iter()).map(|(from, it)| (from, it.settled_below, it.verdicts.len()));
        (
            self.last_number,
            Vec::from_iter(self.under_way()),
            Vec::from_iter(arrivals),
        )
    }

    pub(super) fn add_shipment(
        &mut self,
        from: Arc<str>,
        to: Arc<str>,
        object: Arc<ExportedObject>,
    ) {
        self.last_number = self.last_number.saturating_add(1);
        let (number, epoch) = (self.last_number, self.epoch);
        let oldest = self.shipments.values().find(|shipment| shipment.to == to);
        let shipment = Shipment {
            id: MoveId { number, epoch },
            settled_below: oldest.map_or(number, |oldest| oldest.id.number),
            from,
            to,
            object,
        };
        self.shipments.insert(number, shipment);
    }

    pub(super) fn shipment(&self, id: MoveId) -> Option<&Shipment> {
        self.shipments
            .get(&id.number)
            .filter(|shipment| shipment.id == id)
    }

    pub(super) fn skip_numbers_below(&mut self, number: u64) {
        self.last_number = self.last_number.max(number);
    }

    /// `None` for one that is new.
    pub(super) fn verdict_on(&self, shipment: &Shipment) -> Option<Verdict> {
        let arrivals = self.arrivals.get(&shipment.from)?;
        match shipment.id.number < arrivals.settled_below {
            true => Some(Verdict::Forgotten(arrivals.settled_below)),
            false => arrivals.verdicts.get(&shipment.id).cloned(),
        }
    }

    pub(super) fn keep_verdict(&mut self, shipment: &Shipment, verdict: Verdict) {
        let arrivals = self.arrivals.entry(shipment.from.clone()).or_default();
        arrivals.settled_below = arrivals.settled_below.max(shipment.settled_below);
        (arrivals.verdicts).retain(|id, _| id.number >= arrivals.settled_below);
        arrivals.verdicts.insert(shipment.id, verdict);
    }
}
