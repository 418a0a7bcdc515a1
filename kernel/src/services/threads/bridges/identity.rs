//! Keeping the object handles that cross a bridge from naming objects on the other side.

use crate::base::ids::BridgeId;
use crate::base::rng::mix;

/// The identity of the kernel that opened a bridge, and another for the far side in case it has none.
#[derive(Clone, Copy)]
pub(crate) struct Identities {
    pub(crate) opener: u16,
    pub(crate) spare: u16,
}

impl Identities {
    /// The spare depends on nothing else, since handles are part of the state.
    pub(crate) fn new(opener: u16, BridgeId(bridge): BridgeId) -> Self {
        let mixed = mix(opener.into(), bridge) as u16;
        let mut near = (0..3).map(|offset| mixed.wrapping_add(offset));
        let spare = near.find(|&spare| spare != 0 && spare != opener);
        Self {
            opener,
            spare: spare.expect("of three numbers, one is neither zero nor the opener's"),
        }
    }
}
