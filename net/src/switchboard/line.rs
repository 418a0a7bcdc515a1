//! An endpoint's share of a switchboard.

use std::sync::Arc;
use std::task::Waker;
use std::time::{Duration, Instant};
use std::{fmt, io, mem};

use tickwright::__private::net::Parker;

use super::line_state::{PeerFlow, SharedLine};
use super::{LineId, OperatorInbox};
use crate::protocol::transport::{
    PeerId, SendError, Transport, TransportEvent, TransportStats, check_size,
};

/// What one peer may have waiting for the operator.
const MAX_STREAM_BYTES_OUT: usize = 256 << 10;

/// The transport of one of a [`Switchboard`](crate::Switchboard)'s endpoints. It makes no system call but a wake-up,
/// so a match may update its endpoint just before and after each step. Dropping it closes its connections.
///
/// Each peer may have 256 datagrams waiting to be read, and further ones are dropped. With 4 MiB of its stream
/// waiting, it is closed. With 16 MiB waiting in all, newcomers are refused.
pub struct Line {
    shared: Arc<SharedLine>,
    operator_inbox: Arc<OperatorInbox>,
    has_news: bool,
    parker: Parker,
    stats: TransportStats,
}

impl Line {
    pub(super) fn open(id: LineId, operator_inbox: Arc<OperatorInbox>) -> Self {
        let (state, doorbell, parker, stats) = Default::default();
        let mut line = Self {
            shared: Arc::new(SharedLine {
                id,
                state,
                doorbell,
            }),
            operator_inbox,
            has_news: true,
            parker,
            stats,
        };
        line.shared.state.lock().updated = Some(Instant::now());
        line.call();
        line
    }

    fn call(&mut self) {
        if mem::take(&mut self.has_news) && !self.operator_inbox.call(&self.shared) {
            self.shared.state.lock().cut();
        }
    }
}

impl Transport for Line {
    fn update(&mut self, _now: Duration) -> io::Result<()> {
        self.call();
        let mut state = self.shared.state.lock();
        state.updated = Some(Instant::now());
        match state.is_cut {
            true => Err(io::Error::other(
                "the switchboard has stopped, or given the line's id to another",
            )),
            false => Ok(()),
        }
    }

    fn receive(&mut self, buffer: &mut Vec<u8>) -> Option<TransportEvent> {
        let mut state = self.shared.state.lock();
        let event = state.incoming.take(buffer)?;
        match event {
            TransportEvent::Datagram(peer) => {
                self.stats.datagrams_received += 1;
                state
                    .flows
                    .entry(peer)
                    .and_modify(|flow| flow.datagrams_in -= 1);
            }
            TransportEvent::Stream(peer) => {
                state
                    .flows
                    .entry(peer)
                    .and_modify(|flow| flow.stream_bytes_in -= buffer.len());
            }
            _ => {}
        }
        Some(event)
    }

    fn has_room(&mut self, peer: PeerId) -> bool {
        self.shared
            .state
            .lock()
            .flows
            .get(&peer)
            .is_some_and(PeerFlow::has_room)
    }

    fn send_datagram(&mut self, peer: PeerId, datagram: &[u8]) -> Result<(), SendError> {
        let result = check_size(datagram).and_then(|()| {
            let mut state = self.shared.state.lock();
            let flow = state.flows.get_mut(&peer).ok_or(SendError::NotConnected)?;
            if !flow.has_room() {
                return Err(SendError::Congested);
            }
            flow.datagrams_out += 1;
            state
                .outgoing
                .post(TransportEvent::Datagram(peer), datagram);
            self.has_news = true;
            Ok(())
        });
        self.stats.count_send(result)
    }

    fn send_stream(&mut self, peer: PeerId, bytes: &[u8]) -> Result<usize, SendError> {
        let mut state = self.shared.state.lock();
        let stream = &mut state
            .flows
            .get_mut(&peer)
            .ok_or(SendError::NotConnected)?
            .stream_out;
        let taken = bytes.len().min(MAX_STREAM_BYTES_OUT - stream.len());
        stream.extend(&bytes[..taken]);
        self.has_news |= taken > 0;
        Ok(taken)
    }

    fn close(&mut self, peer: PeerId, reason: &str) {
        self.shared.state.lock().close(peer, reason);
        self.shared.doorbell.ring();
        self.has_news = true;
    }

    fn wait(&mut self, timeout: Duration) -> io::Result<()> {
        if !self.shared.doorbell.was_rung_or_wakes(self.parker.waker()) {
            self.parker.park_timeout(timeout);
        }
        Ok(())
    }

    fn waker(&self) -> Waker {
        self.shared.doorbell.clone().into()
    }

    fn line_id(&self) -> Option<LineId> {
        Some(self.shared.id)
    }

    fn stats(&self) -> TransportStats {
        TransportStats {
            dropped: self.shared.state.lock().dropped,
            ..self.stats
        }
    }
}

impl Drop for Line {
    fn drop(&mut self) {
        self.shared.state.lock().cut();
        self.operator_inbox.call(&self.shared);
    }
}

impl fmt::Debug for Line {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Line").field(&self.shared.id).finish()
    }
}
