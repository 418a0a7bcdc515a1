//! Exporting and importing one object, and moving it over a bridge.
//!
//! A move has three steps, and each changes the state of one kernel only:
//!
//! 1. The sender turns the object into a numbered shipment in its ledger.
//! 2. The receiver imports or refuses the shipment, and keeps that verdict in its ledger.
//! 3. The sender drops the shipment, or imports it again if it was refused.
//!
//! Sending is no part of the state. A shipment goes out again until its receipt has come, and the receiver repeats a verdict
//! that it has kept. A kernel that records a series sends neither before the step that made it is on the disk. So no
//! crash can take back what the other kernel has acted on.

mod columns;
mod exported;
mod importing;
mod ledger;
mod listeners;
mod missing_bridges;
mod sending;

use std::collections::BTreeSet;
use std::sync::Arc;

pub(crate) use columns::ObjectValues;
pub use exported::ExportedObject;
pub(crate) use importing::OtherHandles;
pub(super) use ledger::Ledger;

use crate::base::codec::evolution::Migrations;
use crate::base::error::Error;
use crate::base::object_id::ObjectId;
use columns::ExportedSection;
use listeners::Departure;
use missing_bridges::MissingBridges;
use sending::Sending;

pub(crate) struct Moving<W> {
    pub(crate) sections: Vec<Box<dyn ExportedSection<W>>>,
    /// These two follow the schema's, which no callback can reach. The migrations are shared, and the plans are not: a replay
    /// must not take an imported object's shapes for those of its journal.
    pub(crate) migrations: Migrations,
    pub(crate) obsolete: BTreeSet<String>,
    /// There once the host has enabled moves.
    zone: Option<Zone>,
    pub(super) ledger: Ledger,
    /// In this step.
    pub(crate) has_ledger_changed: bool,
    /// Those that wait for the end of this phase. It is empty between two steps, and so is no part of the state.
    departures: Vec<Departure>,
    sending: Sending,
    missing_bridges: MissingBridges,
    /// A series has been begun, so a later run may go on from the disk.
    pub(super) waits_for_the_disk: bool,
}

struct Zone {
    name: Arc<str>,
    neighbours: Vec<Arc<str>>,
}

impl<W> Moving<W> {
    pub(crate) fn new() -> Self {
        Self {
            sections: Vec::new(),
            migrations: Migrations::default(),
            obsolete: BTreeSet::new(),
            zone: None,
            ledger: Ledger::default(),
            has_ledger_changed: false,
            departures: Vec::new(),
            sending: Sending::default(),
            missing_bridges: MissingBridges::default(),
            waits_for_the_disk: false,
        }
    }

    pub(crate) fn enable(&mut self, name: &str, neighbours: &[&str]) -> Result<(), Error> {
        Error::check_room("zone for a kernel", self.zone.iter().len(), 1)?;
        if neighbours.contains(&name) {
            return Err(Error::name_taken(name, "a neighbour"));
        }
        self.zone = Some(Zone {
            name: name.into(),
            neighbours: Vec::from_iter(neighbours.iter().map(|&name| name.into())),
        });
        self.begin_epoch();
        Ok(())
    }

    /// For a run that may use numbers again which the other kernels have seen.
    pub(crate) fn begin_epoch(&mut self) {
        self.ledger = std::mem::take(&mut self.ledger).in_a_new_epoch();
    }

    /// An object that arrives from now on ends with the kernel, so its sender must keep it. One that leaves now is still in
    /// a last save, and the next run sends it.
    pub(crate) fn begin_shutdown(&mut self, has_a_last_save: bool) {
        self.sending.withholds_receipts = true;
        self.sending.withholds_shipments = has_a_last_save;
    }

    pub(crate) fn under_way(&self) -> impl ExactSizeIterator<Item = (ObjectId, &str)> {
        self.ledger.under_way()
    }

    #[inline]
    pub(crate) fn is_enabled(&self) -> bool {
        self.zone.is_some()
    }

    pub(crate) fn add_departure(&mut self, departure: &Departure) {
        self.departures.push(departure.clone());
    }

    #[inline]
    pub(crate) fn has_departures(&self) -> bool {
        !self.departures.is_empty()
    }

    /// What was being sent may be untrue of the new ledger.
    pub(super) fn replace_ledger(&mut self, ledger: Ledger) {
        self.ledger = ledger;
        self.sending.forget();
    }

    fn change_ledger(&mut self) -> &mut Ledger {
        self.has_ledger_changed = true;
        &mut self.ledger
    }
}
