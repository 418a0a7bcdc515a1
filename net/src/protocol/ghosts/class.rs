//! What makes a type a ghost.

use std::any::TypeId;
use std::sync::Arc;

use tickwright::DirtyMask;

use super::mirror::{Store, Typed};
use crate::protocol::bits::{BitReader, BitWriter, Blob, Extras, Malformed, bits_for, ones};
use crate::protocol::direction::Direction;

/// What a peer sees of an object. Derive it, or write it by hand.
///
/// It consists of up to 32 *parts*, each sent whole when it has changed, and together of at most
/// [`MAX_RECORD_BYTES`](crate::MAX_RECORD_BYTES). What a peer is not sent keeps its `Default`.
///
/// ```
/// use tickwright_net::{Each, Ghost, Quantised, Ranged};
///
/// #[derive(Ghost, Clone, Default, Debug, PartialEq)]
/// #[ghost(name = "ship")]
/// struct Ship {
///     #[ghost(with = Each(Quantised::new(-1024.0, 1024.0, 0.25)))]
///     position: [f32; 2],
///     #[ghost(owner, with = Ranged::new(0, 99))]
///     ammunition: u8,
///     #[ghost(initial)]
///     pilot: String,
/// }
///
/// let ship = Ship { position: [1.3, 0.0], ammunition: 7, pilot: "Red".into() };
/// let seen = ship.as_received(false)?;
/// assert_eq!((seen.position, seen.ammunition), ([1.25, 0.0], 0));
/// assert_eq!(Ship::AMMUNITION_MASK.0, 0b10);
///
/// // A write to it in a `Tracked` column is marked with this.
/// let fired = Ship { ammunition: 6, ..ship.clone() };
/// assert_eq!(tickwright::Marks::marks_since(&fired, &ship), Ship::AMMUNITION_MASK);
/// # Ok::<(), tickwright_net::Malformed>(())
/// ```
pub trait Ghost: Default + Clone + Send + 'static {
    /// Its stable name: words of `a-z`, `0-9` and `_`, joined by dots.
    const NAME: &'static str;

    /// Its parts, which the other functions know by their places here.
    const PARTS: &'static [Part];

    /// Writes one part. It runs on the tick thread.
    fn pack_part(&self, part: usize, writer: &mut BitWriter);

    /// Reads what [`pack_part`](Self::pack_part) wrote.
    ///
    /// # Errors
    /// The bits, which are a peer's, are no such value.
    fn unpack_part(&mut self, part: usize, reader: &mut BitReader<'_>) -> Result<(), Malformed>;

    /// One part's layout in words, for the schema. Two builds connect only if theirs are equal.
    fn describe_part(part: usize) -> String;

    /// What would arrive of it, at its owner or at another peer.
    ///
    /// # Errors
    /// It is far too large, or its packing does not read what it writes.
    fn as_received(&self, is_owned: bool) -> Result<Self, Malformed> {
        Packed::of(self, is_owned).unpack(is_owned)
    }
}

/// One part of a [`Ghost`]: which marks stand for it, and who gets it when.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct Part {
    pub(crate) mask: DirtyMask,
    pub(crate) is_initial: bool,
    pub(crate) is_for_owner: bool,
}

impl Part {
    /// It is sent to all who watch the object, when any bit of `mask` is marked and it has changed.
    pub const fn new(mask: DirtyMask) -> Self {
        Self {
            mask,
            is_initial: false,
            is_for_owner: false,
        }
    }

    /// It is sent only when a ghost is created, as it was when last marked.
    pub const fn initial_only(self) -> Self {
        Self {
            is_initial: true,
            ..self
        }
    }

    /// It is sent only to the object's [owner](crate::Placement::owner).
    pub const fn owner_only(self) -> Self {
        Self {
            is_for_owner: true,
            ..self
        }
    }
}

/// The parts that pass a test, a bit each.
#[inline(always)]
pub(super) fn parts_where(parts: &[Part], test: impl Fn(&Part) -> bool) -> u32 {
    (parts.iter().rev()).fold(0, |mask, part| mask << 1 | u32::from(test(part)))
}

/// A ghost type, without the type.
#[derive(Clone)]
pub(crate) struct Class {
    pub(crate) name: &'static str,
    pub(crate) type_id: TypeId,
    pub(crate) direction: Direction,
    pub(crate) parts: &'static [Part],
    pub(crate) describe_part: fn(usize) -> String,
    pub(super) new_store: fn() -> Box<dyn Store>,
    /// The parts that others and the owner get in a creation, and in an update.
    pub(super) created: [u32; 2],
    pub(super) updated: [u32; 2],
    /// The width of an update's mask. One with a single part to choose from needs none.
    pub(super) mask_bits: u32,
}

impl Class {
    pub(crate) fn of<G: Ghost>(direction: Direction) -> Self {
        const { assert!(G::PARTS.len() <= 32, "a ghost has at most 32 parts") };
        let created = [false, true]
            .map(|is_owner| parts_where(G::PARTS, |part| is_owner || !part.is_for_owner));
        let updated = created.map(|parts| parts & parts_where(G::PARTS, |part| !part.is_initial));
        Self {
            name: G::NAME,
            type_id: TypeId::of::<G>(),
            direction,
            parts: G::PARTS,
            describe_part: G::describe_part,
            new_store: || Box::new(Typed::<G>::default()),
            created,
            updated,
            mask_bits: if updated[1].count_ones() > 1 {
                bits_for(updated[1].into())
            } else {
                0
            },
        }
    }
}

/// A whole ghost outside any packet.
#[derive(serde::Serialize, serde::Deserialize)]
pub(super) struct Packed {
    words: Vec<u64>,
    texts: Vec<String>,
}

impl Packed {
    fn parts<G: Ghost>(is_owned: bool) -> impl Iterator<Item = usize> {
        ones(parts_where(G::PARTS, |part| is_owned || !part.is_for_owner))
    }

    pub(super) fn of<G: Ghost>(ghost: &G, is_owned: bool) -> Self {
        let (mut writer, mut words) = (BitWriter::new(), Vec::new());
        Self::parts::<G>(is_owned).for_each(|part| ghost.pack_part(part, &mut writer));
        Blob::append(&mut writer, &mut words);
        Self {
            words: Blob(&words).bits().to_vec(),
            texts: Blob(&words).texts().map(str::to_owned).collect(),
        }
    }

    pub(super) fn unpack<G: Ghost>(self, is_owned: bool) -> Result<G, Malformed> {
        let mut extras = Extras {
            texts: self.texts.into_iter().map(Arc::from).collect(),
            ..Extras::default()
        };
        let mut reader = BitReader::new(&self.words, 0..self.words.len() * 64, &mut extras);
        let mut ghost = G::default();
        Self::parts::<G>(is_owned).try_for_each(|part| ghost.unpack_part(part, &mut reader))?;
        Ok(ghost)
    }
}
