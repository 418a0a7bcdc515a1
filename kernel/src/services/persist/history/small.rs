//! The parts of the state that a checkpoint copies.
//!
//! Those that seldom change are shared with the checkpoint before. The others are copied into the buffers of a
//! checkpoint that has gone.

use std::sync::Arc;

use super::in_flight::InFlight;
use crate::base::codec::bytes::StateError;
use crate::base::error::Error;
use crate::base::ids::ScopeId;
use crate::base::rng::Rng;
use crate::base::time::Tick;
use crate::base::undo::Checkpoints;
use crate::event::stored::ScopeRow;
use crate::services::content::cvars::CvarValue;
use crate::services::content::handlers::HandlersCopy;
use crate::services::content::registry::DataIndex;
use crate::services::persist::listener_order::ListenerOrder;
use crate::services::persist::sections::SectionCopy;
use crate::services::persist::{KernelState, SetUpFilter};
use crate::tick::scopes::Scopes;

/// The open scopes.
#[derive(Clone, Default)]
pub(super) struct ScopesThen {
    /// In the order of their opening, after the root.
    pub(super) ids: Vec<ScopeId>,
    /// As in a snapshot, without the root.
    pub(super) rows: Vec<ScopeRow>,
    /// How many clean-ups each of `ids` had.
    pub(super) cleanups: Vec<usize>,
}

impl ScopesThen {
    fn of<W>(scopes: &Scopes<W>) -> Self {
        let table = scopes.table();
        let mut ids = vec![ScopeId::ROOT; table.rows.len() + 1];
        (table.places.into_iter()).for_each(|(scope, place)| ids[place as usize] = scope);
        Self {
            cleanups: ids.iter().map(|&id| scopes.count_cleanups(id)).collect(),
            ids,
            rows: table.rows,
        }
    }

    pub(super) fn are_the_open_ones<W>(&self, scopes: &Scopes<W>) -> bool {
        let is_as_it_was = |(&id, (.., is_loading)): (&ScopeId, &(_, _, bool))| {
            scopes.is_open(id) && scopes.admits_timers(id).is_ok_and(|now| now == *is_loading)
        };
        scopes.by_path.len() == self.rows.len()
            && self.ids.iter().skip(1).zip(&self.rows).all(is_as_it_was)
            && (self.ids.iter().zip(&self.cleanups))
                .all(|(&id, &had)| scopes.count_cleanups(id) == had)
    }
}

#[derive(Default)]
pub(super) struct SmallParts {
    pub(super) serial: u64,
    /// Roughly what it takes.
    pub(super) bytes: usize,
    pub(super) tick: Tick,
    pub(super) has_begun: bool,
    pub(super) paused: bool,
    /// The kernel's, and then each module's.
    pub(super) streams: Vec<Rng>,
    pub(super) scopes: Option<Arc<ScopesThen>>,
    pub(super) listener_order: Option<Arc<ListenerOrder>>,
    pub(super) cvars: Option<Arc<[(String, CvarValue)]>>,
    pub(super) data: Option<Arc<DataIndex>>,
    #[cfg(feature = "tables")]
    pub(super) files: crate::services::content::tables::Adopted,
    pub(super) handlers: HandlersCopy,
    pub(super) in_flight: InFlight,
    /// In the order of the host's sections. Those that are kept by object stay empty.
    pub(super) sections: Vec<SectionCopy>,
}

impl<W: 'static> KernelState<'_, W> {
    pub(super) fn has_cvars(&self, values: &[(String, CvarValue)]) -> bool {
        let is_same = |(value, own): (&CvarValue, &CvarValue)| match (value, own) {
            // Zero has two signs.
            (CvarValue::Float(value), CvarValue::Float(own)) => value.to_bits() == own.to_bits(),
            _ => value == own,
        };
        let own = || self.core.services.cvars.iter().map(|info| info.value());
        own().count() == values.len()
            && values
                .iter()
                .map(|(_, value)| value)
                .zip(own())
                .all(is_same)
    }

    /// Adds a checkpoint, unless it fails, and returns its serial.
    pub(super) fn copy_small_parts(
        &mut self,
        world: &W,
        checkpoints: &mut Checkpoints<SmallParts>,
    ) -> Result<u64, Error> {
        let newest = checkpoints.iter().next_back();
        let scopes = (newest.and_then(|then| then.scopes.clone()))
            .filter(|then| then.are_the_open_ones(&self.core.scopes));
        let cvars =
            (newest.and_then(|then| then.cvars.clone())).filter(|values| self.has_cvars(values));
        let listener_order = self.dispatcher.listener_order(self.core.unwatched());
        let (then, core) = (checkpoints.add(), &**self.core);
        then.serial = self.history.next_serial;
        then.tick = core.tick;
        then.has_begun = core.has_begun;
        then.paused = core.paused;
        then.streams.clear();
        (then.streams).extend([&core.rng].into_iter().chain(self.modules.rngs()).cloned());
        then.scopes = scopes.or_else(|| Some(ScopesThen::of(&core.scopes).into()));
        then.listener_order = Some(listener_order);
        then.cvars =
            cvars.or_else(|| Some(SetUpFilter::All.cvars(core.services.cvars.iter()).into()));
        crate::base::undo::drop_copy(then.data.replace(core.services.data.current()));
        #[cfg(feature = "tables")]
        then.files.clone_from(self.files);
        if let Err(error) = self.copy_the_hosts_parts(world, then) {
            checkpoints.back_to(1);
            return Err(error);
        }
        self.history.next_serial += 1;
        Ok(self.history.next_serial - 1)
    }

    /// Those that may refuse, since they hold the host's values.
    fn copy_the_hosts_parts(&mut self, world: &W, then: &mut SmallParts) -> Result<(), Error> {
        (self.core.services.handlers.copy_to(&mut then.handlers))
            .and_then(|()| self.copy_in_flight(&mut then.in_flight))
            .map_err(Error::cannot_store)?;
        then.bytes = size_of::<SmallParts>() + then.handlers.bytes() + then.in_flight.bytes();
        (then.sections).resize_with(self.schema.sections.len(), SectionCopy::default);
        for (section, copy) in self.schema.sections.iter().zip(&mut then.sections) {
            if section.by_object.is_none() {
                then.bytes +=
                    StateError::catch(|| section.field.copy(world, &self.core.objects, copy))
                        .map_err(|error| Error::cannot_store(error.of("section", &section.name)))?;
            }
        }
        Ok(())
    }
}
