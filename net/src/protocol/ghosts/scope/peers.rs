//! A peer has come, or looks elsewhere: which objects that may concern.

use std::sync::Arc;

use tickwright::{ObjectId, Side};

use super::grid::NOWHERE;
use super::groups::{Bond, Tie};
use super::viewer::{Eye, Viewer};
use super::{DefaultAudience, Focus, FocusSlot, Group};
use crate::protocol::ghosts::sender::Ghosting;

impl Ghosting {
    /// Gives a new connection what it has in scope with no focus.
    pub(in super::super) fn welcome(
        &mut self,
        connection: usize,
        side: Side,
        known_parts: Arc<[Option<u32>]>,
    ) {
        let scopes = &mut self.scopes;
        scopes.viewer_index.sides.insert(side, connection as u32);
        scopes.viewers[connection] = Viewer {
            side: Some(side),
            known_parts,
            ..Viewer::default()
        };
        // A rule may show anything to anybody.
        if scopes.rule.is_some() {
            self.rescope(connection, None);
        } else {
            for audience in [DefaultAudience::Everybody, DefaultAudience::Only(side)] {
                (scopes.replicas_to_visit).extend(scopes.by_default_audience.nodes(&audience));
            }
            scopes.replicas_to_visit.sort_unstable();
            self.visit_replicas(connection);
        }
        if side == Side::Server {
            self.focus(connection, &Focus::everywhere());
        }
    }

    pub(in super::super) fn see_off(&mut self, connection: usize) {
        let scopes = &mut self.scopes;
        let (viewer, index) = (
            std::mem::take(&mut scopes.viewers[connection]),
            &mut scopes.viewer_index,
        );
        index.sides.shift(viewer.side, None, connection as u32);
        (viewer.eyes.iter()).for_each(|eye| index.remove(eye, scopes.grid.hysteresis));
        scopes.memberships.remove(connection as u32, |_| true);
    }

    fn visit_replicas(&mut self, connection: usize) {
        let mut numbers = std::mem::take(&mut self.scopes.replicas_to_visit);
        numbers
            .iter()
            .for_each(|&number| self.replicas.look_ahead_at(number));
        (numbers.drain(..)).for_each(|number| self.reconsider(number, connection));
        self.scopes.replicas_to_visit = numbers;
    }

    pub(crate) fn rescope(&mut self, connection: usize, object: Option<ObjectId>) {
        let numbers = match object.map(|object| self.replicas.find(object)) {
            Some(Some(number)) => number..number + 1,
            Some(None) => 0..0,
            None => 0..self.replicas.all.len() as u32,
        };
        for number in numbers {
            if self.replicas.all[number as usize].is_alive {
                self.reconsider(number, connection);
            }
        }
    }

    pub(crate) fn set_membership(&mut self, connection: usize, group: Group, is_member: bool) {
        let (scopes, holder) = (&mut self.scopes, connection as u32);
        match (scopes.memberships.has(holder, group), is_member) {
            (false, true) => {
                let bond = Bond::Shared;
                scopes.memberships.add(holder, Tie { group, bond });
            }
            (true, false) => scopes.memberships.remove(holder, |other| other == group),
            _ => return,
        }
        scopes
            .replicas_to_visit
            .extend(scopes.ties.holders_in(group));
        self.visit_replicas(connection);
    }

    pub(crate) fn focus(&mut self, connection: usize, focus: &Focus) {
        let (scopes, followed) = (&mut self.scopes, self.replicas.find(focus.follows));
        let (viewer, grid) = (&mut scopes.viewers[connection], &scopes.grid);
        let place = viewer.eyes.iter().position(|eye| eye.slot == focus.slot);
        let place = place.unwrap_or_else(|| {
            viewer.eyes.push(scopes.viewer_index.new_eye(connection));
            viewer.eyes.len() - 1
        });
        let followed = followed.and_then(|number| self.replicas.all[number as usize].cell);
        let centre = (focus.centre().map(|centre| grid.cell_of(centre)))
            .or(followed.filter(|&cell| cell != NOWHERE))
            .or(viewer.eyes[place].centre);
        let eye = Eye {
            slot: focus.slot,
            follows: focus.follows,
            centre: centre.filter(|&cell| cell != NOWHERE),
            reach: focus.reach().map(|units| grid.cells_to_cover(units)),
            slower_beyond: (focus.slower_beyond)
                .map(|(units, period)| (grid.cells_to_cover(units), period)),
            ..viewer.eyes[place]
        };
        let has_new_label = focus.slot == FocusSlot(0)
            && std::mem::replace(&mut viewer.label, focus.label) != focus.label;
        self.move_eye(connection, place, eye, has_new_label);
    }

    pub(super) fn move_eye(
        &mut self,
        connection: usize,
        place: usize,
        new: Eye,
        has_new_label: bool,
    ) {
        let (scopes, max_cells) = (&mut self.scopes, 4 * self.replicas.all.len() as u64);
        let margin = scopes.grid.hysteresis;
        let old = std::mem::replace(&mut scopes.viewers[connection].eyes[place], new);
        scopes.viewer_index.replace(&old, &new, margin);
        let left_and_entered = [
            (old.span(margin), new.span(margin)),
            (new.span(0), old.span(0)),
        ];
        let has_all = !has_new_label
            && (left_and_entered.into_iter()).all(|cells| {
                scopes
                    .grid
                    .add_members(cells, max_cells, &mut scopes.replicas_to_visit)
            });
        if has_all {
            self.visit_replicas(connection);
        } else {
            scopes.replicas_to_visit.clear();
            self.rescope(connection, None);
        }
    }
}
