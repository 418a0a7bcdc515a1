//! The journal's file.
//!
//! ```text
//! file  | "TICKJRNL" | version: u32 | frame | frame | ...
//! frame | length: u32 | kind: u8 | checksum of the payload: u64 | checksum of those: u32 | payload |
//! ```
//!
//! The checksums are XXH3, seeded with the frame's number, so that no frame can be moved or dropped.
//! The header has its own, so that a damaged length is not taken for a file that was cut short.
//!
//! Version 2 has added the two flags in the kind's byte, and two ways to add to the format that a reader passes over:
//! [`FrameKind::Extra`] and [`JournalEntry::Extra`].

use std::time::Duration;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::StepHash;
use crate::base::codec::bytes::Blob;
use crate::base::settings::Rules;
use crate::base::time::Ticks;
use crate::event::Event;
use crate::services::persist::mirror::ValuesPatch;
use crate::services::persist::{Section, StateHash, name};
use crate::services::threads::notice::Notice;
use crate::tick::calls::HostCall;

pub(super) const MAGIC: &[u8; 8] = b"TICKJRNL";
pub(super) const VERSION: u32 = 2;
pub(super) const START_BYTES: usize = 12;
pub(super) const FRAME_HEADER_BYTES: usize = 17;
pub(super) const MAX_FRAME_BYTES: usize = 1 << 31;
/// Comes before an [`JournalEntry`]. Higher numbers start events.
pub(crate) const ENTRY: u64 = 1;
/// The payload is [compressed](super::packing).
const PACKED: u8 = 0x80;
/// A fault had halted the kernel by the end of this frame, so the world may be half changed.
const AFTER_A_HALT: u8 = 0x40;

/// Of a frame's checksums. It has the version in it, so that damage to that is noticed too.
pub(super) fn seed(version: u32, frame_number: u64) -> u64 {
    u64::from(version - 1) << 48 | frame_number
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum FrameKind {
    /// A [`Preface`], and perhaps a [`SetUp`].
    Preface = 1,
    /// The host's calls, `Begin`, the inputs, `StepHash` and `End`.
    Step = 2,
    /// A `State` that the steps before it lead to. Types of events are numbered afresh after it.
    Checkpoint = 3,
    /// The same, but one that the host brought about.
    Jump = 4,
    /// The host's last calls, and `Finish`.
    Finish = 5,
    /// The host's calls before one that leads to a jump, and `Check`.
    Check = 6,
    /// Any kind from this number on is a later release's, which a replay can do without. It is no part of the
    /// compressed stream.
    Extra = 32,
}

impl FrameKind {
    pub(crate) fn is_a_state(self) -> bool {
        matches!(self, Self::Checkpoint | Self::Jump)
    }

    /// Whether a reader can start here, with none of the frames before it.
    pub(super) fn stands_alone(self) -> bool {
        self.is_a_state() || self == Self::Preface
    }
}

pub(super) struct FrameHeader {
    pub(super) length: usize,
    pub(super) kind: FrameKind,
    pub(super) is_packed: bool,
    pub(super) is_after_a_halt: bool,
    pub(super) checksum: u64,
}

impl FrameHeader {
    pub(super) fn write(
        kind: FrameKind,
        is_packed: bool,
        is_after_a_halt: bool,
        payload: &[u8],
        seed: u64,
    ) -> [u8; FRAME_HEADER_BYTES] {
        let flags = u8::from(is_packed) * PACKED + u8::from(is_after_a_halt) * AFTER_A_HALT;
        let mut header = [0; FRAME_HEADER_BYTES];
        header[..4].copy_from_slice(&(payload.len() as u32).to_le_bytes());
        header[4] = kind as u8 | flags;
        header[5..13].copy_from_slice(&xxh3_64_with_seed(payload, seed).to_le_bytes());
        let check = xxh3_64_with_seed(&header[..13], seed) as u32;
        header[13..].copy_from_slice(&check.to_le_bytes());
        header
    }

    pub(super) fn read(header: &[u8; FRAME_HEADER_BYTES], seed: u64) -> Option<Self> {
        use FrameKind::{Check, Checkpoint, Extra, Finish, Jump, Preface, Step};
        let (fields, check) = header.split_last_chunk()?;
        let (length, rest) = fields.split_first_chunk()?;
        let number = (rest[0] & !(PACKED | AFTER_A_HALT)).min(Extra as u8);
        let found = Self {
            length: u32::from_le_bytes(*length) as usize,
            kind: [Preface, Step, Checkpoint, Jump, Finish, Check, Extra]
                .into_iter()
                .find(|&kind| kind as u8 == number)?,
            is_packed: rest[0] & PACKED != 0,
            is_after_a_halt: rest[0] & AFTER_A_HALT != 0,
            checksum: u64::from_le_bytes(*rest.last_chunk()?),
        };
        let is_sound = xxh3_64_with_seed(fields, seed) as u32 == u32::from_le_bytes(*check);
        (is_sound && found.length <= MAX_FRAME_BYTES).then_some(found)
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Preface {
    pub(crate) rules: Rules,
    pub(crate) note: Blob,
}

/// What else a replay needs to know of the recording's kernel.
#[derive(Serialize, Deserialize)]
pub(crate) struct SetUp {
    pub(crate) identity: u16,
    /// The name and the shape of each timer kind, event and handler, since a hash may hold values that no frame does.
    /// Some journals list only those that had been migrated.
    pub(crate) shapes: Vec<(String, String)>,
}

/// A few bits of each of these sections, cheap enough for every step.
pub(crate) type Probes = [u16; 4];
pub(crate) const PROBED: [&str; 4] = [name::RANDOM, name::TIMERS, name::OBJECTS, name::EVENTS];

#[derive(Event, Serialize, Deserialize)]
#[event(name = "tickwright.entry")]
pub(crate) enum JournalEntry {
    Call(HostCall),
    /// Sections as the host's other calls left them.
    Patch(Vec<Section>),
    /// After so many idle steps, which were passed over.
    Begin(u64, Duration),
    Notice(Notice),
    End(Probes, Option<StateHash>),
    /// With whether the host brought it about.
    State(Vec<Section>, bool),
    Finish(Option<StateHash>),
    Check(Option<StateHash>),
    /// In place of `Begin`, for a step that only delivers.
    BeginDelivery,
    /// A later release's, by a number of its own. A replay that does not know the number passes over it. It may stand
    /// anywhere but among a step's inputs.
    Extra(u32, Blob),
    /// No client has had this id, or a higher one.
    FirstUnusedClient(u64),
    /// Only on the tape. The writer marks the frames from here on.
    Halted,
    /// Of the step that the next `End` ends.
    StepHash(StepHash),
    /// What the host has written to sections that are kept by object. It follows the host's calls.
    Values(Vec<ValuesPatch>),
    /// The small plain sections that the host has written to. It follows those values.
    Writes(Vec<Section>),
    /// From here to the next state, inputs are stored as [differences](crate::event::precedents).
    InputsAsDifferences,
    /// The host has taken a checkpoint of the kernel's own history, which reaches back so far.
    TakeCheckpoint(Ticks),
    /// To the checkpoint that has so many newer ones. It was taken after the last `State`.
    RollBack(usize),
    /// The listeners hear of it. A `Patch` comes between the two, so that they find what the recorded ones did.
    AnnounceRollback,
}
