//! All about an object that decides who gets it, and how soon.

use std::fmt;

use tickwright::ClientId;

use super::groups::{Bond, Group, Tie};

#[derive(Clone, Copy)]
pub(crate) struct Place {
    pub(crate) audience: Audience,
    pub(crate) position: Option<[f32; 3]>,
}

/// All of a place but the position, which changes far more often.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Audience {
    owner: ClientId,
    pub(crate) label: u64,
    pub(crate) priority: f32,
    /// In a frame, they follow the object's blobs.
    pub(crate) tie_count: u16,
    has_owner: bool,
    pub(crate) is_private: bool,
}

impl Place {
    pub(crate) const EVERYWHERE: Self = Self {
        audience: Audience {
            owner: ClientId(0),
            label: 0,
            priority: 1.0,
            tie_count: 0,
            has_owner: false,
            is_private: false,
        },
        position: None,
    };

    /// In nobody's scope.
    pub(crate) const WITHDRAWN: Self = Self {
        audience: Audience {
            is_private: true,
            ..Self::EVERYWHERE.audience
        },
        position: None,
    };
}

impl Audience {
    pub(crate) fn owner(&self) -> Option<ClientId> {
        self.has_owner.then_some(self.owner)
    }

    /// Whether they differ in nothing that decides who sees it, but perhaps their groups.
    pub(crate) fn is_like(&self, other: &Self) -> bool {
        (self.owner(), self.label, self.is_private)
            == (other.owner(), other.label, other.is_private)
    }
}

/// With a height of zero, if it has two dimensions.
#[inline(always)]
pub(super) fn in_space<const N: usize>(point: [f32; N]) -> [f32; 3] {
    const {
        assert!(
            N == 2 || N == 3,
            "a position or a reach has two or three dimensions"
        )
    };
    std::array::from_fn(|axis| point.get(axis).copied().unwrap_or(0.0))
}

/// Says where an object is and whose, after [`Description::ghost`](crate::Description::ghost). Without
/// any of this it is always in everybody's scope. When any of it changes, mark the object with any mask
/// that is not empty.
pub struct Placement<'a> {
    pub(crate) place: &'a mut Place,
    /// The frame's, which take the ties.
    pub(crate) words: &'a mut Vec<u64>,
}

impl Placement<'_> {
    /// Puts it on the grid, in two or three dimensions, where only peers with a [`Focus`](crate::Focus) near it have
    /// it in scope. No focus is near a position that is not finite.
    #[inline]
    pub fn at<const N: usize>(self, position: impl Into<[f32; N]>) -> Self {
        self.place.position = Some(in_space(position.into()));
        self
    }

    /// The client that always has it in scope, gets all its fields, and may send RPCs on it.
    #[inline]
    pub fn owner(self, owner: impl Into<Option<ClientId>>) -> Self {
        let owner = owner.into();
        self.place.audience.owner = owner.unwrap_or(ClientId(0));
        self.place.audience.has_owner = owner.is_some();
        self
    }

    /// Keeps it from all but its owner, whatever its groups or a [rule](crate::EndpointBuilder::scope_rule) say.
    #[inline]
    pub fn private(self) -> Self {
        self.place.audience.is_private = true;
        self
    }

    /// The group's members have it in scope however far it is, as for a party. If it has no position, only they do.
    pub fn shown_to(self, group: impl Into<Option<Group>>) -> Self {
        self.tie(group.into(), Bond::Shown)
    }

    /// Keeps it from all but its owner and the members of the groups that it is confined to, as for an instance,
    /// whatever its other groups or a [rule](crate::EndpointBuilder::scope_rule) say.
    pub fn confined_to(self, group: impl Into<Option<Group>>) -> Self {
        self.tie(group.into(), Bond::Confined)
    }

    /// The group's members get the fields for that kind of group, as they do with the two methods above, but this
    /// changes nobody's scope.
    pub fn shared_with(self, group: impl Into<Option<Group>>) -> Self {
        self.tie(group.into(), Bond::Shared)
    }

    #[inline]
    fn tie(self, group: Option<Group>, bond: Bond) -> Self {
        if let Some(group) = group {
            let count = &mut self.place.audience.tie_count;
            *count = count
                .checked_add(1)
                .expect("an object has at most 65,535 groups");
            self.words.extend(Tie { group, bond }.to_words());
        }
        self
    }

    /// Any number, such as a team or a room, for the host's [rule](crate::EndpointBuilder::scope_rule).
    #[inline]
    pub fn label(self, label: u64) -> Self {
        self.place.audience.label = label;
        self
    }

    /// How fast its changes grow urgent while the budget is short, from 1/64 to 64. The default is 1.
    #[inline]
    pub fn priority(self, priority: f32) -> Self {
        self.place.audience.priority = if priority.is_nan() {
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
