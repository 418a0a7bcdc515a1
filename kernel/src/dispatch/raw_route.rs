//! The route of a type that was registered at run time.

use std::alloc::Layout;
use std::any::Any;

use super::listeners::{Listener, Listeners, Seat};
use super::route::Route;
use super::watchers::Watch;
use crate::{AnyEvent, Context, Declaration, Member, ScopeId, Subscription};

pub(super) struct RawRoute<W> {
    listeners: Listeners<W, [u8]>,
    layout: Layout,
    /// Room for one event at any alignment, since records are aligned only to a word.
    scratch: Box<[u8]>,
}

impl<W: 'static> RawRoute<W> {
    pub(super) fn new(layout: Layout) -> Self {
        Self {
            listeners: Listeners(Vec::new()),
            layout,
            scratch: vec![0; layout.size() + layout.align()].into(),
        }
    }

    pub(super) fn size_bytes(&self) -> usize {
        self.layout.size()
    }

    /// Returns whether anybody listens to these bytes.
    pub(super) fn deliver(
        &mut self,
        cx: &mut Context<'_, W>,
        bytes: &[u8],
        scope: Option<ScopeId>,
    ) -> bool {
        if bytes.len() != self.layout.size() || !self.is_heard() {
            return false;
        }
        let start = self.scratch.as_ptr().addr().wrapping_neg() % self.layout.align();
        let aligned = &mut self.scratch[start..start + bytes.len()];
        aligned.copy_from_slice(bytes);
        if scope.is_some() || cx.core.meters.sampler.is_on {
            return self.listeners.notify_in(scope, cx, aligned, &|_| false);
        }
        self.listeners.notify(cx, aligned, |_| false);
        true
    }
}

impl<W: 'static> Route<W> for RawRoute<W> {
    fn listeners(&mut self, _: Option<Member>, _: Subscription) -> &mut dyn Any {
        &mut self.listeners
    }

    fn watch(&mut self, seat: Seat, declaration: &Declaration, _: Watch) {
        let declaration = declaration.clone();
        let call = move |cx: &mut Context<'_, W>, bytes: &[u8]| {
            cx.call_watcher(seat.id, AnyEvent::raw(&declaration, bytes));
        };
        self.listeners.insert(Listener::new(seat, Box::new(call)));
    }

    fn remove(&mut self, id: Subscription) {
        self.listeners.remove(id);
    }

    fn is_heard(&self) -> bool {
        !self.listeners.0.is_empty()
    }
}
