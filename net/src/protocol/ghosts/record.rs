//! A ghost's state as one peer is sent it: an update, or a whole creation until the peer is known to have the ghost.

use tickwright::ObjectId;

use super::Class;
use super::replicas::blobs_of;
use super::table::GhostState;
use crate::protocol::bits::{BitWriter, Blob};
use crate::protocol::packet::Content;

pub(super) struct StateRecord<'a> {
    pub(super) content: Content,
    /// Empty for an update that has nothing for this peer.
    pub(super) parts: u32,
    class_number: u16,
    class: &'a Class,
    object: ObjectId,
    is_owned: bool,
    state: &'a [u64],
}

impl<'a> StateRecord<'a> {
    /// `state` has a blob for each part of the class.
    #[inline(always)]
    pub(super) fn new(
        ghost: &GhostState,
        lacking_parts: u32,
        object: ObjectId,
        class_number: u16,
        classes: &'a [Class],
        state: &'a [u64],
    ) -> Self {
        let class = &classes[usize::from(class_number)];
        let ownership = usize::from(ghost.is_owned);
        let (content, parts) = match ghost.is_confirmed {
            true => (Content::Update, lacking_parts & class.updated[ownership]),
            false => (Content::Creation, class.created[ownership]),
        };
        Self {
            content,
            parts,
            class_number,
            class,
            object,
            is_owned: ghost.is_owned,
            state,
        }
    }

    #[inline(always)]
    pub(super) fn blobs(&self) -> impl Iterator<Item = Blob<'a>> + Clone + use<'a> {
        blobs_of(self.state, self.parts)
    }

    /// Writes all of it but the ghost's id.
    pub(super) fn put(&self, writer: &mut BitWriter) {
        if self.content == Content::Update {
            return put_parts(self.parts, self.blobs(), self.class, writer);
        }
        writer.write_varint(self.class_number.into());
        writer.put_object(self.object);
        writer.write_bool(self.is_owned);
        self.blobs().for_each(|blob| blob.copy_to(writer));
    }
}

/// All of an update but its id.
#[inline(always)]
pub(super) fn put_parts<'a>(
    parts: u32,
    blobs: impl Iterator<Item = Blob<'a>>,
    class: &Class,
    writer: &mut BitWriter,
) {
    if class.mask_bits > 0 {
        writer.put(parts.into(), class.mask_bits);
    }
    blobs.for_each(|blob| blob.copy_to(writer));
}
