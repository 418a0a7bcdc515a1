//! Buffers for the packets that quinn wants to own, cut from memory that is used again.

use std::collections::VecDeque;

use bytes::BytesMut;

const SLAB_BYTES: usize = 16 << 10;
/// One packet that quinn keeps pins its whole slab, so beyond this many each packet is allocated by itself.
const MAX_SLABS: usize = 256;

pub(super) struct Slabs {
    current: BytesMut,
    /// Those that are used up, the oldest first.
    spent: VecDeque<BytesMut>,
}

impl Slabs {
    pub(super) fn new() -> Self {
        Self {
            current: BytesMut::with_capacity(SLAB_BYTES),
            spent: VecDeque::new(),
        }
    }

    pub(super) fn copy(&mut self, bytes: &[u8]) -> BytesMut {
        // Starting over whenever the slab is free keeps to memory that is in the cache.
        if !self.current.try_reclaim(SLAB_BYTES) && self.current.capacity() < bytes.len() {
            self.take_another();
        }
        if self.current.capacity() < bytes.len() {
            return bytes.into();
        }
        self.current.extend_from_slice(bytes);
        self.current.split()
    }

    fn take_another(&mut self) {
        let is_free = (self.spent.front_mut()).is_some_and(|slab| slab.try_reclaim(SLAB_BYTES));
        let is_full = self.spent.len() >= MAX_SLABS;
        let next = self.spent.pop_front_if(|_| is_free || is_full);
        let next = next.unwrap_or_else(|| {
            // A slab that stays pinned must not hide the free ones behind it.
            self.spent.rotate_left(self.spent.len().min(1));
            BytesMut::with_capacity(SLAB_BYTES)
        });
        (self.spent).push_back(std::mem::replace(&mut self.current, next));
    }
}

#[test]
fn rounds_of_packets_allocate_nothing_and_kept_ones_pin_a_bounded_amount() {
    let (mut slabs, mut held) = (Slabs::new(), Vec::with_capacity(500));
    let mut round = |slabs: &mut Slabs| {
        held.extend((0..500).map(|number| slabs.copy(&[number as u8; 1000])));
        assert!((held.drain(..).enumerate()).all(|(number, it)| *it == [number as u8; 1000]));
    };
    (0..40).for_each(|_| round(&mut slabs));
    let warm = allocation_counter::measure(|| (0..10).for_each(|_| round(&mut slabs)));
    assert_eq!(warm.count_total, 0);

    let packets = (0..20_000).map(|_| slabs.copy(&[7; 1000]));
    let kept = Vec::from_iter(packets.enumerate().filter(|(number, _)| number % 8 == 0));
    assert!(kept.iter().all(|(_, it)| **it == [7; 1000]));
    assert_eq!(slabs.spent.len(), MAX_SLABS);
}
