//! From an event and its receiver to the connections' queues. An RPC is encoded once for them all.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use tickwright::{AnyEvent, ObjectId, Receiver, Side};

use super::{Endpoint, Shared};
use crate::bits::Blob;
use crate::connection::stream::{FIRST_BULK, message};
use crate::connection::{Connection, Phase};
use crate::rpc::{Codec, Guarantee};
use crate::{CallError, Disconnect, Ending, Focus, NetError, Rescope, SendRate};

/// The bulk that may wait for one peer, if that is more than two of the largest.
const MAX_QUEUED_BULK_BYTES: usize = 64 << 20;

/// An RPC that has been encoded. Unless it is bulk, its blob is in `Shared::words`.
struct Encoded {
    kind: u16,
    target: Option<ObjectId>,
    bulk: Option<Arc<Vec<u8>>>,
}

impl Endpoint {
    pub(super) fn route(
        &mut self,
        receiver: &Receiver,
        event: AnyEvent<'_>,
    ) -> Result<(), NetError> {
        let now = self.shared.now;
        if let Some(focus) = event.get::<Focus>() {
            self.for_each(receiver, |shared, to| {
                _ = to.map(|to| shared.around.ghosting.focus(to.number, focus))
            })
        } else if let Some(&Rescope(object)) = event.get() {
            self.for_each(receiver, |shared, to| {
                _ = to.map(|to| shared.around.ghosting.rescope(to.number, object))
            })
        } else if let Some(&rate) = event.get::<SendRate>() {
            self.for_each(receiver, |_, to| _ = to.map(|to| to.set_rate(rate, now)))
        } else if let Some(Disconnect(words)) = event.get() {
            self.for_each(receiver, |_, to| _ = to.map(|to| to.close_soon(now, words)))
        } else {
            self.route_rpc(receiver, event)
        }
    }

    fn route_rpc(&mut self, receiver: &Receiver, event: AnyEvent<'_>) -> Result<(), NetError> {
        let shared = &mut self.shared;
        let kind = shared.around.protocol.kind_of(event);
        let kind = kind.ok_or_else(|| NetError::Undeclared {
            name: event.declaration().name().to_owned().into(),
        })?;
        let keep = shared.around.protocol.kinds[usize::from(kind)].keep;
        shared.calls_made += u64::from(keep.is_some());
        let encoded = shared.encode(kind, event);
        let reached = self.for_each(receiver, |shared, to| {
            let side = to.as_ref().map_or_else(|&side| side, |to| to.side);
            let to = to.ok().filter(|to| keep.is_none() || to.calls.has_room());
            let reached = to
                .zip(encoded.as_ref().ok())
                .and_then(|(to, encoded)| shared.queue(to, encoded).then_some(to));
            match (keep, reached) {
                (Some((keep, timeout)), Some(to)) => to.calls.add(
                    shared.calls_made,
                    shared.now.saturating_add(timeout),
                    keep(event),
                ),
                (Some((keep, _)), None) => {
                    keep(event).fail(CallError::Unsent, side, &mut shared.around.inbox)
                }
                (None, _) => {}
            }
        });
        encoded.and(reached)
    }

    /// Gives `act` each open connection that `receiver` includes, and each peer that it names in vain.
    fn for_each(
        &mut self,
        receiver: &Receiver,
        mut act: impl FnMut(&mut Shared, Result<&mut Connection, Side>),
    ) -> Result<(), NetError> {
        let named = match receiver {
            Receiver::Server => &[Side::Server][..],
            &Receiver::Client(client) => &[Side::Client(client)][..],
            Receiver::Only(sides) => sides,
            _ => {
                let open = self
                    .connections
                    .iter_mut()
                    .flatten()
                    .filter(|to| to.phase == Phase::Open);
                for to in open.filter(|to| receiver.includes(to.side)) {
                    self.agenda.stir(to.number);
                    act(&mut self.shared, Ok(to));
                }
                return Ok(());
            }
        };
        let (mut outcome, is_server) = (Ok(()), self.shared.side == Side::Server);
        for &peer in named
            .iter()
            .filter(|&&peer| !is_server || peer != Side::Server)
        {
            let to = self
                .number_of(peer)
                .and_then(|number| self.connections[number].as_mut());
            let to = to.filter(|to| to.phase == Phase::Open).ok_or(peer);
            match &to {
                Ok(to) => self.agenda.stir(to.number),
                Err(_) => outcome = outcome.and(Err(NetError::NotConnected { peer })),
            }
            act(&mut self.shared, to);
        }
        outcome
    }
}

impl Shared {
    fn encode(&mut self, number: u16, event: AnyEvent<'_>) -> Result<Encoded, NetError> {
        let kind = &self.around.protocol.kinds[usize::from(number)];
        let (name, manner, is_bulk) = (
            kind.name(),
            kind.manner,
            kind.manner.guarantee == Guarantee::Bulk,
        );
        if !manner.direction.allows(self.side) {
            return Err(NetError::Undeclared { name: name.into() });
        }
        let mut bulk = Vec::new();
        let bytes = if is_bulk { &mut bulk } else { &mut self.bytes };
        bytes.clear();
        self.words.clear();
        let written = catch_unwind(AssertUnwindSafe(|| match kind.codec {
            Codec::Bytes { write, .. } => {
                let target = write(event, self.calls_made, bytes)?;
                (kind.payload.iter()).try_for_each(|layout| layout.read_back_if_unsure(bytes))?;
                Ok(target)
            }
            Codec::Bits { write, .. } => {
                write(event, &mut self.writer);
                Ok(event.target())
            }
        }));
        let target = written
            .unwrap_or_else(|_| Err("it panicked".to_owned()))
            .map_err(|cause| {
                self.writer.clear();
                NetError::Unwritable {
                    name: name.into(),
                    cause,
                }
            })?;
        if !is_bulk && bytes.len() <= manner.max_bytes {
            self.writer.put_bytes(bytes);
        }
        let size_bytes = Blob::append(&mut self.writer, &mut self.words)
            .div_ceil(8)
            .max(bytes.len());
        if self.writer.take_clamped() {
            self.around
                .ghosting
                .errors
                .push(NetError::Clamped { name: name.into() });
        }
        let target = target.filter(|_| self.side == Side::Server && !is_bulk);
        if size_bytes > manner.max_bytes {
            Err(NetError::TooLarge {
                name: name.into(),
                size_bytes,
                limit_bytes: manner.max_bytes,
            })
        } else if target.is_some_and(|target| !self.around.ghosting.knows(target)) {
            Err(NetError::NoGhost { name: name.into() })
        } else {
            Ok(Encoded {
                kind: number,
                target,
                bulk: is_bulk.then(|| message(FIRST_BULK + number, &bulk)),
            })
        }
    }

    /// Returns false if the peer lacks its ghost.
    fn queue(&mut self, to: &mut Connection, encoded: &Encoded) -> bool {
        let (protocol, ghosting) = (&self.around.protocol, &mut self.around.ghosting);
        let ghost = encoded
            .target
            .map(|target| ghosting.ghost_of(target, to.number));
        let has_room = match (&encoded.bulk, ghost) {
            (_, Some(None)) => return false,
            (Some(bulk), _) => {
                to.outflow.add_bulk(bulk.clone());
                to.outflow.queued_bytes
                    <= MAX_QUEUED_BULK_BYTES.max(2 * protocol.max_bulk_bytes(self.side))
            }
            (None, ghost) => {
                let guarantee = protocol.kinds[usize::from(encoded.kind)].manner.guarantee;
                to.rpcs.add(
                    encoded.kind,
                    guarantee,
                    ghost.flatten(),
                    Blob(&self.words),
                    self.now,
                    &mut ghosting.tables[to.number],
                )
            }
        };
        if !has_room {
            to.doom.get_or_insert_with(|| {
                Ending::Lagging("too many reliable RPCs wait to be sent".to_owned())
            });
        }
        true
    }
}
