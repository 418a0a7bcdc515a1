//! The bits that the current frame has replaced. A peer that loses sight of an object in a frame may be
//! told its state from before that frame, and nothing later.

use super::replicas::Replica;
use crate::protocol::bits::{Blob, ones};
use crate::protocol::ghosts::Class;

/// For each changed replica, a word with its class above a mask of parts, and then the old blobs of those parts.
pub(super) struct FormerStates {
    pub(super) words: Vec<u64>,
    /// How many words came before these, so that a replica's `former` of an earlier frame lies below it.
    start: u64,
}

impl FormerStates {
    pub(super) fn new() -> Self {
        Self {
            words: Vec::new(),
            start: 1,
        }
    }

    pub(super) fn forget(&mut self) {
        self.start += self.words.len() as u64;
        self.words.clear();
    }

    /// Whether it has changed in this frame.
    #[inline(always)]
    pub(super) fn has(&self, replica: &Replica) -> bool {
        replica.former >= self.start
    }

    /// The caller adds the blobs.
    #[inline(always)]
    pub(super) fn begin(&mut self, replica: &mut Replica, parts: u32) {
        replica.former = self.start + self.words.len() as u64;
        (self.words).push(u64::from(replica.class) << 32 | u64::from(parts));
    }

    /// Keeps all its parts, before they are replaced by those of any class.
    pub(super) fn keep_whole(
        &mut self,
        replica: &mut Replica,
        classes: &[Class],
        scratch: &mut Vec<u64>,
    ) {
        let class = self.state_of(replica, classes, scratch);
        replica.class = class;
        self.begin(replica, classes[usize::from(class)].all);
        self.words.extend_from_slice(scratch);
    }

    fn find(&self, replica: &Replica) -> Option<(u16, u32, &[u64])> {
        let place = replica.former.checked_sub(self.start)? as usize;
        let (&head, blobs) = self.words[place..].split_first()?;
        Some(((head >> 32) as u16, head as u32, blobs))
    }

    pub(super) fn had_other_class(&self, replica: &Replica) -> bool {
        (self.find(replica)).is_some_and(|(class, ..)| class != replica.class)
    }

    /// The parts that now differ.
    pub(super) fn changed_parts(&self, replica: &Replica) -> u32 {
        self.find(replica).map_or(0, |(_, parts, blobs)| {
            (ones(parts).zip(Blob::all_in(blobs).zip(replica.blobs(parts))))
                .fold(0, |changed, (part, (old, new))| {
                    changed | u32::from(old != new) << part
                })
        })
    }

    /// Replaces `state` with the blobs that it had before the frame, and returns the class that it had.
    pub(super) fn state_of(
        &self,
        replica: &Replica,
        classes: &[Class],
        state: &mut Vec<u64>,
    ) -> u16 {
        let (class, parts, blobs) = self.find(replica).unwrap_or((replica.class, 0, &[]));
        let (mut old, mut new) = (Blob::all_in(blobs), Blob::all_in(&replica.state));
        state.clear();
        for part in 0..classes[usize::from(class)].parts.len() {
            let kept = new.next();
            let blob = if parts >> part & 1 == 1 {
                old.next()
            } else {
                kept
            };
            state.extend(blob.into_iter().flat_map(|blob| blob.0));
        }
        class
    }
}
