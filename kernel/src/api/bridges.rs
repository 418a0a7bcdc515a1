//! Opening, attaching and closing bridges.

use std::sync::Arc;

use crate::base::error::Error;
use crate::base::ids::{BridgeId, RequestId, Subscription};
use crate::erased::hold;
use crate::event::catalogue::Declaration;
use crate::event::envelope::{Envelope, Origin, Role};
use crate::event::request::{Answer, Request};
use crate::kernel::Kernel;
use crate::services::threads::bridges::BridgeEnd;
use crate::services::threads::bridges::identity::Identities;
use crate::services::threads::bridges::table::{BridgeOutlet, Carries, Unanswered};
use crate::tick::context::Context;
use crate::tick::lanes::inlets::BridgeInlet;
use crate::tick::lanes::{InletSource, Intake, LaneConfig, Outlet, conduit};

/// Tells the asker of a panic as it passes, since catching it and raising it again would double its cost.
struct Serving<'a, 'cx, W> {
    cx: &'a mut Context<'cx, W>,
    unanswered: Option<(BridgeId, RequestId)>,
}

impl<W> Drop for Serving<'_, '_, W> {
    fn drop(&mut self) {
        if let Some((bridge, id)) = self.unanswered {
            hold(Unanswered(id), |note| {
                self.cx.core.post_over(bridge, &Envelope::NONE, note)
            });
        }
    }
}

impl<W: 'static> Kernel<W> {
    /// Opens a bridge with a lane of this size each way, and returns its far end. May block for a
    /// moment.
    ///
    /// What finds the lane full waits in the kernel, in order, up to
    /// [`max_queue_bytes`](crate::KernelBuilder::max_queue_bytes). Beyond that the other kernel misses
    /// events, and each step that drops any has a [`Fault`](crate::Fault).
    ///
    /// # Errors
    /// As for [`Lanes::open`](crate::Lanes::open).
    pub fn open_bridge(
        &mut self,
        config: impl Into<LaneConfig>,
    ) -> Result<(BridgeId, BridgeEnd), Error> {
        self.open_bridge_for(&config.into(), Declaration::is_bridged)
    }

    pub(crate) fn open_bridge_for(
        &mut self,
        config: &LaneConfig,
        carries: Carries,
    ) -> Result<(BridgeId, BridgeEnd), Error> {
        let capacity_words = self.lanes.capacity_words(config)?;
        let ((outlet, far_intake), (far_outlet, intake)) =
            (conduit(capacity_words), conduit(capacity_words));
        let far_end = BridgeEnd {
            outlet: far_outlet,
            intake: far_intake,
            identities: Identities::new(
                self.core.objects.identity(),
                self.core.services.bridges.next_id(),
            ),
        };
        Ok((
            self.attach_bridge_for(&config.name, outlet, intake, carries)?,
            far_end,
        ))
    }

    /// Takes the far end of another kernel's bridge, under the name that its events and its lane
    /// will have here. May block for a moment.
    ///
    /// The two kernels need different [identities](crate::KernelBuilder::identity), so that neither takes the
    /// other's objects for its own. This one is given one if it has none, and has had no object, bridge or recording.
    ///
    /// # Errors
    /// [`Error::SameIdentity`], [`Error::LimitReached`] at the limit of lanes, or [`Error::ShutDown`]. The bridge closes.
    pub fn attach_bridge(&mut self, name: &str, end: BridgeEnd) -> Result<BridgeId, Error> {
        self.differ_from_opener(end.identities)?;
        self.attach_bridge_for(name, end.outlet, end.intake, Declaration::is_bridged)
    }

    fn attach_bridge_for(
        &mut self,
        name: &str,
        outlet: Outlet,
        intake: Intake,
        carries: Carries,
    ) -> Result<BridgeId, Error> {
        let (id, rings) = (self.core.services.bridges.next_id(), vec![intake.remote()]);
        let crossing = BridgeInlet::new(id, Arc::from(name), intake);
        (self.lanes).add(
            LaneConfig::new(name),
            rings,
            InletSource::Bridge(Box::new(crossing)),
        )?;
        self.core.services.bridges.add(BridgeOutlet {
            id,
            name: name.into(),
            outlet,
            carries,
            max_backlog_bytes: self.rules.max_queue_bytes,
        });
        self.core.services.roster.add_bridge(id);
        self.dispatcher.expect_bridges();
        Ok(id)
    }

    /// Closes a bridge at the end of the next step. The other kernel gets what was sent, then a
    /// [`WorkerExited`](crate::events::WorkerExited), and closes its side, which is in turn reported
    /// here. Returns false if the bridge was closed already.
    pub fn close_bridge(&mut self, bridge: BridgeId) -> bool {
        self.core.services.bridges.close_soon(bridge)
    }

    /// Adds a listener that answers the requests of type `R` that other kernels
    /// [`ask`](Self::ask) over their bridges. Of several, the first answers.
    #[track_caller]
    pub fn serve<R: Request>(
        &mut self,
        mut answer: impl FnMut(&mut Context<'_, W>, &R) -> R::Reply + Send + 'static,
    ) -> Subscription {
        self.on(move |cx, request: &R| {
            if let (Role::Asks(id), Origin::Bridge(bridge)) = (cx.core.role, cx.core.origin) {
                cx.core.role = Role::None;
                let mut serving = Serving {
                    cx,
                    unanswered: Some((bridge, id)),
                };
                let reply = Answer::<R>::new(id, answer(serving.cx, request));
                serving.unanswered = None;
                serving.cx.core.announce_with(Envelope::over(bridge), reply);
            }
        })
    }

    pub(super) fn differ_from_opener(&mut self, identities: Identities) -> Result<(), Error> {
        let core = &mut self.core;
        let is_unsettled = core.objects.identity() == 0
            && core.objects.most_slots() == 0
            && core.services.bridges.next_id() == BridgeId(0)
            && core.services.tape.is_none();
        if is_unsettled {
            core.set_identity(identities.spare);
        }
        match core.objects.identity() == identities.opener {
            true => Err(Error::SameIdentity),
            false => Ok(()),
        }
    }
}
