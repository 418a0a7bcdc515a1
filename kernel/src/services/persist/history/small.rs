//! The parts of the state that a checkpoint copies.
//!
//! Those that seldom change are shared with the checkpoint before. The others are copied into the buffers of a
//! checkpoint that has gone.

use std::sync::Arc;

use super::in_flight::InFlight;
use super::scopes::ScopesThen;
use crate::base::codec::bytes::StateError;
use crate::base::error::Error;
use crate::base::rng::Rng;
use crate::base::time::Tick;
use crate::base::undo::Checkpoints;
use crate::services::content::cvars::CvarsCopy;
use crate::services::content::handlers::HandlersCopy;
use crate::services::content::registry::DataIndex;
use crate::services::persist::KernelState;
use crate::services::persist::sections::SectionCopy;

/// Copies that checkpoints share. One that none of them holds any more is written over.
#[derive(Default)]
pub(super) struct SharedCopies<T>(Vec<Arc<T>>);

impl<T: Default> SharedCopies<T> {
    fn make(&mut self, fill: impl FnOnce(&mut T)) -> Arc<T> {
        let unused = self.0.iter().position(|copy| Arc::strong_count(copy) == 1);
        let mut copy = unused.map_or_else(Arc::default, |place| self.0.swap_remove(place));
        fill(Arc::get_mut(&mut copy).expect("nobody else holds it"));
        self.0.push(copy.clone());
        copy
    }
}

#[derive(Default)]
pub(super) struct SmallParts {
    pub(super) serial: u64,
    /// Roughly what it takes.
    pub(super) bytes: usize,
    /// The sum of that for all before it, also those that have gone.
    pub(super) earlier_bytes: u64,
    pub(super) tick: Tick,
    pub(super) has_begun: bool,
    pub(super) paused: bool,
    /// The kernel's, and then each module's.
    pub(super) streams: Vec<Rng>,
    pub(super) scopes: Option<Arc<ScopesThen>>,
    /// How often the listeners had changed.
    pub(super) listener_changes: u64,
    pub(super) cvars: Option<Arc<CvarsCopy>>,
    pub(super) data: Option<Arc<DataIndex>>,
    #[cfg(feature = "tables")]
    pub(super) files: crate::services::content::tables::Adopted,
    pub(super) handlers: HandlersCopy,
    pub(super) in_flight: InFlight,
    /// In the order of the host's sections. Those that are kept by object stay empty.
    pub(super) sections: Vec<SectionCopy>,
}

impl<W: 'static> KernelState<'_, W> {
    /// Adds a checkpoint, unless it fails, and returns its serial.
    pub(super) fn copy_small_parts(
        &mut self,
        world: &W,
        checkpoints: &mut Checkpoints<SmallParts>,
    ) -> Result<u64, Error> {
        let newest = checkpoints.iter().next_back();
        let scopes = (newest.and_then(|then| then.scopes.clone()))
            .filter(|then| then.are_the_open_ones(&self.core.scopes));
        let cvars = (newest.and_then(|then| then.cvars.clone()))
            .filter(|values| self.core.services.cvars.has_values(values));
        let earlier_bytes = newest.map_or(0, |then| then.earlier_bytes + then.bytes as u64);
        let (then, core) = (checkpoints.add(), &**self.core);
        then.earlier_bytes = earlier_bytes;
        then.serial = self.history.next_serial;
        then.tick = core.tick;
        then.has_begun = core.has_begun;
        then.paused = core.paused;
        then.streams.clear();
        (then.streams).extend([&core.rng].into_iter().chain(self.modules.rngs()).cloned());
        let (of_scopes, of_cvars) = &mut self.history.shared;
        then.scopes = scopes.or_else(|| Some(of_scopes.make(|it| it.copy_from(&core.scopes))));
        then.cvars = cvars.or_else(|| Some(of_cvars.make(|it| core.services.cvars.copy_to(it))));
        then.listener_changes = core.subscriptions.changes;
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
