//! Events as saves and journals hold them: by name and shape, with their envelopes.
//!
//! ```text
//! event | 2 + 2 × type's number + has an envelope | the type, if it is new | envelope? | length | payload |
//! ```
//!
//! A zero in place of an event ends a list.

use std::any::Any;
use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use foldhash::fast::FixedState;
use serde::{Deserialize, Serialize};

use super::Event;
use super::catalogue::{AnyEvent, Catalogue, Declaration, Decoded, Form};
use super::envelope::{Envelope, Opened, Origin, Receiver, Role};
use super::precedents::Precedents;
use crate::base::codec::bytes::{Cursor, StateError, put, put_sized};
use crate::base::codec::evolution::{Migrations, Upgrade};
use crate::base::codec::purpose::Purpose;
use crate::base::codec::{Checking, Layout, Layouts, Values, plain_bytes};
use crate::base::ids::ScopeId;
use crate::erased::Queue;

pub(crate) const END_OF_LIST: u64 = 0;
pub(crate) const NOT_REGISTERED: &str = "it is not registered";
const FIRST_EVENT: u64 = 2;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct StoredType {
    name: Arc<str>,
    /// `None` if the event itself is among a snapshot's copies.
    shape: Option<Arc<str>>,
    /// It is the answer to the request whose replies have this name.
    is_answer: bool,
    /// Nobody had registered it, so a build that has not either may pass it over.
    is_optional: bool,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct StoredEnvelope {
    origin: Origin,
    /// Its place in the table of scopes.
    pub(crate) scope: Option<u32>,
    receiver: Option<Receiver>,
    pub(crate) role: Role,
}

pub(crate) struct EventWriter<'a> {
    purpose: Purpose,
    /// `None` makes every type optional.
    catalogue: Option<&'a Catalogue>,
    scopes: Option<&'a ScopeTable>,
    numbers: BTreeMap<StoredType, u64>,
    /// Spares most events the search: the numbers by the addresses of their declarations.
    known: HashMap<usize, u64, FixedState>,
    /// There if payloads are stored as differences.
    pub(crate) precedents: Option<Precedents>,
    /// By number, for those that have a Rust type and a codec.
    layouts: Vec<Option<Arc<Layout>>>,
    pub(crate) values: Values,
    /// The events matter even if nobody listens to them, so a later run must know their types.
    pub(crate) is_strict: bool,
    pub(crate) copies: Vec<Decoded>,
}

impl<'a> EventWriter<'a> {
    pub(crate) fn new(purpose: Purpose, context: Option<(&'a Catalogue, &'a ScopeTable)>) -> Self {
        let ((catalogue, scopes), (numbers, known, copies)) = (context.unzip(), Default::default());
        Self {
            purpose,
            catalogue,
            scopes,
            numbers,
            known,
            precedents: None,
            layouts: Vec::new(),
            // Without a context they are a journal's inputs, on the thread that writes it.
            values: Values::new(context.map_or(Checking::UnlessPlain, |_| purpose.checking())),
            is_strict: false,
            copies,
        }
    }

    /// An event whose scope has ended is kept, since it still takes its turn under the cascade budget.
    #[inline]
    pub(crate) fn write(
        &mut self,
        envelope: Envelope<'_>,
        event: AnyEvent<'_>,
        layouts: &mut Layouts,
        bytes: &mut Vec<u8>,
    ) -> Result<(), StateError> {
        let Envelope {
            origin,
            scope,
            receiver,
            role,
            ..
        } = envelope;
        if let Some(catalogue) = self.catalogue
            && !is_known(catalogue, event.declaration())
        {
            match self.purpose {
                Purpose::Hash => return Ok(()),
                Purpose::Save if receiver.is_none() && !self.is_strict => {}
                Purpose::Journal if !self.is_strict => {}
                Purpose::Snapshot => {}
                _ => {
                    return Err(
                        StateError::from(NOT_REGISTERED).of("event", event.declaration().name())
                    );
                }
            }
        }
        let mut stored = None;
        if !envelope.is_none() {
            let scope = scope.map(|scope| self.scopes.and_then(|table| table.place_of(scope)));
            let (receiver, role) = (receiver.cloned(), role.without_epoch());

            stored = Some(StoredEnvelope {
                origin,
                scope: scope.map(|place| place.unwrap_or(ScopeTable::ENDED)),
                receiver,
                role,
            });
        }
        StateError::catch(|| self.write_parts(stored.as_ref(), event, layouts, bytes))
            .map_err(|error| error.of("event", event.declaration().name()))
    }

    #[inline]
    fn write_parts(
        &mut self,
        envelope: Option<&StoredEnvelope>,
        event: AnyEvent<'_>,
        layouts: &mut Layouts,
        bytes: &mut Vec<u8>,
    ) -> Result<(), StateError> {
        let declaration = event.declaration();
        let address = std::ptr::from_ref(declaration).addr();
        let head = |number: u64| FIRST_EVENT + 2 * number + u64::from(envelope.is_some());
        let number = match self.known.get(&address) {
            Some(&number) => put(&head(number), bytes).map(|()| number)?,
            None => {
                let is_answer =
                    envelope.is_some_and(|envelope| matches!(envelope.role, Role::Answers(_)));
                let (stored, next) = (
                    self.describe(declaration, is_answer, layouts)?,
                    self.numbers.len() as u64,
                );
                let number = *self.numbers.entry(stored.clone()).or_insert(next);
                put(&head(number), bytes)?;
                if number == next {
                    put(&stored, bytes)?;
                    let is_encoded = self.purpose != Purpose::Snapshot;
                    self.layouts.push(
                        is_encoded
                            .then(|| layout_of(declaration, layouts))
                            .flatten(),
                    );
                }
                if let Form::Typed(_) = declaration.form {
                    self.known.insert(address, number);
                }
                number
            }
        };
        envelope.map_or(Ok(()), |envelope| put(envelope, bytes))?;
        if self.purpose != Purpose::Snapshot {
            return put_sized(bytes, |bytes| {
                let start = bytes.len();
                match &self.layouts[number as usize] {
                    Some(layout) => {
                        (self.values).put(layout, bytes, |encoder| event.serialize(encoder))?
                    }
                    None => event.store(bytes)?,
                }
                if let Some(precedents) = &mut self.precedents {
                    precedents.subtract(number, &mut bytes[start..]);
                }
                Ok(())
            });
        }
        self.copies.push(event.copy().ok_or("it is not `Clone`")?);
        put_sized(bytes, |_| Ok(()))
    }

    fn describe(
        &self,
        declaration: &Declaration,
        is_answer: bool,
        layouts: &mut Layouts,
    ) -> Result<StoredType, StateError> {
        let mut shape = None;
        if matches!(self.purpose, Purpose::Save | Purpose::Journal) {
            shape = Some(storable_shape(declaration, layouts)?);
        }
        let is_known = |catalogue| is_known(catalogue, declaration);
        Ok(StoredType {
            name: declaration.name().into(),
            shape,
            is_answer,
            is_optional: self.purpose == Purpose::Hash || !self.catalogue.is_some_and(is_known),
        })
    }

    /// Writes a queue's events, and leaves them in it.
    pub(crate) fn write_queue(
        &mut self,
        queue: &mut Queue,
        raw_types: &[Declaration],
        layouts: &mut Layouts,
        bytes: &mut Vec<u8>,
        mut is_wanted: impl FnMut(Envelope<'_>) -> bool,
    ) -> Result<(), StateError> {
        each_stored(queue, raw_types, |envelope, event| {
            match is_wanted(envelope) {
                true => self.write(envelope, event, layouts, bytes),
                false => Ok(()),
            }
        })
    }
}

/// Shows those of a queue's events that are part of the state.
pub(crate) fn each_stored(
    queue: &mut Queue,
    raw_types: &[Declaration],
    mut visit: impl FnMut(Envelope<'_>, AnyEvent<'_>) -> Result<(), StateError>,
) -> Result<(), StateError> {
    let mut outcome = Ok(());
    queue.reader().look_ahead(|envelope, content| {
        let event = AnyEvent::of_content(content, raw_types);
        if let Some(Opened { envelope, event }) = event.map(|event| event.opened(envelope))
            && envelope.crossing.is_none()
        {
            outcome = visit(envelope, event);
        }
        outcome.is_ok()
    });
    outcome
}

pub(crate) fn layout_of(declaration: &Declaration, layouts: &mut Layouts) -> Option<Arc<Layout>> {
    match &declaration.form {
        Form::Typed(typed) => Some(layouts.of(typed.codec?.layout)),
        Form::Raw(_) => None,
    }
}

/// The words of a type's shape. It refuses one that files cannot hold.
pub(crate) fn storable_shape(
    declaration: &Declaration,
    layouts: &mut Layouts,
) -> Result<Arc<str>, StateError> {
    if let Some(raw) = declaration.raw_type() {
        return Ok(plain_bytes(raw.size_bytes()).into());
    }
    let layout = layout_of(declaration, layouts).ok_or("it is not declared with `codec`")?;
    layout.check().map(|()| layout.words.clone())
}

fn named<'c>(catalogue: &'c Catalogue, name: &str) -> Option<&'c Declaration> {
    let (found, member) = catalogue.lookup(name)?;
    member.is_none().then_some(found)
}

/// A request, its answer and its reply are known together, if the request or the reply is registered.
pub(super) fn is_known(catalogue: &Catalogue, event: &Declaration) -> bool {
    let is_of_a_request = |name| named(catalogue, name).and_then(Declaration::request_parts);
    named(catalogue, event.name()).is_some()
        || (event.name().strip_suffix(".reply"))
            .or_else(|| Some(event.request_parts()?.reply.name()))
            .and_then(is_of_a_request)
            .is_some()
}

/// The type that a stored name stands for, if it [is known](is_known).
fn declaration_in<'c>(
    catalogue: &'c Catalogue,
    name: &str,
    is_answer: bool,
) -> Option<&'c Declaration> {
    let exact = |name: &str| named(catalogue, name);
    let parts_of = |name: &str| exact(name)?.request_parts();
    match name
        .strip_suffix(".reply")
        .and_then(|request| parts_of(request).or_else(|| parts_of(name)))
    {
        Some(parts) if is_answer => Some(parts.answer),
        Some(parts) => Some(parts.reply),
        None if is_answer => None,
        None => exact(name).or_else(|| Some(parts_of(&format!("{name}.reply"))?.request)),
    }
}

/// Takes the turn of an event that this build may pass over.
#[derive(Event, Clone, Serialize, Deserialize)]
#[event(name = "tickwright.passed_over", codec)]
struct PassedOver;

/// An event that has been read. `None` for one that this build may pass over.
pub(crate) type ReadEvent = Option<(StoredEnvelope, Decoded)>;

#[derive(Default)]
pub(crate) struct EventReader {
    /// Each is looked up when it is first needed, since a listener may only just have registered it.
    types: Vec<(StoredType, Option<(Declaration, Upgrade)>)>,
    /// As its writer's.
    pub(crate) precedents: Option<Precedents>,
}

impl EventReader {
    /// Reads the event whose first number was `head`.
    pub(crate) fn read(
        &mut self,
        head: u64,
        cursor: &mut Cursor<'_>,
        catalogue: &Catalogue,
        aids: &mut ReadingAids<'_>,
    ) -> Result<ReadEvent, StateError> {
        let number = (head
            .checked_sub(FIRST_EVENT)
            .ok_or("an event has no type")?
            / 2) as usize;
        if number == self.types.len() {
            self.types.push((cursor.take()?, None));
        }
        let (stored, known) = self.types.get_mut(number).ok_or("an event has no type")?;
        let envelope: StoredEnvelope = if head % 2 == 1 {
            cursor.take()?
        } else {
            Default::default()
        };
        let (payload, name) = (cursor.take::<&[u8]>()?, &*stored.name);
        let payload =
            (self.precedents.as_mut()).map_or(payload, |it| it.add(number as u64, payload));
        let copy = (stored.shape.is_none()).then(|| aids.event_copies.split_off_first());
        let (shape, payload) = match (&stored.shape, copy.flatten().map(Decoded::event)) {
            (Some(shape), _) => (Cow::from(&**shape), payload),
            // A copy of a run-time type holds its number, which another kernel may have given to another name.
            (None, Some(copy)) if let Some(bytes) = copy.raw_bytes() => {
                (plain_bytes(bytes.len()).into(), bytes)
            }
            (None, copy) => {
                let copy = copy
                    .and_then(AnyEvent::copy)
                    .ok_or("an event has no payload")?;
                return Ok(Some((envelope, copy)));
            }
        };
        let mut decode = || {
            if known.is_none()
                && let Some(declaration) = declaration_in(catalogue, name, stored.is_answer)
            {
                let wanted = storable_shape(declaration, aids.layouts)?;
                let upgrade = match layout_of(declaration, aids.layouts) {
                    Some(layout) => aids.plan(name, &shape, &layout)?,
                    None => Upgrade::of_raw(&shape, &wanted)?,
                };
                *known = Some((declaration.clone(), upgrade));
            }
            match known {
                Some((declaration, upgrade)) => {
                    Decoded::load(declaration, &upgrade.apply(payload)?).map(Some)
                }
                None if stored.is_optional || aids.obsolete.contains(name) => Ok(None),
                None => Err(NOT_REGISTERED.into()),
            }
        };
        let event = decode().map_err(|error: StateError| error.of("event", name))?;
        Ok(event.map(|event| (envelope, event)))
    }

    pub(crate) fn read_list(
        &mut self,
        cursor: &mut Cursor<'_>,
        catalogue: &Catalogue,
        aids: &mut ReadingAids<'_>,
    ) -> Result<impl Iterator<Item = ReadEvent> + use<>, StateError> {
        let mut events = Vec::new();
        loop {
            match cursor.take()? {
                END_OF_LIST => return Ok(events.into_iter()),
                head => events.push(self.read(head, cursor, catalogue, aids)?),
            }
        }
    }
}

/// For the kernel's own queue, where an event that is passed over still spends the cascade budget.
pub(crate) fn keep_turn(read: ReadEvent) -> (StoredEnvelope, Decoded) {
    read.unwrap_or_else(|| (StoredEnvelope::default(), Decoded::new(PassedOver)))
}

impl StoredEnvelope {
    /// `scopes` are those of the table, as they are in this kernel.
    pub(crate) fn resolved(&self, scopes: &[ScopeId]) -> Envelope<'_> {
        let scope =
            (self.scope).map(|place| scopes.get(place as usize).copied().unwrap_or(ScopeId::NONE));
        Envelope {
            origin: self.origin,
            scope,
            receiver: self.receiver.as_ref(),
            role: self.role,
            crossing: None,
        }
    }
}

/// A queue of events that have been read.
pub(crate) fn queue_of(events: Vec<(StoredEnvelope, Decoded)>, scopes: &[ScopeId]) -> Queue {
    let mut queue = Queue::default();
    for (envelope, event) in events {
        event.hand_to(|event| queue.push_held(&envelope.resolved(scopes), event));
    }
    queue
}

/// What helps to read stored state.
pub(crate) struct ReadingAids<'a> {
    pub(crate) migrations: &'a Migrations,
    pub(crate) obsolete: &'a BTreeSet<String>,
    pub(crate) layouts: &'a mut Layouts,
    pub(crate) payload_copies: &'a [Box<dyn Any + Send>],
    pub(crate) event_copies: &'a [Decoded],
    /// Another build may have written it. A snapshot is this build's own.
    pub(crate) is_from_a_file: bool,
}

impl ReadingAids<'_> {
    /// How values that were stored with this name and shape become those of a layout.
    pub(crate) fn plan(
        &self,
        name: &str,
        stored: &str,
        wanted: &Layout,
    ) -> Result<Upgrade, StateError> {
        let mut upgrade = self.migrations.plan(name, stored, wanted)?;
        if self.is_from_a_file {
            upgrade.check_keys_for(wanted);
        }
        Ok(upgrade)
    }
}

/// A scope's path and audience, and whether it is loading.
pub(crate) type ScopeRow = (Arc<str>, String, bool);

/// The open scopes in the order of their opening, after the root, by which other sections refer to them.
pub(crate) struct ScopeTable {
    pub(crate) rows: Vec<ScopeRow>,
    pub(crate) places: BTreeMap<ScopeId, u32>,
}

impl ScopeTable {
    /// The place of a scope that has ended.
    const ENDED: u32 = u32::MAX;

    pub(crate) fn place_of(&self, scope: ScopeId) -> Option<u32> {
        scope
            .unless_root()
            .map_or(Some(0), |scope| self.places.get(&scope).copied())
    }
}
