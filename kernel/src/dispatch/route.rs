//! The code that is compiled once per event type, and knows that type.

use std::alloc::Layout;
use std::any::Any;
use std::ops::ControlFlow;

use super::listeners::{AnyListeners, Call, Listeners};
use crate::core_state::Core;
use crate::erased::{Column, Reader};
use crate::fault::contain;
use crate::{Context, Event};

/// The way from an erased event to its listeners. A route has one of the two deliveries, or neither
/// if it is raw.
pub(super) trait Route<W>: Any + Send {
    fn listeners(&mut self) -> &mut dyn AnyListeners;

    /// Delivers the reader's leading events of this type, `limit` at most, and returns how many.
    /// It stops early when the core needs attention.
    fn deliver_run(&mut self, _: &mut Context<'_, W>, _: &mut Reader<'_>, _limit: u64) -> u64 {
        0
    }

    /// Delivers and empties the column.
    fn deliver_batch(&mut self, _: &mut Context<'_, W>, _: &mut Column) {}
}

/// Compiles to `false` for a type without a target.
#[inline(always)]
pub(super) fn is_gone<W>(core: &Core<W>, event: &impl Event) -> bool {
    contain(|| event.target()).map_or(true, |target| {
        target.is_some_and(|target| !core.objects.is_alive(target))
    })
}

/// The loop of [`Route::deliver_run`].
#[inline(always)]
fn run<W, E: Event>(
    cx: &mut Context<'_, W>,
    reader: &mut Reader<'_>,
    limit: u64,
    mut notify: impl FnMut(&mut Context<'_, W>, &E),
) -> u64 {
    let mut taken = 0;
    reader.take_run(
        #[inline(always)]
        |event: E| {
            if is_gone(cx.core, &event) {
                cx.core.counts.events_skipped += 1;
            } else {
                notify(cx, &event);
            }
            cx.core.dispose(event);
            taken += 1;
            if cx.core.attention || taken == limit {
                return ControlFlow::Break(());
            }
            ControlFlow::Continue(())
        },
    );
    taken
}

/// A listener of an ordered type.
pub(super) struct OrderedCall<F>(pub(super) F);

impl<W, E: Event, F: FnMut(&mut Context<'_, W>, &E) + Send> Call<W, E> for OrderedCall<F> {
    fn call(&mut self, cx: &mut Context<'_, W>, event: &E) {
        self.0(cx, event);
    }

    fn call_alone(&mut self, cx: &mut Context<'_, W>, reader: &mut Reader<'_>, limit: u64) -> u64 {
        // A context of its own, which the compiler can keep in registers.
        let cx = &mut Context {
            world: cx.world,
            core: cx.core,
        };
        run(cx, reader, limit, &mut self.0)
    }
}

pub(super) struct OrderedRoute<W, E>(Listeners<W, E>);

impl<W, E> OrderedRoute<W, E> {
    pub(super) fn new() -> Self {
        Self(Listeners(Vec::new()))
    }
}

impl<W: 'static, E: Event> Route<W> for OrderedRoute<W, E> {
    fn listeners(&mut self) -> &mut dyn AnyListeners {
        &mut self.0
    }

    fn deliver_run(&mut self, cx: &mut Context<'_, W>, reader: &mut Reader<'_>, limit: u64) -> u64 {
        if let [alone] = &mut *self.0.0 {
            return alone.closure.call_alone(cx, reader, limit);
        }
        let taken = run(
            cx,
            reader,
            limit,
            #[inline(always)]
            |cx, event: &E| self.0.notify(cx, event, |core| is_gone(core, event)),
        );
        if self.0.0.is_empty() {
            cx.core.counts.events_unheard += taken;
        }
        taken
    }
}

pub(super) struct BatchRoute<W, E> {
    listeners: Listeners<W, [E]>,
}

impl<W, E> BatchRoute<W, E> {
    pub(super) fn new() -> Self {
        let listeners = Listeners(Vec::new());
        Self { listeners }
    }
}

impl<W: 'static, E: Event> Route<W> for BatchRoute<W, E> {
    fn listeners(&mut self) -> &mut dyn AnyListeners {
        &mut self.listeners
    }

    fn deliver_batch(&mut self, cx: &mut Context<'_, W>, column: &mut Column) {
        let mut events = Vec::<E>::new();
        column.swap(&mut events);
        if self.listeners.0.is_empty() {
            cx.core.counts.events_unheard += events.len() as u64;
        }
        for listener in &mut self.listeners.0 {
            if cx.core.attention && !cx.core.may_call(listener.id) {
                continue;
            }
            if events.iter().any(|event| is_gone(cx.core, event)) {
                skip_the_gone(cx.core, &mut events);
            }
            if !events.is_empty() {
                listener.closure.call(cx, &events);
            }
        }
        events.drain(..).for_each(|event| cx.core.dispose(event));
        column.swap(&mut events);
    }
}

/// Not `retain`, which would drop events where a destructor's panic is not contained.
fn skip_the_gone<W, E: Event>(core: &mut Core<W>, events: &mut Vec<E>) {
    let mut kept = 0;
    for index in 0..events.len() {
        if !is_gone(core, &events[index]) {
            events.swap(kept, index);
            kept += 1;
        }
    }
    core.counts.events_skipped += (events.len() - kept) as u64;
    events.drain(kept..).for_each(|event| core.dispose(event));
}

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
    pub(super) fn deliver(&mut self, cx: &mut Context<'_, W>, bytes: &[u8]) -> bool {
        if bytes.len() != self.layout.size() || self.listeners.0.is_empty() {
            return false;
        }
        let start = self.scratch.as_ptr().addr().wrapping_neg() % self.layout.align();
        let aligned = &mut self.scratch[start..start + bytes.len()];
        aligned.copy_from_slice(bytes);
        self.listeners.notify(cx, aligned, |_| false);
        true
    }
}

impl<W: 'static> Route<W> for RawRoute<W> {
    fn listeners(&mut self) -> &mut dyn AnyListeners {
        &mut self.listeners
    }
}
