//! Taking a kernel out of its surroundings while it repeats an earlier run, and joining it to them again.

use std::mem;

use crate::api::observing::Observer;
use crate::base::error::Error;
use crate::base::fault::FaultPolicy;
use crate::base::ids::Worker;
use crate::base::settings::HistoryLimits;
use crate::kernel::Kernel;
use crate::services::content::handlers::OwnTables;
use crate::services::events::Recovered;
use crate::services::persist::history::cause;
use crate::services::threads::bridges::Bridges;
use crate::services::threads::notice::Roster;
use crate::services::threads::outbox::Outbound;
use crate::services::threads::tap::TapState;
use crate::services::threads::workers::Workers;
use crate::tick::context::Context;
use crate::tick::lanes::{Inlets, Lanes};
use crate::tick::objects::DirtyMask;

/// All by which a kernel reaches others. They have seen those steps already, and a halt would close them.
pub(super) struct Detached<W> {
    inlets: Inlets,
    workers: Workers,
    outbound: Outbound,
    tapping: TapState<W>,
    bridges: Bridges,
    observers: Vec<Observer<W>>,
    fault_policy: FaultPolicy,
    history_limits: HistoryLimits,
    set_up: OwnSetUp,
}

/// What a recorded state replaces, though it is this run's to decide.
pub(super) struct OwnSetUp {
    present: Vec<Worker>,
    tables: OwnTables,
}

impl<W: 'static> Detached<W> {
    pub(super) fn from(kernel: &mut Kernel<W>) -> Self {
        kernel.workers.wait_for_lockstep();
        let (_, no_inlets) = Lanes::new(1, 0, kernel.core.brand);
        let services = &mut kernel.core.services;
        Self {
            inlets: mem::replace(&mut kernel.inlets, no_inlets),
            workers: mem::take(&mut kernel.workers),
            outbound: mem::take(&mut services.outbound),
            tapping: mem::replace(&mut services.tapping, TapState::new()),
            bridges: mem::take(&mut services.bridges),
            observers: mem::take(&mut kernel.observers),
            fault_policy: kernel.rules.fault_policy,
            history_limits: kernel.history.limits,
            set_up: OwnSetUp {
                present: services.roster.present.clone(),
                tables: services.handlers.book.own_tables(),
            },
        }
    }

    pub(super) fn give_back(self, kernel: &mut Kernel<W>) -> OwnSetUp {
        kernel.inlets = self.inlets;
        kernel.workers = self.workers;
        kernel.observers = self.observers;
        kernel.rules.fault_policy = self.fault_policy;
        kernel.core.fault_policy = self.fault_policy;
        kernel.state().forget_history(cause::RECOVERED);
        kernel.history.limits = self.history_limits;
        let services = &mut kernel.core.services;
        services.outbound = self.outbound;
        services.tapping = self.tapping;
        services.bridges = self.bridges;
        self.set_up
    }
}

impl<W: 'static> Kernel<W> {
    /// Makes a state that a replay has left this run's own.
    pub(super) fn take_over(
        &mut self,
        world: &mut W,
        own: OwnSetUp,
        first_unused_client: u64,
    ) -> Result<(), Error> {
        let core = &mut *self.core;
        core.put_own_tables_back(own.tables)?;
        #[cfg(feature = "tables")]
        for (name, value) in (self.sources.adopted.config.iter()).flat_map(|it| &it.0.cvars) {
            core.change_cvar(name, value)?;
        }
        self.dispatcher.apply_edits(core);

        let own_roster = Roster {
            present: own.present,
            ..Roster::default()
        };
        let recorded = mem::replace(&mut core.services.roster, own_roster);
        let new_ids = self.workers.take_over(core, &recorded);
        core.ask_again(&new_ids);
        core.services.outbound.run.inherit_ids(first_unused_client);
        // The earlier run may have moved objects in steps that are lost.
        core.services.moving.begin_epoch();

        core.services.forget_shown_objects();
        for index in 0..core.objects.used_slots() {
            if let Some(object) = core.objects.owner_of(index) {
                core.objects.unwatched().mark(object, DirtyMask::ALL);
            }
        }
        core.attention = true;
        (self.dispatcher).deliver_if_heard(&mut Context::new(world, core), None, || Recovered);
        if let Some(fault) = &self.core.crash {
            return Err(Error::CannotLoad {
                cause: format!("the kernel has halted, since {fault}"),
            });
        }
        if self.workers.lack_a_lockstep_result(&self.core) {
            self.restart_lockstep(world);
        }
        Ok(())
    }
}
