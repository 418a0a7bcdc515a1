//! What a line and the operator share.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;
use tickwright::__private::net::Doorbell;

use crate::protocol::transport::LineId;
use crate::protocol::transport::{CloseReason, PeerId, TransportEvent};
use crate::transports::EventQueue;

const MAX_DATAGRAMS_OUT: usize = 32;

pub(super) struct SharedLine {
    pub(super) id: LineId,
    pub(super) state: Mutex<LineState>,
    pub(super) doorbell: Arc<Doorbell>,
}

#[derive(Default)]
pub(super) struct LineState {
    /// The open connections.
    pub(super) flows: BTreeMap<PeerId, PeerFlow>,
    pub(super) incoming: EventQueue,
    /// Datagrams only.
    pub(super) outgoing: EventQueue,
    /// What the line has closed, with the reason and the rest of the stream.
    pub(super) closings: Vec<(PeerId, String, VecDeque<u8>)>,
    pub(super) updated: Option<Instant>,
    pub(super) is_known: bool,
    /// The line or the operator has gone.
    pub(super) is_cut: bool,
    pub(super) dropped: u64,
}

/// What waits for or from one peer.
#[derive(Default)]
pub(super) struct PeerFlow {
    pub(super) datagrams_in: usize,
    pub(super) stream_bytes_in: usize,
    pub(super) datagrams_out: usize,
    pub(super) stream_out: VecDeque<u8>,
    pub(super) is_congested: bool,
}

impl PeerFlow {
    pub(super) fn has_room(&self) -> bool {
        !self.is_congested && self.datagrams_out < MAX_DATAGRAMS_OUT
    }
}

impl LineState {
    pub(super) fn end(&mut self, peer: PeerId, reason: CloseReason) -> Option<PeerFlow> {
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
