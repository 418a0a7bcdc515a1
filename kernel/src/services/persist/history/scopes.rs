//! The open scopes as a checkpoint holds them, and bringing them back.
//!
//! A scope that has ended comes back under its old id, so its handles and all that the logs say of it hold again.

use std::sync::Arc;

use super::cause;
use crate::base::codec::bytes::StateError;
use crate::base::codec::purpose::Purpose;
use crate::base::fault::Culprit;
use crate::base::ids::ScopeId;
use crate::services::persist::KernelState;
use crate::services::persist::restore::NOT_OPENED;
use crate::tick::context::Context;
use crate::tick::events::ScopeNeeded;
use crate::tick::scopes::Scopes;

pub(super) struct ScopeThen {
    id: ScopeId,
    path: Arc<str>,
    audience: &'static str,
    is_loading: bool,
    cleanups: usize,
}

/// The root, and then the others in the order of their opening.
#[derive(Default)]
pub(super) struct ScopesThen(Vec<ScopeThen>);

impl ScopesThen {
    pub(super) fn copy_from<W>(&mut self, scopes: &Scopes<W>) {
        let ids = [ScopeId::ROOT].into_iter().chain(scopes.open_in_order());
        self.0.clear();
        self.0.extend(ids.filter_map(|id| {
            scopes.get(id).map(|entry| ScopeThen {
                id,
                path: entry.path.clone(),
                audience: entry.audience.unwrap_or_default(),
                is_loading: entry.is_loading,
                cleanups: scopes.count_cleanups(id),
            })
        }));
    }

    pub(super) fn are_the_open_ones<W>(&self, scopes: &Scopes<W>) -> bool {
        let is_as_it_was = |then: &ScopeThen| {
            (scopes.get(then.id)).is_some_and(|now| now.is_loading == then.is_loading)
                && scopes.count_cleanups(then.id) == then.cleanups
        };
        let ids = self.0.iter().skip(1).map(|then| then.id);
        scopes.open_in_order().eq(ids) && self.0.iter().all(is_as_it_was)
    }
}

impl<W: 'static> KernelState<'_, W> {
    /// Ends the scopes that have been opened since, and opens those that have ended. Returns the latter.
    pub(super) fn bring_back_scopes(
        &mut self,
        world: &mut W,
        ScopesThen(then): &ScopesThen,
    ) -> Result<Vec<ScopeId>, StateError> {
        let is_ended = |then: &&ScopeThen| !self.core.scopes.is_open(then.id);
        let ended = Vec::from_iter(then.iter().filter(is_ended));
        let needs_the_host =
            |then: &&&ScopeThen| then.cleanups > 0 || self.dispatcher.has_lost(self.core, then.id);
        if !self.dispatcher.is_heard::<ScopeNeeded>()
            && let Some(scope) = ended.iter().find(needs_the_host)
        {
            return Err(StateError::from(NOT_OPENED).of("scope", &scope.path));
        }

        let wanted = Vec::from_iter(then.iter().map(|then| then.id));
        // These may have the paths and the slots that are needed.
        self.end_other_scopes(world, &wanted, |core, scope| core.timers.disown(scope));
        (self.core.scopes).reserve(ended.iter().map(|then| (then.path.clone(), then.id)));
        let opened = (ended.iter()).try_for_each(|scope| self.open_again(world, scope));
        self.core.scopes.reserve([].into_iter());
        (self.check_running(Purpose::Snapshot).and(opened))
            .inspect_err(|_| self.forget_history(cause::HALF_UNDONE))?;

        for then in then.iter().rev() {
            if Context::new(world, self.core).run_undone_cleanups(then.id, then.cleanups) {
                self.report_unrepeatable("clean-ups");
            }
        }
        self.end_other_scopes(world, &wanted, |core, scope| core.timers.disown(scope));
        (self.core.scopes).arrange(then.iter().skip(1).map(|then| (then.id, then.is_loading)));
        Ok(Vec::from_iter(ended.iter().map(|then| then.id)))
    }

    /// The host is asked first, since only it can do again what the scope's clean-ups have undone.
    fn open_again(&mut self, world: &mut W, then: &ScopeThen) -> Result<(), StateError> {
        self.ask_for_scope(world, &then.path, then.audience);
        if !self.core.scopes.is_open(then.id) {
            self.core.scopes.open_path(&then.path, then.audience);
            self.report_unrepeatable("scopes");
        }
        if self.core.scopes.find(&then.path, then.audience) != Some(then.id) {
            return Err(StateError::from(NOT_OPENED).of("scope", &then.path));
        }
        if self.core.scopes.count_cleanups(then.id) < then.cleanups {
            let message = "a rollback has opened it again with fewer clean-ups than it had: \
                a clean-up runs once, so have a listener of `scope.needed` add each again";
            let path = then.path.clone();
            self.core.report(Culprit::Scope { path }, message.into());
        }
        Ok(())
    }
}
