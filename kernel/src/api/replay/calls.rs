//! Repeating the host's calls between two steps.

use crate::base::codec::bytes::StateError;
use crate::base::ids::ScopeId;
use crate::kernel::Kernel;
use crate::tick::calls::HostCall;
use crate::tick::events::ScopeNeeded;
use crate::tick::hooks::Hooks;

impl HostCall {
    /// The sections that follow put right whatever else it touches.
    pub(super) fn repeat<W: 'static>(
        self,
        kernel: &mut Kernel<W>,
        world: &mut W,
    ) -> Result<(), StateError> {
        let core = &mut *kernel.core;
        let scope_at = |path: &str| -> Result<ScopeId, StateError> {
            Ok(core
                .scopes
                .by_path(path)
                .ok_or("a call's scope is not open")?)
        };
        match self {
            Self::CreateObject => _ = core.objects.create()?,
            Self::DestroyObject(object) => {
                core.before_destroying_object(world, object);
                core.objects.destroy(object);
            }
            Self::Schedule(timer) => core.schedule_again(timer, &kernel.schema.aids())?,
            Self::Cancel(timer) => _ = core.cancel_now(timer),
            Self::Reschedule(timer, delay_nanos) => {
                _ = core
                    .timers
                    .reschedule(timer, crate::base::time::ExpiryPlan::after(delay_nanos))
            }
            Self::SetClock(clock) => core.timers.set_clock(&clock)?,
            Self::BeginScope(path) => _ = core.begin_scope(scope_at(&path)?),
            Self::Park(path, name) => _ = core.park_timers(scope_at(&path)?, &name)?,
            Self::Unpark(path, name, away) => {
                _ = core.restore_timers(scope_at(&path)?, &name, away)?
            }
            Self::ForgetParked(name) => _ = core.timers.take_lot(&name)?,
            Self::EndScope(path) => {
                // Only a host that answers `scope.needed` can open it again.
                if let Ok(scope) = scope_at(&path)
                    && kernel.dispatcher.is_heard::<ScopeNeeded>()
                {
                    kernel.end_scope(world, scope);
                }
            }
        }
        Ok(())
    }
}
