//! All about an object that decides who gets it, and how soon.

use std::fmt;

use tickwright::{ClientId, Side};

#[derive(Clone, Copy, PartialEq)]
pub(super) struct Place {
    /// As bits, so that NaN equals itself.
    position: [u32; 2],
    owner: ClientId,
    pub(super) label: u64,
    pub(super) priority: f32,
    has_position: bool,
    has_owner: bool,
    pub(super) is_private: bool,
}

impl Place {
    pub(super) const EVERYWHERE: Self = Self {
        position: [0; 2],
        owner: ClientId(0),
        label: 0,
        priority: 1.0,
        has_position: false,
        has_owner: false,
        is_private: false,
    };

    /// In nobody's scope.
    pub(super) const WITHDRAWN: Self = Self {
        is_private: true,
        ..Self::EVERYWHERE
    };

    /// Takes the other's position, and returns whether they are then equal.
    #[inline(always)]
    pub(super) fn slide_to(&mut self, other: &Self) -> bool {
        self.position = other.position;
        self == other
    }

    #[inline]
    pub(super) fn position(&self) -> Option<[f32; 2]> {
        self.has_position.then(|| self.position.map(f32::from_bits))
    }

    pub(super) fn owner(&self) -> Option<ClientId> {
        self.has_owner.then_some(self.owner)
    }

    /// Whether they differ in nothing that decides who sees it, but their positions.
    pub(super) fn has_audience_of(&self, other: &Self) -> bool {
        (self.owner(), self.label, self.is_private)
            == (other.owner(), other.label, other.is_private)
    }

    pub(super) fn default_audience(&self) -> Option<DefaultAudience> {
        match self.has_position || self.is_private {
            true => self
                .owner()
                .map(|owner| DefaultAudience::Only(owner.into())),
            false => Some(DefaultAudience::Everybody),
        }
    }
}

/// The peers that have an object in scope with no focus, unless a rule says otherwise.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum DefaultAudience {
    Everybody,
    Only(Side),
}

/// Says where an object is and whose, after [`Description::ghost`](crate::Description::ghost). Without
/// any of this it is always in everybody's scope. Mark the object when any of it changes.
pub struct Placement<'a>(pub(super) &'a mut Place);

impl Placement<'_> {
    /// Puts it on the grid, where only peers whose [`Focus`](crate::Focus) is near have it in scope. A
    /// world of three dimensions gives the two that lie flat. No focus is near a position that is not finite.
    #[inline]
    pub fn at(self, position: impl Into<[f32; 2]>) -> Self {
        self.0.position = position.into().map(f32::to_bits);
        self.0.has_position = true;
        self
    }

    /// The client that always has it in scope, gets its owner's fields, and may send RPCs on it.
    #[inline]
    pub fn owner(self, owner: impl Into<Option<ClientId>>) -> Self {
        let owner = owner.into();
        self.0.owner = owner.unwrap_or(ClientId(0));
        self.0.has_owner = owner.is_some();
        self
    }

    /// Keeps it from all but its owner, whatever a [rule](crate::EndpointBuilder::scope_rule) says.
    #[inline]
    pub fn private(self) -> Self {
        self.0.is_private = true;
        self
    }

    /// Any number, such as a team or a room, for the host's [rule](crate::EndpointBuilder::scope_rule).
    #[inline]
    pub fn label(self, label: u64) -> Self {
        self.0.label = label;
        self
    }

    /// How fast its changes grow urgent while the budget is short, from 1/64 to 64. The default is 1.
    #[inline]
    pub fn priority(self, priority: f32) -> Self {
        self.0.priority = if priority.is_nan() {
            1.0
        } else {
            priority.clamp(1.0 / 64.0, 64.0)
        };
        self
    }
}

impl fmt::Debug for Placement<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Placement").finish_non_exhaustive()
    }
}
