//! When shipments and receipts go over their bridges.

use std::collections::BTreeMap;

use super::ledger::{MoveId, Receipt, Shipment};
use crate::base::ids::BridgeId;
use crate::erased::hold;
use crate::event::Event;
use crate::event::envelope::Envelope;
use crate::tick::core::Core;

/// In steps, between two tries of a shipment. It doubles, so that few copies pile up for a kernel that has stalled.
const FIRST_PAUSE: u64 = 64;
const LONGEST_PAUSE: u64 = 4096;

/// Each shipment and receipt gets a rising ticket, and goes out once the journal has been synced up to that.
#[derive(Default)]
pub(super) struct Sending {
    last_ticket: u64,
    shipments: BTreeMap<MoveId, Tries>,
    /// With their tickets.
    receipts: BTreeMap<(BridgeId, MoveId), (u64, Receipt)>,
    pub(super) withholds_shipments: bool,
    pub(super) withholds_receipts: bool,
}

struct Tries {
    ticket: u64,
    /// That of the last try.
    bridge: Option<BridgeId>,
    pause: u64,
    steps_since: u64,
}

impl Sending {
    pub(super) fn forget(&mut self) {
        self.shipments.clear();
        self.receipts.clear();
    }

    pub(super) fn add_receipt(&mut self, bridge: BridgeId, receipt: Receipt) {
        self.last_ticket += 1;
        (self.receipts.entry((bridge, receipt.id))).or_insert((self.last_ticket, receipt));
    }
}

impl<W> Core<W> {
    /// Comes within a step, after all that can change the ledger.
    #[inline(never)]
    pub(crate) fn send_moves(&mut self) {
        if self.halted {
            return;
        }
        let services = &mut self.services;
        let (ledger, sending) = (&services.moving.ledger, &mut services.moving.sending);
        sending
            .shipments
            .retain(|&id, _| ledger.shipment(id).is_some());
        for shipment in ledger.shipments.values() {
            sending.shipments.entry(shipment.id).or_insert_with(|| {
                sending.last_ticket += 1;
                Tries {
                    ticket: sending.last_ticket,
                    bridge: None,
                    pause: FIRST_PAUSE,
                    steps_since: 0,
                }
            });
        }
        if sending.shipments.is_empty() && sending.receipts.is_empty() {
            return;
        }
        let synced_ticket = match &mut services.tape {
            _ if !services.moving.waits_for_the_disk => u64::MAX,
            Some(tape) if tape.is_a_series => tape.sync_up_to(sending.last_ticket),
            _ => 0,
        };
        let mut sending = std::mem::take(sending);
        for (&id, tries) in &mut sending.shipments {
            if tries.ticket <= synced_ticket && !sending.withholds_shipments {
                self.try_shipment(id, tries);
            }
        }
        if sending.withholds_receipts {
            sending.receipts.clear();
        }
        sending.receipts.retain(|&(bridge, _), (ticket, receipt)| {
            let is_sent = *ticket <= synced_ticket && self.post_if_room(bridge, receipt);
            // The shipment comes again over the next bridge.
            !is_sent && self.services.bridges.is_open(bridge)
        });
        self.services.moving.sending = sending;
    }

    fn try_shipment(&mut self, id: MoveId, tries: &mut Tries) {
        tries.steps_since += 1;
        let Some(shipment) = self.services.moving.ledger.shipment(id) else {
            return;
        };
        let Some(bridge) = self.services.bridges.newest_to::<Shipment>(&shipment.to) else {
            return;
        };
        let is_new = tries.bridge != Some(bridge);
        if (is_new || tries.steps_since >= tries.pause)
            && self.post_if_room(bridge, &shipment.clone())
        {
            tries.bridge = Some(bridge);
            tries.steps_since = 0;
            tries.pause = match is_new {
                true => FIRST_PAUSE,
                false => LONGEST_PAUSE.min(2 * tries.pause),
            };
        }
    }

    fn post_if_room<E: Event + Clone>(&mut self, bridge: BridgeId, event: &E) -> bool {
        let has_room = self.services.bridges.has_room(bridge);
        if has_room {
            hold(event.clone(), |held| {
                self.post_over(bridge, &Envelope::NONE, held)
            });
        }
        has_room
    }
}
