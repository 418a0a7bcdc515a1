//! Bridges: two kernels joined by a lane each way.

#[cfg(feature = "json")]
mod broker;
mod identity;
mod spawn;
mod table;

use std::fmt;
use std::sync::Arc;

#[cfg(feature = "json")]
pub use broker::{BrokerEnd, Incoming, Outgoing};
use identity::Identities;
pub(crate) use table::{Bridges, Crossing, Posted};
use table::{Carries, Unanswered};

use crate::envelope::Role;
use crate::fault::contain;
use crate::lanes::{Intake, Outlet, Source, conduit};
use crate::requests::Answer;
use crate::{Context, Declaration, Error, Kernel, LaneConfig, Origin, Request, Subscription};

/// Tells one kernel's bridges apart. Ids are never reused.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize,
)]
pub struct BridgeId(u64);

/// The loose end of a bridge, to be taken to another kernel's thread and
/// [attached](Kernel::attach_bridge) there. Events wait in it until then.
///
/// Events that are declared `bridged` cross, in the order of their delivery, unless a scope published
/// or a listener stopped them, or they have a receiver. One that came over a bridge or from the network
/// goes no further, so nothing echoes. Its target is the sender's object, and is not checked.
///
/// ```
/// use tickwright::{Event, Kernel};
///
/// #[derive(Event, Clone)]
/// #[event(name = "sound.played", bridged)]
/// struct Played(&'static str);
///
/// let mut server = Kernel::<()>::builder().build()?;
/// let mut client = Kernel::<String>::builder().build()?;
/// client.on(|cx, played: &Played| *cx.world += played.0);
/// let (_, far_end) = server.open_bridge("client")?;
/// client.attach_bridge("server", far_end)?;
///
/// let mut heard = String::new();
/// server.publish(Played("bang"))?;
/// server.step(&mut (), server.period());
/// client.step(&mut heard, client.period());
/// assert_eq!(heard, "bang");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[must_use = "dropping it closes the bridge"]
pub struct BridgeEnd {
    outlet: Outlet,
    intake: Intake,
    identities: Identities,
}

impl fmt::Debug for BridgeEnd {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("BridgeEnd").finish_non_exhaustive()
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

    fn open_bridge_for(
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
            identities: Identities::new(self.core.objects.identity(), self.core.bridges.next_id()),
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
        let (id, rings) = (self.core.bridges.next_id(), vec![intake.remote()]);
        let crossing = Crossing::new(id, Arc::from(name), intake);
        (self.lanes).add(
            LaneConfig::new(name),
            rings,
            Source::Bridge(Box::new(crossing)),
        )?;
        self.core.bridges.add(table::Outgoing {
            id,
            name: name.into(),
            outlet,
            carries,
            max_backlog_bytes: self.rules.max_queue_bytes,
        });
        self.core.roster.add_bridge(id);
        self.dispatcher.expect_bridges();
        Ok(id)
    }

    /// Closes a bridge at the end of the next step. The other kernel gets what was sent, then a
    /// [`WorkerExited`](crate::events::WorkerExited), and closes its side, which is in turn reported
    /// here. Returns false if the bridge was closed already.
    pub fn close_bridge(&mut self, bridge: BridgeId) -> bool {
        self.core.bridges.close_soon(bridge)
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
                match contain(|| answer(cx, request)) {
                    Ok(answer) => cx
                        .core
                        .announce(Posted(bridge, Answer::<R>::new(id, answer))),
                    Err(message) => {
                        cx.core.post_over(bridge, &mut Some(Unanswered(id)));
                        std::panic::resume_unwind(Box::new(message));
                    }
                }
            }
        })
    }
}
