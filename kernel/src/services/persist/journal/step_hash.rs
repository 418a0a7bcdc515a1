//! The hash that a journal has of each step, and a replay's side of it.
//!
//! The tick digests what is small, and a [`Mirror`] the large parts.

use serde::{Deserialize, Serialize};

use crate::base::codec::Digest;
use crate::base::codec::bytes::StateError;
use crate::base::error::Error;
use crate::base::name_key::name_key;
use crate::base::object_id::ObjectId;
use crate::services::persist::history::sum_by_name;
use crate::services::persist::mirror::{Changes, Mirror, Occasion, StoredSketch};
use crate::services::persist::{KernelState, SetUpFilter, name};

/// The digest of more takes too long for each step, and so is left to the occasional hashes.
const MAX_SCOPES: usize = 64;

/// Four bytes of the key of a section's name, and four of its digest.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct SectionDigest([u8; 4], [u8; 4]);

impl SectionDigest {
    pub(super) fn new(name: &str, digest: u64) -> Self {
        let [key, digest] = [name_key(name), digest ^ digest >> 32].map(|it| it as u32);
        Self(key.to_le_bytes(), digest.to_le_bytes())
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct StepHash {
    sections: Vec<SectionDigest>,
    /// With the probes, it covers all that a [`StateHash`](crate::StateHash) does.
    pub(crate) is_whole: bool,
    sketch: StoredSketch,
}

impl StepHash {
    /// `sections` are the tick's digests.
    pub(super) fn new(
        mirror: &mut Mirror,
        mut sections: Vec<SectionDigest>,
        is_whole: bool,
    ) -> Result<Self, StateError> {
        mirror.each_digest(|name, digest| sections.push(SectionDigest::new(name, digest)))?;
        Ok(Self {
            sections,
            is_whole,
            sketch: mirror.take_sketch(),
        })
    }

    pub(crate) fn has(&self, section: &str) -> bool {
        let SectionDigest(wanted, _) = SectionDigest::new(section, 0);
        (self.sections.iter()).any(|SectionDigest(key, _)| *key == wanted)
    }

    fn contradicts(&self, section: &str, digest: u64) -> bool {
        !self.sections.contains(&SectionDigest::new(section, digest)) && self.has(section)
    }
}

/// Where a replayed step differs from the recorded one.
#[derive(Default)]
pub(crate) struct StepDifferences {
    pub(crate) sections: Vec<String>,
    pub(crate) objects: Vec<ObjectId>,
}

/// A mirror on the tick's own thread, with the buffers for its changes.
#[derive(Default)]
pub(crate) struct ReplayMirror(Mirror, Changes);

impl<W: 'static> KernelState<'_, W> {
    /// Shows `visit` the digests of the kernel's small sections. Returns whether the other small ones are empty, but for the
    /// random streams, which the probes cover.
    pub(super) fn each_small_digest(
        &self,
        lens: SetUpFilter<'_>,
        mut visit: impl FnMut(&str, u64),
    ) -> Result<bool, StateError> {
        let core = &**self.core;
        let step = Digest::of(core.tick.0, &(core.has_begun, core.paused))?;
        visit(name::STEP, step);
        let is_shown = |clock: &str| match lens {
            SetUpFilter::AsRecorded(drift) => drift.clocks.iter().any(|name| **name == *clock),
            SetUpFilter::All | SetUpFilter::InUse => true,
        };
        let clocks = core.timers.clocks().filter(|clock| is_shown(&clock.name));
        let clocks = clocks.map(|clock| clock.digest());
        visit(name::CLOCKS, clocks.fold(0, u64::wrapping_add));
        let cvars = core.services.cvars.iter();
        let cvars = match lens {
            SetUpFilter::All => sum_by_name(cvars.map(|info| (info.name(), info.value()))),
            _ => sum_by_name((lens.cvars(cvars).iter()).map(|(name, value)| (&**name, value))),
        };
        visit(name::CVARS, cvars?);
        let has_few_scopes = core.scopes.by_path.len() <= MAX_SCOPES;
        if has_few_scopes {
            visit(name::SCOPES, core.scopes.digest()?);
        }
        Ok(has_few_scopes
            && core.queued == 0
            && !self.dispatcher.has_news(core)
            && core.services.requests.len() == 0
            && !core.services.handlers.book.is_in_use()
            && core.services.moving.ledger.is_unused())
    }

    /// Brings a replay's mirror up to date, and returns the sketch of what that has changed, unless the mirror is new.
    pub(crate) fn mirror_replay(&mut self, world: &W) -> Result<Option<StoredSketch>, Error> {
        // The changes are then the journal's.
        if self.core.services.tape.is_some() {
            return Ok(None);
        }
        let known = self.history.mirror_of_replay.take();
        let is_new = known.is_none();
        let mut own = known.unwrap_or_default();
        let ReplayMirror(mirror, changes) = &mut *own;
        let applied = (self.take_changes(world, Occasion::Settled, changes))
            .and_then(|()| mirror.apply(changes).map_err(Error::cannot_store));
        applied.inspect_err(|_| self.stop_mirroring())?;
        let sketch = mirror.take_sketch();
        self.history.mirror_of_replay = Some(own);
        Ok(Some(sketch).filter(|_| !is_new))
    }

    /// It compares the sections that both kernels hash.
    pub(crate) fn compare_step(
        &mut self,
        world: &W,
        recorded: &StepHash,
        as_recorded: SetUpFilter<'_>,
    ) -> Result<StepDifferences, Error> {
        let mut sections = Vec::new();
        for lens in [SetUpFilter::All, as_recorded] {
            sections.clear();
            let compare = |name: &str, digest| {
                sections.extend(recorded.contradicts(name, digest).then(|| name.to_owned()))
            };
            (self.each_small_digest(lens, compare)).map_err(Error::cannot_store)?;
            if sections.is_empty() {
                break;
            }
        }
        let mut compare = |name: &str, digest| {
            sections.extend(recorded.contradicts(name, digest).then(|| name.to_owned()))
        };
        let mut scratch = Vec::new();
        for section in self.schema.sections.iter() {
            if section.is_hashed && section.by_object.is_none() && recorded.has(&section.name) {
                let digest = section.digest(world, &self.core.objects, &mut scratch)?;
                compare(&section.name, digest);
            }
        }
        let (sketch, mut objects) = (self.mirror_replay(world)?, Vec::new());
        if let Some(ReplayMirror(mirror, _)) = self.history.mirror_of_replay.as_deref_mut() {
            mirror.each_digest(compare).map_err(Error::cannot_store)?;
            if let Some(sketch) = sketch.filter(|_| !sections.is_empty()) {
                objects = mirror.objects_that_differ(&sketch, &recorded.sketch);
            }
        }
        Ok(StepDifferences { sections, objects })
    }
}
