//! Who has what in scope. A pair of peer and object is looked at only when something about it changes.

mod focus;
mod grid;
mod groups;
mod objects;
mod peers;
mod place;
mod viewer;
mod viewer_index;

use std::panic::{AssertUnwindSafe, catch_unwind};

pub use focus::{Focus, FocusSlot, Rescope, Sighting};
pub(super) use grid::Cell;
pub(crate) use grid::Grid;
use groups::{Bond, Roster};
pub use groups::{Group, GroupKind, JoinGroup, LeaveGroup};
pub use place::Placement;
pub(super) use place::{Audience, Place};
use tickwright::Side;
pub(super) use viewer::Viewer;
use viewer_index::ViewerIndex;

use super::class::parts_where;
use super::sender::{Access, Ghosting};
use crate::protocol::chains::Chains;
use crate::protocol::error::NetError;

pub(crate) type Rule = Box<dyn FnMut(&Sighting) -> bool + Send>;

/// The peers that have an object in scope with no focus and no group, unless a rule says otherwise.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum DefaultAudience {
    Everybody,
    Only(Side),
}

pub(super) struct Scopes {
    pub(super) grid: Grid,
    /// By connection.
    pub(super) viewers: Vec<Viewer>,
    viewer_index: ViewerIndex,
    /// The living replicas that have any.
    by_default_audience: Chains<DefaultAudience>,
    /// Of replicas, and of connections.
    ties: Roster,
    memberships: Roster,
    rule: Option<Rule>,
    replicas_to_visit: Vec<u32>,
    connections_to_visit: Vec<u32>,
}

impl Scopes {
    pub(super) fn new(grid: Grid, rule: Option<Rule>) -> Self {
        Self {
            grid,
            viewers: Vec::new(),
            viewer_index: ViewerIndex::new(),
            by_default_audience: Chains::default(),
            ties: Roster::default(),
            memberships: Roster::default(),
            rule,
            replicas_to_visit: Vec::new(),
            connections_to_visit: Vec::new(),
        }
    }
}

/// A rule that panics shows nothing.
fn ask(rule: &mut Rule, sighting: &Sighting, errors: &mut Vec<NetError>) -> bool {
    catch_unwind(AssertUnwindSafe(|| rule(sighting))).unwrap_or_else(|_| {
        errors.push(NetError::RulePanicked);
        false
    })
}

impl Ghosting {
    /// Decides whether one connection has one replica in scope, and which parts of it.
    pub(super) fn reconsider(&mut self, number: u32, connection: usize) {
        let (scopes, replica) = (&mut self.scopes, &self.replicas.all[number as usize]);
        let (viewer, class) = (
            &scopes.viewers[connection],
            &self.classes[usize::from(replica.class)],
        );
        let Some(side) = viewer.side else {
            return;
        };
        let (mut parts, mut is_shown, mut is_let_in) = (class.public, false, !replica.is_confined);
        if replica.audience.tie_count > 0 {
            let ties = scopes.ties.ties_of(number);
            for tie in ties.filter(|tie| scopes.memberships.has(connection as u32, tie.group)) {
                parts |= parts_where(class.parts, |part| {
                    part.group == Some(tie.group.kind) && !part.is_for_owner
                });
                is_shown |= tie.bond == Bond::Shown;
                is_let_in |= tie.bond == Bond::Confined;
            }
        }
        let found = replica.ghost_at(connection);
        let was_in_scope = found.is_some_and(|id| self.tables[connection].is_in_scope(id));
        let margin = scopes.grid.hysteresis * i32::from(was_in_scope);
        let is_near = (replica.cell).map_or(!replica.is_shown_to_groups, |cell| {
            viewer.sees(cell, margin)
        });
        let is_owned = replica.audience.owner().map(Side::Client) == Some(side);
        let known_parts = viewer.known_parts[usize::from(replica.class)];
        let sighting = Sighting {
            viewer: side,
            viewer_label: viewer.label,
            object: replica.object,
            label: replica.audience.label,
            is_owned,
            is_in_scope: is_owned || is_near || is_shown,
        };
        let is_in_scope = replica.is_alive
            && known_parts.is_some()
            && (is_owned || is_let_in && !replica.audience.is_private)
            && (scopes.rule.as_mut()).map_or(sighting.is_in_scope, |rule| {
                ask(rule, &sighting, &mut self.errors)
            });
        let access = Access {
            is_owned,
            parts: known_parts.unwrap_or(0) & if is_owned { class.all } else { parts },
        };
        match found {
            Some(id) => self.change_scope(connection, id, is_in_scope, access),
            None if !is_in_scope || self.watch(number, connection, access) => {}
            None if std::mem::replace(
                &mut self.scopes.viewers[connection].is_overflowing,
                true,
            ) => {}
            None => self.errors.push(NetError::TooManyGhosts {
                peer: side,
                limit: self.tables[connection].max_ghosts(),
            }),
        }
    }
}
