//! Which ghosts refer to which objects, so that the arrival of one can be told to those that wait.

use tickwright::ObjectId;

use crate::protocol::chains::Chains;

#[derive(Clone, Copy)]
struct Reference {
    ghost: u32,
    part: u8,
    target: ObjectId,
    /// The same ghost's next.
    next: Option<u32>,
}

#[derive(Default)]
pub(super) struct References {
    all: Vec<Reference>,
    free: Vec<u32>,
    by_target: Chains<ObjectId>,
    /// By ghost, its first.
    firsts: Vec<Option<u32>>,
}

impl References {
    pub(super) fn add(&mut self, ghost: u32, part: usize, target: ObjectId) {
        self.firsts
            .resize(self.firsts.len().max(ghost as usize + 1), None);
        let node = self.free.pop().unwrap_or(self.all.len() as u32);
        let reference = Reference {
            ghost,
            part: part as u8,
            target,
            next: self.firsts[ghost as usize].replace(node),
        };
        self.all
            .resize(self.all.len().max(node as usize + 1), reference);
        self.all[node as usize] = reference;
        self.by_target.insert(target, node);
    }

    /// Forgets the references in these parts of a ghost.
    #[inline(always)]
    pub(super) fn forget(&mut self, ghost: u32, parts: u32) {
        if let Some(Some(_)) = self.firsts.get(ghost as usize) {
            self.forget_some(ghost, parts);
        }
    }

    fn forget_some(&mut self, ghost: u32, parts: u32) {
        let mut next = self.firsts.get_mut(ghost as usize).and_then(Option::take);
        while let Some(node) = next {
            let reference = &mut self.all[node as usize];
            next = reference.next;
            if parts >> reference.part & 1 == 1 {
                self.by_target.remove(reference.target, node);
                self.free.push(node);
            } else {
                reference.next = self.firsts[ghost as usize].replace(node);
            }
        }
    }

    /// Replaces `ghosts` with the ghosts that refer to `target`, each once.
    pub(super) fn list_holders(&self, target: ObjectId, ghosts: &mut Vec<u32>) {
        ghosts.clear();
        ghosts.extend(
            self.by_target
                .nodes(&target)
                .map(|node| self.all[node as usize].ghost),
        );
        ghosts.sort_unstable();
        ghosts.dedup();
    }
}
