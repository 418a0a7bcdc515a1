//! The states of one class, and the events that tell of them.

use std::any::Any;

use tickwright::{Batch, DirtyMask, ObjectId, Received, Side, Tick};

use super::PeersClass;
use super::references::References;
use crate::protocol::bits::{BitReader, Extras, Malformed, ones};
use crate::protocol::ghosts::deltas::{Numbers, Width};
use crate::protocol::ghosts::events::Packed;
use crate::protocol::ghosts::large::Shadows;
use crate::protocol::ghosts::{Class, Ghost, GhostCreated, GhostRemoved, GhostUpdated, look_ahead};
use crate::protocol::rpc::{LARGE_BYTES_PER_MESSAGE, PartOf};

/// Where a packet's ghosts come from, and where their events go.
pub(crate) struct Reception<'a> {
    pub(crate) sender: Side,
    pub(crate) inbox: &'a mut Batch,
    /// How many messages the work counts for, beyond its records.
    pub(crate) messages: usize,
}

#[derive(Clone, Copy)]
pub(crate) struct Held {
    pub(super) object: ObjectId,
    pub(super) id: u32,
    /// In its class's store.
    pub(super) place: u32,
    /// The peer's parts that this side is sent.
    pub(super) parts: u32,
    /// This build's parts that it is not sent, other than an owner's.
    pub(super) absent: u32,
    /// The peer's number for its class, and this build's.
    pub(super) class: u16,
    pub(super) store: u16,
    pub(super) is_owned: bool,
}

impl Held {
    /// Reads an update's mask.
    #[inline(always)]
    pub(super) fn read_parts(
        &self,
        class: &PeersClass,
        reader: &mut BitReader<'_>,
    ) -> Result<u32, Malformed> {
        let parts = match class.mask_bits {
            0 => class.updated,
            bits => reader.read_bits(bits)? as u32,
        };
        match parts != 0 && parts & !(self.parts & class.updated) == 0 {
            true => Ok(parts),
            false => Err(Malformed::new("an update has parts that it cannot have")),
        }
    }
}

pub(super) fn read_large_parts(
    class: &PeersClass,
    reader: &mut BitReader<'_>,
) -> Result<u32, Malformed> {
    let bits = class.part_count * u32::from(reader.read_bool()?);
    Ok(reader.read_bits(bits)? as u32)
}

/// What all of a peer's classes share.
#[derive(Default)]
pub(crate) struct Common {
    /// The tick of the record that is being read, or else of the last packet.
    pub(super) tick: Tick,
    pub(super) references: References,
    pub(super) shadows: Shadows,
}

impl Common {
    /// A few bits of a client's can have a ghost's large parts patched, or cloned for an event.
    #[inline(always)]
    pub(super) fn charge_for(&self, ghost: u32, to: &mut Reception<'_>) {
        if self.shadows.size_bytes > 0 && to.sender != Side::Server {
            to.messages += self.shadows.size_bytes_of(ghost) / LARGE_BYTES_PER_MESSAGE;
        }
    }
}

#[derive(Clone, Copy)]
pub(crate) enum News {
    Created,
    Updated,
    Removed,
}

/// What a record has of a ghost.
#[derive(Clone, Copy)]
pub(crate) struct Contents<'a> {
    pub(super) news: News,
    pub(super) class: &'a PeersClass,
    pub(super) parts: u32,
    /// Those of them that come as patches.
    pub(super) large: u32,
    pub(super) width: Width,
}

pub(crate) trait Store: Any + Send {
    /// A place with the default state.
    fn add(&mut self) -> u32;

    fn free(&mut self, place: u32);

    /// This build's parts that a creation of those of the peer's lacks, other than an owner's.
    fn absent_from(&self, class: &PeersClass, parts: u32, is_owned: bool) -> u32;

    /// Reads a record's parts, and tells of them.
    fn read(
        &mut self,
        held: &Held,
        contents: &Contents<'_>,
        reader: &mut BitReader<'_>,
        common: &mut Common,
        to: &mut Reception<'_>,
    ) -> Result<(), Malformed>;

    /// Reads the updates of those of `ghosts`, a bit for each, while they are of that class. Returns the rest.
    fn read_updates(
        &mut self,
        ghosts_and_ids: (&[Option<Held>], u64),
        number_and_class: (u16, &PeersClass),
        reader: &mut BitReader<'_>,
        common: &mut Common,
        to: &mut Reception<'_>,
    ) -> Result<u64, Malformed>;

    fn tell_unchanged(&self, news: News, held: &Held, tick: Tick, to: &mut Reception<'_>);
}

pub(crate) struct Typed<G> {
    states: Vec<G>,
    free: Vec<u32>,
    /// By part, with where its bits lie among a place's `numeric_words`. Deltas change those bits, since a value need
    /// not give back the bits that it was read from.
    numbers: Vec<(Numbers, usize)>,
    numeric_words: Vec<u64>,
    words_per_place: usize,
    /// Those of the run that is being read.
    changes: Vec<DirtyMask>,
}

impl<G: Ghost> Typed<G> {
    pub(crate) fn new(class: &Class) -> Self {
        let mut words_per_place = 0;
        let numbers = Vec::from_iter(class.numbers.iter().map(|numbers| {
            words_per_place += numbers.len_words();
            (numbers.clone(), words_per_place - numbers.len_words())
        }));
        Self {
            states: Vec::new(),
            free: Vec::new(),
            numbers,
            numeric_words: Vec::new(),
            words_per_place,
            changes: Vec::new(),
        }
    }

    pub(super) fn get(&self, held: &Held) -> &G {
        &self.states[held.place as usize]
    }

    /// Returns the masks of the parts.
    #[inline(always)]
    fn unpack(
        &mut self,
        held: &Held,
        contents: &Contents<'_>,
        reader: &mut BitReader<'_>,
        common: &mut Common,
        to: &mut Reception<'_>,
    ) -> Result<DirtyMask, Malformed> {
        let (place, class, mut changed) = (held.place as usize, contents.class, DirtyMask(0));
        common.references.forget(held.id, contents.parts);
        let reader = reader.for_next_value();
        for peers_part in ones(contents.parts) {
            let part = usize::from(class.own_parts[peers_part % 32]);
            let is_among = |parts: u32| parts >> peers_part & 1 == 1;
            changed = changed | G::PARTS[part].mask;
            if is_among(contents.large) {
                let of = PartOf {
                    ghost: held.id,
                    part: peers_part,
                };
                self.read_large((place, part), of, reader, common, to)?;
            } else if is_among(class.numeric) {
                self.read_numeric((place, part), contents.width, reader)?;
            } else {
                self.states[place].unpack_part(part, reader)?;
            }
            while let Some(target) = reader.extras.references.pop() {
                common.references.add(held.id, peers_part, target);
            }
        }
        common.charge_for(held.id, to);
        Ok(changed)
    }

    #[inline(always)]
    fn read_numeric(
        &mut self,
        (place, part): (usize, usize),
        width: Width,
        reader: &mut BitReader<'_>,
    ) -> Result<(), Malformed> {
        let ((numbers, start), state) = (&self.numbers[part], &mut self.states[place]);
        let words =
            &mut self.numeric_words[place * self.words_per_place + start..][..numbers.len_words()];
        if width != Width::WHOLE {
            numbers.read(reader, width, words)?;
            return state.unpack_part(
                part,
                &mut BitReader::new(words, 0..numbers.len_bits, reader.extras),
            );
        }
        let start = reader.position();
        state.unpack_part(part, reader)?;
        BitReader::new(
            reader.words(),
            start..start + numbers.len_bits,
            reader.extras,
        )
        .take_words(numbers.len_bits, words)
    }

    #[inline(never)]
    fn read_large(
        &mut self,
        (place, part): (usize, usize),
        of: PartOf,
        reader: &mut BitReader<'_>,
        common: &mut Common,
        to: &mut Reception<'_>,
    ) -> Result<(), Malformed> {
        let mut extras = Extras::default();
        common.shadows.patch(of, reader, to.sender, |bits| {
            let mut flat = bits.reader(&mut extras);
            flat.open_flat()?;
            self.states[place].unpack_part(part, &mut flat)?;
            Ok(Some(flat.unpacked_bytes))
        })?;
        reader.extras.references = extras.references;
        Ok(())
    }

    #[inline(always)]
    fn tell(
        &self,
        news: News,
        held: &Held,
        changed: DirtyMask,
        tick: Tick,
        to: &mut Reception<'_>,
    ) {
        macro_rules! push {
            ($event:ident) => {
                to.inbox.push(Received::from(
                    to.sender,
                    $event {
                        object: held.object,
                        tick,
                        is_owned: held.is_owned,
                        changed,
                        state: self.get(held).clone(),
                        absent: held.absent,
                    },
                ))
            };
        }
        match news {
            News::Created => push!(GhostCreated),
            News::Updated => push!(GhostUpdated),
            News::Removed => push!(GhostRemoved),
        }
    }
}

impl<G: Ghost> Store for Typed<G> {
    fn add(&mut self) -> u32 {
        self.free.pop().unwrap_or_else(|| {
            self.states.push(G::default());
            (self.numeric_words).resize(self.states.len() * self.words_per_place, 0);
            self.states.len() as u32 - 1
        })
    }

    fn free(&mut self, place: u32) {
        self.states[place as usize] = G::default();
        self.free.push(place);
    }

    fn absent_from(&self, class: &PeersClass, parts: u32, is_owned: bool) -> u32 {
        let expected = Packed::parts::<G>(is_owned);
        ones(parts).fold(expected, |absent, part| {
            absent & !(1 << class.own_parts[part])
        })
    }

    fn read_updates(
        &mut self,
        (ghosts, mut ids): (&[Option<Held>], u64),
        (number, class): (u16, &PeersClass),
        reader: &mut BitReader<'_>,
        common: &mut Common,
        to: &mut Reception<'_>,
    ) -> Result<u64, Malformed> {
        let all = ids;
        for held in ones(ids).filter_map(|bit| ghosts.get(bit)?.as_ref()) {
            look_ahead(&self.states, held.place as usize);
        }
        self.changes.clear();
        while ids != 0
            && let Some(Some(held)) = ghosts.get(ids.trailing_zeros() as usize)
            && held.class == number
        {
            let parts = held.read_parts(class, reader)?;
            let contents = Contents {
                news: News::Updated,
                class,
                parts,
                large: 0,
                width: match parts & class.numeric {
                    0 => Width::WHOLE,
                    _ => Width::read(reader)?,
                },
            };
            let changed = self.unpack(held, &contents, reader, common, to)?;
            self.changes.push(changed);
            ids &= ids - 1;
        }
        // Cloning a state just after its fields were written one by one would stall.
        for (held, &changed) in ones(all ^ ids)
            .filter_map(|bit| ghosts[bit].as_ref())
            .zip(&self.changes)
        {
            self.tell(News::Updated, held, changed, common.tick, to);
        }
        Ok(ids)
    }

    fn read(
        &mut self,
        held: &Held,
        contents: &Contents<'_>,
        reader: &mut BitReader<'_>,
        common: &mut Common,
        to: &mut Reception<'_>,
    ) -> Result<(), Malformed> {
        let changed = self.unpack(held, contents, reader, common, to)?;
        self.tell(contents.news, held, changed, common.tick, to);
        Ok(())
    }

    fn tell_unchanged(&self, news: News, held: &Held, tick: Tick, to: &mut Reception<'_>) {
        self.tell(news, held, DirtyMask(0), tick, to);
    }
}
