//! The data registry, the handlers and the console variables, as parts of the state.

use super::{Extent, InstallTarget, StatePart};
use crate::base::codec::bytes::StateError;
use crate::base::codec::purpose::Purpose;
use crate::base::fault::Culprit;
use crate::services::content::cvars::CvarsCopy;
use crate::services::content::handlers::LoadedInstances;
use crate::services::content::handlers::LoadedTables;
use crate::services::content::registry::DataIndex;
use crate::services::persist::capture::Capture;
use crate::services::persist::reading::SectionReader;
use crate::services::persist::{KernelState, name};
use std::sync::Arc;

/// A snapshot shares the registry's values, a journal writes them, and a save leaves them to the host.
pub(in crate::services::persist) struct DataPart(Arc<DataIndex>);

impl<W: 'static> StatePart<W> for DataPart {
    const EXTENT: Extent = Extent::Content;

    fn write(
        state: &mut KernelState<'_, W>,
        _: &W,
        capture: &mut Capture<'_>,
    ) -> Result<(), StateError> {
        let data = &state.core.services.data;
        match capture.purpose {
            Purpose::Snapshot => capture.snapshot.data = Some(data.current()),
            Purpose::Journal if capture.drafting.is_some() => {
                if let Some(data) = data.frozen() {
                    let encode =
                        move |_: &_, values: &mut _, bytes: &mut _| data.write(values, bytes);
                    (capture.sections).add_later(name::DATA, "", Box::new(encode))?;
                }
            }
            Purpose::Journal => capture
                .sections
                .add(name::DATA, &mut |values, bytes| data.write(values, bytes))?,
            Purpose::Save | Purpose::Hash => {}
        }
        Ok(())
    }

    fn read(reading: &mut SectionReader<'_, W>) -> Result<Option<Self>, StateError> {
        let data = &reading.core.services.data;
        let stored =
            (reading.sections).optional(name::DATA, |cursor| data.read(cursor, &reading.aids))?;
        Ok(stored.or(reading.copies.data.clone()).map(Self))
    }

    fn install(self, state: &mut KernelState<'_, W>, _: &mut InstallTarget<'_, W>) {
        let old = state.core.services.data.install(self.0);
        let name = || name::DATA.into();
        state
            .core
            .discard(|| Culprit::Section { name: name() }, old);
    }

    fn take_mark(state: &mut KernelState<'_, W>) -> Option<Extent> {
        (state.core.unwatched().services.data.take_mark()).then_some(Extent::Content)
    }
}

pub(in crate::services::persist) struct HandlersPart {
    tables: Option<LoadedTables>,
    instances: LoadedInstances,
}

impl<W: 'static> StatePart<W> for HandlersPart {
    const EXTENT: Extent = Extent::Content;

    fn write(
        state: &mut KernelState<'_, W>,
        _: &W,
        capture: &mut Capture<'_>,
    ) -> Result<(), StateError> {
        let (handlers, purpose) = (&state.core.services.handlers, capture.purpose);
        capture.sections.add(name::HANDLERS, &mut |values, bytes| {
            handlers.write_instances(purpose, values, bytes)
        })?;
        if matches!(purpose, Purpose::Snapshot | Purpose::Journal) && handlers.book.is_in_use() {
            capture.sections.add(name::TABLES, &mut |_, bytes| {
                handlers.book.write_tables(purpose, bytes)
            })?;
        }
        Ok(())
    }

    fn read(reading: &mut SectionReader<'_, W>) -> Result<Option<Self>, StateError> {
        let (core, sections) = (&mut *reading.core, &mut reading.sections);
        let tables = sections.optional(name::TABLES, |cursor| core.read_tables(cursor))?;
        let instances = sections.optional(name::HANDLERS, |cursor| {
            core.read_instances(cursor, &reading.aids)
        })?;
        // The first use of handlers adds their listeners.
        reading.dispatcher.apply_edits(core);
        let is_stored = sections.is_whole || tables.is_some() || instances.is_some();
        Ok(is_stored.then(|| Self {
            tables,
            instances: instances.unwrap_or_default(),
        }))
    }

    fn install(self, state: &mut KernelState<'_, W>, _: &mut InstallTarget<'_, W>) {
        state.core.install_handlers(self.tables, self.instances);
    }

    fn reset(state: &mut KernelState<'_, W>) {
        state.core.forget_instances();
    }

    fn take_mark(state: &mut KernelState<'_, W>) -> Option<Extent> {
        (state.core.unwatched().services.handlers.take_mark()).then_some(Extent::Content)
    }
}

pub(in crate::services::persist) struct CvarsPart {
    values: CvarsCopy,
    /// The names of the stored ones that this build lacks or refuses.
    pub(in crate::services::persist) lost: Vec<String>,
}

impl<W: 'static> StatePart<W> for CvarsPart {
    const EXTENT: Extent = Extent::Cvars;

    fn write(
        state: &mut KernelState<'_, W>,
        _: &W,
        capture: &mut Capture<'_>,
    ) -> Result<(), StateError> {
        let values = capture.lens.cvars(state.core.services.cvars.iter());
        capture.sections.put(name::CVARS, &values)
    }

    fn read(reading: &mut SectionReader<'_, W>) -> Result<Option<Self>, StateError> {
        let cvars = &reading.core.services.cvars;
        let stored = reading
            .sections
            .read(name::CVARS, |cursor| cvars.read(cursor))?;
        Ok(stored.map(|(values, lost)| Self { values, lost }))
    }

    fn install(self, state: &mut KernelState<'_, W>, _: &mut InstallTarget<'_, W>) {
        state.core.services.cvars.install(&self.values);
    }

    fn take_mark(state: &mut KernelState<'_, W>) -> Option<Extent> {
        (state.core.unwatched().services.cvars.take_mark()).then_some(Extent::Cvars)
    }
}
