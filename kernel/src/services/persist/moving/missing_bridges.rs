//! Telling the host of objects that wait for a bridge.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::ledger::Shipment;
use crate::base::fault::Culprit;
use crate::tick::core::Core;

/// A neighbour that is starting again may have no bridge for so many steps.
const PATIENCE_STEPS: u64 = 64;

/// By zone, the steps that objects have waited. `None` once that has been reported.
#[derive(Default)]
pub(super) struct MissingBridges(BTreeMap<Arc<str>, Option<u64>>);

impl<W> Core<W> {
    /// Comes once in each step, but not in a replayed one, which needs no bridges.
    #[inline(never)]
    pub(crate) fn report_missing_bridges(&mut self) {
        let (moving, bridges) = (&mut self.services.moving, &self.services.bridges);
        let (Some(zone), false) = (&moving.zone, self.halted) else {
            return;
        };
        let is_missing = |to: &str| bridges.newest_to::<Shipment>(to).is_none();
        let destinations = || moving.ledger.shipments.values().map(|it| &it.to);
        let waits = &mut moving.missing_bridges.0;
        waits.retain(|to, _| is_missing(to) && destinations().any(|it| it == to));
        for to in destinations().filter(|to| is_missing(to)) {
            waits.entry(to.clone()).or_insert(Some(0));
        }
        let names = || bridges.carrying::<Shipment>().map(|bridge| &bridge.name);
        for (to, wait) in waits {
            let Some(steps) = wait else { continue };
            *steps += 1;
            let may_be_misnamed = names().any(|name| !zone.neighbours.contains(name));
            if may_be_misnamed || *steps >= PATIENCE_STEPS {
                *wait = None;
                let names = Vec::from_iter(names());
                let message = format!(
                    "objects wait, since no bridge is named {to:?}; the bridges are {names:?}"
                );
                (self.warnings).add(Culprit::Move { zone: to.clone() }, message);
            }
        }
    }
}
