//! Bridges: two kernels joined by a lane each way.

pub(crate) mod identity;
pub(crate) mod table;

use std::fmt;

pub(crate) use identity::Identities;
pub(crate) use table::Bridges;

use crate::tick::lanes::{Intake, Outlet};

/// The loose end of a bridge, to be taken to another kernel's thread and
/// [attached](crate::Kernel::attach_bridge) there. Events wait in it until then.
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
    pub(crate) outlet: Outlet,
    pub(crate) intake: Intake,
    pub(crate) identities: Identities,
}

impl fmt::Debug for BridgeEnd {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("BridgeEnd").finish_non_exhaustive()
    }
}
