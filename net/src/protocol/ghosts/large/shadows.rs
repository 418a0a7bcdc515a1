//! The receiver's copies of large parts. A patch changes one, and a ghost's state then *shows* it.

use foldhash::HashMap;
use smallvec::SmallVec;
use tickwright::Side;

use super::patch;
use crate::protocol::bits::{BitReader, BitString, Malformed, max_large_bytes};
use crate::protocol::rpc::PartOf;

/// For all of one client's ghosts.
const MAX_CLIENTS_BYTES: usize = 16 << 20;
/// What a shadow counts for besides its bits.
const OVERHEAD_BYTES: usize = 128;
/// What the start of a flat value adds.
const FLAT_HEAD_BYTES: usize = 8;

#[derive(Default)]
struct Shadow {
    part: usize,
    bits: BitString,
    /// About what the ghost's state took in memory when it last showed this, and so what each clone of that takes.
    shown_bytes: usize,
}

impl Shadow {
    fn size_bytes(&self) -> usize {
        OVERHEAD_BYTES + self.bits.len_bytes() + self.shown_bytes
    }
}

#[derive(Default)]
pub(crate) struct Shadows {
    /// By ghost. It is never iterated, so its order does not matter.
    all: HashMap<u32, SmallVec<[Shadow; 1]>>,
    pub(crate) size_bytes: usize,
}

impl Shadows {
    /// `show` may unpack the part as it then is, and return the memory that its lists took.
    pub(crate) fn patch(
        &mut self,
        PartOf { ghost, part }: PartOf,
        patch: &mut BitReader<'_>,
        sender: Side,
        show: impl FnOnce(&BitString) -> Result<Option<usize>, Malformed>,
    ) -> Result<(), Malformed> {
        let shadows = self.all.entry(ghost).or_default();
        let place = shadows.iter().position(|shadow| shadow.part == part);
        let place = place.unwrap_or_else(|| {
            self.size_bytes += OVERHEAD_BYTES;
            shadows.push(Shadow {
                part,
                ..Shadow::default()
            });
            shadows.len() - 1
        });
        let (shadow, max_bits) = (
            &mut shadows[place],
            8 * (max_large_bytes(sender) + FLAT_HEAD_BYTES),
        );
        let bits = patch::apply(&shadow.bits, patch, max_bits)?;
        let shown_bytes =
            show(&bits)?.map_or(shadow.shown_bytes, |bytes| bytes.max(bits.len_bytes()));
        self.size_bytes -= shadow.size_bytes();
        *shadow = Shadow {
            part,
            bits,
            shown_bytes,
        };
        self.size_bytes += shadow.size_bytes();
        match sender == Side::Server || self.size_bytes <= MAX_CLIENTS_BYTES {
            true => Ok(()),
            false => Err(Malformed::new(
                "the large parts of its ghosts take over 16 MiB",
            )),
        }
    }

    pub(crate) fn size_bytes_of(&self, ghost: u32) -> usize {
        (self.all.get(&ghost).into_iter().flatten())
            .map(Shadow::size_bytes)
            .sum()
    }

    pub(crate) fn forget(&mut self, ghost: u32) {
        self.size_bytes -= self.size_bytes_of(ghost);
        self.all.remove(&ghost);
    }
}
