//! The payloads of one timer kind, in a slab of their own type.

use std::any::Any;
use std::mem::needs_drop;
use std::sync::Arc;

use crate::platform::prefetch;

trait Slab: Any + Send {
    fn drop_at(&mut self, index: u32);
}

impl<P: Send + 'static> Slab for Vec<Option<P>> {
    fn drop_at(&mut self, index: u32) {
        drop(self[index as usize].take());
    }
}

pub(super) struct Payloads {
    pub(super) name: Arc<str>,
    /// A `Vec<Option<P>>`. A cancelled payload that owns nothing is left there, saving a cache miss.
    slab: Box<dyn Slab>,
    owns_data: bool,
    free: Vec<u32>,
    /// Zero for a one-shot timer. Only as long as the kind's repeating timers need.
    periods_nanos: Vec<u64>,
    /// Where the slab's entries lie, for prefetching without knowing their type.
    address: usize,
    stride_bytes: usize,
}

impl Payloads {
    pub(super) fn new<P: Send + 'static>(name: Arc<str>) -> Self {
        Self {
            name,
            slab: Box::new(Vec::<Option<P>>::new()),
            owns_data: needs_drop::<P>(),
            free: Vec::new(),
            periods_nanos: Vec::new(),
            address: 0,
            stride_bytes: size_of::<Option<P>>(),
        }
    }

    /// Stores a payload and returns its index, or `None` if the kind has another payload type.
    #[inline]
    pub(super) fn insert<P: 'static>(&mut self, payload: P, period_nanos: u64) -> Option<u32> {
        let slab: &mut Vec<Option<P>> = (&mut *self.slab as &mut dyn Any).downcast_mut()?;
        let index = self.free.pop().map_or(slab.len(), |index| index as usize);
        if let Some(entry) = slab.get_mut(index) {
            *entry = Some(payload);
        } else {
            slab.push(Some(payload));
            self.address = slab.as_ptr().addr();
        }
        if let Some(period) = self.periods_nanos.get_mut(index) {
            *period = period_nanos;
        } else if period_nanos != 0 {
            self.periods_nanos.resize(index, 0);
            self.periods_nanos.push(period_nanos);
        }
        Some(index as u32)
    }

    #[inline]
    pub(super) fn entry<P: 'static>(&mut self, index: u32) -> Option<&mut Option<P>> {
        let slab: &mut Vec<Option<P>> = (&mut *self.slab as &mut dyn Any).downcast_mut()?;
        slab.get_mut(index as usize)
    }

    pub(super) fn get<P: 'static>(&self, index: u32) -> Option<&P> {
        let slab: &Vec<Option<P>> = (&*self.slab as &dyn Any).downcast_ref()?;
        slab.get(index as usize)?.as_ref()
    }

    #[inline]
    pub(super) fn period_nanos(&self, index: u32) -> u64 {
        self.periods_nanos.get(index as usize).copied().unwrap_or(0)
    }

    /// Frees an entry, and drops its payload if that is still there.
    #[inline]
    pub(super) fn remove(&mut self, index: u32) {
        self.free.push(index);
        if self.owns_data {
            self.slab.drop_at(index);
        }
    }

    #[inline]
    pub(super) fn prefetch(&self, index: u32) {
        let address = self.address + index as usize * self.stride_bytes;
        prefetch(std::ptr::without_provenance::<u8>(address));
    }
}
