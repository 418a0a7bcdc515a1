//! Reading what a peer has sent, none of which is trusted.

use std::time::Duration;

use tickwright::{Batch, Side, Tick};

use super::{Connection, PacketContents};
use crate::protocol::bits::{BitReader, Extras, Malformed};
use crate::protocol::ghosts::{Ghosting, Reception};
use crate::protocol::packet::{Content, ID_WIDTH_BITS, MAX_ID_BITS, Note, RUN_LEN, Sort};
use crate::protocol::rpc::{Delivery, Label, Standing};
use crate::protocol::schema::SettledSchema;
use crate::protocol::transport::MAX_DATAGRAM_BYTES;

/// How much of the stream counts as one message.
pub(crate) const BYTES_PER_MESSAGE: usize = 1024;

/// How far a packet may be read before its sender's allowance is looked at.
const MAX_UNCHARGED_MESSAGES: usize = 64;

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
            sender,
            inbox: &mut self.inbox,
            messages: 0,
        }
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
                        Note::Rpcs { serial, count } => {
                            let serials = serial..serial + u64::from(count);
                            self.rpcs.settle(serials, is_delivered, |ghost, was_late| {
                                ghosting.let_go(self.number, ghost, was_late)
                            })
                        }
                        Note::Piece { parcel, index } => (self.rpcs).settle_piece(
                            (parcel, index),
                            is_delivered,
                            |ghost, was_late| ghosting.let_go(self.number, ghost, was_late),
                        ),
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
            extras.references.clear();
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
        let to = &mut context.reception(self.side);
        self.mirror.begin_packet(tick, to);
        let mut messages = to.messages;
        let id_bits = reader.read_bits(ID_WIDTH_BITS)? as u32;
        if id_bits > MAX_ID_BITS {
            return Err(Malformed::new("its ids are too wide"));
        }
        loop {
            let (id, to) = (
                reader.read_bits(id_bits)? as u32,
                &mut context.reception(self.side),
            );
            let sort = (id == (1 << id_bits) - 1).then(|| Sort::read(reader));
            let more = match sort.transpose()? {
                None => (self.mirror.read_updates((id, 1), reader, to)).map(|()| to.messages),
                Some(Sort::Run) => {
                    let block = reader.read_bits(id_bits.saturating_sub(RUN_LEN.ilog2()))? as u32;
                    let ids = (block * RUN_LEN as u32, reader.read_bits(RUN_LEN as u32)?);
                    (self.mirror.read_updates(ids, reader, to)).map(|()| to.messages)
                }
                Some(Sort::Creation) => {
                    let id = reader.read_bits(id_bits)? as u32;
                    (self.mirror.read_creation(id, reader, to)).map(|()| 1 + to.messages)
                }
                Some(sort @ (Sort::Rpc | Sort::Numbered | Sort::Gated)) => {
                    let label = Label::read(sort, reader, tick, &self.dialect.kinds, self.side)?;
                    let more = match self.received_rpcs.admit(sort, &label, reader)? {
                        true => {
                            self.act_on(&label, &mut reader.split_off(label.len_bits)?, context)
                        }
                        false => self.act_on_kept(context).map(|()| 0),
                    };
                    if !reader.extras.texts.is_empty() {
                        reader.extras.texts.clear();
                    }
                    more.map(|more| 1 + more)
                }
                Some(Sort::Piece) => {
                    self.received_rpcs.read_piece(reader, self.side)?;
                    self.act_on_kept(context).map(|()| 0)
                }
                Some(Sort::Texts) => self
                    .received_strings
                    .read(reader, &mut context.bytes)
                    .map(|()| 1),
                Some(Sort::End) if reader.bits_left() < 8 => return self.charge(messages),
                Some(Sort::End) => Err(Malformed::new("bytes follow a packet's end")),
            };
            messages += more?;
            if messages >= MAX_UNCHARGED_MESSAGES {
                self.charge(std::mem::take(&mut messages))?;
            }
        }
    }

    /// Returns how many messages the work counts for, beyond the record.
    #[inline(always)]
    fn act_on(
        &mut self,
        label: &Label,
        payload: &mut BitReader<'_>,
        context: &mut ConnectionContext,
    ) -> Result<usize, Malformed> {
        match label.content {
            Content::Nothing | Content::Discard => Ok(0),
            Content::Rpc | Content::LargeRpc => {
                let read = |delivery: &mut Delivery<'_>, bytes: &mut Vec<u8>| {
                    if label.content == Content::LargeRpc && delivery.kind.payload.is_none() {
                        payload.open_flat()?;
                    }
                    delivery.read(payload, bytes)
                };
                self.deliver(label.subject as u16, context, read)
                    .map(|()| 0)
            }
            Content::Creation | Content::Update | Content::Removal | Content::Edit => {
                let to = &mut context.reception(self.side);
                self.mirror
                    .read_dated(label, payload, to)
                    .map(|()| to.messages)
            }
        }
    }

    /// Acts on the kept records whose turn has come.
    fn act_on_kept(&mut self, context: &mut ConnectionContext) -> Result<(), Malformed> {
        while let Some(mut kept) = self.received_rpcs.next_due()? {
            let messages = self.act_on(
                &kept.label,
                &mut kept.bits.reader(&mut kept.extras),
                context,
            )?;
            self.charge(messages)?;
            self.received_rpcs.recycle(kept);
        }
        Ok(())
    }

    pub(crate) fn read_bulk(
        &mut self,
        kind: u16,
        bytes: &[u8],
        context: &mut ConnectionContext,
    ) -> Result<(), Malformed> {
        self.charge(1)?;
        self.deliver(kind, context, |delivery, _| delivery.read_bytes(bytes))
    }

    /// `kind` is the peer's number, and has been vetted. `read` is given a buffer too.
    #[inline(always)]
    fn deliver(
        &mut self,
        kind: u16,
        context: &mut ConnectionContext,
        read: impl FnOnce(&mut Delivery<'_>, &mut Vec<u8>) -> Result<(), Malformed>,
    ) -> Result<(), Malformed> {
        let standing = &|object| match self.side {
            Side::Server if self.mirror.contains(object) => Standing::Entitled,
            Side::Server => Standing::Unseen,
            Side::Client(_) => context.ghosting.standing(object, self.number),
        };
        let delivery = &mut Delivery {
            kind: self.dialect.kinds[usize::from(kind)]
                .as_ref()
                .expect("it was vetted"),
            sender: self.side,
            inbox: &mut context.inbox,
            calls: &mut self.calls,
            standing,
            dropped: &mut self.counts.rpcs_dropped,
        };
        read(delivery, &mut context.bytes)
    }
}
