//! What makes a type a ghost.

use std::any::TypeId;

use tickwright::DirtyMask;

use super::GroupKind;
use super::deltas::Numbers;
use super::events::Packed;
use super::receiver::{Store, Typed};
use crate::protocol::bits::{BitReader, BitWriter, Blob, Malformed, bits_for};
use crate::protocol::direction::Direction;
use crate::protocol::packet::MAX_RECORD_BYTES;

/// A part may be this long without counting as large, whatever the others take.
const MIN_SHARE_BITS: usize = 128;

/// What a peer sees of an object. Derive it, or write it by hand.
///
/// It consists of up to 32 *parts*, each sent when it has changed, and each of at most
/// [`MAX_LARGE_BYTES`](crate::MAX_LARGE_BYTES). What a peer is not sent keeps its `Default`.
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

    /// One part's layout in words, for the schema. Two builds have a part in common if these are equal.
    fn describe_part(part: usize) -> String;

    /// What would arrive of it, at its owner or at a peer that shares no group with it.
    ///
    /// # Errors
    /// Its lists take over 32 MiB, or its packing does not read what it writes.
    fn as_received(&self, is_owned: bool) -> Result<Self, Malformed> {
        let absent = parts_where(Self::PARTS, |part| !is_owned && part.group.is_some());
        Ok(Packed::of(self, is_owned, absent).unpack(is_owned)?.0)
    }
}

/// One part of a [`Ghost`]: which marks stand for it, and who gets it when.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct Part {
    pub(crate) mask: DirtyMask,
    pub(crate) is_initial: bool,
    pub(crate) is_for_owner: bool,
    pub(crate) group: Option<GroupKind>,
    pub(crate) name: &'static str,
}

impl Part {
    /// It is sent to all who watch the object, when any bit of `mask` is marked and it has changed.
    pub const fn new(mask: DirtyMask) -> Self {
        Self {
            mask,
            is_initial: false,
            is_for_owner: false,
            group: None,
            name: "",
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

    /// It is sent only to the owner, and to the members of the object's [groups](crate::Group) of that kind.
    pub const fn group_only(self, kind: GroupKind) -> Self {
        Self {
            group: Some(kind),
            ..self
        }
    }

    /// What [`Traffic`](crate::Traffic) calls it.
    pub const fn named(self, name: &'static str) -> Self {
        Self { name, ..self }
    }
}

/// The parts that pass a test, a bit each.
#[inline(always)]
pub(super) fn parts_where(parts: &[Part], test: impl Fn(&Part) -> bool) -> u32 {
    (parts.iter().rev()).fold(0, |mask, part| mask << 1 | u32::from(test(part)))
}

/// The width of an update's mask. One with a single part to choose from needs none.
pub(super) fn mask_bits_for(updated: u32) -> u32 {
    match updated.count_ones() {
        ..=1 => 0,
        _ => bits_for(updated.into()),
    }
}

/// A ghost type, without the type.
#[derive(Clone)]
pub(crate) struct Class {
    pub(crate) name: &'static str,
    pub(crate) type_id: TypeId,
    pub(crate) direction: Direction,
    pub(crate) parts: &'static [Part],
    describe_part: fn(usize) -> String,
    pub(super) new_store: fn(&Self) -> Box<dyn Store>,
    /// Sets of parts: all; those that any watcher gets; those that are not initial; those that can go as deltas.
    pub(super) all: u32,
    pub(super) public: u32,
    pub(super) updated: u32,
    pub(super) numeric: u32,
    pub(super) mask_bits: u32,
    /// By part, and empty unless it is numeric.
    pub(super) numbers: Vec<Numbers>,
    /// By part, the most that it may take before it counts as large. Together they fit in a record.
    shares_bits: Vec<usize>,
}

impl Class {
    pub(crate) fn of<G: Ghost>(direction: Direction) -> Self {
        const { assert!(G::PARTS.len() <= 32, "a ghost has at most 32 parts") };
        let updated = parts_where(G::PARTS, |part| !part.is_initial);
        let public = parts_where(G::PARTS, |part| !part.is_for_owner && part.group.is_none());
        let probes = Vec::from_iter((0..G::PARTS.len()).map(probe::<G>));
        let shares_bits = shares(probes.iter().map(BitWriter::len_bits));
        let numbers = Vec::from_iter(probes.iter().enumerate().map(|(part, probe)| {
            // The width of a delta would tell any watcher how far a hidden number has moved.
            let may_be =
                (updated & public) >> part & 1 == 1 && probe.len_bits() <= shares_bits[part];
            let widths = probe.number_widths.get(..probe.len_bits());
            (widths.filter(|_| may_be).and_then(Numbers::of)).unwrap_or_default()
        }));
        Self {
            name: G::NAME,
            type_id: TypeId::of::<G>(),
            direction,
            parts: G::PARTS,
            describe_part: G::describe_part,
            new_store: |class| Box::new(Typed::<G>::new(class)),
            all: parts_where(G::PARTS, |_| true),
            public,
            updated,
            numeric: (numbers.iter()).rfold(0, |parts, it| parts << 1 | u32::from(it.len_bits > 0)),
            mask_bits: mask_bits_for(updated),
            numbers,
            shares_bits,
        }
    }

    /// All that two builds must agree on, to have a part in common.
    pub(crate) fn form_of(&self, index: usize) -> String {
        let (part, mut form) = (&self.parts[index], String::new());
        form.extend(part.is_initial.then_some("(initial) "));
        form.extend(part.is_for_owner.then_some("(owner) "));
        form.extend(part.group.map(|GroupKind(kind)| format!("(group {kind}) ")));
        form += &(self.describe_part)(index).replace('\n', " ");
        let numbers = (self.numeric >> index & 1 == 1).then(|| self.numbers[index].describe());
        form.extend(numbers.map(|numbers| format!(", deltas at {numbers}")));
        form
    }

    pub(super) fn is_initial(form: &str) -> bool {
        form.starts_with("(initial) ")
    }

    pub(super) fn is_large(&self, part: usize, blob: Blob<'_>) -> bool {
        blob.cost_bits() > self.shares_bits[part] || !blob.cuts().is_empty()
    }
}

/// Packs a part's default, to see its length and its numbers.
fn probe<G: Ghost>(part: usize) -> BitWriter {
    let mut writer = BitWriter::new();
    writer.number_widths.resize(8 * MAX_RECORD_BYTES, 0);
    G::default().pack_part(part, &mut writer);
    writer
}

/// Each part gets room for its default if all can, and an equal share of the rest.
fn shares(defaults_bits: impl ExactSizeIterator<Item = usize> + Clone) -> Vec<usize> {
    let (room, count) = (8 * MAX_RECORD_BYTES, defaults_bits.len());
    let needs = defaults_bits.map(|bits| bits.max(MIN_SHARE_BITS));
    match room.checked_sub(needs.clone().sum()) {
        Some(rest) => needs.map(|bits| bits + rest / count).collect(),
        None => vec![room / count; count],
    }
}
