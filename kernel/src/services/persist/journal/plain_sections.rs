//! Which plain sections a recording has time for. Only their sizes decide that, so a run always gives the same journal.

use std::collections::BTreeSet;

use super::step_hash::SectionDigest;
use crate::base::codec::bytes::StateError;
use crate::base::error::Error;
use crate::services::persist::sections::HostSection;
use crate::tick::objects::Objects;

/// What the plain sections that are hashed in each step may take together, as a save holds them.
const EACH_STEP_BYTES: usize = 16 << 10;
/// The same for those that are in the occasional hashes and snapshots. That takes a millisecond or two.
const OCCASIONAL_BYTES: usize = 512 << 10;

#[derive(Clone, Copy, Default)]
struct SectionSize {
    /// `usize::MAX` for more than `OCCASIONAL_BYTES`.
    bytes: usize,
    is_hashed_each_step: bool,
}

#[derive(Default)]
pub(super) struct PlainSections {
    /// By the places of the host's sections.
    sizes: Vec<SectionSize>,
    /// The names of those that are too large now, and of those that ever were.
    pub(super) too_large: Vec<String>,
    pub(super) ever_too_large: BTreeSet<String>,
    /// How often they have been measured.
    rounds: usize,
    scratch: Vec<u8>,
}

impl PlainSections {
    /// For when any section may have been added or replaced.
    pub(super) fn forget_sizes(&mut self) {
        self.sizes.clear();
    }

    /// Sorts the sections by what there is time for, from the smallest on.
    pub(super) fn measure<W>(
        &mut self,
        sections: &[HostSection<W>],
        world: &W,
        objects: &Objects,
    ) -> Result<(), Error> {
        self.sizes.resize(sections.len(), SectionSize::default());
        let is_plain = |&place: &usize| sections[place].by_object.is_none();
        let mut places = Vec::from_iter((0..sections.len()).filter(is_plain));
        // Measuring a large section takes as long as the limit allows, so they take turns. One in the host's own format
        // cannot be stopped at the limit.
        let mut large = places.clone();
        large.retain(|&it| self.sizes[it].bytes == usize::MAX);
        self.rounds += 1;
        let retried = (large.get(self.rounds % large.len().max(1)))
            .filter(|&&place| sections[place].field.layout().is_some());
        for &place in &places {
            if !large.contains(&place) || retried == Some(&place) {
                let size = self.size_of(&sections[place], world, objects, OCCASIONAL_BYTES)?;
                self.sizes[place].bytes = size.unwrap_or(usize::MAX);
            }
        }

        places.sort_by_key(|&place| self.sizes[place].bytes);
        let (mut all_bytes, mut hashed_bytes) = (0_usize, 0_usize);
        self.too_large.clear();
        for place in places {
            let (section, size) = (&sections[place], &mut self.sizes[place]);
            all_bytes = all_bytes.saturating_add(size.bytes);
            hashed_bytes = hashed_bytes.saturating_add(size.bytes * usize::from(section.is_hashed));
            size.is_hashed_each_step = section.is_hashed && hashed_bytes <= EACH_STEP_BYTES;
            if all_bytes > OCCASIONAL_BYTES {
                self.too_large.push(section.name.clone());
            }
        }
        self.ever_too_large.extend(self.too_large.iter().cloned());
        Ok(())
    }

    fn size_of<W>(
        &mut self,
        section: &HostSection<W>,
        world: &W,
        objects: &Objects,
        max_bytes: usize,
    ) -> Result<Option<usize>, Error> {
        let scratch = &mut self.scratch;
        StateError::catch(|| (section.field).size_within(world, objects, max_bytes, scratch))
            .map_err(|error| Error::cannot_store(error.of("section", &section.name)))
    }

    /// Adds the digests that a step has time for. Returns whether those are of all plain sections that are hashed.
    pub(super) fn add_digests<W>(
        &mut self,
        sections: &[HostSection<W>],
        world: &W,
        objects: &Objects,
        digests: &mut Vec<SectionDigest>,
    ) -> Result<bool, Error> {
        let (mut room_bytes, mut has_all) = (EACH_STEP_BYTES, true);
        for (place, section) in sections.iter().enumerate() {
            if !section.is_hashed || section.by_object.is_some() {
                continue;
            }
            let bytes = match self.sizes[place].is_hashed_each_step {
                true => self.size_of(section, world, objects, room_bytes)?,
                false => None,
            };
            // One that has grown waits until all are measured again.
            self.sizes[place].is_hashed_each_step = bytes.is_some();
            has_all &= bytes.is_some();
            if let Some(bytes) = bytes {
                room_bytes -= bytes;
                let digest = section.digest(world, objects, &mut self.scratch)?;
                digests.push(SectionDigest::new(&section.name, digest));
            }
        }
        Ok(has_all)
    }
}
