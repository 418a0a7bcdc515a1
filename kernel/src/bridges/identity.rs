//! Keeping the object handles that cross a bridge from naming objects on the other side.

use super::BridgeId;
use crate::rng::mix;
use crate::{Error, Kernel};

/// The identity of the kernel that opened a bridge, and another for the far side in case it has none.
#[derive(Clone, Copy)]
pub(super) struct Identities {
    opener: u16,
    spare: u16,
}

impl Identities {
    /// The spare depends on nothing else, since handles are part of the state.
    pub(super) fn new(opener: u16, BridgeId(bridge): BridgeId) -> Self {
        let mixed = mix(opener.into(), bridge) as u16;
        let mut near = (0..3).map(|offset| mixed.wrapping_add(offset));
        let spare = near.find(|&spare| spare != 0 && spare != opener);
        Self {
            opener,
            spare: spare.expect("of three numbers, one is neither zero nor the opener's"),
        }
    }
}

impl<W: 'static> Kernel<W> {
    pub(super) fn differ_from_opener(&mut self, identities: Identities) -> Result<(), Error> {
        let core = &mut self.core;
        let is_unsettled = core.objects.identity() == 0
            && core.objects.most_slots() == 0
            && core.bridges.next_id() == BridgeId(0)
            && core.tape.is_none();
        if is_unsettled {
            core.set_identity(identities.spare);
        }
        match core.objects.identity() == identities.opener {
            true => Err(Error::SameIdentity),
            false => Ok(()),
        }
    }
}
