//! Copying waiting ghosts into a packet, the most urgent first.

use std::time::Duration;

use tickwright::Tick;

use super::GhostTable;
use super::flight::Carried;
use super::record::State;
use super::replicas::Replicas;
use super::sequence::Numbered;
use super::shipping::{Haste, Patches};
use super::table::{ALL_PARTS, bit_of};
use super::traffic::TrafficCounts;
use super::updates::{Deltas, Updates};
use super::urgency::{Entry, LOOK_AHEAD};
use crate::protocol::bits::BitWriter;
use crate::protocol::ghosts::deltas::Width;
use crate::protocol::ghosts::scope::Viewer;
use crate::protocol::ghosts::{Class, look_ahead};
use crate::protocol::packet::{Body, Content, Note, STATE_HEAD_BITS, Sort};
use crate::protocol::rpc::RpcSender;

/// What all connections read as they pack.
#[derive(Clone, Copy)]
pub(crate) struct Source<'a> {
    pub(super) classes: &'a [Class],
    pub(super) replicas: &'a Replicas,
    pub(super) viewers: &'a [Viewer],
    pub(super) updates: &'a Updates,
    /// That of the newest frame.
    pub(crate) tick: Tick,
    pub(super) counts_traffic: bool,
}

impl<'a> Source<'a> {
    #[inline(always)]
    pub(super) fn state_of(&self, replica: u32) -> State<'a> {
        let replica = &self.replicas.all[replica as usize];
        State::of(replica, &self.classes[usize::from(replica.class)])
    }
}

/// What one thread needs to pack.
pub(crate) struct Packer {
    /// For what is not written straight into a packet.
    pub(super) writer: BitWriter,
    pub(super) words: Vec<u64>,
    pub(super) deltas: Deltas,
    pub(super) traffic: TrafficCounts,
}

impl Packer {
    pub(super) fn new() -> Self {
        Self {
            writer: BitWriter::new(),
            words: Vec::new(),
            deltas: Deltas::default(),
            traffic: TrafficCounts::default(),
        }
    }
}

enum Outcome {
    PacketIsFull,
    Done,
    /// It has joined the reliable messages, and is still behind in these parts.
    Queued(u32),
}

impl GhostTable {
    /// With `is_short`, not all will fit, so the marks too must take their turns.
    pub(crate) fn begin_round(&mut self, source: Source<'_>, connection: usize, is_short: bool) {
        self.queue.round = self.queue.round.wrapping_add(1);
        if is_short || source.viewers[connection].slows_any() {
            self.take_marks(source.updates);
        }
    }

    /// Writes the marks, and then the waiting ghosts, until one does not fit.
    pub(crate) fn fill(
        &mut self,
        (source, connection): (Source<'_>, usize),
        packer: &mut Packer,
        body: &mut Body<'_>,
        rpcs: &mut RpcSender,
        now: Duration,
    ) {
        if self.write_marks(source, packer, body) && self.due() <= now {
            self.write_waiting((source, connection), packer, body, rpcs, now);
        }
    }

    #[inline(never)]
    fn write_waiting(
        &mut self,
        (source, connection): (Source<'_>, usize),
        packer: &mut Packer,
        body: &mut Body<'_>,
        rpcs: &mut RpcSender,
        now: Duration,
    ) {
        self.weigh(source, &source.viewers[connection], now);
        while let Some((line, round)) = self.queue.most_urgent() {
            while let Some(&Entry { id, ticket, .. }) =
                (self.queue.lines[line].front()).filter(|it| it.round == round)
            {
                self.look_ahead_in(line, source.replicas);
                let mut outcome = Outcome::Done;
                if self.ghosts[id as usize].spot.ticket == ticket {
                    outcome = self.take_turn(id, source, packer, body, rpcs);
                }
                if let Outcome::PacketIsFull = outcome {
                    return;
                }
                self.queue.lines[line].pop_front();
                if let Outcome::Queued(behind) = outcome {
                    self.lacking[id as usize] |= behind;
                    if !rpcs.fill_reliable(body, self, now) {
                        return;
                    }
                }
            }
        }
    }

    #[inline(always)]
    fn look_ahead_in(&self, line: usize, replicas: &Replicas) {
        let [far, near] = LOOK_AHEAD.map(|distance| self.queue.lines[line].get(distance));
        if let Some((far, near)) = far.zip(near) {
            look_ahead(&self.ghosts, far.id as usize);
            look_ahead(&self.replicas, far.id as usize);
            look_ahead(&self.lacking, far.id as usize);
            replicas.look_ahead_at(self.replicas[near.id as usize]);
        }
    }

    #[inline(always)]
    fn take_turn(
        &mut self,
        id: u32,
        source: Source<'_>,
        packer: &mut Packer,
        body: &mut Body<'_>,
        rpcs: &mut RpcSender,
    ) -> Outcome {
        let ghost = &self.ghosts[id as usize];
        let (state, parts) = (
            source.state_of(self.replicas[id as usize]),
            self.lacking[id as usize] & ghost.updated,
        );
        let outcome = match ghost.is_usual() & (parts & state.replica.unusual_parts == 0) {
            true => self.write_update((id, parts), state, source, packer, body),
            false => self.write_unusual(id, state, source, packer, body, rpcs),
        };
        if !matches!(outcome, Outcome::PacketIsFull) {
            self.ghosts[id as usize].spot.line = None;
            self.block_of(id).waiting ^= bit_of(id);
            self.waiting -= 1;
            self.settle_if_idle(id);
        }
        outcome
    }

    #[inline(always)]
    fn write_update(
        &mut self,
        (id, parts): (u32, u32),
        state: State<'_>,
        source: Source<'_>,
        packer: &mut Packer,
        body: &mut Body<'_>,
    ) -> Outcome {
        if parts != 0 {
            let (start, odometer) = (body.bits.len_bits(), state.replica.odometer);
            body.bits.put(id.into(), body.id_bits);
            let width = state.put_update(parts, || self.flight.width_for(id, odometer), body.bits);
            if !body.fits(start, body.bits.len_bits()) {
                body.bits.truncate(start);
                return Outcome::PacketIsFull;
            }
            self.flight.carried.push_back(Carried {
                ghost: id,
                parts,
                odometer,
            });
            if source.counts_traffic {
                packer.traffic.count(state, parts, || width);
            }
        }
        self.lacking[id as usize] = 0;
        Outcome::Done
    }

    #[inline(never)]
    fn write_unusual(
        &mut self,
        id: u32,
        state: State<'_>,
        source: Source<'_>,
        packer: &mut Packer,
        body: &mut Body<'_>,
        rpcs: &mut RpcSender,
    ) -> Outcome {
        let (ghost, lacking) = (&self.ghosts[id as usize], self.lacking[id as usize]);
        let (content, mut parts) = state.needed_by(ghost, lacking);
        // A lost creation is sent whole again, even if the ghost has no parts.
        let has_news = if content == Content::Creation {
            lacking
        } else {
            parts
        } != 0;
        // Sending its last numbered record makes it wait again.
        if !ghost.is_in_scope || self.holds[id as usize].unsent > 0 || !has_news {
            return Outcome::Done;
        }
        if parts & state.replica.unusual_parts != 0 {
            let patches =
                self.plan_patches((id, parts), (state, Haste::InTurn), source, packer, rpcs);
            // So does the end of an edit.
            if content == Content::Creation && patches.left_out != 0 {
                return Outcome::Done;
            }
            self.lacking[id as usize] &= !patches.left_out;
            parts &= !patches.left_out;
            if patches.parts != 0 {
                let (lacking, behind) = (self.take_lacking(id, 0), patches.behind);
                let record = Numbered {
                    parts: lacking & !state.large_among(state.class.all) | patches.parts,
                    state,
                    patches,
                    tick: source.tick,
                };
                self.queue_numbered(id, record, source.counts_traffic, packer, rpcs);
                return Outcome::Queued(behind);
            }
        }
        if content == Content::Update && parts == 0 {
            return Outcome::Done;
        }
        if !body.admit(STATE_HEAD_BITS, state.blobs(parts)) {
            return Outcome::PacketIsFull;
        }
        if content == Content::Update && !self.ghosts[id as usize].is_held {
            return self.write_update((id, parts), state, source, packer, body);
        }
        self.write_whole(id, (content, parts), state, body);
        if source.counts_traffic {
            packer.traffic.count(state, parts, || Width::WHOLE);
        }
        Outcome::Done
    }

    /// A creation, or anything of a ghost that is held.
    fn write_whole(
        &mut self,
        id: u32,
        (content, parts): (Content, u32),
        state: State<'_>,
        body: &mut Body<'_>,
    ) {
        let (ghost, hold) = (&mut self.ghosts[id as usize], &mut self.holds[id as usize]);
        let put = |writer: &mut BitWriter| {
            state.put_whole(ghost, (content, parts), &Patches::default(), writer)
        };
        let mut carried = Carried {
            ghost: id,
            parts: if content == Content::Creation {
                ALL_PARTS
            } else {
                parts
            },
            odometer: state.replica.odometer,
        };
        if ghost.is_held {
            body.start(Sort::Gated);
            body.label(hold.gate, content, id, body.tick);
            put_length_of(put, body.bits);
            hold.gated_parts |= carried.parts;
            // The peer may drop it.
            carried.odometer = self.flight.baseline_of(id);
        } else {
            body.start(Sort::Creation);
            body.bits.put(id.into(), body.id_bits);
            let epoch = ghost.epoch;
            body.notes.push_back(Note::Creation { ghost: id, epoch });
        }
        put(body.bits);
        ghost.was_sent = true;
        self.lacking[id as usize] = 0;
        self.flight.carried.push_back(carried);
    }
}

fn put_length_of(put: impl Fn(&mut BitWriter), writer: &mut BitWriter) {
    let start = writer.len_bits();
    put(writer);
    let len_bits = writer.len_bits() - start;
    writer.truncate(start);
    writer.write_varint(len_bits as u64);
}
