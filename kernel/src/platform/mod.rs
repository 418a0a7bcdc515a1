//! What is particular to a processor, each with a portable fallback.

mod cycles;
mod prefetch;

pub(crate) use cycles::CycleCounter;
pub use prefetch::prefetch;
