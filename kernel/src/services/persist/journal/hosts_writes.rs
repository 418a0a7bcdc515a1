//! What the host writes to its world between two steps with no word to the journal: recording it, and repeating it.

use super::format::JournalEntry;
use super::tasks::MirrorTask;
use crate::base::codec::bytes::StateError;
use crate::base::fault::Culprit;
use crate::event::stored::ReadingAids;
use crate::services::persist::draft::Draft;
use crate::services::persist::mirror::{Occasion, ValuesPatch};
use crate::services::persist::sections::HostSection;
use crate::services::persist::{KernelState, Section};

/// `None` if it is obsolete.
fn own_section<'a, W>(
    sections: &'a [HostSection<W>],
    stored: &Section,
    aids: &ReadingAids<'_>,
) -> Result<Option<&'a HostSection<W>>, StateError> {
    match sections.iter().find(|own| own.name == stored.name) {
        None if !aids.obsolete.contains(&stored.name) => {
            Err("this build has none of that name".into())
        }
        own => Ok(own),
    }
}

impl<W: 'static> KernelState<'_, W> {
    /// Those of the sections that are kept by object.
    pub(super) fn record_values(&mut self, world: &W) {
        self.update_mirror(world, Occasion::BetweenSteps);
        self.add_task(MirrorTask::RecordValues);
    }

    /// Those to the plain sections that are watched.
    pub(super) fn record_writes(&mut self, world: &W) {
        let written = self.or_stop(|state| {
            let (core, mut written) = (state.core.unwatched(), Vec::new());
            if let Some(tape) = &mut core.services.tape {
                let sections = &state.schema.sections;
                (tape.plain).look(sections, world, &core.objects, |it| written.push(it))?;
            }
            (written.iter())
                .map(|section| section.for_a_journal(world, &core.objects))
                .collect::<Result<Vec<_>, _>>()
        });
        if let Some(sections) = written.filter(|sections| !sections.is_empty()) {
            let draft = Draft::of(sections);
            self.add_task(MirrorTask::RecordSections(
                draft,
                JournalEntry::Writes,
                None,
            ));
        }
    }

    /// For a recovery that has repeated steps, and records again. `unchecked` are the hashed sections that it could not check.
    pub(crate) fn warn_of_unseen_writes(&mut self, unchecked: &[String]) {
        let Some(tape) = &self.core.services.tape else {
            return;
        };
        let sections = self.schema.sections.iter().enumerate();
        let unseen = sections.filter(|&(place, section)| {
            section.by_object.is_none()
                && match section.is_hashed {
                    true => unchecked.contains(&section.name),
                    false => !tape.plain.is_watched(place),
                }
        });
        let names = Vec::from_iter(unseen.map(|(_, section)| &section.name));
        if !names.is_empty() {
            let message = format!(
                "the sections {names:?} could not be checked, so what the host wrote to them between two steps may be lost \
                 unless it called `note_world_changed`: make them `Tracked`, or promise that call with `JournalSeries::writes_are_noted`"
            );
            self.core
                .unwatched()
                .warnings
                .add(Culprit::Journal, message);
        }
    }

    pub(crate) fn put_write_back(
        &mut self,
        world: &mut W,
        stored: &Section,
    ) -> Result<(), StateError> {
        let (sections, aids) = self.schema.sections_and_aids();
        let Some(own) = own_section(sections, stored, &aids)? else {
            return Ok(());
        };
        StateError::catch(|| {
            own.read(stored, &aids)?(world, &self.core.objects);
            Ok(())
        })
    }

    pub(crate) fn put_values_back(
        &mut self,
        world: &mut W,
        patch: &ValuesPatch,
    ) -> Result<(), StateError> {
        let (stored, (sections, aids)) = (&patch.values, self.schema.sections_and_aids());
        let Some(own) = own_section(sections, stored, &aids)? else {
            return Ok(());
        };
        let (place, layout) = (own.by_object.zip(own.field.layout()))
            .ok_or("this build does not keep it by object")?;
        let upgrade = aids.plan(&stored.name, &stored.shape, layout)?;
        let core = self.core.unwatched();
        let objects = core.objects.unwatched();
        if !(patch.given.iter()).all(|&object| objects.is_alive(object))
            || (patch.taken.iter()).any(|object| object.index() >= objects.used_slots())
        {
            return Err("a value is of no object".into());
        }
        StateError::catch(|| {
            let values = upgrade.apply(&stored.bytes.0)?;
            (core.services.object_sections).put_values(place, world, objects, patch, &values)
        })
    }
}
