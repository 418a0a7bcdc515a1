//! The objects that are under way between kernels, as a part of the state.

use super::{Extent, InstallTarget, StatePart};
use crate::base::codec::bytes::StateError;
use crate::base::codec::purpose::Purpose;
use crate::services::persist::capture::Capture;
use crate::services::persist::moving::Ledger;
use crate::services::persist::reading::SectionReader;
use crate::services::persist::{KernelState, name};

pub(in crate::services::persist) struct MovesPart(Ledger);

impl<W: 'static> StatePart<W> for MovesPart {
    const EXTENT: Extent = Extent::All;

    fn write(
        state: &mut KernelState<'_, W>,
        _: &W,
        capture: &mut Capture<'_>,
    ) -> Result<(), StateError> {
        let moving = &state.core.services.moving;
        match (capture.purpose, moving.ledger.is_unused()) {
            // A replay needs the epoch from the start, to know its receipts.
            (Purpose::Journal, _) if moving.is_enabled() => {
                capture.sections.put(name::MOVES, &moving.ledger)
            }
            (_, true) => Ok(()),
            (Purpose::Hash, false) => capture.sections.put(name::MOVES, &moving.ledger.hashed()),
            (_, false) => capture.sections.put(name::MOVES, &moving.ledger),
        }
    }

    fn read(reading: &mut SectionReader<'_, W>) -> Result<Option<Self>, StateError> {
        let is_enabled = reading.core.services.moving.is_enabled();
        let stored = reading.sections.optional(name::MOVES, |cursor| {
            let ledger: Ledger = cursor.take()?;
            match is_enabled || ledger.under_way().len() == 0 {
                true => Ok(ledger),
                false => {
                    Err("objects are under way, and `enable_moves` has not been called".into())
                }
            }
        })?;
        Ok(match stored {
            Some(ledger) if reading.purpose == Purpose::Journal => Some(Self(ledger)),
            None if !reading.sections.is_whole => None,
            stored => Some(Self(stored.unwrap_or_default().in_a_new_epoch())),
        })
    }

    fn install(self, state: &mut KernelState<'_, W>, _: &mut InstallTarget<'_, W>) {
        state.core.services.moving.replace_ledger(self.0);
    }

    fn reset(state: &mut KernelState<'_, W>) {
        (state.core.services.moving).replace_ledger(Ledger::default().in_a_new_epoch());
    }
}
