//! All of a kernel that its state is made from, or put back into.

use crate::base::error::Error;
use crate::base::settings::Rules;
use crate::base::watched::Watched;
#[cfg(feature = "tables")]
use crate::services::content::tables::Adopted;
use crate::services::persist::history::History;
use crate::services::persist::journal::WriterThread;
use crate::services::persist::{Savers, StateSchema};
use crate::services::threads::workers::Workers;
use crate::tick::core::Core;
use crate::tick::dispatch::Dispatcher;
use crate::tick::lanes::{Inlets, Lanes};
use crate::tick::modules::Modules;
use std::any::type_name;

/// Borrowed from the kernel's fields of the same names.
pub(crate) struct KernelState<'a, W> {
    pub(crate) core: &'a mut Watched<Core<W>>,
    pub(crate) dispatcher: &'a mut Dispatcher<W>,
    pub(crate) modules: &'a mut Watched<Modules<W>>,
    pub(crate) workers: &'a mut Workers,
    pub(crate) inlets: &'a mut Inlets,
    pub(crate) lanes: &'a Lanes,
    pub(crate) rules: &'a Rules,
    pub(crate) schema: &'a mut StateSchema<W>,
    pub(crate) history: &'a mut History,
    pub(crate) savers: &'a mut Savers,
    pub(crate) writer: &'a mut WriterThread,
    /// What has been adopted from files.
    #[cfg(feature = "tables")]
    pub(crate) files: &'a mut Adopted,
}

impl<W: 'static> KernelState<'_, W> {
    pub(crate) fn close_if_halted(&mut self) {
        if self.core.halted {
            self.inlets.close();
            self.workers.retire_all();
        }
    }

    pub(crate) fn check_sections(&self) -> Result<(), Error> {
        if self.schema.sections.is_empty() && size_of::<W>() > 0 && !self.schema.leaves_world_out {
            return Err(Error::Undeclared {
                what: format!(
                    "which parts of the world, a `{}`, are state",
                    type_name::<W>()
                ),
                remedy: "call `add_sections` or `add_section`, or else `leave_world_out`",
            });
        }
        Ok(())
    }
}
