//! How many bytes each field of each type of ghost has taken.

use super::Ghosting;
use super::record::State;
use crate::protocol::bits::Blob;
use crate::protocol::ghosts::deltas::Width;

/// What one part of one type of ghost has taken, over all connections; see [`Endpoint::traffic`](crate::Endpoint::traffic).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Traffic {
    /// The ghost's name.
    pub ghost: &'static str,
    /// The part's place among the ghost's.
    pub part: usize,
    /// The [name](crate::Part::named) of the part, which the derive makes of its fields' names.
    pub fields: &'static str,
    /// Its values, deltas and patches, without ids and headers.
    pub bytes: u64,
}

/// Bits, by class and part.
#[derive(Default)]
pub(super) struct TrafficCounts(Vec<[u64; 32]>);

impl TrafficCounts {
    pub(super) fn add(&mut self, class: u16, part: usize, bits: usize) {
        (self.0).resize(self.0.len().max(usize::from(class) + 1), [0; 32]);
        self.0[usize::from(class)][part] += bits as u64;
    }

    /// A large part counts as nothing here.
    pub(super) fn count(&mut self, state: State<'_>, parts: u32, width: impl FnOnce() -> Width) {
        let (class, width) = (state.class, state.width_for(parts, width));
        for (part, blob) in state.numbered_blobs(parts) {
            let bits = match class.numeric >> part & 1 == 1 && width != Width::WHOLE {
                true => class.numbers[part].len_bits_at(width),
                false => Blob::len_bits(blob),
            };
            self.add(state.class_number, part, bits);
        }
    }
}

impl Ghosting {
    pub(crate) fn traffic(&self) -> impl Iterator<Item = Traffic> {
        self.counts_traffic.set(true);
        self.classes
            .iter()
            .enumerate()
            .flat_map(move |(number, class)| {
                class.parts.iter().enumerate().map(move |(place, part)| {
                    let counts = self
                        .packers
                        .iter()
                        .filter_map(|packer| packer.traffic.0.get(number));
                    Traffic {
                        ghost: class.name,
                        part: place,
                        fields: part.name,
                        bytes: counts.map(|bits| bits[place]).sum::<u64>() / 8,
                    }
                })
            })
    }
}
