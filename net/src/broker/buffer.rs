//! A queue between two of a link's tasks, which makes room by dropping its oldest.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;

use tokio::sync::Notify;

/// About what a message takes beside its text.
const OVERHEAD_BYTES: usize = 128;

pub(super) struct Buffer<T> {
    items: RefCell<VecDeque<(T, usize)>>,
    size_bytes: Cell<usize>,
    max_bytes: usize,
    pub(super) has_news: Notify,
}

impl<T> Buffer<T> {
    pub(super) fn new(max_bytes: usize) -> Self {
        Self {
            items: Default::default(),
            size_bytes: Default::default(),
            max_bytes,
            has_news: Default::default(),
        }
    }

    pub(super) fn len(&self) -> u64 {
        self.items.borrow().len() as u64
    }

    /// Returns how many were dropped. The newest always stays.
    pub(super) fn push(&self, item: T, text_bytes: usize) -> u64 {
        let (size_bytes, mut dropped) = (text_bytes + OVERHEAD_BYTES, 0);
        while self.size_bytes.get() + size_bytes > self.max_bytes && self.pop().is_some() {
            dropped += 1;
        }
        self.items.borrow_mut().push_back((item, size_bytes));
        self.size_bytes.update(|total| total + size_bytes);
        self.has_news.notify_one();
        dropped
    }

    pub(super) fn pop(&self) -> Option<T> {
        let (item, size_bytes) = self.items.borrow_mut().pop_front()?;
        self.size_bytes.update(|total| total - size_bytes);
        Some(item)
    }
}
