//! Event types that are known only at run time, as plain bytes.

use std::alloc::Layout;

use crate::base::brand::Brand;
use crate::base::error::{Error, Refusal};
use crate::base::names;
use crate::base::object_id::ObjectId;
use crate::erased::{Raw, RawShape};

const MAX_BYTES: u64 = 1 << 24;

/// An event type that is known only at run time; see
/// [`Kernel::register_raw`](crate::Kernel::register_raw). Only the kernel that made it takes it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct RawEventType {
    pub(crate) index: u32,
    pub(crate) size_bytes: u32,
    pub(crate) brand: Brand,
}

impl RawEventType {
    /// The size of each of its events.
    pub fn size_bytes(self) -> usize {
        self.size_bytes as usize
    }

    /// For a type that has been registered.
    pub(crate) fn shape(self) -> RawShape {
        RawShape::new(self.index, self.size_bytes()).expect("its size has been checked")
    }

    /// Like `record`, for the kernel with this brand.
    #[inline(always)]
    pub(crate) fn record_for(self, kernel: Brand, bytes: &[u8]) -> Result<Raw<'_>, Refusal> {
        if kernel.admits(self.brand) {
            self.record(bytes)
        } else {
            Err(Refusal::Foreign)
        }
    }

    #[inline(always)]
    pub(crate) fn record(self, bytes: &[u8]) -> Result<Raw<'_>, Refusal> {
        let record = Raw::new(self.index, bytes).filter(|_| bytes.len() == self.size_bytes());
        record.ok_or(Refusal::WrongSize)
    }
}

/// The declaration of a [`RawEventType`].
///
/// ```
/// use std::alloc::Layout;
/// use tickwright::{Kernel, RawEventConfig};
///
/// let mut kernel = Kernel::<Vec<u8>>::builder().build()?;
/// let call = kernel.register_raw(RawEventConfig::new("script.call", Layout::new::<[u8; 2]>()))?;
/// kernel.on_raw(call, |cx, bytes| cx.world.extend(bytes))?;
/// kernel.lane("scripts")?.push_raw(call, &[4, 2])?;
///
/// let mut heard = Vec::new();
/// kernel.step(&mut heard, kernel.period());
/// assert_eq!(heard, [4, 2]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct RawEventConfig {
    pub(crate) name: String,
    pub(crate) layout: Layout,
    pub(crate) target_offset: Option<usize>,
    pub(crate) is_granted_to_all: bool,
}

impl RawEventConfig {
    /// An ordered type that only the engine hears, of up to 16 MiB in size and alignment.
    pub fn new(name: impl Into<String>, layout: Layout) -> Self {
        Self {
            name: name.into(),
            layout,
            target_offset: None,
            is_granted_to_all: false,
        }
    }

    /// Its [target](crate::Event::target) is the [`ObjectId`] that starts at this byte.
    pub fn target_at(mut self, offset_bytes: usize) -> Self {
        self.target_offset = Some(offset_bytes);
        self
    }

    /// Scopes of every [`Audience`](crate::Audience) may hear it.
    pub fn granted_to_all(mut self) -> Self {
        self.is_granted_to_all = true;
        self
    }

    pub(crate) fn check(&self) -> Result<(), Error> {
        names::check(&self.name)?;
        let size = Error::check("an event's size", self.layout.size(), 0, MAX_BYTES)?;
        Error::check("an event's alignment", self.layout.align(), 1, MAX_BYTES)?;
        let target_end =
            (self.target_offset).map_or(0, |at| at.saturating_add(size_of::<ObjectId>()));
        Error::check("the end of an event's target", target_end, 0, size as u64).map(drop)
    }
}

#[inline(always)]
pub(crate) fn target_in(bytes: &[u8], offset: Option<usize>) -> Option<ObjectId> {
    let bits = bytes.get(offset?..)?.first_chunk()?;
    Some(ObjectId::from_bits(u64::from_ne_bytes(*bits)))
}
