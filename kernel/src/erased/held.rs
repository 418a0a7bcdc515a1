//! One event whose type is forgotten, owned or borrowed where it lies.

use std::marker::PhantomData;
use std::mem::{self, ManuallyDrop};
use std::num::NonZeroU64;
use std::{ptr, slice};

use super::{Kind, WORD_BYTES};
use crate::base::object_id::ObjectId;
use crate::event::Event;

/// A raw event's type index and size, in one word: `| set: 63 | size: 62..32 | index: 31..0 |`.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(transparent)]
pub(crate) struct RawShape(NonZeroU64);

impl RawShape {
    const SET: NonZeroU64 = NonZeroU64::new(1 << 63).unwrap();

    /// `None` if the size does not fit.
    #[inline(always)]
    pub(crate) fn new(type_index: u32, size_bytes: usize) -> Option<Self> {
        (size_bytes < 1 << 31).then_some(Self(
            Self::SET | (size_bytes as u64) << 32 | u64::from(type_index),
        ))
    }

    #[inline(always)]
    pub(crate) fn type_index(self) -> usize {
        self.0.get() as u32 as usize
    }

    #[inline(always)]
    pub(crate) fn size_bytes(self) -> usize {
        (self.0.get() << 1 >> 33) as usize
    }
}

/// Where an event lies, and what it is.
#[derive(Clone, Copy)]
pub(super) struct Place {
    pub(super) kind: &'static Kind,
    pub(super) event: *mut u8,
    pub(super) raw: Option<RawShape>,
}

impl Place {
    #[inline(always)]
    pub(super) fn typed(kind: &'static Kind, event: *mut u8) -> Self {
        let raw = None;
        Self { kind, event, raw }
    }

    #[inline(always)]
    pub(super) fn size_bytes(self) -> usize {
        (self.raw).map_or(self.kind.layout.size(), RawShape::size_bytes)
    }

    /// # Safety
    /// The event is alive and aligned as in a [`Held`], and nobody else uses it meanwhile.
    #[inline(always)]
    pub(super) unsafe fn lend<R>(self, look: impl FnOnce(Content<'_>) -> R) -> R {
        let Some(realign) = self.kind.realign else {
            // SAFETY: a word's alignment is enough for this type.
            return look(unsafe { self.content() });
        };
        std::hint::cold_path();
        // Copies, so that only this path needs them in memory.
        let (kind, mut look, mut seen) = (self.kind, Some(look), None);
        // SAFETY: `realign` is for the event's type, and lends an aligned one.
        unsafe {
            realign(self.event, &mut |event| {
                let content = Self::typed(kind, event.cast_mut()).content();
                seen = look.take().map(|look| look(content));
            });
        }
        seen.expect("`realign` calls back")
    }

    /// # Safety
    /// For `'a` the event is alive and fully aligned, and is only shared.
    #[inline(always)]
    pub(super) unsafe fn content<'a>(self) -> Content<'a> {
        Content(self, PhantomData)
    }
}

/// Lends the `E` at an address. If an `E` needs more than a word's alignment, it lends a copy, and writes that back,
/// since an event can change through a shared reference.
///
/// # Safety
/// `event` holds a living `E`, aligned as in a [`Held`], that nobody else uses meanwhile.
#[inline(always)]
pub(crate) unsafe fn lend_aligned<E: Event, R>(event: *mut u8, look: impl FnOnce(&E) -> R) -> R {
    struct Aligned<E: Event>(ManuallyDrop<E>, *mut E);

    impl<E: Event> Drop for Aligned<E> {
        #[inline(always)]
        fn drop(&mut self) {
            if const { E::DETAILS.is_copy.is_none() } {
                // SAFETY: the event goes back to where it came from, and the copy is not used again.
                unsafe { self.1.write_unaligned(ManuallyDrop::take(&mut self.0)) };
            }
        }
    }

    let event = event.cast::<E>();
    if const { align_of::<E>() <= WORD_BYTES } {
        // SAFETY: it is alive and aligned.
        return look(unsafe { &*event });
    }
    // SAFETY: it is alive, and only the copy is used until that is written back.
    let aligned = Aligned(ManuallyDrop::new(unsafe { event.read_unaligned() }), event);
    look(&aligned.0)
}

/// A `&'a E` for some event type `E`.
#[derive(Clone, Copy)]
pub(crate) struct EventRef<'a> {
    kind: &'static Kind,
    event: *const u8,
    borrow: PhantomData<&'a ()>,
}

impl<'a> EventRef<'a> {
    #[inline(always)]
    pub(crate) fn of<E: Event>(event: &'a E) -> Self {
        Self::at(Kind::of::<E>(), ptr::from_ref(event).cast())
    }

    /// Private, since `event` must be as good as a reference to the kind's type.
    #[inline(always)]
    fn at(kind: &'static Kind, event: *const u8) -> Self {
        let borrow = PhantomData;
        Self {
            kind,
            event,
            borrow,
        }
    }

    #[inline(always)]
    pub(crate) fn kind(self) -> &'static Kind {
        self.kind
    }

    #[inline(always)]
    pub(crate) fn get<E: Event>(self) -> Option<&'a E> {
        // SAFETY: it is a reference to an `E`.
        (self.kind.is::<E>()).then(|| unsafe { &*self.event.cast() })
    }
}

/// One event of a type that was registered at run time.
#[derive(Clone, Copy)]
pub(crate) struct Raw<'a> {
    /// It has the size of `bytes`.
    shape: RawShape,
    bytes: &'a [u8],
}

impl<'a> Raw<'a> {
    /// `None` if the size does not fit a record.
    #[inline(always)]
    pub(crate) fn new(type_index: u32, bytes: &'a [u8]) -> Option<Self> {
        RawShape::new(type_index, bytes.len()).map(|shape| Self { shape, bytes })
    }

    #[inline(always)]
    pub(crate) fn type_index(self) -> usize {
        self.shape.type_index()
    }

    #[inline(always)]
    pub(crate) fn bytes(self) -> &'a [u8] {
        self.bytes
    }
}

/// A borrowed event, typed or raw.
#[derive(Clone, Copy)]
pub(crate) struct Content<'a>(pub(super) Place, PhantomData<&'a ()>);

impl<'a> From<EventRef<'a>> for Content<'a> {
    #[inline(always)]
    fn from(event: EventRef<'a>) -> Self {
        Self(
            Place::typed(event.kind, event.event.cast_mut()),
            PhantomData,
        )
    }
}

impl<'a> From<Raw<'a>> for Content<'a> {
    #[inline(always)]
    fn from(Raw { shape, bytes }: Raw<'a>) -> Self {
        let (kind, event, raw) = (Kind::RAW, bytes.as_ptr().cast_mut(), Some(shape));
        Self(Place { kind, event, raw }, PhantomData)
    }
}

impl<'a> Content<'a> {
    #[inline(always)]
    pub(crate) fn kind(self) -> &'static Kind {
        self.0.kind
    }

    #[inline(always)]
    pub(crate) fn typed(self) -> Option<EventRef<'a>> {
        (self.0.raw.is_none()).then(|| EventRef::at(self.0.kind, self.0.event))
    }

    /// Its target, if its type says where that lies.
    #[inline(always)]
    pub(crate) fn shown_target(self) -> Option<ObjectId> {
        let Place { kind, event, .. } = self.0;
        // SAFETY: it refers to an event of that kind, and the raw kind shows no target.
        (kind.shows_target()).then(|| unsafe { kind.shown_target(event) })
    }

    #[inline(always)]
    pub(crate) fn raw(self) -> Option<Raw<'a>> {
        self.0.raw.map(|shape| Raw {
            shape,
            // SAFETY: a raw event is so many initialised bytes.
            bytes: unsafe { slice::from_raw_parts(self.0.event, shape.size_bytes()) },
        })
    }

    /// Lends an event of the kind's type or, with a shape, a raw one.
    ///
    /// # Safety
    /// Such an event is alive at `event`, aligned as in a [`Held`], and nobody else uses it meanwhile.
    #[inline(always)]
    pub(crate) unsafe fn lend<R>(
        kind: &'static Kind,
        raw: Option<RawShape>,
        event: *mut u8,
        look: impl FnOnce(Content<'_>) -> R,
    ) -> R {
        // SAFETY: the caller vouches for all of that.
        unsafe { Place { kind, event, raw }.lend(look) }
    }
}

/// Owns an event that lies in somebody else's memory, until it is taken, moved on or dropped.
///
/// The event is aligned to a word, or as its type asks if that is less.
pub(crate) struct Held<'a> {
    place: Place,
    is_there: bool,
    memory: PhantomData<&'a mut ()>,
}

/// Lends `work` the event as it is, even if it is a wrapper.
#[inline(always)]
pub(crate) fn hold<E: Event, R>(event: E, work: impl FnOnce(&mut Held<'_>) -> R) -> R {
    let mut event = ManuallyDrop::new(event);
    // SAFETY: the event is aligned, outlives the handle, and is not used or dropped here again.
    work(&mut unsafe { Held::new(Place::typed(Kind::of::<E>(), (&raw mut event).cast())) })
}

impl<'a> Held<'a> {
    /// # Safety
    /// The caller gives up the event, whose memory is this handle's for `'a`.
    #[inline(always)]
    pub(super) unsafe fn new(place: Place) -> Self {
        Self {
            place,
            is_there: true,
            memory: PhantomData,
        }
    }

    /// A raw event that is the start of `words`.
    pub(crate) fn raw(shape: RawShape, words: &'a mut [u64]) -> Self {
        assert!(shape.size_bytes() <= size_of_val(words));
        let (kind, event, raw) = (Kind::RAW, words.as_mut_ptr().cast(), Some(shape));
        // SAFETY: they are initialised bytes, and borrowed.
        unsafe { Self::new(Place { kind, event, raw }) }
    }

    #[inline(always)]
    pub(crate) fn kind(&self) -> &'static Kind {
        self.place.kind
    }

    #[inline(always)]
    pub(crate) fn raw_shape(&self) -> Option<RawShape> {
        self.place.raw
    }

    /// Where the event lies, unless it has gone. The pointer may be used for as long as `self` is not.
    #[inline(always)]
    pub(crate) fn address(&mut self) -> Option<*mut u8> {
        self.is_there.then_some(self.place.event)
    }

    #[inline(always)]
    pub(crate) fn as_raw(&self) -> Option<Raw<'_>> {
        // SAFETY: a raw event is bytes, which need no alignment, and stay even if it is moved on.
        self.place
            .raw
            .and_then(|_| unsafe { self.place.content() }.raw())
    }

    /// `None` if the event has gone.
    #[inline(always)]
    pub(crate) fn look<R>(&mut self, look: impl FnOnce(Content<'_>) -> R) -> Option<R> {
        // SAFETY: the event is alive, and this handle alone has it.
        self.is_there.then(|| unsafe { self.place.lend(look) })
    }

    #[inline(always)]
    pub(crate) fn take<E: Event>(&mut self) -> Option<E> {
        let place = self.kind().is::<E>().then(|| self.give_up())??;
        // SAFETY: it is an `E`, and has just been given up.
        Some(unsafe { place.event.cast::<E>().read_unaligned() })
    }

    /// Drops the event, which runs the host's destructor.
    #[inline(always)]
    pub(crate) fn clear(&mut self) {
        if let Some((place, drop)) = self.give_up().zip(self.place.kind.drop) {
            // SAFETY: `drop` is for the event's type, and the event has just been given up.
            unsafe { drop(place.event) };
        }
    }

    /// Lends `work` another handle to the event. If `work` is not inlined, this one can still stay in registers.
    #[inline(always)]
    pub(crate) fn reborrow<R>(&mut self, work: impl FnOnce(&mut Held<'_>) -> R) -> R {
        let mut lent = Held {
            is_there: mem::take(&mut self.is_there),
            ..*self
        };
        let outcome = work(&mut lent);
        self.is_there = mem::take(&mut lent.is_there);
        outcome
    }

    /// Makes the event the caller's.
    #[inline(always)]
    pub(super) fn give_up(&mut self) -> Option<Place> {
        mem::take(&mut self.is_there).then_some(self.place)
    }
}

impl Drop for Held<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        self.clear();
    }
}
