//! Holding a replay to the recorded probes and hashes, though its kernel may be of a later build.

use std::collections::BTreeSet;

use super::coverage::{Coverage, Matched};
use crate::base::codec::Layout;
use crate::base::codec::bytes::{StateError, whole};
use crate::base::codec::evolution::Migrations;
use crate::base::error::Error;
use crate::kernel::Kernel;
use crate::services::persist::journal::format::{PROBED, Probes, SetUp};
use crate::services::persist::journal::{StepDifferences, StepHash};
use crate::services::persist::{Difference, Drift, Section, SetUpFilter, StateHash, Streams, name};
use crate::tick::timers::clocks::Clock;

pub(super) struct Checks {
    /// `None` for a journal that does not say, and whose hashes follow the order of each hash table.
    set_up: Option<SetUp>,
    drift: Drift,
    /// The places of the kernel's former lists that were recorded as lists.
    lists: BTreeSet<usize>,
    /// The sections whose hashes differed for a reason that is no divergence, such as a migration.
    pub(super) unchecked: BTreeSet<String>,
    /// The names of the sections in the journal's states.
    recorded_sections: BTreeSet<String>,
    pub(super) coverage: Coverage,
}

impl Checks {
    pub(super) fn new(set_up: Option<SetUp>) -> Self {
        Self {
            set_up,
            drift: Drift::default(),
            lists: BTreeSet::new(),
            unchecked: BTreeSet::new(),
            recorded_sections: BTreeSet::new(),
            coverage: Coverage::default(),
        }
    }

    pub(super) fn identity(&self) -> Option<u16> {
        self.set_up.as_ref().map(|set_up| set_up.identity)
    }

    /// Learns from recorded sections how the kernels differ. A clock that this one lacks is added, to run on.
    pub(super) fn compare_set_ups<W: 'static>(
        &mut self,
        kernel: &mut Kernel<W>,
        sections: &[Section],
    ) -> Result<(), StateError> {
        for section in sections {
            if !self.recorded_sections.contains(&section.name) {
                self.recorded_sections.insert(section.name.clone());
            }
            let bytes = &section.bytes.0;
            match &*section.name {
                name::RANDOM => {
                    let own = kernel.modules.streams().into_iter().map(|(name, _)| name);
                    self.drift.modules = Difference::between(whole::<Streams>(bytes)?.2, own);
                }
                name::CVARS => {
                    let own = kernel.cvars().map(|info| info.name().to_owned());
                    self.drift.cvars = Difference::between(whole(bytes)?, own);
                }
                name::CLOCKS => {
                    self.drift.clocks = Vec::from_iter(
                        whole::<Vec<Clock>>(bytes)?
                            .into_iter()
                            .map(|clock| clock.name),
                    );
                    for name in &self.drift.clocks {
                        if kernel.find_clock(name).is_none() {
                            kernel.add_clock(name)?;
                        }
                    }
                }
                _ => (self.lists).extend(
                    (kernel.schema.former_lists.iter()).position(|it| it.describes(section)),
                ),
            }
        }
        Ok(())
    }

    /// The names of the sections that the probes show to differ.
    pub(super) fn probe<W: 'static>(
        &self,
        kernel: &mut Kernel<W>,
        recorded: Probes,
    ) -> Vec<String> {
        let own = kernel.state().probes();
        if own == recorded {
            return Vec::new();
        }
        let as_recorded = kernel
            .state()
            .probes_through(SetUpFilter::AsRecorded(&self.drift));
        let differing = (0..PROBED.len())
            .filter(|&probe| ![own[probe], as_recorded[probe]].contains(&recorded[probe]));
        Vec::from_iter(differing.map(|probe| PROBED[probe].to_owned()))
    }

    /// What a step's hash shows to differ.
    pub(super) fn step_hash<W: 'static>(
        &mut self,
        kernel: &mut Kernel<W>,
        world: &W,
        recorded: StepHash,
    ) -> Result<StepDifferences, Error> {
        let as_recorded = SetUpFilter::AsRecorded(&self.drift);
        let mut found = kernel.state().compare_step(world, &recorded, as_recorded)?;
        let (schema, timers) = (&kernel.schema, &kernel.core.timers);
        let has_evolved = |layout: &Layout| !self.hashes_alike(layout, &schema.migrations);
        let own = |section: &str| schema.sections.iter().find(|own| own.name == section);
        let evolved = found.sections.extract_if(.., |section| match own(section) {
            Some(own) => own.field.layout().is_some_and(has_evolved),
            None => section == name::TIMERS && timers.layouts_in_use().any(has_evolved),
        });
        let excused = Vec::from_iter(evolved);
        for section in &excused {
            if own(section).is_some_and(|own| own.by_object.is_some()) {
                found.objects.clear();
            }
            // The other hashes still check a column that was a list.
            let mut lists = (self.lists.iter()).filter_map(|&list| schema.former_lists.get(list));
            if !lists.any(|list| list.name == *section) && !self.unchecked.contains(section) {
                self.unchecked.insert(section.clone());
            }
        }
        // A kernel that records has no mirror to compare.
        if found.sections.is_empty() && !kernel.is_recording() {
            self.coverage.step_hash = Some(Matched { recorded, excused });
        }
        Ok(found)
    }

    /// The names of the sections that the hash shows to differ.
    pub(super) fn hash<W: 'static>(
        &mut self,
        kernel: &mut Kernel<W>,
        world: &W,
        recorded: StateHash,
    ) -> Result<Vec<String>, Error> {
        let mut excused = Vec::new();
        let differences = self.differences(kernel, world, &recorded, &mut excused)?;
        self.coverage.hash = (differences.is_empty()).then_some(Matched { recorded, excused });
        Ok(differences)
    }

    fn differences<W: 'static>(
        &mut self,
        kernel: &mut Kernel<W>,
        world: &W,
        recorded: &StateHash,
        excused: &mut Vec<String>,
    ) -> Result<Vec<String>, Error> {
        let own = StateHash::of(&kernel.state().hashed_sections(world, SetUpFilter::All)?);
        let mut differences = own.differences(recorded);
        // Either build may have sections of its own, and a hash may leave the large parts to those of the steps.
        differences.retain(|section| match &**section {
            name::TIMERS | name::OBJECTS => recorded.has(section),
            _ => name::is_the_kernels(section) || recorded.has(section) && own.has(section),
        });
        if differences.is_empty() {
            return Ok(differences);
        }
        let sections = kernel
            .state()
            .hashed_sections(world, SetUpFilter::AsRecorded(&self.drift))?;
        let left = StateHash::of(&sections).differences(recorded);
        differences.retain(|section| left.contains(section));

        let migrations = &kernel.schema.migrations;
        for section in sections
            .iter()
            .filter(|section| left.contains(&section.name))
        {
            let has_evolved =
                (section.values.layouts()).any(|layout| !self.hashes_alike(layout, migrations));
            let is_unsorted = section.values.has_sorted && self.set_up.is_none();
            let (lists, slots) = (
                &kernel.schema.former_lists,
                kernel.core.objects.used_slots(),
            );
            let as_a_list = (self.lists.iter().filter(|_| !is_unsorted))
                .find_map(|&list| lists.get(list)?.check(section, recorded, slots));
            if let Some(agrees) = as_a_list {
                differences.retain(|name| !agrees || *name != section.name);
            } else if has_evolved || is_unsorted {
                excused.extend(differences.extract_if(.., |name| *name == section.name));
                self.unchecked.insert(section.name.clone());
            }
        }
        Ok(differences)
    }

    /// Whether the present state has passed all the checks that a later step could fail it by.
    pub(super) fn has_passed(&self) -> bool {
        let coverage = &self.coverage;
        coverage.is_thorough() && coverage.excused().all(|it| self.unchecked.contains(it))
    }

    /// The sections that both builds hash, and that no hash of the present state has compared. Of the kernel's small ones
    /// it gives only those that were excused. A name may come twice.
    pub(super) fn left_out<'a, W>(
        &'a self,
        kernel: &'a Kernel<W>,
    ) -> impl Iterator<Item = &'a str> {
        let is_partial = !self.coverage.has_a_whole_hash();
        let hashed = kernel.schema.sections.iter().filter(|own| own.is_hashed);
        (hashed.map(|own| own.name.as_str()))
            .chain([name::TIMERS, name::OBJECTS])
            .take_while(move |_| is_partial)
            .filter(|&name| self.recorded_sections.contains(name) && !self.coverage.has(name))
            .chain(self.coverage.excused())
    }

    /// Whether a section holds values that the recording's build stored as other bytes.
    pub(super) fn has_evolved<W>(&self, kernel: &Kernel<W>, section: &str) -> bool {
        let schema = &kernel.schema;
        let own = schema.sections.iter().find(|own| own.name == section);
        self.unchecked.contains(section)
            || (own.and_then(|own| own.field.layout()))
                .is_some_and(|layout| !self.hashes_alike(layout, &schema.migrations))
    }

    /// Whether the recording's build made the same bytes of such values. Where the journal does not tell, only a migration
    /// says otherwise, so that a doubt hides no divergence.
    fn hashes_alike(&self, layout: &Layout, migrations: &Migrations) -> bool {
        let listed = (self.set_up.iter().flat_map(|set_up| &set_up.shapes))
            .filter(|(name, _)| name == layout.name())
            .map(|(_, words)| migrations.keeps_bytes(words, layout))
            // A timer kind, an event and a handler may share a name.
            .max();
        (migrations.kept_bytes_in_replay(layout).or(listed))
            .unwrap_or_else(|| !migrations.has_one_for(layout))
    }
}
