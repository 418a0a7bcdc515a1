//! The switchboard's thread: it gives each peer a line, and passes bytes both ways.

use std::collections::{BTreeMap, VecDeque};
use std::mem;
use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;
use tickwright::ClientId;

use super::line_state::{PeerFlow, SharedLine};
use super::{LineId, LineLoad, OperatorInbox};
use crate::endpoint::JoinRequest;
use crate::endpoint::greeting::{Greeting, Newcomer};
use crate::protocol::connection::Ending;
use crate::protocol::transport::{PeerId, Transport, TransportEvent};

const GREETING_TIMEOUT: Duration = Duration::from_secs(10);
/// What one peer may have waiting for its line.
const MAX_DATAGRAMS_IN: usize = 256;
const MAX_STREAM_BYTES_IN: usize = 4 << 20;
/// What peers leave behind stays until the line is read.
const MAX_UNREAD_BYTES: usize = 16 << 20;
/// So that a flood cannot keep it from sending.
const MAX_EVENTS_PER_TURN: usize = 1 << 12;
/// How soon a congested peer is tried again.
const RETRY_PERIOD: Duration = Duration::from_millis(2);

type Route = Box<dyn FnMut(&JoinRequest<'_>, &[LineLoad]) -> Result<LineId, String> + Send>;

pub(super) struct Operator {
    operator_inbox: Arc<OperatorInbox>,
    route: Route,
    lines: BTreeMap<LineId, Arc<SharedLine>>,
    peers: HashMap<PeerId, Arc<SharedLine>>,
    newcomers: BTreeMap<PeerId, Newcomer>,
    /// Lines with something to send. Between turns, those that the transport had no room for.
    calls: Vec<Arc<SharedLine>>,
    buffer: Vec<u8>,
}

impl Operator {
    pub(super) fn new(operator_inbox: Arc<OperatorInbox>, route: Route) -> Self {
        Self {
            operator_inbox,
            route,
            lines: Default::default(),
            peers: Default::default(),
            newcomers: Default::default(),
            calls: Default::default(),
            buffer: Default::default(),
        }
    }

    /// Returns how long it can wait.
    pub(super) fn turn(&mut self, transport: &mut dyn Transport, now: Duration) -> Duration {
        self.answer_calls(transport);
        let (mut bytes, mut events) = (mem::take(&mut self.buffer), 0);
        while events < MAX_EVENTS_PER_TURN
            && let Some(event) = transport.receive(&mut bytes)
        {
            events += 1;
            self.take_in(event, &bytes, transport, now);
        }
        self.buffer = bytes;
        for (peer, _) in self
            .newcomers
            .extract_if(.., |_, newcomer| newcomer.deadline <= now)
        {
            transport.close(peer, &Ending::TimedOut.to_words());
        }
        match (events, self.calls.is_empty()) {
            (MAX_EVENTS_PER_TURN, _) => Duration::ZERO,
            (_, false) => RETRY_PERIOD,
            (_, true) => Duration::from_secs(1),
        }
    }

    fn answer_calls(&mut self, transport: &mut dyn Transport) {
        let mut calls = mem::take(&mut self.calls);
        for shared in self
            .operator_inbox
            .calls
            .lock()
            .iter_mut()
            .flat_map(|calls| calls.drain(..))
        {
            if !calls.iter().any(|other| Arc::ptr_eq(other, &shared)) {
                calls.push(shared);
            }
        }
        calls.retain(|shared| self.serve(shared, transport));
        self.calls = calls;
    }

    /// Returns whether the line has to be served again.
    fn serve(&mut self, shared: &Arc<SharedLine>, transport: &mut dyn Transport) -> bool {
        let is_new = !mem::replace(&mut shared.state.lock().is_known, true);
        if is_new && let Some(namesake) = self.lines.insert(shared.id, shared.clone()) {
            namesake.state.lock().cut();
            namesake.doorbell.ring();
            self.serve(&namesake, transport);
        }
        let (state, mut is_behind) = (&mut *shared.state.lock(), false);
        while let Some(TransportEvent::Datagram(peer)) = state.outgoing.take(&mut self.buffer) {
            state.dropped += u64::from(transport.send_datagram(peer, &self.buffer).is_err());
        }
        for (&peer, flow) in &mut state.flows {
            let is_congested = !transport.has_room(peer);
            let was_held_up = !flow.has_room();
            flow.is_congested = is_congested;
            flow.datagrams_out = 0;
            if send_stream(transport, peer, &mut flow.stream_out) || was_held_up && !is_congested {
                shared.doorbell.ring();
            }
            is_behind |= is_congested || !flow.stream_out.is_empty();
        }
        for (peer, reason, mut rest) in state.closings.drain(..) {
            send_stream(transport, peer, &mut rest);
            transport.close(peer, &reason);
            self.peers.remove(&peer);
        }
        if state.is_cut
            && self
                .lines
                .get(&shared.id)
                .is_some_and(|known| Arc::ptr_eq(known, shared))
        {
            self.lines.remove(&shared.id);
        }
        is_behind
    }

    fn take_in(
        &mut self,
        event: TransportEvent,
        bytes: &[u8],
        transport: &mut dyn Transport,
        now: Duration,
    ) {
        match event {
            TransportEvent::Connected(peer) => {
                (self.newcomers).insert(peer, Newcomer::until(now + GREETING_TIMEOUT));
            }
            TransportEvent::Closed(peer, reason) => {
                self.newcomers.remove(&peer);
                if let Some(shared) = self.peers.remove(&peer) {
                    shared.state.lock().end(peer, reason);
                    shared.doorbell.ring();
                }
            }
            TransportEvent::Stream(peer) if self.newcomers.contains_key(&peer) => {
                if let Err(ending) = self.greet(peer, bytes) {
                    self.newcomers.remove(&peer);
                    transport.close(peer, &ending.to_words());
                }
            }
            TransportEvent::Datagram(peer) | TransportEvent::Stream(peer) => {
                self.pass(peer, event, bytes)
            }
        }
    }

    fn greet(&mut self, peer: PeerId, bytes: &[u8]) -> Result<(), Ending> {
        let newcomer = self
            .newcomers
            .get_mut(&peer)
            .expect("the caller has looked");
        let Some(greeting) = newcomer.hear(bytes)? else {
            return Ok(());
        };
        let loads = self.lines.values().map(|shared| {
            let state = shared.state.lock();
            LineLoad {
                id: shared.id,
                peers: state.flows.len(),
                idle: state
                    .updated
                    .map_or(Duration::MAX, |updated| updated.elapsed()),
            }
        });
        let no_match = || Ending::Refused("there is no such match".to_owned());
        let id = match greeting {
            Greeting::Hello(hello) => {
                let join = JoinRequest {
                    client: ClientId(peer.0),
                    token: &hello.token,
                };
                (self.route)(&join, &Vec::from_iter(loads)).map_err(Ending::Refused)?
            }
            // The line's endpoint checks the key.
            Greeting::Resume(resume) => resume.line.map(LineId).ok_or_else(no_match)?,
        };
        let shared = self.lines.get(&id).ok_or_else(no_match)?;
        let mut state = shared.state.lock();
        if state.is_cut {
            return Err(no_match());
        }
        if state.incoming.size_bytes() > MAX_UNREAD_BYTES {
            return Err(Ending::Refused("the match is not reading".to_owned()));
        }
        state.flows.insert(peer, PeerFlow::default());
        state.incoming.post(TransportEvent::Connected(peer), &[]);
        drop(state);
        self.peers.insert(peer, shared.clone());
        let bytes = mem::take(&mut newcomer.bytes);
        self.newcomers.remove(&peer);
        self.pass(peer, TransportEvent::Stream(peer), &bytes);
        Ok(())
    }

    fn pass(&mut self, peer: PeerId, event: TransportEvent, bytes: &[u8]) {
        let Some(shared) = self.peers.get(&peer) else {
            return;
        };
        let state = &mut *shared.state.lock();
        let Some(flow) = state.flows.get_mut(&peer) else {
            return;
        };
        match event {
            TransportEvent::Datagram(_) if flow.datagrams_in == MAX_DATAGRAMS_IN => {
                return state.dropped += 1;
            }
            TransportEvent::Datagram(_) => flow.datagrams_in += 1,
            _ if flow.stream_bytes_in > MAX_STREAM_BYTES_IN => {
                state.close(
                    peer,
                    &Ending::Lagging("the match is not reading".to_owned()).to_words(),
                );
                return self.calls.push(shared.clone());
            }
            _ => flow.stream_bytes_in += bytes.len(),
        }
        state.incoming.post(event, bytes);
        shared.doorbell.ring();
    }
}

/// Returns whether any of it has left.
fn send_stream(transport: &mut dyn Transport, peer: PeerId, stream: &mut VecDeque<u8>) -> bool {
    let before = stream.len();
    while !stream.is_empty()
        && let Ok(taken @ 1..) = transport.send_stream(peer, stream.as_slices().0)
    {
        stream.drain(..taken);
    }
    if stream.is_empty() {
        // A map's worth would stay for as long as the player.
        stream.shrink_to_fit();
    }
    stream.len() < before
}

impl Drop for Operator {
    fn drop(&mut self) {
        let unknown = self.operator_inbox.calls.lock().take();
        for shared in self.lines.values().chain(unknown.iter().flatten()) {
            shared.state.lock().cut();
            shared.doorbell.ring();
        }
    }
}
