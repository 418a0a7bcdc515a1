//! Reading sections into parts, without changing the state.

use super::parts::Loaded;
use super::sections::HostSection;
use super::{KernelState, Section, Snapshot, name};
use crate::base::codec::bytes::Cursor;
use crate::base::codec::bytes::StateError;
use crate::base::codec::purpose::Purpose;
use crate::base::watched::Watched;
use crate::event::stored::ReadingAids;
use crate::services::threads::workers::Workers;
use crate::tick::core::Core;
use crate::tick::dispatch::Dispatcher;
use serde::de::DeserializeOwned;
use std::collections::HashMap;

/// What a part reads from.
pub(super) struct SectionReader<'a, W> {
    pub(super) sections: Unread<'a>,
    /// What a snapshot holds beside its sections.
    pub(super) copies: &'a Snapshot,
    pub(super) purpose: Purpose,
    pub(super) aids: ReadingAids<'a>,
    pub(super) host_sections: &'a [HostSection<W>],
    pub(super) core: &'a mut Watched<Core<W>>,
    pub(super) dispatcher: &'a mut Dispatcher<W>,
    pub(super) workers: &'a Workers,
}

/// The sections that have yet to be read.
pub(super) struct Unread<'a> {
    sections: HashMap<&'a str, &'a Section>,
    /// They are all of the state, and no journal's patch.
    pub(super) is_whole: bool,
}

impl<'a> Unread<'a> {
    pub(super) fn take(&mut self, name: &str) -> Option<&'a Section> {
        self.sections.remove(name)
    }

    pub(super) fn read<T>(
        &mut self,
        name: &str,
        read: impl FnOnce(&mut Cursor<'_>) -> Result<T, StateError>,
    ) -> Result<Option<T>, StateError> {
        let Some(section) = self.take(name) else {
            return if self.is_whole {
                Err(StateError::from("it is missing").of("section", name))
            } else {
                Ok(None)
            };
        };
        let mut cursor = Cursor::new(&section.bytes.0);
        (StateError::catch(|| read(&mut cursor))
            .and_then(|value| cursor.finish().map(|()| Some(value))))
        .map_err(|error| error.of("section", name))
    }

    /// For a section that is left out when it would be empty.
    pub(super) fn optional<T>(
        &mut self,
        name: &str,
        read: impl FnOnce(&mut Cursor<'_>) -> Result<T, StateError>,
    ) -> Result<Option<T>, StateError> {
        if self.sections.contains_key(name) {
            self.read(name, read)
        } else {
            Ok(None)
        }
    }

    pub(super) fn plain<T: DeserializeOwned>(
        &mut self,
        name: &str,
    ) -> Result<Option<T>, StateError> {
        self.read(name, |cursor| cursor.take())
    }
}

impl<W: 'static> KernelState<'_, W> {
    pub(super) fn read_sections(
        &mut self,
        sections: &[Section],
        copies: &Snapshot,
        purpose: Purpose,
    ) -> Result<Loaded<W>, StateError> {
        let sections = HashMap::from_iter(sections.iter().map(|section| (&*section.name, section)));
        let is_whole = purpose != Purpose::Journal || sections.contains_key(name::OBJECTS);
        let mut reading = SectionReader {
            sections: Unread { sections, is_whole },
            copies,
            purpose,
            aids: ReadingAids {
                migrations: &self.schema.migrations,
                obsolete: &self.schema.obsolete,
                layouts: &mut self.schema.layouts,
                payload_copies: &[],
                event_copies: &copies.event_copies,
                is_from_a_file: purpose.is_for_a_file(),
            },
            host_sections: &self.schema.sections,
            core: self.core,
            dispatcher: self.dispatcher,
            workers: self.workers,
        };
        let loaded = Loaded::read(&mut reading)?;
        let is_unknown = |name: &&str| reading.host_sections.iter().all(|own| own.name != *name);
        let native =
            (copies.native_sections.iter().map(|section| &*section.name)).filter(is_unknown);
        let left = reading.sections.sections.into_keys().chain(native);
        match left
            .filter(|&name| !self.schema.obsolete.contains(name))
            .min()
        {
            Some(name) => {
                Err(StateError::from("this build has none of that name").of("section", name))
            }
            None => Ok(loaded),
        }
    }
}
