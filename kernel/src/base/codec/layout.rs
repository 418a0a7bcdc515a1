//! All that is worked out about a type before any value of it is stored.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fmt;
use std::mem::needs_drop;
use std::sync::{Arc, OnceLock};

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::any_deserializer::AnyDeserializer;
use super::bytes::{ENDS_TOO_SOON, LEFT_OVER, MAX_STACK_BYTES, StateError, TOO_DEEP, read_within};
use super::encoder::{Encoder, put_value, write};
use super::evolution::Outline;
use super::probe::{Ask, ask, find_shape};
use super::repeated_keys::KeyCheck;
use super::samples::samples;
use super::shape::{HIDDEN, Shape, UNREADABLE};
use crate::base::fault::contain;
use crate::base::names::quotable;

/// Reads a value within so much stack. Given an encoder, it then writes the value, and returns whether that worked.
pub(super) type RoundTrip = fn(&[u8], usize, Option<&mut Encoder<'_>>) -> Result<bool, StateError>;

fn round_trip<T: Serialize + DeserializeOwned>(
    bytes: &[u8],
    max_stack_bytes: usize,
    encoder: Option<&mut Encoder<'_>>,
) -> Result<bool, StateError> {
    let value = read_within::<T>(bytes, max_stack_bytes)?;
    Ok(encoder.is_none_or(|encoder| write(&value, encoder).is_ok()))
}

/// Reads a value that was stored in another shape, and appends it in its own.
pub(super) type Transcribe =
    fn(&mut dyn AnyDeserializer<'_>, &mut Vec<u8>) -> Result<(), StateError>;

fn transcribe<T: Serialize + DeserializeOwned>(
    input: &mut dyn AnyDeserializer<'_>,
    bytes: &mut Vec<u8>,
) -> Result<(), StateError> {
    let value = T::deserialize(input)?;
    put_any(bytes, &|encoder| write(&value, encoder))
}

/// Never inlined, so that each type's `transcribe` is little more than two calls.
#[inline(never)]
fn put_any(
    bytes: &mut Vec<u8>,
    write: &dyn Fn(&mut Encoder<'_>) -> postcard::Result<()>,
) -> Result<(), StateError> {
    put_value(bytes, write)
}

/// Reads a value. Given places, it then writes the value and holds it to them.
fn rewrite(
    round_trip: RoundTrip,
    bytes: &[u8],
    max_stack_bytes: usize,
    places: Option<&Places>,
) -> Result<Vec<u8>, Misfit> {
    let mut written = Vec::new();
    let mut encoder = Encoder::holding_to(places, &mut written);
    match round_trip(bytes, max_stack_bytes, places.and(Some(&mut encoder))) {
        Ok(true) => Ok(written),
        Ok(false) => Err(encoder
            .into_flaw()
            .map_or(Misfit::Refused, Misfit::Misplaced)),
        Err(error) => Err(Misfit::Unread(error)),
    }
}

/// What a type keeps of a value, if it can read and write that.
pub(super) fn kept_of(
    round_trip: RoundTrip,
    bytes: &[u8],
    max_stack_bytes: usize,
) -> Option<Vec<u8>> {
    let places = Places::default();
    contain(|| rewrite(round_trip, bytes, max_stack_bytes, Some(&places)))
        .ok()?
        .ok()
}

enum Misfit {
    Unread(StateError),
    /// By the type's own `Serialize`.
    Refused,
    Misplaced(String),
}

/// How one type is stored. It displays as its shape.
pub struct Layout {
    /// What sort of thing has the type, and its name.
    pub(super) subject: (&'static str, Arc<str>),
    pub(crate) shape: Shape,
    pub(crate) words: Arc<str>,
    pub(super) max_stack_bytes: usize,
    pub(super) owns_data: bool,
    /// Why values would not read back as they were written.
    misfit: Option<String>,
    /// What real values are held to, if the type refused the made-up ones.
    unproven: Option<Places>,
    ask: Ask,
    round_trip: RoundTrip,
    pub(super) transcribe: Transcribe,
    /// Worked out when values of another shape are first met.
    outline: OnceLock<Arc<Outline>>,
    /// Worked out at the first load.
    key_check: OnceLock<Option<Arc<KeyCheck>>>,
}

impl Layout {
    /// That of a `T`, for the thing of this sort and name.
    pub fn of<T: Serialize + DeserializeOwned>(sort: &'static str, name: &str) -> Self {
        Self::new(
            sort,
            name,
            ask::<T>,
            needs_drop::<T>(),
            round_trip::<T>,
            transcribe::<T>,
        )
    }

    fn new(
        sort: &'static str,
        name: &str,
        ask: Ask,
        owns_data: bool,
        round_trip: RoundTrip,
        transcribe: Transcribe,
    ) -> Self {
        let shape = find_shape(ask);
        let places = Places::of(&shape);
        let proof = prove(&shape, &places, round_trip);
        Self {
            subject: (sort, name.into()),
            words: shape.to_string().into(),
            max_stack_bytes: stack_for(&shape),
            owns_data,
            unproven: (proof != Ok(true)).then_some(places),
            misfit: proof.err(),
            shape,
            ask,
            round_trip,
            transcribe,
            outline: OnceLock::new(),
            key_check: OnceLock::new(),
        }
    }

    /// That of the section, timer kind, event, handler or data type.
    pub(crate) fn name(&self) -> &str {
        &self.subject.1
    }

    pub(super) fn outline(&self) -> &Arc<Outline> {
        self.outline.get_or_init(|| Outline::of(self.ask).into())
    }

    /// Why values of the type would be read back as something else, or not at all.
    pub fn misfit(&self) -> Option<&str> {
        self.misfit.as_deref()
    }

    /// Refuses a type that files could not hold.
    pub(crate) fn check(&self) -> Result<(), StateError> {
        let has = |word| self.shape.has(&|part| *part == Shape::Word(word));
        if has(UNREADABLE) {
            Err(
                "its type needs a format that describes itself, as serde's `untagged`, `tag` and `flatten` do"
                    .into(),
            )
        } else if has(HIDDEN) {
            Err(StateError(format!(
                "a change to the part {HIDDEN} of {} would go unnoticed, since it follows a value that checks itself: make that \
                 tuple a struct with named fields",
                quotable(&self.words)
            )))
        } else {
            self.misfit().map_or(Ok(()), |misfit| Err(misfit.into()))
        }
    }

    /// Like `check`, with the subject's name.
    pub(crate) fn check_at_set_up(&self) -> Result<(), crate::base::error::Error> {
        (self.check()).map_err(|error| crate::base::error::Error::cannot_store(self.blame(error)))
    }

    pub(super) fn blame(&self, error: StateError) -> StateError {
        error.of(self.subject.0, &self.subject.1)
    }

    /// Reads back the bytes of a value, unless the made-up ones have shown that there is no need.
    ///
    /// # Errors
    /// Why they do not read back.
    #[inline]
    pub fn read_back_if_unsure(&self, bytes: &[u8]) -> Result<(), String> {
        match self.unproven.is_some() || self.max_stack_bytes < usize::MAX {
            true => self.read_back(bytes).map_err(|StateError(cause)| cause),
            false => Ok(()),
        }
    }

    /// `None` if the type has no map and no set.
    pub(super) fn key_check(&self) -> Option<Arc<KeyCheck>> {
        let make = || KeyCheck::of(&self.shape, self.round_trip, self.max_stack_bytes);
        self.key_check.get_or_init(|| make().map(Arc::new)).clone()
    }

    /// Stored bytes with each hash table in order, unless they are no value of the type.
    pub(crate) fn sorted(&self, bytes: &[u8]) -> Option<Vec<u8>> {
        let mut sorted = Vec::new();
        let encoder = &mut Encoder::new(true, &mut sorted);
        let is_written = contain(|| (self.round_trip)(bytes, self.max_stack_bytes, Some(encoder)));
        matches!(is_written, Ok(Ok(true))).then_some(sorted)
    }

    /// It leaves half the stack as a margin for builds with larger frames.
    pub(crate) fn read_back(&self, bytes: &[u8]) -> Result<(), StateError> {
        match contain(|| {
            rewrite(
                self.round_trip,
                bytes,
                self.max_stack_bytes / 2,
                self.unproven.as_ref(),
            )
        }) {
            Ok(Ok(_) | Err(Misfit::Refused)) => Ok(()),
            Ok(Err(Misfit::Misplaced(cause))) => Err(StateError(cause)),
            Ok(Err(Misfit::Unread(StateError(cause)))) | Err(cause) => {
                Err(StateError(format!("it would not read back: {cause}")))
            }
        }
    }
}

impl fmt::Display for Layout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.words.fmt(f)
    }
}

/// Writes made-up values and reads them back. Returns whether they reached every part.
fn prove(shape: &Shape, places: &Places, round_trip: RoundTrip) -> Result<bool, String> {
    let attempt = |bytes: &[u8], places| {
        contain(|| rewrite(round_trip, bytes, usize::MAX, places)).unwrap_or(Err(Misfit::Refused))
    };
    let Some(samples) = samples(shape, 1) else {
        return Ok(false);
    };
    let mut is_whole = true;
    for alternatives in samples {
        let mut is_reached = false;
        for sample in alternatives {
            match attempt(&sample, Some(places)).map(|written| attempt(&written, None)) {
                Ok(Ok(_)) => is_reached = true,
                Err(Misfit::Misplaced(cause)) => return Err(cause),
                Ok(Err(Misfit::Unread(StateError(cause))))
                    if cause == ENDS_TOO_SOON || cause.ends_with(LEFT_OVER) =>
                {
                    return Err(ONE_WAY.to_owned());
                }
                _ => {}
            }
        }
        is_whole &= is_reached;
    }
    Ok(is_whole)
}

const ONE_WAY: &str = "its type writes other fields than it reads: use `serde(skip)`, not `skip_serializing` or `skip_deserializing`";

/// No input can take a type that does not contain itself any deeper than a valid one does.
fn stack_for(shape: &Shape) -> usize {
    if shape.may_recurse() {
        MAX_STACK_BYTES
    } else {
        usize::MAX
    }
}

/// The one value that `bytes` hold, for a reader that keeps no layout.
pub(crate) fn read_untrusted<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, StateError> {
    let mut max_stack_bytes = MAX_STACK_BYTES;
    // A loop, so that the type's reading is inlined only once.
    loop {
        match read_within(bytes, max_stack_bytes) {
            Err(error) if max_stack_bytes < usize::MAX && is_merely_large(&error, ask::<T>) => {
                max_stack_bytes = usize::MAX;
            }
            read => return read,
        }
    }
}

/// Whether a type took too much stack by its size, and not by nesting.
#[cold]
fn is_merely_large(error: &StateError, ask: Ask) -> bool {
    error.0 == TOO_DEEP && !find_shape(ask).may_recurse()
}

/// Where a type's `Deserialize` expects each field and variant, which is by position alone.
#[derive(Default)]
pub(super) struct Places(HashMap<&'static str, BTreeSet<(String, u32)>>);

impl Places {
    fn of(shape: &Shape) -> Self {
        let mut places = Self::default();
        places.add(shape, &[]);
        places
    }

    /// The fields of a variant go by the variant's names.
    fn add(&mut self, shape: &Shape, variant: &[&'static str]) {
        let (Shape::Struct(members) | Shape::Enum(members)) = shape else {
            return shape
                .parts()
                .into_iter()
                .for_each(|part| self.add(part, &[]));
        };
        let owners = if members.owner.is_empty() {
            variant
        } else {
            &[members.owner]
        };
        for &owner in owners {
            let places = (members.all.iter().zip(0..))
                .flat_map(|((names, _), place)| names.iter().map(move |&name| (bare(name), place)));
            self.0.entry(owner).or_default().extend(places);
        }
        members
            .all
            .iter()
            .for_each(|(names, part)| self.add(part, names));
    }

    /// Whether a field or a variant that is written at a place is read from there. `None` if none has its name. A type
    /// that is read under another name than it is written cannot be held to anything.
    pub(super) fn agree(&self, owner: &str, name: &str, place: u32) -> Option<bool> {
        let Some(places) = self.0.get(owner) else {
            return Some(true);
        };
        let name = bare(name);
        let mut named = places
            .range((name.clone(), 0)..=(name, u32::MAX))
            .peekable();
        named
            .peek()
            .is_some()
            .then(|| named.any(|&(_, expected)| expected == place))
    }
}

/// The same in each style of `rename_all`, which may differ between writing and reading.
fn bare(name: &str) -> String {
    name.replace(['_', '-'], "").to_lowercase()
}

/// The layouts of events that have been worked out, by the address of the function that does so.
#[derive(Default)]
pub(crate) struct Layouts(BTreeMap<usize, Arc<Layout>>);

impl Layouts {
    pub(crate) fn of(&mut self, layout: fn() -> Layout) -> Arc<Layout> {
        (self
            .0
            .entry(layout as usize)
            .or_insert_with(|| layout().into()))
        .clone()
    }
}
