//! From an event and its receiver to the connections that it is for. An RPC is encoded once for them all.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use tickwright::{AnyEvent, ObjectId, Receiver, Side};

use super::posting::{Form, Posted, lagging};
use super::{Endpoint, Shared};
use crate::protocol::bits::{BitString, Blob};
use crate::protocol::connection::stream::{FIRST_BULK, message};
use crate::protocol::connection::{Connection, Disconnect, Phase, Redirect, SendRate};
use crate::protocol::error::NetError;
use crate::protocol::ghosts::{Focus, JoinGroup, LeaveGroup, Rescope};
use crate::protocol::packet::MAX_RECORD_BYTES;
use crate::protocol::rpc::{CallError, Codec, Guarantee, RpcKind};

/// The bulk that may wait for one peer, if that is more than two of the largest.
const MAX_QUEUED_BULK_BYTES: usize = 64 << 20;

enum Encoded {
    Record(Form),
    Bulk(Arc<Vec<u8>>),
}

fn is_open(connection: &Connection) -> bool {
    connection.phase == Phase::Open
}

impl Endpoint {
    /// RPCs then wait for `post`. With `can_refuse`, the error goes back to the caller that sent the event.
    #[inline(always)]
    pub(super) fn route(
        &mut self,
        receiver: &Receiver,
        event: &AnyEvent<'_>,
        can_refuse: bool,
    ) -> Result<(), NetError> {
        let address = std::ptr::from_ref(event.declaration()).addr();
        let kind = match self.shared.last_kind {
            Some((last, kind)) if last == address => kind,
            _ => match self.obey(receiver, *event) {
                Some(outcome) => return outcome,
                None => self.kind_of(*event)?,
            },
        };
        self.shared.last_kind = Some((address, kind));
        self.route_rpc(receiver, event, kind, can_refuse)
    }

    fn kind_of(&self, event: AnyEvent<'_>) -> Result<u16, NetError> {
        (self.shared.context.schema.kind_of(event)).ok_or_else(|| NetError::Undeclared {
            name: event.declaration().name().to_owned().into(),
        })
    }

    /// `None` unless the event is one that stops at this endpoint.
    #[inline(never)]
    fn obey(&mut self, receiver: &Receiver, event: AnyEvent<'_>) -> Option<Result<(), NetError>> {
        let now = self.shared.now;
        let membership = (event.get().map(|&JoinGroup(group)| (group, true)))
            .or(event.get().map(|&LeaveGroup(group)| (group, false)));
        // A connection that is closing still gets ghosts, so its scope still counts.
        let outcome = if let Some(focus) = event.get::<Focus>() {
            self.for_each(receiver, Connection::is_established, |shared, to| {
                _ = to.map(|to| shared.context.ghosting.focus(to.number, focus))
            })
        } else if let Some(&Rescope(object)) = event.get() {
            self.for_each(receiver, Connection::is_established, |shared, to| {
                _ = to.map(|to| shared.context.ghosting.rescope(to.number, object))
            })
        } else if let Some((group, is_member)) = membership {
            self.for_each(receiver, Connection::is_established, |shared, to| {
                _ = to
                    .map(|to| (shared.context.ghosting).set_membership(to.number, group, is_member))
            })
        } else if let Some(&rate) = event.get::<SendRate>() {
            self.for_each(receiver, is_open, |_, to| {
                _ = to.map(|to| to.set_rate(rate, now))
            })
        } else if let Some(Disconnect(words)) = event.get() {
            self.for_each(receiver, Connection::is_established, |_, to| {
                _ = to.map(|to| to.close_soon(now, words))
            })
        } else if let Some(redirect) = event.get::<Redirect>() {
            redirect.check(self.shared.side).and_then(|()| {
                self.for_each(receiver, is_open, |shared, to| {
                    _ = to.map(|to| to.redirect(redirect, now, shared.settings.timeout))
                })
            })
        } else {
            return None;
        };
        Some(outcome)
    }

    #[inline(always)]
    fn route_rpc(
        &mut self,
        receiver: &Receiver,
        event: &AnyEvent<'_>,
        kind: u16,
        can_refuse: bool,
    ) -> Result<(), NetError> {
        let shared = &mut self.shared;
        let RpcKind { keep, manner, .. } = shared.context.schema.kinds[usize::from(kind)];
        shared.calls_made += u64::from(keep.is_some());
        let mut target = None;
        let (encoded, outcome) = match shared.encode(kind, event, &mut target) {
            Ok(encoded) => (Some(encoded), Ok(())),
            // A call ends with an error of its own.
            Err(error @ (NetError::TooLarge { .. } | NetError::Unwritable { .. }))
                if manner.guarantee.is_reliable() && keep.is_none() && !can_refuse =>
            {
                let gap = Form::Gap(error.to_string().into());
                (Some(Encoded::Record(gap)), Err(error))
            }
            Err(error) => (None, Err(error)),
        };
        let reached = self.for_each(receiver, is_open, |shared, to| {
            let side = to.as_ref().map_or_else(|&side| side, |to| to.side);
            let mut to = to.ok().filter(|to| keep.is_none() || to.calls.has_room());
            if let Some(to) = to.take_if(|to| !to.dialect.has_kind[usize::from(kind)]) {
                to.rpcs.dropped += 1;
            }
            let Some((to, encoded)) = to.zip(encoded.as_ref()) else {
                return keep.into_iter().for_each(|(keep, _)| {
                    keep(*event).fail(CallError::Unsent, side, &mut shared.context.inbox)
                });
            };
            if let Some((keep, timeout)) = keep {
                let deadline = shared.now.saturating_add(timeout);
                to.calls.add(shared.calls_made, deadline, keep(*event));
            }
            match encoded {
                Encoded::Bulk(bulk) => shared.queue_bulk(to, bulk),
                Encoded::Record(form) => {
                    // Bulk does not wait for `post`, so what follows the gap must be stopped here.
                    to.has_gap_in_bulk |= manner.guarantee == Guarantee::Bulk;
                    let posted = Posted {
                        connection: to.number,
                        kind,
                        target,
                        call: keep.map(|_| shared.calls_made),
                    };
                    shared.post_to(to, posted, form);
                }
            }
        });
        outcome.and(reached)
    }

    /// Gives `act` each wanted connection that `receiver` includes, and each peer that it names in vain.
    #[inline(always)]
    fn for_each(
        &mut self,
        receiver: &Receiver,
        is_wanted: fn(&Connection) -> bool,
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
                    .filter(|to| is_wanted(to));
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
            let to = to.filter(|to| is_wanted(to)).ok_or(peer);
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
    /// Sets `target` to the object whose ghost it is on, even if it then fails.
    #[inline(always)]
    fn encode(
        &mut self,
        number: u16,
        event: &AnyEvent<'_>,
        target: &mut Option<ObjectId>,
    ) -> Result<Encoded, NetError> {
        let kind = &self.context.schema.kinds[usize::from(number)];
        let name = kind.name();
        let manner = kind.manner;
        let is_bulk = kind.manner.guarantee == Guarantee::Bulk;
        if !manner.direction.allows(self.side) {
            return Err(NetError::Undeclared { name: name.into() });
        }
        let mut bulk = Vec::new();
        let bytes = if is_bulk { &mut bulk } else { &mut self.bytes };
        bytes.clear();
        let is_on_ghost = self.side == Side::Server && !is_bulk;
        let written = catch_unwind(AssertUnwindSafe(|| match kind.codec {
            Codec::Bytes { write, .. } => {
                write(event, self.calls_made, target, bytes)?;
                (kind.payload.iter()).try_for_each(|layout| layout.read_back_if_unsure(bytes))
            }
            Codec::Bits { write, .. } => {
                *target = event.target();
                write(*event, &mut self.writer);
                Ok(())
            }
        }));
        if !is_on_ghost {
            *target = None;
        }
        written
            .unwrap_or_else(|_| Err("it panicked".to_owned()))
            .map_err(|cause| {
                self.writer.clear();
                NetError::Unwritable {
                    name: name.into(),
                    cause,
                }
            })?;
        let (start, limit_bytes) = (self.words.len(), kind.limit_bytes(self.side));
        let is_packed = matches!(kind.codec, Codec::Bits { .. });
        let mut size_bytes = bytes.len();
        if is_packed {
            self.writer.cuts.clear();
            size_bytes = match Blob::append(&mut self.writer, &mut self.words, limit_bytes) {
                Ok(()) => Blob(&self.words[start..]).cost_bits().div_ceil(8),
                Err(size_bytes) => size_bytes,
            };
        }
        if self.writer.take_clamped() {
            self.context
                .ghosting
                .errors
                .push(NetError::Clamped { name: name.into() });
        }
        if size_bytes > limit_bytes {
            Err(NetError::TooLarge {
                name: name.into(),
                size_bytes,
                limit_bytes,
            })
        } else if target.is_some_and(|target| !self.context.ghosting.knows(target)) {
            Err(NetError::NoGhost { name: name.into() })
        } else if is_bulk {
            Ok(Encoded::Bulk(message(FIRST_BULK + number, bytes)))
        } else if size_bytes <= MAX_RECORD_BYTES {
            if !is_packed {
                Blob::append_bytes(bytes, &mut self.words);
            }
            Ok(Encoded::Record(Form::Record(start..self.words.len())))
        } else {
            let bits = BitString::written_by(|writer| match is_packed {
                true => writer.put_flat(Blob(&self.words[start..])),
                false => writer.put_bytes(bytes),
            });
            self.words.truncate(start);
            Ok(Encoded::Record(Form::Parcel(Arc::new(bits))))
        }
    }

    fn queue_bulk(&self, to: &mut Connection, bulk: &Arc<Vec<u8>>) {
        if !to.has_gap_in_bulk {
            to.outflow.add_bulk(bulk.clone());
        }
        let largest_bytes = self.context.schema.max_bulk_bytes(self.side);
        if to.outflow.held_bytes() > MAX_QUEUED_BULK_BYTES.max(2 * largest_bytes) {
            to.doom.get_or_insert_with(lagging);
        }
    }
}
