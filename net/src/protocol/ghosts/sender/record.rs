//! A ghost's state as bits: an update, or a whole creation until the peer is known to have the ghost.

use super::replicas::{Replica, blobs_of};
use super::shipping::Patches;
use super::table::GhostState;
use crate::protocol::bits::{BitWriter, Blob, ones};
use crate::protocol::ghosts::Class;
use crate::protocol::ghosts::deltas::Width;
use crate::protocol::ghosts::large::put_unchanged;
use crate::protocol::packet::Content;

/// What an object is, or was before the frame.
#[derive(Clone, Copy)]
pub(super) struct State<'a> {
    pub(super) replica: &'a Replica,
    pub(super) class_number: u16,
    pub(super) class: &'a Class,
    /// A blob for each part of the class.
    pub(super) words: &'a [u64],
}

impl<'a> State<'a> {
    #[inline(always)]
    pub(super) fn of(replica: &'a Replica, class: &'a Class) -> Self {
        Self {
            replica,
            class_number: replica.class,
            class,
            words: &replica.state,
        }
    }

    #[inline(always)]
    pub(super) fn blobs(self, parts: u32) -> impl Iterator<Item = Blob<'a>> + Clone {
        blobs_of(self.words, parts)
    }

    #[inline(always)]
    pub(super) fn numbered_blobs(self, parts: u32) -> impl Iterator<Item = (usize, Blob<'a>)> {
        ones(parts).zip(self.blobs(parts))
    }

    pub(super) fn large_among(self, parts: u32) -> u32 {
        let blobs = self.numbered_blobs(parts);
        blobs.fold(0, |large, (part, blob)| {
            large | u32::from(blob.as_handle().is_some()) << part
        })
    }

    /// What a record for that peer is, and which parts it has, if the peer lacks these.
    pub(super) fn needed_by(self, ghost: &GhostState, lacking: u32) -> (Content, u32) {
        match ghost.is_confirmed {
            true => (
                Content::Update,
                lacking & ghost.access.parts & self.class.updated,
            ),
            false => (Content::Creation, ghost.access.parts),
        }
    }

    /// The width that a baseline allows, unless a numeric part is not of its usual length.
    #[inline(always)]
    pub(super) fn width_for(self, parts: u32, allowed: impl FnOnce() -> Width) -> Width {
        let mut numeric = self.numbered_blobs(parts & self.class.numeric);
        match numeric.all(|(part, blob)| blob.is_just(self.class.numbers[part].len_bits)) {
            true => allowed(),
            false => Width::WHOLE,
        }
    }

    /// All of an update but its id, for a peer whose baseline allows that width. Returns the width that it took.
    #[inline(always)]
    pub(super) fn put_update(
        self,
        parts: u32,
        width: impl FnOnce() -> Width,
        writer: &mut BitWriter,
    ) -> Width {
        let (class, numeric) = (self.class, parts & self.class.numeric);
        if class.mask_bits > 0 {
            writer.put(parts.into(), class.mask_bits);
        }
        if numeric == 0 {
            self.blobs(parts).for_each(|blob| blob.copy_to(writer));
            return Width::WHOLE;
        }
        let width = self.width_for(parts, width);
        width.write(writer);
        for (part, blob) in self.numbered_blobs(parts) {
            match numeric >> part & 1 == 1 && width != Width::WHOLE {
                true => class.numbers[part].write(blob, width, writer),
                false => blob.copy_to(writer),
            }
        }
        width
    }

    /// All but the id of a creation, or of an update that is numbered or gated. Those have no deltas.
    pub(super) fn put_whole(
        self,
        ghost: &GhostState,
        (content, parts): (Content, u32),
        patches: &Patches,
        writer: &mut BitWriter,
    ) {
        let part_count = self.class.parts.len() as u32;
        if content == Content::Creation {
            writer.write_varint(self.class_number.into());
            writer.put_object(self.replica.object);
            writer.write_bool(ghost.access.is_owned);
            writer.put(parts.into(), part_count);
        } else {
            writer.write_bits(parts.into(), self.class.mask_bits);
        }
        writer.write_bool(patches.parts != 0);
        if patches.parts != 0 {
            writer.put(patches.parts.into(), part_count);
        }
        let mut patches = patches.iter();
        for blob in self.blobs(parts) {
            match blob.as_handle().map(|_| patches.next().flatten()) {
                None => blob.copy_to(writer),
                Some(None) => put_unchanged(writer),
                Some(Some(patch)) => writer.put_range(&patch.words, 0..patch.len_bits),
            }
        }
    }
}
