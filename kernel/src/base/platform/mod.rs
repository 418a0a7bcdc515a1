//! What is particular to a processor, each with a portable fallback.

mod cycles;
mod pages;
mod prefetch;
mod stack;

pub(crate) use cycles::CycleCounter;
pub(crate) use pages::{Blocks, Pages};
pub use prefetch::prefetch;
pub(crate) use prefetch::{prefetch_both_ends, prefetch_for_writing};
pub(crate) use stack::stack_position;
