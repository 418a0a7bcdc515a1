//! What the tick thread hands to the endpoint's: the changed objects' bits, and the events that were sent.

use tickwright::{ObjectId, SentEvents, Tick};

use super::scope::Place;
use crate::protocol::error::NetError;

pub(super) const NO_CLASS: u16 = u16::MAX;

/// What has become of one object.
#[derive(Clone, Copy)]
pub(super) struct Entry {
    pub(super) object: ObjectId,
    /// `NO_CLASS` if it is no longer replicated.
    pub(super) class: u16,
    /// It was created, or put back by a restore.
    pub(super) is_new: bool,
    /// It was marked, and then left undescribed as it was destroyed.
    pub(super) has_unknown_end: bool,
    /// It has been destroyed.
    pub(super) is_gone: bool,
    pub(super) parts: u32,
    /// Where the parts' blobs start in the frame's words.
    pub(super) start: u32,
    pub(super) place: Place,
}

/// One or more steps' changes and events.
#[derive(Default)]
pub(crate) struct Frame {
    pub(crate) tick: Tick,
    pub(crate) events: SentEvents,
    pub(crate) errors: Vec<NetError>,
    /// The kernel had no room for some of the events that it sent.
    pub(crate) lacks_events: bool,
    pub(super) entries: Vec<Entry>,
    pub(super) words: Vec<u64>,
}

impl Frame {
    #[inline(always)]
    pub(super) fn last_entry(&mut self) -> &mut Entry {
        (self.entries.last_mut()).expect("an object's entry comes before its description")
    }

    #[cold]
    pub(super) fn report(&mut self, error: NetError) {
        if !self.errors.contains(&error) {
            self.errors.push(error);
        }
    }
}
