//! The host's sections, as a part of the state.

use super::{Extent, InstallTarget, StatePart};
use crate::base::codec::Values;
use crate::base::codec::bytes::StateError;
use crate::base::codec::purpose::Purpose;
use crate::base::fault::Culprit;
use crate::base::fault::contain;
use crate::services::persist::KernelState;
use crate::services::persist::capture::Capture;
use crate::services::persist::draft::EncodeLater;
use crate::services::persist::native::NativeSection;
use crate::services::persist::reading::SectionReader;
use crate::services::persist::sections::HostSection;
use crate::services::persist::sections::Install;

/// By the names of the sections.
pub(in crate::services::persist) struct WorldPart<W>(Vec<(String, Install<W>)>);

/// Leaves a section of a draft for later, if that saves the tick time. Returns whether it has.
fn leave_for_later<W>(
    section: &HostSection<W>,
    world: &W,
    capture: &mut Capture<'_>,
) -> Result<bool, StateError> {
    let later: Option<(EncodeLater, _)> = match section.by_object {
        Some(place) => Some((
            Box::new(move |mirror, values, bytes| mirror.encode_column(place, values, bytes)),
            0,
        )),
        // A hash of the plain sections is needed at once.
        None if capture.purpose == Purpose::Hash => None,
        None => section.field.copy_for_later(world),
    };
    let Some((encode, copied_bytes)) = later else {
        return Ok(false);
    };
    capture.sections.draft.copied_bytes += copied_bytes;
    let name = section.name.clone();
    let encode: EncodeLater = Box::new(move |mirror, values, bytes| {
        StateError::catch(|| encode(mirror, values, bytes))
            .map_err(|error| error.of("section", &name))
    });
    (capture.sections).add_later(&section.name, section.words(), encode)?;
    Ok(true)
}

impl<W: 'static> StatePart<W> for WorldPart<W> {
    const EXTENT: Extent = Extent::All;

    fn write(
        state: &mut KernelState<'_, W>,
        world: &W,
        capture: &mut Capture<'_>,
    ) -> Result<(), StateError> {
        let purpose = capture.purpose;
        let is_wanted = |section: &&HostSection<W>| section.is_hashed || purpose != Purpose::Hash;
        for section in state.schema.sections.iter().filter(is_wanted) {
            if let Some(is_wanted) = capture.drafting
                && (section.by_object.is_none() && !is_wanted(&section.name)
                    || StateError::catch(|| leave_for_later(section, world, capture))
                        .map_err(|error| error.of("section", &section.name))?)
            {
                continue;
            }
            let native = (capture.purpose == Purpose::Snapshot).then(|| {
                StateError::catch(|| Ok(section.field.native_copy(world, &state.core.objects)))
            });
            if let Some(value) = native
                .transpose()
                .map_err(|error| error.of("section", &section.name))?
                .flatten()
            {
                let (name, shape) = (section.name.clone(), section.words().into());
                capture
                    .snapshot
                    .native_sections
                    .push(NativeSection { name, shape, value });
                continue;
            }
            let mut write = |values: &mut Values, bytes: &mut Vec<u8>| {
                section
                    .field
                    .encode(world, &state.core.objects, values, bytes)
            };
            (capture
                .sections
                .add_shaped(&section.name, section.words(), &mut write))
            .map_err(|error| error.of("section", &section.name))?;
        }
        Ok(())
    }

    fn read(reading: &mut SectionReader<'_, W>) -> Result<Option<Self>, StateError> {
        if !reading.sections.is_whole {
            return Ok(None);
        }
        let mut installs = Vec::new();
        for own in reading.host_sections {
            let install = StateError::catch(|| {
                let native =
                    (reading.copies.native_sections.iter()).find(|native| native.name == own.name);
                if let Some(install) =
                    native.and_then(|native| own.field.read_native(&*native.value))
                {
                    return Ok(install);
                }
                let converted = native.map(NativeSection::stored).transpose()?;
                match converted.as_ref().or(reading.sections.take(&own.name)) {
                    Some(stored) => own.read(stored, &reading.aids),
                    None => own.field.decode(None),
                }
            });
            let install = install.map_err(|error| error.of("section", &own.name))?;
            installs.push((own.name.clone(), install));
        }
        Ok(Some(Self(installs)))
    }

    fn install(self, state: &mut KernelState<'_, W>, target: &mut InstallTarget<'_, W>) {
        for (name, install) in self.0 {
            // It drops the old value, by the host's code.
            if let Err(message) = contain(|| install(target.world, &state.core.objects)) {
                state
                    .core
                    .fault(Culprit::Section { name: name.into() }, message);
            }
        }
    }

    fn take_mark(state: &mut KernelState<'_, W>) -> Option<Extent> {
        state.schema.sections.take_mark().then_some(Extent::All)
    }
}
