//! Building a connection's packets, which any thread may do, and handing them to the transport.

use std::collections::VecDeque;
use std::time::Duration;

use super::{Connection, PacketContents};
use crate::protocol::bits::BitWriter;
use crate::protocol::ghosts::{GhostTable, Packer, Source};
use crate::protocol::packet::Body;
use crate::protocol::transport::{MAX_DATAGRAM_BYTES, SendError, Transport};

/// The most packets that are built before the transport is asked again whether it has room.
const PACKETS_PER_PASS: usize = 8;
/// A generous size of one ghost's record, until the connection has sent some.
const FIRST_RECORD_BITS: usize = 256;
/// How far either ghosts or RPCs can be owed.
const MAX_BALANCE_BITS: isize = 8 * MAX_DATAGRAM_BYTES as isize;

#[derive(Default)]
pub(super) struct OutgoingPackets {
    /// Packets that the transport has yet to take, and their lengths.
    bytes: Vec<u8>,
    lengths: VecDeque<usize>,
    is_due: bool,
    /// The last packet left ghosts or RPCs waiting.
    has_left_ghosts: bool,
    has_left_rpcs: bool,
    /// How many more bits ghosts have had than RPCs. When not all fit, whichever is owed goes first.
    balance_bits: isize,
    /// What a ghost took in the last packet that had any, to tell beforehand whether all will fit.
    record_bits: Option<usize>,
    is_first_pass: bool,
}

impl Connection {
    /// When it has something to write, if its window allows.
    #[inline]
    fn work_due(&self, table: &GhostTable) -> Duration {
        match self.link.has_window() {
            true if self.rpcs.has_work() => Duration::ZERO,
            true => table.due(),
            false => Duration::MAX,
        }
    }

    /// Decides whether `pack` has a pass to make, and returns how many ghosts it might write.
    pub(crate) fn plan(
        &mut self,
        table: &GhostTable,
        transport: &mut dyn Transport,
        now: Duration,
        is_first_pass: bool,
    ) -> Option<usize> {
        let may_go = match is_first_pass {
            true => {
                self.is_linked() && self.work_due(table) <= now && self.throttle.round_due() <= now
            }
            false => {
                self.outgoing.is_due
                    && self.work_due(table) <= now
                    && self.throttle.bytes.level() >= MAX_DATAGRAM_BYTES
            }
        };
        self.outgoing.is_due =
            may_go && self.outgoing.lengths.is_empty() && transport.has_room(self.peer);
        self.outgoing.is_first_pass = is_first_pass;
        if self.outgoing.is_due && is_first_pass {
            self.throttle.bytes.refill(now);
            self.throttle.note_round(now);
        }
        self.outgoing.is_due.then(|| table.pending())
    }

    pub(crate) fn pack(
        &mut self,
        table: &mut GhostTable,
        source: Source<'_>,
        now: Duration,
        (packer, writer): (&mut Packer, &mut BitWriter),
    ) {
        let out = &self.outgoing;
        if !out.is_due {
            return;
        }
        let needed_bits = table.pending() * out.record_bits.unwrap_or(FIRST_RECORD_BITS);
        let is_short = out.is_first_pass && out.has_left_ghosts
            || needed_bits / 8 > self.throttle.bytes.level();
        table.begin_round(source, self.number, is_short);
        for _ in 0..PACKETS_PER_PASS {
            if !self.pack_one(table, source, now, (packer, writer))
                || self.work_due(table) > now
                || self.throttle.bytes.level() < MAX_DATAGRAM_BYTES / 4
            {
                return;
            }
        }
    }

    /// Returns whether there was anything to write.
    fn pack_one(
        &mut self,
        table: &mut GhostTable,
        source: Source<'_>,
        now: Duration,
        (packer, writer): (&mut Packer, &mut BitWriter),
    ) -> bool {
        let out = &mut self.outgoing;
        let first_carried = table.in_flight();
        let notes_before = self.notes.len();
        self.link.write_header(true, now, writer);
        writer.write_varint(source.tick.0);
        let mut body = Body::begin(
            writer,
            source.tick,
            table.id_bits(),
            self.throttle.bytes.level(),
            &mut self.notes,
            &mut self.sent_strings,
        );
        let are_rpcs_first = (out.has_left_ghosts || out.has_left_rpcs) && out.balance_bits > 0;
        for is_rpcs in [are_rpcs_first, !are_rpcs_first] {
            let start = body.bits.len_bits();
            match is_rpcs {
                true if self.rpcs.has_work() => self.rpcs.fill(&mut body, table, now),
                true => {}
                false => table.fill(
                    (source, self.number),
                    packer,
                    &mut body,
                    &mut self.rpcs,
                    now,
                ),
            }
            let written = (body.bits.len_bits() - start) as isize;
            if !is_rpcs
                && let Some(bits) = written
                    .unsigned_abs()
                    .checked_div(table.in_flight() - first_carried)
            {
                out.record_bits = Some(bits + bits / 4);
            }
            out.balance_bits += if is_rpcs { -written } else { written };
        }
        out.balance_bits = out.balance_bits.clamp(-MAX_BALANCE_BITS, MAX_BALANCE_BITS);
        out.has_left_ghosts = table.pending() > 0;
        out.has_left_rpcs = self.rpcs.has_work();
        if !body.end() {
            writer.clear();
            out.is_due = false;
            return false;
        }
        let carried = (table.in_flight() - first_carried) as u16;
        let notes = (self.notes.len() - notes_before) as u16;
        self.link
            .note_sent(Some(PacketContents { carried, notes }), now);
        let len_bytes = self.queue_packet(writer);
        self.throttle.bytes.spend(len_bytes);
        true
    }

    fn queue_packet(&mut self, writer: &mut BitWriter) -> usize {
        let len_bytes = writer.finish_into(&mut self.outgoing.bytes);
        self.outgoing.lengths.push_back(len_bytes);
        len_bytes
    }

    /// Hands over the packets that the transport has room for.
    pub(crate) fn flush(&mut self, transport: &mut dyn Transport) {
        let (out, mut start) = (&mut self.outgoing, 0);
        while let Some(&len_bytes) = out.lengths.front() {
            // After any other error the packet is as good as lost, and gets that verdict.
            if transport.send_datagram(self.peer, &out.bytes[start..][..len_bytes])
                == Err(SendError::Congested)
            {
                break;
            }
            out.lengths.pop_front();
            start += len_bytes;
            self.counts.packets_sent += 1;
        }
        out.bytes.drain(..start);
        self.counts.bytes_sent += start as u64;
    }

    /// Sends a bare header if one is due, and what it can of the stream. Returns when to come back, or `None`
    /// if it waits for room in the transport.
    pub(crate) fn finish_sending(
        &mut self,
        table: &GhostTable,
        transport: &mut dyn Transport,
        now: Duration,
        keep_alive: Duration,
        writer: &mut BitWriter,
    ) -> Option<Duration> {
        self.send_redirect_if_due();
        self.counts.bytes_sent += self.outflow.flush(transport, self.peer, now) as u64;
        let mut due = if self.outflow.queued_bytes > 0 {
            now
        } else {
            Duration::MAX
        };
        if self.is_linked() {
            if self.link.header_due(keep_alive) <= now && self.outgoing.lengths.is_empty() {
                self.link.write_header(false, now, writer);
                self.link.note_sent(None, now);
                self.queue_packet(writer);
                self.flush(transport);
            }
            let round_due = match self.work_due(table) {
                Duration::MAX => Duration::MAX,
                due => due.max(self.throttle.round_due()),
            };
            due = due
                .min(round_due)
                .min(self.link.header_due(keep_alive))
                .min(self.link.reading_due())
                .min(self.calls.due());
        }
        // Whatever is due and still here waits for room.
        (due > now && self.outgoing.lengths.is_empty()).then_some(due)
    }
}
