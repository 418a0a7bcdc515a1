//! Events gathered to be pushed together.

use std::fmt;

use crate::base::brand::Brand;
use crate::base::error::Refusal;
use crate::erased::{Queue, Records, WORD_BYTES};
use crate::event::Event;
use crate::event::envelope::Outgoing;
use crate::event::raw::RawEventType;

/// Events of any types that become visible whole, in one step; see
/// [`Lane::push_batch`](crate::Lane::push_batch).
///
/// It grows like a `Vec` and keeps its buffer, so one that is reused stops allocating.
///
/// ```
/// # use tickwright::{Batch, Event, Kernel};
/// #[derive(Event)]
/// #[event(name = "trade.gave")]
/// struct Gave(u32);
///
/// #[derive(Event)]
/// #[event(name = "trade.took")]
/// struct Took(u32);
///
/// let (mut kernel, mut trade) = (Kernel::<()>::builder().build()?, Batch::new());
/// trade.push(Gave(3));
/// trade.push(Took(8));
/// kernel.lane("trading")?.push_batch(&mut trade)?;
/// assert_eq!(kernel.step(&mut (), kernel.period()).counts.events, 2);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Default)]
pub struct Batch(pub(super) Queue, Brand);

impl Batch {
    /// An empty batch. Allocates nothing.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds an event.
    #[inline]
    pub fn push<E: Event>(&mut self, event: E) {
        self.0.push_unlimited(&mut Outgoing::new(event));
    }

    /// Adds the bytes of an event whose type was registered at run time.
    ///
    /// # Errors
    /// [`Refusal::WrongSize`].
    pub fn push_raw(&mut self, event_type: RawEventType, bytes: &[u8]) -> Result<(), Refusal> {
        if Brand::ANY.admits(self.1) {
            self.1 = event_type.brand;
        }
        self.0
            .push_unlimited(&mut event_type.record_for(self.1, bytes)?);
        Ok(())
    }

    /// Refuses a batch that holds another kernel's run-time types.
    #[inline]
    pub(super) fn records_for(&mut self, kernel: Brand) -> Result<&mut Queue, Refusal> {
        if !kernel.admits(self.1) {
            return Err(Refusal::Foreign);
        }
        self.1 = Brand::ANY;
        Ok(&mut self.0)
    }

    /// Whether it holds no event.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The room that it needs in a lane.
    pub fn size_bytes(&self) -> usize {
        self.0.words() * WORD_BYTES
    }

    /// Drops the events and keeps the buffer.
    pub fn clear(&mut self) {
        self.0.clear();
        self.1 = Brand::ANY;
    }
}

impl fmt::Debug for Batch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (f.debug_struct("Batch")
            .field("size_bytes", &self.size_bytes()))
        .finish()
    }
}
