//! Numbered nodes, each in at most one list, and the lists by key. Nothing allocates once it is warm.

use std::collections::hash_map::Entry;
use std::hash::Hash;

use foldhash::HashMap;

const NONE: u32 = u32::MAX;

pub(crate) struct Chains<K> {
    /// Never iterated, so its order does not matter.
    heads: HashMap<K, u32>,
    /// By node, the one before and the one after.
    links: Vec<[u32; 2]>,
}

impl<K> Default for Chains<K> {
    fn default() -> Self {
        Self {
            heads: HashMap::default(),
            links: Vec::new(),
        }
    }
}

impl<K: Hash + Eq> Chains<K> {
    pub(crate) fn insert(&mut self, key: K, node: u32) {
        let next = self.heads.insert(key, node).unwrap_or(NONE);
        self.links
            .resize(self.links.len().max(node as usize + 1), [NONE; 2]);
        self.links[node as usize] = [NONE, next];
        if let Some([previous, _]) = self.links.get_mut(next as usize) {
            *previous = node;
        }
    }

    /// `node` is in the list of `key`.
    pub(crate) fn remove(&mut self, key: K, node: u32) {
        let [previous, next] = self.links[node as usize];
        if let Some(links) = self.links.get_mut(next as usize) {
            links[0] = previous;
        }
        if let Some(links) = self.links.get_mut(previous as usize) {
            links[1] = next;
        } else if let Entry::Occupied(mut head) = self.heads.entry(key) {
            if next == NONE {
                head.remove()
            } else {
                head.insert(next)
            };
        }
    }

    /// `node` is in the list of `from`, or in none.
    pub(crate) fn shift(&mut self, from: Option<K>, to: Option<K>, node: u32) {
        if from != to {
            from.into_iter().for_each(|key| self.remove(key, node));
            to.into_iter().for_each(|key| self.insert(key, node));
        }
    }

    pub(crate) fn nodes(&self, key: &K) -> impl Iterator<Item = u32> + use<'_, K> {
        std::iter::successors(self.heads.get(key).copied(), |&node| {
            Some(self.links[node as usize][1]).filter(|&next| next != NONE)
        })
    }
}
