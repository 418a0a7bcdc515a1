//! Which of a family's arrays of listeners is whose. It knows each only by its index, so it is compiled once for all types.

use std::collections::{BTreeMap, HashMap};

use crate::base::ids::ListenerId;
use crate::event::catalogue::Member;

#[derive(Default)]
pub(super) struct MemberArrays {
    /// The index of each member's array, for the members that have listeners.
    by_member: BTreeMap<Member, usize>,
    /// The members that each listener hears.
    members_of: HashMap<ListenerId, Vec<Member>>,
    /// The indexes of the arrays that have emptied.
    free: Vec<usize>,
}

impl MemberArrays {
    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.by_member.is_empty()
    }

    pub(super) fn find(&self, member: &Member) -> Option<usize> {
        self.by_member.get(member).copied()
    }

    /// The index of the array that a listener is to join. It may be that of a new one, after the last.
    pub(super) fn join(&mut self, member: Member, id: ListenerId) -> usize {
        self.members_of.entry(id).or_default().push(member.clone());
        let in_use = self.by_member.len();
        *(self.by_member.entry(member)).or_insert_with(|| self.free.pop().unwrap_or(in_use))
    }

    /// `remove` takes the listener out of the array with an index, and returns whether that is then empty.
    pub(super) fn leave(&mut self, id: ListenerId, remove: &mut dyn FnMut(usize) -> bool) {
        for member in self.members_of.remove(&id).into_iter().flatten() {
            if let Some(index) = self.find(&member)
                && remove(index)
            {
                self.by_member.remove(&member);
                self.free.push(index);
            }
        }
    }
}
