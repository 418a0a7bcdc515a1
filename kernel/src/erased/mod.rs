//! Events and timer payloads of any type, stored inline without their types.
//!
//! A *record* is some 8-byte words:
//!
//! ```text
//! typed | header | envelope | the event, padded to whole words               |
//! raw   | header | envelope | type index: u32, size: u32 | the bytes, padded |
//! ```
//!
//! The header points to the event's [`Kind`], and says which parts of an envelope follow. Most events have none.
//! So a record describes itself: a producer needs no table to write one, and whoever is left holding it can
//! drop it. Events are lent where they lie. One that needs more than a word's alignment is lent as a copy.
//!
//! Two invariants carry all the unsafe code here:
//!
//! 1. A typed access compares `TypeId`s first. [`Event`](crate::Event) is a safe trait, and nothing
//!    that it declares is trusted for memory safety, except two things that safe code cannot forge: a proof
//!    that a type is `Copy`, and its anatomy.
//! 2. An event has one owner. Its position is passed *before* the event is used or dropped, so a
//!    panic can never lead to a second drop.
#![allow(unsafe_code)]

mod boxed;
mod column;
mod header;
mod held;
#[cfg(not(loom))]
mod key;
mod kind;
mod letter;
mod notes;
mod queue;
mod reader;
mod records;
mod run;
mod scout;
#[cfg(not(loom))]
mod slab;

pub(crate) use boxed::Boxed;
pub(crate) use column::Column;
pub(crate) use header::Form;
pub(crate) use held::{Content, EventRef, Held, Raw, RawShape, hold, lend_aligned};
#[cfg(not(loom))]
pub(crate) use key::{Key, Spot};
pub(crate) use kind::Kind;
pub(crate) use letter::Letter;
pub(crate) use notes::{Bound, Ticket};
pub(crate) use queue::Queue;
pub(crate) use reader::Reader;
#[cfg(test)]
pub(crate) use records::PausedPush;
pub(crate) use records::{Lap, One, Records, SMALL_BYTES, Span, WORD_BYTES, Word, Words};
pub(crate) use run::{Alike, Run};
pub(crate) use scout::{Scout, Sighting};
#[cfg(not(loom))]
pub(crate) use slab::{
    EntryMeta, EntryView, KEPT_AT_ONCE, PAGE_ENTRIES, ShelfView, Slab, SlabChanges,
};
