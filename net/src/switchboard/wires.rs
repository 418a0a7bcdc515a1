//! What a line and the operator share.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;
use tickwright::__private::Doorbell;

use super::LineId;
use crate::protocol::transport::{CloseReason, PeerId, TransportEvent};
use crate::transports::Mail;

const MAX_DATAGRAMS_OUT: usize = 32;

pub(super) struct Jack {
    pub(super) id: LineId,
    pub(super) wires: Mutex<Wires>,
    pub(super) doorbell: Arc<Doorbell>,
}

#[derive(Default)]
pub(super) struct Wires {
    /// The open connections.
    pub(super) flows: BTreeMap<PeerId, Flow>,
    pub(super) incoming: Mail,
    /// Datagrams only.
    pub(super) outgoing: Mail,
    /// What the line has closed, with the reason and the rest of the stream.
    pub(super) closings: Vec<(PeerId, String, VecDeque<u8>)>,
    pub(super) updated: Option<Instant>,
    pub(super) is_known: bool,
    /// By either side.
    pub(super) is_cut: bool,
    pub(super) dropped: u64,
}

/// What waits for or from one peer.
#[derive(Default)]
pub(super) struct Flow {
    pub(super) datagrams_in: usize,
    pub(super) stream_bytes_in: usize,
    pub(super) datagrams_out: usize,
    pub(super) stream_out: VecDeque<u8>,
    pub(super) is_congested: bool,
}

impl Flow {
    pub(super) fn has_room(&self) -> bool {
        !self.is_congested && self.datagrams_out < MAX_DATAGRAMS_OUT
    }
}

impl Wires {
    pub(super) fn end(&mut self, peer: PeerId, reason: CloseReason) -> Option<Flow> {
        let flow = self.flows.remove(&peer)?;
        self.incoming
            .post(TransportEvent::Closed(peer, reason), &[]);
        Some(flow)
    }

    pub(super) fn close(&mut self, peer: PeerId, reason: &str) {
        if let Some(flow) = self.end(peer, CloseReason::Local) {
            self.closings
                .push((peer, reason.to_owned(), flow.stream_out));
        }
    }

    pub(super) fn cut(&mut self) {
        self.is_cut = true;
        while let Some(&peer) = self.flows.keys().next() {
            self.close(peer, "closed: the match has ended");
        }
    }
}
