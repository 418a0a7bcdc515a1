//! An object has come, moved or gone: which peers that may concern.

use std::mem::{replace, take};

use tickwright::Side;

use super::grid::{Cell, NOWHERE};
use super::groups::{Bond, Tie};
use super::viewer::Eye;
use super::{DefaultAudience, Place, Scopes};
use crate::protocol::ghosts::sender::{Ghosting, Replica};

fn default_audience(replica: &Replica) -> Option<DefaultAudience> {
    match replica.cell.is_some() || is_for_few(replica) {
        true => (replica.audience.owner()).map(|owner| DefaultAudience::Only(owner.into())),
        false => Some(DefaultAudience::Everybody),
    }
}

fn is_for_few(replica: &Replica) -> bool {
    replica.audience.is_private || replica.is_confined || replica.is_shown_to_groups
}

impl Scopes {
    /// `ties` are a frame's words, from the object's ties on.
    pub(in super::super) fn has_ties(&self, number: u32, count: u16, ties: &[u64]) -> bool {
        self.ties.ties_of(number).eq(Tie::all_in(ties, count))
    }

    /// Takes a replica that has died out of all lists.
    pub(in super::super) fn unlist(&mut self, number: u32, replica: &mut Replica) {
        (self.by_default_audience).shift(default_audience(replica), None, number);
        self.grid.shift(replica.cell.take(), None, number);
        self.ties.remove(number, |_| true);
    }
}

impl Ghosting {
    /// With `is_new`, it is in no list yet. `ties` are a frame's words, from the object's ties on.
    #[inline(never)]
    pub(in super::super) fn set_place(
        &mut self,
        number: u32,
        new: &Place,
        ties: &[u64],
        is_new: bool,
    ) {
        let (scopes, replica) = (&mut self.scopes, &mut self.replicas.all[number as usize]);
        let listed = default_audience(replica).filter(|_| !is_new);
        let old = replace(&mut replica.audience, new.audience);
        let to = new.position.map(|position| scopes.grid.cell_of(position));
        let from = replace(&mut replica.cell, to);
        replica.has_changed_hands |= old.owner().is_some() && old.owner() != new.audience.owner();
        let count = new.audience.tie_count;
        let has_other_ties =
            is_new || old.tie_count | count != 0 && !scopes.has_ties(number, count, ties);
        if has_other_ties {
            let ties = Tie::all_in(ties, count);
            scopes.ties.remove(number, |_| true);
            ties.clone().for_each(|tie| scopes.ties.add(number, tie));
            replica.is_confined = ties.clone().any(|tie| tie.bond == Bond::Confined);
            replica.is_shown_to_groups = ties.clone().any(|tie| tie.bond == Bond::Shown);
        }
        scopes.grid.shift(from, to, number);
        (scopes.by_default_audience).shift(listed, default_audience(replica), number);
        if new.audience.priority > old.priority {
            for watcher in &replica.watchers {
                self.tables[watcher.connection()].reweigh(watcher.ghost());
            }
        }
        let is_other = has_other_ties || !old.is_like(&new.audience);
        if is_other || from != to {
            self.follow(number, from, is_other);
        }
    }

    /// Updates the scopes for a replica that was in the cell `from`. With `is_other`, it is new or has another audience.
    pub(in super::super) fn follow(&mut self, number: u32, from: Option<Cell>, is_other: bool) {
        let replica = &self.replicas.all[number as usize];
        let (object, to, margin) = (replica.object, replica.cell, self.scopes.grid.hysteresis);
        let mut concerned = take(&mut self.scopes.connections_to_visit);
        if to.is_some_and(|to| to != NOWHERE) {
            concerned.extend(self.scopes.viewer_index.followers_of(object));
        }
        for connection in concerned.drain(..).map(|connection| connection as usize) {
            for place in 0..self.scopes.viewers[connection].eyes.len() {
                let eye = self.scopes.viewers[connection].eyes[place];
                if eye.follows == object && eye.centre != to {
                    self.move_eye(connection, place, Eye { centre: to, ..eye }, false);
                }
            }
        }
        self.add_concerned(number, from, is_other, &mut concerned);
        // Only a rule could tell that it was asked twice.
        if self.scopes.rule.is_some() {
            concerned.sort_unstable();
            concerned.dedup();
        }
        for connection in concerned.drain(..).map(|connection| connection as usize) {
            // An eye that follows it has just moved, and did not see it as it was.
            let crosses =
                |eye: &Eye, cells| (eye.follows == object) | eye.is_crossed_by(cells, margin);
            let eyes = &self.scopes.viewers[connection].eyes;
            let is_news = (from.zip(to))
                .is_none_or(|cells| eyes.iter().any(|eye| crosses(eye, cells.into())));
            if is_other || is_news {
                self.reconsider(number, connection);
            }
        }
        self.scopes.connections_to_visit = concerned;
    }

    /// The connections for which `follow` may have something to do.
    fn add_concerned(
        &self,
        number: u32,
        from: Option<Cell>,
        is_other: bool,
        connections: &mut Vec<u32>,
    ) {
        let (scopes, replica) = (&self.scopes, &self.replicas.all[number as usize]);
        let index = &scopes.viewer_index;
        if let (Some(_), Some(to), false) = (from, replica.cell, is_other) {
            return index.add_near(from, to, connections);
        }
        // A rule may show anything else to anybody.
        let is_guarded = replica.audience.is_private || replica.is_confined;
        match replica.cell {
            _ if is_guarded => {}
            Some(to) if scopes.rule.is_none() => index.add_near(from, to, connections),
            None if scopes.rule.is_none() && is_for_few(replica) => {}
            _ => return connections.extend(0..scopes.viewers.len() as u32),
        }
        connections.extend(
            replica
                .watchers
                .iter()
                .map(|watcher| watcher.connection() as u32),
        );
        let owner = replica.audience.owner().map(Side::Client);
        connections.extend(owner.and_then(|owner| index.connection_to(owner)));
        for tie in scopes
            .ties
            .ties_of(number)
            .filter(|tie| tie.bond != Bond::Shared)
        {
            connections.extend(scopes.memberships.holders_in(tie.group));
        }
    }
}
