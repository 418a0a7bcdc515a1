//! Taking the wrappers off an event as it is pushed, so that a record holds only an envelope and the event inside.
#![allow(unsafe_code)]

use super::Envelope;
use crate::erased::{Held, Letter, One, Records, Span};
use crate::event::Event;
use crate::event::catalogue::AnyEvent;

/// What the wrappers of an event say, and the event inside them. Both are parts of the outermost wrapper.
#[derive(Clone, Copy)]
pub(crate) struct Opened<'a> {
    pub(crate) envelope: Envelope<'a>,
    pub(crate) event: AnyEvent<'a>,
}

/// How to open one type of wrapper.
pub struct Opener<E> {
    open: fn(&E) -> Opened<'_>,
    release: fn(&mut E),
    rewrap: Rewrap<E>,
}

/// Makes the wrapper again from what opening it gave. It leaves an event that was not in such a wrapper.
type Rewrap<E> = fn(Envelope<'_>, &mut Held<'_>) -> Option<E>;

impl<E> Opener<E> {
    /// `release` runs once the receiver and the event have been moved out, and the wrapper is then forgotten. It frees
    /// whatever else that owns.
    ///
    /// # Safety
    /// The wrapper owns the receiver and the event that `open` shows, and `release` neither uses nor drops them.
    pub(crate) const unsafe fn new(
        open: fn(&E) -> Opened<'_>,
        release: fn(&mut E),
        rewrap: Rewrap<E>,
    ) -> Self {
        Self {
            open,
            release,
            rewrap,
        }
    }
}

/// Takes the event as an `E`, if that and its wrappers account for all of the envelope.
pub(crate) fn rewrap<E: Event>(envelope: Envelope<'_>, event: &mut Held<'_>) -> Option<E> {
    match const { E::DETAILS.opener } {
        Some(opener) => (opener.rewrap)(envelope, event),
        None => take_bare(envelope, event),
    }
}

pub(crate) fn take_bare<E: Event>(envelope: Envelope<'_>, event: &mut Held<'_>) -> Option<E> {
    envelope.is_none().then(|| event.take())?
}

#[inline(always)]
pub(crate) const fn is_wrapper<E: Event>() -> bool {
    E::DETAILS.opener.is_some()
}

#[inline(always)]
pub(crate) fn open<E: Event>(event: &E) -> Opened<'_> {
    match const { E::DETAILS.opener } {
        Some(opener) => (opener.open)(event),
        None => Opened {
            envelope: Envelope::NONE,
            event: AnyEvent::of(event),
        },
    }
}

#[inline(always)]
pub(crate) fn release<E: Event>(event: &mut E) {
    if let Some(opener) = const { E::DETAILS.opener } {
        (opener.release)(event);
    }
}

/// An event of the host's on its way into a ring or a queue, which it enters without its wrappers.
pub(crate) struct Outgoing<E>(One<E>);

impl<E: Event> Outgoing<E> {
    #[inline(always)]
    pub(crate) fn new(event: E) -> Self {
        Self(One::new(event))
    }

    /// The event with the scope and the crossing of `added` in its envelope, and that role unless it has its own.
    #[inline(always)]
    pub(crate) fn adding(&mut self, added: Envelope<'static>) -> impl Records {
        Adding(self, added)
    }

    /// The event, after a refusal.
    #[inline(always)]
    pub(crate) fn into_refused(self) -> E {
        self.0.into_refused()
    }

    #[inline(always)]
    fn letter(&self, added: Envelope<'static>) -> Option<Letter<'_>> {
        let Opened { envelope, event } = open(self.0.get()?);
        let envelope = Envelope {
            scope: added.scope,
            crossing: added.crossing,
            role: envelope.role.or(added.role),
            ..envelope
        };
        // SAFETY: the wrapper owns the receiver and the event, and `forget` follows when they are disowned.
        Some(unsafe { Letter::new(envelope, event.content()) })
    }

    #[inline(always)]
    fn forget(&mut self) {
        if let Some(event) = self.0.get_mut() {
            release(event);
        }
        self.0.disown();
    }
}

/// It is apart from the event and has no destructor, so that the compiler can work the envelope out.
struct Adding<'a, E>(&'a mut Outgoing<E>, Envelope<'static>);

macro_rules! written_as_a_letter {
    ($type:ty, |$this:ident| $letter:expr, $forget:expr) => {
        // SAFETY: the letter keeps the contract, and is the same each time until the event is forgotten.
        unsafe impl<E: Event> Records for $type {
            #[inline(always)]
            fn words(&self) -> usize {
                let $this = self;
                $letter.map_or(0, |letter| letter.words())
            }

            #[inline(always)]
            fn owns_data(&self) -> bool {
                let $this = self;
                $letter.is_some_and(|letter| letter.owns_data())
            }

            #[inline(always)]
            unsafe fn copy_to(&self, span: &mut Span) {
                let $this = self;
                if let Some(letter) = $letter {
                    // SAFETY: the caller made room for its words.
                    unsafe { letter.copy_to(span) };
                }
            }

            #[inline(always)]
            fn disown(&mut self) {
                let $this = self;
                $forget;
            }
        }
    };
}

written_as_a_letter!(Outgoing<E>, |it| it.letter(Envelope::NONE), it.forget());
written_as_a_letter!(Adding<'_, E>, |it| it.0.letter(it.1), it.0.forget());

/// Copies of the events in a slice, without their wrappers.
pub(crate) struct Copies<'a, E>(pub(crate) &'a [E]);

// SAFETY: each copy keeps the contract, and `Copy` types have nothing to give up.
unsafe impl<E: Event + Copy> Records for Copies<'_, E> {
    #[inline(always)]
    fn words(&self) -> usize {
        let words_of = |&event| Outgoing::new(event).words();
        match const { is_wrapper::<E>() } {
            true => self.0.iter().map(words_of).sum(),
            // A slice of zero-sized events can be of any length; saturating gets it refused.
            false => (self.0.len()).saturating_mul(self.0.first().map_or(0, words_of)),
        }
    }

    #[inline(always)]
    fn owns_data(&self) -> bool {
        false
    }

    #[inline(always)]
    unsafe fn copy_to(&self, span: &mut Span) {
        for &event in self.0 {
            // SAFETY: the caller made room for all of them.
            unsafe { Outgoing::new(event).copy_to(span) };
        }
    }

    #[inline(always)]
    fn disown(&mut self) {}
}
