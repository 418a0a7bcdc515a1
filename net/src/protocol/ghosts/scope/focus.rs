//! What the host says about a peer's view of the grid.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use tickwright::{Event, ObjectId, Side};

use super::place::in_space;

/// Sets what its receivers have in scope of the objects [on the grid](crate::Placement::at). Send it
/// like an RPC; it stops at this side's endpoint. Until the first, a client has none of those.
///
/// All within `reach` each way is in scope, and with a reach of two dimensions at any height. An object leaves some
/// cells further out; see [`EndpointBuilder::grid`](crate::EndpointBuilder::grid).
///
/// ```
/// # use std::time::Duration;
/// # use tickwright::Kernel;
/// # use tickwright_net::{Established, Focus, FocusSlot};
/// let mut server = Kernel::<()>::builder().build()?;
/// server.on(|cx, joined: &Established| {
///     // The endpoint follows the avatar by its `Placement`.
///     let avatar = cx.create_object().unwrap();
///     let eyes = Focus::on(avatar, [200.0; 3]).slower_beyond(60.0, Duration::from_millis(200));
///     cx.send(joined.client, eyes).unwrap();
///     cx.send(joined.client, Focus::at([900.0, 20.0, 0.0], [30.0; 3]).slot(FocusSlot(1))).unwrap();
/// });
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Event, Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[event(name = "net.focus", codec)]
#[must_use]
pub struct Focus {
    pub(super) follows: ObjectId,
    centre: Option<[f32; 2]>,
    reach: [f32; 2],
    pub(super) label: u64,
    /// The centre and the reach in the third dimension.
    #[serde(default)]
    height: Option<[f32; 2]>,
    #[serde(default)]
    pub(super) slot: FocusSlot,
    #[serde(default)]
    pub(super) slower_beyond: Option<(f32, Duration)>,
}

/// Which of a peer's [focuses](Focus) is meant. The default is the first, 0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct FocusSlot(pub u8);

impl Focus {
    /// Around an object, wherever that goes. While it is off the grid, the centre stays where it was.
    pub fn on<const N: usize>(object: ObjectId, reach: impl Into<[f32; N]>) -> Self {
        let [x, y, z] = in_space(reach.into());
        Self {
            follows: object,
            centre: None,
            reach: [x, y],
            label: 0,
            height: (N == 3).then_some([0.0, z]),
            slot: FocusSlot(0),
            slower_beyond: None,
        }
    }

    /// Around a point. Nothing is near one that is not finite.
    pub fn at<const N: usize>(centre: impl Into<[f32; N]>, reach: impl Into<[f32; N]>) -> Self {
        let ([x, y, z], focus) = (in_space(centre.into()), Self::on(ObjectId::NULL, reach));
        Self {
            centre: Some([x, y]),
            height: focus.height.map(|[_, reach]| [z, reach]),
            ..focus
        }
    }

    /// The whole grid, as for a spectator. A server starts with this for its clients' objects.
    pub fn everywhere() -> Self {
        Self::at([0.0; 2], [f32::MAX; 2])
    }

    /// Nothing, which ends the focus that its slot had.
    pub fn nowhere() -> Self {
        Self::at([f32::NAN; 2], [0.0; 2])
    }

    /// Has it replace the focus in that slot, and not the first. A peer sees what any of its focuses does.
    pub fn slot(self, slot: FocusSlot) -> Self {
        Self { slot, ..self }
    }

    /// Has the changes of an object that is further than `distance` along any axis gather for `period` before they
    /// go, unless the peer owns it or has another focus near it. The distance is rounded up to whole cells.
    pub fn slower_beyond(self, distance: f32, period: Duration) -> Self {
        Self {
            slower_beyond: Some((distance, period)),
            ..self
        }
    }

    /// Any number, such as a team, for the host's [rule](crate::EndpointBuilder::scope_rule). Only that of the first
    /// slot counts.
    pub fn label(self, label: u64) -> Self {
        Self { label, ..self }
    }

    pub(super) fn centre(&self) -> Option<[f32; 3]> {
        let z = self.height.map_or(0.0, |[centre, _]| centre);
        self.centre.map(|[x, y]| [x, y, z])
    }

    pub(super) fn reach(&self) -> [f32; 3] {
        let z = self.height.map_or(f32::INFINITY, |[_, reach]| reach);
        [self.reach[0], self.reach[1], z]
    }
}

/// Has the host's [rule](crate::EndpointBuilder::scope_rule) asked again for its receivers, about one
/// object or all. Send it like an RPC, when something else that the rule reads has changed.
#[derive(Event, Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[event(name = "net.rescope", codec)]
pub struct Rescope(pub Option<ObjectId>);

/// One peer and one object, for the host's [rule](crate::EndpointBuilder::scope_rule) to decide on.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Sighting {
    /// The peer.
    pub viewer: Side,
    /// From its [`Focus::label`].
    pub viewer_label: u64,
    /// The object.
    pub object: ObjectId,
    /// From its [`Placement::label`](crate::Placement::label).
    pub label: u64,
    /// Whether the peer owns it.
    pub is_owned: bool,
    /// What would hold without the rule.
    pub is_in_scope: bool,
}
