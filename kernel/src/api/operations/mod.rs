//! What the host can do both between steps and from a callback, written once for [`Kernel`],
//! [`InScope`], [`Context`] and [`Controls`].
//!
//! They are inherent methods of each, because `cx.mark_dirty(cx.world.player, ..)` would not borrow
//! through `Deref`, and a trait would have to be imported.

mod calling_back;
mod clocks;
mod console;
mod engine;
mod handling;
mod listening;
mod messaging;
mod objects;
mod scoped;
mod timing;

use std::time::Duration;

use super::in_scope::InScope;
use crate::base::error::{Error, Refusal};
use crate::base::ids::{ListenerId, RequestId, ScopeId, Subscription, TagId, Worker, WorkerId};
use crate::base::object_id::ObjectId;
use crate::base::problem::Problem;
use crate::base::rng::Rng;
use crate::base::time::{Delay, Tick, Time};
use crate::event::audience::{Audience, Engine, Hears};
use crate::event::catalogue::{AnyEvent, Catalogue, Member, Wire};
use crate::event::envelope::{Origin, Receiver, Sent, Side};
use crate::event::raw::RawEventType;
use crate::event::refused::Refused;
use crate::event::request::Request;
use crate::event::{Batched, Event};
use crate::kernel::Kernel;
use crate::services::content::cvars::{Cvar, CvarConfig, CvarInfo, CvarType};
use crate::services::content::events::LinePrinted;
use crate::services::content::handlers::{HandlerSettings, Handlers, LayerName};
use crate::services::content::registry::{Data, Registry};
use crate::services::content::tables::{Row, Table};
use crate::tick::calls::HostCall;
use crate::tick::context::Context;
use crate::tick::controls::Controls;
use crate::tick::core::Core;
use crate::tick::dispatch::{Priority, Topics};
use crate::tick::events::{Paused, Resumed};
use crate::tick::objects::DirtyMask;
use crate::tick::scopes::{Scope, ScopeConfig};
use crate::tick::timers::clocks::{ClockId, Speed};
use crate::tick::timers::{EndReason, PendingTimer, Repeat, TimeAway, TimerId, TimerKind};

/// What the operations need of the type that has them.
trait Operator<W> {
    fn core(&self) -> &Core<W>;

    /// Between steps, this has a journal record the small sections anew.
    fn core_mut(&mut self) -> &mut Core<W>;

    /// For what does not change those, such as marking.
    #[inline(always)]
    fn core_unwatched(&mut self) -> &mut Core<W> {
        self.core_mut()
    }

    /// The scope that it acts for.
    fn here(&self) -> ScopeId;

    /// The kernel, unless it is busy calling back, in which case it catches up by itself.
    fn idle_kernel(&mut self) -> Option<&mut Kernel<W>>;
}

impl<W> Operator<W> for Kernel<W> {
    #[inline(always)]
    fn core(&self) -> &Core<W> {
        &self.core
    }

    #[inline(always)]
    fn core_mut(&mut self) -> &mut Core<W> {
        &mut self.core
    }

    #[inline(always)]
    fn core_unwatched(&mut self) -> &mut Core<W> {
        self.core.unwatched()
    }

    #[inline(always)]
    fn here(&self) -> ScopeId {
        ScopeId::ROOT
    }

    fn idle_kernel(&mut self) -> Option<&mut Kernel<W>> {
        Some(self)
    }
}

impl<W, A> Operator<W> for InScope<'_, W, A> {
    #[inline(always)]
    fn core(&self) -> &Core<W> {
        &self.kernel.core
    }

    #[inline(always)]
    fn core_mut(&mut self) -> &mut Core<W> {
        &mut self.kernel.core
    }

    #[inline(always)]
    fn core_unwatched(&mut self) -> &mut Core<W> {
        self.kernel.core.unwatched()
    }

    #[inline(always)]
    fn here(&self) -> ScopeId {
        self.scope.id()
    }

    fn idle_kernel(&mut self) -> Option<&mut Kernel<W>> {
        Some(self.kernel)
    }
}

macro_rules! shared {
    ($audience:ty) => {
        listening::listening!($audience);
        messaging::messaging!();
        timing::timing!();
        clocks::clocks!();
        objects::objects!();
        console::console!();
        handling::handling!();
    };
}

/// These take no lock and never wait, unless they say so.
impl<W: 'static> Kernel<W> {
    shared!(Engine);
    objects::destroying_with_world!();
    engine::engine!();
    handling::editing_content!();
}

macro_rules! for_callbacks {
    ($($operator:ident),*) => {$(
        impl<W, A> Operator<W> for $operator<'_, W, A> {
            #[inline(always)]
            fn core(&self) -> &Core<W> {
                self.core
            }

            #[inline(always)]
            fn core_mut(&mut self) -> &mut Core<W> {
                self.core
            }

            #[inline(always)]
            fn here(&self) -> ScopeId {
                self.scope
            }

            #[inline(always)]
            fn idle_kernel(&mut self) -> Option<&mut Kernel<W>> {
                None
            }
        }

        /// These take no lock and never wait.
        impl<W: 'static, A> $operator<'_, W, A> {
            calling_back::calling_back!();
        }

        /// These take no lock and never wait.
        impl<W: 'static, A: 'static> $operator<'_, W, A> {
            shared!(A);
        }

        /// For the engine alone.
        impl<W: 'static> $operator<'_, W> {
            engine::engine!();
            handling::editing_content!();
        }

        /// For a scope alone.
        impl<W: 'static, A: Audience> $operator<'_, W, A> {
            scoped::scoped!();
        }
    )*};
}

for_callbacks!(Context, Controls);

impl<W: 'static, A: 'static> Context<'_, W, A> {
    /// Ends an object and forgets its unreported marks. Returns false if it was gone already.
    ///
    /// Replication reads the object's last state within this call, so clear its record afterwards.
    #[inline]
    pub fn destroy_object(&mut self, object: ObjectId) -> bool {
        self.core.destroy_object(self.world, object)
    }
}

impl<W: 'static, A: 'static> Controls<'_, W, A> {
    objects::destroying_with_world!();
}

/// These take no lock and never wait, unless they say so.
impl<W: 'static, A: Audience> InScope<'_, W, A> {
    /// Queues an event for the scope's own listeners, in the next step.
    ///
    /// # Errors
    /// Hands the event back at the queue's limit.
    pub fn publish<E: Event>(&mut self, event: E) -> Result<(), Refused<E>> {
        self.kernel
            .core
            .unwatched()
            .publish_in(self.scope.id(), event)
    }

    shared!(A);
    objects::destroying_with_world!();
    scoped::scoped!();
}
