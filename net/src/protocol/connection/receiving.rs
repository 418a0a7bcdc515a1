//! Reading what a peer has sent, none of which is trusted.

use std::time::Duration;

use tickwright::{Batch, Side, Tick};

use super::{Connection, PacketContents};
use crate::protocol::bits::{BitReader, Extras, Malformed};
use crate::protocol::ghosts::{Ghosting, Mirror, Reception};
use crate::protocol::packet::{ID_WIDTH_BITS, MAX_ID_BITS, Note, Sort};
use crate::protocol::rpc::{Delivery, OpenCalls, RpcReceiver, Standing};
use crate::protocol::schema::SettledSchema;
use crate::protocol::transport::MAX_DATAGRAM_BYTES;

/// How much of the stream counts as one message.
pub(crate) const BYTES_PER_MESSAGE: usize = 1024;

/// What all connections share as they read.
pub(crate) struct ConnectionContext {
    pub(crate) schema: SettledSchema,
    pub(crate) ghosting: Ghosting,
    /// Events that the kernel's lane has yet to take.
    pub(crate) inbox: Batch,
    extras: Extras,
    bytes: Vec<u8>,
}

impl ConnectionContext {
    pub(crate) fn new(schema: SettledSchema, ghosting: Ghosting) -> Self {
        Self {
            schema,
            ghosting,
            inbox: Batch::new(),
            extras: Extras::default(),
            bytes: Vec::new(),
        }
    }

    /// Where the news of that sender's ghosts goes.
    pub(crate) fn reception(&mut self, sender: Side) -> Reception<'_> {
        Reception {
            classes: &self.schema.classes,
            sender,
            inbox: &mut self.inbox,
        }
    }
}

/// The parts of a connection that an RPC passes through.
struct RpcRoute<'a> {
    number: usize,
    sender: Side,
    mirror: &'a Mirror,
    calls: &'a mut OpenCalls,
    dropped: &'a mut u64,
}

impl RpcRoute<'_> {
    fn take<R>(
        self,
        schema: &SettledSchema,
        ghosting: &Ghosting,
        inbox: &mut Batch,
        read: impl FnOnce(&mut Delivery<'_>) -> R,
    ) -> R {
        let Self {
            number,
            sender,
            mirror,
            calls,
            dropped,
        } = self;
        let standing = &|object| match sender {
            Side::Server if mirror.contains(object) => Standing::Entitled,
            Side::Server => Standing::Unseen,
            Side::Client(_) => ghosting.standing(object, number),
        };
        read(&mut Delivery {
            kinds: &schema.kinds,
            sender,
            inbox,
            calls,
            standing,
            dropped,
            kind: 0,
        })
    }
}

impl Connection {
    /// Takes in a packet's verdicts. Its records wait for `read_packets`.
    pub(crate) fn accept_packet(
        &mut self,
        bytes: &[u8],
        now: Duration,
        ghosting: &mut Ghosting,
    ) -> Result<(), Malformed> {
        self.counts.packets_received += 1;
        self.note_heard(bytes.len(), 1, now)?;
        if bytes.len() > MAX_DATAGRAM_BYTES {
            return Err(Malformed::new("a packet is too large"));
        }
        self.link.accept(
            bytes,
            now,
            |PacketContents { carried, notes }, is_delivered| {
                ghosting.tables[self.number].settle(carried.into(), is_delivered);
                for note in self.notes.drain(..usize::from(notes)) {
                    let table = &mut ghosting.tables[self.number];
                    match note {
                        Note::Creation { ghost, epoch } if is_delivered => {
                            table.confirm(ghost, epoch)
                        }
                        Note::Text { slot, generation } if is_delivered => {
                            self.sent_strings.confirm(slot, generation)
                        }
                        Note::Creation { .. } | Note::Text { .. } => {}
                        Note::Rpc { serial } => {
                            self.rpcs.settle(serial, is_delivered, |ghost, was_late| {
                                ghosting.let_go(self.number, ghost, was_late)
                            })
                        }
                    }
                }
            },
        )
    }

    pub(crate) fn accept_stream(&mut self, bytes: &[u8], now: Duration) -> Result<(), Malformed> {
        self.note_heard(bytes.len(), bytes.len() / BYTES_PER_MESSAGE, now)
            .map(|()| self.inflow.add(bytes))
    }

    fn note_heard(
        &mut self,
        len_bytes: usize,
        messages: usize,
        now: Duration,
    ) -> Result<(), Malformed> {
        self.last_heard = now;
        self.counts.bytes_received += len_bytes as u64;
        self.allowance
            .iter_mut()
            .for_each(|allowance| allowance.refill(now));
        self.charge(messages)
    }

    fn charge(&mut self, messages: usize) -> Result<(), Malformed> {
        self.allowance
            .iter_mut()
            .for_each(|allowance| allowance.spend(messages));
        match self
            .allowance
            .as_ref()
            .is_some_and(|allowance| allowance.is_overdrawn())
        {
            true => Err(Malformed::new("it sends more messages than the limit")),
            false => Ok(()),
        }
    }

    /// Reads the packets whose turn has come. Only with `may_give_up` is a missing one taken for lost.
    pub(crate) fn read_packets(
        &mut self,
        now: Duration,
        may_give_up: bool,
        context: &mut ConnectionContext,
    ) -> Result<(), Malformed> {
        while self.is_established()
            && let Some(arrival) = self.link.next_to_read(now, may_give_up)
        {
            let mut extras = std::mem::take(&mut context.extras);
            extras.texts.clear();
            let read = self.read_body(
                &mut BitReader::new(
                    &arrival.words,
                    arrival.body.clone().unwrap_or_default(),
                    &mut extras,
                ),
                context,
            );
            context.extras = extras;
            self.link.recycle(arrival);
            read?;
        }
        Ok(())
    }

    fn read_body(
        &mut self,
        reader: &mut BitReader<'_>,
        context: &mut ConnectionContext,
    ) -> Result<(), Malformed> {
        let tick = Tick(reader.read_varint()?);
        if std::mem::replace(&mut self.mirror.tick, tick) > tick {
            self.charge(self.mirror.len())?;
            self.mirror
                .tell_all_again(&mut context.reception(self.side));
        }
        let id_bits = reader.read_bits(ID_WIDTH_BITS)? as u32;
        if id_bits > MAX_ID_BITS {
            return Err(Malformed::new("its ids are too wide"));
        }
        loop {
            let to = &mut context.reception(self.side);
            let (id, mut messages) = (reader.read_bits(id_bits)? as u32, 1);
            match (id == (1 << id_bits) - 1)
                .then(|| Sort::read(reader))
                .transpose()?
            {
                None => self.mirror.read_update(id, reader, to)?,
                Some(Sort::Creation) => {
                    messages +=
                        self.mirror
                            .read_creation(reader.read_bits(id_bits)? as u32, reader, to)?
                }
                Some(sort @ (Sort::Rpc | Sort::Numbered | Sort::Gated)) => {
                    let (kinds, tick) = (&context.schema.kinds, self.mirror.tick);
                    (self.received_rpcs).read(sort, reader, tick, kinds, self.side)?;
                    messages += self.deliver_due(context)?;
                }
                Some(Sort::Texts) => self.received_strings.read(reader, &mut context.bytes)?,
                Some(Sort::End) if reader.bits_left() < 8 => return Ok(()),
                Some(Sort::End) => return Err(Malformed::new("bytes follow a packet's end")),
            }
            self.charge(messages)?;
        }
    }

    /// Acts on the records whose turn has come. Returns how many references they resolve.
    fn deliver_due(&mut self, context: &mut ConnectionContext) -> Result<usize, Malformed> {
        let mut resolved = 0;
        while let Some(mut payload) = self.received_rpcs.next_due() {
            if payload.content.is_of_ghost() {
                let to = &mut context.reception(self.side);
                let (content, id, tick) = (payload.content, payload.subject, payload.tick);
                resolved +=
                    (self.mirror).read_dated(content, id, tick, &mut payload.reader(), to)?;
            } else {
                let (receiver, route) = self.rpc_route();
                route.take(
                    &context.schema,
                    &context.ghosting,
                    &mut context.inbox,
                    |delivery| receiver.deliver(&mut payload, &mut context.bytes, delivery),
                )?;
            }
            self.received_rpcs.recycle(payload);
        }
        Ok(resolved)
    }

    pub(crate) fn read_bulk(
        &mut self,
        kind: u16,
        bytes: &[u8],
        context: &mut ConnectionContext,
    ) -> Result<(), Malformed> {
        self.charge(1)?;
        (self.rpc_route().1).take(
            &context.schema,
            &context.ghosting,
            &mut context.inbox,
            |delivery| delivery.read_bytes(kind, bytes),
        )
    }

    fn rpc_route(&mut self) -> (&mut RpcReceiver, RpcRoute<'_>) {
        let route = RpcRoute {
            number: self.number,
            sender: self.side,
            mirror: &self.mirror,
            calls: &mut self.calls,
            dropped: &mut self.counts.rpcs_dropped,
        };
        (&mut self.received_rpcs, route)
    }
}
