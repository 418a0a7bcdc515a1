//! Compressing a journal's frames.
//!
//! ```text
//! packed payload | unpacked length: u32 | zstd blocks |
//! ```
//!
//! Frames share one zstd stream, so that a step can refer to those before it. The stream is flushed after each frame,
//! so no frame needs a later one. It begins anew around each frame that [stands alone](FrameKind::stands_alone).

use std::io;

use zstd::stream::raw::{CParameter, DParameter, Decoder, Encoder, InBuffer, Operation, OutBuffer};

use super::format::{FrameKind, MAX_FRAME_BYTES};

/// Higher levels save under a tenth more of the arena's journal.
const LEVEL: i32 = 1;
/// A process may record a thousand matches, and each has a window.
const WINDOW_LOG: u32 = 17;
const MAX_WINDOW_LOG: u32 = 23;
/// A payload unpacks to at most so many times its length, so a small file cannot take much memory or time.
const MAX_RATIO: usize = 256;
/// Pads a payload that would be beyond that ratio.
const EMPTY_BLOCK: [u8; 3] = [0; 3];
const LENGTH_BYTES: usize = 4;
/// How much an output grows by at least.
const PIECE_BYTES: usize = 64 << 10;

pub(super) struct Packer {
    encoder: Encoder<'static>,
    packed: Vec<u8>,
}

impl Packer {
    pub(super) fn new() -> io::Result<Self> {
        let mut encoder = Encoder::new(LEVEL)?;
        encoder.set_parameter(CParameter::WindowLog(WINDOW_LOG))?;
        Ok(Self {
            encoder,
            packed: Vec::new(),
        })
    }

    pub(super) fn pack(&mut self, kind: FrameKind, payload: &[u8]) -> io::Result<&[u8]> {
        let Self { encoder, packed } = self;
        if kind.stands_alone() {
            encoder.reinit()?;
        }
        packed.clear();
        packed.extend((payload.len() as u32).to_le_bytes());
        let mut input = InBuffer::around(payload);
        let mut is_flushed = false;
        while !is_flushed {
            packed.reserve(PIECE_BYTES);
            let mut output = OutBuffer::around_pos(packed, packed.len());
            match input.pos() < payload.len() {
                true => _ = encoder.run(&mut input, &mut output)?,
                false => is_flushed = encoder.flush(&mut output)? == 0,
            }
        }
        while packed.len() < payload.len().div_ceil(MAX_RATIO) {
            packed.extend(EMPTY_BLOCK);
        }
        if kind.stands_alone() {
            encoder.reinit()?;
        }
        Ok(packed)
    }
}

pub(super) struct Unpacker(Decoder<'static>);

impl Unpacker {
    pub(super) fn new() -> io::Result<Self> {
        let mut decoder = Decoder::new()?;
        decoder.set_parameter(DParameter::WindowLogMax(MAX_WINDOW_LOG))?;
        Ok(Self(decoder))
    }

    pub(super) fn begin_anew(&mut self) -> io::Result<()> {
        self.0.reinit()
    }

    /// Takes memory only for bytes that have come out, and stops soon after the length that the frame states.
    pub(super) fn unpack(&mut self, packed: &[u8], payload: &mut Vec<u8>) -> io::Result<()> {
        let (length, blocks) = (packed.split_first_chunk::<LENGTH_BYTES>())
            .ok_or_else(|| io::Error::other("it has no length"))?;
        let length = u32::from_le_bytes(*length) as usize;
        let limit = packed.len().saturating_mul(MAX_RATIO).min(MAX_FRAME_BYTES);
        if length > limit {
            return Err(io::Error::other(format!(
                "it would be {length} bytes, and its limit is {limit}"
            )));
        }
        payload.clear();
        let mut input = InBuffer::around(blocks);
        while payload.len() <= length {
            payload.reserve(PIECE_BYTES);
            let before = (input.pos(), payload.len());
            let mut output = OutBuffer::around_pos(payload, payload.len());
            self.0.run(&mut input, &mut output)?;
            let is_drained = input.pos() == blocks.len() && payload.len() < payload.capacity();
            if is_drained || before == (input.pos(), payload.len()) {
                break;
            }
        }
        match payload.len() == length {
            true => Ok(()),
            false => Err(io::Error::other(format!(
                "it does not have the {length} bytes that it states"
            ))),
        }
    }
}
