//! Which plain sections a recording has time for. Only their sizes decide that, so a run always gives the same journal.
//!
//! The smallest are *watched*: digested as each step ends, for its hash, and again before the next, to find what the host has
//! written in between.

use std::collections::BTreeSet;

use super::step_hash::SectionDigest;
use crate::base::codec::bytes::StateError;
use crate::base::error::Error;
use crate::services::persist::sections::HostSection;
use crate::tick::objects::Objects;

/// What the watched sections may take together, as a save holds them. The hashed ones and the others each have so much.
const EACH_STEP_BYTES: usize = 16 << 10;
/// The same for those that are in the occasional hashes and snapshots. That takes a millisecond or two.
const OCCASIONAL_BYTES: usize = 512 << 10;

#[derive(Clone, Copy, Default)]
struct PlainSection {
    /// `usize::MAX` for more than `OCCASIONAL_BYTES`.
    bytes: usize,
    is_watched: bool,
    /// As it was last seen, while it is watched.
    digest: Option<u64>,
}

#[derive(Default)]
pub(super) struct PlainSections {
    /// By the places of the host's sections.
    all: Vec<PlainSection>,
    /// The names of those that are too large now, and of those that ever were.
    pub(super) too_large: Vec<String>,
    pub(super) ever_too_large: BTreeSet<String>,
    /// How often they have been measured.
    rounds: usize,
    scratch: Vec<u8>,
}

fn blame<W>(section: &HostSection<W>) -> impl FnOnce(StateError) -> Error {
    |error| Error::cannot_store(error.of("section", &section.name))
}

impl PlainSections {
    /// For when any section may have been added or replaced.
    pub(super) fn forget_sizes(&mut self) {
        self.all.clear();
    }

    /// Sorts the sections by what there is time for, from the smallest on.
    pub(super) fn measure<W>(
        &mut self,
        sections: &[HostSection<W>],
        world: &W,
        objects: &Objects,
    ) -> Result<(), Error> {
        self.all.resize(sections.len(), PlainSection::default());
        let is_plain = |&place: &usize| sections[place].by_object.is_none();
        let mut places = Vec::from_iter((0..sections.len()).filter(is_plain));
        // Measuring a large section takes as long as the limit allows, so they take turns. One in the host's own format
        // cannot be stopped at the limit.
        let mut large = places.clone();
        large.retain(|&it| self.all[it].bytes == usize::MAX);
        self.rounds += 1;
        let retried = (large.get(self.rounds % large.len().max(1)))
            .filter(|&&place| sections[place].field.layout().is_some());
        for &place in &places {
            if !large.contains(&place) || retried == Some(&place) {
                let (field, scratch) = (&sections[place].field, &mut self.scratch);
                let size = || field.size_within(world, objects, OCCASIONAL_BYTES, scratch);
                let size = StateError::catch(size).map_err(blame(&sections[place]))?;
                self.all[place].bytes = size.unwrap_or(usize::MAX);
            }
        }

        places.sort_by_key(|&place| self.all[place].bytes);
        let (mut all_bytes, mut watched_bytes) = (0_usize, [0_usize; 2]);
        self.too_large.clear();
        for place in places {
            let (section, plain) = (&sections[place], &mut self.all[place]);
            let watched_bytes = &mut watched_bytes[usize::from(section.is_hashed)];
            all_bytes = all_bytes.saturating_add(plain.bytes);
            *watched_bytes = watched_bytes.saturating_add(plain.bytes);
            plain.is_watched = *watched_bytes <= EACH_STEP_BYTES;
            if all_bytes > OCCASIONAL_BYTES {
                self.too_large.push(section.name.clone());
            }
        }
        self.ever_too_large.extend(self.too_large.iter().cloned());
        Ok(())
    }

    /// Digests the watched sections, and shows `changed` each that is not as it was last seen.
    pub(super) fn look<'a, W>(
        &mut self,
        sections: &'a [HostSection<W>],
        world: &W,
        objects: &Objects,
        mut changed: impl FnMut(&'a HostSection<W>),
    ) -> Result<(), Error> {
        let mut rooms_bytes = [EACH_STEP_BYTES; 2];
        for (section, plain) in sections.iter().zip(&mut self.all) {
            let former = plain.digest.take();
            if !plain.is_watched {
                continue;
            }
            let room_bytes = &mut rooms_bytes[usize::from(section.is_hashed)];
            let digest =
                || (section.field).digest_within(world, objects, room_bytes, &mut self.scratch);
            plain.digest = StateError::catch(digest).map_err(blame(section))?;
            // One that has grown waits until all are measured again.
            plain.is_watched = plain.digest.is_some();
            if plain.digest != former {
                changed(section);
            }
        }
        Ok(())
    }

    /// Adds those of the last look. Returns whether they are of all plain sections that are hashed.
    pub(super) fn add_digests<W>(
        &self,
        sections: &[HostSection<W>],
        digests: &mut Vec<SectionDigest>,
    ) -> bool {
        let mut has_all = true;
        for (section, plain) in sections.iter().zip(&self.all) {
            if section.is_hashed && section.by_object.is_none() {
                has_all &= plain.digest.is_some();
                digests.extend((plain.digest).map(|it| SectionDigest::new(&section.name, it)));
            }
        }
        has_all
    }

    pub(super) fn is_watched(&self, place: usize) -> bool {
        self.all.get(place).is_some_and(|plain| plain.is_watched)
    }
}
