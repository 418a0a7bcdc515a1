//! Events and timer payloads of any type, stored inline without their types.
//!
//! A *record* is a run of 8-byte words:
//!
//! ```text
//! typed    | &'static Kind | the event, padded to whole words                  |
//! raw      | &RAW          | type index: u32, length: u32 | the bytes, padded  |
//! scoped   | &RAW          | the same, with a flag | scope | the bytes, padded  |
//! ```
//!
//! A record describes itself, so a producer needs no table to write one, and whoever is left
//! holding it can drop it. Events are aligned only to a word, so they are moved out with unaligned
//! reads and never borrowed in place.
//!
//! Two invariants carry all the unsafe code here:
//!
//! 1. A typed access compares `TypeId`s first. [`Event`](crate::Event) is a safe trait, and nothing
//!    that it declares is trusted for memory safety, except two things that safe code cannot forge: a proof
//!    that a type is `Copy`, and its anatomy.
//! 2. A record has one owner. Its position is passed *before* the event is used or dropped, so a
//!    panic can never lead to a second drop.
#![allow(unsafe_code)]

mod column;
mod kind;
mod queue;
mod reader;
mod records;
mod scout;
mod slab;
mod ticket;

pub(crate) use column::Column;
pub(crate) use kind::Kind;
pub(crate) use queue::Queue;
pub(crate) use reader::Reader;
#[cfg(test)]
pub(crate) use records::PausedPush;
pub(crate) use records::{Copies, One, Raw, Records, Span, WORD_BYTES, Word, Words};
pub(crate) use scout::{Heading, Scout, Sighting};
pub(crate) use slab::{Key, PAGE_ENTRIES, Slab, Spot};
pub(crate) use ticket::Ticket;
