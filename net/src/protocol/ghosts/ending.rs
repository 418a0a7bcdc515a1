//! An object's last description, and how far it can be believed. If the object was destroyed by a call that lacks the
//! world, the host may have removed, cleared or reused its record before it could be described.

use tickwright::ClientId;

use super::Ghosting;
use super::frame::{Answer, Entry};
use super::replicas::Replica;
use crate::protocol::error::NetError;

enum Belief {
    Believed,
    /// The object ends as it was last described, and its RPCs go to those who saw it then.
    Ignored,
    /// The same, but nobody is known to have the right to its RPCs.
    Withheld,
}

impl Ghosting {
    /// For an entry whose answer is not `Current`. `number` is the replica in its slot. Returns whether to apply it.
    #[cold]
    pub(super) fn weigh_last_answer(&mut self, number: Option<u32>, entry: &Entry) -> bool {
        let number = number.filter(|&it| self.replicas.all[it as usize].object == entry.object);
        let Some(number) = number else {
            return entry.answer != Answer::Blank;
        };
        let belief = self.belief_in(&self.replicas.all[number as usize], entry);
        if let Belief::Withheld = belief {
            let replica = &mut self.replicas.all[number as usize];
            replica.is_withheld = true;
            let is_private = replica.place.is_private || entry.place.is_private;
            if is_private && !entry.is_new && entry.answer != Answer::Declined {
                self.errors.push(NetError::Unwritable {
                    name: self.classes[usize::from(replica.class)].name.into(),
                    cause: "it was destroyed through `Kernel` or `Controls`, and its record may have been cleared since"
                        .to_owned(),
                });
            }
        }
        // With no description, the entry is only the object's end.
        matches!(belief, Belief::Believed)
            || matches!(entry.answer, Answer::Declined | Answer::Lost)
    }

    fn belief_in(&self, replica: &Replica, entry: &Entry) -> Belief {
        let (old, new) = (&replica.place, &entry.place);
        // If the entry is new, the replica is from before a load, and may be another object with the same id.
        match entry.answer {
            Answer::Blank => Belief::Withheld,
            Answer::Declined | Answer::Lost if entry.is_new || old.is_private => Belief::Withheld,
            Answer::Declined | Answer::Lost => Belief::Ignored,
            // Clearing a record can take its privacy away, or give it to the first client.
            _ if old.is_private && !new.is_private => Belief::Withheld,
            _ if new.is_private
                && new.owner() == Some(ClientId(0))
                && old.owner() != new.owner() =>
            {
                Belief::Withheld
            }
            _ if entry.is_new => Belief::Believed,
            // It can also take an owner or a label away, but it names no other.
            _ if new.is_private && (new.owner().is_some() || old.has_audience_of(new)) => {
                Belief::Believed
            }
            _ if new.is_private || ![0, old.label].contains(&new.label) => Belief::Withheld,
            _ if self.is_much_the_same(replica, entry) => Belief::Believed,
            _ => Belief::Ignored,
        }
    }

    /// Whether it has kept its class and its audience, and moved at most one cell.
    fn is_much_the_same(&self, replica: &Replica, entry: &Entry) -> bool {
        let cell = (entry.place.position()).map(|position| self.grid.cell_of(position));
        let is_near = match (replica.cell, cell) {
            (Some(from), Some(to)) => (0..2).all(|axis| from[axis].abs_diff(to[axis]) <= 1),
            (from, to) => from == to,
        };
        is_near && replica.class == entry.class && replica.place.has_audience_of(&entry.place)
    }
}
