//! Who may see what, and who must, as `docs/replication.md` says it. Between the two the endpoint is free.

use serde::{Deserialize, Serialize};
use tickwright::ClientId;
use tickwright_net::{EndpointBuilder, Group, GroupKind};

use super::seal::Seal;

pub const REACH: f32 = 30.0;
const CELL: f32 = 10.0;
const HYSTERESIS_CELLS: u8 = 1;

pub const PARTY: u64 = 1;
pub const INSTANCE: u64 = 2;

pub fn group(label: u64) -> Group {
    GroupKind(0).group(label)
}

/// One connection of one person. The rules go by this, so that they do not trust the endpoint's ids.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Session(pub u8);

impl Session {
    pub const LIMIT: usize = 32;

    pub fn bit(self) -> u32 {
        1 << self.0
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Class {
    Body,
    Flag,
    /// Alive, but not replicated.
    Hidden,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Thing {
    pub class: Class,
    pub seals: [Seal; 4],
    pub position: Option<[f32; 2]>,
    pub owner: Option<(Session, ClientId)>,
    pub is_private: bool,
    pub label: u64,
    pub priority: f32,
}

impl Thing {
    pub fn owner(&self) -> Option<Session> {
        self.owner.map(|(session, _)| session)
    }
}

/// From where a client looks. The default is that of one with no focus yet.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct View {
    pub centre: Option<[f32; 2]>,
    pub label: Option<u64>,
}

#[derive(Clone, Copy, Debug)]
pub enum ScopeRule {
    None,
    /// Also all of the viewer's label, however far.
    Teams,
    /// Of what is near, only that of the viewer's label.
    Rooms,
    /// No rule. Each label is a group, of which one is a party and one an instance.
    Groups,
}

impl ScopeRule {
    pub fn set_up(self, builder: EndpointBuilder) -> EndpointBuilder {
        let builder = builder.grid(CELL, HYSTERESIS_CELLS);
        match self {
            Self::None | Self::Groups => builder,
            Self::Teams => builder.scope_rule(|s| s.is_in_scope || s.label == s.viewer_label),
            Self::Rooms => {
                builder.scope_rule(|s| s.is_owned || s.is_in_scope && s.label == s.viewer_label)
            }
        }
    }

    pub fn may_see(self, session: Session, view: View, thing: &Thing) -> bool {
        let furthest = REACH + f32::from(HYSTERESIS_CELLS + 2) * CELL;
        let has_label = view.label.unwrap_or(0) == thing.label;
        self.shows(session, thing, is_within(furthest, view, thing), has_label)
    }

    pub fn must_see(self, session: Session, view: View, thing: &Thing) -> bool {
        let has_label = view.label == Some(thing.label);
        self.shows(session, thing, is_within(REACH, view, thing), has_label)
    }

    fn shows(self, session: Session, thing: &Thing, is_near: bool, has_label: bool) -> bool {
        let is_shown = match self {
            Self::None => is_near,
            Self::Teams => is_near || has_label,
            Self::Rooms => is_near && has_label,
            Self::Groups => match thing.label {
                PARTY => has_label || is_near && thing.position.is_some(),
                INSTANCE => is_near && has_label,
                _ => is_near,
            },
        };
        thing.class != Class::Hidden
            && (thing.owner() == Some(session) || is_shown && !thing.is_private)
    }
}

/// A position that is not finite is within no reach.
fn is_within(reach: f32, view: View, thing: &Thing) -> bool {
    match (thing.position, view.centre) {
        (None, _) => true,
        (Some(_), None) => false,
        (Some([x, y]), Some(centre)) => {
            (x - centre[0]).abs() <= reach && (y - centre[1]).abs() <= reach
        }
    }
}
