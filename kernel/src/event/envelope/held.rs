//! An event that has left its record and its wrappers, and is handled without knowing its type.

use std::any::Any;

use super::Envelope;
use crate::erased::{Kind, One, Queue};
use crate::event::Event;
use crate::event::catalogue::AnyEvent;

/// An `Option` of some event, empty once that has moved on.
pub(crate) trait Held: Any + Send {
    fn kind(&self) -> &'static Kind;

    fn view(&self) -> Option<AnyEvent<'_>>;

    fn move_to(&mut self, queue: &mut Queue);

    /// Does nothing unless the type is known to be `Clone`. Runs the host's `clone`.
    fn copy_to(&self, queue: &mut Queue);

    /// Runs the host's destructor.
    fn clear(&mut self);
}

impl<E: Event> Held for Option<E> {
    fn kind(&self) -> &'static Kind {
        Kind::of::<E>()
    }

    fn view(&self) -> Option<AnyEvent<'_>> {
        self.as_ref().map(AnyEvent::of)
    }

    fn move_to(&mut self, queue: &mut Queue) {
        if let Some(event) = self.take() {
            queue.push_unlimited(&mut One::new(event));
        }
    }

    fn copy_to(&self, queue: &mut Queue) {
        let copy = self.as_ref().zip(const { E::DETAILS.copy });
        copy.map(|(event, copy)| copy(event)).move_to(queue);
    }

    fn clear(&mut self) {
        drop(self.take());
    }
}

impl dyn Held {
    pub(crate) fn peek<E: Event>(&self) -> Option<&E> {
        (self as &dyn Any).downcast_ref::<Option<E>>()?.as_ref()
    }

    pub(crate) fn take<E: Event>(&mut self) -> Option<E> {
        (self as &mut dyn Any).downcast_mut::<Option<E>>()?.take()
    }
}

/// What an envelope holds.
pub(crate) enum Contents<'a> {
    Typed(&'a mut dyn Held),
    /// The index and the bytes of a run-time type.
    Raw(u32, &'a [u8]),
}

pub(crate) type Sink<'a> = &'a mut dyn FnMut(Envelope, Contents<'_>);

pub(crate) type Look<'a> = &'a mut dyn FnMut(&Envelope, AnyEvent<'_>);

/// Each adds what a wrapper says to the envelope, and passes on or shows what is inside.
pub struct Opener<E> {
    pub(crate) open: fn(E, Envelope, Sink<'_>),
    pub(crate) look: fn(&E, &mut Envelope, Look<'_>),
}

/// Shows `event`, without its wrappers if it has any.
#[inline]
pub(crate) fn look_at<E: Event>(event: &E, envelope: &mut Envelope, look: Look<'_>) {
    match const { E::DETAILS.opener } {
        Some(opener) => (opener.look)(event, envelope, look),
        None => look(envelope, AnyEvent::of(event)),
    }
}

/// Hands `event` to the sink, without its wrappers if it has any.
#[inline]
pub(crate) fn pass<E: Event>(event: E, envelope: Envelope, sink: Sink<'_>) {
    match const { E::DETAILS.opener } {
        Some(opener) => (opener.open)(event, envelope, sink),
        None => sink(envelope, Contents::Typed(&mut Some(event))),
    }
}
